"""The learners take scikit-learn's estimators, and scikit-learn's tools take them."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import mtum

DATA = mtum.datasets.make_campaign(900)
NUMBERS = DATA.X[["age", "recency", "visits"]]
WRAPPERS = ["SeparateModels", "DummyInteractions", "ModifiedOutcome"]
WRAPPERS += ["XLearner", "RLearner", "DRLearner"]
NAMES = [*WRAPPERS, "NaiveUplift", "CausalKNN", "SequentialKNN"]


def make(name, *args, **options):
    if name == "NaiveUplift":
        args = (mtum.SeparateModels(),)
    return getattr(mtum, name)(*args, control="none", **options)


def fit(model, X=DATA.X, **options):
    return model.fit(X, DATA.y, treatment=DATA.treatment, **options)


def base(name):
    return Ridge() if name.endswith("Learner") else LogisticRegression(solver="newton-cholesky")


def picker():
    return make_column_transformer((OneHotEncoder(), ["channel"]), ("passthrough", ["recency"]))


@pytest.mark.parametrize("name", NAMES)
def test_clone_and_pickle_predict_the_same(name):
    model = fit(make(name))
    for copy in (fit(clone(model)), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.predict_outcomes(DATA.X), model.predict_outcomes(DATA.X))


@pytest.mark.parametrize("name", NAMES)
def test_pipeline_in_a_search_gets_real_scores(name):
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), make(name))
        grid = {"standardscaler__with_mean": [True, False]}
        search = fit(GridSearchCV(pipeline, grid, cv=2, error_score="raise"), NUMBERS)
    assert np.all(np.abs(search.cv_results_["mean_test_score"] - 0.3) < 0.15)
    assert list(search.predict(NUMBERS).columns) == ["email", "voucher"]


@pytest.mark.parametrize("error_score", ["raise", np.nan])
def test_search_without_routing_raises_and_names_the_remedy(error_score):
    search = GridSearchCV(make("CausalKNN"), {"n_neighbors": [5, 50]}, error_score=error_score)
    with pytest.raises((TypeError, ValueError), match="enable_metadata_routing"):
        fit(search)
    # A scorer of the user's own needs no routing.
    assert fit(search.set_params(scoring=lambda model, X, y: model.n_neighbors)).best_score_ == 50


def test_a_pickle_from_another_version_says_so(monkeypatch):
    saved = pickle.dumps(fit(make("SeparateModels")))
    monkeypatch.setattr("mtum.versioned.__version__", "9.0.0")
    with pytest.warns(UserWarning, match="pickled by mtum 0.*this is mtum 9.0.0"):
        pickle.loads(saved)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")
def test_shap_values_add_up_and_credit_a_text_column():
    table = DATA.X[["channel", "age"]].assign(age=lambda X: X["age"].mask(X.index % 9 == 0))
    y = (DATA.treatment == "email") * (table["channel"] == table["channel"][0]) * 3.0 + DATA.y
    model = make("SeparateModels").fit(table, y, treatment=DATA.treatment)
    reasons = model.explain(table[:3], background=table)[:, :, "email"]
    totals = reasons.values.sum(axis=1) + reasons.base_values
    np.testing.assert_allclose(totals, model.predict(table[:3])["email"])
    assert reasons.values[0, 0] > 1 > 4 * abs(reasons.values[0, 1])
    assert reasons.display_data[0, 0] == table["channel"][0]


@pytest.mark.parametrize("name", WRAPPERS)
def test_column_transformer_gets_the_users_columns(name):
    weight = np.random.default_rng(0).uniform(0.5, 2, len(DATA))
    options = {"propensity": DATA.truth.propensity, "sample_weight": weight}
    inside = fit(make(name, make_pipeline(picker(), base(name))), **options)
    picked = picker().fit_transform(DATA.X)
    outside = fit(make(name, base(name)), picked, **options)
    np.testing.assert_allclose(
        inside.predict_outcomes(DATA.X.iloc[:, ::-1]), outside.predict_outcomes(picked), atol=1e-8
    )


@pytest.mark.parametrize("name", WRAPPERS)
def test_search_inside_gets_the_weights(name):
    learner = base(name)
    grid = {"alpha" if isinstance(learner, Ridge) else "C": [1.0]}
    weight = np.random.default_rng(0).uniform(0.5, 2, len(DATA))
    searched = make_pipeline(picker(), GridSearchCV(learner, grid, cv=2))
    first, second = (
        fit(make(name, inner), sample_weight=weight).predict(DATA.X)
        for inner in (searched, make_pipeline(picker(), learner))
    )
    np.testing.assert_allclose(first, second)


def test_search_around_a_column_transformer():
    pipeline = make_pipeline(picker(), Ridge())
    search = GridSearchCV(pipeline, {"ridge__alpha": [1.0]}, cv=2)
    for name in ("SeparateModels", "DRLearner"):
        first, second = (fit(make(name, inner)) for inner in (search, pipeline))
        np.testing.assert_allclose(first.predict(DATA.X), second.predict(DATA.X))
    with pytest.raises(ValueError, match="outermost Pipeline"):
        fit(make("DummyInteractions", search))


def test_propensity_model_gets_the_users_columns():
    learner = make_pipeline(picker(), LogisticRegression())
    assert len(fit(make("DRLearner", propensity_estimator=learner)).predict(DATA.X)) == len(DATA)


def test_selector_that_would_lose_the_text_columns_is_refused():
    text = make_column_transformer((OneHotEncoder(), make_column_selector(dtype_include="bool")))
    with pytest.raises(ValueError, match="List columns by name"):
        fit(make("SeparateModels", make_pipeline(text, Ridge())))


@pytest.mark.parametrize("name", WRAPPERS)
def test_unseeded_learner_is_seeded_and_left_untouched(name):
    forest = RandomForestClassifier(3)
    first, second = (fit(make(name, forest)).predict(DATA.X) for _ in range(2))
    pd.testing.assert_frame_equal(first, second)
    assert forest.random_state is None and not hasattr(forest, "estimators_")


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")
def test_shap_tells_close_numbers_apart_and_leaves_the_global_seed_alone():
    seconds = np.arange(len(DATA)) % 100
    table = DATA.X[[]].assign(stamp=1.7e9 + seconds, day=(seconds % 7).astype("datetime64[D]"))
    y = (DATA.treatment == "email") * seconds + DATA.y
    model = make("SeparateModels").fit(table, y, treatment=DATA.treatment)
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    reasons = model.explain(table[:1], background=table)[0, :, "email"]
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002
    assert reasons.values[0] == pytest.approx(-49.5, abs=10)
    assert reasons.display_data[1] == "1970-01-01"
