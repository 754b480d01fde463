"""When and how an image was taken, and the tags under which a file stores that."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Self

import numpy as np

from rspipe.core.camera import Camera
from rspipe.core.cloud_mask import CloudMask
from rspipe.core.position_errors import PositionErrors
from rspipe.core.terrain import Terrain


@dataclass(frozen=True, kw_only=True)
class Acquisition:
    """What is known of an image besides its pixels; None where nothing is. Stages add to it with `replace`.

    Attributes:
        satellite, instrument: The sensor, as the table in `rspipe.sensors` names it.
        time: Of the middle of the scene, in UTC.
        stated_date: For an image without a `time`. It is too little to give the sun.
        sun_zenith_deg, sun_azimuth_deg: Towards the sun from the middle of the scene. Azimuths are from true north.
        view_zenith_deg, view_azimuth_deg: Towards the satellite.
        stated_sun_zenith_deg: From the vendor's metadata. Only a check on the time: the sun's position is computed.
        stated_gains: From the vendor's metadata: the radiance of a count in W m-2 sr-1 um-1, by band.
        aod: The mean aerosol optical depth at 550 nm that the correction took.
        position_error_m: The radius that holds a point's true position nine times in ten, over the whole image.
        position_errors: The same for each part of it.
        camera: From the ground into the delivered image. A file on a map does not store it.
        terrain: The ground that the image was placed on. No file stores it.
        clouds: Found with the calibration, since they must stay out of the AOD. No file stores them.
    """

    satellite: str | None = None
    instrument: str | None = None
    time: datetime | None = None
    stated_date: date | None = None
    sun_zenith_deg: float | None = None
    sun_azimuth_deg: float | None = None
    view_zenith_deg: float | None = None
    view_azimuth_deg: float | None = None
    stated_sun_zenith_deg: float | None = None
    stated_gains: Mapping[str, float] | None = None
    aod: float | None = None
    position_error_m: float | None = None
    position_errors: PositionErrors | None = None
    camera: Camera | None = None
    terrain: Terrain | None = None
    clouds: CloudMask | None = None

    def position_error_at(self, lon: np.ndarray, lat: np.ndarray) -> np.ndarray | float | None:
        """The position's error in metres at points, or else that of the whole image."""
        return self.position_errors.at(lon, lat) if self.position_errors else self.position_error_m

    @property
    def day(self) -> date | None:
        """The date on which it was taken."""
        return self.time.date() if self.time else self.stated_date

    @property
    def tags(self) -> dict[str, str]:
        """What a file can store of it."""
        known = ((getattr(self, field), *form) for field, form in _TAGS.items())
        return {tag: write(value) for value, tag, write, _ in known if value is not None}

    @classmethod
    def from_tags(cls, tags: Mapping[str, str]) -> Self:
        """The inverse of `tags`. Other programs use some of these names too, so what does not parse is unknown."""
        known = {}
        for field, (tag, _, read) in _TAGS.items():
            with suppress(KeyError, ValueError):
                known[field] = read(tags[tag])
        return cls(**known)


def _write_gains(gains: Mapping[str, float]) -> str:
    return ",".join(f"{band}={gain}" for band, gain in gains.items())


def _read_gains(text: str) -> dict[str, float]:
    return {band: float(gain) for band, gain in (pair.split("=") for pair in text.split(","))}


# For each field that is stored: its tag, and the functions that write and read it.
_TAGS: dict[str, tuple[str, Callable[[Any], str], Callable[[str], Any]]] = {
    "satellite": ("SATELLITE", str, str),
    "instrument": ("CAMERA", str, str),
    "time": ("TIME_UTC", datetime.isoformat, datetime.fromisoformat),
    "stated_date": ("ACQUISITION_DATE", date.isoformat, date.fromisoformat),
    "sun_zenith_deg": ("SUN_ZENITH_DEG", "{:.3f}".format, float),
    "sun_azimuth_deg": ("SUN_AZIMUTH_DEG", "{:.3f}".format, float),
    "view_zenith_deg": ("VIEW_ZENITH_DEG", "{:.3f}".format, float),
    "view_azimuth_deg": ("VIEW_AZIMUTH_DEG", "{:.3f}".format, float),
    "stated_sun_zenith_deg": ("XML_SUN_ZENITH_DEG", "{:.3f}".format, float),
    "stated_gains": ("XML_GAINS", _write_gains, _read_gains),
    "aod": ("AOD", "{:.3f}".format, float),
    "position_error_m": ("POSITION_ERROR_M", "{:.1f}".format, float),
    "position_errors": ("POSITION_ERROR_CELLS", str, PositionErrors.parse),
}
