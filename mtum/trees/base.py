"""What trees and forests share: from checked data to fitted trees, and back to predictions."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mtum.base import UpliftModel
from mtum.compiled import blocks, in_threads
from mtum.inputs import Experiment
from mtum.nuisance.correction import Correction
from mtum.nuisance.learner import draw_seed
from mtum.progress import progress
from mtum.trees.binning import Bins, apply_bins, learn_bins
from mtum.trees.grower import grow
from mtum.trees.nodes import Nodes, add_rates, estimate, find_leaves, tally
from mtum.trees.recipes import Recipe, count_features, count_leaf_rows, pair_table, read_recipe
from mtum.trees.rules import CRITERIA, CTS, NO_NORMALIZER, WEIGHT, Rules
from mtum.trees.sampling import Sampler, make_sampler, pack, select
from mtum.typing import Array

_PREDICTION_ROWS = 16_384
_DIVERGENCES = ("ed", "kl", "chi2")


class Tree(NamedTuple):
    """A fitted tree. Rates are in the outcome's units, and sums in standardised ones."""

    nodes: Nodes
    rates: Array
    sums: Array
    gains: Array
    # Each split's gain, weighted by the rows that it divides.
    credit: Array


@dataclass(frozen=True)
class Nursery:
    """All that is prepared once, so that each tree needs only a seed."""

    binned: Array
    bins: Bins
    records: Array
    sampler: Sampler
    rules: Rules
    recipe: Recipe
    arm_means: Array
    center: float
    scale: float

    def split(self, drawn: Array, state: Array) -> tuple[Nodes, Array, Array, Array]:
        """Choose a tree's splits on the drawn rows. Return nodes, sums, gains and credit."""
        growing = select(self.records, drawn, False)
        nodes, sums, gains = grow(growing, self.binned, self.bins, self.rules, state)
        return nodes, sums, gains, np.maximum(gains, 0) * sums[:, WEIGHT].sum(axis=1)

    def grow(self, seed: np.uint64) -> tuple[Tree, Array]:
        """Return a tree, and how it used each row."""
        recipe, rules, state = self.recipe, self.rules, np.array([seed])
        drawn = self.sampler.draw(state)
        nodes, sums, gains, credit = self.split(drawn, state)
        if recipe.honest:
            sums = tally(nodes, self.binned, select(self.records, drawn, True), len(rules.prior))
        # UCTS re-estimates by plain means.
        shrunk = recipe.shrink_leaves and not (recipe.chained and recipe.honest)
        prior = np.full(len(rules.prior), recipe.n_reg * shrunk, dtype=float)
        fewest = rules.inherit_below if shrunk else 1
        rates = estimate(nodes.child, sums, self.arm_means, prior, fewest, recipe.free_baseline)
        gains = gains * self.scale ** (1 if rules.criterion == CTS else 2)
        return Tree(nodes, self.center + self.scale * rates, sums, gains, credit), drawn


