import sys
import warnings

import cv2
import numpy as np
import pytest
import torch

from rspipe.core.boxes import to_corners
from rspipe.training.batches import batches
from rspipe.training.dataset import LabelledImage
from rspipe.training.labelled import LabelledTiles
from rspipe.training.loader import made_ahead
from rspipe.training.recipe import Inputs, LabelledData, Recipe, Schedule


@pytest.fixture(params=[1, 3, 4])
def source(request, tmp_path):
    """One white bar on black."""
    pixels, corners = np.zeros((200, 300, request.param), np.uint8), to_corners(np.array([[150.0, 80, 40, 12, 0.5]]))
    cv2.fillConvexPoly(pixels, np.int32(np.rint((corners[0] - 0.5) * 16)), (255,) * 4, shift=4)
    np.save(tmp_path / "0.npy", pixels)
    image = LabelledImage(tmp_path / "0.npy", corners, np.array([0]), np.array([False]), 1)
    return LabelledTiles([image], LabelledData(mosaic=0.5))


def test_boxes_follow_their_pixels_through_every_change(source):
    recipe = Recipe(inputs=Inputs(tile_size=256), schedule=Schedule(batch_size=2, echoes=4))
    checked = 0
    for batch in batches(source, recipe, 0, 24, workers=0):
        for index, box in zip(batch.image_index, batch.boxes.numpy(), strict=True):
            if (batch.image_index == index).sum() == 1 and not (batch.ignored[:, 0] == index).any():
                white = np.argwhere(batch.images[index, 0].numpy() > 90)[:, ::-1] + 0.5
                if len(white) > box[2] * box[3]:  # not cut by an edge
                    along = np.linalg.eigh(np.cov(white.T))[1][:, 1]
                    assert white.mean(axis=0) == pytest.approx(box[:2], abs=1.5)
                    assert abs(along @ (np.cos(box[4]), np.sin(box[4]))) > 0.995
                    checked += 1
    assert checked > 10


def test_a_batch_depends_only_on_its_step(source):
    recipe = Recipe(inputs=Inputs(tile_size=64), schedule=Schedule(batch_size=2, echoes=3))
    whole, resumed = (list(batches(source, recipe, start, 8, workers=0)) for start in (0, 4))
    assert [batch.images.equal(other.images) for batch, other in zip(whole[4:], resumed, strict=True)] == [True] * 4
    assert not whole[0].images.equal(whole[1].images)


@pytest.mark.skipif(sys.platform != "linux", reason="counts on Linux's limit of open files")
def test_a_loader_for_each_of_many_cores_stays_within_the_usual_limit_of_files():
    import resource

    def make(number):
        return [torch.full((1,), number) for _ in range(40)]

    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, limits[1]))
    try:
        with warnings.catch_warnings(action="ignore"):  # of more workers than cores
            numbers = [int(result[0]) for result in made_ahead(make, range(70), workers=64, tensors=40)]
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert numbers == list(range(70))
