"""Write simple rules as an expression of standard SQL."""

from collections.abc import Hashable
from contextlib import suppress

import numpy as np
import pandas as pd

from mtum.inputs.feature import POOLED
from mtum.inputs.features import FeatureEncoder
from mtum.inputs.names import YES_NO, find_column
from mtum.study.findings import Facts
from mtum.study.rules import Branch, SimpleRules
from mtum.trees.conditions import Condition

_YES = ("1", "1.0", *(word for word, number in YES_NO.items() if number))
# The text that a database can compare as it stands, or once it is cast.
_PLAIN = {
    "date": r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d:\d\d(\.\d+)?(Z|\+00:00)?)?",
    "number": r" *-?\d+(\.\d+)? *",
}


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
    name, column = _name(condition.feature), facts.everyone.X[condition.feature]
    if condition.kind in _PLAIN and pd.api.types.infer_dtype(column) == "string":
        if len(odd := column[~column.str.fullmatch(_PLAIN[condition.kind], na=True)]):
            raise ValueError(
                f"The rules use {condition.feature!r}, which holds text such as {odd.iloc[0]!r} "
                f"that SQL cannot compare as a {condition.kind}. Convert it before analyze, and "
                "give it that type in the database."
            )
        name = f"CAST({name} AS FLOAT)" if condition.kind == "number" else name
    if not condition.known:
        return f"{name} IS NULL"
    if condition.kind == "category":
        test = _among(name, condition, facts)
    elif condition.above is None and condition.at_most is None:
        test = f"{name} IS NOT NULL"
    elif condition.kind == "boolean":
        test = f"{name} = {_literal(condition.at_most is None)}"
    else:
        test = _between(name, condition, column)
    return f"({test} OR {name} IS NULL)" if condition.missing else test


def _among(name: str, condition: Condition, facts: Facts) -> str:
    """Name the labels that pass, or those that fail if all others pass, in every spelling seen."""
    feature, population = condition.feature, facts.population
    assert population is not None
    others_pass = POOLED in condition.labels if feature in population.shared else condition.missing
    written, read = facts.everyone.X[feature], population.features_of(facts.everyone.X)[feature]
    with suppress(ValueError):
        written = find_column(facts.everyone.table, feature, "feature")
    named = read.isin(condition.excluded if others_pass else condition.labels)
    labels, others = (written[rows].dropna().unique().tolist() for rows in (named, ~named))
    if not labels:
        return f"{name} IS NOT NULL" if others_pass else "1 = 0"
    if all(isinstance(label, str) and label.isascii() for label in labels):
        # As in assign, stray spaces and capitals do not matter, where every database agrees.
        folded = {label.strip(" ").lower() for label in labels}
        if folded.isdisjoint(str(label).strip(" ").lower() for label in others):
            name, labels = f"LOWER(TRIM({name}))", folded
    listed = ", ".join(sorted(map(_literal, labels)))
    return f"{name} {'NOT IN' if others_pass else 'IN'} ({listed})"


def _between(name: str, condition: Condition, column: pd.Series) -> str:
    limits = {">": condition.above, "<=": condition.at_most}
    if condition.kind == "date":
        limits = {">=": _next(condition.above, column), "<": _next(condition.at_most, column)}
    return " AND ".join(f"{name} {k} {_literal(x)}" for k, x in limits.items() if x is not None)


def _next(limit: pd.Timestamp | None, column: pd.Series) -> str | None:
    """The next day or second, written as the column is, so that it compares as text too."""
    if limit is None:
        return None
    zone, first = getattr(column.dtype, "tz", None), str(column.dropna().iloc[0])
    if zone is None and not np.nansum(FeatureEncoder().fit_transform(column.to_frame()) % 1):
        return str((limit + pd.Timedelta(days=1)).date())
    moment = limit.floor("s") + pd.Timedelta(seconds=1)
    moment = moment if zone is None else moment.tz_localize("UTC").tz_convert(zone)
    return moment.isoformat("T" if "T" in first else " ")


def _name(name: Hashable) -> str:
    return '"' + str(name).replace('"', '""') + '"'


def _literal(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, int | float | np.number):
        return str(value).removesuffix(".0")
    return "'" + str(value).replace("'", "''") + "'"
