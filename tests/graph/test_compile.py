"""What `compile` promises: its keys, its state, its results and its refusals."""

import collections
import dataclasses
import gc
import math
import pickle
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clarray as xp
from clarray._graph import trace
from tests.interrupting import interruptions

_SCALE = 2
_Pair = collections.namedtuple("_Pair", "first second")


def _host(count=8):
    return np.arange(count, dtype=np.float32)


def _ramp(count=8):
    return xp.asarray(_host(count))


def _check(result, expected):
    assert_array_equal(result.get(), expected, strict=True)


@xp.compile
def _scaled(x):
    return x * _SCALE


def test_python_runs_once_for_each_layout(device):
    runs = []
    f = xp.compile(lambda x: (runs.append(x.shape), x * 2 + 1)[1])
    x, host = _ramp(64), _host(64)
    for key in (slice(8), slice(16, 24), slice(32, 40)):
        _check(f(x[key]), host[key] * 2 + 1)
    assert runs == [(8,)]
    for key in (slice(4), slice(0, 16, 2), slice(3, 11)):
        _check(f(x[key]), host[key] * 2 + 1)
    assert f.traces == len(runs) >= 3


def test_overlap_and_identity_are_in_the_key():
    def add(a, b):
        a += b
        a += b
        return a is b

    f = xp.compile(add)
    for second in (slice(16, 24), slice(8), slice(1, 9), None, slice(16, 24)):
        x, host = _ramp(32), _host(32)
        given = [(a := each[:8], a if second is None else each[second]) for each in (x, host)]
        assert f(*given[0]) == add(*given[1])
        _check(x, host)


def test_other_values_are_in_the_key_with_their_types():
    f = xp.compile(lambda x, value: (x + 0, repr(value)))
    values = [1, True, "1", None, (1,), (True,), {1: 0}, {(1,): 0}, {(True,): 0}, 1j, slice(1), 1]
    with pytest.warns(RuntimeWarning, match="traced 10 times"):
        assert [f(_ramp(), value)[1] for value in values] == [*map(repr, values)]
    assert f.traces == len(values) - 1


def test_a_float_is_a_run_time_value_while_only_arithmetic_touches_it():
    def step(x, dt):
        x[0] = -dt
        return x * (0.5 * dt**2) + 1, dt / 3

    f = xp.compile(step)
    for dt in (0.5, -0.0, 3.0):
        result, expected = f(_ramp(), dt), step(_host(), dt)
        _check(result[0], expected[0])
        assert (type(result[1]), result[1]) == (float, expected[1])
    assert f.traces == 1


@pytest.mark.parametrize(
    "use",
    [
        lambda a, b: 2 if a > b else 3,
        lambda a, _: math.cos(a),
        lambda a, _: int(a * 2),
        max,
        lambda a, _: np.float32(a),
        lambda a, _: np.maximum(np.ones(8, np.float32), a),
        lambda a, _: len(f"{a}"),
    ],
)
def test_any_other_use_puts_a_float_in_the_key(use):
    f = xp.compile(lambda x, a, b: x * use(a, b))
    for a in (0.25, 2.0, 0.25):
        _check(f(_ramp(), a, 1.0), _host() * use(a, 1.0))
    assert f.traces == 2


def test_a_rebound_global_makes_a_new_trace(monkeypatch):
    _check(_scaled(_ramp()), _host() * 2)
    monkeypatch.setitem(globals(), "_SCALE", 3)
    _check(_scaled(_ramp()), _host() * 3)


def test_what_it_closes_over_is_never_stale():
    weights, held, host = _ramp(), {"layers": [_ramp()]}, np.ones(2, np.float32)

    def helper(x):
        return x * weights

    def function(x):
        return helper(x) + held["layers"][-1] * host[0]

    f, x = xp.compile(function), _ramp()
    _check(f(x), _host() ** 2 + _host())
    weights[:] = 1
    _check(f(x), _host() * 2)
    assert f.traces == 1
    weights = weights + 1
    _check(f(x), _host() * 3)
    held["layers"].append(x * 2)
    _check(f(x), _host() * 4)
    held["layers"] = [x * 3]
    _check(f(x), _host() * 5)
    host[0] = 2
    _check(f(x), _host() * 8)


