"""The manual's way from an archive of two years to a county's table, on simulated products."""

import shutil
from datetime import UTC, datetime

import cv2
import geopandas
import numpy as np
import pandas as pd
import shapely

import rspipe
from rspipe.core import ground
from rspipe.simulation.product import write_product
from tests.support.dates import west_to_east
from tests.support.inventory import layer
from tests.support.review import data_of
from tests.test_manual import ROOT, commands

CENTRE = np.array([111.3, 41.6])
FEET = ground.moved(CENTRE, np.array([(-200, -220), (-140, 60), (140, -220), (200, 60)]))


def test_from_an_archive_to_a_countys_table(cli, tmp_path, in_this_process):
    for year, which in (2021, [0, 2, 3]), (2022, [0, 1, 2]):
        when = datetime(year, 8, 20, 3, 30, tzinfo=UTC)
        made = write_product(tmp_path / "made", size=1280, time=when, turbines=FEET[which], lookalikes=0, seed=1)
        shutil.make_archive(tmp_path / "archive" / str(year), "gztar", made.folder)
    shutil.copy(made.dem, "dem.tif")
    lon, lat = CENTRE
    halves = [shapely.box(west, lat - 0.003, west + 0.004, lat + 0.003) for west in (lon - 0.004, lon)]
    geopandas.GeoDataFrame({"县名": ["西县", "东县"]}, geometry=halves, crs=4490).to_file("counties.shp")
    pd.DataFrame([*FEET[[0, 2, 3]], CENTRE + 0.1], columns=["经度", "纬度"]).to_csv("register.csv", index=False)

    for words in commands(ROOT / "docs/county.md"):
        if words[0] != "review":  # which serves until it is stopped
            cli(*words)

    inventory = rspipe.read_geopackage("out/detections.gpkg")
    assert west_to_east(inventory.boxes) == ["standing", "new", "standing", "gone"]
    assert set(inventory.boxes["farm"]) == {1}
    table = layer("counties.xlsx", "regions")
    assert table.iloc[:, :5].to_numpy().tolist() == [["西县", 2, 1, 0, 2], ["东县", 1, 0, 1, 2]]
    assert (
        table["seen_share"].tolist() == [each["seen_share"] for each in data_of("counties.html")["regions"]] == [1, 1]
    )
    results = layer("differences.gpkg", "comparison")["result"]
    assert results.value_counts().to_dict() == {"matched": 2, "unregistered": 1, "missing": 1, "unseen": 1}

    def darkest(jpeg):
        grey = cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)
        return np.percentile(grey, 0.5) / np.median(grey)

    empty, beside = (inventory.pictures(inventory.absences[name]) for name in ("picture", "sighting"))
    assert len(empty) == len(beside) == 2
    assert min(map(darkest, empty.values())) > max(map(darkest, beside.values()))  # no shadow
