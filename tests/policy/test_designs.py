"""Eligibility, weights, counts, zero propensities and thin slices in the policy evaluators."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

import mtum
from mtum import policy
from mtum.inputs.predictions import with_folds

COST = {"email": 0.5, "voucher": 4}
PRICES = {"value": 40, "cost": COST}
DATA = mtum.datasets.make_campaign(2_000)
UPLIFT = DATA.truth.uplift
CHANCES = pd.DataFrame({"none": 0.2, "email": 0.5, "voucher": 0.3}, index=UPLIFT.index)
EVALUATORS = {
    "forecast": lambda y, arm, rows, **k: (
        policy.forecast(
            y, arm, UPLIFT.loc[rows], "none", customers=1_000, budget=400, **PRICES, **k
        ).profit
    ),
    "capacity": lambda y, arm, rows, **k: (
        policy.forecast(
            y,
            arm,
            UPLIFT.loc[rows],
            "none",
            customers=1_000,
            capacity={"email": 100},
            **PRICES,
            **k,
        ).profit
    ),
    "net_gain": lambda y, arm, rows, **k: policy.net_gain(y, arm, "voucher", "none", **PRICES, **k),
    "cost_curve": lambda y, arm, rows, **k: policy.cost_curve(
        y, arm, UPLIFT.loc[rows], "none", **PRICES, **k
    ).at(0.3),
    "umg": lambda y, arm, rows, **k: policy.umg(y, arm, CHANCES.loc[rows], "none", **k),
    "sn_umg": lambda y, arm, rows, **k: policy.sn_umg(y, arm, CHANCES.loc[rows], "none", **k),
    "clusters": lambda y, arm, rows, **k: _first(
        policy.cluster_uplift(y, arm, UPLIFT.loc[rows], "none", n_clusters=1, **k)
    ),
}


def _first(clusters):
    return mtum.metrics.Estimate(clusters.effects.iloc[0, 0], clusters.se.iloc[0, 0])


@pytest.mark.parametrize("name", EVALUATORS)
def test_counts_are_repeated_rows_and_weights_give_their_value(name):
    times = np.random.default_rng(0).integers(0, 3, len(DATA)) + 2 * DATA.y.to_numpy().astype(int)
    rows, evaluate = DATA.y.index.repeat(times), EVALUATORS[name]
    full = evaluate(DATA.y.loc[rows], DATA.treatment.loc[rows], rows)
    call = (DATA.y, DATA.treatment, DATA.y.index)
    counted, weighted = evaluate(*call, counts=times), evaluate(*call, sample_weight=times)
    assert (counted.value, counted.se) == pytest.approx((full.value, full.se))
    assert weighted.value == pytest.approx(full.value, abs=0.2 * full.se)
    assert weighted.se > counted.se


@pytest.mark.parametrize("seed", range(6))
def test_allocation_among_the_eligible_matches_a_linear_program(seed):
    rng, n = np.random.default_rng(seed), 300
    uplift = pd.DataFrame(rng.normal(1, 1, (n, 3)), columns=["a", "b", "c"])
    cost = pd.DataFrame(rng.uniform(0, 1, (n, 3)), columns=uplift.columns)
    eligible = pd.DataFrame(rng.random((n, 3)) < 0.5, columns=uplift.columns)
    room = 20 if seed % 2 else n
    offers = policy.allocate(
        uplift, "none", cost=cost, eligible=eligible, budget=40, capacity={"a": room}
    )
    given = (offers.to_numpy()[:, None] == uplift.columns.to_numpy()).ravel()
    gain, price, allowed = (x.to_numpy().ravel() for x in (uplift - cost, cost, eligible))
    assert allowed[given].all() and price @ given <= 40 and (offers == "a").sum() <= room
    limits = sparse.vstack([sparse.kron(sparse.eye(n), [[1, 1, 1]]), [price], [[1, 0, 0] * n]])
    best = linprog(-gain, limits, [*[1] * n, 40, room], bounds=[(0, x) for x in 1 * allowed])
    assert gain @ given >= -best.fun - 2 * gain.max()


def test_a_budget_needs_a_cost():
    with pytest.raises(ValueError, match="no cost was given"):
        policy.allocate(UPLIFT, "none", budget=0)


def test_the_worst_case_of_an_amount_needs_its_cap():
    outcomes = pd.DataFrame({"none": 100.0, "email": np.full(100, 140.0)})
    call = {"triggered_cost": 0.1, "outcomes": outcomes, "budget": 100}
    uplift = outcomes[["email"]] - 100
    with pytest.raises(ValueError, match="worst_case= to the most"):
        policy.allocate(uplift, "none", worst_case=True, **call)
    assert (policy.allocate(uplift, "none", worst_case=250, **call) == "email").sum() == 4


@pytest.mark.parametrize(("revenue", "value"), [(0.4, 1), (0.4, 0.3), (1.4, 1), (1.4, 40)])
def test_small_predicted_revenue_is_not_taken_for_a_chance(revenue, value):
    outcomes = pd.DataFrame({"none": 0.1, "email": np.full(100, revenue)})
    call = {"value": value, "triggered_cost": 0.1, "outcomes": outcomes, "budget": 10}
    uplift = outcomes[["email"]] - 0.1
    with pytest.raises(ValueError, match="worst_case= to the most"):
        policy.allocate(uplift, "none", worst_case=True, **call)
    assert (policy.allocate(uplift, "none", worst_case=50, **call) == "email").sum() == 2
    with pytest.raises(ValueError, match="worst_case= to the most"):
        policy.allocate(uplift, "none", worst_case=0.9 * revenue, **call)


def test_a_model_says_whether_its_outcome_is_zero_or_one():
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(2_000, 1)), rng.choice(["none", "email"], 2_000)
    orders = rng.poisson(0.1 + 0.3 * (arm == "email"))

    def offers(y, **terms):
        model = mtum.SeparateModels(control="none").fit(X, y, treatment=arm)
        terms |= {"outcomes": model.predict_outcomes(X), "value": 40, "worst_case": True}
        return (policy.allocate(model.predict(X), "none", **terms) == "email").sum()

    assert offers(orders > 0, triggered_cost=0.5, budget=10) == 20
    with pytest.raises(ValueError, match="worst_case= to the most"):
        offers(orders, triggered_cost=8, budget=80)
    outcomes = pd.DataFrame({"none": 0.01, "email": np.full(2_000, 0.04)})
    terms = {"triggered_cost": 0.1, "outcomes": outcomes, "worst_case": True}
    with pytest.raises(ValueError, match="worst_case= to the most"):
        policy.forecast(orders / 10, arm, outcomes[["email"]] - 0.01, "none", budget=5, **terms)


def test_an_arm_is_not_valued_where_it_had_no_chance():
    rng, n = np.random.default_rng(0), 4_000
    north = np.arange(n) < n / 2
    odds = pd.DataFrame({"none": 1 - 0.5 * north, "call": 0.5 * north})
    arm = np.where(rng.random(n) < odds["call"], "call", "none")
    y = rng.normal(size=n) + 3 * north + (arm == "call")
    uplift = pd.DataFrame({"call": np.ones(n)})
    result = policy.forecast(y, arm, uplift, "none", customers=1, propensity=odds)
    curve = policy.cost_curve(y, arm, uplift, "none", cost=1, propensity=odds)
    assert (result.allocation == "call").tolist() == north.tolist()
    for gain in (result.profit, curve.at(1), curve.untargeted.at(1)):
        assert abs(gain.value - 0.5) < 3 * gain.se < 0.3
    for uncovered in (
        lambda: policy.net_gain(y, arm, "call", "none", propensity=odds),
        lambda: policy.sn_umg(y, arm, odds * 0 + 0.5, "none", propensity=odds),
        lambda: policy.cluster_uplift(y, arm, uplift, "none", n_clusters=1, propensity=odds),
    ):
        with pytest.raises(ValueError, match="'call' for 2,000 rows"):
            uncovered()


def test_a_thin_slice_of_skewed_revenue_does_not_clearly_pay():
    rng, n, lows = np.random.default_rng(0), 2_000, []
    uplift = pd.DataFrame({"call": rng.random(n)})
    for _ in range(150):
        arm = np.where(rng.random(n) < 0.05, "none", "call")
        y = (rng.random(n) < 0.1) * rng.lognormal(3, 1, n)
        lows.append(policy.cost_curve(y, arm, uplift, "none", cost=1).points([0.02, 0.1])["low"])
    assert (np.array(lows) > 0).mean(axis=0).max() <= 0.05


def test_each_fold_spends_its_own_share_of_the_budget():
    folds = np.arange(len(DATA)) % 2
    plain = pd.DataFrame({"email": np.linspace(0.1, 0.2, len(DATA)), "voucher": -1})
    shifted = with_folds(plain.assign(email=plain["email"] + folds), folds)
    call = (DATA.y, DATA.treatment)
    heights = [policy.cost_curve(*call, u, "none", cost=1).at(0.3).value for u in (plain, shifted)]
    assert heights[0] == pytest.approx(heights[1])
    offers = policy.forecast(*call, shifted, "none", value=40, cost=1, budget=600).allocation
    assert (offers == "email").groupby(folds).sum().tolist() == [300, 300]
