"""Format 2, which holds block-quantized matrices."""

import io
import pickle
import pickletools

import numpy as np
import pytest

import clarray as xp
from tests.io.test_files import SAVED, loaded, saved
from tests.support import assert_equal, random

# What the files of format 2 hold: the arguments of `from_codes`, and the values that they mean.
FOUR = (
    [[0, 15, 8, 1, 7], [3, 2, 9, 14, 5]],
    np.array([[0.5, 2], [-1, 2.0**100]], xp.bfloat16),
    [[8, 0], [3, 15]],
)
FOUR_VALUES = np.float32([[-4, 3.5, 0, 2, 14], [0, 1, -6, -(2.0**100), -10 * 2.0**100]])
EIGHT = [[0, 255, 128], [1, 2, 3]], np.float16([[0.25], [3]]), [[127.5], [-1]]
EIGHT_VALUES = np.float32([[-31.875, 31.875, 0.125], [6, 9, 12]])


def four():
    return xp.BlockQuantized.from_codes(*FOUR, bits=4, group_size=3)


def eight():
    return xp.BlockQuantized.from_codes(*EIGHT, bits=8, group_size=32)


def assert_holds(w, values, bits, group_size):
    assert (type(w), w.bits, w.group_size) == (xp.BlockQuantized, bits, group_size)
    assert_equal(xp.dequantize(w), values)


def members(content):
    with np.load(io.BytesIO(content)) as archive:
        return dict(archive)


def test_files_of_format_2_load():
    assert_holds(xp.load(SAVED / "blocks-2.npz"), FOUR_VALUES, 4, 3)
    with xp.load(SAVED / "model-2.npz") as model:
        assert model.files == ["eight", "halves", "plain"]
        assert_holds(model["eight"], EIGHT_VALUES.T, 8, 32)
        assert (model["halves"].dtype, model["halves"].tolist()) == (
            xp.bfloat16,
            [1.5, -(2.0**100)],
        )
        assert model["plain"].tolist() == [1, 2]
    first, second = pickle.loads((SAVED / "blocks-2.pickle").read_bytes())
    assert_holds(first, FOUR_VALUES, 4, 3)
    assert_holds(second, EIGHT_VALUES.T, 8, 32)


def test_what_is_written_is_what_the_manual_says():
    expected = {
        "clarray_format": np.int32(2),
        "dtype": "blocks",
        "shape": np.int64([2, 5]),
        "transposed": False,
        "bits": np.int32(4),
        "group_size": np.int64(3),
        "codes": np.uint8([[0xF0, 0x18, 0x07], [0x23, 0xE9, 0x05]]),
        "scale_dtype": "bfloat16",
        "scales": np.uint16([[0x3F00, 0x4000], [0xBF80, 0x7180]]),
        "zero_points": np.uint8(FOUR[2]),
    }
    found = members(saved(four()))
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_array_equal(found[name], value, strict=True)


def test_the_rest_of_an_archive_stays_in_format_1(tmp_path):
    xp.savez_compressed(tmp_path / "both", w=four(), q=xp.ones(2, dtype=xp.qs8(3)))
    found = members((tmp_path / "both.npz").read_bytes())
    assert (found["w/clarray_format"], found["q/clarray_format"]) == (2, 1)


@pytest.mark.parametrize("shape", [(37, 77), (0, 3), (3, 0)])
@pytest.mark.parametrize("bits", [4, 8])
def test_a_matrix_comes_back_with_the_same_parts(bits, shape):
    w = xp.quantize_blocks(random(shape), bits=bits).T
    for copy in (loaded(saved(w)), pickle.loads(pickle.dumps(w))):
        assert (repr(copy), copy.nbytes) == (repr(w), w.nbytes)
        for found, expected in zip(copy.to_codes(), w.to_codes(), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


def test_a_pickle_names_only_the_class():
    texts = {text for _, text, _ in pickletools.genops(pickle.dumps(four())) if type(text) is str}
    assert texts == {"clarray", "BlockQuantized", "file"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"clarray_format": 3}, "format 3.*upgrade"),
        ({"dtype": "qs8"}, "holds only 'blocks'"),
        ({"bits": 8}, r"'codes' is uint8 of shape \(2, 3\)"),
        ({"bits": 5}, "bits must be 4 or 8"),
        ({"group_size": 0}, "group_size must be"),
        ({"group_size": 2}, "'scales' is uint16"),
        ({"shape": [2, 2**40]}, "'codes' is"),
        ({"shape": [2.0, 5.0]}, "integer"),
        ({"shape": [10]}, "needs a matrix"),
        ({"scale_dtype": "float16"}, "'scales' is uint16"),
        ({"scale_dtype": "float8"}, "scale_dtype 'float8'"),
        ({"scales": np.full((2, 2), 0x7FC0, np.uint16)}, "must be finite"),
        ({"zero_points": np.zeros((2, 2), np.int8)}, "'zero_points' is int8"),
        ({"transposed": "no"}, "'transposed' is"),
        ({"codes": None}, "no member 'codes'"),
    ],
)
def test_members_that_disagree_are_refused_by_name(tmp_path, change, message):
    changed = members(saved(four())) | change
    np.savez(tmp_path / "w.npz", **{name: x for name, x in changed.items() if x is not None})
    with pytest.raises(ValueError, match=rf"load: cannot read .*w\.npz: .*{message}"):
        xp.load(tmp_path / "w.npz")


def test_members_in_the_other_byte_order_load():
    stream = io.BytesIO()
    found = members(saved(four()))
    np.savez(stream, **{name: x.astype(x.dtype.newbyteorder()) for name, x in found.items()})
    assert_holds(loaded(stream.getvalue()), FOUR_VALUES, 4, 3)
