"""A few printable rules that come close to a study's plan, and what they earn on held-out rows."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mtum.arrays import picked, sample_rows
from mtum.inputs import UnseenCategoryWarning
from mtum.metrics.estimate import Estimate
from mtum.nuisance.covariates import Columns
from mtum.policy.tree import PolicyTree
from mtum.study.campaign import Campaign
from mtum.study.drift import FEWEST_CUSTOMERS
from mtum.study.findings import Facts, Findings
from mtum.study.leaderboard import BEST_SINGLE
from mtum.study.scoring import Scored, Scorer
from mtum.study.single import first_allowed
from mtum.study.terms import Terms
from mtum.trees.conditions import Condition
from mtum.typing import Arm, Array

_MOST_ROWS = 20_000
_MOST_FEATURES = 20
_SMALLEST_SHARE = 0.05


@dataclass(frozen=True)
class Branch:
    """Whoever passes the conditions gets the first of the arms that they are eligible for."""

    conditions: tuple[Condition, ...]
    arms: tuple[Arm, ...]
    share: float


@dataclass(frozen=True)
class SimpleRules:
    """Exclusive and exhaustive branches, and their held-out gain per customer over control."""

    branches: tuple[Branch, ...]
    gain: Estimate
    # The arm codes that they give to the study's rows.
    given: Array


def past_rows(campaign: Campaign, seed: int) -> tuple[pd.DataFrame, Array]:
    """A campaign's rows as a list to be scored, or a sample of them, and their positions."""
    rows = np.sort(sample_rows(len(campaign), _MOST_ROWS, seed))
    return campaign.as_list(rows), rows


