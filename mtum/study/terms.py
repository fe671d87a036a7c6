"""The terms of a campaign, as numbers or column names, to be read from any table of customers."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import pandas as pd

from mtum.inputs import Arms, Economics, as_numbers, listing, read_economics, read_eligible
from mtum.inputs.names import find_column, find_label
from mtum.typing import Arm, Array, ByArm

# A number, or the name of the column that holds one for each customer.
Term = float | str


@dataclass(frozen=True)
class Terms:
    """What an outcome is worth, what each arm costs, and who may get it. It holds no rows."""

    arms: Arms
    value: Term = 1
    cost: dict[Arm, Term] | None = None
    triggered_cost: dict[Arm, Term] | None = None
    eligible: dict[Arm, Term] | None = None

    @property
    def columns(self) -> list[Hashable]:
        """The columns that a table needs for these terms."""
        by_arm = (self.cost, self.triggered_cost, self.eligible)
        entries = [self.value, *(term for terms in by_arm if terms for term in terms.values())]
        return list(dict.fromkeys(term for term in entries if isinstance(term, str)))

    @property
    def priced(self) -> bool:
        """Whether any cost was given."""
        return self.cost is not None or self.triggered_cost is not None

    @property
    def in_money(self) -> bool:
        """Whether gains are counted in money, and not in units of the outcome."""
        return self.priced or self.value != 1

    def only(self, arms: Arms) -> "Terms":
        """The terms of some of the arms."""
        cost, triggered, eligible = (
            terms and {arm: term for arm, term in terms.items() if arm in arms.names}
            for terms in (self.cost, self.triggered_cost, self.eligible)
        )
        return replace(self, arms=arms, cost=cost, triggered_cost=triggered, eligible=eligible)

    def economics(self, table: pd.DataFrame) -> Economics:
        """The values and costs of these rows."""
        roles = ("value", "cost", "triggered_cost")
        prices = {role: _look_up(getattr(self, role), table, role) for role in roles}
        return read_economics(self.arms, table.index, **prices)

    def allowed(self, table: pd.DataFrame) -> Array:
        """Whether each row may get each arm, of shape (n_rows, n_arms)."""
        return read_eligible(_look_up(self.eligible, table, "eligible"), self.arms, table.index)


def read_terms(
    table: pd.DataFrame,
    arms: Arms,
    value: Term = 1,
    cost: ByArm = None,
    triggered_cost: ByArm = None,
    eligible: ByArm = None,
) -> Terms:
    """Spell the arms as the table does, and check that its rows can be priced."""
    if not isinstance(_term(value, "value"), str) and not float(value) > 0:
        raise ValueError(
            f"value={value!r} must be a positive number. For an outcome that is bad, such as "
            "churn, pass minimize=True and what avoiding one is worth."
        )
    terms = Terms(
        arms,
        value,
        _by_arm(cost, arms, "cost"),
        _by_arm(triggered_cost, arms, "triggered_cost"),
        _by_arm(eligible, arms, "eligible"),
    )
    terms.economics(table)
    terms.allowed(table)
    return terms


def _by_arm(terms: ByArm, arms: Arms, role: str) -> dict[Arm, Term] | None:
    """Key the entries by arm. A single number or column name stands for every treatment."""
    if terms is None:
        return None
    if not hasattr(terms, "items") or (isinstance(terms, pd.Series) and len(terms) > len(arms)):
        return dict.fromkeys(arms.treatments, _term(terms, role))
    return {
        find_label(arm, arms.names, f"{role} arm", "arms"): _term(term, f"{role}[{arm!r}]")
        for arm, term in terms.items()
    }


def _term(term: Any, role: str) -> Any:
    if not isinstance(term, str | Real):
        raise ValueError(
            f"{role} must be a number or a column's name, not {type(term).__name__}, so that it "
            "can be read from new lists too. Put the values in the table, and name that column."
        )
    return term


def _look_up(term: Any, table: pd.DataFrame, role: str) -> Any:
    if isinstance(term, dict):
        return {arm: _look_up(entry, table, role) for arm, entry in term.items()}
    if not isinstance(term, str):
        return term
    column = find_column(table, term, f"{role} column", "table's columns")
    if role == "eligible":
        return column.array
    return as_numbers(column, f"{role} column {listing([term])}")
