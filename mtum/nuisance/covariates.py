"""The columns that may have decided who got which arm, as the assignment step sees them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mtum.inputs import FeatureEncoder, as_frame, shared_index
from mtum.inputs.columns import as_table
from mtum.inputs.feature import POOLED
from mtum.inputs.names import FEW_LABELS
from mtum.nuisance.design import Design
from mtum.typing import Array, Features

_PEEK = 4_096


@dataclass(frozen=True)
class Labels:
    """A column whose values repeat, with every value kept apart, however many there are."""

    name: Hashable
    codes: Array
    # Whether the codes follow the order of many numbers or dates.
    ordered: bool
    # Whether the values are few enough for a model of the features to follow each one.
    visible: bool


@dataclass(frozen=True)
class Columns:
    """A table, its encoder, and its coded matrix."""

    table: pd.DataFrame
    encoder: FeatureEncoder
    coded: Array

    @classmethod
    def read(cls, table: Features) -> "Columns":
        """Encode a table, which may have no columns."""
        encoder, frame = FeatureEncoder(), as_frame(table)
        if not frame.shape[1]:
            table = frame = pd.DataFrame({"constant": np.zeros(len(frame))}, index=frame.index)
        return cls(frame, encoder, encoder.fit_transform(table))

    @cached_property
    def design(self) -> Array:
        return self.encoder.expand(self.coded) if self.encoder.crowded else self.compact.numbers

    @cached_property
    def compact(self) -> Design:
        return Design.of(self.encoder, self.coded)

    @cached_property
    def labels(self) -> list[Labels]:
        """The columns that could have been strata."""
        found = (self._labels(j) for j in range(self.coded.shape[1]))
        return [each for each in found if each and 0 < each.codes.max() < len(self.coded) / 2]

    def take(self, rows: Array) -> "Columns":
        return replace(self, table=self.table.take(rows), coded=self.coded[rows])

    def _labels(self, j: int) -> Labels | None:
        name, column, width = self.encoder.names[j], self.coded[:, j], self.encoder.n_categories[j]
        pooled = POOLED in self.encoder.features[j].categories
        if width > FEW_LABELS or pooled or (width and np.isnan(column).any()):
            # The encoder pools rare labels.
            codes = pd.factorize(self.table.iloc[:, j], use_na_sentinel=False)[0]
            return Labels(name, codes, ordered=False, visible=bool(width <= FEW_LABELS))
        if width:
            return Labels(name, column.astype(np.intp), ordered=False, visible=True)
        peek = column[:: 1 + len(column) // _PEEK]
        if len(pd.unique(peek)) > 0.9 * len(peek):
            return None
        codes = pd.factorize(column, sort=True, use_na_sentinel=False)[0]
        many = bool(codes.max() >= FEW_LABELS)
        return Labels(name, codes, ordered=many, visible=not many)


def read_context(adjust_for: Features, index: pd.Index) -> pd.DataFrame | None:
    """Read ``adjust_for``, which is one column or several, as a table."""
    if adjust_for is None:
        return None
    few = isinstance(adjust_for, list | tuple) and len(adjust_for) < 10
    if few and any(np.size(entry) == len(index) for entry in adjust_for):
        raise ValueError("adjust_for takes several columns as one table. Pass table[[...]].")
    if few or isinstance(adjust_for, str):
        raise ValueError(
            f"adjust_for={adjust_for!r} looks like column names, but here it takes the columns "
            "themselves. Pass table[[...]], and leave those columns out of X."
        )
    shared_index(y=pd.DataFrame(index=index), adjust_for=adjust_for)
    table = as_table(adjust_for, "adjust_for")
    # Columns of one value decided nothing.
    return table if (table.nunique(dropna=False) > 1).any() else None


def joint_design(tables: list[Columns]) -> Design:
    """The tables' compact designs, side by side."""
    if len(tables) == 1:
        return tables[0].compact
    parts = [table.compact for table in tables]
    return Design(np.hstack([p.numbers for p in parts]), np.hstack([p.labels for p in parts]))


def owners(tables: list[Columns]) -> list[Hashable]:
    """The name of the column behind each of the joint design's numbers, then its labels."""
    numbers, labels = [], []
    for encoder in (table.encoder for table in tables):
        names, crowded = encoder.names, encoder.crowded
        numbers += [names[j] for j, _ in encoder.design_columns if j not in crowded] or [None]
        labels += [names[j] for j in crowded]
    return numbers + labels
