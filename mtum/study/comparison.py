"""Cross-validate uplift models against each other and against not personalising."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mtum.arrays import picked, sample_rows
from mtum.docstrings import documented
from mtum.inputs import (
    Economics,
    as_frame,
    listing,
    one_row_per_customer,
    read_economics,
    read_eligible,
    read_experiment,
)
from mtum.metrics.estimate import standard_error
from mtum.metrics.scores import Evaluator
from mtum.nuisance.assignment import resolve_assignment
from mtum.nuisance.correction import require_comparisons
from mtum.nuisance.covariates import Columns, read_context
from mtum.nuisance.crossfit import make_folds
from mtum.nuisance.learner import draw_seed
from mtum.nuisance.outcomes import cross_fit_outcomes
from mtum.progress import progress_bar
from mtum.study.held_out import held_out_answers, inner_model, prepared
from mtum.study.leaderboard import BEST_SINGLE, NOBODY, Leaderboard
from mtum.study.repeats import repeated_features
from mtum.study.single import first_allowed, single_offer_gains
from mtum.study.trial import Trial
from mtum.typing import Arm, Array, ByArm, Column, Features, Learner

# The work of the outcome models, for the progress bar, in units of one fit on all rows.
SCORING = 0.5
# How many rows are shown to a second fold's fit, to see how much a policy owes to its sample.
_PROBED_ROWS = 2_000


@documented()
def compare(
    models: Mapping[Hashable, Learner],
    X: Features,
    y: Column,
    *,
    treatment: Column,
    control: Arm = None,
    propensity: ByArm = None,
    adjust_for: Features = None,
    eligible: ByArm = None,
    groups: Column = None,
    sample_weight: Column = None,
    counts: Column = None,
    value: Column = 1,
    cost: ByArm = None,
    triggered_cost: ByArm = None,
    cv: int = 5,
    stratify_outcome: bool = False,
    n_jobs: int | None = None,
    random_state: int = 0,
) -> Leaderboard:
    """Estimate what each model's recommendations are worth on rows that it has not seen.

    Every model is scored with the same cross-fitted doubly robust scores, beside two baselines:
    "treat nobody", and the "best single offer" of each fold's training rows, which is control
    if no offer pays. No entry gives an arm to rows that could not get it: there the best single
    offer gives way to the next best.

    Without ``propensity``, the odds are the arms' shares unless some column predicts the arm.
    Without ``groups``, rows with equal features are kept together if their arms show them to be
    the same customer.

    Parameters
    ----------
    models : dict
        Uplift models or learned policies by name, bare or inside a Pipeline or a search. Copies
        are fitted. A policy with no prices of its own learns at the average of those given here.
    {X, y, treatment}
    control : arm name, optional
        Read from the models, unless none of them names it.
    {propensity, adjust_for, eligible, groups, sample_weight, counts}
    {value, cost, triggered_cost}
    cv : int
        The number of folds. They are stratified by arm.
    stratify_outcome : bool
        Stratify by outcome too, as Olaya et al. (2020) do. Every fold then has the same arm
        means, so an arm that was lucky in training is credited for that luck in the test.
    {n_jobs, random_state}

    Returns
    -------
    board : Leaderboard

    Examples
    --------
    >>> import mtum
    >>> data = mtum.datasets.make_campaign(2_000, heterogeneity=0)
    >>> models = {"sma": mtum.SeparateModels(control="none")}
    >>> board = mtum.compare(models, data.X, data.y, treatment=data.treatment)
    >>> board.clear_gains
    []
    """
    control, seed = _read_control(models, control), draw_seed(random_state)
    trial, economics = _read_trial(
        X,
        y,
        treatment=treatment,
        control=control,
        propensity=propensity,
        adjust_for=adjust_for,
        eligible=eligible,
        groups=groups,
        sample_weight=sample_weight,
        counts=counts,
        value=value,
        cost=cost,
        triggered_cost=triggered_cost,
        find_repeats=groups is None and counts is None,
        seed=seed,
    )
    folds = make_folds(trial.data, cv, seed, by_outcome=stratify_outcome)
    with progress_bar("compare", len(models) * (cv - 1) + SCORING) as advance:
        return cross_validate(models, trial, economics, folds, n_jobs, seed, advance)


def cross_validate(
    models: Mapping[Hashable, Learner],
    trial: Trial,
    economics: Economics,
    folds: Array,
    n_jobs: int | None,
    seed: int,
    advance: Callable[[float], object],
) -> Leaderboard:
    """The work of :func:`compare`, on input that is already read."""
    data, allowed = trial.data, trial.allowed()
    economics.require_known_beforehand(data)
    outcomes = cross_fit_outcomes(trial.features.compact, data, folds, seed=seed)
    advance(SCORING)
    earned = picked(economics.net(data.y[:, None]), data.arm)
    evaluator = Evaluator(replace(data, y=earned), economics.net(outcomes))
    gains = single_offer_gains(evaluator, allowed, folds)
    noise = evaluator.weigh(evaluator.correction)
    errors = np.array(
        [standard_error(noise * (data.arm == k), data.groups) for k in range(len(data.arms))]
    )
    probed = sample_rows(len(data), _PROBED_ROWS, seed)
    # An arm that was lucky leads in every fold, so the second opinion also shakes the arms' means.
    jolts = errors * np.random.default_rng(seed).standard_normal((len(probed), len(errors)))
    following = gains[(folds[probed] + 1) % (folds.max() + 1)]
    policies: dict[Hashable, Array] = {
        NOBODY: np.zeros(len(data), dtype=np.intp),
        BEST_SINGLE: first_allowed(np.argsort(-gains, kind="stable")[folds], allowed),
    }
    seconds: dict[Hashable, Array] = {
        NOBODY: policies[NOBODY][probed],
        BEST_SINGLE: first_allowed(np.argsort(-following - jolts), allowed[probed]),
    }

    def offers(answer: Array, rows: Array | slice = slice(None), jolt: Array | float = 0) -> Array:
        if answer.ndim == 1:
            return (answer * picked(allowed, answer))[rows]
        net = economics.net(answer)[rows] + jolt
        return np.where(allowed[rows], net, -np.inf).argmax(axis=1)

    models = {
        name: prepared(name, each, data.arms, economics, seed) for name, each in models.items()
    }
    predictions, answers = {}, held_out_answers(models, trial, folds, probed, n_jobs, advance)
    for name, (answer, second) in answers.items():
        policies[name], seconds[name] = offers(answer), offers(second, probed, jolts)
        if answer.ndim == 2:
            predictions[name] = data.arms.frame(answer, data.index)
    return Leaderboard(
        data=data,
        folds=folds,
        predictions=predictions,
        outcomes=data.arms.frame(outcomes, data.index),
        scores=data.arms.frame(evaluator.by_arm(), data.index),
        policies=policies,
        evaluator=evaluator,
        economics=economics,
        allowed=allowed,
        switches={name: (policies[name][probed], seconds[name]) for name in policies},
        arm_errors=errors,
    )


def check_names(models: Mapping[Hashable, Learner]) -> None:
    """Require some models, none of them named like a baseline."""
    if not isinstance(models, Mapping) or not models:
        raise ValueError("models must be a dict of one or more estimators, such as {'sma': model}.")
    if taken := [name for name in (NOBODY, BEST_SINGLE) if name in models]:
        raise ValueError(f"{listing(taken)} is the name of a baseline. Rename that model.")


def _read_control(models: Mapping[Hashable, Learner], control: Arm) -> Arm:
    check_names(models)
    named = [control, *(inner_model(name, model).control for name, model in models.items())]
    controls = list(dict.fromkeys(name for name in named if name is not None))
    if len(controls) > 1:
        raise ValueError(f"The models and control= name {listing(controls)} as control. Use one.")
    return controls[0] if controls else None


@one_row_per_customer
def _read_trial(
    X: Features,
    y: Column,
    *,
    treatment: Column,
    control: Arm,
    propensity: ByArm,
    adjust_for: Features,
    eligible: ByArm,
    groups: Column,
    sample_weight: Column,
    counts: Column = None,
    value: Column,
    cost: ByArm,
    triggered_cost: ByArm,
    find_repeats: bool,
    seed: int,
) -> tuple[Trial, Economics]:
    design: dict[str, Any] = {"propensity": propensity, "groups": groups}
    design |= {"sample_weight": sample_weight, "X": X, "adjust_for": adjust_for}
    data = read_experiment(y, treatment, control=control, **design)
    economics = read_economics(data.arms, data.index, value, cost, triggered_cost)
    allowed = read_eligible(eligible, data.arms, data.index)
    features = Columns.read(as_frame(X))
    if find_repeats:
        data = replace(data, groups=repeated_features(features.table, data))
    assignment = resolve_assignment(features, data, adjust_for, allowed, seed)
    require_comparisons(assignment)
    return Trial(features, assignment, allowed, read_context(adjust_for, data.index)), economics
