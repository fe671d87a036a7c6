"""What a policy earns, measured on rows that played no part in choosing it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from mtum.arrays import picked, rows_by_code
from mtum.inputs import one_row_per_customer, read_economics
from mtum.inputs.predictions import read_folds, read_policy
from mtum.metrics.estimate import Estimate
from mtum.metrics.reading import read_evaluator
from mtum.metrics.scores import Evaluator
from mtum.metrics.support import require_support
from mtum.policy.allocation import choose
from mtum.policy.offers import priced, read_budget, read_capacity, read_customers, read_offers
from mtum.typing import Arm, Array, ByArm, Column, Features

# Capacities count rows, so a row of average weight is rehearsed as this many.
_COPIES = 10


@dataclass(frozen=True, repr=False)
class _Capped(Estimate):
    """An estimate of something that cannot exceed ``ceiling``."""

    ceiling: float = np.inf

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        low, high = super().interval(level)
        return low, min(high, max(self.ceiling, self.value))

    def __mul__(self, factor: float) -> Self:
        return replace(
            super().__mul__(factor), ceiling=self.ceiling * factor if factor > 0 else np.inf
        )


@dataclass(frozen=True, eq=False)
class Forecast:
    """A campaign's expected totals, each over giving everyone control.

    Attributes
    ----------
    profit : Estimate
        Extra profit, measured on held-out rows.
    outcome : Estimate
        Extra outcome, measured on the same rows.
    spend : Estimate
        Extra spending. With impression costs alone, its interval stops at the budget, and has no
        width if the budget is sure to run out. A triggered bill can exceed the budget.
    promised : float
        The profit that the model's own predictions claim. It tends to be too high.
    customers : int
        The size of the campaign.
    allocation : Series
        The arms given to the held-out rows.

    Examples
    --------
    >>> import pandas as pd
    >>> from mtum import policy
    >>> uplift = pd.DataFrame({"email": [0.9] * 8})
    >>> y, arm = [0, 0, 0, 1, 0, 1, 1, 1], ["none"] * 4 + ["email"] * 4
    >>> result = policy.forecast(y, arm, uplift, control="none", customers=100)
    >>> round(result.promised), round(result.profit.value)
    (90, 50)
    """

    profit: Estimate
    outcome: Estimate
    spend: Estimate
    promised: float
    customers: int
    allocation: pd.Series = field(repr=False)

    def __repr__(self) -> str:
        spend = self.spend if self.spend.se else _rounded(self.spend.value)
        return (
            f"Forecast for {self.customers:,} customers, over giving everyone control\n"
            f"  profit:        {self.profit}\n"
            f"  model's claim: {_rounded(self.promised)}\n"
            f"  extra outcome: {self.outcome}\n"
            f"  extra spend:   {spend}"
        )


@priced
@one_row_per_customer
def forecast(
    y: Column,
    treatment: Column,
    uplift: Features,
    control: Arm,
    *,
    customers: int | None = None,
    value: Column = 1,
    cost: ByArm = None,
    budget: float | None = None,
    capacity: ByArm = None,
    triggered_cost: ByArm = None,
    outcomes: Features = None,
    worst_case: bool | float = False,
    eligible: ByArm = None,
    propensity: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
) -> Forecast:
    """Rehearse :func:`allocate` on held-out rows, and measure what it earns.

    The intervals are for the campaign's expected totals, if its customers resemble these rows.
    They leave out the luck of one campaign, which matters when it is no larger than the trial.
    An arm is not given where its propensity is zero, so make the real campaign's ``eligible``
    say the same.

    Parameters
    ----------
    {y, treatment, uplift, control, customers, value, cost, budget, capacity, triggered_cost}
    {baseline, worst_case, eligible, propensity, groups, sample_weight, counts}

    Returns
    -------
    forecast : Forecast
        The campaign's extra profit, outcome and spending.

    Examples
    --------
    >>> import mtum
    >>> test = mtum.datasets.make_campaign(5_000)
    >>> result = mtum.policy.forecast(
    ...     test.y, test.treatment, test.truth.uplift, control="none", customers=100_000,
    ...     value=40, cost={"email": 0.1, "voucher": 4}, budget=20_000,
    ... )
    >>> result.profit.low > 0
    True
    """
    design = (control, propensity, outcomes, groups, sample_weight)
    evaluator = read_evaluator(y, treatment, *design, uplift=uplift)
    data, arms = evaluator.data, evaluator.data.arms
    economics = read_economics(arms, data.index, value, cost, triggered_cost)
    economics.require_known_beforehand(data)
    offers = read_offers(uplift, outcomes, arms, data.index, economics, eligible, data.possible)
    size, weight = read_customers(customers, len(data)), evaluator.weigh(np.ones(len(data)))
    limit = read_budget(budget, cost is not None or triggered_cost is not None)
    room, folds = read_capacity(capacity, arms) / size, read_folds(None, uplift)
    gain, charge = offers.gain, offers.charge(worst_case, data.y.max(), data.levels == (0, 1))

    def rehearse(budget: float) -> tuple[Array, Array]:
        """The arms, and the change from control. Folds' models differ, so each has its share."""
        arm, mix = np.empty(len(data), dtype=np.intp), np.empty(gain.shape)
        for rows in [slice(None)] if folds is None else rows_by_code(folds):
            arm[rows], mix[rows] = _rehearse(gain[rows], charge[rows], weight[rows], budget, room)
        return arm, mix - np.eye(len(arms))[0]

    arm, change = rehearse(limit / size)
    spend = _contrast(evaluator, change, economics.spend) * size
    if np.isfinite(limit) and not economics.triggered.any():
        # The campaign is allocated afresh, so it spends what it wants or the budget, if less.
        wanted = evaluator.mean(evaluator.mixed(rehearse(np.inf)[1], economics.spend)) * size
        ceiling = limit - size * float(np.mean(weight * offers.spend[:, 0]))
        se = 0.0 if evaluator.estimate(wanted).low > ceiling else spend.se
        spend = _Capped(spend.value, se, spend.df, ceiling)
    return Forecast(
        profit=_contrast(evaluator, change, economics.net) * size,
        outcome=_contrast(evaluator, change, np.asarray) * size,
        spend=spend,
        promised=float(size * np.mean(weight * (gain * change).sum(axis=1))),
        customers=round(size),
        allocation=arms.decode(arm * picked(offers.allowed, arm), data.index),
    )


