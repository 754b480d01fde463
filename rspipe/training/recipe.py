"""A recipe: the TOML file that says which network to train, on what and how. docs/training.md lists its keys."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rspipe.core.errors import InputError
from rspipe.io.text import read_text

FORMAT = 1

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0)]
Weight = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """A table of a recipe."""


class Inputs(Section, frozen=True):
    """What the model looks at. Classes and resolution come from the training set where they are left out."""

    classes: tuple[str, ...] = ()
    bands: tuple[str, ...] = ("red", "green", "blue")
    normalisation: Literal["paper", "display"] = "paper"
    tile_size: Count = 416
    resolution_m: Positive | None = None
    screen_resolution_m: Positive | None = None
    screen_confidence: Share | None = None


class Architecture(Section, frozen=True):
    """The switches of the network family. `channels` and `depths` replace those of `size`.

    With `foot` the network is the turbine model, which has no other switches.
    """

    size: Literal["n", "s", "m"] = "n"
    channels: tuple[Count, Count, Count, Count, Count] | None = None
    depths: tuple[Count, Count, Count, Count] | None = None
    backbone: Literal["csp", "csp-mstr", "mstr", "resnet18", "resnet18-mstr"] = "csp"
    stem_stride: Literal[1, 2, 4] = 2
    activation: Literal["silu", "relu"] = "silu"
    cbam: Literal["none", "sequential", "parallel"] = "none"
    levels: Literal[1, 3] = 3
    anchors_per_level: Count = 3
    anchors: tuple[tuple[Positive, Positive], ...] = ()
    rotated: bool = True
    foot: bool = False
    inspector: bool = False

    @property
    def stride(self) -> int:
        """The pixels in a cell of the coarsest feature map, each way."""
        return 16 * self.stem_stride


class LossSettings(Section, frozen=True):
    """The gains of the four terms, and R-YOLO's two ways to dwell on hard examples."""

    box: Weight = 1.0
    objectness: Weight = 1.0
    least_objectness: Share = 0.5
    classes: Weight = 0.5
    angle: Weight = 0.3
    focal_gamma: Weight = 0.0
    focal_alpha: Share = 0.5
    focal_xi: Positive = 2.0
    rank_share: Annotated[float, Meta(gt=0, le=1)] = 1.0


class Schedule(Section, frozen=True):
    """How long and how fast to learn. `steps` replaces `epochs`; `sizes` are crop sides, drawn afresh each step.

    A `frozen_stem` keeps a pretrained network's first layers as they are, which halves the cost of a step.
    """

    epochs: Count = 100
    steps: Count | None = None
    batch_size: Count = 8
    sizes: tuple[Count, ...] = ()
    echoes: Annotated[int, Meta(ge=1, le=8)] = 1
    frozen_stem: bool = True
    optimiser: Literal["muon", "adamw", "sgd"] = "muon"
    learning_rate: Positive = 0.004
    verifier_share: Share = 0.25
    weight_decay: Weight = 0.03
    seed: Annotated[int, Meta(ge=0)] = 0


class LabelledImages(Section, frozen=True):
    """Images that match a pattern below the data folder, with their labels in a folder `labels` beside theirs.

    `rename` gives the model's name for a class that this set calls otherwise.
    """

    pattern: str
    weight: Positive = 1.0
    rename: dict[str, str] = {}


class LabelledData(Section, frozen=True):
    """Where the labelled images are (by default, where `rspipe tile` puts them), and the random changes to them."""

    train: Annotated[tuple[LabelledImages, ...], Meta(min_length=1)] = (LabelledImages(pattern="train/images/*"),)
    validation: tuple[LabelledImages, ...] = (LabelledImages(pattern="val/images/*"),)
    mosaic: Share = 0.75
    flip: bool = True
    rotation_deg: Annotated[float, Meta(ge=0, le=180)] = 180.0
    zoom: tuple[Positive, Positive] = (0.7, 1.4)
    colour: Weight = 0.3


class Photos(Section, frozen=True):
    """Real photos: a pattern below the data folder.

    `turbines` is a JSON file, beside the recipe, of the photos to take and where turbines stand in them; these have
    `weight` beside the rendered ones' 1. Without it the photos hold none, and have pixels of `resolution_m`.
    """

    pattern: str
    weight: Positive = 1.0
    turbines: str | None = None
    resolution_m: Positive = 1.0
    erased: bool = False  # such a set, in a recipe of the first turbine design, is left out


class RenderedData(Section, frozen=True):
    """Train a turbine model, on real `photos` and on `scenes` that are rendered on their ground for each round."""

    scenes: Count = 200
    photos: tuple[Photos, ...] = ()
    validation: tuple[Photos, ...] = ()
    # Recipes of the first turbine design have these keys, which are no longer read.
    resolutions_m: tuple[Positive, ...] = ()
    procedural_grounds: Count | None = None
    false_alarms: str | None = None


class Recipe(Section, frozen=True):
    """All that decides a training run, but for where the data lies."""

    format: int = FORMAT
    inputs: Inputs = Inputs()
    network: Architecture = Architecture()
    loss: LossSettings = LossSettings()
    schedule: Schedule = Schedule()
    labelled: LabelledData = LabelledData()
    rendered: RenderedData | None = None

    def __post_init__(self) -> None:
        if odd := [size for size in (*self.crop_sizes, self.inputs.tile_size) if size % self.network.stride]:
            raise ValueError(f"the size {odd[0]} is not a multiple of this network's stride, {self.network.stride}")
        is_resnet = self.network.backbone.startswith("resnet18")
        if (self.rendered or is_resnet) and self.inputs.bands != Inputs().bands:
            raise ValueError("rendered data and the resnet18 backbones take the bands red, green and blue")
        if self.network.stem_stride == 1 and not is_resnet:
            raise ValueError("a stem_stride of 1 needs a resnet18 backbone")
        if len(self.network.anchors) not in (0, count := self.network.levels * self.network.anchors_per_level):
            raise ValueError(f"this network takes {count} anchors")
        if self.network.inspector and not self.network.foot:
            raise ValueError("inspector needs foot")
        if not 1 <= len(self.inputs.bands) <= 4:
            raise ValueError("a network takes one to four bands")
        if self.inputs.screen_resolution_m and not (self.inputs.resolution_m and self.inputs.screen_confidence):
            raise ValueError("screen_resolution_m needs resolution_m and screen_confidence")

    @property
    def crop_sizes(self) -> tuple[int, ...]:
        """The sides of the images that training shows the network."""
        return self.schedule.sizes or (self.inputs.tile_size,)


def read_recipe(path: Path) -> Recipe:
    """The recipe in a TOML file."""
    try:
        table = tomllib.loads(read_text(path))
    except ValueError as error:
        raise InputError(path, f"is not TOML: {error}") from error
    if not table:
        raise InputError(path, "is empty; copy a shipped recipe to start from")
    return to_recipe(table, path)


def to_recipe(table: dict[str, Any], source: Path) -> Recipe:
    """The recipe in `table`, which was read from `source`."""
    if isinstance(table.get("format"), int) and table["format"] > FORMAT:
        raise InputError(source, f"has recipe format {table['format']}; upgrade rspipe to use it")
    try:
        return msgspec.convert(table, Recipe)
    except msgspec.ValidationError as error:
        raise InputError(source, f"is not a valid recipe: {error}") from error
