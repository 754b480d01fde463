"""The settings of `clouds`."""

from dataclasses import dataclass

from rspipe.core.errors import SettingError
from rspipe.settings.preprocessing import OrthoSettings


@dataclass(frozen=True, kw_only=True)
class CloudSettings(OrthoSettings):
    """What an image's values are, and the grid of its mask. Without georeferencing, `resolution` is the image's own.

    Attributes:
        bands: The names of a raster's bands, in order, where it does not give them.
        scale: The reflectance of one stored unit, where the raster does not give it.
    """

    bands: tuple[str, ...] | None = None
    scale: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale is not None and not 0 < self.scale <= 1:
            raise SettingError(f"--scale is the reflectance of one unit, such as 0.0001, not {self.scale:g}")
