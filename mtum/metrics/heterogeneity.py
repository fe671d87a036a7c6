"""Tests of whether effects differ between customers in the way that a model predicts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mtum.arrays import rows_by_code
from mtum.inputs.predictions import read_folds, read_uplift
from mtum.metrics.estimate import Estimate, estimate_table
from mtum.metrics.linearized import Linearized
from mtum.metrics.ranking import CROSS_FITTED, rank
from mtum.metrics.reading import metric, read_evaluator
from mtum.metrics.scores import Evaluator
from mtum.metrics.support import require_every_arm
from mtum.metrics.targeting import read_curve
from mtum.typing import Arm, Array, ByArm, Column


@metric
def heterogeneity_test(
    y: Column,
    treatment: Column,
    uplift: ByArm,
    control: Arm = None,
    *,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    folds: Column = None,
) -> pd.DataFrame:
    """Test whether each treatment's effect varies as predicted: the best linear predictor.

    After Chernozhukov, Demirer, Duflo and Fernández-Val, each unit's doubly robust score of the
    effect is regressed on its predicted uplift. A slope above 0 shows that effects differ, and
    a slope of 1 that the predictions are calibrated. A slope near 0 does not show that effects
    are equal: the model may have missed the pattern.

    Parameters
    ----------
    {y, treatment, uplift, control, propensity, outcomes, groups, sample_weight, counts, folds}

    Returns
    -------
    test : DataFrame
        A row per treatment: the slope (value, se, low, high), and the one-sided p_value
        against a slope of 0. Predictions that do not vary have a NaN slope and a p_value of 1.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(20_000)
    >>> test = mtum.metrics.heterogeneity_test(data.y, data.treatment, data.truth.uplift, "none")
    >>> (test["p_value"] < 0.05).to_dict()
    {'email': True, 'voucher': True}
    """
    design = (propensity, outcomes, groups, sample_weight)
    evaluator = read_evaluator(y, treatment, control, *design, uplift=uplift, folds=folds)
    return heterogeneity_table(evaluator, uplift, folds)


def heterogeneity_table(evaluator: Evaluator, uplift: ByArm, folds: Column = None) -> pd.DataFrame:
    """The table of :func:`heterogeneity_test`, for an experiment that is already read."""
    data, folds = evaluator.data, read_folds(folds, uplift)
    require_every_arm(data)
    columns = read_uplift(uplift, data.arms, data.index).T
    slopes = [_slope(evaluator, arm, column, folds) for arm, column in enumerate(columns, start=1)]
    table = estimate_table(slopes, pd.Index(data.arms.treatments, name="treatment"))
    return table.assign(p_value=[1.0 if np.isnan(each.value) else each.p_value for each in slopes])


@metric
def autoc(
    y: Column,
    treatment: Column,
    uplift: ByArm,
    control: Arm = None,
    *,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    folds: Column = None,
) -> Estimate:
    """Estimate the area under the targeting operator characteristic (Yadlowsky et al.).

    TOC(q) is the mean effect in the best-scored share q, less the mean effect in all. Its area
    weighs the very top more than Qini does, so it is the sharper test when few units respond.
    With several treatments, a unit's effect is that of the one predicted best for it. The
    area can then be positive merely because one treatment is better than another.

    Parameters
    ----------
    {y, treatment, uplift, control, propensity, outcomes, groups, sample_weight, counts, folds}

    Returns
    -------
    autoc : Estimate
        In outcome units. Its ``p_value`` tests against a ranking no better than chance.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> mtum.metrics.autoc(data.y, data.treatment, data.truth.uplift, "none").p_value < 0.05
    True
    """
    design = (propensity, outcomes, groups, sample_weight)
    evaluator = read_evaluator(y, treatment, control, *design, uplift=uplift, folds=folds)
    return evaluator.estimate(read_curve(evaluator, uplift, folds, withhold=False)._autoc())


def _slope(evaluator: Evaluator, arm: int, predicted: Array, folds: Array | None) -> Estimate:
    """The least-squares slope of an arm's scores on its predictions, centred within folds."""
    overlap, centred = evaluator.overlap(arm), np.zeros(len(predicted))
    weight = evaluator.weigh(np.ones(len(predicted)) if overlap is None else 1.0 * overlap)
    for rows in [np.arange(len(predicted))] if folds is None else rows_by_code(folds):
        rows = rows[weight[rows] > 0]
        if len(rows) and _varies(predicted[rows], evaluator.scale):
            centred[rows] = predicted[rows] - np.average(predicted[rows], weights=weight[rows])
    if not centred.any():
        return Estimate(np.nan, np.nan)
    effects = evaluator.gains(arm)
    effects = replace(effects, total=effects.total - evaluator.effect(arm).value)
    spread = float(evaluator.weigh(centred**2).mean())
    variance = Linearized(spread, evaluator.weigh(centred**2 - spread))
    slope = evaluator.mean(effects * centred) / variance
    widening = 1 if folds is None else CROSS_FITTED
    return evaluator.estimate(replace(slope, influence=widening * slope.influence))


def _varies(predicted: Array, scale: float) -> bool:
    ends = np.array([predicted.max(), predicted.min()])
    return len(rank(ends, None, scale=scale)) > 1
