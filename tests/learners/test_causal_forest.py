import pickle

import numpy as np
import pandas as pd
import pytest

from mtum import CausalForest
from mtum.datasets import make_campaign, simulate
from mtum.inputs import read_experiment
from mtum.trees.sampling import make_sampler


def features(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n, 3)), columns=list("abc"))


def fit(data, settings=None, **extras):
    forest = CausalForest(control="none", **{"n_estimators": 100, **(settings or {})})
    return forest.fit(data.X, data.y, treatment=data.treatment, **extras)


def width(forest, X):
    low, high = forest.predict_interval(X)
    return (high - low).mean().mean()


def test_without_splits_it_gives_the_difference_of_means_and_its_error():
    rng = np.random.default_rng(0)
    arm = rng.choice(3, 900, p=[0.5, 0.3, 0.2])
    y, X = rng.normal(arm, 1 + arm), np.zeros((900, 1))
    forest = CausalForest(control=0, n_estimators=2_000).fit(X, y, treatment=arm)
    cells = pd.Series(y).groupby(arm)
    effect, noise = cells.mean() - cells.mean()[0], cells.var() / cells.size()
    low, high = forest.predict_interval(X[:1], level=0.9)
    np.testing.assert_allclose(forest.predict(X[:1]).iloc[0], effect[1:], atol=0.03)
    np.testing.assert_allclose(
        (high - low).iloc[0] / 2, 1.645 * np.sqrt(noise + noise[0])[1:], 0.15
    )


def test_it_finds_steps_and_its_intervals_cover():
    covered, importance = [], 0
    for seed in range(6):
        X = features(3_000, seed)
        outcomes = {"none": 0.3, "call": 0.5 - 0.3 * (X["a"] > 0.5), "email": 0.3 + 0.3 * X["b"]}
        data = simulate(X, outcomes, random_state=seed)
        forest, truth = fit(data), data.truth.uplift[:500]
        low, high = forest.predict_interval(X[:500])
        assert forest.predict(X[:500])["call"].corr(truth["call"]) > 0.75
        assert (high - low).mean().max() < 0.45
        covered.append(((low <= truth) & (truth <= high)).mean().mean())
        importance += forest.feature_importances_
    assert np.mean(covered) > 0.92
    assert importance["a"] > importance["b"] > importance["c"]


@pytest.mark.parametrize("known", [True, False])
def test_varying_odds_are_not_taken_for_an_effect(known):
    X = features(8_000)
    baseline, chance = 0.1 + 0.8 * X["a"], 0.15 + 0.7 * X["a"]
    data = simulate(X, {"none": baseline, "email": baseline}, {"none": 1 - chance, "email": chance})
    forest = fit(data, propensity=data.truth.propensity if known else None)
    assert abs(forest.predict(X[:500])["email"].mean()) < 0.03


@pytest.mark.parametrize("listed", [True, False])
def test_an_arm_is_learned_where_it_was_given(listed):
    rng, X = np.random.default_rng(0), features(6_000)
    north = (X["a"] > 0.5).to_numpy()
    odds = np.where(north[:, None], [0.5, 0, 0.5], [0.2, 0.4, 0.4])
    arm = (rng.random((6_000, 1)) > odds.cumsum(axis=1)[:, :2]).sum(axis=1)
    y = rng.normal(5 * north + np.array([0, 1, 3])[arm])
    X = X.assign(a=north) if listed else X.drop(columns="a")
    forest = CausalForest(control=0, n_estimators=100)
    forest.fit(X, y, treatment=arm, propensity=pd.DataFrame(odds))
    np.testing.assert_allclose(forest.predict(X[~north]).mean(), [1, 3], atol=0.15)
    low, high = forest.predict_interval(X[north])
    assert forest.predict(X[north])[2].mean() == pytest.approx(3, abs=0.15)
    assert ((low[1] < 1) & (high[1] > 1)).mean() > 0.9


def test_copies_of_a_customer_add_no_certainty():
    people = simulate(features(600), {"none": 0.5, "email": 0.5})
    groups = np.repeat(np.arange(600), 5)
    once = width(fit(people, {"min_samples_leaf": 0.1}), people.X)
    copied = width(fit(people.take(groups), {"min_samples_leaf": 0.1}, groups=groups), people.X)
    assert copied == pytest.approx(once, rel=0.25)


