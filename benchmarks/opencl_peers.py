"""Other OpenCL libraries on the same device, with their default settings, for the rows they can do.

tinygrad runs under its JIT, without its beam search. CLBlast uses its shipped tuning database.
tinygrad finds OpenCL on the library path or at OPENCL_PATH; CLBlast is `libclblast.so.1` there.
"""

import ctypes
import importlib.metadata
from collections.abc import Callable
from ctypes import c_double, c_float, c_size_t, c_void_p
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from benchmarks.checking import check
from benchmarks.cli import progress
from benchmarks.libraries import open_pyopencl
from benchmarks.runner import Runner
from benchmarks.timing import Contestant, race
from benchmarks.workloads import ALPHA, BETA, Function, Workload

# The first words of the rows that tinygrad spells as PyTorch does.
_LIKE_PYTORCH = {
    "add",
    "argmax",
    "argmin",
    "broadcast",
    "exp",
    "matmul",
    "softmax",
    "sum",
    "transposed",
}
_GEMMS = {"float32": ("CLBlastSgemm", c_float), "float64": ("CLBlastDgemm", c_double)}
_ROW_MAJOR, _NOT_TRANSPOSED = 101, 111


class _Entry(NamedTuple):
    call: Callable[[], Any]
    wait: Callable[[], object]
    to_numpy: Callable[[Any], np.ndarray]


class OpenCLPeers:
    def __init__(self, device: Any, runner: Runner, repeats: int) -> None:
        self.versions: dict[str, str] = {}
        self._entering: dict[str, Function] = {}
        self._on_cpu = device.kind == "cpu"
        self._runner = runner
        self._repeats = repeats
        for name, opener in (("tinygrad", _open_tinygrad), ("CLBlast", _open_clblast)):
            try:
                self._entering[name] = opener(device)
            except Exception as error:
                progress(f"{name} is left out: {error}")
        if "tinygrad" in self._entering:
            self.versions["tinygrad"] = importlib.metadata.version("tinygrad")

    def measure(self, workload: Workload) -> dict[str, float | str]:
        """Return the seconds of each library that can do `workload`, or why it failed."""
        outcomes: dict[str, float | str] = {}
        if workload.quantized:
            return outcomes
        inputs = self._runner.inputs.of(workload)
        batched = workload.is_tiny or not self._on_cpu
        for name, enter in self._entering.items():
            try:
                if entry := enter(workload, inputs):
                    check(entry.to_numpy(entry.call()), workload, inputs, self._runner.peers)
                    contestant = Contestant(entry.call, entry.wait, batched, self._on_cpu)
                    outcomes |= race({name: contestant}, self._repeats)
            except Exception as error:
                outcomes[name] = f"{type(error).__name__}: {error}".splitlines()[0]
        return outcomes


def _open_tinygrad(device: Any) -> Function:
    from tinygrad import Device, Tensor, TinyJit

    backend = Device["CL"]
    if backend.device_name.strip() != device.name:
        raise RuntimeError(f"it chose {backend.device_name}")

    def to_numpy(result: Any) -> np.ndarray:
        array = result.numpy()
        return array.astype(np.int64) if array.dtype.kind == "i" else array

    def enter(workload: Workload, inputs: list[np.ndarray]) -> _Entry | None:
        operation = workload.name.split()[0]
        if operation == "addmm":
            function = _addmm
        elif operation == "conv3d":
            function = _conv3d
        elif operation in _LIKE_PYTORCH:
            function = workload.peers[0].function
        else:
            return None
        jitted = TinyJit(lambda *operands: function(*operands).realize())
        call = partial(jitted, *(Tensor(each.copy(), device="CL").realize() for each in inputs))
        for _ in range(2):  # It runs once eagerly, and once to record.
            call()
        return _Entry(call, backend.synchronize, to_numpy)

    return enter


def _addmm(c: Any, a: Any, b: Any) -> Any:
    return ALPHA * (a @ b) + BETA * c


def _conv3d(x: Any, w: Any) -> Any:
    # tinygrad's conv2d takes any number of axes.
    result = x.permute(0, 4, 1, 2, 3).conv2d(w.permute(4, 3, 0, 1, 2), padding=w.shape[0] // 2)
    return result.permute(0, 2, 3, 4, 1).contiguous()


def _open_clblast(device: Any) -> Function:
    """Call CLBlast's C interface, which needs nothing compiled for this Python."""
    clblast = ctypes.CDLL("libclblast.so.1")
    library = open_pyopencl(device)

    def enter(workload: Workload, inputs: list[np.ndarray]) -> _Entry | None:
        is_product = workload.name.split()[0] in ("addmm", "matmul") and inputs[0].ndim == 2
        if not is_product or workload.dtype not in _GEMMS:
            return None
        name, real = _GEMMS[workload.dtype]
        *added, a, b = map(library.load, inputs)
        (m, k), n = a.shape, b.shape[1]
        out = added[0] if added else library.load(np.zeros((m, n), a.dtype))
        alpha, beta = map(real, (ALPHA, BETA) if added else (1, 0))
        form = (_ROW_MAJOR, _NOT_TRANSPOSED, _NOT_TRANSPOSED, *map(c_size_t, (m, n, k)))
        queue = ctypes.byref(c_void_p(a.queue.int_ptr))

        def matrix(x: Any) -> tuple[Any, ...]:
            return c_void_p(x.data.int_ptr), c_size_t(0), c_size_t(x.shape[1])

        def call() -> Any:
            """Work in place, as BLAS does, which spares it our allocation."""
            operands = (alpha, *matrix(a), *matrix(b), beta, *matrix(out))
            if status := getattr(clblast, name)(*form, *operands, queue, None):
                raise RuntimeError(f"{name} returned {status}")
            return out

        return _Entry(call, library.wait, lambda result: result.get())

    return enter
