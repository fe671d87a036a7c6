import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeRegressor

import mtum

DATA = mtum.datasets.make_campaign(3_000, heterogeneity=2)
PRICES = {"value": 40, "cost": {"voucher": 1, "email": 0.1}, "triggered_cost": 3}
LINE = mtum.SeparateModels(Ridge(), control="none")
MEMORIZER = mtum.SeparateModels(DecisionTreeRegressor(max_features=2), random_state=None)


def compare(models, data=DATA, **options):
    return mtum.compare(models, data.X, data.y, treatment=data.treatment, **options)


@pytest.fixture(scope="module")
def board():
    return compare({"line": LINE, "memorizer": MEMORIZER}, **PRICES)


def test_values_are_near_the_truth_even_for_a_model_that_memorizes(board):
    for name, row in board.table.iterrows():
        truth = DATA.truth.value(board.recommendations[name], **PRICES)
        assert abs(row["value"] - truth) < 3 * row["se"]
    assert board.winner == "line"
    assert board.clear_gains == ["line"]


def test_predictions_equal_fits_on_the_other_folds(board):
    train, test = DATA.take(board.folds != 2), DATA.take(board.folds == 2)
    model = clone(LINE).fit(train.X, train.y, treatment=train.treatment)
    # Gaps in the features are filled with the mean of all rows, not of one fold's.
    held_out = board.uplift("line").loc[test.X.index]
    pd.testing.assert_frame_equal(held_out, model.predict(test.X), atol=1e-4)
    assert list(board.recommendations["line"][test.X.index]) == list(
        model.recommend(test.X, **PRICES)
    )
    best = board.scores.loc[train.X.index].mean().idxmax()
    assert set(board.recommendations["best single offer"][test.X.index]) == {best}
    assert not hasattr(LINE, "arms_")


def test_the_table_follows_from_the_exposed_parts():
    board = compare({"line": LINE})
    offers = board.recommendations
    gain = mtum.metrics.response_difference(
        DATA.y, DATA.treatment, offers["line"], offers["best single offer"], outcomes=board.outcomes
    )
    assert board.table.loc["line", "gain"] == pytest.approx(gain.value)
    assert gain.se < board.table.loc["line", "gain_se"] < 1.4 * gain.se
    assert board.evaluate(offers["line"], "best single offer").value == pytest.approx(gain.value)
    assert board.pairs.loc[("line", "best single offer"), "value"] == pytest.approx(gain.value)
    assert board.fold_values["line"].mean() == pytest.approx(board.table.loc["line", "value"])
    assert board.scores["none"].mean() == pytest.approx(board.evaluate("none").value)
    np.testing.assert_allclose(board.propensity.sum(axis=1), 1)


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_results_do_not_depend_on_the_backend(board, backend):
    with joblib.parallel_config(backend=backend):
        again = compare({"line": LINE, "memorizer": MEMORIZER}, n_jobs=2, **PRICES)
    pd.testing.assert_frame_equal(again.table, board.table, check_exact=True)


def test_no_winner_without_heterogeneity_or_between_twins():
    for seed in range(8):
        flat = mtum.datasets.simulate(
            DATA.X[:600], {"none": 0.2, "a": 0.3, "b": 0.3}, random_state=seed
        )
        assert compare({"line": LINE}, flat, cv=3).clear_gains == []
    twins = compare({"one": LINE, "two": LINE})
    assert twins.winner is None
    assert twins.clear_gains == ["one", "two"]
    assert "no clear winner" in twins.verdict


def test_when_no_offer_pays_the_best_single_offer_is_nobody():
    board = compare({"line": LINE}, cost=5)
    assert (board.table[["gain", "treated"]] == 0).all().all()
    assert "no clear winner" in board.verdict


