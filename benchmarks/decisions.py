"""Regret, intervals and CPU time on the problem suites, for mtum and other libraries.

python benchmarks/decisions.py report     tables from results/decisions.csv
python benchmarks/decisions.py auto       refit AutoUplift, and update that file
python benchmarks/decisions.py analyze    the same for analyze, then assign
python benchmarks/decisions.py mtum       the same for mtum's other learners
python benchmarks/decisions.py peers      the same for causalml, EconML and stochtree (slow)
python benchmarks/decisions.py speed      AutoUplift's time, up to a million rows
python benchmarks/decisions.py seeds      the --methods given, on ten seeds of every problem
python benchmarks/decisions.py uniform    what both keep when effects do not vary

--suites, --problems and --methods narrow a refit. Methods named together are timed side by side.
"""

import argparse
import time
import warnings
from collections import ChainMap
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from decision_peers import PEERS
from joblib import parallel_config
from threadpoolctl import threadpool_limits

import mtum
from mtum.datasets import PROBLEMS, REALISTIC_PROBLEMS, make_campaign, make_problem
from mtum.progress import progress

RESULTS = Path(__file__).parent / "results" / "decisions.csv"
KEY = ["suite", "problem", "seed", "method"]


class Suite(NamedTuple):
    problems: dict
    most_rows: int
    fresh_rows: int
    # Development problems use the first seed only.
    seeds: tuple


SUITES = {
    "realistic": Suite(REALISTIC_PROBLEMS, 10_000, 2_500, (101, 102, 103)),
    "simulated": Suite(PROBLEMS, 40_000, 20_000, (101, 102)),
    # For the methods with intervals, some of which are too slow for the full size.
    "simulated-5000": Suite(PROBLEMS, 5_000, 2_500, (101,)),
}
# A learner that has predict_interval is scored on its intervals too.
LEARNERS = {
    "SeparateModels": mtum.SeparateModels,
    "DummyInteractions": mtum.DummyInteractions,
    "ModifiedOutcome": mtum.ModifiedOutcome,
    "CausalKNN": mtum.CausalKNN,
    "UpliftForest ed": partial(mtum.UpliftForest, criterion="ed"),
    "UpliftForest cts": partial(mtum.UpliftForest, criterion="cts"),
    "CausalForest": mtum.CausalForest,
    "XLearner": mtum.XLearner,
    "RLearner": mtum.RLearner,
    "DRLearner": mtum.DRLearner,
}


def fit(learner, data):
    return learner(control=data.control).fit(data.X, data.y, treatment=data.treatment)


def uplift(learner, train, fresh):
    model = fit(learner, train)
    if hasattr(model, "predict_interval"):
        return tuple(map(np.asarray, (model.predict(fresh), *model.predict_interval(fresh))))
    return model.predict(fresh).to_numpy()


def analyze_then_assign(train, fresh):
    """An uplift of 1 for the offer that is assigned, and -1 for the others."""
    names = {"treatment": train.treatment.name, "outcome": train.y.name}
    study = mtum.analyze(train.frame, control=train.control, features=list(train.X), **names)
    offers = study.assign(fresh)["recommended"].to_numpy()
    return np.column_stack([np.where(offers == arm, 1, -1) for arm in train.arms[1:]])


METHODS = {
    "auto": {"AutoUplift": partial(uplift, mtum.AutoUplift)},
    "analyze": {"analyze": analyze_then_assign},
    "mtum": {name: partial(uplift, learner) for name, learner in LEARNERS.items()},
    "peers": PEERS,
}


def judge(truth, estimate, low=None, high=None):
    """Regret, and the 95% intervals' coverage and score (Gneiting and Raftery 2007)."""
    policy = truth.outcomes.columns[np.insert(estimate, 0, 0, axis=1).argmax(axis=1)]
    scores = {"regret": truth.regret(policy.to_numpy())}
    if low is not None:
        true = truth.uplift.to_numpy()
        outside = np.maximum(low - true, 0) + np.maximum(true - high, 0)
        scores["coverage"] = np.mean(outside == 0)
        scores["interval_score"] = np.mean(high - low + 40 * outside) / true.std()
    return {name: round(score, 4) for name, score in scores.items()}


def measure(methods, suites, problems, seeds=None):
    """Yield a row per fit. A method for binary outcomes skips the other problems."""
    warm_up = make_problem("small", 500)
    for method in methods.values():
        method(warm_up, warm_up.X)
    runs = [
        (suite, name, min(problem.rows, SUITES[suite].most_rows), seed)
        for suite in suites
        for name, problem in SUITES[suite].problems.items()
        for seed in seeds or SUITES[suite].seeds[: None if problem.held_out else 1]
        if not problems or name in problems
    ]
    for suite, problem, rows, seed in progress(runs, "problems"):
        train = make_problem(problem, rows, seed)
        fresh = make_problem(problem, SUITES[suite].fresh_rows, seed + 1_000)
        for name, method in methods.items():
            start = time.process_time()
            try:
                result = method(train, fresh.X)
            except ValueError as error:
                if "needs a binary outcome" in str(error):
                    continue
                raise
            seconds = round(time.process_time() - start, 2)
            scores = judge(fresh.truth, *(result if isinstance(result, tuple) else [result]))
            yield dict(
                zip(KEY, (suite, problem, seed, name), strict=True), **scores, seconds=seconds
            )


