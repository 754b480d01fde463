"""The task of fine-tuning a turbine model: it learns the user's verdicts, and elsewhere repeats its parent.

That is learning without forgetting (Li and Hoiem, 2016). The verifier's stem, the batch norms' statistics and the
calibration stay as they are.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from rspipe.training.pictures import write_strips
from rspipe.training.recipe import Recipe
from rspipe.training.tuning.pools import AS_BEFORE, fill_pools
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.networks import ScreenNetwork, TurbineModel

if TYPE_CHECKING:
    from rspipe.datasets.verdicts.sites import Site

_SCENES, _JUDGED_SHARE = 40, 3 / 8
_SURE_LOGIT = 3.0  # no verdict is pushed beyond it, which would only shift all others
_SCREEN_SCORE, _FOOT_WEIGHT, _PEAK_WEIGHT = 0.8, 16, 4
_KEPT_CHANGE = 0.7
_GAINS = {"verdict": 1, "repeat": 0.8, "features": 10, "key_points": 0.3, "screen": 0.1}


class TuningTask:
    """A `Task` for a `TurbineModel`, whose `parent` is on the device already."""

    def __init__(self, recipe: Recipe, parent: TurbineModel, sites: Sequence["Site"]) -> None:
        self._schedule, self._screen_m = recipe.schedule, recipe.inputs.screen_resolution_m or 1
        self._parent = parent.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        judge, scenes = Judge.of(parent, self._screen_m), min(_SCENES, 2 * (recipe.schedule.steps or 1))
        self._judged, self._repeated = fill_pools(sites, judge, scenes, recipe.schedule.seed)
        self.state: dict[str, Any] = {}

    def prepare(self, network: TurbineModel) -> None:
        """It starts as its parent."""

    def write_picture(self, path: Path) -> None:
        """The first batch's strips. Those with verdicts come first."""
        strip, _, heat = self._batch(0)[2:]
        write_strips(strip.numpy(), heat.numpy(), len(strip) // 2, path)

    def batches(self, start: int, stop: int, averaged: TurbineModel) -> Iterator[list[Tensor]]:
        return ([part.to(averaged.calibration.device) for part in self._batch(step)] for step in range(start, stop))

    def loss(self, network: TurbineModel, batch: Sequence[Tensor]) -> dict[str, Tensor]:
        network.eval()
        terms = self._verifier_loss(network, *batch[2:]) | {"screen": self._screen_loss(network.screen, *batch[:2])}
        return {name: _GAINS[name] * term for name, term in terms.items()}

    def validate(self, averaged: TurbineModel, is_last: bool) -> dict[str, float]:
        """Held-out labels choose nothing. The verifier ends part of the way back (Wortsman et al., 2022)."""
        if is_last:
            for new, old in zip(averaged.verifier.parameters(), self._parent.verifier.parameters(), strict=True):
                new.data.lerp_(old.data, 1 - _KEPT_CHANGE)
        return {}

    def _verifier_loss(self, network: TurbineModel, strip: Tensor, target: Tensor, heat: Tensor) -> dict[str, Tensor]:
        judged, (logits, maps, features) = target >= 0, _verify(network, strip)
        with torch.no_grad():
            old_logits, old_maps, old_features = _verify(self._parent, strip[~judged])
            heat = heat.flatten(2).index_put((~judged,), old_maps.exp() * old_logits.sigmoid()[:, None, None])
            is_firm = (target[~judged] == AS_BEFORE) | (old_logits.abs() > _SURE_LOGIT)
        margins = (logits[judged] * (2 * target[judged] - 1)).clamp(max=_SURE_LOGIT)
        drift = functional.smooth_l1_loss(logits[~judged], old_logits, reduction="none", beta=2)
        sums = heat.sum(2)
        return {
            "verdict": functional.softplus(-margins).sum() / max(len(margins), 1),
            "repeat": (drift * is_firm).mean(),
            "features": (features[~judged] - old_features).square().mean() / old_features.square().mean(),
            "key_points": (functional.kl_div(maps, heat, reduction="sum") - sums.xlogy(sums).sum()) / len(strip),
        }

    def _screen_loss(self, screen: ScreenNetwork, contrast: Tensor, feet: Tensor) -> Tensor:
        """The parent's heat map, raised at the user's feet. Its false peaks stay, since they only cost time."""
        found = screen(contrast)
        with torch.no_grad():
            before = self._parent.screen(contrast)
            heat = torch.maximum(before[:, :1].sigmoid(), _SCREEN_SCORE * feet)
            weight = 1 + _FOOT_WEIGHT * feet + _PEAK_WEIGHT * torch.maximum(heat, found[:, :1].sigmoid())
        errors = functional.binary_cross_entropy_with_logits(found[:, :1], heat, reduction="none")
        least = functional.binary_cross_entropy_with_logits(heat.logit(1e-6), heat, reduction="none")
        turns = heat.square() * (found - before)[:, 1:].square().sum(1, keepdim=True)
        return (weight * (errors - least) + turns).sum() / len(heat)

    def _batch(self, step: int) -> list[Tensor]:
        rng, size = np.random.default_rng([self._schedule.seed, step]), self._schedule.batch_size
        kinds = [self._judged if self._judged and row < size * _JUDGED_SHARE else self._repeated for row in range(size)]
        pools = [kind[(step + row) % len(kind)] for row, kind in enumerate(kinds)]
        crops = [pool.for_screen(rng, self._screen_m) for pool in pools]
        parts = (*zip(*crops, strict=True), *zip(*(pool.for_verifier(rng) for pool in pools), strict=True))
        return [torch.from_numpy(np.stack(part, dtype=np.float32)) for part in parts]


def _verify(model: TurbineModel, strip: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Calibrated logits, the flat logarithms of the heat maps, and the features that the verdict is read from."""
    features: list[Tensor] = []
    with model.verifier.layer3.register_forward_hook(lambda _, __, output: features.append(output)):
        logits, maps = model.verifier(strip)
    return logits * model.calibration[0] + model.calibration[1], maps.flatten(2).log_softmax(2), features[0].float()
