"""The options and the methods of ufuncs."""

import copy
import inspect
import pickle

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy, assert_same
from tests.support import random

COVERS = ("ufunc",)

UFUNCS = [name for name in xp.__all__ if isinstance(getattr(xp, name), xp.ufunc)]
X, Y = random((3, 4), "float64"), random(4, "float64", 1)
WHOLE = random((3, 4), "int64") % 23 - 7
MASK = X > 0
QUANTIZED = xp.qasymm8(0.25, 7)


def test_every_elementwise_ufunc_of_numpy_is_one_here():
    theirs = {name: f for name, f in vars(np).items() if isinstance(f, np.ufunc)}
    assert set(UFUNCS) == {name for name, f in theirs.items() if not f.signature} - {"isnat"}


def test_ufuncs_describe_and_pickle_themselves():
    for name in UFUNCS:
        ours, theirs = getattr(xp, name), getattr(np, name)
        for attribute in ("nin", "nout", "nargs", "identity", "signature"):
            assert getattr(ours, attribute) == getattr(theirs, attribute), name
        assert pickle.loads(pickle.dumps(ours)) is copy.deepcopy(ours) is ours
        assert ours.__doc__ != type(ours).__doc__
        assert "out" in inspect.signature(ours).parameters
    assert repr(xp.add) == "<ufunc 'add'>"


CALLS = {
    "out": lambda m, x, y, w, k: (m.add(x, y, x) is x, m.negative(y, out=(y,)) is y),
    "out broadcasts": lambda m, x, y, w, k: m.add(y, 1, out=x),
    "out overlaps": lambda m, x, y, w, k: m.negative(y[::-1], out=y),
    "where": lambda m, x, y, w, k: m.divide(x, y, out=x, where=k),
    "where is a list": lambda m, x, y, w, k: m.negative(x, out=x, where=[1, 0, 0, 1]),
    "where is False": lambda m, x, y, w, k: m.negative(x, out=x, where=False),
    "dtype": lambda m, x, y, w, k: (m.add(w, 1, dtype=float), m.add(k, k, dtype="int64")),
    "dtype of a test": lambda m, x, y, w, k: m.less(x, 0.5, dtype=bool),
    "unsafe operands": lambda m, x, y, w, k: m.add(x, 1.5, dtype=int, casting="unsafe"),
    "unsafe out": lambda m, x, y, w, k: m.divide(w, 2, out=w, casting="unsafe"),
    "no casting": lambda m, x, y, w, k: m.add(x, 1.0, casting="no", subok=False),
    "order": lambda m, x, y, w, k: [m.negative(x.T, order=o).strides for o in "KACF"],
    "two outs": lambda m, x, y, w, k: m.divmod(w[0], w[1], w[0], w[1]),
    "one of two outs": lambda m, x, y, w, k: m.divmod(w, 4, out=(None, w)),
    "reduce": lambda m, x, y, w, k: [m.add.reduce(w, axis) for axis in (0, -1, None, (1, 0), ())],
    "reduce widens": lambda m, x, y, w, k: m.add.reduce(k, keepdims=True),
    "reduce into out": lambda m, x, y, w, k: m.maximum.reduce(x, out=y) is y,
    "reduce where": lambda m, x, y, w, k: m.maximum.reduce(x, 1, initial=-1, where=~k),
    "reduce nothing": lambda m, x, y, w, k: (m.bitwise_and.reduce(w[:0]), m.add.reduce(w[0, 0])),
    "reduce logically": lambda m, x, y, w, k: m.logical_xor.reduce(w),
    "reduce past NaN": lambda m, x, y, w, k: m.fmin.reduce(m.where(k, x, m.nan)),
    "reduce a list": lambda m, x, y, w, k: m.gcd.reduce([12, -18, 30]),
    "accumulate": lambda m, x, y, w, k: (m.maximum.accumulate(x, 1), m.add.accumulate(k)),
    "accumulate keeps the first": lambda m, x, y, w, k: m.gcd.accumulate(-abs(w), 1),
    "outer": lambda m, x, y, w, k: (m.subtract.outer(x, y), m.divmod.outer(w[0], [2, 3])),
    "at a slice": lambda m, x, y, w, k: m.add.at(x, (slice(1, None), 2), [1.5, 2]),
}


@pytest.mark.parametrize("name", CALLS)
def test_options_and_methods(name):
    assert_like_numpy(CALLS[name], X, Y, WHOLE, MASK)


