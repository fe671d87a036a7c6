import pickle

import numpy as np
import pandas as pd
import pytest

import mtum

RNG, N = np.random.default_rng(0), 3_000
X = pd.DataFrame({"age": RNG.normal(size=N), "kind": RNG.choice(["keen", "cool"], N)})
X = X.assign(gaps=np.where(RNG.random(N) < 0.2, np.nan, RNG.random(N)), same=1).set_axis(-X.index)
DOSE, SLOPE = RNG.uniform(0, 10, N), np.where(X["kind"] == "keen", 2.0, 1.0)
Y = 20 + 2 * X["age"].to_numpy() + SLOPE * DOSE - 0.1 * DOSE**2 + RNG.normal(size=N)


@pytest.fixture(scope="module")
def model():
    return mtum.DoseResponse().fit(X, Y, treatment=DOSE)


def test_curves_and_best_doses_match_the_truth(model):
    doses = np.array([0, 2.5, 10])
    uplift = model.predict(X, doses)
    assert uplift.index.equals(X.index) and list(uplift) == list(doses)
    assert np.abs(uplift - (np.outer(SLOPE, doses) - 0.1 * doses**2)).to_numpy().mean() < 0.2
    # The profit's derivative, slope - 0.2 d - cost, is zero at the best dose.
    assert np.abs(model.recommend(X, cost=0.6) - (SLOPE - 0.6) / 0.2).mean() < 0.5
    assert model.feature_importance(X).index[0] == "kind"


def test_recommend_maximises_profit_with_prices_by_row(model):
    value, doses = RNG.uniform(1, 3, N), np.array([8, 0, 4])
    profit = (value[:, None] - 0.05 * doses) * model.predict_outcomes(X, doses) - 0.2 * doses
    found = pickle.loads(pickle.dumps(model)).recommend(X, value, 0.2, 0.05, doses=doses)
    assert found.tolist() == profit.idxmax(axis=1).tolist()
    assert model.predict_outcomes(X[:0], [1]).shape == (0, 1)


def test_two_doses_a_rate_and_rows_of_weight_zero():
    dose = 5 * (DOSE[:600] > 5)
    y, weight = RNG.random(600) < 0.02 + 0.1 * dose, np.r_[np.full(500, 0.5), np.zeros(100)]
    weighted = mtum.DoseResponse().fit(X[:600], y, treatment=dose, sample_weight=weight)
    plain = mtum.DoseResponse().fit(X[:500], y[:500], treatment=dose[:500]).predict_outcomes(X)
    pd.testing.assert_frame_equal(weighted.predict_outcomes(X), plain)
    assert plain.min().min() >= 0 and plain.mean().tolist() == pytest.approx([0.02, 0.52], abs=0.08)


def test_bad_input_names_its_cause(model):
    with pytest.raises(ValueError, match=r"tested range.*\[12.0\]"):
        model.predict_outcomes(X, [5, 12])
    with pytest.raises(ValueError, match="1 doses"):
        mtum.DoseResponse().fit(X, Y, treatment=np.ones(N))
    with pytest.raises(ValueError, match="treatment must hold numbers"):
        mtum.DoseResponse().fit(X, Y, treatment=X["kind"])
    with pytest.raises(ValueError, match="all but fix the dose"):
        mtum.DoseResponse().fit(X.assign(discount=DOSE), Y, treatment=DOSE)
    with pytest.raises(ValueError, match="all but fix the dose"):
        mtum.DoseResponse().fit(X, Y, treatment=5.0 * (X["kind"] == "keen"))
    with pytest.warns(UserWarning, match="features predict the dose"):
        mtum.DoseResponse().fit(X[:300], Y[:300], treatment=X["age"][:300] * 3 + DOSE[:300])


def error_of(mean, dose, features, rng):
    """The root mean squared error of the uplifts, after a fit with noise of size 1."""
    model = mtum.DoseResponse().fit(features, rng.normal(mean(dose)), treatment=dose)
    doses = [dose.min(), 0.05, 0.5, 0.95]
    truth = np.column_stack([mean(d) - mean(doses[0]) for d in doses])
    return np.sqrt(np.mean((model.predict(features, doses) - truth) ** 2))


