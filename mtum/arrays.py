"""Small operations on arrays with a row per unit and a column per arm."""

import numpy as np
import pandas as pd

from mtum.typing import Array


def picked(table: Array, arm: Array | int) -> Array:
    """Each row's entry for its own arm."""
    return table[np.arange(len(table)), arm]


def draw_arms(chances: Array, rng: np.random.Generator) -> Array:
    """Draw an arm code for each row of probabilities."""
    return (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)


def crossed(first: Array, second: Array) -> Array:
    """A code for each combination of two columns of codes."""
    return pd.factorize(first * (int(second.max()) + 1) + second)[0]


def one_of_each(codes: Array) -> Array:
    """The position of one row for each of the codes 0, 1, ..."""
    member = np.zeros(codes.max() + 1, dtype=np.intp)
    member[codes] = np.arange(len(codes))
    return member


def group_totals(values: Array, groups: Array | None) -> Array:
    """Add up the values of each group. Without groups, each row is one."""
    return values if groups is None else np.bincount(groups, values)


def rows_by_code(codes: Array) -> list[Array]:
    """The positions of the rows with each code, for codes 0, 1, and so on."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])


def mean_one(weight: Array | None, n_rows: int) -> Array:
    """Row weights that average 1. Without any, all are 1."""
    return np.ones(n_rows) if weight is None else weight / weight.mean()


def sample_rows(n_rows: int, most: int, seed: int = 0) -> Array:
    """The positions of at most so many rows, in random order."""
    return np.random.default_rng(seed).permutation(n_rows)[:most]
