"""Tables in which a row stands for many customers, or for none."""

import re
from collections.abc import Callable, Mapping
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from mtum.inputs.columns import as_frame, as_numbers, as_series, as_table, is_per_row, shared_index
from mtum.inputs.names import FEW_LABELS
from mtum.typing import Array, Column

MAX_CUSTOMERS = 20_000_000
COUNT_NAME = re.compile(
    r"(?i)(n|n[ _].+|counts?|freq|frequency|customers|users|people|size|sent|recipients)"
)
MOST_TOTALS = 100_000
_GROWS = 0.2

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def one_row_per_customer(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Repeat every per-row argument by ``counts``, and drop the rows of ``sample_weight`` 0.

    The function itself always gets ``counts=None``. So its folds, leaves and standard errors
    are exactly those of the table written out in full.
    """
    bind = signature(function).bind

    @wraps(function)
    def expanded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if kwargs.get("counts") is None and kwargs.get("sample_weight") is None:
            return function(*args, **kwargs)
        call = bind(*args, **kwargs)
        given = call.arguments
        n_rows = len(as_series(given["treatment"], "treatment"))
        sized = {name: value for name, value in given.items() if is_per_row(value, n_rows)}
        named = ("X", "y", "treatment", "counts", "sample_weight")
        shared_index(**sized | {name: given.get(name) for name in named})
        times = np.ones(n_rows, dtype=np.intp)
        if given.get("counts") is not None:
            times = read_counts(given["counts"])
            refuse_summaries(given.get("y"), times)
        else:
            refuse_counts_as_weights(given["sample_weight"], sized)
        if given.get("sample_weight") is not None:
            times = times * _has_weight(given["sample_weight"], given["treatment"])
        if (times != 1).any():
            rows = np.repeat(np.arange(n_rows), times)
            given.update({name: rows_of(value, rows, n_rows) for name, value in given.items()})
        given.pop("counts", None)
        return function(*call.args, **call.kwargs)

    return expanded


def read_counts(counts: Column, name: str = "counts") -> Array:
    """Read how many customers each row stands for."""
    numbers = as_numbers(counts, name)
    if len(bad := numbers[(numbers < 0) | (numbers % 1 != 0)]):
        raise ValueError(
            f"{name} holds {bad[0]:g}, which is not a number of customers. Use whole numbers "
            "from 0 up, or pass sampling weights as weights."
        )
    if numbers.sum() > MAX_CUSTOMERS:
        raise ValueError(
            f"{name} adds up to {numbers.sum():,.0f} customers, and the limit is "
            f"{MAX_CUSTOMERS:,}. Check the column, or analyse a random share of the customers."
        )
    return numbers.astype(np.intp)


def refuse_summaries(y: Column, times: Array) -> None:
    """Repeating a rate or a total would make its customers alike, and every interval too narrow."""
    column = None if y is None else as_series(y, "y")
    if column is None or column.dtype.kind not in "iuf" or times.mean() < 10:
        return
    values = pd.Series(column.to_numpy(float, na_value=np.nan))
    if values.dropna().isin((0, 1)).all():
        return
    if values.between(0, 1).all() and (values % 1 != 0).mean() > 0.5:
        raise ValueError(
            "The outcome looks like a rate, but counts needs the outcome that all of a row's "
            "customers had. Give one row to those who responded, with 1 and their number, and "
            "another to the rest, with 0."
        )
    # A customer's own outcome recurs in other rows, and does not grow with their number.
    unique = np.average(~values.duplicated(keep=False), weights=times) > 0.5
    within = values.nunique() > FEW_LABELS and values.between(0, times).all() and np.ptp(times)
    if unique or (within and values.corr(pd.Series(times), method="spearman") > _GROWS):
        raise ValueError(
            "The outcome looks like an average or a total, but counts needs the outcome that each "
            "of a row's customers had. Give a row to every distinct outcome, such as 0 and 1, "
            "with the number who had it, or pass a row per customer."
        )


def refuse_counts_as_weights(sample_weight: Column, per_row: dict[str, Any]) -> None:
    """As sampling weights, the counts of a table of totals would pass for a handful of rows."""
    weight = as_numbers(sample_weight, "sample_weight")
    if (weight % 1).any() or weight.mean() < 3 or np.ptp(weight) == 0:
        return
    totals = bool(COUNT_NAME.fullmatch(str(getattr(sample_weight, "name", ""))))
    if not totals and "y" in per_row and len(weight) <= MOST_TOTALS:
        codes = {
            name: row_codes(value)
            for name, value in per_row.items()
            if name != "sample_weight" and not sparse.issparse(value)
        }
        rows = pd.DataFrame(codes)
        kinds = rows.drop(columns=["y", "treatment"]).assign(one=0)
        if rows["y"].nunique() > 2:
            rows = rows.drop(columns="y")
        # Each kind of customer recurs, yet no row does; or each arm lists both outcomes evenly.
        totals = kinds.duplicated().mean() >= 0.5 and not rows.duplicated().any()
        if "y" in rows and len(rows) >= 40:
            cells = pd.crosstab(rows["treatment"], rows["y"]).to_numpy()
            totals |= cells.shape[1] == 2 and bool(np.all(cells[:, 0] == cells[:, 1]))
    if totals:
        raise ValueError(
            f"sample_weight looks like counts: {len(weight):,} rows that stand for "
            f"{weight.sum():,.0f} customers. If so, pass it as counts=. If these are sampling "
            "weights, divide them by their mean."
        )


def row_codes(value: Any) -> Array:
    """A code for each distinct row of a table or a column."""
    table = as_table(value, "a column")
    return pd.factorize(pd.util.hash_pandas_object(table, index=False).to_numpy())[0]


def _has_weight(sample_weight: Column, treatment: Column) -> Array:
    weighted = as_numbers(sample_weight, "sample_weight") != 0
    arm = pd.factorize(as_series(treatment, "treatment"), use_na_sentinel=False)[0]
    # An arm with no weight at all stays, so that it is refused by name and does not vanish.
    return weighted | (np.bincount(arm, weighted) == 0)[arm]


def rows_of(value: Any, rows: Array, n_rows: int) -> Any:
    """These rows of a column, a table or a mapping of columns. Anything else is left as it is."""
    if isinstance(value, Mapping):
        return {key: rows_of(entry, rows, n_rows) for key, entry in value.items()}
    if not is_per_row(value, n_rows):
        return value
    if isinstance(value, np.ndarray):
        return value[rows]
    if sparse.issparse(value):
        return value.tocsr()[rows]
    if isinstance(value, pd.Series | pd.DataFrame):
        return value.take(rows)
    if hasattr(value, "columns"):
        return as_frame(value).take(rows).reset_index(drop=True)
    if np.ndim(value) == 2:
        return np.array(value, dtype=object)[rows]
    return as_series(value, "a column").array.take(rows)
