"""What the learned policies share: input checks, prices, rewards and recommendations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mtum.arrays import picked
from mtum.docstrings import documented
from mtum.estimator import ArmEstimator
from mtum.explaining import shuffled_changes
from mtum.inputs import Economics, Experiment, FeatureEncoder, listing, read_economics
from mtum.metrics.scores import Evaluator
from mtum.nuisance.assignment import Assignment
from mtum.nuisance.correction import Correction
from mtum.nuisance.crossfit import make_folds
from mtum.nuisance.design import Design, cap_limits
from mtum.nuisance.learner import draw_seed
from mtum.nuisance.outcomes import cross_fit_outcomes
from mtum.typing import Array, ByArm, Column, Features

_FOLDS = 3


@dataclass(frozen=True)
class Training:
    """Checked training rows, and what a policy may need from them, computed on demand."""

    data: Experiment
    coded: Array
    encoder: FeatureEncoder
    economics: Economics
    allowed: Array
    seed: int

    @cached_property
    def design(self) -> Array:
        return self.encoder.expand(self.coded)

    @cached_property
    def folds(self) -> Array:
        return make_folds(self.data, _FOLDS, self.seed)

    @cached_property
    def reward(self) -> Array:
        """The net value that each row really brought."""
        return picked(self.economics.net(self.data.y[:, None]), self.data.arm)

    @cached_property
    def scores(self) -> Array:
        """Cross-fitted doubly robust scores of net value, for every row and arm."""
        design = Design.of(self.encoder, self.coded)
        outcomes = cross_fit_outcomes(design, self.data, self.folds, seed=self.seed)
        scores = self.economics.net(Evaluator(self.data, outcomes).by_arm())
        for code in range(1, len(self.data.arms)) if self.data.possible is not None else ():
            # Where an arm was compared, its rows speak for all those who may get it.
            both = self.data.comparable(code) & self.allowed[:, code]
            gain = (scores[:, code] - scores[:, 0]) * both / both[self.allowed[:, code]].mean()
            scores[:, code] = scores[:, 0] + gain
        return scores


class Scaler:
    """Standardise a design, keep wild values from dominating it, and add an intercept last."""

    def __init__(self, design: Array) -> None:
        self.limits = cap_limits(design)
        capped = np.clip(design, *self.limits)
        self.mean = capped.mean(axis=0)
        self.spread = np.where(np.ptp(capped, axis=0) > 0, capped.std(axis=0), np.inf)

    def __call__(self, design: Array) -> Array:
        standard = (np.clip(design, *self.limits) - self.mean) / self.spread
        return np.column_stack([standard, np.ones(len(design))])


class LearnedPolicy(ArmEstimator):
    """The base of estimators that learn which arm to give, for the prices they were built with.

    ``value`` and each entry of ``cost`` and ``triggered_cost`` is a number, or the name of a
    column of X if it varies by customer.
    """

    value: Column
    cost: ByArm
    triggered_cost: ByArm
    random_state: Any

    @documented()
    def recommend(self, X: Features, *, eligible: ByArm = None) -> pd.Series:
        """Choose an arm for each unit. A unit that may not get the chosen arm gets control.

        Parameters
        ----------
        {X, eligible}

        Returns
        -------
        arms : Series of arm names, on the index of X.
        """
        coded, index = self._read(X)
        return self._arms.decode(self._offers(coded, index, eligible), index)

    @documented()
    def predict(self, X: Features) -> pd.Series:
        """The same as :meth:`recommend`, under the name that pipelines and searches forward.

        Parameters
        ----------
        {X}

        Returns
        -------
        arms : Series of arm names, on the index of X.
        """
        return self.recommend(X)

    @property
    def _correction(self) -> Correction:
        return "propensity"

    def _check(self, data: Experiment) -> None:
        self._check_settings()
        super()._check(data)

    def _learn(self, coded: Array, assignment: Assignment) -> None:
        coded, data = self._corrected(coded, assignment)
        economics, allowed = self._economics(coded, data), self._reach.allowed_coded(coded)
        seed = draw_seed(self.random_state)
        self._fit(Training(data, coded, self.encoder_, economics, allowed, seed))

    def _offers(self, coded: Array, index: pd.Index, eligible: ByArm = None) -> Array:
        chosen = self._choose(coded)
        return chosen * picked(self._allowed(coded, index, eligible), chosen)

    def _reward(self, coded: Array, data: Experiment) -> Array:
        return picked(self._economics(coded, data).net(data.y[:, None]), data.arm)

    def _importance(self, coded: Array) -> Array:
        # Two indicators differ for each customer whose offer changes.
        indicators = np.eye(len(self._arms))
        changes = shuffled_changes(lambda rows: indicators[self._choose(rows)], coded)
        return changes * len(self._arms) / 2

    def _check_settings(self) -> None:
        raise NotImplementedError

    def _fit(self, training: Training) -> None:
        raise NotImplementedError

    def _choose(self, coded: Array) -> Array:
        raise NotImplementedError

    def _economics(self, coded: Array, data: Experiment) -> Economics:
        def look_up(price: ByArm) -> ByArm:
            if isinstance(price, dict):
                return {arm: look_up(entry) for arm, entry in price.items()}
            if not isinstance(price, str):
                return price
            names = self.encoder_.names
            if price not in names:
                raise ValueError(f"X has no column {price!r}. It has {listing(names)}.")
            if self.encoder_.features[names.index(price)].kind != "number":
                raise ValueError(f"column {price!r} must hold numbers to be a price. Convert it.")
            return coded[:, names.index(price)]

        costs = (
            dict.fromkeys(data.arms.treatments, cost) if isinstance(cost, str) else cost
            for cost in (self.cost, self.triggered_cost)
        )
        return read_economics(data.arms, data.index, look_up(self.value), *map(look_up, costs))
