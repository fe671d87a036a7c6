"""The input rules, over every metric."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mtum import datasets, metrics

N = 900
DATA = datasets.make_campaign(N, shares=(0.5, 0.3, 0.2))
# Rounded, so that many scores tie.
INPUTS = {"y": DATA.y, "treatment": DATA.treatment, "uplift": DATA.truth.uplift.round(1)}


def best(uplift):
    uplift = uplift.to_pandas() if hasattr(uplift, "to_pandas") else uplift
    return uplift[sorted(uplift)].idxmax(axis=1)


def ranked(function, **fixed):
    return lambda y, treatment, uplift, control="none", **options: function(
        y, treatment, uplift, control=control, **fixed, **options
    )


def followed(function, **fixed):
    return lambda y, treatment, uplift, control="none", **options: function(
        y, treatment, best(uplift), **fixed, **options
    )


METRICS = {
    "expected_response": followed(metrics.expected_response),
    "self_normalized": followed(metrics.expected_response, method="self_normalized"),
    "response_curve": ranked(metrics.response_curve),
    "response_difference": lambda y, treatment, uplift, control="none", **options: (
        metrics.response_difference(y, treatment, best(uplift), control, **options)
    ),
    "arm_effects": lambda y, treatment, uplift, control="none", **options: metrics.arm_effects(
        y, treatment, control, **options
    ),
    "uplift_curve": ranked(metrics.uplift_curve),
    "qini": ranked(metrics.qini, share=0.45),
    "matched_qini": ranked(metrics.qini, method="matched"),
    "qini_difference": lambda y, treatment, uplift, control="none", **options: (
        metrics.qini_difference(y, treatment, uplift, uplift * -1, control, **options)
    ),
    "decile_table": ranked(metrics.decile_table),
    "auuc": ranked(metrics.auuc),
    "autoc": ranked(metrics.autoc),
    "heterogeneity_test": ranked(metrics.heterogeneity_test),
    "segment_effects": lambda y, treatment, uplift, control="none", **options: (
        metrics.segment_effects(
            y, treatment, best(uplift).isin(["email", "an email", 1]), control, **options
        )
    ),
}
LEVELS = ("expected_response", "self_normalized", "response_curve")
every_metric = pytest.mark.parametrize("name", METRICS)


def run(name, **changes):
    """The metric's values and standard errors, as two columns."""
    result = METRICS[name](**INPUTS | changes)
    result = getattr(result, "table", result)
    return np.column_stack([np.atleast_1d(result.value), np.atleast_1d(result.se)])


def assert_same(first, second):
    np.testing.assert_allclose(first, second, atol=1e-8)


def test_every_exported_metric_is_under_these_rules():
    assert {name for name in metrics.__all__ if name.islower()} <= {*METRICS, "matched_share"}


@every_metric
def test_counts_equal_the_table_written_out(name):
    counts = np.arange(N) % 4
    copied = {part: values.iloc[np.repeat(np.arange(N), counts)] for part, values in INPUTS.items()}
    assert_same(run(name, counts=counts), run(name, **copied))


@every_metric
def test_row_order_and_repeated_labels_do_not_matter(name):
    for key in (DATA.y, DATA.treatment):
        rows = np.argsort(key.to_numpy(), kind="stable")
        moved = {part: values.iloc[rows].set_axis([0] * N) for part, values in INPUTS.items()}
        assert_same(run(name, **moved), run(name))


@every_metric
def test_containers_and_codings_do_not_matter(name):
    y, arm, uplift = INPUTS.values()
    codes = {"none": 9, "email": 1, "voucher": 2}
    for changes in (
        {"y": y == 1, "treatment": arm.astype("category")},
        {"y": y.map({0: "no", 1: "yes"}), "treatment": list(arm)},
        {"y": y.astype("Int64"), "uplift": uplift[["voucher", "email"]]},
        {"y": pl.Series(y), "treatment": pl.Series(arm), "uplift": pl.from_pandas(uplift)},
        {"treatment": arm.map(codes), "uplift": uplift.rename(columns=codes), "control": 9},
    ):
        assert_same(run(name, **changes), run(name))


@every_metric
def test_results_are_in_outcome_units_whatever_its_origin(name):
    assert_same(run(name, y=DATA.y + 1), run(name) + [name in LEVELS, 0])
    assert_same(run(name, y=-40 * DATA.y), run(name) * [-40, 40])


@every_metric
def test_copying_rows_within_a_group_adds_no_certainty(name):
    rows = np.repeat(np.arange(N), 3)
    copied = {part: values.iloc[rows] for part, values in INPUTS.items()}
    np.testing.assert_allclose(run(name, **copied, groups=rows), run(name), rtol=0.02, atol=1e-8)


@every_metric
def test_weights_act_like_copies_and_have_no_scale(name):
    weight = np.arange(N) % 3
    copied = {part: values.iloc[np.repeat(np.arange(N), weight)] for part, values in INPUTS.items()}
    assert_same(run(name, sample_weight=weight)[:, 0], run(name, **copied)[:, 0])
    assert_same(run(name, sample_weight=weight * 100), run(name, sample_weight=weight))


