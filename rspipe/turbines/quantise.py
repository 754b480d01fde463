"""A turbine model in int8, calibrated on what its two networks are given in the user's own images."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from rspipe.core.errors import InputError
from rspipe.detection.detector import Detector, load_detector
from rspipe.detection.quantise import convert
from rspipe.io.output import writing
from rspipe.io.raster import open_raster
from rspipe.io.raster_folder import RasterFiles, find_scenes
from rspipe.settings.detection import DetectSettings
from rspipe.turbines.key_points import FOOT
from rspipe.turbines.screen import Network
from rspipe.turbines.search import Search
from rspipe.turbines.strips import SHAPE

_SCENES, _TILES, _STRIPS, _SIDE = 24, 32, 96, 512
_SAME_FOOT_PX = 12


def quantise_turbines(model: Path, output: Path, images: str | Path) -> dict[str, int]:
    """Like `rspipe.detection.quantise.quantise`, but the two models are compared on whole images."""
    settings, scenes = DetectSettings(model=str(model)), find_scenes(Path(images))
    scenes, original = scenes[:: -(-len(scenes) // _SCENES)], load_detector(settings)
    tiles: list[np.ndarray] = []
    strips: list[np.ndarray] = []
    before = [_feet(scene, original, settings, (tiles, strips)) for scene in scenes]
    if not tiles:
        raise InputError(images, "has no valid pixels to calibrate on")
    tiles, strips = tiles[:: len(tiles) // _TILES + 1], strips[:: len(strips) // _STRIPS + 1]
    strips = strips or [np.resize(tiles[0], (1, 3, *SHAPE))]
    feeds = [
        original.stages[0].feed(tiles[index % len(tiles)]) | original.stages[1].feed(strips[index % len(strips)])
        for index in range(max(len(tiles), len(strips)))
    ]
    with writing(output) as draft:
        convert(model, draft, feeds)
        converted = load_detector(replace(settings, model=str(draft)))
    after = [_feet(scene, converted, settings, None) for scene in scenes]
    again = sum((KDTree(new).query(old)[0] < _SAME_FOOT_PX).sum() for old, new in zip(before, after, strict=True))
    boxes, added = sum(map(len, before)), max(sum(map(len, after)) - again, 0)
    return {"tiles": len(tiles), "boxes": boxes, "found_again": int(again), "added": int(added)}


def _feet(
    scene: RasterFiles, detector: Detector, settings: DetectSettings, inputs: tuple[list, list] | None
) -> np.ndarray:
    """The turbines in a scene. `inputs` are given what each network saw."""

    def recording(network: Network, seen: list[np.ndarray]) -> Network:
        def run(batch: np.ndarray) -> list[np.ndarray]:
            if len(seen) < 10 * _STRIPS:
                seen.append(batch[..., :_SIDE, :_SIDE].copy())
            return network(batch)

        return run

    with open_raster(scene) as image:
        search = Search.of(image, detector, settings)
        search = replace(search, networks=tuple(map(recording, search.networks, inputs))) if inputs else search
        return np.reshape([verdict.points[FOOT] for verdict in search.run()[0]], (-1, 2))
