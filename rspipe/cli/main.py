"""The `rspipe` command: finds the sub-commands, and turns the library's errors into one line."""

import importlib
import io
import signal
import sys
from typing import Any

import click

from rspipe.core.errors import RspipeError, SettingError
from rspipe.core.version import __version__

COMMANDS = (
    "demo", "run", "preprocess", "ortho", "correct", "pansharpen", "clouds", "tile", "detect", "mosaic",
    "reidentify", "compare", "evaluate", "train", "export", "report", "review", "info", "doctor",
)  # fmt: skip


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(importlib.import_module(f"rspipe.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        # A scheduler's SIGTERM then unwinds like Ctrl-C, which removes drafts and scratch files.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows has a code page, which may lack Chinese
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except SettingError as error:
            raise click.UsageError(str(error)) from error
        except RspipeError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:  # any file or folder can turn out to be closed to this user, or gone
            if error.filename is None:
                raise
            raise click.ClickException(f"{error.filename}: {error.strerror}") from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="rspipe")
def main() -> None:
    """From Gaofen-2 products, as delivered, to rotated boxes in a GeoPackage."""
