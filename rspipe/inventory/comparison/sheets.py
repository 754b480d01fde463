"""The tables in a workbook or a text file, below whatever titles they have."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

from rspipe.core.errors import InputError
from rspipe.inventory.comparison.headings import is_split, position_columns

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".et")
TEXTS = (".csv", ".tsv", ".txt")

_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]
_TOTALS = ("Total", "TOTAL", "total", "Sum", "合计", "总计", "小计")
_MOST_TITLE_ROWS = 30
_MOST_MB = 500

Rows = Sequence[Sequence[Any]]


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Each visible sheet that has columns of positions, by name. Rows have the numbers that a spreadsheet shows."""
    if path.stat().st_size > _MOST_MB * 2**20:
        raise InputError(path, f"is over {_MOST_MB} MB, the limit for a register; is it the right file?")
    sheets = _workbook(path) if path.suffix.lower() in WORKBOOKS else {path.stem: _text(path)}
    headers = {name: _header(rows) for name, rows in sheets.items()}
    return {name: _table(sheets[name], header) for name, header in headers.items() if header is not None}


def _workbook(path: Path) -> dict[str, Rows]:
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
            return {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    except PasswordError as error:
        raise InputError(path, "has a password; save a copy without") from error
    except CalamineError as error:
        raise InputError(path, "is damaged, has a password, or is no workbook; save it again as .xlsx") from error


def _text(path: Path) -> Rows:
    """Split by the first delimiter that leaves a header."""
    decoded = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(path, "is not text in UTF-8, UTF-16, GBK or Windows-1252; save it again as UTF-8")
    for delimiter in ",;\t|\N{FULLWIDTH COMMA} ":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [row for _, row in zip(range(_MOST_TITLE_ROWS), reader, strict=False)]
            if (header := _header(rows)) is not None:
                return _aligned(path, [*rows, *reader], header, delimiter)
        except csv.Error as error:
            raise InputError(path, f"line {reader.line_num} cannot be read; is a quotation mark left open?") from error
    return []


def _aligned(path: Path, rows: Rows, header: int, delimiter: str) -> Rows:
    """As wide as the header. Refuse a row whose cells have slipped, or that has swallowed the next ones."""
    width = len(rows[header])
    for number, row in enumerate(rows[header:], header + 1):
        if any(map(str.strip, row[width:])):
            raise InputError(path, f"row {number} has more cells than the header; quote any that holds {delimiter!r}")
        if "\n" in "".join(row) and any("\n" in cell and cell.count(delimiter) >= 2 * width - 3 for cell in row):
            raise InputError(path, f"row {number} runs on into the next; close its quotation mark")
    return [row if len(row) == width else [*row, *[""] * width][:width] for row in rows]


def _header(rows: Rows) -> int | None:
    """The last row that names positions above the first that has any, since a title may name them too."""
    found, columns = None, None
    for number, row in enumerate(rows[:_MOST_TITLE_ROWS]):
        if named := position_columns(row):
            found, columns = number, named
        elif columns and any(re.search(r"\d", str(cell)) for n, cell in enumerate(row) if n in columns):
            break
        elif "WKT" in row:
            return number
    return found


def _table(rows: Rows, header: int) -> pd.DataFrame:
    """A header may have two rows, with cells that are merged across them. Totals are no turbines."""
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object)
    names, body = cells.iloc[header].tolist(), cells.iloc[header + 1 :]
    if len(body) and any(is_split(body.iloc[0, n : n + 2].tolist()) for n in range(len(names))):
        names, body = [name or below for name, below in zip(names, body.iloc[0], strict=True)], body.iloc[1:]
    elif header:
        names = [name or above for name, above in zip(names, cells.iloc[header - 1], strict=True)]
    names = [" ".join(str(name).split()) for name in names]
    body = body[~body.iloc[:, :2].isin(_TOTALS).any(axis=1)]
    filled = (body != "").to_numpy(bool)
    return body.set_axis(names, axis=1).loc[filled.any(axis=1), filled.any(axis=0) | [name != "" for name in names]]
