"""Match names as people type them: letter case, stray spaces and full-width letters aside."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from mtum.inputs.columns import listing

# A column with more distinct labels than this holds IDs or free text, where case may matter.
MOST_LABELS = 200
# A column with so few values is more likely to hold offers ("10%", "5 USD") than amounts.
FEW_LABELS = 12
YES_NO = {"yes": 1.0, "y": 1.0, "true": 1.0, "no": 0.0, "n": 0.0, "false": 0.0}
# What programs write for "missing". Spelt exactly so, these are missing even among labels.
_ERRORS = ("#N/A", "#VALUE!", "#DIV/0!", "#REF!", "#NUM!", "#NAME?", "#NULL!")
BLANKS = ("", "n/a", "N/A", "nan", "NaN", "null", "NULL", "<NA>", "NaT", *_ERRORS)
# Among numbers, dates or yes/no, so are these, in any case. Among labels they may be names.
LOOSE_BLANKS = (*(word.lower() for word in BLANKS), "na", "-", "--", "–", "—", ".", "?")


def is_blank(label: Hashable) -> bool:
    """Whether a cell of an outcome, or of any column of numbers or dates, means "missing"."""
    return plain(label) in LOOSE_BLANKS


def sort_key(name: Any) -> tuple[bool, Any, Any]:
    """Order numbers before text, and text whatever its case, with "5%" before "15%"."""
    if not isinstance(name, str):
        return False, name, name
    parts = re.split(r"([0-9]+(?:,[0-9]{3})*(?:\.[0-9]+)?)", name.casefold())
    return True, [float(x.replace(",", "")) if at % 2 else x for at, x in enumerate(parts)], name


def plain(name: Hashable) -> str:
    """What is left of a name once differences of typing are removed."""
    if isinstance(name, float) and name.is_integer():
        name = int(name)
    if isinstance(name, datetime) and name is not pd.NaT and name.time() == time.min:
        name = name.date()
    text = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_]+", " ", text).strip().removesuffix(".")


def as_number(label: Any) -> float | None:
    """The number that a label such as "01", "5%", "$29" or "Yes" stands for, if any."""
    try:
        return float(label)
    except (TypeError, ValueError):
        text = plain(label)
    if found := re.fullmatch(r"[$€£¥]? ?(-?[0-9]+(?:\.[0-9]{1,2})?) ?([$€£¥%]?)", text):
        return round(float(found[1]) / 100, 6) if found[2] == "%" else float(found[1])
    return YES_NO.get(text)


def find_name(name: Hashable, names: Iterable[Hashable], what: str, among: str) -> Hashable:
    """Return the one of ``names`` that ``name`` means."""
    names = list(names)
    if name in names:
        return names[names.index(name)]
    alike = [n for n in names if plain(n).replace(" ", "") == plain(name).replace(" ", "")]
    if len(alike) != 1:
        fault = "could be several of" if alike else "is not among"
        raise ValueError(
            f"{what} {name!r} {fault} the {among}: {listing(alike or names, 50)}. "
            "Use one of those names."
        )
    return alike[0]


def find_column(table: pd.DataFrame, name: Any, role: str, among: str = "columns") -> pd.Series:
    """The column of this name, however it is typed."""
    if not pd.api.types.is_hashable(name):
        raise ValueError(
            f"{role} must be a column's name, not {type(name).__name__}. Put the values in the "
            "table, and name that column."
        )
    return table[find_name(name, table.columns, role, among)]


def find_label(label: Hashable, labels: Iterable[Hashable], what: str, among: str) -> Hashable:
    """As ``find_name``, for a cell's value, where "5%" may have been read as 0.05."""
    labels, number = list(labels), as_number(label)
    equal = [each for each in labels if number is not None and as_number(each) == number]
    return equal[0] if len(equal) == 1 else find_name(label, labels, what, among)


def unify_labels(column: pd.Series, known: Iterable[Hashable] = ()) -> pd.Series:
    """Give labels that differ only in typing one spelling: a known one, or else the commonest."""
    known = list(known)
    if not known and (column.dtype.kind != "O" or column.head(2_000).nunique() > MOST_LABELS):
        return column
    codes, found = pd.factorize(column)
    if not known and len(found) > min(MOST_LABELS, len(column) / 2):
        return column
    labels, as_known = found.tolist(), set(known)
    key = _trimmed if _case_matters(known or labels) else plain
    by_count = np.argsort(-np.bincount(codes[codes >= 0], minlength=len(labels)), kind="stable")
    tidy = [label.strip() if isinstance(label, str) else label for label in labels]
    spelling: dict[str, Hashable] = {}
    for label in known:
        spelling.setdefault(key(label), label)
    strange = any(key(label) not in spelling for label in labels)
    by_number = {as_number(label): label for label in known if strange}
    by_number.pop(None, None)
    for label in (tidy[code] for code in by_count):
        spelling.setdefault(key(label), by_number.get(as_number(label), label))
    unified = [label if label in as_known else spelling[key(label)] for label in labels]
    if unified == labels:
        return column
    values = np.array([*unified, None], dtype=object)[codes]
    merged = pd.Series(values, index=column.index, name=column.name).infer_objects()
    return merged.astype("category") if column.dtype == "category" else merged


def _trimmed(label: Hashable) -> str:
    return label.strip() if isinstance(label, str) else plain(label)


def _case_matters(labels: list[Hashable]) -> bool:
    """Whether these are codes such as "003aB", whose capitals are no accident of typing."""
    words = [label.strip() for label in labels if isinstance(label, str)]
    codes = [word for word in words if " " not in word and re.search("[0-9]", word)]
    mixed = any(re.search("[a-z][0-9]*[A-Z]", code) for code in codes)
    return mixed or len({code.casefold() for code in codes}) > FEW_LABELS
