"""From a metric's arguments to an evaluator, and the text that documents those arguments."""

import warnings
from collections.abc import Callable
from inspect import currentframe
from itertools import takewhile
from traceback import walk_stack
from typing import Any, Literal, get_args

import numpy as np

from mtum import docstrings
from mtum.inputs import Experiment, as_series, one_row_per_customer, read_experiment, shared_index
from mtum.inputs.counts import Arguments, Result
from mtum.inputs.options import require_choice
from mtum.inputs.predictions import read_outcomes
from mtum.metrics.even_odds import require_even_odds
from mtum.metrics.scores import Evaluator
from mtum.typing import Arm, ByArm, Column, Features

Unbiased = Literal["doubly_robust", "ipw"]

documented = docstrings.documented(
    propensity=docstrings.EVALUATED_PROPENSITY,
    recommended="""recommended : arm name, or array-like of shape (n_units,)
    The policy: one arm for all, or an arm for each unit, chosen without seeing these rows.
    It is refused if it gives an arm to units that could not get it.""",
    uplift="""uplift : DataFrame of shape (n_units, n_treatments)
    Predicted uplift, a column per treatment, from a model that has not seen these rows.
    With one treatment, a plain score will do.""",
    outcomes="""outcomes : DataFrame of shape (n_units, n_arms), optional
    Predicted outcomes from a model that has not seen these rows. Good predictions narrow
    the interval. By default each arm's mean stands in for them.""",
    folds="""folds : array-like of shape (n_units,), optional
    For cross-fitted predictions, the fold that each unit was held out in. Units are then
    ranked within their fold, and the interval allows for the folds having trained each
    other's models. ``Leaderboard.uplift`` brings its folds along by itself.""",
    estimator="""method : {"doubly_robust", "self_normalized", "ipw"}
    Adding a constant to y leaves the errors of the first two alone. Plain
    inverse-propensity weighting, "ipw", grows noisier as y moves away from zero.""",
    unbiased="""method : {"doubly_robust", "ipw"}
    Both are unbiased. Only the first is unmoved by adding a constant to y.""",
    method="""method : {"doubly_robust", "ipw", "matched"}
    The first two are unbiased, and the first is unmoved by adding a constant to y.
    "matched" is the curve of Olaya et al. (2020), which drops treated rows that did not get
    their recommended arm. It is biased if treatments differ in size or any unit is
    recommended control.""",
    withhold="""withhold : bool, optional
    Whether a targeted unit stays on control when its score is negative. By default it does
    for a DataFrame of uplift, and not for a plain score, of which only the order counts.""",
    ties="""ties : {"average", "first"}
    Average over all orders of tied units, or keep table order as Olaya et al. do. When
    averaging, scores that differ only by rounding error are tied.""",
    share="""share : float
    The area runs from 0 to this share of the units.""",
)


def metric(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Fill in the shared parameters' text, and take ``counts``."""
    return documented(one_row_per_customer(function))


def read_evaluator(
    y: Column,
    treatment: Column,
    control: Arm = None,
    propensity: ByArm = None,
    outcomes: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    method: str = "doubly_robust",
    methods: Any = Unbiased,
    *,
    needs_control: bool = True,
    **others: Features,
) -> Evaluator:
    """Check an experiment, and choose the baseline that the method calls for.

    ``others`` are further inputs, such as ``uplift=uplift``, whose rows must line up with it.
    """
    require_choice("method", method, get_args(methods))
    data = read_experiment(
        y,
        treatment,
        control=control,
        needs_control=needs_control,
        propensity=propensity,
        groups=groups,
        sample_weight=sample_weight,
        outcomes=outcomes,
        **others,
    )
    if method != "matched":
        # Segments are compared within themselves, and folds are no prediction.
        exempt = ("segments", "folds")
        require_even_odds(data, **{k: each for k, each in others.items() if k not in exempt})
    if data.y.min() == data.y.max():
        _warn(
            f"y is {data.y[0]:g} in all {len(data):,} rows, so the interval is too narrow to "
            "trust. Check the outcome column, or evaluate on more rows."
        )
    if outcomes is None:
        return Evaluator(data, None if method == "doubly_robust" else np.zeros(len(data.arms)))
    if method != "doubly_robust":
        raise ValueError(
            f"method={method!r} makes no use of outcomes. Leave them out, or use "
            "method='doubly_robust'."
        )
    return Evaluator(data, read_outcomes(outcomes, data.arms, data.index))


def read_arms_only(
    treatment: Column,
    control: Arm,
    needs_control: bool,
    groups: Column = None,
    sample_weight: Column = None,
    **others: Features,
) -> Experiment:
    """An experiment whose outcome is a placeholder."""
    shared_index(**others, treatment=treatment, groups=groups, sample_weight=sample_weight)
    return read_experiment(
        np.zeros(len(as_series(treatment, "treatment"))),
        treatment,
        control=control,
        needs_control=needs_control,
        groups=groups,
        sample_weight=sample_weight,
        **others,
    )


def _warn(message: str) -> None:
    # Point at the caller's line, however deep within mtum the check ran.
    frames = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    inside = list(takewhile(lambda module: module.startswith("mtum."), frames))
    warnings.warn(message, stacklevel=len(inside) + 1)
