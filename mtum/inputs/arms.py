"""Arm names, and their integer codes. Control is always code 0."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtum.inputs.columns import as_codes, as_numbers, as_pandas, as_series, listing
from mtum.inputs.names import sort_key
from mtum.typing import Arm, Array, Column, Features

MAX_ARMS = 50


@dataclass(frozen=True)
class Arms:
    """The arms of an experiment, control first."""

    names: tuple[Arm, ...]

    def __len__(self) -> int:
        return len(self.names)

    @property
    def control(self) -> Arm:
        return self.names[0]

    @property
    def treatments(self) -> tuple[Arm, ...]:
        return self.names[1:]

    def require_known(self, names: Iterable[Arm], what: str) -> None:
        """Refuse any name that is not an arm."""
        if unknown := [name for name in names if name not in self.names]:
            raise ValueError(
                f"{what} names {listing(unknown)}, but the arms are "
                f"{listing(self.names, MAX_ARMS)}. Use those names exactly."
            )

    def encode(self, values: Column, what: str) -> Array:
        """Turn a column of arm names into codes."""
        return self._recode(*_factorize(values, what), what)

    def decode(self, codes: Array, index: pd.Index | None = None, name: str = "arm") -> pd.Series:
        """Turn codes into a Series of arm names."""
        return pd.Series(pd.Index(self.names).take(codes), index=index, name=name)

    def columns(self, table: Features, what: str, *, with_control: bool = True) -> Array:
        """Read a table with a column per arm (or per treatment) by name, in code order."""
        wanted = self.names if with_control else self.treatments
        table = as_pandas(table)
        if not hasattr(table, "keys") or isinstance(table, pd.Series):
            raise ValueError(
                f"{what} must be a DataFrame with a column for each of {listing(wanted)}, so "
                f"that arms are matched by name. Wrap it: pd.DataFrame({what}, columns=[...])."
            )
        self.require_known(table.keys(), what)
        if absent := [name for name in wanted if name not in table]:
            raise ValueError(
                f"{what} has no column for {listing(absent)}. "
                f"Give one for each of {listing(wanted, MAX_ARMS)}."
            )
        return np.array([as_numbers(table[name], f"{what}[{name!r}]") for name in wanted]).T

    def frame(self, values: Array, index: pd.Index | None = None) -> pd.DataFrame:
        """Label an array with a column per arm, or a column per treatment."""
        names = self.names if values.shape[1] == len(self) else self.treatments
        return pd.DataFrame(values, index=index, columns=list(names), copy=False)

    def _recode(self, codes: Array, found: list[Arm], what: str) -> Array:
        self.require_known(found, what)
        return np.array([self.names.index(name) for name in found], dtype=np.intp)[codes]


def read_arms(treatment: Column, control: Arm, *, needs_control: bool = True) -> tuple[Arms, Array]:
    """Find the arms in a treatment column, and each row's code.

    Treatments are sorted by name, unless the column is an ordered categorical. With
    ``needs_control=False`` and no control, the first arm in that order takes code 0.
    """
    series = as_series(treatment, "treatment")
    if series.empty:
        raise ValueError("There are no rows. Check the filter or file that produced the data.")
    codes, found = _factorize(series, "treatment")
    if len(found) > MAX_ARMS or len(found) == len(series) > 5:
        raise ValueError(
            f"treatment has {len(found):,} distinct values in {len(series):,} rows, so it looks "
            f"like an ID or an amount. Pass the column that names each row's arm (at most "
            f"{MAX_ARMS} arms), or group the values into a few arms."
        )
    if len(found) == 1:
        raise ValueError(
            f"treatment has only one arm, {listing(found)}. Uplift is a comparison: "
            "include the control rows and at least one treatment."
        )
    if isinstance(series.dtype, pd.CategoricalDtype) and series.dtype.ordered:
        names = [name for name in series.dtype.categories.tolist() if name in found]
    else:
        names = sorted(found, key=sort_key)
    if control is not None or needs_control:
        if control not in names:
            raise ValueError(
                f"control={control!r} is not among the arms found: {listing(names, MAX_ARMS)}. "
                "Set control= to the arm that the others are compared with."
            )
        names.insert(0, names.pop(names.index(control)))
    arms = Arms(tuple(names))
    return arms, arms._recode(codes, found, "treatment")


def _factorize(values: Column, what: str) -> tuple[Array, list[Arm]]:
    remedy = "Give each row an arm (control needs a name too), or leave those rows out."
    codes, found = as_codes(values, what, remedy)
    if np.asarray(found).dtype == np.float32:
        # The arm that was typed as 0.1, not 0.10000000149011612.
        return codes, [float(str(name)) for name in np.asarray(found)]
    return codes, found.tolist()
