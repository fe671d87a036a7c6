"""Give out offers under a budget and capacities."""

import numpy as np
import pandas as pd

from mtum.arrays import picked
from mtum.inputs import read_economics
from mtum.inputs.predictions import read_outcomes, uplift_arms
from mtum.policy.capacities import fill_capacities
from mtum.policy.offers import priced, read_budget, read_capacity, read_offers
from mtum.policy.upgrades import cheapest, spend_greedily
from mtum.typing import Arm, Array, ByArm, Column, Features

# A linear model's chances can pass 1, but this far only if they have been rescaled.
_OVERSHOOT = 2


@priced
def allocate(
    uplift: Features,
    control: Arm,
    *,
    value: Column = 1,
    cost: ByArm = None,
    budget: float | None = None,
    capacity: ByArm = None,
    triggered_cost: ByArm = None,
    outcomes: Features = None,
    worst_case: bool | float = False,
    eligible: ByArm = None,
) -> pd.Series:
    """Choose an arm for each customer, for the most predicted profit within the limits.

    Under a budget, the profit is within one customer's gain of the best possible. Each
    capacity can cost one more. Money is left unspent if nothing more would pay. Among tied
    customers, which get the offer depends on row order. The budget holds however the floats are
    summed, so a plan that would meet it only up to rounding stops one offer short. Check the
    result with :func:`forecast`.

    Parameters
    ----------
    {uplift, control, value, cost, budget, capacity, triggered_cost, outcomes, worst_case, eligible}

    Returns
    -------
    arms : Series
        Arm names, on the index of uplift.

    Examples
    --------
    >>> import pandas as pd
    >>> from mtum import policy
    >>> uplift = pd.DataFrame({"email": [0.05, 0.02, -0.01], "voucher": [0.2, 0.3, 0.05]})
    >>> cost = {"email": 0.1, "voucher": 4}
    >>> policy.allocate(uplift, control="none", value=40, cost=cost, budget=5).tolist()
    ['email', 'voucher', 'none']
    """
    arms, index = uplift_arms(uplift, control)
    economics = read_economics(arms, index, value, cost, triggered_cost)
    limit = read_budget(budget, cost is not None or triggered_cost is not None)
    offers = read_offers(uplift, outcomes, arms, index, economics, eligible)
    charge = offers.spend
    if worst_case and outcomes is not None:
        highest = read_outcomes(outcomes, arms, index).max(initial=0)
        # mtum's models say whether they predict chances. In another table only a cost above 1,
        # which can be no share of revenue, speaks for that.
        guess = highest <= 1 < economics.triggered.max()
        chances = getattr(outcomes, "attrs", {}).get("zero_or_one", guess) and highest < _OVERSHOOT
        charge = offers.charge(worst_case, 1 if chances else highest, chances)
    arm = choose(offers.gain, charge, limit, read_capacity(capacity, arms))
    return arms.decode(arm * picked(offers.allowed, arm), index)


def choose(gain: Array, spend: Array, budget: float, room: Array) -> Array:
    """Arm codes with the most gain within the limits."""
    best = gain.argmax(axis=1)
    if keeps_limits(best, spend, budget, room):
        return best
    room = np.where(room < len(gain), room, np.inf)
    start = cheapest(gain, spend, np.isinf(room))
    if picked(spend, start).sum() > budget and np.isfinite(room).any():
        start = fill_capacities(-spend, spend, start, np.inf, room)
    if (least := picked(spend, start).sum()) > budget:
        raise ValueError(
            f"budget={budget:,.2f} is too small: even the cheapest arms cost {least:,.2f} in all, "
            "because control has a cost too. Raise the budget, or give costs over control's."
        )
    limit = max(_safe_limit(spend, budget), least)
    arm = spend_greedily(gain, spend, start, limit, np.where(room > 0, np.inf, 0))
    if _has_room(arm, room):
        return arm
    arm = fill_capacities(gain, spend, start, limit, room)
    arm[(picked(gain, arm) <= gain[:, 0]) & (picked(spend, arm) >= spend[:, 0])] = 0
    return spend_greedily(gain, spend, arm, limit, room)


def keeps_limits(arm: Array, spend: Array, budget: float, room: Array) -> bool:
    """Whether these arm codes fit the budget and the capacities."""
    return picked(spend, arm).sum() <= _safe_limit(spend, budget) and _has_room(arm, room)


def _has_room(arm: Array, room: Array) -> bool:
    return bool(np.all(np.bincount(arm, minlength=len(room)) <= room))


def _safe_limit(spend: Array, budget: float) -> float:
    """The budget, less the most that rounding could add to a sum of costs in any order."""
    if np.isinf(budget) or (budget < 2**40 and _exact(spend[:1]) and _exact(spend)):
        return budget
    smallest = spend.min(where=spend > 0, initial=np.inf)
    additions = np.clip(np.ceil(budget / smallest) - 1, 0, len(spend) - 1)
    return float(budget * (1 - additions * (spend.shape[1] + 1) * np.finfo(float).eps))


def _exact(spend: Array) -> bool:
    """Whether these are costs such as 4 or 0.25, which floats add without error."""
    ticks = spend * 1024
    return bool(np.all(ticks == np.floor(ticks)))
