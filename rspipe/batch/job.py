"""What is sent to a worker for one scene, and what comes back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from rspipe.batch.folder import OutputFolder
from rspipe.batch.record import Record
from rspipe.core.errors import FileError, RspipeError
from rspipe.sensors import Delivery
from rspipe.settings.run import RunSettings


@dataclass(frozen=True)
class Job:
    """A scene, and every delivery of it that was given. All paths are absolute, for workers elsewhere.

    Attributes:
        record: That of `settings`, worked out once for all scenes.
        wait: If another process is at work on the scene, wait for it instead of coming back "busy".
    """

    scene: str
    sources: tuple[Delivery, ...]
    folder: OutputFolder
    settings: RunSettings
    record: Record
    overwrite: bool
    wait: bool = False


@dataclass(frozen=True)
class Outcome:
    """What became of a scene: a line of `rspipe run --json`.

    Attributes:
        status: "reidentified" where only the rules had changed; "skipped" where nothing had; "outside" the area
            of interest. Only a run that does not merge leaves a scene "busy", in another process's hands.
        counts: Boxes by status, if the scene was done or reidentified.
        error: One line that names the file and the cause.
        changed: What differed from the earlier result, such as "--dem".
        changes: How many of the scene's boxes were `added`, `dropped` and `moved`.
    """

    scene: str
    source: Path
    status: Literal["done", "reidentified", "skipped", "outside", "failed", "busy"]
    output: Path | None = None
    counts: dict[str, int] | None = None
    seconds: float = 0.0
    error: str | None = None
    changed: tuple[str, ...] = ()
    changes: dict[str, int] | None = None

    @classmethod
    def of_failure(cls, scene: str, source: Path, error: Exception) -> Self:
        """The outcome of a scene that raised `error`."""
        cause = str(error) if isinstance(error, RspipeError) else f"{type(error).__name__}: {error} (-v shows where)"
        names_it = isinstance(error, FileError) and (scene in cause or Path(error.path) == source)
        return cls(scene, source, "failed", error=" ".join((cause if names_it else f"{source}: {cause}").splitlines()))
