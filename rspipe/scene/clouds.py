"""`rspipe clouds`: the mask of cloud and its shadow alone, from a product or a raster to a file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rspipe.clouds.file import write_mask
from rspipe.clouds.mask import find_clouds, has_colours
from rspipe.core.cloud_mask import CLEAR, CloudMask
from rspipe.core.errors import InputError
from rspipe.core.image import REFLECTANCE_SCALE, Image
from rspipe.core.sampling import sample, valid_pixels
from rspipe.geometry.aoi import cut_to
from rspipe.geometry.placement import place
from rspipe.geometry.references import pixel_size_m
from rspipe.io.output import check_output
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import is_raster
from rspipe.radiometry.calibration import lack_of_calibration
from rspipe.radiometry.estimation import corrected
from rspipe.scene.on_map import regridded, terrain_under
from rspipe.sensors import Delivery, delivery_at, open_product
from rspipe.sensors.single_image import read_camera
from rspipe.settings.clouds import CloudSettings
from rspipe.settings.preprocessing import CorrectSettings

log = logging.getLogger(__name__)

_PLAIN_M = 30.0
_HIGHEST_COUNT = 2047  # of 11 bits


class Masked(NamedTuple):
    """The file that was written, and the shares of its pixels with data."""

    output: Path
    clear_share: float
    cloud_share: float
    shadow_share: float


def mask_clouds(
    source: str | Path,
    output: str | Path | None = None,
    settings: CloudSettings | None = None,
    *,
    threads: int | None = None,
    overwrite: bool = False,
) -> Masked:
    """Write a mask of a product or a four-band raster: 0 no data, 1 clear, 2 cloud, 3 its shadow.

    A raster's mask has its pixels, and a product's those of its orthorectified multispectral image.
    """
    source, settings = Path(source), settings or CloudSettings()
    delivery = _product_at(source)
    output = Path(output or f"{delivery.name if delivery else source.resolve().stem}_clouds.tif")
    files = delivery.files if delivery else source.glob("*")
    check_output(output, overwrite=overwrite, inputs=[source, *files, *settings.files])
    with _opened(source, delivery, settings) as image:
        if not has_colours(image):
            cause = f"a mask needs blue, green, red and NIR, and it has {', '.join(image.bands)}"
            raise InputError(source, cause + "; if that is wrong, name them with --bands" * (len(image.bands) > 3))
        counts = write_mask(_mask_of(image, settings, threads), cut_to(image, settings.aoi), output, threads)[CLEAR:]
    return Masked(output, *(counts / counts.sum()).round(4).tolist())


def _product_at(source: Path) -> Delivery | None:
    """None for a raster that stands alone, whether it is georeferenced or not."""
    try:
        delivery = delivery_at(source)
    except InputError:
        if source.is_file() and is_raster(source) and not read_camera(source):
            return None
        raise
    return None if delivery.kind == "map" else delivery


@contextmanager
def _opened(source: Path, delivery: Delivery | None, settings: CloudSettings) -> Iterator[Image]:
    """The multispectral image, on the mask's grid."""
    if delivery is None:
        with open_raster(source, bands=settings.bands) as image:
            yield regridded(image, settings) if image.grid.crs else image
        return
    with open_product(delivery) as product, product.open(part := product.parts[0], settings.bands) as image:
        if part.camera:
            yield place(image, settings).ortho(image, settings.resolution or part.resolution_m)
        else:
            yield regridded(image, settings)


def _mask_of(image: Image, settings: CloudSettings, threads: int | None) -> CloudMask:
    if not (settings.scale or lack_of_calibration(image, None)):
        terrain = image.acquisition.terrain or terrain_under(image, settings)
        mask = corrected(image, CorrectSettings(radiometry="toa"), terrain, threads).acquisition.clouds
        assert mask
        return mask
    if image.grid.crs is None and not settings.resolution:
        log.info("Without georeferencing, a pixel is taken as %g m; if it is not, give --resolution.", _PLAIN_M)
    pixel_m = pixel_size_m(image.grid) if image.grid.crs else settings.resolution or _PLAIN_M
    return find_clouds(image, pixel_m, threads, settings.scale or _scale_of(image))


def _scale_of(image: Image) -> float:
    """Most programs store reflectance times 10,000, and do not say so."""
    if image.radiometry in ("sr", "toa"):
        return image.scale
    values = valid_pixels(image, [pixels for _, pixels in sample(image, image.grid, 128, 64)])
    if not values.size:
        raise InputError(image.name, "has no data; check its nodata value")
    if image.acquisition.satellite or values.max() <= _HIGHEST_COUNT:
        what = "is an 8-bit picture" if image.radiometry == "display" else "holds counts without a calibration"
        way_out = "give the product with its metadata, or the reflectance of one unit as --scale"
        raise InputError(image.name, f"{what}, and a mask needs reflectance; {way_out}")
    log.warning("%s gives no scale, so it is taken as reflectance times 10,000; if not, give --scale.", image.name)
    return REFLECTANCE_SCALE
