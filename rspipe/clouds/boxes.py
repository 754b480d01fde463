"""How much of each box the mask hides."""

import numpy as np

from rspipe.core.cloud_mask import CLEAR, CloudMask
from rspipe.core.columns import Column

HIDDEN = Column("hidden_share", "Share under cloud or its shadow", "Of the box, by the scene's cloud mask")

_STEPS = (np.arange(5) + 0.5) / 5


def hidden_shares(mask: CloudMask, corners: np.ndarray) -> np.ndarray:
    """For boxes (n, 4, 2) in the mask's CRS."""
    along, across = (steps.reshape(-1, 1, 1) for steps in np.meshgrid(_STEPS, _STEPS))
    first = corners[:, 0]
    points = first + along * (corners[:, 1] - first) + across * (corners[:, 3] - first)
    return (mask.at(points) > CLEAR).mean(axis=0)
