"""CPU seconds of each step from planning a test to deploying its result.

python benchmarks/calls.py [rows ...]

Arrays hold numbers only. DataFrames hold the same customers with their text, gaps and named arms.
"""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import print_table, timed

import mtum
from mtum import balance, design, metrics
from mtum.progress import progress


def measure(n, arrays):
    """Seconds by call."""
    data, seconds = mtum.datasets.make_campaign(n), {}
    X, y, arm, uplift = data.X, data.y, data.treatment, data.truth.uplift
    arms, region = data.arms, "region"
    if arrays:
        X = np.column_stack(
            [x if x.dtype.kind in "if" else pd.factorize(x)[0] for _, x in X.items()]
        )
        y, arm = y.to_numpy(), pd.Index(arms).get_indexer(arm)
        arms, region = [0, 1, 2], list(data.X).index(region)
        uplift = dict(enumerate(uplift.to_numpy().T, start=1))
    table, control = pd.DataFrame(X), arms[0]
    segment = X[:, region] if arrays else X[region]

    def run(name, call, *arguments, **options):
        seconds[name], result = timed(lambda: call(*arguments, **options), 3 if n < 10_000 else 1)
        return result

    run("`design.randomize`, by strata", design.randomize, X, arms, region)
    run("`segment_effects`", metrics.segment_effects, y, arm, segment, control)
    run("`heterogeneity_test`", metrics.heterogeneity_test, y, arm, uplift, control)
    run("`autoc`", metrics.autoc, y, arm, uplift, control)
    run("`balance.sensitivity`", balance.sensitivity, X, y, treatment=arm, control=control)
    for learner in (mtum.CausalForest, mtum.AutoUplift):
        name = learner.__name__
        model = run(f"`{name}.fit`", learner(control=control).fit, X, y, treatment=arm)
        run(f"`{name}.predict_interval`", model.predict_interval, X)
        run(f"`{name}.feature_importance`", model.feature_importance, X)
        run(f"`{name}.explain`, ten customers", model.explain, X[:10], X)
    dose = np.random.default_rng(0).uniform(0, 10, n)
    model = run("`DoseResponse.fit`", mtum.DoseResponse().fit, X, y + dose / 50, treatment=dose)
    run("`DoseResponse.recommend`", model.recommend, X, 40, 0.5)

    roles = {"treatment": "arm", "control": control, "outcome": "y", "features": list(table)}
    prices = {"value": 40, "cost": dict(zip(arms[1:], (0.1, 4), strict=True))}
    study = run("`analyze`", mtum.analyze, table.assign(arm=arm, y=y), **roles, **prices)
    # A study keeps its plan, so each run starts from a copy that has none yet.
    run("`plan`, pickled", lambda: pickle.dumps(type(study)(**vars(study)).plan()))
    study.plan()
    log = run("`assign`, holding out and exploring", study.assign, table, holdout=0.1, explore=0.1)
    run("`evaluate`", study.evaluate, log.assign(y=y), "y")
    run("`to_sql`", study.to_sql)
    with tempfile.TemporaryDirectory() as folder:
        run("`to_html`", study.to_html, Path(folder, "report.html"))
    return seconds


def main(sizes):
    # Loads the compiled code.
    measure(1_000, arrays=False)
    cases = [(n, arrays) for n in sizes for arrays in (True, False)]
    table = pd.DataFrame([measure(*case) for case in progress(cases, "sizes")]).T
    header = [f"{n:,} rows, {'arrays' if arrays else 'DataFrames'}" for n, arrays in cases]
    cells = table.map(lambda x: f"{x:.{3 if x < 0.1 else 2 if x < 1 else 1}f}")
    print_table(["Call", *header], cells.reset_index().to_numpy())
    rates = pd.DataFrame({"none": [0.10, 0.12], "email": [0.14, 0.10]})
    for name, means in {"an effect": rates.iloc[0], "personalising": rates}.items():
        seconds = timed(lambda means=means: design.sample_size(means, control="none"))[0]
        print(f"`design.sample_size` for {name}: {seconds:.3f}")


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [1_000, 1_000_000])
