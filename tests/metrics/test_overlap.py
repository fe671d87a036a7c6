"""Arms that some rows could not get."""

import numpy as np
import pandas as pd
import pytest

import mtum
from mtum import metrics
from mtum.arrays import draw_arms, picked
from mtum.metrics.reading import read_evaluator

NAMES = np.array(["none", "a", "b"])


def trial(rng, n, first, second):
    """Two parts with their own odds. Arm a adds 0.1; b adds 0.3 where x > 0.5."""
    late, x = rng.random(n) < 0.4, rng.random(n)
    chances = np.where(late[:, None], second, first)
    arm = draw_arms(chances, rng)
    y = rng.random(n) < 0.2 + 0.3 * late + 0.1 * (arm == 1) + 0.3 * (arm == 2) * (x > 0.5)
    return late, x, arm, y, pd.DataFrame(chances, columns=NAMES)


def test_waves_give_unbiased_effects_and_gains_whose_intervals_cover():
    rng, truths, found = np.random.default_rng(0), np.array([0.1, 0.15, 0.2]), []
    for _ in range(400):
        _, x, arm, y, table = trial(rng, 1_500, [0.5, 0.5, 0], [0.3, 0, 0.7])
        evaluator = read_evaluator(y, NAMES[arm], "none", table)
        results = evaluator.effect(1), evaluator.effect(2), evaluator.gain(1 + (x > 0.5))
        found.append([(e.value, e.se, *e.interval()) for e in map(evaluator.estimate, results)])
    value, se, low, high = np.transpose(found, (2, 0, 1))
    np.testing.assert_allclose(value.mean(axis=0), truths, atol=0.006)
    np.testing.assert_allclose(value.std(axis=0), se.mean(axis=0), rtol=0.1)
    assert (abs(((low < truths) & (truths < high)).mean(axis=0) - 0.95) < 0.03).all()


@pytest.mark.parametrize("method", ["doubly_robust", "self_normalized", "ipw"])
def test_effects_rest_on_the_rows_that_could_get_both_arms(method):
    late, _, arm, y, table = trial(np.random.default_rng(1), 40_000, [0.4, 0.3, 0.3], [0.5, 0.5, 0])
    effects = metrics.arm_effects(y, NAMES[arm], "none", propensity=table, method=method)
    assert effects["share"].tolist() == pytest.approx([1, 1 - late.mean()])
    assert effects["value"].tolist() == pytest.approx([0.1, 0.15], abs=0.02)
    segments = metrics.segment_effects(y, NAMES[arm], late, "none", propensity=table)["value"]
    assert segments.isna().tolist() == [False, False, False, True]


def test_an_arm_that_never_meets_control_has_no_effect_and_spoils_no_other():
    _, _, arm, y, table = trial(np.random.default_rng(2), 2_000, [0.5, 0.5, 0], [0, 0.5, 0.5])
    effects = metrics.arm_effects(y, NAMES[arm], "none", propensity=table)
    assert effects["value"].isna().tolist() == [False, True]
    assert effects.loc["b", "share"] == 0
    with pytest.raises(ValueError, match="both arm 'b' and control"):
        read_evaluator(y, NAMES[arm], "none", table).gain(2)


@pytest.mark.parametrize("one_column", [False, True])
def test_logs_of_a_rule_value_that_rule_and_no_other(one_column):
    rng = np.random.default_rng(3)
    late, x, arm, y, table = trial(rng, 20_000, [0.1, 0.9, 0], [0.1, 0, 0.9])
    logs = {"propensity": picked(table.to_numpy(), arm) if one_column else table}
    got, rule = NAMES[arm], NAMES[1 + late]
    gain = metrics.response_difference(y, got, rule, "none", **logs)
    assert gain.low < 0.6 * 0.1 + 0.4 * 0.15 < gain.high
    for policy in ("b", np.where(x < 0.1, "b", rule)):
        with pytest.raises(ValueError, match=r"arm 'b' for [\d,]+ rows"):
            metrics.expected_response(y, got, policy, **logs)
    with pytest.raises(ValueError, match="arm 'b'"):
        metrics.qini(y, got, {"a": x - 2, "b": x * 0 + late + (x < 0.5) - 0.5}, "none", **logs)
    covered = {"a": np.where(late, -1, x), "b": np.where(late, x, -1)}
    assert metrics.uplift_curve(y, got, covered, "none", **logs).at(1).value == pytest.approx(
        gain.value
    )


def test_a_gain_is_exact_when_the_policy_stays_where_its_arms_were_possible():
    late, x, arm, y, table = trial(np.random.default_rng(4), 3_000, [0.4, 0.3, 0.3], [0.5, 0.5, 0])
    evaluator = read_evaluator(y, NAMES[arm], "none", table, sample_weight=1 + x)
    policy = np.where(late, x > 0.5, 2)
    plain = evaluator.estimate(evaluator.value(policy) - evaluator.value(0))
    gain = evaluator.estimate(evaluator.gain(policy))
    assert (gain.value, *gain.interval()) == pytest.approx((plain.value, *plain.interval()))


def test_covered_policies_are_not_refused_by_chance_or_for_rounded_propensities():
    rng, chances = np.random.default_rng(5), np.array([0.897, 0.066, 0.037])
    for n in [600] * 200 + [400_000]:
        arm, policy = rng.choice(3, n, p=chances), rng.choice(3, n, p=[0.8, 0.1, 0.1])
        estimate = metrics.expected_response(rng.random(n), arm, policy, chances.round(2)[arm])
        assert estimate.value == pytest.approx(0.5, abs=0.3)


def test_shares_are_not_taken_for_the_odds_of_a_confounded_campaign():
    data = mtum.datasets.make_campaign(8_000, confounding=1.5)
    seen, best, uplift = (data.y, data.treatment), data.truth.best(), data.truth.uplift
    for metric, arguments in [
        (metrics.expected_response, [best]),
        (metrics.response_difference, ["email", best.tolist()]),
        (metrics.qini, [uplift, "none"]),
        (metrics.decile_table, [dict(uplift.items()), "none"]),
        (mtum.policy.cost_curve, [uplift, "none"]),
    ]:
        with pytest.raises(ValueError, match="predicts which arm a row got.*propensity="):
            metric(*seen, *arguments, **({"cost": 1} if metric is mtum.policy.cost_curve else {}))
    value = metrics.expected_response(*seen, best, data.truth.propensity)
    assert abs(value.value - data.truth.value(best)) < 3 * value.se


def test_households_that_share_an_arm_and_a_score_are_not_confounding():
    rng, home = np.random.default_rng(0), np.arange(6_000) // 30
    arm, score = rng.integers(0, 2, 200)[home], rng.normal(size=200)[home]
    qini = metrics.qini(rng.random(6_000) < 0.3, arm, score, 0, groups=home)
    assert abs(qini.value) < 3 * qini.se


def test_a_slice_where_an_arm_was_rare_is_not_taken_for_one_where_it_was_impossible():
    rare = np.arange(3_000) < 300
    # Three controls among 300 rows at odds of 1 in 25 is bad luck, with a chance of 0.2%.
    arm = np.where(rare, np.arange(3_000) >= 3, np.arange(3_000) % 2)
    chance = np.where(rare, np.where(arm, 0.96, 0.04), 0.5)
    y = np.arange(3_000) % 3
    table = metrics.segment_effects(y, arm, rare, 0, propensity=chance)
    assert table["low"].lt(0).all() and table["high"].gt(0).all()
    with pytest.raises(ValueError, match="no chance"):
        arm[:3], chance[rare] = 1, 1
        metrics.expected_response(y, arm, 1 - rare, chance)
