"""Finds the places in the training photos that a model takes for turbines, so that it can be shown them again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import expit, logit
from torch import Tensor
from torch.nn import functional

from rspipe.training.loader import made_ahead
from rspipe.training.turbines.examples import CLEAR_M, screen_view, verifier_view
from rspipe.training.turbines.networks import TurbineModel
from rspipe.training.turbines.photos import Photo
from rspipe.turbines import screen, strips

_SIDE, _VIEWS_A_PHOTO, _BATCH = 256, 2, 32
_LOWEST_SCORE, _MOST_IN_A_VIEW = 0.15, 3
_LEAST_WEIGHT, _GREATEST_WEIGHT = 0.015, 0.4
_STILL_HARD, _FADING = 0.05, 0.6  # a weight, and the share of it that lasts into the next round


@dataclass(frozen=True)
class Miner:
    """`model` pointed at `photos`, which it sees with all the changes of training. Rows are `Examples.false_alarms`."""

    model: TurbineModel
    photos: Sequence[Photo]
    screen_resolution_m: float
    seed: Sequence[int]
    workers: int

    def mine(self, earlier: np.ndarray) -> np.ndarray:
        """The screen's false peaks and the `earlier` ones that were hard, weighted by the verifier's belief in each."""
        rows = np.vstack([self._peaks(), earlier[earlier[:, 6] > _STILL_HARD] * np.r_[np.ones(6), _FADING]])
        weights = np.minimum(_LEAST_WEIGHT + self._beliefs(rows), _GREATEST_WEIGHT)
        rows[:, 6] = np.maximum(rows[:, 6], weights)
        return rows

    @torch.no_grad()
    def _peaks(self) -> np.ndarray:
        found, count = [np.empty((0, 7))], math.ceil(_VIEWS_A_PHOTO * len(self.photos) / _BATCH)
        for contrast, views in made_ahead(self._views, range(count), self.workers, tensors=1):
            maps = self.model.screen(contrast.to(self.model.calibration.device))
            highest = functional.max_pool2d(maps[:, :1], 3, 1, 1).clamp(min=logit(_LOWEST_SCORE))
            scores, cells = torch.where(maps[:, :1] >= highest, highest, -torch.inf).flatten(1).topk(_MOST_IN_A_VIEW)
            directions = maps[:, 1:].flatten(2).gather(2, cells[:, None].expand(-1, 2, -1)).mT.cpu().numpy()
            places = (np.stack(np.divmod(cells.cpu().numpy(), _SIDE // screen.CELL)[::-1], -1) + 0.5) * screen.CELL
            for (index, zoom, matrix), real, at, towards in zip(
                views, scores.isfinite().cpu().numpy(), places, directions, strict=True
            ):
                photo, back = self.photos[index], np.linalg.inv(matrix[:, :2]).T
                at = (at - matrix[:, 2]) @ back
                kept = real & photo.is_background(at, CLEAR_M) & ((at > 0) & (at < photo.extent)).all(axis=1)
                found.append(np.column_stack(np.broadcast_arrays(index, *at.T, *(towards @ back).T, zoom, 0))[kept])
        return np.vstack(found)

    def _views(self, number: int) -> tuple[Tensor, list[tuple[int, float, np.ndarray]]]:
        rng, contrasts, views = np.random.default_rng([*self.seed, 0, number]), [], []
        for view in range(number * _BATCH, (number + 1) * _BATCH):
            photo, zoom = self.photos[index := view % len(self.photos)], np.exp(rng.normal(0, 0.3))
            centre, scale = photo.extent * rng.uniform(0.1, 0.9, 2), photo.resolution_m / self.screen_resolution_m
            contrast, matrix = screen_view(rng, photo, centre, zoom * scale, _SIDE)
            contrasts.append(contrast[None])
            views.append((index, zoom, matrix))
        return torch.from_numpy(np.stack(contrasts)), views

    @torch.no_grad()
    def _beliefs(self, rows: np.ndarray) -> np.ndarray:
        def cut(start: int) -> Tensor:
            rng, batch = np.random.default_rng([*self.seed, 1, start]), []
            for row in rows[start : start + _BATCH]:
                photo = self.photos[int(row[0])]
                axes = strips.axes(row[3:5], photo.resolution_m * row[5])
                batch.append(verifier_view(rng, strips.cut_strip(photo.pixels, row[1:3], axes)))
            return torch.from_numpy(np.stack(batch))

        batches = made_ahead(cut, range(0, len(rows), _BATCH), self.workers, tensors=1)
        logits = [self.model.verifier(batch.to(self.model.calibration.device))[0].cpu().numpy() for batch in batches]
        return expit(np.concatenate([[], *logits]))