class TreeModel(UpliftModel):
    """The base of the uplift trees and forests."""

    recipe: str | None
    random_state: Any
    n_jobs: int | None = None
    _balanced: ClassVar[bool] = False
    # Each tree's splits and rates.
    _trees: list[tuple[Nodes, Array]]
    _credit: Array

    @property
    def feature_importances_(self) -> pd.Series:
        """Each feature's share of the splits' gain, weighted by the rows that they divide."""
        check_is_fitted(self)
        shares = self._credit / (self._credit.sum() or 1)
        return pd.Series(shares, index=self.encoder_.names, name="importance")

    def _keep_settings(self, arguments: dict[str, Any]) -> None:
        """Store the constructor's many arguments unchanged, as scikit-learn asks."""
        self.__dict__.update({k: value for k, value in arguments.items() if value is not self})

    def _defaults(self) -> dict[str, Any]:
        """Where this estimator departs from its recipe."""
        return {}

    def _leaf_size(self, data: Experiment) -> int:
        """The default ``min_samples_leaf``."""
        raise NotImplementedError

    def _critical_values(self, n_treatments: int) -> Array:
        return np.empty(0)

    def _prepare(self, coded: Array, data: Experiment) -> Nursery:
        recipe = read_recipe(self.get_params(), self._defaults())
        if recipe.criterion in ("kl", "chi2", "g2"):
            self._require_binary(data, f"criterion={recipe.criterion!r}")
        if self.recipe in ("rzepakowski", "guelman"):
            self._require_binary(data, f"recipe={self.recipe!r}")
        sampler = make_sampler(
            data,
            recipe.max_samples,
            bootstrap=recipe.bootstrap,
            honest=recipe.honest,
            balanced=self._balanced,
            within_outcomes=recipe.within_outcomes,
        )
        growing = round(len(data) * sampler.grow.sum() / sampler.n_units)
        rules = self._rules(recipe, data, growing, coded.shape[1])
        self._bins = learn_bins(coded, self.encoder_.n_categories, recipe.max_bins)
        weight = None if data.weight is None else data.weight / data.weight.mean()
        # Records hold single precision, which standardising spares.
        center, scale = (0.0, 1.0) if data.binary else (data.y.mean(), data.y.std() or 1.0)
        y = data.y if data.binary else (data.y - center) / scale
        totals = np.bincount(data.arm, y if weight is None else y * weight)
        self._range = data.y.min(), data.y.max()
        return Nursery(
            sampler=sampler,
            binned=apply_bins(coded, self._bins, self.n_jobs),
            bins=self._bins,
            records=pack(data, y, weight),
            rules=rules,
            recipe=recipe,
            arm_means=totals / np.bincount(data.arm, weight),
            center=center,
            scale=scale,
        )

    def _rules(self, recipe: Recipe, data: Experiment, n_growing: int, n_features: int) -> Rules:
        params, n_arms = self.get_params(), len(data.arms)
        alpha = float(recipe.alpha) if n_arms > 2 else 1.0
        kind, kind_alpha = recipe.normalizer or (recipe.criterion, alpha)
        normalized = recipe.normalize and recipe.criterion in _DIVERGENCES
        prior = np.full(n_arms, 2.0 if recipe.laplace else recipe.n_reg)
        if recipe.free_baseline and not self._balanced:
            # In proportion to the arms, so that all are pulled equally far.
            prior = prior * data.shares * n_arms
        leaf = self._leaf_size(data) if recipe.min_samples_leaf is None else recipe.min_samples_leaf
        return Rules(
            criterion=CRITERIA[recipe.criterion],
            pairs=pair_table(
                data.arms, alpha, params.get("treatment_weights"), params.get("pair_weights")
            ),
            normalizer=CRITERIA[kind] if normalized else NO_NORMALIZER,
            alpha=kind_alpha,
            prior=prior.astype(float),
            max_depth=int(min(recipe.max_depth, len(data))),
            min_leaf=count_leaf_rows(leaf, n_growing),
            min_arm=int(recipe.min_samples_arm),
            min_share=float(recipe.min_child_share),
            min_split=int(recipe.min_samples_split),
            inherit_below=max(int(recipe.min_samples_split), 1) if recipe.chained else 1,
            min_gain=recipe.min_gain,
            max_features=count_features(recipe.max_features, n_features),
            one_feature_chance=recipe.one_feature_chance,
            critical=self._critical_values(n_arms - 1),
            laplace=recipe.laplace,
            smooth_parent=recipe.smooth_parent,
            smooth_shares=recipe.smooth_shares,
            centred=recipe.centred and recipe.criterion == "ed",
            chained=recipe.chained,
            every_arm_must_vary=recipe.every_arm_must_vary,
            single_draw=recipe.single_draw,
        )

    @property
    def _correction(self) -> Correction:
        return "weights" if self.recipe is None else "none"

    def _seeds(self, count: int) -> Array:
        return np.random.SeedSequence(draw_seed(self.random_state)).generate_state(count, np.uint64)

    def _predict_outcomes(self, coded: Array) -> Array:
        def average(block: slice) -> Array:
            binned = apply_bins(coded[block], self._bins)
            rows = np.arange(len(binned), dtype=np.uint32)
            totals = np.zeros((len(self._arms), len(binned)))
            for nodes, rates in self._trees:
                add_rates(rates, find_leaves(nodes, binned, rows), totals)
            return totals.T / len(self._trees)

        parts = blocks(len(coded), _PREDICTION_ROWS)
        means = progress(in_threads(average, parts, self.n_jobs), "predicting", len(parts))
        return np.concatenate(list(means)).clip(*self._range)
