"""Tables and columns that are not what `analyze` was told, and others that only look so."""

import numpy as np
import pandas as pd
import pytest

import mtum


def analyze(table, features=(), **options):
    usual = {"treatment": "offer", "control": "none", "outcome": "y"}
    usual["models"] = {"sma": mtum.SeparateModels()}
    return mtum.analyze(table, features=list(features), **usual | options)


def trial(n=4_000, seed=0):
    """A randomized email that adds 0.15, wholly by bringing customers to the site."""
    rng = np.random.default_rng(seed)
    emailed = rng.random(n) < 0.5
    visited = rng.random(n) < 0.2 + 0.3 * emailed
    y = rng.random(n) < 0.1 + 0.5 * visited
    columns = {
        "offer": np.where(emailed, "email", "none"),
        "y": y.astype(int),
        "x": rng.normal(size=n),
        "area": rng.choice(list("NESW"), n),
        "band": rng.integers(0, 8, n),
        "visited": visited,
        "answer": np.where(visited, "yes", "no"),
        "opened": visited & emailed,
        "opened_on": pd.Series(pd.Timestamp("2026-03-02"), range(n)).where(visited & emailed),
        "status": np.where(visited & emailed, "opened", "nothing"),
        "pages": rng.poisson(0.2 + 4 * visited),
        "score": y + rng.normal(0, 0.4, n),
        "orders": y * rng.integers(1, 4, n),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("cells", [[], ["area"], ["area", "band"]])
@pytest.mark.parametrize(("outcome", "name"), [("y", "customers"), ("y", 0), ("orders", "Anzahl")])
@pytest.mark.parametrize("listed", [False, True])
def test_a_table_of_totals_needs_counts(cells, outcome, name, listed):
    totals = trial().groupby([*cells, "offer", outcome]).size().reset_index(name=name)
    with pytest.raises(ValueError, match=f"table of totals.*counts={name!r}"):
        analyze(totals, cells * listed, outcome=outcome)


def test_totals_are_recognised_beside_other_sums_and_as_a_row_per_cell():
    by = trial().groupby(["area", "band", "offer", "y"])["score"]
    with pytest.raises(ValueError, match="counts='n'"):
        analyze(by.agg(spend="sum", n="size").reset_index(), ["area", "n"])
    by = trial().groupby(["area", "band", "offer"])["y"]
    for summary, name in [("sum", "sent"), ("sum", "Anzahl"), ("mean", "Anzahl")]:
        with pytest.raises(ValueError, match=f"table of totals.*counts='{name}'"):
            analyze(by.agg(y=summary, **{name: "size"}).reset_index(), ["area"])


@pytest.mark.parametrize("n", [60, 200, 1_000])
def test_a_column_named_like_counts_raises_no_alarm_in_a_table_of_customers(n):
    for seed in range(4):
        table = trial(n, seed).assign(n=lambda t: t["pages"] + 1)
        for kept, outcome in [([], "y"), (["area", "band"], "y"), (["area"], "score")]:
            study = analyze(table[["offer", outcome, "n", *kept]], outcome=outcome)
            assert len(study.campaign) == n


def test_customers_who_each_got_every_arm_are_not_totals():
    table = trial(400)[["y", "score", "pages"]].assign(
        customer_id=np.arange(400) // 2, offer=["none", "email"] * 200
    )
    for outcome in ("y", "score"):
        assert len(analyze(table.rename(columns={"pages": "n"}), outcome=outcome).campaign) == 400


@pytest.mark.parametrize(
    "column", ["visited", "answer", "opened", "opened_on", "status", "pages", "score"]
)
@pytest.mark.parametrize("propensity", [None, 0.5])
def test_correcting_for_what_the_offer_caused_is_never_clear(column, propensity):
    study = analyze(trial(), adjust_for=column, propensity=propensity, value=10, cost=1)
    assert study.evidence == "unproven"
    assert f"Correcting for '{column}' changes the answer" in study.verdict


def test_a_feature_that_only_the_treated_can_have_is_doubted():
    study = analyze(trial(), ["x", "opened"], value=10, cost=1)
    assert "Correcting for 'opened' changes the answer" in study.verdict


@pytest.mark.parametrize("column", ["visited", "pages"])
def test_a_feature_that_known_odds_cannot_explain_is_doubted(column):
    study = analyze(trial(), ["x", "area", column], propensity=0.5)
    assert f"Correcting for '{column}' changes the answer" in study.verdict
    assert analyze(trial(), ["x", "area"], propensity=0.5).evidence == "clear"


def test_a_confounder_is_cleared_as_a_feature_as_labels_or_by_its_odds():
    table, rng = trial()[["x"]], np.random.default_rng(1)
    chance = np.where(table["x"] > 0, 0.8, 0.3)
    emailed = rng.random(len(table)) < chance
    table = table.assign(
        offer=np.where(emailed, "email", "none"),
        y=rng.random(len(table)) < 0.1 + 0.3 * (table["x"] > 0) + 0.15 * emailed,
        p=np.where(emailed, chance, 1 - chance),
        tier=np.where(table["x"] > 0, "gold", "plain"),
        level=np.digitize(table["x"], [-0.6, 0, 0.6]),
    )
    assert analyze(table, adjust_for="x").evidence == "unproven"
    for design in ({"adjust_for": "tier"}, {"adjust_for": "level"}, {"features": ["x"]}):
        assert not analyze(table, **design).doubts
    assert not analyze(table, adjust_for="x", propensity="p").doubts


@pytest.mark.parametrize("columns", [["x"], ["area"], ["x", "area"]])
def test_adjusting_a_randomized_trial_claims_no_confounding(columns, tmp_path):
    study = analyze(trial(), adjust_for=columns)
    study.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert (study.corrected, study.evidence) == (False, "clear")
    for claim in ("different kinds", "same odds", "unrecorded explain"):
        assert claim not in page


def ramp_up():
    table, rng = trial()[["x"]], np.random.default_rng(1)
    week = rng.integers(0, 4, len(table))
    offer = np.where(rng.random(len(table)) < 0.1 + 0.25 * week, "email", "none")
    return table.assign(week=week, offer=offer, y=rng.random(len(table)) < 0.1 + 0.1 * week)


def test_a_number_beside_real_strata_claims_no_confounding():
    study = analyze(ramp_up(), adjust_for=["week", "x"])
    assert study.corrected and not study.doubts
    assert "different kinds" not in study.verdict


def test_a_few_gaps_do_not_hide_an_unlisted_wave():
    table = ramp_up()
    study = analyze(table.assign(week=table["week"].mask(table.index % 50 == 0)))
    assert "adjust_for=['week']" in study.verdict


def test_one_number_is_every_arms_propensity():
    data = mtum.datasets.make_campaign(1_500)
    table, thirds = data.frame, dict.fromkeys(data.arms, 1 / 3)
    by_arm = analyze(table, outcome="bought", propensity=thirds).effects
    alone = mtum.metrics.arm_effects(data.y, data.treatment, "none", propensity=thirds)
    for share in (1 / 3, 0.33):
        pd.testing.assert_frame_equal(
            analyze(table, outcome="bought", propensity=share).effects, by_arm
        )
        pd.testing.assert_frame_equal(
            mtum.metrics.arm_effects(data.y, data.treatment, "none", propensity=share), alone
        )
    with pytest.raises(ValueError, match="3 arms.*by arm name"):
        analyze(table, outcome="bought", propensity=0.5)


@pytest.mark.parametrize(("cost", "single"), [(1, "give everyone 'email'"), (9, "make no offer")])
def test_personalising_names_the_offer_that_it_beats(cost, single):
    X = trial()[["area"]]
    data = mtum.datasets.simulate(X, {"none": 0.2, "email": 0.15 + 0.7 * (X["area"] == "N")})
    table = X.assign(offer=data.treatment, y=data.y)
    study = analyze(table, ["area"], value=40, cost=cost)
    assert study.decision == "personalise"
    assert f"over the best single offer, which is to {single}." in study.verdict


@pytest.mark.parametrize("harm", [0, 0.3])
def test_figures_count_the_customers_left_out_with_their_arm(harm, tmp_path):
    X = trial(8_000)[["area"]]
    lift = np.where(X["area"] == "N", 0.3 - 2 * harm, 0.3)
    data = mtum.datasets.simulate(X, {"none": 0.4, "email": 0.4 + lift})
    apart = X["area"].isin(["S", "W"])
    study = analyze(X.assign(offer=data.treatment.mask(apart, "call"), y=data.y), ["area"])
    with pytest.warns(UserWarning, match="customers get 'none'"):
        offers = study.assign(X)
    truth = np.mean(lift * (offers["recommended"] == "email"))
    assert abs(study.forecast.value - truth) < 3 * study.forecast.se < 0.04
    assert offers.attrs["forecast"]["value"] == pytest.approx(len(X) * study.forecast.value, 0.02)
    assert study.gains.loc["email", "value"] == pytest.approx(np.mean(lift * ~apart), abs=0.025)
    assert study.edge.value == pytest.approx(harm / 4, abs=0.025)
    printed = float(study.verdict.split("a gain of ")[1].split()[0])
    assert printed == pytest.approx(1_000 * study.forecast.value, abs=0.5)
    assert float(study.to_sql().split(": ")[1].split()[0]) == pytest.approx(truth, abs=0.025)
    study.to_html(tmp_path / "report.html")
    share = (offers["recommended"] == "none").mean()
    assert f'<td class="n">{share:.0%}</td>' in (tmp_path / "report.html").read_text("utf-8")


def test_costs_in_money_need_the_worth_of_a_success():
    for costs in ({"cost": 4}, {"triggered_cost": 10}):
        with pytest.raises(ValueError, match="Pass value="):
            analyze(trial(), **costs)
    assert analyze(trial(), cost=0.05).best_offer == "email"
    assert analyze(trial(), cost=4, value=1).best_offer == "none"
