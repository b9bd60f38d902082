"""Indexing by arrays in a compiled function, whose errors come at the next wait."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clarray as xp


def _grid():
    return np.arange(20, dtype=np.float32).reshape(5, 4)


def _set(key):
    def action(_, x, i):
        x[key(i)] = -1 - x[key(i)]
        return x

    return action


def _put(lib, x, i):
    lib.put(x.T, i, x[0, :3] - 9)
    return x


def _add_at(lib, x, i):
    lib.add.at(x, i, 100)
    return x


_USES = {
    "rows": lambda _, x, i: x[i],
    "columns": lambda _, x, i: x[::-1, i],
    "pairs": lambda _, x, i: x[i, i],
    "0-d": lambda _, x, i: x[i[1]],
    "0-d among slices": lambda _, x, i: x[1:, None, i[1]],
    "0-d and vector": lambda _, x, i: x[i[1], i],
    "nothing": lambda _, x, i: x[i, :0],
    "take": lambda lib, x, i: lib.take(x, i, axis=1),
    "take_along_axis": lambda lib, x, i: lib.take_along_axis(x, i[None], axis=1),
    "set rows": _set(lambda i: i),
    "set pairs": _set(lambda i: (i, i)),
    "set 0-d": _set(lambda i: (slice(None), i[1])),
    "put": _put,
    "at": _add_at,
}


@pytest.mark.parametrize("use", _USES.values(), ids=_USES)
def test_indices_are_run_time_values_and_a_bad_one_raises_at_the_next_wait(device, use):
    f = xp.compile(lambda x, i: use(xp, x, i))
    for indices in ([0, 3, 0], [-1, -4, 2]):
        result = f(xp.asarray(_grid()), xp.asarray(indices))
        assert_array_equal(result.get(), use(np, _grid(), np.array(indices)), strict=True)
    for bad in (20, -21, 2**40, -(2**63)):
        f(xp.asarray(_grid()), xp.asarray([0, bad, 1]))
        with pytest.raises(IndexError, match=rf"(?s)index {bad} .* size \d+.*{__name__[-16:]}.py"):
            xp.synchronize()
        xp.synchronize()
    assert f.traces == 1


@pytest.mark.parametrize("size", [4, 1 << 17])
@pytest.mark.parametrize("adds", [False, True])
def test_a_bad_index_writes_nothing_and_the_others_still_do(device, size, adds):
    @xp.compile
    def write(x, i, values):
        if adds:
            xp.add.at(x, i, values)
        else:
            x[i] = values

    whole = xp.zeros(size + 2, dtype=xp.float32)
    values = xp.asarray([1, 2, 4, 8, 16], dtype=xp.float32)
    write(whole[1:-1], xp.asarray([0, size, 0, -size - 1, -1]), values)
    with pytest.raises(IndexError, match=f"has size {size}"):
        whole.get()
    expected = np.zeros(size + 2, np.float32)
    expected[[1, -2]] = 4 + adds, 16
    assert_array_equal(whole.get(), expected)


def test_an_unsigned_index_never_counts_from_the_end(separate_memory):
    index = xp.asarray([2**64 - 1], dtype=xp.uint64)
    result = xp.compile(lambda x, i: x[i])(xp.asarray(_grid()), index)
    with pytest.raises(IndexError, match=f"index {2**64 - 1} "):
        result.get()


def test_a_position_on_the_device_steps_through_a_cache():
    table, cache = xp.asarray(_grid()), xp.zeros((4, 3), dtype=xp.float32)
    position = xp.asarray(0)

    @xp.compile
    def step(token, position):
        cache[:, position] = table[token]
        position += 1

    for token in (4, 0, 2):
        step(xp.asarray(token), position)
    assert_array_equal(cache.get(), _grid()[[4, 0, 2]].T)
    assert step.traces == 1
    assert step.explain(xp.asarray(0), position).startswith("3 launches")


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("key", "shape"),
    [
        (lambda x: x > 6, ()),
        (lambda x: x[:, 0] > 6, (4,)),
        (lambda x: x[:, 0] > 6, (1, 1, 4)),
        (lambda x: (..., x[0] > 1), (5, 1)),
    ],
)
def test_a_mask_takes_broadcast_values_without_being_counted(compiled, key, shape):
    def fill(x, values):
        x[key(x)] = values

    values = -np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape)
    x, expected = xp.asarray(_grid()), _grid()
    (xp.compile(fill) if compiled else fill)(x, xp.asarray(values))
    fill(expected, values)
    assert_array_equal(x.get(), expected)


def test_arithmetic_through_one_mask_needs_no_count():
    def update(x, y, rate):
        x[x > 15] *= rate
        y[(y > rate) & (x < 9)] = y[(y > rate) & (x < 9)] * 2
        mask = y < 5
        earlier = x[mask]
        x += 1
        y[mask] = 1 - earlier**2 + x[mask] * y[0, 1]

    f = xp.compile(update)
    for rate in (2.0, 0.5):
        expected = [_grid(), _grid() % 7]
        arrays = [xp.asarray(each) for each in expected]
        f(*arrays, rate)
        update(*expected, rate)
        assert_array_equal(xp.stack(arrays).get(), expected)
    assert f.traces == 1


def test_a_numpy_mask_is_counted_on_the_host(device):
    mask = _grid() > 6

    def use(x):
        x[mask] = x[mask][::-1]
        return x[:, [True, False, True, True]]

    f = xp.compile(use)
    for _ in range(2):
        assert_array_equal(f(xp.asarray(_grid())).get(), use(_grid()))
        mask[0] = True


def _through_a_mask_of_changed_values(x, _):
    picked = x[x > 3]
    x += 1
    x[x > 3] = picked


def _through_a_changed_mask(x, mask):
    picked = x[mask]
    mask[0] = True
    x[mask] = picked


@pytest.mark.parametrize(
    "use",
    [
        lambda x, mask: x[mask] + 1,
        lambda x, mask: len(x[mask]),
        lambda x, mask: xp.sum(x[mask]),
        lambda x, mask: x[0] + x[mask],
        lambda x, mask: x.__setitem__(~mask, x[mask]),
        _through_a_changed_mask,
        _through_a_mask_of_changed_values,
        lambda x, _: x.__setitem__(x > 1, x[x > 2]),
    ],
)
def test_any_other_use_of_what_a_mask_picks_is_refused(use):
    with pytest.raises(RuntimeError, match=r"(?s)cannot count.*line \d+: .*x\["):
        xp.compile(use)(xp.asarray(_grid()), xp.asarray(_grid() > 6))


@pytest.mark.parametrize("name", ["inv", "cholesky"])
def test_a_factorization_fails_at_the_next_wait(name):
    f, good = xp.compile(getattr(xp.linalg, name)), np.diag([4.0, 16.0]).astype(np.float32)
    result = f(xp.zeros((2, 2), dtype=xp.float32))
    with pytest.raises(xp.linalg.LinAlgError, match=name):
        result.get()
    assert_array_equal(f(xp.asarray(good)).get(), getattr(np.linalg, name)(good))


_EDGES = np.array([-1, 3, 3, 19], np.float32)
_NEEDS_NO_VALUES = {
    "histogram in a range": lambda lib, x: lib.histogram(x, 4, (2, 11)),
    "histogram between edges": lambda lib, x: lib.histogram(x, _EDGES, weights=x),
    "histogram": lambda lib, x: lib.histogram(x / 7, 7),
    "histogram of one value": lambda lib, x: lib.histogram(x[0, :1], 3),
    "digitize": lambda lib, x: (lib.digitize(x, _EDGES), lib.digitize(x, x[0], right=True)),
    "triangles": lambda lib, x: (*lib.triu_indices(4, 1, 6), *lib.tril_indices_from(x, -2)),
    "average": lambda lib, x: (lib.average(x, 1, lib.ones_like(x)),),
    "reduceat": lambda lib, x: (lib.add.reduceat(x, [0, 3, 1]),),
    "repeat": lambda lib, x: (lib.repeat(x, [2, 0, 1, 3], 1), lib.repeat(x, [2], 0)),
}


@pytest.mark.parametrize("use", _NEEDS_NO_VALUES.values(), ids=_NEEDS_NO_VALUES)
def test_what_reads_values_only_to_check_them_can_be_compiled(use):
    f = xp.compile(lambda x: use(xp, x))
    for x in (_grid(), 14 - _grid()):
        for actual, expected in zip(f(xp.asarray(x)), use(np, x), strict=True):
            assert_array_equal(actual.get(), expected, strict=True)
    assert f.traces == 1


@pytest.mark.parametrize(
    ("use", "error", "words"),
    [
        (lambda x: xp.histogram(x, x[0] % 2), ValueError, "must increase"),
        (lambda x: xp.histogram(1 / x, 7), ValueError, "not finite"),
        (lambda x: xp.histogram(x[0] * 0 + 1e9, 7), ValueError, "too many"),
        (lambda x: xp.digitize(x, x[0] % 2), ValueError, "monotonically"),
        (lambda x: xp.average(x, 1, x * 0), ZeroDivisionError, "sum to zero"),
        (lambda x: xp.add.reduceat(x, [0, -1, 1]), IndexError, "index -1 "),
        (lambda x: xp.add.reduceat(x, [0, 5, 1]), IndexError, "index 5 "),
    ],
)
def test_those_checks_fail_at_the_next_wait(use, error, words):
    xp.compile(use)(xp.asarray(_grid()))
    with pytest.raises(error, match=words):
        xp.synchronize()
