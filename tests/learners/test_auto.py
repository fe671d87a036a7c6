import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import multivariate_normal
from threadpoolctl import threadpool_limits

from mtum import AutoUplift
from mtum.datasets import make_campaign, make_problem, simulate
from mtum.learners.auto import stack_weights
from mtum.learners.auto.baseline import Baseline
from mtum.learners.auto.basis import Basis, Factor
from mtum.learners.auto.groups import within_groups
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.susie import LOG_SIZE_PRIOR, SIZES, Choices, Effect, Sampler


def fit(data, X=None, y=None, **options):
    X, y = data.X if X is None else X, data.y if y is None else y
    return AutoUplift(control=data.control).fit(X, y, treatment=data.treatment, **options)


def normal_features(n, p, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(n, p))).add_prefix("x")


@pytest.fixture(scope="module")
def shop():
    data = make_campaign(3_000, heterogeneity=2)
    return data, fit(data)


@pytest.mark.parametrize("name", ["segments", "interactions", "dense", "loud", "discounts"])
def test_recovers_most_of_the_gain(name):
    train, fresh = make_problem(name, 10_000), make_problem(name, 5_000, random_state=1)
    assert fresh.truth.regret(fit(train).recommend(fresh.X)) < 0.4


@pytest.mark.parametrize("seed", range(3))
def test_little_is_lost_without_heterogeneity(seed):
    data = make_campaign(10_000, heterogeneity=0, random_state=seed)
    gains = [data.truth.value(arm) - data.truth.value("none") for arm in data.arms]
    gain = data.truth.value(fit(data).recommend(data.X)) - data.truth.value("none")
    assert gain > 0.93 * max(gains)


def test_segments_within_segments_are_found():
    X = normal_features(8_000, 8)
    inner = np.where(X["x1"] > 0, np.where(X["x2"] > 0.4, 0.9, -0.3), -0.2)
    effect = np.where(X["x0"] > -0.2, inner, 0.3)
    data = simulate(X, {"none": X["x3"], "a": X["x3"] + effect, "b": X["x3"] - effect}, noise=1)
    assert data.truth.regret(fit(data).recommend(X)) < 0.25


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_a_few_sales_in_a_small_segment_are_not_a_huge_effect(seed):
    data = make_problem("rare", 5_000, seed)
    error = fit(data).predict(data.X) - data.truth.uplift
    assert np.sqrt((error**2).mean(axis=None)) < 1.15 * data.truth.uplift.to_numpy().std()


def test_gains_estimate_the_loss_on_new_rows():
    claimed, true = [], []
    for seed in range(12):
        X = normal_features(1_500, 10, seed)
        data = simulate(X, {"none": 0, "a": 0.08 * X.sum(axis=1)}, noise=1, random_state=seed)
        model = fit(data)
        parts = model.predict_candidates(X)
        # With equal arms, a row's R-loss holds a quarter of its squared error.
        losses = {name: ((parts[name] - data.truth.uplift)["a"] ** 2).sum() / 4 for name in parts}
        claimed.append(model.gains_["linear"])
        true.append(losses["constant"] - losses["linear"])
    assert np.mean(claimed) == pytest.approx(np.mean(true), abs=6)
    assert np.mean(true) > 12


def test_nearly_exact_without_noise():
    X = normal_features(2_000, 3)
    data = simulate(X, {"none": X["x0"], "a": X["x0"] + X["x1"], "b": 1 - X["x2"]}, noise=0)
    assert (fit(data).predict(X) - data.truth.uplift).abs().mean().max() < 0.06


def relative_error(data, **options):
    """The error in who responds, over the true uplift's spread."""
    error = fit(data, **options).predict(data.X) - data.truth.uplift
    return np.sqrt(error.var().mean() / data.truth.uplift.var().mean())


def test_a_faint_effect_is_found_when_a_feature_all_but_fixes_the_outcome():
    X = normal_features(4_000, 4)
    data = simulate(X, {"none": 50 * X["x0"], "a": 50 * X["x0"] + 0.3 * X["x1"]}, noise=1)
    assert relative_error(data) < 0.4


def test_a_code_for_unknown_does_not_flatten_a_features_line():
    X = normal_features(4_000, 4)
    spent = np.exp(X["x0"])
    coded = X.assign(x0=spent.mask(X.index < 3, 999_999))
    data = simulate(coded, {"none": 0, "a": 0.5 * spent.clip(upper=8)}, noise=0.3)
    assert relative_error(data) < 0.2