def record(rows):
    for row in rows:
        table = pd.read_csv(RESULTS)
        table.loc[len(table)] = row
        table.drop_duplicates(KEY, keep="last").sort_values(KEY).to_csv(RESULTS, index=False)


def markdown(table):
    cells = table.reset_index().map(lambda x: f"{x:.2f}" if isinstance(x, float) else str(x))
    lines = [cells.columns, ["---"] * cells.shape[1], *cells.replace("nan", "-").to_numpy()]
    print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")


def report():
    """For each suite and measure, a table of the methods that have it."""
    for suite, results in pd.read_csv(RESULTS).groupby("suite"):
        problems = SUITES[suite].problems
        held_out = np.array([problem.held_out for problem in problems.values()])
        for score in ("regret", "coverage", "interval_score"):
            table = results.pivot_table(score, "problem", "method").reindex(list(problems))
            if table.empty:
                continue
            parts = {"development": table[~held_out], "held out": table[held_out], "all": table}
            ends = {f"**mean, {name}**": part.mean(skipna=False) for name, part in parts.items()}
            ends["CPU seconds"] = results.groupby("method")["seconds"].mean()[table.columns]
            print(f"\n## {suite}: {score}")
            markdown(pd.concat([table, pd.DataFrame(ends).T]).rename_axis("problem"))


def speed():
    fit(mtum.AutoUplift, make_problem("small"))
    times = {}
    for rows in (5_000, 20_000, 1_000_000):
        for name in ("linear", "shop"):
            data = make_problem(name, rows)
            start = time.process_time()
            model = fit(mtum.AutoUplift, data)
            ends = {"fit": time.process_time() - start}
            for call in (model.predict, model.predict_interval):
                start = time.process_time()
                call(data.X)
                ends[call.__name__] = time.process_time() - start
            times[f"{name}, {rows:,}"] = ends
    markdown(pd.DataFrame(times).T.rename_axis("problem, rows"))


def seeds(methods, suites, problems):
    """One seed can move a suite's mean by more than two methods differ, so this takes ten."""
    results = pd.DataFrame(measure(methods, suites, problems, range(101, 111)))
    for suite, rows in results.groupby("suite"):
        print(f"\n## {suite}")
        for score in rows.columns.drop(KEY):
            table = rows.pivot_table(score, ["problem", "seed"], "method", sort=False)
            by_problem, by_seed = table.groupby("problem").mean(), table.groupby("seed").mean()
            first = by_seed.iloc[:, 0]
            summary = {
                "mean": table.mean(),
                "lowest problem": by_problem.min(),
                "first, as a share of it": first.mean() / by_seed.mean(),
                "error of the share": by_seed.rdiv(first, axis=0).sem(),
                "less the first": by_seed.sub(first, axis=0).mean(),
                "error of that": by_seed.sub(first, axis=0).sem(),
            }
            print(pd.DataFrame(summary).rename_axis(score).round(3).to_string())


def uniform():
    """With no heterogeneity, the share of the best single offer's gain that is kept."""
    fresh, kept = make_campaign(2_500, heterogeneity=0, random_state=1_000), {}
    gains = fresh.truth.outcomes.sub(fresh.truth.outcomes["none"], axis=0).to_numpy()
    for rows, seed in progress(
        [*product([4_000], range(160)), *product([20_000], range(40))], "experiments"
    ):
        shop = make_campaign(rows, heterogeneity=0, random_state=seed)
        results = fit(mtum.AutoUplift, shop).predict(fresh.X), analyze_then_assign(shop, fresh.X)
        offers = [np.insert(np.asarray(each), 0, 0, axis=1).argmax(axis=1) for each in results]
        kept[rows, seed] = [gains[np.arange(len(gains)), each].mean() for each in offers]
    table = pd.DataFrame(kept, ["AutoUplift", "analyze"]).T / gains.mean(axis=0).max()
    print(table.groupby(level=0).agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    jobs = {"report": report, "speed": speed, "uniform": uniform}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("job", nargs="?", default="report", choices=[*jobs, "seeds", *METHODS])
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--problems", nargs="+", choices=[*PROBLEMS, *REALISTIC_PROBLEMS])
    parser.add_argument("--methods", nargs="+")
    options = parser.parse_args()
    if options.job in ("peers", "seeds"):
        warnings.simplefilter("ignore")
    with threadpool_limits(1), parallel_config(backend="sequential"):
        if options.job in jobs:
            jobs[options.job]()
        else:
            offered = ChainMap(*METHODS.values())
            names = options.methods or METHODS.get(options.job, ["AutoUplift", "analyze"])
            chosen = {name: offered[name] for name in names}, options.suites, options.problems
            seeds(*chosen) if options.job == "seeds" else record(measure(*chosen))
