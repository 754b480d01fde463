"""How a model does on held-out labels, before fine-tuning and after."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
import torch

from rspipe.core.progress import track
from rspipe.datasets.evaluation.scoring import score
from rspipe.datasets.labels import Labels
from rspipe.datasets.labels.sets import FALSE, TURBINE
from rspipe.detection.candidates import candidates, one_per_box
from rspipe.io.output import writing
from rspipe.settings.evaluation import EvaluateSettings
from rspipe.training.checkpoint import Checkpoint
from rspipe.training.dataset import LabelledImage
from rspipe.training.recipe import Inputs
from rspipe.training.tuning.spots import POINT_M, apart_m, near, on_empty_ground
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.networks import TurbineModel
from rspipe.training.turbines.photos import Photo
from rspipe.turbines.key_points import FOOT, HUB
from rspipe.turbines.verifier import one_per_foot

if TYPE_CHECKING:
    from rspipe.datasets.verdicts.sites import Site

log = logging.getLogger(__name__)

_REACH_M = 50  # from a peak to the foot that the verifier may find
_MOST_IMAGES, _LEAST_CONFIDENCE, _IOU = 200, 0.01, 0.3


class HeldOutScore(NamedTuple):
    """One model's `facts`, the same in words, and its `merit`, which is higher for a better model."""

    facts: dict[str, float]
    words: str
    merit: float


def turbine_score(checkpoint: Checkpoint, sites: Sequence["Site"], device: torch.device) -> HeldOutScore | None:
    """At the default confidence, from the peaks that a whole scene would have verified."""
    model, inputs = checkpoint.network().to(device), checkpoint.recipe.inputs
    assert isinstance(model, TurbineModel)
    judge = Judge.of(model, inputs.screen_resolution_m or 1)
    counts = [_counts(site, judge, inputs.screen_confidence or 0) for site in track(sites, "Scoring", len(sites))]
    if not counts:
        return None
    turbines, found, false = map(int, np.sum(counts, axis=0))
    words = f"{found} of {turbines} turbines found, " * bool(turbines) + f"{false} false"
    return HeldOutScore({"turbines": turbines, "found": found, "false": false}, words, found - false)


def _counts(site: "Site", judge: Judge, least_score: float) -> tuple[int, int, int]:
    photo, turbines = Photo(site.pixels, site.resolution_m), site.outlines(TURBINE)
    peaks = judge.peaks(photo)
    peaks = peaks[peaks[:, 2] >= least_score]
    peaks = peaks[near(site, peaks[:, :2], (TURBINE, FALSE), _REACH_M) | on_empty_ground(site, peaks[:, :2])]
    verdicts = [verdict for row in peaks if (verdict := judge.verify(photo, row[:2], row[3:])).logit > 0]
    is_found, false = np.zeros(len(turbines), bool), 0
    for verdict in one_per_foot(verdicts, site.resolution_m):
        distances = apart_m(site, verdict.points[[FOOT, HUB]], turbines).min(axis=0) + 1e9 * is_found
        if (distances <= POINT_M).any():
            is_found[distances.argmin()] = True
        else:
            foot = verdict.points[None, FOOT]
            false += (near(site, foot, (FALSE,), POINT_M) | on_empty_ground(site, foot))[0]
    return len(turbines), is_found.sum(), false


@torch.no_grad()
def box_score(
    checkpoint: Checkpoint, images: Sequence[LabelledImage], inputs: Inputs, device: torch.device
) -> HeldOutScore | None:
    """The mean AP50 over the classes of `inputs`, as which the `images` were read."""
    network, own = checkpoint.network().to(device), checkpoint.recipe.inputs
    zoom = inputs.resolution_m / own.resolution_m if inputs.resolution_m and own.resolution_m else 1
    images, found, truth = images[:: -(-len(images) // _MOST_IMAGES) or 1], [], []
    for image in track(images, "Scoring", len(images)):
        pixels = np.atleast_3d(cv2.resize(np.load(image.array), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
        rims = [(0, -side % checkpoint.recipe.network.stride) for side in pixels.shape[:2]]
        rows = network(torch.from_numpy(np.pad(pixels, [*rims, (0, 0)])).permute(2, 0, 1)[None].to(device)).cpu()
        seen = one_per_box(candidates(rows[rows[:, 6] > _LEAST_CONFIDENCE, 1:].numpy(), np.zeros(2), np.zeros(4)), _IOU)
        found.append(_labels(image, seen["corners"] / zoom, np.take(own.classes, seen["class"]), seen["confidence"]))
        truth.append(_labels(image, image.corners, np.take(inputs.classes, image.classes), 1, image.difficult))
    settings = EvaluateSettings(match="rotated" if checkpoint.recipe.network.rotated else "upright")
    mean = score(Labels.joined(found), Labels.joined(truth), settings).mean() if images else None
    return None if mean is None else HeldOutScore({"map50": round(mean, 3)}, f"mAP50 {mean:.3f}", round(mean, 3))


def _labels(
    image: LabelledImage,
    corners: np.ndarray,
    classes: np.ndarray,
    confidence: np.ndarray | float,
    difficult: np.ndarray | bool = False,
) -> Labels:
    count = len(corners)
    flags, scenes = np.full(count, difficult), np.full(count, image.array.stem, object)
    return Labels(corners, classes.astype(object), flags, np.full(count, confidence, float), scenes)


def report(before: HeldOutScore | None, after: HeldOutScore | None, path: Path) -> None:
    """Say whether the new model is better, and write the scores as JSON."""
    scores: dict[str, object] = {"before": None, "after": None, "better": None}
    if before and after:
        scores = {"before": before.facts, "after": after.facts, "better": after.merit > before.merit}
        log.info("On the held-out labels, before: %s. After: %s.", before.words, after.words)
        if after.merit > before.merit:
            log.info("The new model is better there.")
        else:
            how = "worse" if after.merit < before.merit else "no better"
            log.warning("The new model is %s there. Keep the old one, or label more of its errors.", how)
    else:
        log.warning("No labels could be held out, so nothing says that the new model is better. Label more places.")
    with writing(path) as draft:
        draft.write_text(json.dumps(scores) + "\n", encoding="utf-8")
