"""The outcome to expect before the arm is drawn, and the scale of noise and effects around it."""

import numpy as np
from scipy.special import expit

from mtum.arrays import picked
from mtum.inputs import Experiment
from mtum.learners.auto.basis import Basis, Factor, Term, make_factors
from mtum.learners.auto.fitting import fit_without_each_fold
from mtum.learners.auto.groups import MOST_GROUPS
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.pooled import Pooled
from mtum.learners.auto.screening import best_first
from mtum.nuisance.flexible import ShrunkenLine
from mtum.trees.binning import Bins, apply_bins, learn_bins
from mtum.typing import Array

N_BINS = 64
_MOST_ROWS = 100_000
_MOST_NOISE_ROWS, _MOST_NOISE_LINES = 20_000, 100
# With fewer rows for each, a regression on the places within bins would take up the effects.
_ROWS_PER_PLACE = 100
# Neither noise nor effects are expected to fall below this share of an average row's.
_FLOOR = 0.25
_LEADING_TERMS, _RANKING_ROWS = 12, 2_000
# If an arm's propensity has a larger standard deviation, the pooled outcome is confounded.
_STEADY_ODDS = 0.02
# The least share of the rows in control, and the most variance in the baseline per unit of noise.
_LEAST_CONTROL, _LOUD = 0.08, 0.7


