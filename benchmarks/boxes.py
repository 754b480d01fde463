"""Each class's rotated AP50 through `rspipe detect`: `python -m benchmarks.boxes dota|objects [--model FILE]`.

The pictures are those that the shipped model of that name was not trained on.
"""

import argparse
from pathlib import Path

from benchmarks.support import DATA, print_row, rspipe, scratch, subset
from rspipe.datasets.evaluation.evaluate import evaluate
from rspipe.datasets.evaluation.scoring import Evaluation
from rspipe.settings.evaluation import EvaluateSettings

TESTS = {"dota": "dota/images/*1.jpg", "objects": "nwpu-vhr10/images/?[02468]2.jpg"}
COMMON = ("plane", "ship", "harbor", "tennis-court", "swimming-pool", "small-vehicle", "large-vehicle")


def scores(model: object, pattern: str, folder: Path, *words: object) -> dict[str, Evaluation]:
    """What `rspipe detect` finds in the pictures that match `pattern`, matched as rotated and as upright boxes."""
    test = subset(DATA.glob(pattern), folder / "test")
    rspipe("detect", test / "images", "--model", model, "--confidence", 0.01, "-o", test / "found.gpkg", "-q", *words)
    return {
        match: evaluate(test / "found.gpkg", test / "labels", EvaluateSettings(match=match))
        for match in ("rotated", "upright")
    }


def common_mean(result: Evaluation) -> float:
    """The mean AP50 of DOTA's seven common classes."""
    return sum(result.classes[name].ap50 for name in COMMON) / len(COMMON)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=TESTS)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    with scratch() as folder:
        result = scores(arguments.model or arguments.test, TESTS[arguments.test], folder)["rotated"]
    print_row("Class", "Objects", "Rotated AP50", header=True)
    for name, each in result.classes.items():
        if objects := each.counts.tp + each.counts.fn:
            print_row(name, objects, f"{each.ap50:.3f}")
    print_row("Mean", result.counts.tp + result.counts.fn, f"{result.mean():.3f}")
    if arguments.test == "dota":
        print_row("Mean of the seven common classes", "", f"{common_mean(result):.3f}")
