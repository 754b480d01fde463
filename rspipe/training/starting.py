"""Where a run starts: its recipe completed from the data, and its first weights."""

import math
from pathlib import Path

import torch
from msgspec.structs import replace

from rspipe.core.errors import InputError, SettingError
from rspipe.datasets.labels.sets import is_set, set_facts
from rspipe.inventory.runs import is_run_folder
from rspipe.settings.detection import shipped_models
from rspipe.settings.training import TrainSettings
from rspipe.training.checkpoint import Checkpoint, build_network, load_weights, read_checkpoint
from rspipe.training.dataset import find_images
from rspipe.training.graph import read_exported
from rspipe.training.network.yolo import Yolo
from rspipe.training.recipe import Architecture, Inputs, Recipe, Schedule
from rspipe.training.task import Task

_FEWEST_STEPS = 300  # fewer leave the network untrained, however small the set
_RENDERED_EPOCH = 1000
_TURBINE_INPUTS = Inputs(
    classes=("wind-turbine",), normalisation="display", tile_size=1024,
    resolution_m=0.8, screen_resolution_m=1.6, screen_confidence=0.45,
)  # fmt: skip
_TUNING = Schedule(
    steps=160, batch_size=16, optimiser="adamw", learning_rate=0.002, verifier_share=0.04, weight_decay=0
)
_GENTLE_RATE = 0.0003  # the most for a box model that knows some of the classes already


def read_weights(name: str | Path) -> Checkpoint:
    """A shipped model by its name, an exported model, or a checkpoint."""
    path = shipped_models().get(str(name), Path(name))
    return read_exported(path) if path.suffix.lower() == ".onnx" else read_checkpoint(path)


def parent_of(recipe: Recipe, settings: TrainSettings) -> Checkpoint | None:
    """The model that a run starts from. A turbine recipe on a user's own labels starts from the shipped one."""
    name = settings.weights or ("turbines" if recipe.rendered and _are_own_labels(recipe, settings) else None)
    return read_weights(name) if name else None


def complete(recipe: Recipe, settings: TrainSettings, parent: Checkpoint | None) -> Recipe:
    """`recipe` with the network of the model that it fine-tunes, and with what it leaves to the training set."""
    if recipe.rendered and parent and not parent.is_turbine_model:
        raise SettingError("these --weights are of another design than the turbine model; use --weights turbines")
    if parent and parent.is_turbine_model and (not recipe.rendered or _are_own_labels(recipe, settings)):
        return _for_tuning(recipe, settings, parent)
    if settings.images or settings.complete or settings.resolution_m or settings.bands:
        raise SettingError("--images, --complete, --resolution and --bands are only for fine-tuning a turbine model")
    recipe, images = (
        (_for_rendering(recipe, parent), _RENDERED_EPOCH) if recipe.rendered else _for_boxes(recipe, settings, parent)
    )
    schedule = recipe.schedule
    steps = schedule.steps or max(math.ceil(schedule.epochs * images / schedule.batch_size), _FEWEST_STEPS)
    return replace(recipe, schedule=replace(schedule, steps=settings.steps or steps))


def first_checkpoint(recipe: Recipe, task: Task, parent: Checkpoint | None) -> Checkpoint:
    """Seeded and pretrained weights; or the parent's, with new heads unless they find some of the same things."""
    torch.manual_seed(recipe.schedule.seed)
    network = build_network(recipe)
    if parent and parent.is_turbine_model:
        load_weights(network, parent.averaged)
    elif parent and isinstance(network, Yolo) and _shared_classes(recipe, parent):
        load_weights(network, parent.averaged | _class_rows(network, recipe, parent))
    elif parent:
        task.prepare(network)
        heads = {name: values for name, values in network.state_dict().items() if name.startswith("heads.")}
        load_weights(
            network, {name: values for name, values in parent.averaged.items() if not name.startswith("heads.")} | heads
        )
    else:
        task.prepare(network)
        network.load_pretrained()
    return Checkpoint(recipe, 0, network.state_dict())


def _are_own_labels(recipe: Recipe, settings: TrainSettings) -> bool:
    """Whether `--data` is labels, and not the folder of the photos that a turbine recipe names."""
    data, photos = settings.data, recipe.rendered.photos if recipe.rendered else ()
    if settings.images or data.is_file() or is_run_folder(data):
        return True
    return is_set(data) and not any(next(data.glob(each.pattern), None) for each in photos)


