"""One network in ONNX Runtime, whose failures become rspipe's own errors."""

import contextlib
import re
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from rspipe.core.errors import InputError, InstallationError
from rspipe.detection.spec import METADATA_KEY

CUDA = "CUDAExecutionProvider"

_OUT_OF_MEMORY = re.compile("failed to allocate|out of memory|alloc_failed|allocation_failed|bad.alloc", re.IGNORECASE)
_INPUT_TYPES = {"tensor(uint8)": np.uint8, "tensor(float)": np.float32, "tensor(float16)": np.float16}


class Session:
    """A network that takes a batch (image, band, row, col), in the session that `start` opens. Threads may share it.

    A run raises MemoryError where a smaller batch, or a later try, might do.

    Attributes:
        path: The model's file.
        metadata: What the file says about itself.
        shape: The input's shape, with None for each size that is free.
        outputs: The names of all outputs.
        signature: The types and shapes of the inputs and outputs, for a message.
    """

    def __init__(self, path: Path, start: Callable[[], onnxruntime.InferenceSession]) -> None:
        session = start()
        self.path, self._start, self._session = path, start, session
        self.metadata: dict[str, str] = session.get_modelmeta().custom_metadata_map
        inputs, outputs = sides = session.get_inputs(), session.get_outputs()
        self.signature = " -> ".join(", ".join(f"{each.type} {each.shape}" for each in side) for side in sides)
        takes_one = len(inputs) == 1 or (inputs and METADATA_KEY in self.metadata)  # ours may hold several stages
        if not takes_one or len(inputs[0].shape) != 4 or inputs[0].type not in _INPUT_TYPES:
            raise InputError(path, f"does not take one batch of images: {self.signature}")
        self.shape = tuple(size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape)
        self.outputs, self._output_shapes = [each.name for each in outputs], [tuple(each.shape) for each in outputs]
        self._input, self._type = inputs[0].name, _INPUT_TYPES[inputs[0].type]
        # One run at a time fills a card, while the other threads read ahead. On the CPU each thread makes its own.
        self._on_gpu = CUDA in session.get_providers()
        self._turn = threading.Lock() if self._on_gpu else contextlib.nullcontext()

    def feed(self, tiles: np.ndarray) -> dict[str, np.ndarray]:
        """ONNX Runtime's input for `tiles`. A model that takes floats gets bytes as 0 to 1."""
        if self._type != tiles.dtype:
            tiles = np.divide(tiles, 255, dtype=np.float32).astype(self._type, copy=False)
        return {self._input: np.ascontiguousarray(tiles)}

    def output_shapes(self, tiles: np.ndarray) -> list[tuple[int, ...]]:
        """The shape of every output for these tiles, which are run only if the file does not say."""
        if all(isinstance(size, int) for shape in (self.shape, *self._output_shapes) for size in shape):
            return self._output_shapes
        return [np.shape(output) for output in self.run_all(tiles)]

    def run(self, tiles: np.ndarray) -> np.ndarray:
        """The first output."""
        return self._run(tiles, self.outputs[:1])[0]

    def run_all(self, tiles: np.ndarray) -> list[np.ndarray]:
        """Every output."""
        return self._run(tiles, self.outputs)

    def _run(self, tiles: np.ndarray, outputs: list[str]) -> list[np.ndarray]:
        feed = self.feed(tiles)
        with self._turn:
            try:
                self._session = self._session or self._start()
                return self._session.run(outputs, feed)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if not _OUT_OF_MEMORY.search(str(error)):
                    if self._on_gpu and re.search("cuda|cudnn|cublas", str(error), re.IGNORECASE):
                        raise cuda_failure(error) from error
                    raise InputError(self.path, f"fails on an input of shape {tiles.shape}: {gist(error)}") from error
            # A session keeps all that it ever took of a card, and so would the error, whose traceback refers to it.
            if self._on_gpu:
                self._session = None
        raise MemoryError


def cuda_failure(cause: object) -> InstallationError:
    """The error for a card that fails whatever it is given."""
    return InstallationError(f"CUDA failed: {gist(cause)}; `rspipe doctor` checks the set-up, or leave out --gpu")


def gist(error: object) -> str:
    """ONNX Runtime's message on one line, without its codes."""
    return " ".join(re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ :", "", str(error)).split())[:300]
