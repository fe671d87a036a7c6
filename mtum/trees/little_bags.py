"""Solve a regression with a forest's weights, and find its variance from little bags of trees.

A leaf keeps the *moments* of its honest rows: the mean of z z' and, as a last column, of z y.
Averaged over the leaves that x falls in, they are the normal equations A θ = b of a regression
in which each row counts by how often it shares a leaf with x.
"""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx

from mtum.compiled import kernel
from mtum.trees.nodes import LEAF, Nodes, find_leaves
from mtum.trees.sampling import KEPT_BACK
from mtum.typing import Array

# Each local regression gets this much of the pooled one, so that it can be solved even where an
# arm was never given.
_POOLED = 1e-3
# No comparison of bags shows the error of smoothing. A share of one tree's variance stands in for
# it, with a multiple of the part that is no noise. Both were set on the development problems.
_SMOOTHING, _UNRESOLVED = 0.05, 4.0


class MomentTree(NamedTuple):
    """A tree's splits, each leaf's position in the tables of moments, and those."""

    nodes: Nodes
    position: Array
    # Over all the rows that did not grow the tree, and over those of them in its bag's half.
    moments: Array
    in_half: Array

    def leaves(self, binned: Array, rows: Array) -> Array:
        return self.position[find_leaves(self.nodes, binned, rows)]


def fill_leaves(nodes: Nodes, binned: Array, drawn: Array, zy: Array, weight: Array) -> MomentTree:
    """Take each leaf's moments over its honest rows. A leaf with none of them has no say.

    The variance needs trees that keep to a half-sample. The estimate does not: the other half
    is just as honest, and with it fewer trees reach the same precision.
    """
    is_leaf, width = nodes.child == LEAF, zy.shape[1]
    position = (np.cumsum(is_leaf) - is_leaf).astype(np.uint32)
    rows = np.flatnonzero(drawn != 1).astype(np.uint32)
    sizes = np.zeros((2, is_leaf.sum(), 1, 1))
    sums = np.zeros((*sizes.shape[:2], width - 1, width))
    _add_products(find_leaves(nodes, binned, rows), position, rows, drawn, zy, weight, sums, sizes)
    sums[0], sizes[0] = sums[0] + sums[1], sizes[0] + sizes[1]
    return MomentTree(nodes, position, *(sums / np.maximum(sizes, 1)).astype(np.float32))


def solve(
    bags: Sequence[list[MomentTree]], binned: Array, pooled: Array, with_variance: bool
) -> tuple[Array, Array]:
    """Each row's coefficients, and their variances (or zeros), of shape (n_rows, len(z))."""
    theta, inverse, visited = _regress(list(chain(*bags)), binned, pooled)
    if not with_variance:
        return theta, np.zeros_like(theta)
    # Where only the pooled regression speaks, the error may be as large as y's own spread.
    borrowed = _POOLED * np.einsum("ikl,lk->ik", inverse, pooled[:, :-1])
    return theta, _variance(bags, visited, theta, inverse) + borrowed**2


def unresolved(trees: list[MomentTree], binned: Array, pooled: Array) -> float:
    """A variance to add where trees disagree beyond their noise: effects then vary within leaves.

    A tree's half-sample holds a third of its honest rows. So three times the product of the two
    pulls, less the square of the half's, is free of noise and twice the square of the true pull.
    """
    theta, inverse, visited = _regress(trees, binned, pooled)
    products, spare = np.zeros(theta.shape), np.empty(theta.shape[1])
    for tree, leaves in zip(trees, visited, strict=True):
        whole, half, squares = np.zeros((3, *theta.shape))
        _add_pulls(tree.moments, leaves, theta, inverse, spare, whole, squares)
        _add_pulls(tree.in_half, leaves, theta, inverse, spare, half, squares)
        products += half * (3 * whole - half)
    lost = max(float(products[:, 1:].mean()) / (2 * len(trees)), 1e-12)
    # It counts for less where the forest keeps most of what its trees find.
    return _UNRESOLVED * lost**2 / (lost + float(theta[:, 1:].var(axis=0).mean()))


