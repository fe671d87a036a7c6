"""Hand an estimator the assignment in the form that it can use."""

import warnings
from dataclasses import replace
from typing import Literal

import numpy as np

from mtum.arrays import picked
from mtum.inputs import Experiment, listing
from mtum.nuisance.assignment import Assignment
from mtum.typing import Array

# "propensity": every arm's odds, which the method uses itself. "weights": row weights under
# which the arms look alike. "outside": such weights only for what the features do not show, as
# the method conditions on those. "none": a published recipe, which has no place for odds.
Correction = Literal["propensity", "weights", "outside", "none"]

_LEAST_SHARED = 0.25


def corrected(
    coded: Array, assignment: Assignment, correction: Correction, method: str
) -> tuple[Array, Experiment]:
    """The rows that the method should learn from, with their odds or weights."""
    data = assignment.data
    if correction != "none":
        require_comparisons(assignment)
    if correction == "propensity":
        coded, data = _keep(coded, data, _usable(data))
        return coded, _with_every_propensity(data)
    if correction == "none" and assignment.beyond_features:
        warnings.warn(
            f"This published form of {method} cannot use propensity or adjust_for, so whatever "
            "decided the offers may bias it. Its default form uses them.",
            stacklevel=6,
        )
    if correction == "none" or (correction == "outside" and not assignment.beyond_features):
        return coded, replace(data, propensity=None, possible=None)
    if data.possible is not None:
        # Weights cannot stand in for an arm where it is absent.
        shared = data.possible
        if correction == "outside":
            shared = shared | ~assignment.reach.allowed_coded(coded)
        rows = shared[:, 1:].all(axis=1) & data.possible[:, 0] & _usable(data)
        kept = np.bincount(data.arm, rows) / data.counts
        if kept.min() < _LEAST_SHARED:
            name, arms = data.arms.names[kept.argmin()], listing(gap.arm for gap in assignment.gaps)
            raise ValueError(
                f"Only {kept.min():.0%} of the rows that got {name!r} could have got every arm "
                f"({arms} could not go to all), and {method} compares all arms on the same rows. "
                f"Use AutoUplift or DRLearner, or NaiveUplift({method}()), which take each where "
                "it was given."
            )
        coded, data = _keep(coded, data, rows)
    return coded, replace(inverse_weighted(data), propensity=None, possible=None)


def require_comparisons(assignment: Assignment) -> None:
    """Refuse a treatment that went to no customers like those who got control."""
    data = assignment.data
    for code in range(1, len(data.arms)) if data.possible is not None else ():
        sizes = np.bincount(data.arm[data.pair_rows(code)], minlength=len(data.arms))
        if sizes[[0, code]].min() < 2:
            marks = listing(dict.fromkeys(name for gap in assignment.gaps for name in gap.columns))
            raise ValueError(
                f"No kind of customer got both {data.arms.names[code]!r} and "
                f"{data.arms.control!r}{f' (see {marks})' * bool(marks)}, so they cannot be "
                "compared. If whole stores or households were randomized, name them in groups=. "
                "Otherwise leave that arm out, or remove a feature recorded after assignment."
            )


def inverse_weighted(data: Experiment) -> Experiment:
    """Weight the rows so that each arm stands for all those who could have got it."""
    if not data.odds_vary:
        return data
    return _reweighted(data, data.shares[data.arm] / data.received_propensity())


def _with_every_propensity(data: Experiment) -> Experiment:
    """If only the received arm's odds are known, weight the rows into a trial with even ones."""
    even = np.broadcast_to(data.shares, (len(data), len(data.arms)))
    if data.propensity is None:
        return replace(data, propensity=even)
    if data.possible is None and data.propensity.ndim == 2:
        return data
    odds = data.propensity if data.propensity.ndim == 2 else even
    if data.possible is not None:
        odds = odds * data.possible
        odds /= odds.sum(axis=1, keepdims=True)
    if data.propensity.ndim == 1:
        data = _reweighted(data, picked(odds, data.arm) / data.propensity)
    return replace(data, propensity=odds)


def _reweighted(data: Experiment, factor: Array) -> Experiment:
    return replace(data, weight=factor if data.weight is None else factor * data.weight)


def _usable(data: Experiment) -> Array:
    """Leaves out the stray rows that got an arm which their like could not get."""
    return np.ones(len(data), bool) if data.possible is None else picked(data.possible, data.arm)


def _keep(coded: Array, data: Experiment, rows: Array) -> tuple[Array, Experiment]:
    return (coded, data) if rows.all() else (coded[rows], data.take(rows))
