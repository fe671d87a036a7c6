"""Generalised least squares, for rows that share part of their noise with their group.

If stores were randomized, what a store's customers share blurs the average effect. It cancels
when they are compared with each other, so much more is known about who responds within a store.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mtum.learners.auto.basis import Basis
from mtum.learners.auto.loss import Loss
from mtum.typing import Array

# With a smaller design effect, or more groups, little is lost by one factor on all the weights.
_LEAST_DESIGN_EFFECT, MOST_GROUPS = 2.0, 1_000
# Enough of the shared noise is left for rows that are copies of each other to keep some.
_MOST_REMOVED = 0.995
# By chance, a term's noise may exceed the usual by this share, over the root of the group count.
_LEEWAY = 16.0


class Within(NamedTuple):
    """A loss, and a residual for each target that is free of the noise which groups share."""

    loss: Loss
    residuals: Array
    groups: Array
    # By group, the share of its mean that is taken from each row.
    removed: Array

    def for_screening(self) -> Loss:
        """The last target, as if rows were independent. It understates terms that vary by group."""
        return replace(self.loss, target=self.residuals[-1], groups=None).standardised()[0]

    def without(self, fold: int) -> "Within":
        weight = self.loss.weight * (self.loss.folds != fold)
        return self._replace(loss=replace(self.loss, weight=weight))

    def moments(self, basis: Basis, gram: Array) -> tuple[Array, Array]:
        """The information and each target's score, given the ``gram`` of independent rows."""
        loss, z = self.loss, self.loss.z
        totals, *by_target = (self._by_group(basis, side) for side in (1, *self.residuals))
        flat = totals.reshape(len(totals), -1)
        pull = self.removed / np.bincount(self.groups, loss.weight).clip(1e-300)
        gram = gram - flat.T * pull @ flat
        scores = np.array([each.sum(axis=0).ravel() for each in by_target])

        # The groups' scores, less what a common effect explains, show how much noise is left.
        pairs = [[np.bincount(self.groups, loss.weight * a * b) for a in z.T] for b in z.T]
        common = np.linalg.lstsq(np.sum(pairs, axis=2), by_target[0].sum(axis=0))[0]
        squares = np.sum((by_target[0] - np.transpose(pairs) @ common) ** 2, axis=0).ravel()
        known = gram.diagonal().clip(1e-9)
        dispersion = np.median((squares / known)[known >= 1e-6 * known.max()]).clip(1e-9)
        # Where it is far more than usual, groups have slopes of their own, which blur the term's.
        usual = dispersion * known * (1 + _LEEWAY / np.sqrt(len(totals)))
        blur = (squares - usual).clip(0) / known**2
        inverse = np.linalg.inv(dispersion * np.eye(len(gram)) + gram * blur)
        return inverse @ gram, scores @ inverse.T

    def _by_group(self, basis: Basis, side: Array | int) -> Array:
        """Weighted sums of ``side * z * phi``, of shape (n_groups, n_treatments, n_terms)."""
        weighted = self.loss.z * (self.loss.weight * side)[:, None]
        width = weighted.shape[1]
        sums = np.zeros((len(self.removed) * width, len(basis.terms)))
        for rows, values in basis.blocks(self.loss.binned):
            cells = width * self.groups[rows, None] + np.arange(width)
            layout = (weighted[rows].ravel(), cells.ravel(), width * np.arange(len(rows) + 1))
            sums += sparse.csc_array(layout, (len(sums), len(rows))) @ values.T
        return sums.reshape(len(self.removed), width, -1)


def within_groups(losses: list[Loss]) -> Within | None:
    """Measure the noise that groups share, by analysis of variance. None if it is slight."""
    loss = losses[0]
    if loss.groups is None or loss.groups.max() >= MOST_GROUPS:
        return None
    groups, residual = loss.groups, loss.residual()
    mass = np.bincount(groups, loss.weight).clip(1e-300)

    def means(values: Array) -> Array:
        return np.bincount(groups, loss.weight * values) / mass

    apart = residual - means(residual)[groups]
    own = loss.weight @ apart**2 / max(len(loss) - len(mass), 1)
    between = np.mean(mass * means(residual) ** 2)
    if len(mass) == len(loss) or between <= _LEAST_DESIGN_EFFECT * own:
        return None
    shared = (between - own) / mass.mean()
    removed = np.minimum(shared * mass / (shared * mass + own), _MOST_REMOVED)
    left = [each.residual() for each in losses]
    left = [each - (removed * means(each))[groups] for each in left]
    return Within(loss, np.array(left), groups, removed)
