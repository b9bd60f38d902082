"""save, load and pickle, and the files that earlier releases wrote."""

import errno
import io
import pickle
import pickletools
import stat
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clarray as xp
from clarray.testing import assert_array_equal
from tests.quantized_support import EXAMPLES, assert_codes, from_codes, quantized_pairs
from tests.support import DTYPES, assert_equal, random, shapes

SAVED = Path(__file__).parents[1] / "data" / "saved"
# What the files there hold.
SAVED_CODES = {
    xp.qasymm8(0.05, 100): [[0, 1, 100], [127, 128, 255]],
    xp.qasymm8_signed(0.1, -3): [[-128, -3, 0], [1, 2, 127]],
    xp.qs8(4): [[-128, -1, 0], [1, 16, 127]],
    xp.qs16(8): [[-32768, -1, 0], [1, 256, 32767]],
}
SAVED_PLAIN = np.float32([[0.5, -1, np.inf], [np.nan, 0, 3]])


def saved(x):
    stream = io.BytesIO()
    xp.save(stream, x)
    return stream.getvalue()


def loaded(content):
    return xp.load(io.BytesIO(content))


@pytest.mark.parametrize("dtype", SAVED_CODES, ids=str)
def test_files_of_format_1_load(dtype):
    assert_codes(xp.load(SAVED / f"{dtype.name}-1.npz"), SAVED_CODES[dtype], dtype)


def test_pickles_of_format_1_load():
    plain, quantized = pickle.loads((SAVED / "arrays-1.pickle").read_bytes())
    assert_equal(plain, SAVED_PLAIN)
    assert quantized.keys() == SAVED_CODES.keys()
    for dtype, codes in SAVED_CODES.items():
        assert_codes(quantized[dtype], codes, dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5)])
def test_plain_arrays_come_back_and_are_ordinary_npy(dtype, shape):
    if dtype in ("float64", "complex128") and not xp.default_device().has_float64:
        pytest.skip("the device has no float64")
    host = random(shape, dtype)
    host, x = host.T, xp.asarray(host).T
    np.testing.assert_array_equal(np.load(io.BytesIO(saved(x))), host, strict=True)
    assert_equal(loaded(saved(x)), host)
    assert_equal(pickle.loads(pickle.dumps(x)), host)


@pytest.mark.parametrize("dtype", EXAMPLES, ids=str)
@given(data=st.data())
def test_quantized_arrays_come_back_and_numpy_opens_them(dtype, data):
    codes, x = data.draw(quantized_pairs(data.draw(shapes(max_size=200)), dtype))
    assert_codes(loaded(saved(x)), codes, dtype)
    assert_codes(pickle.loads(pickle.dumps(x, data.draw(st.integers(0, 5)))), codes, dtype)
    with np.load(io.BytesIO(saved(x)), allow_pickle=False) as archive:
        assert (archive["clarray_format"], archive["dtype"]) == (1, dtype.name)
        values = archive["scale"] * (
            archive["codes"].astype("float32") - int(archive["zero_point"])
        )
    np.testing.assert_array_equal(np.asarray(x), values, strict=True)


def test_a_pickle_names_only_the_public_class():
    for x in (xp.ones(2, xp.float32), xp.ones(2, xp.qs8(3))):
        steps = pickletools.genops(pickle.dumps(x, 3))
        assert [name for step, name, _ in steps if step.name == "GLOBAL"] == ["clarray CLArray"]


def test_an_unpickled_array_is_a_writeable_copy_on_the_default_device(separate_memory):
    x = xp.broadcast_to(xp.ones(1, xp.int8, device=xp.devices()[0]), (3,))
    y = pickle.loads(pickle.dumps(x))
    y[0] = 5
    assert (type(y), y.device, y.tolist(), x[0].item()) == (
        xp.CLArray,
        separate_memory,
        [5, 1, 1],
        1,
    )


def test_a_pickle_that_is_too_new_is_refused():
    content = pickle.dumps(xp.ones(2, xp.int8), 0)
    with pytest.raises(pickle.UnpicklingError, match=r"format 2.*upgrade clarray"):
        pickle.loads(content.replace(b"I1\n", b"I2\n", 1))


