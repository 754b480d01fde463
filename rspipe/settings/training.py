"""The settings of a training run that its recipe does not hold."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from rspipe.core.errors import InputError, SettingError

TUNED_MODEL, SCORES = "tuned.onnx", "scores.json"
"""What fine-tuning on labels leaves in its folder, beside the checkpoint."""


@dataclass(frozen=True)
class TrainSettings:
    """Where the data is, what to start from, and what to run on.

    Attributes:
        data: A training set from `rspipe tile --labels`, or the folder below which a recipe's patterns look. To
            fine-tune a turbine model it may also be a reviewed inventory, or labels.
        weights: A shipped model's name, an exported model or a checkpoint, to fine-tune.
        steps: Replaces the length that the recipe gives.
        gpu: The number of the CUDA device to train on; None for the CPU.
        threads: Threads to work on; by default one a core.
        images: The imagery of those labels, or of an inventory that does not lead to it.
        complete: Whether ground without a label or a box holds no turbine.
        resolution_m: The pixel size of those images, if they have no georeferencing.
        bands: The names of their bands in order, where the files do not have them.
    """

    data: Path = Path()
    weights: str | None = None
    steps: int | None = None
    gpu: int | None = None
    threads: int | None = None
    images: Path | None = None
    complete: bool = False
    resolution_m: float | None = None
    bands: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", Path(self.data))
        object.__setattr__(self, "images", self.images and Path(self.images))
        if self.resolution_m is not None and not 0.001 <= self.resolution_m <= 1000:
            raise SettingError(f"--resolution must be from 0.001 to 1000, not {self.resolution_m}")
        if self.steps is not None and self.steps < 1:
            raise SettingError(f"--steps must be 1 or more, not {self.steps}")


def shipped_recipes() -> dict[str, Path]:
    """The recipes that are installed with rspipe, by name."""
    return {path.stem: path for path in sorted(Path(str(resources.files("rspipe_models"))).glob("*.toml"))}


def recipe_path(name: str | Path) -> Path:
    """The file of a shipped recipe, or else the file `name`."""
    shipped = shipped_recipes()
    path = shipped.get(str(name), Path(name))
    if not path.is_file():
        raise InputError(path, f"no such recipe; name a TOML file, or a shipped recipe ({', '.join(shipped)})")
    return path
