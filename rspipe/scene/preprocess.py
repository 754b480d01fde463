"""A product's images orthorectified, corrected and sharpened, as one lazy image."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from rspipe.core.errors import InputError
from rspipe.core.image import Image, Radiometry
from rspipe.fusion.sharpened import sharpen
from rspipe.geometry.aoi import check_near, cut_to
from rspipe.geometry.orthoimage import Ortho
from rspipe.geometry.placement import map_grid, place
from rspipe.io.geotiff import write_geotiff
from rspipe.io.output import check_output
from rspipe.radiometry.calibration import lack_of_calibration
from rspipe.radiometry.estimation import corrected
from rspipe.scene.on_map import regridded, terrain_under
from rspipe.sensors import Product, delivery_at, open_product
from rspipe.settings.preprocessing import PreprocessSettings, WriteSettings

log = logging.getLogger(__name__)


def preprocess(
    product: str | Path,
    output: str | Path | None = None,
    settings: PreprocessSettings | None = None,
    how: WriteSettings | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write a scene (an archive, a folder or any one of its files) preprocessed, and return the file's path."""
    settings, how, delivery = settings or PreprocessSettings(), how or WriteSettings(), delivery_at(product)
    inputs = [Path(product), *delivery.files, *settings.files]
    if output:
        check_output(Path(output), overwrite=overwrite, inputs=inputs)
    with open_product(delivery) as opened:
        if not output:
            output = Path(f"{delivery.name}_{radiometry_of(opened, settings)}.tif")
            check_output(output, overwrite=overwrite, inputs=inputs)
        with preprocessed(opened, settings, how.threads) as image:
            write_geotiff(image, output, how)
    return Path(output)


@contextmanager
def open_preprocessed(path: str | Path, settings: PreprocessSettings, threads: int | None = None) -> Iterator[Image]:
    """The scene at `path` (an archive, a folder or any one of its files), preprocessed as it is read."""
    with open_product(path) as product, preprocessed(product, settings, threads) as image:
        yield image


def radiometry_of(product: Product, settings: PreprocessSettings) -> Radiometry:
    """What the values of a product will be once it is preprocessed. Without a calibration they stay what they are."""
    with product.open(product.parts[0], settings.bands) as image:
        return image.radiometry if lack_of_calibration(image, settings.gains) else settings.radiometry


@contextmanager
def preprocessed(product: Product, settings: PreprocessSettings, threads: int | None = None) -> Iterator[Image]:
    """An open product, preprocessed as it is read. Each stage is left out that it does not need, or cannot have.

    Whatever is estimated comes from the whole scene, so an area of interest has the same pixels as the whole.
    """
    if settings.date and not product.acquisition.day:
        product = replace(product, acquisition=replace(product.acquisition, stated_date=settings.date))
    parts = [part for part in (product.pan, product.ms) if part]
    with ExitStack() as stack:
        images = [stack.enter_context(product.open(part, settings.bands)) for part in parts]
        can_correct = _can_correct(images[-1], settings)

        def correct(image: Image) -> Image:
            terrain = image.acquisition.terrain or terrain_under(image, settings)
            return corrected(image, settings, terrain, threads)

        if parts[0].camera:
            check_near(product.name, parts[0].camera, settings.aoi)
            placement = place(images[0], settings)
            if len(parts) == 1:
                what = "PAN" if product.pan else "multispectral"
                log.info("%s has only its %s image, so it is not sharpened.", product.name, what)
            given_m = settings.resolution if len(parts) == 1 else None
            images = [
                placement.ortho(image, given_m or part.resolution_m) for image, part in zip(images, parts, strict=True)
            ]
        if len(parts) == 1:
            image = correct(images[0]) if can_correct else images[0]
        else:
            pan, ms = images
            grid = pan.grid
            if parts[0].camera and settings.resolution:
                grid = map_grid(pan.footprint, grid.crs, settings.resolution)
            derived = any(part.rpc_is_derived for part in parts)
            image = sharpen(
                pan, ms, settings.fusion, grid, correct=correct if can_correct else None, must_register=derived
            )
        image = cut_to(image if parts[0].camera else regridded(image, settings), settings.aoi)
        if product.pan and isinstance(images[0], Ortho):
            image.pan_counts = images[0].inner
        yield image


def _can_correct(image: Image, settings: PreprocessSettings) -> bool:
    """Counts without a calibration stay counts, unless a setting that is no default asks for more."""
    lack = lack_of_calibration(image, settings.gains)
    if lack and image.radiometry == "dn" and settings.radiometry != "dn":
        if settings.radiometry == "toa" or settings.gains:
            raise InputError(image.name, f"{lack}, so it cannot become reflectance; --radiometry dn keeps the counts")
        log.warning("%s %s, so it runs on counts, not reflectance.", image.name, lack)
    elif lack and image.radiometry in ("sr", "toa") and image.radiometry != settings.radiometry:
        log.info("%s holds reflectance already (%s), and is taken as it is.", image.name, image.radiometry)
    return not lack
