"""The cameras that rspipe knows, from data/sensors.toml."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files

from rspipe.core.acquisition import Acquisition


@dataclass(frozen=True)
class Sensor:
    """One camera of one satellite."""

    satellite: str
    camera: str
    reader: str
    """The module in rspipe.sensors.readers that reads its deliveries."""
    pan_resolution_m: float
    ms_resolution_m: float
    saturation_count: int
    rpc_error_m: float
    """How far its RPCs may be out on the ground, where nothing has checked them."""
    gains: dict[str, dict[str, float]] = field(default_factory=dict)
    """Radiance a count, W m-2 sr-1 um-1, by year and band, for products that do not state it."""
    offsets: dict[str, dict[str, float]] = field(default_factory=dict)
    """Radiance at count 0, for the years in which it is not 0."""
    edges_nm: dict[str, list[float]] = field(default_factory=dict)
    """Where each band starts and ends, for a camera whose measured responses are not in the 6S table."""


def _load() -> dict[tuple[str, str], Sensor]:
    text = (files("rspipe.sensors") / "data" / "sensors.toml").read_text(encoding="utf-8")
    return {(entry["satellite"], entry["camera"]): Sensor(**entry) for entry in tomllib.loads(text)["sensor"]}


SENSORS = _load()
"""By (satellite, camera), as its reader spells them."""


def sensor_named_by(file: str) -> Sensor | None:
    """The sensor that a file's name starts with, as Gaofen's do: a guess, for as long as no metadata is at hand."""
    return SENSORS.get(tuple(file.upper().split("_")[:2]))  # type: ignore[arg-type]


def sensor_of(acquisition: Acquisition) -> Sensor | None:
    """The sensor that took an image, if the table has it."""
    return SENSORS.get((acquisition.satellite or "", acquisition.instrument or ""))