def _for_tuning(recipe: Recipe, settings: TrainSettings, parent: Checkpoint) -> Recipe:
    """Other recipes' schedules are for a start from nothing, so little of them is kept."""
    classes = recipe.inputs.classes or set_facts(settings.data).get("classes")
    if len(classes := tuple(classes or parent.recipe.inputs.classes)) > 1:
        raise SettingError("a turbine model learns one class; train the recipe turbines, or use --weights objects")
    steps = settings.steps or (not recipe.rendered and recipe.schedule.steps) or _TUNING.steps
    rate = min(recipe.schedule.learning_rate, _TUNING.learning_rate)
    schedule = replace(_TUNING, steps=steps, learning_rate=rate, seed=recipe.schedule.seed)
    inputs = replace(parent.recipe.inputs, classes=classes)
    return Recipe(inputs=inputs, network=Architecture(foot=True), schedule=schedule, labelled=recipe.labelled)


def _for_rendering(recipe: Recipe, parent: Checkpoint | None) -> Recipe:
    start = parent.recipe.inputs if parent else _TURBINE_INPUTS
    # The scores of the first design's screen, which had an inspector, meant something else.
    lowest = None if recipe.network.inspector else recipe.inputs.screen_confidence
    inputs = replace(start, screen_confidence=lowest or start.screen_confidence)
    return replace(recipe, inputs=inputs, network=Architecture(foot=True), schedule=replace(recipe.schedule, sizes=()))


def _for_boxes(recipe: Recipe, settings: TrainSettings, parent: Checkpoint | None) -> tuple[Recipe, int]:
    """With the number of images."""
    data, inputs, network, schedule = settings.data, recipe.inputs, recipe.network, recipe.schedule
    if not (images := sum(len(find_images(data, each)) for each in recipe.labelled.train)):
        pattern = recipe.labelled.train[0].pattern
        raise InputError(data, f"holds no {pattern}; give --data a training set from rspipe tile --labels")
    facts = set_facts(data)
    if not (classes := inputs.classes or tuple(facts.get("classes", ()))):
        raise InputError(data, "has no dataset.toml with classes; run rspipe tile --labels, or list the recipe's")
    inputs = replace(inputs, classes=classes, resolution_m=inputs.resolution_m or facts.get("resolution_m"))
    if parent:
        inputs = replace(inputs, bands=parent.recipe.inputs.bands, normalisation=parent.recipe.inputs.normalisation)
        network = replace(parent.recipe.network, foot=False, inspector=False)
        tile_size, *sizes = (size + -size % network.stride for size in (inputs.tile_size, *schedule.sizes))
        inputs, schedule = replace(inputs, tile_size=tile_size), replace(schedule, sizes=tuple(sizes))
        if _shared_classes(replace(recipe, inputs=replace(recipe.inputs, classes=classes)), parent):
            schedule = replace(schedule, learning_rate=min(schedule.learning_rate, _GENTLE_RATE))
    elif network.foot:
        raise SettingError("foot needs rendered data, or --weights turbines")
    inputs = replace(inputs, normalisation=facts.get("normalisation", inputs.normalisation))
    return replace(recipe, inputs=inputs, network=network, schedule=schedule), images


def _shared_classes(recipe: Recipe, parent: Checkpoint) -> list[str]:
    """None if the parent's heads find feet."""
    theirs = () if parent.recipe.network.foot else parent.recipe.inputs.classes
    return [name for name in recipe.inputs.classes if name in theirs]


def _class_rows(network: Yolo, recipe: Recipe, parent: Checkpoint) -> dict[str, torch.Tensor]:
    """The parent's weights whose shape depends on the classes, with new rows for the classes that it lacks."""
    ours, theirs, weights = recipe.inputs.classes, parent.recipe.inputs.classes, {}
    for level, head in enumerate(network.levels):
        first = sum(head.parts[:3])
        for name, fresh in head.details.state_dict().items():
            key = f"heads.{level}.details.{name}"
            new, old = (each.unflatten(0, (len(head.anchors), -1)) for each in (fresh.clone(), parent.averaged[key]))
            new[:, :first], new[:, first + len(ours) :] = old[:, :first], old[:, first + len(theirs) :]
            for each in _shared_classes(recipe, parent):
                new[:, first + ours.index(each)] = old[:, first + theirs.index(each)]
            weights[key] = new.flatten(0, 1)
    return weights
