"""Coordinates as people type them into a sheet."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd

_SIGNS = {
    "°": "º˚度",
    "'": "\N{PRIME}\N{ACUTE ACCENT}\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}\u02b9\u02ca`分",
    '"': "\N{DOUBLE PRIME}\N{MODIFIER LETTER DOUBLE PRIME}“”〞〃秒",
    "-": "\N{MINUS SIGN}\N{EN DASH}",
    "": "\N{ZERO WIDTH SPACE}\N{LEFT-TO-RIGHT MARK}\N{ZERO WIDTH NO-BREAK SPACE}",
}
"""What is typed for each."""

_PART, _BETWEEN = r"(\d+(?:\.\d*)?)", r"[-:](?= ?\d)| "
_SECONDS = rf"""{_PART} ?(?:"|''?)?"""
_MINUTES = rf"{_PART} ?(?:(?:'|{_BETWEEN}) ?(?:{_SECONDS})?)?"
_ANGLE = rf"{_PART} ?(?:(?:[°d]|{_BETWEEN}) ?(?:{_MINUTES})?)?"
_LINE = re.compile(
    rf"^(?:([-+nsew]|[东東西][经經]|[南北][纬緯])?[ :]*{_ANGLE} ?([nsew])?|.*)$", re.ASCII | re.MULTILINE
)
_NEGATIVE = ("-", "s", "w", "西经", "西經", "南纬", "南緯")
_THOUSANDS = re.compile(r"(?<=\d)[ ,.'](?=\d{3}(?:\D|$))")


def to_numbers(cells: Sequence[object], *, are_degrees: bool = True) -> np.ndarray:
    """Numbers, with a decimal point or comma; degrees also as `39°45'10.2"N` or `东经93度1分2秒`. NaN for all else."""
    column = pd.Series(cells, dtype=object)
    numbers = pd.to_numeric(column, errors="coerce").to_numpy(float, copy=True)
    if (is_typed := np.isnan(numbers)).any():
        # One line for each cell, since working on one long text is several times as fast.
        text = "\n".join(" ".join(str(cell).split()).lstrip("'") for cell in column[is_typed])
        for sign, spellings in _SIGNS.items():
            for spelling in spellings:
                text = text.replace(spelling, sign)
        text = unicodedata.normalize("NFKC", text).lower()
        numbers[is_typed] = _degrees(text) if are_degrees else list(map(_metres, text.split("\n")))
    return numbers


def _degrees(lines: str) -> np.ndarray:
    before, *texts, after = np.array(_LINE.findall(lines.replace(",", ".")), object).T
    parts = np.where(np.array(texts) == "", "nan", texts).astype(float)
    degrees, (minutes, seconds) = parts[0], np.nan_to_num(parts[1:])
    is_wrong = (minutes >= 60) | (seconds > 60)  # rounding makes 60 seconds
    is_wrong |= ((parts[:2] % 1 > 0) & np.isfinite(parts[1:])).any(axis=0)  # only the last part may have decimals
    signs = np.where(np.isin(before, _NEGATIVE) | np.isin(after, _NEGATIVE), -1, 1)
    return np.where(is_wrong, np.nan, signs * (degrees + minutes / 60 + seconds / 3600))


def _metres(text: str) -> float:
    whole, decimals = re.fullmatch(r"(.*?)(?:[.,](\d+))?", text).groups()  # type: ignore[union-attr]
    if len(decimals or "") == 3 and text[-4] in whole:  # as in 4,400,120
        whole, decimals = text, ""
    whole = _THOUSANDS.sub("", whole)
    return float(f"{whole}.{decimals or 0}") if re.fullmatch(r"-?\d+", whole) else np.nan
