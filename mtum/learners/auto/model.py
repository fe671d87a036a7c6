"""The estimator: baseline, residuals, candidates, blend."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from mtum.arrays import sample_rows
from mtum.base import UpliftModel
from mtum.compiled import blocks
from mtum.docstrings import documented
from mtum.inputs import Experiment
from mtum.inputs.columns import by_partition, is_partitioned
from mtum.inputs.options import require_number
from mtum.learners.auto.baseline import N_BINS, Baseline
from mtum.learners.auto.basis import make_factors
from mtum.learners.auto.fitting import fit_stack
from mtum.learners.auto.loss import Loss
from mtum.learners.auto.noise import lost_to_bins, noise_factor
from mtum.nuisance.correction import Correction
from mtum.nuisance.crossfit import cross_fit, make_folds
from mtum.nuisance.flexible import ShrunkenLine
from mtum.nuisance.learner import draw_seed
from mtum.progress import progress, progress_bar
from mtum.trees.binning import apply_bins, learn_bins
from mtum.typing import Arm, Array, Features

_BLOCK = 50_000
_MOST_PROJECTED = 20_000
# The variance of what the basis lacks, per unit of average posterior variance: in all the terms,
# and in the products, of which it holds only a few.
_NUGGET, _PRODUCT_NUGGET = 0.05, 1.2
# One thread adds its sums in the same order on every run.
_one_thread = ThreadpoolController().wrap(limits=1, user_api="blas")


@documented()
class AutoUplift(UpliftModel):
    """A stack of Bayesian regressions for the effects, fitted on the multi-arm R-loss.

    It needs no tuning, and is the place to start. For a unit with features x, arm T and
    propensities e_k, the model is (Robinson 1988; Nie and Wager 2021)::

        Y - m(x) = sum_k (1{T = k} - e_k) tau_k(x) + noise,    Var(noise) = v(m) c(x)
        tau_k(x) = s(m) sum_j theta_kj phi_j(x)

    The baseline m, the mean outcome whatever the arm, is cross-fitted by the same method. The
    scale s and the variance v are those of a generalised linear model: both m (1 - m) for a
    binary outcome, m and m^1.5 for a skewed amount, and otherwise 1. For an amount, c comes
    from a regression of the residuals' sizes. The basis functions phi are lines, waves, steps
    and labels of the features and of m, and products of them.

    Each candidate is a posterior mean of theta, under its own prior:

    - ``constant``: each arm adds a fixed amount.
    - ``proportional``: each arm adds a fixed multiple of s, as a fixed odds ratio would.
    - ``linear``: ridge regression on a line in each feature.
    - ``smooth``: ridge regression on lines, waves and products.
    - ``sparse``: a few terms, found by the sum of single effects (Wang et al. 2020), plus
      ``linear`` and ``smooth`` for the rest.
    - ``robust``: ``sparse`` on winsorised residuals, for a long-tailed outcome.

    The posteriors come from Gibbs sampling. With fixed odds and a noisy outcome, they also use
    the trace that an effect leaves in m. The candidates are stacked (Breiman 1996) by the loss
    that they can expect on new rows (Stein 1981), leaning toward the last two. Where the data
    show little, effects are shrunk toward a constant. A feature with too many labels for the
    basis gets a random effect for each, and so do ``groups`` that share their noise. Fitting
    uses one core.

    Parameters
    ----------
    cv : int
        Folds, for the baseline.
    {control, random_state}

    Attributes
    ----------
    weights_ : Series
        Each candidate's share of the blend.
    gains_ : Series
        How far each candidate's expected loss on new rows is below ``constant``'s, in units of
        one row's noise variance. A few units can be luck.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_problem("small")
    >>> model = mtum.AutoUplift(control="none").fit(data.X, data.y, treatment=data.treatment)
    >>> data.truth.regret(model.recommend(data.X)) < 0.4
    True
    >>> list(model.weights_.index)
    ['constant', 'proportional', 'linear', 'smooth', 'sparse']
    """

    def __init__(self, *, cv: int = 5, control: Arm = None, random_state: Any = 0) -> None:
        self.cv = cv
        self.control = control
        self.random_state = random_state

    @documented()
    def predict_interval(
        self, X: Features, level: float = 0.95
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Give a credible interval for the uplift of units with these features.

        Coverage is an average over customers: about ``level`` of the intervals hold the true
        uplift, but fewer do where it is unusual, such as in a small segment that the model has
        missed. The interval is for the mean effect on customers like this one, not for what
        would happen to one person.

        Parameters
        ----------
        {X}
        level : float
            The share of the intervals that should hold the truth.

        Returns
        -------
        low, high : DataFrames of shape (n_units, n_treatments)
            Laid out as ``predict(X)`` is, and in its units.

        Examples
        --------
        >>> import mtum
        >>> data = mtum.datasets.make_problem("small")
        >>> model = mtum.AutoUplift(control="none").fit(data.X, data.y, treatment=data.treatment)
        >>> low, high = model.predict_interval(data.X)
        >>> covered = (low < data.truth.uplift) & (data.truth.uplift < high)
        >>> bool(covered.mean(axis=None) > 0.9)
        True
        """
        require_number("level", level, 0.01, 0.9999)
        if is_partitioned(X):
            return (
                by_partition(lambda rows: self.predict_interval(rows, level)[0], X),
                by_partition(lambda rows: self.predict_interval(rows, level)[1], X),
            )
        coded, index = self._read(X)
        low, high = self.levels_ or (0, 1)
        uplift = self._uplift_in_units(coded)
        margin = ndtri((1 + level) / 2) * self._standard_deviation(coded) * (high - low)
        most = high - low if self.levels_ else np.inf
        lower, upper = (np.clip(uplift + sign * margin, -most, most) for sign in (-1, 1))
        return self._arms.frame(lower, index), self._arms.frame(upper, index)

    @documented()
    def predict_candidates(self, X: Features) -> dict[str, pd.DataFrame]:
        """Estimate uplift, as ``predict`` does, by each candidate alone.

        Parameters
        ----------
        {X}

        Returns
        -------
        uplifts : dict of DataFrames
            By the candidate's name, laid out as ``predict(X)`` is.

        Examples
        --------
        >>> import mtum
        >>> data = mtum.datasets.make_problem("small")
        >>> model = mtum.AutoUplift(control="none").fit(data.X, data.y, treatment=data.treatment)
        >>> model.predict_candidates(data.X)["linear"].shape
        (2000, 2)
        """
        check_is_fitted(self)
        uplifts = {}
        for name, coefficients in zip(self.weights_.index, self._candidates, strict=True):
            alone = copy(self)
            alone._effects = coefficients
            uplifts[name] = alone.predict(X)
        return uplifts

    @property
    def _correction(self) -> Correction:
        return "propensity"

    @_one_thread
    def _fit(self, coded: Array, data: Experiment) -> None:
        folds = make_folds(data, self.cv, draw_seed(self.random_state))
        weight = data.relative_weight
        self._unit = 1.0 if data.binary else float(data.y.std())
        data = replace(data, y=data.y / self._unit)
        with progress_bar("AutoUplift", 2) as advance:
            self._bins = learn_bins(coded, self.encoder_.n_categories, N_BINS)
            binned = apply_bins(coded, self._bins)
            factors = make_factors(binned, self._bins)
            self._baseline = baseline = Baseline()
            mean = baseline.fit_predict(binned, factors, data, weight, folds)
            residual = _without_context(data.y - mean, data.context, weight, folds)
            advance(1)

            own, odds = baseline.bin(mean), data.propensity_by_arm()[:, 1:]
            scale, variance = baseline.scale[own[:, 0]], baseline.variance[own[:, 0]]
            if not data.binary:
                # On the link's scale, or the top spenders' slope would be forced on everyone.
                mass = weight * scale**2 / variance
                lost = lost_to_bins(residual / scale, coded, binned, self._bins, mass, data.groups)
                residual -= scale * lost
                variance *= noise_factor(residual / np.sqrt(variance), binned, factors)
            loss = Loss(
                binned=np.hstack([binned, own]),
                target=residual,
                weight=weight / variance,
                arms=(data.arm[:, None] == np.arange(1, len(data.arms))) - odds,
                scale=scale,
                folds=folds,
                groups=data.groups,
            )
            factors = factors + baseline.factors
            pooled = baseline.pooled(loss, mean, odds)
            stack = fit_stack(
                loss, factors, baseline.relevance, tails=not data.binary, pooled=pooled
            )
        self.weights_, self.gains_, self._basis = stack.weights, stack.gains, stack.basis
        self._candidates, self._effects = stack.coefficients, stack.blend
        self._covariance = stack.covariance
        self._summarise(loss.binned, odds, weight, data.odds_vary)

    def _summarise(self, binned: Array, odds: Array, weight: Array, odds_vary: bool) -> None:
        """Find the nugget, and how far the baseline lies above control: sum_k e_k tau_k(x)."""
        rows = sample_rows(len(binned), _MOST_PROJECTED if odds_vary else 1_000)
        values, average = self._basis.evaluate(binned[rows]), weight @ odds / len(odds)
        products = np.array([len(term) > 1 for term in self._basis.terms])[:, None]
        products = products * (values - values.mean(axis=1, keepdims=True))
        squares = _NUGGET * values @ values.T + _PRODUCT_NUGGET * products @ products.T
        self._nugget = np.sum(self._covariance.mean(axis=0) * squares) / len(rows)
        self._above_control = average @ self._effects
        if odds_vary and len(values) > 1:
            # New rows come without propensities, so their part is regressed on the basis.
            part = np.sum((odds[rows] - average) * (self._effects @ values).T, axis=1)
            line = ShrunkenLine(values[1:].T, part, weight[rows])
            self._above_control += np.append(line.intercept, line.slopes)

    def _locate(self, coded: Array) -> tuple[Array, Array, Array]:
        """The rows' bins, with the baseline's own last; their baseline; and their scale."""
        binned = apply_bins(coded, self._bins)
        mean = self._baseline.predict(binned)
        own = self._baseline.bin(mean)
        return np.hstack([binned, own]), mean[:, None], self._baseline.scale[own]

    @_one_thread
    def _predict_outcomes(self, coded: Array) -> Array:
        by_arm = (np.insert(self._effects, 0, 0, axis=0) - self._above_control).T
        outcomes = np.empty((len(coded), by_arm.shape[1]))
        for rows in progress(blocks(len(coded), _BLOCK), "predicting"):
            binned, mean, scale = self._locate(coded[rows])
            outcomes[rows] = mean + scale * self._basis.combine(binned, by_arm)
        low, high = self._baseline.limits
        # Moving all the arms together brings them into range and keeps their differences.
        outcomes += np.maximum(low - outcomes.min(axis=1, keepdims=True), 0)
        outcomes -= np.maximum(outcomes.max(axis=1, keepdims=True) - high, 0)
        return np.clip(outcomes, low, high) * self._unit

    @_one_thread
    def _standard_deviation(self, coded: Array) -> Array:
        spread = np.empty((len(coded), len(self._effects)))
        for rows in progress(blocks(len(coded), _BLOCK), "intervals"):
            binned, _, scale = self._locate(coded[rows])
            variance = [
                np.einsum("kin,in->nk", self._covariance @ values, values)
                for _, values in self._basis.blocks(binned)
            ]
            spread[rows] = scale * np.sqrt(np.concatenate(variance).clip(0) + self._nugget)
        return spread * self._unit


def _without_context(residual: Array, context: Array | None, weight: Array, folds: Array) -> Array:
    """Remove what ``adjust_for`` explains, which new rows will not have."""
    if context is None:
        return residual

    def fit_predict(train: Array, test: Array) -> Array:
        return ShrunkenLine(context[train], residual[train], weight[train]).predict(context[test])

    return residual - cross_fit(fit_predict, folds)
