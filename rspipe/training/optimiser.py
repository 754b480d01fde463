"""Optimisers, and the course of the learning rate."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from rspipe.training.recipe import Schedule

_WARM_UP_STEPS = 100
_DECAYING_SHARE = 0.5


def optimisers(network: nn.Module, schedule: Schedule) -> list[torch.optim.Optimizer]:
    """The papers' SGD; AdamW; or Muon for the hidden layers' weights, with AdamW for the rest.

    A group's `share` is that of the learning rate which it takes: less for a verifier, which is pretrained.
    """
    weights: list[dict[str, Any]] = []
    others: list[dict[str, Any]] = []
    for share, part in ((schedule.verifier_share, True), (1, False)):
        named = [(name, values) for name, values in network.named_parameters() if values.requires_grad]
        named = [(name, values) for name, values in named if name.startswith("verifier.") == part]
        if named:
            hidden = [values for name, values in named if values.ndim > 1 and "heads." not in name]
            rest = [values for name, values in named if values.ndim <= 1 or "heads." in name]
            weights.append({"params": hidden, "weight_decay": schedule.weight_decay, "share": share})
            others.append({"params": rest, "weight_decay": 0, "share": share})
    rate = schedule.learning_rate
    if schedule.optimiser == "sgd":
        return [torch.optim.SGD([*weights, *others], rate, 0.937, nesterov=True)]
    if schedule.optimiser == "adamw":
        return [torch.optim.AdamW([*weights, *others], rate, (0.9, 0.99), fused=True)]
    return [Muon(weights, rate, schedule.weight_decay), torch.optim.AdamW(others, rate, (0.9, 0.99), fused=True)]


def rate_share(step: int, steps: int) -> float:
    """The learning rate as a share of its peak: a warm-up, a plateau, then a straight fall."""
    return min((step + 1) / min(_WARM_UP_STEPS, steps / 10), 1, 0.02 + (1 - step / steps) / _DECAYING_SHARE)


class Muon(torch.optim.Optimizer):
    """Momentum whose update is made orthogonal (Jordan et al., 2024), which needs far fewer steps than SGD.

    PyTorch's own takes no convolutions, and works in bfloat16, which most processors only emulate.
    """

    def __init__(self, weights: list[Any], rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            weights, by_shape = group["params"], defaultdict(list)
            for weight in weights:
                if "momentum" not in self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
            momenta, gradients = [self.state[each]["momentum"] for each in weights], [each.grad for each in weights]
            torch._foreach_lerp_(momenta, gradients, 0.08)
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            for weight, ahead in zip(weights, torch._foreach_lerp(gradients, momenta, 0.92), strict=True):
                by_shape[weight.shape].append((weight, ahead))
            for shape, pairs in by_shape.items():  # a card spends its time on starting each operation, not on its size
                updates = _orthogonal(torch.stack([ahead for _, ahead in pairs]).flatten(2))
                # This scale gives the update the size of AdamW's, so that both take one learning rate.
                size = 0.2 * math.sqrt(max(updates.shape[1:]))
                for (weight, _), update in zip(pairs, updates, strict=True):
                    weight.sub_(update.reshape(shape), alpha=group["lr"] * size)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value of each matrix near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = (matrices.mT if tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = torch.bmm(wide, wide.mT)
        wide = torch.baddbmm(wide, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
    return wide.mT if tall else wide
