"""Makes a run's examples ahead of it, in other processes."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import cv2
import torch
from torch.utils.data import DataLoader, Dataset

Result = TypeVar("Result")

_MOST_FILES = 512  # half of the usual limit
_FILES_A_WORKER = 6


class _Made(Dataset[Any]):
    def __init__(self, make: Callable[[int], Any]) -> None:
        self._make = make

    def __getitem__(self, index: int) -> Any:
        return self._make(index)


def made_ahead(make: Callable[[int], Result], numbers: range, workers: int, tensors: int = 0) -> Iterator[Result]:
    """Like `map`, by `workers` processes or, with none, by this one. A result holds that many `tensors`."""
    # A worker keeps two results waiting, and each of their tensors holds a file open.
    workers = min(workers, len(numbers), _MOST_FILES // (_FILES_A_WORKER + 2 * tensors))
    loader = DataLoader(
        _Made(make), batch_size=None, sampler=numbers, num_workers=workers,
        collate_fn=_unchanged, worker_init_fn=_one_thread, pin_memory=torch.cuda.is_initialized(),
    )  # fmt: skip
    return iter(loader)


def _unchanged(result: Result) -> Result:
    return result


def _one_thread(worker: int) -> None:
    cv2.setNumThreads(0)
