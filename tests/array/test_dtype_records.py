"""The record of each dtype, against what NumPy says of it."""

import itertools

import numpy as np
import pytest

import clarray as xp
from clarray._types import dtypes
from clarray._types.records import record_of

LETTERS = {
    "is_bool": "b",
    "is_signed_integer": "i",
    "is_unsigned_integer": "u",
    "is_integer": "iu",
    "is_whole": "biu",
    "is_float": "f",
    "is_complex": "c",
    "is_inexact": "fc",
    "is_numeric": "iufc",
    "is_quantized": "q",
    "has_fractions": "fq",
    "is_plain_real": "biuf",
    "is_foreign": "OSUVMm",
}


@pytest.mark.parametrize(("question", "letters"), LETTERS.items())
def test_questions_agree_with_numpys_kinds(question, letters):
    on_host = map(np.dtype, [*np.typecodes["All"], ">f4"])
    for dtype in (*on_host, xp.qasymm8(0.5, 3), xp.qs16(4)):
        assert getattr(record_of(dtype), question) == (dtype.kind in letters), dtype


def test_every_spelling_of_a_dtype_has_its_record():
    assert record_of(np.dtype(np.longlong)) is record_of(np.dtype(np.int64))
    assert record_of(np.dtype(">f2")) is record_of(np.dtype("<f2"))
    assert record_of(xp.qs8(1)) is record_of(xp.qs8(7))


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
def test_sums_parts_and_limits_are_numpys(dtype):
    record, values = record_of(dtype), np.zeros(1, dtype)
    assert (record.sum, record.part) == (values.sum().dtype, values.real.dtype)
    if dtype.kind in "iu":
        assert (record.lowest, record.highest) == (np.iinfo(dtype).min, np.iinfo(dtype).max)


def test_promotion_and_casting_are_numpys():
    for a, b in itertools.product(dtypes.ALL, repeat=2):
        assert dtypes.result_type(a, b.type(1), 1.0) == np.result_type(a, b, 1.0)
        assert dtypes.resolve_dtypes(np.divide, (a, b, None))[2] == (a.type(1) / b.type(1)).dtype
        for casting in ("no", "safe", "same_kind"):
            assert dtypes.can_cast(a, b, casting) == np.can_cast(a, b, casting)
