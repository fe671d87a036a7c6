"""Refuse to take the arms' shares for everyone's odds where a policy or a score shows otherwise."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from mtum.arrays import one_of_each
from mtum.inputs import Experiment
from mtum.inputs.columns import as_table, is_per_row
from mtum.inputs.counts import rows_of
from mtum.typing import Array

_LEVEL = 1e-5
# A bootstrap repeats rows, which inflates the statistic this much.
_REPEATS = 2
# What this many rows cannot reveal biases little, and more would slow the metrics.
_TESTED_ROWS = 20_000
_BANDS = 5
# Pearson's test needs about this many rows expected in each cell.
_FEWEST = 5


def require_even_odds(data: Experiment, **predictions: Any) -> None:
    """In a simple randomized trial, nothing made from the features predicts the arm."""
    if data.propensity is not None or data.weight is not None:
        return
    # The rows of a group may share their arm and their features, so one speaks for all.
    rows = np.arange(len(data)) if data.groups is None else one_of_each(data.groups)
    if len(rows) > _TESTED_ROWS:
        rows = rows[np.linspace(0, len(rows) - 1, _TESTED_ROWS).astype(np.intp)]
    for name, given in predictions.items():
        columns = list(_columns(rows_of(given, rows, len(data)), len(rows)))
        if any(_p_value(_bands(each), data.arm[rows]) * len(columns) < _LEVEL for each in columns):
            raise ValueError(
                f"{name} predicts which arm a row got, which would bias the result. If the odds "
                "varied, pass propensity=: the real ones, or balance.propensity_scores(X, "
                "treatment, control). If whole stores or households were assigned, pass groups=. "
                "If the model has seen these rows, use others. To take the arms' shares for the "
                "odds anyway, pass them as propensity."
            )


def _columns(given: Any, n_rows: int) -> Iterator[pd.Series]:
    for part in given.values() if isinstance(given, Mapping) else [given]:
        if is_per_row(part, n_rows):
            yield from (column for _, column in as_table(part, "predictions").items())


def _bands(column: pd.Series) -> Array:
    """A code for each label, or for each range of scores."""
    if column.dtype.kind != "f":
        return pd.factorize(column, use_na_sentinel=False)[0]
    # Single precision ties the scores that differ only by rounding error.
    scores = column.to_numpy(float, na_value=np.nan).clip(-1e38, 1e38).astype(np.float32)
    edges = np.sort(scores)[np.arange(1, _BANDS) * len(scores) // _BANDS]
    return np.searchsorted(edges, scores) + np.searchsorted(edges, scores, side="right")


def _p_value(codes: Array, arm: Array) -> float:
    n_arms = arm.max() + 1
    cells = np.bincount(codes * n_arms + arm, minlength=(codes.max() + 1) * n_arms)
    cells = cells.reshape(-1, n_arms)
    cells = cells[:, cells.sum(axis=0) >= _FEWEST * _BANDS]
    if cells.shape[1] < 2:
        return 1.0
    cells = cells[cells.sum(axis=1) * cells.sum(axis=0).min() >= _FEWEST * cells.sum()]
    if len(cells) < 2:
        return 1.0
    expected = np.outer(cells.sum(axis=1), cells.sum(axis=0)).clip(1) / cells.sum()
    freedom = (len(cells) - 1) * (cells.shape[1] - 1)
    return float(chdtrc(freedom, ((cells - expected) ** 2 / expected).sum() / _REPEATS))
