"""Effects within parts of the customers: deciles of a score, or named segments."""

from itertools import pairwise

import numpy as np
import pandas as pd

from mtum.arrays import rows_by_code
from mtum.inputs import as_series
from mtum.inputs.options import require_number
from mtum.inputs.predictions import read_uplift
from mtum.metrics.estimate import Estimate, estimate_table
from mtum.metrics.reading import Unbiased, metric, read_evaluator
from mtum.metrics.scores import Evaluator
from mtum.metrics.support import require_support
from mtum.metrics.targeting import read_curve
from mtum.progress import progress
from mtum.typing import Arm, ByArm, Column

MAX_BINS = 100
MAX_SEGMENTS = 1_000
_UNKNOWN = Estimate(np.nan, np.nan)


@metric
def decile_table(
    y: Column,
    treatment: Column,
    uplift: ByArm,
    control: Arm = None,
    *,
    bins: int = 10,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    folds: Column = None,
    method: Unbiased = "doubly_robust",
) -> pd.DataFrame:
    """Estimate the uplift of each unit's best treatment, in equal bins of decreasing score.

    Nothing is withheld, so a bin can show harm.

    Parameters
    ----------
    {y, treatment, uplift, control}
    bins : int
        How many bins, at most 100.
    {propensity, outcomes, groups, sample_weight, counts, folds, unbiased}

    Returns
    -------
    deciles : DataFrame
        A row per bin, best first: the mean score (predicted), and the measured uplift per unit
        in the bin (value, se, low, high).

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> table = mtum.metrics.decile_table(data.y, data.treatment, data.truth.uplift, "none")
    >>> len(table), list(table.columns)
    (10, ['predicted', 'value', 'se', 'low', 'high'])
    """
    design = (propensity, outcomes, groups, sample_weight, method)
    evaluator = read_evaluator(y, treatment, control, *design, uplift=uplift, folds=folds)
    data = evaluator.data
    require_number("bins", bins, 1, min(MAX_BINS, len(data)), whole=True)
    curve = read_curve(evaluator, uplift, folds, method, withhold=False)
    edges = np.arange(bins + 1) / bins
    rises = (high - low for low, high in pairwise(map(curve._height, edges)))
    index = pd.RangeIndex(1, bins + 1, name="decile" if bins == 10 else "bin")
    table = estimate_table((evaluator.estimate(rise) * bins for rise in rises), index)
    score = read_uplift(uplift, data.arms, data.index).max(axis=1)
    promised = curve._ranking.totals(evaluator.weigh(score)) / len(score)
    table.insert(0, "predicted", np.diff(np.interp(edges, curve.shares, promised)) * bins)
    return table


@metric
def segment_effects(
    y: Column,
    treatment: Column,
    segments: Column,
    control: Arm = None,
    *,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
) -> pd.DataFrame:
    """Estimate each treatment's average effect within each segment.

    With no further arguments these are differences in means within the segment. Each interval
    stands alone: among twenty segments, expect one to miss.

    Parameters
    ----------
    {y, treatment}
    segments : array-like of shape (n_units,)
        A label known before assignment, with at most 1,000 values. Missing labels form a
        segment of their own. Cut a number into ranges first, as ``pd.qcut`` does.
    {control, propensity, outcomes, groups, sample_weight, counts}

    Returns
    -------
    effects : DataFrame
        Indexed by segment and treatment, with columns value, se, low and high. They are NaN
        where fewer than two of the segment's units (or groups) got the treatment, or control.

    Examples
    --------
    >>> import mtum
    >>> y = [0, 0, 0, 1] * 50 + [0, 1, 0, 1] * 50
    >>> arm, age = ["none", "none", "call", "call"] * 100, ["old"] * 200 + ["young"] * 200
    >>> mtum.metrics.segment_effects(y, arm, age, control="none")["value"].to_dict()
    {('old', 'call'): 0.5, ('young', 'call'): 0.0}
    """
    design = (propensity, outcomes, groups, sample_weight)
    return segment_table(
        read_evaluator(y, treatment, control, *design, segments=segments), segments
    )


def segment_table(evaluator: Evaluator, segments: Column) -> pd.DataFrame:
    """The table of :func:`segment_effects`, for an experiment that is already read."""
    codes, labels = pd.factorize(as_series(segments, "segments"), sort=True, use_na_sentinel=False)
    if len(labels) > min(MAX_SEGMENTS, len(codes) / 2):
        raise ValueError(
            f"segments has {len(labels):,} distinct values in {len(codes):,} rows, so it looks "
            "like an ID or an amount. Group the values first, as in pd.qcut(values, 5)."
        )
    arms, df = evaluator.data.arms, evaluator.df
    effects = []
    for rows in progress(rows_by_code(codes), "segments"):
        part = evaluator.segment(rows)
        effects += [_effect(part, arm, df) for arm in range(1, len(arms))]
    index = pd.MultiIndex.from_product([labels, arms.treatments], names=["segment", "treatment"])
    return estimate_table(effects, index)


def _effect(part: Evaluator, arm: int, df: float) -> Estimate:
    overlap = part.overlap(arm)
    if overlap is not None:
        if not overlap.any():
            return _UNKNOWN
        part = part.segment(overlap)
    fewest = int(part.units[[0, arm]].min())
    if fewest < 2:
        return _UNKNOWN
    if part.data.possible is None:
        require_support(part.data, arm)
        require_support(part.data, 0)
    return part.estimate(part.effect(arm), df if np.isinf(df) else fewest - 1)
