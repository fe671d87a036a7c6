"""Refuse features that name a row, or that merely repeat its arm or its outcome."""

import numpy as np
import pandas as pd

from mtum.arrays import sample_rows
from mtum.inputs.feature import as_typed
from mtum.study.campaign import Campaign
from mtum.study.repeats import ID_NAME
from mtum.typing import Array

# Accuracy, averaged over the classes, past which a column is a copy rather than a predictor.
_COPY = 0.985
_FEWEST_PER_CLASS = 10
_ROWS_PER_LABEL = 10
_SAMPLE_ROWS = 50_000
_ID_ADVICE = (
    " An ID shared by several rows belongs in groups=. A date saved as a spreadsheet's serial"
    " number should be saved as a date."
)
_ARM_ADVICE = (
    " But if the offers were chosen by such a feature, these data cannot answer, and removing it"
    " only hides that."
)


def refuse_leaks(data: Campaign) -> None:
    """Raise an error that names every such feature, or such a column of ``adjust_for``."""
    rows = sample_rows(len(data), _SAMPLE_ROWS)
    arm, y = pd.factorize(data.treatment)[0][rows], data.y.to_numpy()[rows]
    treated = (data.treatment != data.control).to_numpy()[rows]
    faults, advice = [], ""
    for name, whole in data.X.items():
        column = whole.take(rows)
        if _is_identifier(whole) and _is_identifier(as_typed(whole).rename(name)):
            faults.append(f"{name!r} is an identifier")
            advice += _ID_ADVICE * (_ID_ADVICE not in advice)
        elif _copies_arm(column, arm):
            faults.append(f"{name!r} merely copies the arm")
            advice += _ARM_ADVICE * (_ARM_ADVICE not in advice)
        elif _copies_outcome(column, y):
            faults.append(f"{name!r} merely copies the outcome")
        elif _marks_treated_responders(column, y, treated):
            faults.append(f"{name!r} is set only for those who got an offer and responded")
    if faults:
        raise ValueError(
            f"Feature {', and feature '.join(faults)}. Remove {'them' if faults[1:] else 'it'} "
            f"from features, which must describe a customer before the offer.{advice}"
        )
    for name, whole in () if data.adjust_for is None else data.adjust_for.items():
        if _copies_outcome(whole.take(rows), y):
            raise ValueError(
                f"{name!r} merely copies the outcome, so correcting for it would erase every "
                "effect. Remove it from adjust_for, whose columns must precede the offer."
            )


def _is_identifier(column: pd.Series) -> bool:
    values = column.dropna()
    distinct = values.nunique()
    if distinct < 20 or values.dtype.kind in "mM":
        return False
    named_so = bool(ID_NAME.search(str(column.name))) and distinct > len(values) / _ROWS_PER_LABEL
    if not pd.api.types.is_numeric_dtype(values):
        is_date = pd.api.types.infer_dtype(values) in ("date", "datetime", "period")
        return not is_date and (named_so or distinct > 0.9 * len(values))
    if (values % 1 != 0).any():
        return False
    # Amounts repeat or leave wide gaps. Serial numbers do neither.
    return named_so or (
        distinct > 0.99 * len(values) and np.ptp(values.to_numpy(float)) < 20 * distinct
    )


def _copies_arm(column: pd.Series, arm: Array) -> bool:
    """Whether the arm decides the column. The reverse is confounding, for the overlap check."""
    labels = pd.factorize(column, use_na_sentinel=False)[0]
    return _reveals(arm, labels) or _reveals(arm, _is_set(column))


def _copies_outcome(column: pd.Series, y: Array) -> bool:
    responded = (y != (0 if (y == 0).any() else y.min())).astype(int)
    if _reveals(pd.factorize(column, use_na_sentinel=False)[0], responded):
        return True
    if _reveals(_is_set(column), responded):
        return True
    if not pd.api.types.is_numeric_dtype(column) or column.nunique() < 2:
        return False
    # The outcome in other units.
    numbers = pd.Series(column.to_numpy(float, na_value=np.nan))
    present = numbers.notna().to_numpy()
    if np.ptp(y[present]) == 0:
        return False
    ranks = (numbers[present].rank(), pd.Series(y[present]).rank())
    return bool(abs(np.corrcoef(*ranks)[0, 1]) > 0.999)


def _marks_treated_responders(column: pd.Series, y: Array, treated: Array) -> bool:
    """Whether this is a column like "redeemed"."""
    labels = pd.factorize(column, use_na_sentinel=False)[0]
    marked = labels != np.bincount(labels).argmax()
    for responded in (y > y.min(), y < y.max()):
        both = treated & responded
        if marked.any() and both[marked].all() and both.mean() ** marked.sum() < 1e-9:
            return True
    return False


def _is_set(column: pd.Series) -> Array:
    """1 where a cell is neither blank nor zero."""
    return (column.notna() & ~column.isin([0])).to_numpy(dtype=int)


def _reveals(known: Array, target: Array) -> bool:
    """Whether one column of codes all but determines another."""
    sizes = np.bincount(target)
    too_fine = known.max() >= len(known) / _ROWS_PER_LABEL
    if too_fine or len(sizes) < 2 or sizes.min() < _FEWEST_PER_CLASS:
        return False
    cells = np.bincount(known * len(sizes) + target, minlength=(known.max() + 1) * len(sizes))
    return bool((cells.reshape(-1, len(sizes)) / sizes).max(axis=1).sum() / len(sizes) > _COPY)
