"""A study's conclusion in words, for the notebook and the report alike."""

import textwrap
from collections.abc import Iterable

import numpy as np

from mtum.inputs import listing
from mtum.metrics.estimate import Estimate
from mtum.study.cautions import cautions, marked_by
from mtum.study.findings import Facts, Findings
from mtum.study.leaderboard import BEST_SINGLE, NOBODY
from mtum.typing import Arm

# Effects are said to differ at this level, shared among the treatments.
_DIFFER = 0.025
_TESTED = "On customers kept aside for testing, personalising"


def sentences(facts: Facts) -> list[str]:
    """The whole verdict."""
    return [headline(facts), *reasons(facts), *cautions(facts)]


def summary(facts: Facts) -> str:
    """The verdict as wrapped lines."""
    return "\n".join(textwrap.fill(line, 88, subsequent_indent="  ") for line in sentences(facts))


def headline(facts: Facts) -> str:
    """The decision, and whether it is proven."""
    if facts.findings is None:
        return "These data cannot answer who should get which offer."
    if facts.decision == "personalise":
        plan = "Personalise: different customers should get different offers."
    elif facts.findings.choice.best_arm:
        plan = f"Give {_single_offer(facts, facts.findings)}."
    else:
        plan = f"Make no offer: give everyone {arm(facts, facts.campaign.control)}."
    return plan if facts.evidence == "clear" else f"{plan} That is the best bet, but unproven."


def reasons(facts: Facts, currency: str | None = None) -> list[str]:
    """The figures behind the decision."""
    found = facts.findings
    if found is None:
        return [_why_no_answer(facts)]
    lines = []
    if found.choice.model is not None or found.choice.best_arm:
        control = arm(facts, facts.campaign.control)
        gain = amount(facts, found.forecast, currency)
        lines.append(f"Compared with giving everyone {control}, expect a gain of {gain}.")
    if found.choice.model is None:
        lines += _why_this_offer(facts, found) if found.choice.best_arm else _why_none(facts, found)
    if found.edge is not None:
        lines += _personalising(facts, found, found.edge, currency)
    return lines + _why_unproven(facts, found)


def arm(facts: Facts, name: Arm) -> str:
    """An arm's name, with its column's if it is a bare number."""
    label = listing([name])
    return label if isinstance(name, str) else f"{facts.campaign.treatment.name} = {label}"


def varying(facts: Facts) -> list[Arm]:
    """The treatments whose effect is shown to differ between customers."""
    p_values = facts.heterogeneity["p_value"].dropna()
    return p_values.index[p_values < _DIFFER / max(len(p_values), 1)].tolist()


def per(facts: Facts) -> int:
    """How many customers a figure is given for: a score makes sense for one only."""
    return 1_000 if facts.terms.in_money or facts.campaign.zero_or_one else 1


def customers(size: int) -> str:
    """The words for :func:`per`."""
    return "per customer" if size == 1 else f"per {size:,} customers"


def unit(facts: Facts, currency: str | None = None) -> str:
    """What gains are counted in."""
    if facts.terms.in_money:
        return f"in {currency or 'money'}{', after costs' * facts.terms.priced}"
    return f"in {listing([facts.campaign.y.name])}{' avoided' * facts.minimize}"


def scaled(estimate: Estimate, size: int = 1) -> tuple[str, str, str]:
    """An estimate's value and the ends of its interval, for so many customers."""
    estimate = estimate * size
    places = max(estimate.places - 1, 0) if estimate.margin else 0
    value, low, high = (f"{x:z,.{places}f}" for x in (estimate.value, estimate.low, estimate.high))
    return value, low, high


def amount(facts: Facts, estimate: Estimate, currency: str | None = None) -> str:
    """A gain per customer in the study's unit and scale, with its interval."""
    value, low, high = scaled(estimate, per(facts))
    return f"{value} {_measure(facts, currency)} (95% interval {low} to {high})"


def best_offer_differs(facts: Facts, found: Findings) -> str | None:
    """Whether the best offer depends on the customer, in step with the verdict."""
    if (edge := found.edge) is None:
        return None
    personalised = found.choice.model is not None
    shown = edge.clearly_positive(len(found.board.models)) and not _close_call(found)
    if shown or (personalised and found.clear):
        but = "" if personalised else ", though not by enough to be worth running"
        return f"Yes: choosing for each customer clearly beat the best single offer{but}."
    if not personalised:
        alike = " One choice can be best for all, even if it does more for some."
        return "This test does not show it." + alike * bool(varying(facts))
    if edge.value > 0:
        return "Probably: choosing for each customer did better, but that could be luck."
    return "Possibly: the final model expects so, but the test did not bear it out."


def _measure(facts: Facts, currency: str | None) -> str:
    if not facts.terms.in_money:
        return f"{unit(facts)} {customers(per(facts))}"
    return f"{currency or ''} {customers(per(facts))}{' after costs' * facts.terms.priced}".lstrip()


def _arms(facts: Facts, names: Iterable[Arm]) -> str:
    *others, last = (arm(facts, name) for name in names)
    return f"{', '.join(others)} and {last}" if others else last


def _single_offer(facts: Facts, found: Findings) -> str:
    given = set(np.unique(found.choice.single(found.board.allowed)).tolist())
    given |= set() if facts.reached.all() else {0}
    names = [facts.terms.arms.names[code] for code in found.choice.order if code in given]
    *first, last = (arm(facts, name) for name in names)
    if not first:
        return f"everyone {last}"
    return f"{', or else '.join(first)} where allowed, and {last} elsewhere"


