"""The outcome by features and dose: a baseline, a common curve, and a few ways to depart from it.

    mu(x, d) = m(x) + s(x) [g(d) + h_1(f_1(x), d) + h_2(f_2(x), d) + ...]

Each h is a cubic in its profile f, whose coefficients are curves in the dose, so a peak or a speed
can move with f. Every curve is a spline, centred on the doses that units like x got. Given h, the
profile is the effect of a treatment of size dh/df, which AutoUplift's stack can fit. Given the
profile, each curve is a small regression.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial.polynomial import polyder, polyfit, polyval
from scipy.special import logsumexp

from mtum.arrays import picked
from mtum.inputs import Experiment
from mtum.learners.auto.baseline import N_BINS, Baseline
from mtum.learners.auto.basis import Basis, make_factors
from mtum.learners.auto.fitting import Stack, fit_stack, fit_without_each_fold
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.noise import noise_factor
from mtum.learners.dose_curves import Spline
from mtum.progress import progress
from mtum.trees.binning import apply_bins, learn_bins
from mtum.typing import Array

_SEARCH_ROWS, _MOST_PROFILES, _MOST_ROUNDS = 50_000, 5, 3
# The gains on new rows, in units of chi-squared, which show that features move the effect or dose.
_MOVES_EFFECT, _MOVES_DOSE = 4.0, 10.0
# The chi-squared to expect of a real term on each of the smoothest curves, and a scan's log odds.
_SIGNALS, _FAINT, _CLEAR = 20 / np.arange(1, 6) ** 2, 1.0, 3.0
# Steps end when dh/df correlates this well with the last, or one loses this much chi-squared.
_SETTLED, _WORSE = 0.99, 30.0
# A power of a profile is fitted if, beyond the lower ones, it has this standard deviation.
_LEAST_POWER = 0.05
# If the features explain this share of the dose's variance, what is left is rounding.
_FIXED = 0.98


class _Part(NamedTuple):
    """One way to depart from the common curve."""

    # f, from the rows' bins.
    profile: Callable[[Array], Array]
    # A row of the spline's coefficients for each power of f.
    h: Array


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

        every = self._factors + baseline.factors
        terms = [(k,) for k, factor in enumerate(every) if factor.kind in ("line", "label", "wave")]
        self._probes = Basis(every, [t for t in baseline.basis.terms if len(t) != 1] + terms)
        ones = np.ones(len(data))
        plain = Loss(
            np.hstack([binned, own]), ones, weight, ones[:, None], ones, folds, data.groups
        )
        curves = self._centre(self.spline(dose), plain)
        self._factors, scale = every, baseline.scale[own[:, 0]]
        loss = replace(plain, target=residual, weight=weight / variance, arms=curves, scale=scale)
        self._fit_effects(loss, tails=not data.binary)

    def predict(self, coded: Array, doses: Array) -> Array:
        """Shape (n_rows, n_doses)."""
        binned = apply_bins(coded, self._bins)
        mean = self._baseline.predict(binned)
        own = self._baseline.bin(mean)
        binned = np.hstack([binned, own])
        theta = self._common + sum(polyval(f(binned), h).T for f, h in self._parts)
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
            if _scan(loss, self._probes)[0] > 0 and _gain(self._stack(loss, False)) > _MOVES_DOSE:
                relevance = self._baseline.relevance
                basis, by_fold, _ = fit_without_each_fold(loss, self._factors, relevance)
                self._expected[j] = partial(basis.combine, coefficients=by_fold.mean(axis=0))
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
        self._common = common = self.spline.regress(loss, np.zeros(loss.arms.shape[1]))
        parts: list[_Part] = []
        left = _less(loss, loss.z @ common)
        for _ in progress(range(_MOST_PROFILES), "profiles"):
            odds, term = _scan(left, self._probes)
            if parts and odds < _FAINT:
                break
            # With no clear lead, units most often differ in how much of the common curve they get.
            curve = self.spline.regress(left, common, term) if parts or odds > _CLEAR else common
            found = self._fit_part(left, _unit(curve), tails) if curve.any() else None
            if found is None:
                break
            part, left = found
            parts.append(part)

        # The cubes come last, or they would squeeze unrelated features into one profile.
        self._parts: list[_Part] = []
        for profile, h in parts:
            f = profile(loss.binned)
            cubic, left = self._fit_curves(_less(left, -_along(f, h, loss.z)), f, degree=3)
            self._parts.append(_Part(profile, cubic))
        like = self._parts[0].h[1] if parts else np.zeros_like(common)
        self._common = self.spline.regress(_less(left, -loss.z @ common), like)

    def _fit_part(self, loss: Loss, curve: Array, tails: bool) -> tuple[_Part, Loss] | None:
        """Gauss-Newton steps from this curve to a part and what it leaves. None if none helps."""
        found, least = None, np.inf
        # Each row's dh/df, and the loss that a straight line with this slope should fit.
        slope, linear = loss.arms @ curve, loss
        for _ in range(_MOST_ROUNDS):
            # With the common part put back, the stack can tell whether it grows with the scale.
            target = linear.target + (curve @ self._common) * loss.scale * slope
            stack = self._stack(replace(loss, target=target, arms=slope[:, None]), tails)
            if _gain(stack) < _MOVES_EFFECT:
                break
            profile = _centred_profile(stack, loss)
            f = profile(loss.binned)
            h, left = self._fit_curves(loss, f, degree=2)
            misfit = loss.weight @ left.target**2
            if misfit > least * (1 + _WORSE / len(loss)):
                break
            found, least = (_Part(profile, h), left), misfit
            last, slope = slope, _along(f, polyder(h), loss.arms)
            linear = _less(left, -f * loss.scale * slope)
            if _unit(last) @ _unit(slope) > _SETTLED:
                break
        return found

    def _fit_curves(self, loss: Loss, f: Array, degree: int) -> tuple[Array, Loss]:
        """A curve per power of f, and what is left. The stack sized f, so its own has length 1."""
        line = _unit(self.spline.regress(loss, self._common, f / f.std()))
        h = np.outer(np.eye(degree + 1)[1], line)
        left = _less(loss, f * (loss.z @ line)).winsorised()
        for k in range(2, degree + 1):
            # What lower powers leave of this one, which is mere noise if f has about k values.
            lower = polyfit(f, f**k, k - 1, w=np.sqrt(loss.weight) * loss.scale, full=True)[0]
            power = np.append(-lower, 1) / (k**2 * f.std() ** k)
            by = polyval(f, power)
            if by.std() > _LEAST_POWER:
                h[: k + 1] += np.outer(power, self.spline.regress(left, line, by, doubt=5))
        return h, _less(loss, _along(f, h, loss.z))


def _centred_profile(stack: Stack, loss: Loss) -> Callable[[Array], Array]:
    blend = stack.blend[0]
    values = stack.basis.combine(loss.binned, blend)
    blend[0] -= np.average(values, weights=loss.weight * loss.scale**2)
    return partial(stack.basis.combine, coefficients=blend)


def _scan(loss: Loss, basis: Basis) -> tuple[float, Array]:
    """Far quicker than a stack: the log odds that some simple term matters, and the best."""
    few = replace(loss, arms=loss.arms[:, : len(_SIGNALS)]).sample(_SEARCH_ROWS)
    few, score, size = few.standardised()[0].winsorised(), 0, 0
    signals = _SIGNALS[: few.arms.shape[1]]
    scores, sizes = few.z.T * few.weight * few.residual(), few.z.T**2 * few.weight
    for rows, values in basis.blocks(few.binned):
        values -= values.mean(axis=1, keepdims=True)
        score += values @ scores[:, rows].T
        size += (values**2 + 0.005) @ sizes[:, rows].T
    odds = (score**2 / size @ (signals / (1 + signals)) - np.log1p(signals).sum()) / 2
    term = Basis(basis.factors, [basis.terms[odds.argmax()]]).evaluate(loss.binned)[0]
    return logsumexp(odds, b=1 / len(odds)), (term - term.mean()) / (term.std() or 1)


def _less(loss: Loss, fitted: Array) -> Loss:
    return replace(loss, target=loss.target - fitted)


def _along(f: Array, h: Array, curves: Array) -> Array:
    """Each row's h(f, d), given the value of every curve at its dose."""
    return polyval(f, h @ curves.T, tensor=False)


def _gain(stack: Stack) -> float:
    """The expected gain over a flat profile, whose effect is proportional to the scale."""
    return float(stack.weights @ stack.gains - stack.gains.get("proportional", 0.0))


def _unit(vector: Array) -> Array:
    return vector / (np.linalg.norm(vector) or 1)
