"""`rspipe train`."""

import json
from pathlib import Path
from typing import Any

import click

from rspipe.cli.options import common
from rspipe.core.errors import needs_extra
from rspipe.settings.training import SCORES, TUNED_MODEL, TrainSettings


@click.command()
@click.argument("recipe")
@click.option(
    "--data",
    type=common.PATH,
    default=TrainSettings.data,
    help="A training set from `rspipe tile --labels`. For turbines, also a reviewed inventory, or labels.",
)
@click.option("--images", type=common.PATH, show_default="what an inventory names", help="The imagery of --data.")
@click.option("--complete", is_flag=True, help="Ground without a label or a box holds no turbine.")
@click.option("--resolution", "resolution_m", type=float, help="Metres a pixel, for images without georeferencing.")
@common.bands
@common.output("runs/<recipe>", "The folder for the checkpoint and the curves.")
@click.option("--weights", metavar="NAME|FILE", help="Fine-tune this shipped model, exported model or checkpoint.")
@click.option("--steps", type=int, show_default="the recipe's", help="How many batches to train on.")
@common.gpu("Train on the first NVIDIA card, or card N.")
@common.threads
@click.option("--overwrite", is_flag=True, help="Start afresh, where a stopped run would go on.")
@common.as_json
@common.messages
def train(recipe: str, output: Path | None, overwrite: bool, as_json: bool, **settings: Any) -> None:
    """Train a network from a RECIPE: a TOML file or a shipped recipe's name.

    `rspipe train turbines --data out` fine-tunes the turbine model on what was reviewed in the folder `out`.
    """
    with needs_extra("train"):
        from rspipe.training import train as training

    folder = output or Path("runs", Path(recipe).stem)
    facts: dict[str, Any] = {"output": training.train(recipe, folder, TrainSettings(**settings), overwrite=overwrite)}
    if (folder / SCORES).exists():
        facts |= {"model": folder / TUNED_MODEL, **json.loads((folder / SCORES).read_bytes())}
    common.show(facts["output"], facts, as_json)
