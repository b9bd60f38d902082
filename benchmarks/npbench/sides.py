"""The jobs that measure a program. Each has a process, and they share arrays through `folder`."""

import importlib
import os
import pickle
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.npbench.programs import Program
from benchmarks.scheduling import Turn
from benchmarks.steady import Method, time_alone, warm_up

OURS = ("clarray", "compiled", "unfused")
PEERS = ("numpy", "cupy", "jax")
# A long loop of small calls has built its kernels well before it ends, and crawls while it shares
# a GPU. So its warm-up is cut short after this much processor time. A trace must run to its end.
_PATIENCE = {"clarray": 10.0, "unfused": 10.0, "cupy": 10.0}


class _CutShort(BaseException):
    """The warm-up has run out of patience."""


@dataclass(frozen=True)
class _Side:
    function: Callable[..., Any]
    load: Callable[[np.ndarray], Any]
    copy: Callable[[Any], Any]
    wait: Callable[[Any], object]  # Given the call's result.
    read: Callable[[Any], np.ndarray] = np.asarray


def initialise(turn: Turn, program: Program, folder: Path, preset: str) -> dict[str, Any]:
    _save(folder / "inputs", program.initialise(preset))
    return {}


def measure(
    turn: Turn, program: Program, folder: Path, name: str, method: Method, timed: bool
) -> dict[str, Any]:
    """Run one side, and save the answers of its last call, which is as hot as the timed ones."""
    ours = name in OURS
    device = xp.use_device(method.device) if ours and method.device is not None else nullcontext()
    with device, xp.fusion(False) if name == "unfused" else nullcontext():
        side = _open(name, program, method.device)
        calls = _Calls(program, side, _restore(folder / "inputs"))
        outcome: dict[str, Any] = {}
        quiet = None
        with suppress(_CutShort), _patience(_PATIENCE.get(name, 0) if timed else 0):
            try:
                outcome["first"] = calls.once()
            except RuntimeError as error:
                if name != "compiled":
                    raise
                return {"refused": str(error)}
            if timed and name == "clarray":
                quiet = warm_up(calls.once, method.warm)
        if timed:
            trifle = side.load(np.ones(1))
            outcome |= time_alone(
                turn, calls.once, lambda: side.wait(side.copy(trifle)), method, quiet
            )
        _save(folder / name, calls.answers())
        return outcome | {"answered": True}


def validate(
    turn: Turn, program: Program, folder: Path, reference: str, names: list[str]
) -> dict[str, Any]:
    """Return, for each side whose answers differ from the reference's, how."""
    expected = _restore(folder / reference)
    wrong = {}
    for name in names:
        actual = _restore(folder / name)
        for key, wanted in expected.items():
            # JAX cannot write to arguments, and returns them in an order of its own.
            candidates = actual.values() if name == "jax" else [actual[key]]
            differences = [program.difference(wanted, each) for each in candidates]
            if all(differences):
                wrong[name] = f"{key}: {min(differences, default='missing')}"
    return {"wrong": wrong}


@contextmanager
def _patience(seconds: float) -> Iterator[None]:
    def cut_short(*_: object) -> None:
        raise _CutShort

    signal.signal(signal.SIGPROF, cut_short)
    signal.setitimer(signal.ITIMER_PROF, seconds, 1)  # Again, should a finalizer swallow it.
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


class _Calls:
    """Calls of one side, each on fresh copies of the arrays, which are made untimed."""

    def __init__(self, program: Program, side: _Side, inputs: dict[str, Any]) -> None:
        self._program, self._side = program, side
        self._arrays = {key: side.load(inputs[key]) for key in program.info["array_args"]}
        self._inputs = inputs | self._arrays

    def once(self) -> float:
        side = self._side
        self._result = self._arguments = None
        copies = {key: side.copy(array) for key, array in self._arrays.items()}
        self._arguments = self._inputs | copies
        side.wait(copies)
        start = time.perf_counter()
        self._result = side.function(*self._arguments.values())
        side.wait(self._result)
        return time.perf_counter() - start

    def answers(self) -> dict[str, np.ndarray]:
        result = () if self._result is None else self._result
        results = result if isinstance(result, tuple | list) else [result]
        values = {f"result {index}": value for index, value in enumerate(results)}
        values |= {key: self._arguments[key] for key in self._program.outputs}
        return {key: self._side.read(value) for key, value in values.items()}


def _open(name: str, program: Program, device: str | int | None) -> _Side:
    if name == "numpy":
        return _Side(program.with_import(name), np.asarray, np.copy, lambda _: None)
    if name == "cupy":
        cupy = importlib.import_module(name)
        wait = cupy.cuda.runtime.deviceSynchronize
        return _Side(
            program.with_import(name), cupy.asarray, cupy.copy, lambda _: wait(), cupy.asnumpy
        )
    if name == "jax":
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # Other jobs share the GPU.
        if device == "cpu":
            os.environ["JAX_PLATFORMS"] = "cpu"
        jax, jnp = importlib.import_module(name), importlib.import_module("jax.numpy")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        return _Side(program.in_jax(), jnp.asarray, jnp.copy, jax.block_until_ready)
    function = program.with_import("clarray")
    if name == "compiled":
        function = xp.compile(function)
    return _Side(function, xp.asarray, xp.copy, lambda _: xp.synchronize())


def _save(path: Path, values: dict[str, Any]) -> None:
    with path.open("wb") as file:
        pickle.dump(values, file, protocol=5)


def _restore(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return pickle.load(file)
