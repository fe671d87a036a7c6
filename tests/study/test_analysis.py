import pickle

import numpy as np
import pandas as pd
import pytest

import mtum
from mtum.datasets import make_campaign, simulate
from mtum.metrics import Estimate
from mtum.study.choice import expected_edge

PRICES = {"value": 40, "cost": {"voucher": 4, "email": 0.1}}
DATA = make_campaign(6_000, heterogeneity=2)
TABLE = DATA.frame
NEW = make_campaign(4_000, heterogeneity=2, random_state=1)


def analyze(table=TABLE, **options):
    usual = {"treatment": "offer", "control": "none", "outcome": "bought", "features": list(DATA.X)}
    return mtum.analyze(table, **usual | {"models": {"sma": mtum.SeparateModels()}} | options)


@pytest.fixture(scope="module")
def study():
    return analyze(**PRICES)


def true_gain(offers, data=NEW):
    return data.truth.value(offers, **PRICES) - data.truth.value("none", **PRICES)


def test_default_models_find_a_policy_that_earns_its_forecast():
    study = analyze(models=None, **PRICES)
    offers = study.assign(NEW.X)["recommended"]
    assert study.decision == "personalise"
    assert NEW.truth.regret(offers, **PRICES) < 0.3
    assert abs(study.forecast.value - true_gain(offers)) < 3 * study.forecast.se


@pytest.mark.parametrize("confounding", [0, 1.5])
def test_effects_recover_the_truth(confounding):
    data = make_campaign(10_000, confounding=confounding)
    study = analyze(data.frame)
    assert study.corrected == (confounding > 0) == ("right only if" in study.verdict)
    assert list(study.effects) == ["value", "se", "low", "high", "share"]
    assert (
        (study.effects["value"] - data.truth.uplift.mean()).abs() < 3 * study.effects["se"]
    ).all()


def test_without_heterogeneity_everyone_gets_one_offer():
    data = simulate(DATA.X, {"none": 0.2, "email": 0.3, "voucher": 0.22})
    study = analyze(data.frame, treatment="arm", outcome="outcome")
    assert study.verdict.startswith("Give everyone 'email'.")
    assert set(study.assign(NEW.X)["recommended"]) == {"email"}


def test_offers_that_do_not_pay_are_not_made():
    study = analyze(value=1, cost=5)
    assert study.verdict.startswith("Make no offer")
    assert study.forecast.value == study.assign(NEW.X)["expected_cost"].sum() == 0


def test_useless_offers_promise_no_loss_and_little_luck():
    forecasts, leaders, clear = [], [], 0
    for seed in range(30):
        X = pd.DataFrame({"x": np.zeros(800)})
        data = simulate(X, dict.fromkeys(["none", *"abcde"], 0.3), random_state=seed)
        study = analyze(data.frame, treatment="arm", outcome="outcome", features=[])
        forecasts.append(study.forecast.value)
        leaders.append(max(study.effects["value"].max(), 0))
        clear += study.evidence == "clear"
    assert min(forecasts) >= 0
    assert np.mean(forecasts) < 0.6 * np.mean(leaders)
    assert clear <= 3


def test_a_promising_offer_is_recommended_before_it_is_proven():
    totals = pd.DataFrame({"offer": ["none", "email"] * 2, "bought": [0, 0, 1, 1]})
    study = analyze(totals.assign(n=[800, 785, 200, 215]), features=[], counts="n")
    assert (study.best_offer, study.evidence, study.edge) == ("email", "unproven", None)
    assert study.forecast.value == pytest.approx(0.015)
    assert "could be zero or less" in study.verdict


