"""Measurements that need a process of their own. `run_probe` runs them by name."""

import json
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import clarray as xp
from benchmarks import workloads
from benchmarks.inputs import Inputs
from benchmarks.libraries import launch_waiting
from benchmarks.npbench.programs import find_programs
from benchmarks.programs._swapping import load
from benchmarks.workloads import Workload

_PLAIN_KERNEL = """
kernel void apply(global const float *x, global const float *y, global float *out) {
    size_t i = get_global_id(0);
    out[i] = %s;
}
"""


def run_probe(device: Any, cache: str, *arguments: str, **variables: str) -> Any:
    """Run a function of this module in a process that keeps its built programs in `cache`."""
    folders = {"XDG_CACHE_HOME": "user", "POCL_CACHE_DIR": "pocl", "CUDA_CACHE_PATH": "cuda"}
    variables |= {name: str(Path(cache, folder)) for name, folder in folders.items()}
    return run_python(device, "-m", "benchmarks.probes", *arguments, **variables)


def run_python(device: Any, *arguments: str, **variables: str) -> Any:
    """Return the JSON that a new interpreter prints."""
    process = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | variables | {"CLARRAY_DEVICE": str(xp.devices().index(device))},
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(process.stdout)


def run_once(name: str, checkout: str = "") -> list[int]:
    """Run one of `benchmarks.programs`, or of NPBench; return its peak bytes and its builds."""
    if checkout:
        program = find_programs(Path(checkout))[name]
        given = program.initialise("S").values()
        program.with_import("clarray")(*(xp.asarray(x) if np.ndim(x) else x for x in given))
    else:
        load(name, "clarray")(1_000_000)
    xp.synchronize()
    return [xp.memory_info().peak, xp.cache_info().builds]


def first_use() -> dict[str, float]:
    """Time the process's first operation, then the first use of each of three more kernels."""

    def finished(operation: Callable[[], object]) -> float:
        return _seconds(lambda: (operation(), xp.synchronize()))

    x = xp.asarray(np.linspace(1, 2, 1024, dtype=np.float32))
    opening = finished(lambda: x + x)
    later = map(finished, (lambda: x * x, lambda: x - x, lambda: xp.maximum(x, x)))
    return {"opening": opening, "kernel": statistics.median(later)}


def plain_build() -> float:
    """Time `cl.Program(...).build()` alone for the same kernels, again leaving out the first."""
    import pyopencl as cl

    from clarray._runtime.drivers.discovery import find_devices

    name = xp.default_device().name
    context = cl.Context([next(d for d in find_devices() if d.name.strip() == name)])
    expressions = "x[i] + y[i]", "x[i] * y[i]", "x[i] - y[i]", "fmax(x[i], y[i])"
    seconds = [_seconds(cl.Program(context, _PLAIN_KERNEL % text).build) for text in expressions]
    return statistics.median(seconds[1:])


def count_builds(operation: str) -> int:
    """Count the programs built for 200 random shapes and betas."""
    generator, inputs = random.Random(0), Inputs()
    before = xp.cache_info().builds
    for _ in range(200):
        workload = _random_workload(operation, generator)
        launch_waiting(workload.ours(*map(xp.asarray, inputs.of(workload))))
    xp.synchronize()
    return xp.cache_info().builds - before


def _random_workload(operation: str, generator: random.Random) -> Workload:
    def size(largest: int) -> int:  # Uniform in the logarithm, so that small sizes are common.
        return round(largest ** generator.random())

    beta, axis = generator.uniform(0.1, 4), generator.randrange(2)
    choices = {
        "softmax": workloads.softmax((size(500), size(5000)), axis, beta=beta),
        "argmax": workloads.reduction("argmax", (size(500), size(5000)), axis),
        "addmm": workloads.addmm(size(500), size(500), size(500), beta=beta),
        "col2im": workloads.col2im(size(4), size(32), size(64), size(64)),
        "conv3d": workloads.conv3d((size(3), size(8), size(24), size(24)), size(64), size(64)),
    }
    return choices[operation]


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


if __name__ == "__main__":
    probes = {probe.__name__: probe for probe in (run_once, first_use, plain_build, count_builds)}
    print(json.dumps(probes[sys.argv[1]](*sys.argv[2:])))
