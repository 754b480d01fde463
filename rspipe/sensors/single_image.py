"""One image file of any sensor, with whatever lies beside it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from rspipe.core.camera import Camera
from rspipe.core.errors import InputError
from rspipe.core.image import Image
from rspipe.io.envi import pixel_file
from rspipe.io.raster import open_raster
from rspipe.io.raster_file import open_dataset
from rspipe.io.raster_folder import is_raster
from rspipe.sensors.archive import is_archive
from rspipe.sensors.product import Part, Product
from rspipe.sensors.readers import vendor_readers
from rspipe.sensors.rpc import rpc_file, rpc_to_apply


def read_camera(path: Path) -> Camera | None:
    """The camera of an image, from RPCs beside it or in it; None if it has none, or is orthorectified already."""
    if path.is_dir() or is_archive(path):
        raise InputError(path, "is not an image file; name one, or give a whole product to `rspipe preprocess`")
    with open_dataset(path) as dataset:
        rpc = rpc_to_apply(dataset, rpc_file(pixel_file(path), path.parent.iterdir()))
        return Camera(rpc, dataset.width, dataset.height).checked(path) if rpc else None


@contextmanager
def open_sensor_image(path: Path) -> Iterator[Image]:
    """Any raster, with its camera. One of a vendor's product gets its names and acquisition from the metadata."""
    camera, (product, part) = read_camera(path), _as_delivered(path.absolute())
    if product and part:
        with open_raster(part.raster, bands=part.bands) as image:
            image.name, image.acquisition = product.name, replace(product.acquisition, camera=part.camera)
            yield image
    else:
        with open_raster(Part.of_file(path).raster if camera else path) as image:
            image.name = image.notes.get("SCENE", image.name) if camera else image.name
            image.acquisition = replace(image.acquisition, camera=camera)
            yield image


def sidecars(path: Path) -> list[Path]:
    """The files beside an image that hold its RPCs and metadata."""
    beside = list(path.parent.iterdir())
    names = {f"{path.stem}{suffix}".lower() for suffix in (".xml", ".imd", ".hdr")}
    rpb = rpc_file(path, beside)
    return [file for file in beside if file == rpb or file.name.lower() in names]


def _as_delivered(image: Path) -> tuple[Product | None, Part | None]:
    """The product that `image` is a whole part of. Its other images are left out, so that a bad one does no harm."""
    files = [file for file in image.parent.glob("[!.]*") if file == image or not is_raster(file)]
    for delivery in (each for reader in vendor_readers() for each in reader.find(files) if image in each.files):
        with suppress(InputError):
            assert delivery.read
            product = delivery.read(delivery)
            part = next((part for part in product.parts if part.raster.files == (image,)), None)
            if part and product.acquisition.time:
                return product, part
    return None, None