def simple_rules(facts: Facts, findings: Findings, scorer: Scorer) -> SimpleRules:
    """Fit a shallow tree to what the plan expects of each arm.

    Rules that are the plan have its forecast. Otherwise each fold gets a tree of its own, fitted
    to what the other folds' model expects. No outcome of that fold plays a part.
    """
    board, choice, terms = findings.board, findings.choice, facts.terms
    table, rows = past_rows(facts.campaign, facts.seed)
    scored = scorer.score(table)
    X = scorer.population.features_of(facts.campaign.X)
    eligible, tested = terms.allowed(facts.campaign.table), scorer.reach.allowed(X)
    weight = board.evaluator.weigh(np.ones(len(X)))

    def fit(gain: Array, at: Array) -> "_Tree":
        part, tables = X.iloc[at], [gain, eligible[at], tested[at], weight[at]]
        if not facts.reached.all():
            # The rules must pass over these customers, though they are not among the rows.
            others = facts.everyone.X[~facts.reached].sample(frac=len(at) / len(X), random_state=0)
            part = pd.concat([part, scorer.population.features_of(others)], ignore_index=True)
            everyone = np.ones((len(others), len(terms.arms)), dtype=bool)
            only_control = everyone & (np.arange(len(terms.arms)) == 0)
            more = (0.0 * everyone, everyone, only_control, np.full(len(others), weight.mean()))
            tables = [np.concatenate(pair) for pair in zip(tables, more, strict=True)]
        gain, open_to, tried, mass = tables
        return _Tree(part, gain, open_to, tried, mass, terms)

    predicted = board.predictions.get(choice.model)
    tree = fit(_expected_gain(scored, findings, predicted is not None), rows)
    held_out = given = tree.recommend(X, eligible)
    if np.array_equal(given[rows], scored.chosen):
        return SimpleRules(tree.branches, findings.forecast, given)
    if choice.model is not None:
        gain = _marked(board.policies[choice.model], len(terms.arms))
        if predicted is not None:
            gain = board.economics.net(predicted.to_numpy())
        held_out = np.empty_like(given)
        for fold in range(board.folds.max() + 1):
            own = np.flatnonzero(board.folds == fold)
            sample = own[:: -(-len(own) // _MOST_ROWS)]
            held_out[own] = fit(gain[sample], sample).recommend(X.iloc[own], eligible[own])
    # The rules copy the plan, and so share the luck behind its choices.
    gained = board.evaluator.gain(held_out * picked(tested, held_out))
    earned = board._estimate(gained, BEST_SINGLE if choice.model is None else choice.model)
    return SimpleRules(tree.branches, earned * facts.reached_share, given)


def _expected_gain(scored: Scored, findings: Findings, predicts: bool) -> Array:
    if findings.choice.model is None:
        return np.broadcast_to(-1.0 * np.argsort(findings.choice.order), scored.priority.shape)
    return scored.priority if predicts else _marked(scored.chosen, scored.priority.shape[1])


def _marked(arm: Array, n_arms: int) -> Array:
    return np.eye(n_arms)[arm]


class _Tree:
    """A policy tree whose leaves rank the arms, for customers who may not get the first."""

    def __init__(
        self,
        X: pd.DataFrame,
        gain: Array,
        eligible: Array,
        tested: Array,
        weight: Array,
        terms: Terms,
    ) -> None:
        arms = terms.arms
        gain = (gain - gain[:, :1]) * eligible * weight[:, None]
        # One customer sent an arm that was never tried on their like outweighs every gain.
        gain = np.where(tested | ~eligible, gain, -1 - np.abs(gain).sum())
        self.tree = None
        leaves: list[tuple] = [()]
        X = X.select_dtypes(exclude="timedelta")
        if X.shape[1] and np.ptp(gain.argmax(axis=1)):
            self.columns = _most_telling(X, gain)
            self.tree = PolicyTree(
                control=arms.control,
                max_depth=2 if tested.all() else 3,
                min_samples_leaf=max(FEWEST_CUSTOMERS, int(_SMALLEST_SHARE * len(X))),
                max_bins=16,
            ).fit_scores(X[self.columns], arms.frame(gain, X.index))
            leaves = [rule.conditions for rule in self.tree.leaves_]
        leaf, counted = self._leaves(X), eligible * weight[:, None]
        totals, sizes = (
            np.array([x[leaf == k].sum(0) for k in range(len(leaves))]) for x in (gain, counted)
        )
        self.orders = np.argsort(-totals / sizes.clip(1e-300), kind="stable")
        open_to_all = np.array([arm not in (terms.eligible or ()) for arm in arms.names])
        open_to_all[0] = True
        chains = [order[: 1 + open_to_all[order].argmax()] for order in self.orders]
        if len({tuple(chain) for chain in chains}) == 1:
            leaves, chains, sizes = [()], chains[:1], sizes.sum(axis=0, keepdims=True)
        self.branches = tuple(
            Branch(conditions, tuple(arms.names[code] for code in chain), size / weight.sum())
            for conditions, chain, size in zip(leaves, chains, sizes[:, 0], strict=True)
        )

    def recommend(self, X: pd.DataFrame, eligible: Array) -> Array:
        return first_allowed(self.orders[self._leaves(X)], eligible)

    def _leaves(self, X: pd.DataFrame) -> Array:
        if self.tree is None:
            return np.zeros(len(X), dtype=np.intp)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UnseenCategoryWarning)
            return self.tree.apply(X[self.columns]).to_numpy()


def _most_telling(X: pd.DataFrame, gain: Array) -> list[Hashable]:
    """The columns most correlated with which arm is best. The search visits every pair."""
    if X.shape[1] <= _MOST_FEATURES:
        return list(X.columns)
    columns = Columns.read(X)
    design, best = columns.design, _marked(gain.argmax(axis=1), gain.shape[1])
    link = np.abs(design.T @ (best - best.mean(axis=0))).max(axis=1) / (design.std(axis=0) + 1e-9)
    owners = [columns.encoder.names[j] for j, _ in columns.encoder.design_columns]
    strongest = dict.fromkeys(owners[at] for at in np.argsort(-link))
    return list(strongest)[:_MOST_FEATURES]
