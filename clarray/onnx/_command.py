"""`python -m clarray onnx MODEL`: describe a model, run it, time it and compare it."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from clarray.onnx._graphs import Port
from clarray.onnx._model import Model, read
from clarray.onnx._segments import RUNS_BEFORE_TRACE
from clarray.onnx._session import to_numpy
from clarray.onnx._values import is_float

_FREE_SIZE = 32
# As shares of an output's largest value. A last bit that moves a code is a whole step.
_TOLERANCE, _COARSE_TOLERANCE = 1e-3, 0.1


def run(options: argparse.Namespace) -> int:
    """Print the report, and return the exit status."""
    try:
        return _report(options)
    except (
        OSError,
        ImportError,
        ValueError,
        TypeError,
        IndexError,
        RuntimeError,
        MemoryError,
    ) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1


def _report(options: argparse.Namespace) -> int:
    parsed, inputs, unsupported = read(options.model)
    for title, ports in (("Inputs", inputs), ("Outputs", parsed.graph.declared)):
        print(f"{title}:", *(f"  {port.name!r}: {port}" for port in ports), sep="\n")
    if unsupported:
        print("Not supported:", *(f"  {each}" for each in unsupported), sep="\n")
        return 1
    ops = {node.op for graph in parsed.graph.walk() for node in graph.nodes}
    feeds = _feeds(inputs, dict(options.size), dict(options.input))
    model = Model(parsed, inputs)
    print(f"Running on {model.device.name}, with:")
    for name, value in feeds.items():
        print(f"  {name!r}: {value.dtype} {list(value.shape)}")

    def call() -> list[Any]:
        results = model(feeds)
        return [to_numpy(results[port.name], port.dtype) for port in model.outputs]

    start = time.perf_counter()
    ours = call()
    print(f"First run, with its builds: {time.perf_counter() - start:.2f} s")
    print(f"clarray: {_median_ms(call, options.repeats):.2f} ms")
    if find_spec("onnxruntime") is None:
        print("Install onnxruntime to compare the results.")
        return 0
    try:
        runtime = import_module("onnxruntime")
        session = runtime.InferenceSession(options.model, providers=["CPUExecutionProvider"])
        theirs = session.run(None, feeds)
    except Exception as error:  # Its errors have no other base class.
        print(f"ONNX Runtime cannot run it: {str(error).splitlines()[0]}")
        return 0
    taken = _median_ms(lambda: session.run(None, feeds), options.repeats)
    print(f"ONNX Runtime's CPU: {taken:.2f} ms")
    if any(op.startswith(("Random", "Bernoulli")) for op in ops):
        print("The model draws random numbers, so the results are not compared.")
        return 0
    is_coarse = any("Quantize" in op or "QLinear" in op or "NBits" in op for op in ops)
    is_coarse |= any(getattr(x, "dtype", None) == np.float16 for x in parsed.constants.values())
    return _compare(model.outputs, ours, theirs, _COARSE_TOLERANCE if is_coarse else _TOLERANCE)


def _feeds(ports: list[Port], sizes: dict[str, str], given: dict[str, str]) -> dict[str, Any]:
    """Return normal floats and, for integers and bools, ones: a valid token, mask or type."""
    free = {size for port in ports for size in port.shape or () if isinstance(size, str)}
    for option, names, known in (("size", sizes, free), ("input", given, {x.name for x in ports})):
        if unknown := names.keys() - known:
            raise ValueError(f"--{option}: the model has no {min(unknown)!r}, only {sorted(known)}")
    if not all(size.isdecimal() for size in sizes.values()):
        raise ValueError(f"--size: needs whole numbers, not {sizes}")
    generator, feeds = np.random.default_rng(0), {}
    for port in ports:
        if not port.type.startswith("tensor"):
            raise ValueError(f"cannot make up the input {port.name!r}, which is a {port}")
        shape = [
            size if type(size) is int else int(sizes.get(str(size), _FREE_SIZE if axis else 1))
            for axis, size in enumerate(port.shape or ())
        ]
        if given.get(port.name, "").endswith(".npy"):
            feeds[port.name] = np.load(given[port.name])
        elif port.name in given:
            numbers = np.array(given[port.name].split(","), float).astype(port.dtype)
            feeds[port.name] = np.resize(numbers, shape)
        else:
            values = generator.standard_normal(shape) if is_float(port.dtype) else np.ones(shape)
            feeds[port.name] = np.asarray(values, port.dtype)
    return feeds


def _median_ms(call: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(RUNS_BEFORE_TRACE + max(repeats, 1)):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds[RUNS_BEFORE_TRACE:])


def difference(ours: Any, theirs: Any) -> float:
    """Return the largest difference over the largest value: inf for another shape or a NaN."""
    if isinstance(theirs, list):
        is_alike = len(ours) == len(theirs)
        return max(map(difference, ours, theirs), default=0) if is_alike else np.inf
    if np.shape(ours) != np.shape(theirs):
        return np.inf
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    differs = (ours != theirs) & ~(np.isnan(ours) & np.isnan(theirs))
    largest = abs(theirs[np.isfinite(theirs)]).max(initial=0) or 1
    share = float(abs(ours[differs] - theirs[differs]).max(initial=0) / largest)
    return np.inf if np.isnan(share) else share


def _compare(ports: list[Port], ours: list[Any], theirs: list[Any], tolerance: float) -> int:
    print("Largest difference, as a share of the largest value:")
    shares = [*map(difference, ours, theirs)]
    for port, share in zip(ports, shares, strict=True):
        print(f"  {port.name!r}: {share:.1e}  {'ok' if share <= tolerance else 'DIFFERS'}")
    return int(not all(share <= tolerance for share in shares))
