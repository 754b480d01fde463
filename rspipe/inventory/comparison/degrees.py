"""Coordinates as people type them into a sheet."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

_PART = r"(\d+(?:\.\d*)?)"
_BETWEEN = r"[-:](?= ?\d)| "
_DMS = re.compile(
    rf"([-+]?) ?{_PART} ?(?:(?:[°d]|{_BETWEEN}) ?(?:{_PART} ?(?:(?:'|{_BETWEEN}) ?(?:{_PART} ?(?:\"|''?)?)?)?)?)?",
    re.ASCII,
)
_HEMISPHERE = re.compile("^[东東西]经|^[东東西]經|^[南北][纬緯]|^[nsew]|[nsew]$")
_SIGNS = str.maketrans(
    {
        **dict.fromkeys("º˚度", "°"),
        **dict.fromkeys("\N{PRIME}\N{LEFT SINGLE QUOTATION MARK}\N{RIGHT SINGLE QUOTATION MARK}分", "'"),
        **dict.fromkeys("\N{ACUTE ACCENT}\N{MODIFIER LETTER PRIME}\N{MODIFIER LETTER ACUTE ACCENT}`", "'"),
        **dict.fromkeys("\N{DOUBLE PRIME}\N{MODIFIER LETTER DOUBLE PRIME}“”〞〃秒", '"'),
        **dict.fromkeys("\N{MINUS SIGN}\N{EN DASH}", "-"),
        **dict.fromkeys("\N{ZERO WIDTH SPACE}\N{LEFT-TO-RIGHT MARK}\N{ZERO WIDTH NO-BREAK SPACE}"),
    }
)
_THOUSANDS = re.compile(r"(?<=\d)[ ,.'](?=\d{3}(?:\D|$))")


def to_numbers(cells: Iterable[object], *, are_degrees: bool = True) -> np.ndarray:
    """Numbers, with a decimal point or comma; degrees also as `39°45'10.2"N` or `东经93度1分2秒`. NaN for all else."""
    return np.fromiter((_number(cell, are_degrees) for cell in cells), float)


def _number(cell: object, are_degrees: bool) -> float:
    try:
        return float(cell)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        text = " ".join(unicodedata.normalize("NFKC", str(cell).translate(_SIGNS)).lower().split()).lstrip("'")
    if not are_degrees:
        whole, decimals = re.fullmatch(r"(.*?)(?:[.,](\d+))?", text).groups()  # type: ignore[union-attr]
        if len(decimals or "") == 3 and text[-4] in whole:  # as in 4,400,120
            whole, decimals = text, ""
        whole = _THOUSANDS.sub("", whole)
        return float(f"{whole}.{decimals or 0}") if re.fullmatch(r"-?\d+", whole) else np.nan
    hemisphere = _HEMISPHERE.search(text)
    if not (parts := _DMS.fullmatch(_HEMISPHERE.sub("", text, 1).strip(" :").replace(",", "."))):
        return np.nan
    given = [part for part in parts.groups()[1:] if part]
    degrees, minutes, seconds = (*map(float, given), 0, 0)[:3]
    if minutes >= 60 or seconds > 60 or not all(map(str.isdigit, given[:-1])):  # rounding makes 60 seconds
        return np.nan
    is_negative = parts[1] == "-" or bool(hemisphere and hemisphere[0][0] in "sw西南")
    return (degrees + minutes / 60 + seconds / 3600) * (-1 if is_negative else 1)
