"""Give a learner the features in the form that it expects."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from sklearn.compose import ColumnTransformer

from mtum.inputs import FeatureEncoder
from mtum.inputs.feature import MAX_CATEGORIES
from mtum.typing import Array, Features, Learner

# The most codes that a crowded feature has, with the one for a missing label.
N_CODES = MAX_CATEGORIES + 1
_MOST_KNOTS = 24
_MOST_SPLINE_COLUMNS, _MOST_SPLINE_CELLS = 300, 20_000_000
_MOST_MULTIPLIED = 6


@dataclass(frozen=True)
class Design:
    """What the default models take: the design matrix, with crowded features kept as codes."""

    numbers: Array
    # Shape (n_rows, n_crowded). Missing is 0.
    labels: Array

    @classmethod
    def of(cls, encoder: FeatureEncoder, coded: Array) -> "Design":
        labels = np.nan_to_num(coded[:, encoder.crowded] + 1).astype(np.intp)
        # A line needs a column, even if every feature is crowded.
        numbers = encoder.expand(coded, encoder.crowded)
        return cls(numbers if numbers.shape[1] else np.zeros((len(coded), 1)), labels)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Array) -> "Design":
        return Design(self.numbers[rows], self.labels[rows])

    def beside(self, *columns: Array) -> "Design":
        return replace(self, numbers=np.hstack([self.numbers, *columns]))


def column_transformers(learner: Learner) -> list[ColumnTransformer]:
    """Every step, however deeply nested, that picks out the user's own columns."""
    parts = learner.get_params().values() if hasattr(learner, "get_params") else ()
    return [part for part in (learner, *parts) if isinstance(part, ColumnTransformer)]


def design_for(learner: Learner, encoder: FeatureEncoder, coded: Array) -> Features:
    """The design matrix; the user's table if the learner picks columns; a Design for None."""
    if learner is None:
        return Design.of(encoder, coded)
    pickers = column_transformers(learner)
    if not pickers:
        return encoder.expand(coded)
    table = encoder.restore(coded)
    for name, _, columns in pickers[0].transformers:
        # Text comes back as categories, which a selector for text would drop without a word.
        if callable(columns) and not len(columns(table)):
            raise ValueError(
                f"The ColumnTransformer's step {name!r} selects no column. mtum hands it text "
                "as dtype 'category', and booleans and integers as floats. List columns by name."
            )
    return table


def take_rows(design: Features, rows: Array) -> Features:
    """The rows at these positions, from a matrix or a table."""
    return design.iloc[rows] if hasattr(design, "iloc") else design[rows]


def splines(design: Array, knots: int = _MOST_KNOTS) -> Array:
    """Linear splines of each column that has many values, with fewer knots if room is short."""
    smooth = _smooth(design)
    room = min(_MOST_SPLINE_COLUMNS, _MOST_SPLINE_CELLS // len(design))
    knots = min(knots, room // max(len(smooth), 1))
    hats = [np.empty((len(design), 0))]
    for column in smooth if knots > 2 else ():
        at = np.unique(np.quantile(column, np.linspace(0.002, 0.998, knots)))
        position = np.interp(column, at, np.arange(len(at)))
        hats.append(np.maximum(1 - np.abs(position[:, None] - np.arange(len(at))), 0))
    return np.hstack(hats)


def products(design: Array) -> Array:
    """Products of pairs of columns, and their signs: patterns that a greedy tree cannot find."""
    # A quantity that is often of either sign, such as a change, has an origin of its own.
    centred = [
        column if 0.25 < np.mean(column < 0) < 0.75 else column - np.median(column)
        for column in _smooth(design)[:_MOST_MULTIPLIED]
    ]
    pairs = [first * second for first, second in combinations(centred, 2)]
    pairs += [np.sign(product) for product in pairs]
    return np.reshape(pairs, (len(pairs), len(design))).T


def _smooth(design: Array) -> list[Array]:
    sample = design[:: 1 + len(design) // 2_000]
    return [design[:, j] for j, column in enumerate(sample.T) if len(np.unique(column)) > 4]


def cap_limits(design: Array) -> tuple[Array, Array]:
    """The range of each column without its most extreme thousandth at either end."""
    low, high = np.quantile(design[:: 1 + len(design) // 100_000], [0.001, 0.999], axis=0)
    return np.where(low < high, low, -np.inf), np.where(low < high, high, np.inf)


def capped(design: Array) -> Array:
    """The design within its own ``cap_limits``."""
    return np.clip(design, *cap_limits(design))
