"""What OpenCL lets a driver do and PoCL does not, played by the default device."""

import numpy as np
import pyopencl as cl
import pytest

import clarray as xp
from clarray._graph.launching import Launcher
from clarray._runtime import queue, staging
from clarray._runtime.drivers import habits
from clarray._runtime.programs import Programs
from tests import kernel_tour
from tests.support import assert_equal, random


def with_new_queue(device):
    twin = device._posing_as(device._traits)
    twin._opened = queue.Queue(device._cl_device, shares_host_memory=False)
    return twin


@pytest.mark.parametrize("starts_unflushed", [False, True])
def test_work_is_flushed_where_it_would_not_start(monkeypatch, unfused, starts_unflushed):
    monkeypatch.setattr(queue, "starts_unflushed", lambda device: starts_unflushed)
    x = xp.asarray(np.arange(5, dtype=np.float32), device=with_new_queue(xp.default_device()))
    flushes = []
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda _: flushes.append(1))
    y = x + x
    assert len(flushes) == (0 if starts_unflushed else 1)
    assert y.tolist() == [0, 2, 4, 6, 8]


def test_an_integrated_gpu_pins_nothing(monkeypatch):
    monkeypatch.setattr(queue, "is_integrated", lambda device: True)
    monkeypatch.setattr(staging, "_LEAST_BYTES", 1 << 17)
    device, host = with_new_queue(xp.default_device()), random(1 << 16, "int32")
    assert_equal(xp.asarray(host, device=device)[5:], host[5:])
    assert not device._queue._staging._pinned


@pytest.mark.parametrize(
    "family", [each for each in kernel_tour.FAMILIES if each is not kernel_tour.joined_steps]
)
def test_a_kernel_that_allows_less_is_planned_again(small_gpu, monkeypatch, family):
    def group_limit(launch):
        asked.add(launch.group_size[0])
        return 96

    # Joined steps give way to their parts instead, as a test below shows.
    monkeypatch.setattr(Launcher, "_build", lambda *_: False)
    # The fixture fails any launch with a group of more than 64.
    asked = set()
    traits = small_gpu._traits._replace(max_group_size=256, group_limit=group_limit)
    with xp.use_device(small_gpu._posing_as(traits)):
        family("float32")
    assert max(asked) > 96


@pytest.mark.parametrize("limited", ["count_true", "move_true"])
def test_a_mask_is_counted_and_used_in_the_same_parts(small_gpu, limited):
    def group_limit(launch):
        return 64 if launch.kernel == limited else 256

    traits = small_gpu._traits._replace(max_group_size=256, group_limit=group_limit)
    host = random(20_000, "int32")
    x = xp.asarray(host, device=with_new_queue(small_gpu._posing_as(traits)))
    assert_equal(x[x > 0], host[host > 0])


def test_planning_again_keeps_random_bits(small_gpu):
    traits = small_gpu._traits._replace(max_group_size=256, group_limit=lambda launch: 64)
    expected = np.asarray(xp.random.default_rng(0).standard_normal(301))
    with xp.use_device(small_gpu._posing_as(traits)):
        assert_equal(xp.random.default_rng(0).standard_normal(301), expected)


def test_joined_steps_that_allow_less_give_way_to_their_parts(small_gpu, monkeypatch):
    def group_limit(programs, kernel):
        return 32 if kernel.function_name == "steps" else 64

    def stir(x):
        for _ in range(2):
            x[1:] = x[:-1, ::-1] + 2
            x[:, 0] = x.sum(axis=1)
        return x

    def disown(programs, *program):
        disowned.append(program)
        disown_program(programs, *program)

    disown_program, disowned, host = Programs.disown, [], kernel_tour.whole((7, 37), "float32")
    monkeypatch.setattr(Programs, "group_limit", group_limit)
    monkeypatch.setattr(Programs, "disown", disown)
    monkeypatch.setattr(queue, "limits_kernels", lambda device: True)
    device = with_new_queue(small_gpu)
    assert_equal(xp.compile(stir)(xp.asarray(host, device=device)), stir(host))
    assert not device._queue.programs.has(*disowned[0])


@pytest.fixture
def build_as(small_gpu, monkeypatch):
    """Return what has the kernels built as they are for another compiler."""

    def choose(option):
        if small_gpu.name.startswith("llvmpipe"):
            # It crashes in some functions that are not inlined.
            option += " -Dinline=__attribute__((always_inline))"

        def kernel(programs, source, name, options=""):
            return find_kernel(programs, source, name, f"{options} {option}")

        find_kernel = Programs.kernel
        monkeypatch.setattr(Programs, "kernel", kernel)

    return choose


def test_intels_way_of_locating_finds_the_same_elements(build_as):
    build_as(habits.INTEL_GPU)
    host = kernel_tour.whole((5, 4, 3, 6, 7), "float32")
    for index in (np.s_[0, 0, 0, 0], np.s_[0, 0, ::2, ::-2], np.s_[::2, ::-1, ::2, 1::3, 1:]):
        assert_equal(xp.asarray(host)[index] + 1, host[index] + 1)


@pytest.mark.parametrize("family", ["reductions", "softmax", "products", "windows", "fusion"])
def test_mesas_forms_of_structs_give_the_same_values(build_as, family):
    build_as(habits.MESA_GPU)
    getattr(kernel_tour, family)("float32")


def test_mesas_way_of_rounding_to_float16_is_numpys(build_as):
    build_as(habits.MESA_GPU)
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        # Every half-way case, and its neighbours.
        middles = (halves.astype(np.float32) + np.roll(halves, 1)) / 2
        x = np.concatenate([middles, np.float32([65520, -65520, 1e38, np.inf, 0, -0.0])])
        x = np.concatenate([x, np.nextafter(x, np.inf), np.nextafter(x, -np.inf)])
        expected = x.astype(np.float16).astype(np.float32)
    with xp.profile() as ran:
        actual = xp.fuse(lambda x: x.astype("float16").astype("float32"))(xp.asarray(x))
    assert len(ran.kernels) == 1
    assert_equal(actual, expected)
    zeros = expected == 0
    assert (np.signbit(np.asarray(actual)) == np.signbit(expected))[zeros].all()
