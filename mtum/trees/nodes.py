"""A grown tree: sending rows down it, and estimating each node's rates."""

from typing import Any, NamedTuple

import numpy as np

from mtum.compiled import helper, kernel
from mtum.trees.machine import get_bit
from mtum.trees.rules import COUNT, TOTAL, WEIGHT
from mtum.typing import Array

LEAF = 0
# Rows that go down a tree together. This many stay in the cache.
_ABREAST = 4_096


class Nodes(NamedTuple):
    """A tree's splits. Node 0 is the root, and children come after their parent."""

    feature: Array
    # The left child, with the right one next to it; or LEAF.
    child: Array
    # A bit per bin, which serves numbers, categories and missing values alike.
    goes_left: Array


@helper
def add_record(sums: Array, record: Any) -> None:
    """Add one row to a node's sums."""
    sums[COUNT, record.arm] += record.count
    sums[WEIGHT, record.arm] += record.weight
    sums[TOTAL, record.arm] += np.float64(record.weight) * record.y


@helper
def shrink(sums: Array, parent: Array, prior: Array, fewest: int, rates: Array) -> None:
    """Fill a node's rates, pulled toward its parent's. An arm with too few rows inherits."""
    for k in range(len(rates)):
        rate = (sums[TOTAL, k] + prior[k] * parent[k]) / (sums[WEIGHT, k] + prior[k])
        rates[k] = rate if sums[COUNT, k] >= fewest else parent[k]


def find_leaves(nodes: Nodes, binned: Array, rows: Array) -> Array:
    """The leaf that each of the given rows reaches."""
    leaves, lists = np.empty(len(rows), np.uint32), np.empty((2, _ABREAST), np.uint32)
    _walk(*nodes, binned, rows, lists, np.empty((len(nodes.child), 4), np.uint32), leaves)
    return leaves


@kernel(_nrt=False)
def _walk(
    feature: Array,
    child: Array,
    goes_left: Array,
    binned: Array,
    rows: Array,
    lists: Array,
    pending: Array,
    leaves: Array,
) -> None:
    """Deal each node's stretch of one list into the other: left to its front, right to its back."""
    for first in range(0, len(rows), _ABREAST):
        size, waiting = min(_ABREAST, len(rows) - first), 1
        for i in range(size):
            lists[0, i] = first + i
        pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = 0, 0, size, 0
        while waiting:
            waiting -= 1
            node, start = pending[waiting, 0], np.uint64(pending[waiting, 1])
            stop, turn = np.uint64(pending[waiting, 2]), pending[waiting, 3]
            here, dealt, column = lists[turn], lists[1 - turn], binned[:, feature[node]]
            if child[node] == LEAF:
                for i in range(start, stop):
                    leaves[here[i]] = node
                continue
            front, back = start, stop
            for i in range(start, stop):
                left = get_bit(goes_left, node, column[rows[here[i]]])
                dealt[front] = dealt[back - np.uint64(1)] = here[i]
                front, back = front + left, back + left - np.uint64(1)
            for side, (low, high) in enumerate(((start, front), (front, stop))):
                pending[waiting, 0], pending[waiting, 3] = child[node] + side, 1 - turn
                pending[waiting, 1], pending[waiting, 2] = low, high
                waiting += int(low < high)


@kernel
def add_rates(rates: Array, leaves: Array, totals: Array) -> None:
    """Add each row's leaf rates to its running totals, which have a row per arm."""
    for k in range(len(totals)):
        for i in range(len(leaves)):
            totals[k, i] += rates[leaves[i], k]


def tally(nodes: Nodes, binned: Array, records: Array, n_arms: int) -> Array:
    """Every node's sums over rows that did not grow the tree."""
    sums = np.zeros((len(nodes.child), 3, n_arms))
    _tally(nodes.child, find_leaves(nodes, binned, records["row"].copy()), records, sums)
    return sums


@kernel
def _tally(child: Array, leaves: Array, records: Array, sums: Array) -> None:
    for i in range(len(records)):
        add_record(sums[leaves[i]], records[i])
    for node in range(len(child) - 1, -1, -1):
        for part in range(3 if child[node] != LEAF else 0):
            for k in range(sums.shape[2]):
                sums[node, part, k] = sums[child[node], part, k] + sums[child[node] + 1, part, k]


def estimate(
    child: Array, sums: Array, overall: Array, prior: Array, fewest: int, free_baseline: bool
) -> Array:
    """Every node's rates, from the root down.

    With ``free_baseline``, the parent's rates first move together to the child's level, so only
    the gaps between arms are shrunk. Otherwise a rare arm, being shrunk more, would lag behind
    a change in the baseline and seem to have an effect.
    """
    rates = np.empty((len(child), len(overall)))
    with np.errstate(invalid="ignore"):
        rates[0] = np.where(sums[0, COUNT] > 0, sums[0, TOTAL] / sums[0, WEIGHT], overall)
    _estimate(child, sums, prior, fewest, free_baseline, np.empty(len(overall)), rates)
    return rates


@kernel
def _estimate(
    child: Array,
    sums: Array,
    prior: Array,
    fewest: int,
    free_baseline: bool,
    toward: Array,
    rates: Array,
) -> None:
    for node in range(len(child)):
        for side in range(2 if child[node] != LEAF else 0):
            below = child[node] + side
            excess = weight = 0.0
            for k in range(len(prior) if free_baseline else 0):
                if sums[below, COUNT, k] > 0:
                    excess += sums[below, TOTAL, k] - sums[below, WEIGHT, k] * rates[node, k]
                    weight += sums[below, WEIGHT, k]
            for k in range(len(prior)):
                toward[k] = rates[node, k] + (excess / weight if weight > 0 else 0.0)
            shrink(sums[below], toward, prior, fewest, rates[below])