def _regress(
    trees: list[MomentTree], binned: Array, pooled: Array
) -> tuple[Array, Array, list[Array]]:
    """θ and the inverse of A for each row, and its leaf in each tree."""
    rows, totals = np.arange(len(binned), dtype=np.uint32), np.zeros((len(binned), pooled.size))
    visited = [tree.leaves(binned, rows) for tree in trees]
    for tree, leaves in zip(trees, visited, strict=True):
        _add_rows(tree.moments.reshape(len(tree.moments), -1), leaves, totals)
    moments = totals.reshape(-1, *pooled.shape) / len(trees) + _POOLED * pooled
    inverse = np.linalg.inv(moments[..., :-1])
    return np.einsum("ikl,il->ik", inverse, moments[..., -1]), inverse, visited


def _variance(
    bags: Sequence[list[MomentTree]], visited: list[Array], theta: Array, inverse: Array
) -> Array:
    """The bootstrap of little bags (Athey, Tibshirani and Wager 2019).

    A tree pulls θ by A⁻¹(its b - its A θ). Two trees of one bag share only their half-sample, so
    the mean product of their pulls is the variance over half-samples, and that estimates θ's own.
    """
    between, between_squared, of_means, of_trees = np.zeros((4, *theta.shape))
    leaves = iter(visited)
    for bag in bags:
        total, squares = np.zeros((2, *theta.shape))
        for tree in bag:
            spare = np.empty(theta.shape[1])
            _add_pulls(tree.in_half, next(leaves), theta, inverse, spare, total, squares)
        product = (total**2 - squares) / (len(bag) * (len(bag) - 1))
        between += product / len(bags)
        between_squared += product**2 / len(bags)
        of_means += (total / len(bag)) ** 2 / len(bags)
        of_trees += squares / (len(bag) * len(bags))
    # With few bags the estimate can be negative. Take its mean given that the truth is not.
    noise = np.sqrt(np.maximum(between_squared - between**2, 1e-300) / (len(bags) - 1))
    positive = between + noise * np.sqrt(2 / np.pi) / erfcx(-between / noise / np.sqrt(2))
    # A forest of finitely many bags also errs by chance, and every forest by smoothing.
    return np.maximum(positive, 0) + of_means / len(bags) + _SMOOTHING * of_trees


@kernel
def _add_products(
    leaves: Array,
    position: Array,
    rows: Array,
    drawn: Array,
    zy: Array,
    weight: Array,
    sums: Array,
    sizes: Array,
) -> None:
    for i in range(len(rows)):
        leaf, row = position[leaves[i]], rows[i]
        in_half = np.uint32(drawn[row] == KEPT_BACK)
        sizes[in_half, leaf, 0, 0] += 1
        for k in range(sums.shape[2]):
            weighted = weight[row] * zy[row, k]
            for j in range(sums.shape[3]):
                sums[in_half, leaf, k, j] += weighted * zy[row, j]


@kernel
def _add_rows(table: Array, leaves: Array, totals: Array) -> None:
    for i in range(len(leaves)):
        for j in range(table.shape[1]):
            totals[i, j] += table[leaves[i], j]


@kernel
def _add_pulls(
    moments: Array,
    leaves: Array,
    theta: Array,
    inverse: Array,
    misfit: Array,
    total: Array,
    squares: Array,
) -> None:
    size = len(misfit)
    for i in range(len(leaves)):
        leaf = leaves[i]
        for k in range(size):
            rest = np.float64(moments[leaf, k, size])
            for j in range(size):
                rest -= moments[leaf, k, j] * theta[i, j]
            misfit[k] = rest
        for k in range(size):
            pull = 0.0
            for j in range(size):
                pull += inverse[i, k, j] * misfit[j]
            total[i, k] += pull
            squares[i, k] += pull * pull
