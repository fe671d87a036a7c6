"""A policy small enough to print."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from mtum.inputs import Arms, as_frame, listing, shared_index
from mtum.inputs.options import require_number
from mtum.policy.base import LearnedPolicy, Training
from mtum.policy.offers import priced
from mtum.policy.questions import find_questions
from mtum.policy.search import Leaf, Split, search
from mtum.trees.binning import MAX_BINS, Bins, apply_bins, learn_bins
from mtum.trees.conditions import Rule, describe, read_conditions
from mtum.trees.recipes import count_leaf_rows
from mtum.typing import Arm, Array, ByArm, Column, Features

# The search visits every pair of features.
MAX_FEATURES = 500


@priced
class PolicyTree(LearnedPolicy):
    """A shallow tree with an arm in each leaf, chosen for the highest doubly robust net value.

    Up to depth 2 the search is exhaustive: no tree made of the candidate questions scores higher
    on the training rows. That score flatters it, so judge it on other rows with :func:`net_gain`.

    Parameters
    ----------
    {control, terms}
    max_depth : int
        From 0, the best single arm, to 6. Past 2, each split is chosen by looking two levels ahead.
    min_samples_leaf : int or float
        The fewest rows in a leaf, or a share of the rows.
    max_bins : int
        Numbers are cut into up to this many bins, with gaps sent either way. A column of up to
        six categories is divided in every way; a larger one along each arm's ranking of them.
    random_state : int
        For the folds that cross-fit the scores.

    Attributes
    ----------
    leaves_ : list of Rule
        The lines of :meth:`rules` as data: each has ``conditions``, an ``arm`` and a ``share``.

    Examples
    --------
    >>> import pandas as pd
    >>> import mtum
    >>> X = pd.DataFrame({"channel": ["app", "web"] * 1_000})
    >>> data = mtum.datasets.simulate(X, {"none": 0.4, "email": [0.7, 0.1] * 1_000})
    >>> tree = mtum.policy.PolicyTree(control="none").fit(X, data.y, treatment=data.treatment)
    >>> print(tree.rules())
    if channel is app: email (50%)
    if channel is web: none (50%)
    """

    def __init__(
        self,
        *,
        control: Arm = None,
        value: Column = 1,
        cost: ByArm = None,
        triggered_cost: ByArm = None,
        max_depth: int = 2,
        min_samples_leaf: float = 0.02,
        max_bins: int = 32,
        random_state: Any = 0,
    ) -> None:
        self.control = control
        self.value = value
        self.cost = cost
        self.triggered_cost = triggered_cost
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_bins = max_bins
        self.random_state = random_state

    @priced
    def fit_scores(self, X: Features, scores: Features) -> Self:
        """Learn from scores of your own, in place of an experiment. No costs are applied.

        Parameters
        ----------
        {X}
        scores : DataFrame of shape (n_units, n_arms)
            Each unit's net value under each arm, control included.

        Returns
        -------
        self : PolicyTree
        """
        self._check_settings()
        names = as_frame(scores, "scores").columns.tolist()
        if self.control not in names:
            raise ValueError(
                f"control={self.control!r} is not among the columns of scores: {listing(names)}. "
                "Give a column for every arm."
            )
        arms = Arms((self.control, *(name for name in names if name != self.control)))
        shared_index(X=X, scores=scores)
        self._grow(self._begin(X, arms), arms.columns(scores, "scores"))
        self.arms_ = list(arms.names)
        return self

    def rules(self) -> str:
        """Put the policy in words.

        A gap in a column that had none in training, or an unseen category, follows the majority.

        Returns
        -------
        rules : str
            A line for each leaf: its condition, its arm, and its share of the training rows.
        """
        check_is_fitted(self)
        lines = []
        for rule in self.leaves_:
            opening = f"if {describe(rule.conditions)}" if rule.conditions else "always"
            lines.append(f"{opening}: {rule.arm} ({rule.share:.0%})")
        return "\n".join(lines)

    @priced
    def apply(self, X: Features) -> pd.Series:
        """Find the rule that applies to each unit.

        Parameters
        ----------
        {X}

        Returns
        -------
        rule : Series
            Its line in :meth:`rules`, counted from 0, on the index of X.
        """
        coded, index = self._read(X)
        return pd.Series(self._route(coded), index=index, name="rule")

    def _check_settings(self) -> None:
        require_number("max_depth", self.max_depth, 0, 6, whole=True)
        require_number("max_bins", self.max_bins, 2, MAX_BINS, whole=True)
        count_leaf_rows(self.min_samples_leaf, 1)

    def _begin(self, X: Features, arms: Arms) -> Array:
        dtypes = as_frame(X).dtypes
        if len(dtypes) > MAX_FEATURES:
            raise ValueError(
                f"X has {len(dtypes):,} columns, and PolicyTree searches every pair of at most "
                f"{MAX_FEATURES}. Keep those that you would want to see in a rule."
            )
        return super()._begin(X, arms)

    def _fit(self, training: Training) -> None:
        self._grow(training.coded, training.scores * training.data.relative_weight[:, None])

    def _grow(self, coded: Array, scores: Array) -> None:
        scores = np.ascontiguousarray(scores - scores[:, :1])
        bins = self._bins = learn_bins(coded, self.encoder_.n_categories, self.max_bins)
        binned = np.ascontiguousarray(apply_bins(coded, bins).T)
        gaps = binned.min(axis=1) == 0
        asked = [
            find_questions(column, size, categorical, scores, self.max_bins)
            for column, size, categorical in zip(binned, bins.sizes, bins.categorical, strict=True)
        ]
        for j in np.flatnonzero(bins.categorical):
            binned[j] = asked[j].pools[binned[j]]
        fewest = count_leaf_rows(self.min_samples_leaf, len(coded))
        tree = search(binned, scores, [each.yes for each in asked], self.max_depth, fewest)
        self._paths, self.leaves_ = [], []
        for leaf, pools in _leaves(tree, {}):
            path = {j: mask[asked[j].pools] for j, mask in pools.items()}
            conditions = read_conditions(path, self.encoder_.features, bins, gaps)
            self._paths.append(path)
            self.leaves_.append(
                Rule(conditions, self._arms.names[leaf.arm], leaf.rows / len(coded))
            )

    def _choose(self, coded: Array) -> Array:
        arms = [self._arms.names.index(rule.arm) for rule in self.leaves_]
        return np.array(arms)[self._route(coded)]

    def _route(self, coded: Array) -> Array:
        rule = np.zeros(len(coded), dtype=np.intp)
        if used := sorted(set().union(*self._paths)):
            bins = Bins(*(part[used] for part in self._bins))
            binned = dict(zip(used, apply_bins(coded[:, used], bins).T, strict=True))
            for number, path in enumerate(self._paths):
                rule[np.all([mask[binned[j]] for j, mask in path.items()], axis=0)] = number
        return rule


def _leaves(node: Leaf | Split, masks: dict[int, Array]) -> Iterator[tuple[Leaf, dict[int, Array]]]:
    """Each leaf, with the bins of each feature that lead to it."""
    if isinstance(node, Leaf):
        yield node, masks
        return
    for child, side in ((node.left, node.yes), (node.right, ~node.yes)):
        yield from _leaves(child, masks | {node.feature: side & masks.get(node.feature, True)})
