"""A batch for both networks of a turbine model: the four parts of the screen's examples, then the verifier's three."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from rspipe.training.recipe import Schedule
from rspipe.training.turbines.examples import Examples

PARTS = 7

_CROPS_A_STRIP = 2


def draw_batch(examples: Examples, schedule: Schedule, number: int) -> list[Tensor]:
    """In half precision, to travel between processes. It depends only on the seed and its `number`."""
    rng = np.random.default_rng([schedule.seed, number, 3])
    crops = [examples.for_screen(rng) for _ in range(_CROPS_A_STRIP * schedule.batch_size)]
    strips = [examples.for_verifier(rng) for _ in range(schedule.batch_size)]
    parts = (*zip(*crops, strict=True), *zip(*strips, strict=True))
    return [torch.from_numpy(np.stack(part, dtype=np.float32)).half() for part in parts]


def echoed(batch: Sequence[Tensor], echo: int) -> list[Tensor]:
    """The batch under the symmetry with this number, from 0 to 7. A strip can only be mirrored across its shadow."""
    contrast, heat, weight, direction, strip, is_turbine, points = batch
    crops = [contrast, heat, weight, direction]
    if echo & 1:
        crops = [part.mT for part in (*crops[:3], direction.flip(1))]
        strip, points = strip.flip(3), points.flip(3)
    for bit, axis in ((2, 0), (4, 1)):
        if echo & bit:
            crops = [part.flip(3 - axis) for part in crops]
            crops[3][:, axis] *= -1
    return [*crops, strip, is_turbine, points]
