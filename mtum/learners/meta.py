"""Meta-learners: give each row a pseudo-outcome whose mean is its uplift, then regress those."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, is_classifier

from mtum.docstrings import documented
from mtum.inputs import Experiment
from mtum.learners.direct import DirectUplift
from mtum.metrics.scores import doubly_robust_scores
from mtum.nuisance.assignment import Assignment
from mtum.nuisance.correction import Correction, inverse_weighted
from mtum.nuisance.covariates import Columns
from mtum.nuisance.crossfit import FIRST_STAGE, at_most, make_folds
from mtum.nuisance.design import design_for, take_rows
from mtum.nuisance.labels import LineThenTrees
from mtum.nuisance.learner import draw_seed, fit_mean, predict_mean
from mtum.nuisance.outcomes import OutcomesByArm, cross_fit_outcomes
from mtum.progress import progress
from mtum.typing import Arm, Array, Features, Learner

# The baseline only prices triggered costs, and needs less precision than the effects.
_BASELINE_ROWS = 200_000

_documented = documented(
    meta="""
    estimator : scikit-learn classifier or regressor, optional
        Models each arm's outcome. The default is a shrunken linear model shared by the arms,
        plus as many boosted trees as held-out rows support. The defaults give a feature of over
        40 labels a random effect for each; your own learner gets a column for each.
    effect_estimator : scikit-learn regressor, optional
        Models the uplift. It is ``estimator`` if that is a regressor; otherwise a shrunken
        linear model plus boosted trees.
    propensity_estimator : scikit-learn classifier, optional
        Models the arm, unless ``fit`` is given ``propensity``. By default the arms' shares are
        used unless the features predict the arm. New rows never need a propensity.
    cv : int
        Folds for cross-fitting. Rows of one group stay together.""",
    folds_="""
    folds_ : ndarray of shape (n_units,)
        Each training row's fold.""",
)