def test_one_huge_outcome_does_not_make_a_segment():
    def spread(seed):
        X = normal_features(4_000, 6, seed)
        data = simulate(X, {"none": X["x0"], "a": X["x0"] + 0.1}, noise=1, random_state=seed + 9)
        y = data.y + 80 * (X.index == X[["x2", "x3"]].min(axis=1).idxmax())
        return fit(data, y=y).predict(X)["a"].std()

    assert np.mean([spread(seed) for seed in range(6)]) < 0.12


def test_big_spenders_do_not_pass_for_responders():
    def best_gain(seed):
        rng = np.random.default_rng(seed)
        X, arm = rng.normal(size=(20_000, 6)), rng.integers(3, size=20_000)
        y = np.exp(X[:, 0] + 0.5 * X[:, 1] + 0.8 * rng.normal(size=20_000))
        return AutoUplift(control=0).fit(X, y, treatment=arm).gains_.max()

    assert np.mean([best_gain(seed) for seed in range(4)]) < 8


def test_many_features_and_few_rows_leave_the_average_effect_whole():
    def bias(seed):
        X = normal_features(100, 60, seed)
        data = simulate(X, {"none": 0, "a": 3}, noise=1, random_state=seed + 9)
        return fit(data).predict(X)["a"].mean() - 3

    assert abs(np.mean([bias(seed) for seed in range(10)])) < 0.25


def test_the_pooled_outcome_sharpens_the_effects(monkeypatch):
    def error():
        trials = (normal_features(3_000, 12, seed) for seed in range(8))
        outcomes = (
            (X, {"none": 0.4 * X["x0"], "a": 0.4 * X["x0"] + 0.15 * X["x1"]}) for X in trials
        )
        return np.mean(
            [
                relative_error(simulate(*each, noise=1, random_state=k))
                for k, each in enumerate(outcomes, 50)
            ]
        )

    with_it = error()
    monkeypatch.setattr(Baseline, "pooled", lambda *_: None)
    assert with_it < 0.9 * error()


def test_an_effect_that_leaves_no_trace_in_the_pooled_outcome_is_still_found():
    X = normal_features(6_000, 6)
    data = simulate(X, {"none": -0.2 * X["x0"], "a": 0.2 * X["x0"]}, noise=1)
    assert relative_error(data) < 0.2


def stores(seed, effect, own_slopes=0.0):
    """Thirty stores of 200 customers, randomized whole."""
    rng = np.random.default_rng(seed)
    store, X = np.repeat(np.arange(30), 200), pd.DataFrame(rng.normal(size=(6_000, 4)))
    level, slope = rng.normal(size=(2, 30))[:, store]
    y = (
        0.5 * level
        + (own_slopes * slope + effect * (store % 2)) * X[0]
        + X[1]
        + rng.normal(size=6_000)
    )
    model = AutoUplift(control=0)
    model.fit(X, y, treatment=store % 2, groups=store, propensity={0: 0.5, 1: 0.5})
    return model, X


def test_who_responds_is_learned_within_randomized_stores():
    for seed in range(3):
        model, X = stores(seed, effect=0.3)
        assert (model.predict(X)[1] - 0.3 * X[0]).std() < 0.1
        # The average effect is still as doubtful as 15 stores against 15 leave it.
        low, high = model.predict_interval(X)
        assert (high - low).min().item() > 0.6 * 3.92 * 0.5 * np.sqrt(2 / 15)


def test_stores_own_slopes_are_not_taken_for_an_effect():
    fits = (stores(seed, effect=0, own_slopes=0.5) for seed in range(5))
    assert np.mean([model.predict(X)[1].std() for model, X in fits]) < 0.08


def test_features_of_randomized_stores_do_not_absorb_the_effect():
    rng, store = np.random.default_rng(0), np.repeat(np.arange(50), 60)
    X, arm = normal_features(50, 30).iloc[store].reset_index(drop=True), store % 2
    y = arm + 0.2 * rng.normal(size=50)[store] + rng.normal(size=3_000)
    model = AutoUplift(control=0)
    model.fit(X, y, treatment=arm, groups=store, propensity={0: 0.5, 1: 0.5})
    difference = y[arm == 1].mean() - y[arm == 0].mean()
    assert model.predict(X)[1].mean() == pytest.approx(difference, abs=0.2)


