"""What `analyze` found, as plain facts. The verdict, the plan and the report are made from them."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from mtum import balance
from mtum.estimator import ArmEstimator
from mtum.inputs.names import find_name
from mtum.metrics.estimate import COLUMNS, Estimate
from mtum.metrics.heterogeneity import heterogeneity_table
from mtum.metrics.slices import segment_table
from mtum.nuisance.assignment import Assignment
from mtum.study.campaign import NO_ARM, Campaign
from mtum.study.choice import Choice
from mtum.study.drift import Population
from mtum.study.leaderboard import Leaderboard
from mtum.study.outcome_checks import MissingOutcomes
from mtum.study.terms import Terms
from mtum.typing import Arm, Array
from mtum.versioned import Versioned

_MOST_VALUES = 12
_RANGES = 4


@dataclass(frozen=True, repr=False, eq=False)
class Findings:
    """The part of a study that exists only when the data can answer."""

    board: Leaderboard
    choice: Choice
    # The best model, even if it is not followed, and its fit on all rows. None without features.
    leader: Hashable | None
    model: ArmEstimator | None
    forecast: Estimate
    edge: Estimate | None
    effects: pd.DataFrame
    gains: pd.DataFrame
    # Whether the figures bear the choice out, doubts about the design aside.
    clear: bool

    def diluted(self, share: float) -> "Findings":
        """The gains per customer, if all but this share of the customers can get no offer."""
        return replace(
            self,
            forecast=self.forecast * share,
            edge=self.edge and self.edge * share,
            effects=self.effects.assign(share=self.effects["share"] * share),
            gains=self.gains * share,
        )


@dataclass(frozen=True, repr=False, eq=False)
class Facts(Versioned):
    """Everything that a study knows."""

    # The rows that are compared, and those together with the rows of arms that cannot be.
    campaign: Campaign
    everyone: Campaign
    # False for a row of everyone that was left out, and whose like can get no offer.
    reached: Array
    terms: Terms
    # None without features.
    population: Population | None
    minimize: bool
    min_gain: float
    seed: int
    assignment: Assignment
    # Every arm of the table. The board lacks those that could not be compared with control.
    arms: tuple[Arm, ...]
    # Sentences, each a reason not to call the result clear.
    doubts: tuple[str, ...] = ()
    # Whether the groups were found, and not given.
    found_groups: bool = False
    missing: MissingOutcomes | None = None
    findings: Findings | None = None

    @property
    def reached_share(self) -> float:
        return self.everyone.share(self.reached)

    @property
    def decision(self) -> Literal["personalise", "one offer", "cannot answer"]:
        if self.findings is None:
            return "cannot answer"
        return "one offer" if self.findings.choice.model is None else "personalise"

    @property
    def evidence(self) -> Literal["clear", "unproven"]:
        return "clear" if self.findings and self.findings.clear and not self.doubts else "unproven"

    @property
    def best_offer(self) -> Arm:
        return self.terms.arms.names[self.findings.choice.best_arm] if self.findings else None

    @property
    def forecast(self) -> Estimate | None:
        return self.findings.forecast if self.findings else None

    @property
    def edge(self) -> Estimate | None:
        return self.findings.edge if self.findings else None

    @property
    def effects(self) -> pd.DataFrame:
        table = self._by_treatment(self.findings and self.findings.effects, [*COLUMNS, "share"])
        return table.fillna({"share": 0.0})

    @property
    def gains(self) -> pd.DataFrame:
        return self._by_treatment(self.findings and self.findings.gains, COLUMNS)

    @cached_property
    def heterogeneity(self) -> pd.DataFrame:
        found, table = self.findings, None
        if found and found.leader in found.board.predictions:
            table = heterogeneity_table(
                found.board.outcome_evaluator, found.board.uplift(found.leader)
            )
        return self._by_treatment(table, [*COLUMNS, "p_value"])

    @property
    def leaderboard(self) -> Leaderboard | None:
        return self.findings.board if self.findings else None

    @property
    def model(self) -> ArmEstimator | None:
        return self.findings.model if self.findings and self.decision == "personalise" else None

    @cached_property
    def balance(self) -> pd.DataFrame:
        campaign = self.campaign
        if not campaign.X.shape[1]:
            return self._by_treatment(None, ["chi2", "df", "p_value"])
        arms = (campaign.treatment, campaign.control)
        return balance.omnibus_test(campaign.X, *arms, groups=campaign.groups)

    @property
    def propensity(self) -> pd.DataFrame | pd.Series:
        return self.assignment.data.labelled_propensity()

    @property
    def corrected(self) -> bool:
        return self.assignment.data.odds_vary and self.assignment.needed != "shares"

    @property
    def left_out(self) -> pd.DataFrame:
        counts = self.campaign.left_out
        arms = [*self.arms, *[NO_ARM] * ("arm missing" in counts)]
        table = {reason: [found.get(arm, 0) for arm in arms] for reason, found in counts.items()}
        return pd.DataFrame(table, index=pd.Index(arms, name="arm"))

    def segments(self, column: Hashable) -> pd.DataFrame:
        """Estimate each treatment's effect within the segments of one column.

        Each interval stands alone: among twenty segments, expect one to miss.

        Parameters
        ----------
        column : column name
            A feature, or a column of ``adjust_for``. Numbers and dates with more than 12
            distinct values are cut into quarters.

        Returns
        -------
        effects : DataFrame
            Indexed by segment and treatment: value, se, low and high, in outcome units over
            control. They are NaN where the segment lacks either arm.
        """
        if self.findings is None:
            raise ValueError("The arms cannot be compared in any segment. See study.verdict.")
        campaign, board = self.campaign, self.findings.board
        known = dict(self.population.features_of(campaign.X).items()) if self.population else {}
        known |= {} if campaign.adjust_for is None else dict(campaign.adjust_for.items())
        if not known:
            raise ValueError(f"To see segments, list {column!r} in features or adjust_for.")
        labels = known[find_name(column, known, "column", "features and adjust_for")]
        if labels.dtype.kind in "iufmM" and labels.nunique() > _MOST_VALUES:
            edges = labels.quantile(np.linspace(0, 1, _RANGES + 1), interpolation="lower").unique()
            labels = pd.cut(labels, edges, include_lowest=True)
        table = segment_table(board.outcome_evaluator, labels)
        return in_outcome_units(table, self.minimize)

    def _by_treatment(self, table: pd.DataFrame | None, columns: list[str]) -> pd.DataFrame:
        index = pd.Index(self.arms[1:], name="treatment")
        return pd.DataFrame(np.nan, index, columns) if table is None else table.reindex(index)


def in_outcome_units(effects: pd.DataFrame, minimize: bool) -> pd.DataFrame:
    """Turn effects on the good outcome into effects on the outcome itself."""
    if not minimize:
        return effects
    return effects.assign(value=-effects["value"], low=-effects["high"], high=-effects["low"])
