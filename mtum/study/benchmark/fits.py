"""Fit one technique on one fold, and keep the predictions so that no fit is done twice."""

import hashlib
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from joblib import Memory, Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from mtum.datasets.dataset import Dataset
from mtum.inputs import UnseenCategoryWarning
from mtum.learners.meta import RLearner, XLearner
from mtum.learners.modified_outcome import ModifiedOutcome
from mtum.nuisance.learner import seeded_clone
from mtum.progress import progress
from mtum.study.benchmark.protocol import N_FOLDS, Prepared
from mtum.study.benchmark.techniques import make_technique
from mtum.typing import Array

# An edit to any of these may change a fit, so the cache must not outlive it.
_SOURCES = ("estimator.py", "base.py", "inputs", "nuisance", "trees", "learners")
_OWN_SOURCES = ("fits.py", "forests.py", "techniques.py")


class Fit(NamedTuple):
    """One fold's held-out uplift, and the CPU seconds that it took."""

    uplift: Array
    seconds: float


def fit_all(
    entries: list[tuple[Prepared, str]],
    n_trees: int,
    cache: str | Path | None,
    refit: bool,
    n_jobs: int | None,
    seed: int,
) -> list[list[Fit]]:
    """The folds' fits for each (data, technique). Each is cached as soon as it is made."""
    fit = Memory(cache, verbose=0).cache(
        _fit, ignore=["prepared"], cache_validation_callback=lambda _: not refit
    )
    code = _hash_code()
    keys = {prepared: (code, _hash_rows(prepared)) for prepared, _ in entries}
    results = Parallel(n_jobs=n_jobs, return_as="generator", batch_size=1)(
        delayed(fit)(keys[prepared], prepared, technique, n_trees, fold, seed)
        for prepared, technique in entries
        for fold in range(N_FOLDS)
    )
    fits = list(progress(results, "fits", N_FOLDS * len(entries)))
    return [fits[start : start + N_FOLDS] for start in range(0, len(fits), N_FOLDS)]


def _hash_code() -> str:
    here = Path(__file__).parent
    places = [here.parents[1] / name for name in _SOURCES] + [here / name for name in _OWN_SOURCES]
    files = (file for place in places for file in sorted(place.rglob("*.py")) or [place])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _hash_rows(prepared: Prepared) -> str:
    rows = pd.util.hash_pandas_object(prepared.data.frame.assign(fold=prepared.folds), index=False)
    return f"{prepared.way}-{hashlib.sha256(rows.to_numpy().tobytes()).hexdigest()}"


def _fit(
    key: tuple[str, str], prepared: Prepared, technique: str, n_trees: int, fold: int, seed: int
) -> Fit:
    """``key`` stands for the code and for ``prepared`` in the cache."""
    train = prepared.data.take(prepared.folds != fold)
    test = prepared.data.take(prepared.folds == fold)
    model = make_technique(technique, train.X.shape[1], n_trees)
    model = seeded_clone(model.set_params(control=train.control, random_state=seed), seed)
    # The protocol treats rows that passed the balance test, or were matched, as a trial.
    meta = isinstance(model, XLearner | RLearner)
    shares = train.treatment.value_counts(normalize=True).to_dict() if meta else None
    start = time.process_time()
    with threadpool_limits(1), warnings.catch_warnings():
        # MMOALR stops at 100 iterations by definition, and a rare category can miss a fold.
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", UnseenCategoryWarning)
        model.fit(
            train.X, train.y, treatment=train.treatment, propensity=shares, groups=train.groups
        )
        if prepared.way == "published" and isinstance(model, ModifiedOutcome):
            uplift = _equation_3(model.predict_classes(test.X).to_numpy(), test)
        else:
            uplift = model.predict(test.X).to_numpy()
    # Rounding keeps a tie a tie, whatever order the sums were done in.
    return Fit(uplift.round(10), time.process_time() - start)


def _equation_3(classes: Array, test: Dataset) -> Array:
    """The paper's MMOA score, which divides by the test fold's arm shares."""
    shares = test.treatment.value_counts(normalize=True)[test.arms].to_numpy()
    margin = (classes[:, 1::2] - classes[:, ::2]) / shares
    return margin[:, 1:] - margin[:, :1]
