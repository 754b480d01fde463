"""R-YOLO's loss (its equation 9): CIoU, objectness, class and angle, with focal loss and loss rank mining.

Every term is a sum divided by the number of assigned cells, so that one set of gains suits any tile size and
any number of classes.
"""

import math
from collections import defaultdict

import torch
from torch import Tensor
from torch.nn import functional

from rspipe.training.assignment import assign, ignored_cells, suited_anchors
from rspipe.training.network.head import ANGLE_BINS, Cells
from rspipe.training.network.yolo import Yolo
from rspipe.training.overlap import complete_iou
from rspipe.training.recipe import LossSettings
from rspipe.training.sample import Batch

CSL_RADIUS = 6
_CSL_SIGMA = 3.0


def detection_loss(network: Yolo, batch: Batch, settings: LossSettings) -> dict[str, Tensor]:
    """The weighted terms, by name. Their sum is what training lowers."""
    device, suits = network.lowest_confidence.device, suited_anchors(batch, network.levels)
    terms: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=device))

    def sent(values: Tensor) -> Tensor:
        return values.to(device, non_blocking=True)

    assigned = 0
    for (head, features), suited in zip(network.features(sent(batch.images)), suits, strict=True):
        logits = head.objectness(features).float()
        cells, objects = assign(batch, suited, head.stride, logits.shape)
        cells = Cells(*map(sent, cells))
        found, truth = head.predict(features, cells), sent(batch.boxes[objects])
        assigned += len(objects)

        overlap = complete_iou(found.centres, found.sides, truth)
        terms["box"] += settings.box * (1 - overlap).sum()
        if found.classes.shape[1] > 1:
            one_hot = functional.one_hot(sent(batch.classes[objects]), found.classes.shape[1]).float()
            terms["class"] += settings.classes * focal(found.classes, one_hot, settings).sum()
        if found.angles.shape[1] > 1:
            misses = functional.binary_cross_entropy_with_logits(
                found.angles, circular_smooth_labels(truth[:, 4]), reduction="sum"
            )
            terms["angle"] += settings.angle * misses / CSL_RADIUS

        # Confidence ranks boxes by their fit.
        target = torch.zeros_like(logits)
        target[cells] = settings.least_objectness + (1 - settings.least_objectness) * overlap.detach().clamp(min=0)
        counted = sent(~ignored_cells(batch, head.stride, logits.shape)) | (target > 0)
        losses = focal(logits, target, settings) * counted
        terms["objectness"] += settings.objectness * rank_mined(losses, settings.rank_share)
    return {name: term / max(assigned, len(batch.images)) for name, term in terms.items()}


def circular_smooth_labels(angles_rad: Tensor) -> Tensor:
    """R-YOLO's equation 15: a Gaussian window around each angle, over bins of one degree that wrap around."""
    away = torch.arange(ANGLE_BINS, device=angles_rad.device) - angles_rad[:, None] * (ANGLE_BINS / math.pi)
    away = (away + ANGLE_BINS / 2) % ANGLE_BINS - ANGLE_BINS / 2
    return torch.exp(-(away**2) / (2 * _CSL_SIGMA**2)) * (away.abs() < CSL_RADIUS)


def focal(logits: Tensor, target: Tensor, settings: LossSettings) -> Tensor:
    """R-YOLO's equation 12, times its factor xi. The default settings make it plain cross entropy."""
    loss = functional.binary_cross_entropy_with_logits(logits, target, reduction="none")
    if settings.focal_gamma:
        loss = loss * ((target - logits.sigmoid()).abs() + 1e-9) ** settings.focal_gamma
    return loss * settings.focal_xi * torch.where(target > 0, settings.focal_alpha, 1 - settings.focal_alpha)


def rank_mined(losses: Tensor, share: float) -> Tensor:
    """Loss rank mining: the sum of the highest `share` of each image's losses on one level."""
    losses = losses.flatten(1)
    return (losses if share == 1 else losses.topk(math.ceil(share * losses.shape[1]), sorted=False).values).sum()
