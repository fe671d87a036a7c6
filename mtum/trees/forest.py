"""Forests of uplift trees."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import chdtri

from mtum.compiled import in_threads
from mtum.inputs import Experiment
from mtum.progress import progress
from mtum.trees.base import Tree, TreeModel
from mtum.trees.baseline import fit_baseline
from mtum.trees.binning import MAX_BINS
from mtum.trees.nodes import find_leaves
from mtum.trees.parameters import documented_trees
from mtum.typing import Arm, Array

_EVENTS_PER_ARM = 8


def rows_for_events(data: Experiment) -> float:
    """The rows in which each arm can expect a few of a rare outcome; at most a twentieth."""
    successes = np.average(data.y > data.y.min(), weights=data.weight)
    rarer = min(successes, 1 - successes) if data.binary else successes
    return float(min(_EVENTS_PER_ARM * len(data.arms) / max(rarer, 1e-9), len(data) / 20))


class Forest(TreeModel):
    """Grow many trees on threads, each from its own seed."""

    n_estimators: int
    oob: bool

    def _leaf_size(self, data: Experiment) -> int:
        return int(max(2 * np.sqrt(len(data)), rows_for_events(data)))

    def _fit(self, coded: Array, data: Experiment) -> None:
        self._baseline = None if self.recipe else fit_baseline(self.encoder_, coded, data)
        if self._baseline:
            data = replace(data, y=data.y - self._baseline(coded))
        nursery = self._prepare(coded, data)
        recipe = nursery.recipe
        if self.oob and recipe.max_samples == 1 and not nursery.sampler.bootstrap:
            raise ValueError("Every tree uses every row, so none is out of bag. Lower max_samples.")

        def grow(seed: np.uint64) -> tuple[Tree, Array, Array]:
            tree, drawn = nursery.grow(seed)
            unused = np.flatnonzero(drawn == 0 if self.oob else []).astype(np.uint32)
            return tree, unused, find_leaves(tree.nodes, nursery.binned, unused)

        self._trees, self._credit = [], np.zeros(coded.shape[1])
        totals = np.zeros((len(data) if self.oob else 0, len(data.arms)))
        votes = np.zeros(len(totals))
        grown = in_threads(grow, self._seeds(self.n_estimators), self.n_jobs)
        for tree, unused, leaves in progress(grown, "trees", self.n_estimators):
            self._trees.append((tree.nodes, tree.rates))
            self._credit += np.bincount(tree.nodes.feature, tree.credit, minlength=coded.shape[1])
            totals[unused] += tree.rates[leaves]
            votes[unused] += 1
        for name in ("oob_outcomes_", "oob_uplift_"):
            self.__dict__.pop(name, None)
        if self.oob:
            self._keep_oob(totals, votes, coded, data)

    def _predict_outcomes(self, coded: Array) -> Array:
        return self._restore(super()._predict_outcomes(coded), coded)

    def _restore(self, means: Array, coded: Array) -> Array:
        return means + self._baseline(coded)[:, None] if self._baseline else means

    def _keep_oob(self, totals: Array, votes: Array, coded: Array, data: Experiment) -> None:
        if never := np.count_nonzero(votes == 0):
            warnings.warn(
                f"{never:,} rows were used by every tree, so their out-of-bag predictions are "
                "NaN. Raise n_estimators.",
                stacklevel=5,
            )
        means = (totals / np.where(votes > 0, votes, np.nan)[:, None]).clip(*self._range)
        low, high = self.levels_ or (0, 1)
        means = low + self._restore(means, coded) * (high - low)
        self.oob_outcomes_ = data.arms.frame(means, data.index)
        self.oob_uplift_ = data.arms.frame(means[:, 1:] - means[:, :1], data.index)


@documented_trees
class UpliftForest(Forest):
    """Average many uplift trees, each grown on a sample of the rows and features.

    A parameter left as None takes the recipe's value. The default recipe splits by "ed", measured
    from the parent's uplift, and takes any strong linear trend out of an amount before growing.
    Its leaves hold at least twice the square root of the number of rows, or more if the outcome
    is rare. "kl", "chi2" and "cts" can overstate the average effect by a tenth when one arm is
    small, unless the forest is ``honest``.

    Parameters
    ----------
    {control, criterion, recipe}
    honest : bool, optional
        Grow each tree on half of its sample, and estimate its rates on the other half.
    {n_estimators, max_depth, min_samples_leaf, min_samples_arm, min_samples_split}
    {min_child_share, max_features}
    max_samples : float, optional
        The share of rows, or of groups, drawn for each tree within arms and outcomes; 0.5 by
        default.
    bootstrap : bool, optional
        Draw with replacement. The default recipe and honest trees do not.
    {n_reg, alpha, treatment_weights, pair_weights, normalize, max_bins, oob, n_jobs, random_state}

    Attributes
    ----------
    feature_importances_ : Series
        Each feature's share of the splits' gain.
    oob_outcomes_ : DataFrame
        Out-of-bag ``predict_outcomes`` for the rows that were learned from, if ``oob=True``.
    oob_uplift_ : DataFrame
        Out-of-bag ``predict`` for the same rows.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> forest = mtum.UpliftForest(control="none").fit(data.X, data.y, treatment=data.treatment)
    >>> list(forest.predict(data.X).columns)
    ['email', 'voucher']
    >>> forest.feature_importances_.idxmax()
    'recency'
    """

    def __init__(
        self,
        *,
        control: Arm = None,
        criterion: str | None = None,
        recipe: str | None = None,
        honest: bool | None = None,
        n_estimators: int = 200,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        min_samples_arm: int | None = None,
        min_samples_split: int | None = None,
        min_child_share: float | None = None,
        max_features: int | float | str | None = None,
        max_samples: float | None = None,
        bootstrap: bool | None = None,
        n_reg: float | None = None,
        alpha: float | None = None,
        treatment_weights: Mapping[Arm, float] | None = None,
        pair_weights: Mapping[tuple[Arm, Arm], float] | None = None,
        normalize: bool | None = None,
        max_bins: int | None = None,
        oob: bool = False,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep_settings(locals())


@documented_trees
class ConditionalInferenceForest(Forest):
    """A causal conditional inference forest (ccif), after Guelman, for a binary outcome.

    A node first tests each drawn feature for a link with the effect. It stops unless one is
    significant, and cuts only the most significant. Each tree is grown on a bootstrap sample in
    which the arms are equally large. With several treatments, each is tested against control
    and ``level`` is divided among them.

    How the chosen feature is cut varies between sources. Guelman, Guillén and Pérez-Marín (2015)
    use ``criterion="g2"``, which R's ``uplift`` package calls "Int". That package's default, and
    the benchmark of Olaya et al. (2020), use "ed". So does this class, unless
    ``recipe="guelman"`` brings in the "kl" of his uplift random forest.

    Parameters
    ----------
    {control}
    level : float
        The p-value that a feature must reach.
    {criterion}
    recipe : "guelman", optional
        Smooth and stop as R's ``uplift`` package does: small leaves, no propensities, and one
        draw of features per node. The default draws again until no feature is left.
    {n_estimators, max_depth, min_samples_leaf, min_samples_arm, max_features, max_bins, oob}
    {n_jobs, random_state}

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000, arms=2)
    >>> forest = mtum.ConditionalInferenceForest(control="none", level=0.01)
    >>> forest.fit(data.X, data.y, treatment=data.treatment).predict(data.X).shape
    (2000, 1)
    """

    level: float
    _binary_only = True
    _balanced = True

    def __init__(
        self,
        *,
        control: Arm = None,
        level: float = 0.05,
        criterion: str | None = None,
        recipe: str | None = None,
        n_estimators: int = 200,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        min_samples_arm: int | None = None,
        max_features: int | float | str | None = None,
        max_bins: int | None = None,
        oob: bool = False,
        n_jobs: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep_settings(locals())

    def _defaults(self) -> dict[str, Any]:
        return {"bootstrap": True, "max_samples": 1.0}

    def _critical_values(self, n_treatments: int) -> Array:
        degrees = np.maximum(np.arange(MAX_BINS + 1), 1)
        return chdtri(degrees, self.level / n_treatments)
