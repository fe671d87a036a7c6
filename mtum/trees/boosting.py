"""A quick, cross-fitted model of the mean outcome: a line, then boosted trees from the one grower.

Against a control arm with no rows, a node's "uplift" is its mean. The Euclidean criterion then
gains what a split takes off the squared error, so an uplift tree becomes a regression tree.
"""

import numpy as np

from mtum.inputs import Experiment
from mtum.nuisance.crossfit import at_most
from mtum.nuisance.flexible import ShrunkenLine
from mtum.trees.base import Nursery
from mtum.trees.grower import grow
from mtum.trees.nodes import Nodes, find_leaves
from mtum.trees.rules import ED, TOTAL, WEIGHT
from mtum.typing import Array

# More rows than this, to train on or to tell when to stop, barely sharpen the model.
_MOST_ROWS = 60_000
_MOST_TREES, _DEPTH, _LEARNING_RATE = 150, 3, 0.25
# Boosting stops once this many trees in a row have not helped on the held-out rows.
_PATIENCE = 4

# Each tree's splits, and what it adds in each node.
Steps = list[tuple[Nodes, Array]]


class BoostedMean:
    """The mean of y, fitted without each fold. The fold's own rows only say when to stop."""

    def __init__(self, design: Array, nursery: Nursery, data: Experiment, folds: Array) -> None:
        weight = data.relative_weight
        self.models: list[tuple[ShrunkenLine, Steps]] = []
        for fold in range(folds.max() + 1):
            sides = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            train, test = (at_most(side, data, _MOST_ROWS, 0) for side in sides)
            line = ShrunkenLine(design[train], data.y[train], weight[train])
            rows = np.append(train, test).astype(np.uint32)
            residual = data.y[rows] - line.predict(design[rows])
            self.models.append((line, _boost(nursery, rows, len(train), residual, weight[rows])))

    def predict(self, design: Array, binned: Array) -> Array:
        """For new rows, the average of the folds' models."""
        rows = np.arange(len(binned))
        return np.mean([_predict(*model, design, binned, rows) for model in self.models], axis=0)

    def held_out(self, design: Array, binned: Array, folds: Array) -> Array:
        """For the training rows, each from the model that was fitted without it."""
        mean = np.empty(len(folds))
        for fold, model in enumerate(self.models):
            rows = np.flatnonzero(folds == fold)
            mean[rows] = _predict(*model, design, binned, rows)
        return mean


def _predict(line: ShrunkenLine, trees: Steps, design: Array, binned: Array, rows: Array) -> Array:
    mean, rows = line.predict(design[rows]), rows.astype(np.uint32)
    for nodes, steps in trees:
        mean += steps[find_leaves(nodes, binned, rows)]
    return mean


def _boost(nursery: Nursery, rows: Array, n_train: int, residual: Array, weight: Array) -> Steps:
    """Grow trees on the first ``n_train`` rows, and keep as many as do best on the others."""
    rules = nursery.rules._replace(
        criterion=ED,
        pairs=np.eye(2, k=-1),
        prior=np.zeros(2),
        max_depth=_DEPTH,
        min_leaf=int(np.sqrt(n_train)),
        min_share=0.0,
        max_features=(nursery.binned.shape[1] + 1) // 2,
    )
    # Records hold single precision, which standardising spares.
    scale, state = residual.std() or 1.0, np.zeros(1, dtype=np.uint64)
    records = nursery.records[rows[:n_train]]
    records["arm"], records["weight"] = 1, weight[:n_train]
    trees: Steps = []
    kept, best = 0, residual[n_train:]
    while len(trees) < min(kept + _PATIENCE, _MOST_TREES):
        records["y"] = residual[:n_train] / scale
        nodes, sums, _ = grow(records.copy(), nursery.binned, nursery.bins, rules, state)
        steps = _LEARNING_RATE * scale * sums[:, TOTAL, 1] / (sums[:, WEIGHT, 1] + 1)
        residual = residual - steps[find_leaves(nodes, nursery.binned, rows)]
        trees.append((nodes, steps))
        if weight[n_train:] @ (residual[n_train:] ** 2 - best**2) < 0:
            kept, best = len(trees), residual[n_train:]
    return trees[:kept]
