"""The dummy and interactions approach: one model for all arms."""

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

from mtum.base import UpliftModel
from mtum.docstrings import documented
from mtum.inputs import Experiment
from mtum.nuisance.design import column_transformers, design_for
from mtum.nuisance.learner import draw_seed, fit_mean, linear_learner, predict_mean, seeded_clone
from mtum.typing import Arm, Array, Learner

# The model's matrix holds a copy of the features for every arm: 4 GB at this size.
MAX_CELLS = 500_000_000
_CELLS_PER_BATCH = 4_000_000


@documented()
class DummyInteractions(UpliftModel):
    """Fit one model on the features, a dummy per treatment, and their products (DIA).

    Parameters
    ----------
    estimator : scikit-learn classifier or regressor, optional
        Lightly penalised logistic or linear regression by default. In a ``Pipeline``, the steps
        up to a ``ColumnTransformer`` get the columns of X, and the products are made after them.
    selector : estimator with ``get_support``, optional
        Fitted on each treatment's rows. Only columns that some fit keeps enter the model.
        Olaya et al. use ``StepwiseLogistic()``.
    center : bool
        Subtract each feature's mean first, so that a penalty treats "age" and "year of birth"
        alike, and a dummy is the effect on the average unit. The published method does not.
    {control, random_state}

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    terms_ : list of str
        The names of its columns: features, dummies, then each treatment's products.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000)
    >>> model = mtum.DummyInteractions(control="none")
    >>> model.fit(data.X[["age"]], data.y, treatment=data.treatment).terms_
    ['age', 'email', 'voucher', 'email:age', 'voucher:age']
    """

    def __init__(
        self,
        estimator: Learner = None,
        *,
        selector: Learner = None,
        center: bool = True,
        control: Arm = None,
        random_state: int | None = 0,
    ) -> None:
        self.estimator = estimator
        self.selector = selector
        self.center = center
        self.control = control
        self.random_state = random_state

    def _fit(self, coded: Array, data: Experiment) -> None:
        seed = draw_seed(self.random_state)
        learner = linear_learner(data.binary) if self.estimator is None else self.estimator
        self._head, learner = _split_after_column_transformer(learner)
        if self._head is None:
            names = [name for _, name in self.encoder_.design_columns]
            design = self.encoder_.expand(coded)
        else:
            self._head = seeded_clone(self._head, seed)
            table = design_for(self._head, self.encoder_, coded)
            design = _dense(self._head.fit_transform(table, data.y))
            names = _output_names(self._head, design.shape[1])
        self._kept = self._select(design, data, seed)
        self._centre = np.average(design, 0, data.weight)[self._kept] if self.center else 0.0

        names, treatments = [names[j] for j in self._kept], data.arms.treatments
        products = [f"{arm}:{name}" for arm in treatments for name in names]
        self.terms_ = [*names, *map(str, treatments), *products]
        if len(data) * len(self.terms_) > MAX_CELLS:
            raise ValueError(
                f"{len(data):,} rows by {len(self.terms_):,} features and products exceed "
                f"{MAX_CELLS:,} cells. Use fewer features, or SeparateModels, which needs none."
            )
        design = design[:, self._kept] - self._centre
        # A feature that is constant in an arm has no slope there: its product is just the dummy.
        self._varies = [np.ptp(design[data.arm == k], axis=0) > 0 for k in range(1, len(data.arms))]
        columns = self._interact(design, data.arm)
        self.estimator_ = fit_mean(learner, columns, data.y, data.weight, seed)

    def _predict_outcomes(self, coded: Array) -> Array:
        outcomes = np.empty((len(coded), len(self._arms)))
        size = max(_CELLS_PER_BATCH // len(self.terms_), 1)
        for start in range(0, len(coded), size):
            batch = coded[start : start + size]
            if self._head is None:
                design = self.encoder_.expand(batch)
            else:
                design = _dense(self._head.transform(design_for(self._head, self.encoder_, batch)))
            design = design[:, self._kept] - self._centre
            for code in range(len(self._arms)):
                columns = self._interact(design, np.full(len(design), code))
                outcomes[start : start + size, code] = predict_mean(self.estimator_, columns)
        return outcomes

    def _select(self, design: Array, data: Experiment, seed: int) -> Array:
        if self.selector is None:
            return np.arange(design.shape[1])
        if not hasattr(self.selector, "get_support"):
            raise ValueError(
                f"selector={self.selector!r} has no get_support. Use StepwiseLogistic() or a "
                "selector from sklearn.feature_selection."
            )
        kept = np.zeros(design.shape[1], dtype=bool)
        for code in range(1, len(data.arms)):
            rows = data.arm == code
            if np.ptp(data.y[rows]) > 0:
                weight = None if data.weight is None else data.weight[rows]
                kept |= fit_mean(
                    self.selector, design[rows], data.y[rows], weight, seed
                ).get_support()
        return np.flatnonzero(kept)

    def _interact(self, design: Array, arm: Array) -> Array:
        width, n_treatments = design.shape[1], len(self._arms) - 1
        columns = np.zeros((len(design), len(self.terms_)), order="F")
        columns[:, :width] = design
        for code in np.flatnonzero(np.bincount(arm)[1:]):
            dummy, start = arm == code + 1, width * (code + 1) + n_treatments
            columns[:, width + code] = dummy
            np.multiply(design, dummy[:, None], out=columns[:, start : start + width])
            columns[:, start + np.flatnonzero(~self._varies[code])] = 0
        return columns


def _split_after_column_transformer(learner: Learner) -> tuple[Learner, Learner]:
    """The steps that need the user's columns (or None), and those that need the products."""
    if not column_transformers(learner):
        return None, learner
    if not isinstance(learner, Pipeline) or column_transformers(learner[-1]):
        raise ValueError(
            "DummyInteractions adds its products after the ColumnTransformer, so that must be a "
            "step of the outermost Pipeline. Use make_pipeline(ColumnTransformer(...), model), "
            "with any GridSearchCV around the model alone."
        )
    last = max(at for at, (_, step) in enumerate(learner.steps) if column_transformers(step))
    return learner[: last + 1], learner[last + 1 :]


def _dense(table: Array) -> Array:
    return np.asarray(table.toarray() if sparse.issparse(table) else table, dtype=float)  # type: ignore[attr-defined]


def _output_names(head: Pipeline, width: int) -> list[str]:
    try:
        return list(head.get_feature_names_out())
    except AttributeError:
        return [f"x{j}" for j in range(width)]
