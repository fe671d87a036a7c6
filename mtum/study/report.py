"""The report of a study: one page that a manager can read."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from mtum import balance, plots
from mtum.arrays import picked
from mtum.inputs import listing
from mtum.inputs.feature import MAX_CATEGORIES
from mtum.inputs.predictions import with_folds
from mtum.metrics.estimate import Z_95, Estimate
from mtum.metrics.slices import segment_table
from mtum.metrics.targeting import read_curve
from mtum.plots.embedding import as_data_uri
from mtum.study import wording
from mtum.study.audience import traits_by_arm
from mtum.study.cautions import cautions
from mtum.study.findings import Facts, Findings, in_outcome_units
from mtum.study.hindsight import in_bands
from mtum.study.leaderboard import NOBODY
from mtum.study.logs import read_sent
from mtum.study.rules import past_rows, simple_rules
from mtum.study.scoring import Scorer
from mtum.trees.conditions import describe

# In inches: narrow enough for the text to be read on a phone.
_WIDTH = 5.0
_MOST_FEATURES, _MOST_CELLS = 10, 30_000_000


def render(
    facts: Facts, scorer: Scorer | None, offers: pd.DataFrame | None, currency: str | None
) -> str:
    """Return the page. Every name that came from the user's table is escaped."""
    found, today = facts.findings, date.today()
    # An effect on a rate reads best per thousand, and one on an amount or a score per customer.
    effect_size = 1_000 if facts.campaign.zero_or_one else 1
    parts: dict[str, Any] = {"sent": None, "audience": None, "rules": None, "curve": None}
    if found is not None and scorer is not None:
        parts |= _plan(facts, found, scorer, offers, currency)
        parts["effects"] = _cells(facts.effects, effect_size)
        parts["gains"] = _cells(facts.gains, wording.per(facts))
        parts["responses"] = _responses(facts, found, effect_size)
        parts["differs"] = wording.best_offer_differs(facts, found)
    environment = Environment(
        loader=PackageLoader("mtum.study", "."), autoescape=True, undefined=StrictUndefined
    )
    environment.filters["number"] = lambda x: x if isinstance(x, str) else f"{x:,.10g}"
    environment.filters["percent"] = _percent
    return environment.get_template("report.html").render(
        study=facts,
        date=f"{today.day} {today:%B %Y}",
        outcome=listing([facts.campaign.y.name]),
        control=wording.arm(facts, facts.campaign.control),
        currency=currency or "",
        headline=wording.headline(facts),
        reasons=wording.reasons(facts, currency),
        cautions=cautions(facts),
        unit=wording.unit(facts, currency),
        per_gain=wording.customers(wording.per(facts)),
        per_effect=wording.customers(effect_size),
        **parts,
        **_fairness(facts),
    )


def _plan(
    facts: Facts, found: Findings, scorer: Scorer, offers: pd.DataFrame | None, currency: str | None
) -> dict[str, Any]:
    """Who gets what: on the list that is sent, or else among customers like those tested."""
    arms = facts.terms.arms
    table, rows = past_rows(facts.everyone, facts.seed) if offers is None else (offers, None)
    scored = scorer.score(table)
    planned, sent = (scored.chosen,) * 2 if offers is None else read_sent(offers, arms)
    weight = facts.everyone.weights
    weight = None if rows is None or weight is None else weight.iloc[rows].astype(float)
    counts = np.bincount(sent, weight, len(arms))
    spend = picked(scored.offers.spend, sent)
    costs, traits = np.bincount(sent, spend, len(arms)), traits_by_arm(scored.X, planned, len(arms))
    places = 0 if spend.sum() >= 100 else 2
    groups = [
        {
            "arm": arms.names[code],
            "customers": counts[code],
            "share": counts[code] / counts.sum(),
            "cost": f"{costs[code]:,.{places}f}",
            "traits": traits[code],
        }
        for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    ]
    parts: dict[str, Any] = {"audience": groups if len(groups) > 1 else None}
    rationed = np.count_nonzero(planned != scored.chosen)
    if offers is not None:
        total = scored.gains(sent)[1]
        parts["sent"] = {
            "customers": len(sent),
            "offers": np.count_nonzero(sent),
            "cost": f"{spend.sum():,.{places}f}",
            "budget": offers.attrs.get("budget"),
            "gain": wording.scaled(total),
            "clear": total.low > 0,
            "loses": total.value < 0,
            "rationed": rationed,
            "held_out": np.count_nonzero((planned > 0) & (sent == 0)),
            "explored": np.count_nonzero((sent != planned) & (sent > 0)),
        }
    if found.choice.model is not None and not rationed:
        rules = simple_rules(facts, found, scorer)
        parts["curve"] = _curve(facts, found)
        parts["rules"] = {
            "lines": [
                (describe(each.conditions), each.arms, each.share) for each in rules.branches
            ],
            "gain": wording.amount(facts, rules.gain, currency),
            "ahead": rules.gain.value > found.forecast.value,
        }
    return parts


