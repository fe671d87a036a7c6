"""What estimators that model uplift itself, and not each arm's outcome, have in common."""

import numpy as np

from mtum.base import UpliftModel
from mtum.typing import Array


class DirectUplift(UpliftModel):
    """Builds the outcomes from a baseline and the uplift, so that the two always agree."""

    # The share of each treatment's uplift that the baseline includes.
    _mix: Array | float = 0.0

    def _effects(self, coded: Array) -> Array:
        """Shape (n_rows, n_treatments)."""
        raise NotImplementedError

    def _baseline(self, coded: Array) -> Array:
        """Control's outcome, plus ``_mix`` of the uplifts. Shape (n_rows,)."""
        raise NotImplementedError

    def _predict_uplift(self, coded: Array) -> Array:
        return self._feasible(self._effects(coded))

    def _feasible(self, uplift: Array) -> Array:
        if self.levels_ is None:
            return uplift
        # No two probabilities differ by more than 1. Scaling keeps the order of the arms.
        span = uplift.max(axis=1, initial=0) - uplift.min(axis=1, initial=0)
        return uplift / np.maximum(span, 1)[:, None]

    def _predict_outcomes(self, coded: Array) -> Array:
        uplift = np.insert(self._predict_uplift(coded), 0, 0, axis=1)
        baseline = self._baseline(coded) - (self._mix * uplift[:, 1:]).sum(axis=1)
        if self.levels_ is None:
            return baseline[:, None] + uplift
        # Moving the baseline keeps every arm a probability; clipping each would change the uplift.
        baseline = np.clip(baseline, -uplift.min(axis=1), 1 - uplift.max(axis=1))
        return np.clip(baseline[:, None] + uplift, 0, 1)
