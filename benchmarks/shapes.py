"""Seeded random shapes for each headline operation. Its classes of shapes take turns."""

import itertools
import math
import random
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from benchmarks import workloads
from benchmarks.workloads import Shape, Workload


class Limits(NamedTuple):
    """The most that one shape may ask for. Its elements are at least a sixteenth of the limit."""

    elements: int
    flops: int


LIMITS = {"cpu": Limits(2**21, 2**30), "gpu": Limits(2**24, 2**35)}
_MULTIPLE = 8


class _Draw(random.Random):
    def size(self, low: float, high: float) -> int:
        """Draw log-uniformly. Half of the larger sizes are round, as many real ones are."""
        size = round(math.exp(self.uniform(math.log(low), math.log(high))))
        return size - size % _MULTIPLE if size >= 2 * _MULTIPLE and self.random() < 0.5 else size


def _lines(draw: _Draw, kind: str, most: int) -> tuple[Shape, int]:
    total = draw.size(most / 16, most)
    if kind == "outer axis":
        length = draw.size(2, total / 2)
        return (length, total // length), 0
    if kind == "middle axis":
        length, inner = draw.size(2, 1024), draw.size(2, 1024)
        return (max(2, total // (length * inner)), length, inner), 1
    low, high = {"short rows": (2, 64), "rows": (64, 16384), "long rows": (16384, total)}[kind]
    length = draw.size(low, high)
    return (total // length, length), 1


def _softmax(draw: _Draw, kind: str, most: int, dtype: str) -> Workload:
    return workloads.softmax(*_lines(draw, kind, most), dtype)


def _argmax(draw: _Draw, kind: str, most: int, dtype: str) -> Workload:
    return workloads.reduction("argmax", *_lines(draw, kind, most))


def _addmm(draw: _Draw, kind: str, most: int, dtype: str) -> Workload:
    if kind == "small batches":  # The peers' addmm takes no batches.
        m, k, n = (draw.size(4, 128) for _ in range(3))
        return workloads.matmul(m, k, n, dtype, (draw.size(16, 16384),))
    if kind == "deep":
        return workloads.addmm(draw.size(8, 256), draw.size(4096, 262144), draw.size(8, 256), dtype)
    sizes = [draw.size(128, 16384) for _ in range(3)]
    if kind == "vector":
        sizes[draw.choice((0, 2))] = 1
    elif kind == "skinny":
        sizes[draw.randrange(3)] = draw.size(2, 64)
    return workloads.addmm(*sizes, dtype)


def _col2im(draw: _Draw, kind: str, most: int, dtype: str) -> Workload:
    kernel = draw.choice((2, 3, 3, 4, 5, 7))
    stride = {"strided": 2, "no overlap": kernel}.get(kind, 1)
    sides = (7, 28) if kind == "small images" else (28, 512)
    height, width = draw.size(*sides), draw.size(*sides)
    workload = workloads.col2im(draw.size(1, 64), draw.size(1, 512), height, width, kernel, stride)
    return replace(workload, name=f"{workload.name}, into {height}x{width}")


def _conv3d(draw: _Draw, kind: str, most: int, dtype: str) -> Workload:
    volume = (draw.size(1, 8), draw.size(4, 64), draw.size(7, 128), draw.size(7, 128))
    c_in, c_out = draw.size(8, 256), draw.size(8, 256)
    if kind == "few channels":
        return workloads.conv3d(volume, draw.size(1, 4), c_out, dtype, draw.choice((3, 5)))
    if kind == "depthwise":
        return workloads.conv3d(volume, c_in, c_in, dtype, groups=c_in)
    kernel, stride = {"pointwise": (1, 1), "strided": (3, 2)}.get(kind, (3, 1))
    return workloads.conv3d(volume, c_in, c_out, dtype, kernel, stride)


_LINES = ("short rows", "rows", "long rows", "outer axis", "middle axis")
OPERATIONS: dict[str, tuple[Callable[..., Workload], tuple[str, ...]]] = {
    "softmax": (_softmax, _LINES),
    "argmax": (_argmax, _LINES),
    "addmm": (_addmm, ("general", "vector", "skinny", "deep", "small batches")),
    "col2im": (_col2im, ("general", "small images", "strided", "no overlap")),
    "conv3d": (_conv3d, ("general", "few channels", "depthwise", "pointwise", "strided")),
}


def draw_shapes(
    operation: str, limits: Limits, seed: int, dtype: str
) -> Iterator[tuple[str, Workload]]:
    """Yield, without end, a class of shapes and a workload of that class."""
    make, kinds = OPERATIONS[operation]
    draw = _Draw(f"{operation} {seed}")
    for kind in itertools.cycle(kinds):
        workload = make(draw, kind, limits.elements, dtype)
        while not _is_within(workload, limits):
            workload = make(draw, kind, limits.elements, dtype)
        yield kind, workload


def _is_within(workload: Workload, limits: Limits) -> bool:
    sizes = [*map(math.prod, workload.shapes)]
    if workload.flops:  # Each element of the result takes one multiply-add for each of the depth.
        weights = workload.shapes[-1]
        depth = math.prod(weights[:-1]) if len(weights) == 5 else weights[-2]
        sizes.append(workload.flops // (2 * depth))
    return limits.elements / 16 <= sum(sizes) <= limits.elements and workload.flops <= limits.flops
