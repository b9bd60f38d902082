"""NumPy's functions given CLArrays, and the names that only NumPy has."""

import numpy as np
import pytest

import clarray as xp
from tests.like_numpy import assert_like_numpy, assert_same

X = np.array([[4.0, 1.0], [2.0, 3.0]])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: (np.sum(x), np.sum(a=x, axis=0), np.sum(x, 1, None, None, True)),
        lambda x: (np.max(x, keepdims=np._NoValue), np.std(x, ddof=1), np.amin(x, axis=1)),
        lambda x: (np.concatenate([x, X]), np.stack(arrays=[X, x], axis=1), np.where(x > 2, x, 0)),
        lambda x: (np.searchsorted(x[1], v=x[0], side="right"), np.tile(x, reps=2)),
        lambda x: (np.moveaxis(x, destination=0, source=1), np.reshape(x, (4,))),
        lambda x: (np.zeros_like(a=x, dtype=int), np.full_like(x, fill_value=2), np.tril(m=x)),
        lambda x: (np.linalg.solve(a=x, b=x[0]), np.linalg.inv(x), np.fft.fft(a=x, axis=0)),
        lambda x: (np.shape(x), np.ndim(x), np.result_type(x, 1j), np.iscomplexobj(x)),
        lambda x: np.copyto(x, X.T),
    ],
)
def test_results_stay_on_the_device(call):
    assert_like_numpy(lambda lib, x: call(x), X, rtol=1e-14, atol=1e-15)


def test_a_numpy_array_can_be_the_destination():
    x, out = xp.asarray(X), np.zeros((2, 2))
    np.copyto(out, x)
    assert np.sum(x, 0, out=out[0]).base is out
    np.testing.assert_array_equal(out, [[6, 4], [2, 3]])
    np.testing.assert_array_equal(np.full(2, x[0, 0], float), [4, 4])


@pytest.mark.parametrize(
    "check", ["assert_allclose", "assert_array_equal", "assert_equal", "assert_almost_equal"]
)
@pytest.mark.parametrize("key", [..., (0, 0)])
def test_numpys_assertions_take_clarrays(check, key):
    x = xp.asarray(X)[key]
    getattr(np.testing, check)(x, np.asarray(X[key]))
    with pytest.raises(AssertionError):
        getattr(np.testing, check)(x, X[key] + 1)


def test_a_function_that_clarray_lacks_shows_the_way():
    with pytest.raises(TypeError, match=r"numpy\.is_busday\(numpy\.asarray\(x\)"):
        np.is_busday(xp.arange(2))


def test_operands_that_no_device_holds_keep_the_call_on_the_host():
    x = xp.arange(2)
    assert np.where(x == 1, np.array("yes"), "no").tolist() == ["no", "yes"]
    assert np.broadcast_arrays(x, None)[1].tolist() == [None, None]
    assert np.stack([x, np.ma.masked_all(2, int)]).__class__ is np.ma.MaskedArray


def test_other_array_types_get_their_turn():
    class Other:
        def __array_function__(self, func, types, args, kwargs):
            return args[0][0]

    assert_same(np.concatenate([xp.asarray(X), Other()]), X)


def test_a_missing_name_says_whether_numpy_has_it():
    with pytest.raises(AttributeError, match=r"NumPy has it: use numpy\.datetime64"):
        _ = xp.datetime64
    with pytest.raises(AttributeError, match=r"NumPy has it: use numpy\.linalg\.test"):
        _ = xp.linalg.test
    with pytest.raises(AttributeError, match=r"no attribute 'nothing'$"):
        _ = xp.fft.nothing
