"""A whole training run: from a recipe and data to a folder with a checkpoint, curves and a picture."""

import hashlib
import logging
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from rspipe.core.errors import OutputError
from rspipe.core.parallel import thread_count
from rspipe.datasets.labels.sets import FALSE, TURBINE, label_file
from rspipe.settings.training import SCORES, TUNED_MODEL, TrainSettings, recipe_path
from rspipe.training.boxes_task import BoxesTask
from rspipe.training.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from rspipe.training.dataset import find_images
from rspipe.training.device import open_device
from rspipe.training.graph import write_graph
from rspipe.training.loop import fit
from rspipe.training.pictures import write_curves
from rspipe.training.recipe import LabelledImages, Recipe, RenderedData, read_recipe
from rspipe.training.starting import complete, first_checkpoint, parent_of
from rspipe.training.task import Task
from rspipe.training.tuning.scores import HeldOutScore, box_score, report, turbine_score
from rspipe.training.tuning.task import TuningTask
from rspipe.training.turbines.networks import TurbineModel
from rspipe.training.turbines.photos import read_photos
from rspipe.training.turbines.task import TurbinesTask

log = logging.getLogger(__name__)

_CHECKPOINT = "last.pt"
_TEST = LabelledImages(pattern="test/images/*")


def train(recipe: str | Path, output: str | Path, settings: TrainSettings, *, overwrite: bool = False) -> Path:
    """Train a shipped recipe or a recipe file, and return the checkpoint, `last.pt` in the folder `output`.

    A run that was stopped goes on from its last checkpoint; `overwrite` starts afresh. Fine-tuning on labels also
    leaves `tuned.onnx` there, and `scores.json` with how it and its parent do on labels that were held out.
    """
    path, folder, device = recipe_path(recipe), Path(output), open_device(settings.gpu)
    parent = parent_of(plan := read_recipe(path), settings)
    plan = complete(plan, settings, parent)
    written = [(folder / name).resolve() for name in (_CHECKPOINT, TUNED_MODEL)]
    if settings.weights and Path(settings.weights).resolve() in written:
        raise OutputError(settings.weights, "this is an input; name another output with -o")
    threads = thread_count(settings.threads)
    workers = threads - 1 if settings.gpu is not None else threads // 4
    torch.set_num_threads(max(threads - workers, 1))
    run = _Run(plan, parent, settings, folder, device, workers, overwrite)
    if plan.rendered:
        run.on_photos(plan.rendered, path.parent)
    elif plan.network.foot:
        run.on_verdicts()
    else:
        run.on_boxes()
    return run.last


@dataclass(frozen=True)
class _Run:
    recipe: Recipe
    parent: Checkpoint | None
    settings: TrainSettings
    folder: Path
    device: torch.device
    workers: int
    overwrite: bool

    @property
    def last(self) -> Path:
        return self.folder / _CHECKPOINT

    def on_photos(self, rendered: RenderedData, recipe_folder: Path) -> None:
        """Train a turbine model on the photos that the recipe names."""
        if not self._is_done(state := self._resumed("")):
            data, named = self.settings.data, [each for each in rendered.photos if not each.erased]
            sets = [(read_photos(data, each, recipe_folder), each.weight) for each in named]
            held_out = [photo for each in rendered.validation for photo in read_photos(data, each, recipe_folder)]
            self._fit(TurbinesTask(self.recipe, sets, held_out, self.workers), state, "")

    def on_verdicts(self) -> None:
        """Fine-tune a turbine model."""
        from rspipe.datasets.verdicts.reading import read_sites  # which needs GDAL

        assert self.parent
        labelled, model = self.recipe.labelled, self.parent.network()
        assert isinstance(model, TurbineModel)
        tiles = self._images(labelled.train), self._images((*labelled.validation, _TEST))
        sites, held_out = read_sites(self.settings, self.recipe.inputs.resolution_m or 1, *tiles)
        kinds = TURBINE, FALSE
        origin = self._origin(site.outlines(kind).round().tobytes() for site in sites for kind in kinds)
        result = self._resumed(origin)
        counts = [sum(len(site.outlines(kind)) for site in part) for part in (sites, held_out) for kind in kinds]
        log.info("Learning from %d turbines and %d false boxes; holding out %d and %d.", *counts)
        if not (result and self._is_done(result)):
            result = self._fit(TuningTask(self.recipe, model.to(self.device), sites), result, origin)
        self._conclude(*(turbine_score(each, held_out, self.device) for each in (self.parent, result)))

    def on_boxes(self) -> None:
        """Train or fine-tune a box model on a training set."""
        images = self._images(self.recipe.labelled.train)
        state = self._resumed(origin := self._origin(label_file(path).read_bytes() for path in images))
        if self._is_done(state) and not self.parent:
            return
        # Windows deletes no array that is still mapped, as after Ctrl-C.
        with tempfile.TemporaryDirectory(prefix="rspipe-", ignore_cleanup_errors=True) as scratch:
            task = BoxesTask(self.recipe, self.settings.data, Path(scratch), self.workers)
            result = state if state and self._is_done(state) else self._fit(task, state, origin)
            if self.parent:
                models, inputs = (self.parent, result), self.recipe.inputs
                self._conclude(*(box_score(each, task.validation_images, inputs, self.device) for each in models))

    def _images(self, sets: Iterable[LabelledImages]) -> list[Path]:
        return list(dict.fromkeys(path for each in sets for path in find_images(self.settings.data, each)))

    def _origin(self, labels: Iterable[bytes]) -> str:
        summary, weights = hashlib.sha256(), self.parent.averaged.values() if self.parent else ()
        for part in (*labels, *(values.numpy().tobytes() for values in weights)):
            summary.update(hashlib.sha256(part).digest())
        return summary.hexdigest()

    def _resumed(self, origin: str) -> Checkpoint | None:
        if self.overwrite or not self.last.exists():
            return None
        state = read_checkpoint(self.last)
        if state.recipe != self.recipe or state.origin not in ("", origin):
            cause = "comes from another recipe, other labels or other weights"
            raise OutputError(self.last, f"{cause}; add --overwrite, or name another -o")
        log.info("%s has %d of %d steps", self.last, state.step, self.recipe.schedule.steps)
        return state

    def _is_done(self, state: Checkpoint | None) -> bool:
        return state is not None and state.step == self.recipe.schedule.steps

    def _fit(self, task: Task, state: Checkpoint | None, origin: str) -> Checkpoint:
        task.write_picture(self.folder / "batch.jpg")
        start = replace(state or first_checkpoint(self.recipe, task, self.parent), origin=origin)
        for checkpoint in fit(start, task, self.device):
            write_checkpoint(checkpoint, self.last)
            for name in (TUNED_MODEL, SCORES):  # they would be of an earlier run
                (self.folder / name).unlink(missing_ok=True)
            if checkpoint.history:
                write_curves(checkpoint.history, self.folder)
                log.debug(", ".join(f"{name} {value:.5g}" for name, value in checkpoint.history[-1].items()))
        return checkpoint

    def _conclude(self, before: HeldOutScore | None, after: HeldOutScore | None) -> None:
        write_graph(self.last, self.folder / TUNED_MODEL)
        log.info("The new model is %s, for --model.", self.folder / TUNED_MODEL)
        report(before, after, self.folder / SCORES)
