"""The task of finding turbines. Each step trains both networks, and each round has new scenes and false alarms."""

import logging
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rspipe.training.loader import made_ahead
from rspipe.training.pictures import write_strips
from rspipe.training.recipe import Recipe, RenderedData
from rspipe.training.turbines.batches import PARTS, draw_batch, echoed
from rspipe.training.turbines.examples import Examples
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.losses import screen_loss, verifier_loss
from rspipe.training.turbines.mining import Miner
from rspipe.training.turbines.networks import TurbineModel
from rspipe.training.turbines.photos import Photo
from rspipe.training.turbines.rendered import render_scene

log = logging.getLogger(__name__)

_ROUND = 1680  # steps; a multiple of any number of echoes
_SHOWN_SCENES, _SHOWN_STRIPS = 4, 24


class TurbinesTask:
    """A `Task` for a `TurbineModel`, on weighted sets of real photos, and on rendered scenes of weight 1."""

    def __init__(
        self, recipe: Recipe, sets: list[tuple[list[Photo], float]], held_out: list[Photo], workers: int
    ) -> None:
        self._schedule, self._sets, self._held_out = recipe.schedule, sets, held_out
        self._screen_m, self._scenes = (
            recipe.inputs.screen_resolution_m or 1,
            (recipe.rendered or RenderedData()).scenes,
        )
        self._real = [photo for photos, _ in sets for photo in photos]
        self._workers = workers if sys.platform == "linux" else 0  # only a fork shares the photos
        self.state: dict[str, Any] = {}

    def prepare(self, network: TurbineModel) -> None:
        """Nothing in it depends on the data."""

    def write_picture(self, path: Path) -> None:
        examples, rng = self._examples(0, _SHOWN_SCENES), np.random.default_rng(0)
        strips, _, heat = zip(*(examples.for_verifier(rng) for _ in range(_SHOWN_STRIPS)), strict=True)
        write_strips(strips, heat, 12, path)

    def batches(self, start: int, stop: int, averaged: TurbineModel) -> Iterator[list[Tensor]]:
        schedule, echoes = self._schedule, self._schedule.echoes
        for first in range(start - start % _ROUND, stop, _ROUND):
            examples = self._examples(first, self._scenes)
            if first >= start:
                earlier = self.state.get("false_alarms", torch.empty(0, 7)).numpy()
                miner = Miner(averaged, examples.photos, self._screen_m, (schedule.seed, first), self._workers)
                self.state["false_alarms"] = torch.from_numpy(miner.mine(earlier[earlier[:, 0] < len(self._real)]))
            examples.false_alarms = self.state["false_alarms"].numpy()
            groups = range(max(first, start) // echoes, -(-min(first + _ROUND, stop) // echoes))
            made = made_ahead(partial(draw_batch, examples, schedule), groups, self._workers, PARTS)
            for group, batch in zip(groups, made, strict=True):
                batch = [part.to(averaged.calibration.device, non_blocking=True).float() for part in batch]
                yield from (echoed(batch, echo) for echo in range(echoes) if start <= group * echoes + echo < stop)

    def loss(self, network: TurbineModel, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        return screen_loss(network.screen, *batch[:4]) | verifier_loss(network.verifier, *batch[4:])

    def validate(self, averaged: TurbineModel, is_last: bool) -> dict[str, float]:
        """The model that does best on the held-out photos is kept, with their calibration, and is the result."""
        if not any(len(photo.points) for photo in self._held_out):
            return {}
        score = Judge.of(averaged, self._screen_m).score(self._held_out)
        if score.loss <= self.state.get("best_loss", np.inf):
            weights = {name: values.clone() for name, values in averaged.state_dict().items()}
            weights["calibration"] = weights["calibration"] * score.calibration[0]
            weights["calibration"][1] += score.calibration[1]
            self.state |= {"best_loss": score.loss, "best_accuracy": score.accuracy, "best": weights}
        if is_last:
            averaged.load_state_dict(self.state["best"])
            log.info("accuracy on the validation photos: %.3f", self.state["best_accuracy"])
        return {"validation": score.loss / len(self._held_out), "validation_accuracy": score.accuracy}

    def _examples(self, step: int, count: int) -> Examples:
        """From the real photos, and from `count` scenes that depend only on the seed and the `step`."""

        def render(number: int) -> Photo:
            return render_scene(np.random.default_rng([self._schedule.seed, step, 2, number]), self._real)

        return Examples([*self._sets, (list(made_ahead(render, range(count), self._workers)), 1)], self._screen_m)
