"""Write simple rules as an expression of standard SQL."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from mtum.inputs.feature import POOLED
from mtum.inputs.features import FeatureEncoder
from mtum.inputs.names import YES_NO
from mtum.study.findings import Facts
from mtum.study.rules import Branch, SimpleRules
from mtum.trees.conditions import Condition

_YES = ("1", "1.0", *(word for word, number in YES_NO.items() if number))
_DAY = pd.Timedelta(days=1)


def to_sql(rules: SimpleRules, facts: Facts) -> str:
    """A CASE expression that gives each customer's arm, under a comment with its gain."""
    lines = [f"/* Held-out gain per customer over control: {rules.gain} */", "CASE"]
    for branch in rules.branches:
        tests = [_condition(condition, facts) for condition in branch.conditions]
        lines += _offers(branch, tests, facts)
    return "\n".join([*lines, f"  ELSE {_literal(facts.terms.arms.control)}", "END"])


def _offers(branch: Branch, tests: list[str], facts: Facts) -> list[str]:
    lines = []
    for arm in branch.arms:
        needed, column = list(tests), (facts.terms.eligible or {}).get(arm, True)
        if isinstance(column, str):
            text = f"LOWER(TRIM(CAST({_name(column)} AS VARCHAR(16))))"
            needed.append(f"{text} IN ({', '.join(map(_literal, _YES))})")
        if column:
            lines.append(f"  WHEN {' AND '.join(needed) or '1 = 1'} THEN {_literal(arm)}")
    return lines


def _condition(condition: Condition, facts: Facts) -> str:
    name = _name(condition.feature)
    if not condition.known:
        test = None
    elif condition.kind == "category":
        pooled = facts.population is not None and condition.feature in facts.population.shared
        test = _among(
            name, condition, POOLED in condition.labels if pooled else condition.missing, pooled
        )
    elif condition.above is None and condition.at_most is None:
        test = f"{name} IS NOT NULL"
    elif condition.kind == "boolean":
        test = f"{name} = {_literal(condition.at_most is None)}"
    else:
        test = _between(name, condition, facts.campaign.X[condition.feature])
    if test is None:
        return f"{name} IS NULL"
    return f"({test} OR {name} IS NULL)" if condition.missing else test


def _among(name: str, condition: Condition, others_pass: bool, pooled: bool) -> str:
    """Name the labels that pass, or those that fail if all others pass."""
    everything = [*condition.labels, *condition.excluded]
    named = condition.excluded if others_pass else condition.labels
    labels = [label for label in named if not (pooled and label == POOLED)]
    if not labels:
        return f"{name} IS NOT NULL" if others_pass else "1 = 0"
    if all(isinstance(label, str) for label in everything):
        # As in assign, stray spaces and capitals do not matter, where every database agrees.
        folded = {str(label).strip().lower() for label in everything}
        if len(folded) == len(everything) and all(str(label).isascii() for label in labels):
            name, labels = f"LOWER(TRIM({name}))", [str(label).strip().lower() for label in labels]
    return f"{name} {'NOT IN' if others_pass else 'IN'} ({', '.join(map(_literal, labels))})"


def _between(name: str, condition: Condition, column: pd.Series) -> str:
    limits = {">": condition.above, "<=": condition.at_most}
    limits = {sign: limit for sign, limit in limits.items() if limit is not None}
    if condition.kind == "date" and _whole_days(column):
        # Before the next day means the same whether or not a database keeps the time as text.
        signs = {">": ">=", "<=": "<"}
        limits = {signs[sign]: (limit + _DAY).date() for sign, limit in limits.items()}
    return " AND ".join(f"{name} {sign} {_literal(limit)}" for sign, limit in limits.items())


def _whole_days(column: pd.Series) -> bool:
    days = FeatureEncoder().fit_transform(column.to_frame())
    return not np.nansum(days % 1)


def _name(name: Hashable) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def _literal(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float | np.number):
        return str(value).removesuffix(".0")
    return "'" + str(value).replace("'", "''") + "'"
