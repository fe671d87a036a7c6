"""Hold some customers out and explore others, within the limits and with known propensities."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtum.arrays import picked
from mtum.inputs import MIN_PROPENSITY
from mtum.inputs.options import require_number
from mtum.policy.allocation import keeps_limits
from mtum.typing import Array

_MOST_DRAWS = 100


@dataclass(frozen=True)
class Lottery:
    """The shares of customers who get control, and any allowed arm, whatever the plan says."""

    holdout: float = 0
    explore: float = 0

    def __post_init__(self) -> None:
        require_number("holdout", self.holdout, 0, 1)
        require_number("explore", self.explore, 0, 1)
        if self.follow <= 0:
            raise ValueError(
                f"holdout={self.holdout} and explore={self.explore} leave nobody to follow the "
                "plan. Give shares that add up to less than 1, such as 0.1 and 0.05."
            )

    def __bool__(self) -> bool:
        return self.follow < 1

    @property
    def follow(self) -> float:
        return 1 - self.holdout - self.explore

    def send(
        self,
        recommend: Callable[[float, Array], Array],
        allowed: Array,
        charge: Array,
        budget: float,
        room: Array,
        rng: np.random.Generator,
    ) -> tuple[Array, Array, Array]:
        """The arms recommended, the arms sent, and the chance of each arm sent.

        ``recommend(budget, room)`` gets the limits that keep what is sent within the real ones on
        average. If a draw breaks one, that limit is tightened and the lots are drawn again.
        """
        unplanned = self.explore * allowed / allowed.sum(axis=1, keepdims=True)
        if self.explore and unplanned[allowed].min() <= MIN_PROPENSITY:
            raise ValueError(
                f"explore={self.explore} gives an arm a chance of {MIN_PROPENSITY} or less, which "
                f"no analysis can use. Explore over {MIN_PROPENSITY * allowed.shape[1]:g}."
            )
        unplanned[:, 0] += self.holdout
        least = self.follow * charge[:, 0].sum()
        spare, seats = budget - np.vdot(unplanned, charge), room - unplanned.sum(axis=0)
        if self.explore and (spare < least or seats.min() < 0):
            raise self._too_tight(budget - spare + least)
        kinds = pd.factorize(allowed @ (1 << np.arange(allowed.shape[1], dtype=np.int64)))[0]
        for _ in range(_MOST_DRAWS):
            planned = recommend(max(spare / self.follow, 0), np.floor(seats.clip(0) / self.follow))
            chances = unplanned.copy()
            chances[np.arange(len(planned)), planned] += self.follow
            sent = _draw_evenly(chances, kinds * len(room) + planned, rng)
            if keeps_limits(sent, charge, budget, room):
                return planned, sent, picked(chances, sent)
            spare = max(spare - max(picked(charge, sent).sum() - budget, 0), min(spare, least))
            seats -= np.maximum(np.bincount(sent, minlength=len(room)) - room, 0)
        raise self._too_tight(np.vdot(unplanned, charge) + least)

    def _too_tight(self, cost: float) -> ValueError:
        return ValueError(
            f"explore={self.explore} does not fit the budget or a capacity: exploring alone costs "
            f"about {cost:,.2f}, and uses every arm. Explore less, or raise the limit."
        )


def _draw_evenly(chances: Array, kinds: Array, rng: np.random.Generator) -> Array:
    """Draw arms with these chances, so that rows of one kind get each arm in just its share."""
    order = rng.permutation(len(kinds))
    order = order[np.argsort(kinds[order], kind="stable")]
    sizes = np.bincount(kinds)
    place = np.empty(len(kinds))
    place[order] = np.arange(len(kinds)) - (sizes.cumsum() - sizes)[kinds[order]]
    # A random place in the queue, plus a random fraction, is uniform for every row.
    lot = (place + rng.random(len(kinds))) / sizes[kinds]
    steps = chances.cumsum(axis=1)
    return (lot[:, None] * steps[:, -1:] >= steps[:, :-1]).sum(axis=1)
