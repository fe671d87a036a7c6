"""The base of every uplift model: predictions and recommendations, in the user's units."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mtum.docstrings import documented
from mtum.estimator import ArmEstimator
from mtum.explaining import shap_values, shuffled_changes
from mtum.inputs import Experiment, read_economics
from mtum.inputs.columns import by_partition, is_partitioned
from mtum.nuisance.assignment import Assignment
from mtum.typing import Array, ByArm, Column, Features


class UpliftModel(ArmEstimator):
    """The base of every uplift estimator.

    A subclass stores ``control`` and implements ``_fit`` and ``_predict_outcomes``. Both get
    the coded feature matrix of ``encoder_``. Arms arrive as codes with control 0, and a binary
    outcome as 0 and 1; this class restores the names and units. If the odds of assignment
    depended on something outside the features, ``data.weight`` corrects for it. Given a Dask
    DataFrame, ``predict``, ``predict_outcomes`` and ``recommend`` score it lazily, by partition.

    Examples
    --------
    >>> import numpy as np
    >>> import mtum
    >>> class ArmMeans(mtum.UpliftModel):
    ...     def __init__(self, control=None):
    ...         self.control = control
    ...     def _fit(self, coded, data):
    ...         weight = np.ones(len(data)) if data.weight is None else data.weight
    ...         self.means_ = np.bincount(data.arm, weight * data.y) / np.bincount(data.arm, weight)
    ...     def _predict_outcomes(self, coded):
    ...         return np.tile(self.means_, (len(coded), 1))
    >>> model = ArmMeans(control="none")
    >>> model = model.fit([[1], [2], [3], [4]], [0, 1, 1, 1], treatment=["none"] * 2 + ["call"] * 2)
    >>> model.predict([[5]])
       call
    0   0.5
    """

    _binary_only: ClassVar[bool] = False

    @documented()
    def predict(self, X: Features) -> pd.DataFrame:
        """Estimate what each treatment adds over control.

        Parameters
        ----------
        {X}

        Returns
        -------
        uplift : DataFrame of shape (n_units, n_treatments)
            In outcome units, one column per treatment, on the index of X.
            Costs are not subtracted.
        """
        if is_partitioned(X):
            return by_partition(self.predict, X)
        coded, index = self._read(X)
        return self._arms.frame(self._uplift_in_units(coded), index)

    @documented()
    def predict_outcomes(self, X: Features) -> pd.DataFrame:
        """Estimate the outcome under every arm.

        Parameters
        ----------
        {X}

        Returns
        -------
        outcomes : DataFrame of shape (n_units, n_arms)
            In outcome units, control first, on the index of X.
        """
        if is_partitioned(X):
            return by_partition(self.predict_outcomes, X)
        coded, index = self._read(X)
        outcomes = self._arms.frame(self._outcomes_in_units(coded), index)
        outcomes.attrs["zero_or_one"] = self.levels_ == (0, 1)
        return outcomes

    @documented()
    def recommend(
        self,
        X: Features,
        value: Column = 1,
        cost: ByArm = None,
        triggered_cost: ByArm = None,
        *,
        eligible: ByArm = None,
    ) -> pd.Series:
        """Choose the allowed arm with the highest net value; control when nothing pays.

        Parameters
        ----------
        {X, value, cost, triggered_cost, eligible}

        Returns
        -------
        arms : Series of arm names, on the index of X.
        """
        terms = {"value": value, "cost": cost, "triggered_cost": triggered_cost}
        if is_partitioned(X):
            return by_partition(partial(self.recommend, **terms, eligible=eligible), X)
        coded, index = self._read(X)
        return self._arms.decode(self._offers(coded, index, eligible, **terms), index)

    def explain(self, X: Features, background: Features = None) -> Any:
        """Split each unit's estimated uplift among its features, with the ``shap`` library.

        Parameters
        ----------
        X : array-like of shape (n_units, n_features)
            The customers to explain. A text column counts as one feature.
        background : array-like of shape (n_others, n_features), optional
            Typical customers, against whom the reasons are measured. By default X itself.

        Returns
        -------
        reasons : shap.Explanation of shape (n_units, n_features, n_treatments)
            With its ``base_values`` it adds up to ``predict(X)``. Pass ``reasons[0, :, "email"]``
            to ``shap.plots.waterfall``, or ``reasons[:, :, "email"]`` to ``shap.plots.beeswarm``.
        """
        coded = self._read(X)[0]
        typical = coded if background is None else self._read(background)[0]
        names = [str(name) for name in self._arms.treatments]
        return shap_values(self._uplift_in_units, self.encoder_, coded, typical, names)

    def _check(self, data: Experiment) -> None:
        if data.y.min() == data.y.max():
            raise ValueError(
                f"y is {data.y[0]:g} in every row, so there is nothing to learn. "
                "Check the outcome column."
            )
        if self._binary_only:
            self._require_binary(data, type(self).__name__)
        super()._check(data)

    def _learn(self, coded: Array, assignment: Assignment) -> None:
        self._fit(*self._corrected(coded, self._as_zero_one(assignment)))

    def _as_zero_one(self, assignment: Assignment) -> Assignment:
        data = assignment.data
        self.levels_ = data.levels
        if data.levels in (None, (0, 1)):
            return assignment
        return replace(assignment, data=replace(data, y=(data.y == data.y.max()).astype(float)))

    def _offers(
        self, coded: Array, index: pd.Index, eligible: ByArm = None, **prices: ByArm
    ) -> Array:
        net = read_economics(self._arms, index, **prices).net(self._outcomes_in_units(coded))
        return np.where(self._allowed(coded, index, eligible), net, -np.inf).argmax(axis=1)

    def _importance(self, coded: Array) -> Array:
        return np.sqrt(shuffled_changes(self._uplift_in_units, coded))

    def _outcomes_in_units(self, coded: Array) -> Array:
        if not len(coded):
            return np.empty((0, len(self._arms)))
        low, high = self.levels_ or (0, 1)
        return low + self._predict_outcomes(coded) * (high - low)

    def _uplift_in_units(self, coded: Array) -> Array:
        if not len(coded):
            return np.empty((0, len(self._arms) - 1))
        low, high = self.levels_ or (0, 1)
        return self._predict_uplift(coded) * (high - low)

    def _fit(self, coded: Array, data: Experiment) -> None:
        raise NotImplementedError

    def _predict_outcomes(self, coded: Array) -> Array:
        """Shape (n_rows, n_arms)."""
        raise NotImplementedError

    def _predict_uplift(self, coded: Array) -> Array:
        """Shape (n_rows, n_treatments)."""
        outcomes = self._predict_outcomes(coded)
        return outcomes[:, 1:] - outcomes[:, :1]

    @staticmethod
    def _require_binary(data: Experiment, method: str) -> None:
        if not data.binary:
            raise ValueError(
                f"{method} needs a binary outcome, but y has {len(np.unique(data.y)):,} distinct "
                "values. Use a method for amounts, such as AutoUplift, or pass y > 0."
            )
