"""What the baseline leaves of an amount: how its size varies, and the part that bins caused."""

import numpy as np

from mtum.arrays import one_of_each, sample_rows
from mtum.learners.auto.baseline import FLOOR, N_BINS
from mtum.learners.auto.basis import Basis, Factor, Term
from mtum.learners.auto.groups import MOST_GROUPS
from mtum.nuisance.flexible import ShrunkenLine
from mtum.trees.binning import Bins
from mtum.typing import Array

_MOST_ROWS, _MOST_LINES = 20_000, 100
# With fewer rows for each, a regression on the places within bins would take up the effects.
_ROWS_PER_PLACE = 100


def noise_factor(residual: Array, binned: Array, factors: list[Factor]) -> Array:
    """Each row's relative noise variance, from a line for the residuals' sizes (Glejser 1969)."""
    lines: list[Term] = [(k,) for k, factor in enumerate(factors) if factor.kind == "line"]
    size = np.minimum(np.abs(residual), np.quantile(np.abs(residual), 0.99))
    if not lines or size.min() == size.max():
        return np.ones(len(residual))
    basis = Basis(factors, lines[:_MOST_LINES])
    rows = sample_rows(len(size), _MOST_ROWS)
    line = ShrunkenLine(basis.evaluate(binned[rows]).T, size[rows] / size.mean())
    return np.maximum(line.intercept + basis.combine(binned, line.slopes), np.sqrt(FLOOR)) ** 2


def lost_to_bins(
    residual: Array, coded: Array, binned: Array, bins: Bins, weight: Array, groups: Array | None
) -> Array:
    """The part of the residuals that follows each number's place within its bin.

    It matters where a feature all but fixes the outcome, as last year's spending can.
    """
    rounded = np.flatnonzero(~bins.categorical & (bins.sizes > N_BINS // 2))[:_MOST_LINES]
    if not 0 < len(rounded) <= len(coded) / _ROWS_PER_PLACE:
        return np.zeros(len(residual))
    places = np.empty((len(rounded), len(coded)))
    for place, j in zip(places, rounded, strict=True):
        own, values = binned[:, j].astype(np.intp), np.nan_to_num(coded[:, j].astype(float))
        # Brought near 1 without rounding, so that squares cannot overflow.
        values = np.ldexp(values, -np.frexp(np.abs(values).max())[1])
        place[:] = _less_means(values, own)
    if groups is not None and groups.max() < MOST_GROUPS:
        # Between a few groups, the places could spell out the arms and absorb their effect.
        member = one_of_each(groups)[groups]
        # Starting from one of a group's rows leaves exact zeros for a feature of the group.
        places = np.array([_less_means(place - place[member], groups) for place in places])
    rows = sample_rows(len(coded), _MOST_ROWS)
    return ShrunkenLine(places.T[rows], residual[rows], weight[rows]).predict(places.T)


def _less_means(values: Array, labels: Array) -> Array:
    return values - (np.bincount(labels, values) / np.bincount(labels).clip(1))[labels]
