"""A whole training run: from a recipe and data to a folder with a checkpoint, curves and a picture."""

import logging
import tempfile
from pathlib import Path

import torch
from msgspec.structs import replace

from rspipe.core.errors import OutputError
from rspipe.core.parallel import thread_count
from rspipe.settings.training import TrainSettings, recipe_path
from rspipe.training.boxes_task import BoxesTask
from rspipe.training.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from rspipe.training.dataset import load_sets
from rspipe.training.device import open_device
from rspipe.training.loop import fit
from rspipe.training.pictures import write_curves
from rspipe.training.recipe import Recipe, read_recipe
from rspipe.training.starting import complete, dataset_facts, first_checkpoint, read_weights
from rspipe.training.task import Task
from rspipe.training.turbines.judging import Judge
from rspipe.training.turbines.networks import TurbineModel
from rspipe.training.turbines.photos import read_photos
from rspipe.training.turbines.task import TurbinesTask
from rspipe.training.turbines.tiles import labelled_photos

log = logging.getLogger(__name__)


def train(recipe: str | Path, output: str | Path, settings: TrainSettings, *, overwrite: bool = False) -> Path:
    """Train a shipped recipe or a recipe file, and return the checkpoint, `last.pt` in the folder `output`.

    A run that was stopped goes on from its last checkpoint; `overwrite` starts afresh.
    """
    path, folder, device = recipe_path(recipe), Path(output), open_device(settings.gpu)
    parent = read_weights(settings.weights) if settings.weights else None
    plan = read_recipe(path)
    plan = replace(plan, schedule=replace(plan.schedule, steps=settings.steps or plan.schedule.steps))
    plan = complete(plan, settings.data, parent)
    last = folder / "last.pt"
    if settings.weights and last.exists() and Path(settings.weights).resolve() == last.resolve():
        raise OutputError(last, "this is an input; name another output with -o")
    state = None if overwrite else _resumed(last, plan)
    if state and state.step == plan.schedule.steps:
        return last

    threads = thread_count(settings.threads)
    workers = threads - 1 if settings.gpu is not None else threads // 4
    torch.set_num_threads(max(threads - workers, 1))
    # Windows deletes no array that is still mapped, as after Ctrl-C.
    with tempfile.TemporaryDirectory(prefix="rspipe-", ignore_cleanup_errors=True) as scratch:
        task: Task = (
            _turbines_task(plan, settings.data, path.parent, Path(scratch), parent, workers)
            if plan.network.foot
            else BoxesTask(plan, settings.data, Path(scratch), workers)
        )
        task.write_picture(folder / "batch.jpg")
        for checkpoint in fit(state or first_checkpoint(plan, task, parent), task, device):
            write_checkpoint(checkpoint, last)
            if checkpoint.history:
                write_curves(checkpoint.history, folder)
                log.debug(", ".join(f"{name} {value:.5g}" for name, value in checkpoint.history[-1].items()))
    return last


def _resumed(path: Path, recipe: Recipe) -> Checkpoint | None:
    if not path.exists():
        return None
    checkpoint = read_checkpoint(path)
    if checkpoint.recipe != recipe:
        raise OutputError(path, "comes from another recipe or training set; add --overwrite, or name another -o")
    log.info("%s has %d of %d steps", path, checkpoint.step, recipe.schedule.steps)
    return checkpoint


def _turbines_task(
    recipe: Recipe, folder: Path, recipe_folder: Path, scratch: Path, parent: Checkpoint | None, workers: int
) -> TurbinesTask:
    """On the photos that the recipe names; or else on labelled tiles, in which the `parent` finds the feet."""
    if recipe.rendered:
        named = [each for each in recipe.rendered.photos if not each.erased]
        sets = [(read_photos(folder, each, recipe_folder), each.weight) for each in named]
        held_out = [photo for each in recipe.rendered.validation for photo in read_photos(folder, each, recipe_folder)]
        return TurbinesTask(recipe, sets, held_out, workers)
    assert parent
    model, inputs = parent.network(), recipe.inputs
    assert isinstance(model, TurbineModel)
    judge = Judge.of(model, inputs.screen_resolution_m or 1)
    facts = dataset_facts(folder) if (folder / "dataset.toml").exists() else {}
    resolution_m = facts.get("resolution_m") or inputs.resolution_m or 1
    tiles, held_out = (labelled_photos(images, resolution_m, judge) for images in load_sets(folder, recipe, scratch))
    return TurbinesTask(recipe, [(tiles, 1)], held_out, workers)
