"""What runs in a process of its own: a row's reference, or one side of it."""

import os
import time
from contextlib import nullcontext
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.checking import WrongResultError
from benchmarks.libraries import launch_waiting, open_peers
from benchmarks.scheduling import Outcome, Turn
from benchmarks.steady import Method, time_alone, warm_up
from benchmarks.timing import Contestant, batch_size, time_batch
from benchmarks.whole.rows import Row
from benchmarks.whole.sides import Side

# For the norm of the error, as a share of the answer's. The float32 figure rejects TF32.
# In float16, PyTorch's own decoder is off by 0.007.
_TOLERANCE = {"float16": 3e-2, "float32": 1e-4, "float64": 1e-9}
_BATCH_SECONDS = 0.02


def reference(turn: Turn | None, row: Row, small: bool) -> Outcome:
    """Return NumPy's answer in float64."""
    return {"answer": row.make(Side("NumPy"), "float64", small).answer()}


def check(actual: np.ndarray, expected: np.ndarray, dtype: str) -> None:
    if (actual.shape, actual.dtype) != (expected.shape, dtype):
        raise WrongResultError(f"{actual.dtype} {actual.shape}, expected {dtype} {expected.shape}")
    error = np.linalg.norm(actual - expected) / np.linalg.norm(expected)
    if not error <= _TOLERANCE[dtype]:
        raise WrongResultError(f"the relative error is {error:.3g}")


def measure(
    turn: Turn,
    row: Row,
    side: Side,
    expected: np.ndarray,
    method: Method,
    small: bool,
    profile: bool,
) -> Outcome:
    """Check the side's answer, time it, and check it again now that it is hot."""
    with _on(method.device):
        if side.library == "PyTorch":
            os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # A job may have no workers.
            if "PyTorch" not in open_peers(xp.default_device()):  # Which gives it its settings.
                raise RuntimeError("PyTorch cannot use this device")
            # cuDNN's attention makes a plan for each new length, which takes milliseconds.
            side.module.backends.cuda.enable_cudnn_sdp(bool(side.mode))
            side.module.set_grad_enabled(False)
        work, read, wait = row.make(side, row.dtype, small), side.reader(), side.waiter()
        start = time.perf_counter()
        answer = read(work.answer())
        outcome: Outcome = {"first": time.perf_counter() - start}
        check(answer, expected, row.dtype)

        finish = launch_waiting if side.library == "clarray" else lambda result: None
        contestant = Contestant(work.call, wait, True, not side.on_gpu, finish, row.is_tiny)
        calls = batch_size(contestant, _BATCH_SECONDS, trial=1)

        def sample() -> float:
            return time_batch(contestant, calls) * calls

        quiet = warm_up(sample, method.warm) if side.name == "clarray" else None
        trifle = side.load(np.ones(1, np.float32))
        timed = time_alone(turn, sample, lambda: read(trifle + trifle), method, quiet)
        outcome["seconds"] = timed["seconds"] / calls / work.steps
        if profile and side.library == "clarray":
            with turn:
                outcome["profile"] = _profile(contestant, timed["seconds"] / calls)
        check(read(work.answer()), expected, row.dtype)
        return outcome


def _profile(contestant: Contestant, seconds: float) -> str:
    with xp.profile() as profile:
        time_batch(contestant, 1)
    launches, share = len(profile.kernels), max(0, 1 - profile.seconds / seconds)
    return f"{profile}\n{launches} launches a call; the device waits for the host {share:.0%} of it"


def _on(device: str | int | None) -> Any:
    return nullcontext() if device is None else xp.use_device(device)
