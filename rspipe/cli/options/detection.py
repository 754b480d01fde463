"""The options of detection, which `detect` and `run` share."""

import click

from rspipe.cli.options import common
from rspipe.settings.detection import DetectSettings

_OPTIONS = {
    "model": click.option(
        "--model", metavar="NAME|FILE", default=DetectSettings.model, help="A shipped model, or an ONNX file."
    ),
    "confidence": click.option("--confidence", default=DetectSettings.confidence, help="The lowest that is kept."),
    "exhaustive": click.option(
        "--exhaustive", is_flag=True, help="Screen at full resolution too, and verify every peak."
    ),
    "gpu": common.gpu("Run on the first NVIDIA card, or card N."),
    "fp16": click.option(
        "--fp16/--fp32",
        default=None,
        show_default="fp16 for shipped models",
        help="The precision on the GPU. --fp32 also turns off int8 on the CPU.",
    ),
    "batch": click.option("--batch", default=DetectSettings.batch, help="Tiles in one run of the GPU."),
    "tile_size": click.option("--tile-size", type=int, show_default="the model's", help="A tile's side, in pixels."),
    "overlap": click.option("--overlap", type=int, show_default="1/8 of a tile", help="Between tiles, in pixels."),
    "nms_iou": click.option(
        "--nms-iou", type=float, show_default="0.3; upright boxes 0.5", help="Boxes that overlap more are one object."
    ),
    "classes": click.option(
        "--classes", metavar="A,B,...", callback=common.split_names, help="Class names, if the model's file has none."
    ),
    "model_resolution_m": click.option(
        "--model-resolution", "model_resolution_m", type=float, help="Metres a pixel that the model was trained at."
    ),
    "threads": common.threads,
}
_OF_A_RASTER = {
    "bands": common.bands,
    "date": common.date,
    "resolution_m": click.option(
        "--resolution", "resolution_m", type=float, help="Metres a pixel: of a plain image, or else of the model."
    ),
}

detect_options = common.options_of(DetectSettings, "detection", _OPTIONS)
detect_in_raster_options = common.options_of(DetectSettings, "detection", _OF_A_RASTER | _OPTIONS)