def test_weights_choose_the_population():
    rng = np.random.default_rng(0)
    arm, heavy = rng.integers(2, size=(2, 4_000))
    y = rng.normal(arm * heavy, 0.2)
    forest = CausalForest(control=0, n_estimators=100)
    forest.fit(features(4_000), y, treatment=arm, sample_weight=0.5 + heavy)
    assert forest.predict(features(500, 1))[1].mean() == pytest.approx(0.75, abs=0.03)


def test_a_bag_keeps_to_one_half_of_the_groups():
    groups, state = np.arange(400) // 4, np.array([1], dtype=np.uint64)
    data = read_experiment(np.arange(400), groups % 2, control=0, groups=groups)
    sampler = make_sampler(data, 0.5, bootstrap=False, honest=True, balanced=False)
    bag = sampler.half_sample(state)
    first, second = bag.draw(state), bag.draw(state)
    assert np.count_nonzero(first) == 200
    assert np.array_equal(first > 0, second > 0)
    assert not np.array_equal(first, second)
    assert np.ptp(first.reshape(100, 4), axis=1).max() == 0


def test_intervals_keep_units_labels_and_order():
    data = make_campaign(1_000)
    forest, X = fit(data), data.X[::-7]
    scaled = CausalForest(control="none", n_estimators=100, n_jobs=2)
    scaled = pickle.loads(pickle.dumps(scaled.fit(data.X, 50 * data.y, treatment=data.treatment)))
    (low, high), uplift = forest.predict_interval(X), forest.predict(X)
    pd.testing.assert_frame_equal(scaled.predict_interval(X)[0], 50 * low)
    assert ((low < uplift) & (uplift < high)).all(axis=None)
    assert (forest.predict_interval(X, level=0.5)[1] < high).all(axis=None)
    assert forest.predict_interval(X[:0])[0].shape == (0, 2)
    with pytest.raises(ValueError, match="level=95"):
        forest.predict_interval(X, level=95)
    with pytest.raises(ValueError, match="n_estimators=4"):
        fit(data, {"n_estimators": 4})


@pytest.mark.parametrize("seed", range(12))
def test_odd_small_tables_give_finite_intervals(seed):
    rng = np.random.default_rng(seed)
    n_arms, n = rng.integers(2, 7), rng.choice([14, 40, 300])
    X = pd.DataFrame({"a": rng.choice([0, 1, 1e9, np.nan], n), "b": rng.choice(list("xyz"), n)})
    y = np.append([0, 1], rng.random(n - 2) < rng.random() ** 3) * (1 + seed % 2 * rng.random(n))
    forest = CausalForest(control=0, n_estimators=20).fit(X, y, treatment=np.arange(n) % n_arms)
    low, high = forest.predict_interval(X)
    assert np.isfinite(high - low).all(axis=None)
    assert (low < high).all(axis=None)


@pytest.mark.parametrize("varying", [False, True])
def test_outcomes_follow_a_curved_baseline_under_unequal_odds(varying):
    rng, X = np.random.default_rng(0), features(6_000)
    baseline = np.sin(8 * X["a"]) + (X["b"] > 0.5) * (X["c"] > 0.5)
    chance = 0.8 - 0.6 * varying * X["a"]
    arm = rng.random(6_000) < chance
    y, odds = rng.normal(baseline + 2 * arm, 0.5), pd.DataFrame({False: 1 - chance, True: chance})
    forest = CausalForest(control=False).fit(X, y, treatment=arm, propensity=odds)
    errors = forest.predict_outcomes(X) - np.column_stack([baseline, baseline + 2])
    assert errors.mean().abs().max() < 0.05
    assert errors.std().max() < 0.25 * baseline.std()


def test_strong_effects_get_smaller_leaves():
    rng, X = np.random.default_rng(0), features(3_000)
    arm, effect = rng.integers(2, size=3_000), 3 * np.sin(4 * X["a"]) * X["b"] + X["c"]
    y, errors = rng.normal(arm * effect, 0.5), []
    for leaf in (None, int(0.6 * np.sqrt(3_000))):
        forest = CausalForest(control=0, min_samples_leaf=leaf).fit(X, y, treatment=arm)
        errors.append(np.mean((forest.predict(X)[1] - effect) ** 2))
    assert errors[0] < 0.7 * errors[1]


def test_intervals_widen_for_effects_that_the_leaves_cannot_resolve():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6_000, 12)))
    data = simulate(X, {"none": 0, "offer": X.sum(axis=1) / 4}, noise=1)
    low, high = fit(data).predict_interval(X)
    assert ((low <= data.truth.uplift) & (data.truth.uplift <= high))["offer"].mean() > 0.8
