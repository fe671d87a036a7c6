"""Folds, and the one routine that predicts each row from a fit on the other folds."""

from collections.abc import Callable

import numpy as np

from mtum.inputs import Experiment
from mtum.progress import progress
from mtum.typing import Array

# The share of a fit's remaining time that a model of the odds or the outcomes roughly takes.
FIRST_STAGE = 1 / 3


def make_folds(data: Experiment, n_folds: int, seed: int, by_outcome: bool = True) -> Array:
    """Give each row a fold, stratified by arm and outcome, with groups kept together."""
    if not isinstance(n_folds, int | np.integer) or n_folds < 2:
        raise ValueError(f"cv={n_folds!r} is not a number of folds. Use an integer, 2 or more.")
    unit = np.arange(len(data)) if data.groups is None else data.groups
    size = np.bincount(unit)
    # A group that spans several arms counts toward its rarest, which needs spreading most.
    by_rarity = np.argsort(data.counts, kind="stable")
    rarest = np.full(len(size), len(data.arms))
    np.minimum.at(rarest, unit, np.argsort(by_rarity)[data.arm])
    outcome = np.bincount(unit, data.y) / size * by_outcome
    band = np.searchsorted(np.quantile(outcome, [0, 0.25, 0.5, 0.75, 0.95]), outcome)

    rng = np.random.default_rng(seed)
    shuffled = rng.permutation(len(size))
    stratum = (rarest * 8 + band).astype(np.int16)
    order = shuffled[np.argsort(stratum[shuffled], kind="stable")]
    unit_fold = np.empty(len(size), dtype=np.intp)
    unit_fold[order] = np.arange(len(size)) % n_folds
    folds = unit_fold[unit]

    present = np.bincount(data.arm * n_folds + folds, minlength=len(data.arms) * n_folds)
    if present.min() == 0:
        code = int(present.argmin()) // n_folds
        name, count = data.arms.names[code], len(np.unique(unit[data.arm == code]))
        raise ValueError(
            f"arm {name!r} has {count} {'units' if data.groups is None else 'groups'}, too few "
            f"for cv={n_folds}. Lower cv, or merge {name!r} with a similar arm."
        )
    return folds


def at_most(rows: Array, data: Experiment, most: int, seed: int) -> Array:
    """A sample of about ``most`` of the rows, in which arms keep their shares."""
    if len(rows) <= most:
        return rows
    shuffled = np.random.default_rng(seed).permutation(rows)
    arm = data.arm[shuffled]
    by_arm = (shuffled[arm == code] for code in range(len(data.arms)))
    return np.sort(np.concatenate([own[: -(-len(own) * most // len(rows))] for own in by_arm]))


def cross_fit(
    fit_predict: Callable[[Array, Array], Array], folds: Array, label: str = "cross-fitting"
) -> Array:
    """Call ``fit_predict(train, test)`` on each fold's positions; return rows in data order."""
    tests = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    results = (fit_predict(np.flatnonzero(folds != fold), test) for fold, test in enumerate(tests))
    stacked = np.concatenate(list(progress(results, label, len(tests), FIRST_STAGE)))
    held_out = np.empty_like(stacked)
    held_out[np.concatenate(tests)] = stacked
    return held_out