def test_features_too_large_to_square_give_the_same_effects():
    X = normal_features(2_000, 3)
    data = simulate(X, {"none": X["x0"], "a": 2 * X["x0"]}, noise=1)
    plain, huge = (
        fit(data, each, propensity={"none": 0.5, "a": 0.5}).predict(each) for each in (X, X * 1e300)
    )
    assert (plain - huge).abs().mean().item() < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_sums_within_groups_are_generalised_least_squares(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(40), rng.integers(3, 15, 40))
    n = len(groups)
    binned, arms = rng.integers(3, size=(n, 1)).astype(np.uint8), rng.normal(size=(40, 2))[groups]
    weight, target = rng.uniform(0.5, 2, n), rng.normal(size=n) + rng.normal(size=40)[groups]
    loss = Loss(binned, target, weight, arms, np.ones(n), np.zeros(n, dtype=int), groups)
    basis = Basis([Factor(0, "line", np.array([-1.0, 0, 2]), 1)], [(), (0,)])
    within = within_groups([loss])
    gram, scores = within.moments(basis, loss.moments(basis, target[None])[0][0])

    odds = within.removed / (1 - within.removed) / np.bincount(groups, weight)
    assert np.allclose(odds, odds[0])
    covariance = np.diag(1 / weight) + odds[0] * np.equal.outer(groups, groups)
    design = (arms[:, :, None] * basis.evaluate(binned).T[:, None]).reshape(n, -1)
    whitened = np.linalg.solve(covariance, design).T
    expected = np.linalg.solve(whitened @ design, whitened @ loss.residual())
    np.testing.assert_allclose(np.linalg.solve(gram, scores[0]), expected)


@pytest.mark.parametrize("given", ["none", "all", "received"])
def test_confounding_is_not_read_as_an_effect(given):
    X = normal_features(4_000, 3)
    chance = 0.1 + 0.8 * expit(2 * X["x0"])
    outcomes = {"none": 2 * X["x0"], "a": 2 * X["x0"] + 0.5}
    data = simulate(X, outcomes, {"none": 1 - chance, "a": chance}, noise=1)
    received = chance.where(data.treatment == "a", 1 - chance)
    propensity = {"none": None, "all": data.truth.propensity, "received": received}[given]
    uplift = fit(data, propensity=propensity).predict(X)["a"]
    assert uplift.mean() == pytest.approx(0.5, abs=0.12)
    assert uplift.std() < 0.2


def test_repeated_customers_are_not_mistaken_for_evidence():
    rows = np.repeat(np.arange(300), 10)

    def fitted(seed, groups):
        X = normal_features(300, 4, seed)
        data = simulate(X, {"none": 0, "a": 0.3, "b": 0.1}, noise=1, random_state=seed)
        propensity = dict.fromkeys(data.arms, 1 / 3)
        return fit(data.take(rows), groups=groups, propensity=propensity).predict(X)

    assert np.mean([fitted(seed, rows).std().max() for seed in range(4)]) < 0.08
    assert fitted(0, None).std().max() > 0.3


def test_rows_without_weight_do_not_count():
    X = normal_features(2_000, 2)
    counted = np.arange(2_000) % 2
    data = simulate(X, {"none": 0, "a": np.where(counted, 1, -5) * X["x0"]}, noise=0.5)
    uplift = fit(data, sample_weight=counted).predict(X)["a"]
    assert np.polyfit(X["x0"], uplift, 1)[0] == pytest.approx(1, abs=0.1)


def test_units_and_rounding_error_change_nothing():
    data = make_campaign(1_500, outcome="money", heterogeneity=3)
    X = data.X.assign(income=data.X["income"] * 1e3)
    rescaled = fit(data, X, data.y * 1.7).predict(X) / 1.7
    np.testing.assert_allclose(rescaled, fit(data).predict(data.X), atol=1e-5)


def test_same_for_any_thread_count_and_after_pickling(shop):
    data, model = shop
    with threadpool_limits(2):
        again = pickle.loads(pickle.dumps(fit(data)))
        pd.testing.assert_frame_equal(again.predict(data.X), model.predict(data.X), rtol=0, atol=0)


def test_prediction_is_the_blend_of_the_candidates():
    data = make_problem("loud", 1_500)
    model = fit(data)
    parts = model.predict_candidates(data.X)
    blend = sum(weight * parts[name] for name, weight in model.weights_.items())
    np.testing.assert_allclose(blend, model.predict(data.X), atol=1e-9)
    assert model.gains_["constant"] == 0


def test_importance_finds_the_modifiers(shop):
    data, model = shop
    importance = model.feature_importance(data.X)
    assert importance["recency"] > 5 * importance["region"]
    with pytest.raises(ValueError, match="too few to shuffle"):
        model.feature_importance(data.X[:1])


