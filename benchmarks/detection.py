"""What detection costs and loses: `python -m benchmarks.detection [PART...]`, by default the first four.

merge    a million boxes
startup  `rspipe --help`, and one tile of 416 pixels
tile     what a scan adds to the network's own time, for each kind of file; of `objects`, or of MODEL=file
fp16     the shipped model with every value rounded to fp16, against float32, on real tiles
profile  CPU time by stage for a product: PRODUCT=archive DEM=file
"""

import os
import sys
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import cv2
import numpy as np
import onnx
import rasterio
import shapely
from affine import Affine
from onnx import TensorProto, helper, numpy_helper

from benchmarks import turbines
from benchmarks.support import DATA, print_row, rspipe, scratch
from rspipe.detection import graphs, patches
from rspipe.detection.blocks import SharedBlocks
from rspipe.detection.candidates import candidates, one_per_box
from rspipe.detection.detector import load_detector
from rspipe.detection.scan import scan
from rspipe.detection.session import Session
from rspipe.detection.spec import STAGED
from rspipe.io.growing import GrowingFile
from rspipe.io.raster import open_raster
from rspipe.scene import chips
from rspipe.scene.search import run_scene
from rspipe.sensors import archive
from rspipe.settings.detection import DetectSettings
from rspipe.settings.preprocessing import PreprocessSettings
from rspipe.settings.run import SceneSettings
from rspipe.turbines import screen
from rspipe.turbines.find import find_turbines
from rspipe.turbines.pan import Pan
from rspipe.turbines.search import Search

PICTURE = DATA / "dota-obb" / "images" / "P0000.jpg"
CORNER = (500_000, 4_700_000)
IOWA = sorted((DATA / "turbines-naip-iowa" / "images").glob(turbines.IOWA))


