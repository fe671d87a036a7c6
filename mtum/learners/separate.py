"""The separate model approach: one ordinary learner per arm."""

from mtum.base import UpliftModel
from mtum.docstrings import documented
from mtum.inputs import Experiment
from mtum.nuisance.design import design_for
from mtum.nuisance.labels import MixedModel
from mtum.nuisance.learner import draw_seed, linear_learner
from mtum.nuisance.outcomes import OutcomesByArm
from mtum.typing import Arm, Array, Learner


@documented()
class SeparateModels(UpliftModel):
    """Fit one model per arm and subtract control's prediction (SMA, or the T-learner).

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor, optional
        Lightly penalised logistic or linear regression by default; if a feature has over 40
        labels, a shrunken one with a random effect for each label. Your own gets numeric columns
        without gaps, unless it holds a ``ColumnTransformer``, which gets the columns of X.
    {control, random_state}

    Attributes
    ----------
    estimators_ : dict
        The fitted model of each arm, by name.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000)
    >>> model = mtum.SeparateModels(control="none").fit(data.X, data.y, treatment=data.treatment)
    >>> list(model.predict(data.X).columns)
    ['email', 'voucher']
    """

    def __init__(
        self, estimator: Learner = None, *, control: Arm = None, random_state: int | None = 0
    ) -> None:
        self.estimator = estimator
        self.control = control
        self.random_state = random_state

    def _fit(self, coded: Array, data: Experiment) -> None:
        learner = self._learner = self.estimator
        if learner is None and self.encoder_.crowded:
            learner = MixedModel(data.binary)
        elif learner is None:
            learner = self._learner = linear_learner(data.binary)
        design = design_for(self._learner, self.encoder_, coded)
        self._outcomes = OutcomesByArm(design, data, learner, draw_seed(self.random_state))
        self.estimators_ = dict(zip(data.arms.names, self._outcomes.models, strict=True))

    def _predict_outcomes(self, coded: Array) -> Array:
        return self._outcomes.predict(design_for(self._learner, self.encoder_, coded))
