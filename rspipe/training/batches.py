"""The batches of a run. Each depends only on the seed and its step, so a resumed run sees what it would have seen."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np

from rspipe.training.labelled import LabelledTiles
from rspipe.training.loader import made_ahead
from rspipe.training.recipe import Recipe
from rspipe.training.sample import Batch, Sample


def batches(source: LabelledTiles, recipe: Recipe, start: int, stop: int, workers: int) -> Iterator[Batch]:
    """The batches of steps `start` to `stop`, made ahead by `workers` processes (or, with none, by this one)."""
    echoes = recipe.schedule.echoes
    groups = range(start // echoes, -(-stop // echoes))
    made = made_ahead(partial(_group, source, recipe), groups, workers, tensors=echoes * len(Batch._fields))
    for index, group in zip(groups, made, strict=True):
        yield from (batch for step, batch in enumerate(group, index * echoes) if start <= step < stop)


def _group(source: LabelledTiles, recipe: Recipe, index: int) -> list[Batch]:
    """One set of samples, shown `echoes` times in different orientations to share the cost of making it."""
    schedule = recipe.schedule
    rng = np.random.default_rng([schedule.seed, index])
    size = int(rng.choice(recipe.crop_sizes))
    count = max(1, round(schedule.batch_size * (np.median(recipe.crop_sizes) / size) ** 2))
    samples = [source.sample(rng, size) for _ in range(count)]
    orientations = np.array([(0, *rng.permutation(7) + 1) for _ in samples]).T[: schedule.echoes]
    return [Batch.of(list(map(_reoriented, samples, row)), recipe.network.rotated) for row in orientations]


def _reoriented(sample: Sample, orientation: int) -> Sample:
    """One of the eight symmetries of a square; 0 changes nothing."""
    transposed, flips = orientation & 4, [axis for axis in (0, 1) if orientation >> axis & 1]

    def raster(values: np.ndarray) -> np.ndarray:
        turned = cv2.transpose(values) if transposed else values
        for axis in flips:
            turned = cv2.flip(turned, 1 - axis)
        return turned.reshape(values.shape)

    def points(values: np.ndarray) -> np.ndarray:
        turned = (values[..., ::-1] if transposed else values).copy()
        turned[..., flips] = len(sample.pixels) - turned[..., flips]
        return turned

    return Sample(raster(sample.pixels), points(sample.corners), sample.classes, points(sample.ignored))
