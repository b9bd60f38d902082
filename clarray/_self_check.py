"""`python -m clarray`: list the devices, then check and time five operations on the default one."""

import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import clarray as xp
from clarray._runtime.drivers.discovery import device_problems

TOLERANCE = 1e-5  # Of the largest expected magnitude; integers must be equal.
_REPEATS = 5


@dataclass(frozen=True)
class _Check:
    name: str
    description: str
    shapes: tuple[tuple[int, ...], ...]
    ours: Callable[..., Any]
    numpy: Callable[..., NDArray[Any]]


def report() -> int:
    """Print the report and return the exit status."""
    try:
        _print_devices()
    except (RuntimeError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1

    print("\nOperations in float32, checked against NumPy in float64:")
    failed = [check.name for check in _checks() if not _run(check)]
    if failed:
        print(f"error: {', '.join(failed)} failed on {xp.default_device().name}", file=sys.stderr)
    return 1 if failed else 0


def _print_devices() -> None:
    default = xp.default_device()
    print("Devices (* marks the default):")
    for index, device in enumerate(xp.devices()):
        mark = "*" if device == default else " "
        float64 = "float64" if device.has_float64 else "no float64"
        traits = f"{device.kind}, {float64}{'' if device.has_subnormals else ', no subnormals'}"
        print(f"{mark} {index}  {device.name} ({traits}; {device.driver})")
    for problem in device_problems():
        print(f"  -  {problem}")


def _run(check: _Check) -> bool:
    print(f"  {check.name:<8} {check.description:<42}", end="", flush=True)
    generator = np.random.default_rng(0)
    inputs = [generator.standard_normal(shape, np.float32) for shape in check.shapes]
    expected = check.numpy(*(array.astype(np.float64) for array in inputs))
    try:
        operands = [xp.asarray(array) for array in inputs]
        problem = compare(np.asarray(check.ours(*operands)), expected)
    except Exception as error:  # Whatever the driver objects to, the other checks still inform.
        problem = f"{type(error).__name__}: {error}"
    if problem:
        print(f"FAILED: {problem}")
        return False

    seconds = []
    for _ in range(_REPEATS):
        start = time.perf_counter()
        with xp.fusion(False):  # Fusion may skip work whose result is dropped.
            check.ours(*operands)
        xp.synchronize()
        seconds.append(time.perf_counter() - start)
    print(f"ok {statistics.median(seconds) * 1e3:9.3f} ms")
    return True


def compare(
    result: NDArray[Any], expected: NDArray[Any], tolerance: float = TOLERANCE
) -> str | None:
    """Say how `result` differs from what is `expected`, if it does by more than is allowed."""
    if result.shape != expected.shape:
        return f"the shape is {result.shape}, not {expected.shape}"
    if expected.dtype.kind not in "fc":
        wrong = np.count_nonzero(result != expected)
        return f"{wrong} of {expected.size} values are wrong" if wrong else None
    error, allowed = np.abs(result - expected).max(), tolerance * np.abs(expected).max()
    return None if error <= allowed else f"off by {error:.3g}, where {allowed:.3g} is allowed"


def _checks() -> Iterator[_Check]:
    yield _Check(
        "softmax",
        "1024 x 1024, beta 0.5",
        ((1024, 1024),),
        lambda x: xp.softmax(x, beta=0.5),
        lambda x: np.exp(x / 2) / np.exp(x / 2).sum(axis=-1, keepdims=True),
    )
    yield _Check(
        "argmax",
        "1024 x 1024, axis 0",
        ((1024, 1024),),
        lambda x: xp.argmax(x, axis=0),
        lambda x: x.argmax(axis=0),
    )
    yield _Check(
        "addmm",
        "512 x 512 x 512, beta 0.5, alpha 2",
        ((512, 512),) * 3,
        lambda c, a, b: xp.addmm(c, a, b, beta=0.5, alpha=2.0),
        lambda c, a, b: 2 * (a @ b) + 0.5 * c,
    )
    yield _Check(
        "col2im",
        "32 channels of 56 x 56, 3 x 3 windows",
        ((1, 32 * 9, 54 * 54),),
        lambda columns: xp.col2im(columns, (56, 56), 3),
        numpy_col2im,
    )
    yield _Check(
        "conv3d",
        "8 x 28 x 28, 32 to 32 channels, 3 x 3 x 3",
        ((1, 8, 28, 28, 32), (3, 3, 3, 32, 32)),
        xp.conv3d,
        numpy_conv3d,
    )


def numpy_col2im(columns: NDArray[Any]) -> NDArray[Any]:
    """Add windows of 3 x 3 into images of 56 x 56."""
    taps = columns.reshape(len(columns), -1, 3, 3, 54, 54)
    image = np.zeros((*taps.shape[:2], 56, 56))
    for i, j in np.ndindex(3, 3):
        image[..., i : i + 54, j : j + 54] += taps[:, :, i, j]
    return image


def numpy_conv3d(x: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
    """Convolve with the channels last, and no padding."""
    windows = sliding_window_view(x, weights.shape[:3], axis=(1, 2, 3))
    return np.tensordot(windows, weights, axes=((5, 6, 7, 4), (0, 1, 2, 3)))
