"""R-YOLO's ablation (its table 2), small and at equal budget, scored on the NWPU images kept out of training.

python -m benchmarks.ablation [STEPS]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor

import msgspec
from msgspec.structs import replace

from benchmarks.boxes import TESTS, scores
from benchmarks.support import DATA, print_row, scratch
from rspipe.core.parallel import thread_count
from rspipe.settings.training import TrainSettings, recipe_path
from rspipe.training.export import export
from rspipe.training.recipe import Architecture, LossSettings, Recipe, read_recipe
from rspipe.training.train import train


def ladder(steps: int) -> dict[str, Recipe]:
    """Each of the paper's parts added in turn to YOLOv5n, from scratch, on the NWPU images that `objects` learns."""
    base = read_recipe(recipe_path("objects"))
    upright = replace(
        base,
        network=Architecture(stem_stride=4, activation="relu", anchors_per_level=1, rotated=False),
        loss=LossSettings(),
        schedule=replace(base.schedule, steps=steps, batch_size=8, sizes=(384,), learning_rate=0.003),
        labelled=replace(base.labelled, train=base.labelled.train[:2], validation=()),
    )
    csl = replace(upright, network=replace(upright.network, rotated=True))
    mstr = replace(csl, network=replace(csl.network, backbone="csp-mstr"))
    cbam = replace(mstr, network=replace(mstr.network, cbam="parallel"))
    focal = replace(cbam, loss=read_recipe(recipe_path("r-yolo")).loss)
    return {"Upright": upright, "+ CSL": csl, "+ MSTR": mstr, "+ CBAM": cbam, "+ focal loss and LRM": focal}


def without_none(table: dict) -> dict:
    """TOML has no way to write None."""
    return {key: without_none(v) if isinstance(v, dict) else v for key, v in table.items() if v is not None}


def trained_scores(recipe: Recipe) -> list[float]:
    """Train on one core, and return the rotated and the upright mAP50."""
    with scratch() as folder:
        (folder / "recipe.toml").write_bytes(msgspec.toml.encode(without_none(msgspec.to_builtins(recipe))))
        checkpoint = train(folder / "recipe.toml", folder / "run", TrainSettings(DATA, threads=1))
        model = export(checkpoint, folder / "model.onnx")["output"]
        return [result.mean() for result in scores(model, TESTS["objects"], folder).values()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps", nargs="?", type=int, default=700)
    print_row("Network", "Rotated mAP50", "Upright mAP50", header=True)
    recipes = ladder(parser.parse_args().steps)
    with ProcessPoolExecutor(thread_count(None)) as pool:
        for name, means in zip(recipes, pool.map(trained_scores, recipes.values()), strict=True):
            print_row(name, *(f"{mean:.3f}" for mean in means))
