"""The default way to grow trees and the published ways, and the checks on each setting."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from mtum.inputs import Arms, as_numbers, listing
from mtum.inputs.options import require_choice, require_number
from mtum.trees.binning import MAX_BINS
from mtum.trees.rules import CRITERIA
from mtum.typing import Array

MAX_TREES = 100_000


@dataclass(frozen=True)
class Recipe:
    """Every setting. An estimator's parameter of the same name wins, unless it is None."""

    criterion: str = "ed"
    honest: bool = False
    max_depth: int = 2**31
    min_samples_leaf: float | None = 1
    min_samples_arm: int = 1
    min_samples_split: int = 0
    min_child_share: float = 0.0
    max_features: int | float | str = "sqrt"
    max_samples: float = 1.0
    bootstrap: bool = True
    n_reg: float = 0.0
    alpha: float = 0.5
    normalize: bool = True
    max_bins: int = MAX_BINS
    # The rest belong to the recipe alone.
    # Draw a fixed share of each arm's successes and of its failures, and not only of the arm.
    within_outcomes: bool = True
    # Smooth a child's rates as (successes + 1) / (rows + 2), and not toward its parent's.
    laplace: bool = False
    # Smooth the parent's rates in the same way, before comparing its children with it.
    smooth_parent: bool = False
    # Smooth in the same way the share of rows that goes left.
    smooth_shares: bool = False
    # Under "ed", measure the children's rates from their parent's. The plain gain also rewards a
    # cut that happens to send the arms different ways, if that inflates the average uplift.
    centred: bool = False
    # Pull toward the parent's own shrunk rates, and not its plain ones. An arm with fewer than
    # min_samples_split rows keeps its parent's rate.
    chained: bool = False
    # Shrink the rates that leaves predict, and not only those that choose cuts.
    shrink_leaves: bool = False
    # Shrink the gaps between arms, and leave their common level free.
    free_baseline: bool = False
    # Split only if every arm has both outcomes, and more than min_samples_split rows.
    every_arm_must_vary: bool = False
    # Draw features once per node, even if none proves useful. Stop if too few still vary.
    single_draw: bool = False
    # The chance that a node tries one feature only.
    one_feature_chance: float = 0.0
    # The divergence and alpha of the normaliser, where they are not the criterion's.
    normalizer: tuple[str, float] | None = None
    min_gain: float = 1e-14


RECIPES = {
    None: Recipe(
        min_samples_leaf=None,
        min_samples_arm=5,
        max_features="auto",
        max_samples=0.5,
        bootstrap=False,
        n_reg=10.0,
        normalize=False,
        max_bins=63,
        centred=True,
        shrink_leaves=True,
        free_baseline=True,
    ),
    "rzepakowski": Recipe(criterion="kl", min_samples_arm=5, laplace=True, smooth_parent=True),
    "guelman": Recipe(
        criterion="kl",
        min_samples_arm=5,
        min_samples_split=20,
        max_samples=0.5,
        bootstrap=False,
        laplace=True,
        smooth_shares=True,
        every_arm_must_vary=True,
        single_draw=True,
    ),
    "zhao": Recipe(
        criterion="cts",
        min_samples_arm=0,
        min_samples_split=100,
        min_child_share=0.1,
        n_reg=3.0,
        chained=True,
        shrink_leaves=True,
        one_feature_chance=0.05,
        min_gain=-1e-14,
    ),
    "causalml": Recipe(
        criterion="kl",
        max_depth=4,
        min_samples_leaf=101,
        min_samples_arm=10,
        max_features="round",
        n_reg=10.0,
        alpha=1.0,
        max_bins=20,
        chained=True,
        normalizer=("kl", 0.9),
    ),
}

_WHOLE = {
    "max_depth": (0, np.inf),
    "min_samples_arm": (0, 2**31),
    "min_samples_split": (0, 2**31),
    "max_bins": (2, MAX_BINS),
    "n_estimators": (1, MAX_TREES),
}
_REAL = {
    "min_child_share": (0, 0.5),
    "max_samples": (1e-6, 1),
    "n_reg": (0, 1e12),
    "alpha": (0, 1),
    "level": (1e-300, 1),
}
_REQUIRED = ("n_estimators", "level")
_SWITCHES = ("honest", "bootstrap", "normalize", "oob")


