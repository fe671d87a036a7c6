"""An honest forest for several arms, with an interval for each unit's uplift."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mtum.arrays import picked, sample_rows
from mtum.compiled import blocks, in_threads
from mtum.inputs import Experiment
from mtum.inputs.options import require_number
from mtum.learners.direct import DirectUplift
from mtum.nuisance.correction import Correction
from mtum.nuisance.crossfit import make_folds
from mtum.nuisance.design import Design
from mtum.nuisance.learner import draw_seed
from mtum.nuisance.outcomes import cross_fit_outcomes
from mtum.progress import progress
from mtum.trees.base import Nursery, TreeModel
from mtum.trees.binning import apply_bins
from mtum.trees.boosting import BoostedMean
from mtum.trees.forest import rows_for_events
from mtum.trees.little_bags import MomentTree, fill_leaves, solve, unresolved
from mtum.trees.nodes import find_leaves
from mtum.trees.parameters import documented_trees
from mtum.trees.recipes import MAX_TREES, read_recipe
from mtum.trees.rules import TOTAL, WEIGHT
from mtum.trees.sampling import pack
from mtum.typing import Arm, Array, Features

_FOLDS = 2
_BAG_SIZE = 4
# A default leaf holds this times the root of the number of rows, if effects are faint.
_LEAF = 0.6
# It holds half as many if effects explain this share of the centred outcome's variance.
_STRONG = 0.1
_PREDICTION_ROWS, _PROBED_ROWS = 8_192, 500


@documented_trees
class CausalForest(DirectUplift, TreeModel):
    """An honest causal forest for several arms, with confidence intervals.

    It follows the generalized random forest of Athey, Tibshirani and Wager (2019). The outcome
    and the arms' indicators W are centred on cross-fitted expectations, so that

        Y - m(x) = sum over treatments k of tau_k(x) (W_k - e_k(x)) + noise.

    Each tree chooses its splits, where the effects differ most, on a quarter of the rows or
    groups. The others fill its leaves. To predict at x, the regression above is solved on the
    rows that share x's leaves. Each treatment is learned where it was given. By default a leaf
    holds 0.6 times the square root of the number of rows: more if the outcome is rare, and fewer
    if a trial tree finds that effects differ strongly.

    Parameters
    ----------
    {control}
    n_estimators : int
        The number of trees, rounded up to whole bags of four.
    {max_depth, min_samples_leaf}
    max_features : int, float, "auto", "sqrt" or "round", optional
        Features tried per split, as a count, a share or a rule of :class:`UpliftForest`. By
        default half, and at most 20 more than the square root of their number.
    max_bins : int, optional
        The most bins for a number, up to 255; 31 by default.
    {n_jobs, random_state}

    Attributes
    ----------
    feature_importances_ : Series
        Each feature's share of the splits' gain.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(4_000)
    >>> forest = mtum.CausalForest(control="none").fit(data.X, data.y, treatment=data.treatment)
    >>> low, high = forest.predict_interval(data.X)
    >>> covered = (low <= data.truth.uplift) & (data.truth.uplift <= high)
    >>> list(covered.columns), bool(covered.mean().min() > 0.85)
    (['email', 'voucher'], True)
    """

    recipe = None
    n_estimators: int
    min_samples_leaf: float | None

    def __init__(
        self,
        *,
        control: Arm = None,
        n_estimators: int = 100,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        max_features: int | float | str | None = None,
        max_bins: int | None = None,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep_settings(locals())

    @documented_trees
    def predict_interval(
        self, X: Features, level: float = 0.95
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Give a confidence interval for each unit's expected uplift under each treatment.

        The interval measures sampling error, and adds a margin for the forest's smoothing.
        Coverage is an average over customers: it is lowest where the effect is extreme or
        changes fast. On the problem suites, 95% intervals hold 95% of the true uplifts,
        and 85% on the worst problem.

        Parameters
        ----------
        {X}
        level : float
            The share of intervals that should hold the truth.

        Returns
        -------
        low, high : DataFrame of shape (n_units, n_treatments)
            Each shaped like ``predict(X)``.
        """
        require_number("level", level, 0.001, 0.999999)
        coded, index = self._read(X)
        uplift, variance = self._solve(coded, with_variance=True)
        reach = stdtrit(self._degrees, (1 + level) / 2) * np.sqrt(variance)
        ends = self._feasible(uplift) + np.array([-reach, reach])
        if self.levels_:
            ends = ends.clip(-1, 1) * (self.levels_[1] - self.levels_[0])
        return self._arms.frame(ends[0], index), self._arms.frame(ends[1], index)

    @property
    def _correction(self) -> Correction:
        return "propensity"

    def _check(self, data: Experiment) -> None:
        read_recipe(self.get_params(), {})
        require_number("n_estimators", self.n_estimators, 2 * _BAG_SIZE, MAX_TREES, whole=True)
        super()._check(data)

    def _defaults(self) -> dict[str, Any]:
        width = self.n_features_in_
        return {
            "criterion": "interaction",
            "honest": True,
            "within_outcomes": False,
            "min_samples_arm": 0,
            "min_child_share": 0.05,
            "n_reg": 0.0,
            "max_features": int(min((width + 1) // 2, np.sqrt(width) + 20)),
            "max_bins": 31,
        }

    def _leaf_size(self, data: Experiment) -> int:
        return int(max(_LEAF * np.sqrt(len(data)), rows_for_events(data) / 4))

    def _fit(self, coded: Array, data: Experiment) -> None:
        nursery = self._prepare(coded, data)
        residual = data.y - self._fit_mean(coded, nursery, data)

        self._scale = residual.std() or 1.0
        centred_arms = (data.arm[:, None] == np.arange(len(data.arms))) - data.propensity_by_arm()
        zy = np.column_stack([np.ones(len(data)), centred_arms[:, 1:], residual / self._scale])
        weight = data.relative_weight
        self._pooled = (zy[:, :-1].T * weight) @ zy / len(data)

        for_splits = weight * _overlap_weights(data)
        nursery = replace(nursery, records=pack(data, zy[:, -1], for_splits / for_splits.mean()))
        self._degrees = max(nursery.sampler.n_units - len(data.arms), 1)
        pilot, *seeds = self._seeds(1 + -(-self.n_estimators // _BAG_SIZE))
        if self.min_samples_leaf is None:
            leaf = np.ceil(nursery.rules.min_leaf / (1 + _explained(nursery, pilot) / _STRONG))
            nursery = replace(nursery, rules=nursery.rules._replace(min_leaf=int(leaf)))
        grown = in_threads(lambda own: _grow_bag(nursery, zy, weight, own), seeds, self.n_jobs)
        self._bags, credits = zip(*progress(grown, "bags of trees", len(seeds)), strict=True)
        self._credit = np.sum(credits, axis=0)
        probed = nursery.binned[sample_rows(len(data), _PROBED_ROWS)]
        self._unresolved = unresolved(list(chain(*self._bags)), probed, self._pooled)

    def _fit_mean(self, coded: Array, nursery: Nursery, data: Experiment) -> Array:
        """Fit the baseline for new rows, and return each training row's held-out m(x)."""
        seed = draw_seed(self.random_state)
        folds = make_folds(data, _FOLDS, seed, by_outcome=False)
        design, odds = self.encoder_.expand(coded), data.propensity_by_arm()
        # Under the same odds for all, an error in m(x) adds only noise, so a quick model will do.
        if not data.odds_vary and data.context is None:
            self._mean, self._mix = BoostedMean(design, nursery, data, folds), odds[0, 1:].copy()
            return self._mean.held_out(design, nursery.binned, folds)
        # New rows come without odds, so their baseline is control's outcome.
        outcomes = cross_fit_outcomes(Design.of(self.encoder_, coded), data, folds, seed=seed)
        untreated = replace(data, y=data.y - picked(outcomes, data.arm) + outcomes[:, 0])
        self._mean, self._mix = BoostedMean(design, nursery, untreated, folds), 0.0
        return (odds * outcomes).sum(axis=1)

    def _effects(self, coded: Array) -> Array:
        return self._solve(coded, with_variance=False)[0]

    def _baseline(self, coded: Array) -> Array:
        parts = (coded[rows] for rows in blocks(len(coded), 4 * _PREDICTION_ROWS))
        return np.concatenate(
            [self._mean.predict(self.encoder_.expand(x), apply_bins(x, self._bins)) for x in parts]
        )

    def _solve(self, coded: Array, with_variance: bool) -> tuple[Array, Array]:
        """The uplift and its variance. The regression's first coefficient is its intercept."""

        def fill(rows: slice) -> None:
            binned = apply_bins(coded[rows], self._bins)
            theta[rows], variance[rows] = solve(self._bags, binned, self._pooled, with_variance)

        theta, variance = np.empty((2, len(coded), len(self._arms)))
        parts = blocks(len(coded), _PREDICTION_ROWS)
        list(progress(in_threads(fill, parts, self.n_jobs), "predicting", len(parts)))
        return theta[:, 1:] * self._scale, (variance[:, 1:] + self._unresolved) * self._scale**2


def _overlap_weights(data: Experiment) -> Array:
    """Weights under which the arms' mean residuals differ as the regression's slopes do.

    With two arms they are 1 - e for the treated and e for control, each times its arm's share.
    """
    odds = data.propensity_by_arm()
    inverse = np.divide(1, odds, out=np.zeros(odds.shape), where=odds > 0)
    return data.shares[data.arm] * picked(inverse, data.arm) / inverse.sum(axis=1)


def _explained(nursery: Nursery, seed: np.uint64) -> float:
    """The share of the centred outcome's variance that one tree finds again in other rows."""
    state = np.array([seed])
    drawn = nursery.sampler.draw(state)
    nodes, sums, _gains, _credit = nursery.split(drawn, state)
    means = sums[:, TOTAL] / (sums[:, WEIGHT] + 1)
    others = nursery.records[drawn != 1]
    leaves = find_leaves(nodes, nursery.binned, others["row"].copy())
    found = (means - means[0])[leaves, others["arm"]]
    return float(np.clip(np.mean(others["weight"] * others["y"] * found), 0, 1))


def _grow_bag(
    nursery: Nursery, zy: Array, weight: Array, seed: np.uint64
) -> tuple[list[MomentTree], Array]:
    """Trees that share one half-sample, and their gain by feature."""
    state, trees, by_feature = np.array([seed]), [], np.zeros(nursery.binned.shape[1])
    sampler = nursery.sampler.half_sample(state)
    for _ in range(_BAG_SIZE):
        drawn = sampler.draw(state)
        nodes, _sums, _gains, credit = nursery.split(drawn, state)
        trees.append(fill_leaves(nodes, nursery.binned, drawn, zy, weight))
        by_feature += np.bincount(nodes.feature, credit, minlength=len(by_feature))
    return trees, by_feature