class _MetaLearner(DirectUplift):
    """Cross-fits outcomes and propensities. A subclass turns them into regressions."""

    def __init__(
        self,
        estimator: Learner = None,
        *,
        effect_estimator: Learner = None,
        propensity_estimator: Learner = None,
        cv: int = 3,
        control: Arm = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.effect_estimator = effect_estimator
        self.propensity_estimator = propensity_estimator
        self.cv = cv
        self.control = control
        self.random_state = random_state

    @property
    def _correction(self) -> Correction:
        return "propensity"

    def _assign(
        self, features: Columns, data: Experiment, adjust_for: Features, **options: Any
    ) -> Assignment:
        options |= {"learner": self.propensity_estimator, "cv": self.cv}
        return super()._assign(features, data, adjust_for, **options)

    def _fit_effect(
        self, design: Features, data: Experiment, outcomes: Array, code: int
    ) -> Learner:
        """Model one treatment's uplift."""
        raise NotImplementedError

    def _fit(self, coded: Array, data: Experiment) -> None:
        self._seed = draw_seed(self.random_state)
        self._effect_learner = self._choose_effect_learner()
        folds = make_folds(data, self.cv, self._seed)
        design = design_for(self.estimator, self.encoder_, coded)
        outcomes, self._control_model = self._held_out_outcomes(design, data, folds)
        self.folds_ = folds.astype(np.min_scalar_type(self.cv))

        effect_design = design_for(self._effect_learner, self.encoder_, coded)
        self._models = [
            self._fit_effect(effect_design, data, outcomes, code)
            for code in progress(range(1, len(data.arms)), "effect models")
        ]
        if self.estimator is None:
            # With its uplift taken off, every row says something about control.
            untreated = data.y.copy()
            for code, model in enumerate(self._models, 1):
                rows = np.flatnonzero(data.arm == code)
                untreated[rows] -= predict_mean(model, take_rows(effect_design, rows))
            rows = at_most(np.arange(len(data)), data, _BASELINE_ROWS, self._seed)
            self._control_model = self._regress(None, design, data, rows, untreated[rows])
        elif self._control_model is None:
            rows = np.flatnonzero(data.arm == 0)
            self._control_model = self._regress(self.estimator, design, data, rows, data.y[rows])

    def _held_out_outcomes(
        self, design: Features, data: Experiment, folds: Array
    ) -> tuple[Array, Learner]:
        """Outcomes that no row helped predict, and a full model of control if one was fitted."""
        return cross_fit_outcomes(design, data, folds, self.estimator, self._seed), None

    def _effects(self, coded: Array) -> Array:
        design = design_for(self._effect_learner, self.encoder_, coded)
        return np.array([predict_mean(model, design) for model in self._models]).T

    def _baseline(self, coded: Array) -> Array:
        return predict_mean(self._control_model, design_for(self.estimator, self.encoder_, coded))

    def _choose_effect_learner(self) -> Learner:
        if self.effect_estimator is None:
            regressor = self.estimator is not None and not is_classifier(self.estimator)
            return self.estimator if regressor else None
        if is_classifier(self.effect_estimator):
            raise ValueError(
                f"effect_estimator={self.effect_estimator!r} is a classifier, but uplift is an "
                "amount even when the outcome is binary. Use a regressor."
            )
        return self.effect_estimator

    def _regress(
        self,
        learner: Learner,
        design: Features,
        data: Experiment,
        rows: Array | None,
        target: Array,
        weight: Array | None = None,
    ) -> Learner:
        """Fit the target on these rows (None for all), with the data's weights times ``weight``."""
        if rows is not None:
            design, data = take_rows(design, rows), data.take(rows)
        if data.weight is not None:
            weight = data.weight if weight is None else weight * data.weight
        if learner is None:
            return LineThenTrees(self._seed).fit(design, target, weight, data.groups)
        return fit_mean(learner, design, target, weight, self._seed)


@_documented
class XLearner(_MetaLearner):
    """Fill in each row's missing outcome from the other arm's model, and regress the gaps.

    One regression uses the treatment's rows and one uses control's. They are blended by the
    propensity, so that the larger arm's outcome model counts for more (Künzel et al. 2019).

    Parameters
    ----------
    {meta, control, random_state}

    Attributes
    ----------
    {folds_}

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000, shares=[0.8, 0.1, 0.1])
    >>> model = mtum.XLearner(control="none").fit(data.X, data.y, treatment=data.treatment)
    >>> model.predict(data.X).shape
    (2000, 2)
    """

    def _corrected(self, coded: Array, assignment: Assignment) -> tuple[Array, Experiment]:
        coded, data = super()._corrected(coded, assignment)
        # The odds only blend two regressions, which condition on the features and nothing else.
        return coded, inverse_weighted(data) if assignment.beyond_features else data

    def _held_out_outcomes(
        self, design: Features, data: Experiment, folds: Array
    ) -> tuple[Array, Learner]:
        if self.estimator is None or data.groups is not None or data.context is not None:
            return super()._held_out_outcomes(design, data, folds)
        # A row is only read from another arm's model, which has never seen it: no folds needed.
        models = OutcomesByArm(design, data, self.estimator, self._seed, FIRST_STAGE).models
        outcomes = np.full((len(data), len(models)), np.nan)
        treated, control = np.flatnonzero(data.arm > 0), np.flatnonzero(data.arm == 0)
        for code, model in enumerate(models):
            rows = control if code else treated
            outcomes[rows, code] = predict_mean(model, take_rows(design, rows))
        return outcomes, models[0]

    def _fit_effect(
        self, design: Features, data: Experiment, outcomes: Array, code: int
    ) -> Learner:
        learner = self._effect_learner
        both = data.comparable(code)
        treated, control = (np.flatnonzero(both & (data.arm == k)) for k in (code, 0))
        gained = data.y[treated] - outcomes[treated, 0]
        missed = outcomes[control, code] - data.y[control]
        share = _share_of_pair(data, code, both)
        # A model of the share, so that new rows need no propensity.
        varies = np.ptp(share) > 1e-9
        return _Blend(
            self._regress(learner, design, data, treated, gained),
            self._regress(learner, design, data, control, missed),
            self._regress(learner, design, data, np.flatnonzero(both), share)
            if varies
            else share[0],
        )


@_documented
class RLearner(_MetaLearner):
    """Regress the residual of the outcome on the residual of the treatment.

    For each treatment with control, it regresses (Y - m) / (W - g) with weights (W - g)², where W
    marks the treatment, and m and g are the expected Y and W in that pair of arms (Nie and Wager
    2021).

    Parameters
    ----------
    {meta, control, random_state}

    Attributes
    ----------
    {folds_}

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000, outcome="money")
    >>> model = mtum.RLearner(control="none").fit(data.X, data.y, treatment=data.treatment)
    >>> model.predict(data.X).shape
    (2000, 2)
    """

    def _fit_effect(
        self, design: Features, data: Experiment, outcomes: Array, code: int
    ) -> Learner:
        rows = data.pair_rows(code)
        share = _share_of_pair(data, code, rows)
        expected = (1 - share) * outcomes[rows, 0] + share * outcomes[rows, code]
        residual = (data.arm[rows] == code) - share
        target = (data.y[rows] - expected) / residual
        return self._regress(self._effect_learner, design, data, rows, target, residual**2)


@_documented
class DRLearner(_MetaLearner):
    """Regress the difference of doubly robust scores on the features.

    The scores are right on average if either the outcome model or the propensities are
    (Kennedy 2023).

    Parameters
    ----------
    {meta, control, random_state}

    Attributes
    ----------
    {folds_}

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000, confounding=1)
    >>> model = mtum.DRLearner(control="none").fit(data.X, data.y, treatment=data.treatment)
    >>> model.predict(data.X).shape
    (2000, 2)
    """

    def _fit_effect(
        self, design: Features, data: Experiment, outcomes: Array, code: int
    ) -> Learner:
        scores = doubly_robust_scores(data, outcomes)
        target = scores[:, code] - scores[:, 0]
        rows = None if data.possible is None else np.flatnonzero(data.comparable(code))
        target = target if rows is None else target[rows]
        return self._regress(self._effect_learner, design, data, rows, target)


class _Blend(RegressorMixin, BaseEstimator):
    """The X-learner's two regressions, and the treatment's share of the pair (or its model)."""

    def __init__(self, treated: Learner, control: Learner, share: Learner | float) -> None:
        self.treated, self.control, self.share = treated, control, share

    def predict(self, design: Features) -> Array:
        share = self.share if isinstance(self.share, float) else self.share.predict(design)
        share = np.clip(share, 0, 1)
        treated, control = predict_mean(self.treated, design), predict_mean(self.control, design)
        return (1 - share) * treated + share * control


def _share_of_pair(data: Experiment, code: int, rows: Array) -> Array:
    propensity = data.propensity_by_arm()
    return propensity[rows, code] / (propensity[rows, 0] + propensity[rows, code])
