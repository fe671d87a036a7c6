import numpy as np
import pandas as pd
import pytest

from mtum.balance import sensitivity

RNG, N = np.random.default_rng(0), 2_000
X = pd.DataFrame({"age": RNG.normal(size=N), "town": RNG.choice(list("abc"), N)})
ARM = (X["age"] + RNG.normal(size=N) * 2 > 0).to_numpy() * 1
Y = (X["age"] * 0.5 + (X["town"] == "a") + 0.5 * ARM + RNG.normal(size=N)).to_numpy()
TOWNS = pd.get_dummies(X["town"]).to_numpy(float)


def residual(target, *columns):
    design = np.column_stack(columns)
    return target - design @ np.linalg.lstsq(design, target)[0]


def partial_r2(target, extra, *others):
    return 1 - residual(target, extra, *others).var() / residual(target, *others).var()


def test_a_confounder_as_strong_as_the_robustness_value_erases_the_effect():
    found = sensitivity(X, Y, treatment=ARM, control=0).table.loc[1]
    share = found["robustness"]
    arm, y = residual(ARM, X["age"], TOWNS), residual(Y, ARM, X["age"], TOWNS)
    assert found["effect"] == pytest.approx(arm @ Y / (arm @ arm))
    other = residual(RNG.normal(size=N), Y, ARM, X["age"], TOWNS)
    rest = share**0.5 * y / y.std() + (1 - share) ** 0.5 * other / other.std()
    hidden = share**0.5 * arm / arm.std() + (1 - share) ** 0.5 * rest
    assert partial_r2(Y, hidden, ARM, X["age"], TOWNS) == pytest.approx(share)
    assert residual(ARM, hidden, X["age"], TOWNS) @ Y == pytest.approx(0, abs=1e-3)
    assert 0 < found["robustness_of_interval"] < share


def test_benchmarks_are_partial_r2_of_whole_features():
    found = sensitivity(X, Y, treatment=ARM, control=0)
    town, ones = found.benchmarks.loc[(1, "town")], np.ones(N)
    assert town["arm_r2"] == pytest.approx(partial_r2(ARM, TOWNS, X["age"], ones), 1e-4)
    assert town["outcome_r2"] == pytest.approx(partial_r2(Y, TOWNS, ARM, X["age"], ones), 1e-4)
    assert "as strong as 'age'" in str(found)


def test_a_hidden_twin_of_a_feature_has_a_multiple_of_one():
    seen, hidden, noise, luck = RNG.normal(size=(4, 100_000))
    arm, y = seen + hidden + 2 * luck > 0, seen + hidden + noise
    found = sensitivity(seen[:, None], y, treatment=arm, control=False)
    assert found.benchmarks["multiple"].iloc[0] == pytest.approx(1, abs=0.06)


def test_copies_in_one_group_add_no_certainty_and_weights_act_as_copies():
    copies = RNG.integers(1, 4, N)
    rows = np.repeat(np.arange(N), copies)
    grouped = sensitivity(X.iloc[rows], Y[rows], treatment=ARM[rows], control=0, groups=rows)
    weighted = sensitivity(X, Y, treatment=ARM, control=0, sample_weight=copies / 7)
    pd.testing.assert_frame_equal(grouped.table, weighted.table, rtol=0.01)


def test_a_feature_that_copies_the_arm_is_refused():
    with pytest.raises(ValueError, match="determine the arm"):
        sensitivity(X.assign(copy=ARM), Y, treatment=ARM, control=0)


def test_the_published_robustness_value():
    """Cinelli and Hazlett's example: t = 4.18 on 783 degrees of freedom gives 13.9%."""
    age, arm = X[["age"]][:786], ARM[:786]
    noise = residual(Y[:786], arm, age, np.ones(786))
    se = np.sqrt(noise @ noise / 783) / np.linalg.norm(residual(arm, age, np.ones(786)))
    found = sensitivity(age, noise + 4.18 * se * arm, treatment=arm, control=0)
    assert found.table["robustness"].item() == pytest.approx(0.139, abs=5e-4)


def test_another_methods_effect_is_judged_as_if_the_regression_had_found_it():
    own = sensitivity(X, Y, treatment=ARM, control=0).table.loc[1, "effect"]
    given = sensitivity(X, Y, treatment=ARM, control=0, effects={1: 0.2})
    shifted = sensitivity(X, Y + (0.2 - own) * ARM, treatment=ARM, control=0)
    pd.testing.assert_frame_equal(given.table, shifted.table)


def test_an_arm_within_one_group_is_refused_and_numbered_columns_read_plainly():
    with pytest.raises(ValueError, match="within one group"):
        sensitivity(X, Y, treatment=ARM, control=0, groups=ARM)
    assert "as strong as 0," in str(sensitivity(X.to_numpy(), Y, treatment=ARM, control=0))
