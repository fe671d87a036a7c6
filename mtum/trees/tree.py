"""One uplift tree, to be read by people."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mtum.inputs import Experiment, as_frame, listing, one_row_per_customer
from mtum.inputs.options import require_choice
from mtum.nuisance.covariates import Columns
from mtum.trees.base import Tree, TreeModel
from mtum.trees.binning import apply_bins
from mtum.trees.nodes import LEAF, find_leaves, tally
from mtum.trees.parameters import documented_trees
from mtum.trees.pruning import RULES, prune
from mtum.trees.reading import describe_nodes
from mtum.trees.rules import COUNT
from mtum.trees.sampling import pack
from mtum.typing import Arm, Array, ByArm, Column, Features


@documented_trees
class UpliftTree(TreeModel):
    """A single tree whose leaves are segments that respond differently to the arms.

    A leaf predicts each arm's mean outcome among its rows. By default the tree is honest: half
    of the rows choose the splits and the other half give the means, so that a segment does not
    look better for having been picked. Every feature is tried at every split. A parameter left
    as None takes the recipe's value; the default splits by "ed", and keeps in each leaf the
    number of rows to the power 2/3.

    Parameters
    ----------
    {control, criterion, recipe}
    honest : bool, optional
        True by default, and False under a published ``recipe``.
    {max_depth, min_samples_leaf, min_samples_arm, min_samples_split, min_child_share, n_reg}
    {alpha, treatment_weights, pair_weights, normalize, max_bins, random_state}

    Attributes
    ----------
    nodes_ : DataFrame
        A row per node: its ``parent``, ``depth``, ``condition`` (how it differs from its
        parent), whole ``rule``, whether it is a ``leaf``, and the ``gain`` of its split.
    outcomes_ : DataFrame
        For each node and arm, the mean outcome.
    counts_ : DataFrame
        The number of rows behind each of those means.
    feature_importances_ : Series
        Each feature's share of the splits' gain.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(20_000)
    >>> tree = mtum.UpliftTree(control="none", max_depth=1)
    >>> tree = tree.fit(data.X, data.y, treatment=data.treatment)
    >>> tree.rules().shape
    (2, 3)
    """

    def __init__(
        self,
        *,
        control: Arm = None,
        criterion: str | None = None,
        recipe: str | None = None,
        honest: bool | None = None,
        max_depth: int | None = None,
        min_samples_leaf: float | None = None,
        min_samples_arm: int | None = None,
        min_samples_split: int | None = None,
        min_child_share: float | None = None,
        n_reg: float | None = None,
        alpha: float | None = None,
        treatment_weights: Mapping[Arm, float] | None = None,
        pair_weights: Mapping[tuple[Arm, Arm], float] | None = None,
        normalize: bool | None = None,
        max_bins: int | None = None,
        random_state: int | None = 0,
    ) -> None:
        self._keep_settings(locals())

    @property
    def nodes_(self) -> pd.DataFrame:
        """A row per node, saying how it is reached."""
        check_is_fitted(self)
        nodes = describe_nodes(self._tree.nodes, self._bins, self.encoder_.features, self._gaps)
        return nodes.assign(gain=np.where(nodes["leaf"], np.nan, self._tree.gains))

    @property
    def outcomes_(self) -> pd.DataFrame:
        """Each arm's mean outcome in each node."""
        check_is_fitted(self)
        low, high = self.levels_ or (0, 1)
        rates = self._tree.rates.clip(*self._range)
        return self._arms.frame(low + rates * (high - low)).rename_axis("node")

    @property
    def counts_(self) -> pd.DataFrame:
        """The rows of each arm behind each node's means."""
        check_is_fitted(self)
        return self._arms.frame(self._tree.sums[:, COUNT].astype(int)).rename_axis("node")

    def rules(self) -> pd.DataFrame:
        """List the segments, from left to right.

        Returns
        -------
        outcomes : DataFrame of shape (n_leaves, n_arms)
            Each leaf's mean outcome by arm, labelled with its rule in words.
        """
        leaves = self.nodes_.query("leaf").sort_values("position")
        return self.outcomes_.loc[leaves.index].set_axis(pd.Index(leaves["rule"]))

    @documented_trees
    def apply(self, X: Features) -> pd.Series:
        """Find each unit's segment.

        Parameters
        ----------
        {X}

        Returns
        -------
        node : Series
            The leaf's number in ``nodes_``, on the index of X.
        """
        coded, index = self._read(X)
        rows = np.arange(len(coded), dtype=np.uint32)
        leaves = find_leaves(self._tree.nodes, apply_bins(coded, self._bins), rows)
        return pd.Series(leaves.astype(int), index=index, name="node")

    @documented_trees
    @one_row_per_customer
    def prune(
        self,
        X: Features,
        y: Column,
        *,
        treatment: Column,
        propensity: ByArm = None,
        adjust_for: Features = None,
        groups: Column = None,
        sample_weight: Column = None,
        counts: Column = None,
        rule: Literal["error", "merit"] = "error",
    ) -> Self:
        """Remove the splits that validation rows, unseen in training, do not bear out.

        Parameters
        ----------
        {X, y, treatment, propensity, adjust_for, groups, sample_weight, counts}
        rule : {"error", "merit"}
            With "error", a subtree stays if it lowers the squared error of the uplifts. "merit"
            is Rzepakowski and Jaroszewicz's maximum class probability rule: a subtree stays if
            it widens the largest gap between a treatment and control.

        Returns
        -------
        pruned : UpliftTree
            A copy. This tree is left as it was.
        """
        require_choice("rule", rule, RULES)
        coded, _ = self._read(X)
        data = self._read_experiment(X, y, treatment, propensity, groups, sample_weight)
        if set(data.arms.names) != set(self._arms.names):
            raise ValueError(
                f"The validation rows have arms {listing(data.arms.names)}, but the tree has "
                f"{listing(self._arms.names)}. Pass rows from the same experiment."
            )
        features = Columns(as_frame(X), self.encoder_, coded)
        coded, data = self._corrected(coded, self._assign(features, data, adjust_for))
        low, high = self.levels_ or (0, 1)
        records = pack(data, (data.y - low) / (high - low), data.weight)
        sums = tally(self._tree.nodes, apply_bins(coded, self._bins), records, len(data.arms))
        in_order = [data.arms.names.index(name) for name in self._arms.names]
        pruned = copy(self)
        pruned._keep(prune(self._tree, sums[:, :, in_order], rule))
        return pruned

    def _defaults(self) -> dict[str, Any]:
        whole = {"max_features": 1.0, "max_samples": 1.0, "bootstrap": False}
        whole |= {"one_feature_chance": 0.0}
        if self.recipe is None:
            return whole | {
                "honest": True,
                "centred": False,
                "shrink_leaves": False,
                "max_bins": 255,
            }
        return whole

    def _leaf_size(self, data: Experiment) -> int:
        return int(len(data) ** (2 / 3))

    def _fit(self, coded: Array, data: Experiment) -> None:
        nursery = self._prepare(coded, data)
        self._gaps = nursery.binned.min(axis=0) == 0
        self._keep(nursery.grow(self._seeds(1)[0])[0])

    def _keep(self, tree: Tree) -> None:
        self._tree, self._trees = tree, [(tree.nodes, tree.rates)]
        credit = np.where(tree.nodes.child == LEAF, 0, tree.credit)
        self._credit = np.bincount(tree.nodes.feature, credit, minlength=self.n_features_in_)
