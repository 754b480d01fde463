"""What a model's file says about how to use it."""

import json
from dataclasses import asdict, dataclass
from typing import Final, Literal, Self, get_args

METADATA_KEY = "rspipe"
"""The key in an ONNX file's metadata that holds a `ModelSpec` as JSON."""

INT8_KEYS = ("rspipe_int8_screen", "rspipe_int8_verifier")
"""The keys that may hold each network of a `STAGED` model once more, as an ONNX model in int8 and Base64."""

STAGED: Final = "screen-verifier"
"""The layout of a file with two networks: one marks candidates at a coarser resolution, and one judges them."""

FORMAT = 2
_LARGEST_TILE = 8192

Normalisation = Literal["paper", "display"]
Layout = Literal[
    "rspipe",
    "screen-verifier",
    "ultralytics-obb",
    "ultralytics-obb-final",
    "ultralytics",
    "ultralytics-final",
    "yolov5",
    "yolov5-csl",
    "rt-detr",
]


@dataclass(frozen=True)
class ModelSpec:
    """How to feed a model and read its output.

    Attributes:
        classes: The name of each class, by index.
        tile_size: The side of the tiles to scan with, in pixels.
        stride: The sides of an input must be multiples of this.
        bands: The bands that the model takes, in order.
        resolution_m: The ground resolution that it was trained at; None takes any image as it is.
        screen_resolution_m: The resolution at which a `STAGED` model screens.
        screen_confidence: The confidence from which a candidate of the screen gets a second look.
        normalisation: How pixels become 8-bit (see `rspipe.detection.normalise`).
        layout: The arrangement of its output (see `rspipe.detection.layouts`).
        has_foot: Whether it finds each object by the point where it stands, and not by its box.
    """

    classes: tuple[str, ...]
    tile_size: int = 1024
    stride: int = 32
    bands: tuple[str, ...] = ("red", "green", "blue")
    resolution_m: float | None = None
    screen_resolution_m: float | None = None
    screen_confidence: float | None = None
    normalisation: Normalisation = "display"
    layout: Layout = "rspipe"
    has_foot: bool = False

    def __post_init__(self) -> None:
        for names in (self.classes, self.bands):
            if not names or not all(isinstance(name, str) for name in names):
                raise ValueError("classes and bands must be lists of names")
        if not 0 < self.stride <= self.tile_size <= _LARGEST_TILE or self.tile_size % self.stride:
            raise ValueError(f"the tile size {self.tile_size} is too large, or no multiple of stride {self.stride}")
        if any(value is not None and not value > 0 for value in (self.resolution_m, self.screen_resolution_m)):
            raise ValueError("a resolution must be above 0")
        if self.screen_resolution_m and not (self.resolution_m and self.screen_confidence):
            raise ValueError("a screen resolution needs a resolution and a screen confidence")
        if self.normalisation not in get_args(Normalisation) or self.layout not in get_args(Layout):
            raise ValueError(f"unknown normalisation or layout: {self.normalisation}, {self.layout}")

    def to_json(self) -> str:
        """The text to store under `METADATA_KEY`."""
        return json.dumps({"format": FORMAT if self.layout == STAGED else 1, **asdict(self)}, ensure_ascii=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """The inverse of `to_json`. Raises ValueError for any other text, and for a newer format."""
        try:
            fields = json.loads(text)
            if (version := fields.pop("format")) > FORMAT:
                raise ValueError(f"format {version} is newer than this version of rspipe reads; upgrade rspipe")
            return cls(**fields | {key: tuple(fields[key]) for key in ("classes", "bands")})
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"missing or unknown field: {error}") from error