def read_recipe(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> Recipe:
    """Check an estimator's parameters. Those left as None take ``defaults``, then the recipe's."""
    require_choice("recipe", params.get("recipe"), RECIPES)
    given = {
        name: value for name, value in params.items() if value is not None or name in _REQUIRED
    }
    for name, (low, high) in (_WHOLE | _REAL).items():
        require_number(name, given.get(name, low), low, high, whole=name in _WHOLE)
    for name in _SWITCHES:
        require_choice(name, given.get(name, True), [True, False])
    settings = {field.name: given[field.name] for field in fields(Recipe) if field.name in given}
    recipe = replace(RECIPES[params.get("recipe")], **{**defaults, **settings})
    require_choice("criterion", recipe.criterion, CRITERIA)
    if recipe.criterion not in ("cts", "interaction") and recipe.min_samples_arm == 0:
        raise ValueError(
            f"criterion={recipe.criterion!r} compares the arms in each child, so it needs "
            "min_samples_arm=1 or more."
        )
    return recipe


def count_leaf_rows(min_samples_leaf: float, n_rows: int) -> int:
    """The fewest rows in a leaf, given as a count or as a share of ``n_rows``."""
    if isinstance(min_samples_leaf, Integral) and 1 <= int(min_samples_leaf) <= 2**31:
        return int(min_samples_leaf)
    if isinstance(min_samples_leaf, float | np.floating) and 0 <= min_samples_leaf <= 0.5:
        return max(int(np.ceil(min_samples_leaf * n_rows)), 1)
    raise ValueError(
        f"min_samples_leaf={min_samples_leaf!r} will not do. Use a whole number of rows, "
        "or a share of the rows up to 0.5."
    )


def count_features(max_features: int | float | str, n_features: int) -> int:
    """How many features to try at each split."""
    root = np.sqrt(n_features)
    named = {"auto": np.ceil(max(root, n_features / 3)), "sqrt": root, "round": round(root)}
    if isinstance(max_features, str) and max_features in named:
        return int(named[max_features])
    if isinstance(max_features, Integral) and max_features >= 1:
        return min(int(max_features), n_features)
    if isinstance(max_features, float) and 0 < max_features <= 1:
        return max(int(max_features * n_features), 1)
    raise ValueError(
        f"max_features={max_features!r} will not do. Use a count, a share up to 1.0, "
        f"or one of {listing(named)}."
    )


def pair_table(arms: Arms, alpha: float, by_treatment: Any, by_pair: Any) -> Array:
    """The weight of each arm's divergence from each other arm: alpha, lambda and gamma in one."""
    size = len(arms) - 1
    lambdas, gammas = np.full(size, 1 / size), np.full((size, size), 1 / size**2)
    if by_treatment is not None:
        weights = _shares(by_treatment, "treatment_weights")
        lambdas[:] = 0
        lambdas[_positions(arms, list(by_treatment), "treatment_weights")] = weights
    if by_pair is not None:
        weights = _shares(by_pair, "pair_weights")
        if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in by_pair):
            raise ValueError("pair_weights needs pairs of treatments as keys: {('a', 'b'): 1}.")
        first, second = zip(*by_pair, strict=True)
        gammas[:] = 0
        gammas[tuple(_positions(arms, names, "pair_weights") for names in (first, second))] = (
            weights
        )
    table = np.zeros((size + 1, size + 1))
    table[1:, 0], table[1:, 1:] = alpha * lambdas, (1 - alpha) * gammas
    np.fill_diagonal(table, 0)
    return table


def _positions(arms: Arms, names: Any, what: str) -> list[int]:
    arms.require_known(names, what)
    if arms.control in names:
        raise ValueError(f"{what} names control, {arms.control!r}. Weigh only the treatments.")
    return [arms.treatments.index(name) for name in names]


def _shares(weights: Any, what: str) -> Array:
    if not isinstance(weights, Mapping):
        raise ValueError(f"{what} must be a dict, so that treatments are matched by name.")
    values = as_numbers(list(weights.values()), what)
    if values.sum() <= 0 or values.min() < 0:
        raise ValueError(f"{what} must be 0 or more, and not all 0. They are scaled to sum to 1.")
    return values / values.sum()
