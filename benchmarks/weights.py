"""Time `x @ w.T` for block-quantized weights, beside clarray's own product with plain ones.

Those are float32 on a CPU and float16 on a GPU. A ratio is their time over that of the blocks.
"""

import sys
from functools import partial

import numpy as np

import clarray as xp
from benchmarks.cli import (
    chosen_names,
    format_seconds,
    make_parser,
    progress,
    report_table,
    resolve_device,
)
from benchmarks.libraries import keep_freed_memory, open_clarray
from benchmarks.timing import Contestant, race

SHAPE, SMALL_SHAPE = (11008, 4096), (48, 64)
ROWS = (1, 4, 16, 128)


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser("python -m benchmarks.weights", __doc__, repeats=7)
    parser.add_argument("--small", action="store_true", help="small sizes, to try the rows out")
    options = parser.parse_args(arguments)
    outputs, inputs = SMALL_SHAPE if options.small else SHAPE
    named = {f"{rows}x{inputs}x{outputs}": rows for rows in ROWS}
    labels = chosen_names(parser, named, options.only)
    keep_freed_memory()
    device, library = resolve_device(parser, options.device), open_clarray()
    on_cpu, random = device.kind == "cpu", np.random.default_rng(0)
    dtype = "float32" if on_cpu else "float16"

    times = {}
    with xp.use_device(device):
        plain = xp.asarray(random.standard_normal((outputs, inputs), np.float32), dtype)
        blocks = {f"{bits} bits": xp.quantize_blocks(plain, bits=bits) for bits in (8, 4)}
        for label in labels:
            x = xp.asarray(random.standard_normal((named[label], inputs)), dtype)
            for w in blocks.values():
                expected = np.asarray(x, np.float32) @ np.asarray(xp.dequantize(w)).T
                xp.testing.assert_allclose(x @ w.T, expected, atol=2e-3 * abs(expected).max())
            calls = {
                name: partial(xp.matmul, x, w.T) for name, w in {dtype: plain, **blocks}.items()
            }
            contestants = {
                name: Contestant(call, library.wait, True, on_cpu, library.finish)
                for name, call in calls.items()
            }
            times[label] = seconds = race(contestants, options.repeats)
            progress(f"{label}: {', '.join(map(format_seconds, seconds.values()))}")

    table = [
        [
            label,
            *map(format_seconds, each.values()),
            *(f"{each[dtype] / each[x]:.3g}" for x in blocks),
        ]
        for label, each in times.items()
    ]
    header = ("x @ w.T", dtype, *blocks, *(f"ratio, {name}" for name in blocks))
    report_table(options, device.name, header, table, times)
    return 0


if __name__ == "__main__":
    sys.exit(main())
