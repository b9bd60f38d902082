"""Random programs of views, writes, indexing, casts and fused functions, run beside NumPy.

CLARRAY_SECONDS=600 searches for that long in all, with every dtype and new seeds; pytest's `-s`
shows how many programs it ran. Each operation here is exact, so results must be equal.
"""

import collections
import math
import operator
import os
import time

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

import clarray as xp
from tests.device_needs import as_held, widest
from tests.support import REAL, Pair, assert_equal, shapes

SECONDS = float(os.environ.get("CLARRAY_SECONDS", "0"))
DTYPES = REAL if SECONDS else ["int64", widest(float)]
LARGEST = 100_000 if SECONDS else 300
MOST_ARRAYS = 6
FIXTURES = ["default_device", "gpu_loops", "separate_memory"]

ARITHMETIC = ["add", "sub", "mul"] if SECONDS else ["add"]
FUNCTIONS = [lambda m, x, y: x + y, lambda m, x, y: m.where(x > y, x, y)]
REDUCTIONS = ["max"]
if SECONDS:
    FUNCTIONS += [lambda m, x, y: x * y, lambda m, x, y: m.minimum(x, y), lambda m, x, y: x == y]
    REDUCTIONS += ["argmin", "any", "sum"]


def updated_in_place(m, x, y):
    total = x + y
    before = total + total
    total += x
    return before, total


def written_through_a_view(m, x, y):
    total = m.reshape(x + y, (-1,), copy=True)
    backwards = total[::-1]
    total += backwards
    total[::2] = 1
    return backwards, total + total


def with_a_reduction(m, x, y):
    total = m.reshape(x + y, (1, -1), copy=True) if x.ndim == 0 or x.size == 0 else x + y
    return (total + m.max(total, axis=-1, keepdims=True),) if total.size else (total,)


CHAINS = [updated_in_place, written_through_a_view, with_a_reduction]
counts = collections.Counter()


def small_values(shape, dtype, seed):
    return np.asarray(np.random.default_rng(seed).integers(-3, 9, shape)).astype(dtype)


def convertible(host, dtype):
    """Tell whether a cast is defined: that of NaN or a huge float to an integer is not."""
    if host.dtype.kind != "f" or np.dtype(dtype).kind not in "iu":
        return True
    return bool(np.all((host > (-100 if np.dtype(dtype).kind == "i" else -1)) & (host < 100)))


