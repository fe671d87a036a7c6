"""Random effects for crowded features, whose labels are too many to give each a column."""

from typing import Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, RegressorMixin

from mtum.arrays import crossed, mean_one, one_of_each
from mtum.inputs import Experiment
from mtum.nuisance.design import N_CODES, Design
from mtum.nuisance.flexible import ResidualTrees, ShrunkenLine
from mtum.typing import Array

# The prior: a share of the labels (all, some or a few) have normal effects of one of these
# sizes, in standard deviations of the target. The other labels have none.
_SHARES = np.array([1 - 1e-9, 0.2, 0.03])[:, None, None]
_SIZES = np.geomspace(0.003, 10, 24)[:, None]
_FOLDS = 4
_MOST_SWEEPS = 20
# A sweep is the last if it moves the fit no more than the noise in so many coefficients would.
_SETTLED = 20


class LabelEffects:
    """The effects of one feature's labels, shrunk as far as their evidence calls for.

    ``noise_left`` is the part of each label's noise that an earlier fit has not absorbed.
    With ``wild``, outcomes may be huge, or noisier in some labels than their weights say.
    """

    def __init__(self, noise_left: Array | float = 1.0, wild: bool = True) -> None:
        self.noise_left, self.wild = noise_left, wild
        # Each label's effect, and the part of its mean that this keeps.
        self.values, self.kept = np.zeros((2, N_CODES))

    def updated(self, codes: Array, residual: Array, weight: Array, groups: Array | None) -> Self:
        """The posterior means, given the residual that the present effects leave."""
        mass, errors, owner = np.bincount(codes, weight, N_CODES), weight * residual, codes
        variance = (errors @ residual + mass @ self.values**2) / max(mass.sum(), 1)
        if variance == 0:
            return self
        seen = np.flatnonzero(mass)
        mean = self.values[seen] + np.bincount(codes, errors)[seen] / mass[seen]
        if groups is not None:
            cells = crossed(groups, codes)
            errors, owner = np.bincount(cells, errors), codes[one_of_each(cells)]
        spread = mass * (errors @ errors) / mass.sum()
        if self.wild:
            # A label's own spread counts if it is wider, so that one huge outcome makes no effect.
            spread = np.maximum(spread, np.bincount(owner, errors**2, N_CODES))
        noise = (spread * self.noise_left)[seen] / mass[seen] ** 2

        new = type(self)(self.noise_left, self.wild)
        new.kept[seen] = _kept(mean**2 / variance, np.maximum(noise / variance, 1e-12))
        new.values[seen] = new.kept[seen] * mean
        return new


class LabelledLine:
    """A shrunken line plus an effect for each label, fitted in turn until they settle."""

    def __init__(
        self,
        design: Design,
        y: Array,
        weight: Array | None = None,
        groups: Array | None = None,
        start: list[LabelEffects] | None = None,
    ) -> None:
        self.effects = start or [LabelEffects() for _ in design.labels.T]
        if not self.effects:
            self.line = ShrunkenLine(design.numbers, y, weight)
            return
        fitted, weight = np.zeros(len(y)), mean_one(weight, len(y))
        for _ in range(_MOST_SWEEPS):
            before, fitted = fitted, self._sweep(design, y, weight, groups)
            if _settled(fitted - before, y - fitted, weight):
                break

    def predict(self, design: Design) -> Array:
        return sum(self._by_label(design), self.line.predict(design.numbers))

    def departure(self, design: Design, residual: Array, data: Experiment, rows: Array) -> Self:
        """A line for what this one leaves in some of its rows, whose noise it has partly fitted."""
        start = []
        for effects, codes in zip(self.effects, design.labels.T, strict=True):
            own, everyone = (np.bincount(each, minlength=N_CODES) for each in (codes[rows], codes))
            absorbed = own / np.maximum(everyone, 1) * effects.kept * (2 - effects.kept)
            start.append(LabelEffects(1 - absorbed))
        part = data.take(rows)
        return type(self)(design[rows], residual[rows], part.weight, part.groups, start)

    def for_trees(self, design: Design) -> Array:
        """The numbers, then each label's effect, by which a tree can split the labels."""
        return _beside(design.numbers, self._by_label(design))

    def for_growing_trees(
        self, design: Design, y: Array, weight: Array | None, groups: Array | None
    ) -> Array:
        """The same for the training rows, with effects that have not seen the row's outcome."""
        columns = self._by_label(design)
        if columns:
            residual, weight = y - self.predict(design), mean_one(weight, len(y))
            unit = np.arange(len(y)) if groups is None else groups
            folds = np.random.default_rng(0).permutation(unit.max() + 1)[unit] % _FOLDS
            for column, effects, codes in zip(columns, self.effects, design.labels.T, strict=True):
                for held in folds == np.arange(_FOLDS)[:, None]:
                    others = effects.updated(codes, residual, weight * ~held, groups)
                    column[held] = others.values[codes[held]]
        return _beside(design.numbers, columns)

    def _by_label(self, design: Design) -> list[Array]:
        return [each.values[design.labels[:, j]] for j, each in enumerate(self.effects)]

    def _sweep(self, design: Design, y: Array, weight: Array, groups: Array | None) -> Array:
        """Refit the line, then each feature's effects, and return the fitted values."""
        rest = y - sum(self._by_label(design))
        self.line = ShrunkenLine(design.numbers, rest, weight)
        residual = rest - self.line.predict(design.numbers)
        for j, codes in enumerate(design.labels.T):
            old = self.effects[j]
            self.effects[j] = old.updated(codes, residual, weight, groups)
            residual -= (self.effects[j].values - old.values)[codes]
        return y - residual