def test_the_edge_is_one_figure_and_min_gain_is_its_hurdle(study):
    edge = study.edge
    assert (study.decision, study.evidence) == ("personalise", "clear")
    assert edge.value == study.leaderboard.table.loc["sma", "gain"]
    assert f"added {edge.value * 1000:,.0f} per 1,000 customers" in study.verdict
    doubtful = analyze(min_gain=(edge.low + edge.value) / 2, **PRICES)
    assert (doubtful.decision, doubtful.evidence) == ("personalise", "unproven")
    assert "too little to be worth running" in doubtful.verdict
    plain = analyze(min_gain=edge.high, **PRICES)
    assert (plain.decision, plain.edge, plain.model) == ("one offer", edge, None)


def test_cost_is_given_as_the_reason_when_it_is():
    data = simulate(DATA.X, {"none": 0.2, "email": 0.3, "voucher": 0.36})
    study = analyze(data.frame, treatment="arm", outcome="outcome", features=[], **PRICES)
    assert "'voucher' does more for 'outcome', but costs more" in study.verdict
    np.testing.assert_allclose(study.gains["value"], 40 * study.effects["value"] - [0.1, 4])


def test_effects_may_differ_while_the_best_offer_does_not():
    member = DATA.X["member"]
    data = simulate(DATA.X, {"none": 0.1, "email": np.where(member, 0.7, 0.3)})
    study = analyze(data.frame, treatment="arm", outcome="outcome", features=["member"])
    assert study.decision == "one offer"
    assert study.heterogeneity.loc["email", "p_value"] < 1e-6
    assert "Customers do differ in how much they respond to 'email'" in study.verdict
    means = data.y.groupby([member, data.treatment]).mean().unstack()
    np.testing.assert_allclose(
        study.segments("Member")["value"], means["email"] - means["none"], atol=0.005
    )


def test_numbers_are_segmented_by_quarters(study):
    assert len(study.segments("age")) == 4 * 2
    with pytest.raises(ValueError, match="'offer' is not among the features and adjust_for"):
        study.segments("offer")


def test_a_policy_can_be_the_model():
    study = analyze(models={"rules": mtum.policy.PolicyTree(max_depth=1)}, **PRICES)
    assert study.decision == "personalise"
    offers = study.assign(NEW.X)["recommended"]
    assert offers.tolist() == study.model.recommend(NEW.X).tolist()
    assert abs(study.forecast.value - true_gain(offers)) < 3 * study.forecast.se


def test_a_triggered_cost_is_a_share_of_revenue_that_has_two_values():
    table = TABLE.assign(bought=50.0 * TABLE["bought"])
    study = analyze(table, features=[], triggered_cost=0.3)
    means = table.groupby("offer")["bought"].mean()
    expected = 0.7 * means[["email", "voucher"]] - means["none"]
    np.testing.assert_allclose(study.gains["value"], expected, atol=0.01)


def test_minimizing_churn_mirrors_maximizing_retention():
    prices = {**PRICES, "triggered_cost": {"email": 0, "voucher": 3}}
    table = TABLE.assign(bought=TABLE["bought"].map({1: "stayed", 0: "left"}))
    keep = analyze(table, success="stayed", **prices)
    avoid = analyze(table, success="Left", minimize=True, **prices)
    np.testing.assert_allclose(avoid.effects["value"], -keep.effects["value"])
    assert avoid.forecast.value == pytest.approx(keep.forecast.value)
    pd.testing.assert_frame_equal(avoid.assign(NEW.X, 900), keep.assign(NEW.X, 900))


def test_repeated_customers_do_not_narrow_the_intervals(study):
    twice = pd.concat([TABLE, TABLE]).reset_index(names="customer")
    grouped = analyze(twice, groups="customer", **PRICES)
    np.testing.assert_allclose(grouped.effects["se"], study.effects["se"], rtol=0.05)


@pytest.mark.parametrize("feature", ["age", "region"])
def test_offers_chosen_by_a_feature_cannot_be_judged(feature):
    chosen = TABLE["age"] > 50 if feature == "age" else TABLE["region"].isin(["east", "west"])
    study = analyze(TABLE.assign(offer=np.where(chosen, "email", "none")))
    assert study.decision == "cannot answer"
    assert f"(see '{feature}')" in study.verdict
    assert study.effects["value"].isna().all()
    with pytest.raises(ValueError, match="cannot answer"):
        study.assign(NEW.X)


