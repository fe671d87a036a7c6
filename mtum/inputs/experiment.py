"""An experiment's outcomes, arms, propensities, groups and weights, checked together."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mtum.arrays import mean_one, one_of_each, picked
from mtum.inputs.arms import Arms, read_arms
from mtum.inputs.columns import as_codes, as_numbers, shared_index
from mtum.inputs.outcome import read_outcome, two_levels
from mtum.inputs.propensity import (
    MIN_PROPENSITY,
    is_by_name,
    read_propensity,
    require_plausible,
)
from mtum.typing import Arm, Array, ByArm, Column, Features


@dataclass(frozen=True)
class Experiment:
    """Checked arrays with one entry per row. Optional parts are None when not given."""

    y: Array
    arm: Array
    arms: Arms
    index: pd.Index
    # Shape (n_rows, n_arms), or (n_rows,) when only the received arm's is known.
    propensity: Array | None = None
    # Codes 0 ... n_groups - 1.
    groups: Array | None = None
    weight: Array | None = None
    # Shape (n_rows, n_arms): whether rows like this one could get the arm. None if all could.
    possible: Array | None = None
    # Numeric columns, from ``adjust_for``, that outcome models may use and targeting may not.
    context: Array | None = None
    # Codes of the strata within which the odds were taken to be the arms' shares.
    strata: Array | None = None

    def __len__(self) -> int:
        return len(self.arm)

    @cached_property
    def levels(self) -> tuple[float, float] | None:
        """(failure, success) for a binary outcome, else None."""
        return two_levels(self.y)

    @property
    def binary(self) -> bool:
        return self.levels is not None

    @property
    def relative_weight(self) -> Array:
        """The weights, scaled to average 1."""
        return mean_one(self.weight, len(self))

    @cached_property
    def counts(self) -> Array:
        """Rows per arm."""
        return np.bincount(self.arm, minlength=len(self.arms))

    @cached_property
    def shares(self) -> Array:
        """Each arm's share of the rows, weighted if there are weights."""
        totals = np.bincount(self.arm, self.weight, minlength=len(self.arms))
        return totals / totals.sum()

    @cached_property
    def clustered(self) -> bool:
        """Whether there are groups, and each got one arm as a whole."""
        if self.groups is None:
            return False
        return bool(np.all(self.arm[one_of_each(self.groups)][self.groups] == self.arm))

    @cached_property
    def odds_vary(self) -> bool:
        """Whether the propensities may differ between rows."""
        if self.propensity is None or self.propensity.ndim == 1:
            return self.propensity is not None
        return bool(np.any(self.propensity != self.propensity[0]))

    def comparable(self, code: int) -> Array:
        """A mask of the rows that could have got both this arm and control."""
        if self.possible is None:
            return np.ones(len(self), dtype=bool)
        return self.possible[:, code] & self.possible[:, 0]

    def pair_rows(self, code: int) -> Array:
        """The positions of the rows that got this arm or control, and could have got either."""
        return np.flatnonzero(np.isin(self.arm, (0, code)) & self.comparable(code))

    def received_propensity(self) -> Array:
        """Each row's probability of the arm it got; the arm's share if none was given."""
        if self.propensity is None:
            return self.shares[self.arm]
        if self.propensity.ndim == 1:
            return self.propensity
        return picked(self.propensity, self.arm)

    def propensity_by_arm(self) -> Array:
        """Each row's probability of every arm; the arms' shares if none was given."""
        if self.propensity is None:
            return np.broadcast_to(self.shares, (len(self), len(self.arms)))
        if self.propensity.ndim == 1:
            raise ValueError(
                "This method needs every arm's propensity, not only the received arm's. "
                "Pass a DataFrame with a column per arm, or a dict of shares by arm."
            )
        return self.propensity

    def labelled_propensity(self) -> pd.DataFrame | pd.Series:
        """Each row's chance of every arm; a Series if only the received arm's is known."""
        if self.propensity is not None and self.propensity.ndim == 1:
            return pd.Series(self.propensity, self.index, name="propensity")
        return self.arms.frame(np.array(self.propensity_by_arm()), self.index)

    def require_arm_size(self, fewest: int, reason: str) -> None:
        """Refuse an arm with too few rows. ``reason`` names the setting, such as 'cv=5'."""
        smallest = int(self.counts.argmin())
        if self.counts[smallest] < fewest:
            name = self.arms.names[smallest]
            raise ValueError(
                f"arm {name!r} has {self.counts[smallest]} of the {fewest} rows it needs, too few "
                f"for {reason}. Merge {name!r} with a similar arm, or leave it out."
            )

    def take(self, rows: Array) -> "Experiment":
        """Keep the given rows (positions or a mask), and all the arm names."""
        return replace(
            self,
            y=self.y[rows],
            arm=self.arm[rows],
            index=self.index[rows],
            propensity=None if self.propensity is None else self.propensity[rows],
            groups=None if self.groups is None else pd.factorize(self.groups[rows])[0],
            weight=None if self.weight is None else self.weight[rows],
            possible=None if self.possible is None else self.possible[rows],
            context=None if self.context is None else self.context[rows],
            strata=None if self.strata is None else self.strata[rows],
        )


def read_experiment(
    y: Column,
    treatment: Column,
    *,
    control: Arm,
    needs_control: bool = True,
    propensity: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    **others: Features,
) -> Experiment:
    """Check and encode an experiment.

    ``others`` are further inputs, such as ``X=X``, whose rows must line up with it.
    """
    inputs = {**others, "y": y, "treatment": treatment}
    inputs |= {"groups": groups, "sample_weight": sample_weight}
    arms, arm = read_arms(treatment, control, needs_control=needs_control)
    if is_by_name(propensity, arms, len(arm)):
        inputs |= {f"propensity[{name!r}]": value for name, value in propensity.items()}
    else:
        inputs["propensity"] = propensity
    index = shared_index(**inputs)
    data = Experiment(
        y=read_outcome(y, arm=arm),
        arm=arm,
        arms=arms,
        index=index,
        propensity=None if propensity is None else read_propensity(propensity, arms, arm),
        groups=None if groups is None else read_groups(groups),
        weight=None if sample_weight is None else read_weight(sample_weight, arms, arm),
    )
    if data.propensity is None:
        return data
    require_plausible(data.propensity, arms, arm, data.groups, data.weight)
    if data.propensity.ndim == 2 and data.propensity.min() <= MIN_PROPENSITY:
        return replace(data, possible=data.propensity > MIN_PROPENSITY)
    return data


def read_groups(groups: Column, name: str = "groups") -> Array:
    """Encode group labels as 0 ... n_groups - 1."""
    codes, found = as_codes(groups, name, "Give each such row a label of its own.")
    if len(found) < 2:
        raise ValueError(f"{name} has one value only. Pass a label such as a household ID.")
    return codes


def read_weight(sample_weight: Column, arms: Arms, arm: Array) -> Array:
    """Read row weights, which must leave some weight in every arm."""
    weight = as_numbers(sample_weight, "sample_weight")
    if negative := np.count_nonzero(weight < 0):
        raise ValueError(f"sample_weight is negative in {negative:,} rows. Use 0 or more.")
    totals = np.bincount(arm, weight, minlength=len(arms))
    if totals.min() == 0:
        name = arms.names[int(totals.argmin())]
        raise ValueError(f"sample_weight is 0 for all of arm {name!r}. Leave that arm out.")
    return weight
