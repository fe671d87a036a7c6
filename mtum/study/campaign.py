"""The rows that `analyze` works on."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from mtum.datasets.dataset import Dataset
from mtum.inputs.names import find_column
from mtum.study.arm_columns import Crossing
from mtum.typing import Arm, Array

NO_ARM = "(no arm)"
NO_OUTCOME = "outcome missing"


@dataclass(frozen=True, repr=False, eq=False)
class Campaign(Dataset):
    """The usable rows of a table, one per customer, and counts by reason and arm of the rest."""

    # These rows as the table had them, and the columns that have been given no role.
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    unlisted: tuple[Hashable, ...] = ()
    adjust_for: pd.DataFrame | None = None
    weights: pd.Series | None = None
    propensity: pd.DataFrame | pd.Series | None = None
    crossing: Crossing = field(default_factory=Crossing)
    left_out: dict[str, dict[Arm, int]] = field(default_factory=dict)

    def without(self, rows: Array, reason: str) -> "Campaign":
        """Leave out the rows where a mask is true, and record why."""
        if not rows.any():
            return self
        counts = self.treatment[rows].astype(object).fillna(NO_ARM).value_counts().to_dict()
        return replace(self.take(~rows), left_out={**self.left_out, reason: counts})

    def listed(self, names: Iterable[Hashable]) -> "Campaign":
        """Record that these columns have a role."""
        known = {find_column(self.table, name, "column").name for name in names}
        return replace(self, unlisted=tuple(name for name in self.unlisted if name not in known))

    def keeping(self, names: Iterable[Hashable]) -> "Campaign":
        """Drop all of ``table`` but these columns, so that a study holds no more than it needs."""
        # SQL must name each spelling of a label, so features that were respelt stay too.
        respelt = [k for k, x in self.X.items() if not x.equals(find_column(self.table, k, "X"))]
        kept = [find_column(self.table, name, "column").name for name in [*names, *respelt]]
        return replace(self, table=self.table[list(dict.fromkeys(kept))], unlisted=())

    def as_list(self, rows: Array) -> pd.DataFrame:
        """The rows at these positions, with the columns that a plan needs to score them."""
        terms = self.table.drop(columns=self.X.columns, errors="ignore")
        return pd.concat([self.X.take(rows), terms.take(rows)], axis=1)

    def share(self, rows: Array) -> float:
        """The part of the customers that the rows of a mask stand for."""
        weight = None if self.weights is None else self.weights.astype(float)
        return float(np.average(rows, weights=weight))

    @property
    def zero_or_one(self) -> bool:
        return bool(((self.y == 0) | (self.y == 1)).all())

    def good(self, minimize: bool) -> pd.Series:
        """The outcome, turned so that more is better. A 0/1 outcome stays one."""
        return float(self.zero_or_one) - self.y if minimize else self.y