def _why_no_answer(facts: Facts) -> str:
    columns = dict.fromkeys(name for gap in facts.assignment.gaps for name in gap.columns)
    return (
        f"No kind of customer got both {arm(facts, facts.campaign.control)} and an offer"
        f"{marked_by(columns)}, so {_arms(facts, facts.arms[1:])} cannot be compared with it. "
        "If whole stores or regions were randomized, name that column in groups= and nowhere "
        "else. Otherwise run a randomized test."
    )


def _why_this_offer(facts: Facts, found: Findings) -> list[str]:
    best, lines = facts.best_offer, []
    strongest = (found.effects["value"] * (-1 if facts.minimize else 1)).idxmax()
    if strongest != best:
        outcome = listing([facts.campaign.y.name])
        limited = not found.board.allowed[:, facts.terms.arms.names.index(strongest)].all()
        because = ["costs more"] * facts.terms.priced + ["cannot go to everyone"] * limited
        lines.append(
            f"{arm(facts, strongest)} does more for {outcome}, but "
            f"{' and '.join(because) or 'not where it is worth most'}, so {arm(facts, best)} "
            "earns more."
        )
    others = found.gains.drop(index=best)["value"]
    luck = found.gains.loc[best, "value"] - found.forecast.value
    if len(others) and luck > found.forecast.margin / 100:
        runner_up = arm(facts, others.idxmax())
        lines.append(
            f"{runner_up} comes close, so expect less than the best offer showed in the test: "
            "part of that was the luck of coming first."
        )
    return lines


def _why_none(facts: Facts, found: Findings) -> list[str]:
    if (found.gains["value"] > 0).any():
        lucky = arm(facts, found.gains["value"].idxmax())
        return [f"{lucky} looks a little better, but no more than the luckiest offer would."]
    outcome, effects = listing([facts.campaign.y.name]), found.effects
    working = effects.index[effects["high"] < 0 if facts.minimize else effects["low"] > 0]
    verb = "lower" if facts.minimize else "raise"
    if len(working):
        verb += "s" * (len(working) == 1)
        return [f"{_arms(facts, working)} {verb} {outcome}, but not by enough to cover the cost."]
    aim = "pay for itself" if facts.terms.priced else f"{verb} {outcome}"
    return [f"No offer was seen to {aim}."]


def _personalising(
    facts: Facts, found: Findings, edge: Estimate, currency: str | None
) -> list[str]:
    tested = f"{_TESTED} {_change(facts, edge, currency)}"
    if found.choice.model is not None:
        return _why_personalise(facts, found, edge, tested)
    if not edge.value:
        lines = ["Personalising added nothing: the model made the same choice for everyone."]
    elif edge.value < 0:
        lines = [f"{tested}. It is not expected to be worth running."]
    elif edge.value <= facts.min_gain:
        least = f"{facts.min_gain * per(facts):,.10g}"
        lines = [f"{tested}, short of the {least} that would make it worth running."]
    elif found.board.difference(found.leader, NOBODY).value <= 0:
        control = arm(facts, facts.campaign.control)
        lines = [f"{_TESTED} did no better than giving everyone {control}."]
    else:
        lines = [f"{tested}. Allowing for luck, it is not expected to be worth running."]
    if differ := varying(facts):
        same = "" if edge.low > 0 else " That need not mean that their best offer differs."
        lines.append(
            f"Customers do differ in how much they respond to {_arms(facts, differ)}, which "
            f"matters under a budget.{same}"
        )
    return lines


def _change(facts: Facts, edge: Estimate, currency: str | None) -> str:
    if edge.value >= 0:
        return f"added {amount(facts, edge, currency)}"
    # The ends of a loss are named, or its worst case would be read as the best.
    value, least, most = scaled(-edge, per(facts))
    best = f"a gain of {least[1:]}" if least.startswith("-") else f"a loss of {least}"
    return f"lost {value} {_measure(facts, currency)} (95% interval: a loss of {most} to {best})"


def _why_personalise(facts: Facts, found: Findings, edge: Estimate, tested: str) -> list[str]:
    single = f"give {_single_offer(facts, found)}" if found.choice.best_arm else "make no offer"
    tested += " over" if edge.value > 0 else " compared with"
    lines = [f"{tested} the best single offer, which is to {single}."]
    if _close_call(found):
        lines = [
            f"{tested} picking one offer for all.",
            "That pick is a close call: it differed between parts of the test, which can flatter "
            f"personalising. On all the data, it is to {single}.",
        ]
    if edge.value <= facts.min_gain:
        lines.append(
            "That test is too small to settle it. The final model, which learned from every "
            "customer, finds enough of a pattern for personalising to be the better bet. The "
            "gain to expect is still taken from the test, so one offer may show a larger one."
        )
    return lines


def _close_call(found: Findings) -> bool:
    """Whether some fold picked another single offer, so that the edge is not over the one named."""
    return bool(
        (found.board.policies[BEST_SINGLE] != found.choice.single(found.board.allowed)).any()
    )


def _why_unproven(facts: Facts, found: Findings) -> list[str]:
    if facts.evidence == "clear":
        return []
    if found.clear or (facts.missing is not None and found.forecast.low > 0):
        return ["The figures alone would be convincing, but there is a catch."]
    if found.choice.model is None and not found.choice.best_arm:
        return ["A larger test might still show that an offer pays."]
    if found.forecast.low <= 0:
        return ["It is unproven because the gain could be zero or less."]
    personalised = found.choice.model is not None
    if personalised and found.edge is not None and found.edge.low <= facts.min_gain:
        doubt = "nothing" if found.edge.low <= 0 else "too little to be worth running"
        return [f"The plan clearly pays, but personalising might add {doubt}."]
    tries = f"{len(found.board.models)} models" if personalised else f"{len(found.gains)} offers"
    return [f"It is unproven because the best of {tries} can look this good by luck."]
