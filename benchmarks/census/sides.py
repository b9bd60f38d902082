"""Running a row in clarray, CuPy or NumPy, and checking our result."""

import contextlib
import importlib
import importlib.util
import operator
import signal
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.census import operands
from benchmarks.census.rows import Row
from benchmarks.libraries import launch_waiting
from benchmarks.timing import Contestant

# Each element may be off by this share of its own size plus the result's typical size.
_TOLERANCE = {4: 1e-3, 8: 1e-6}
# How far apart two distribution functions may be, in units of one over the root of the samples.
_DISTRIBUTION_TOLERANCE = 4
_MOST_SAMPLES = 1 << 16
# Of a result that is not the very same, about so many elements are compared.
_MOST_COMPARED = 1 << 19
# Of the host's time for CuPy's first call, since a few of its functions loop in Python.
_MOST_CUPY_SECONDS = 10
_SCIPY = {"clarray": "clarray", "numpy": "scipy", "cupy": "cupyx.scipy"}


class Side:
    """A library, with the operands that it has been given. `wide` ones are in double precision."""

    def __init__(self, name: str, n: int, wide: bool = False) -> None:
        self.name, self._n, self._wide = name, n, wide
        self._module = importlib.import_module(name.lower())
        self._arrays: dict[tuple[str, bool], Any] = {}

    def prepare(self, row: Row) -> Callable[[], Any]:
        """Return the row as a function."""
        code = compile(row.ours if self._module is xp else row.theirs, row.label, "eval")
        scope = {}
        for name in code.co_names:
            if (found := self._look_up(name, row.strided)) is not None:
                scope[name] = found
        written = next((scope[name] for name in operands.WRITTEN if name in scope), None)
        return lambda: written if (result := eval(code, scope)) is None else result

    def contestant(self, row: Row, device: Any) -> Contestant:
        finish = launch_waiting if self._module is xp else lambda result: None
        return Contestant(self.prepare(row), self._wait, False, device.kind == "cpu", finish)

    def release(self) -> None:
        """Give back the memory of a device that other processes use too."""
        self._arrays.clear()
        if self._module is xp and xp.default_device().kind != "cpu":
            xp.empty_cache()
        elif self.name == "CuPy":
            self._module.get_default_memory_pool().free_all_blocks()

    def _wait(self) -> None:
        if self._module is xp:
            xp.synchronize()
        elif self.name == "CuPy":
            self._module.cuda.runtime.deviceSynchronize()

    def _look_up(self, name: str, strided: bool) -> Any:
        if name in operands.WRITTEN:
            return self._load(name, strided)
        if name in operands.names():
            if (name, strided) not in self._arrays:
                self._arrays[name, strided] = self._load(name, strided)
            return self._arrays[name, strided]
        if name in ("special", "scipy_linalg"):
            package = _SCIPY[self._module.__name__]
            return importlib.import_module(f"{package}.{name.removeprefix('scipy_')}")
        shared = {**operands.sizes(self._n), "python_max": _max, "setitem": operator.setitem}
        return shared.get(name) or getattr(self._module, name, None)

    def _load(self, name: str, strided: bool) -> Any:
        values = operands.operand(name, self._n)
        if self._wide and values.dtype.kind in "fc":
            values = values.astype(np.promote_types(values.dtype, np.float64))
        array = self._module.array(values)
        if not strided:
            return array
        if array.ndim > 1:
            return self._module.asfortranarray(array)
        view = self._module.empty(2 * array.size, array.dtype)[::2]
        view[...] = array
        return view


def open_sides(device: Any, n: int) -> tuple[Side, Side]:
    """Return clarray, and CuPy if it can use the same GPU, or else NumPy."""
    peer = "NumPy"
    if device.kind == "gpu" and importlib.util.find_spec("cupy"):
        runtime = importlib.import_module("cupy").cuda.runtime
        for index in range(runtime.getDeviceCount()):
            if runtime.getDeviceProperties(index)["name"].decode() in device.name:
                runtime.setDevice(index)
                peer = "CuPy"
                break
    return Side("clarray", n), Side(peer, n)


def check(row: Row, ours: Side, peer: Side, n: int) -> tuple[str, str]:
    """Return what is wrong with our result, and why the peer cannot run the row, if anything.

    A result that differs from the peer's is right if it agrees with NumPy's, at either precision.
    """
    try:
        found = _on_host(ours.prepare(row)())
    except Exception as error:
        return f"{type(error).__name__}: {error}", ""
    judges = [peer, *[Side("NumPy", n)] * (peer.name != "NumPy"), Side("NumPy", n, wide=True)]
    fault = refusal = ""
    for judge in judges:
        try:
            with _limited(_MOST_CUPY_SECONDS) if judge.name == "CuPy" else contextlib.nullcontext():
                expected = _on_host(judge.prepare(row)())
        except Exception as error:
            complaint = f"{judge.name} raises {type(error).__name__}: {error}"[:200]
            fault, refusal = fault or complaint, complaint if judge is peer else refusal
            continue
        compare = _compare_draws if "random" in row.names else _compare_values
        faults = map(compare, found, expected)
        fault = next(filter(None, faults), "") if len(found) == len(expected) else "results"
        if not fault:
            break
    return fault, refusal


@contextlib.contextmanager
def _limited(seconds: float) -> Iterator[None]:
    """Raise TimeoutError once the block has had so much of the processor's time."""

    def give_up(*_: object) -> None:
        raise TimeoutError(f"over {seconds} s")

    before = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _max(x: Any) -> Any:
    return max(x)


def _on_host(result: Any) -> list[np.ndarray]:
    if isinstance(result, tuple | list):
        return [array for each in result for array in _on_host(each)]
    return [np.asarray(result.get() if hasattr(result, "get") else result)]


def _compare_values(found: np.ndarray, expected: np.ndarray) -> str:
    if found.shape != expected.shape:
        return f"shape {found.shape}, not {expected.shape}"
    is_right = found == expected
    if found.dtype.kind in "fc" and not is_right.all():
        step = found.size // _MOST_COMPARED | 1
        found, expected, is_right = (np.ravel(x)[::step] for x in (found, expected, is_right))
        typical = np.nan_to_num(np.nanmedian(abs(expected[:: expected.size // _MOST_SAMPLES | 1])))
        tolerance = _TOLERANCE[found.real.dtype.itemsize]
        is_right |= abs(found - expected) <= tolerance * (abs(expected) + typical)
        is_right |= (found != found) & (expected != expected)
    wrong = is_right.size - np.count_nonzero(is_right)
    return f"{wrong} of {found.size} elements differ" if wrong else ""


def _compare_draws(found: np.ndarray, expected: np.ndarray) -> str:
    """Compare the distributions of the first draws, as the Kolmogorov-Smirnov test does."""
    if found.shape != expected.shape:
        return f"shape {found.shape}, not {expected.shape}"
    samples = [np.sort(each.ravel()[:_MOST_SAMPLES]) for each in (found, expected)]
    ours, theirs = (np.searchsorted(each, samples[1], "right") for each in samples)
    gap = abs(ours - theirs).max() / ours.size
    is_right = gap <= _DISTRIBUTION_TOLERANCE / ours.size**0.5
    return "" if is_right else f"the distributions differ by {gap:.3f}"