def test_a_jump_for_some_and_a_late_rise_for_others():
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=(6_000, 4)), rng.random(6_000) * (rng.random(6_000) > 0.15)

    def mean(d):
        return x[:, 0] + 2 * (x[:, 1] > 0) * (d > 0) + x[:, 2] * d**3

    assert error_of(mean, dose, x, rng) < 0.25


def test_a_speed_that_moves_with_a_blend_of_features():
    def error(rng):
        x, dose = rng.normal(size=(8_000, 6)), rng.random(8_000) * (rng.random(8_000) > 0.1)
        speed = np.exp(1 + 0.5 * x[:, 1:5].sum(axis=1))
        return error_of(lambda d: x[:, 0] + 3 * (1 - np.exp(-speed * d)), dose, x, rng)

    assert np.mean([error(np.random.default_rng(seed)) for seed in range(4)]) < 0.14


def test_what_set_the_dose_is_not_taken_for_its_effect():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6_000, 4))
    dose = 1 / (1 + np.exp(rng.normal(0.8 - np.abs(x[:, 0]) - x[:, 1], 1.5)))
    with pytest.warns(UserWarning, match="features predict the dose"):
        assert error_of(lambda d: 2 * np.abs(x[:, 0]) + x[:, 1] + d, dose, x, rng) < 0.15


def test_no_effect_gives_flat_curves_and_units_do_not_matter():
    rng = np.random.default_rng(0)
    y = rng.random(N) < 0.3 + 0.2 * (X["age"] > 0)
    rate = mtum.DoseResponse().fit(X, y, treatment=DOSE).predict(X, [5])
    money = mtum.DoseResponse().fit(X, 10 + 50 * y, treatment=100 * DOSE).predict(X, [500])
    assert rate.abs().max().item() < 0.05
    np.testing.assert_allclose(money, 50 * rate, atol=1e-6)


@pytest.mark.filterwarnings("ignore:The features predict the dose")
@pytest.mark.parametrize("seed", range(24))
def test_odd_small_tables_give_finite_curves(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([50, 300])
    table = pd.DataFrame({"a": rng.choice([0, 1, 1e9, np.nan], n), "b": rng.choice(list("xy"), n)})
    few = np.arange(n) % 10 == 7
    dose = [
        rng.random(n),
        rng.integers(3, size=n),
        (table["b"] == "x") ^ (rng.random(n) < 0.1),
        few,
    ][seed % 4] * 1.0
    y = [np.arange(n) == 3, dose, rng.lognormal(0, 3, n)][seed % 3]
    groups = np.arange(n) % 2 if seed > 11 else None
    model = mtum.DoseResponse().fit(table, y, treatment=dose, groups=groups)
    assert np.isfinite(model.predict_outcomes(table)).all(axis=None)


def test_weights_undo_a_sample_of_the_non_buyers():
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=(30_000, 2)), rng.random(30_000)
    y = rng.random(30_000) < 0.02 + 0.2 * dose
    kept = y | (rng.random(30_000) < 0.1)
    model = mtum.DoseResponse()
    model.fit(x[kept], y[kept], treatment=dose[kept], sample_weight=np.where(y, 1, 10)[kept])
    found = model.predict_outcomes(x[:500], [0.1, 0.5, 0.9]).mean()
    np.testing.assert_allclose(found, [0.04, 0.12, 0.2], atol=0.012)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")
def test_shap_credits_the_feature_that_moves_the_effect(model):
    reasons = model.explain(X[:5], background=X, doses=10)[:, :, "10"]
    totals = reasons.values.sum(axis=1) + reasons.base_values
    np.testing.assert_allclose(totals, model.predict(X[:5], 10)[10])
    assert np.abs(reasons.values).mean(axis=0) == pytest.approx([0, 5, 0, 0], abs=1.5)


def test_rows_without_weight_do_not_extend_the_tested_range():
    low = DOSE < 5
    weighted = mtum.DoseResponse().fit(X, Y, treatment=DOSE, sample_weight=1.5 * low)
    plain = mtum.DoseResponse().fit(X[low], Y[low], treatment=DOSE[low])
    pd.testing.assert_frame_equal(weighted.predict(X[:5]), plain.predict(X[:5]), atol=1e-3)


@pytest.mark.parametrize("others", [DOSE, 0 * DOSE])
def test_a_range_that_rests_on_one_row_is_refused(others):
    with pytest.raises(ValueError, match="all but a few rows"):
        mtum.DoseResponse().fit(X, Y, treatment=np.append(999, others[1:]))
