"""What a run leaves to look at: a labelled batch, and the loss curves."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rspipe.core import boxes
from rspipe.io.output import writing
from rspipe.training.sample import Batch

_SHOWN = 8
_YELLOW = (0, 230, 255)


def batch_pictures(batch: Batch, classes: tuple[str, ...]) -> list[np.ndarray]:
    """The first images of `batch` as the network gets them, with their boxes."""
    corners = np.rint(boxes.to_corners(batch.boxes.numpy())).astype(np.int32)
    pictures = []
    for index, image in enumerate(batch.images[:_SHOWN].numpy()):
        picture = cv2.merge([image[min(band, len(image) - 1)] for band in (2, 1, 0)])
        for row in np.flatnonzero(batch.image_index.numpy() == index):
            cv2.polylines(picture, [corners[row]], True, _YELLOW, 1, cv2.LINE_AA)
            if len(classes) > 1:
                cv2.putText(picture, classes[batch.classes[row]], corners[row, 0].tolist(), 0, 0.35, _YELLOW)
        pictures.append(picture)
    return pictures


def write_strips(strips: Iterable[np.ndarray], heat: Iterable[np.ndarray], columns: int, path: Path) -> None:
    """The verifier's strips side by side, with their key points in red."""
    pictures = []
    for strip, maps in zip(strips, heat, strict=True):
        picture = 128 + 30 * strip[::-1].transpose(1, 2, 0)
        picture[..., 2] += 500 * cv2.resize(maps.sum(axis=0), strip.shape[:0:-1], interpolation=cv2.INTER_NEAREST)
        pictures.append(picture.clip(0, 255).astype(np.uint8))
    write_sheet(pictures, columns, path)


def write_sheet(pictures: list[np.ndarray], columns: int, path: Path) -> None:
    """Pictures of one size, in blue, green and red, side by side."""
    pictures = pictures + [np.zeros_like(pictures[0])] * (-len(pictures) % columns)
    sheet = np.vstack([np.hstack(pictures[start : start + columns]) for start in range(0, len(pictures), columns)])
    with writing(path) as draft:
        cv2.imencode(".jpg", sheet)[1].tofile(draft)


def write_curves(history: list[dict[str, float]], folder: Path) -> None:
    """`losses.csv` and `losses.png`."""
    table = pd.DataFrame(history).set_index("step")
    with writing(folder / "losses.csv") as draft:
        table.to_csv(draft, float_format="%.4f")
    table["training"] = table.filter(regex="^(?!validation)").sum(axis=1)
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for name, values in table.items():
        axes.plot(values.dropna(), label=name, marker="." if "validation" in str(name) else None)
    axes.set(xlabel="step", ylabel="loss", yscale="log")
    axes.legend()
    with writing(folder / "losses.png") as draft:
        figure.savefig(draft, dpi=100)
