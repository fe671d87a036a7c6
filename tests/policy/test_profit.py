import numpy as np
import pandas as pd
import pytest

import mtum
from mtum import policy

PRICES = {"value": 40, "cost": {"email": 0.1, "voucher": 4}}


@pytest.fixture(scope="module")
def shop():
    return mtum.datasets.make_campaign(200_000, shares=[0.6, 0.25, 0.15])


def test_forecast_covers_the_truth_while_the_promise_does_not(shop):
    rng = np.random.default_rng(0)
    uplift = shop.truth.uplift + rng.normal(0, 0.05, (len(shop), 2))
    offers = policy.allocate(uplift, "none", budget=60_000, **PRICES)
    truth = len(shop) * (shop.truth.value(offers, **PRICES) - shop.truth.value("none", **PRICES))
    y, arm = shop.y.to_numpy(), shop.treatment.astype("category")
    results = [
        policy.forecast(
            y[rows],
            arm.iloc[rows],
            uplift.iloc[rows],
            "none",
            customers=len(shop),
            budget=60_000,
            **PRICES,
        )
        for rows in rng.integers(len(shop), size=(300, 2_000))
    ]
    assert 0.91 <= np.mean([r.profit.low < truth < r.profit.high for r in results]) <= 0.985
    assert min(r.promised for r in results) > truth
    assert results[0].spend.value <= 60_000


@pytest.mark.parametrize("control_cost", [0, 0.05])
def test_forecast_of_impression_costs_stops_at_the_budget(shop, control_cost):
    data = shop.take(np.arange(2_000))
    prices = {"value": 40, "cost": PRICES["cost"] | {"none": control_cost}}

    def spend(budget):
        call = (data.y, data.treatment, data.truth.uplift, "none")
        return policy.forecast(*call, budget=budget, **prices).spend

    wanted, fixed = spend(None), control_cost * len(data)
    tight, close, ample = (spend(fixed + share * wanted.value) for share in (0.5, 1.01, 2))
    assert tight.low == tight.high == pytest.approx(0.5 * wanted.value, abs=4)
    assert (close.low, close.high) == pytest.approx((wanted.low, 1.01 * wanted.value))
    assert (ample.low, ample.high) == pytest.approx((wanted.low, wanted.high))


def test_a_triggered_bill_may_exceed_the_budget(shop):
    data = shop.take(np.arange(2_000))
    terms = {"value": 40, "triggered_cost": 5, "outcomes": data.truth.outcomes, "budget": 300}
    spend = policy.forecast(data.y, data.treatment, data.truth.uplift, "none", **terms).spend
    assert spend.low < 300 < spend.high


def test_net_gain_of_one_offer_is_a_difference_in_mean_receipts(shop):
    data = shop.take(np.arange(3_000))
    gain = policy.net_gain(
        data.y, data.treatment, "voucher", "none", over="email", triggered_cost=5, **PRICES
    )
    receipts = (35 * data.y - data.treatment.map(PRICES["cost"])).groupby(data.treatment)
    assert gain.value == pytest.approx(receipts.mean()["voucher"] - receipts.mean()["email"])
    assert gain.se == pytest.approx(np.hypot(*receipts.sem()[["email", "voucher"]]), rel=0.01)


def test_propensities_remove_confounding():
    data = mtum.datasets.make_campaign(60_000, confounding=1)
    truth = data.truth.value("voucher", **PRICES) - data.truth.value("none", **PRICES)
    call = (data.y, data.treatment, "voucher", "none")
    assert policy.net_gain(*call, **PRICES).low > truth
    gain = policy.net_gain(*call, propensity=data.truth.propensity, **PRICES)
    assert abs(gain.value - truth) < 3 * gain.se


def test_copied_rows_in_groups_add_no_precision(shop):
    once, twice = shop.take(np.arange(2_000)), shop.take(np.arange(4_000) // 2)
    first, second = (
        policy.forecast(
            data.y, data.treatment, data.truth.uplift, "none", customers=100, groups=data.X.index
        )
        for data in (once, twice)
    )
    assert second.profit.se == pytest.approx(first.profit.se)


def test_forecast_scales_capacity_and_reads_columns_by_name(shop):
    data = shop.take(np.arange(2_000))
    uplift = data.truth.uplift[["voucher", "email"]]
    result = policy.forecast(
        data.y, data.treatment, uplift, "none", customers=20_000, capacity={"email": 500}, **PRICES
    )
    same = policy.allocate(uplift, "none", capacity={"email": 50}, **PRICES)
    assert result.allocation.tolist() == same.tolist()
    assert "20,000 customers" in repr(result)
    with pytest.raises(ValueError, match="customers=0 will not do"):
        policy.forecast(data.y, data.treatment, uplift, "none", customers=0)


def test_net_uplift_equals_the_formula(shop):
    truth = shop.take(np.arange(50)).truth
    value, extra = np.linspace(20, 60, 50), {"none": 1, "voucher": 6, "email": 0}
    net = policy.net_uplift(
        truth.uplift,
        "none",
        value=value,
        cost=PRICES["cost"],
        triggered_cost=extra,
        outcomes=truth.outcomes,
    )
    expected = (value - 6) * truth.outcomes["voucher"] - (value - 1) * truth.outcomes["none"] - 4
    np.testing.assert_allclose(net["voucher"], expected)


def test_prices_match_the_optimum_of_linear_demand():
    ceiling, prices = np.array([40, 60, 80]), np.arange(5, 80, 5)
    demand = pd.DataFrame(np.clip(1 - prices / ceiling[:, None], 0, 1), columns=prices)
    assert policy.choose_prices(demand).tolist() == [20, 30, 40]
    assert policy.choose_prices(demand, unit_cost=10).tolist() == [25, 35, 45]
    named = demand.rename(columns=str)
    assert policy.choose_prices(named, {str(p): p for p in prices[::-1]})[0] == "20"
    with pytest.raises(ValueError, match="not prices"):
        policy.choose_prices(named)
    with pytest.raises(ValueError, match="a price for each"):
        policy.choose_prices(named, {"5": 5})


@pytest.mark.parametrize("capacity", [None, {"email": 300}])
def test_tied_predictions_give_one_forecast_in_any_row_order(shop, capacity):
    data = shop.take(np.arange(3_000))
    first, second = (
        policy.forecast(
            d.y,
            d.treatment,
            d.truth.uplift.round(1),
            "none",
            budget=90,
            capacity=capacity,
            **PRICES,
        ).profit
        for d in (data, data.take(np.argsort(data.y.to_numpy())))
    )
    assert (second.value, second.se) == pytest.approx((first.value, first.se))
