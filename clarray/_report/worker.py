"""The process that uses the driver for the report, and so may crash or hang.

Its arguments are a job and the number of the job's first step. It prints a marked line for each.
"""

import json
import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import clarray as xp
from clarray._kernels.gemm import tuning
from clarray._report.checks import FAMILIES, Check
from clarray._report.rates import RATES, measure
from clarray._runtime.drivers import extensions
from clarray._runtime.drivers.discovery import device_problems

# Drivers print too.
MARK = "clarray report: "
DEVICE, TIMES = "device", "times"

_DRIVERS_FACTS = (
    "vendor version opencl_c_version profile max_compute_units max_clock_frequency "
    "global_mem_size max_mem_alloc_size local_mem_size max_work_group_size max_parameter_size "
    "address_bits single_fp_config extensions"
)


def steps_of(job: str) -> dict[str, Callable[[], dict[str, Any]]]:
    """Return the steps of a family, of `TIMES` or of `DEVICE`, by name."""
    if job == DEVICE:
        return {"facts": _facts, "extensions": _extensions}
    if job == TIMES:
        return {name: partial(measure, rate) for name, rate in RATES.items()}
    return {check.name: partial(_run, check) for check in FAMILIES[job]}


def main(job: str, first: str) -> None:
    """Take the steps of `job` from number `first` on."""
    for step in [*steps_of(job).values()][int(first) :]:
        with warnings.catch_warnings(record=True) as warned:
            try:
                outcome = step()
            except Exception as error:  # Whatever the driver objects to, the other steps inform.
                outcome = {"problem": f"{type(error).__name__}: {error}"}
        outcome["warnings"] = [str(each.message) for each in warned]
        print(f"\n{MARK}{json.dumps(outcome)}", flush=True)


def _run(check: Check) -> dict[str, Any]:
    operands = check.draw()
    if not xp.default_device().has_float64 and any(x.dtype == "float64" for x in operands):
        return {"skipped": "the device has no float64"}
    result = check.ours(*(xp.asarray(x, copy=True) for x in operands))
    return {"problem": check.problem(result, operands)}


def _facts() -> dict[str, Any]:
    device = xp.default_device()
    tilings = tuning.tilings(device._traits, "cpu" if device._traits.is_cpu else "gpu", 4)
    facts = {
        "name": device.name,
        "kind": device.kind,
        "driver": device.driver,
        "float64": device.has_float64,
        "subnormals": device.has_subnormals,
        **{name: getattr(device._cl_device, name) for name in _DRIVERS_FACTS.split()},
        "tiles": ", ".join(f"{each.rows} x {each.columns} x {each.depth}" for each in tilings),
        "other devices": "; ".join(each.name for each in xp.devices() if each is not device),
        "left out": " ".join(device_problems()),
    }
    return {"facts": facts}


def _extensions() -> dict[str, Any]:
    device, facts = xp.default_device(), {}
    for each in extensions.ALL:
        if offered := extensions.offered(each, device._cl_device):
            works = device._queue.programs.option_for(each)
            facts[each.macro] = f"{'used' if works else 'failed its trial'} ({offered})"
    return {"facts": facts}


if __name__ == "__main__":
    main(*sys.argv[1:])
