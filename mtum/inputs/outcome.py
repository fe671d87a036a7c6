"""Read an outcome as numbers, never guessing which label is success or which code is a gap."""

from typing import Any

import numpy as np
import pandas as pd

from mtum.inputs.columns import as_numbers, as_series, listing
from mtum.inputs.names import as_number, find_label, is_blank, unify_labels
from mtum.typing import Array, Column

# What databases write for "unknown": 9, 99, 999 ... and 9999.99, with either sign.
# Longer codes come in families: 9998, 9997, 8888 and 7777.
_NINES = np.array(
    [round(10.0**k - step, 2) for k in range(1, 16) for step in (1, 0.1, 0.01)]
    + [x for k in range(4, 16) for x in (10**k - 2, 10**k - 3, int("8" * k), int("7" * k))]
)
_SMALL_CODES = (-1, 9, -9, 99, -99, 999, -999)
# A run of nines is a code if it is this many times larger than every other value.
_FAR = 10
_PAST_COUNTS, _RECURS, _MOST_CODED = 5, 3, 0.1


def read_outcome(y: Column, name: str = "y", arm: Array | None = None) -> Array:
    """Return the outcome as finite floats. Yes and true are 1; numbers keep their units."""
    return as_numbers(outcome_numbers(y, name, arm=arm), name)


def outcome_numbers(
    y: Column, name: str = "y", *, success: Any = None, arm: Column = None
) -> Array:
    """Return the outcome as floats, with NaN where it is missing or holds a word such as "#N/A".

    With ``success``, a value or a list of them, the result is 1 for those and 0 for the rest.
    ``arm`` tells a net value, which is -1 only where a cost was paid, from a code for "unknown".
    """
    series = as_series(y, name)
    if success is None and pd.api.types.is_numeric_dtype(series):
        return _refuse_codes(series.to_numpy(dtype=float, na_value=np.nan), name, arm)
    codes, found = pd.factorize(series if success is None else unify_labels(series))
    labels = found.tolist()
    numbers = [np.nan if is_blank(label) else as_number(label) for label in labels]
    unread = [label for label, n in zip(labels, numbers, strict=True) if n is None]
    if unread and success is None:
        raise ValueError(
            f"{name} holds {listing(unread)}, which is neither a number nor yes/no. Which value "
            f"is success? Pass {name} == {listing(unread[:1])} with the right label "
            "(in analyze, success=), or correct those cells."
        )
    values = _refuse_codes(np.array([*numbers, np.nan], dtype=float)[codes], name, arm)
    if success is None:
        return values
    wanted = success if isinstance(success, list | tuple | set) else [success]
    hits = [find_label(each, labels, "success", f"values of {name!r}") for each in wanted]
    # "Yes", "Y" and 1 are one answer.
    alike = {as_number(hit) for hit in hits} - {None}
    scores = [
        1.0 if label in hits or number in alike else np.nan if is_blank(label) else 0.0
        for label, number in zip(labels, numbers, strict=True)
    ]
    return np.array([*scores, np.nan])[codes]


def refuse_one_and_two(y: Array, name: str) -> None:
    """Refuse an outcome coded 1 and 2, since surveys write 1 for yes and R writes 2."""
    known = y[~np.isnan(y)]
    if len(known) and two_levels(known) == (1, 2):
        raise ValueError(
            f"{name} holds only 1 and 2, and either could mean success. Pass success=1 or "
            "success=2. If these are amounts, success=2 gives the same effects."
        )


def two_levels(y: Array) -> tuple[float, float] | None:
    """Return (failure, success) if the outcome is binary, else None."""
    low, high = float(y.min()), float(y.max())
    if low == high:
        return (0.0, 1.0) if low in (0, 1) else None
    return (low, high) if np.all((y == low) | (y == high)) else None


def is_nines(values: Array) -> Array:
    """Which values are a run of nines, such as -99 or 999999, or of that family."""
    return np.isin(np.abs(values), _NINES)


def _refuse_codes(y: Array, name: str, arm: Column) -> Array:
    """Return ``y``, unless some of its values are plainly codes for "unknown"."""
    low, high = np.fmin.reduce(y, initial=np.inf), np.fmax.reduce(y, initial=-np.inf)
    beside_answers = (low < 0 or high >= _PAST_COUNTS) and (y == 1).any() and not (y == 2).any()
    if not (beside_answers or low == -1 or is_nines(np.array([low, high])).any()):
        return y
    values, sizes = np.unique(y[np.isfinite(y)], return_counts=True)
    coded = np.isin(values, _SMALL_CODES) | (is_nines(values) & (np.abs(values) > 1_000))
    # Surveys also write -2, 8 or 98. Counts would fill the gap above 1.
    odd = (values % 1 == 0) & ((values < 0) | (values >= _PAST_COUNTS)) & (sizes >= _RECURS)
    if values[~(coded | odd)].tolist() == [0, 1] and sizes[odd].sum() < sizes[values == 1][0]:
        coded |= odd
    codes, rest = values[coded], values[~coded]
    # Costs shift a whole arm, so a net value never puts a third value beside both answers, nor
    # gives one and the same loss to a few rows only.
    arms = np.zeros(len(y)) if arm is None else pd.factorize(as_series(arm, "treatment"))[0]
    if rest.tolist() in ([0, 1], [1, 2]):
        shared = set(arms[y == rest[0]]) & set(arms[y == rest[1]])
        codes = codes if shared.intersection(arms[np.isin(y, codes)]) else codes[:0]
    elif (
        low in codes[codes <= -99] and len(values) > 2 and values[1] >= 0 and _rare(y == low, arms)
    ):
        codes, rest = values[:1], values[1:]
    else:
        # Few prices can be far apart, as 0, 9 and 999 are, but not so far as 9999.
        smallest = 9_999 if len(rest) < _FAR else 999
        rest = values[~(coded & (np.abs(values) >= smallest))]
        far = _FAR * np.abs(rest).max() if len(rest) > 1 else np.inf
        codes = codes[np.abs(codes) >= max(far, smallest)]
    if not len(codes):
        return y
    shown = listing(int(code) if code.is_integer() else code for code in codes)
    raise ValueError(
        f"{name} is {shown} in {np.isin(y, codes).sum():,} of {len(y):,} rows, and otherwise lies "
        f"between {rest[0]:g} and {rest[-1]:g}, so that looks like a code for unknown. If it is, "
        f"make it missing, with read_table(..., missing=[{shown}]) or .replace([{shown}], np.nan). "
        "If it is a real value, add 10 to the whole column, which changes no effect."
    )


def _rare(rows: Array, arms: Array) -> bool:
    return bool(pd.Series(rows).groupby(arms).mean().max() < _MOST_CODED)
