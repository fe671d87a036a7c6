"""Notice a column, given no role, which shows that arms were not drawn row by row at fixed odds.

Columns measured after the offer differ between arms too. So only dates, columns named like a
wave or a site, and labels that each got one arm are examined, and only if they have few gaps.
"""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd

from mtum.inputs import Experiment, listing
from mtum.inputs.dates import DATE
from mtum.inputs.feature import as_typed
from mtum.inputs.names import plain
from mtum.nuisance.dependence import label_p_value
from mtum.study.repeats import label_codes, one_arm_each, one_row_per_group
from mtum.typing import Array

# The share of plain randomized trials in which some column is named by chance.
LEVEL = 0.004
_STRATUM = re.compile(
    r"((send|sent|campaign|test|trial) ?)?"
    r"(week|wave|month|quarter|batch|cohort|phase|period|block|stratum|strata"
    r"|store|shop|site|school|clinic|branch|region|country|market|village)"
    r"( ?(id|no|nr|number|code|name))?"
)
_PERIODS = 12
_FEWEST_CLUSTERS = 6
_MOST_GAPS = 0.2


def betrayed_design(others: pd.DataFrame, data: Experiment) -> list[str]:
    """A sentence, with its remedy, for the columns that betray a design the analysis ignored."""
    if "propensity" in others and ("recommended" in others or "sent" in others):
        return [
            "This looks like a log from assign, whose offers followed a plan and not equal odds. "
            "Pass treatment='sent' and propensity='propensity'."
        ]
    complete = {name: column for name, column in others.items() if is_filled(column, data)}
    rows, units = one_row_per_group(data)
    for name, column in complete.items():
        if _assigned_by(column.take(rows), units):
            name = listing([name])
            return [
                f"All rows with the same {name} got the same offer, yet they were counted as "
                f"separate tests. If offers were assigned by {name}, pass groups={name}."
            ]
    strata = {name: _strata(name, column) for name, column in complete.items()}
    found = {name: codes for name, codes in strata.items() if codes is not None and codes.any()}
    names = [name for name, codes in found.items() if _shares_change(codes, data, len(found))]
    if not names:
        return []
    return [
        f"The share of customers who got each offer changes with {listing(names)}, which can pass "
        f"for an effect. If that was settled before the offers went out, pass "
        f"adjust_for=[{listing(names)}]."
    ]


def is_filled(column: pd.Series, data: Experiment) -> bool:
    """Whether no arm has many gaps, as one has in a column that is filled in after the offer."""
    return bool((np.bincount(data.arm, column.isna().to_numpy()) < _MOST_GAPS * data.counts).all())


def named_like_strata(name: Hashable) -> bool:
    """Whether this is a name like "wave" or "store_id"."""
    return bool(_STRATUM.fullmatch(plain(name)))


def _assigned_by(column: pd.Series, data: Experiment) -> bool:
    """Whether the labels are like stores, and not like a cost or a status that follows the arm."""
    if column.dtype.kind == "b" or (column.dtype.kind == "f" and (column % 1).any()):
        return False
    codes = label_codes(column)
    if codes.max() + 1 < _FEWEST_CLUSTERS or not one_arm_each(codes, data):
        return False
    # Variants of an offer divide the treated rows only. Control has stores too.
    in_control = np.bincount(codes[data.arm == 0])
    spread = in_control.max() <= 0.6 * in_control.sum()
    outcomes = pd.Series(data.y).groupby(codes).nunique().to_numpy()
    return bool(spread and (outcomes[codes] > 1).mean() > 0.02)


def _strata(name: Hashable, column: pd.Series) -> Array | None:
    """Codes for a date's periods or a stratum's labels; None for any other column."""
    first = column.iloc[column.notna().argmax()]
    dated = pd.api.types.infer_dtype(column[:100]) in ("datetime64", "datetime", "date", "period")
    if dated or (isinstance(first, str) and re.match(DATE, first)):
        # Dates that could be read either way round stay text, which still keeps days apart.
        codes, days = pd.factorize(as_typed(column), sort=True, use_na_sentinel=False)
        if len(days) <= 2 * _PERIODS:
            return codes
        size = np.bincount(codes)
        return pd.factorize(((np.cumsum(size) - size) * _PERIODS // len(codes))[codes])[0]
    return label_codes(column) if named_like_strata(name) else None


def _shares_change(codes: Array, data: Experiment, tries: int) -> bool:
    if label_p_value(codes, data) > LEVEL / tries:
        return False
    # The date of the last purchase differs between arms, but only through those who responded.
    usual = data.y == pd.Series(data.y).mode()[0]
    if usual.mean() < 0.5 or len(np.unique(data.arm[usual])) < len(data.arms):
        return True
    return label_p_value(pd.factorize(codes[usual])[0], data.take(usual)) < 0.05
