"""Byte order, masks, labels and odd bools: none is dropped in silence."""

import io

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import clarray as xp
from tests.support import assert_equal, random

BIG = np.array([[1, 2], [3, 4]], ">u2")


def saved(array):
    stream = io.BytesIO()
    np.save(stream, array)
    stream.seek(0)
    return stream


MADE_BIG = {
    "list": lambda lib: lib.array([1, 2], dtype=">u2"),
    "upload": lambda lib: lib.asarray(BIG),
    "asarray": lambda lib: lib.asarray(lib.asarray([1, 2], "u2"), ">u2"),
    "astype": lambda lib: lib.asarray([1, 2], "u2").astype(">u2", copy=False),
    "function astype": lambda lib: lib.astype(lib.asarray([1, 2], "u2"), BIG.dtype),
    "ones": lambda lib: lib.ones(2, ">u2"),
    "full_like": lambda lib: lib.full_like(lib.ones(2, "u2"), 3, ">u2"),
    "arange": lambda lib: lib.arange(3, dtype=">u2"),
    "frombuffer": lambda lib: lib.frombuffer(b"\1\2\3\4", ">u2"),
    "load": lambda lib: lib.load(saved(BIG)),
    "view": lambda lib: lib.asarray([1, 2, 3, 4], "u1").view(">u2"),
    "slice": lambda lib: lib.asarray(BIG)[1:].view(">i2"),
    "copy": lambda lib: lib.asarray(BIG).copy().copy("F"),
    "reshape": lambda lib: lib.asarray(BIG).T.reshape(4),
    "flatten": lambda lib: lib.asarray(BIG).flatten(),
}


@pytest.mark.parametrize("make", MADE_BIG.values(), ids=MADE_BIG)
def test_another_byte_order_keeps_its_values_and_does_not_show_other_bytes(make, tmp_path):
    x, expected = make(xp), make(np)
    assert x.tolist() == expected.tolist()
    for show in (x.tobytes, x.byteswap, lambda: bytes(x), lambda: x.view("u1")):
        with pytest.raises(ValueError, match=r"made as '>[ui]2'.*byteswap"):
            show()
    with pytest.raises(ValueError, match=r"tofile: .*byte order"):
        x.tofile(tmp_path / "raw")
    assert x.astype(x.dtype).byteswap().tobytes() == expected.tobytes()
    assert x.astype(x.dtype).tobytes() == expected.astype(x.dtype).tobytes()
    assert (x + x).tobytes() == (expected + expected).tobytes()


def test_a_view_in_another_byte_order_is_read_only():
    x = xp.asarray([1, 2, 3, 4], "u1")
    seen = x.view(">u2")
    assert (seen.tolist(), x.tolist()) == ([258, 772], [1, 2, 3, 4])
    with pytest.raises(ValueError, match="read-only"):
        seen[0] = 1


@pytest.mark.parametrize("dtype", ["bool", "int16", "float32", "uint64", "complex64"])
@pytest.mark.parametrize("shape", [(), (0, 2), (5, 300)])
def test_byteswap(device, dtype, shape):
    host = random(shape, dtype)
    x = xp.asarray(host)
    key = np.s_[::-1, 1::2] if shape else ...
    assert x.T.byteswap().tobytes("A") == host.T.byteswap().tobytes("A")
    part = x[key]
    assert part.byteswap(inplace=True) is part
    host[key].byteswap(inplace=True)
    assert x.tobytes() == host.tobytes()


def test_view_takes_a_type():
    x = xp.asarray([-1], "i1")
    assert x.view(xp.ndarray).base is x.view(type=xp.ndarray).base is x
    assert x.view("u1", xp.ndarray).tolist() == [255]
    for options in ({"type": np.ndarray}, {"dtype": np.matrix}):
        with pytest.raises(TypeError, match=r"view: .*numpy\.asarray"):
            x.view(**options)


ON_BOOLS = {
    "sum": lambda lib, m: m.sum(),
    "columns": lambda lib, m: m.reshape(-1, 3).sum(axis=0),
    "invert": lambda lib, m: ~m,
    "and": lambda lib, m: m & m[::-1],
    "equal": lambda lib, m: m[1:] == m[:-1],
    "astype": lambda lib, m: m.astype("int64"),
    "argmax": lambda lib, m: m.argmax(),
    "argsort": lambda lib, m: m.argsort(kind="stable"),
    "cumsum": lambda lib, m: m.cumsum(),
    "matmul": lambda lib, m: m.reshape(3, -1) @ m.reshape(-1, 3),
    "convolve": lambda lib, m: lib.convolve(m, m[:3]),
    "nonzero": lambda lib, m: m.nonzero()[0],
    "packbits": lambda lib, m: lib.packbits(m),
}


