"""Find the table in a grid of cells. A row is dropped only if it cannot be a record."""

import numpy as np
import pandas as pd
import pyarrow as pa

from mtum.inputs.columns import listing
from mtum.inputs.numbers import NUMERIC

_SAMPLE_ROWS = 200
_TOTAL = "(?i:(?:grand |sub-?)?(?:totals?|totale|totaal|summe|gesamt)(?: rows)?:?)"
_SENTENCE = "[A-Za-z][ :]| [A-Za-z]"


def cut_table(
    raw: pd.DataFrame, header_row: int | None, file: str
) -> tuple[pd.DataFrame, dict[int, str]]:
    """Return the records as text under their column names, and the other rows by number."""
    grid = empty = pd.DataFrame({at: _strip(cells) for at, cells in raw.items()}, copy=False)
    for at in grid:
        empty = empty[empty[at].isin(["", "-", "```"])]
    grid = _without(grid, empty.index)
    if len(grid) < 2:
        raise ValueError(f"{file} has no rows of data. It needs a header and at least one row.")
    if header_row is None:
        header_row = _find_header(grid.head(_SAMPLE_ROWS), file)
    elif header_row not in grid.index:
        raise ValueError(f"Row {header_row} of {file} is empty. Count header_row from 1.")
    header, body = grid.loc[header_row], grid.loc[header_row + 1 :]
    used = [at for at in grid if header[at] or body[at].ne("").any()]
    header, body = header[used], body[used]
    # Files joined end to end repeat their header.
    again = body[body[header.ne("").idxmax()] == header[header != ""].iloc[0]]
    body = _without(body, again.index[again.eq(header).all(axis=1)].union(_footer(body)))
    body = _without(body, _summaries(body, file))
    if body.empty:
        raise ValueError(f"{file} has no rows of data under its header in row {header_row}.")
    if header.iloc[-1] == "" and (long := body.iloc[:, -1] != "").any():
        raise ValueError(
            f"Row {long.idxmax()} of {file} has more cells than the header in row {header_row}. "
            "Put quotes round cells that hold the separator, name that column, or set header_row=."
        )
    _refuse_shifts(raw.loc[header_row + 1 :, used], body.index, file)
    names = pd.Index([" ".join(name.split()) or f"column {at + 1}" for at, name in header.items()])
    if names.has_duplicates:
        raise ValueError(
            f"Row {header_row} of {file} names {listing(names[names.duplicated()].unique())} "
            "more than once. Rename those columns, or set header_row= if that is not the header."
        )
    skipped = grid.loc[grid.index.difference(body.index).drop(header_row)].T.to_dict("list")
    listed = {row: " | ".join(filter(None, cells)) for row, cells in skipped.items()}
    return body.set_axis(names, axis=1), listed


def _strip(cells: pd.Series) -> pd.Series:
    # Stripping copies the column, and its bytes show at a glance if it is ASCII with no space.
    chunks = (np.frombuffer(part.buffers()[2], np.int8) for part in pa.chunked_array(cells).chunks)
    spaceless = all(chunk.min(initial=127) > ord(" ") for chunk in chunks)
    return cells if spaceless and not cells.hasnans else cells.fillna("").str.strip()


