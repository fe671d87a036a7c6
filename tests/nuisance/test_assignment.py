"""The assignment step on designs whose odds are known."""

import numpy as np
import pandas as pd
import pytest

import mtum
from mtum.inputs import read_experiment
from mtum.metrics.scores import Evaluator
from mtum.nuisance.assignment import resolve_assignment
from mtum.nuisance.covariates import Columns
from mtum.nuisance.crossfit import make_folds
from mtum.nuisance.dependence import LEVEL, covariate_p_value, label_p_value
from mtum.nuisance.outcomes import cross_fit_outcomes

ARMS = ["none", "email", "call"]


def resolve(X, arm, y=None, groups=None, propensity=None, **options):
    y = np.zeros(len(arm)) if y is None else y
    data = read_experiment(y, arm, control="none", groups=groups, propensity=propensity)
    return resolve_assignment(X, data, **options)


def z_of_no_effect(numbers, assignment):
    data = assignment.data
    outcomes = cross_fit_outcomes(Columns.read(numbers).compact, data, make_folds(data, 5, 0))
    scores = Evaluator(data, outcomes).by_arm()
    gaps = (scores[:, 1] - scores[:, 0])[data.comparable(1)]
    return gaps.mean() / gaps.std() * np.sqrt(len(gaps))


@pytest.mark.parametrize(("count", "label"), [(600, "s{}".format), (100, int)])
def test_many_stores_are_corrected_for_one_by_one(count, label):
    rng = np.random.default_rng(0)
    store = rng.integers(0, count, 6_000)
    keen = rng.choice([-1, 1], count)[store]
    X = pd.DataFrame({"store": [label(k) for k in store], "x": rng.normal(size=6_000)})
    arm = np.where(rng.random(6_000) < 0.5 + 0.25 * keen, "email", "none")
    y = 0.7 * keen + rng.normal(size=6_000)
    found = resolve(X, arm, y)
    assert found.columns == ("store",) and found.reach.allowed(X).all()
    assert abs(z_of_no_effect(X[["x"]].to_numpy(), found)) < 3
    # The raw difference is 0.7.
    model = mtum.SeparateModels(control="none").fit(X, y, treatment=arm)
    assert abs(model.predict(X)["email"].mean()) < 0.12


@pytest.mark.parametrize("shape", [lambda x, z: np.sin(4 * x), lambda x, z: np.sign(x * z)])
def test_a_wiggly_confounder_is_corrected_for(shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2_000, 2))
    pull = shape(*X.T)
    arm = np.where(rng.random(2_000) < 0.5 + 0.35 * pull, "email", "none")
    noise, chance = rng.normal(size=2_000), 0.5 + 0.35 * pull
    found = resolve(X, arm, pull + noise)
    assert found.source == "modelled" and found.balanced
    # What an oracle who knew both the odds and the outcomes would get from the same noise.
    oracle = noise / np.where(arm == "email", chance, chance - 1)
    assert abs(z_of_no_effect(X, found) - oracle.mean() / oracle.std() * np.sqrt(2_000)) < 1.5


def test_dependence_that_a_poor_model_leaves_is_reported():
    from sklearn.dummy import DummyClassifier

    rng = np.random.default_rng(0)
    X = rng.normal(size=(1_000, 1))
    arm = np.where(rng.random(1_000) < 0.5 + 0.3 * np.tanh(X[:, 0]), "email", "none")
    assert not resolve(X, arm, learner=DummyClassifier()).balanced


@pytest.mark.parametrize("told", [False, True])
def test_a_threshold_rule_is_found_and_applied_to_new_rows(told):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"spend": rng.gamma(2, 50, 3_000), "age": rng.normal(size=3_000)})
    rich = X["spend"] > 100
    arm = np.where(rich, rng.choice(ARMS, 3_000), rng.choice(ARMS[:2], 3_000))
    found = resolve(X, arm, propensity=np.where(rich, 1 / 3, 1 / 2) if told else None)
    (gap,) = found.gaps
    assert (gap.arm, gap.columns, gap.in_features) == ("call", ("spend",), True)
    assert gap.share == pytest.approx(1 - rich.mean(), abs=0.01)
    new = pd.DataFrame({"spend": [20, 90, 110, 900], "age": 0.0})
    assert found.reach.allowed(new)[:, 1].tolist() == [False, False, True, True]


def waves(n=6_000):
    """Each wave tests one offer, and the second wave buys more anyway."""
    rng = np.random.default_rng(0)
    wave, X = rng.integers(0, 2, n), rng.normal(size=(n, 1))
    arm = np.where(rng.random(n) < 0.5, "none", np.where(wave, "call", "email"))
    y = 2 * wave + 0.5 * (arm == "email") + 0.2 * (arm == "call") + rng.normal(size=n)
    return X, y, arm, pd.Series(wave, name="wave")


