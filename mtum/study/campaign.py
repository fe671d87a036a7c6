"""From a user's table and column names to the rows that `analyze` works on."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from mtum.datasets.dataset import Dataset
from mtum.inputs import as_frame, as_numbers, listing
from mtum.inputs.counts import read_counts, refuse_counts_as_weights, refuse_summaries
from mtum.inputs.names import find_label, find_name, unify_labels
from mtum.inputs.outcome import outcome_numbers, refuse_one_and_two
from mtum.inputs.propensity import even_shares
from mtum.study.arm_columns import Crossing, read_arm_columns
from mtum.study.totals import refuse_totals
from mtum.typing import Arm, Array, ByArm, Features

NO_ARM = "(no arm)"
NO_OUTCOME = "outcome missing"
_FEWEST_EVENTS = 10

Names = Hashable | Iterable[Hashable]


@dataclass(frozen=True, repr=False, eq=False)
class Campaign(Dataset):
    """The usable rows of a table, one per customer, and counts by reason and arm of the rest."""

    # These rows as the table had them, and the columns that have been given no role.
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    unlisted: tuple[Hashable, ...] = ()
    adjust_for: pd.DataFrame | None = None
    weights: pd.Series | None = None
    propensity: pd.DataFrame | pd.Series | None = None
    crossing: Crossing = field(default_factory=Crossing)
    left_out: dict[str, dict[Arm, int]] = field(default_factory=dict)

    def without(self, rows: Array, reason: str) -> "Campaign":
        """Leave out the rows where a mask is true, and record why."""
        if not rows.any():
            return self
        counts = self.treatment[rows].astype(object).fillna(NO_ARM).value_counts().to_dict()
        return replace(self.take(~rows), left_out={**self.left_out, reason: counts})

    def listed(self, names: Iterable[Hashable]) -> "Campaign":
        """Record that these columns have a role."""
        known = {_column(self.table, name, "column").name for name in names}
        return replace(self, unlisted=tuple(name for name in self.unlisted if name not in known))

    def keeping(self, names: Iterable[Hashable]) -> "Campaign":
        """Drop all of ``table`` but these columns, so that a study holds no more than it needs."""
        kept = [_column(self.table, name, "column").name for name in names]
        return replace(self, table=self.table[list(dict.fromkeys(kept))], unlisted=())

    def share(self, rows: Array) -> float:
        """The part of the customers that the rows of a mask stand for."""
        weight = None if self.weights is None else self.weights.astype(float)
        return float(np.average(rows, weights=weight))

    @property
    def zero_or_one(self) -> bool:
        return bool(((self.y == 0) | (self.y == 1)).all())

    def good(self, minimize: bool) -> pd.Series:
        """The outcome, turned so that more is better. A 0/1 outcome stays one."""
        return float(self.zero_or_one) - self.y if minimize else self.y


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
        if roles.setdefault(found := _column(table, name, role).name, role) != role:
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
    arm_columns = {name: _column(table, name, "treatment") for name in arm_names}
    arm, control, crossing = read_arm_columns(arm_columns, control)
    y = outcome_numbers(_column(table, outcome, "outcome"), str(outcome), success=success, arm=arm)
    if success is None:
        refuse_one_and_two(y, repr(outcome))

    if weights is not None and counts is None:
        per_row = {"y": y, "treatment": arm} | ({"X": X} if X.shape[1] else {})
        refuse_counts_as_weights(_column(table, weights, "weights"), per_row)
    elif counts is None:
        refuse_totals(table.drop(columns=list(roles)), arm, y)

    campaign = Campaign(
        X,
        pd.Series(y, name=outcome),
        arm,
        control,
        groups=None if groups is None else _column(table, groups, "groups"),
        table=table,
        unlisted=tuple(name for name in table.columns if name not in roles),
        adjust_for=context if context.shape[1] else None,
        weights=None if weights is None else _column(table, weights, "weights"),
        crossing=crossing,
    )
    campaign = _usable_rows(campaign.listed([*X.columns, *context.columns]))
    return campaign if propensity is None else _with_propensity(campaign, propensity)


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
        times = read_counts(_column(table, counts, "counts"), f"counts column {counts!r}")
        refuse_summaries(_column(table, outcome, "outcome"), times)
    if weights is not None:
        name = f"weights column {weights!r}"
        times = times * (as_numbers(_column(table, weights, "weights"), name) != 0)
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


def _with_propensity(campaign: Campaign, propensity: ByArm) -> Campaign:
    table, arms = campaign.table, campaign.arms
    if isinstance(propensity, pd.Series) and len(propensity) <= len(arms):
        propensity = propensity.to_dict()
    elif isinstance(propensity, Real) and propensity not in table:
        propensity = even_shares(float(propensity), arms)
    if not isinstance(propensity, Mapping):
        column = _column(table, propensity, "propensity")
        chance = pd.Series(as_numbers(column, f"propensity column {propensity!r}"), table.index)
        if (logged := _holdout_log(campaign, chance)) is not None:
            return _with_chances(campaign.listed([propensity]), logged)
        if NO_OUTCOME in campaign.left_out and chance.max() <= 1:
            kept = campaign.treatment.map(_kept_shares(campaign)).astype(float)
            chance = (chance * kept * (1 / kept).mean()).clip(upper=1)
        return replace(campaign.listed([propensity]), propensity=chance)
    chances = pd.DataFrame(index=table.index)
    for arm, entry in campaign.crossing.by_name(propensity).items():
        if not isinstance(entry, Real):
            campaign = campaign.listed([_column(table, entry, "propensity").name])
            entry = as_numbers(_column(table, entry, "propensity"), f"propensity column {entry!r}")
        chances[find_label(arm, arms, "propensity arm", "arms")] = entry
    return _with_chances(campaign, chances)


def _holdout_log(campaign: Campaign, chance: pd.Series) -> pd.DataFrame | None:
    """Every arm's chance, if ``assign`` sent each row either its recommended arm or control."""
    if "recommended" not in campaign.unlisted:
        return None
    planned, sent = campaign.table["recommended"].astype(object), campaign.treatment.astype(object)
    held, unoffered = sent == campaign.control, planned == campaign.control
    explored = ((sent != planned) & ~held).any() or (chance[unoffered] < 0.999).any()
    if explored or not planned.isin(campaign.arms).all():
        return None
    offered = chance.mask(held, 1 - chance).mask(unoffered, 0.0)
    by_arm = {arm: offered * (planned == arm) for arm in campaign.arms[1:]}
    return pd.DataFrame({campaign.control: 1 - offered, **by_arm})


