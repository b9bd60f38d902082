"""The jobs that measure a program. Each has a process, and they share arrays through `folder`."""

import importlib
import os
import pickle
import statistics
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.npbench.programs import Program
from benchmarks.npbench.scheduling import Turn

OURS = ("clarray", "compiled", "unfused")
PEERS = ("numpy", "cupy", "jax")


@dataclass(frozen=True)
class Method:
    device: str | int | None
    repeats: int
    warm: float  # Seconds of calls that let fusion find the hot code.
    budget: float  # Seconds after which no more repeats are begun.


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
        calls = _Calls(program, side, _restore(folder / "inputs"), turn)
        try:
            outcome = {"first": calls.once()}
        except RuntimeError as error:
            if name != "compiled":
                raise
            return {"refused": str(error)}
        if timed:
            if ours:
                calls.warm_up(method.warm)
            with turn:
                samples = calls.repeat(method.repeats, method.budget)
            outcome |= {"seconds": statistics.median(samples), "calls": len(samples)}
        _save(folder / name, calls.answers())
        return outcome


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


class _Calls:
    """Calls of one side, each on fresh copies of the arrays, which are made untimed."""

    def __init__(self, program: Program, side: _Side, inputs: dict[str, Any], turn: Turn) -> None:
        self._program, self._side, self._turn = program, side, turn
        self._arrays = {key: side.load(inputs[key]) for key in program.info["array_args"]}
        self._inputs = inputs | self._arrays
        self._quickest = float("inf")

    def once(self) -> float:
        side = self._side
        self._result = self._arguments = None
        copies = {key: side.copy(array) for key, array in self._arrays.items()}
        self._arguments = self._inputs | copies
        side.wait(copies)
        self._turn.restart_limit()
        start = time.perf_counter()
        self._result = side.function(*self._arguments.values())
        side.wait(self._result)
        seconds = time.perf_counter() - start
        self._quickest = min(self._quickest, seconds)
        return seconds

    def warm_up(self, seconds: float) -> None:
        """Call for `seconds`; and three times, unless a call is long enough to get hot itself."""
        deadline, count = time.perf_counter() + seconds, 0
        while not self._turn.has_come():
            self.once()
            count += 1
            if time.perf_counter() > deadline and (count >= 3 or self._quickest > seconds):
                return

    def repeat(self, repeats: int, budget: float) -> list[float]:
        deadline, samples = time.perf_counter() + budget, []
        while len(samples) < repeats:
            samples.append(self.once())
            # A call that built a kernel may use up the budget, and must not be the median.
            steady = statistics.median(samples) < 2 * self._quickest or len(samples) >= 3
            if steady and time.perf_counter() > deadline:
                break
        return samples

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
