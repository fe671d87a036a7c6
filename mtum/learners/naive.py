"""The naive uplift approach: a two-arm uplift model for each treatment."""

from dataclasses import replace

import numpy as np

from mtum.base import UpliftModel
from mtum.docstrings import documented
from mtum.inputs import Arms, Experiment
from mtum.learners.direct import DirectUplift
from mtum.nuisance.assignment import Assignment
from mtum.nuisance.correction import Correction, require_comparisons
from mtum.nuisance.learner import draw_seed, seeded_clone
from mtum.nuisance.overlap import Reach
from mtum.progress import progress
from mtum.trees.forest import UpliftForest
from mtum.typing import Arm, Array


@documented()
class NaiveUplift(DirectUplift):
    """Fit an uplift model on each treatment together with all the control rows (NUA).

    Each model has its own view of control. ``predict_outcomes`` adds the uplifts to their mean.

    Parameters
    ----------
    estimator : mtum estimator, optional
        ``UpliftForest()`` by default. Its own ``control`` need not be set.
    {control}
    random_state : int
        Seeds the default estimator, or one whose ``random_state`` is None.

    Attributes
    ----------
    estimators_ : dict
        The fitted model of each treatment, by name. A treatment is absent if its rows and
        control's all have the same outcome: its uplift is 0.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000)
    >>> model = mtum.NaiveUplift(mtum.RLearner(), control="none")
    >>> model = model.fit(data.X, data.y, treatment=data.treatment)
    >>> model.estimators_["voucher"].arms_
    ['none', 'voucher']
    """

    def __init__(
        self,
        estimator: UpliftModel | None = None,
        *,
        control: Arm = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.control = control
        self.random_state = random_state

    @property
    def _template(self) -> UpliftModel:
        template = UpliftForest(random_state=None) if self.estimator is None else self.estimator
        if not isinstance(template, UpliftModel):
            raise ValueError(
                f"NaiveUplift wraps an uplift model, such as UpliftForest(), but got {template!r}. "
                "For a scikit-learn learner, use SeparateModels."
            )
        return template

    @property
    def _correction(self) -> Correction:
        return self._template._correction

    def _check(self, data: Experiment) -> None:
        self._template._check(data)

    def _learn(self, coded: Array, assignment: Assignment) -> None:
        require_comparisons(assignment)
        assignment = self._as_zero_one(assignment)
        data, seed = assignment.data, draw_seed(self.random_state)
        self.estimators_ = {}
        for code in progress(range(1, len(data.arms)), "treatments"):
            rows = data.pair_rows(code)
            pair = replace(assignment, data=_two_arms(data.take(rows), code), reach=Reach(2))
            if np.ptp(pair.data.y) > 0:
                model = seeded_clone(self._template, seed).set_params(control=data.arms.control)
                fitted = model._fit_checked(self.encoder_, coded[rows], pair)
                self.estimators_[data.arms.names[code]] = fitted

    def _effects(self, coded: Array) -> Array:
        uplift = np.zeros((len(coded), len(self._arms) - 1))
        for name, model in self.estimators_.items():
            uplift[:, self._arms.treatments.index(name)] = model._uplift_in_units(coded)[:, 0]
        return uplift

    def _baseline(self, coded: Array) -> Array:
        return np.mean([m._outcomes_in_units(coded)[:, 0] for m in self.estimators_.values()], 0)


def _two_arms(data: Experiment, code: int) -> Experiment:
    """Recode rows of control and one treatment as an experiment of their own."""
    propensity = data.propensity
    if propensity is not None and propensity.ndim == 2:
        propensity = propensity[:, [0, code]] / propensity[:, [0, code]].sum(axis=1, keepdims=True)
    arms = Arms((data.arms.control, data.arms.names[code]))
    return replace(
        data, arm=np.minimum(data.arm, 1), arms=arms, propensity=propensity, possible=None
    )
