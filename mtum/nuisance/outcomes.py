"""Models of the expected outcome under every arm, and their held-out predictions."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mtum.arrays import picked
from mtum.inputs import Experiment
from mtum.nuisance.crossfit import at_most, cross_fit
from mtum.nuisance.design import Design, capped, products, splines, take_rows
from mtum.nuisance.flexible import ResidualTrees, ShrunkenLine
from mtum.nuisance.labels import LabelledLine
from mtum.nuisance.learner import fit_mean, predict_mean
from mtum.progress import progress
from mtum.typing import Array, Features, Learner

# More training rows than this barely sharpen the default model.
_MOST_ROWS = 120_000


class OutcomesByArm:
    """A copy of the learner for each arm, fitted on that arm's rows alone.

    ``share`` is the part of the progress bar that this fills.
    """

    def __init__(
        self, design: Features, data: Experiment, learner: Learner, seed: int, share: float = 1
    ) -> None:
        self.models = []
        for code in progress(range(len(data.arms)), "arms", share=share):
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

    def __init__(self, design: Design, data: Experiment, seed: int, n_bends: int = 0) -> None:
        self.width = design.numbers.shape[1] - n_bends
        design, bends = self._split(design)
        self.shared = LabelledLine(design, data.y, data.weight, data.groups)
        residual = data.y - self.shared.predict(design)
        self.bent = ShrunkenLine(bends, residual, data.weight) if n_bends else None
        if self.bent:
            residual -= self.bent.predict(bends)
        self.departures = []
        for code in range(len(data.arms)):
            rows = np.flatnonzero(data.arm == code)
            self.departures.append(self.shared.departure(design, residual, data, rows))
            residual[rows] -= self.departures[-1].predict(design[rows])
        columns = self.shared.for_growing_trees(design, data.y, data.weight, data.groups)
        with_arm = np.column_stack([columns, data.arm])
        self.trees = ResidualTrees(with_arm, residual, data.weight, data.groups, seed)

    def predict(self, design: Design) -> Array:
        design, bends = self._split(design)
        outcomes = np.array([line.predict(design) for line in self.departures])
        outcomes += self.shared.predict(design) + (self.bent.predict(bends) if self.bent else 0)
        if self.trees.trees:
            with_arm = np.vstack([self.shared.for_trees(design).T, np.zeros(len(bends))]).T
            for code, column in enumerate(outcomes):
                with_arm[:, -1] = code
                column += self.trees.predict(with_arm)
        return outcomes.T

    def _split(self, design: Design) -> tuple[Design, Array]:
        numbers, bends = np.hsplit(design.numbers, [self.width])
        return Design(numbers, design.labels), bends


def cross_fit_outcomes(
    design: Features, data: Experiment, folds: Array, learner: Learner = None, seed: int = 0
) -> Array:
    """Predict each row's outcome under every arm from the other folds: (n_rows, n_arms).

    ``design`` is what ``design_for`` gives the learner, which is fitted on each arm separately.
    The default shares what the arms have in common. Both also see ``data.context``, as these
    predictions are never made for new rows.
    """
    fit: Callable[[Features, Experiment], Learner]
    if learner is not None:
        if isinstance(design, np.ndarray) and data.context is not None:
            design = np.hstack([design, data.context])
        fit, most_rows = partial(OutcomesByArm, learner=learner, seed=seed), len(data)
    else:
        design = design if data.context is None else design.beside(data.context)
        design, n_bends = _with_shapes(design, data) if data.odds_vary else (design, 0)
        fit = partial(PooledOutcomes, seed=seed, n_bends=n_bends)
        most_rows = 2 * _MOST_ROWS if data.odds_vary else _MOST_ROWS

    def fit_predict(train: Array, test: Array) -> Array:
        train = at_most(train, data, most_rows, 0)
        return fit(take_rows(design, train), data.take(train)).predict(take_rows(design, test))

    held_out = cross_fit(fit_predict, folds, label="outcome models")
    if data.strata is not None and data.strata.any():
        residual = data.y - picked(held_out, data.arm)
        held_out += _strata_effects(residual, data.strata, folds)[:, None]
    return np.clip(held_out, *data.levels) if data.levels else held_out


def _with_shapes(design: Design, data: Experiment) -> tuple[Design, int]:
    """Add the shapes that the odds may take, since what both models miss becomes bias.

    The splines come last, and their number is returned too.
    """
    parts, bends = [products(capped(design.numbers))], splines(design.numbers)
    if data.strata is None and data.propensity is not None and data.propensity.ndim == 2:
        # Given odds stand for whatever set them. Estimated ones would pass on their errors.
        parts.append(data.propensity[:, 1:])
    return design.beside(*parts, bends), bends.shape[1]


def _strata_effects(residual: Array, strata: Array, folds: Array) -> Array:
    """Each stratum's mean residual in the other folds, shrunk as a random effect would be."""
    cell = strata * (folds.max() + 1) + folds
    total = np.bincount(strata, residual)[strata] - np.bincount(cell, residual)[cell]
    rows = np.bincount(strata)[strata] - np.bincount(cell)[cell]
    between = residual @ total / max(rows.sum(), 1)
    if between <= 0:
        return np.zeros(len(residual))
    return total / (rows + max(residual.var() / between - 1, 0.1))