def test_confounding_does_not_pass_for_an_effect():
    X = pd.DataFrame({"x": np.linspace(0.1, 0.9, 3_000)})
    data = mtum.datasets.simulate(X, {"none": X.x, "a": X.x}, {"none": 1 - X.x, "a": X.x})
    received = np.where(data.treatment == "a", X.x, 1 - X.x)
    assert mtum.metrics.arm_effects(data.y, data.treatment, "none").loc["a", "low"] > 0.15
    for propensity in (None, data.truth.propensity, received):
        effect = compare({"line": LINE}, data, propensity=propensity).evaluate("a", "treat nobody")
        assert abs(effect.value) < 3 * effect.se < 0.07


def test_groups_share_a_fold_and_add_no_certainty():
    rows = np.repeat(np.arange(1_000), 3)
    board = compare({"memorizer": MEMORIZER}, DATA.take(rows), groups=rows, control="none")
    assert (board.folds.reshape(-1, 3).std(axis=1) == 0).all()
    single = compare({"memorizer": MEMORIZER}, DATA.take(np.arange(1_000)), control="none")
    np.testing.assert_allclose(board.table["se"].mean(), single.table["se"].mean(), rtol=0.15)


def test_pipelines_and_searches_are_unwrapped():
    search = GridSearchCV(LINE, {"estimator__alpha": [1.0]}, cv=2)
    models = {"bare": LINE, "piped": make_pipeline(FunctionTransformer(), LINE), "searched": search}
    board = compare(models, cv=2, propensity=DATA.truth.propensity)
    assert board.table.loc[list(models), "value"].nunique() == 1


def test_a_category_in_one_row_raises_no_warning_and_outcome_coding_cancels():
    X = DATA.X.assign(region=DATA.X["region"].mask(DATA.X.index == 0, "moon"))
    gains = [
        mtum.compare({"line": LINE}, X, y, treatment=DATA.treatment, cost=0.02).table["gain"]
        for y in (DATA.y, DATA.y + 1)
    ]
    pd.testing.assert_series_equal(*gains)


