"""The squared loss that every fit minimises, and its sufficient statistics."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mtum.learners.auto.basis import Basis
from mtum.typing import Array

_MOST_CELLS = 64


@dataclass(frozen=True)
class Loss:
    """The sum over rows of ``weight * (target - z' f(x))**2``, to be minimised over f.

    For the baseline, the target is the outcome and z is 1. For the R-loss (Nie and Wager 2021),
    the target is the outcome less its baseline, and z is ``scale`` times ``arms``.
    """

    # Shape (n_rows, n_features).
    binned: Array
    target: Array
    weight: Array
    # Shape (n_rows, n_treatments): each treatment's indicator less its propensity.
    arms: Array
    scale: Array
    folds: Array
    groups: Array | None

    def __len__(self) -> int:
        return len(self.target)

    @property
    def z(self) -> Array:
        return self.scale[:, None] * self.arms

    def sample(self, most: int) -> "Loss":
        """At most this many rows, drawn at random."""
        if len(self) <= most:
            return self
        rows = np.sort(np.random.default_rng(0).choice(len(self), most, replace=False))
        columns: dict = {
            name: None if part is None else part[rows] for name, part in vars(self).items()
        }
        return replace(self, **columns)

    def design(self, basis: Basis, rows: Array) -> Array:
        """u = kron(z, phi), for a few rows."""
        u = self.z[rows, :, None] * basis.evaluate(self.binned[rows]).T[:, None]
        return u.reshape(len(u), self.arms.shape[1] * len(basis.terms))

    def residual(self) -> Array:
        """What the best constant f leaves of the target."""
        z = self.z
        weighted = z.T * self.weight
        return self.target - z @ np.linalg.lstsq(weighted @ z, weighted @ self.target)[0]

    def standardised(self) -> tuple["Loss", float]:
        """Rescale so that half the loss is a negative log quasi-likelihood (Wedderburn 1974).

        The score's variance then equals the information, even with weights and groups. Also
        returns the noise's standard deviation, which is the unit that f is now measured in.
        """
        residual, z = self.residual(), self.z
        # An outcome without noise must not give infinite weights.
        residual += 1e-6 * (np.abs(self.target).max() or 1)
        scores = z.T * (self.weight * residual)
        variance = np.sum(scores**2)
        if self.groups is not None:
            variance = max(variance, sum(np.sum(np.bincount(self.groups, s) ** 2) for s in scores))
        dispersion = variance / np.sum(self.weight @ z**2)
        unit = np.sqrt(self.weight @ residual**2 / (self.weight @ self.scale**2))
        return replace(self, weight=self.weight / dispersion, scale=self.scale * unit), unit

    def winsorised(self) -> "Loss":
        """Cap the residuals at two standard deviations, and restore their mean size.

        The weights grow by as much as the noise's variance falls. For a standardised loss.
        """
        residual = self.residual()
        cap = 2 * np.sqrt(np.mean(self.weight * residual**2) / self.weight)
        capped = np.clip(residual, -cap, cap)
        if np.array_equal(capped, residual):
            return self
        capped *= self.weight @ np.abs(residual) / (self.weight @ np.abs(capped))
        precision = self.weight @ residual**2 / (self.weight @ capped**2)
        return replace(self, target=capped, weight=self.weight * precision)

    def moments(self, basis: Basis, targets: Array) -> tuple[Array, Array]:
        """Each fold's sums of ``weight * u u'`` and ``weight * u * target``, for u = kron(z, phi).

        Their shapes are (n_folds, size, size) and (n_targets, n_folds, size).
        """
        n_folds, width = self.folds.max() + 1, self.arms.shape[1]
        size = width * len(basis.terms)
        gram, score = np.empty((n_folds, size, size)), np.zeros((n_folds, size, len(targets)))
        root = np.sqrt(self.weight)
        sides, scale = (targets * root).T, self.scale * root
        # Rows with the same arm and odds share a z, which can then be multiplied in afterwards.
        cell, kinds = pd.factorize(sum(z * np.sqrt(np.pi + k) for k, z in enumerate(self.arms.T)))
        for fold in range(n_folds):
            rows = np.flatnonzero(self.folds == fold)
            if len(kinds) > _MOST_CELLS:
                gram[fold] = 0
                for block, values in basis.blocks(self.binned, rows):
                    u = ((self.arms[block].T * scale[block])[:, None] * values).reshape(size, -1)
                    gram[fold] += u @ u.T
                    score[fold] += u @ sides[block]
                continue
            rows = rows[np.argsort(cell[rows].astype(np.uint8), kind="stable")]
            cells = np.split(rows, np.flatnonzero(np.diff(cell[rows])) + 1)
            squares = np.zeros((len(cells), len(basis.terms), len(basis.terms)))
            z = self.arms[[members[0] for members in cells]]
            for k, members in enumerate(cells):
                for block, values in basis.blocks(self.binned, members):
                    values *= scale[block]
                    squares[k] += values @ values.T
                    score[fold] += np.vstack(z[k][:, None, None] * (values @ sides[block]))
            blocks = np.tensordot(z[:, :, None] * z[:, None], squares, (0, 0))
            gram[fold] = blocks.transpose(0, 2, 1, 3).reshape(size, size)
        return gram, score.transpose(2, 0, 1)
