"""Features with many labels, on problems whose effects are known."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeCV

import mtum
from mtum.nuisance.covariates import Columns
from mtum.nuisance.labels import LabelledLine, LineThenTrees

LEARNERS = [mtum.SeparateModels, mtum.XLearner, mtum.RLearner, mtum.DRLearner]


def stores(n, count=100):
    """A table, each row's store, and two standard normal traits of that store."""
    rng = np.random.default_rng(0)
    store = rng.integers(count, size=n)
    X = pd.DataFrame({"x": rng.normal(size=n), "store": [f"s{code}" for code in store]})
    return X, store, *rng.normal(size=(2, count))[:, store]


def error(model, X, data):
    model.set_params(control=0).fit(X, data.y, treatment=data.treatment)
    return np.sqrt(np.mean((model.predict(X) - data.truth.uplift).to_numpy() ** 2))


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("few", "limit"), [(False, 1.05), (True, 0.7)])
def test_as_accurate_as_a_column_for_each_label(learner, few, limit):
    X, store, base, lift = stores(8_000)
    lift = 2.0 * (store < 3) if few else lift / 2
    data = mtum.datasets.simulate(X, {0: base + X["x"], 1: base + X["x"] + lift}, noise=1)
    dense = learner(RidgeCV(np.geomspace(0.1, 1e4, 12)))
    limit = 1.05 if learner is mtum.SeparateModels else limit
    assert error(learner(), X, data) < limit * error(dense, X, data)


@pytest.mark.parametrize("intercept", [0, -4])
def test_separate_models_of_a_binary_outcome_beat_a_column_for_each_label(intercept):
    X, _, base, lift = stores(10_000)
    log_odds = intercept + X["x"] + base / 2
    data = mtum.datasets.simulate(X, {0: expit(log_odds), 1: expit(log_odds + lift)})
    dense = mtum.SeparateModels(LogisticRegression())
    assert error(mtum.SeparateModels(), X, data) < 1.05 * error(dense, X, data)


def test_line_is_exact_without_noise_though_labels_and_numbers_are_related():
    X, _, trait, _ = stores(2_000)
    X["x"] += trait
    design, y = Columns.read(X).compact, (2 * X["x"] - 3 * trait).to_numpy()
    np.testing.assert_allclose(LabelledLine(design, y).predict(design), y, atol=0.02)


def test_trees_find_a_slope_that_differs_by_label():
    X, _, trait, _ = stores(10_000)
    design, truth = Columns.read(X).compact, (trait * (X["x"] > 0)).to_numpy()
    y = truth + np.random.default_rng(1).normal(size=len(X))
    assert np.std(LineThenTrees().fit(design, y).predict(design) - truth) < 0.25


def test_a_huge_outcome_or_a_repeat_customer_is_no_effect_of_the_label():
    X, store, *_ = stores(4_000)
    design, rng = Columns.read(X).compact, np.random.default_rng(1)
    spend = rng.lognormal(0, 2, len(X))
    assert np.ptp(LineThenTrees().fit(design, spend).predict(design)) < spend.std() / 5
    person = 2 * store + rng.integers(2, size=len(X))
    y = rng.normal(size=200)[person]
    assert LabelledLine(design, y).predict(design).std() > 0.3
    assert LabelledLine(design, y, groups=person).predict(design).std() < 0.1


@pytest.mark.parametrize("learner", LEARNERS)
def test_labels_alone_will_do_and_an_unseen_one_gets_the_average(learner):
    X, _, _, lift = stores(4_000)
    data = mtum.datasets.simulate(X, {0: 0 * lift, 1: 1 + lift}, noise=1)
    model = learner()
    assert error(model, X[["store"]], data) < 0.4
    with pytest.warns(UserWarning, match="unseen"):
        uplift = model.predict(pd.DataFrame({"store": ["new"]})).iloc[0, 0]
    assert uplift == pytest.approx(1 + lift.mean(), abs=0.15)


@pytest.mark.parametrize("learner", LEARNERS)
def test_weights_groups_gaps_and_an_arm_without_successes(learner):
    X, store, *_ = stores(4_000)
    rng, arm = np.random.default_rng(1), np.arange(len(X)) // 2 % 2
    X.loc[store < 10, "store"] = None
    # Only the heavier rows of the stores without a name respond.
    weight = rng.choice([1, 3], len(X)) / 2
    y = arm * (store < 10) * (weight > 1)
    options = {"sample_weight": weight, "groups": np.arange(len(X)) // 2}
    uplift = learner(control=0).fit(X, y, treatment=arm, **options).predict(X)[1]
    assert uplift[store < 10].mean() == pytest.approx(0.75, abs=0.08)
    assert uplift[store >= 10].abs().mean() < 0.02


def test_stores_that_never_gave_an_arm_are_not_recommended_it():
    X, store, *_ = stores(10_000)
    arm = np.random.default_rng(1).integers(2, size=len(X)) * (store >= 10)
    model = mtum.DRLearner(control=0).fit(X, X["x"] + arm, treatment=arm)
    assert np.array_equal(model.recommend(X), store >= 10)


@pytest.mark.parametrize("learner", [mtum.SeparateModels, mtum.DRLearner])
@pytest.mark.parametrize("confounding", [0, 1])
def test_memory_does_not_grow_with_the_labels(learner, confounding):
    def peak(count):
        X, _, base, _ = stores(10_000, count)
        chance = expit(confounding * X["x"])
        data = mtum.datasets.simulate(
            X, {0: base, 1: base + 1}, {0: 1 - chance, 1: chance}, noise=1
        )
        tracemalloc.start()
        error(learner(), X, data)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    # A column for each further label would take 12 MB.
    assert peak(200) - peak(50) < 1e6
