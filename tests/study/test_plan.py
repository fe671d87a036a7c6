"""Offers for a new list, their forecast, and the loop of plan, log, evaluate and analyse."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest

import mtum
from mtum.arrays import picked
from mtum.study.sending import Lottery

PRICES = {"value": 40, "cost": {"email": 0.1, "voucher": 4}}
PAST = mtum.datasets.make_campaign(8_000, heterogeneity=2)
NEW = mtum.datasets.make_campaign(6_000, heterogeneity=2, random_state=1)


def analyze(table, features=tuple(PAST.X), **options):
    options = {"treatment": "offer", "outcome": "bought", "control": "none", **options}
    options.setdefault("models", {"sma": mtum.SeparateModels()})
    return mtum.analyze(table, features=list(features), **options)


def true_gain(world, arms):
    return world.truth.value(arms, **PRICES) - world.truth.value("none", **PRICES)


def with_outcome(log, world):
    codes = world.truth.potential.columns.get_indexer(log["sent"])
    return log.assign(bought=picked(world.truth.potential.to_numpy(), codes))


def two_arms(n, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=n), "offer": rng.choice(["none", "email"], n)})
    return table, (table["offer"] == "email").to_numpy(), rng


@pytest.fixture(scope="module")
def study():
    return analyze(PAST.frame, **PRICES)


@pytest.mark.filterwarnings("ignore:These customers differ")
@pytest.mark.parametrize("options", [{}, {"budget": 500}, {"capacity": {"Email": 500}}])
def test_the_forecast_is_for_the_list_and_the_offers_in_hand(study, options):
    young = NEW.take(np.flatnonzero(NEW.X["age"] < 35))
    for world in (NEW, young):
        offers = study.assign(world.X, **options)
        forecast, truth = (
            offers.attrs["forecast"],
            len(world) * true_gain(world, offers["recommended"]),
        )
        assert offers["expected_gain"].sum() == pytest.approx(forecast["value"])
        assert abs(forecast["value"] - truth) < 0.75 * (forecast["high"] - forecast["low"]) < truth
        assert not offers.loc[offers["recommended"] == "none", "expected_gain"].any()


@pytest.mark.filterwarnings("ignore:These")
def test_a_list_without_the_responsive_segment_is_forecast_nothing():
    table, got, rng = two_arms(8_000)
    table["vip"] = rng.random(len(table)) < 0.1
    table["bought"] = rng.random(len(table)) < 0.2 + 0.5 * got * table["vip"]
    study = analyze(table, ["x", "vip"], value=40, cost=2)
    vips, others = (table.loc[table["vip"] == side, ["x", "vip"]] for side in (True, False))
    forecast = study.assign(vips).attrs["forecast"]
    assert forecast["low"] < 18 * len(vips) < forecast["high"]
    assert study.assign(others).attrs["forecast"]["low"] <= 0


def test_one_offer_is_forecast_on_the_studys_own_rows_as_the_study_forecasts_it():
    table, got, rng = two_arms(2_000)
    noise = pd.Series(rng.normal(size=len(table)))
    # So small a gain that some folds would rather make no offer.
    table["bought"] = noise - noise.groupby(got).transform("mean") + 0.01 * got
    study = analyze(table, ["x"], min_gain=1)
    listed = study.assign(table).attrs["forecast"]["value"] / len(table)
    assert listed == pytest.approx(study.forecast.value, abs=0.002) and listed > 0


def test_budgets_on_revenue():
    table, got, rng = two_arms(3_000)
    table["bought"] = rng.uniform(50, 150, len(table)) + 40 * got
    study = analyze(table, ["x"], triggered_cost=0.1)
    assert 80 < study.assign(table, budget=100)["expected_cost"].sum() <= 100
    with pytest.raises(ValueError, match="worst_case= to the most"):
        study.assign(table, budget=100, worst_case=True)
    assert (study.assign(table, budget=100, worst_case=200)["recommended"] == "email").sum() == 5
    with pytest.raises(ValueError, match="no cost was given"):
        analyze(table, ["x"]).assign(table, budget=0)


def test_a_share_of_revenue_stays_a_share_when_there_is_one_price():
    table, got, rng = two_arms(8_000)
    table["bought"] = 50.0 * (rng.random(len(table)) < 0.3 + 0.05 * got)
    offers = analyze(table, [], triggered_cost=0.3).assign(table)
    assert set(offers["recommended"]) == {"none"}


@pytest.mark.parametrize("seed", range(4))
def test_what_is_sent_keeps_every_limit(seed):
    rng = np.random.default_rng(seed)
    table = PAST.frame.head(3_000).assign(face=rng.uniform(1, 6, 3_000))
    table["ok"] = (rng.random(3_000) < 0.6) | (table["offer"] == "voucher")
    options = {"cost": {"email": 0.1, "voucher": "face"}, "eligible": {"voucher": "ok"}}
    study = analyze(table, list(PAST.X) if seed else [], value=100, **options)
    budget = rng.uniform(600, 1_500)
    log = study.assign(table, budget, capacity={"email": 900}, holdout=0.1, explore=0.1)
    voucher = log["sent"] == "voucher"
    assert log["ok"][voucher].all() and (log["sent"] == "email").sum() <= 900
    spent = log["face"][voucher].sum() + 0.1 * (log["sent"] == "email").sum()
    assert 0.9 * budget < spent == pytest.approx(log["expected_cost"].sum()) and spent <= budget
    with pytest.raises(ValueError, match="Explore less"):
        study.assign(table, 10, explore=0.2)


def test_logged_propensities_are_the_frequencies_of_the_draws():
    planned = np.arange(30) % 3
    allowed = np.ones((30, 3), dtype=bool)
    allowed[:12, 2] = planned[:12] == 2
    limits = (allowed, np.zeros((30, 3)), np.inf, np.full(3, np.inf))
    seen, logged = np.zeros((2, 30, 3))
    rng = np.random.default_rng(0)
    for _ in range(2_000):
        _, sent, chance = Lottery(0.2, 0.3).send(lambda *_: planned, *limits, rng)
        seen[np.arange(30), sent] += 1 / 2_000
        logged[np.arange(30), sent] = chance
    assert not seen[~allowed].any()
    np.testing.assert_allclose(seen, logged, atol=0.04)


def test_lots_follow_the_seed_and_the_list(study):
    first, again, other = (study.assign(NEW.X, holdout=0.3, random_state=s) for s in (1, 1, 2))
    assert first.equals(again) and not first["sent"].equals(other["sent"])
    offered = first[first["recommended"] != "none"]
    assert (offered["sent"] == "none").mean() == pytest.approx(0.3, abs=0.001)


def test_an_arm_stays_out_of_a_region_that_never_got_it():
    table = PAST.frame[(PAST.X["region"] != "north") | (PAST.treatment != "voucher")]
    log = analyze(table, value=400).assign(NEW.X, explore=0.3)
    assert set(log.loc[log["sent"] == "voucher", "region"]) == set(NEW.X["region"]) - {"north"}


def test_a_learned_policy_can_be_followed_and_rationed():
    study = analyze(PAST.frame, models={"tree": mtum.policy.PolicyTree()}, **PRICES)
    free, limited = (study.assign(NEW.X, budget) for budget in (None, 200))
    assert study.decision == "personalise"
    assert free["recommended"].tolist() == study.model.recommend(NEW.X).tolist()
    assert 190 < limited["expected_cost"].sum() <= 200


def test_three_months_of_plan_log_evaluate_and_analyse(study):
    logs = [PAST.frame.rename(columns={"offer": "sent"}).assign(propensity=1 / 3, month=0)]
    for month in (1, 2, 3):
        world = mtum.datasets.make_campaign(6_000, heterogeneity=2, random_state=10 + month)
        log = with_outcome(study.assign(world.X, holdout=0.1, explore=0.15), world)
        gain = study.evaluate(log, outcome="bought")
        assert abs(gain.value - true_gain(world, log["recommended"])) < 3 * gain.se < gain.value
        logs.append(log.assign(month=month)[logs[0].columns])
        history = pd.concat(logs, ignore_index=True)
        study = analyze(history, treatment="sent", propensity="propensity", **PRICES)
        errors = study.effects["value"] - world.truth.uplift.mean()
        assert (errors.abs() < 3 * study.effects["se"]).all()
    assert NEW.truth.regret(study.assign(NEW.X)["recommended"], **PRICES) < 0.3


def test_evaluate_is_unbiased_and_covers(study):
    plan, rng, gains = study.plan(), np.random.default_rng(0), []
    log = plan.assign(NEW.X, holdout=0.1, explore=0.1)
    for _ in range(200):
        chance = picked(
            NEW.truth.outcomes.to_numpy(), NEW.truth.outcomes.columns.get_indexer(log["sent"])
        )
        gains.append(plan.evaluate(log.assign(y=rng.random(len(log)) < chance), "y"))
    truth = true_gain(NEW, log["recommended"])
    assert np.mean([gain.low < truth < gain.high for gain in gains]) >= 0.9


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda log: log.drop(columns="sent"), "holdout=0.1"),
        (lambda log: log[log["sent"] != "none"], "0 were held out"),
        (lambda log: log.assign(bought=log["bought"].replace(0, np.nan)), "fill it with 0"),
        (lambda log: log.assign(propensity=1), "had no holdout"),
    ],
)
def test_a_log_that_cannot_measure_the_plan_is_refused(study, spoil, message):
    with pytest.raises(ValueError, match=message):
        study.evaluate(spoil(with_outcome(study.assign(NEW.X, holdout=0.1), NEW)), "bought")


def array_shapes(thing):
    shapes = []

    class Spy(pickle.Pickler):
        def persistent_id(self, part):
            shapes.append(part.shape if isinstance(part, np.ndarray) else ())

    Spy(io.BytesIO()).dump(thing)
    return shapes


def test_a_pickled_plan_holds_nobody(monkeypatch):
    table = PAST.frame.head(3_000).assign(contact=[f"p{i // 2}@example.com" for i in range(3_000)])
    table.loc[:11, "contact"] = "frequent@example.com"
    table.index = "customer " + table.index.astype(str)
    study = analyze(table, [*PAST.X, "contact"], models=None, **PRICES)
    saved = pickle.dumps(study.plan())
    assert b"example.com" not in saved and b"customer 1" not in saved
    assert not [shape for shape in array_shapes(study.plan()) if len(table) in shape]
    assert [shape for shape in array_shapes(study) if len(table) in shape]
    assert pickle.loads(saved).assign(table, 500).equals(study.assign(table, 500))
    monkeypatch.setattr("mtum.versioned.__version__", "9.9.9")
    with pytest.warns(UserWarning, match="pickled by mtum 0"):
        pickle.loads(saved)


@pytest.mark.parametrize("heterogeneity", [0, 2])
def test_the_studys_own_customers_get_the_studys_own_forecast(heterogeneity):
    table = mtum.datasets.make_campaign(2_000, heterogeneity=heterogeneity).frame
    columns = {"treatment": "offer", "outcome": "bought", "features": ["age", "recency"]}
    models = {"sma": mtum.SeparateModels()}
    study = mtum.analyze(table, control="none", **columns, value=40, cost=1, models=models)
    forecast = study.assign(table).attrs["forecast"]
    assert forecast["value"] == pytest.approx(study.forecast.value * 2_000)


def test_a_log_that_lost_rows_is_refused(study):
    log = with_outcome(study.assign(NEW.X, holdout=0.2), NEW)
    bought = log["bought"] == 1
    for kept in (bought, bought | (log["sent"] != "none")):
        with pytest.raises(ValueError, match="lost rows"):
            study.evaluate(log[kept], "bought")
    sampled = study.evaluate(log.sample(frac=0.3, random_state=0), "bought")
    assert abs(sampled.value - true_gain(NEW, log["recommended"])) < 3 * sampled.se


def test_exploring_too_little_to_analyse_is_refused_before_sending(study):
    with pytest.raises(ValueError, match=r"Explore over 0\.003"):
        study.assign(NEW.X, explore=0.002)


def test_the_version_is_named_even_if_the_pickle_then_fails(study):
    saved = pickle.dumps(study.plan()).replace(mtum.__version__.encode(), b"0.0.1")
    with pytest.warns(UserWarning, match="by mtum 0.0.1"), pytest.raises(AttributeError):
        pickle.loads(saved.replace(b"Population", b"Since_gone"))