def test_numpy_arrays_are_read_at_each_call():
    host = _host()
    model = types.SimpleNamespace(host=host)
    f = xp.compile(lambda x, given: x * given + model.host)
    for _ in range(2):
        _check(f(_ramp(), host), _host() * host + host)
        host += 1


def test_an_argument_may_also_be_closed_over():
    state = _ramp()

    @xp.compile
    def f(x):
        state[:] += 1
        return x + 0

    other = _ramp()
    results = [f(x).get() - _host() for x in (other, state, other, state)]
    assert_array_equal(np.array(results)[:, 0], [0, 2, 0, 4])


def test_containers_are_searched_and_changed():
    @xp.compile
    def f(state, *, pair):
        state["u"][0][1:] += pair.first[1:]
        state["v"] = state["v"] * pair.second
        state["u"].append(None)
        return {"pair": _Pair(state["v"] + 1, 4), "state": state}

    for factor in (2.0, 3.0):
        state = {"u": [_ramp()], "v": _ramp()}
        result = f(state, pair=_Pair(_ramp(), factor))
        assert result["state"] is state
        assert state["u"][1] is None
        _check(state["u"][0], _host() * 2)
        _check(state["v"], _host() * factor)
        _check(result["pair"].first, _host() * factor + 1)
    assert f.traces == 1


def test_results_are_fresh_and_related_as_they_were():
    @xp.compile
    def f(x):
        y = xp.asarray([1, 2], dtype=xp.float32)
        y += 1
        return y, y, y[::-1], x, x[1:]

    whole = _ramp(32)
    first, second = f(whole[:8]), f(x := whole[16:24])
    assert second[0] is second[1]
    assert second[3] is x
    second[2][0] = second[4][0] = 9
    _check(first[0], np.float32([2, 3]))
    _check(second[0], np.float32([2, 9]))
    assert whole[17].item() == 9
    assert f.traces == 1


@dataclasses.dataclass(frozen=True)
class _Frozen:
    x: object


class _Model:
    def __init__(self):
        self.u = _ramp()

    @xp.compile
    def in_place(self, dt):
        self.u += dt

    @xp.compile
    def rebinding(self, dt):
        self.u = self.u + 1
        self.u = self.u + xp.asarray([dt], dtype=xp.float32)
        return _Frozen(self.u + 0)


def test_methods_and_arrays_that_are_kept_in_objects():
    models = _Model(), _Model()
    for model in (*models, models[0]):
        model.in_place(1.0)
    _check(models[0].u, _host() + 2)
    results = [models[1].rebinding(dt) for dt in (1.0, 2.0)]
    _check(results[0].x, _host() + 3)
    _check(xp.compile(lambda held: held.x + 0)(results[1]), _host() + 6)


@pytest.mark.parametrize(
    "use",
    [
        lambda x: float(x[0]),
        lambda x: 1 if x.sum() > 0 else 0,
        lambda x: np.asarray(x),  # noqa: PLW0108
        lambda x: f"{x}",
        lambda x: x[x > 0].sum(),
        lambda x: xp.unique(x),  # noqa: PLW0108
        lambda x: x[: x.argmax()],
        lambda x: xp.linalg.eigvals(x.reshape(2, 4)[:, :2]),
    ],
)
def test_a_refusal_has_the_line_and_changes_nothing(use):
    model, held = _Model(), [_ramp()]
    named = _ramp()

    def f(x):
        nonlocal named
        x += 1
        named, held[0], model.u = named + 1, held[0] + 1, model.u + 1
        return use(x)

    x = _ramp()
    with pytest.raises(RuntimeError, match=r'(?s)compile.*test_compile.py", line \d+: lambda x'):
        xp.compile(f)(x)
    for each in (x, named, held[0], model.u):
        _check(each, _host())


