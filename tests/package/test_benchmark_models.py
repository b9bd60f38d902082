"""The models that `python -m benchmarks.whole` times give NumPy's answers."""

import pytest

from benchmarks.whole import jobs
from benchmarks.whole.rows import rows
from benchmarks.whole.sides import Side


@pytest.mark.parametrize("name", ["decoder", "U-Net"])
def test_a_small_model_agrees_with_numpy(name):
    row = next(row for row in rows(on_gpu=False) if row.name.startswith(name))
    side = Side("clarray")
    answer = side.reader()(row.make(side, row.dtype, True).answer())
    jobs.check(answer, jobs.reference(None, row, True)["answer"], row.dtype)