class _LabelledLogOdds(LabelledLine):
    """The same on the log-odds of a binary outcome, by reweighted least squares."""

    def __init__(self, design: Design, y: Array, weight: Array | None = None) -> None:
        self.effects = [LabelEffects(wild=False) for _ in design.labels.T]
        weight = mean_one(weight, len(y))
        log_odds = np.full(len(y), np.log((weight @ y + 0.5) / (weight @ (1 - y) + 0.5)))
        for _ in range(_MOST_SWEEPS):
            chance = expit(log_odds)
            variance = np.maximum(chance * (1 - chance), 1e-4)
            error, precision = (y - chance) / variance, mean_one(weight * variance, len(y))
            step = self._sweep(design, log_odds + error, precision, None) - log_odds
            if _settled(step, error, precision):
                break
            # Short steps, so that a rare outcome does not overshoot.
            log_odds += np.clip(step, -2, 2)


class LineThenTrees(RegressorMixin, BaseEstimator):
    """A regressor for noisy targets, which grows only as complex as the data can support."""

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    def fit(
        self, X: Design, y: Array, sample_weight: Array | None = None, groups: Array | None = None
    ) -> Self:
        self.line_ = LabelledLine(X, y, sample_weight, groups)
        columns = self.line_.for_growing_trees(X, y, sample_weight, groups)
        residual = y - self.line_.predict(X)
        self.trees_ = ResidualTrees(columns, residual, sample_weight, groups, self.random_state)
        return self

    def predict(self, X: Design) -> Array:
        return self.line_.predict(X) + self.trees_.predict(self.line_.for_trees(X))


class MixedModel(RegressorMixin, BaseEstimator):
    """Linear or logistic regression with a random effect for each label."""

    def __init__(self, binary: bool = False) -> None:
        self.binary = binary

    def fit(self, X: Design, y: Array, sample_weight: Array | None = None) -> Self:
        self.line_ = (_LabelledLogOdds if self.binary else LabelledLine)(X, y, sample_weight)
        return self

    def predict(self, X: Design) -> Array:
        return expit(self.line_.predict(X)) if self.binary else self.line_.predict(X)


def _kept(squared: Array, noise: Array) -> Array:
    """The part of each mean to keep, given its square and its variance, averaged over the prior."""
    kept = _SIZES**2 / (_SIZES**2 + noise)
    some = np.log(_SHARES) + (kept * squared / noise - np.log1p(_SIZES**2 / noise)) / 2
    either = np.logaddexp(some, np.log1p(-_SHARES))
    belief = softmax(either.sum(axis=2, keepdims=True))
    return np.sum(belief * np.exp(some - either) * kept, axis=(0, 1))


def _settled(step: Array, residual: Array, weight: Array) -> bool:
    return bool(weight @ step**2 <= _SETTLED * np.mean(weight * residual**2))


def _beside(numbers: Array, columns: list[Array]) -> Array:
    return np.vstack([numbers.T, *columns]).T if columns else numbers
