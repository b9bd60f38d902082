"""Fixtures and Hypothesis settings for tests/ and conformance/."""

import atexit
import contextlib
import functools
import gc
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import clarray as xp
from clarray._graph import costs
from clarray._runtime.queue import Queue
from clarray._runtime.selection import _open_queues, _process_default
from tests import oclgrind
from tests.device_limits import limits_enforced
from tests.device_needs import skip_float64_parameters
from tests.kernel_lookups import kernels_looked_up
from tests.quick_builds import quick_builds

# Seeded and quick by default. CLARRAY_EXAMPLES=1000 searches longer, from a new seed each run.
_examples = os.environ.get("CLARRAY_EXAMPLES")
settings.register_profile(
    "clarray",
    max_examples=int(_examples or 25),
    derandomize=not _examples,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("clarray")

# Tests, and the processes that they start, keep away from the tile sizes that the user has saved.
_data_folder = tempfile.TemporaryDirectory(prefix="clarray-data-")
atexit.register(_data_folder.cleanup)
os.environ["CLARRAY_DATA_DIR"] = _data_folder.name

# What is fused must not depend on how long the tests have taken.
costs.BUILDING_SHARE = 0

pytest.register_assert_rewrite("tests.doctests", "tests.like_numpy", "tests.support")

_GPU_SHAPES = {"is_cpu": False, "vector_bytes": 16, "wide_index_from": 2**30}
_SMALL_GPU = {
    **_GPU_SHAPES,
    "has_float64": False,
    "compute_units": 4,
    "max_group_size": 64,
    "local_memory": 16 * 1024,
    "ptx_capability": 0,
    "vendor": "unknown",
}


def pytest_addoption(parser):
    parser.addoption("--driver", help='run on the driver whose name has this in it, as "intel"')
    parser.addoption("--optimise", action="store_true", help="have PoCL optimise every kernel")


def pytest_configure(config):
    config.addinivalue_line("markers", "optimised: build this test's kernels as users get them")
    if wanted := config.getoption("driver"):
        if wanted.lower() == "oclgrind":
            oclgrind.prepare(_data_folder.name)
        drivers = {
            f"{each.driver} {each._cl_device.platform.version}": each for each in xp.devices()
        }
        found = [device for name, device in drivers.items() if wanted.lower() in name.lower()]
        if not found:
            raise pytest.UsageError(f"no driver matches {wanted!r} among {list(drivers)}")
        # The processes that tests start follow it too.
        os.environ["CLARRAY_DEVICE"] = found[0].driver


def pytest_report_header():
    return f"device: {_process_default()}"


def pytest_collection_finish():
    """Spare each later collection of garbage a walk through all the imported libraries."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    skip_float64_parameters(item)
    with oclgrind.watched() if oclgrind.is_in_use() else contextlib.nullcontext():
        return (yield)


@pytest.fixture(autouse=True, scope="session")
def _kernels_looked_up():
    with kernels_looked_up():
        yield


@pytest.fixture(autouse=True)
def _quick_builds(request):
    if request.config.getoption("optimise") or request.node.get_closest_marker("optimised"):
        yield
    else:
        with quick_builds():
            yield


@pytest.fixture(autouse=True)
def _queues_taken_back():
    """Undo a test's sharing of a queue, after which no operation of the process would wait."""
    bypasses = {queue: queue._bypass for queue in _open_queues()}
    yield
    for queue in _open_queues():
        if queue.is_shared:
            queue.is_shared, queue._bypass = False, bypasses.get(queue)
            queue._replace_queue(timed=False)


@pytest.fixture
def unfused():
    """Launch each operation as it is called, even one whose result is dropped."""
    with xp.fusion(False):
        yield


@functools.cache
def _device_with(shapes):
    """Return the default device, or another one, that runs the given loop shapes."""
    real = _process_default()
    if shapes == ("cpu" if real._traits.is_cpu else "gpu"):
        return real
    if shapes == "cpu":
        # A GPU has no room for the CPU kernels' private arrays, and nor has Mesa's CPU.
        real = next((each for each in xp.devices() if each._traits.is_cpu), None)
        if real is None:
            pytest.skip("the CPU loop shapes need a CPU device")
        return real
    overrides = _SMALL_GPU if shapes == "small gpu" else _GPU_SHAPES
    return real._posing_as(real._traits._replace(**overrides))


@pytest.fixture(params=["cpu", "gpu"])
def device(request):
    """Run the test once with the CPU loop shapes and once with the GPU ones."""
    with xp.use_device(_device_with(request.param)) as chosen:
        yield chosen


@pytest.fixture
def small_gpu():
    """Run the test as a GPU with no float64, groups of 64 and 16 KB of local memory would."""
    with xp.use_device(_device_with("small gpu")) as chosen, limits_enforced(chosen):
        yield chosen


@functools.cache
def _device_with_separate_memory():
    real = _process_default()
    if real.kind == "gpu":
        return real
    twin = real._posing_as(real._traits)
    twin._opened = Queue(real._cl_device, shares_host_memory=False)
    return twin


@pytest.fixture
def separate_memory():
    """Run the test on a device whose memory the host reaches only by copying, as a GPU's."""
    with xp.use_device(_device_with_separate_memory()) as chosen:
        yield chosen


@pytest.fixture
def two_cores():
    """Plan for two cores at most, since more cut products into other tiles, with other programs."""
    real = xp.default_device()
    traits = real._traits
    units = min(traits.compute_units, 2) if traits.is_cpu else traits.compute_units
    with xp.use_device(real._posing_as(traits._replace(compute_units=units))):
        yield
