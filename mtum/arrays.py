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
