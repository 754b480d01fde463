"""The errors that rspipe raises. Each is one line: the file, the cause and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class RspipeError(Exception):
    """A failure that the user can act on."""


class FileError(RspipeError):
    """A failure that concerns one file."""

    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class InputError(FileError):
    """An input is missing, damaged or not what the command takes."""


class OutsideAreaError(InputError):
    """An image has no part in the area of interest."""


class OutputError(FileError):
    """An output cannot be written, or would replace something."""


class DiskFullError(OutputError):
    """There is no room for an output, and so for no other beside it."""

    def __init__(self, path: str | PathLike[str], cause: str = "the disk is full; make room and run again") -> None:
        super().__init__(path, cause)


class SettingError(RspipeError):
    """A setting is out of range or contradicts another."""


class ModelSettingError(SettingError):
    """A setting contradicts the model, whatever the scene."""


class InstallationError(RspipeError):
    """This installation or machine lacks something that was asked for: an extra, a GPU, a driver."""


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    """Turn an import that fails inside this block into the command that installs the extra `name`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InstallationError(f'{error.name} is missing; in a copy of rspipe, run pip install ".[{name}]"') from error
