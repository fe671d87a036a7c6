"""Models of the expected outcome under every arm, and their held-out predictions."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from mtum.arrays import picked
from mtum.inputs import Experiment
from mtum.nuisance.crossfit import at_most, cross_fit
from mtum.nuisance.design import capped, products, splines, take_rows
from mtum.nuisance.flexible import ResidualTrees, ShrunkenLine
from mtum.nuisance.learner import fit_mean, predict_mean
from mtum.progress import progress
from mtum.typing import Array, Features, Learner

# More training rows than this barely sharpen the default model.
_MOST_ROWS = 120_000


class OutcomesByArm:
    """A copy of the learner for each arm, fitted on that arm's rows alone."""

    def __init__(self, design: Features, data: Experiment, learner: Learner, seed: int) -> None:
        self.models = []
        for code in progress(range(len(data.arms)), "arms"):
            rows = np.flatnonzero(data.arm == code)
            weight = None if data.weight is None else data.weight[rows]
            self.models.append(
                fit_mean(learner, take_rows(design, rows), data.y[rows], weight, seed)
            )

    def predict(self, design: Features) -> Array:
        return np.array([predict_mean(model, design) for model in self.models]).T


class PooledOutcomes:
    """A line for all arms, each arm's shrunken departure from it, then trees that see the arm.

    The design's last ``n_bends`` columns are splines, which all arms share.
    """

    def __init__(self, design: Array, data: Experiment, seed: int, n_bends: int = 0) -> None:
        self.width = design.shape[1] - n_bends
        design, bends = design[:, : self.width], design[:, self.width :]
        self.shared = ShrunkenLine(design, data.y, data.weight)
        residual = data.y - self.shared.predict(design)
        self.bent = ShrunkenLine(bends, residual, data.weight) if n_bends else None
        if self.bent:
            residual -= self.bent.predict(bends)
        self.departures = []
        for code in range(len(data.arms)):
            rows = np.flatnonzero(data.arm == code)
            weight = None if data.weight is None else data.weight[rows]
            self.departures.append(ShrunkenLine(design[rows], residual[rows], weight))
            residual[rows] -= self.departures[-1].predict(design[rows])
        with_arm = np.column_stack([design, data.arm])
        self.trees = ResidualTrees(with_arm, residual, data.weight, data.groups, seed)

    def predict(self, design: Array) -> Array:
        design, bends = design[:, : self.width], design[:, self.width :]
        outcomes = np.array([line.predict(design) for line in self.departures])
        outcomes += self.shared.predict(design) + (self.bent.predict(bends) if self.bent else 0)
        if self.trees.trees:
            with_arm = np.zeros((len(design), self.width + 1), order="F")
            with_arm[:, :-1] = design
            for code, column in enumerate(outcomes):
                with_arm[:, -1] = code
                column += self.trees.predict(with_arm)
        return outcomes.T


def fit_outcomes(
    design: Features, data: Experiment, learner: Learner = None, seed: int = 0
) -> OutcomesByArm | PooledOutcomes:
    """Fit a model whose ``predict`` gives shape (n_rows, n_arms)."""
    if learner is None:
        return PooledOutcomes(design, data, seed)
    return OutcomesByArm(design, data, learner, seed)


def cross_fit_outcomes(
    design: Features, data: Experiment, folds: Array, learner: Learner = None, seed: int = 0
) -> Array:
    """Predict each row's outcome under every arm from the other folds: (n_rows, n_arms).

    A learner is fitted on each arm separately. The default shares what the arms have in common.
    Both also see ``data.context``, as these predictions are never made for new rows.
    """

    if isinstance(design, np.ndarray) and data.context is not None:
        design = np.hstack([design, data.context])
    if learner is None and data.odds_vary:
        return _cross_fit_closely(design, data, folds, seed)
    model = partial(fit_outcomes, learner=learner, seed=seed)
    return _cross_fit(design, data, folds, model, _MOST_ROWS if learner is None else len(data))


def _cross_fit_closely(design: Array, data: Experiment, folds: Array, seed: int) -> Array:
    """Follow the shapes that the odds may take, since what both models miss becomes bias."""
    bends = splines(design)
    parts = [design, products(capped(design))]
    if data.strata is None and data.propensity is not None and data.propensity.ndim == 2:
        # Given odds stand for whatever set them. Estimated ones would pass on their errors.
        parts.append(data.propensity[:, 1:])
    model = partial(PooledOutcomes, seed=seed, n_bends=bends.shape[1])
    return _cross_fit(np.hstack([*parts, bends]), data, folds, model, 2 * _MOST_ROWS)


def _cross_fit(
    design: Features,
    data: Experiment,
    folds: Array,
    fit: Callable[[Features, Experiment], Learner],
    most_rows: int,
) -> Array:
    def fit_predict(train: Array, test: Array) -> Array:
        train = at_most(train, data, most_rows, 0)
        model = fit(take_rows(design, train), data.take(train))
        return model.predict(take_rows(design, test))

    held_out = cross_fit(fit_predict, folds, label="outcome models")
    strata = [data.strata] if data.strata is not None and data.strata.any() else []
    return with_label_effects(held_out, strata, data, folds)


def with_label_effects(
    held_out: Array, labels: Iterable[Array], data: Experiment, folds: Array
) -> Array:
    """Add to held-out outcomes what each column of label codes explains of their errors."""
    for codes in labels:
        residual = data.y - picked(held_out, data.arm)
        held_out = held_out + _strata_effects(residual, codes, folds)[:, None]
    return np.clip(held_out, *data.levels) if data.levels else held_out


def _strata_effects(residual: Array, strata: Array, folds: Array) -> Array:
    """Each stratum's mean residual in the other folds, shrunk as a random effect would be."""
    cell = strata * (folds.max() + 1) + folds
    total = np.bincount(strata, residual)[strata] - np.bincount(cell, residual)[cell]
    rows = np.bincount(strata)[strata] - np.bincount(cell)[cell]
    between = residual @ total / max(rows.sum(), 1)
    if between <= 0:
        return np.zeros(len(residual))
    return total / (rows + max(residual.var() / between - 1, 0.1))