class Baseline:
    """The model m(x) of the outcome whatever the arm. Its bin is a further feature of the effects.

    Attributes
    ----------
    scale, variance : Array by bin
        The link's slope s and the noise's variance v, relative to an average row's.
    relevance : Array by feature, then for the baseline itself
        The prior probability that an effect depends on it.
    """

    def fit_predict(
        self, binned: Array, factors: list[Factor], data: Experiment, weight: Array, folds: Array
    ) -> Array:
        """Fit, and predict each row from the other folds."""
        n_rows, n_features = binned.shape
        average = np.average(data.y, weights=weight)
        ones, even = np.ones(n_rows), np.full(n_features, 1 / n_features)
        loss = Loss(binned, data.y - average, weight, ones[:, None], ones, folds, data.groups)
        self.basis, by_fold, evidence = fit_without_each_fold(
            loss.sample(_MOST_ROWS), factors, even
        )

        skewed = data.y.min() >= 0 and data.y.std() > 0.7 * average
        self.limits = (0 if data.binary or skewed else -np.inf, 1 if data.binary else np.inf)
        mean = picked(self.basis.combine(binned, by_fold.T), folds)
        # Keep only as much of the fit as holds on the rows left out.
        kept = np.clip(weight @ (mean * loss.target) / (weight @ mean**2 or 1), 0, 1)
        self.coefficients = kept * by_fold.mean(axis=0)
        self.coefficients[0] += average
        mean = np.clip(average + kept * mean, *self.limits)
        self.bins = learn_bins(self._rounded(mean), np.zeros(1, dtype=int), N_BINS)
        own = self.bin(mean)
        size = self.bins.sizes[0]
        typical = np.bincount(own[:, 0], mean, size) / np.bincount(own[:, 0], minlength=size).clip(
            1
        )
        self.scale = self.variance = np.ones(size)
        self.factors = make_factors(own, self.bins, first=n_features)
        if data.binary or skewed:
            slope = typical / average * ((1 - typical) / (1 - average) if data.binary else 1)
            self.scale = np.maximum(slope, _FLOOR)
            self.variance = self.scale ** (1 if data.binary else 1.5)
            # Times the scale this is 1, so it stands for an effect that does not grow with it.
            self.factors.append(Factor(n_features, "reciprocal", 1 / self.scale, 0.2))

        # What moves one arm's outcome also moves the pooled outcome, which is easier to see.
        prognostic = expit(evidence + np.log(even)) + even
        self.relevance = np.append(0.65 * even + 0.3 * prognostic / prognostic.sum(), 0.05)
        return mean

    def pooled(self, loss: Loss, mean: Array, odds: Array) -> Pooled | None:
        """What the effects' fit can use of these predictions.

        Nothing if the odds vary, or if control is too small to check the trace against, or if the
        baseline rivals the noise: its own errors would then pass for the effects' trace.
        """
        shares = odds.mean(axis=0)
        if odds.std(axis=0).max() > _STEADY_ODDS or 1 - shares.sum() < _LEAST_CONTROL:
            return None
        binned, own, weight = loss.binned, loss.binned[:, -1], loss.weight
        scale, edges = self.scale[own], self.bins.edges[0, : len(self.scale) - 2]
        # The link is straight within each bin, with slope 1 / scale, and has no jumps between.
        jumps = np.cumsum(np.append([0, 0], edges * -np.diff(1 / self.scale[1:])))
        link = mean / scale + jumps[own]
        link -= np.average(link, weights=weight * scale**2)
        if weight @ (scale * link) ** 2 > _LOUD * weight @ loss.target**2:
            return None
        values = self.basis.evaluate(binned[:: 1 + len(binned) // _RANKING_ROWS])
        leading = best_first(np.abs(self.coefficients) * values.std(axis=1))[:_LEADING_TERMS]
        return Pooled(scale * link, shares, [self.basis.terms[k] for k in leading])

    def predict(self, binned: Array) -> Array:
        return np.clip(self.basis.combine(binned, self.coefficients), *self.limits)

    def bin(self, mean: Array) -> Array:
        """Shape (n_rows, 1)."""
        return apply_bins(self._rounded(mean), self.bins)

    @staticmethod
    def _rounded(mean: Array) -> Array:
        """Rows with the same features must not be parted by rounding error."""
        return mean[:, None].round(7)


def noise_factor(residual: Array, binned: Array, factors: list[Factor]) -> Array:
    """Each row's relative noise variance, from a line for the residuals' sizes (Glejser 1969)."""
    lines: list[Term] = [(k,) for k, factor in enumerate(factors) if factor.kind == "line"]
    size = np.minimum(np.abs(residual), np.quantile(np.abs(residual), 0.99))
    if not lines or size.min() == size.max():
        return np.ones(len(residual))
    basis = Basis(factors, lines[:_MOST_NOISE_LINES])
    rows = np.random.default_rng(0).permutation(len(size))[:_MOST_NOISE_ROWS]
    line = ShrunkenLine(basis.evaluate(binned[rows]).T, size[rows] / size.mean())
    return np.maximum(line.intercept + basis.combine(binned, line.slopes), np.sqrt(_FLOOR)) ** 2


def lost_to_bins(
    residual: Array, coded: Array, binned: Array, bins: Bins, weight: Array, groups: Array | None
) -> Array:
    """The part of the residuals that follows each number's place within its bin.

    It matters where a feature all but fixes the outcome, as last year's spending can.
    """
    rounded = np.flatnonzero(~bins.categorical & (bins.sizes > N_BINS // 2))[:_MOST_NOISE_LINES]
    if not 0 < len(rounded) <= len(coded) / _ROWS_PER_PLACE:
        return np.zeros(len(residual))
    places = np.empty((len(rounded), len(coded)))
    for place, j in zip(places, rounded, strict=True):
        own, values = binned[:, j].astype(np.intp), np.nan_to_num(coded[:, j].astype(float))
        # Brought near 1 without rounding, so that squares cannot overflow.
        values = np.ldexp(values, -np.frexp(np.abs(values).max())[1])
        place[:] = _less_means(values, own)
    if groups is not None and groups.max() < MOST_GROUPS:
        # Between a few groups, the places could spell out the arms and absorb their effect.
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        # Starting from a group's first row leaves exact zeros for a feature of the group.
        places = np.array([_less_means(place - place[first][group], group) for place in places])
    rows = np.random.default_rng(0).permutation(len(coded))[:_MOST_NOISE_ROWS]
    return ShrunkenLine(places.T[rows], residual[rows], weight[rows]).predict(places.T)


def _less_means(values: Array, labels: Array) -> Array:
    return values - (np.bincount(labels, values) / np.bincount(labels).clip(1))[labels]
