"""Curves in a dose, and a regression on them that learns how smooth to be."""

from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from mtum.learners.auto.loss import Loss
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
        mass = weight / weight.sum() @ BSpline.design_matrix(doses, np.pad(knots, 1, "edge"), 1)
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
        return make_interp_spline(self.knots, self.heights, k=1)(doses.clip(*self.knots[[0, -1]]))

    def regress(self, loss: Loss, like: Array, by: Array | float = 1, doubt: float = 0) -> Array:
        """The curve that, times ``by``, fits the loss. ``doubt`` is the prior odds of none at all.

        Priors are averaged by likelihood: a line, a saturating shape or ``like``, with bends.
        """
        columns, y, unit = loss.z.T * by, loss.target, loss.weight @ loss.z[:, 0] ** 2
        weighted = columns * loss.weight
        gram, cross, total = weighted @ columns.T, weighted @ y, loss.weight @ y**2
        if not (gram[0, 0] and total):
            return np.zeros(len(gram))
        order, line = np.arange(len(gram)).clip(1), np.eye(len(gram))[0]
        # Wide enough for the effect that there seems to be.
        wide = 10 + cross @ cross / unit / (total / len(y))
        trends = [np.outer(line, line) + np.outer(s, s) for s in (line, line, *self.saturating)]
        trends += [np.outer(like, like) / (like @ like or 1)] * 3 * int(like.any())
        bends = [np.diag(size * order**-decay) for size, decay in product(_SIZES, _DECAYS)]
        priors = np.array([wide * a + b for a, b in product(trends, bends)]) / unit
        systems = np.eye(len(gram)) + priors @ gram
        slopes = np.linalg.solve(systems, priors @ cross[:, None])[:, :, 0]
        unexplained = np.maximum(total - slopes @ cross, 1e-12 * total)
        misfit = len(y) * np.log(unexplained / total) + np.linalg.slogdet(systems)[1]
        belief = np.exp((misfit.min() - misfit) / 2) / len(priors)
        return belief @ slopes / (belief.sum() + doubt * np.exp(misfit.min() / 2))
