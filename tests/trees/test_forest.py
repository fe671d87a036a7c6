import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from mtum import ConditionalInferenceForest, UpliftForest, UpliftTree
from mtum.datasets import make_campaign, make_problem, simulate
from mtum.inputs import read_experiment
from mtum.trees.sampling import KEPT_BACK, make_sampler

MODELS = {
    "ed": lambda: UpliftForest(n_estimators=30),
    "kl": lambda: UpliftForest(n_estimators=30, criterion="kl"),
    "chi2": lambda: UpliftForest(n_estimators=30, criterion="chi2"),
    "cts": lambda: UpliftForest(n_estimators=30, criterion="cts"),
    "ucts": lambda: UpliftForest(n_estimators=30, criterion="cts", honest=True),
    "ccif": lambda: ConditionalInferenceForest(n_estimators=30),
    "tree": UpliftTree,
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)


def fit(model, data, **extras):
    return model.set_params(control="none").fit(data.X, data.y, treatment=data.treatment, **extras)


def features(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n, 3)), columns=list("abc"))


def error(model, data):
    return np.sqrt(((model.predict(data.X) - data.truth.uplift) ** 2).to_numpy().mean())


@every_model
def test_error_falls_with_more_rows(make):
    def steps(n, seed):
        X = features(n, seed)
        email, call = 0.2 + 0.4 * (X["a"] > 0.5), 0.5 - 0.4 * (X["a"] > 0.5)
        return simulate(X, {"none": 0.3, "call": call, "email": email}, random_state=seed)

    small, large = (error(fit(make(), steps(n, 0)), steps(2_000, 1)) for n in (1_000, 100_000))
    assert large < min(0.04, 0.7 * small)


@every_model
@pytest.mark.parametrize("known", [True, False])
def test_a_varying_propensity_is_not_taken_for_an_effect(make, known):
    X = features(12_000)
    baseline, chance = 0.1 + 0.8 * X["a"], 0.15 + 0.7 * X["a"]
    data = simulate(X, {"none": baseline, "email": baseline}, {"none": 1 - chance, "email": chance})
    model = fit(make(), data, propensity=data.truth.propensity if known else None)
    assert data.y.groupby(data.treatment).mean().diff().abs().max() > 0.15
    assert abs(model.predict(X)["email"].mean()) < 0.025


@every_model
def test_unequal_arms_do_not_turn_the_baseline_into_an_effect(make):
    X = features(40_000)
    outcomes = dict.fromkeys(["none", "call", "email"], 0.1 + 0.7 * (X["a"] > 0.5))
    data = simulate(X, outcomes, {"none": 0.7, "call": 0.2, "email": 0.1})
    assert fit(make(), data).predict(X).groupby(X["a"] > 0.5).mean().abs().max().max() < 0.03


@pytest.mark.parametrize(
    ("name", "most"), [("rare", 0.5), ("money", 0.55), ("loud", 0.45), ("small", 0.4)]
)
def test_defaults_decide_well(name, most):
    model, test = fit(UpliftForest(), make_problem(name)), make_problem(name, 3_000, 1)
    assert test.truth.regret(model.recommend(test.X)) < most


