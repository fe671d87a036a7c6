"""What each arm would gain and cost for each customer, read from any model's predictions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtum.docstrings import EVALUATED_PROPENSITY, documented
from mtum.inputs import Arms, Economics, read_eligible, shared_index
from mtum.inputs.options import require_number
from mtum.inputs.predictions import read_outcomes, read_uplift
from mtum.typing import Array, ByArm, Features

priced = documented(
    uplift="""uplift : DataFrame of shape (n_units, n_treatments)
    Predicted gain over control in outcome units, from any library. To be evaluated, it
    must come from a model that has not seen these rows.""",
    outcomes="""outcomes : DataFrame of shape (n_units, n_arms), optional
    Predicted outcomes, control included. Needed with ``triggered_cost``.""",
    baseline="""outcomes : DataFrame of shape (n_units, n_arms), optional
    Held-out predicted outcomes, control included. They narrow the intervals. Predictions
    can be put to a ``triggered_cost`` only with them.""",
    propensity=EVALUATED_PROPENSITY,
    chances="""chances : DataFrame of shape (n_units, n_arms)
    The policy's probability of each arm, such as ``PolicyGradient.predict_proba(X)``.""",
    budget="""budget : float, optional
    The most to spend in all, control's costs included. Triggered costs count at their
    expected amount, unless ``worst_case`` is set.""",
    capacity="""capacity : dict, optional
    The most customers for each treatment named.""",
    worst_case="""worst_case : bool or float
    Keep to the budget whatever triggered costs come to. Give the most that the outcome can
    be for one customer. True will do for an outcome that is known to be 0 or 1.""",
    terms="""value : float or column name
    What one unit of outcome is worth. If it varies by customer, name a column of X.
cost : float, column name or dict, optional
    Paid for each offer made: by arm name, a number or a column of X.
triggered_cost : float, column name or dict, optional
    Paid per unit of outcome, given in the same way.""",
    customers="""customers : int, optional
    The size of the campaign that the limits are for. By default, the rows given.""",
)


@dataclass(frozen=True)
class Offers:
    """Checked predictions and prices. Each array has a row per customer and a column per arm.

    An arm that a customer may not get is a copy of control, so it is never worth choosing.
    """

    economics: Economics
    allowed: Array
    uplift: Array  # 0 for control
    spend: Array  # expected

    @property
    def gain(self) -> Array:
        """Predicted profit over control."""
        return self.economics.value * self.uplift - (self.spend - self.spend[:, :1])

    def charge(self, worst_case: bool | float, reached: float, zero_or_one: bool) -> Array:
        """What counts against a budget, given what is known of the outcome."""
        most = read_amount(1 if worst_case is True else worst_case or 0, "worst_case")
        if not most or not self.economics.triggered.any():
            return self.spend
        if not reached <= most < np.inf or (worst_case is True and not zero_or_one):
            raise ValueError(
                f"worst_case={worst_case} allows for an outcome of {most:g} a customer, but it "
                "may be more, and triggered_cost is paid on every unit. Set worst_case= to the "
                "most that it can be for one customer: 1 if it is 0 or 1. With no such cap, no "
                "budget is certain."
            )
        return _where_allowed(self.economics.spend(np.full((1, 1), most)), self.allowed)


def price_offers(
    uplift: Array, outcomes: Array | None, economics: Economics, allowed: Array
) -> Offers:
    """Put predictions of shape (n_rows, n_treatments) and (n_rows, n_arms) to their prices."""
    if not economics.triggered.any():
        spend = economics.cost
    elif outcomes is None:
        raise ValueError(
            "triggered_cost is paid on every success, not only the extra ones, so uplift alone "
            "cannot price it. Also pass outcomes=model.predict_outcomes(X)."
        )
    else:
        # A linear model can predict below zero, which must not earn a refund.
        spend = economics.spend(np.maximum(outcomes, 0))
    lift = np.zeros(allowed.shape)
    lift[:, 1:] = uplift
    return Offers(economics, allowed, lift * allowed, _where_allowed(spend, allowed))


def read_offers(
    uplift: Features,
    outcomes: Features,
    arms: Arms,
    index: pd.Index,
    economics: Economics,
    eligible: ByArm = None,
    possible: Array | None = None,
) -> Offers:
    """Match predictions to prices, by arm name and by row."""
    shared_index(uplift=pd.DataFrame(index=index), outcomes=outcomes)
    allowed = read_eligible(eligible, arms, index)
    if possible is not None:
        allowed[:, 1:] &= possible[:, 1:]
    predicted = None if outcomes is None else read_outcomes(outcomes, arms, index)
    return price_offers(read_uplift(uplift, arms, index), predicted, economics, allowed)


def _where_allowed(table: Array, allowed: Array) -> Array:
    return np.ascontiguousarray(np.where(allowed, table, table[:, :1]))


def read_budget(budget: object, priced: bool) -> float:
    """Read a budget, which needs costs to mean anything. None means no limit."""
    amount = read_amount(budget, "budget")
    if np.isfinite(amount) and not priced:
        raise ValueError(
            f"budget={budget} limits nothing, because no cost was given. Give cost= or "
            "triggered_cost=, or limit the number of offers with capacity=."
        )
    return amount


def read_amount(amount: object, name: str) -> float:
    """Read a budget or a capacity. None means no limit."""
    if amount is None:
        return np.inf
    if not isinstance(amount, int | float | np.number) or isinstance(amount, bool):
        raise ValueError(f"{name}={amount!r} is not a number. Pass a number, or None for no limit.")
    if not amount >= 0:
        raise ValueError(f"{name}={amount} will not do. Pass 0 or more, or None for no limit.")
    return float(amount)


def read_capacity(capacity: ByArm, arms: Arms) -> Array:
    """The most customers that each arm can take; infinite for an arm left out."""
    if capacity is None:
        capacity = {}
    if not hasattr(capacity, "keys"):
        raise ValueError(
            f"capacity must be given by arm name, such as {{{arms.treatments[0]!r}: 500}}."
        )
    arms.require_known(capacity.keys(), "capacity")
    if arms.control in capacity:
        raise ValueError(
            f"capacity limits the control, {arms.control!r}, which takes everyone left over. "
            "Limit treatments only."
        )
    room = np.array([read_amount(capacity.get(arm), f"capacity[{arm!r}]") for arm in arms.names])
    if np.any(room != np.floor(room)):
        raise ValueError("capacity counts customers, so give whole numbers, not shares.")
    return room


def read_customers(customers: float | None, default: int) -> float:
    """Read the size of a campaign."""
    size = default if customers is None else customers
    require_number("customers", size, 1, 10**12)
    return size
