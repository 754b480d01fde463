"""Estimates what a scene's correction needs, once, and wraps its counts as reflectance."""

import logging

import numpy as np
from pyproj import Geod

from rspipe.clouds.mask import Counts, find_clouds, has_colours
from rspipe.core.crs import LONLAT, transformer
from rspipe.core.errors import InputError
from rspipe.core.image import Image
from rspipe.core.terrain import Terrain
from rspipe.core.wrapper import Described
from rspipe.radiometry.calibration import Calibration
from rspipe.radiometry.cells import AirCells, Locate
from rspipe.radiometry.conditions import air_over
from rspipe.radiometry.reflectance import Reflectance
from rspipe.radiometry.sample import CountSample, sample_counts
from rspipe.radiometry.table import MAX_SUN_ZENITH_DEG, Terms
from rspipe.settings.preprocessing import CorrectSettings

log = logging.getLogger(__name__)


def corrected(
    image: Image, settings: CorrectSettings, terrain: Terrain, threads: int | None = None, locate: Locate | None = None
) -> Image:
    """The counts in `image` at `settings.radiometry`, with notes that say how they were corrected.

    The image's acquisition gives the sensor, the time and the view. One that is not on a map needs `locate`.
    """
    locate = locate or transformer(image.grid.crs, LONLAT)
    lon, lat, pixel_m = _middle(image, locate)
    calibration = Calibration.of(image, lon, lat, settings.gains)
    if not calibration:
        if settings.radiometry != "dn":
            raise InputError(image.name, "has no calibration (its vendor's metadata); --radiometry dn keeps the counts")
        return image
    # Colours are judged at the multispectral resolution, also in an image that is already sharpened.
    factor = round(calibration.sensor.ms_resolution_m / pixel_m) if len(image.bands) > 1 else 1
    sample = sample_counts(image, image.grid.coarsened(max(1, factor)), threads)
    angles, clouds = calibration.angles, None
    if has_colours(image) and angles.sun_zenith_deg <= MAX_SUN_ZENITH_DEG:
        units = Counts(
            *calibration.toa_line(), calibration.saturated_from, angles.sun_zenith_deg, angles.sun_azimuth_deg
        )
        clouds = find_clouds(image, pixel_m, threads, units)
    image = Described(
        image,
        {"SATURATED_SHARE": _share([counts >= calibration.saturated_from for counts in sample.pixels])},
        sun_zenith_deg=round(angles.sun_zenith_deg, 3),
        sun_azimuth_deg=round(angles.sun_azimuth_deg, 3),
        clouds=clouds,
    )
    if settings.radiometry == "dn":
        return image
    calibration.check()
    image = Described(image, {"TERRAIN_SOURCE": terrain.source, **image.notes})
    return _reflectance(image, calibration, AirCells.over(image.grid, pixel_m, locate, terrain), sample, settings)


def _middle(image: Image, locate: Locate) -> tuple[float, float, float]:
    """The longitude and latitude of the middle of the footprint, and the size of a pixel there."""
    x, y = image.footprint.centroid.coords[0]
    lon, lat = locate(np.array([x, x]), np.array([y, y + image.grid.resolution]))
    return float(lon[0]), float(lat[0]), Geod(ellps="WGS84").line_length(lon, lat)


def _reflectance(
    image: Image, calibration: Calibration, cells: AirCells, sample: CountSample, settings: CorrectSettings
) -> Image:
    if settings.radiometry == "sr":
        air, aod, notes = air_over(cells, calibration, sample.in_the_clear(image.acquisition.clouds), settings)
    else:
        nothing = np.zeros((len(image.bands), *cells.grid.shape), np.float32)
        air, aod, notes = Terms(nothing, nothing + 1, nothing), None, {}
    slope, intercept = (part[..., None] for part in calibration.toa_line())
    in_counts = Terms((air.path - intercept) / slope, air.transmittance / slope, air.albedo)
    blacks = in_counts.path[:, *cells.index(sample.xy)].T[..., None]
    gains = calibration.gains
    notes |= {
        "CLAMPED_SHARE": _share([counts < black for counts, black in zip(sample.pixels, blacks, strict=True)]),
        "GAINS": ",".join(map(str, gains.gains)),
        "GAINS_SOURCE": gains.source,
    }
    log.log(logging.INFO if "nearest" in gains.source else logging.DEBUG, "Gains of %s: %s", image.name, gains.source)
    image = Described(image, notes, aod=aod)
    return Reflectance(image, cells.grid, in_counts, calibration.saturated_from, settings.radiometry)


def _share(patches: list[np.ndarray]) -> str:
    """The share of the sample's pixels that are marked in any band."""
    return f"{np.hstack(patches).any(axis=0).mean():.5f}"
