"""Indexing, assignment, take and repeat against NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import clarray as xp
from tests.device_needs import held_dtype
from tests.support import assert_equal, pairs, random, shapes

COVERS = ["__getitem__", "__setitem__", "repeat", "take", "take_along_axis"]

# One for each width in which elements are moved.
WIDTHS = ["bool", "float16", "float32", "int64", "complex128"]
SMALL_SHAPES = st.lists(st.integers(0, 5) | st.integers(2, 5), max_size=5).map(tuple)
# Keys cost no builds, and come in many kinds.
MANY_EXAMPLES = settings(max_examples=4 * settings.default.max_examples)


def indices_below(size):
    def values(shape, dtype, seed):
        return np.asarray(np.random.default_rng(seed).integers(-size, size, shape, dtype))

    return values


@st.composite
def in_any_form(draw, pair):
    """Draw NumPy's form of an index, and ours: a device array, a NumPy array or lists."""
    forms = [pair.array, pair.array, pair.host]
    if pair.host.size and pair.host.ndim:
        forms.append(pair.host.tolist())
    return pair.host, forms[draw(st.integers(0, len(forms) - 1))]


@st.composite
def keys(draw, shape):
    """Draw an index for NumPy and the same for clarray, with arrays that mostly broadcast."""
    block = draw(st.lists(st.sampled_from([2, 3, 1, 4, 0]), min_size=1, max_size=2))
    kinds = ["array", "array", "slice", "mask", "int", "ellipsis", "none", "flag"]
    items, axis = [], 0
    while axis < len(shape) or (len(items) < 8 and draw(st.booleans())):
        kind = draw(st.sampled_from(kinds if axis < len(shape) else ["none", "flag"]))
        if kind in ("none", "flag"):
            item = None if kind == "none" else draw(st.sampled_from([True, True, np.True_, False]))
            items.append((item, item))
        elif kind == "ellipsis":
            kinds.remove(kind)
            items.append((..., ...))
            axis = draw(st.integers(axis, len(shape)))
        elif kind == "mask":
            end = draw(st.integers(axis + 1, len(shape)))
            items.append(draw(in_any_form(draw(pairs(shape[axis:end], "bool")))))
            axis = end
        else:
            size = shape[axis]
            if kind == "slice" or size == 0:
                items.append((draw(st.slices(size)),) * 2)
            elif kind == "int":
                items.append((draw(st.integers(-size, size - 1)),) * 2)
            else:
                sides = [draw(st.sampled_from([side, side, 1])) for side in block]
                sides = sides[draw(st.sampled_from([0, 0, 1, 2])) :]
                items.append(draw(in_any_form(draw(pairs(sides, "int64", indices_below(size))))))
            axis += 1
    return tuple(item[0] for item in items), tuple(item[1] for item in items)


@MANY_EXAMPLES
@given(data=st.data())
def test_getitem(device, data):
    host, x = data.draw(pairs(data.draw(SMALL_SHAPES), "int64"))
    host_key, key = data.draw(keys(x.shape))
    try:
        expected = host[host_key]
    except IndexError:
        with pytest.raises(IndexError, match="cannot be broadcast"):
            x[key]
    else:
        assert_equal(x[key], expected)


@MANY_EXAMPLES
@given(data=st.data())
def test_setitem(device, data):
    host, x = data.draw(pairs(data.draw(SMALL_SHAPES), "int64", broadcast=False))
    host_key, key = data.draw(keys(x.shape))
    try:
        targets = np.arange(host.size).reshape(host.shape)[host_key]
    except IndexError:
        with pytest.raises(IndexError, match="cannot be broadcast"):
            x[key] = 0
        return
    sides = [data.draw(st.sampled_from([side, side, 1])) for side in targets.shape]
    values = data.draw(pairs(sides[data.draw(st.sampled_from([0, 0, 1, 64])) :], "int64"))
    expected = host.flatten()
    for target, value in np.broadcast(targets, values.host):
        expected[target] = value
    x[key] = values.array
    assert_equal(x, expected.reshape(host.shape))


@pytest.mark.parametrize(
    "key",
    [
        np.s_[:, [0, 1], [1, 2]],
        np.s_[:, [0, 1], :, [1, 2]],
        np.s_[:, [0, 1], ..., [1, 2], :],
        np.s_[:, [0, 1], None, [1, 2]],
        np.s_[1, :, [0, 1, 2]],
        np.s_[:, 1, [[0], [1]]],
        np.s_[:, True, :, 0],
        np.s_[..., (0, -1), range(2)],
        np.s_[:, []],
        np.s_[[], [99]],
    ],
    ids=str,
)
def test_where_the_indexed_axes_go(key):
    host = random((2, 3, 4, 5), "int64")
    assert_equal(xp.asarray(host)[key], host[key])


