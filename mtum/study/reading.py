"""From a user's table and column names to a campaign."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mtum.inputs import as_frame, as_numbers, listing
from mtum.inputs.counts import read_counts, refuse_counts_as_weights, refuse_summaries
from mtum.inputs.names import find_column, find_label, unify_labels
from mtum.inputs.outcome import outcome_numbers, refuse_one_and_two
from mtum.study.arm_columns import read_arm_columns
from mtum.study.campaign import NO_OUTCOME, Campaign
from mtum.study.odds import with_propensity
from mtum.study.totals import refuse_totals
from mtum.typing import Arm, ByArm, Features

_FEWEST_EVENTS = 10

Names = Hashable | Iterable[Hashable]


def read_campaign(
    table: Features,
    treatment: Names,
    control: Arm,
    outcome: Hashable,
    features: Names,
    *,
    success: Any = None,
    adjust_for: Names = None,
    propensity: ByArm = None,
    groups: Hashable = None,
    weights: Hashable = None,
    counts: Hashable = None,
) -> Campaign:
    """Find the named columns however they are typed, and set aside rows that cannot be used."""
    table = _one_row_per_customer(read_frame(table), outcome, counts, weights)
    single = {"outcome": outcome, "groups": groups, "weights": weights, "counts": counts}
    arm_names = _names(treatment, table)
    named = [("treatment", name) for name in arm_names]
    named += [(role, name) for role, name in single.items() if name is not None]
    roles: dict[Hashable, str] = {}
    for role, name in named:
        if roles.setdefault(found := find_column(table, name, role).name, role) != role:
            raise ValueError(f"{roles[found]} and {role} must name different columns.")
    if features is None:
        raise ValueError(
            "features is required. No test can tell which columns were measured after the offer "
            "went out, and one that was makes every result wrong. List those known beforehand, "
            f"from: {listing([name for name in table.columns if name not in roles], 100)}. "
            "For average effects only, pass features=[]."
        )
    X = _columns(table, features, "features", roles)
    context = _columns(table, adjust_for, "adjust_for", roles)
    arm_columns = {name: find_column(table, name, "treatment") for name in arm_names}
    arm, control, crossing = read_arm_columns(arm_columns, control)
    y = outcome_numbers(
        find_column(table, outcome, "outcome"), str(outcome), success=success, arm=arm
    )
    if success is None:
        refuse_one_and_two(y, repr(outcome))

    if weights is not None and counts is None:
        per_row = {"y": y, "treatment": arm} | ({"X": X} if X.shape[1] else {})
        refuse_counts_as_weights(find_column(table, weights, "weights"), per_row)
    elif counts is None:
        refuse_totals(table.drop(columns=list(roles)), arm, y)

    campaign = Campaign(
        X,
        pd.Series(y, name=outcome),
        arm,
        control,
        groups=None if groups is None else find_column(table, groups, "groups"),
        table=table,
        unlisted=tuple(name for name in table.columns if name not in roles),
        adjust_for=context if context.shape[1] else None,
        weights=None if weights is None else find_column(table, weights, "weights"),
        crossing=crossing,
    )
    campaign = _usable_rows(campaign.listed([*X.columns, *context.columns]))
    return campaign if propensity is None else with_propensity(campaign, propensity)


def read_frame(table: Features) -> pd.DataFrame:
    """Require a table with named columns."""
    if not hasattr(table, "columns"):
        raise TypeError(
            f"table must be a DataFrame, not {type(table).__name__}. "
            "For a file, pass mtum.read_table(path)."
        )
    return as_frame(table, "table")


def _one_row_per_customer(
    table: pd.DataFrame, outcome: Hashable, counts: Hashable, weights: Hashable
) -> pd.DataFrame:
    """Repeat each row by its count, and drop those of weight zero."""
    times = np.ones(len(table), dtype=np.intp)
    if counts is not None:
        times = read_counts(find_column(table, counts, "counts"), f"counts column {counts!r}")
        refuse_summaries(find_column(table, outcome, "outcome"), times)
    if weights is not None:
        name = f"weights column {weights!r}"
        times = times * (as_numbers(find_column(table, weights, "weights"), name) != 0)
    if (times != 1).any():
        table = table.take(np.repeat(np.arange(len(table)), times))
    if not len(table):
        raise ValueError("table has no customers. Check the filter or file that produced it.")
    return table.reset_index(drop=True)


def _usable_rows(campaign: Campaign) -> Campaign:
    campaign = campaign.without(campaign.treatment.isna().to_numpy(), "arm missing")
    if campaign.treatment.dtype.kind == "f" and not (campaign.treatment % 1).any():
        # A blank cell turns a column of whole numbers into floats.
        whole = campaign.treatment.astype(int)
        control = find_label(campaign.control, whole.unique().tolist(), "control", "arms found")
        campaign = replace(campaign, treatment=whole, control=control)
    arms, outcome = campaign.arms, campaign.y.name
    _refuse_blanks_for_zeros(campaign.y)
    campaign = campaign.without(~np.isfinite(campaign.y.to_numpy()), NO_OUTCOME)
    kept = set(campaign.treatment.unique())
    if lost := [name for name in arms if name not in kept]:
        raise ValueError(
            f"{outcome!r} is missing in every row of {listing(lost)}. If a blank means "
            "no response, fill it with 0; otherwise leave that arm out."
        )
    if (unusual := len(campaign) - campaign.y.value_counts().iloc[0]) < _FEWEST_EVENTS:
        raise ValueError(
            f"{outcome!r} has the same value in all but {unusual} of the {len(campaign):,} usable "
            f"rows, and {_FEWEST_EVENTS} are needed. Check the column and success=, fill blanks "
            "that mean no response with 0, or choose an outcome that happens more often."
        )
    return campaign


def _refuse_blanks_for_zeros(y: pd.Series) -> None:
    """Leaving out everyone who did not respond would compare buyers with buyers."""
    blank = y.isna().mean()
    if blank > 0.5 or (blank > 0.2 and not (y == 0).any()):
        raise ValueError(
            f"{y.name!r} is missing in {blank:.0%} of the rows. If a blank or a dash means no "
            "response, fill it with 0. If those outcomes are truly unknown, drop the rows first."
        )


def _names(names: Any, table: pd.DataFrame) -> list[Hashable]:
    if isinstance(names, pd.Series) and len(names) == len(table):
        return [names]
    one = not pd.api.types.is_list_like(names) or (isinstance(names, tuple) and names in table)
    return [] if names is None else [names] if one else list(names)


def _columns(
    table: pd.DataFrame, names: Names, role: str, taken: dict[Hashable, str]
) -> pd.DataFrame:
    what, columns = role.replace("features", "feature"), {}
    for name in _names(names, table):
        column = find_column(table, name, what)
        # A store may be both a group and a stratum.
        if column.name in taken and (role, taken[column.name]) != ("adjust_for", "groups"):
            raise ValueError(
                f"{what} {name!r} is the {taken[column.name]} column. Remove it from {role}."
            )
        columns[name] = unify_labels(column)
    return pd.DataFrame(columns, index=table.index)
