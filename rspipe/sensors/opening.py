"""Opens a delivery, unpacked if need be, with the reader that found it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rspipe.core.errors import InputError
from rspipe.sensors.archive import Watch, unpacked
from rspipe.sensors.delivery import Delivery
from rspipe.sensors.finding import delivery_at
from rspipe.sensors.product import Product

_MOST_WRAPPINGS = 2
"""A mail program or a cloud drive puts a zip around the delivered archive."""


@contextmanager
def open_product(source: str | Path | Delivery, watch: Watch | None = None) -> Iterator[Product]:
    """The product of a delivery, or at a path as `delivery_at` takes it. Scratch files last as long as the block."""
    with open_metadata(source, watch) as product:
        pan, ms = (part if part and part.raster.files else None for part in (product.pan, product.ms))
        if not (pan or ms):
            raise InputError(product.parts[0].path, "its image is missing; give the whole product")
        yield replace(product, pan=pan, ms=ms)


@contextmanager
def open_metadata(source: str | Path | Delivery, watch: Watch | None = None, wrappings: int = 0) -> Iterator[Product]:
    """The same, but also with the parts of which only the metadata is there."""
    delivery = source if isinstance(source, Delivery) else delivery_at(source)
    if delivery.problem:
        raise delivery.problem
    if delivery.read:
        yield delivery.read(delivery)
    elif wrappings == _MOST_WRAPPINGS:
        raise InputError(delivery.path, f"is an archive inside {wrappings} others; unpack it yourself")
    else:
        with (
            unpacked(delivery.path, watch, delivery.unpacked_in) as folder,
            open_metadata(replace(delivery_at(folder), name=delivery.name), watch, wrappings + 1) as product,
        ):
            yield product