@pytest.mark.parametrize("dtype", WIDTHS)
def test_each_width(device, dtype):
    host, mask = random((300, 7), dtype), random((300, 7), "bool", 1)
    x = xp.asarray(host)
    assert_equal(x[xp.asarray(mask)], host[mask])
    for each in (host, x):
        each[[5, -1, 2], 1:] = random((3, 6), dtype, 2)
        each[mask] = 1
    assert_equal(x, host)


def test_a_million_indices(device):
    rng = np.random.default_rng(0)
    host = random((1000, 1003))
    x = xp.asarray(host)
    rows, columns = rng.integers(-1000, 1000, (2, 1_000_000), np.int32)
    assert_equal(x[xp.asarray(rows), xp.asarray(columns)], host[rows, columns])
    assert_equal(x.T[x.T > 0], host.T[host.T > 0])
    for each in (host, x):
        each[each > 0] = -each[each > 0]
    assert_equal(x, host)


@pytest.mark.parametrize(
    ("shape", "count"), [((3, 5), 1_000_000), ((1000, 1000), 1_000_000), ((1000, 1000), 20_000)]
)
def test_the_last_of_repeated_indices_wins(device, shape, count):
    # The few picks of the last case are sorted; the others claim their elements in a table.
    rng = np.random.default_rng(0)
    rows, columns = (rng.integers(-side, side, count) for side in shape)
    expected = np.full(shape, -1)
    np.maximum.at(expected, (rows, columns), np.arange(count))
    x = xp.asarray(np.full(shape, -1))[::-1]
    x[rows, columns] = np.arange(count)
    assert_equal(x, expected)


def test_a_few_repeated_indices_in_a_long_array(device):
    x = xp.asarray(np.zeros(1_000_000, np.int64))
    x[[-1, 5, 999_999, 5]] = [1, 2, 3, 4]
    assert_equal(x[x != 0], [4, 3])


@pytest.mark.parametrize("size", [6, 300_000])
def test_overlapping_assignment_reads_first(device, size):
    host = np.random.default_rng(0).permutation(size)
    x, expected = xp.asarray(host), np.empty_like(host)
    expected[host] = host[::-1]
    x[x] = x[::-1]
    assert_equal(x, expected)
    x[x] = 0
    assert_equal(x, np.zeros_like(host))
    flags = xp.asarray(np.arange(size) < size // 2)
    flags[flags[::-1]] = True
    assert_equal(flags, np.ones(size, bool))


def test_assigned_values_are_converted(device):
    x = xp.asarray([0, 0, 0, 0])
    x[[0, 1]] = xp.asarray([[1.9, -2.9]], dtype=xp.float32)
    x[[False, False, True, False]] = 3.5
    x[[3]] = np.uint8(4)
    assert_equal(x, [1, -2, 3, 4])


def test_array_indices_give_copies():
    x = xp.asarray([[1, 2], [3, 4]])
    for key in (xp.asarray(0), [0], True):
        x[key][...] = 9
    assert_equal(x, [[1, 2], [3, 4]])


@pytest.mark.parametrize(
    ("index", "dtype"),
    [(3, "int64"), (-4, "int8"), (2**40, "int64"), (-(2**63), "int64"), (2**64 - 1, "uint64")],
)
def test_an_index_out_of_range_is_named_and_writes_nothing(device, index, dtype):
    x, indices = xp.asarray([[1, 2, 3]]), xp.asarray([0, index, 1], dtype=dtype)
    message = f"index {index} is out of range for axis 1, which has size 3"
    with pytest.raises(IndexError, match=message):
        x[None, :, indices]
    with pytest.raises(IndexError, match=message):
        x[..., indices] = 0
    with pytest.raises(IndexError, match=f"take: {message}"):
        xp.take(x, indices, 1)
    with pytest.raises(IndexError, match=f"take_along_axis: {message}"):
        xp.take_along_axis(x, indices[None])
    assert_equal(x, [[1, 2, 3]])


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (1.0, "not 1.0"),
        ("a", "not 'a'"),
        ([0.0], "not an array of float64"),
        ([True], r"mask of shape \(1,\) does not match shape \(2, 3\)"),
        (([0], [0], [0]), "3 indices are too many"),
        ((..., [0], ...), "one ellipsis"),
        (([0, 1], [0, 1, 2]), r"\(2,\) and \(3,\) cannot be broadcast"),
        ((2, [0]), "index 2 is out of range for axis 0"),
    ],
)
def test_bad_keys(key, message):
    with pytest.raises(IndexError, match=message):
        xp.asarray([[1, 2, 3], [4, 5, 6]])[key]


