"""Logistic regression with backward selection by AIC."""

from collections.abc import Hashable, Iterator
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from mtum.docstrings import documented
from mtum.inputs import FeatureEncoder, as_numbers, listing, shared_index
from mtum.inputs.columns import as_codes
from mtum.learners.logistic import LogisticFit, independent_columns
from mtum.progress import progress
from mtum.typing import Array, Column, Features

# The search costs the cube of the columns on every row.
MAX_COLUMNS = 1_000
# Differences in AIC below this are ties, which go to the first term tried.
_TIE = 1e-7


class StepwiseLogistic(ClassifierMixin, BaseEstimator):
    """Unpenalised logistic regression that drops one feature at a time while AIC falls.

    It follows the path of R's ``step(glm(...), direction="backward")``. A text feature stays or
    goes whole. Columns that are constant, or combinations of earlier ones, are left out first.

    Parameters
    ----------
    penalty : float
        What each coefficient adds to the deviance: 2 for AIC, log(rows) for BIC.

    Attributes
    ----------
    selected_ : list
        The features kept.
    path_ : DataFrame
        A row for the full model and one per step: the feature ``dropped`` and the ``aic``.
    coefficients_ : Series
        The final model, by name, with "intercept" first.
    coef_ : ndarray of shape (1, n_columns)
        A coefficient per encoded column; a dropped column's is 0.
    intercept_ : ndarray of shape (1,)
        The log-odds where every column is 0.
    classes_ : ndarray of shape (2,)
        The two labels of y.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> model = mtum.StepwiseLogistic().fit(data.X[["member", "region"]], data.y)
    >>> model.selected_, model.path_["dropped"].tolist()
    (['member'], [None, 'region'])
    """

    def __init__(self, penalty: float = 2.0) -> None:
        self.penalty = penalty

    @documented()
    def fit(self, X: Features, y: Column, sample_weight: Column = None) -> Self:
        """Select the features and fit them.

        Parameters
        ----------
        {X}
        y : array-like of shape (n_units,)
            Each unit's class, one of two.
        sample_weight : array-like of shape (n_units,), optional
            A row of weight 3 counts as three rows.

        Returns
        -------
        self : StepwiseLogistic
        """
        if not 0 <= self.penalty < np.inf:
            raise ValueError(f"penalty={self.penalty!r} will not do. Use 0 or more; AIC is 2.")
        shared_index(X=X, y=y, sample_weight=sample_weight)
        classes, target, weight = _read_target(y, sample_weight)
        encoder = FeatureEncoder()
        design = encoder.expand(encoder.fit_transform(X))
        if design.shape[1] > MAX_COLUMNS:
            raise ValueError(
                f"X makes {design.shape[1]:,} columns, and stepwise selection takes at most "
                f"{MAX_COLUMNS:,}. Use fewer, or logistic regression with an L1 penalty."
            )
        if not weight.all():
            design, target, weight = design[weight > 0], target[weight > 0], weight[weight > 0]
        centre = design.mean(axis=0)
        scale = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), np.inf)
        standard = (design - centre) / scale
        columns = independent_columns(standard)
        standard = np.asfortranarray(np.column_stack([np.ones(len(target)), standard[:, columns]]))
        fit = LogisticFit(standard, target, weight, np.zeros(standard.shape[1]))
        fit = fit.maximised(np.arange(standard.shape[1]))

        feature_of = np.array([feature for feature, _ in encoder.design_columns])
        path: list[tuple[Hashable, float]] = [(None, self._aic(fit))]
        steps = self._eliminate(fit, feature_of[columns])
        for feature, fit in progress(steps, "dropping features"):
            columns = columns[feature_of[columns] != feature]
            path.append((encoder.names[feature], self._aic(fit)))

        self.encoder_, self.classes_, self.n_features_in_ = encoder, classes, len(encoder.names)
        self.path_ = pd.DataFrame(path, columns=["dropped", "aic"], dtype=object).astype(
            {"aic": float}
        )
        self._support = np.isin(np.arange(self.n_features_in_), feature_of[columns])
        self.selected_ = [encoder.names[j] for j in np.flatnonzero(self._support)]
        self.coef_ = np.zeros((1, design.shape[1]))
        self.coef_[0, columns] = fit.coefficients[1:] / scale[columns]
        self.intercept_ = fit.coefficients[0] - self.coef_ @ centre
        names = ["intercept", *(encoder.design_columns[j][1] for j in columns)]
        self.coefficients_ = pd.Series([*self.intercept_, *self.coef_[0, columns]], index=names)
        return self

    @documented()
    def decision_function(self, X: Features) -> Array:
        """The log-odds of the second class.

        Parameters
        ----------
        {X}

        Returns
        -------
        log_odds : ndarray of shape (n_units,)
        """
        check_is_fitted(self)
        return self.encoder_.expand(self.encoder_.transform(X)) @ self.coef_[0] + self.intercept_

    @documented()
    def predict_proba(self, X: Features) -> Array:
        """The probability of each class, in the order of ``classes_``.

        Parameters
        ----------
        {X}

        Returns
        -------
        probabilities : ndarray of shape (n_units, 2)
        """
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    @documented()
    def predict(self, X: Features) -> Array:
        """The likelier class.

        Parameters
        ----------
        {X}

        Returns
        -------
        classes : ndarray of shape (n_units,)
        """
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def get_support(self) -> Array:
        """Whether each column of X was kept.

        Returns
        -------
        kept : boolean ndarray of shape (n_features,)
        """
        check_is_fitted(self)
        return self._support.copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _aic(self, fit: LogisticFit) -> float:
        return fit.deviance + self.penalty * len(fit.coefficients)

    def _eliminate(self, fit: LogisticFit, feature_of: Array) -> Iterator[tuple[int, LogisticFit]]:
        """Yield each dropped feature with the fit that remains."""
        while len(feature_of):
            features = np.unique(feature_of)
            terms = [1 + np.flatnonzero(feature_of == feature) for feature in features]
            savings = self.penalty * np.array([len(term) for term in terms])
            steps, floors = fit.removals(terms)
            best, lowest = None, 0.0
            # Only a term whose floor beats the best change so far is worth refitting.
            for at in np.argsort(floors - savings, kind="stable"):
                if floors[at] - savings[at] >= lowest - _TIE:
                    break
                trial = fit.without(terms[at], steps[at])
                change = trial.deviance - fit.deviance - savings[at]
                if change < lowest - _TIE:
                    best, lowest = (at, trial), change
            if best is None:
                return
            at, trial = best
            kept = np.append(True, feature_of != features[at])
            fit = LogisticFit(fit.design[:, kept], fit.y, fit.weight, trial.coefficients[kept])
            feature_of = feature_of[kept[1:]]
            yield features[at], fit


def _read_target(y: Column, sample_weight: Column) -> tuple[Array, Array, Array]:
    codes, classes = as_codes(y, "y", "Fill them in or leave them out.", sort=True)
    if len(classes) != 2:
        raise ValueError(
            f"StepwiseLogistic needs exactly two classes, but y holds {listing(classes, 6)}. "
            "Use LogisticRegression for more classes, or a regressor for amounts."
        )
    if sample_weight is None:
        return np.asarray(classes), codes.astype(float), np.ones(len(codes))
    weight = as_numbers(sample_weight, "sample_weight")
    if weight.min() < 0 or weight.max() == 0:
        raise ValueError("sample_weight is negative, or all zero. Give weights of 0 or more.")
    return np.asarray(classes), codes.astype(float), weight
