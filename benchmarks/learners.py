"""Time the T-, X-, R- and DR-learners beside causalml's and EconML's, and score their decisions.

``same`` and ``defaults`` need the peers extra. Run with one thread:

    export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
    python benchmarks/learners.py [same|defaults|own|large|labels]

Every library gets the true propensities where it takes them. Peers cannot read text or gaps, so
their times on the campaign include ``get_dummies`` and ``fillna``.
"""

import io
import logging
import sys
import time
import tracemalloc
import warnings
from contextlib import redirect_stdout
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from measuring import print_header, print_row, timed
from scipy.special import expit, softmax
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import mtum

OURS = {"T": "SeparateModels", "X": "XLearner", "R": "RLearner", "DR": "DRLearner"}
BASES = {
    "ridge": Ridge,
    "boosting": lambda: HistGradientBoostingRegressor(
        max_iter=30, learning_rate=0.2, max_depth=3, early_stopping=False
    ),
}
FOLDS = 3


def curved(n, random_state):
    """Twenty normal features in an array; a curved baseline; effects that are steps."""
    X = np.random.default_rng(random_state).normal(size=(n, 20))
    x = X.T
    base = np.sin(2 * x[0]) + 0.5 * x[1] * x[2] + 0.5 * np.abs(x[3]) - 1
    lifts = {"none": 0, "a": 0.8 * (x[4] > 0) - 0.3, "b": 0.8 * (x[5] * x[6] > 0) - 0.3}
    outcomes = {arm: expit(base + lift) for arm, lift in lifts.items()}
    return mtum.datasets.simulate(X, outcomes, random_state=random_state)


PROBLEMS = {"campaign": mtum.datasets.make_campaign, "curved": curved}


def numeric(X):
    if all(dtype.kind == "f" for dtype in X.dtypes):
        return X.to_numpy()
    return pd.get_dummies(X.fillna({"income": 45}), drop_first=True).to_numpy(dtype=float)


def fit_mtum(kind, base, data):
    model = getattr(mtum, OURS[kind])(base and base(), control="none")
    model.fit(data.X, data.y, treatment=data.treatment, propensity=data.truth.propensity)
    return lambda X: model.predict(X).to_numpy()


def fit_causalml(kind, base, data):
    from causalml.inference import meta

    options = {"n_fold": FOLDS, "random_state": 0} if kind == "R" else {}
    if base:
        model = getattr(meta, f"Base{kind}Regressor")(base(), control_name="none", **options)
    else:
        model = getattr(meta, f"XGB{kind}Regressor")(control_name="none")
    # Its folds would otherwise run in other processes, whose time is not counted.
    model.cv_n_jobs = 1

    def halves(n):
        return {arm: np.full(n, 0.5) for arm in data.arms[1:]}

    arm = data.treatment.to_numpy(dtype=object)
    model.fit(X=numeric(data.X), treatment=arm, y=data.y.to_numpy(float), p=halves(len(data)))
    return lambda X: model.predict(numeric(X), p=halves(len(X)))


def fit_econml(kind, base, data):
    from econml import dml, dr, metalearners

    shares = DummyClassifier()
    folds = {"cv": FOLDS, "random_state": 0}
    if kind == "T":
        model = metalearners.TLearner(models=base())
    elif kind == "X":
        model = metalearners.XLearner(models=base(), propensity_model=shares)
    elif kind == "R":
        # Its R-learner for any final model takes one treatment only; this is the linear one.
        outcome = base() if base else "auto"
        model = dml.LinearDML(model_y=outcome, model_t=shares, discrete_treatment=True, **folds)
    else:
        models = {"model_regression": base(), "model_final": base()} if base else {}
        model = dr.DRLearner(model_propensity=shares, **models, **folds)
    arm = pd.Index(data.arms).get_indexer(data.treatment)
    model.fit(data.y.to_numpy(float), arm, X=numeric(data.X), inference=None)
    return lambda X: model.const_marginal_effect(numeric(X))


def measure(fit, kind, base, train, test):
    """CPU seconds to fit and to predict, and regret. Quick jobs take the best of three."""
    times = []
    while len(times) < 3 and np.sum(times) < 0.5:
        start = time.process_time()
        with redirect_stdout(io.StringIO()):  # XGBoost logs every round.
            predict = fit(kind, base, train)
        fitted = time.process_time()
        uplift = predict(test.X)
        times.append((fitted - start, time.process_time() - fitted))
    choice = np.array(train.arms)[np.insert(uplift, 0, 0, axis=1).argmax(axis=1)]
    return (*np.min(times, axis=0), test.truth.regret(choice))


def table(cases):
    for fit in (fit_mtum, fit_causalml, fit_econml):  # Imports are not timed.
        fit("DR", Ridge, curved(500, 0))
    print("| Problem | Rows | Base | Learner | mtum | causalml | EconML | Fit | Predict |")
    print("|---|--:|---|---|---|---|---|--:|--:|")
    for problem, n, base, kind, peers, seeds in cases:
        test = PROBLEMS[problem](50_000, random_state=99)
        trains = [PROBLEMS[problem](n, random_state=seed) for seed in range(seeds)]
        results = {
            fit: np.mean([measure(fit, kind, BASES.get(base), d, test) for d in trains], axis=0)
            for fit in (fit_mtum, *peers)
        }
        cells = [
            "{:.3f} / {:.3f} / {:.2f}".format(*results[fit]) if fit in results else ""
            for fit in (fit_mtum, fit_causalml, fit_econml)
        ]
        ratios = np.min([results[fit] for fit in peers], axis=0) / results[fit_mtum]
        cells += [f"{ratio:.1f}" for ratio in ratios[:2]]
        print(f"| {problem} | {n:,} | {base} | {kind} | {' | '.join(cells)} |", flush=True)
    print("\nCells: CPU s to fit / CPU s to predict 50,000 rows / regret.")
    print("Fit, Predict: the faster peer's time over mtum's.\n")


