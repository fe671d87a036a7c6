"""The outcome to expect before the arm is drawn, and the scale of noise and effects around it."""

import numpy as np
from scipy.special import expit

from mtum.arrays import picked
from mtum.inputs import Experiment
from mtum.learners.auto.basis import Factor, make_factors
from mtum.learners.auto.fitting import fit_without_each_fold
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.pooled import Pooled
from mtum.learners.auto.screening import best_first
from mtum.trees.binning import apply_bins, learn_bins
from mtum.typing import Array

N_BINS = 64
_MOST_ROWS = 100_000
# Neither noise nor effects are expected to fall below this share of an average row's.
FLOOR = 0.25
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
        counts = np.bincount(own[:, 0], minlength=size)
        typical = np.bincount(own[:, 0], mean, size) / counts.clip(1)
        self.scale = self.variance = np.ones(size)
        self.factors = make_factors(own, self.bins, first=n_features)
        if data.binary or skewed:
            slope = typical / average * ((1 - typical) / (1 - average) if data.binary else 1)
            self.scale = np.maximum(slope, FLOOR)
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
