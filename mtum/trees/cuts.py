"""Find the best way to cut one feature's histogram in two."""

from typing import NamedTuple

import numpy as np

from mtum.compiled import helper, inlined
from mtum.trees.criteria import MIN_NORMALIZER, interaction, node_worth, normalizer
from mtum.trees.rules import COUNT, G2, INTERACTION, NO_NORMALIZER, TOTAL, WEIGHT, Rules
from mtum.typing import Array

# Sorting many categories by their own outcomes finds gain in noise, in proportion to their
# number. Beyond this many, the gain is scaled down to match.
_FREE_CATEGORIES = 8
# Imaginary rows at the parent's rate, so that tiny categories sort toward the middle.
_SORTING_PRIOR = 10.0
# The same cut can turn up twice, mirrored. Rounding error must not choose between the two.
_TIE = 1e-9


class Scratch(NamedTuple):
    """Working arrays. The last two describe the best cut so far."""

    order: Array
    keys: Array
    left: Array
    rates: Array
    spare: Array
    worth: Array
    gains: Array
    best_left: Array
    # For each bin: 1 if it goes left, 0 if right.
    best_side: Array


def make_scratch(n_bins: int, n_arms: int) -> Scratch:
    """Allocate working arrays for features of up to ``n_bins`` bins."""
    nodes = 2 * n_bins
    return Scratch(
        order=np.empty(n_bins, dtype=np.uint8),
        keys=np.empty(max(n_bins, n_arms)),
        left=np.empty((3, n_arms, n_bins)),
        rates=np.empty((n_arms, nodes)),
        spare=np.empty((2, n_arms, nodes)),
        worth=np.empty(nodes),
        gains=np.empty(n_bins),
        best_left=np.empty((3, n_arms)),
        best_side=np.empty(n_bins, dtype=np.uint8),
    )


@helper
def list_filled(histogram: Array, n_bins: int, order: Array) -> int:
    """List the bins that hold rows, and count them."""
    filled = 0
    for b in range(n_bins):
        rows = 0.0
        for k in range(histogram.shape[1]):
            rows += histogram[b, k, COUNT]
        order[np.uint32(filled)] = b
        filled += rows > 0
    return filled


@inlined
def best_cut(
    histogram: Array,
    filled: int,
    categorical: bool,
    sums: Array,
    parent: Array,
    rules: Rules,
    work: Scratch,
    to_beat: float,
) -> tuple[float, bool]:
    """Record any cut that beats ``to_beat``. Return the best gain, and if any cut was allowed.

    A cut sends left a first stretch of the filled bins. Numbers keep their order, with missing
    values first and then last. Categories are sorted by each arm's advantage in turn.
    """
    order, n_arms = work.order, len(parent)
    n_orders, discount, allowed = 1, 1.0, False
    if filled > 2 and categorical:
        n_orders = n_arms if n_arms > 2 else 1
        discount = min(1.0, _FREE_CATEGORIES / filled)
    elif filled > 2 and order[0] == 0:
        n_orders = 2
    for attempt in range(n_orders):
        if categorical:
            _sort_categories(histogram, filled, attempt, parent, work)
        elif attempt:
            for i in range(filled - 1):
                order[i] = order[i + 1]
            order[filled - 1] = 0
        first, size = _accumulate(histogram, filled, sums, rules, work)
        if size == 0:
            continue
        allowed = True
        _child_rates(size, sums, parent, rules, work.left, work.rates)
        if rules.criterion == INTERACTION or rules.criterion == G2:
            interaction(work.rates, size, work.left, sums, rules, work.spare, work.gains)
        else:
            node_worth(work.rates, 2 * size + 1, rules, work.spare, work.worth)
            _gains(size, sums, rules.smooth_shares, work.left, work.worth, work.gains)
        cut, gain = _pick(size, sums, rules, work, (to_beat + _TIE * abs(to_beat)) / discount)
        if cut >= 0:
            to_beat = gain * discount
            _record(cut, first + cut + 1, filled, categorical, sums, work)
    return to_beat, allowed


@helper
def _sort_categories(histogram: Array, filled: int, arm: int, parent: Array, work: Scratch) -> None:
    order, keys = work.order, work.keys
    for i in range(filled):
        b, key = order[i], 0.0
        for k in range(len(parent)):
            excess = histogram[b, k, TOTAL] - histogram[b, k, WEIGHT] * parent[k]
            excess /= histogram[b, k, WEIGHT] + _SORTING_PRIOR
            key += excess * (1 - len(parent) * (k == arm))
        at = i
        while at > 0 and keys[at - 1] > key:
            order[at], keys[at] = order[at - 1], keys[at - 1]
            at -= 1
        order[at], keys[at] = b, key


