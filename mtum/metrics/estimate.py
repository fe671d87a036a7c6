"""A number with its standard error and interval."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr, stdtrit

from mtum.arrays import group_totals
from mtum.typing import Array

Z_95 = float(ndtri(0.975))
COLUMNS = ["value", "se", "low", "high"]


@dataclass(frozen=True)
class Estimate:
    """An estimate, its standard error, and a 95% interval from ``low`` to ``high``.

    The interval is a score interval, as Wilson's is for a rate. It holds every ``value + d``
    with ``d**2 <= z**2 * (se**2 + jump**2 + skew * d)``. On plentiful data that is
    ``value`` ± 1.96 ``se``. With a small arm, a thin slice, or a rare or skewed outcome, it is
    wider and lopsided. Multiply an estimate by a number to change its units.

    Parameters
    ----------
    value : float
        The estimate.
    se : float
        Its standard error.
    df : float
        Degrees of freedom. With groups they are finite, and z comes from Student's t.
    jump : float
        How far one more notable outcome, such as a sale, would move the estimate.
    skew : float
        How fast the estimate's variance grows with its true value.

    Examples
    --------
    >>> from mtum.metrics import Estimate
    >>> Estimate(0.05, 0.01)
    0.0500 (95% interval 0.0304 to 0.0696)
    >>> Estimate(0.05, 0.01) * 1000
    50.0 (95% interval 30.4 to 69.6)
    >>> Estimate(0.02, 0.01).clearly_positive(), Estimate(0.02, 0.01).clearly_positive(tries=2)
    (True, False)
    """

    value: float
    se: float
    df: float = np.inf
    _: KW_ONLY
    jump: float = 0.0
    skew: float = 0.0

    @property
    def low(self) -> float:
        """The lower end of the 95% interval."""
        return self.interval()[0]

    @property
    def high(self) -> float:
        """The upper end of the 95% interval."""
        return self.interval()[1]

    @property
    def margin(self) -> float:
        """Half the interval's width."""
        return (self.high - self.low) / 2

    @property
    def p_value(self) -> float:
        """The one-sided p-value against a true value of zero or less."""
        variance = self.se**2 + self.jump**2 - self.skew * self.value
        if variance <= 0:
            return float(self.value <= 0)
        return float(stdtr(self.df, -self.value / np.sqrt(variance)))

    @property
    def places(self) -> int:
        """How many decimals are worth showing."""
        spread = np.hypot(self.se, self.jump)
        return int(np.clip(2 - np.floor(np.log10(spread)), 0, 6)) if spread > 0 else 4

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        """Give the interval at any level.

        Parameters
        ----------
        level : float
            The share of such intervals that should hold the true value.

        Returns
        -------
        low, high : float
        """
        if not 0 < level < 1:
            raise ValueError(f"level={level!r} is not between 0 and 1. For 90%, pass 0.9.")
        low, high = score_interval(self.value, self.se, self.df, self.jump, self.skew, level)
        return float(low), float(high)

    def clearly_positive(self, tries: int = 1) -> bool:
        """Say whether the interval lies above zero.

        Parameters
        ----------
        tries : int
            How many estimates were looked at. Bonferroni's rule widens the interval for them.

        Returns
        -------
        clear : bool
        """
        return self.interval(1 - 0.05 / tries)[0] > 0

    def __mul__(self, factor: float) -> Self:
        return replace(
            self,
            value=self.value * factor,
            se=self.se * abs(factor),
            jump=self.jump * abs(factor),
            skew=self.skew * factor,
        )

    __rmul__ = __mul__

    def __neg__(self) -> Self:
        return self * -1

    def __repr__(self) -> str:
        places = self.places
        value, low, high = (f"{x:z,.{places}f}" for x in (self.value, self.low, self.high))
        return f"{value} (95% interval {low} to {high})"


def score_interval(
    value: Any, se: Any, df: float, jump: Any, skew: Any, level: float = 0.95
) -> tuple[Any, Any]:
    """Solve the inequality of :class:`Estimate`, for numbers or arrays."""
    z = ndtri(0.5 + level / 2) if np.isinf(df) else stdtrit(df, 0.5 + level / 2)
    shift = z**2 * skew / 2
    margin = np.sqrt(z**2 * (se**2 + jump**2) + shift**2)
    return value + shift - margin, value + shift + margin


def standard_error(influence: Array, groups: Array | None = None) -> float:
    """The standard error from each row's influence value, clustered if there are group codes."""
    totals = group_totals(influence, groups)
    return float(np.sqrt(len(totals) / (len(totals) - 1) * (totals @ totals)) / len(influence))


def estimate_table(estimates: Iterable[Estimate], index: pd.Index) -> pd.DataFrame:
    """A row per estimate, with columns value, se, low and high."""
    rows = [(each.value, each.se, each.low, each.high) for each in estimates]
    return pd.DataFrame(rows, index=index, columns=COLUMNS)
