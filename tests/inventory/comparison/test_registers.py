"""Registers as people and programs save them."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from rspipe.core.crs import LONLAT, transform
from rspipe.core.errors import InputError
from rspipe.inventory.comparison.degrees import to_numbers
from rspipe.inventory.comparison.register import read_register

PLACES = np.array([[93.5125, 39.7575], [93.5225, 39.7675]])
NAMES = ["一号风机", "二号风机"]
CLEAN = "名称,经度,纬度\n一号风机,93.5125,39.7575\n二号风机,93.5225,39.7675\n"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(text, encoding="utf-8", **options):
    Path("a.csv").write_bytes(text.encode(encoding))
    return read_register(Path("a.csv"), **options)


def check(register):
    assert register.lonlat == pytest.approx(PLACES, abs=1e-6)
    assert register.table["名称"].tolist() == NAMES


def points(crs=LONLAT):
    return geopandas.GeoDataFrame({"名称": NAMES}, geometry=shapely.points(PLACES), crs=LONLAT).to_crs(crs)


def write_sheet(path, name, rows):
    """GDAL puts the columns' names in the first row, where they stand for a title."""
    table = pd.DataFrame(rows).rename(columns=lambda number: " " * number or "风电机组台账")
    pyogrio.write_dataframe(table, path, layer=name, append=Path(path).exists())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_text_as_excel_and_notepad_save_it(encoding, delimiter):
    text = CLEAN.replace(",", delimiter).replace(".", "," if delimiter == ";" else ".")
    check(read(text.replace("\n", "\r\n"), encoding))


def test_a_western_code_page():
    assert read("Name;Lon;Lat\nMühle Süd;9,125;52,75\n", "cp1252").table["Name"].tolist() == ["Mühle Süd"]


@pytest.mark.parametrize(
    "header",
    [
        "名称,xlong,ylat",
        "名称, Longitude (WGS84), Latitude (WGS84)",
        "名称,X,Y",
        "名称,LON_DD,LAT_DD",
        '名称,"经 度\n(°)","纬 度\n(°)"',
        "名称,东经,北纬",
        "某县风电机组经度、纬度一览表,,\n填报单位: 某局,,\n,,\n名称,经度,纬度",
        "名称,坐标,\n,经度,纬度",
        "sep=,\n名称,lng,lat",
    ],
)
def test_headers(header):
    check(read(CLEAN.replace("名称,经度,纬度", header)))


def test_a_header_that_is_repeated_for_each_page_loses_no_row():
    assert read("x,y\n500000,4400000\nx,y\n500100,4400000\n", crs="EPSG:32646").rows.tolist() == [2, 4]


def test_the_order_of_the_columns_and_a_web_map_s_copy_do_not_matter():
    header = "经度(GCJ-02),纬度(GCJ-02),经纬度,名称,纬度,经度\n"
    check(read(header + "".join(f"1,2,3,{name},{lat},{lon}\n" for name, (lon, lat) in zip(NAMES, PLACES, strict=True))))


@pytest.mark.parametrize(
    "header", ["名称,经度,,,纬度,,\n,度,分,秒,度,分,秒", "名称,lon_d,lon_m,lon_s,lat_d,lat_m,lat_s"]
)
def test_degrees_minutes_and_seconds_in_columns_of_their_own(header):
    check(read(f"{header}\n一号风机,93,30,45.0,39,45,27\n二号风机,93,31,21,39,46,3\n"))


def test_rows_without_a_position_are_named_and_the_others_keep_their_numbers(caplog):
    register = read(CLEAN.replace("\n二", "\n\n,,\n待建,0,0\n二") + "合计,187,79.5\n注: 坐标为CGCS2000\n")
    check(register)
    assert register.rows.tolist() == [2, 6]
    assert "without a position: row 5, 8" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "93°30'45\"", "93° 30\u2032 45\u2033 E", "E93°30\u201945”", "93º30'45''", "东经93度30分45秒",
        "93 30 45", "93:30:45.00", "93-30-45", "93°30.75'", "93d30'45\"E", "93,5125°", "\uff19\uff13.5125",
        "'93.5125", "93.5125\u00a0E", "93°30'45,0\"",
    ],
)  # fmt: skip
def test_spellings_of_degrees(text):
    assert to_numbers([text]) == pytest.approx(93.5125)


def test_west_and_south_are_negative_and_nonsense_is_no_number():
    assert to_numbers(["0°30'W", "-0°30'", "S 0 30 0", "\u22120.5", "南纬0.5"]) == pytest.approx([-0.5] * 5)
    assert np.isnan(to_numbers(["93°61'", "93.5°30'", "93.51.25", "", None, "#N/A", "93-94", "93.5-"])).all()