def test_bad_assignments():
    x = xp.asarray([1, 2, 3])
    with pytest.raises(ValueError, match=r"shape \(3,\) into shape \(2,\)"):
        x[x > 1] = x
    with pytest.raises(ValueError, match="read-only"):
        xp.broadcast_to(x, (2, 3))[[0]] = 1
    with pytest.raises(OverflowError, match="assignment"):
        x[[0]] = 2**70


@given(data=st.data())
def test_take(device, data):
    host, x = data.draw(pairs(data.draw(shapes(min_rank=1, min_side=1, max_size=500))))
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1))
    below = indices_below(x.size if axis is None else x.shape[axis])
    picks = data.draw(pairs(data.draw(shapes(max_rank=2, max_size=300)), "int32", below))
    assert_equal(xp.take(x, picks.array, axis), np.take(host, picks.host, axis))


@given(data=st.data())
def test_take_along_axis(device, data):
    shape = data.draw(shapes(min_rank=1, min_side=1, max_size=2000))
    own, theirs = ([data.draw(st.sampled_from([side, side, 1])) for side in shape] for _ in "ab")
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    theirs[axis] = data.draw(st.integers(0, 20))
    host, x = data.draw(pairs(own))
    picks = data.draw(pairs(theirs, "int64", indices_below(own[axis])))
    expected = np.take_along_axis(host, picks.host, axis)
    assert_equal(xp.take_along_axis(x, picks.array, axis), expected)


@given(data=st.data())
def test_repeat(device, data):
    host, x = data.draw(pairs(data.draw(shapes(max_size=2000))))
    axis = data.draw(st.none() | st.integers(-x.ndim, x.ndim - 1)) if x.ndim else None
    length = x.size if axis is None else x.shape[axis]
    count = data.draw(st.integers(0, 3))
    assert_equal(xp.repeat(x, count, axis), np.repeat(host, count, axis))
    shape = data.draw(st.sampled_from([(length,), (length,), (1,), ()]))
    counts = data.draw(pairs(shape, "int64", lambda *drawn: np.asarray(random(*drawn) % 4)))
    assert_equal(xp.repeat(x, counts.array, axis), np.repeat(host, counts.host, axis))


def test_take_and_repeat_a_million_elements(device):
    host, picks = random(1_000_003), indices_below(1_000_003)((1_000_003,), "int64", 0)
    x = xp.asarray(host)
    assert_equal(xp.take(x, xp.asarray(picks)), host[picks])
    assert_equal(xp.take_along_axis(x, xp.asarray(picks)), host[picks])
    counts = picks % 3
    counts[1234] = 500_000
    assert_equal(xp.repeat(x, xp.asarray(counts)), np.repeat(host, counts))


def test_small_gpu(small_gpu):
    host, picks = random((50, 3)), np.random.default_rng(0).permutation(50)
    x = xp.asarray(host)
    for each in (host, x):
        each[picks] = each[each[:, 0] < 9]
    assert_equal(xp.repeat(x, [2, 0, 1], 1), np.repeat(host, [2, 0, 1], 1))


def test_lenient_arguments():
    assert_equal(xp.take([[1, 2], [3, 4]], 3), 4)
    assert_equal(xp.take([1, 2], []), np.zeros(0, int))
    assert_equal(xp.take_along_axis([[1, 2], [3, 4]], [2, 0], None), [3, 1])
    assert_equal(xp.repeat([1, 2], [True, False]), [1])


def test_bad_arguments():
    x = xp.asarray([[1, 2, 3], [4, 5, 6]])
    with pytest.raises(TypeError, match=f"take: indices must be integers, not {held_dtype()}"):
        xp.take(x, [0.0])
    with pytest.raises(IndexError, match="take: index 0 is out of range"):
        xp.take(x[:0], [0], 0)
    for indices in ([0], [[0], [0], [0]]):
        with pytest.raises(ValueError, match=r"take_along_axis: .* do not suit shape \(2, 3\)"):
            xp.take_along_axis(x, indices)
    for repeats in (-2, [1, -2]):
        with pytest.raises(ValueError, match=r"repeat: .* negative, as -2 is"):
            xp.repeat(x, repeats, 0)
    with pytest.raises(ValueError, match=r"repeat: repeats of shape \(2,\) do not match axis 1"):
        xp.repeat(x, [1, 2], 1)
    with pytest.raises(ValueError, match=r"repeat: .* too many"):
        xp.repeat(x, [2**63 - 1] * 3, 1)
