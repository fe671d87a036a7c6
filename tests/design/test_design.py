import numpy as np
import pandas as pd
import pytest
from scipy import stats

from mtum.design import randomize, sample_size
from mtum.metrics import arm_effects

TRIALS = 20_000
RNG = np.random.default_rng(0)


@pytest.mark.parametrize("shares", [None, {"none": 0.1, "a": 0.45, "b": 0.45}])
def test_simulated_power_for_rates(shares):
    rates = {"a": 0.13, "none": 0.10, "b": 0.16}
    n = sample_size(rates, control="none", shares=shares, power=0.9)
    hits = {arm: RNG.binomial(n[arm], rate, TRIALS) for arm, rate in rates.items()}
    pooled = (hits["a"] + hits["none"]) / (n["a"] + n["none"])
    se = np.sqrt(pooled * (1 - pooled) * (1 / n["a"] + 1 / n["none"]))
    z = (hits["a"] / n["a"] - hits["none"] / n["none"]) / se
    assert np.mean(z > stats.norm.isf(0.025 / 2)) == pytest.approx(0.9, abs=0.015)


def test_simulated_power_for_amounts_in_households():
    n = sample_size({0: 20, 1: 22}, control=0, sd={0: 8, 1: 12}, group_size=2, icc=0.5) // 2
    households = [RNG.normal(m, sd * 0.75**0.5, (n[0], 5_000)) for m, sd in ((20, 8), (22, 12))]
    p_values = stats.ttest_ind(*households, equal_var=False).pvalue
    assert np.mean(p_values < 0.05) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize("shares", [None, {0: 0.25, 1: 0.75}])
def test_a_few_stores_have_the_power_asked_for(shares):
    rows = sample_size({0: 0, 1: 0.5}, control=0, sd=1, shares=shares, group_size=100, icc=0.05)
    assert not (rows % 100).any()
    arm, store, rng = (
        np.repeat([0, 1], rows),
        np.arange(rows.sum()) // 100,
        np.random.default_rng(1),
    )
    noise = rng.normal(0, [[[0.05**0.5]], [[0.95**0.5]]], (2, 300, len(arm)))
    trials = 0.5 * arm + noise[0][:, store] + noise[1]
    assert 0.74 < np.mean([arm_effects(y, arm, 0, groups=store).low[1] > 0 for y in trials]) < 0.92


def test_simulated_power_for_personalising():
    rates = pd.DataFrame({"none": [0.1, 0.12], "a": [0.16, 0.1], "b": [0.12, 0.15]}, ["x", "y"])
    size = np.array([0.3, 0.7])
    rows = sample_size(rates, control="none", segments={"y": 0.7, "x": 0.3})
    n = np.outer(size, rows / 2).round().astype(int)
    learn, test = RNG.binomial(n, rates.to_numpy(), (2, TRIALS, 2, 3)) / n
    rule, single = learn.argmax(axis=2), (size @ learn).argmax(axis=1)
    contrast = (np.eye(3)[rule] - np.eye(3)[single][:, None]) * size[:, None]
    gain = (contrast * test).sum(axis=(1, 2))
    se = np.sqrt((contrast**2 * test * (1 - test) / n).sum(axis=(1, 2)))
    assert np.mean(gain > 1.96 * se) == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(
    ("means", "options", "message"),
    [
        ({"none": 10, "a": 12}, {}, "pass sd="),
        ({"none": 0.1, "a": 0.1}, {}, "'a' has the control's mean"),
        ({"off": 0.1, "a": 0.2}, {}, "control names 'none'"),
        ({"none": 0.1, "a": 0.2}, {"shares": {"none": 0.5, "b": 0.5}}, "shares must name"),
        ({"none": 0.1, "a": 0.2}, {"shares": {"none": 0.1, "a": 0.5}}, "add up to 0.6"),
        ({"none": 0.3, "a": 0.1 + 0.2}, {}, "'a' has the control's mean"),
        ({"none": 0.1, "a": 0.2}, {"icc": 0.3}, "both group_size and icc"),
        ({"none": 0.1, "a": 0.2}, {"shares": 0.2}, "shares must give"),
        ({"none": 0.1, "a": 0.2}, {"segments": {"x": 1, "y": 1}}, "a row per segment"),
        ({"none": 0.1, "a": 0.2}, {"power": 80}, "power=80"),
        (pd.DataFrame({"none": [0.1, 0.2], "a": [0.2, 0.4]}), {}, "best in every segment"),
    ],
)
def test_impossible_plans_name_their_cause(means, options, message):
    with pytest.raises(ValueError, match=message):
        sample_size(means, control="none", **options)


def test_strata_are_balanced_and_households_stay_together():
    home = RNG.integers(0, 400, 1_000)
    table = pd.DataFrame({"home": home, "town": np.array(["a", "b", None])[home % 3]}, home)
    drawn = randomize(table, {"none": 1, "a": 2, "b": 7}, strata="Town", groups="home")
    assert drawn.index.equals(table.index) and drawn.groupby(home)["arm"].nunique().max() == 1
    assert drawn["propensity"].equals(drawn["arm"].map({"none": 0.1, "a": 0.2, "b": 0.7}))
    homes = drawn["arm"].groupby(home).first()
    counts = pd.crosstab(homes.index % 3, homes.to_numpy())[["none", "a", "b"]]
    assert np.abs(counts - np.outer(counts.sum(axis=1), [0.1, 0.2, 0.7])).to_numpy().max() < 1
    with pytest.raises(ValueError, match="'home' lie in several strata"):
        randomize(table.assign(town=np.arange(1_000) % 2), ["none", "a"], "town", "home")


def test_the_propensity_is_exact_in_strata_too_small_for_the_shares():
    table = pd.DataFrame({"stratum": np.repeat(np.arange(TRIALS), 3)})
    arms = randomize(table, {"none": 0.1, "a": 0.9}, "stratum")["arm"].to_numpy().reshape(-1, 3)
    np.testing.assert_allclose((arms == "none").mean(axis=0), 0.1, atol=0.008)


def test_a_draw_repeats_and_the_next_test_is_independent_of_it():
    table = pd.DataFrame({"id": range(2_000)})
    first, again, later = (randomize(table, ["none", arm])["arm"] == "none" for arm in "aab")
    assert first.equals(again) and abs(first.corr(later)) < 0.08


@pytest.mark.parametrize(
    ("shares", "options", "message"),
    [
        ([20, 80], {}, "shares must give"),
        (["none", "a", "a"], {}, "shares must give"),
        (3, {}, "shares must give"),
        (["none", "a", "b"], {"groups": "town"}, "3 arms cannot be shared among 2 values"),
        (["none", "a"], {"strata": pd.Series([0, 1])}, "strata must be a column's name"),
        (["none", "a"], {"random_state": None}, "random_state=None"),
    ],
)
def test_a_draw_that_cannot_be_meant_is_refused(shares, options, message):
    with pytest.raises(ValueError, match=message):
        randomize(pd.DataFrame({"town": [0, 1] * 6}), shares, **options)


def test_doses_can_be_listed_and_a_stratum_can_be_the_index_too():
    table = pd.DataFrame({"town": [0, 1] * 6}).set_index("town", drop=False)
    drawn = randomize(table, [0, 0.5, 1], table.columns)
    assert drawn.groupby(["town", "arm"]).size().tolist() == [2] * 6
