"""What the reader of a verdict must know before trusting its figures."""

from collections.abc import Hashable, Iterable

from mtum.inputs import listing
from mtum.study.findings import Facts

# A small stratum may lack an arm by chance, which is not worth a sentence.
_NOTABLE_GAP = 0.01
_MOST_NAMED = 4


def cautions(facts: Facts) -> list[str]:
    """The doubts first, and then what was assumed, corrected or left out."""
    lines = [*facts.doubts, *_missing_outcomes(facts)]
    if facts.findings is not None:
        lines += [*_correction(facts), *_gaps(facts)]
    if facts.found_groups and facts.campaign.groups is not None:
        name = facts.campaign.groups.name
        sign = (
            "Some rows repeat the same customer" if name is None else f"{listing([name])} repeats"
        )
        lines.append(f"{sign}, so each customer's rows were kept together.")
    left_out = facts.left_out
    if total := left_out.to_numpy().sum():
        counts = [f"{listing([name])} {n:,}" for name, n in left_out.sum(axis=1).items() if n]
        aside = f" ({', '.join(counts)})" if len(counts) <= _MOST_NAMED else ""
        lines.append(f"Rows left out: {total:,}{aside}; {', '.join(left_out.columns)}.")
    terms = facts.terms
    if facts.campaign.zero_or_one and terms.value == 1 and terms.cost is not None:
        outcome = listing([facts.campaign.y.name])
        lines.append(
            f"Costs are weighed against a worth of 1 for each {outcome}. Set value= if not."
        )
    return lines


def marked_by(columns: Iterable[Hashable]) -> str:
    """The columns that set some customers apart, as an aside."""
    names = listing(columns)
    return f" (see {names})" if names else ""


def _missing_outcomes(facts: Facts) -> list[str]:
    if facts.missing is None:
        return []
    share, names = facts.missing.share, facts.terms.arms.names
    most, least = (
        f"{share[k]:.1%} of {listing([names[k]])}" for k in (share.argmax(), share.argmin())
    )
    return [
        f"{listing([facts.campaign.y.name])} is missing for {most} but {least}, which can bias the "
        "comparison. The intervals are widened to hold whatever those outcomes were."
    ]


def _correction(facts: Facts) -> list[str]:
    found = facts.assignment
    if found.source == "given" or not facts.corrected:
        return []
    declared = [] if facts.campaign.adjust_for is None else list(facts.campaign.adjust_for)
    if found.needed == "strata" and set(found.columns) <= set(declared):
        within = f"Offers were compared within each {listing(declared)}"
        return [f"{within}, taken to be settled before they went out."] if declared else []
    return [
        f"The offers went to different kinds of customer{marked_by(found.columns)}. The figures "
        "correct for the listed columns, and are right only if nothing else decided who got what."
    ]


def _gaps(facts: Facts) -> list[str]:
    lines, control = [], listing([facts.campaign.control])
    eligible = facts.terms.eligible or {}
    gaps = {gap.arm: gap for gap in facts.assignment.gaps}
    for name, share in facts.effects["share"].items():
        causes = [gaps[arm] for arm in (name, facts.campaign.control) if arm in gaps]
        columns: list[Hashable] = [eligible[name]] if isinstance(eligible.get(name), str) else []
        if not (columns and share > _eligible_share(facts, name) - _NOTABLE_GAP):
            columns += [column for gap in causes for column in gap.columns]
        label, aside = listing([name]), marked_by(dict.fromkeys(columns))
        if share == 0:
            lines.append(
                f"No kind of customer got both {label} and {control}{aside}, so {label} cannot be "
                "judged, and is never recommended."
            )
        elif share < 1 - _NOTABLE_GAP:
            barred = not (facts.reached.all() and _allowed_everywhere(facts, name))
            rest = (
                "is recommended only to such customers"
                if barred
                else "is taken to work alike for the rest"
            )
            lines.append(
                f"{label} could be compared with {control} on {share:.0%} of the customers{aside}, "
                f"and {rest}."
            )
    return lines


def _eligible_share(facts: Facts, name: Hashable) -> float:
    """The share of customers whom the declared terms allow this arm."""
    terms = facts.terms
    return facts.campaign.share(
        terms.allowed(facts.campaign.table)[:, terms.arms.names.index(name)]
    )


def _allowed_everywhere(facts: Facts, name: Hashable) -> bool:
    board = facts.leaderboard
    return board is not None and bool(board.allowed[:, board.data.arms.names.index(name)].all())
