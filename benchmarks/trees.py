"""Time the uplift forest beside causalml and LightGBM, and compare their decisions.

    python benchmarks/trees.py [peers] [scale] [causal] [memory] [compile] [threads]

With no argument, every part runs. Only `peers` needs causalml and LightGBM, and only `threads`
needs an idle machine: the rest count CPU seconds.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from functools import partial

import numpy as np
import pandas as pd
from measuring import print_table, timed
from scipy.special import expit
from threadpoolctl import threadpool_limits

import mtum

ROWS = 100_000
TREES = 100
# causalml's time is proportional to its trees, so it grows this many and is scaled up.
PEER_TREES = 20
SHAPE = {"max_depth": 8, "min_samples_leaf": 100, "max_features": 5}
CAUSALML_NAMES = {"ed": "ED", "kl": "KL", "chi2": "Chi", "cts": "CTS"}
# The default draws half of the rows and skips the normaliser; causalml does neither.
LIKE_CAUSALML = {"bootstrap": True, "max_samples": 1.0, "normalize": True}


def workload(rows=ROWS, features=20, arms=3, seed=0):
    """X, y, arm codes and true rates. Odd arms have a smooth effect, and even ones a step."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, features))
    effects = [0.4 * X[:, k] if k % 2 else 0.7 * (X[:, k] > 0.3) - 0.25 for k in range(1, arms)]
    baseline = -1 + 0.5 * X[:, 0] - 0.3 * X[:, 1]
    rates = expit(baseline[:, None] + np.column_stack([np.zeros(rows), *effects]))
    arm = rng.integers(arms, size=rows)
    return X, (rng.random(rows) < rates[np.arange(rows), arm]).astype(int), arm, rates


def with_text(X):
    text = pd.DataFrame(X)
    for j in range(15, 20):
        text[j] = pd.qcut(text[j], 12, labels=list("abcdefghijkl")).astype(str)
    return text


def fit(X, y, arm, **settings):
    forest = mtum.UpliftForest(control=0, **{"n_estimators": TREES, **SHAPE, **settings})
    return forest.fit(X, y, treatment=arm)


def regret(uplift, rates):
    chosen = np.insert(np.asarray(uplift), 0, 0, axis=1).argmax(axis=1)
    best = rates.max(axis=1).mean()
    return (best - rates[np.arange(len(rates)), chosen].mean()) / (best - rates.mean(axis=0).max())