def test_a_gap_in_adjust_for_keeps_no_arm_from_anyone():
    X, _, arm, wave = waves()
    found = resolve(X, arm, adjust_for=wave)
    assert found.source == "strata" and found.reach.allowed(X).all()
    assert {(gap.columns, gap.in_features) for gap in found.gaps} == {(("wave",), False)}


@pytest.mark.parametrize(
    "model",
    [
        mtum.AutoUplift(),
        mtum.XLearner(),
        mtum.RLearner(),
        mtum.DRLearner(),
        mtum.NaiveUplift(mtum.SeparateModels()),
    ],
    ids=repr,
)
def test_each_offer_is_compared_within_its_own_wave(model):
    X, y, arm, wave = waves()
    model.set_params(control="none").fit(X, y, treatment=arm, adjust_for=wave)
    assert model.predict(X).mean().to_dict() == pytest.approx({"email": 0.5, "call": 0.2}, abs=0.12)


def test_a_policy_is_learned_within_waves_too():
    X, y, arm, wave = waves()
    tree = mtum.policy.PolicyTree(control="none", max_depth=0)
    assert set(tree.fit(X, y, treatment=arm, adjust_for=wave).recommend(X)) == {"email"}


def test_a_method_that_needs_all_arms_together_names_those_that_do_not():
    X, y, arm, wave = waves()
    with pytest.raises(ValueError, match=r"NaiveUplift\(SeparateModels\(\)\)"):
        mtum.SeparateModels(control="none").fit(X, y, treatment=arm, adjust_for=wave)


def test_a_published_recipe_says_that_it_ignores_the_odds():
    X, y, arm, wave = waves(600)
    with pytest.warns(UserWarning, match="cannot use propensity or adjust_for"):
        mtum.UpliftTree(recipe="zhao", control="none").fit(X, y, treatment=arm, adjust_for=wave)


def test_stores_that_each_got_one_arm_need_groups():
    rng = np.random.default_rng(0)
    store = rng.integers(0, 20, 2_000)
    X = pd.DataFrame({"store": [f"s{k}" for k in store]})
    arm, y = np.where(store % 2, "email", "none"), rng.normal(size=2_000)
    with pytest.raises(ValueError, match="see 'store'.*groups="):
        mtum.DRLearner(control="none").fit(X, y, treatment=arm)
    assert resolve(X, arm, groups=store).source == "shares"


def test_an_eligibility_column_that_the_log_contradicts_is_refused():
    X, _, arm, _ = waves(600)
    eligible = np.column_stack([np.ones(600, bool), X[:, 0] > 0, np.ones(600, bool)])
    with pytest.raises(ValueError, match="got 'call' were not eligible"):
        resolve(X, arm, eligible=eligible)


@pytest.mark.parametrize("labels", [2, 10, 300])
@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.02, 0.49, 0.49]])
def test_the_label_test_keeps_its_level(labels, shares):
    rng = np.random.default_rng(0)
    data = read_experiment(np.zeros(1_000), rng.choice(len(shares), 1_000, p=shares), control=0)
    p_values = [label_p_value(rng.integers(0, labels, 1_000), data) for _ in range(500)]
    assert np.mean(np.less(p_values, 0.01)) <= 0.02
    assert label_p_value(data.arm * labels + rng.integers(0, labels, 1_000), data) < 1e-6


def test_one_store_among_two_hundred_that_had_no_control_group_is_noticed():
    rng = np.random.default_rng(0)
    store, arm = rng.integers(200, size=20_000), rng.choice(ARMS, 20_000)
    tables = [Columns.read(pd.DataFrame({"store": np.char.add("s", store.astype(str))}))]
    skipped = np.where((store == 150) & (arm == "none"), rng.choice(ARMS[1:], 20_000), arm)
    fair, unfair = (read_experiment(np.zeros(20_000), a, control="none") for a in (arm, skipped))
    assert covariate_p_value(tables, unfair) < 1e-6 < LEVEL < covariate_p_value(tables, fair)


def test_a_heavy_row_is_no_sign_of_confounding_and_an_overwhelming_one_is_named():
    rng = np.random.default_rng(0)

    def source(heaviest):
        weight = np.append(heaviest, np.ones(2_999))
        arm = rng.choice(ARMS, 3_000)
        data = read_experiment(np.zeros(3_000), arm, control="none", sample_weight=weight)
        found = resolve_assignment(rng.normal(size=(3_000, 4)), data)
        np.testing.assert_array_equal(found.data.weight, weight)
        return found.source

    assert sum(source(300) != "shares" for _ in range(20)) <= 1
    with pytest.raises(ValueError, match=r"weight of 1e\+06 is over half"):
        source(1e6)
