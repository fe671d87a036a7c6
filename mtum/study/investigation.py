"""Test the models on a campaign, choose a plan, and gather the doubts about it."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace

import numpy as np

from mtum.arrays import picked, sample_rows
from mtum.base import UpliftModel
from mtum.estimator import ArmEstimator
from mtum.learners.auto import AutoUplift
from mtum.metrics.estimate import Z_95, Estimate, estimate_table
from mtum.metrics.response import effect_table
from mtum.nuisance.crossfit import make_folds
from mtum.study.choice import Choice, best_single_offer, expected_edge, worth_personalising
from mtum.study.comparison import cross_validate
from mtum.study.findings import Facts, Findings, in_outcome_units
from mtum.study.held_out import fitted, prepared
from mtum.study.leaderboard import BEST_SINGLE, NOBODY, Leaderboard
from mtum.study.outcome_checks import MissingOutcomes
from mtum.study.trial import Trial

MOST_FOLDS = 5
_PROMISE_ROWS = 20_000
# "Make no offer" is called clear at 99%, so that with a false "it pays" errors stay under 5%.
_NO_OFFER_TRIES = 5


def count_folds(n_rows: int) -> int:
    """On a large table a model learns nearly as much from fewer rows, so fewer folds will do."""
    return MOST_FOLDS if n_rows < 15_000 else 3 if n_rows < 200_000 else 2


def investigate(
    facts: Facts,
    trial: Trial,
    models: Mapping[Hashable, ArmEstimator],
    n_jobs: int | None,
    advance: Callable[[float], object],
) -> Findings:
    """Cross-validate the models, refit the best, and choose between it and one offer."""
    data, seed = trial.data, facts.seed
    economics = facts.terms.economics(facts.campaign.table)
    folds = make_folds(data, count_folds(len(data)), seed, by_outcome=False)
    board = cross_validate(models, trial, economics, folds, n_jobs, seed, advance)
    scorer = board.outcome_evaluator
    effects = effect_table(scorer)
    untreated = scorer.mean(scorer.scores(0)).value
    choice, forecast = best_single_offer(board, untreated + np.append(0, effects["value"]))

    leader = model = edge = None
    if models:
        leader = max(models, key=lambda name: board.difference(name).value)
        model = fitted(leader, prepared(leader, models[leader], data.arms, economics, seed), trial)
        advance(1)
        edge = board.difference(leader, BEST_SINGLE)
        promised = _promised_edge(model, trial, board, choice)
        expected = expected_edge(edge, promised, shrunken=isinstance(model, AutoUplift))
        if worth_personalising(board, leader, expected, forecast, facts.min_gain):
            choice, forecast = replace(choice, model=leader), board.difference(leader, NOBODY)

    net = board.evaluator
    offers = [net.estimate(net.gain(code * each)) for code, each in enumerate(board.allowed.T)]
    gains = estimate_table(offers[1:], effects.index)
    effects = effects if "share" in effects else effects.assign(share=1.0)
    findings = Findings(board, choice, leader, model, forecast, edge, effects, gains, clear=False)
    if facts.missing is not None:
        findings = _allow_for_gaps(findings, facts.missing)
    return replace(
        findings,
        effects=in_outcome_units(findings.effects, facts.minimize),
        clear=_is_clear(findings, offers[1:], facts),
    )


def _promised_edge(
    model: ArmEstimator, trial: Trial, board: Leaderboard, choice: Choice
) -> float | None:
    """What the refitted model itself expects to add to the best single offer."""
    if not isinstance(model, UpliftModel):
        return None
    n_rows = len(trial.data)
    rows = sample_rows(n_rows, _PROMISE_ROWS)
    outcomes = np.zeros(board.allowed.shape)
    outcomes[rows] = model.predict_outcomes(trial.features.table.take(rows)).to_numpy()
    net, allowed = board.economics.net(outcomes)[rows], board.allowed[rows]
    added = np.where(allowed, net, -np.inf).max(axis=1) - picked(net, choice.single(allowed))
    return float(np.average(added, weights=board.evaluator.weigh(np.ones(n_rows))[rows]))


def _allow_for_gaps(findings: Findings, missing: MissingOutcomes) -> Findings:
    """Widen every interval, so that it holds whatever the missing outcomes were."""
    board, choice = findings.board, findings.choice
    worth = float(board.economics.value.mean())
    # A model may have sent the missing customers of any arm either way.
    anywhere = worth * float((missing.down + missing.up).sum())
    single = worth * (missing.down[choice.best_arm] + missing.up[0]) * bool(choice.best_arm)

    def widened(estimate: Estimate, slack: float) -> Estimate:
        return replace(estimate, se=estimate.se + slack / Z_95)

    return replace(
        findings,
        effects=missing.widen(findings.effects),
        gains=missing.widen(findings.gains, worth),
        forecast=widened(findings.forecast, single if choice.model is None else anywhere),
        edge=findings.edge and widened(findings.edge, anywhere),
    )


def _is_clear(findings: Findings, offers: list[Estimate], facts: Facts) -> bool:
    """Whether a plan is shown to pay, and a personalised one to beat one offer by enough."""
    choice, edge, tries = findings.choice, findings.edge, len(findings.board.models)
    if choice.model is not None and edge is not None:
        surplus = replace(edge, value=edge.value - facts.min_gain)
        return surplus.clearly_positive(tries) and findings.forecast.clearly_positive(tries)
    if choice.best_arm:
        stays_best = facts.missing is None or _stays_best(findings, facts.missing)
        pays = offers[choice.best_arm - 1].clearly_positive(len(offers))
        return pays and findings.forecast.clearly_positive() and stays_best
    lose = all((-gain).clearly_positive(_NO_OFFER_TRIES) or gain.high == 0 for gain in offers)
    return lose and bool((findings.gains["high"] <= 0).all())


def _stays_best(findings: Findings, missing: MissingOutcomes) -> bool:
    """Whether the best offer keeps its lead over the others, however the gaps are filled."""
    worth, best = findings.board.economics.value.mean(), findings.choice.best_arm
    gains = np.append(0, findings.gains["value"])
    rivals = np.delete(gains + worth * missing.up, best)
    return bool(gains[best] - worth * missing.down[best] > rivals.max())