def test_a_budget_goes_to_those_it_helps_most_though_everyone_would_gain():
    young = DATA.X["age"] < 33
    data = simulate(DATA.X, {"none": 0.1, "email": np.where(young, 0.7, 0.2)})
    study = analyze(data.frame, treatment="arm", outcome="outcome", value=40, cost=1)
    assert study.decision == "one offer"
    offers = study.assign(DATA.X, budget=1_000)
    assert young[offers["recommended"] == "email"].mean() > 0.9
    assert offers.attrs["forecast"]["value"] == pytest.approx(1_000 * (0.6 * 40 - 1), rel=0.2)


def test_costs_without_a_value_are_pointed_out(study):
    assert "Set value=" not in study.verdict
    assert "Set value=" in analyze(cost=0.1, features=[]).verdict


def test_labels_and_numbers_are_matched_across_files():
    shown = TABLE.assign(
        offer=TABLE["offer"].map({"none": 0.0, "email": 0.025, "voucher": 0.05}),
        member=TABLE["member"].map({True: "Yes", False: "No"}),
        bought=TABLE["bought"]
        .map({0: "no", 1: "yes"})
        .mask(lambda y: (y == "yes") & (y.index < 99), "Y"),
    )
    study = analyze(shown, control="0%", success="yes", value=40, cost={"2.5%": 0.1, "5%": 4})
    assert study.campaign.y.tolist() == TABLE["bought"].tolist()
    typed = study.assign(DATA.X.assign(visits=DATA.X["visits"].astype(str)))
    assert typed["recommended"].equals(study.assign(shown)["recommended"])


def test_rows_without_arm_or_outcome_are_counted_by_arm():
    table = TABLE.astype({"bought": float})
    table.loc[table.index[table["offer"] == "email"][:60], "bought"] = [np.nan, np.inf] * 30
    table.loc[table.index[-3:], "offer"] = [None, "NA", ""]
    study = analyze(table)
    assert study.left_out.sum(axis=1).to_dict() == {
        "none": 0,
        "email": 60,
        "voucher": 0,
        "(no arm)": 3,
    }
    assert "can bias" in study.verdict


def test_an_untidy_file_gives_the_clean_result(study, tmp_path):
    shouted = " " + TABLE["offer"].str.upper()
    untidy = TABLE.assign(offer=TABLE["offer"].mask(TABLE.index % 7 == 0, shouted))
    untidy.columns = [f"{name.title()} " for name in untidy]
    text = "Spring test\n\n" + untidy.to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "c.csv").write_text(text, encoding="utf-16")
    again = analyze(mtum.read_table(tmp_path / "c.csv"), **PRICES)
    np.testing.assert_allclose(again.effects, study.effects)
    assert again.forecast.value == pytest.approx(study.forecast.value)


