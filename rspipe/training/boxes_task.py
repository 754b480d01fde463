"""The task of finding boxes, learnt from labelled tiles."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor

from rspipe.training.assignment import fit_anchors
from rspipe.training.batches import batches
from rspipe.training.dataset import load_sets
from rspipe.training.labelled import LabelledTiles
from rspipe.training.loss import detection_loss
from rspipe.training.network.yolo import Yolo
from rspipe.training.pictures import batch_pictures, write_sheet
from rspipe.training.recipe import Recipe
from rspipe.training.sample import Batch

_VALIDATION_BATCHES, _ANCHOR_SAMPLES = 8, 64


class BoxesTask:
    """A `Task` for a `Yolo`, whose batches are made ahead by `workers` processes."""

    def __init__(self, recipe: Recipe, folder: Path, scratch: Path, workers: int) -> None:
        images, held_out = load_sets(folder, recipe, scratch)
        self._recipe, self._workers, self._tiles = recipe, workers, LabelledTiles(images, recipe.labelled)
        self.validation_images = held_out
        plain = replace(recipe.labelled, mosaic=0, flip=False, rotation_deg=0, zoom=(1, 1), colour=0)
        self._held_out = (
            list(batches(LabelledTiles(held_out, plain), recipe, 0, _VALIDATION_BATCHES, 0)) if held_out else []
        )
        self.state: dict[str, Any] = {}

    def prepare(self, network: Yolo) -> None:
        """The recipe's anchors, or else some that fit the boxes as training will show them."""
        given = self._recipe.network.anchors
        if (anchors := torch.tensor(given) if given else self._fitted_anchors()) is not None:
            for head, share in zip(network.levels, anchors.chunk(len(network.levels)), strict=True):
                head.anchors.copy_(share)

    def _fitted_anchors(self) -> Tensor | None:
        switches, rng = self._recipe.network, np.random.default_rng(self._recipe.schedule.seed)
        samples = [self._tiles.sample(rng, self._recipe.crop_sizes[0]) for _ in range(_ANCHOR_SAMPLES)]
        sides = Batch.of(samples, switches.rotated).boxes[:, 2:4].numpy()
        return fit_anchors(sides, switches.levels * switches.anchors_per_level) if len(sides) else None

    def write_picture(self, path: Path) -> None:
        write_sheet(
            batch_pictures(next(batches(self._tiles, self._recipe, 0, 1, 0)), self._recipe.inputs.classes), 4, path
        )

    def batches(self, start: int, stop: int, averaged: Yolo) -> Iterator[Batch]:
        return batches(self._tiles, self._recipe, start, stop, self._workers)

    def loss(self, network: Yolo, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        return detection_loss(network, Batch(*batch), self._recipe.loss)

    @torch.no_grad()
    def validate(self, averaged: Yolo, is_last: bool) -> dict[str, float]:
        losses = [sum(term.item() for term in self.loss(averaged, batch).values()) for batch in self._held_out]
        return {"validation": float(np.mean(losses))} if losses else {}
