"""Recognise a table of totals, whose rows would otherwise pass for a handful of customers."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from mtum.arrays import crossed
from mtum.inputs.counts import COUNT_NAME, MOST_TOTALS
from mtum.study.repeats import label_codes
from mtum.typing import Array

# How seldom a table of customers may look like one of totals.
_CHANCE = 1e-6
# A smaller table cannot be analysed as it is, so a guess at the reason does no harm.
_FEWEST_ROWS = 40
_FEWEST_EACH = 10


def refuse_totals(others: pd.DataFrame, arm: pd.Series, y: Array) -> None:
    """Ask for ``counts`` if a column beside the arm and the outcome holds numbers of customers."""
    if len(y) > MOST_TOTALS or not (sizes := [k for k, each in others.items() if _counts(each)]):
        return
    named = [name for name in sizes if COUNT_NAME.fullmatch(str(name))]
    arms, outcomes = label_codes(arm), label_codes(pd.Series(y))
    codes = {name: label_codes(column) for name, column in others.items() if name not in named}
    # The likeliest labels come first.
    queue = sorted(
        codes, key=lambda name: (not _few(codes[name]), name in sizes, codes[name].max())
    )
    candidates = list(dict.fromkeys([*named, *sizes]))

    def tell_apart(known: Array) -> tuple[Array, list[Hashable]]:
        """Kinds of customer that tell these rows apart, and the sizes that they did not need."""
        kinds, rest = np.zeros(len(y), dtype=np.intp), list(queue)
        while _pairs(crossed(kinds, known)):
            if not rest:
                return kinds, []
            kinds = crossed(kinds, codes[rest.pop(0)])
        return kinds, [name for name in candidates if name in named or name in rest]

    kinds, spare = tell_apart(crossed(arms, outcomes))
    if spare and _lists_each_outcome_once(crossed(kinds, arms), outcomes):
        raise _error(others[spare[0]], "")
    # Or one row for each kind of customer and arm, with the sum or the mean of their outcomes.
    kinds, spare = tell_apart(arms) if outcomes.max() > 1 else (kinds, [])
    for name in spare if _few(kinds) else ():
        times = others[name].to_numpy(float)
        bounds = np.all((y >= 0) & (y <= times)) and others[name].groupby(kinds).nunique().max() > 1
        if times.mean() >= _FEWEST_EACH and (name in named or bounds):
            raise _error(
                others[name],
                " First give each outcome a row of its own, such as 1 with the number who "
                "responded and 0 with the rest.",
            )


def _counts(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf" or column.hasnans:
        return False
    return bool(column.min() >= 0 and column.mean() >= 1.5 and not (column % 1).any())


def _few(codes: Array) -> bool:
    return bool(codes.max() < len(codes) * 0.6)


def _pairs(codes: Array) -> int:
    """How many pairs of rows share a code."""
    size = np.bincount(codes)
    return int(size @ (size - 1)) // 2


def _lists_each_outcome_once(cells: Array, outcomes: Array) -> bool:
    """Whether customers who share a cell could hardly all have had different outcomes."""
    n_rows, pairs = len(cells), _pairs(cells)
    if n_rows < _FEWEST_ROWS:
        return pairs >= n_rows / 2 and _pairs(outcomes) > 0
    return (1 - _pairs(outcomes) / (n_rows * (n_rows - 1) / 2)) ** pairs < _CHANCE


def _error(counts: pd.Series, more: str) -> ValueError:
    name: Hashable = counts.name
    return ValueError(
        f"This looks like a table of totals: {len(counts):,} rows that stand for "
        f"{counts.sum():,.0f} customers. If so, pass counts={name!r}.{more} If each row is one "
        "customer, drop that column."
    )