@pytest.mark.parametrize(
    ("column", "fault"),
    [
        ([f"C{i}" for i in TABLE.index], "is an identifier"),
        (np.random.default_rng(0).permutation(len(TABLE)) + 10_000, "is an identifier"),
        (TABLE["offer"].map({"none": 0, "email": 0.1, "voucher": 4}), "merely copies the arm"),
        (TABLE["offer"] != "none", "merely copies the arm"),
        (TABLE["age"].where(TABLE["offer"] == "voucher"), "merely copies the arm"),
        ((TABLE["offer"] != "none") * np.linspace(1, 9, len(TABLE)), "merely copies the arm"),
        (TABLE["bought"].map({0: "no", 1: "yes"}), "merely copies the outcome"),
        (TABLE["bought"] * np.linspace(-5, 90, len(TABLE)), "merely copies the outcome"),
        (TABLE["bought"] * (TABLE["offer"] == "voucher"), "is set only for those"),
        (TABLE["bought"] * np.linspace(5, 90, len(TABLE)), "merely copies the outcome"),
    ],
)
def test_leaking_features_are_refused_by_name(column, fault):
    with pytest.raises(ValueError, match=f"'extra' {fault}"):
        analyze(TABLE.assign(extra=column), features=["age", "extra"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": None}, "features is required.*after the offer.*'age', 'income'"),
        ({"features": ["age", "bought"]}, "'bought' is the outcome column"),
        ({"features": ["height"]}, "'height' is not among the columns: 'age'"),
        ({"control": "holdout"}, "'holdout' is not among the arms found"),
        ({"cost": {"email": 1}}, "no entry for 'voucher'"),
        ({"table": TABLE.assign(bought=TABLE.index < 3)}, "all but 3"),
        (
            {
                "groups": "offer_region",
                "table": TABLE.assign(offer_region=TABLE["offer"] + TABLE["region"]),
            },
            "has 4 groups",
        ),
        ({"value": -3}, "minimize=True"),
        ({"min_gain": -1}, "min_gain"),
        ({"table": TABLE.assign(bought=2 - TABLE["bought"])}, "success=1 or success=2"),
        ({"table": TABLE.assign(bought=TABLE["bought"].mask(TABLE.index < 9, -1))}, "a code for"),
        ({"table": TABLE.assign(paid=TABLE["bought"] * 9), "adjust_for": "paid"}, "erase every"),
        ({"adjust_for": ["offer"]}, "'offer' is the treatment column"),
        ({"propensity": np.full(len(TABLE), 1 / 3)}, "must be a column's name"),
        ({"outcome": "region", "features": ["age"]}, "Which value is success"),
        ({"table": TABLE[:50]}, "too few for analyze"),
        ({"table": TABLE.assign(bought=TABLE["bought"].replace(0, np.nan))}, "fill it with 0"),
    ],
)
def test_bad_requests_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        analyze(**options)


@pytest.mark.parametrize("budget", [0, 150, 2_000])
def test_assign_keeps_ids_and_budget_and_forecasts_the_profit(study, budget):
    table = NEW.X.assign(id=[f"{i:05}" for i in NEW.X.index]).set_axis(NEW.X.index // 2)
    offers = study.assign(table, budget)
    pd.testing.assert_frame_equal(offers[table.columns], table)
    assert offers["recommended"].map({"none": 0, **PRICES["cost"]}).sum() <= budget
    forecast = offers.attrs["forecast"]
    truth = len(table) * true_gain(offers["recommended"].to_numpy())
    assert abs(forecast["value"] - truth) <= 1.5 * (forecast["high"] - forecast["value"])


def test_assign_reads_names_and_labels_however_typed(study):
    shouted = NEW.X.assign(channel=NEW.X["channel"].str.upper()).rename(columns=str.upper)
    assert study.assign(shouted)["recommended"].equals(study.assign(NEW.X)["recommended"])


def test_drift_is_reported_by_feature(study):
    assert study.assign(NEW.X).attrs["drifted"] == []
    moved = NEW.X.assign(income=NEW.X["income"] * 1_000, region="east")
    with pytest.warns(UserWarning, match="differ from the experiment's in 'income', 'region'"):
        study.assign(moved)
    assert study.drift(moved).loc["region", "shift"] == pytest.approx(0.75, abs=0.02)


def test_a_study_survives_pickling(study):
    again = pickle.loads(pickle.dumps(study))
    assert again.verdict == study.verdict
    pd.testing.assert_frame_equal(again.assign(NEW.X, 500), study.assign(NEW.X, 500))


@pytest.mark.parametrize(
    ("measured", "promised", "shrunken", "pays"),
    [
        (-0.3, 1.5, True, True),
        (-0.3, 1.5, False, False),
        (-3, 1.5, True, False),
        (1, 0.1, True, False),
    ],
)
def test_a_noisy_test_only_moves_what_a_posterior_promised(measured, promised, shrunken, pays):
    assert (expected_edge(Estimate(measured, 1.0), promised, shrunken) > 0) == pays
