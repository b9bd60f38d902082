"""Time `linalg` on large, tall and batched matrices, beside CuPy on a GPU or NumPy on a CPU.

Each result is first checked against the peer's. A ratio is its time over ours: above 1, we win.
"""

import json
import statistics
import sys
from functools import partial
from typing import Any

import numpy as np

import clarray as xp
from benchmarks.cli import (
    chosen_names,
    format_seconds,
    format_table,
    make_parser,
    progress,
    resolve_device,
)
from benchmarks.libraries import keep_freed_memory, open_clarray, open_peers
from benchmarks.timing import Contestant, race

SQUARE, TALL, TINY, MEDIUM = (2000, 2000), (200_000, 50), (200_000, 3, 3), (1000, 96, 96)
CALLS = [
    *((name, SQUARE) for name in ("solve", "slogdet", "inv", "cholesky", "qr", "eigh", "svd")),
    *((name, TALL) for name in ("qr", "lstsq", "svd")),
    *((name, TINY) for name in ("inv", "eigh")),
    *((name, MEDIUM) for name in ("solve", "inv", "cholesky")),
]
_OPTIONS = {"svd": {"full_matrices": False}, "lstsq": {"rcond": None}}
# The results that are the same whatever the algorithm, where not all are.
_COMPARED = {"eigh": [0], "svd": [1], "lstsq": [0]}
_LONGEST_SMALL_SIDE = 100


def main(arguments: list[str] | None = None) -> int:
    parser = make_parser("python -m benchmarks.linalg", __doc__, repeats=5)
    dtypes = ("float32", "float64", "complex64", "complex128")
    parser.add_argument("--dtype", choices=dtypes, default="float64", help="(%(default)s)")
    parser.add_argument("--small", action="store_true", help="small sizes, to try the rows out")
    options = parser.parse_args(arguments)
    longest = _LONGEST_SMALL_SIDE if options.small else max(TALL)
    sized = ((name, tuple(min(side, longest) for side in shape)) for name, shape in CALLS)
    calls = {f"{name} {' x '.join(map(str, shape))}": (name, shape) for name, shape in sized}
    labels = chosen_names(parser, calls, options.only)
    keep_freed_memory()
    device = resolve_device(parser, options.device)
    peers = open_peers(device)
    peer = "CuPy" if "CuPy" in peers else "NumPy"
    sides = {"clarray": (xp, open_clarray()), peer: (sys.modules[peer.lower()], peers[peer])}

    times = {}
    with xp.use_device(device):
        for label in labels:
            name, shape = calls[label]
            operands, contestants = _operands(name, shape, options.dtype), {}
            for side, (module, library) in sides.items():
                function = getattr(module.linalg, name)
                call = partial(function, *map(library.load, operands), **_OPTIONS.get(name, {}))
                contestants[side] = Contestant(
                    call, library.wait, False, device.kind == "cpu", library.finish
                )
            _check(name, *(each.call() for each in contestants.values()))
            times[label] = seconds = race(contestants, options.repeats, brief=True)
            progress(f"{label}: {' against '.join(map(format_seconds, seconds.values()))}")

    ratios = {label: seconds[peer] / seconds["clarray"] for label, seconds in times.items()}
    table = [[x, *map(format_seconds, times[x].values()), f"{ratios[x]:.3g}"] for x in labels]
    print(f"{device.name}, {options.dtype}", end="\n\n")
    print(format_table(("call", *sides, "ratio"), table, options.markdown), end="\n\n")
    mean, worst = statistics.geometric_mean(ratios.values()), min(ratios.values())
    print(f"Geometric mean {mean:.3g}; worst {worst:.3g}")
    if options.json:
        options.json.write_text(json.dumps(times, indent=2) + "\n")
    return 0


def _operands(name: str, shape: tuple[int, ...], dtype: str) -> list[np.ndarray]:
    """Return well-conditioned matrices, which need pivoting unless they must be Hermitian."""
    rng = np.random.default_rng(0)

    def noise(shape: tuple[int, ...]) -> np.ndarray:
        real = rng.uniform(-1, 1, shape)
        return real + 1j * rng.uniform(-1, 1, shape) if "complex" in dtype else real

    a, diagonal = noise(shape), 6 * shape[-1] ** 0.5 * np.eye(*shape[-2:])
    if name in ("cholesky", "eigh"):
        a = a + a.conj().mT + diagonal
    else:
        a = (a + diagonal)[..., rng.permutation(shape[-2]), :]
    sides = [noise((*shape[:-1], 1))] if name in ("solve", "lstsq") else []
    return [np.ascontiguousarray(each, dtype) for each in (a, *sides)]


def _check(name: str, ours: Any, theirs: Any) -> None:
    if not isinstance(ours, tuple):
        ours, theirs = (ours,), (theirs,)
    for index in _COMPARED.get(name, range(len(ours))):
        found, expected = ours[index].get(), theirs[index]
        expected = expected.get() if hasattr(expected, "get") else expected
        error, allowed = abs(found - expected).max(), np.finfo(found.dtype).eps ** 0.5
        if not error <= allowed * abs(expected).max():
            raise AssertionError(f"{name}: result {index} differs from the peer's by {error:.3g}")


if __name__ == "__main__":
    sys.exit(main())