@priced
@one_row_per_customer
def net_gain(
    y: Column,
    treatment: Column,
    recommended: Column,
    control: Arm,
    *,
    over: Column = None,
    value: Column = 1,
    cost: ByArm = None,
    triggered_cost: ByArm = None,
    outcomes: Features = None,
    propensity: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
) -> Estimate:
    """Estimate the profit per customer that one policy earns over another, on held-out rows.

    Parameters
    ----------
    {y, treatment}
    recommended : arm name, or array-like of shape (n_units,)
        The policy: one arm for all, or an arm for each row. It is refused if it gives an arm
        to rows that could not get it.
    {control}
    over : arm name, or array-like of shape (n_units,), optional
        The policy to compare it with. By default, control.
    {value, cost, triggered_cost, baseline, propensity, groups, sample_weight, counts}

    Returns
    -------
    gain : Estimate
        Per customer, after costs.

    Examples
    --------
    >>> from mtum import policy
    >>> y, arm = [0, 0, 0, 1, 0, 1, 1, 1], ["none"] * 4 + ["email"] * 4
    >>> policy.net_gain(y, arm, "email", control="none", value=40, cost=1).value
    19.0
    """
    policies = {"recommended": recommended, "over": control if over is None else over}
    design = (control, propensity, outcomes, groups, sample_weight)
    evaluator = read_evaluator(y, treatment, *design, **policies)
    arms, index = evaluator.data.arms, evaluator.data.index
    first, second = (read_policy(given, arms, index, name) for name, given in policies.items())
    economics, only = read_economics(arms, index, value, cost, triggered_cost), np.eye(len(arms))
    economics.require_known_beforehand(evaluator.data)
    return _contrast(evaluator, only[first] - only[second], economics.net)


def _rounded(amount: float) -> str:
    return f"{amount:z,.{0 if abs(amount) >= 100 else 2}f}"


def _contrast(evaluator: Evaluator, change: Array, price: Callable[[Array], Array]) -> Estimate:
    """What a change in each row's chance of each arm earns, with outcomes put to ``price``."""
    if change.any():
        require_support(evaluator.data, np.abs(change))
    return evaluator.estimate(evaluator.mean(evaluator.mixed(change, price)))


def _rehearse(
    gain: Array, spend: Array, weight: Array, budget: float, room: Array
) -> tuple[Array, Array]:
    """Allocate within limits per customer. Also give each row its look-alikes' mix of arms."""
    # Rows sorted by arm or outcome must not decide who wins a tie.
    key = pd.util.hash_pandas_object(pd.DataFrame(np.hstack([gain, spend])), index=False).to_numpy()
    rows = np.argsort(key, kind="stable")
    if np.ptp(weight) and np.isfinite(room).any():
        rows = np.repeat(rows, np.maximum(np.round(_COPIES * weight[rows]), 1).astype(int))
    part = (weight / np.bincount(rows))[rows, None]
    limits = budget * weight.sum(), np.round(room * len(rows))
    given = choose(gain[rows] * part, spend[rows] * part, *limits)
    arm, kind = np.empty(len(gain), dtype=np.intp), pd.factorize(key)[0]
    arm[rows] = given
    totals = np.bincount(kind[rows] * len(room) + given, part[:, 0], (kind.max() + 1) * len(room))
    totals = totals.reshape(-1, len(room))
    return arm, (totals / totals.sum(axis=1, keepdims=True))[kind]
