"""The standard's manipulation functions, against NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import broadcastable_shapes, mutually_broadcastable_shapes

import clarray as xp
from tests.support import assert_equal, pairs, random, shapes

MOVED = st.sampled_from(["int8", "float32", "complex128"])


def axes(draw, rank, count=None):
    """Draw distinct axes, each counted from either end."""
    count = draw(st.integers(0, rank)) if count is None else count
    chosen = draw(st.permutations(range(rank)))[:count]
    return tuple(axis - rank * draw(st.booleans()) for axis in chosen)


def axis_argument(draw, rank):
    chosen = axes(draw, rank)
    return draw(st.sampled_from([None, chosen, *chosen[:1]]))


def for_broadcast_to(draw, shape):
    stretched = (draw(st.integers(0, 3)) if size == 1 else size for size in shape)
    return [(*draw(broadcastable_shapes((), max_dims=1, max_side=3)), *stretched)]


def for_expand_dims(draw, shape):
    chosen = axes(draw, len(shape) + 2, 2)
    return [draw(st.just(chosen) | st.integers(-len(shape) - 1, len(shape)))]


def for_moveaxis(draw, shape):
    source = axes(draw, len(shape))
    return [source, axes(draw, len(shape), len(source))]


def for_reshape(draw, shape):
    sizes = list(draw(st.permutations([*shape, 1])))
    if all(sizes):
        joined = draw(st.integers(0, len(sizes) - 1))
        sizes[joined : joined + 2] = [-1]
    return [tuple(sizes)]


def for_roll(draw, shape):
    axis, shifts = axis_argument(draw, len(shape)), st.integers(-2000, 2000)
    if axis == ():
        axis = None
    if isinstance(axis, tuple):
        shifts |= st.tuples(*[shifts] * len(axis))
    return [draw(shifts), axis]


def for_squeeze(draw, shape):
    ones = tuple(axis for axis in axes(draw, len(shape)) if shape[axis] == 1)
    return [draw(st.sampled_from([None, ones]))]


# What follows the array, for each function of one array.
ARGUMENTS = {
    "broadcast_to": for_broadcast_to,
    "expand_dims": for_expand_dims,
    "flip": lambda draw, shape: [axis_argument(draw, len(shape))],
    "moveaxis": for_moveaxis,
    "permute_dims": lambda draw, shape: [axes(draw, len(shape), len(shape))],
    "reshape": for_reshape,
    "roll": for_roll,
    "squeeze": for_squeeze,
    "tile": lambda draw, shape: [tuple(draw(st.lists(st.integers(0, 3), max_size=3)))],
}
JOINS = ["concat", "stack"]
COVERS = [*ARGUMENTS, *JOINS, "broadcast_arrays", "broadcast_shapes", "unstack"]


@pytest.mark.parametrize("name", ARGUMENTS)
@given(data=st.data(), shape=shapes(), dtype=MOVED)
def test_function_of_one_array(device, name, data, shape, dtype):
    x, arguments = data.draw(pairs(shape, dtype)), ARGUMENTS[name](data.draw, shape)
    assert_equal(getattr(xp, name)(x.array, *arguments), getattr(np, name)(x.host, *arguments))


@pytest.mark.parametrize("name", JOINS)
@given(data=st.data(), shape=shapes(1), count=st.integers(1, 4))
def test_joins(device, name, data, shape, count):
    rank = len(shape) + (name == "stack")
    (axis,) = axes(data.draw, rank, 1)
    parts = []
    for _ in range(count):
        sizes = list(shape)
        if name == "concat":
            sizes[axis] = data.draw(st.sampled_from([0, 1, 3, shape[axis]]))
        parts.append(data.draw(pairs(sizes, data.draw(st.sampled_from(["int16", "float32"])))))
    for along in [axis, None] if name == "concat" else [axis]:
        actual = getattr(xp, name)([x.array for x in parts], axis=along)
        assert_equal(actual, getattr(np, name)([x.host for x in parts], axis=along))


@given(data=st.data(), shape=shapes(1, max_size=200))
def test_unstack(device, data, shape):
    x, (axis,) = data.draw(pairs(shape)), axes(data.draw, len(shape), 1)
    actual = xp.unstack(x.array, axis=axis)
    assert type(actual) is tuple
    for part, expected in zip(actual, np.unstack(x.host, axis=axis), strict=True):
        assert_equal(part, expected)


@given(data=st.data(), count=st.integers(1, 3))
def test_broadcasting(device, data, count):
    drawn = data.draw(mutually_broadcastable_shapes(num_shapes=count, min_side=0))
    assert xp.broadcast_shapes(*drawn.input_shapes) == drawn.result_shape
    operands = [data.draw(pairs(shape)) for shape in drawn.input_shapes]
    actual = xp.broadcast_arrays(*(x.array for x in operands))
    assert type(actual) is tuple
    for view, expected in zip(
        actual, np.broadcast_arrays(*(x.host for x in operands)), strict=True
    ):
        assert_equal(view, expected)


def test_no_operands():
    assert xp.broadcast_shapes() == xp.broadcast_arrays() == ()


def test_a_million_elements(device):
    host = random((1000, 1031))
    x = xp.asarray(host)
    assert_equal(xp.roll(x, (3, -5, 1), (0, 1, 0)), np.roll(host, (3, -5, 1), (0, 1, 0)))
    assert_equal(xp.concat([x, x.T[:1000]], axis=1), np.concat([host, host.T[:1000]], axis=1))
    assert_equal(xp.tile(x[:, :3], 400), np.tile(host[:, :3], 400))


@pytest.mark.parametrize("name", ["flip", "squeeze", "expand_dims", "roll", "tile"])
def test_views_write_through_and_copies_do_not(name):
    host, x = np.zeros((1, 3)), xp.zeros((1, 3))
    argument = int(name == "tile")
    getattr(np, name)(host, argument)[...] = 1
    getattr(xp, name)(x, argument)[...] = 1
    assert_equal(x, host)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: xp.concat([]), ValueError, "concat: needs at least one"),
        (lambda x: xp.concat([x, x.T]), ValueError, r"\(2, 3\) and \(3, 2\)"),
        (lambda x: xp.concat([x[:, 0], x], axis=0), ValueError, "differ outside"),
        (lambda x: xp.concat([x[0, 0]]), ValueError, "0-d"),
        (lambda x: xp.stack([x, x[:1]]), ValueError, "stack: shapes"),
        (lambda x: xp.stack([x], axis=3), IndexError, "stack: axis 3"),
        (lambda x: xp.expand_dims(x, 3), IndexError, "expand_dims: axis 3"),
        (lambda x: xp.expand_dims(x, (0, -4)), ValueError, "twice"),
        (lambda x: xp.expand_dims(x, range(63)), ValueError, "65 dimensions"),
        (lambda x: xp.squeeze(x, 0), ValueError, "does not have size 1"),
        (lambda x: xp.moveaxis(x, (0, 1), 0), ValueError, "different lengths"),
        (lambda x: xp.permute_dims(x, (0,)), ValueError, "not an order"),
        (lambda x: xp.roll(x, (1, 2, 3), (0, 1)), ValueError, "different lengths"),
        (lambda x: xp.roll(x, 0.5), TypeError, "roll: shift"),
        (lambda x: xp.tile(x, -1), ValueError, "negative"),
        (lambda x: xp.unstack(x[0, 0]), IndexError, "unstack"),
        (lambda x: xp.reshape(x, (4, -1)), ValueError, "cannot take shape"),
        (lambda x: xp.broadcast_to(x, (3,)), ValueError, "does not broadcast"),
        (lambda x: xp.broadcast_arrays(x, x.T), ValueError, "cannot be broadcast"),
        (lambda x: xp.broadcast_shapes((2,), (3,)), ValueError, "cannot be broadcast"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(xp.zeros((2, 3)))