def test_a_board_pickles_and_shows_names_as_text():
    board = pickle.loads(pickle.dumps(compare({"<b>line</b>": LINE}, cv=2)))
    assert "<b>" not in board._repr_html_()
    assert board.verdict in repr(board)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        ([LINE], {}, "must be a dict"),
        ({"plain": LogisticRegression()}, {}, "Wrap an ordinary learner"),
        ({"treat nobody": LINE}, {}, "name of a baseline"),
        ({"line": LINE}, {"control": "email"}, "'email', 'none' as control"),
        ({"unnamed": MEMORIZER}, {}, "arms found"),
        ({"line": LINE}, {"cost": {"email": 1}}, "no entry for 'voucher'"),
        ({"line": LINE}, {"cv": 1}, "number of folds"),
        ({"bad": mtum.SeparateModels(Ridge(-1))}, {"control": "none"}, "Raised by model 'bad'"),
    ],
)
def test_mistakes_are_named(models, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(models, **options)


class SkipFlagged(mtum.UpliftModel):
    """Give arm 1 to all but the rows whose first feature is 1."""

    def __init__(self, control=None):
        self.control = control

    def _fit(self, coded, data):
        self.n_arms_ = len(data.arms)

    def _predict_outcomes(self, coded):
        return np.eye(self.n_arms_)[1 - coded[:, 0].astype(int)]


def test_a_few_rows_without_a_success_do_not_make_a_winner():
    row = np.arange(4_000)
    arm, flagged = row % 2, row < 80
    y = (row % np.where(arm, 15, 100) == 0) & ~flagged
    board = mtum.compare(
        {"skip": SkipFlagged(0)}, 1.0 * flagged[:, None], y, treatment=arm, cost=0.015
    )
    assert board.difference("skip").value > 2 * board.difference("skip").se
    assert board.winner is None


def test_the_default_folds_do_not_flatter_a_lucky_arm():
    def mean_gain(**options):
        gains = []
        for seed in range(20):
            y, arm = np.random.default_rng(seed).random(400) < 0.3, np.arange(400) % 8
            options |= {"treatment": arm, "cv": 2}
            board = mtum.compare({"skip": SkipFlagged(0)}, np.zeros((400, 1)), y, **options)
            gains.append(board.difference("best single offer", "treat nobody").value)
        return np.mean(gains)

    assert abs(mean_gain()) < 0.035 < mean_gain(stratify_outcome=True)


def test_held_out_uplift_is_ranked_within_folds():
    row = np.arange(1_000)
    y, arm = np.random.default_rng(0).random(1_000) < 0.3, row % 2
    flat = mtum.SeparateModels(DummyRegressor(), control=0)
    board = mtum.compare({"flat": flat}, row[:, None], y, treatment=arm)
    assert board.uplift("flat")[1].nunique() > 1
    assert mtum.metrics.qini(y, arm, board.uplift("flat")[1], 0).value == pytest.approx(0)


def test_copies_of_a_row_share_a_fold_but_lookalikes_need_not():
    rows = np.tile(np.arange(400), 4)
    board = compare({"memorizer": MEMORIZER}, DATA.take(rows), control="none")
    assert (board.folds.reshape(4, -1).std(axis=0) == 0).all()
    coarse = DATA.X[["age", "channel", "region"]]
    assert coarse.duplicated().mean() > 0.5
    assert (
        mtum.compare({"line": LINE}, coarse, DATA.y, treatment=DATA.treatment).data.groups is None
    )


def test_a_policy_competes_at_the_boards_prices():
    prices = {"value": 40, "cost": {"email": 0.1, "voucher": 100}}
    board = compare({"line": LINE, "tree": mtum.policy.PolicyTree(max_depth=1)}, cv=2, **prices)
    offers = board.recommendations["tree"]
    assert set(offers) == {"none", "email"}
    row = board.table.loc["tree"]
    assert abs(row["value"] - DATA.truth.value(offers, **prices)) < 3 * row["se"]
    with pytest.raises(ValueError, match="models that predict uplift: 'line'"):
        board.uplift("tree")


def test_no_entry_gives_an_arm_to_the_ineligible():
    barred = DATA.X["age"] < 30
    data = DATA.take(~barred | (DATA.treatment != "email"))
    board = compare({"line": LINE}, data, eligible={"email": data.X["age"] >= 30})
    assert not (board.recommendations[data.X["age"] < 30] == "email").any(axis=None)
    with pytest.raises(ValueError, match="'email'"):
        board.evaluate("email")


def test_counts_equal_the_table_written_out():
    totals = pd.DataFrame(
        [(x, arm, y, 40 + 30 * x * arm * y) for x in (0, 1) for arm in (0, 1) for y in (0, 1)],
        columns=["x", "arm", "y", "n"],
    )
    full = totals.loc[totals.index.repeat(totals["n"])]
    models = {"line": mtum.SeparateModels(Ridge(), control=0)}
    short = mtum.compare(models, totals[["x"]], totals.y, treatment=totals.arm, counts=totals.n)
    long = mtum.compare(models, full[["x"]], full.y, treatment=full.arm)
    pd.testing.assert_frame_equal(short.table, long.table)


def test_intervals_allow_for_an_offer_that_leads_by_luck():
    flat, hits = {"skip": SkipFlagged(0)}, []
    for seed in range(60):
        y, arm = np.random.default_rng(seed).normal(size=200), np.arange(200) % 4
        board = mtum.compare(flat, np.zeros((200, 1)), y, treatment=arm)
        gain = board.difference("best single offer", "treat nobody")
        plain = board.evaluate(board.recommendations["best single offer"], "treat nobody")
        assert gain.se > plain.se * 1.001
        hits.append(gain.low <= 0 <= gain.high)
    assert np.mean(hits) > 0.9

    board = mtum.compare(flat, np.zeros((200, 1)), y + 3 * (arm == 1), treatment=arm)
    plain = board.evaluate(board.recommendations["best single offer"], "treat nobody")
    assert board.difference("best single offer", "treat nobody").se == pytest.approx(plain.se)
