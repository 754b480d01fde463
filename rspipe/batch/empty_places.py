"""A picture of each place before its turbine was built, or after it was removed.

When a scene is searched, nobody knows yet which of its empty places will matter. So once a merge has found a change,
the scene's product is opened again, if it is still where it was.
"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from geopandas import GeoDataFrame

from rspipe.batch.digests import stamp
from rspipe.batch.record import Record, parse_record
from rspipe.core.crs import LONLAT, reproject
from rspipe.core.errors import InputError, RspipeError
from rspipe.core.progress import track
from rspipe.inventory.computed import Inventory
from rspipe.inventory.geopackage.pictures import add_pictures
from rspipe.inventory.geopackage.write import as_write_error
from rspipe.inventory.runs import RECORD
from rspipe.inventory.shapes import shifted
from rspipe.inventory.table import rows_of
from rspipe.scene.chips import cut_chips
from rspipe.scene.preprocess import preprocessed
from rspipe.sensors import delivery_at, open_product

log = logging.getLogger(__name__)

_NOT_NEEDED = ("aoi", "aod")  # An area has the same pixels as the whole, and a picture is stretched to its own range.


def picture_empty_places(inventory: Inventory, path: Path, threads: int | None = None) -> Inventory:
    """Cut the pictures that `inventory` lacks, and store them in the file at `path`, to which it has been written."""
    absences, evidence = inventory.absences, inventory.evidence
    known = np.concatenate([source.keys for source in evidence.pictures])
    absences = absences[~absences["picture"].isin(known) & absences["id"].isin(inventory.counted["id"])]
    by_scene, added = absences.groupby("scene"), []
    for name, places in track(by_scene, "Picturing empty places", len(by_scene)):
        record = parse_record(evidence.scenes[name].facts.get(RECORD), path)
        if not (record and record.source and Path(record.source).exists()):
            continue
        seen = evidence.sightings.at(rows_of(evidence.sightings["sighting"], places["sighting"].to_numpy()))
        shifts = places[["lon", "lat"]].to_numpy() - np.column_stack([seen["lon"], seen["lat"]])
        shapes = shifted(seen["geometry"], shifts)
        boxes = GeoDataFrame({"id": places["picture"].to_numpy(), "confidence": seen["confidence"]}, geometry=shapes)
        try:
            pictures = _cut(record, boxes, threads)
        except (RspipeError, OSError) as error:
            log.info("The page has no pictures of the empty places in %s: %s", name, error)
            continue
        with as_write_error(path):
            added = [add_pictures(path, pictures)]
    return replace(inventory, evidence=replace(evidence, pictures=[*evidence.pictures, *added]))


def _cut(record: Record, boxes: GeoDataFrame, threads: int | None) -> dict[int, bytes]:
    """`boxes` are in degrees. The scene is placed as it was then."""
    delivery = delivery_at(record.source)
    if stamp(delivery.files) != record.stamp:
        raise InputError(record.source, "has changed since it was searched")
    settings = record.preprocess_settings(**dict.fromkeys(_NOT_NEEDED))
    logging.disable(logging.WARNING)  # All that there is to say of the scene was said when it was searched.
    try:
        with open_product(delivery) as product, preprocessed(product, settings, threads) as image:
            boxes.geometry = reproject(boxes.geometry.to_numpy(), LONLAT, image.grid.crs, bend=False)
            return cut_chips(image, boxes, threads)
    finally:
        logging.disable(logging.NOTSET)
