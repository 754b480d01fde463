"""Checkpoints: tensors and plain values only, so that loading one never runs code."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch

from rspipe.core.errors import InputError, RspipeError
from rspipe.io.output import writing
from rspipe.training.network.format1 import FootYolo
from rspipe.training.network.yolo import Yolo
from rspipe.training.recipe import Recipe, to_recipe
from rspipe.training.turbines.networks import TurbineModel

FORMAT = 2


@dataclass(frozen=True)
class Checkpoint:
    """A run after `step` steps.

    Attributes:
        recipe: With its classes and resolution filled in.
        averaged: The moving average of the weights, which is what gets exported.
        state: What only resuming needs: the last weights, and the optimisers' and the task's own state.
        history: The step and the mean of each loss term, at intervals.
        origin: A digest of the labels and the parent's weights, so that a run never goes on with others.
    """

    recipe: Recipe
    step: int
    averaged: dict[str, torch.Tensor]
    state: dict[str, Any] = field(default_factory=dict)
    history: list[dict[str, float]] = field(default_factory=list)
    origin: str = ""

    @property
    def is_turbine_model(self) -> bool:
        """Whether it holds a screen and a verifier, and not a `Yolo`."""
        return "calibration" in self.averaged

    def network(self) -> Yolo | TurbineModel:
        """The trained network, ready for inference."""
        inputs, is_first_design = self.recipe.inputs, self.recipe.network.foot and not self.is_turbine_model
        network = (
            FootYolo(self.recipe.network, len(inputs.bands), len(inputs.classes))
            if is_first_design
            else build_network(self.recipe)
        )
        load_weights(network, self.averaged)
        return network.eval()


def build_network(recipe: Recipe) -> Yolo | TurbineModel:
    """The untrained network of a recipe."""
    inputs = recipe.inputs
    return TurbineModel() if recipe.network.foot else Yolo(recipe.network, len(inputs.bands), len(inputs.classes))


def load_weights(network: torch.nn.Module, weights: dict[str, torch.Tensor]) -> None:
    """Give `network` all its weights, or fail. An export lacks only the batch norms' counts, which nothing reads."""
    counts = {name: values for name, values in network.state_dict().items() if name.endswith("num_batches_tracked")}
    try:
        missing = network.load_state_dict(counts | weights, strict=False).missing_keys
    except RuntimeError as error:
        raise RspipeError(f"the weights do not fit their network: {str(error).splitlines()[1].strip()}") from error
    if missing:
        raise RspipeError(f"the weights do not fit their network: {missing[0]} is missing")


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    with writing(path) as draft, draft.open("wb") as file:
        torch.save({**vars(checkpoint), "recipe": msgspec.to_builtins(checkpoint.recipe), "format": FORMAT}, file)


def read_checkpoint(path: Path) -> Checkpoint:
    try:
        with path.open("rb") as file:
            stored = torch.load(file, map_location="cpu", weights_only=True)
    except FileNotFoundError as error:
        raise InputError(path, "does not exist") from error
    except (OSError, RuntimeError, EOFError, LookupError, ValueError, pickle.UnpicklingError) as error:
        raise InputError(path, "is damaged, or not a checkpoint of rspipe train") from error
    if not isinstance(stored, dict) or not {"format", "recipe", "averaged"} <= stored.keys():
        raise InputError(path, "is not a checkpoint of rspipe train")
    if (version := stored.pop("format")) > FORMAT:
        raise InputError(path, f"has checkpoint format {version}; upgrade rspipe to use it")
    return Checkpoint(**{**stored, "recipe": to_recipe(stored["recipe"], path)})
