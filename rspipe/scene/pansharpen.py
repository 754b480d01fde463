"""`rspipe pansharpen`: the fusion stage alone, from two files of any sensor to a file."""

from dataclasses import replace
from pathlib import Path

from affine import Affine

from rspipe.core.errors import InputError, SettingError
from rspipe.core.grid import PLAIN
from rspipe.core.image import Image
from rspipe.fusion.placed import Placed
from rspipe.fusion.sharpened import LEAST_RATIO, sharpen
from rspipe.geometry.aoi import cut_to
from rspipe.geometry.placement import map_grid, place
from rspipe.io.geotiff import write_geotiff
from rspipe.io.output import check_output
from rspipe.sensors.single_image import open_sensor_image, sidecars
from rspipe.settings.preprocessing import PansharpenSettings, WriteSettings

_MOST_RATIO = 64
_SAME_SHAPE = 0.02


def pansharpen(
    pan: str | Path,
    ms: str | Path,
    output: str | Path | None = None,
    settings: PansharpenSettings | None = None,
    how: WriteSettings | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Register a multispectral image to a panchromatic one, write their fusion, and return the file's path.

    Both are on a map; or both have RPCs, as ortho-ready ones do, and are orthorectified on the way; or both are plain
    images of one extent.
    """
    pan, ms, settings = Path(pan), Path(ms), settings or PansharpenSettings()
    output = Path(output or f"{ms.stem}_sharp.tif")
    with open_sensor_image(pan) as fine, open_sensor_image(ms) as coarse:
        check_output(output, overwrite=overwrite, inputs=[pan, ms, *sidecars(pan), *sidecars(ms), *settings.files])
        if len(fine.bands) != 1:
            raise InputError(pan, f"has {len(fine.bands)} bands; name the panchromatic image first")
        if fine.acquisition.camera and coarse.acquisition.camera:
            placement = place(fine, settings)
            fine, coarse = placement.ortho(fine, None), placement.ortho(coarse, None)
        elif settings.crs or settings.gcps or settings.align_to or (settings.resolution and not fine.grid.crs):
            options = "--crs, --gcps, --align-to and --resolution"
            raise SettingError(f"{pan} is not being orthorectified, so leave out {options}")
        elif fine.grid.transform == coarse.grid.transform == PLAIN:
            coarse = _stretched_over(fine, coarse, ms)
        _check_pair(fine, coarse, pan, ms)
        grid = map_grid(fine.footprint, fine.grid.crs, settings.resolution) if settings.resolution else fine.grid
        image = cut_to(sharpen(fine, coarse, settings.fusion, grid), settings.aoi)
        write_geotiff(image, output, how)
    return output


def _stretched_over(fine: Image, coarse: Image, ms: Path) -> Image:
    across, down = fine.grid.width / coarse.grid.width, fine.grid.height / coarse.grid.height
    if abs(across / down - 1) > _SAME_SHAPE:
        raise InputError(ms, "has neither georeferencing nor the shape of the panchromatic image; crop both alike")
    # A few spare rows do not change the size of a pixel, which is a whole number of PAN pixels for most sensors.
    ratios = [round(ratio) if abs(round(ratio) / ratio - 1) < _SAME_SHAPE / 4 else ratio for ratio in (across, down)]
    return Placed(coarse, replace(coarse.grid, transform=PLAIN @ Affine.scale(*ratios)))


def _check_pair(fine: Image, coarse: Image, pan: Path, ms: Path) -> None:
    if fine.grid.crs != coarse.grid.crs:
        raise InputError(ms, f"is not in the coordinate system of {pan.name}; orthorectify or warp both alike")
    if not (fine.footprint & coarse.footprint).area:
        raise InputError(ms, f"does not overlap {pan.name}; give two images of the same scene")
    ratio = coarse.grid.resolution / fine.grid.resolution
    if not LEAST_RATIO <= ratio <= _MOST_RATIO:
        raise InputError(
            ms, f"has pixels {ratio:.3g} times those of {pan.name}; give it at its own, coarser, resolution"
        )
