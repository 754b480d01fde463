"""Backbones. Each turns an image into three feature maps, at 4, 8 and 16 times the stem's stride."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn

from rspipe.training.network import resnet
from rspipe.training.network.blocks import C3, SPP, Activation, Conv, Focus, WideStem, csp
from rspipe.training.network.transformer import OnTokens, patch_merging, swin_pairs

_EMBEDDING = 96


@dataclass(frozen=True)
class Dimensions:
    """A network's input bands, the stride of its stem, its five widths, its four depths and its activation."""

    bands: int
    stem_stride: int
    channels: tuple[int, ...]
    depths: tuple[int, ...]
    act: Activation


class Backbone(nn.Module):
    """Three stages in a row. Each gives a map through its exit, with the last three of the network's widths."""

    def __init__(self, stages: list[nn.Module], exits: list[nn.Module] | None = None) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.exits = nn.ModuleList(exits or [nn.Identity() for _ in stages])

    def load_pretrained(self) -> None:
        """Start from published weights, if this backbone has any."""

    def forward(self, features: Tensor) -> list[Tensor]:
        maps = []
        for stage, way_out in zip(self.stages, self.exits, strict=True):
            features = stage(features)
            maps.append(way_out(features))
        return maps


def _csp(size: Dimensions, transformer: bool = False) -> Backbone:
    """YOLOv5's backbone. A stem of stride 4 quarters its cost, and suits objects that span many pixels."""
    widths, act = size.channels, size.act
    stem = (Focus if size.stem_stride == 2 else WideStem)(size.bands, widths[0], act)
    halvings = [Conv(widths[i], widths[i + 1], act, 3, 2) for i in range(3)]
    blocks = [csp(widths[i + 1], widths[i + 1], act, size.depths[i], residual=True) for i in range(3)]
    first = nn.Sequential(stem, halvings[0], blocks[0], halvings[1], blocks[1])
    return Backbone([first, nn.Sequential(halvings[2], blocks[2]), _last_stage(widths[3], size, transformer)])


def _last_stage(inputs: int, size: Dimensions, transformer: bool, halves: bool = True) -> nn.Sequential:
    """It ends in C3, or in R-YOLO's C3MSTR: the same block around attention."""
    width, depth, act = size.channels[4], size.depths[3], size.act
    end = C3(width, width, act, swin_pairs(width // 2, depth)) if transformer else csp(width, width, act, depth, False)
    start = Conv(inputs, width, act, 3, 2) if halves else Conv(inputs, width, act)
    return nn.Sequential(start, SPP(width, act), end)


def _mstr(size: Dimensions) -> Backbone:
    """R-YOLO's figure 4: a linear embedding, four stages with patch merging between them, and DW blocks."""
    patch = 2 * size.stem_stride
    embedding = nn.Sequential(nn.Conv2d(size.bands, _EMBEDDING, patch, patch), OnTokens(nn.LayerNorm(_EMBEDDING)))
    widths = [_EMBEDDING << stage for stage in (1, 2, 3)]
    stages: list[nn.Module] = [nn.Sequential(patch_merging(width // 2), swin_pairs(width, 1)) for width in widths]
    stages[0] = nn.Sequential(embedding, swin_pairs(_EMBEDDING, 1), stages[0])
    exits: list[nn.Module] = [
        nn.Sequential(nn.Conv2d(width, width, 3, padding=1, groups=width), Conv(width, outputs, size.act))
        for width, outputs in zip(widths, size.channels[2:], strict=True)
    ]
    return Backbone(stages, exits)


class _ResNet(Backbone):
    """Pretrained stages at strides 4, 8 and 16, then our last one.

    A `stem_stride` of 4 halves the image first. With 1 the maps are those of the three pretrained stages themselves.
    """

    def __init__(self, size: Dimensions, transformer: bool = False) -> None:
        stem, layer2, layer3 = resnet.stages()
        is_fine = size.stem_stride == 1
        last = _last_stage(256, size, transformer, halves=not is_fine)
        if is_fine:
            stages, widths = [nn.Sequential(resnet.FromBytes(), stem), layer2, nn.Sequential(layer3, *last)], (64, 128)
        else:
            scaled = nn.Sequential(nn.AvgPool2d(size.stem_stride // 2), resnet.FromBytes())
            stages, widths = [nn.Sequential(scaled, stem, layer2), layer3, last], (128, 256)
        exits = [Conv(width, outputs, size.act) for width, outputs in zip(widths, size.channels[2:4], strict=True)]
        super().__init__(stages, [*exits, nn.Identity()])
        self._pretrained = stem, layer2, layer3

    def load_pretrained(self) -> None:
        resnet.load_pretrained(*self._pretrained)


BACKBONES: dict[str, Callable[[Dimensions], Backbone]] = {
    "csp": _csp,
    "csp-mstr": lambda size: _csp(size, transformer=True),
    "mstr": _mstr,
    "resnet18": _ResNet,
    "resnet18-mstr": lambda size: _ResNet(size, transformer=True),
}
