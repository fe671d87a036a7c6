"""`DoseResponse` beside a boosted S-learner and EconML with a cubic dose, on known truths.

The loss is the mean squared error of each customer's uplift over dose 0, at 11 doses.
Run: python benchmarks/doses.py [rows] [repeats]. `speed` in place of rows times fit and recommend.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from measuring import print_header, print_row, timed
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.preprocessing import PolynomialFeatures

import mtum

DOSES = np.linspace(0, 1, 11)


def baseline(x):
    return x[0] + np.sin(2 * x[3]) + 0.5 * x[4] * x[5]


SHAPES = {
    "Linear": lambda x, d: baseline(x) + d * (1 + 0.5 * x[0] - 0.5 * x[1]),
    "Same for all": lambda x, d: baseline(x) + 1.5 * np.sqrt(d),
    "Saturating": lambda x, d: baseline(x) + 3 * expit(2 * x[1]) * (1 - np.exp(-5 * d)),
    "Moving peak": lambda x, d: baseline(x) + 2 * np.exp(-10 * (d - expit(x[1])) ** 2),
    "Moving threshold": lambda x, d: baseline(x) + 2 * expit(15 * (d - 0.5 - 0.15 * x[2])),
    "One segment": lambda x, d: baseline(x) + 2.5 * np.sqrt(d) * ((x[1] > 0) & (x[2] > -0.5)),
    "Yes or no": lambda x, d: expit(x[0] - 1 + (1.5 + x[1]) * np.sqrt(d)),
    "Moving speed": lambda x, d: baseline(x) + 2 * np.tanh(d * np.exp(0.5 + 0.6 * (x[1] + x[2]))),
}
# These played no part in developing the method.
FRESH = {
    "Overdose": lambda x, d: baseline(x) + 4 * d * (1 - d * (1 + expit(2 * x[6]))),
    "Any dose will do": lambda x, d: baseline(x) + (d > 0) * (0.8 + 0.5 * np.abs(x[2])),
    "Two kinds": lambda x, d: baseline(x) + np.where(x[7] > 0.25, 2 * d**3, np.sin(np.pi * d)),
    "Product of features": lambda x, d: baseline(x) + np.log1p(3 * d) * (0.5 + 0.5 * x[1] * x[6]),
    "Yes or no, late": lambda x, d: expit(0.7 * baseline(x) - 1 + 2.5 * d**2 * (x[2] < 0.4)),
    "Moving cap": lambda x, d: baseline(x) + 3 * np.minimum(d, expit(x[6] - 0.5 * x[0])),
    "Moving curvature": lambda x, d: baseline(x) + 2 * d ** np.exp(0.5 * x[7] - 0.4 * x[2]),
    "Yes or no, put off": lambda x, d: expit(0.5 * x[3] + 3 * d - 4 * expit(2 * x[6]) * d**2),
}


def draw(shape, n, seed):
    rng = np.random.default_rng(seed)
    X, dose = rng.normal(size=(n, 8)), rng.random(n) * (rng.random(n) > 0.1)
    mean = (SHAPES | FRESH)[shape](X.T, dose)
    return X, dose, (rng.random(n) < mean) * 1.0 if "Yes or no" in shape else rng.normal(mean)


def booster():
    return HistGradientBoostingRegressor(max_iter=300, early_stopping=True, random_state=0)


def ours(X, dose, y, new):
    return mtum.DoseResponse().fit(X, y, treatment=dose).predict(new, DOSES).to_numpy()


def s_learner(X, dose, y, new):
    model = booster().fit(np.c_[X, dose], y)
    outcomes = np.column_stack([model.predict(np.c_[new, np.full(len(new), d)]) for d in DOSES])
    return outcomes - outcomes[:, :1]


def econml(name, X, dose, y, new):
    from econml import dml
    from sklearn.dummy import DummyRegressor

    # The dose is randomized, so its best model is a constant.
    cubic = PolynomialFeatures(3, include_bias=False)
    model = getattr(dml, name)(
        model_y=booster(), model_t=DummyRegressor(), treatment_featurizer=cubic, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):
        slopes = model.fit(y, dose[:, None], X=X).const_marginal_effect(new)
    return slopes @ cubic.fit_transform(DOSES[:, None]).T


METHODS = {
    "`DoseResponse`": ours,
    "Boosted S-learner": s_learner,
    "EconML `LinearDML`": partial(econml, "LinearDML"),
    "EconML `CausalForestDML`": partial(econml, "CausalForestDML"),
}


def accuracy(n=5_000, repeats=12):
    print_header("Shape", *METHODS, "Ratio to the best other")
    for method in METHODS.values():
        method(*draw("Linear", 500, 0), np.zeros((1, 8)))
    new, seconds = np.random.default_rng(99).normal(size=(1_000, 8)), np.zeros(len(METHODS))
    for shape, mean in (SHAPES | FRESH).items():
        truth = np.column_stack([mean(new.T, d) - mean(new.T, 0) for d in DOSES])
        loss = np.zeros(len(METHODS))
        for seed in range(repeats):
            for at, method in enumerate(METHODS.values()):
                time, found = timed(partial(method, *draw(shape, n, seed), new), 1)
                loss[at] += np.mean((found - truth) ** 2) / repeats
                seconds[at] += time / repeats / len(SHAPES | FRESH)
        print_row(shape, *(f"{x:.4f}" for x in loss), f"{loss[0] / loss[1:].min():.2f}")
    print_row("Seconds", *(f"{x:.2f}" for x in seconds), "")


def speed():
    ours(*draw("Linear", 500, 0), np.zeros((1, 8)))
    print_header("Rows", "Features", "`fit`, s", "`recommend`, s")
    for n in (1_000, 1_000_000):
        X, dose, y = draw("Saturating", n, 0)
        table = pd.DataFrame(X[:, :7]).assign(channel=np.where(X[:, 7] > 0, "web", "shop"))
        for name, features in {"array": X, "DataFrame with text": table}.items():
            fitting, model = timed(partial(mtum.DoseResponse().fit, features, y, treatment=dose), 1)
            scoring, _ = timed(partial(model.recommend, features, cost=2), 1)
            print_row(f"{n:,}", name, f"{fitting:.2f}", f"{scoring:.2f}")


if __name__ == "__main__":
    speed() if sys.argv[1:] == ["speed"] else accuracy(*map(int, sys.argv[1:]))
