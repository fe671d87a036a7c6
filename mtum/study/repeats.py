"""Find rows that belong together although no ``groups`` were given.

A copy of a held-out row among the training rows lets a model pass off memory as skill.
"""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mtum.arrays import crossed, one_of_each
from mtum.inputs import Experiment
from mtum.inputs.counts import row_codes
from mtum.typing import Array

ID_NAME = re.compile(
    r"(?i:(^|[^a-z])(id|uuid)([^a-z]|$)|(customer|client|user|member|account)[ _]?(id|no|nr|num))"
    r"|[a-z](Id|ID)$"
)
# A column with fewer labels than this, or more rows to a label, describes customers.
_FEWEST_CUSTOMERS = 100
_MOST_ROWS_EACH = 50
_FEWEST_REPEATS = 5
# How far from chance toward "all of them" the share of one-arm labels must lie.
_NEARLY_ALL = 2 / 3
# In standard errors.
_BEYOND_CHANCE = 5


def one_arm_each(codes: Array, data: Experiment) -> bool:
    """Whether nearly every label that repeats got a single arm, far more often than by chance."""
    size = np.bincount(codes)
    repeats = size > 1
    if not repeats.any():
        return False
    member = one_of_each(codes)
    pure = np.bincount(codes, data.arm != data.arm[member][codes])[repeats] == 0
    chance = data.received_propensity()[member[repeats]] ** (size[repeats] - 1)
    excess = pure.sum() - chance.sum()
    noise = np.sqrt(chance @ (1 - chance) + 0.25)
    return bool(excess > max(_NEARLY_ALL * (1 - chance).sum(), _BEYOND_CHANCE * noise))


def repeated_features(X: pd.DataFrame, data: Experiment) -> Array | None:
    """Group codes for rows with equal features, if they are the same customer; else None.

    Different customers who happen to look alike get their arms independently.
    """
    if not X.shape[1]:
        return None
    codes = row_codes(X)
    return codes if _names_customers(codes) and one_arm_each(codes, data) else None


def repeated_customers(others: pd.DataFrame, X: pd.DataFrame, data: Experiment) -> pd.Series | None:
    """Group codes, named after the column that shows a customer's rows; None if none repeat."""
    for name, column in others.items():
        if column.dtype.kind in "mMb" or (column.dtype.kind == "f" and (column % 1 > 0).any()):
            continue
        codes = label_codes(column)
        if not _names_customers(codes) or (n_labels := column.nunique()) < _FEWEST_CUSTOMERS:
            continue
        named_so = bool(ID_NAME.search(str(name))) and n_labels > column.count() / 10
        if named_so or (one_arm_each(codes, data) and _same_features(codes, X, data)):
            return pd.Series(codes, index=X.index, name=name)
    found = repeated_features(X, data)
    return None if found is None else pd.Series(found, index=X.index)


def label_codes(column: pd.Series) -> Array:
    """A code per label, and one of its own for each blank cell."""
    try:
        codes, labels = pd.factorize(column)
    except TypeError:
        return np.arange(len(column))
    blank = codes < 0
    codes[blank] = len(labels) + np.arange(blank.sum())
    return codes


def one_row_per_group(data: Experiment) -> tuple[Array, Experiment]:
    """The position of each group's first row, and the experiment on those rows."""
    if data.groups is None:
        return np.arange(len(data)), data
    rows = np.unique(data.groups, return_index=True)[1]
    return rows, replace(data.take(rows), groups=None)


def _names_customers(codes: Array) -> bool:
    size = np.bincount(codes)
    enough = len(size) >= max(_FEWEST_CUSTOMERS, len(codes) / _MOST_ROWS_EACH)
    small = size.max() <= max(_MOST_ROWS_EACH, len(codes) / _MOST_ROWS_EACH)
    return bool(enough and small and np.count_nonzero(size > 1) >= _FEWEST_REPEATS)


def _same_features(codes: Array, X: pd.DataFrame, data: Experiment) -> bool:
    """Whether the rows of a label are all alike; with no features, in their outcome."""
    rows = row_codes(X if X.shape[1] else pd.DataFrame({"y": data.y}))
    return bool(crossed(codes, rows).max() == codes.max())
