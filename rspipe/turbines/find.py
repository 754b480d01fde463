"""The table of the turbines in an image, with their boxes and sizes."""

from dataclasses import replace

import numpy as np
import shapely
from scipy.special import expit

from rspipe.core import boxes
from rspipe.core.crs import LONLAT, is_on_earth, transform
from rspipe.core.detections import Detections, tabulate
from rspipe.core.image import Image
from rspipe.detection.detector import Detector
from rspipe.settings.detection import DetectSettings
from rspipe.turbines import sizes
from rspipe.turbines.key_points import FOOT
from rspipe.turbines.screening import Screening
from rspipe.turbines.search import Search

_MARGIN_M = (2, 6)  # around the key points; at least half a tower's width
_DOUBT = 0.025  # a share of their outline's length


def find_turbines(
    image: Image, detector: Detector, settings: DetectSettings, screening: Screening | None = None
) -> Detections:
    """The turbines in `image` with `settings.confidence` or more, the most confident first, with their sizes."""
    search = Search(image, detector, settings, screening)
    verdicts, weak = search.run()
    grid, places = search.grid, np.reshape([sizes.places_to_locate(each) for each in verdicts], (-1, 5, 2))
    lonlat = transform(grid.to_map(places), grid.crs, LONLAT) if is_on_earth(grid.crs) else np.full_like(places, np.nan)
    measured = [sizes.measure(*each, image.acquisition) for each in zip(verdicts, lonlat, strict=True)]
    hulls = np.array([shapely.multipoints(points).convex_hull for points, _, _ in measured], object)
    # Tips that no geometry confirms are less exact, and a faint one may be missing.
    doubt = [_DOUBT * shapely.length(hull) * np.isnan(row[1]) for hull, row in zip(hulls, measured, strict=True)]
    margins = np.clip(doubt, *np.divide(_MARGIN_M, search.pixel_m))
    corners = grid.to_map(boxes.enclosing(shapely.buffer(hulls, margins, quad_segs=2)))
    confidence = expit([verdict.logit for verdict in verdicts])
    facts = search.view.facts(detector, settings)
    names = detector.spec.classes * len(verdicts)
    found = tabulate(image, corners, confidence, names, grid.to_map(places[:, FOOT]), facts)
    found = found.with_weak(grid.to_map(np.reshape([each.points[FOOT] for each in weak], (-1, 2))))
    values = np.reshape([row[1:] for row in measured], (-1, len(sizes.COLUMNS))).T
    return replace(found, boxes=found.boxes.assign(**{c.name: v for c, v in zip(sizes.COLUMNS, values, strict=True)}))
