"""The operations that are timed. Each treats the rows of its first operand apart."""

import math
import statistics
import time
from typing import Any, NamedTuple

import numpy as np

import clarray as xp
from clarray._report import checks
from clarray._report.checks import Check, real
from clarray._self_check import numpy_col2im, numpy_conv3d

COPY = "copy"

_SIDE = 2048
_ROWS = real(8192, 4096)
_REPEATS = 5
# A batch of calls takes about this long, so that its one wait does not count.
_BATCH_SECONDS = 0.05
_MOST_CALLS = 100
# A product gets more rows until it takes this long, and starts with this share of them.
_ENOUGH_SECONDS = 0.02
_FIRST_SHARE = 16
# The first operand may take this share of the device's memory.
_MEMORY_SHARE = 16


class Rate(NamedTuple):
    """An operation to time."""

    check: Check
    # The multiplications and additions for each row; 0 if memory is what limits it.
    operations: int = 0


def _product(name: str, dtype: str, *ways: Any) -> Rate:
    operands = (dtype, 2 * _SIDE, _SIDE), (dtype, _SIDE, _SIDE)
    return Rate(Check(name, operands, *ways), 2 * _SIDE * _SIDE)


RATES = {
    rate.check.name: rate
    for rate in (
        Rate(Check(COPY, (_ROWS,), np.copy)),
        Rate(Check("softmax", (_ROWS,), xp.softmax, checks.numpy_softmax)),
        Rate(Check("argmax", (_ROWS,), lambda x: x.argmax(axis=1))),
        Rate(Check("sum", (_ROWS,), lambda x: x.sum(axis=1))),
        Rate(
            Check(
                "col2im",
                (real(32, 32 * 9, 54 * 54),),
                lambda x: xp.col2im(x, (56, 56), 3),
                numpy_col2im,
            )
        ),
        _product("addmm", "float32", lambda a, b: xp.addmm(b[0], a, b), lambda a, b: a @ b + b[0]),
        _product("float16 matmul", "float16", np.matmul, None, checks.HALF_TOLERANCE),
        _product(
            "8-bit matmul",
            "uint8",
            checks.product_of_codes,
            lambda a, b: checks.values_of(a) @ checks.values_of(b),
        ),
        Rate(
            Check(
                "conv3d", (real(16, 10, 30, 30, 64), real(3, 3, 3, 64, 64)), xp.conv3d, numpy_conv3d
            ),
            2 * 8 * 28 * 28 * 27 * 64 * 64,
        ),
    )
}


def measure(rate: Rate) -> dict[str, Any]:
    """Check and time an operation. Return its `problem`, or its `shape`, `seconds` and `rate`."""
    check = rate.check
    (dtype, most, *inner), *others = check.operands
    row_bytes = np.dtype(dtype).itemsize * math.prod(inner)
    most = max(1, min(most, xp.memory_info().total // _MEMORY_SHARE // row_bytes))
    first, *rest = check._replace(operands=((dtype, most, *inner), *others)).draw()
    whole, *given = map(xp.asarray, (first, *rest))
    rows = max(1, most // _FIRST_SHARE) if rate.operations else most
    while True:
        operands = [whole[:rows], *given]
        result, ends = check.ours(*operands), slice(0, rows, max(1, rows - 1))
        if problem := check.problem(result[ends], [first[ends], *rest]):
            return {"problem": problem}
        seconds = _time(check, operands, 1)
        if rows == most or seconds > _ENOUGH_SECONDS:
            break
        rows = min(most, 4 * rows)
    calls = min(_MOST_CALLS, math.ceil(_BATCH_SECONDS / seconds))
    seconds = statistics.median(_time(check, operands, calls) for _ in range(_REPEATS))
    amount = rate.operations * rows or operands[0].nbytes + result.nbytes
    return {"shape": operands[0].shape, "seconds": seconds, "rate": amount / seconds}


def _time(check: Check, operands: list[Any], calls: int) -> float:
    xp.synchronize()
    start = time.perf_counter()
    with xp.fusion(False):  # Fusion may skip work whose result is dropped.
        for _ in range(calls):
            check.ours(*operands)
    xp.synchronize()
    return (time.perf_counter() - start) / calls
