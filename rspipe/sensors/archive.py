"""Unpacks a product from .tar.gz, .tar or .zip. No path in it is followed, so no member lands outside the folder."""

import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any

from isal import igzip, isal_zlib

from rspipe.core.errors import InputError, OutputError
from rspipe.core.parallel import ordered_map
from rspipe.core.progress import track
from rspipe.io.growing import GrowingFile
from rspipe.sensors.delivery import Delivery
from rspipe.sensors.readers import delivered_name

MAX_MEMBERS = 1000
MAX_UNPACKED_BYTES = 16 * 2**30
"""A product has a dozen members and 2 GB."""

_MAX_HEADER_BYTES = 2**20
_CHUNK_BYTES = 2**20
_DAMAGE: tuple[Any, ...] = (
    OSError, EOFError, ValueError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, isal_zlib.error,
)  # fmt: skip

_SUFFIX = re.compile(r"\.(tar( ?\(\d+\))?\.gz|tgz|tar|zip)$", re.IGNORECASE)  # a browser's second copy: .tar (1).gz
_LARGE = (".tif", ".tiff", ".jp2", ".ntf")

Member = tuple[str, int, IO[bytes] | None]
"""A name, a size in bytes and, for a regular file, a stream whose next bytes are its content."""

Watch = Callable[[GrowingFile], AbstractContextManager[None]]
"""Is given each file as it is begun. Its block lasts until all are unpacked, and may read the file meanwhile."""


def is_archive(path: Path) -> bool:
    """Whether the name is that of an archive that a product may be packed in."""
    return bool(_SUFFIX.search(path.name))


def delivery_of(archive: Path) -> Delivery:
    """An archive under its scene's delivered name, whatever it is called now; failing that, under its own."""
    name = None
    with suppress(InputError), _reading(archive):
        for _, member, _, _ in _files(archive):
            # To see past an image would take seconds.
            if (name := delivered_name(member)) or member.suffix.lower() in _LARGE or is_archive(member):
                break
    name = name or delivered_name(archive) or _SUFFIX.sub("", archive.name)
    return Delivery("archive", name, archive, (archive,))


@contextmanager
def unpacked(archive: Path, watch: Watch | None = None, ready: Path | None = None) -> Iterator[Path]:
    """Yield a scratch folder with the archive's files, and remove it afterwards; or one where they lie `ready`."""
    with nullcontext(str(ready)) if ready else tempfile.TemporaryDirectory(prefix="rspipe-") as scratch:
        folder = Path(scratch)
        if not ready:
            unpack(archive, folder, watch)
        try:
            yield folder
        except InputError as error:
            if not (path := Path(error.path)).is_relative_to(folder):
                raise
            raise InputError(archive, error.cause if path == folder else f"{path.name}: {error.cause}") from error


def unpack(archive: Path, folder: Path, watch: Watch | None = None) -> None:
    """Put the files side by side, however they were sorted into subfolders, unless two have the same name."""
    subfolders: dict[tuple[str, ...], Path] = {}
    with _reading(archive), ExitStack() as watching:
        for parents, name, size, content in _files(archive):
            # The end of the name may say that it is the folder of PAN. GDAL needs it in UTF-8.
            label = re.sub(r"[^A-Za-z0-9]", "_", "".join(parents[-1:])[-20:])
            subfolder = subfolders.setdefault(parents, folder / f"{len(subfolders)}_{label}")
            subfolder.mkdir(exist_ok=True)
            with closing(GrowingFile(subfolder / name, size)) as file:  # as in tar, a later copy replaces an earlier
                if watch:
                    watching.enter_context(watch(file))
                _copy(content, file)
    files = list(folder.glob("*/*"))
    if len({file.name.casefold() for file in files} - {each.name for each in subfolders.values()}) == len(files):
        for path in files:
            path.rename(folder / path.name)


@contextmanager
def _reading(archive: Path) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise InputError(archive, f"cannot be read: {error.strerror}") from error
    except NotImplementedError as error:  # Windows packs large files with Deflate64
        raise InputError(archive, "is compressed in a way that Python cannot read; unpack it yourself") from error
    except _DAMAGE as error:
        raise InputError(archive, f"is cut short, damaged or not an archive ({error}); download it again") from error


def _files(archive: Path) -> Iterator[tuple[tuple[str, ...], Path, int, IO[bytes]]]:
    """The folders, name, size and content of each file that is not hidden, as macOS's ._ copies are."""
    total = 0
    with archive.open("rb") as file:
        magic = file.read(4)
        file.seek(0)
        # By content, because browsers unzip a download and keep its name.
        is_zip, gzipped = magic in (b"PK\3\4", b"PK\5\6"), magic.startswith(b"\x1f\x8b")
        members = _zip_members(file, archive) if is_zip else _tar_members(file, gzipped)
        for count, (name, size, content) in enumerate(members, 1):
            total += size
            if count > MAX_MEMBERS or total > MAX_UNPACKED_BYTES:
                limits = f"{MAX_MEMBERS} members or {MAX_UNPACKED_BYTES >> 30} GB"
                raise InputError(archive, f"holds more than {limits}, which no product does; unpack it yourself")
            *parents, base = re.split(r"[/\\:]", name)  # on Windows, a colon would name another drive
            if content and base and not base.startswith("."):
                yield tuple(parents), Path(base), size, content


def _zip_members(file: IO[bytes], path: Path) -> Iterator[Member]:
    with zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            if member.flag_bits & 1:
                raise InputError(path, "is encrypted; unpack it yourself, with its password")
            with archive.open(member) as content:
                yield member.filename, member.file_size, None if member.is_dir() else content


def _tar_members(file: IO[bytes], gzipped: bool) -> Iterator[Member]:
    with ExitStack() as stack:
        stream: Any = stack.enter_context(igzip.open(file)) if gzipped else file
        archive = stack.enter_context(tarfile.open(fileobj=stream, mode="r:", tarinfo=_BoundedHeader))
        for member in archive:
            # The stream stands at the member's data. Reading it there saves tarfile's copies.
            content = archive.extractfile(member) if member.issparse() else stream
            yield member.name, member.size, content if member.isreg() else None
        # tarfile takes a cut or a bad header for the end, and gzip checks its CRC only at the end of the stream.
        if set(stream.read(_CHUNK_BYTES)) != {0}:
            raise EOFError("the end mark is missing")


class _BoundedHeader(tarfile.TarInfo):
    """tarfile reads long names and extended headers into memory, whatever size they claim."""

    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:  # tarfile's hook for subclasses
        if self.size < 0 or (not self.isreg() and self.size > _MAX_HEADER_BYTES):
            raise ValueError("a header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def _copy(content: IO[bytes], target: GrowingFile) -> None:
    def write(chunk: bytes) -> None:
        try:
            target.write(chunk)
        except OSError as error:
            cause = f"cannot unpack here: {error.strerror}; set TMPDIR to a folder with 3 GB free"
            raise OutputError(target.path.parents[2], cause) from error

    starts = range(0, target.size, _CHUNK_BYTES)
    chunks = (content.read(min(_CHUNK_BYTES, target.size - start)) for start in starts)
    # One thread writes while this one decompresses.
    for _ in track(ordered_map(write, chunks, threads=1), f"Unpacking {target.path.name}", len(starts)):
        pass
