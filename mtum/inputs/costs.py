"""What an outcome is worth, what each arm costs, and who may get it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from mtum.inputs.arms import MAX_ARMS, Arms
from mtum.inputs.columns import as_codes, as_numbers, as_pandas, listing, shared_index
from mtum.inputs.experiment import Experiment
from mtum.inputs.names import as_number
from mtum.typing import Array, ByArm, Column

_CHANCE = 1e-9


@dataclass(frozen=True)
class Economics:
    """Values and costs. Each array has one row, or a row per unit, and broadcasts."""

    value: Array  # (1 or n_rows, 1)
    cost: Array  # (1 or n_rows, n_arms), always paid
    triggered: Array  # (1 or n_rows, n_arms), paid per unit of outcome

    def spend(self, outcomes: Array) -> Array:
        """Cost of each arm, from outcomes of shape (n_rows, n_arms)."""
        return self.cost + self.triggered * outcomes

    def net(self, outcomes: Array) -> Array:
        """Net value of each arm, from outcomes of shape (n_rows, n_arms)."""
        return self.value * outcomes - self.spend(outcomes)

    def require_known_beforehand(self, data: Experiment) -> None:
        """Refuse columns of what was really paid or earned, which price the other arms at 0."""
        costs = {"cost": self.cost, "triggered_cost": self.triggered}
        for role, table in costs.items():
            for code, arm in enumerate(data.arms.treatments, start=1) if len(table) > 1 else ():
                rows = data.pair_rows(code)
                if _zero_throughout(table[rows, code], data.arm[rows] == 0):
                    raise ValueError(
                        f"{role}[{arm!r}] is 0 for everyone who got {data.arms.control!r}, so it "
                        f"looks like what was paid. It must say what {arm!r} would cost for each "
                        "customer, whatever they got. Fill it in for all rows, or give a number."
                    )
        for role, table in {"value": self.value, **costs}.items():
            for level in data.levels or (0,) if len(table) > 1 else ():
                if any(_zero_throughout(column, data.y == level) for column in table.T):
                    raise ValueError(
                        f"{role} is 0 for everyone with one outcome, so it looks like an amount "
                        "recorded afterwards. It must be known beforehand for each customer. Fill "
                        "it in for all rows, give a number, or use the amount as the outcome."
                    )


def read_economics(
    arms: Arms,
    index: pd.Index,
    value: Column = 1,
    cost: ByArm = None,
    triggered_cost: ByArm = None,
) -> Economics:
    """Match values and costs to arms by name, and to rows by position.

    A cost is one number for every treatment, or a mapping or DataFrame keyed by arm whose
    entries are numbers or columns. Control may be left out, and then costs nothing.
    """
    return Economics(
        _per_row(value, index, "value")[:, None],
        _per_arm(cost, arms, index, "cost"),
        _per_arm(triggered_cost, arms, index, "triggered_cost"),
    )


def read_eligible(eligible: ByArm, arms: Arms, index: pd.Index) -> Array:
    """Whether each row may get each arm, of shape (n_rows, n_arms).

    ``eligible`` is a mapping or DataFrame keyed by arm, whose entries are yes/no columns or one
    answer for all rows. Arms left out are open to everyone, and so is control.
    """
    allowed = np.ones((len(index), len(arms)), dtype=bool)
    if eligible is None:
        return allowed
    eligible = as_pandas(eligible)
    if not hasattr(eligible, "keys") or isinstance(eligible, pd.Series):
        raise ValueError(
            f"eligible must be given by arm name, such as {{{arms.treatments[0]!r}: opted_in}}. "
            f"The arms are {listing(arms.names, MAX_ARMS)}."
        )
    arms.require_known(eligible.keys(), "eligible")
    for arm, column in eligible.items():
        allowed[:, arms.names.index(arm)] = _yes_or_no(column, index, f"eligible[{arm!r}]")
    if not allowed[:, 0].all():
        raise ValueError(
            f"eligible rules out the control, {arms.control!r}, which takes everyone left over. "
            "Limit treatments only."
        )
    return allowed


def _zero_throughout(amounts: Array, rows: Array) -> bool:
    """Whether these rows all hold 0, and too few others do for that to be chance."""
    if not rows.any() or amounts[rows].any():
        return False
    zeros = np.count_nonzero(amounts == 0)
    return bool(hypergeom.pmf(rows.sum(), len(rows), zeros, rows.sum()) < _CHANCE)


def _yes_or_no(values: Column, index: pd.Index, name: str) -> Array:
    shared_index(**{"the data": pd.DataFrame(index=index), name: values})
    remedy = "Say yes or no for each, as with fillna(False)."
    codes, labels = as_codes([values] if np.isscalar(values) else values, name, remedy)
    if unread := [label for label in labels if as_number(label) not in (0, 1)]:
        raise ValueError(
            f"{name} holds {listing(unread, 5)}, which is neither yes nor no. Pass a column of "
            "True and False, 1 and 0, or yes and no."
        )
    return np.array([as_number(label) == 1 for label in labels], dtype=bool)[codes]


def _per_row(values: Column, index: pd.Index, name: str) -> Array:
    if np.isscalar(values):
        return as_numbers([values], name)
    numbers = as_numbers(values, name)
    shared_index(**{"the data": pd.DataFrame(index=index), name: values})
    return numbers


def _per_arm(costs: ByArm, arms: Arms, index: pd.Index, name: str) -> Array:
    costs = as_pandas(costs)
    if costs is None or np.isscalar(costs):
        costs = dict.fromkeys(arms.treatments, costs or 0.0)
    if not hasattr(costs, "keys"):
        raise ValueError(
            f"{name} must be given by arm name, such as {{{arms.treatments[0]!r}: 0.5, ...}}. "
            f"The arms are {listing(arms.names, MAX_ARMS)}."
        )
    arms.require_known(costs.keys(), name)
    if uncosted := [arm for arm in arms.treatments if arm not in costs]:
        raise ValueError(
            f"{name} has no entry for {listing(uncosted)}. The arms are "
            f"{listing(arms.names, MAX_ARMS)}: give one for each treatment, 0 if it is free."
        )
    columns = [_per_row(costs.get(arm, 0.0), index, f"{name}[{arm!r}]") for arm in arms.names]
    for arm, column in zip(arms.names, columns, strict=True):
        if np.any(column < 0):
            raise ValueError(f"{name}[{arm!r}] is negative. Give costs as positive amounts.")
    return np.column_stack(np.broadcast_arrays(*columns))