def _swapping(wrap):
    held = types.SimpleNamespace(a=_ramp(), b=_ramp())

    @wrap
    def f(by):
        held.b[:] = held.a + 1
        held.a, held.b = held.b, held.a
        return held.a * xp.asarray([by])

    return [f(2.0) for _ in range(3)]


def _popping(wrap):
    stack = [_ramp() + number for number in range(3)]
    f = wrap(lambda: stack.pop() + 0)
    return [f(), f()]


def _rebinding_names(wrap):
    u, t = _ramp(), 0.0

    @wrap
    def f(dt):
        nonlocal u, t
        u, t = u + dt, t + dt
        return u * t

    return [f(1.0), f(2.0), u]


def _returning_an_object(wrap):
    f = wrap(lambda a: types.SimpleNamespace(a=a * 2))
    return [_ramp() * f(a).a for a in (1.0, 2.0)]


def _reaching_a_dict_twice(wrap):
    state = {"x": _ramp()}

    def bump(a, b):
        a["x"] = a["x"] + 1
        return b["x"] + 0

    return [wrap(bump)(state, state), wrap(lambda a: bump(a, state))(state)]


def _reshaping_in_place(wrap):
    weights = _ramp()
    f = wrap(lambda: weights + 0)
    first, weights.shape = f(), (2, 4)
    return [first, f()]


@pytest.mark.parametrize(
    "program",
    [
        _swapping,
        _popping,
        _rebinding_names,
        _returning_an_object,
        _reaching_a_dict_twice,
        _reshaping_in_place,
    ],
)
def test_what_no_replay_could_do_is_still_done(program):
    for result, expected in zip(program(xp.compile), program(lambda f: f), strict=True):
        _check(result, expected.get())


def test_a_shape_cannot_be_set_in_place():
    with pytest.raises(RuntimeError, match="shape or dtype of an argument"):
        xp.compile(lambda x: setattr(x, "shape", (2, 4)))(_ramp())


def test_it_nests_with_fuse_and_itself_and_obeys_the_switch():
    inner, fused = xp.compile(lambda x, a: x * a), xp.fuse(lambda x: x + 1)

    @xp.compile
    def outer(x, a):
        with xp.fusion(False):
            y = x + 1
        return fused(inner(y, a))

    for a in (2.0, 3.0):
        _check(outer(_ramp(), a), (_host() + 1) * a + 1)
    _check(xp.fuse(lambda x: inner(x, 2.0))(_ramp()), _host() * 2)
    with xp.fusion(False):
        _check(inner(_ramp(), 2.0), _host() * 2)
    assert (outer.traces, inner.traces) == (1, 0)


def test_threads_share_a_function_and_a_trace_hides_nothing_from_the_others():
    f, barrier = xp.compile(lambda x, a: x * a + 1), threading.Barrier(3)

    def work(number):
        barrier.wait()
        return [(f(_ramp(), float(number)) + 0).get() for _ in range(30)]

    with ThreadPoolExecutor(3) as pool:
        for number, results in enumerate(pool.map(work, range(3))):
            assert_array_equal(results, [_host() * number + 1] * 30)


def test_quantized_arrays_have_the_bits_of_eager_code():
    def f(x, a):
        return xp.maximum(x + x, a) * x

    compiled = xp.compile(f)
    for scale, a in ((0.25, 1.0), (0.25, 3.0), (0.5, 3.0)):
        x = _ramp().astype(xp.qasymm8(scale, 3))
        result, expected = compiled(x, a), f(x, a)
        assert result.dtype == expected.dtype
        _check(result, expected.get())


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
@pytest.mark.parametrize("is_traced", [False, True])
def test_an_interruption_at_any_line_leaves_a_call_whole_or_undone(error, is_traced):
    def step(x, y):
        x += 1
        y[:] = x

    x, y, f = _ramp(), _ramp(), xp.compile(step)
    f(x, y)
    for _ in interruptions(lambda: (f if is_traced else xp.compile(step))(x, y), error):
        _check(y, x.get())
    before = x.get()
    f(x, y)
    _check(y, before + 1)


