"""Fit models and policies, bare or wrapped, on each fold's training rows, and score the rest."""

import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import config_context
from sklearn.pipeline import Pipeline
from threadpoolctl import ThreadpoolController

from mtum.base import UpliftModel
from mtum.estimator import ArmEstimator
from mtum.inputs import Arms, Economics, UnseenCategoryWarning
from mtum.nuisance.covariates import Columns
from mtum.nuisance.learner import seeded_clone
from mtum.policy.base import LearnedPolicy
from mtum.progress import silenced
from mtum.study.trial import Trial
from mtum.typing import Array, Learner


def inner_model(name: Hashable, model: Learner) -> ArmEstimator:
    """The uplift model or policy itself, from inside any pipelines and parameter searches."""
    if isinstance(model, ArmEstimator):
        return model
    if isinstance(model, Pipeline):
        return inner_model(name, model[-1])
    if hasattr(model, "refit") and hasattr(model, "estimator"):
        if not model.refit:
            raise ValueError(f"model {name!r} is a search with refit=False. Set refit=True.")
        return inner_model(name, model.estimator)
    raise TypeError(
        f"model {name!r} is {model!r}, not an mtum estimator. Wrap an ordinary learner, as in "
        "mtum.SeparateModels(learner), or subclass mtum.UpliftModel."
    )


def prepared(name: Hashable, model: Learner, arms: Arms, prices: Economics, seed: int) -> Learner:
    """A seeded copy that knows the control. A policy without prices gets the average ones."""
    model = seeded_clone(model, seed)
    inner = inner_model(name, model)
    inner.control = arms.control
    if isinstance(inner, LearnedPolicy) and _unpriced(inner):
        inner.value = float(prices.value.mean())
        inner.cost, inner.triggered_cost = (
            dict(zip(arms.names, table.mean(axis=0).tolist(), strict=True))
            for table in (prices.cost, prices.triggered)
        )
    searches = [key for key in model.get_params() if key.rpartition("__")[2] == "error_score"]
    return model.set_params(**dict.fromkeys(searches, "raise"))


def _unpriced(policy: LearnedPolicy) -> bool:
    return policy.cost is None and policy.triggered_cost is None and bool(np.all(policy.value == 1))


def held_out_answers(
    models: Mapping[Hashable, Learner],
    trial: Trial,
    folds: Array,
    probed: Array,
    n_jobs: int | None,
    advance: Callable[[float], object],
) -> dict[Hashable, tuple[Array, Array]]:
    """From fits that never saw the row: a model's outcomes by arm, or a policy's arm codes.

    Each comes with a copy in which the ``probed`` rows are answered by the next fold's fit.
    ``advance`` hears of each fit, in units of one fit on all rows.
    """
    n_folds = folds.max() + 1
    tests = [np.flatnonzero(folds == fold) for fold in range(n_folds)]
    probes = [probed[(folds[probed] + 1) % n_folds == fold] for fold in range(n_folds)]
    jobs = list(product(range(n_folds), models))
    results = Parallel(n_jobs=n_jobs, return_as="generator")(
        delayed(_fit_predict)(
            name,
            models[name],
            trial.take(np.flatnonzero(folds != fold)),
            trial.features.take(np.append(tests[fold], probes[fold])),
        )
        for fold, name in jobs
    )
    parts: dict[Hashable, list[list[Array]]] = {name: [] for name in models}
    for answer, (fold, name) in zip(results, jobs, strict=True):
        parts[name].append(np.split(answer, [len(tests[fold])]))
        advance(1 - 1 / n_folds)
    answers, places = {}, np.argsort(np.concatenate(tests))
    for name, by_fold in parts.items():
        own, second = map(np.concatenate, zip(*by_fold, strict=True))
        answers[name] = own[places], own[places]
        answers[name][1][np.concatenate(probes)] = second
    return answers


def fitted(name: Hashable, model: Learner, trial: Trial) -> Learner:
    """Fit a copy of a prepared model."""
    copy, features, data = seeded_clone(model, 0), trial.features, trial.data
    with _fitting(name, copy, len(data)):
        if _takes_coded_rows(copy):
            return copy._fit_checked(features.encoder, features.coded, trial.assignment)
        return copy.fit(features.table, data.y, **_fit_options(trial))


def _fit_predict(name: Hashable, model: Learner, trial: Trial, new: Columns) -> Array:
    model, arms = fitted(name, model, trial), trial.data.arms
    with _fitting(name, model, len(trial.data)):
        if _takes_coded_rows(model):
            return model._outcomes_in_units(new.coded)
        inner, X = _unwrapped(model, new.table)
        if isinstance(inner, UpliftModel):
            return arms.columns(inner.predict_outcomes(X), f"model {name!r}'s outcomes")
        return arms.encode(inner.recommend(X), f"model {name!r}'s offers")


@contextmanager
def _fitting(name: Hashable, model: Learner, n_rows: int) -> Iterator[None]:
    routing = None if isinstance(model, ArmEstimator) else True
    # Workers get fewer BLAS threads than the main process, which would change the last digits.
    one_thread = _thread_pools().limit(limits=1, user_api="blas")
    with one_thread, config_context(enable_metadata_routing=routing), silenced():
        try:
            with warnings.catch_warnings():
                # A rare category often lies in one fold only, and the user can do nothing.
                warnings.simplefilter("ignore", UnseenCategoryWarning)
                yield
        except Exception as error:
            error.add_note(f"Raised by model {name!r}, trained on {n_rows:,} rows.")
            raise


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding the loaded libraries takes as long as a small fit, so it is done once."""
    return ThreadpoolController()


def _takes_coded_rows(model: Learner) -> bool:
    """Whether the model reads its input as the base class does, so that need not be repeated."""
    return isinstance(model, UpliftModel) and all(
        getattr(type(model), step) is getattr(UpliftModel, step)
        for step in ("fit", "_begin", "_assign", "predict_outcomes")
    )


def _fit_options(trial: Trial) -> dict[str, Any]:
    data, found, index = trial.data, trial.assignment, trial.features.table.index
    # Odds that the columns explain are left to the model, which may have its own way with them.
    told = found.source == "given" or not trial.eligible.all()
    propensity = data.propensity if told else None
    if propensity is not None and propensity.ndim == 2:
        propensity = data.arms.frame(propensity, index)
    options = {
        "treatment": pd.Categorical.from_codes(data.arm, data.arms.names, ordered=True),
        "propensity": propensity,
        "adjust_for": None if trial.adjust_for is None else trial.adjust_for.set_axis(index),
        "groups": data.groups,
        "sample_weight": data.weight,
    }
    return {name: value for name, value in options.items() if value is not None}


def _unwrapped(model: Learner, X: pd.DataFrame) -> tuple[Learner, pd.DataFrame]:
    """The fitted estimator within, and the features as they reach it."""
    if isinstance(model, ArmEstimator):
        return model, X
    if isinstance(model, Pipeline):
        return _unwrapped(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return _unwrapped(model.best_estimator_, X)
