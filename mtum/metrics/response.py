"""The expected response of a policy, and paired differences between policies."""

from typing import Literal

import pandas as pd

from mtum.inputs.predictions import read_policy
from mtum.metrics.estimate import Estimate, estimate_table
from mtum.metrics.linearized import Linearized, Scores
from mtum.metrics.reading import metric, read_arms_only, read_evaluator
from mtum.metrics.scores import Evaluator
from mtum.metrics.support import require_every_arm, require_support
from mtum.typing import Arm, Array, ByArm, Column

Method = Literal["doubly_robust", "self_normalized", "ipw"]


@metric
def expected_response(
    y: Column,
    treatment: Column,
    recommended: Column,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    *,
    method: Method = "doubly_robust",
    sample_weight: Column = None,
    counts: Column = None,
) -> Estimate:
    """Estimate the mean outcome if every unit got the arm recommended for it.

    Parameters
    ----------
    {y, treatment, recommended, propensity, outcomes, groups, estimator, sample_weight, counts}

    Returns
    -------
    response : Estimate
        In outcome units, per unit.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> best = data.truth.best()
    >>> estimate = mtum.metrics.expected_response(data.y, data.treatment, best)
    >>> estimate.low < data.truth.value(best) < estimate.high
    True
    """
    design = (propensity, outcomes, groups, sample_weight, method, Method)
    evaluator = read_evaluator(
        y, treatment, None, *design, needs_control=False, recommended=recommended
    )
    policy = _covered(evaluator, recommended, "recommended")
    return evaluator.estimate(_value(evaluator, policy, method))


@metric
def response_difference(
    y: Column,
    treatment: Column,
    recommended: Column,
    baseline: Column,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    *,
    method: Method = "doubly_robust",
    sample_weight: Column = None,
    counts: Column = None,
) -> Estimate:
    """Estimate what one policy gains over another, paired on the same rows.

    Parameters
    ----------
    {y, treatment, recommended}
    baseline : arm name, or array-like of shape (n_units,)
        The policy to compare it with.
    {propensity, outcomes, groups, estimator, sample_weight, counts}

    Returns
    -------
    gain : Estimate
        In outcome units, per unit.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> gain = mtum.metrics.response_difference(data.y, data.treatment, data.truth.best(), "none")
    >>> gain.low > 0
    True
    """
    both = {"recommended": recommended, "baseline": baseline}
    design = (propensity, outcomes, groups, sample_weight, method, Method)
    evaluator = read_evaluator(y, treatment, None, *design, needs_control=False, **both)
    first, second = (
        _value(evaluator, _covered(evaluator, each, name), method) for name, each in both.items()
    )
    return evaluator.estimate(first - second)


@metric
def arm_effects(
    y: Column,
    treatment: Column,
    control: Arm = None,
    *,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    method: Method = "doubly_robust",
    sample_weight: Column = None,
    counts: Column = None,
) -> pd.DataFrame:
    """Estimate each treatment's average effect over control.

    With no further arguments these are differences in means. Each effect is taken over the
    units that could get both that treatment and control.

    Parameters
    ----------
    {y, treatment, control, propensity, outcomes, groups, estimator, sample_weight, counts}

    Returns
    -------
    effects : DataFrame
        A row per treatment, with columns value, se, low and high. If some propensities are
        zero, also share: the part of the units on which the comparison rests. The effect is
        NaN where that is none.

    Examples
    --------
    >>> import mtum
    >>> y, arm = [0, 0, 0, 1, 0, 1, 1, 1] * 25, (["none"] * 4 + ["call"] * 4) * 25
    >>> mtum.metrics.arm_effects(y, arm, control="none").loc["call"].round(2).to_dict()
    {'value': 0.5, 'se': 0.06, 'low': 0.38, 'high': 0.62}
    """
    design = (propensity, outcomes, groups, sample_weight, method, Method)
    return effect_table(read_evaluator(y, treatment, control, *design), method)


def effect_table(evaluator: Evaluator, method: str = "doubly_robust") -> pd.DataFrame:
    """The table of :func:`arm_effects`, for an experiment that is already read."""
    data = evaluator.data
    require_every_arm(data)
    effects, shares = [], []
    for arm in range(1, len(data.arms)):
        rows = evaluator.overlap(arm)
        shares.append(1.0 if rows is None else evaluator.share(rows).value)
        if method == "self_normalized" and shares[-1]:
            effect = _value(evaluator, arm, method, rows) - _value(evaluator, 0, method, rows)
        else:
            effect = evaluator.effect(arm)
        effects.append(evaluator.estimate(effect))
    table = estimate_table(effects, pd.Index(data.arms.treatments, name="treatment"))
    return table if data.possible is None else table.assign(share=shares)


@metric
def matched_share(
    treatment: Column,
    recommended: Column,
    *,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
) -> Estimate:
    """Estimate the share of units that happened to get the arm recommended for them.

    Only those rows show the policy at work, so a small share means a wide interval.

    Parameters
    ----------
    {treatment}
    recommended : arm name, or array-like of shape (n_units,)
        The policy: one arm for all, or an arm for each unit.
    {groups, sample_weight, counts}

    Returns
    -------
    share : Estimate

    Examples
    --------
    >>> import mtum
    >>> mtum.metrics.matched_share(["none", "call", "call", "none"], "call").value
    0.5
    """
    data = read_arms_only(treatment, None, False, groups, sample_weight, recommended=recommended)
    evaluator = Evaluator(data)
    matched = data.arm == read_policy(recommended, data.arms, data.index)
    return evaluator.estimate(evaluator.share(matched))


def _covered(evaluator: Evaluator, policy: Column, name: str) -> Array:
    data = evaluator.data
    codes = read_policy(policy, data.arms, data.index, name)
    require_support(data, codes)
    return codes


def _value(
    evaluator: Evaluator, policy: Array | int, method: str, rows: Array | None = None
) -> Linearized:
    value = evaluator.mean(evaluator.scores(policy), rows)
    if method != "self_normalized":
        return value
    inverse = (evaluator.data.arm == policy) / evaluator.propensity
    return value / evaluator.mean(Scores(inverse, inverse), rows)
