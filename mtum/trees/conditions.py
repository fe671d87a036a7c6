"""The one wording of rules, for uplift trees and policy trees alike."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from mtum.inputs.feature import Feature
from mtum.trees.binning import Bins
from mtum.typing import Arm, Array

_MILLISECONDS_PER_DAY = 86_400_000


@dataclass(frozen=True)
class Condition:
    """Which values of one feature pass. ``str`` puts it in words.

    Attributes
    ----------
    feature : column name
    kind : {"number", "date", "boolean", "category"}
    known : bool
        Whether any value passes that is not missing.
    missing : bool
        Whether a missing value passes. A label unseen in training counts as missing.
    above, at_most : float, Timestamp in UTC, or None
        A number, date or boolean passes if ``above < value <= at_most``. None is no limit.
    labels, excluded : tuple
        The labels seen in training that pass, and those that fail.
    """

    feature: Hashable
    kind: Literal["number", "date", "boolean", "category"]
    known: bool
    missing: bool
    above: Any = None
    at_most: Any = None
    labels: tuple[Hashable, ...] = ()
    excluded: tuple[Hashable, ...] = ()
    words: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.words


@dataclass(frozen=True)
class Rule:
    """Give ``arm`` to whoever passes all the conditions, as this share of training rows did."""

    conditions: tuple[Condition, ...]
    arm: Arm
    share: float


def describe(conditions: Sequence[Condition]) -> str:
    """Several conditions in one phrase."""
    if len(conditions) == 1:
        return str(conditions[0])
    parts = map(str, conditions)
    return " and ".join(f"({part})" if part.endswith(" or missing") else part for part in parts)


def read_conditions(
    passing: dict[int, Array], features: list[Feature], bins: Bins, gaps: Array
) -> tuple[Condition, ...]:
    """Turn each feature's mask of bins into a condition.

    The words mention missing values only for the features that had ``gaps`` in training.
    """
    return tuple(_read(features[j], bins.edges[j], mask, gaps[j]) for j, mask in passing.items())


def _read(feature: Feature, edges: Array, mask: Array, has_gaps: bool) -> Condition:
    name, missing, passes = feature.name, bool(mask[0]), mask[1:]
    filled = np.flatnonzero(passes)
    kind: Any = "boolean" if feature.boolean else feature.kind
    parts: dict[str, Any] = {}
    if feature.seen is not None:
        seen = passes[feature.seen_codes]
        parts = {"labels": tuple(feature.seen[seen]), "excluded": tuple(feature.seen[~seen])}
    elif len(filled):
        above = _value(kind, edges[filled[0] - 1]) if filled[0] else None
        parts = {"above": above, "at_most": None if passes[-1] else _value(kind, edges[filled[-1]])}

    if not len(filled):
        words = f"{name} is missing"
    elif passes.all():
        words = f"{name} is not missing"
    else:
        words = _categories(feature, passes) if feature.categories else _range(name, kind, **parts)
        words += " or missing" * bool(missing and has_gaps)
    return Condition(name, kind, bool(len(filled)), missing, words=words, **parts)


def _value(kind: str, edge: float) -> Any:
    if kind == "date":
        return pd.Timestamp(round(edge * _MILLISECONDS_PER_DAY), unit="ms")
    return float(edge)


def _range(name: Hashable, kind: str, above: Any, at_most: Any) -> str:
    if kind == "boolean":
        return f"{name} is {at_most is None}"
    low, high = (str(end).removesuffix(" 00:00:00").removesuffix(".0") for end in (above, at_most))
    if above is None:
        return f"{name} <= {high}"
    return f"{name} > {low}" if at_most is None else f"{low} < {name} <= {high}"


def _categories(feature: Feature, passes: Array) -> str:
    """Name the categories that pass, or those that fail if they are fewer."""
    named = bool(2 * passes.sum() <= len(passes))
    labels = [str(feature.categories[code]) for code in np.flatnonzero(passes == named)]
    if len(labels) == 1:
        return f"{feature.name} {'is' if named else 'is not'} {labels[0]}"
    return f"{feature.name} is {'one' if named else 'none'} of {{{', '.join(labels)}}}"