REFUSALS = [
    (TypeError, lambda m, x, w: m.add(x, x, out=w)),
    (TypeError, lambda m, x, w: m.add(x, x, out=w, where=x > 0)),
    (TypeError, lambda m, x, w: m.add(x, x, dtype=int)),
    (TypeError, lambda m, x, w: m.add(x, w, casting="no")),
    (TypeError, lambda m, x, w: m.sqrt(w, dtype=int)),
    (TypeError, lambda m, x, w: m.add(x, x, out=x, where=w)),
    (TypeError, lambda m, x, w: m.add(x, x, wher=True)),
    (TypeError, lambda m, x, w: m.add(x, x, [0.0])),
    (TypeError, lambda m, x, w: m.divmod(x)),
    (TypeError, lambda m, x, w: m.bitwise_or.reduce(x)),
    (TypeError, lambda m, x, w: m.less.reduce(x)),
    (TypeError, lambda m, x, w: m.add.accumulate(x[0, 0])),
    (ValueError, lambda m, x, w: m.add(x, x, out=x[0], where=True)),
    (ValueError, lambda m, x, w: m.add(x[0], 1, out=x[0], where=x > 0)),
    (ValueError, lambda m, x, w: m.add(x, x, out=(x, x))),
    (ValueError, lambda m, x, w: m.add(x, x, casting="any")),
    (ValueError, lambda m, x, w: m.add(x, x, order="Z")),
    (ValueError, lambda m, x, w: m.sin.reduce(x)),
    (ValueError, lambda m, x, w: m.sin.outer(x, x)),
    (ValueError, lambda m, x, w: m.subtract.reduce(x, None)),
    (ValueError, lambda m, x, w: m.maximum.reduce(x[:0])),
    (ValueError, lambda m, x, w: m.maximum.reduce(x, where=x > 0)),
    (ValueError, lambda m, x, w: m.add.reduce(x, out=x)),
    (ValueError, lambda m, x, w: m.add.accumulate(x, None)),
    (ValueError, lambda m, x, w: m.add.at(x, [0])),
    (ValueError, lambda m, x, w: m.add.at(x, [0], [1, 2])),
    (IndexError, lambda m, x, w: m.add.at(x, [3], 1)),
    (IndexError, lambda m, x, w: m.add.reduceat(x, [0, 3])),
    (IndexError, lambda m, x, w: m.add.reduceat(x, [-1])),
]


@pytest.mark.parametrize(("error", "call"), REFUSALS)
def test_what_numpy_refuses_is_refused(error, call):
    for module in (np, xp):
        with pytest.raises(error):
            call(module, module.asarray(X.copy()), module.asarray(WHOLE.copy()))


def test_where_without_out_leaves_zeros():
    assert_same(xp.negative(Y, where=MASK), np.where(MASK, -Y, 0))


def test_operations_whose_order_matters(device):
    def folds(m, x, mask):
        f = m.subtract
        return [
            *(f.reduce(x, axis) for axis in (0, 1, ())),
            f.reduce(x[::-1], 1, initial=2, where=mask, keepdims=True),
            f.reduce(x[:0], initial=2),
            f.accumulate(x.T),
            f.accumulate(x[:0]),
            f.reduceat(x, [0, 3, 3, 1], axis=1),
            f.reduceat(x, []),
        ]

    assert_like_numpy(folds, X, MASK)


def test_a_long_segment_is_summed_accurately():
    sums = xp.add.reduceat(xp.full(300_001, 0.1, "float32"), [0, 1])
    np.testing.assert_allclose(np.asarray(sums), [0.1, 30_000], rtol=2e-5)


def test_at_applies_repeated_indices_in_order(device):
    def updates(m, x, y, picks, values):
        m.add.at(y, picks, values)
        m.add.at(y[::-1], picks.reshape(20, -1), 0.1)
        m.add.at(x, (picks % 3, picks), values)
        m.add.at(x, (slice(None), [1, -3, 0]), x[:, :3])
        m.add.at(x, [2, 2], y)
        m.add.at(x, x > 0, 1)
        m.add.at(x, [], 1)

    assert_like_numpy(updates, X, Y, random(200, "int64") % 8 - 4, random(200, "float64"))


def test_at_in_an_array_larger_than_the_cache():
    picks = random(200, "int64") % 100 * 1000 - 50_000
    assert_like_numpy(lambda m, x, picks: m.add.at(x, picks, picks), np.zeros(60_000), picks)


def test_at_converts_each_step_and_takes_one_operand():
    def updates(m, w):
        m.add.at(w, [0, 0, 1], 0.75)
        m.negative.at(w, [1, 1, 2])

    assert_like_numpy(updates, WHOLE)


def test_quantized_arrays_count_by_value():
    values = np.float32([1.5, -0.25, 3])
    q = xp.asarray(values, QUANTIZED)
    assert_same(xp.add.reduce(q), np.add.reduce(values))
    assert_same(xp.add(q, q, dtype="float32"), values + values)
    assert_same(xp.frexp(q), np.frexp(values))
    assert xp.add(q, 1, out=q, where=values > 0).tolist() == [2.5, -0.25, 4]
    with pytest.raises(TypeError, match=r"dequantize\(x\)"):
        xp.add.at(q, [0], 1)
