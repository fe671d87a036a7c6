"""The outcome by features and dose: a baseline, a common curve, and a few ways to depart from it.

    mu(x, d) = m(x) + s(x) [g(d) + f_1(x) g_1(d) + f_2(x) g_2(d) + ...]

Every curve g is a spline, centred on the doses that units like x got. Given a curve, its profile
f is the effect of a treatment of size g(d), which AutoUplift's stack can fit. Given the profile,
the curve is a small regression. The two steps alternate, for one product after another.
"""

from dataclasses import dataclass, replace

import numpy as np

from mtum.arrays import picked
from mtum.inputs import Experiment
from mtum.learners.auto.baseline import N_BINS, Baseline, noise_factor
from mtum.learners.auto.basis import Basis, make_factors
from mtum.learners.auto.fitting import Stack, fit_stack, fit_without_each_fold
from mtum.learners.auto.loss import Loss
from mtum.learners.dose_curves import Spline
from mtum.progress import progress
from mtum.trees.binning import apply_bins, learn_bins
from mtum.typing import Array

_SEARCH_ROWS = 50_000
# The gains on new rows, in units of chi-squared, which show that features move the effect or dose.
_MOVES_EFFECT, _MOVES_DOSE = 4.0, 10.0
_STARTS, _MOST_FAILURES, _MOST_ROUNDS = 4, 2, 5
# A curve has settled when its correlation with the last one reaches this.
_SETTLED = 0.995
# A starting curve must keep this much of its length once those already tried are taken out.
_NEW = 0.4
# If the features explain this share of the dose's variance, what is left is rounding.
_FIXED = 0.98


@dataclass(frozen=True)
class Profile:
    """A function of the features."""

    basis: Basis
    coefficients: Array

    def __call__(self, binned: Array) -> Array:
        return self.basis.combine(binned, self.coefficients)


class Surface:
    """The fitted model, for an outcome of about unit size.

    Attributes
    ----------
    predictable : float
        The share of the dose's variance that the features explain.
    """

    def __init__(
        self, coded: Array, n_categories: Array, dose: Array, data: Experiment, folds: Array
    ) -> None:
        weight = data.relative_weight
        self.spline = Spline.learn(dose, weight)
        self._bins = learn_bins(coded, n_categories, N_BINS)
        binned = apply_bins(coded, self._bins)
        self._factors = make_factors(binned, self._bins)
        self._baseline = baseline = Baseline()
        mean = baseline.fit_predict(binned, self._factors, data, weight, folds)
        own, residual = baseline.bin(mean), data.y - mean
        variance = baseline.variance[own[:, 0]]
        if not data.binary:
            variance *= noise_factor(residual / np.sqrt(variance), binned, self._factors)

        ones = np.ones(len(data))
        plain = Loss(
            np.hstack([binned, own]), ones, weight, ones[:, None], ones, folds, data.groups
        )
        curves = self._centre(self.spline(dose), plain)
        self._factors = self._factors + baseline.factors
        scale = baseline.scale[own[:, 0]]
        loss = replace(plain, target=residual, weight=weight / variance, arms=curves, scale=scale)
        self._fit_effects(loss, tails=not data.binary)

    def predict(self, coded: Array, doses: Array) -> Array:
        """Shape (n_rows, n_doses)."""
        binned = apply_bins(coded, self._bins)
        mean = self._baseline.predict(binned)
        own = self._baseline.bin(mean)
        binned = np.hstack([binned, own])
        theta = self._common + sum(np.outer(f(binned), curve) for f, curve in self._products)
        theta = theta * self._baseline.scale[own]
        for j, expected in self._expected.items():
            mean = mean - theta[:, j] * expected(binned)
        return mean[:, None] + theta @ self.spline(doses).T

    def _stack(self, loss: Loss, tails: bool) -> Stack:
        return fit_stack(loss, self._factors, self._baseline.relevance, tails=tails)

    def _centre(self, curves: Array, plain: Loss) -> Array:
        """Take from each curve what the features predict of it: nothing, if doses were random."""
        self._expected, before = {}, curves[:, 0].var()
        for j, column in enumerate(curves.T):
            loss = replace(plain, target=column).sample(_SEARCH_ROWS)
            if _gain(self._stack(loss, tails=False)) > _MOVES_DOSE:
                relevance = self._baseline.relevance
                basis, by_fold, _ = fit_without_each_fold(loss, self._factors, relevance)
                self._expected[j] = Profile(basis, by_fold.mean(axis=0))
                column -= picked(basis.combine(plain.binned, by_fold.T), plain.folds)
            # The first two curves show a shift in the doses' level or spread. The rest then follow.
            elif j:
                break
        self.predictable = 1 - curves[:, 0].var() / before
        if self.predictable > _FIXED:
            raise ValueError(
                "The features all but fix the dose, so no two similar units got different doses "
                "and its effect cannot be learned. Remove from X the dose and anything computed "
                "from it. If a rule set the doses, run a test that draws them at random."
            )
        return curves

    def _fit_effects(self, loss: Loss, tails: bool) -> None:
        z = loss.z
        self._common = self.spline.regress(z, loss.target, loss.weight)
        self._products: list[tuple[Profile, Array]] = []
        left, tried = loss.target - z @ self._common, np.empty((z.shape[1], 0))
        # Units most often differ in how much of the common curve they get, so that goes first.
        for start in progress([_unit(self._common), *np.eye(z.shape[1])[:_STARTS]], "curves"):
            curve = start - tried @ (start @ tried)
            if (
                np.linalg.norm(curve) < _NEW
                or tried.shape[1] >= len(self._products) + _MOST_FAILURES
            ):
                continue
            profile, curve = self._fit_product(replace(loss, target=left), _unit(curve), tails)
            tried = np.linalg.qr(np.column_stack([tried, curve]))[0]
            if profile:
                self._products.append((profile, curve))
                left = left - profile(loss.binned) * (z @ curve)
        self._common = self.spline.regress(z, left + z @ self._common, loss.weight)

    def _fit_product(self, loss: Loss, curve: Array, tails: bool) -> tuple[Profile | None, Array]:
        """Alternate from this curve. The profile is centred, or None if all units seem alike."""
        for _ in range(_MOST_ROUNDS):
            # With the common part put back, the stack can tell whether it grows with the scale.
            arms = loss.arms @ curve[:, None]
            target = loss.target + (curve @ self._common) * loss.scale * arms[:, 0]
            stack = self._stack(replace(loss, target=target, arms=arms), tails)
            if _gain(stack) < _MOVES_EFFECT:
                return None, curve
            profile = Profile(stack.basis, stack.blend[0])
            values = profile(loss.binned)
            middle = np.average(values, weights=loss.weight * loss.scale**2)
            profile.coefficients[0] -= middle
            columns = loss.z * (values - middle)[:, None]
            last, curve = curve, _unit(self.spline.regress(columns, loss.target, loss.weight))
            if last @ curve > _SETTLED:
                break
        return profile, curve


def _gain(stack: Stack) -> float:
    """The expected gain over a flat profile, whose effect is proportional to the scale."""
    return float(stack.weights @ stack.gains - stack.gains.get("proportional", 0.0))


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1)
