"""The settings of detection."""

import datetime
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from rspipe.core.errors import InputError, SettingError
from rspipe.settings.dates import as_date

SPEED_ONLY = ("gpu", "threads", "batch")
"""The fields that change how fast the boxes are found, and not which."""


@dataclass(frozen=True)
class DetectSettings:
    """What to detect with, and how. None leaves a choice to the model's file.

    Attributes:
        model: A shipped model's name, or the path of an ONNX file.
        confidence: The lowest confidence that is kept.
        exhaustive: Where a model screens, do that at full resolution too, and verify every peak.
        tile_size: The side of a tile, in pixels.
        overlap: What neighbouring tiles share, in pixels.
        nms_iou: Two boxes of one class that overlap by more than this are one object.
        classes: The model's class names, by index.
        model_resolution_m: The ground resolution that the model was trained at.
        resolution_m: The ground resolution of an image without georeferencing, or else of a model without its own.
        bands: The names of a raster file's bands, in order.
        gpu: The number of the CUDA device to run on; None for the CPU.
        fp16: Whether the GPU computes in half precision; by default it does for the shipped models. False also keeps
            a turbine model in float32 on the CPU.
        batch: Tiles in one run of the GPU.
        threads: Threads to work on; by default one a core.
        date: Of a raster file that carries none.
    """

    model: str = "turbines"
    confidence: float = 0.5
    exhaustive: bool = False
    tile_size: int | None = None
    overlap: int | None = None
    nms_iou: float | None = None
    classes: tuple[str, ...] | None = None
    model_resolution_m: float | None = None
    resolution_m: float | None = None
    bands: tuple[str, ...] | None = None
    gpu: int | None = None
    fp16: bool | None = None
    batch: int = 8
    threads: int | None = None
    date: datetime.date | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "date", as_date(self.date, "--date"))
        limits = {
            "--confidence": (self.confidence, 0.001, 1),
            "--nms-iou": (self.nms_iou, 0.01, 1),
            "--tile-size": (self.tile_size, 64, 4096),
            "--overlap": (self.overlap, 16, 2048),
            "--resolution": (self.resolution_m, 0.001, 1000),
            "--model-resolution": (self.model_resolution_m, 0.001, 1000),
            "--gpu": (self.gpu, 0, 255),
            "--batch": (self.batch, 1, 256),
            "--threads": (self.threads, 1, 4096),
        }
        for option, (value, lowest, highest) in limits.items():
            if value is not None and not lowest <= value <= highest:
                raise SettingError(f"{option} must be from {lowest} to {highest}, not {value}")
        for option, names in (("--classes", self.classes), ("--bands", self.bands)):
            if names is not None and not (names and all(names) and len(set(names)) == len(names)):
                raise SettingError(f"{option} must be different names with commas between them")
        if self.fp16 and self.gpu is None:
            raise SettingError("--fp16 needs --gpu")

    @property
    def model_path(self) -> Path:
        """The model's file."""
        shipped = shipped_models()
        path = shipped.get(str(self.model), Path(self.model))
        if not path.is_file():
            raise InputError(path, f"no such model; name an ONNX file, or a shipped model ({', '.join(shipped)})")
        return path


def shipped_models() -> dict[str, Path]:
    """The models that are installed with rspipe, by name."""
    folder = Path(str(resources.files("rspipe_models")))
    return {path.stem: path for path in sorted(folder.glob("*.onnx"))}