def peers():
    from causalml.inference.tree import UpliftRandomForestClassifier
    from lightgbm import LGBMClassifier

    warnings.simplefilter("ignore")
    (X, y, arm, _), (fresh, _, _, rates) = workload(), workload(seed=1)
    scale_up, fits, predictions, regrets = TREES / PEER_TREES, [], [], []
    for criterion, name in CAUSALML_NAMES.items():
        peer = UpliftRandomForestClassifier(
            "0", PEER_TREES, evaluationFunction=name, random_state=0, n_jobs=1, **SHAPE
        )
        theirs = scale_up * timed(partial(peer.fit, X, treatment=arm.astype(str), y=y), 1)[0]
        ours, forest = timed(partial(fit, X, y, arm, criterion=criterion))
        alike, _ = timed(partial(fit, X, y, arm, criterion=criterion, **LIKE_CAUSALML))
        ratios = [f"{theirs / seconds:.0f}x" for seconds in (ours, alike)]
        fits.append(
            [criterion, f"{theirs:.1f}", f"{ours:.2f}", ratios[0], f"{alike:.2f}", ratios[1]]
        )

        theirs, uplift = timed(partial(peer.predict, fresh))
        ours, full = timed(partial(forest.predict, fresh))
        theirs *= scale_up
        predictions.append([criterion, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}x"])
        small = partial(fit, X, y, arm, criterion=criterion, n_estimators=PEER_TREES)
        few = np.mean([regret(small(random_state=s).predict(fresh), rates) for s in range(5)])
        figures = regret(uplift, rates), few, regret(full, rates)
        regrets.append([criterion, *(f"{figure:.3f}" for figure in figures)])
    print_table(
        ["Fit", "causalml", "mtum", "Ratio", "mtum, bootstrap and normaliser", "Ratio"], fits
    )
    print_table(["Predict", "causalml", "mtum", "Ratio"], predictions)
    few = f"{PEER_TREES} trees"
    print_table(
        ["Regret", f"causalml, {few}", f"mtum, {few}, mean of 5 seeds", f"mtum, {TREES} trees"],
        regrets,
    )

    rows, with_arm = [], np.column_stack([X, arm])
    ours, _ = timed(partial(fit, X, y, arm))
    for bins in (255, 63):
        peer = LGBMClassifier(
            boosting_type="rf",
            n_estimators=TREES,
            max_depth=8,
            num_leaves=256,
            min_child_samples=100,
            subsample=0.5,
            subsample_freq=1,
            feature_fraction_bynode=0.25,
            max_bin=bins,
            n_jobs=1,
            verbose=-1,
        )
        theirs, _ = timed(partial(peer.fit, with_arm, y))
        rows.append([f"{bins} bins", f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}x"])
    print_table(["Fit", "LightGBM", "mtum, ed", "Ratio"], rows)


def scale():
    X, y, arm, _ = workload()
    cases = {
        "Reference": lambda: (X, y, arm),
        "1,000 rows": lambda: workload(1_000)[:3],
        "1,000,000 rows": lambda: workload(10 * ROWS)[:3],
        "8 arms": lambda: workload(arms=8)[:3],
        "200 features": lambda: workload(features=200)[:3],
        "DataFrame, 5 of the columns text": lambda: (with_text(X), y, arm),
        "Amounts": lambda: (X, y + X[:, 0], arm),
    }
    seconds = {name: timed(partial(fit, *make()), 2)[0] for name, make in cases.items()}
    rows = [[name, f"{s:.2f}", f"{s / seconds['Reference']:.1f}x"] for name, s in seconds.items()]
    print_table(["Fit", "CPU s", "Against the reference"], rows)


def causal():
    """CausalForest with its defaults."""
    rows = []
    for n in (1_000, 10_000, 100_000, 1_000_000):
        X, y, arm, _ = workload(n)
        for name, features in {"array": X, "DataFrame with text": with_text(X)}.items():
            forest = mtum.CausalForest(control=0)
            jobs = [
                partial(forest.fit, y=y, treatment=arm),
                forest.predict,
                forest.predict_interval,
            ]
            seconds = [timed(partial(job, features), 1 if n > ROWS else 2)[0] for job in jobs]
            rows.append([f"{n:,}", name, *(f"{s:.2f}" for s in seconds)])
    print_table(["Rows", "Features", "`fit`, s", "`predict`, s", "`predict_interval`, s"], rows)


def memory():
    X, y, arm = workload(5_000_000)[:3]
    # NumPy and numba both report their allocations to tracemalloc.
    tracemalloc.start()
    seconds, _ = timed(partial(fit, X, y, arm), 1)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    given = X.nbytes + y.nbytes + arm.nbytes
    row = [f"{given / 1e6:.0f}", f"{(given + extra) / 1e6:.0f}", f"{1 + extra / given:.2f}x"]
    header = ["Rows", "Input, MB", "Peak with input, MB", "Ratio", "CPU s"]
    print_table(header, [[f"{len(X):,}", *row, f"{seconds:.0f}"]])


FIRST_USE = """
import sys, time, mtum
assert "numba" not in sys.modules
data = mtum.datasets.make_campaign(500)
forest = mtum.UpliftForest(control="none")
start = time.process_time()
forest.fit(data.X, data.y, treatment=data.treatment).predict(data.X)
print(f"{time.process_time() - start:.1f}", end="")
"""


def compilation():
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", FIRST_USE], os.environ | {"NUMBA_CACHE_DIR": cache}
        seconds = [subprocess.check_output(command, env=env, text=True) for _ in range(2)]
    print_table(
        ["First fit and prediction, CPU s", "Empty cache", "Cached"], [["500 rows", *seconds]]
    )


def threads():
    X, y, arm, _ = workload()
    (one, first), (two, second) = (
        timed(partial(fit, X, y, arm, n_jobs=jobs), 7, time.perf_counter) for jobs in (1, 2)
    )
    same = first.predict(X).equals(second.predict(X))
    row = ["Reference", f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x", str(same)]
    print_table(["Wall-clock s", "One thread", "Two threads", "Ratio", "Identical"], [row])


PARTS = {
    "peers": peers,
    "scale": scale,
    "causal": causal,
    "memory": memory,
    "compile": compilation,
    "threads": threads,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Unknown part {unknown.pop()!r}. Choose from {', '.join(PARTS)}.")
    fit(*workload(1_000)[:3]).predict(np.zeros((1, 20)))
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