def _without(grid: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    return grid[~grid.index.isin(rows)] if len(rows) else grid


def _shapes(cells: pd.Series) -> pd.Series:
    """Cells with every digit made a 9, so that one ID or amount resembles the next."""
    return cells.str.replace("[0-9]", "9", regex=True)


def _find_header(top: pd.DataFrame, file: str) -> int:
    top = top.astype(object).drop_duplicates()
    filled = top.ne("").sum(axis=1)
    numbers = top.apply(lambda cells: cells.str.fullmatch(NUMERIC)).sum(axis=1)
    alike = top.apply(lambda cells: _shapes(cells).duplicated(keep="last") & cells.ne(""))
    # pandas leaves the first name blank, over its index.
    distinct = top.where(top.ne("") | (top.columns == 0)).nunique(axis=1)
    rows = [*top.index[filled > filled.quantile(0.75, interpolation="higher") / 2]]
    # Export details and group headings are narrower than the header that follows them.
    while len(rows) > 2 and distinct[rows[1]] > distinct[rows[0]]:
        if numbers[rows[1]] or alike.loc[rows[1]].mean() >= 0.5:
            break
        rows.pop(0)
    numeric = len(rows) > 1 and numbers[rows[0]] >= max(1, numbers[rows[1]])
    if numeric or alike.loc[rows[0]].mean() > 0.5:
        raise ValueError(
            f"Row {rows[0]} of {file} looks like data, and no header was found above it. "
            "Add a row of column names, or set header_row=."
        )
    return int(rows[0])


def _footer(body: pd.DataFrame) -> pd.Index:
    """Closing lines such as "Exported by CRM": a lone sentence where no record has one."""
    tail = body.tail(_SAMPLE_ROWS)
    lone, sentence = tail.ne("").sum(axis=1) == 1, tail.iloc[:, 0].str.contains(_SENTENCE)
    notes = lone & sentence & (not sentence[~lone].any() and not lone.all())
    return tail.index[notes[::-1].astype(bool).cummin()[::-1]]


def _summaries(body: pd.DataFrame, file: str) -> pd.Index:
    """Rows that start with a word like "Total", and do not look like the records."""
    first = body.iloc[:, 0]
    words = first if first.ne("").all() else first.mask(first == "", body.iloc[:, :2].iloc[:, -1])
    found = words.str.fullmatch(f"(?i:{_TOTAL}|(?:sum|average|mean):?)")
    if not found.any() or found.all():
        return body.index[:0]
    rows, records, words = body[found], body[~found].tail(10_000), words[found]
    gap = (rows.eq("") & records.ne("").all()).any(axis=1)
    labels = {at: {x for x in cells if x[:1].isalpha()} for at, cells in records.items()}
    strange = ~rows.isin(labels).any(axis=1)
    shapes = {at: {"", *_shapes(cells)} for at, cells in records.items()}
    numbers = rows.apply(lambda cells: _shapes(cells.where(cells.str.fullmatch(NUMERIC), "")))
    outsize, total = ~numbers.isin(shapes).all(axis=1), words.str.fullmatch(_TOTAL)
    among_ids = (first[found] != "") & records.iloc[:, 0].str.contains("[0-9]").all()
    once = ~words.duplicated(keep=False)
    # A word that recurs may be a label, as "Total" is of a plan, unless it stands among IDs.
    out_of_place = among_ids | (once & total)
    summary = strange & ((gap & (once | total)) | (outsize & out_of_place))
    if (unclear := ((once & strange) | ((gap | outsize) & out_of_place)) & ~summary).any():
        raise ValueError(
            f"Row {unclear.idxmax()} of {file} starts with {words[unclear].iloc[0]!r}, and may be "
            "a record or a summary. Delete the row if it is a summary, or reword that cell."
        )
    return rows.index[summary]


def _refuse_shifts(raw: pd.DataFrame, records: pd.Index, file: str) -> None:
    """A short row is fine if it only leaves off blanks, and not if its cells have moved left."""
    if not (ends := raw.iloc[:, -1].isna()).any():
        return
    short, full = raw.loc[records.intersection(raw.index[ends])], raw.loc[raw.index[~ends][:10_000]]
    habit = len(short) >= max(5, len(records) / 100)
    for length, rows in short.groupby(short.count(axis=1)) if len(full) > 1 else ():
        last = _shapes(rows.iloc[:, length - 1])
        here, later = (last.isin(set(_shapes(full.iloc[:, at]))) for at in (length - 1, -1))
        if (moved := later & ~here if habit else later | ~here).any():
            raise ValueError(
                f"Row {moved.idxmax()} of {file} has {length} of {raw.shape[1]} cells, and nothing "
                "shows which is absent. Add a separator for each blank cell, or delete the row."
            )