def test_paths(tmp_path, small_gpu):
    x = xp.ones(3, xp.qs8(3))
    for name, written in (("a", "a.npy"), ("b.npz", "b.npz"), ("c.weights", "c.weights")):
        xp.save(str(tmp_path / name), x)
        assert_array_equal(xp.load(tmp_path / name), x, strict=True)
        assert_array_equal(xp.load(tmp_path / written), x, strict=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.npy", "b.npz", "c.weights"]
    assert xp.load(tmp_path / "a", device=xp.devices()[0]).device is xp.devices()[0]
    with pytest.raises(FileNotFoundError, match=r"missing.a\.npy"):
        xp.save(tmp_path / "missing" / "a.npy", x)
    with pytest.raises(FileNotFoundError):
        xp.load(tmp_path / "missing.npy")
    with pytest.raises(TypeError, match="the file comes first"):
        xp.save(x, tmp_path / "a.npy")
    with pytest.raises(TypeError, match="a path or a binary file"):
        xp.load(3)


def test_saving_again_keeps_links_and_permissions(tmp_path):
    target, link = tmp_path / "target.npy", tmp_path / "link.npy"
    xp.save(target, [1])
    target.chmod(0o600)
    link.symlink_to(target)
    xp.save(link, [2])
    assert link.is_symlink()
    assert (np.load(target).tolist(), stat.S_IMODE(target.stat().st_mode)) == ([2], 0o600)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize("writer", ["save", "savez"])
def test_a_failed_save_leaves_the_earlier_file_whole(tmp_path, monkeypatch, writer, error):
    def fail(stream, *arguments, **options):
        stream.write(b"the start")
        raise error

    path = tmp_path / "a.npy"
    xp.save(path, [1, 2])
    monkeypatch.setattr(np, writer, fail)
    with pytest.raises(type(error)):
        xp.save(path, xp.ones(3, xp.qs8(1) if writer == "savez" else xp.int8))
    assert xp.load(path).tolist() == [1, 2]
    assert list(tmp_path.iterdir()) == [path]


def test_numpy_files_load_in_any_order_of_axes_and_bytes():
    stream = io.BytesIO()
    host = random((3, 4), "int16")
    for each in (host.T, host.astype(">i2")):
        np.save(stream, each)
    stream.seek(0)
    assert_equal(xp.load(stream), host.T)
    assert_equal(xp.load(stream), host)


@pytest.mark.parametrize("dtype", [xp.int8, xp.qs8(3)], ids=str)
def test_a_file_that_is_cut_short_is_refused(dtype):
    content = saved(xp.ones(40, dtype))
    for length in range(len(content)):
        with pytest.raises(ValueError, match=r"load: cannot read the file: \w"):
            loaded(content[:length])


def test_no_damaged_byte_changes_a_quantized_array():
    dtype = xp.qs16(3)
    codes = random(20, dtype.storage)
    content, refused = saved(from_codes(codes, dtype)), 0
    for place in range(len(content)):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        try:
            x = loaded(damaged)
        except ValueError:
            refused += 1
        else:
            assert_codes(x, codes, dtype)
    assert refused > len(content) // 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"clarray_format": 3, "codes": None}, "format 3, .* upgrade clarray"),
        ({"codes": None}, "no member 'codes'"),
        ({"codes": np.zeros(2, "uint8")}, "codes are uint8"),
        ({"codes": np.array([None])}, "allow_pickle"),
        ({"dtype": "qs4"}, "'qs4' is not one of"),
        ({"frac_bits": 9}, "from 1 to 7"),
        ({"scale": 0.3}, "are not those of"),
    ],
)
def test_a_wrong_archive_is_refused_with_its_cause(tmp_path, change, cause):
    with np.load(SAVED / "qs8-1.npz") as archive:
        members = {name: each for name, each in {**archive, **change}.items() if each is not None}
    np.savez(tmp_path / "wrong.npz", **members)
    with pytest.raises(ValueError, match=rf"wrong\.npz: .*{cause}"):
        xp.load(tmp_path / "wrong.npz")


@pytest.mark.parametrize("writer", ["savez", "savez_compressed"])
def test_an_archive_keeps_its_names_and_dtypes(tmp_path, writer):
    q, host = from_codes([1, -2], xp.qs8(3)), random((2, 3), "int64")
    getattr(xp, writer)(tmp_path / "a.1", xp.asarray(host), q=q, label="run", **{"a/b": 2})
    with xp.load(tmp_path / "a.1.npz") as archive:
        assert list(archive) == archive.files == ["q", "label", "a/b", "arr_0"]
        assert_codes(archive["q"], [1, -2], q.dtype)
        assert_equal(archive["arr_0"], host)
        assert (archive["label"], archive["a/b"].item(), "codes" in archive) == ("run", 2, False)
        with pytest.raises(KeyError, match="q, label"):
            archive["x"]
    with pytest.raises(ValueError, match="closed"):
        archive["q"]
    with np.load(tmp_path / "a.1.npz") as archive:
        assert (archive["q/codes"].tolist(), archive["q/scale"]) == ([1, -2], 0.125)
        np.testing.assert_array_equal(archive["arr_0"], host, strict=True)


def test_an_archive_reports_damage_in_the_array_that_has_it():
    stream = io.BytesIO()
    np.savez(stream, good=[1], bad=np.frombuffer(b"the data", "u1"))
    archive = loaded(stream.getvalue().replace(b"the data", b"the date"))
    assert archive["good"].tolist() == [1]
    with pytest.raises(ValueError, match=r"cannot read 'bad'.*damaged.*CRC"):
        archive["bad"]


@pytest.mark.parametrize(
    ("write", "error"),
    [
        (lambda path: xp.savez(path, clarray_format=1), ValueError),
        (lambda path: xp.savez(path, 1, arr_0=2), ValueError),
        (lambda path: xp.savez(path, a=[1], b=None), TypeError),
        (lambda path: xp.savetxt(path, xp.ones((2, 2)), fmt="%d %d %d"), ValueError),
        (lambda path: xp.ones(2).tofile(path, ",", "%d %d"), TypeError),
    ],
)
def test_a_refused_write_leaves_the_earlier_file_whole(tmp_path, write, error):
    path = tmp_path / "a.npz"
    path.write_bytes(b"earlier")
    with pytest.raises(error):
        write(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"earlier")


def test_other_files_are_refused():
    with pytest.raises(ValueError, match=r"neither \.npy nor \.npz"):
        loaded(pickle.dumps([1, 2]))
    with pytest.raises(ValueError, match="several archives"):
        loaded(saved(xp.ones(1, xp.qs8(1))) + saved(xp.zeros(1, xp.qs8(1))))
