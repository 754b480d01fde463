"""From one scene to its boxes: preprocessing, detection, measurements, pictures and the rules."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from rspipe.core.detections import Detections
from rspipe.core.errors import InputError
from rspipe.core.image import Image
from rspipe.detection.detector import Detector, load_detector
from rspipe.detection.patches import measure
from rspipe.detection.scan import scan
from rspipe.detection.seams import BY_OVERLAP
from rspipe.detection.spec import STAGED
from rspipe.io.geotiff import write_geotiff
from rspipe.io.output import check_output
from rspipe.scene.chips import cut_chips
from rspipe.scene.columns import MEASUREMENTS
from rspipe.scene.coverage import with_coverage
from rspipe.scene.head_start import HeadStart
from rspipe.scene.preprocess import preprocessed
from rspipe.sensors import Product, open_product
from rspipe.settings.detection import DetectSettings
from rspipe.settings.preprocessing import WriteSettings
from rspipe.settings.run import SceneSettings
from rspipe.turbines.feet import BY_FOOT
from rspipe.turbines.find import find_turbines
from rspipe.turbines.remembered import Remembered
from rspipe.turbines.rule_class import check_rule_class
from rspipe.turbines.rules import apply_rules
from rspipe.turbines.screening import Screening

log = logging.getLogger(__name__)


class Timings(dict[str, float]):
    """Wall-clock seconds by stage. Images are lazy, so a stage's time includes making the pixels that it reads."""

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        """Time the block as `stage`."""
        start = time.perf_counter()
        yield
        self[stage] = round(time.perf_counter() - start, 2)
        log.debug("%s: %.2f s", stage, self[stage])


def run_scene(
    product: str | Path | Product,
    settings: SceneSettings | None = None,
    *,
    raster: str | Path | None = None,
    detector: Detector | None = None,
    timings: Timings | None = None,
    head_start: HeadStart | None = None,
) -> Detections:
    """The boxes in a product or an orthophoto, judged by the rules. It writes only the `raster`, if one is named.

    For many scenes, load the `detector` once and pass it in. `timings` and `head_start` are those of a caller
    that has opened the product itself.
    """
    settings, timings = settings or SceneSettings(), timings or Timings()
    detector, threads = detector or load_detector(settings.detection), settings.detection.threads
    check_rule_class(settings.rules, detector.spec.classes)
    head_start = head_start or HeadStart(detector, settings)
    with ExitStack() as stack:
        if not isinstance(product, Product):
            with timings.of("open"):
                product = stack.enter_context(open_product(product, head_start.while_unpacking))
        with timings.of("estimate"), head_start.while_estimating(product, stack):
            image = stack.enter_context(preprocessed(product, settings.preprocessing, threads))
        if raster:
            check_output(Path(raster), overwrite=True, inputs=product.contents)
            how = WriteSettings(compress=settings.compress, cog=settings.cog, threads=threads)
            with timings.of("raster"):
                write_geotiff(image, raster, how)
        found = search(image, detector, settings.detection, timings, head_start.screening)
    with timings.of("rules"):
        found = apply_rules(found, settings.rules)
    return found.with_facts({"timings": timings})


def search(
    image: Image, detector: Detector, settings: DetectSettings, timings: Timings, screening: Screening | None = None
) -> Detections:
    """The boxes in an image, with everything that needs pixels, so that the rules and the report never do."""
    spec = detector.spec
    # A model of one class may call it anything, and `--rule-class` can then name it.
    finds_turbines = len(spec.classes) == 1 or any("turbine" in name.lower() for name in spec.classes)
    measurements = [each for each, models in MEASUREMENTS.items() if finds_turbines or models == "any"]
    if spec.layout == STAGED and image.pan_counts:
        image = Remembered(image)
    with timings.of("detect"):
        try:
            if spec.layout == STAGED:
                found = find_turbines(image, detector, settings, screening)
            else:
                found = scan(image, detector, settings, BY_FOOT if spec.has_foot else BY_OVERLAP)
        except MemoryError:  # the next scene may find more free
            way_out = "run it again, with a smaller --tile-size or fewer --jobs if need be"
            raise InputError(image.name, f"ran out of memory on {detector.device}; {way_out}") from None
    with timings.of("features"):
        found = measure(image, found, measurements, settings.threads)
    with timings.of("chips"):
        chips = cut_chips(image, found.boxes, settings.threads)
    with timings.of("coverage"):
        found = with_coverage(found, image, spec.resolution_m, settings.threads)
    return replace(found, chips=chips).with_facts({"classes": spec.classes, "timings": timings})
