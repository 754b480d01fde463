"""Tables for a spreadsheet: a row for each object, with its shape as WKT."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pyogrio
import shapely
from geopandas import GeoDataFrame

from rspipe.core.errors import OutputError
from rspipe.inventory.schema import folded, set_aside
from rspipe.io.output import writing

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_EXCEL_ROWS, _EXCEL_LARGEST = 2**20 - 1, 10**15  # it keeps 15 digits of a number


def write_csv(boxes: GeoDataFrame, path: Path, layer: str) -> None:
    """Text that a spreadsheet would run as a formula gets a leading '."""
    table = _flat(boxes)
    for name in table.select_dtypes(["object", "str", "string"]):
        formulas = [value for value in table[name].unique() if _is_formula(value)]
        table[name] = table[name].replace({text: f"'{text}" for text in formulas})
    text = table.rename(columns=lambda name: f"'{name}" if _is_formula(name) else name).to_csv(index=False)
    with writing(path) as draft:
        # Excel garbles Chinese in UTF-8 without a byte order mark.
        draft.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def write_excel(boxes: GeoDataFrame, path: Path, layer: str, regions: pd.DataFrame | None = None) -> None:
    """Text is stored as text, so none of it is a formula. So are whole numbers that Excel would round.

    The table of `regions` is a second sheet.
    """
    if len(boxes) > _EXCEL_ROWS:
        raise OutputError(path, f"a sheet holds {_EXCEL_ROWS:,} rows, not {len(boxes):,}; write a .csv instead")
    table = _flat(boxes)
    long = [name for name in table.select_dtypes("integer") if (table[name].abs() >= _EXCEL_LARGEST).any()]
    with writing(path) as draft, tempfile.TemporaryDirectory() as folder:  # GDAL would misread some paths
        book = Path(folder, "book.xlsx")
        pyogrio.write_dataframe(table.astype(dict.fromkeys(long, "string")), book, layer)
        if regions is not None:
            pyogrio.write_dataframe(regions, book, "regions", append=True)
        shutil.copyfile(book, draft)


def _flat(boxes: GeoDataFrame) -> pd.DataFrame:
    taken = set(map(folded, boxes))
    boxes = boxes.rename(columns={name: set_aside(name, taken) for name in boxes if folded(name) == "wkt"})
    return pd.DataFrame(boxes.drop(columns="geometry")).assign(WKT=shapely.to_wkt(boxes.geometry.to_numpy(), 8))


def _is_formula(value: object) -> bool:
    return isinstance(value, str) and value.startswith(_FORMULA_STARTS)
