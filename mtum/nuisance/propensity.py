"""Estimate each row's chance of every arm, within strata or by a model. Nothing is clipped."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mtum.inputs import Experiment
from mtum.nuisance.covariates import Columns, joint_design
from mtum.nuisance.crossfit import at_most, cross_fit
from mtum.nuisance.dependence import LEVEL, covariate_p_value, most_telling
from mtum.nuisance.design import (
    capped,
    column_transformers,
    design_for,
    products,
    splines,
    take_rows,
)
from mtum.nuisance.learner import fit_learner
from mtum.typing import Array, Features, Learner

# More training rows than this barely sharpen the default models.
_MOST_ROWS = 40_000
_ROWS_FOR_TREES = 20_000
# A label's shares are shrunk as if it had this many more rows, with the usual shares.
_PRIOR_ROWS = 4
_TINY = 1e-12


def strata_shares(strata: Array, data: Experiment) -> Array:
    """The arms' shares in each row's stratum, (n_rows, n_arms). An absent arm's is exactly 0."""
    totals = _cell_totals(strata, data)
    return (totals / np.maximum(totals.sum(axis=1, keepdims=True), _TINY))[strata]


def model_propensity(tables: list[Columns], data: Experiment, folds: Array, seed: int) -> Array:
    """Improve on the data's odds with cross-fitted models, the simplest that leave no pattern."""
    joint = joint_design(tables)
    odds = [data.propensity_by_arm()] if data.odds_vary else []
    odds += [_label_shares(codes, data, folds) for codes in joint.labels.T]
    design = joint.beside(*(np.log(np.maximum(each, 1e-3)) for each in odds)).numbers
    candidates = []
    for stage in _stages(design, tables, data, folds, seed):
        candidates += stage
        propensity = _pool(candidates, data, seed)
        if covariate_p_value(tables, data, propensity) > LEVEL:
            break
    return propensity


def learner_propensity(
    learner: Learner, tables: list[Columns], data: Experiment, folds: Array, seed: int
) -> Array:
    """Cross-fit the user's classifier."""
    if not is_classifier(learner):
        raise ValueError(f"{learner!r} cannot give the probability of an arm. Use a classifier.")
    if column_transformers(learner):
        parts = [design_for(learner, table.encoder, table.coded) for table in tables]
        design = parts[0].join(parts[1:])
    else:
        design = np.hstack([table.design for table in tables])
    return np.maximum(_held_out(learner, design, data, folds, seed, len(data)), _TINY)


def _stages(
    design: Array, tables: list[Columns], data: Experiment, folds: Array, seed: int
) -> Iterator[list[Array]]:
    """Held-out odds from a logistic model; then from splines, boosted trees and labels."""

    def held_out(learner: Learner, columns: Array) -> Array:
        return _held_out(learner, columns, data, folds, seed, _MOST_ROWS)

    # One wild value must not send a linear model's probability to zero.
    design = capped(design)
    yield [held_out(make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000)), design)]

    # Few knots follow a gentle bend more steadily, and many a sharp one, which trees can do
    # only with many rows.
    additive = LogisticRegression(C=3, tol=1e-3, max_iter=1_000)
    scaled = StandardScaler().fit_transform(design) / 2
    stage = [
        held_out(additive, np.hstack([scaled, splines(design, knots)], dtype=np.float32))
        for knots in ((6, 24) if len(data) < _ROWS_FOR_TREES else (8,))
    ]
    boosted = HistGradientBoostingClassifier(
        learning_rate=0.4,
        max_iter=int(np.clip(np.sqrt(len(data)) / 5, 10, 25)),
        max_leaf_nodes=6 if len(data) < _ROWS_FOR_TREES else 8,
        min_samples_leaf=int(np.clip(len(data) // 50, 10, 200)),
        l2_regularization=min(len(data) / 200, 100),
        max_bins=127,
        early_stopping=False,
    )
    stage.append(held_out(boosted, np.hstack([design, products(design)])))
    columns = [each for table in tables for each in table.labels]
    p_value, labels = most_telling(columns, data, data.propensity)
    if labels is not None and p_value <= LEVEL:
        stage.append(_label_shares(labels.codes, data, folds))
    yield stage


def _label_shares(codes: Array, data: Experiment, folds: Array) -> Array:
    """The arms' shares among the rows of other folds that have each row's label."""
    cells = codes * (folds.max() + 1) + folds
    others = _cell_totals(codes, data)[codes] - _cell_totals(cells, data)[cells]
    others += _PRIOR_ROWS * data.propensity_by_arm()
    return others / others.sum(axis=1, keepdims=True)


def _cell_totals(codes: Array, data: Experiment) -> Array:
    n_arms, weight = len(data.arms), data.relative_weight
    totals = np.bincount(codes * n_arms + data.arm, weight, (codes.max() + 1) * n_arms)
    return totals.reshape(-1, n_arms)


def _held_out(
    learner: Learner, design: Features, data: Experiment, folds: Array, seed: int, most_rows: int
) -> Array:
    def fit_predict(train: Array, test: Array) -> Array:
        train = at_most(train, data, most_rows, seed)
        weight = None if data.weight is None else data.weight[train]
        model = fit_learner(learner, take_rows(design, train), data.arm[train], weight, seed)
        chances = np.zeros((len(test), len(data.arms)))
        chances[:, model.classes_] = model.predict_proba(take_rows(design, test))
        return chances

    return cross_fit(fit_predict, folds, label="propensities")


def _pool(candidates: list[Array], data: Experiment, seed: int) -> Array:
    """Mix held-out log-odds, shrinking them toward the data's own as far as the log loss asks."""
    shares = data.propensity_by_arm()
    base = np.log(np.maximum(shares, _TINY))
    departures = (np.log(np.maximum(candidates, _TINY)) - base) * (shares > 0)
    rows = at_most(np.arange(len(data)), data, _MOST_ROWS, seed)
    sample = departures[:, rows]
    weight = np.ones(len(rows)) if data.weight is None else data.weight[rows]
    weight = weight[:, None] / weight.sum()
    received = np.eye(len(data.arms))[data.arm[rows]] * weight

    def log_loss(mix: Array) -> tuple[float, Array]:
        logs = log_softmax(base[rows] + np.tensordot(mix, sample, 1), axis=1)
        return -np.sum(received * logs), np.tensordot(sample, np.exp(logs) * weight - received)

    start = np.full(len(candidates), 1 / len(candidates))
    mix = minimize(log_loss, start, jac=True, bounds=[(0, 1.5)] * len(start)).x
    return softmax(base + np.tensordot(mix, departures, 1), axis=1) * (shares > 0)
