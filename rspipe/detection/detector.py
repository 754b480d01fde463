"""A loaded model: 8-bit tiles in, rows of boxes out."""

import base64
import logging
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rspipe.core.errors import InputError, InstallationError
from rspipe.detection import layouts, runtime
from rspipe.detection.model_file import read_spec
from rspipe.detection.session import Session
from rspipe.detection.spec import INT8_KEYS, STAGED, ModelSpec
from rspipe.settings.detection import DetectSettings, shipped_models

log = logging.getLogger(__name__)

_YOLO_PADDING = 114  # the grey that other tools' models were trained with around an image


class Detector:
    """Finds boxes in tiles. Threads may share it.

    Attributes:
        session: The network.
        stages: Each network of a model with the layout `STAGED`, in order. Whoever knows them runs them.
        spec: How to feed it.
        device: "cpu", or the card's name.
        batch: How many tiles it likes to get at once. It shrinks when memory runs out.
        fixed_shape: The only (rows, columns) that the model takes, if it has such.
        most_boxes: The most that the model can report for one tile, if it has a limit. Known after the first tile.
    """

    def __init__(
        self, session: Session, spec: ModelSpec, device: str, batch: int, stages: Sequence[Session] = ()
    ) -> None:
        self.session, self.spec, self.device, self.stages = session, spec, device, stages
        self._fixed_batch, _, height, width = session.shape
        self.batch = self._fixed_batch or batch
        self.fixed_shape = (height, width) if height and width else None
        self.most_boxes: int | None = None

    def find(self, tiles: Sequence[np.ndarray], threshold: float) -> list[np.ndarray]:
        """For each tile (band, row, col), the unsuppressed rows of `layouts.decode`, in its pixel coordinates.

        A tile is padded as it would be alone, so its rows do not depend on the others.
        """
        found: dict[int, np.ndarray] = {}
        for indexes in self.batches([tile.shape[1:] for tile in tiles]):
            found.update(zip(indexes, self._find([tiles[index] for index in indexes], threshold), strict=True))
        return [found[index] for index in range(len(tiles))]

    def batches(self, shapes: Sequence[Sequence[int]]) -> list[list[int]]:
        """The indexes of tiles with these (rows, columns), in groups for one run each.

        cuDNN plans anew whenever the input's shape changes, so for a card all of one shape come in a row.
        """
        if self.device == "cpu" and self.batch == 1:
            return [[index] for index in range(len(shapes))]
        alike = defaultdict(list)
        for index, shape in enumerate(shapes):
            alike[self._padded_shape(shape)].append(index)
        sizes = {shape: self._batch_size(shape) for shape in alike}
        return [
            indexes[start : start + sizes[shape]]
            for shape, indexes in alike.items()
            for start in range(0, len(indexes), sizes[shape])
        ]

    def warm_up(self) -> None:
        """Run the model once, on nothing."""
        try:
            if self.spec.layout == STAGED:
                for stage in self.stages:
                    stage.run_all(np.zeros([size or self.spec.tile_size for size in stage.shape], np.float32))
            else:
                shape = self.fixed_shape or (self.spec.tile_size,) * 2
                self.find([np.zeros((len(self.spec.bands), *shape), np.uint8)] * self.batch, 1.0)
        except MemoryError:
            raise InstallationError(f"out of memory on {self.device}; try a smaller --tile-size") from None

    def padded(self, tiles: Sequence[np.ndarray]) -> np.ndarray:
        """One of `batches` as the model takes it: filled up on the right, at the bottom, and with blank tiles."""
        shape = self._padded_shape(tiles[0].shape[1:])
        count = self._fixed_batch or (max(self._batch_size(shape), len(tiles)) if len(tiles) > 1 else 1)
        blank = 0 if self.spec.layout == "rspipe" else _YOLO_PADDING
        batch = np.full((count, len(self.spec.bands), *shape), blank, np.uint8)
        for place, tile in zip(batch, tiles, strict=False):
            place[:, : tile.shape[1], : tile.shape[2]] = tile
        return batch

    def _padded_shape(self, shape: Sequence[int]) -> tuple[int, ...]:
        return self.fixed_shape or tuple(int(side + -side % self.spec.stride) for side in shape)

    def _batch_size(self, shape: tuple[int, ...]) -> int:
        """Fewer of windows that are larger than a tile, so that they need no more memory."""
        fitting = self.batch * self.spec.tile_size**2 // math.prod(shape)
        return self._fixed_batch or max(min(fitting, self.batch), 1)

    def _find(self, tiles: list[np.ndarray], threshold: float) -> list[np.ndarray]:
        tried, batch = self.batch, self.padded(tiles)
        try:
            return self._decoded(self.session.run(batch), batch.shape, threshold)[: len(tiles)]
        except MemoryError:
            if len(batch) == 1 or self._fixed_batch:
                raise
        self.batch = max(min(self.batch, tried // 2), 1)
        log.info("out of memory on %s; going on with batches of %d", self.device, self.batch)
        return self.find(tiles, threshold)

    def _decoded(self, output: np.ndarray, shape: tuple[int, ...], threshold: float) -> list[np.ndarray]:
        if self.spec.layout == "rspipe" and output.shape[1:] != (10,):
            raise InputError(self.session.path, f"gives {output.shape}, not the (n, 10) of its metadata's layout")
        if self.spec.layout in layouts.FINAL:
            self.most_boxes = output.shape[1]
        try:
            found = layouts.decode(output, self.spec.layout, shape, threshold)
        except ValueError as error:
            raise InputError(
                self.session.path, f"has the shape of the layout {self.spec.layout}, but {error}"
            ) from error
        if not all(np.isin(rows[:, 6], range(len(self.spec.classes))).all() for rows in found):
            raise InputError(self.session.path, "reports a class that has no name; name them all with --classes")
        return found


def load_detector(settings: DetectSettings) -> Detector:
    """Load `settings.model`. With `settings.gpu`, fail now unless the model really runs on that card."""
    card = None if settings.gpu is None else runtime.check_gpu(settings.gpu)
    path = settings.model_path
    session = runtime.cpu_session(path)
    spec = read_spec(session, settings)
    if card is None and spec.layout != STAGED:
        return Detector(session, spec, "cpu", batch=1)
    if card is None and settings.fp16 is None and session.metadata.keys() >= set(INT8_KEYS):
        stages = [runtime.cpu_session(path, base64.b64decode(session.metadata[key])) for key in INT8_KEYS]
        return Detector(stages[0], spec, "cpu", 1, stages)
    from rspipe.detection import graphs  # the onnx package is slow to import

    if card is None or settings.gpu is None:
        stages = [runtime.cpu_session(path, stage) for stage in graphs.stages(path.read_bytes())]
        return Detector(stages[0], spec, "cpu", 1, stages)
    fp16 = _in_fp16(settings)
    model = graphs.for_cuda(path, fp16, take_bytes=spec.layout != STAGED)
    parts = graphs.stages(model) if spec.layout == STAGED else [model]
    stages = [runtime.gpu_session(path, part, settings.gpu) for part in parts]
    detector = Detector(stages[0], spec, card.name, settings.batch, stages)
    detector.warm_up()  # cuDNN is loaded, and memory is taken, only by the first run
    log.debug("%s runs on %s in %s", path.name, card.name, "fp16" if fp16 else "its own precision")
    return detector


def _in_fp16(settings: DetectSettings) -> bool:
    return settings.model_path in shipped_models().values() if settings.fp16 is None else settings.fp16
