"""Read assignment probabilities, and refuse those that the arms received contradict."""

from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np
import pandas as pd

from mtum.arrays import group_totals, mean_one, picked
from mtum.inputs.arms import MAX_ARMS, Arms
from mtum.inputs.columns import as_numbers, listing
from mtum.typing import Arm, Array, ByArm

MIN_PROPENSITY = 0.001
# Admits shares typed to two places, such as 0.33 three times.
_SUM_TOLERANCE = 0.011
# In standard errors.
_MISFITS, _FITS = 6, 4
# In a large table, rounded or estimated odds misfit a little, and do no harm.
_COUNTS_SLACK, _PATTERN_SLACK = 0.1, 0.25


def is_by_name(values: ByArm, arms: Arms, n_rows: int) -> bool:
    """Whether values hold one entry per arm name, as a dict or ``value_counts`` does."""
    if isinstance(values, pd.Series):
        return len(values) != n_rows and bool(values.index.isin(arms.names).any())
    return isinstance(values, Mapping)


def even_shares(share: float, names: Sequence[Arm]) -> dict[Arm, float]:
    """Read one number as the chance of every arm."""
    if not abs(share - 1 / len(names)) <= _SUM_TOLERANCE / 2:
        raise ValueError(
            f"propensity={share:.3g} cannot be the chance of each of the {len(names)} arms. Give "
            f"the shares by arm name, as a dict with the keys {listing(names, MAX_ARMS)}."
        )
    return dict.fromkeys(names, 1 / len(names))


def read_propensity(propensity: ByArm, arms: Arms, arm: Array) -> Array:
    """Return an (n_rows, n_arms) array, or (n_rows,) if only the received arm's is given."""
    if isinstance(propensity, Real):
        propensity = even_shares(float(propensity), arms.names)
    if is_by_name(propensity, arms, len(arm)):
        propensity = {name: np.atleast_1d(value) for name, value in propensity.items()}
    if isinstance(propensity, dict) or np.ndim(propensity) == 2:
        values = arms.columns(propensity, "propensity")
        totals = values.sum(axis=1, keepdims=True)
        if abs(worst := totals.flat[np.abs(totals - 1).argmax()] - 1) > _SUM_TOLERANCE:
            raise ValueError(
                f"propensity must sum to 1 over the arms, but one sum is {1 + worst:.3g}. "
                "Pass P(arm | features)."
            )
        values = values / totals
    else:
        values = as_numbers(propensity, "propensity")
    if values.min() < 0 or values.max() > 1:
        raise ValueError(
            f"propensity runs from {values.min():.3g} to {values.max():.3g}. "
            "Pass probabilities between 0 and 1."
        )
    if values.ndim == 2:
        if len(values) not in (1, len(arm)):
            raise ValueError(f"propensity has {len(values):,} rows; pass {len(arm):,}.")
        values = np.broadcast_to(values, (len(arm), len(arms)))
    return values


def require_plausible(
    propensity: Array, arms: Arms, arm: Array, groups: Array | None, weight: Array | None
) -> None:
    """Refuse propensities under which the rows could not have got the arms that they did."""
    received = propensity if propensity.ndim == 1 else picked(propensity, arm)
    if (tiny := np.bincount(arm, received <= MIN_PROPENSITY)).any():
        raise ValueError(
            f"{tiny.max():,.0f} rows got arm {arms.names[tiny.argmax()]!r} with a propensity of "
            f"{MIN_PROPENSITY} or less, so each would stand for a thousand others or more. "
            "Correct those propensities, or leave out the customers who could hardly get that arm."
        )
    misfit = _misfit(propensity, arm, groups)
    if propensity.ndim == 1 and len(arms) == 2 and received.max() < 1 and misfit > _MISFITS:
        _refuse_one_arms_chance(received, arms, arm, groups)
    if weight is not None and misfit < _FITS < _MISFITS < _misfit(propensity, arm, groups, weight):
        raise ValueError(
            "sample_weight already changes each arm's chances, as weights from mtum.balance do, "
            "so propensity would correct for assignment a second time. Pass only one of the two."
        )
    if fault := _contradiction(propensity, arms, arm, groups, weight):
        raise ValueError(
            f"propensity does not fit the arms received: {fault}. Check that each share or column "
            "belongs to its arm, and that no rows or arms were filtered out. For a simple "
            "randomized trial, leave propensity out."
        )


def _refuse_one_arms_chance(received: Array, arms: Arms, arm: Array, groups: Array | None) -> None:
    """Refuse P(treated), as two-arm libraries take it, in place of the received arm's chance."""
    for code in (1, 0):
        if _misfit(np.where(arm == code, received, 1 - received), arm, groups) < _FITS:
            name, other = arms.names[code], arms.names[1 - code]
            raise ValueError(
                f"propensity looks like every row's chance of arm {name!r}, but a single column "
                "is read as the chance of the arm that the row got. Name the arms: "
                f"propensity={{{name!r}: p, {other!r}: 1 - p}}."
            )


def _contradiction(
    propensity: Array, arms: Arms, arm: Array, groups: Array | None, weight: Array | None
) -> str:
    """Say how the arms received are far from what the propensities lead to, if they are."""
    mass = mean_one(weight, len(arm))
    for code, name in enumerate(arms.names):
        got = arm == code
        if propensity.ndim == 1:
            # An arm may stand for fewer than all the rows, if some could not get it.
            excess = mass * (got / propensity - 1)
            if excess.mean() > _COUNTS_SLACK and _z(excess, groups) > _MISFITS:
                stands_for = f"{1 + excess.mean():.1f} times as many customers as there are"
                return f"the rows that got {listing([name])} would stand for {stands_for}"
            continue
        expected, excess = mass @ propensity[:, code], mass * (got - propensity[:, code])
        # An arm's own few rows would understate how much its count can vary.
        chance = np.sqrt(mass**2 @ (propensity[:, code] * (1 - propensity[:, code])))
        far = abs(excess.sum()) > max(_COUNTS_SLACK * expected, _MISFITS * chance)
        if far and _z(excess, groups) > _MISFITS:
            sizes = f"about {expected:,.0f} rows, and has {mass @ got:,.0f}"
            return f"{listing([name])} should have {sizes}"
    if propensity.ndim == 2:
        expected = mass @ np.vecdot(propensity, propensity)
        poor = mass @ picked(propensity, arm) < (1 - _PATTERN_SLACK) * expected
        if poor and _misfit(propensity, arm, groups, mass) > _MISFITS:
            return "rows got the arms that it calls unlikely far too often"
    return ""


def _misfit(
    propensity: Array, arm: Array, groups: Array | None, weight: Array | float = 1
) -> float:
    """How many standard errors the arms received lie from what the propensities lead to."""
    if propensity.ndim == 1:
        # Weighted by 1 / propensity, each arm should add up to all the rows.
        excesses = [(arm == code) / propensity - 1 for code in range(arm.max() + 1)]
    else:
        # Dividing by nothing makes this the sharper test.
        excesses = [(picked(propensity, arm) - np.vecdot(propensity, propensity)).round(12)]
    return max(_z(weight * excess, groups) for excess in excesses)


def _z(excess: Array, groups: Array | None) -> float:
    totals = group_totals(excess, groups)
    return float(abs(totals.sum()) / (np.linalg.norm(totals) or 1))