def _curve(facts: Facts, found: Findings) -> tuple[str, float] | None:
    """The held-out gain from contacting the most promising customers, ranked within folds.

    Beside the picture is the share of the customers that it is drawn for.
    """
    board, net, size = found.board, found.board.evaluator, wording.per(facts)
    if found.leader not in board.predictions:
        return None
    gain = board.economics.net(board.predictions[found.leader].to_numpy())
    gain = np.where(board.allowed, gain - gain[:, :1], -1)[:, 1:]
    possible = board.allowed if board.data.possible is None else board.data.possible
    rows = np.flatnonzero((possible | ~board.allowed).all(axis=1))
    if len(rows) < len(gain) / 2:
        return None
    net = net.segment(rows) if len(rows) < len(gain) else net
    uplift = board.data.arms.frame(gain[rows], net.data.index)
    try:
        curve = read_curve(net, with_folds(uplift, board.folds[rows]))
    except ValueError:
        # The log of an earlier plan may not cover this one everywhere.
        return None
    # The forecast's interval also allows for the noise that the folds share, and so must the band.
    band, whole = curve.table, board.evaluator
    plain = whole.estimate(whole.gain(board.policies[found.leader]))
    wider = board.difference(found.leader, NOBODY).margin / (plain.margin or 1)
    for end in ("low", "high"):
        band[end] = band["value"] + wider * (band[end] - band["value"])

    def draw(ax: Any) -> None:
        plots.curves(curve, ax=ax).set(xlabel="share of customers, most promising first")
        ax.set_ylabel(f"gain {wording.customers(size)}")
        ax.yaxis.set_major_formatter(lambda value, _: f"{value * size:z,.6g}")

    return as_data_uri(draw, (_WIDTH, 3)), facts.reached_share * len(rows) / len(gain)


def _responses(facts: Facts, found: Findings, size: int) -> dict[Any, list[Any]]:
    """For each offer whose effect varies, its effect where it was predicted weak, and strong."""
    board, responses = found.board, {}
    for arm in wording.varying(facts):
        predicted = board.uplift(found.leader)[arm]
        predicted = predicted.where(board.allowed[:, board.data.arms.names.index(arm)])
        strong = predicted > predicted.groupby(board.folds).transform("mean")
        table = segment_table(board.outcome_evaluator, strong.to_numpy()).xs(arm, level="treatment")
        cells = _cells(in_outcome_units(table, facts.minimize), size)
        responses[arm] = [cells.get(False), cells.get(True)]
    return responses


