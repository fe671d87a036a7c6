"""Turn NumPy, pandas, polars and lists into pandas, and check that their rows line up."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mtum.typing import Array, Column, Features

MAX_SPARSE_CELLS = 250_000_000


def listing(values: Iterable[Any], most: int = 12) -> str:
    """Quote values for a message, cutting a long list short."""
    items = [value.item() if isinstance(value, np.generic) else value for value in values]
    shown = ", ".join(repr(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def is_partitioned(table: Features) -> bool:
    """Whether this is a Dask DataFrame."""
    return hasattr(type(table), "map_partitions")


def by_partition(method: Callable[[Features], Features], X: Features) -> Features:
    """Apply a method that scores a DataFrame to each partition of a Dask one, lazily."""
    from dask.dataframe.utils import make_meta

    # Left to itself, Dask would learn the output's columns by scoring made-up rows.
    return X.map_partitions(method, meta=method(make_meta(X)))


def as_pandas(values: Any) -> Any:
    """Convert a polars or Arrow object. Anything else is left as it is."""
    return values.to_pandas() if hasattr(values, "to_pandas") else values


def as_series(values: Column, name: str) -> pd.Series:
    """View one column of values as a Series."""
    _require_in_memory(values, name)
    values = as_pandas(values)
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, list | tuple) and not (values and np.ndim(values[0])):
        return pd.Series(values)
    shape = np.shape(values)
    if len(shape) == 2 and shape[1] == 1:
        return pd.DataFrame(values).iloc[:, 0]
    if len(shape) != 1:
        found = f"has shape {shape}" if shape else f"is {values!r}"
        raise ValueError(f"{name} must hold one value per row, but {found}. Pass one column.")
    if isinstance(values, np.ndarray) and values.dtype.kind in "OU":
        # Saves pandas a pass over the rows to infer its string type.
        return pd.Series(values, dtype=object, copy=False)
    return pd.Series(values, copy=False)


def as_frame(table: Features, name: str = "X") -> pd.DataFrame:
    """View a table as a DataFrame with unique column names, copying only where needed."""
    table = as_pandas(table)
    _require_in_memory(table, name)
    if sparse.issparse(table):
        if np.prod(table.shape, dtype=float) > MAX_SPARSE_CELLS:
            raise ValueError(
                f"{name} is sparse, with shape {table.shape}: over 2 GB once filled in. Pass the "
                "columns unencoded, or fewer of them, as from sklearn's TruncatedSVD."
            )
        table = table.toarray()
    if not isinstance(table, pd.DataFrame):
        if np.ndim(table) != 2:
            raise ValueError(
                f"{name} must be a table of rows and columns, but has shape {np.shape(table)}. "
                "For one column, pass frame[['name']] or array.reshape(-1, 1)."
            )
        table = pd.DataFrame(table, copy=False)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()].unique()
        raise ValueError(f"{name} has several columns named {listing(repeated)}. Rename them.")
    return table


def as_table(columns: Features, name: str) -> pd.DataFrame:
    """View one column, or several, as a DataFrame."""
    if np.ndim(columns) == 2:
        return as_frame(columns, name)
    column = as_series(columns, name)
    return column.to_frame(name if column.name is None else column.name)


def as_numbers(values: Column, name: str) -> Array:
    """Read one column of finite numbers."""
    series = as_series(values, name)
    try:
        numbers = series.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers ({error}). Convert it first.") from None
    if bad := np.count_nonzero(~np.isfinite(numbers)):
        raise ValueError(
            f"{name} is missing or infinite in {bad:,} of {len(numbers):,} rows. "
            "Fill in those rows or leave them out."
        )
    return numbers


def as_codes(values: Column, name: str, remedy: str, sort: bool = False) -> tuple[Array, pd.Index]:
    """Read one column of labels as codes and the labels found. ``remedy`` is for any gap."""
    codes, found = pd.factorize(as_series(values, name), sort=sort)
    if missing := np.count_nonzero(codes < 0):
        raise ValueError(f"{name} is missing in {missing:,} of {len(codes):,} rows. {remedy}")
    return codes, found


def is_per_row(value: Any, n_rows: int) -> bool:
    """Whether this is a column or table of so many rows, and not a number or a mapping."""
    if isinstance(value, list | tuple | range):
        return len(value) == n_rows
    return tuple(getattr(value, "shape", ()))[:1] == (n_rows,)


def shared_index(**inputs: Any) -> pd.Index:
    """Return the row index that the inputs share, skipping None, scalars and mappings."""
    for name, value in inputs.items():
        _require_in_memory(value, name)
    sized = {
        name: value.shape[0] if hasattr(value, "shape") else len(value)
        for name, value in inputs.items()
        if isinstance(value, list | tuple | range) or len(getattr(value, "shape", ()))
    }
    if len(set(sized.values())) > 1:
        lengths = ", ".join(f"{name} has {size:,}" for name, size in sized.items())
        raise ValueError(f"The inputs differ in rows: {lengths}. Take them from one table.")
    indexes = [
        (name, value.index)
        for name, value in inputs.items()
        if isinstance(value, pd.Series | pd.DataFrame)
    ]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]} and {name} have different pandas indexes, so their rows may not "
                "match. Align them with .loc, or pass .to_numpy() if the order is already right."
            )
    return indexes[0][1] if indexes else pd.RangeIndex(next(iter(sized.values()), 0))


def _require_in_memory(values: Any, name: str) -> None:
    if is_partitioned(values):
        raise ValueError(f"{name} is a Dask table, which only scoring takes. Call .compute().")
    if hasattr(type(values), "collect"):
        raise ValueError(f"{name} is a lazy table. Call .collect().")
