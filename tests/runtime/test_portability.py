"""Every family of kernels within a small GPU's limits and, under Oclgrind, free of races."""

import collections
import re
from pathlib import Path

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.codegen import templates
from clarray._kernels.codegen.planning import launch
from clarray._ops.core.running import run
from clarray._runtime.programs import Programs
from tests import oclgrind
from tests.kernel_tour import FAMILIES

KERNEL_FILES = [
    path for path in Path(templates.__file__).parents[1].rglob("*") if path.suffix in (".cl", ".h")
]
CONCRETE_FUNCTION = re.compile(r"INLINE \w+ (\w+)_\w+\(")
# Files for a CPU alone, and for NVIDIA's GPUs alone, whose portable twins the tour does run.
NOT_PORTABLE_GPU_CODE = re.compile(
    r"_cpu|sort_buckets|visit_(update|repeat)\.h|step_access|_tensor|ptx|turn_bytes|softmax_parts"
    r"|reduce_parts"
)
CPU_KERNELS = {"count_before", "tally_parts"}

on_oclgrind = pytest.mark.skipif("not oclgrind.is_in_use()", reason="needs --driver oclgrind")


@pytest.mark.parametrize("family", FAMILIES)
def test_as_a_small_gpu(small_gpu, family):
    family("float32")


@pytest.mark.optimised
@pytest.mark.skipif("oclgrind.is_in_use()", reason="it optimises nothing")
@pytest.mark.parametrize("family", FAMILIES)
def test_as_users_get_them(device, family):
    family("float32")


@on_oclgrind
@pytest.mark.parametrize("family", FAMILIES)
def test_as_a_large_gpu(family):
    family("float64")


@pytest.mark.skipif("oclgrind.is_in_use()", reason="the other run shows it sooner")
def test_no_kernel_is_left_out(small_gpu, monkeypatch):
    find_kernel, launched = Programs.kernel, collections.defaultdict(set)

    def kernel(self, source, name, options=""):
        launched[name].update(source.splitlines(), CONCRETE_FUNCTION.findall(source))
        return find_kernel(self, source, name, options)

    monkeypatch.setattr(Programs, "kernel", kernel)
    for family in FAMILIES:
        family("float32")
    xp.synchronize()

    marks = {path.name: marks_of(path) for path in KERNEL_FILES}
    owners = collections.Counter(mark for each in marks.values() for mark in each)
    missing = []
    for file in (name for name in marks if not NOT_PORTABLE_GPU_CODE.search(name)):
        own = {mark for mark in marks[file] if owners[mark] == 1}
        users = {name for name, seen in launched.items() if own & seen}
        kernels = set(re.findall(r"^kernel void (\w+)\(", templates.read(file), re.MULTILINE))
        unused = kernels - users - CPU_KERNELS
        missing += [f"{file}: {name}" for name in unused] if users else [file]
    assert not missing, f"kernel_tour.py needs workloads for {missing}"


def marks_of(path):
    """Return what shows a file's use: its lines or, if it is generic, its functions' names."""
    text = templates.read(path.name)
    if path.parent.name == "scalar":
        return set(re.findall(r"^\w+ (\w+)\(", text, re.MULTILINE))
    return set(text.splitlines())


def run_planted(body, group_size=64, parameters=1):
    """Run a kernel on an array of 64 zeros."""
    x = xp.asarray(np.zeros(64, np.int32))
    source = f"""
kernel void planted(global int *x, const Params p)
{{
    const int item = get_local_id(0);
    {body}
}}"""
    plan = launch(
        x.device._traits,
        source,
        "planted",
        groups=1,
        group_size=group_size,
        arrays=["x"],
        params={"unused": [0] * parameters},
        reach=1,
    )
    run(x.device, plan, {"x": x})
    x.device._queue.flush()
    return x


@on_oclgrind
@pytest.mark.xfail(raises=oclgrind.OclgrindError)
@pytest.mark.parametrize(
    "fault",
    [
        "local int shared[64]; shared[item] = item; x[item] = shared[63 - item];",
        "x[0] = item;",
        "x[item + 1] = item;",
        "if (item == 0) *(global int4 *)(x + 1) = 0;",
        "if (item) barrier(CLK_LOCAL_MEM_FENCE);",
    ],
    ids=["local race", "global race", "overrun", "misaligned", "divergent barrier"],
)
def test_a_planted_fault_fails_its_test(fault):
    run_planted(fault)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"body": "x[item] = sizeof(double);"}, "mentions double"),
        ({"body": "", "group_size": 128}, "groups of 128"),
        ({"body": "", "parameters": 256}, "bytes of arguments"),
        (
            {"body": "volatile local int big[4097]; big[item] = item; x[item] = big[item];"},
            "local memory",
        ),
    ],
)
def test_a_small_gpu_refuses_a_planted_excess(small_gpu, fault, message):
    with pytest.raises(AssertionError, match=message):
        run_planted(**fault)