@pytest.mark.parametrize("recipe", [None, "guelman", "zhao", "rzepakowski", "causalml"])
def test_threads_and_pickling_change_nothing(recipe):
    data = make_campaign(3_000)
    one, two, other = (
        fit(UpliftForest(recipe=recipe, n_estimators=30, n_jobs=jobs, random_state=seed), data)
        for jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert one.predict(data.X).equals(pickle.loads(pickle.dumps(two)).predict(data.X))
    assert one.feature_importances_.equals(two.feature_importances_)
    assert not one.predict(data.X).equals(other.predict(data.X))


def test_amounts_keep_their_units():
    data = make_problem("loud", 2_000)
    plain = fit(UpliftForest(n_estimators=40, oob=True), data)
    moved = UpliftForest(control="none", n_estimators=40, oob=True)
    moved.fit(data.X, 1e9 + 1_000 * data.y, treatment=data.treatment)
    np.testing.assert_allclose(moved.predict(data.X), 1_000 * plain.predict(data.X), atol=1)
    assert np.corrcoef(plain.oob_outcomes_["none"], data.truth.outcomes["none"])[0, 1] > 0.8
    assert plain.predict_outcomes(data.X)["none"].mean() == pytest.approx(data.y.mean(), abs=0.5)


@pytest.mark.parametrize("honest", [False, True])
def test_out_of_bag_rows_cannot_see_their_own_group(honest):
    people = simulate(features(1_000), {"none": 0.5, "email": 0.5})
    groups = np.repeat(np.arange(1_000), 4)
    data = people.take(groups)
    forest = UpliftForest(oob=True, honest=honest, n_estimators=50, min_samples_leaf=10)

    def fit_to_luck(outcomes):
        own = np.where(data.treatment == "none", outcomes["none"], outcomes["email"])
        return np.corrcoef(own, data.y)[0, 1]

    shares = {"none": 0.5, "email": 0.5}
    assert fit_to_luck(fit(forest, data, propensity=shares).oob_outcomes_) > 0.3
    assert abs(fit_to_luck(fit(forest, data, propensity=shares, groups=groups).oob_outcomes_)) < 0.1
    assert forest.oob_uplift_.index.equals(data.X.index)


def test_out_of_bag_says_when_it_cannot():
    data = make_campaign(500)
    with pytest.warns(UserWarning, match="Raise n_estimators"):
        fit(UpliftForest(oob=True, n_estimators=2), data)
    with pytest.raises(ValueError, match="Lower max_samples"):
        fit(UpliftForest(oob=True, max_samples=1.0), data)


def test_rows_of_no_weight_have_no_say():
    data, weight = make_campaign(2_000, outcome="money"), np.resize([1.0, 2.0, 0.0], 2_000)
    first = fit(UpliftForest(n_estimators=10), data, sample_weight=weight).predict(data.X)
    y = data.y.where(weight > 0, data.y.max() - data.y)
    second = UpliftForest(control="none", n_estimators=10)
    second.fit(data.X, y, treatment=data.treatment, sample_weight=weight)
    np.testing.assert_allclose(second.predict(data.X), first, atol=1e-3)


def test_published_sampling_within_cells():
    arm, y = (
        np.repeat([0, 0, 1, 1], [300, 100, 60, 40]),
        np.repeat([0, 1, 0, 1], [300, 100, 60, 40]),
    )
    data, state = read_experiment(y, arm, control=0), np.array([1], dtype=np.uint64)

    def cells(share, bootstrap=False, honest=False, balanced=False):
        drawn = make_sampler(data, share, bootstrap=bootstrap, honest=honest, balanced=balanced)
        drawn = drawn.draw(state)
        kept = drawn == KEPT_BACK
        return [np.bincount(2 * arm + y, part).tolist() for part in (drawn * ~kept, kept)]

    assert cells(0.5) == [[150, 50, 30, 20], [0] * 4]
    assert cells(1, honest=True) == [[150, 50, 30, 20]] * 2
    assert cells(1, bootstrap=True, balanced=True) == [[75, 25, 60, 40], [0] * 4]


@pytest.mark.parametrize("seed", range(40))
def test_odd_small_tables_give_finite_rates(seed):
    rng = np.random.default_rng(seed)
    n_arms, n = rng.integers(2, 7), rng.choice([14, 40, 300])
    X = pd.DataFrame({"a": rng.choice([0, 1, 1e9, np.nan], n), "b": rng.choice(list("xyz"), n)})
    y, arm = np.append([0, 1], rng.random(n - 2) < rng.random() ** 3), np.arange(n) % n_arms
    forest = UpliftForest(
        control=0,
        recipe=[None, "guelman", "zhao", "rzepakowski", "causalml"][seed % 5],
        criterion=["ed", "kl", "chi2", "cts"][seed % 4],
        honest=seed % 3 == 0,
        n_estimators=5,
        min_samples_leaf=1,
        min_samples_arm=1,
    )
    rates = forest.fit(X, y, treatment=arm).predict_outcomes(X).to_numpy()
    assert np.all((rates >= 0) & (rates <= 1))
    assert np.isfinite(forest.feature_importances_).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"criterion": "gini"}, "'ed', 'kl', 'chi2', 'cts'"),
        ({"criterion": "kl"}, "criterion='kl' needs a binary outcome"),
        ({"recipe": "guelman", "criterion": "ed"}, "recipe='guelman' needs a binary outcome"),
        ({"recipe": "grf"}, "recipe='grf' is unknown"),
        ({"n_estimators": 0}, "n_estimators=0"),
        ({"n_estimators": None}, "n_estimators=None"),
        ({"n_estimators": 10**9}, "100,000"),
        ({"min_samples_leaf": 0.7}, "share of the rows up to 0.5"),
        ({"min_samples_arm": 0}, "min_samples_arm=1 or more"),
        ({"max_features": "all"}, "max_features='all'"),
        ({"max_bins": 256}, "2 to 255"),
        ({"alpha": float("nan")}, "alpha=nan"),
        ({"honest": "no"}, "honest='no'"),
        ({"treatment_weights": {"sms": 1}}, "the arms are"),
        ({"treatment_weights": {"none": 1}}, "names control"),
        ({"treatment_weights": [1, 2]}, "must be a dict"),
        ({"pair_weights": {"email": 1}}, "pairs of treatments"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(UpliftForest(**settings), make_campaign(200, outcome="money"))


def test_importing_mtum_does_not_load_the_compiler():
    code = "import sys, mtum; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_small_control_group_does_not_inflate_the_average_effect():
    rng, excess = np.random.default_rng(0), []
    for _ in range(10):
        X, arm = rng.random((3_000, 4)), rng.random(3_000) < 0.9
        y = rng.random(3_000) < 0.3 + 0.2 * arm
        forest = UpliftForest(control=False, n_estimators=30).fit(X, y, treatment=arm)
        uplift = forest.predict(rng.random((2_000, 4)))[True].mean()
        excess.append(uplift - (y[arm].mean() - y[~arm].mean()))
    assert abs(np.mean(excess)) < 0.006
