"""The libraries that compete on a device: how to hand each an array, and how to wait for it."""

import ctypes
import importlib.metadata
import importlib.util
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import clarray as xp
from clarray._runtime import selection

ONNX_RUNTIME = "ONNX Runtime"

# An earlier release, which can be timed for comparison, leaves nothing waiting.
_flush_all = getattr(selection, "flush_all", lambda: None)


@dataclass(frozen=True)
class Library:
    version: str
    load: Callable[[np.ndarray], Any]
    wait: Callable[[], object] = lambda: None
    on_gpu: bool = False
    finish: Callable[[object], object] = lambda result: None  # See `Contestant`.


def open_clarray() -> Library:
    return Library("", xp.asarray, xp.synchronize, finish=launch_waiting)


def launch_waiting(result: object) -> None:
    """Launch what waits to be fused, so that a call is neither dropped nor merged with the next."""
    _flush_all()


def keep_freed_memory() -> None:
    """Let NumPy and PyTorch reuse freed memory, as our pool does, and not fault in fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, -1)
        ctypes.CDLL(None).mallopt(most_mappings, 0)


def open_peers(device: Any) -> dict[str, Library]:
    """Return the installed libraries that compute on the same hardware as `device`, and NumPy."""
    peers = {"NumPy": Library(np.__version__, np.array)}
    if device.kind == "cpu" and all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        import onnxruntime

        peers[ONNX_RUNTIME] = Library(onnxruntime.__version__, np.array)
    if importlib.util.find_spec("torch"):
        import torch

        if device.kind == "cpu":
            torch.set_num_threads(count_threads())
            peers["PyTorch"] = Library(torch.__version__, torch.tensor)
        else:
            names = map(torch.cuda.get_device_name, range(torch.cuda.device_count()))
            indices = [index for index, name in enumerate(names) if name in device.name]
            if indices:
                peers |= _open_cuda(indices[0])
    return peers


def count_threads() -> int:
    """Count the hardware threads that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _open_cuda(index: int) -> dict[str, Library]:
    import torch

    torch.cuda.set_device(index)
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    wait = torch.cuda.synchronize

    def load(array: np.ndarray) -> Any:
        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.view(np.int16)).cuda().view(torch.bfloat16)
        return torch.from_numpy(array).cuda()

    peers = {"PyTorch": Library(torch.__version__, load, wait, True)}
    if importlib.util.find_spec("cupy"):
        import cupy

        cupy.cuda.Device(index).use()
        peers["CuPy"] = Library(cupy.__version__, cupy.asarray, wait, True)
    return peers


def open_pyopencl(device: Any) -> Library:
    import pyopencl as cl
    from pyopencl.array import to_device
    from pyopencl.tools import ImmediateAllocator, MemoryPool

    from clarray._runtime.drivers.discovery import find_devices

    same = next(candidate for candidate in find_devices() if candidate.name.strip() == device.name)
    context = cl.Context([same])  # Intel's runtime invalidates one that only a queue refers to.
    queue = cl.CommandQueue(context)
    pool = MemoryPool(ImmediateAllocator(queue))
    version = importlib.metadata.version("pyopencl")
    return Library(version, lambda array: to_device(queue, array, pool), queue.finish)
