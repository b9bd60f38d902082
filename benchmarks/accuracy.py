"""The errors of float32 matrix products against float64: clarray's, and each peer's."""

import argparse
from collections.abc import Callable

import numpy as np

import clarray as xp
from benchmarks.cli import format_table, positive, resolve_device
from benchmarks.libraries import open_peers

# Of the result, only so many rows are compared.
_ROWS = 256
_DATA: dict[str, Callable[[np.random.Generator, np.ndarray], np.ndarray]] = {
    "normal": lambda _, normal: normal,
    "all positive": lambda _, normal: abs(normal),
    "spread over 2^80": lambda random, normal: normal * 2 ** random.uniform(-40, 40, normal.shape),
}


def errors(found: np.ndarray, exact: np.ndarray, magnitudes: np.ndarray) -> list[str]:
    """Return the relative error in norm, and the worst error over the sum of the terms' sizes."""
    error = abs(found - exact)
    in_norm = np.linalg.norm(error) / np.linalg.norm(exact)
    return [f"{in_norm:.1e}", f"{(error / magnitudes).max():.1e}"]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("--device", help='"gpu", "cpu" or part of a name (default: clarray\'s)')
    parser.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    parser.add_argument(
        "--sizes", nargs="+", type=positive, default=[1024, 4096], help="default: 1024 4096"
    )
    options = parser.parse_args(arguments)
    device = resolve_device(parser, options.device)
    peers = open_peers(device)
    peer = "PyTorch" if "PyTorch" in peers else "NumPy"
    rows = []
    for name, shape_data in _DATA.items():
        for size in options.sizes:
            random = np.random.default_rng(0)
            a, b = shape_data(random, random.standard_normal((2, size, size))).astype(np.float32)
            left, right = a[:_ROWS].astype(np.float64), b.astype(np.float64)
            truth = left @ right, abs(left) @ abs(right)
            ours = xp.asarray(a, device=device) @ xp.asarray(b, device=device)
            theirs = peers[peer].load(a) @ peers[peer].load(b)
            results = (np.array(each[:_ROWS].tolist()) for each in (ours, theirs))
            rows.append([name, str(size), *(x for each in results for x in errors(each, *truth))])
    header = ["data", "n", "clarray, in norm", "worst", f"{peer}, in norm", "worst"]
    print(device.name, format_table(header, rows, options.markdown), sep="\n")


if __name__ == "__main__":
    main()
