"""Refuse a policy that gives an arm to rows that could not get it."""

import numpy as np

from mtum.arrays import group_totals, picked
from mtum.inputs import Experiment, listing
from mtum.metrics.tails import typical_inverse
from mtum.typing import Array

# In standard deviations. Chance alone gives such a shortfall about once in 300,000 policies.
_SHORTFALL = 4.5
# Propensities may have been typed to two places.
_ROUNDING = 0.005


def require_support(data: Experiment, policy: Array | int) -> None:
    """Refuse a policy that the data do not cover: arm codes, or (n_rows, n_arms) of chances."""
    if np.ndim(policy) == 2:
        chances = np.asarray(policy)
        followed = picked(chances, data.arm)
        asked = dict(enumerate(chances.T))
    else:
        followed = data.arm == policy
        if data.possible is None and _few_go_unmatched(data, policy, followed):
            return
        asked = {k: np.broadcast_to(policy == k, len(data)) for k in range(len(data.arms))}
    if data.possible is not None:
        for arm, wanted in asked.items():
            _require_possible(data, arm, (wanted > 0) & ~data.possible[:, arm])
    if not (followed if data.weight is None else followed * data.weight).any():
        raise ValueError(
            "No row got the arm recommended for it, so the data say nothing about this policy. "
            "Evaluate on more rows, from an experiment that gave those arms to such rows."
        )
    if data.propensity is None or data.propensity.ndim == 1:
        inverse, typical = 1 / data.received_propensity(), typical_inverse(data, None)
        # Sampling weights restore an arm of which only some rows were kept.
        mass = 1 if data.weight is None else data.weight / data.weight.mean()
        for arm, wanted in asked.items():
            _require_enough(data, arm, wanted * mass, inverse, typical[arm])


def require_every_arm(data: Experiment) -> None:
    """Unless it is known where each arm was possible, all rows need all arms."""
    for arm in range(len(data.arms)) if data.possible is None else ():
        require_support(data, arm)


def _few_go_unmatched(data: Experiment, policy: Array | int, followed: Array) -> bool:
    """A quick pass for the usual case: a plain trial, with a match for every arm asked for."""
    if data.propensity is not None:
        return False
    if np.ndim(policy) == 0:
        return True
    matches = np.bincount(data.arm.compress(followed), minlength=len(data.arms))
    return not any(np.any(policy == arm) for arm in np.flatnonzero(matches == 0))


def _require_possible(data: Experiment, arm: int, barred: Array) -> None:
    if barred.any():
        name = data.arms.names[arm]
        raise ValueError(
            f"This needs the outcome under arm {name!r} for {barred.sum():,} rows that had no "
            f"chance of getting it (rows {listing(data.index[barred][:3])}, ...), so the data "
            f"cannot value it. Leave those rows out, or give them an arm that they could get."
        )


def _require_enough(
    data: Experiment, arm: int, wanted: Array, inverse: Array, usual: float
) -> None:
    """With overlap, the rows that got an arm, each counted 1 / propensity times, add up to all."""
    stands_for = (data.arm == arm) * inverse
    asked, covered = wanted.sum(), wanted @ stands_for
    # Without propensities, too few matches may be confounding. Only none at all shows a gap.
    if not asked or (data.propensity is None and covered):
        return
    sizes, excess = (group_totals(wanted * x, data.groups) for x in (1.0, stands_for - 1))
    # A row that was all but sure of another arm had little chance of this one, though still some.
    rest = np.where((data.arm != arm) & (inverse > 1 + _ROUNDING), 1 - 1 / inverse, 1)
    rarity = max(usual, float(np.average(1 / rest, weights=wanted)))
    variance = max(sizes @ sizes * (rarity - 1), excess @ excess if covered else 0)
    if asked - covered > _SHORTFALL * np.sqrt(variance) + _ROUNDING * usual * covered:
        name = data.arms.names[arm]
        raise ValueError(
            f"This needs the outcome under arm {name!r} for {asked:,.0f} rows, but those of them "
            f"that got it stand for only {covered:,.0f}. About {asked - covered:,.0f} rows had no "
            f"chance of {name!r}, so the data cannot value it for them. Give {name!r} only to rows "
            "that could get it, or pass every arm's propensity, with zeros where it could not."
        )
