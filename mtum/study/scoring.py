"""From a list of customers to their offers, and to a forecast of those offers."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from mtum.arrays import picked
from mtum.base import UpliftModel
from mtum.estimator import ArmEstimator
from mtum.inputs import UnseenCategoryWarning
from mtum.metrics.estimate import Estimate
from mtum.nuisance.overlap import Reach
from mtum.policy.allocation import choose, keeps_limits
from mtum.policy.offers import Offers, price_offers
from mtum.study.arm_columns import Crossing
from mtum.study.calibration import Calibration, calibrate
from mtum.study.choice import Choice
from mtum.study.drift import Population, Whitener
from mtum.study.findings import Facts, Findings
from mtum.study.leaderboard import BEST_SINGLE
from mtum.study.terms import Terms
from mtum.typing import Arm, Array

_ANCHOR_ROWS = 20_000


@dataclass(frozen=True)
class Scored:
    """A list of customers as a plan sees it. Tables of numbers have a column per arm."""

    X: pd.DataFrame
    places: Array
    outcomes: Array
    offers: Offers
    # Whether the experiment gave the arm to customers like this one.
    tested: Array
    # Each row's arm if nothing is limited, and the gains that decide who keeps an offer otherwise.
    chosen: Array
    priority: Array
    calibration: Calibration

    def gains(self, arm: Array) -> tuple[Array, Estimate]:
        """Each row's expected net gain from these arms, and their total."""
        return self.calibration.gains(
            self.outcomes, arm, self.chosen, self.offers.economics, self.places
        )

    def ration(self, charge: Array, order: Array, budget: float, room: Array) -> Array:
        """The best arms within the limits. Of equal customers, the earlier in ``order`` wins."""
        if keeps_limits(self.chosen, charge, budget, room):
            return self.chosen
        arm = np.empty(len(order), dtype=np.intp)
        arm[order] = choose(self.priority[order], charge[order], budget, room)
        return arm * picked(self.offers.allowed, arm)


@dataclass(frozen=True, eq=False)
class Scorer:
    """What it takes to score a new list. It holds none of the experiment's rows."""

    terms: Terms
    population: Population
    whitener: Whitener
    reach: Reach
    choice: Choice
    # The best model, which ranks customers under a limit even where one offer suits them all.
    leader: Hashable | None
    model: ArmEstimator | None
    calibration: Calibration
    crossing: Crossing
    # Every arm of the campaign. The terms lack those that could not be compared with control.
    arms: tuple[Arm, ...]
    minimize: bool
    # The largest good outcome of the experiment, which a worst case must allow for.
    highest: float
    zero_or_one: bool
    seed: int

    def score(self, table: pd.DataFrame) -> Scored:
        """Read a table's features and terms, and choose for each row."""
        X, arms, followed = self.population.features_of(table), self.terms.arms, self.choice.model
        outcomes, advice = np.tile(self.choice.means, (len(X), 1)), None
        with warnings.catch_warnings():
            # The drift check names them.
            warnings.simplefilter("ignore", UnseenCategoryWarning)
            places = self.whitener(X)
            tested = self.reach.allowed(X)
            allowed = tested & self.terms.allowed(table)
            if isinstance(self.model, UpliftModel):
                outcomes = self.model.predict_outcomes(X).to_numpy()
            elif self.model is not None and followed is not None:
                named = self.model.recommend(X, eligible=arms.frame(allowed, X.index))
                advice = arms.encode(named, "the policy")
        economics = self.terms.economics(table)
        offers = price_offers(outcomes[:, 1:] - outcomes[:, :1], outcomes, economics, allowed)
        priority = offers.gain
        if advice is not None:
            # A policy names one arm and no amount, so its offers are ranked by their forecast.
            chosen, gains = (
                advice,
                self.calibration.gains(outcomes, advice, advice, economics, places)[0],
            )
            priority = np.eye(len(arms))[advice] * (gains.clip(1e-9) * (advice > 0))[:, None]
        else:
            chosen = self.choice.single(allowed) if followed is None else priority.argmax(axis=1)
        return Scored(X, places, outcomes, offers, tested, chosen, priority, self.calibration)


def make_scorer(facts: Facts, findings: Findings) -> Scorer:
    """Calibrate the leading model on the study's held-out rows."""
    board, choice = findings.board, findings.choice
    data, predicted = board.data, board.predictions.get(findings.leader)
    population = facts.population or Population(facts.campaign.X)
    X = population.features_of(facts.campaign.X)
    whitener, measured = Whitener(population.encoder, X), board.allowed
    if data.possible is not None:
        measured = measured & data.possible & data.possible[:, :1]
    chosen = board.policies[BEST_SINGLE if choice.model is None else choice.model]
    if choice.model is None:
        # As in the study's own forecast, folds choose which offer to make, not whether to.
        chosen = np.where(chosen > 0, chosen, choice.single(board.allowed))
    calibration = calibrate(
        board.outcome_evaluator,
        np.tile(choice.means, (len(data), 1)) if predicted is None else predicted.to_numpy(),
        chosen,
        measured,
        board.folds,
        board.economics.value[:, 0],
        0 if facts.missing is None else facts.missing.down + facts.missing.up[0],
        whitener(X),
    )
    scorer = Scorer(
        terms=facts.terms,
        population=population,
        whitener=whitener,
        reach=facts.assignment.reach,
        choice=choice,
        leader=findings.leader,
        model=findings.model,
        calibration=calibration,
        crossing=facts.campaign.crossing,
        arms=facts.arms,
        minimize=facts.minimize,
        highest=float(data.y.max()),
        zero_or_one=facts.campaign.zero_or_one,
        seed=facts.seed,
    )
    # Rows are drawn by their weights, so that they stand for the customers as the forecast does.
    rows = np.arange(len(data))
    if data.weight is not None or len(data) > _ANCHOR_ROWS:
        chances = None if data.weight is None else data.weight / data.weight.sum()
        rows = np.random.default_rng(0).choice(rows, _ANCHOR_ROWS, p=chances)
    total = partial(_total, scorer.score(facts.campaign.as_list(rows)))
    known = findings.forecast * (len(rows) / facts.reached_share)
    return replace(scorer, calibration=calibration.anchored(total, known))


def _total(scored: Scored, calibration: Calibration) -> Estimate:
    return replace(scored, calibration=calibration).gains(scored.chosen)[1]
