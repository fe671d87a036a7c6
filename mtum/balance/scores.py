"""Generalised propensity scores, and what they say about overlap."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mtum.arrays import picked
from mtum.balance.sample import Sample, read_sample
from mtum.docstrings import documented
from mtum.inputs import Arms, Experiment, as_frame
from mtum.inputs.propensity import read_propensity
from mtum.metrics.reading import read_arms_only
from mtum.nuisance.assignment import resolve_assignment
from mtum.nuisance.learner import draw_seed
from mtum.typing import Arm, Array, ByArm, Column, Features, Learner

RARE = 0.01
# Keeps logarithms and reciprocals finite; far below any propensity that can be estimated.
_FLOOR = 1e-15


scoring = documented(
    estimator="""
    estimator : scikit-learn classifier, optional
        Replaces the default model of the arm, and is used whether or not the arms differ.""",
    cv="""
    cv : int
        Folds for cross-fitting that model.""",
    scores="""
    propensity : dict or DataFrame, optional
        Known or already estimated scores: by arm name, a share or a column each.""",
)


@scoring
def propensity_scores(
    X: Features,
    treatment: Column,
    control: Arm = None,
    *,
    adjust_for: Features = None,
    groups: Column = None,
    estimator: Learner = None,
    cv: int = 5,
    random_state: int = 0,
) -> pd.DataFrame:
    """Estimate each unit's probability of every arm.

    The scores are the arms' shares unless some column demonstrably predicts the arm. If labels
    such as stores do, they are the shares within each label. If anything else does, a logistic
    model is cross-fitted, joined by splines and boosted trees if it misses a pattern, and
    calibrated. Small values are never clipped, and an arm absent from a stratum scores 0.

    Parameters
    ----------
    {X, treatment, control, adjust_for, groups, estimator, cv, random_state}

    Returns
    -------
    propensity : DataFrame of shape (n_units, n_arms)
        Control first. Estimators and metrics take it as ``propensity=``.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000, confounding=1)
    >>> scores = mtum.balance.propensity_scores(data.X, data.treatment, control="none")
    >>> bool((scores - data.truth.propensity).abs().mean(axis=None) < 0.05)
    True
    """
    found = read_sample(X, treatment, control, groups)
    scores = held_out_scores(found, estimator, cv, draw_seed(random_state), adjust_for)
    return found.data.arms.frame(np.array(scores), found.data.index)


@scoring
def overlap_summary(propensity: Features, treatment: Column) -> pd.DataFrame:
    """Summarise how well each arm's rows can stand in for everyone.

    Parameters
    ----------
    propensity : DataFrame of shape (n_units, n_arms)
        Each unit's chance of every arm, control first.
    {treatment}

    Returns
    -------
    table : DataFrame, a row per arm
        ``rows``; the ``lowest`` and ``median`` propensity of that arm over all units; ``rare``,
        the share of all units for whom it is under 0.01; and the arm's ``effective_size``
        under inverse-propensity weights.

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(1_000, confounding=1)
    >>> table = mtum.balance.overlap_summary(data.truth.propensity, data.treatment)
    >>> table["rare"].tolist()
    [0.0, 0.0, 0.0]
    """
    data, scores = read_scored_arms(propensity, treatment)
    table = {
        "rows": data.counts,
        "lowest": scores.min(axis=0),
        "median": np.median(scores, axis=0),
        "rare": np.mean(scores < RARE, axis=0),
        "effective_size": effective_sizes(1 / picked(scores, data.arm), data),
    }
    return by_arm(table, data.arms)


def read_scored_arms(propensity: Features, treatment: Column) -> tuple[Experiment, Array]:
    """Read arms and their scores, taking the scores' first column as control."""
    first = (
        as_frame(propensity, "propensity").columns[0] if hasattr(propensity, "columns") else None
    )
    data = read_arms_only(treatment, first, False, scores=propensity)
    return data, read_scores(propensity, data)


def read_scores(propensity: ByArm, data: Experiment) -> Array:
    """Read every arm's propensity. Values near zero are welcome here: finding them is the job."""
    scores = read_propensity(propensity, data.arms, data.arm)
    return positive(replace(data, propensity=scores).propensity_by_arm())


def held_out_scores(
    found: Sample, estimator: Learner, cv: int, seed: int, adjust_for: Features = None
) -> Array:
    """The assignment step's odds, of shape (n_rows, n_arms)."""
    options: dict[str, Any] = {"seed": seed, "learner": estimator, "cv": cv}
    assignment = resolve_assignment(found.features, found.data, adjust_for, **options)
    return assignment.data.propensity_by_arm()


def positive(scores: Array) -> Array:
    """Scores that can be inverted or logged."""
    return np.maximum(scores, _FLOOR)


def effective_sizes(weight: Array, data: Experiment) -> Array:
    """Kish's effective sample size of each arm."""
    return np.bincount(data.arm, weight) ** 2 / np.bincount(data.arm, weight**2)


def by_arm(columns: dict[str, Array], arms: Arms) -> pd.DataFrame:
    """A table with a row per arm."""
    return pd.DataFrame(columns, index=pd.Index(list(arms.names), name="arm"))
