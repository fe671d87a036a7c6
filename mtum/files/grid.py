"""From a file to a grid of text cells, indexed by row number. A short row ends in NA."""

import csv
import gzip
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import mode
from typing import Any

import pandas as pd
import pyarrow as pa
from bs4 import UnicodeDammit
from pyarrow import csv as arrow
from python_calamine import CalamineError, CalamineWorkbook

from mtum.inputs.columns import listing
from mtum.inputs.names import find_name
from mtum.inputs.numbers import NUMERIC
from mtum.inputs.text import TEXT

MAX_BYTES = 2**30
# A comma comes late: in a tie, it is more likely a decimal mark than the separator.
_SEPARATORS = "\t;|,"
_QUOTES = "Look for an unclosed quote, and close it or remove it."


def read_delimited(path: Path, encoding: str | None) -> tuple[pd.DataFrame, str]:
    """Return the grid of a text file, and its separator."""
    content = _read_utf8(path, encoding) or b"\n"
    top, quoted = content[:1_000_000].decode(errors="ignore").splitlines()[:200], b'"' in content
    try:
        spaced = _is_spaced(top)
        marks = " " if spaced else _SEPARATORS
        shapes = [(mark, len(row)) for mark in marks for row in _split(top, mark) if len(row) > 1]
        mark, width = mode(shapes or [(",", 1)])
        if spaced or (quoted and f'{mark} "'.encode() in content):
            # Arrow reads neither runs of spaces nor a space before a quote.
            lines, tidy = io.StringIO(content.decode(), None), io.StringIO()
            csv.writer(tidy, delimiter=mark).writerows(_split(lines, mark))
            content = tidy.getvalue().encode()
        grid = _parse(content, mark, width, quoted)
    except (csv.Error, pa.ArrowInvalid) as error:
        raise ValueError(f"{path.name} is not a regular table ({error}). {_QUOTES}") from None
    for at, column in grid.items() if quoted and width > 1 else ():
        for row, cell in column[column.str.contains("[\r\n]", na=False)].items():
            cell = cell if f"{mark} " in top[0] else cell.replace(f"{mark} ", " ")
            parts = (mark * at + cell + mark * (width - 1 - at)).splitlines()
            if sum(part.count(mark) >= width - 1 for part in parts) > max(1, len(parts) / 2):
                raise ValueError(f"Row {row} of {path.name} swallows the rows below. {_QUOTES}")
    return grid, mark


def read_sheet(path: Path, sheet: str | None, decimal: str) -> pd.DataFrame:
    """Return the grid of the named sheet, or of the only sheet that holds a table."""
    merges = path.suffix.lower() != ".ods"
    try:
        book = CalamineWorkbook.from_object(io.BytesIO(_read_bytes(path)))
        sheets = {x: book.get_sheet_by_name(x, load_merged_cells=merges) for x in book.sheet_names}
    except CalamineError as error:
        raise ValueError(
            f"{path.name} cannot be opened ({error}). Save it again as .xlsx, with no password."
        ) from None
    tables = [name for name, found in sheets.items() if min(found.height, found.width) > 1]
    if sheet is None and len(tables) > 1:
        raise ValueError(f"{path.name} has tables on {listing(tables)}. Choose with sheet=.")
    found = sheets[str(find_name(sheet or [*tables, *sheets][0], sheets, "sheet", "sheets"))]
    rows = [[_written(cell, decimal) for cell in row] for row in found.to_python(False)]
    grid = pd.DataFrame(rows, dtype=object)
    for (top, left), (bottom, _) in found.merged_cell_ranges if merges else ():
        if top < len(grid) and left < grid.shape[1]:
            grid.iloc[top : bottom + 1, left] = grid.iat[top, left]
    return grid.astype(TEXT).set_axis(range(1, len(grid) + 1))


def _written(cell: Any, decimal: str) -> str:
    """A typed cell in a spelling with one reading: 1.021 is 1.0210, which is no thousand."""
    if not isinstance(cell, float):
        return str(cell)
    text = str(int(cell)) if cell.is_integer() and abs(cell) < 1e15 else repr(cell)
    return (text + "0" * (text[-4:-3] == ".")).replace(".", decimal)


def _read_bytes(path: Path) -> bytes:
    if path.stat().st_size <= MAX_BYTES:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            if len(content := file.read(MAX_BYTES + 1)) <= MAX_BYTES:
                return content
    raise ValueError(f"{path.name} holds more than 1 GB. Save it as Parquet, which has no limit.")


def _read_utf8(path: Path, encoding: str | None) -> bytes:
    content = _read_bytes(path)
    if encoding or not content:
        return content.decode(encoding or "utf-8").encode()
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text, used = decoded.unicode_markup or "", decoded.original_encoding or ""
    remedy = "pass encoding= (such as 'cp1250' or 'shift_jis'), or save it as CSV UTF-8"
    garbled = decoded.contains_replacement_characters or text[:1_000].count("\0") > 5
    if garbled or not used.startswith(("utf", "windows-1252")):
        raise ValueError(f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252: {remedy}.")
    if used == "windows-1252" and (word := re.search(r"\w{0,20}[^\0-~][^\r\n\t,;|]{0,20}", text)):
        message = f"{path.name} is read as Windows-1252. If {word[0]!r} looks wrong, {remedy}."
        warnings.warn(message, stacklevel=4)
    return content if used == "utf-8" else text.encode()


def _is_spaced(lines: list[str]) -> bool:
    """Whether spaces separate the cells, and not just the words of a single column."""
    if " " not in lines[0] or re.search("[\t;|]|[^0-9],|,[^0-9]", "\n".join(lines)):
        return False
    lines = [line.strip() for line in lines if line.strip()]
    if sum(bool(re.search('  |" | "', line)) for line in lines) > len(lines) / 2:
        return True
    rows = [line.split() for line in lines]
    width = mode(map(len, rows or [[]]))
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    # Words between single spaces could be names. Only numbers under a heading show a table.
    numbers = ([bool(re.fullmatch(NUMERIC, cell)) for cell in cells] for cells in columns)
    return any(not first and sum(rest) > len(rest) / 2 for first, *rest in numbers)


def _split(lines: Iterable[str], mark: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=mark, skipinitialspace=True)


def _parse(content: bytes, mark: str, width: int, quoted: bool) -> pd.DataFrame:
    """Arrow splits the rows of the usual width, and hands over the others."""
    others: dict[int, str] = {}
    names = [str(at) for at in range(width)]
    table = arrow.read_csv(
        pa.BufferReader(content),
        arrow.ReadOptions(column_names=names, use_threads=False),
        arrow.ParseOptions(
            delimiter=mark,
            newlines_in_values=quoted,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: others.update({row.number: row.text}) or "skip",
        ),
        arrow.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    grid = table.to_pandas(types_mapper=lambda _: pd.StringDtype("pyarrow"))
    rows = pd.RangeIndex(1, len(grid) + len(others) + 1).difference(list(others))
    ragged = pd.DataFrame([next(_split([row], mark)) for row in others.values()], list(others))
    grid = grid.set_axis(rows).set_axis(range(width), axis=1)
    return pd.concat([grid, ragged.astype(TEXT)]).sort_index() if others else grid
