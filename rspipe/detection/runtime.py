"""ONNX Runtime sessions, on the CPU or on a CUDA card and never silently on the other."""

import contextlib
import io
from importlib import metadata
from pathlib import Path

import onnxruntime

from rspipe.core.errors import InputError, InstallationError
from rspipe.detection import cuda
from rspipe.detection.session import CUDA, Session, cuda_failure, gist

_PACKAGES = ("onnxruntime", "onnxruntime-gpu", "onnxruntime-directml", "onnxruntime-openvino")
_FATAL = 4  # as a level of logging; ONNX Runtime's failures reach us as exceptions anyway


def cpu_session(path: Path, model: bytes | None = None) -> Session:
    """A session for the file at `path`, or for a `model` that was made from it.

    Each run takes one thread: several at once are faster than one that spreads over the cores.
    """
    try:
        return Session(path, lambda: _start(model or path, "CPUExecutionProvider"))
    except InputError:
        raise
    except Exception as error:
        hint = "export it to ONNX first" if path.suffix in (".pt", ".pth") else gist(error)
        raise InputError(path, f"is not an ONNX model that can be run: {hint}") from error


def gpu_session(path: Path, model: bytes, device: int) -> Session:
    """A session for `model`, which was made from the file at `path`, on a card that `check_gpu` has passed."""
    # The default, an exhaustive search for each convolution's algorithm, would be repeated for every shape of window.
    provider = {"device_id": device, "cudnn_conv_algo_search": "HEURISTIC", "arena_extend_strategy": "kSameAsRequested"}

    def start() -> onnxruntime.InferenceSession:
        session = _start(model, (CUDA, provider))
        if CUDA not in session.get_providers():  # it lists CUDA as available, and then quietly takes the CPU
            raise RuntimeError("ONNX Runtime would run on the CPU instead of CUDA")
        return session

    try:
        return Session(path, start)
    except Exception as error:
        raise cuda_failure(error) from error


def write_simplified(path: Path, target: Path) -> None:
    """Write the model with its constants and batch norms folded, in standard operators only."""
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def installed_runtimes() -> dict[str, str]:
    """The version of each ONNX Runtime package. They overwrite one another's files, so there must be only one."""
    versions = {}
    for name in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def check_gpu(device: int) -> cuda.Card:
    """The card with this number, if ONNX Runtime can use it. Otherwise says what is missing, and the remedy."""
    if len(packages := installed_runtimes()) > 1:
        raise InstallationError(
            f"{' and '.join(packages)} are installed together, which breaks both; "
            f"run `pip uninstall {' '.join(packages)}`, then `pip install onnxruntime-gpu`"
        )
    if CUDA not in onnxruntime.get_available_providers():
        raise InstallationError(
            "this ONNX Runtime has no CUDA; on Linux or Windows replace it with onnxruntime-gpu, or leave out --gpu"
        )
    major = int(onnxruntime.cuda_version.split(".")[0])
    card = cuda.find_card(device, major)
    with contextlib.redirect_stdout(io.StringIO()):  # it prints what it misses; the next check names that
        onnxruntime.preload_dlls()
    cuda.check_libraries(major)
    return card


def _start(model: Path | bytes, provider: str | tuple[str, dict]) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(model, _options(), [provider], enable_fallback=0)


def _options() -> onnxruntime.SessionOptions:
    onnxruntime.disable_telemetry_events()  # Windows' own tracing ignores the environment variable
    onnxruntime.set_default_logger_severity(_FATAL)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = _FATAL
    return options
