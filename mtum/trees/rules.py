"""What the compiled grower is told, and the layout of what it reads."""

from typing import NamedTuple

import numpy as np

from mtum.typing import Array

ED, KL, CHI2, CTS, INTERACTION, G2 = range(6)
CRITERIA = {"ed": ED, "kl": KL, "chi2": CHI2, "cts": CTS, "interaction": INTERACTION, "g2": G2}
NO_NORMALIZER = -1

# The three sums that describe an arm in a node or a bin.
COUNT, WEIGHT, TOTAL = range(3)

# One sampled row. ``weight`` includes ``count``, the times that the row was drawn.
RECORD = np.dtype([("row", "u4"), ("arm", "u2"), ("count", "u2"), ("weight", "f4"), ("y", "f4")])


class Rules(NamedTuple):
    """How to grow a tree. ``Recipe`` explains the switches at the end."""

    criterion: int
    # pairs[i, j] weighs the divergence of arm i from arm j.
    pairs: Array
    normalizer: int
    alpha: float
    # Each arm's imaginary rows at the rate that smoothing pulls toward.
    prior: Array
    max_depth: int
    min_leaf: int
    min_arm: int
    min_share: float
    min_split: int
    # An arm with fewer rows than this in a child keeps its parent's rate.
    inherit_below: int
    min_gain: float
    max_features: int
    one_feature_chance: float
    # The chi-squared value that a feature must reach, by degrees of freedom. Empty for no test.
    critical: Array
    laplace: bool
    smooth_parent: bool
    smooth_shares: bool
    centred: bool
    chained: bool
    every_arm_must_vary: bool
    single_draw: bool