def _with_chances(campaign: Campaign, chances: pd.DataFrame) -> Campaign:
    if NO_OUTCOME in campaign.left_out:
        thinned = chances * _kept_shares(campaign)[chances.columns]
        chances = thinned.mul(chances.sum(axis=1) / thinned.sum(axis=1), axis=0)
    return replace(campaign, propensity=chances)


def _kept_shares(campaign: Campaign) -> pd.Series:
    """By arm, the share of rows that have an outcome, which thins that arm's odds."""
    kept, lost = campaign.treatment.astype(object).value_counts(), campaign.left_out[NO_OUTCOME]
    return kept / (kept + [lost.get(arm, 0) for arm in kept.index])


def _column(table: pd.DataFrame, name: Hashable, role: str) -> pd.Series:
    if not pd.api.types.is_hashable(name):
        raise ValueError(
            f"{role} must be a column's name, not {type(name).__name__}. Put the values in the "
            "table, and name that column."
        )
    return table[find_name(name, table.columns, role, "columns")]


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
        column = _column(table, name, what)
        # A store may be both a group and a stratum.
        if column.name in taken and (role, taken[column.name]) != ("adjust_for", "groups"):
            raise ValueError(
                f"{what} {name!r} is the {taken[column.name]} column. Remove it from {role}."
            )
        columns[name] = unify_labels(column)
    return pd.DataFrame(columns, index=table.index)
