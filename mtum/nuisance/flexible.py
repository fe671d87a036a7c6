"""The parts of the default nuisance and effect models: a line, and trees for what it missed."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from mtum.arrays import mean_one
from mtum.typing import Array

# Below this, the held-out rows cannot tell a useful tree from a lucky one.
MIN_ROWS_FOR_TREES = 500
_BINS = 63
_HELD_OUT = 0.2
# Enough to tell when to stop.
_MOST_HELD_OUT = 50_000
_BLOCK = 32_768
# In standard errors.
_CLEAR_MARGIN = 1.0
_PENALTIES = np.logspace(-7, 2, 46)


class ShrunkenLine:
    """Ridge regression, averaged over penalties in proportion to their marginal likelihood."""

    def __init__(self, X: Array, y: Array, weight: Array | None = None) -> None:
        weight = mean_one(weight, len(y))
        centre, mean = weight @ X / len(y), weight @ y / len(y)
        root = np.sqrt(weight)
        centred, target = X - centre, (y - mean) * root
        centred *= root[:, None]
        gram = centred.T @ centred
        low, high = X.min(axis=0), X.max(axis=0)
        scale = np.sqrt(gram.diagonal() / len(y))
        # An indicator's standard deviation would inflate rare categories.
        scale[[j for j in np.flatnonzero((low == 0) & (high <= 1)) if _is_indicator(X[:, j])]] = 0.5
        scale[(low == high) | (scale <= 1e-12 * np.abs(centre))] = np.inf
        # One wild value in a new row must not carry the line far beyond anything seen.
        self.limits = (2 * low - high, 2 * high - low)
        sizes, axes = np.linalg.eigh(gram / np.outer(scale, scale))
        along = axes.T @ (target @ centred / scale)

        penalties = len(y) * _PENALTIES[:, None]
        shrunk = along / (sizes + penalties)
        unexplained = np.maximum(target @ target - shrunk @ along, np.finfo(float).tiny)
        misfit = (len(y) - 1) * np.log(unexplained) + np.log1p(sizes / penalties).sum(axis=1)
        # A prior flat in the slopes' size (Gelman 2006), so that weak effects are not erased.
        misfit += np.log(_PENALTIES)
        belief = np.exp((misfit.min() - misfit) / 2)
        self.slopes = axes @ (belief @ shrunk / belief.sum()) / scale
        self.intercept = mean - centre @ self.slopes

    def predict(self, X: Array) -> Array:
        return np.clip(X, *self.limits) @ self.slopes + self.intercept


class ResidualTrees:
    """Boosted trees, cut back to the number that does best on held-out rows; possibly none."""

    def __init__(
        self, X: Array, residual: Array, weight: Array | None, groups: Array | None, seed: int
    ) -> None:
        self.trees: list[tuple[Array, Array, Array]] = []
        if len(X) < MIN_ROWS_FOR_TREES or np.ptp(residual) == 0:
            return
        unit = np.arange(len(X)) if groups is None else groups
        share = min(_HELD_OUT, _MOST_HELD_OUT / len(X))
        held = np.random.default_rng(seed).random(unit.max() + 1)[unit] < share
        mass = mean_one(weight, len(X))
        if not (mass[held].any() and mass[~held].any()):
            return
        # The booster's tolerances are absolute, so the outcome's units must not reach it.
        self.scale = residual.std()
        target = residual / self.scale
        booster = HistGradientBoostingRegressor(
            learning_rate=0.2,
            max_iter=200,
            max_leaf_nodes=8,
            min_samples_leaf=int(np.sqrt(len(X))),
            max_bins=_BINS,
            early_stopping=True,
            n_iter_no_change=5,
            tol=1e-5,
            random_state=seed,
        ).fit(
            X[~held] if weight is None else _coarsened(X[~held]),
            target[~held],
            None if weight is None else mass[~held],
            X_val=X[held],
            y_val=target[held],
            sample_weight_val=None if weight is None else mass[held],
        )
        kept = booster._predictors[: booster.validation_score_.argmax()]
        self.trees = [_as_table(tree.nodes) for (tree,) in kept]
        self.start = float(booster._baseline_prediction.item())
        # The best of several tries looks good by luck alone, so it must win by a clear margin.
        errors = residual[held] - self.predict(X[held])
        gains = np.bincount(unit[held], mass[held] * (residual[held] ** 2 - errors**2))
        if gains.sum() <= _CLEAR_MARGIN * np.linalg.norm(gains):
            self.trees = []

    def predict(self, X: Array) -> Array:
        if not self.trees:
            return np.zeros(len(X))
        total = np.full(len(X), self.start)
        for start in range(0, len(X), _BLOCK):
            rows = slice(start, start + _BLOCK)
            block, part = np.asfortranarray(X[rows]), total[rows]
            for features, thresholds, values in self.trees:
                answers = np.zeros(len(block), dtype=np.uint8)
                for j, threshold in zip(features, thresholds, strict=True):
                    answers += answers + (block[:, j] > threshold)
                part += values.take(answers)
        return self.scale * total


def _as_table(nodes: Array) -> tuple[Array, Array, Array]:
    """A tree of up to 8 leaves as its questions, and its value for each pattern of answers.

    Asking every row every question has no branches, and is ten times as fast as descending.
    """
    splits = np.flatnonzero(nodes["is_leaf"] == 0)
    patterns = np.arange(2 ** len(splits))
    at = np.zeros(len(patterns), dtype=np.intp)
    # A node's children come after it.
    for bit, node in zip(range(len(splits))[::-1], splits, strict=True):
        child = np.where(patterns >> bit & 1, nodes["right"][node], nodes["left"][node])
        at = np.where(at == node, child, at)
    return nodes["feature_idx"][splits], nodes["num_threshold"][splits], nodes["value"][at]


def _is_indicator(column: Array) -> bool:
    """Whether it holds 0 and 1, and at most one other value: the mean that filled its gaps."""
    others = column[(column != 0) & (column != 1)]
    return bool(np.all(others == others[:1]))


def _coarsened(X: Array) -> Array:
    """Round each column to a few quantiles, sparing the booster its slow weighted binning."""
    X = np.array(X, order="F")
    for column in X.T:
        ordered = np.sort(column)
        if np.count_nonzero(np.diff(ordered)) >= _BINS:
            levels = ordered[((np.arange(_BINS) + 0.5) * len(ordered) / _BINS).astype(int)]
            column[:] = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, column)]
    return X
