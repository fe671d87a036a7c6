import numpy as np
import pandas as pd
import pytest

import mtum
from mtum.inputs import read_arms, read_outcome
from mtum.inputs.names import unify_labels
from mtum.inputs.outcome import outcome_numbers, refuse_one_and_two

RNG = np.random.default_rng(0)
ARM = RNG.choice(["none", "email"], 2_000)
BOUGHT = (RNG.random(2_000) < 0.3) * 1.0
SPEND = RNG.gamma(2, 20, 2_000).round(2)
FEW = np.arange(2_000) % 700 == 0


@pytest.mark.parametrize("blank", ["-", "#N/A", "", " n/a", "NA", "?", None])
def test_words_for_missing_are_never_failures(blank):
    expected = [1, 0, np.nan, 1]
    np.testing.assert_equal(outcome_numbers(["won", "lost", blank, "won"], success="Won"), expected)
    np.testing.assert_equal(outcome_numbers(["yes", "0", blank, "1"]), expected)
    with pytest.raises(ValueError, match="missing .* in 1 of 4"):
        read_outcome(["yes", "no", blank, "yes"])


@pytest.mark.parametrize(
    ("y", "code"),
    [(BOUGHT, -1), (BOUGHT, 9), (BOUGHT + 1, 99), (BOUGHT * 50, 999999), (SPEND, 999999)]
    + [(SPEND, -9999), (SPEND, 99999.99), (SPEND / 10, 999)],
)
def test_codes_for_unknown_stop_estimators_and_metrics(y, code):
    y = np.where(FEW, code, y)
    message = f"is {code} in 3 of 2,000 rows.*missing="
    with pytest.raises(ValueError, match=message):
        mtum.SeparateModels(control="none").fit(SPEND[:, None], y, treatment=ARM)
    with pytest.raises(ValueError, match=message):
        mtum.metrics.arm_effects(y, treatment=ARM, control="none")
    with pytest.raises(ValueError, match=message):
        outcome_numbers(y, success=y[1])
    assert len(read_outcome(y + 10)) == len(y)


@pytest.mark.parametrize(
    "y",
    [
        -BOUGHT,
        BOUGHT - (ARM == "email"),
        2 * BOUGHT - 1,
        2_000 * BOUGHT - 999 * (ARM == "email"),
        9_999 * BOUGHT,
        RNG.choice([0, 9, 49, 999], 2_000),
        RNG.poisson(3, 2_000).clip(0, 9) - (ARM == "email"),
        np.where(FEW, 1_234_567, SPEND),
        np.minimum(RNG.lognormal(6, 2, 2_000), 9_999),
    ],
)
def test_derived_outcomes_prices_and_heavy_tails_pass(y):
    np.testing.assert_equal(read_outcome(y, arm=ARM), y)


def test_one_and_two_need_a_choice():
    y = np.array([1, 2, np.nan, 2])
    with pytest.raises(ValueError, match="success=1 or success=2"):
        refuse_one_and_two(y, "answer")
    np.testing.assert_equal(outcome_numbers(y, success=1), [1, 0, np.nan, 0])


def test_arms_sort_naturally():
    names = ("none", "2.5%", "5%", "15%", "Gift 500", "gift 1,000")
    assert read_arms(names[::-1] * 2, "none")[0].names == names


def test_words_merge_whatever_their_case_and_codes_do_not():
    assert (
        unify_labels(pd.Series(["SMS1", "sms1", "SMS1 ", "WhatsApp", "whatsapp"] * 4)).nunique()
        == 2
    )
    assert unify_labels(pd.Series(["003aB", "003Ab", "003AB", "003ab"] * 4)).nunique() == 4


@pytest.mark.parametrize(
    ("top", "code"), [(1, -2), (1, 8), (1, 98), (400, -99), (400, -999), (400, 888888)]
)
def test_codes_are_told_by_what_surrounds_them(top, code):
    y, arm = np.random.default_rng(0).integers(0, top + 1, 600), np.arange(600) % 2
    with pytest.raises(ValueError, match=f"is {code} in 20 of 600 rows"):
        mtum.metrics.arm_effects(np.where(np.arange(600) < 20, code, y), arm, 0)


def test_a_cost_of_99_and_a_rare_large_count_are_no_codes():
    bought, arm = np.arange(600) % 3 == 0, np.arange(600) % 2
    for y in (300 * bought - 99 * arm, np.r_[7, bought[1:]]):
        effect = mtum.metrics.arm_effects(y, arm, 0)["value"].iloc[0]
        assert effect == pytest.approx(y[1::2].mean() - y[::2].mean())
