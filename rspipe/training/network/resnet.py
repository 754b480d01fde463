"""The first three stages of timm's ResNet-18, pretrained on ImageNet."""

from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor, nn

from rspipe.core.errors import InstallationError

PRETRAINED = "resnet18.a1_in1k"


class Stem(nn.Sequential):
    """Everything down to stride 4. While its weights are frozen, as they are at first, so are its statistics."""

    def train(self, mode: bool = True) -> "Stem":
        return super().train(mode and next(self.parameters()).requires_grad)


class FromBytes(nn.Module):
    """From our scaling of 8-bit values, x / 64 - 2, to that of ImageNet's red, green and blue."""

    def forward(self, images: Tensor) -> Tensor:
        mean, deviation = images.new_tensor([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)])[..., None, None]
        return images * (64 / 255 / deviation) + (128 / 255 - mean) / deviation


def stages(pretrained: bool = False) -> tuple[Stem, nn.Module, nn.Module]:
    """The parts that end at strides 4, 8 and 16. Pretrained weights are downloaded from Hugging Face once (47 MB)."""
    try:
        whole = _timm().create_model(PRETRAINED, pretrained=pretrained)
    except (OSError, RuntimeError) as error:
        raise InstallationError(f"cannot download timm/{PRETRAINED}, the pretrained ResNet-18: {error}") from error
    stem = Stem(OrderedDict((name, getattr(whole, name)) for name in ("conv1", "bn1", "maxpool", "act1", "layer1")))
    return stem.requires_grad_(False), whole.layer2, whole.layer3


def load_pretrained(*parts: nn.Module) -> None:
    """Fill the three `stages` with ImageNet's weights."""
    for part, published in zip(parts, stages(pretrained=True), strict=True):
        part.load_state_dict(published.state_dict())


def _timm() -> Any:
    try:
        import timm
    except RuntimeError:
        # Beside a CPU build of torch, PyPI's torchvision cannot load its operators, and its import then fails on
        # these two. timm imports it, but ResNets use none of them.
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
        import timm
    return timm
