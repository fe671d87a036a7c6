"""Rows in order of decreasing score, with tied rows kept together as one block."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mtum.arrays import rows_by_code
from mtum.typing import Array

# Under no effect, each pair of folds meets twice: each helps to rank the other, and is scored
# by the other's ranking. That can double the variance of whatever the ranking earns.
CROSS_FITTED = np.sqrt(2)


@dataclass(frozen=True)
class Ranking:
    """Block ``b`` spans the shares from ``edges[b]`` to ``edges[b + 1]``.

    A block that is partly targeted has every row targeted in part. That equals the average
    over all orders of the tied rows, so row order cannot matter.
    """

    block: Array  # (n_rows,)
    edges: Array  # (n_blocks + 1,), from 0 to 1
    cross_fitted: bool = False

    def __len__(self) -> int:
        return len(self.edges) - 1

    def totals(self, values: Array) -> Array:
        """The running sum of a value per row, at each edge."""
        running = np.zeros(len(self.edges))
        np.cumsum(np.bincount(self.block, values), out=running[1:])
        return running

    def locate(self, share: Array | float) -> tuple[Array, Array]:
        """The block in which a share falls, and how much of that block lies below it."""
        block = np.minimum(np.searchsorted(self.edges, share, side="right"), len(self)) - 1
        start = self.edges[block]
        return block, (share - start) / (self.edges[block + 1] - start)

    def targeted(self, share: float) -> Array:
        """How much of each block lies within the top share."""
        last, part = self.locate(share)
        targeted = np.zeros(len(self))
        targeted[:last], targeted[last] = 1, part
        return targeted

    def area_weights(self, share: float) -> Array:
        """What each block's gain adds to the area above the diagonal, up to the share."""
        last, part = self.locate(share)
        weights = share - (self.edges[:-1] + self.edges[1:]) / 2
        weights[last], weights[last + 1 :] = part * (share - self.edges[last]) / 2, 0
        weights -= share * share / 2
        return weights


def best_treatment(uplift: Array, withhold: bool) -> tuple[Array, Array | int]:
    """Each row's largest uplift, and the code of the arm that it gets when targeted."""
    score, *others = uplift.T
    policy = np.ones(len(score), dtype=np.int8)
    for code, column in enumerate(others, start=2):
        policy = np.maximum(policy, (column > score) * np.int8(code))
        score = np.maximum(score, column)
    if withhold:
        policy *= score >= 0
    # One arm for all is cheaper to score than a column of them.
    return score, int(policy[0]) if policy.min() == policy.max() else policy


def rank(
    score: Array,
    weight: Array | None,
    split_ties: bool = False,
    folds: Array | None = None,
    scale: float = 0.0,
) -> Ranking:
    """Rank rows, best first. ``split_ties`` keeps tied rows apart, in table order.

    With ``folds``, a row stands where it does within its fold, since a fold's scores share a
    training error that is opposed to its own outcomes. ``scale`` is the size of the outcomes
    whose differences the scores may be.
    """
    if folds is not None:
        place = np.empty(len(score))
        for rows in rows_by_code(folds):
            weights = None if weight is None else weight[rows]
            within = rank(score[rows], weights, split_ties, scale=scale)
            place[rows] = (within.edges[:-1] + within.edges[1:])[within.block]
        return replace(rank(-place, weight, split_ties), cross_fitted=True)
    kind: Literal["stable"] | None = "stable" if split_ties else None
    if weight is None:
        order = np.argsort(-score, kind=kind)
    else:
        # Rows without weight add nothing wherever they stand, so they join the first block.
        counted = np.flatnonzero(weight)
        order = counted[np.argsort(-score[counted], kind=kind)]
    starts = np.ones(len(order) + 1, dtype=bool)
    if not split_ties:
        starts[1:-1] = _differs(score[order], scale)
    block = np.zeros(len(score), dtype=np.intp)
    block[order[1:]] = np.cumsum(starts[1:-1])
    edges = np.flatnonzero(starts)
    if weight is not None:
        edges = np.append(0, np.cumsum(weight[order]))[edges]
    return Ranking(block, edges / edges[-1])


def _differs(ordered: Array, scale: float) -> Array:
    """Whether each score, in falling order, is below the last by more than rounding error."""
    typical = abs(ordered[len(ordered) // 2])
    tolerance = 1e-11 * typical + 16 * np.finfo(float).eps * scale
    sample = ordered[:: len(ordered) // 64 + 1]
    if not (np.frexp(sample)[0] * 2**24 % 1).any():  # Computed in single precision.
        tolerance += 4 * np.finfo(np.float32).eps * min(scale, 100 * typical)
    gaps = ordered[:-1] - ordered[1:]
    differs = gaps > tolerance
    close = np.flatnonzero(differs != (gaps > 0))
    if len(close):
        # Many small steps can add up to a real difference. Such a run is left as it is.
        run = np.searchsorted(np.flatnonzero(differs), close)
        differs[close] = np.bincount(run, gaps[close])[run] > 2 * tolerance
    return differs
