"""Fitting and scoring, once, for models and policies. The assignment step applies here."""

from dataclasses import replace
from inspect import currentframe
from traceback import walk_stack
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mtum.docstrings import documented
from mtum.inputs import (
    Arms,
    Experiment,
    FeatureEncoder,
    as_frame,
    one_row_per_customer,
    read_eligible,
    read_experiment,
    shared_index,
)
from mtum.metrics.scores import Evaluator
from mtum.nuisance.assignment import Assignment, resolve_assignment
from mtum.nuisance.correction import Correction, corrected
from mtum.nuisance.covariates import Columns
from mtum.nuisance.learner import draw_seed
from mtum.nuisance.overlap import Reach
from mtum.progress import one_bar
from mtum.typing import Arm, Array, ByArm, Column, Features
from mtum.versioned import Versioned

_ROUTED = dict.fromkeys(
    ["treatment", "propensity", "adjust_for", "groups", "sample_weight", "counts"], True
)
_NO_ROUTING = (
    "score needs treatment=. In GridSearchCV or cross_validate, first call "
    "sklearn.set_config(enable_metadata_routing=True), so that scikit-learn passes it on."
)


class ArmEstimator(Versioned, BaseEstimator):
    """What models and policies share. Setting ``arms_`` marks an estimator as fitted."""

    __metadata_request__fit = _ROUTED
    __metadata_request__score = _ROUTED

    control: Arm

    @documented()
    @one_row_per_customer
    def fit(
        self,
        X: Features,
        y: Column,
        *,
        treatment: Column,
        propensity: ByArm = None,
        adjust_for: Features = None,
        groups: Column = None,
        sample_weight: Column = None,
        counts: Column = None,
    ) -> Self:
        """Learn from an experiment, or from a log of past offers.

        Without ``propensity``, the odds are the arms' shares unless some column predicts the
        arm. An arm that some kind of customer never got is never recommended to that kind.

        Parameters
        ----------
        {X, y, treatment, propensity, adjust_for, groups, sample_weight, counts}

        Returns
        -------
        self
        """
        _require_routing()
        data = self._read_experiment(X, y, treatment, propensity, groups, sample_weight)
        self._check(data)
        coded = self._begin(X, data.arms)
        features = Columns(as_frame(X), self.encoder_, coded)
        with one_bar(type(self).__name__):
            return self._finish(coded, self._assign(features, data, adjust_for))

    @documented()
    @one_row_per_customer
    def score(
        self,
        X: Features,
        y: Column,
        *,
        treatment: Column = None,
        propensity: ByArm = None,
        adjust_for: Features = None,
        groups: Column = None,
        sample_weight: Column = None,
        counts: Column = None,
    ) -> float:
        """Estimate what these held-out units would bring if they got the recommended arms.

        Parameters
        ----------
        {X, y, treatment, propensity, adjust_for, groups, sample_weight, counts}

        Returns
        -------
        value : float
            The mean outcome; for a learned policy, the mean net value at its prices.
        """
        if treatment is None:
            raise TypeError(_NO_ROUTING)
        data = self._read_experiment(X, y, treatment, propensity, groups, sample_weight)
        coded, index = self._read(X)
        policy = data.arms.encode(self._arms.decode(self._offers(coded, index)), "recommended")
        if propensity is None:
            features = Columns(as_frame(X), self.encoder_, coded)
            data = resolve_assignment(features, data, adjust_for).data
        evaluator = Evaluator(replace(data, y=self._reward(coded, data)))
        if propensity is not None or data.possible is None:
            return evaluator.value(policy).value
        return (evaluator.mean(evaluator.scores(0)) + evaluator.gain(policy)).value

    def feature_importance(self, X: Features) -> pd.Series:
        """Measure how far the estimated uplift moves when each feature is shuffled.

        A feature that raises every arm's outcome alike scores nothing. This describes the
        model: it does not show that changing the feature would change the effect.

        Parameters
        ----------
        X : array-like of shape (n_units, n_features)
            Typical customers. Up to 2,000 of them are used.

        Returns
        -------
        importance : Series by feature, largest first
            The root mean square change, in outcome units. For a learned policy, the share of
            customers whose offer changes.
        """
        sizes = self._importance(self._read(X)[0])
        importance = pd.Series(sizes, index=self.encoder_.names, name="importance")
        return importance.sort_values(ascending=False, kind="stable")

    @property
    def _correction(self) -> Correction:
        """The form in which the method takes the assignment."""
        return "outside"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "arms_")

    def _read_experiment(
        self,
        X: Features,
        y: Column,
        treatment: Column,
        propensity: ByArm,
        groups: Column,
        sample_weight: Column,
    ) -> Experiment:
        return read_experiment(
            y,
            treatment,
            control=self.control,
            propensity=propensity,
            groups=groups,
            sample_weight=sample_weight,
            X=X,
        )

    def _assign(
        self, features: Columns, data: Experiment, adjust_for: Features, **options: Any
    ) -> Assignment:
        if self._correction == "none" and data.propensity is None and adjust_for is None:
            return Assignment(data, "shares", Reach(len(data.arms)))
        seed = draw_seed(getattr(self, "random_state", 0))
        options.setdefault("model", self._correction in ("propensity", "weights"))
        return resolve_assignment(features, data, adjust_for, seed=seed, **options)

    def _fit_checked(self, encoder: FeatureEncoder, coded: Array, assignment: Assignment) -> Self:
        """Fit on input that is encoded and resolved, so that a wrapper need not repeat that."""
        self._check(assignment.data)
        self._start_fit(encoder, assignment.data.arms)
        return self._finish(coded, assignment)

    def _begin(self, X: Features, arms: Arms) -> Array:
        """Encode the training features, and forget any earlier fit."""
        encoder = FeatureEncoder()
        coded = encoder.fit_transform(X)
        self._start_fit(encoder, arms)
        return coded

    def _start_fit(self, encoder: FeatureEncoder, arms: Arms) -> None:
        # A refit that fails must not leave the old model behind a new encoding.
        for name in ("arms_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        self.encoder_, self._arms, self._reach = encoder, arms, Reach(len(arms))
        self.n_features_in_ = len(encoder.features)
        if encoder.by_name:
            self.feature_names_in_ = np.array(encoder.names, dtype=object)

    def _finish(self, coded: Array, assignment: Assignment) -> Self:
        self._reach = assignment.reach
        self._learn(coded, assignment)
        self.arms_ = list(self._arms.names)
        return self

    def _corrected(self, coded: Array, assignment: Assignment) -> tuple[Array, Experiment]:
        return corrected(coded, assignment, self._correction, type(self).__name__)

    def _read(self, X: Features) -> tuple[Array, pd.Index]:
        check_is_fitted(self)
        return self.encoder_.transform(X), shared_index(X=X)

    def _allowed(self, coded: Array, index: pd.Index, eligible: ByArm) -> Array:
        """Which arms each row may get, of shape (n_rows, n_arms)."""
        return self._reach.allowed_coded(coded) & read_eligible(eligible, self._arms, index)

    def _check(self, data: Experiment) -> None:
        """Refuse settings or data that the method cannot use, before any work is done."""
        data.require_arm_size(2, type(self).__name__)

    def _learn(self, coded: Array, assignment: Assignment) -> None:
        raise NotImplementedError

    def _offers(self, coded: Array, index: pd.Index) -> Array:
        """Each row's recommended arm code."""
        raise NotImplementedError

    def _reward(self, coded: Array, data: Experiment) -> Array:
        """What ``score`` counts."""
        return data.y

    def _importance(self, coded: Array) -> Array:
        raise NotImplementedError


def _require_routing() -> None:
    """Stop a search that will call ``score`` without the arms.

    scikit-learn turns an error in ``score`` into NaN and keeps the first candidate, but it does
    raise when every fit fails. Only the call stack shows a fit that it is part of a search.
    """
    if get_config()["enable_metadata_routing"]:
        return
    for frame, _ in walk_stack(currentframe()):
        if frame.f_code.co_name == "_fit_and_score":
            if type(frame.f_locals.get("scorer")).__name__ == "_PassthroughScorer":
                raise TypeError(_NO_ROUTING)
            return