@pytest.mark.parametrize("size", [9, 3000])
@pytest.mark.parametrize("compute", ON_BOOLS.values(), ids=ON_BOOLS)
def test_every_byte_but_zero_is_true(device, compute, size):
    raw = np.resize(np.uint8([0, 2, 255, 1, 0, 128, 4]), size)
    x = xp.zeros(size, "u1")
    mask = x.view(bool)
    x[...] = raw
    result, expected = compute(xp, mask), np.asarray(compute(np, raw != 0))
    assert (result.dtype, result.tobytes()) == (expected.dtype, expected.tobytes())
    assert_equal(mask.view("u1"), raw)


def test_a_fused_view_as_bools_is_true_for_every_byte_but_zero():
    negated = xp.fuse(lambda x: ~(x + x).view(bool))
    assert negated(xp.asarray([100, 0, 1], "u1")).tolist() == [False, True, False]


MASKED = np.ma.array(np.float32([1, 100, 3]), mask=[0, 1, 0])


@pytest.mark.parametrize(
    "use",
    [
        xp.mean,
        xp.sqrt,
        xp.sort,
        xp.asanyarray,
        lambda a: xp.array(a, subok=True),
        lambda a: xp.ones(3, "f4") + a,
        lambda a: xp.concatenate([a, a]),
        lambda a: xp.ones(3, "f4").__setitem__(..., a),
        lambda a: xp.save(io.BytesIO(), a),
    ],
)
def test_masked_elements_are_refused(use):
    with pytest.raises(TypeError, match=r"masks 1 of its 3 elements.*filled"):
        use(MASKED)
    use(np.ma.array(MASKED.data, mask=False))


def test_asarray_takes_the_data_of_a_masked_array_and_warns():
    with pytest.warns(RuntimeWarning, match="no mask") as caught:
        assert xp.asarray(MASKED).tolist() == [1, 100, 3]
    assert caught[0].filename == __file__
    assert xp.zeros_like(MASKED).shape == (3,)


def test_a_masked_array_keeps_its_mask_in_its_own_operators():
    assert (MASKED * xp.ones(3, "f4")).tolist() == [1, None, 3]


def test_a_call_that_runs_on_the_host_writes_to_its_output():
    out = xp.zeros((), "f4")
    assert np.sum(MASKED, out=out) is out
    assert out.item() == 4
    x = xp.zeros(3, "f4")
    np.copyto(x, np.array([1, 2, 3], object), casting="unsafe")
    assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize("labelled", [pd.Series, pd.DataFrame, xr.DataArray])
@pytest.mark.parametrize(
    "name",
    "sum prod mean std var min max amin amax argmin argmax cumsum cumprod any all".split(),  # noqa: SIM905
)
def test_missing_values_that_their_library_skips_are_refused(labelled, name):
    with pytest.raises(ValueError, match=r"holds NaN.*to_numpy"):
        getattr(xp, name)(labelled(np.float32([1, np.nan, 3])))


def test_labelled_values_work_where_the_labels_change_nothing():
    gaps, whole = (pd.Series(x, list("abc"), "f4") for x in ([1, np.nan, 3], [1, 2, 3]))
    assert xp.mean(whole).item() == xp.nanmean(gaps).item() == 2
    assert xp.isnan(gaps).tolist() == [False, True, False]
    assert xp.add(whole, whole.copy()).tolist() == [2, 4, 6]
    assert xp.add(pd.DataFrame([whole]), whole).tolist() == [[2, 4, 6]]
    assert (
        xp.where(whole > 1, whole[::-1], whole).tolist()
        == np.where(whole > 1, whole[::-1], whole).tolist()
    )


SERIES = pd.Series([1, 2], ["a", "b"], "f4")
SQUARE = xr.DataArray(np.float32([[1, 2], [3, 4]]), dims=("y", "x"))


@pytest.mark.parametrize(
    "use",
    [xp.add, xp.matmul, lambda a, b: xp.maximum(a, b, dtype="f4"), lambda a, b: xp.clip(a, b, 9)],
)
@pytest.mark.parametrize(
    "operands",
    [
        (SERIES, SERIES[::-1]),
        (pd.DataFrame([SERIES, SERIES]), SERIES[::-1]),
        (SQUARE, SQUARE[:, 0]),
        (xr.DataArray(SERIES), xr.DataArray(SERIES[::-1])),
    ],
)
def test_operands_with_different_labels_are_refused(use, operands):
    with pytest.raises(ValueError, match=r"different labels.*align"):
        use(*operands)
