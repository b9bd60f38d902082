"""Fixtures and Hypothesis settings for tests/ and conformance/."""

import atexit
import functools
import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import clarray as xp
from clarray._runtime.drivers import is_pocl
from clarray._runtime.programs import Programs
from clarray._runtime.queue import Queue
from clarray._runtime.selection import _process_default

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

pytest.register_assert_rewrite("tests.like_numpy", "tests.support")

_GPU_SHAPES = {"is_cpu": False, "vector_bytes": 16, "wide_index_from": 2**30}
_SMALL_GPU = {
    **_GPU_SHAPES,
    "has_float64": False,
    "max_group_size": 64,
    "local_memory": 16 * 1024,
    "ptx_capability": 0,
    "vendor": "unknown",
}


@pytest.fixture(autouse=True, scope="session")
def _quick_builds_of_gpu_loops():
    """PoCL takes up to ten times as long to optimise a kernel with barriers as to build it."""
    compile_program = Programs._compile

    def compile_quickly(self, source, options):
        is_posing = is_pocl(self._device) and "#define CPU 0" in source
        return compile_program(self, source, options + " -cl-opt-disable" * is_posing)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Programs, "_compile", compile_quickly)
        yield


@functools.cache
def _device_with(shapes):
    """Return the default device, or another one, that runs the given loop shapes."""
    real = _process_default()
    if shapes == real.kind:
        return real
    if shapes == "cpu":
        # A GPU has no room for the CPU kernels' private arrays.
        real = next((each for each in xp.devices() if each.kind == "cpu"), None)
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
    with xp.use_device(_device_with("small gpu")) as chosen:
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
