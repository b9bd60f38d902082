"""The models that `benchmarks.whole` and `benchmarks.chat` time give NumPy's answers."""

import pytest

import clarray as xp
from benchmarks import chat
from benchmarks.whole import decoder, jobs
from benchmarks.whole.rows import rows
from benchmarks.whole.sides import Side


@pytest.mark.parametrize("name", ["decoder", "U-Net"])
def test_a_small_model_agrees_with_numpy(name):
    row = next(row for row in rows(on_gpu=False) if row.name.startswith(name))
    side = Side("clarray")
    answer = side.reader()(row.make(side, row.dtype, True).answer())
    jobs.check(answer, jobs.reference(None, row, True)["answer"], row.dtype)


def test_the_chat_example_is_the_same_decoder():
    drawn = decoder.draw_model(decoder.SMALL, lambda array: xp.asarray(array, xp.float32))
    answer = chat.answer(decoder.SMALL, chat.build(decoder.SMALL, drawn, "float32", None))
    jobs.check(answer, decoder.decode(Side("NumPy"), "float64", True).answer(), "float32")
