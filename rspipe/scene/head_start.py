"""Unpacking a product and making its estimates take one thread each. Meanwhile the others begin to screen its PAN."""

import logging
import re
import threading
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext

from rspipe.core.errors import RspipeError
from rspipe.core.parallel import thread_count
from rspipe.detection.detector import Detector
from rspipe.detection.spec import STAGED
from rspipe.io.growing import GrowingFile, open_growing
from rspipe.sensors import Product
from rspipe.sensors.table import sensor_named_by
from rspipe.settings.run import SceneSettings
from rspipe.turbines.pan import averaged
from rspipe.turbines.screening import Screening

log = logging.getLogger(__name__)

_PAN = re.compile(r"PAN\d?\.tiff?$", re.IGNORECASE)


class HeadStart:
    """Changes no result: the search takes the tiles that `screening` has by then, and screens the rest.

    There is none for a model without a screen, or under an area of interest, whose tiles are not yet known.
    """

    def __init__(self, detector: Detector, settings: SceneSettings) -> None:
        self._spare = thread_count(settings.detection.threads) - 1
        self._screen_m = detector.spec.screen_resolution_m or 1
        is_of_use = detector.spec.layout == STAGED and self._spare and not settings.preprocessing.aoi
        self.screening = Screening(detector, settings.detection) if is_of_use else None
        self._taken_for_pan: list[str] = []

    def while_unpacking(self, file: GrowingFile) -> AbstractContextManager[None]:
        """The metadata may come later in the archive, so the file's name says what it is."""
        name, screening = file.path.name, self.screening
        if not (screening and (sensor := sensor_named_by(name)) and _PAN.search(name)):
            return nullcontext()
        self._taken_for_pan.append(name)

        def steps() -> Generator[None, None, None]:
            with open_growing(file) as pan:
                grid = averaged(pan.grid, sensor.pan_resolution_m, self._screen_m)
                yield from screening.steps(pan, grid, self._spare)

        return _meanwhile(steps())

    def while_estimating(self, product: Product, files: ExitStack) -> AbstractContextManager[None]:
        """PAN stays open until `files` close: rasterio's environments must nest."""
        part, screening = product.pan, self.screening
        if not (screening and part and (camera := part.camera)):
            return nullcontext()
        if self._taken_for_pan != [part.path.name]:
            screening.forget()
        pan = files.enter_context(product.open(part))
        grid = averaged(pan.grid, camera.pixel_size_m(camera.rpc.height_off), self._screen_m)
        return _meanwhile(screening.steps(pan, grid, self._spare))


@contextmanager
def _meanwhile(steps: Generator[None, None, None]) -> Iterator[None]:
    """Take `steps` on another thread until the block ends. What fails here is left for the search to meet again."""
    has_ended = threading.Event()

    def work() -> None:
        try:
            with closing(steps):
                for _ in steps:
                    if has_ended.is_set():
                        return
        except (RspipeError, MemoryError) as error:
            log.debug("no head start for the screen: %s", error)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        has_ended.set()
        thread.join()
