"""Read the odds that `analyze` is given: as shares, as columns, or as a log from `assign`."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real

import pandas as pd

from mtum.inputs import as_numbers
from mtum.inputs.names import find_column, find_label
from mtum.inputs.propensity import even_shares
from mtum.study.campaign import NO_OUTCOME, Campaign
from mtum.typing import ByArm


def with_propensity(campaign: Campaign, propensity: ByArm) -> Campaign:
    """Add the odds, as they are among the rows that have an outcome."""
    table, arms = campaign.table, campaign.arms
    if isinstance(propensity, pd.Series) and len(propensity) <= len(arms):
        propensity = propensity.to_dict()
    elif isinstance(propensity, Real) and propensity not in table:
        propensity = even_shares(float(propensity), arms)
    if not isinstance(propensity, Mapping):
        column = find_column(table, propensity, "propensity")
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
            campaign = campaign.listed([find_column(table, entry, "propensity").name])
            entry = as_numbers(
                find_column(table, entry, "propensity"), f"propensity column {entry!r}"
            )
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
