"""What training runs on: the CPU, or a CUDA card that is known to work."""

import warnings

import torch

from rspipe.core.errors import InstallationError

_HAS_BFLOAT16 = (8, 0)  # a compute capability


def open_device(gpu: int | None) -> torch.device:
    """The card with this number, or with None the CPU."""
    if gpu is None:
        return torch.device("cpu")
    if not torch.backends.cuda.is_built():
        raise InstallationError("--gpu needs a CUDA build of PyTorch, and this one is for the CPU; see pytorch.org")
    if gpu >= torch.cuda.device_count():
        raise InstallationError(f"PyTorch finds no CUDA device {gpu}; check the card and its driver with nvidia-smi")
    try:
        with warnings.catch_warnings(action="ignore"):  # it also warns of what it then raises
            torch.cuda.set_device(gpu)
            torch.ones(1, device="cuda").item()
    except RuntimeError as error:  # an old driver, a card that this build does not know, or one that is full
        raise InstallationError(f"PyTorch cannot use CUDA device {gpu}: {str(error).splitlines()[0]}") from error
    torch.set_float32_matmul_precision("high")
    return torch.device("cuda", gpu)


def half_precision(device: torch.device) -> torch.dtype | None:
    """The half-precision type that this device computes faster than float32, if there is one."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= _HAS_BFLOAT16 else torch.float16
    abilities = torch.cpu.get_capabilities()
    return torch.bfloat16 if abilities.get("avx512_bf16") or abilities.get("amx_bf16") else None