def merge():
    print_row("boxes", "kept", "CPU-s", header=True)
    for count in (100_000, 1_000_000):
        rng, side = np.random.default_rng(0), 60 * np.sqrt(count / 4)
        objects = rng.uniform((0, 0, 20, 8, 0, 0, 0, 0, 0), (side, side, 60, 20, np.pi, 0, 0, 0, 0), (count // 4, 9))
        rows = objects.repeat(4, axis=0) + rng.normal(0, (1, 1, 1, 1, 0.03, 1, 0, 0, 0), (count, 9))
        rows[:, 7:] = rows[:, :2]
        start = time.process_time()
        kept = one_per_box(candidates(rows, np.zeros(2), np.zeros(4)), 0.3)
        print_row(count, len(kept), f"{time.process_time() - start:.1f}")


def startup():
    with scratch() as folder:
        tile = next((DATA / "gf2-hami-pylon").glob("*.tif"))
        print_row("command", "best of 3", header=True)
        for words in (["--help"], ["detect", tile, "-o", folder / "a.gpkg", "--overwrite", "-q"]):
            print_row(words[0], min((rspipe(*words) for _ in range(3)), key=lambda cost: cost.wall_s))


STAGES = (
    (archive, "_copy", "inflating"),
    (GrowingFile, "write", "writing what is unpacked"),
    (SharedBlocks, "read", "pixels of the tiles"),
    (screen, "screen_input", "their local contrast"),
    (Session, "run", "the network"),
    (Session, "run_all", None),
    (Pan, "strip", "grey strips from PAN"),
    (Search, "_colours", "sharpened pixels for strips"),
    (patches, "_of_group", "measurements"),
    (chips, "_chip", "pictures"),
)


def stage_times(work):
    """CPU-seconds of `work` in all, and of its threads inside each of `STAGES`, and how often they were there."""
    seconds, calls = Counter(), Counter()

    def timed(function, name):
        def run(*arguments):
            start, result = time.thread_time(), function(*arguments)
            stage = name or ("the screen" if arguments[0].outputs == ["peaks"] else "the verifier")
            seconds[stage] += time.thread_time() - start
            calls[stage] += 1
            return result

        return run

    with ExitStack() as stack:
        for owner, function, name in STAGES:
            stack.enter_context(patch.object(owner, function, timed(getattr(owner, function), name)))
        start = time.process_time()
        work()
    return time.process_time() - start, seconds, calls


def write(path, pixels, resolution_m=0.8, **options):
    place = {"crs": "EPSG:32646", "transform": Affine.translation(*CORNER) @ Affine.scale(resolution_m, -resolution_m)}
    with rasterio.open(
        path, "w", "GTiff", *pixels.shape[:0:-1], len(pixels), dtype=pixels.dtype, **place, **options
    ) as f:
        f.write(pixels)
    return path


def found_in(path, detector, settings):
    with open_raster(path) as image:
        return (find_turbines if detector.spec.layout == STAGED else scan)(image, detector, settings)


def tile():
    settings = DetectSettings(model=os.environ.get("MODEL", "objects"))
    detector = load_detector(settings)
    picture = cv2.imread(str(PICTURE))[:4608, :3712]  # 5 by 4 whole tiles
    rgb, packed = picture[..., ::-1].transpose(2, 0, 1), {"tiled": True, "blockxsize": 512, "blockysize": 512}
    packed |= {"compress": "zstd", "zstd_level": 1, "predictor": 2, "interleave": "band"}
    print_row("file", "network, CPU-ms a tile", "all else", header=True)
    with scratch() as folder:
        cv2.imwrite(str(folder / "a.jpg"), picture)
        files = {
            "8-bit GeoTIFF": write(folder / "a.tif", rgb),
            "JPEG": folder / "a.jpg",
            "16-bit reflectance, ZSTD": write(folder / "b.tif", rgb[[2, 1, 0, 0]] * np.uint16(12), **packed),
        }
        with rasterio.open(folder / "b.tif", "r+") as reflectance:
            reflectance.scales = [1e-4] * 4
        found_in(write(folder / "warm.tif", rgb[:, :1024, :1024]), detector, settings)
        for name, path in files.items():
            total, seconds, _ = stage_times(lambda path=path: found_in(path, detector, settings))
            network = seconds["the network"]
            print_row(name, f"{1000 * network / 20:.0f}", f"{1000 * (total - network) / 20:.0f}")


def iowa_mosaic(path, photos, spacing):
    """Real tiles at 1 m in rows of 6, `spacing` pixels apart, on blurred copies of themselves."""
    cells = []
    for picture in map(cv2.imread, map(str, photos)):
        cell = cv2.resize(cv2.medianBlur(picture, 31), (spacing, spacing))
        cell[: picture.shape[0], : picture.shape[1]] = picture
        cells.append(cell)
    mosaic = np.vstack([np.hstack(cells[start : start + 6]) for start in range(0, len(cells) - 5, 6)])
    return write(path, mosaic[..., ::-1].transpose(2, 0, 1), 1.0)


def compare(reference, other):
    """How many boxes `reference` has, and how many of them `other` lacks and adds, by their feet."""
    first, second = (shapely.points(found.boxes[["lon", "lat"]].to_numpy()) for found in (reference, other))
    old, new = shapely.STRtree(second).query(first, "dwithin", 1e-4)  # about 10 m
    return np.array([len(first), len(first) - len(set(old)), len(second) - len(set(new))])


def fp16():
    settings = DetectSettings(fp16=False)
    model = graphs.simplified(settings.model_path)
    layers, nodes = graphs.half_layers(model), []
    weights = {name for node in model.graph.node if node.name in layers for name in node.input}
    for tensor in model.graph.initializer:
        if tensor.name in weights and tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(np.float32(np.float16(numpy_helper.to_array(tensor))), tensor.name))
    for node in model.graph.node:
        nodes.append(node)
        for place, name in enumerate(node.output if node.name in layers else []):
            node.output[place] = f"{name}_exact"
            nodes.append(helper.make_node("Cast", [f"{name}_exact"], [f"{name}_half"], to=TensorProto.FLOAT16))
            nodes.append(helper.make_node("Cast", [f"{name}_half"], [name], to=TensorProto.FLOAT))
    model.graph.CopyFrom(
        helper.make_graph(nodes, "half", model.graph.input, model.graph.output, model.graph.initializer)
    )
    with scratch() as folder:
        onnx.save(model, folder / "half.onnx")
        mosaic = iowa_mosaic(folder / "a.tif", IOWA[:120], 300)
        exact, half = (
            found_in(mosaic, load_detector(each), each)
            for each in (settings, replace(settings, model=folder / "half.onnx"))
        )
    count = min(len(exact.boxes), len(half.boxes))
    change = np.abs(exact.boxes["confidence"][:count] - half.boxes["confidence"][:count]).max()
    print_row("boxes in float32", "lost", "added", "largest change of confidence", header=True)
    print_row(*compare(exact, half), f"{change:.4f}")


def profile():
    detection = DetectSettings(model=os.environ.get("MODEL", "turbines"))
    settings = SceneSettings(detection=detection, preprocessing=PreprocessSettings(dem=os.environ.get("DEM")))
    total, seconds, calls = stage_times(lambda: run_scene(os.environ["PRODUCT"], settings))
    print_row("stage", "calls", "CPU-s", header=True)
    for name, spent in seconds.items():
        print_row(name, calls[name], f"{spent:.1f}")
    print_row("the rest", "", f"{total - seconds.total():.1f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (merge, startup, tile, fp16, profile)}
    for name in sys.argv[1:] or ("merge", "startup", "tile", "fp16"):
        parts[name]()
