"""`rspipe run`."""

import logging
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rspipe.cli.options import common
from rspipe.cli.options.detection import detect_options
from rspipe.cli.options.pipeline import pipeline_option
from rspipe.cli.options.preprocessing import cog, compress, preprocess_options
from rspipe.cli.options.rules import rule_options
from rspipe.settings.run import RunSettings

if TYPE_CHECKING:
    from rspipe.batch.job import Outcome

log = logging.getLogger(__name__)


@click.command()
@click.argument("inputs", metavar="INPUT...", nargs=-1, type=click.Path(readable=False, allow_dash=True))
@common.output(None, "The folder for the results.")
@pipeline_option
@preprocess_options
@detect_options
@rule_options
@click.option("--keep-raster", is_flag=True, help="Also write each scene's preprocessed raster.")
@compress
@cog
@click.option("--jobs", default=RunSettings.jobs, help="Scenes at a time. They share the threads.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the scenes on the workers of this Dask scheduler.")
@click.option("--merge/--no-merge", default=RunSettings.merge, help="Finish with detections.gpkg and report.html.")
@click.option("--overwrite", is_flag=True, help="Do finished scenes again. An analyst's work is kept.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each scene.")
@common.messages
def run(inputs: tuple[str, ...], output: Path, overwrite: bool, as_json: bool, **chosen: Any) -> None:
    """Scenes to a GeoPackage each, one for all, and a report.

    An INPUT is a satellite's product, a pair with RPCs, an orthophoto, a folder of any of these, or a pattern. With -
    or none, they are read from standard input, one a line. The same command resumes, and changed settings
    redo only what they affect.
    """
    from rspipe.batch.run import run as run_batch

    settings = RunSettings(**chosen)
    logging.getLogger("distributed.client").disabled = True  # it would add a traceback to our one line

    def tell(outcome: "Outcome") -> None:
        if as_json or (outcome.output and not settings.merge):
            common.show(outcome.output, asdict(outcome), as_json)
        if outcome.error:
            log.error("Error: %s", outcome.error)
        elif outcome.counts:
            counts = ", ".join(f"{count} {status}" for status, count in outcome.counts.items() if count)
            log.info("%s: %s (%s in %.1f s)", outcome.scene, counts or "nothing found", outcome.status, outcome.seconds)

    summary = run_batch(_listed(inputs), output, settings, overwrite=overwrite, on_scene=tell)
    if len(summary.outcomes) > 1 or not summary.failed:
        log.info("%s", "\n  ".join([str(summary), *(str(outcome.error) for outcome in summary.failed)]))
    if summary.merged:
        log.info("Inventory: %s", summary.merged.line)
    elif len(summary.failed) < len(summary.outcomes):
        log.info("Boxes: %s", ", ".join(f"{count} {name}" for name, count in summary.changes.items()))
    if summary.inventory and not as_json:
        log.info("Report: %s", summary.report)
        click.echo(summary.inventory)
    if {outcome.status for outcome in summary.outcomes} == {"outside"}:
        raise click.ClickException("every scene lies outside --aoi; `rspipe info` shows where each is")
    if summary.failed:
        sys.exit(1)


def _listed(inputs: tuple[str, ...]) -> list[str]:
    """The inputs, and the lines of standard input if it is asked for. Windows' "Copy as path" puts them in quotes."""
    if "-" not in inputs and (inputs or sys.stdin.isatty()):
        return list(inputs)
    text = sys.stdin.buffer.read().decode(sys.stdin.encoding, "surrogateescape")
    lines = (line.strip().strip('"') for line in text.lstrip("\ufeff").splitlines())
    return [path for path in (*inputs, *lines) if path not in ("", "-")]