@pytest.mark.parametrize("text", ["4400120.5", "4400120,5", "4,400,120.5", "4.400.120,5", "4 400 120,500"])
def test_spellings_of_metres(text):
    assert to_numbers([text, "4,400,120"], are_degrees=False).tolist() == [4400120.5, 4400120]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("三号,93.5x,39.7", "row 4: 经度 is '93.5x', which is no coordinate"),
        ("三号,93.5,", "row 4: 纬度 is ''"),
        ("三号,39.7,93.5", "row 4 has the latitude 93.5: longitude and latitude are swapped"),
        ("三号,935125,39.7", "row 4: 935125 and 39.7 are not degrees; correct"),
        ("三号,93,51,39,75", "row 4 has more cells than the header"),
        ('"三号,93.5,39.7\n四号,93.6,39.7', "row 4 runs on into the next"),
    ],
)
def test_a_wrong_row_is_named(row, cause):
    with pytest.raises(InputError, match=cause):
        read(f"{CLEAN}{row}\n")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"name,place\na,b\n", "no columns of positions"),
        ("a.csv", b"", "no columns of positions"),
        ("a.csv", b"lon,lat\n", "has no rows"),
        ("a.csv", bytes(range(256)), "is not text"),
        ("a.xlsx", b"lon,lat\n", "is no workbook"),
        ("a.shp", b"", "cannot be read as a register"),
    ],
)
def test_what_is_no_register(name, content, cause):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_register(Path(name))


@pytest.mark.parametrize("crs", ["EPSG:4519", "EPSG:4540"])
@pytest.mark.parametrize("order", [1, -1], ids=["gis", "surveyor"])
def test_metres_need_their_crs_and_x_may_be_north(crs, order):
    x, y = transform(PLACES, LONLAT, crs).T[::order]
    text = pd.DataFrame({"名称": NAMES, "X": x, "Y": y}).to_csv(index=False) + "待建,0,0\n"
    check(read(text, crs=crs))
    with pytest.raises(InputError, match="--register-crs"):
        read(text)


@pytest.mark.parametrize("name", ["a.xlsx", "a.ods"])
def test_a_workbook_s_sheet_of_positions_is_found_and_several_need_a_choice(name):
    rows = [line.split(",") for line in CLEAN.split()]
    write_sheet(name, "说明", [["填报单位", "某局"]])
    write_sheet(name, "一期", rows)
    check(read_register(Path(name)))
    write_sheet(name, "二期", rows[:2])
    with pytest.raises(InputError, match="一期, 二期; give --layer NAME"):
        read_register(Path(name))
    check(read_register(Path(name), layers=["一期"]))
    assert read_register(Path(name), layers=["all"]).table["register_layer"].tolist() == ["一期", "一期", "二期"]


def test_text_stays_text_and_a_workbook_s_numbers_stay_numbers():
    table = pd.DataFrame({"code": ["007", "=1+1"], "kW": [2000, 1500], "lon": PLACES[:, 0], "lat": PLACES[:, 1]})
    pyogrio.write_dataframe(table, "a.xlsx")
    assert read_register(Path("a.xlsx")).table.to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize(("name", "crs"), [("a.shp", 4519), ("a.gpkg", 32646), ("a.geojson", 4490), ("a.kml", 4326)])
def test_vector_files(name, crs):
    points(crs).to_file(name)
    check(read_register(Path(name)))


def test_qgis_s_csv_with_shapes_as_wkt():
    points().to_file("a.csv", GEOMETRY="AS_WKT")
    check(read_register(Path("a.csv")))


def test_a_shapefile_that_lost_its_sidecars():
    points(4519).to_file("a.shp", encoding="GBK")
    Path("a.prj").unlink()
    check(read_register(Path("a.shp"), "EPSG:4519"))
    Path("a.cpg").unlink()
    with pytest.raises(InputError, match=r"put a \.cpg beside it"):
        read_register(Path("a.shp"), "EPSG:4519")


def test_a_small_shape_is_a_turbine_and_so_is_each_of_several_points():
    table = points(32646)
    first, second = table.geometry
    blade = shapely.LineString([(second.x - 50, second.y), (second.x + 50, second.y)])
    table.set_geometry([first.buffer(20), blade], crs=32646).to_file("a.gpkg")
    check(read_register(Path("a.gpkg")))
    table.set_geometry([None, shapely.MultiPoint([first, second])], crs=32646).to_file("a.gpkg")
    assert read_register(Path("a.gpkg")).lonlat == pytest.approx(PLACES)
    table.set_geometry([first, shapely.LineString([first, second])], crs=32646).to_file("a.gpkg")
    with pytest.raises(InputError, match="row 2 is a LineString 1110 m across, so not one turbine"):
        read_register(Path("a.gpkg"))


def test_few_decimals_count_as_an_error():
    rows = "".join(f"93.5{n}3,39.7{n}7\n" for n in range(5))
    assert read("lon,lat\n" + rows).error_m == pytest.approx(79, abs=1)
    assert not read("lon,lat\n" + rows.replace("7\n", "71\n")).error_m.any()
