"""A large inventory against a register with known differences.

python -m benchmarks.compare [TURBINES] [--inputs FOLDER]

Farms of 50 stand in rows, 400 m apart, or 40 m apart in every tenth farm. Each scene has four farms and lies off by
its own error, which it states as 30 m. The register lies 25 m off, and each row 3 m more. It lacks one turbine in
twenty, and has as many that do not stand.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import shapely

import rspipe
from benchmarks import support
from rspipe.core.crs import LONLAT, transform
from rspipe.inventory.merge import merge
from tests.support.inventory import ORIGIN, scene, turbines

REGISTERS = ("register.csv", "register.xlsx", "register.shp", "typed.csv")

_FARM = np.mgrid[:2, :25].reshape(2, -1).T[:, ::-1] - [12, 0]
_FARMS_AT = np.array([[0, -4500], [0, -1500], [0, 1500], [0, 4500]])


def registered(folder: Path, count: int) -> None:
    """`inventory.gpkg` and each of `REGISTERS`, with `count` rows. `true_id` is that of a row's turbine, or 0."""
    rng, results, places = np.random.default_rng(0), [], []
    for number in range(count // 190):
        centre = ORIGIN + 15_000 * np.array([number % 25 - 12, number // 25])
        spacings_m = np.where((4 * number + np.arange(4)) % 10, 400, 40)[:, None, None]
        feet = (centre + _FARMS_AT[:, None] + spacings_m * (_FARM * [1, 2] + rng.normal(0, 0.1, (4, 50, 2)))).reshape(
            -1, 2
        )
        unbuilt, unlisted = rng.permutation(len(feet))[:20].reshape(2, -1)
        image = scene(f"scene-{number:04}", origin=centre, side_m=7000)
        found = turbines(np.delete(feet + rng.normal(0, 14, 2) + rng.normal(0, 1, feet.shape), unbuilt, 0), image=image)
        names = number * len(feet) + np.arange(len(feet))
        found = replace(found, boxes=found.boxes.assign(image_col=np.delete(names, unbuilt).astype(float)))
        results.append(found.with_coverage(image.footprint, proves_absence=True))
        lon, lat = transform(feet + np.array([20, 15]) + rng.normal(0, 3 / np.sqrt(2), feet.shape), 32646, LONLAT).T
        places.append(
            pd.DataFrame({"true_id": names, "owner": "风电公司", "kW": 2000, "lon": lon, "lat": lat}).drop(unlisted)
        )
    written = rspipe.write_geopackage(merge(results), folder / "inventory.gpkg").boxes
    table = pd.concat(places, ignore_index=True).round(6)
    table["true_id"] = table["true_id"].map(written.set_index("image_col")["id"]).fillna(0).astype(int)
    table.to_csv(folder / "register.csv", index=False)
    pyogrio.write_dataframe(table, folder / "register.xlsx")
    points = shapely.points(table[["lon", "lat"]].to_numpy())
    geopandas.GeoDataFrame(table.iloc[:, :3], geometry=points, crs=LONLAT).to_crs(4540).to_file(folder / "register.shp")
    typed = table.assign(lon=table["lon"].map(_typed), lat=table["lat"].map(_typed))
    typed.rename(columns={"lon": "经度", "lat": "纬度"}).to_csv(folder / "typed.csv", index=False, encoding="gbk")


def _typed(degrees: float) -> str:
    minutes, seconds = divmod(round(degrees * 3600, 2), 60)
    return f"{minutes // 60:.0f}°{minutes % 60:02.0f}\N{PRIME}{seconds:05.2f}\N{DOUBLE PRIME}"


def wrong_rows(table: pd.DataFrame) -> int:
    """Pairs of two different turbines, and rows that are left alone though their turbine stands."""
    listed = table[table["result"] != "unregistered"]
    return int((listed["id"].fillna(0) != listed["true_id"].astype(int)).sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turbines", nargs="?", type=int, default=100_130)
    parser.add_argument("--inputs", type=Path, help="a folder that keeps the inputs for the next time")
    options = parser.parse_args()
    with support.scratch() as scratch:
        folder = support.made(options.inputs or scratch, registered, options.turbines)
        support.print_row("Register", "Cost", "Result", "Wrong rows", header=True)
        for name in REGISTERS:
            output = scratch / f"{name}.gpkg"
            cost = support.rspipe("compare", folder / "inventory.gpkg", folder / name, "-o", output, "-q")
            table = pyogrio.read_dataframe(output, "comparison", read_geometry=False)
            counts = ", ".join(f"{count:,} {result}" for result, count in table["result"].value_counts().items())
            support.print_row(name, cost, counts, wrong_rows(table))


if __name__ == "__main__":
    main()