@every_metric
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"control": "holdout"}, "'email', 'none', 'voucher'"),
        ({"y": DATA.y.map({0: "none", 1: "bought"})}, "Which value is success"),
        ({"y": DATA.y.mask(DATA.y.index < 3)}, "missing or infinite in 3 "),
        ({"y": DATA.y.astype(float).mask(DATA.y.index < 2, np.inf)}, "infinite in 2 "),
        ({"treatment": DATA.treatment.mask(DATA.y.index < 4)}, "missing in 4 "),
        ({"y": DATA.y.iloc[::-1]}, "different pandas indexes"),
        ({"uplift": INPUTS["uplift"].iloc[::-1]}, "different pandas indexes"),
        ({"uplift": INPUTS["uplift"].add_prefix("an ")}, "the arms are"),
        ({"treatment": ["none"] * N}, "only one arm"),
        ({"treatment": np.arange(N)}, "looks like an ID"),
        ({"treatment": np.arange(N) % 51}, "at most 50 arms"),
        ({part: values.iloc[:0] for part, values in INPUTS.items()}, "no rows"),
        ({"propensity": {"none": 0.5, "email": 0.4999, "voucher": 0.0001}}, "arm 'voucher'"),
        ({"groups": DATA.treatment}, "lies within one group"),
        (
            {"treatment": ["voucher"] + ["none", "email"] * 449 + ["none"]},
            "arm 'voucher' has 1 ",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, changes, message):
    unused = {"arm_effects": {"uplift"}} | dict.fromkeys(LEVELS[:2], {"control"})
    if name == "segment_effects" and message == "the arms are":
        unused[name] = {"uplift"}
    if set(changes) <= unused.get(name, set()):
        assert_same(run(name, **changes), run(name))
    else:
        with pytest.raises(ValueError, match=message):
            run(name, **changes)


@pytest.mark.parametrize("method", ["doubly_robust", "ipw", "matched"])
@pytest.mark.parametrize("share", [0.1, 0.37, 1])
def test_a_constant_score_has_qini_zero(method, share):
    uplift = pd.DataFrame({"email": [0.2] * N, "voucher": 0.1})
    qini = metrics.qini(DATA.y, DATA.treatment, uplift, "none", share=share, method=method)
    assert (qini.value, qini.se) == pytest.approx((0, 0), abs=1e-15)


def test_a_plain_score_only_ranks_but_a_table_withholds():
    two = DATA.take(DATA.treatment != "voucher")
    score = two.truth.uplift["email"]

    def end(uplift, **options):
        return metrics.uplift_curve(two.y, two.treatment, uplift, "none", **options).at(1).value

    effect = metrics.arm_effects(two.y, two.treatment, "none").loc["email", "value"]
    assert end(score - 9) == end(score.to_frame() - 9, withhold=False) == pytest.approx(effect)
    assert end(score.to_frame() - 9) == end(score - 9, withhold=True) == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"uplift": DATA.truth.outcomes}, "column for control"),
        ({"uplift": DATA.truth.uplift.to_numpy()}, "matched by name"),
        ({"uplift": DATA.truth.uplift["email"]}, "a column for each"),
        ({"uplift": DATA.truth.uplift[["email"]]}, "no column for 'voucher'"),
        ({"uplift": DATA.truth.uplift * np.nan}, "missing or infinite"),
        ({"uplift": dict(DATA.truth.uplift.iloc[::-1])}, "different pandas indexes"),
        ({"share": 10}, "pass 0.1"),
        ({"method": "best"}, "unknown"),
        ({"ties": "random"}, "unknown"),
        ({"method": "ipw", "outcomes": DATA.truth.outcomes}, "no use of outcomes"),
        ({"method": "matched", "propensity": DATA.truth.propensity}, "no use of propensity"),
    ],
)
def test_misread_predictions_and_options_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        metrics.qini(**INPUTS | changes, control="none")


def test_a_policy_with_little_support_is_never_scored_silently():
    y, arm = DATA.y, DATA.treatment
    opposite = arm.map({"none": "email", "email": "none", "voucher": "none"})
    with pytest.raises(ValueError, match="predicts which arm"):
        metrics.expected_response(y, arm, opposite)
    shares = arm.map(arm.value_counts(normalize=True)).astype(float)
    with pytest.raises(ValueError, match="No row got the arm"):
        metrics.expected_response(y, arm, opposite, shares)
    with pytest.raises(ValueError, match="arm 'voucher' for 457 rows"):
        metrics.expected_response(y, arm, np.where(arm == "none", "voucher", "email"), shares)
    with pytest.warns(UserWarning, match="y is 0 in all 900") as caught:
        metrics.arm_effects(0 * y, arm, "none")
    assert caught[0].filename == __file__


def test_matched_share():
    policy = best(INPUTS["uplift"])
    matched = DATA.treatment == policy
    estimate = metrics.matched_share(DATA.treatment, policy)
    assert (estimate.value, estimate.se) == pytest.approx((matched.mean(), matched.sem()))
    with pytest.raises(ValueError, match="the arms are"):
        metrics.matched_share(DATA.treatment, "call")
    with pytest.raises(ValueError, match="different pandas indexes"):
        metrics.matched_share(DATA.treatment, policy.iloc[::-1])