@pytest.mark.parametrize(
    ("n", "p", "arms", "outcome"),
    [
        (12, 1, 2, "binary"),
        (100, 300, 3, "normal"),
        (600, 4, 30, "binary"),
        (200, 3, 3, "one success"),
        (200, 3, 3, "two sales"),
        (200, 3, 3, "the arm"),
        (200, 0, 3, "binary"),
    ],
)
def test_awkward_trials_give_finite_outcomes(n, p, arms, outcome):
    rng = np.random.default_rng(0)
    X, arm = normal_features(n, p).assign(fixed=1.0, blank=np.nan), np.arange(n) % arms
    y = {
        "binary": rng.integers(2, size=n),
        "normal": 1e9 + rng.normal(size=n),
        "one success": np.arange(n) == 0,
        "two sales": np.append([5, 1e6], np.zeros(n - 2)),
        "the arm": arm,
    }[outcome]
    outcomes = AutoUplift(control=0).fit(X, y, treatment=arm).predict_outcomes(X).to_numpy()
    assert y.min() - 0.5 <= outcomes.min() <= outcomes.max() <= y.max() + 0.5


@pytest.mark.parametrize("seed", range(5))
def test_stack_weights_match_a_general_solver(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(50, 1)) + rng.normal(size=(50, 4)) * [0.2, 0.3, 1, 2]
    prior, caution = rng.dirichlet(np.ones(4)), 3.0 * seed
    best = minimize(
        lambda w: np.sum((errors @ w) ** 2) + caution * np.sum((w - prior) ** 2),
        prior,
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(stack_weights(errors, prior, caution), best.x, atol=1e-5)


def test_stack_weights_refuse_bad_input():
    with pytest.raises(ValueError, match="finite"):
        stack_weights([[np.nan, 1]])
    with pytest.raises(ValueError, match="2 prior weights"):
        stack_weights([[0, 1]], prior=[1])


@pytest.mark.parametrize("n_effects", [1, 2])
def test_the_sampler_matches_the_enumerated_posterior(n_effects):
    rng = np.random.default_rng(0)
    n, patterns, odds = 60, np.array([[1.0, 0], [1, 1]]), 0.5
    u = (rng.normal(size=(n, 2, 1)) * rng.normal(size=(n, 1, 3))).reshape(n, 6)
    y = 0.5 * u[:, 1] + 0.3 * u[:, 0] + rng.normal(size=n)
    menu = [
        Choices(np.array([[0], [3]]), np.ones((2, 1)), np.array([0.2, 0.1])),
        Choices(np.array([[1, 2], [4, 5]]), np.array([[1, 0.5]] * 2), np.array([0.4, 0.3])),
    ]
    sampler = Sampler([menu], patterns, u.T @ u)
    mean, draws = sampler.sample([Effect(0, odds)] * n_effects, u.T @ y, 1.0, 40_000)

    # Every state of one effect, as a prior probability and a covariance of the coefficients.
    states, directions = [(1.0, np.zeros((6, 6)))], np.kron(patterns, np.eye(3))
    for choices, (size, chance) in product(menu, zip(SIZES, np.exp(LOG_SIZE_PRIOR), strict=True)):
        for columns, spread, prior in zip(*choices[:3], strict=True):
            root = size * spread[:, None] * directions[columns]
            states.append((odds * prior * chance, root.T @ root))
    chances, means, squares = [], [], []
    for state in product(states, repeat=n_effects):
        V = sum(covariance for _, covariance in state)
        rows = np.eye(n) + u @ V @ u.T
        chances.append(np.prod([p for p, _ in state]) * multivariate_normal(cov=rows).pdf(y))
        gain = np.linalg.solve(rows, u @ V).T
        means.append(gain @ y)
        squares.append((V - gain @ u @ V).diagonal() + means[-1] ** 2)
    exact, square = (np.average(x, axis=0, weights=chances) for x in (means, squares))
    np.testing.assert_allclose(mean, exact, atol=0.005)
    np.testing.assert_allclose(draws.std(axis=0), np.sqrt(square - exact**2), atol=0.006)


@pytest.mark.parametrize("odds_vary", [False, True])
def test_moments_match_the_full_design(odds_vary):
    rng = np.random.default_rng(0)
    n, table = 300, rng.normal(size=4)
    binned, folds = rng.integers(4, size=(n, 1), dtype=np.uint8), np.arange(n) % 2
    arms = np.eye(3)[rng.integers(3, size=n), 1:] - 0.3 - 0.1 * odds_vary * rng.random((n, 2))
    y, weight, scale = rng.random((3, n))
    basis = Basis([Factor(0, "line", table, 1)], [(), (0,)])
    grams, scores = Loss(binned, y, weight, arms, scale, folds, None).moments(basis, y[None])
    u = np.array(
        [s * np.kron(z, [1, table[b]]) for s, z, (b,) in zip(scale, arms, binned, strict=True)]
    )
    for fold in range(2):
        weighted = u.T * weight * (folds == fold)
        np.testing.assert_allclose(grams[fold], weighted @ u)
        np.testing.assert_allclose(scores[0, fold], weighted @ y)


def test_each_wave_tests_another_treatment():
    X = normal_features(6_000, 3)
    wave = np.arange(6_000) % 2
    base = 3 * wave + X["x1"]
    outcomes = {"none": base, "a": base + 0.5 + 0.5 * X["x0"], "b": base - 0.2}
    odds = pd.DataFrame({"none": 0.5, "a": 0.5 * (1 - wave), "b": 0.5 * wave})
    means = pd.DataFrame(outcomes)
    rng = np.random.default_rng(1)
    arm = np.where(rng.random(6_000) < 0.5, 0, 1 + wave)
    y = means.to_numpy()[np.arange(6_000), arm] + rng.normal(size=6_000)
    for design in ({"adjust_for": wave}, {"adjust_for": wave, "propensity": odds}):
        model = AutoUplift(control="none").fit(X, y, treatment=means.columns[arm], **design)
        error = model.predict(X) - means[["a", "b"]].sub(base, axis=0)
        assert error.abs().mean().max() < 0.08
        assert (model.predict_outcomes(X)["none"] - 1.5 - X["x1"]).abs().mean() < 0.2


def test_outcomes_are_right_when_the_odds_follow_the_features():
    X = normal_features(4_000, 2)
    chance = 0.1 + 0.8 * expit(2 * X["x0"])
    data = simulate(
        X, {"none": X["x1"], "a": X["x1"] + 3}, {"none": 1 - chance, "a": chance}, noise=1
    )
    outcomes = fit(data, propensity=data.truth.propensity).predict_outcomes(X)
    assert (outcomes - data.truth.outcomes).abs().mean().max() < 0.15


@pytest.mark.parametrize("name", ["small", "pupils-boosting", "tumours-kernel"])
def test_intervals_cover_and_say_something(name):
    data = make_problem(name)
    low, high = fit(data).predict_interval(data.X)
    truth = data.truth.uplift
    assert ((low <= truth) & (truth <= high)).mean(axis=None) > 0.85
    assert (high - low).mean(axis=None) < 4 * truth.to_numpy().std()


def test_intervals_follow_the_level_and_the_outcomes_units(shop):
    data, model = shop
    uplift, (low, high) = model.predict(data.X), model.predict_interval(data.X)
    narrow = model.predict_interval(data.X, level=0.5)
    pd.testing.assert_frame_equal((low + high) / 2, uplift)
    np.testing.assert_allclose((high - low) / (narrow[1] - narrow[0]), 1.96 / 0.6745, rtol=1e-3)
    pd.testing.assert_frame_equal(fit(data, y=40 * data.y).predict_interval(data.X)[0], 40 * low)
    assert model.predict_interval(data.X[:0])[0].shape == (0, 2)
    with pytest.raises(ValueError, match="level=95"):
        model.predict_interval(data.X, level=95)


@pytest.mark.parametrize("spread", [0, 0.5])
def test_two_hundred_labels_get_their_own_effects_only_if_they_differ(spread):
    rng = np.random.default_rng(0)
    store = rng.integers(200, size=20_000)
    X = normal_features(20_000, 2).assign(store=[f"s{code}" for code in store])
    a, b = 0.1 + spread * rng.normal(size=(2, 200))[:, store]
    covered = []
    for seed in range(3):
        data = simulate(
            X, {"none": X["x0"], "a": X["x0"] + a, "b": X["x0"] + b}, noise=1, random_state=seed
        )
        model, truth = fit(data), data.truth.uplift
        low, high = model.predict_interval(X)
        assert (model.predict(X) - truth).std().max() < (0.26 if spread else 0.05)
        covered.append(((low <= truth) & (truth <= high)).mean(axis=None))
    assert np.mean(covered) > 0.9