def same():
    sizes = [("campaign", 2_000, "ridge"), ("campaign", 100_000, "ridge")]
    sizes += [("curved", 100_000, "ridge"), ("curved", 30_000, "boosting")]
    table(
        (*size, kind, [fit_causalml] + [fit_econml] * (kind != "R" or size[2] == "ridge"), 1)
        for size in sizes
        for kind in OURS
    )


def defaults():
    """causalml ships XGBoost versions of R and DR; EconML picks R's and DR's outcome models."""
    sizes = [("campaign", 2_000, 3), ("campaign", 10_000, 1)]
    cases = [(*size, kind) for size in sizes for kind in ("R", "DR")] + [("curved", 10_000, 1, "R")]
    peers = [fit_causalml, fit_econml]
    table((problem, n, "default", kind, peers, seeds) for problem, n, seeds, kind in cases)


def own():
    """Jobs that the peers lack."""

    def show(job, work):
        print_row(job, f"{timed(work, 1)[0]:.2f}")

    def fit_and_score(model, data):
        model.set_params(control=data.control)
        return lambda: model.fit(data.X, data.y, treatment=data.treatment).predict(data.X)

    print("| Job (fit, then score every row) | CPU s |\n|---|--:|")
    fit_and_score(mtum.CausalKNN(), mtum.datasets.make_campaign(100))()
    for name in ("hillstrom", "gerber", "bank"):
        data = getattr(mtum.datasets, f"fetch_{name}")()
        for model in (mtum.CausalKNN(), mtum.CausalKNN(10, scale=False), mtum.SequentialKNN()):
            show(f"`{model}`, {name.title()}, {len(data):,} rows", fit_and_score(model, data))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 60))
    y = rng.random(len(X)) < expit(0.3 * X[:, :8].sum(axis=1) - 1)
    show("`StepwiseLogistic()`, 100,000 by 60, 8 matter", lambda: mtum.StepwiseLogistic().fit(X, y))
    one = LogisticRegression(C=np.inf, solver="newton-cholesky")
    show("One scikit-learn logistic fit of that table", lambda: one.fit(X, y))


def fit_default(name, X, data):
    return getattr(mtum, name)(control="none").fit(X, data.y, treatment=data.treatment)


def large():
    """The defaults on a DataFrame of a million rows."""
    data = mtum.datasets.make_campaign(1_000_000)
    print_header("Learner", "CPU s to fit", "CPU s to predict")
    for name in OURS.values():
        seconds, model = timed(partial(fit_default, name, data.X, data), 1)
        print_row(name, f"{seconds:.1f}", f"{timed(partial(model.predict, data.X), 1)[0]:.1f}")


def with_stores(n, confounding):
    """Eight numbers, and two columns of 200 labels that move both the baseline and the effects."""
    rng = np.random.default_rng(0)
    x, (store, town), traits = (
        rng.normal(size=(8, n)),
        rng.integers(200, size=(2, n)),
        rng.normal(size=(4, 200)),
    )
    X = pd.DataFrame(x.T).add_prefix("x")
    X = X.assign(store=[f"s{k}" for k in store], town=[f"t{k}" for k in town])
    base = (x[0] + np.sin(2 * x[1]) + traits[0, store] + traits[1, town]) / 2 - 1
    lifts = {"none": 0, "a": x[2] + traits[2, store], "b": (x[3] > 0) + traits[3, town]}
    outcomes = {arm: expit(base + 0.4 * lift) for arm, lift in lifts.items()}
    odds = softmax(np.outer([0, 0.7, -0.5], confounding * x[0]), axis=0)
    return mtum.datasets.simulate(X, outcomes, dict(zip(lifts, odds, strict=True)))


def labels():
    """What two crowded features cost and bring. Each cell is without them, then with them."""
    print_header("Rows", "Confounded", "Learner", "CPU s", "Ratio", "Peak MB", "Error of uplift")
    for n, confounding in product((20_000, 200_000), (0, 1)):
        data = with_stores(n, confounding)
        for name in OURS.values():
            results = []
            for X in (data.X.drop(columns=["store", "town"]), data.X):
                tracemalloc.start()
                uplift = fit_default(name, X, data).predict(X)
                peak = tracemalloc.get_traced_memory()[1] / 1e6
                tracemalloc.stop()
                error = np.sqrt(np.mean((uplift - data.truth.uplift).to_numpy() ** 2))
                results.append((timed(partial(fit_default, name, X, data), 1)[0], peak, error))
            seconds, peaks, errors = np.transpose(results)
            cells = [f"{seconds[0]:.2f}, {seconds[1]:.2f}", f"{seconds[1] / seconds[0]:.1f}"]
            cells += [f"{peaks[0]:.0f}, {peaks[1]:.0f}", f"{errors[0]:.3f}, {errors[1]:.3f}"]
            print_row(f"{n:,}", bool(confounding), name, *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    parts = {"same": same, "defaults": defaults, "own": own, "large": large, "labels": labels}
    for part in sys.argv[1:] or parts:
        parts[part]()
