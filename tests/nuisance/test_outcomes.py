import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression

import mtum
from mtum.inputs import read_experiment
from mtum.nuisance.covariates import Columns
from mtum.nuisance.crossfit import make_folds
from mtum.nuisance.flexible import ResidualTrees, ShrunkenLine, _as_table
from mtum.nuisance.labels import LineThenTrees
from mtum.nuisance.outcomes import cross_fit_outcomes


def held_out(X, data, folds, learner):
    return cross_fit_outcomes(X if learner else Columns.read(X).compact, data, folds, learner)


def curved(n):
    X = np.random.default_rng(0).normal(size=(n, 5))
    base = np.sin(2 * X[:, 0]) + (X[:, 1] > 0) * (X[:, 2] > 0)
    outcomes = {0: base, 1: base + X[:, 3], 2: base + (X[:, 4] > 0)}
    return X, mtum.datasets.simulate(X, outcomes, noise=1)


@pytest.mark.parametrize("learner", [None, LinearRegression()])
def test_a_folds_outcomes_cannot_move_its_own_predictions(learner):
    X, data = curved(1_500)
    first = read_experiment(data.y, data.treatment, control=0)
    folds = make_folds(first, 3, 0)
    second = read_experiment(data.y + 9 * (folds == 0), data.treatment, control=0)
    before, after = (held_out(X, each, folds, learner) for each in (first, second))
    assert np.array_equal(before[folds == 0], after[folds == 0])
    assert not np.allclose(before[folds == 1], after[folds == 1])


@pytest.mark.parametrize("weighted", [False, True])
def test_default_follows_a_curved_baseline(weighted):
    X, data = curved(10_000)
    weight = np.random.default_rng(1).uniform(0.5, 2, len(X)) if weighted else None
    checked = read_experiment(data.y, data.treatment, control=0, sample_weight=weight)
    folds, truth = make_folds(checked, 3, 0), data.truth.outcomes.to_numpy()
    default, line = (
        np.mean((held_out(X, checked, folds, learner) - truth) ** 2)
        for learner in (None, LinearRegression())
    )
    assert default < line / 6


def test_line_is_exact_without_noise_and_shrinks_pure_noise():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(400, 20)), np.full(400, 0.1)])
    np.testing.assert_allclose(ShrunkenLine(X, X[:, 0] + 3).predict(X), X[:, 0] + 3, atol=1e-5)
    noise = rng.normal(size=400)
    free = LinearRegression().fit(X, noise).predict(X)
    assert ShrunkenLine(X, noise).predict(X).std() < free.std() / 2
    np.testing.assert_allclose(ShrunkenLine(X, np.ones(400)).predict(X), 1)


def test_trees_do_not_mistake_repeat_customers_for_a_pattern():
    rng = np.random.default_rng(0)
    person = np.arange(2_000) // 10
    X, y = rng.normal(size=(200, 5))[person], rng.normal(size=200)[person]
    X = Columns.read(X).compact
    assert LineThenTrees().fit(X, y).trees_.trees
    assert not LineThenTrees().fit(X, y, groups=person).trees_.trees


def test_category_absent_from_training_and_wild_values_stay_harmless():
    rng = np.random.default_rng(0)
    # One row's gap was filled with the category's tiny share; no row has the category.
    X = np.column_stack([rng.normal(size=500), np.append(0.0003, np.zeros(499))])
    line = ShrunkenLine(X, X[:, 0] + rng.normal(size=500))
    assert abs(line.predict(np.array([[0, 1]]))[0]) < 0.5
    assert line.predict(np.array([[1e9, 0]]))[0] < 15


def test_trees_as_tables_predict_what_the_booster_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = np.sin(3 * X[:, 0]) + (X[:, 1] > 0) * X[:, 2]
    booster = HistGradientBoostingRegressor(max_iter=20, max_leaf_nodes=8).fit(X, y)
    trees = ResidualTrees(X[:10], y[:10], None, None, 0)
    trees.trees = [_as_table(tree.nodes) for (tree,) in booster._predictors]
    trees.start, trees.scale = y.mean(), 1
    np.testing.assert_allclose(trees.predict(X), booster.predict(X))