class Programs(RuleBasedStateMachine):
    """Holds a few arrays, many of them views of one another, and the same in NumPy.

    Values are read only now and then, since a read waits, and would hide faults of ordering.
    """

    def __init__(self):
        super().__init__()
        self.pairs = []
        counts["programs"] += 1

    def keep(self, host, array):
        host = as_held(host)
        assert (array.shape, array.dtype) == (host.shape, host.dtype)
        # A result that stands for a scalar becomes a 0-d array, as on the host.
        array = array if host.ndim else array[...]
        self.pairs = [Pair(host, array), *self.pairs[: MOST_ARRAYS - 1]]

    def keep_new(self, host, array):
        """Keep a result in the memory order that clarray chose, on which reshape depends."""
        host = np.asarray(host)
        assert array.shape == host.shape
        order = np.argsort([-abs(stride) for stride in array.strides], kind="stable")
        self.keep(host.transpose(order).copy().transpose(np.argsort(order)), array)

    def pick(self, data):
        counts["steps"] += 1
        return self.pairs[data.draw(st.integers(0, len(self.pairs) - 1))]

    def partner(self, data, shape):
        """Draw an operand that broadcasts to `shape`, if possible a view of a live array."""
        other = self.pairs[data.draw(st.integers(0, len(self.pairs) - 1))]
        if other.host.ndim > 1 and data.draw(st.booleans()):
            other = Pair(other.host.T, other.array.T)
        sides = list(zip(other.host.shape[::-1], shape[::-1], strict=False))[::-1]
        if other.host.ndim > len(shape) or other.host.size == 0:
            host = small_values(shape, other.host.dtype, data.draw(st.integers(0, 99)))
            return Pair(host, xp.asarray(host))
        key = []
        for have, want in sides:
            length = want if want <= have else 1
            start = data.draw(st.integers(0, have - length))
            key.append(slice(start, start + length))
        steps = [slice(None, None, data.draw(st.sampled_from([1, 1, -1]))) for _ in key]
        return Pair(*(each[(*key, ...)][(*steps, ...)] for each in other))

    def advanced_key(self, data, x):
        """Draw an index with arrays or a mask in it, in NumPy's form and in clarray's."""
        rng = np.random.default_rng(data.draw(st.integers(0, 99)))
        if data.draw(st.booleans()):
            first = data.draw(st.integers(0, x.ndim))
            last = data.draw(st.integers(first, x.ndim))
            key = [*[slice(None)] * first, np.asarray(rng.random(x.shape[first:last]) < 0.5)]
        else:
            length = data.draw(st.integers(0, 5))
            key = []
            for side in x.shape:
                array = st.sampled_from([(length,), (2, 1)]).map(
                    lambda shape, side=side: rng.integers(-side, side, shape)
                )
                picks = [array, st.integers(-side, side - 1)] if side else []
                key.append(data.draw(st.one_of(*picks, st.slices(side))))
        on_device = [xp.asarray(each) if isinstance(each, np.ndarray) else each for each in key]
        return (*key, ...), (*on_device, ...)

    def write(self, target, change):
        """Apply `change` to both sides, or see that a read-only view refuses it."""
        if target.host.flags.writeable:
            change(0)
            change(1)
        elif target.host.size:
            with pytest.raises(ValueError, match="read-only"):
                change(1)

    @initialize(shape=shapes(1, 3, 1, LARGEST), dtype=st.sampled_from(DTYPES))
    def start(self, shape, dtype):
        self.create(shape, dtype, 0)

    @rule(shape=shapes(max_size=LARGEST), dtype=st.sampled_from(DTYPES), seed=st.integers(0, 99))
    def create(self, shape, dtype, seed):
        counts["steps"] += 1
        host = small_values(shape, dtype, seed)
        self.keep(host, xp.asarray(host))

    @rule(data=st.data())
    def index(self, data):
        host, array = self.pick(data)
        key = data.draw(npst.basic_indices(host.shape, max_dims=5, allow_newaxis=True))
        self.keep(np.asarray(host[key]), array[key])

    @rule(data=st.data())
    def transpose(self, data):
        host, array = self.pick(data)
        axes = data.draw(st.permutations(range(host.ndim)))
        self.keep(host.transpose(axes), xp.permute_dims(array, axes))

    @rule(data=st.data(), factor=st.sampled_from([1, 2, 3, 4]))
    def reshape(self, data, factor):
        host, array = self.pick(data)
        merged = data.draw(st.integers(0, min(host.ndim, 3)))
        head = math.prod(host.shape[:merged])
        factor = math.gcd(factor, head)
        shape = (factor, head // factor, *host.shape[merged:])[-5 if host.ndim < 4 else 0 :]
        if len(shape) <= 6:
            self.keep(host.reshape(shape), array.reshape(shape))

    @rule(data=st.data(), side=st.integers(2, 3))
    def broadcast(self, data, side):
        host, array = self.pick(data)
        if host.size * side <= LARGEST and host.ndim < 5:
            shape = (side, *host.shape)
            self.keep(np.broadcast_to(host, shape), xp.broadcast_to(array, shape))

    @rule(data=st.data(), dtype=st.sampled_from(DTYPES))
    def cast(self, data, dtype):
        host, array = self.pick(data)
        if convertible(host, dtype):
            self.keep_new(host.astype(dtype), array.astype(dtype))

    @rule(data=st.data())
    def reinterpret(self, data):
        host, array = self.pick(data)
        if host.dtype.kind in "iu" and SECONDS:
            dtype = f"{'u' if host.dtype.kind == 'i' else 'i'}{host.itemsize}"
            self.keep(host.view(dtype), array.view(dtype))

    @rule(data=st.data(), function=st.sampled_from(FUNCTIONS))
    def combine(self, data, function):
        x = self.pick(data)
        y = self.partner(data, x.host.shape)
        self.keep_new(function(np, x.host, y.host), function(xp, x.array, y.array))

    @rule(data=st.data(), name=st.sampled_from(REDUCTIONS))
    def reduce(self, data, name):
        host, array = self.pick(data)
        if host.size and host.ndim and not (name == "sum" and host.dtype.kind == "f"):
            axis = data.draw(st.none() | st.integers(0, host.ndim - 1))
            self.keep_new(getattr(host, name)(axis), getattr(array, name)(axis))

    @rule(data=st.data(), name=st.sampled_from(ARITHMETIC))
    def update(self, data, name):
        x = self.pick(data)
        y = self.partner(data, x.host.shape)
        apply = getattr(operator, f"i{name}")
        if np.can_cast(np.result_type(x.host, y.host), x.host.dtype, "same_kind") and (
            name != "sub" or x.host.dtype != bool
        ):
            self.write(x, lambda side: apply(x[side], y[side]))

    @rule(data=st.data(), scalar=st.none() | st.integers(0, 9), advanced=st.booleans())
    def assign(self, data, scalar, advanced):
        x = self.pick(data)
        basic = npst.basic_indices(x.host.shape, max_dims=5, allow_newaxis=True)
        keys = self.advanced_key(data, x.host) if advanced else (data.draw(basic),) * 2
        values = (scalar, scalar)
        if scalar is None:
            y = self.partner(data, x.host[keys[0]].shape)
            if not convertible(y.host, x.host.dtype):
                return
            values = (y.host.copy(), y.array)
        self.write(x, lambda side: operator.setitem(x[side], keys[side], values[side]))

    @rule(data=st.data())
    def gather(self, data):
        host, array = self.pick(data)
        for_host, for_device = self.advanced_key(data, host)
        picked = host[for_host]
        if any(isinstance(each, np.ndarray) for each in for_host) and picked.ndim < 6:
            self.keep_new(picked, array[for_device])

    @rule(data=st.data(), chain=st.sampled_from(CHAINS))
    def fuse(self, data, chain):
        x = self.pick(data)
        y = self.partner(data, x.host.shape)
        # NumPy's result for 0-d operands is a scalar, which cannot be updated in place.
        if x.host.ndim and (SECONDS or x.host.dtype == y.host.dtype == np.int64):
            results = xp.fuse(chain)(xp, x.array, y.array)
            for host, array in zip(chain(np, x.host, y.host), results, strict=True):
                self.keep_new(host, array.copy() if chain is written_through_a_view else array)

    @rule(data=st.data(), empties=st.booleans())
    def drop(self, data, empties):
        """Send memory back to the pool, or to the system, while kernels may still use it."""
        dropped = self.pick(data)
        self.pairs = [each for each in self.pairs if each is not dropped] or self.pairs
        del dropped
        if empties:
            xp.empty_cache()

    @rule(data=st.data())
    def read(self, data):
        host, array = self.pick(data)
        assert_equal(array, host)

    def teardown(self):
        for host, array in self.pairs:
            assert_equal(array, host)


@pytest.fixture
def default_device():
    return xp.default_device()


@pytest.fixture
def gpu_loops(default_device):
    shapes = {"is_cpu": False, "vector_bytes": 16, "wide_index_from": 2**30}
    twin = default_device._posing_as(default_device._traits._replace(**shapes))
    with xp.use_device(twin):
        yield twin


@pytest.mark.parametrize("fixture", FIXTURES if SECONDS else FIXTURES[:1])
def test_random_programs_agree_with_numpy(request, fixture):
    request.getfixturevalue(fixture)
    options = settings(max_examples=40, stateful_step_count=30, derandomize=not SECONDS)
    end = time.monotonic() + SECONDS / len(FIXTURES)
    counts.clear()
    while not counts or time.monotonic() < end:
        with np.errstate(all="ignore"):
            run_state_machine_as_test(Programs, settings=options)
    print(f"\n{fixture}: {counts['programs']} programs, {counts['steps']} steps")
