"""How well predicted uplift ranks units: curves, and the areas under them."""

from typing import Literal, get_args

from mtum.inputs.options import require_choice
from mtum.inputs.predictions import is_table, read_folds, read_uplift
from mtum.metrics.curve import Curve
from mtum.metrics.estimate import Estimate
from mtum.metrics.matched_curve import MatchedCurve
from mtum.metrics.ranking import best_treatment, rank
from mtum.metrics.reading import Unbiased, metric, read_evaluator
from mtum.metrics.score_curve import ScoreCurve
from mtum.metrics.scores import Evaluator
from mtum.metrics.support import require_support
from mtum.typing import Arm, ByArm, Column

Method = Literal["doubly_robust", "ipw", "matched"]
Ties = Literal["average", "first"]


@metric
def uplift_curve(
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
    method: Method = "doubly_robust",
    withhold: bool | None = None,
    ties: Ties = "average",
) -> Curve:
    """Estimate the gain over treating nobody, as more of the best-scored units are targeted.

    A unit's score is its largest predicted uplift, and targeting gives it that treatment.

    Parameters
    ----------
    {y, treatment, uplift, control, propensity, outcomes, groups, sample_weight, counts}
    {folds, method, withhold, ties}

    Returns
    -------
    curve : Curve
        The gain in outcome units, averaged over all units, targeted or not.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> curve = mtum.metrics.uplift_curve(data.y, data.treatment, data.truth.uplift, "none")
    >>> curve.at(0.5).value > curve.at(1).value / 2
    True
    """
    design = (propensity, outcomes, groups, sample_weight, method, Method)
    evaluator = read_evaluator(y, treatment, control, *design, uplift=uplift, folds=folds)
    return read_curve(evaluator, uplift, folds, method, withhold, ties)


@metric
def response_curve(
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
    method: Unbiased = "doubly_robust",
    withhold: bool | None = None,
    ties: Ties = "average",
) -> Curve:
    """Estimate the modified uplift curve: the expected response against the share targeted.

    Olaya et al. (2020) use ``method="ipw"``.

    Parameters
    ----------
    {y, treatment, uplift, control, propensity, outcomes, groups, sample_weight, counts}
    {folds, unbiased, withhold, ties}

    Returns
    -------
    curve : Curve
        The uplift curve plus the mean outcome under control.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> curve = mtum.metrics.response_curve(data.y, data.treatment, data.truth.uplift, "none")
    >>> print(round(curve.at(0).value - data.y[data.treatment == "none"].mean(), 9) == 0)
    True
    """
    design = (propensity, outcomes, groups, sample_weight, method)
    evaluator = read_evaluator(y, treatment, control, *design, uplift=uplift, folds=folds)
    return read_curve(evaluator, uplift, folds, method, withhold, ties, from_control=True)


@metric
def qini(
    y: Column,
    treatment: Column,
    uplift: ByArm,
    control: Arm = None,
    *,
    share: float = 1.0,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    folds: Column = None,
    method: Method = "doubly_robust",
    withhold: bool | None = None,
    ties: Ties = "average",
) -> Estimate:
    """Estimate the area between the uplift curve and targeting in random order.

    It rewards the order of units, not the choice of arm. To choose between models, use
    :func:`expected_response`.

    Parameters
    ----------
    {y, treatment, uplift, control, share, propensity, outcomes, groups, sample_weight, counts}
    {folds, method, withhold, ties}

    Returns
    -------
    qini : Estimate
        In outcome units, not divided by anything.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> mtum.metrics.qini(data.y, data.treatment, data.truth.uplift, control="none").low > 0
    True
    >>> mtum.metrics.qini(data.y, data.treatment, 0 * data.truth.uplift, control="none").value
    0.0
    """
    design = (propensity, outcomes, groups, sample_weight, method, Method)
    evaluator = read_evaluator(y, treatment, control, *design, uplift=uplift, folds=folds)
    return read_curve(evaluator, uplift, folds, method, withhold, ties).qini(share)


@metric
def auuc(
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
    method: Method = "doubly_robust",
    withhold: bool | None = None,
    ties: Ties = "average",
) -> Estimate:
    """Estimate the area under the uplift curve (AUUC).

    It is Qini plus half the gain from targeting everyone, so it rewards both the order of
    units and the choice of arm.

    Parameters
    ----------
    {y, treatment, uplift, control, propensity, outcomes, groups, sample_weight, counts}
    {folds, method, withhold, ties}

    Returns
    -------
    auuc : Estimate
        In outcome units, not divided by anything.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> mtum.metrics.auuc(data.y, data.treatment, data.truth.uplift, control="none").low > 0
    True
    """
    design = (propensity, outcomes, groups, sample_weight, method, Method)
    evaluator = read_evaluator(y, treatment, control, *design, uplift=uplift, folds=folds)
    return read_curve(evaluator, uplift, folds, method, withhold, ties).auuc()


@metric
def qini_difference(
    y: Column,
    treatment: Column,
    uplift: ByArm,
    baseline: ByArm,
    control: Arm = None,
    *,
    share: float = 1.0,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    folds: Column = None,
    method: Method = "doubly_robust",
    withhold: bool | None = None,
    ties: Ties = "average",
) -> Estimate:
    """Estimate the Qini of ``uplift`` less that of ``baseline``, paired on the same rows.

    Parameters
    ----------
    {y, treatment, uplift}
    baseline : DataFrame of shape (n_units, n_treatments)
        The predicted uplift to compare it with.
    {control, share, propensity, outcomes, groups, sample_weight, counts}
    {folds, method, withhold, ties}

    Returns
    -------
    difference : Estimate
        In outcome units.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(5_000)
    >>> true = data.truth.uplift
    >>> mtum.metrics.qini_difference(data.y, data.treatment, true, 1 - true, "none").low > 0
    True
    """
    design = (propensity, outcomes, groups, sample_weight, method, Method)
    evaluator = read_evaluator(
        y, treatment, control, *design, uplift=uplift, baseline=baseline, folds=folds
    )
    first, second = (
        read_curve(evaluator, each, folds, method, withhold, ties)._area(share)
        for each in (uplift, baseline)
    )
    return evaluator.estimate(first - second)


def read_curve(
    evaluator: Evaluator,
    uplift: ByArm,
    folds: Column = None,
    method: str = "doubly_robust",
    withhold: bool | None = None,
    ties: str = "average",
    from_control: bool = False,
) -> Curve:
    """Rank the rows of an experiment that is already read, and trace their curve."""
    require_choice("ties", ties, get_args(Ties))
    data, folds = evaluator.data, read_folds(folds, uplift)
    table = read_uplift(uplift, data.arms, data.index)
    score, policy = best_treatment(table, is_table(uplift) if withhold is None else withhold)
    if method == "matched":
        return MatchedCurve(evaluator, score, policy, ties == "first", folds)
    require_support(data, policy)
    require_support(data, 0)
    ranking = rank(score, evaluator.weight, ties == "first", folds, evaluator.scale)
    return ScoreCurve(evaluator, ranking, policy, from_control)
