"""Which cells answer for which objects, and anchors that suit a training set.

All of it runs on the CPU, where the size of a result can be known without waiting for the card.
"""

import numpy as np
import torch
from scipy.cluster.vq import kmeans2
from torch import Tensor

from rspipe.training.network.head import Cells, Head
from rspipe.training.sample import Batch

_GREATEST_RATIO = 3.0  # between a side and its anchor's; the head can reach 4


def fit_anchors(sides: np.ndarray, count: int) -> Tensor:
    """`count` anchors, smallest first: the k-means centres of the logarithms of `sides` (n, 2)."""
    logs = np.log(np.maximum(sides, 2))
    by_area = logs[np.argsort(logs.sum(axis=1))]
    starts = by_area[np.linspace(0, len(logs), 2 * count + 1)[1::2].astype(int)]
    # Each start is a member of its own cluster, so no cluster is empty however alike the boxes are.
    starts = starts + np.linspace(-0.01, 0.01, count)[:, None]
    centres, _ = kmeans2(np.vstack([logs, starts]), starts, iter=30, minit="matrix")
    return torch.from_numpy(np.exp(centres[np.argsort(centres.sum(axis=1))])).float()


def suited_anchors(batch: Batch, heads: list[Head]) -> Tensor:
    """Booleans (level, anchor, object). An object's best anchor always suits it."""
    ratio = batch.boxes[:, 2:4] / torch.stack([head.anchors for head in heads]).cpu()[:, :, None]
    misfit = torch.maximum(ratio, 1 / ratio).amax(-1)
    return (misfit < _GREATEST_RATIO) | (misfit == misfit.amin((0, 1)))


def assign(batch: Batch, suited: Tensor, stride: int, shape: torch.Size) -> tuple[Cells, Tensor]:
    """The cells of one level, and the object that each answers for.

    As in YOLOv5, they are the cell that holds the object's centre and the two neighbours nearest to it.
    """
    anchor, objects = torch.nonzero(suited).unbind(1)
    limit = torch.tensor([shape[-1], shape[-2]])
    position = (batch.boxes[objects, :2] / stride).clamp(min=0).minimum(limit - 0.01)
    towards = torch.where(position % 1 < 0.5, -1, 1)
    steps = torch.tensor([[0, 0], [1, 0], [0, 1]])[:, None]
    col_row = (position.long() + steps * towards).reshape(-1, 2)
    inside = ((col_row >= 0) & (col_row < limit)).all(1)
    objects, anchor, col_row = objects.repeat(3)[inside], anchor.repeat(3)[inside], col_row[inside]
    return Cells(batch.image_index[objects], anchor, col_row[:, 1], col_row[:, 0]), objects


def ignored_cells(batch: Batch, stride: int, shape: torch.Size) -> Tensor:
    """Booleans (image, 1, row, col): the cells that an ignored area touches."""
    ignored = np.zeros((shape[0], 1, *shape[-2:]), bool)
    areas = batch.ignored.numpy()
    edges = np.column_stack([np.floor(areas[:, 1:3] / stride), np.ceil(areas[:, 3:] / stride)]).clip(min=0)
    for image, left, top, right, bottom in np.column_stack([areas[:, 0], edges]).astype(int).tolist():
        ignored[image, 0, top:bottom, left:right] = True
    return torch.from_numpy(ignored)