@helper
def _accumulate(
    histogram: Array, filled: int, sums: Array, rules: Rules, work: Scratch
) -> tuple[int, int]:
    """Fill ``work.left`` for the allowed cuts, which are consecutive. Return first and count."""
    order, n_arms = work.order, sums.shape[1]
    rows = 0.0
    for k in range(n_arms):
        rows += sums[COUNT, k]
    fewest = max(rules.min_leaf, rules.min_share * rows)
    first = stop = 0
    for end in range(2):
        needed = _bins_needed(histogram, order[:filled], end == 1, fewest, rules.min_arm, work.keys)
        first, stop = (first, filled - needed) if end else (needed - 1, stop)
    if stop <= first:
        return 0, 0
    for k in range(n_arms):
        count = weight = total = 0.0
        for i in range(stop):
            b, cut = order[i], np.uint32(max(i - first, 0))
            count += histogram[b, k, COUNT]
            weight += histogram[b, k, WEIGHT]
            total += histogram[b, k, TOTAL]
            work.left[COUNT, k, cut] = count
            work.left[WEIGHT, k, cut] = weight
            work.left[TOTAL, k, cut] = total
    return first, stop - first


@helper
def _bins_needed(
    histogram: Array, order: Array, backward: bool, fewest: float, min_arm: int, counts: Array
) -> int:
    """How many bins from one end make a large enough child."""
    for k in range(histogram.shape[1]):
        counts[k] = 0
    for i in range(len(order)):
        b = order[len(order) - 1 - i if backward else i]
        rows, smallest = 0.0, np.inf
        for k in range(histogram.shape[1]):
            counts[k] += histogram[b, k, COUNT]
            rows += counts[k]
            smallest = min(smallest, counts[k])
        if rows >= fewest and smallest >= min_arm:
            return i + 1
    return len(order)


@helper
def _child_rates(
    size: int, sums: Array, parent: Array, rules: Rules, left: Array, rates: Array
) -> None:
    """Fill each arm's smoothed rates: in the left children, the right children, the parent."""
    for k in range(len(parent)):
        count, weight, total = sums[COUNT, k], sums[WEIGHT, k], sums[TOTAL, k]
        prior, own = rules.prior[k], parent[k]
        pull = prior * (0.5 if rules.laplace else own)
        on_left, on_right = rates[k], rates[k, size:]
        for c in range(size):
            rate = (left[TOTAL, k, c] + pull) / (left[WEIGHT, k, c] + prior)
            on_left[c] = rate if left[COUNT, k, c] >= rules.inherit_below else own
        for c in range(size):
            rate = (total - left[TOTAL, k, c] + pull) / (weight - left[WEIGHT, k, c] + prior)
            on_right[c] = rate if count - left[COUNT, k, c] >= rules.inherit_below else own
        on_right[size] = (total + pull) / (weight + prior) if rules.smooth_parent else own
        for c in range(2 * size + 1 if rules.centred else 0):
            on_left[c] -= own


@helper
def _gains(
    size: int, sums: Array, smooth_shares: bool, left: Array, worth: Array, gains: Array
) -> None:
    """Fill each cut's gain: its children's worth, weighted by their shares, less the parent's."""
    extra, node_weight = 1.0 if smooth_shares else 0.0, 0.0
    for k in range(sums.shape[1]):
        node_weight += sums[WEIGHT, k]
    # Until the last loop, ``gains`` holds the share that goes left.
    for c in range(size):
        gains[c] = 0.0
    for k in range(sums.shape[1]):
        scale = (sums[WEIGHT, k] + 1) / (sums[WEIGHT, k] + 2) if smooth_shares else 1.0
        scale /= node_weight + 2 * extra
        for c in range(size):
            gains[c] += (left[WEIGHT, k, c] + extra) * scale
    on_right, before = worth[size:], worth[2 * size]
    for c in range(size):
        gains[c] = gains[c] * worth[c] + (1 - gains[c]) * on_right[c] - before


@inlined
def _pick(size: int, sums: Array, rules: Rules, work: Scratch, to_beat: float) -> tuple[int, float]:
    """The cut with the best normalised gain, or -1 if none beats ``to_beat``."""
    gains, best = work.gains, -1
    top = 0
    for c in range(size):
        if gains[c] > gains[top]:
            top = c
    if rules.normalizer == NO_NORMALIZER:
        return (top if gains[top] > to_beat else -1), gains[top]
    # The top raw gain goes first: it sets a bar that spares most cuts their normaliser.
    for i in range(-1, size):
        c = top if i < 0 else i
        if gains[c] > MIN_NORMALIZER * to_beat:
            gain = gains[c] / normalizer(work.left, c, sums, rules)
            if gain > to_beat:
                best, to_beat = c, gain
    return best, to_beat


@helper
def _record(
    cut: int, n_left: int, filled: int, categorical: bool, sums: Array, work: Scratch
) -> None:
    """Keep a cut. Categories and missing values that the node lacks follow the larger child."""
    lead = 0.0
    for k in range(sums.shape[1]):
        for part in range(3):
            work.best_left[part, k] = work.left[part, k, cut]
        lead += 2 * work.left[WEIGHT, k, cut] - sums[WEIGHT, k]
    last = work.order[n_left - 1]
    for b in range(len(work.best_side)):
        work.best_side[b] = lead >= 0 if categorical or b == 0 else b <= last
    for i in range(filled):
        work.best_side[work.order[i]] = i < n_left
