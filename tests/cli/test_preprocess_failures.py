"""What `preprocess` does in a process of its own, under the system's limits: one line, and nothing left behind."""

import gzip
import os
import signal
import subprocess
import sys
import tarfile

import numpy as np
import pytest

from tests.support.geometry import texture
from tests.support.products import NAME, pack, rpb_fields, rpb_text, write_product

resource = pytest.importorskip("resource", reason="Windows has no such limits")

MS = 100 + 500 * np.stack([texture(64)] * 4)
SIGNAL_WHILE_WRITING = (
    "import os, signal, rspipe.io.geotiff as geotiff; signal.signal(signal.SIGINT, signal.default_int_handler); "
    "geotiff.write_style = lambda *_: os.kill(os.getpid(), {})"
)


@pytest.fixture
def refusal(tmp_path):
    """Run with 1.5 GB and 20 CPU seconds, check that every file is as it was, and return the last line."""

    def files():
        return {path: path.is_file() and path.stat().st_mtime_ns for path in tmp_path.rglob("*")}

    def run(*arguments, file_bytes=2**24, before="pass"):
        limits = {resource.RLIMIT_DATA: 1500 * 2**20, resource.RLIMIT_CPU: 20, resource.RLIMIT_FSIZE: file_bytes}
        caps = f"import resource; [resource.setrlimit(kind, (most, most)) for kind, most in {limits}.items()]"
        code = f"{caps}; {before}; from rspipe.cli.main import main; main()"
        command = [sys.executable, "-B", "-c", code, "preprocess", *map(str, arguments), "--threads", "2", "-q"]
        environment, found = os.environ | {"TMPDIR": str(tmp_path), "OPENBLAS_NUM_THREADS": "1"}, files()
        result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert (result.returncode, result.stdout, files()) == (1, "", found), result.stderr
        # libtiff prints a write that fails by itself.
        (line,) = (line for line in result.stderr.splitlines() if line and not line.startswith("_tiff"))
        return line

    return run


def test_an_archive_of_a_terabyte(refusal, tmp_path):
    member = tarfile.TarInfo(f"{NAME}-PAN1.tiff")
    member.size = 2**40
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(member.tobuf(tarfile.GNU_FORMAT) + bytes(2**25), 1))
    assert "16 GB" in refusal("a.tar.gz")


def test_an_xml_of_four_gigabytes(refusal, tmp_path):
    os.truncate(write_product(tmp_path / "product") / f"{NAME}-PAN1.xml", 2**32)
    assert "over 1 MB" in refusal("product")


def test_an_output_of_too_many_pixels(refusal, tmp_path):
    folder = write_product(tmp_path / "product", MS, pan=False)
    (folder / f"{NAME}-MSS1.rpb").write_text(rpb_text(rpb_fields(64, 64, 60, 87.9, 43.5)))
    assert "the limit is 100,000,000,000" in refusal("product", "--resolution", 0.01)


@pytest.mark.parametrize(
    ("arguments", "file_bytes", "cause"),
    [
        (["a.tar"], 60_000, "set TMPDIR"),
        (["product"], 60_000, "cannot be written"),
        (["product", "--cog", "--compress", "none"], 1_000_000, "cannot be written"),
    ],
)
def test_a_full_disk(refusal, tmp_path, arguments, file_bytes, cause):
    pack(write_product(tmp_path / "product", MS), tmp_path / "a", "tar")
    assert cause in refusal(*arguments, file_bytes=file_bytes)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_a_schedulers_signal(refusal, tmp_path, number):
    archive = pack(write_product(tmp_path / "product", MS), tmp_path / "a")
    assert "Aborted" in refusal(archive, before=SIGNAL_WHILE_WRITING.format(int(number)))
