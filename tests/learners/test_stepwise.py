import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import mtum
from mtum import StepwiseLogistic
from mtum.learners.logistic import LogisticFit


def sample(seed, n=300, p=6):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(5, (n, p)) @ (np.eye(p) + 0.4 * rng.normal(size=(p, p)))
    return X, (rng.random(n) < expit(X @ rng.normal(0, 0.25, p))).astype(int)


def deviance(X, y):
    if not X.shape[1]:
        return 2 * log_loss(y, np.full(len(y), y.mean()), normalize=False)
    model = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(X, y)
    return 2 * log_loss(y, model.predict_proba(X), normalize=False)


def refit_everything(terms, y):
    """Backward selection with no shortcut. Each term is a block of columns."""

    def aic(names):
        X = np.hstack([np.empty((len(y), 0)), *(terms[name] for name in names)])
        return deviance(X, y) + 2 * (X.shape[1] + 1)

    left, path = list(terms), [(None, aic(terms))]
    while left:
        lowest, name = min((aic([other for other in left if other != n]), n) for n in left)
        if lowest >= path[-1][1]:
            break
        left.remove(name)
        path.append((name, lowest))
    return path


def assert_path(model, path):
    assert model.path_["dropped"].tolist() == [name for name, _ in path]
    np.testing.assert_allclose(model.path_["aic"], [aic for _, aic in path], atol=1e-5)


def test_agrees_with_r(r_values, r_table):
    for case in r_values["stepwise_aic"]["cases"]:
        rows = r_table(case["data"])
        rows = rows[rows["arm"] == case["arm"]] if case["arm"] else rows
        model = StepwiseLogistic().fit(rows[case["candidates"]], rows["y"])
        assert model.path_["dropped"].tolist()[1:] == case["dropped_in_order"]
        assert model.selected_ == case["selected"]
        ends = model.path_["aic"].iloc[[0, -1]].tolist()
        assert ends == pytest.approx([case["full_aic"], case["final_aic"]], abs=1e-6)
        expected = list(case["coefficients"].values())
        assert model.coefficients_.tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_shortcuts_follow_the_path_of_refitting_everything(seed):
    X, y = sample(seed, n=[60, 300][seed % 2])
    assert_path(StepwiseLogistic().fit(X, y), refit_everything(dict(enumerate(X.T[:, :, None])), y))


@pytest.mark.parametrize("seed", range(10))
def test_floor_never_exceeds_the_real_rise_in_deviance(seed):
    X, y = sample(seed, n=80)
    design = np.column_stack([np.ones(len(y)), X])
    fit = LogisticFit(design, y, np.ones(len(y)), np.zeros(7)).maximised(np.arange(7))
    terms = [np.array(term) for term in ([1], [2], [3], [4, 5, 6])]
    rises = [deviance(np.delete(X, term - 1, axis=1), y) - fit.deviance for term in terms]
    assert np.all(fit.removals(terms)[1] <= np.array(rises) + 1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_text_feature_stays_or_goes_whole(seed):
    data = mtum.datasets.make_campaign(800, missing=0, random_state=seed)
    terms = {name: pd.get_dummies(data.X[[name]], drop_first=True) for name in data.X}
    terms = {name: columns.to_numpy(dtype=float) for name, columns in terms.items()}
    assert_path(StepwiseLogistic().fit(data.X, data.y), refit_everything(terms, data.y))


def test_aliased_and_constant_columns_change_nothing():
    X, y = sample(0)
    padded = np.column_stack([X, X[:, 0] - 2 * X[:, 3] + 1, np.full(len(y), 0.1), X[:, 1]])
    plain, model = StepwiseLogistic().fit(X, y), StepwiseLogistic().fit(padded, y)
    assert model.selected_ == plain.selected_
    np.testing.assert_allclose(model.predict_proba(padded), plain.predict_proba(X), atol=1e-8)


def test_only_constant_columns_leave_the_mean():
    model = StepwiseLogistic().fit(np.ones((4, 2)), [0, 1, 1, 1])
    assert model.predict_proba([[1, 1]])[0, 1] == pytest.approx(0.75, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_complete_separation_keeps_the_separating_column(seed):
    X = np.random.default_rng(seed).normal(size=(200, 6))
    model = StepwiseLogistic().fit(X, X[:, 2] > 0)
    assert model.selected_ == [2]
    assert model.score(X, X[:, 2] > 0) == 1


def test_rare_category_with_one_outcome_only_removes_its_rows():
    X, y = sample(1, n=600)
    rare = np.isin(np.arange(600), np.flatnonzero(y)[:12])
    model = StepwiseLogistic().fit(np.column_stack([X, rare]), y)
    rest = StepwiseLogistic().fit(X[~rare], y[~rare])
    assert model.selected_ == [*rest.selected_, 6]
    np.testing.assert_allclose(model.coef_[0, :6], rest.coef_[0], atol=1e-4)


def test_more_columns_than_rows():
    X, y = sample(0, n=20, p=30)
    assert np.isfinite(StepwiseLogistic().fit(X, y).predict_proba(X)).all()


def test_weights_count_as_repeated_rows():
    X, y = sample(2)
    times = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = StepwiseLogistic().fit(X.repeat(times, axis=0), y.repeat(times))
    assert_path(StepwiseLogistic().fit(X, y, times), repeated.path_.to_numpy())


def test_works_in_a_search_with_text_labels():
    X, y = sample(3)
    labels = np.array(["left", "stayed"])[y]
    search = GridSearchCV(
        StepwiseLogistic(), {"penalty": [0, 2]}, scoring="neg_log_loss", error_score="raise"
    ).fit(X, labels)
    assert set(search.predict(X)) == {"left", "stayed"}


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, 1, 2, 1], {}, "exactly two classes"),
        ([0, 1, None, 1], {}, "missing in 1 of"),
        ([0, 1, 0, 1], {"sample_weight": [1, -1, 1, 1]}, "negative"),
    ],
)
def test_refuses_bad_targets(y, options, message):
    with pytest.raises(ValueError, match=message):
        StepwiseLogistic().fit([[1], [2], [3], [4]], y, **options)
