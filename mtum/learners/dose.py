"""The response to an amount, such as the size of a discount."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from mtum.compiled import blocks
from mtum.docstrings import documented
from mtum.explaining import shap_values, shuffled_changes
from mtum.inputs import FeatureEncoder, as_numbers, listing, one_row_per_customer, shared_index
from mtum.inputs.arms import Arms
from mtum.inputs.counts import rows_of
from mtum.inputs.experiment import Experiment, read_groups, read_weight
from mtum.inputs.outcome import read_outcome, two_levels
from mtum.learners.dose_surface import Surface
from mtum.progress import progress
from mtum.typing import Array, Column, Features
from mtum.versioned import Versioned

_FEWEST_ROWS = 50
# The doses' range may be this many times what it is without so many rows at either end.
_STRETCH, _ENDS = 10, 4
_BLOCK_ROWS = 10_000
_FOLDS = 5
# Past this share of the dose's variance, the features' hold on it is worth a warning.
_PREDICTABLE = 0.05
_DOSES = """doses : sequence of float, optional
    Amounts inside the tested range. By default ``doses_``, which spans it."""


class DoseResponse(Versioned, BaseEstimator):
    """Learn how the outcome depends on a randomized amount, for each kind of unit.

    The model is an R-learner on a spline basis: ``mu(x, d) = m(x) + g(d) + sum_j h_j(f_j(x), d)``.
    The curve ``g`` is common to all. Surfaces ``h``, each a cubic in a profile ``f``, are added for
    as long as units are seen to differ. Each curve learns its own smoothness, and may jump just
    above the lowest dose. The baseline ``m`` and the profiles are fitted as in :class:`AutoUplift`.

    Parameters
    ----------
    random_state : int
        Seeds the folds.

    Attributes
    ----------
    doses_ : ndarray
        Up to 65 of the tested amounts, from the lowest to the highest.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.load_thornton()
    >>> model = mtum.DoseResponse().fit(data.X, data.y, treatment=data.treatment)
    >>> model.predict_outcomes(data.X, doses=[0.5, 2]).mean().round(1).to_dict()
    {0.5: 0.7, 2.0: 0.9}
    >>> offers = model.recommend(data.X, value=3, triggered_cost=1)
    >>> bool(offers.between(0, 1.5).all())
    True
    """

    __metadata_request__fit = dict.fromkeys(["treatment", "groups", "counts"], True)

    def __init__(self, random_state: int = 0) -> None:
        self.random_state = random_state

    @documented()
    @one_row_per_customer
    def fit(
        self,
        X: Features,
        y: Column,
        *,
        treatment: Column,
        groups: Column = None,
        sample_weight: Column = None,
        counts: Column = None,
    ) -> Self:
        """Learn from an experiment in which the amount was drawn at random.

        Parameters
        ----------
        {X, y}
        treatment : array-like of shape (n_units,)
            The amount that each unit got, 0 for none.
        {groups, sample_weight, counts}

        Returns
        -------
        self
        """
        self.__dict__.pop("doses_", None)
        shared_index(X=X, y=y, treatment=treatment, groups=groups, sample_weight=sample_weight)
        dose, arms, weight = as_numbers(treatment, "treatment"), Arms(("all",)), None
        if sample_weight is not None:
            weight = read_weight(sample_weight, arms, np.zeros(len(dose), dtype=int))
            kept = partial(rows_of, rows=np.flatnonzero(weight), n_rows=len(dose))
            X, y, dose, groups, weight = map(kept, (X, y, dose, groups, weight))
        y, n, ordered = read_outcome(y, arm=dose), len(dose), np.sort(dose)
        if n < _FEWEST_ROWS or not np.ptp(dose) or not np.ptp(y):
            raise ValueError(
                f"DoseResponse needs {_FEWEST_ROWS} rows, and variation in treatment and y. Got "
                f"{n} rows, {len(set(dose))} doses and {len(set(y))} outcome values."
            )
        if np.ptp(dose) > _STRETCH * np.ptp(bulk := ordered[[_ENDS, -1 - _ENDS]]):
            raise ValueError(
                f"treatment runs from {ordered[0]:g} to {ordered[-1]:g}, but all but a few rows "
                f"lie from {bulk[0]:g} to {bulk[1]:g}. Correct those few, or leave them out."
            )
        groups = None if groups is None else read_groups(groups)
        unit = np.arange(n) if groups is None else groups
        folds = np.random.default_rng(self.random_state).permutation(unit.max() + 1)[unit] % _FOLDS
        levels = two_levels(y)
        self._limits = levels or (0 if y.min() >= 0 else -np.inf, np.inf)
        low, high = levels or (0.0, float(y.std()))
        self._zero, self._unit = low, high - low
        y = (y - self._zero) / self._unit
        data = Experiment(
            y, np.zeros(n, dtype=int), arms, pd.RangeIndex(n), groups=groups, weight=weight
        )
        self.encoder_ = FeatureEncoder()
        coded = self.encoder_.fit_transform(X)
        self._surface = Surface(coded, self.encoder_.n_categories, dose, data, folds)
        if self._surface.predictable > _PREDICTABLE:
            warnings.warn(
                "The features predict the dose, so it was not drawn alike for everyone. The "
                "curves hold only if whatever set the dose is among the features.",
                stacklevel=3,
            )
        self.doses_ = self._surface.spline.knots
        return self

    @documented(doses=_DOSES)
    def predict_outcomes(self, X: Features, doses: Sequence[float] | None = None) -> pd.DataFrame:
        """Estimate the outcome at each dose.

        Parameters
        ----------
        {X, doses}

        Returns
        -------
        outcomes : DataFrame of shape (n_units, n_doses)
            In outcome units, on the index of X.
        """
        return self._table(self._outcomes, X, doses)

    @documented(doses=_DOSES)
    def predict(self, X: Features, doses: Sequence[float] | None = None) -> pd.DataFrame:
        """Estimate what each dose adds over the lowest one tested.

        Parameters
        ----------
        {X, doses}

        Returns
        -------
        uplift : DataFrame of shape (n_units, n_doses)
            In outcome units, on the index of X. Costs are not subtracted.
        """
        return self._table(self._uplift, X, doses)

    @documented(doses=_DOSES)
    def recommend(
        self,
        X: Features,
        value: Column = 1,
        cost: Column = 0,
        triggered_cost: Column = 0,
        *,
        doses: Sequence[float] | None = None,
    ) -> pd.Series:
        """Choose the dose d that maximises ``(value - triggered_cost * d) * mu(x, d) - cost * d``.

        Parameters
        ----------
        {X, value}
        cost : float or array-like of shape (n_units,)
            Always paid, per unit of dose: 1 for a cash gift.
        triggered_cost : float or array-like of shape (n_units,)
            Paid per unit of dose and of outcome: 1 for a voucher that buyers redeem, or 0.01 if
            the dose is a percentage off and the outcome is revenue.
        {doses}

        Returns
        -------
        doses : Series of shape (n_units,)
            On the index of X. A tie goes to the lower dose.
        """
        given = {"value": value, "cost": cost, "triggered_cost": triggered_cost}
        (coded, amounts), index = self._read(X, doses), shared_index(X=X, **given)
        prices = [as_numbers(np.atleast_1d(0 if x is None else x), k) for k, x in given.items()]
        if min(price.min(initial=0) for price in prices[1:]) < 0:
            raise ValueError("cost or triggered_cost is negative. Give costs as positive amounts.")
        amounts, best = np.sort(amounts), np.empty(len(index))
        for rows in progress(blocks(len(coded), _BLOCK_ROWS), "scoring"):
            outcomes = self._outcomes(coded[rows], amounts)
            worth, fixed, paid = (np.broadcast_to(x, best.shape)[rows, None] for x in prices)
            best[rows] = amounts[((worth - paid * amounts) * outcomes - fixed * amounts).argmax(1)]
        return pd.Series(best, index, name="dose")

    @documented()
    def feature_importance(self, X: Features) -> pd.Series:
        """Measure how far the estimated uplift moves when each feature is shuffled.

        Parameters
        ----------
        {X}

        Returns
        -------
        importance : Series by feature, largest first
            The root mean square change over the tested doses, in outcome units.
        """
        coded, amounts = self._read(X, None)
        changes = shuffled_changes(partial(self._uplift, doses=amounts), coded)
        sizes = pd.Series(np.sqrt(changes), self.encoder_.names)
        return sizes.rename("importance").sort_values(ascending=False, kind="stable")

    @documented(doses=_DOSES)
    def explain(
        self, X: Features, background: Features = None, doses: Sequence[float] | None = None
    ) -> Any:
        """Split each unit's estimated uplift among its features, with the ``shap`` library.

        Parameters
        ----------
        {X}
        background : array-like of shape (n_others, n_features), optional
            Typical customers, against whom the reasons are measured. By default X itself.
        {doses}

        Returns
        -------
        reasons : shap.Explanation of shape (n_units, n_features, n_doses)
            With its ``base_values`` it adds up to ``predict(X, doses)``.
        """
        coded, amounts = self._read(X, doses)
        typical = coded if background is None else self.encoder_.transform(background)
        uplift, names = partial(self._uplift, doses=amounts), [f"{dose:g}" for dose in amounts]
        return shap_values(uplift, self.encoder_, coded, typical, names)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "doses_")

    def _read(self, X: Features, doses: Sequence[float] | None) -> tuple[Array, Array]:
        check_is_fitted(self)
        amounts = self.doses_ if doses is None else as_numbers(np.atleast_1d(doses), "doses")
        low, high = self.doses_[[0, -1]]
        # A range drawn from 0 to 10 never quite reaches either end.
        slack = (high - low) / 100
        outside = amounts[(amounts < low - slack) | (amounts > high + slack)]
        if len(outside) or not len(amounts):
            raise ValueError(
                f"doses must lie in the tested range, {low:g} to {high:g}, but got "
                f"[{listing(outside)}]. The experiment says nothing about other amounts."
            )
        return self.encoder_.transform(X), amounts

    def _table(self, answer: Callable, X: Features, doses: Sequence[float] | None) -> pd.DataFrame:
        coded, amounts = self._read(X, doses)
        answers = np.empty((len(coded), len(amounts)))
        for rows in progress(blocks(len(coded), _BLOCK_ROWS), "scoring"):
            answers[rows] = answer(coded[rows], amounts)
        columns = pd.Index(amounts if doses is None else np.atleast_1d(doses), name="dose")
        return pd.DataFrame(answers, shared_index(X=X), columns, copy=False)

    def _outcomes(self, coded: Array, doses: Array) -> Array:
        return (self._zero + self._unit * self._surface.predict(coded, doses)).clip(*self._limits)

    def _uplift(self, coded: Array, doses: Array) -> Array:
        outcomes = self._outcomes(coded, np.append(self.doses_[0], doses))
        return outcomes[:, 1:] - outcomes[:, :1]
