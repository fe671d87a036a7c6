"""Curves in a dose, and a regression on them that learns how smooth to be."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from mtum.typing import Array

_KNOTS, _BENDS = 65, 10
# Doses that give half of a saturating effect, as shares of the range. The first makes a jump.
_HALF_DOSES = (1e-9, 0.03, 0.1, 0.3)
# The first bend's prior variance, in units of its sampling variance, and how fast the others' fall.
_SIZES, _DECAYS = np.logspace(-1.5, 6, 16), (2.0, 4.0)


@dataclass(frozen=True)
class Spline:
    """Piecewise-linear curves, centred and uncorrelated, from the straight line to the roughest."""

    knots: Array
    heights: Array  # (n_knots, n_curves)
    # The coefficients of each saturating shape, scaled to length 1.
    saturating: Array

    @classmethod
    def learn(cls, doses: Array, weight: Array) -> Self:
        """Demmler and Reinsch's basis, with knots at quantiles, and room for a steep start."""
        knots = np.unique(np.quantile(doses, np.linspace(0, 1, _KNOTS), method="nearest"))
        left, past = _place(doses, knots)
        mass = np.bincount(np.r_[left, left + 1], np.r_[weight * (1 - past), weight * past])
        mass = mass / mass.sum()
        share = (knots - knots[0]) / np.ptp(knots)
        # Stretching the scale where many units lie lets the curves bend more there.
        at = share + (np.cumsum(mass) - mass / 2)
        slopes = np.diff(np.eye(len(knots)), axis=0) / np.diff(at)[:, None]
        bends = np.diff(slopes, axis=0) / np.sqrt(at[2:] - at[:-2])[:, None]
        root = np.sqrt(mass)[:, None]
        rough = np.linalg.svd(bends / root.T, full_matrices=False)[2][::-1].T[:, :_BENDS]
        rising = root * share[:, None] / (share[:, None] + _HALF_DOSES)
        curves = np.linalg.qr(np.hstack([root, root * at[:, None], rough, rising[:, :2]]))[0][:, 1:]
        saturating = rising.T @ curves
        return cls(knots, curves / root, saturating / np.linalg.norm(saturating, axis=1)[:, None])

    def __call__(self, doses: Array) -> Array:
        left, past = _place(doses, self.knots)
        return self.heights[left] + np.diff(self.heights, axis=0)[left] * past[:, None]

    def regress(self, columns: Array, y: Array, weight: Array) -> Array:
        """Regress y on a column for each curve, averaging over priors by their marginal likelihood.

        Each prior is a line, perhaps a saturating shape, and bends of some size around them.
        """
        weighted = columns.T * weight
        gram, cross, total = weighted @ columns, weighted @ y, weight @ y**2
        if not (gram[0, 0] and total):
            return np.zeros(len(gram))
        order, line = np.arange(len(gram)).clip(1), np.eye(len(gram))[0]
        # Wide enough for the effect that there seems to be.
        wide = 10 + cross @ cross / gram[0, 0] / (total / len(y))
        trends = [np.outer(line, line) + np.outer(s, s) for s in (line, line, *self.saturating)]
        bends = [np.diag(size * order**-decay) for size, decay in product(_SIZES, _DECAYS)]
        priors = np.array([wide * a + b for a, b in product(trends, bends)]) / gram[0, 0]
        systems = np.eye(len(gram)) + priors @ gram
        slopes = np.linalg.solve(systems, priors @ cross[:, None])[:, :, 0]
        unexplained = np.maximum(total - slopes @ cross, 1e-12 * total)
        misfit = len(y) * np.log(unexplained) + np.linalg.slogdet(systems)[1]
        belief = np.exp((misfit.min() - misfit) / 2)
        return belief @ slopes / belief.sum()


def _place(doses: Array, knots: Array) -> tuple[Array, Array]:
    """The knot below each dose, and the share of the way from there to the next."""
    position = np.interp(doses, knots, np.arange(len(knots)))
    left = np.minimum(position.astype(np.intp), len(knots) - 2)
    return left, position - left