def _fairness(facts: Facts) -> dict[str, Any]:
    """The raw averages and, if the odds had to be estimated, how alike the arms were made."""
    campaign, source = facts.campaign, facts.assignment.needed
    weight = pd.Series(1.0, campaign.y.index) if campaign.weights is None else campaign.weights
    sums = pd.DataFrame({"rows": 1, "y": campaign.y * weight, "weight": weight})
    sums = sums.groupby(campaign.treatment, observed=True).sum()
    means, places = sums["y"] / sums["weight"], Estimate(0, campaign.y.std()).places
    style = ".1%" if campaign.zero_or_one else f",.{places}f"
    raw = {arm: (sums["rows"][arm], f"{means[arm]:{style}}") for arm in facts.arms if arm in means}
    parts: dict[str, Any] = {"raw": raw, "love_plot": None, "hidden": None}
    if source in ("given", "shares") or facts.findings is None:
        return parts
    X = facts.population.features_of(campaign.X) if facts.population else campaign.X
    parts["hidden"] = _hidden_confounding(facts, X)
    if not X.shape[1]:
        return parts
    weights = {"as sent": weight, "corrected": weight / facts.assignment.data.received_propensity()}
    differences = {label: _differences(facts, X, each) for label, each in weights.items()}

    def draw(ax: Any) -> None:
        plots.love_plot(differences, most=_MOST_FEATURES, ax=ax)
        ax.set_xlabel("difference, in standard deviations")

    shown = min(_MOST_FEATURES, len(differences["as sent"].index.unique("feature")))
    return parts | {"love_plot": as_data_uri(draw, (_WIDTH, 1.2 + 0.3 * shown))}


def _differences(facts: Facts, X: pd.DataFrame, weight: pd.Series) -> pd.DataFrame:
    """Each offer's customers against the controls who could have got it, as in its effect."""
    data, assigned = facts.assignment.data, (X, facts.campaign.treatment, facts.campaign.control)
    table = balance.standardized_differences(*assigned, sample_weight=weight)
    for code, name in enumerate(data.arms.treatments, start=1):
        if (unlike := np.isin(data.arm, [0, code]) & ~data.comparable(code)).any():
            own = balance.standardized_differences(*assigned, sample_weight=weight * ~unlike)
            table.update(own.loc[[name]])
    return table


def _hidden_confounding(facts: Facts, X: pd.DataFrame) -> dict[Any, tuple[Any, ...]] | None:
    """By offer: what an unrecorded cause must explain to erase it, and beside which column."""
    campaign = facts.campaign
    n_bands = min(len(X) // 50, _MOST_CELLS // len(X)) // (X.shape[1] or 1)
    # In bands, a column gets credit for a bent link too. A line would make it look harmless.
    columns = {k: in_bands(x, min(n_bands, 10)) if n_bands > 3 else x for k, x in X.items()}
    for name, column in () if campaign.adjust_for is None else campaign.adjust_for.items():
        columns[name] = column.astype("category") if column.nunique() <= MAX_CATEGORIES else column
    for name in (facts.terms.eligible or {}).values():
        if isinstance(name, str) and name in campaign.table:
            columns.setdefault(name, campaign.table[name])
    try:
        found = balance.sensitivity(
            pd.DataFrame(columns),
            campaign.y,
            treatment=campaign.treatment,
            control=campaign.control,
            effects=facts.effects["value"].dropna(),
            groups=campaign.groups,
            sample_weight=campaign.weights,
        )
    except ValueError:
        # There is no column to compare with, or the regression has more columns than rows.
        return None
    strongest = {arm: found.benchmarks.loc[arm, "multiple"].head(1) for arm in found.table.index}
    return {
        arm: (found.table.loc[arm, "robustness"], each.index[0], each.replace(np.inf, 0).iloc[0])
        for arm, each in strongest.items()
    }


def _cells(table: pd.DataFrame, size: int) -> dict[Any, list[str] | None]:
    """Each row's value and the ends of its interval as text, or None if it has none."""

    def words(value: float, low: float, high: float) -> list[str] | None:
        places = max(Estimate(0, (high - low) / 2 / Z_95).places - 1, 0) if high > low else 0
        return None if np.isnan(value) else [f"{x:z,.{places}f}" for x in (value, low, high)]

    return {name: words(*row) for name, row in (table[["value", "low", "high"]] * size).iterrows()}


def _percent(share: float) -> str:
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"