def test_an_ordinary_trace_collects_no_garbage(monkeypatch):
    """That takes tenths of a second in a process that has imported much."""
    collections, x = [], _ramp()
    monkeypatch.setattr(gc, "collect", lambda: collections.append(True))
    (doubled,) = xp.compile(lambda arrays, factor: [arrays[0] * factor])([x], 2.0)
    _check(doubled, x.get() * 2)
    assert collections == []


def test_traces_are_bounded_and_the_warning_names_the_argument():
    f, x = xp.compile(lambda x, count: x[:count]), _ramp()
    with pytest.warns(RuntimeWarning, match="count was 8 and is 9") as warned:
        results = [f(x, count) for count in (*range(70), 69, 0)]
    assert [warning.filename for warning in warned] == [__file__]
    assert (f.traces, results[-1].shape) == (71, (0,))


def test_a_function_that_is_too_long_runs_as_it_is(monkeypatch):
    monkeypatch.setattr(trace, "MOST_NODES", 5)

    @xp.compile
    def f(x):
        for _ in range(9):
            x += 1

    x = _ramp()
    with pytest.warns(RuntimeWarning, match="runs as it is"):
        f(x)
    f(x)
    _check(x, _host() + 18)


def test_explain_lists_one_launch_for_a_run_of_small_steps(device):
    @xp.compile
    def running_sum(x):
        for at in range(1, 8):
            x[at] += x[at - 1]

    x = _ramp()
    assert running_sum.explain(x).startswith("1 launch;")
    with xp.profile() as profile:
        running_sum(x)
    assert len(profile.kernels) == 1
    _check(x, _host().cumsum())


def test_temporaries_share_memory():
    @xp.compile
    def f(x):
        for _ in range(12):
            x = xp.cumsum(x)[::-1] * 0
        return x

    x = _ramp(1 << 16)
    f(x)
    xp.empty_cache()
    before = xp.memory_info().used
    f(x)
    assert xp.memory_info().peak - before < 4 * x.nbytes
    assert xp.memory_info().used == before


def test_it_is_pickled_by_name_or_else_by_its_function():
    assert pickle.loads(pickle.dumps(_scaled)) is _scaled
    _check(pickle.loads(pickle.dumps(xp.compile(_ramp)))(), _host())


def test_a_power_of_a_float_may_turn_complex():
    x = np.arange(3, dtype=np.float32)
    f = xp.compile(lambda x, a: x * (a - 1) ** 0.5)
    for a in (5.0, -3.0, 10.0, -3.0):
        np.testing.assert_array_equal(f(xp.asarray(x), a).get(), x * (a - 1) ** 0.5, strict=True)
    assert f.traces == 2


def test_host_memory_that_is_imported_inside_can_only_be_read():
    if xp.zeros(1).device.kind != "cpu":
        pytest.skip("only a CPU shares its memory")

    def accumulate(x):
        total = xp.from_dlpack(np.zeros(3, np.float32))
        total += x
        return total.sum()

    x = xp.ones(3, dtype=xp.float32)
    with pytest.raises(RuntimeError, match=r"(?s)cannot write to host memory.*total \+= x"):
        xp.compile(accumulate)(x)
    with pytest.raises(RuntimeError, match="cannot return host memory"):
        xp.compile(lambda: xp.from_dlpack(np.zeros(3, np.float32)))()
    assert xp.compile(lambda x: x + xp.from_dlpack(np.ones(3, np.float32)))(x).tolist() == [2] * 3


def test_each_precision_has_its_own_trace():
    square, x = xp.compile(lambda x: x @ x), xp.ones((8, 8), dtype=xp.float32)
    square(x)
    with xp.matmul_precision("tf32"):
        square(x)
    square(x)
    assert square.traces == 2
