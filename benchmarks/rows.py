"""The speed targets. To add a row, add a line; its operation is defined in workloads.py."""

import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks import layers, onnx_runtime, quantized
from benchmarks.workloads import (
    Workload,
    add,
    addmm,
    col2im,
    conv3d,
    cumulative_sum,
    exp,
    fft,
    gelu,
    layer_norm,
    linear,
    matmul,
    reduction,
    softmax,
    sort,
    tiny_add,
    transposed_copy,
)

NEIGHBOUR_SHARE = 0.75  # Odd sizes must stay within 25% of their family's target.


@dataclass(frozen=True)
class Row:
    """Targets for the peer's time over ours: the floor, the goal, and the odd sizes they cover."""

    first: float | None
    tuned: float
    workload: Workload
    neighbours: tuple[Workload, ...] = ()

    def neighbour_rows(self) -> Iterator["Row"]:
        first = self.first and NEIGHBOUR_SHARE * self.first
        for workload in self.neighbours:
            yield Row(first, NEIGHBOUR_SHARE * self.tuned, workload)


def _row(first: float | None, tuned: float, workload: Workload, *neighbours: Workload) -> Row:
    return Row(first, tuned, workload, neighbours)


def _gpu_rows() -> Iterator[Row]:
    tall, odd, vocabulary = (16384, 4096), (16383, 4095), (1000, 50257)
    for dtype in ("float32", "float16"):
        neighbours = [softmax(shape, 1, dtype) for shape in (odd, (65536, 1000), vocabulary)]
        yield _row(1.0, 1.15, softmax(tall, 1, dtype), *neighbours)
        yield _row(1.0, 1.15, softmax(tall, 0, dtype), softmax(odd, 0, dtype))
    yield _row(0.5, 1.2, softmax((64, 1_000_000), 1), softmax((63, 999_999), 1))
    yield _row(0.5, 1.2, softmax((4_000_000, 10), 1), softmax((3_999_999, 11), 1))
    for function in ("argmax", "argmin"):
        for axis in (1, 0, None):
            neighbours = [reduction(function, shape, axis) for shape in (odd, vocabulary)]
            yield _row(0.8, 1.05, reduction(function, tall, axis), *neighbours)
    for first, tuned, dtype in ((0.75, 1.6, "float32"), (None, 1.0, "float16")):
        neighbours = [addmm(4095, 4095, 4095, dtype), addmm(1000, 1000, 50257, dtype)]
        yield _row(first, tuned, addmm(4096, 4096, 4096, dtype), *neighbours)
    yield _row(None, 1.6, addmm(2048, 2048, 2048), addmm(2047, 2047, 2047))
    yield _row(None, 1.0, addmm(4000, 3072, 5000, "float16"))
    for tuned, dtype in ((0.9, "float64"), (1.0, "complex64"), (1.0, "complex128")):
        yield _row(None, tuned, addmm(4096, 4096, 4096, dtype), addmm(2047, 2047, 2047, dtype))
    for tuned, count in ((1.0, 4), (1.0, 16), (0.9, 128)):
        yield _row(None, tuned, linear(count, 4096, 11008), linear(count - 1, 4096, 11007))
    sizes = ((4096, 4096, 4096), (4088, 4088, 4088), (1000, 1000, 50256))
    yield _row(None, 1.2, *(quantized.matmul(*size, against_torch=True) for size in sizes))
    yield _row(None, 0.8, matmul(1, 8192, 8192), matmul(1, 8191, 8191))
    yield _row(None, 0.8, matmul(64, 64, 64, batch=(512,)), matmul(63, 63, 63, batch=(511,)))
    yield _row(None, 0.8, matmul(128, 65536, 128), matmul(127, 50257, 127))
    yield _row(2, 4, col2im(32, 64, 112, 112), col2im(31, 63, 111, 113))
    for first, tuned, dtype in ((0.6, 1.7, "float32"), (None, 1.0, "float16")):
        neighbour = conv3d((4, 31, 55, 57), 60, 60, dtype)
        yield _row(first, tuned, conv3d((4, 32, 56, 56), 64, 64, dtype), neighbour)
    for c_in, c_out, stride in ((1, 32, 1), (32, 32, 1), (32, 64, 2)):
        volumes = ((1, 96, 96, 96), (1, 95, 97, 93))
        yield _row(None, 0.9, *(conv3d(x, c_in, c_out, "float16", stride=stride) for x in volumes))
    layers = (((4, 32, 56, 56), 64, 64), ((4, 31, 55, 57), 60, 60))
    yield _row(None, 1.3, *(quantized.conv3d(*layer, against_torch=True) for layer in layers))
    square, odd = (8192, 8192), (8191, 8191)
    yield _row(0.8, 1.0, add(square), add(odd))
    yield _row(0.8, 1.0, add(square, square[1:]), add(odd, odd[1:]))
    for axis in (1, 0):
        yield _row(0.8, 1.0, reduction("sum", square, axis), reduction("sum", odd, axis))
    yield _row(0.8, 1.0, transposed_copy(square), transposed_copy(odd))
    yield _row(None, 0.5, cumulative_sum(2**26))
    yield _row(None, 0.5, sort(2**26))
    yield _row(None, 0.5, fft(4096, 4096), fft(4096, 4095))
    yield _row(0.5, 1.0, tiny_add())


def _cpu_rows() -> Iterator[Row]:
    square, odd = (4096, 4096), (4095, 4095)
    for axis in (1, 0):
        neighbours = [softmax((4095, 1000), axis), softmax((83, 50257), axis)]
        yield _row(0.9, 1.3, softmax((4096, 1024), axis), *neighbours)
    yield _row(0.7, 1.1, reduction("argmax", square, 1), reduction("argmax", odd, 1))
    yield _row(2, 5, reduction("argmax", square, 0), reduction("argmax", odd, 0))
    for dtype in ("float32", "float64"):
        yield _row(0.6, 0.9, addmm(1024, 1024, 1024, dtype), addmm(1000, 1000, 1000, dtype))
        yield _row(0.6, 0.9, addmm(2048, 2048, 2048, dtype), addmm(2047, 2047, 2047, dtype))
    yield _row(1.0, 2, col2im(8, 32, 56, 56), col2im(7, 33, 55, 57))
    yield _row(0.5, 0.9, conv3d((1, 16, 28, 28), 64, 64), conv3d((1, 15, 27, 29), 60, 60))
    yield _row(None, 1.3, quantized.matmul(1024, 1024, 1024), quantized.matmul(1000, 1000, 1000))
    neighbour = quantized.conv3d((1, 15, 27, 29), 60, 60)
    yield _row(None, 1.3, quantized.conv3d((1, 16, 28, 28), 64, 64), neighbour)
    yield _row(None, 1.0, quantized.matmul(1, 4096, 11008), quantized.matmul(1, 4095, 11007))
    if all(map(importlib.util.find_spec, ("onnx", "onnxruntime"))):
        yield _row(None, 1.0, *(onnx_runtime.matmul(n, n, n) for n in (1024, 1000)))
        sizes = (((1, 16, 28, 28), 64, 64), ((1, 15, 27, 29), 60, 60))
        yield _row(None, 1.0, *(onnx_runtime.conv3d(*size) for size in sizes))
    neighbours = [quantized.softmax((4095, 1000), 1), quantized.softmax((83, 50257), 1)]
    yield _row(None, 1.0, quantized.softmax((4096, 1024), 1), *neighbours)
    yield _row(0.9, 1.1, add(square), add(odd))
    yield _row(0.9, 1.1, exp(square), exp(odd))
    for axis in (1, 0):
        yield _row(0.9, 1.1, reduction("sum", square, axis), reduction("sum", odd, axis))


def _fused_rows(kind: str, torch_compile: bool) -> Iterator[Row]:
    rows = 4096 if kind == "cpu" else 16384
    for fused in (gelu, layer_norm):
        shapes = ((rows, 4096), (rows - 1, 4095))
        yield _row(None, 1.0, *(fused(shape, torch_compile) for shape in shapes))


def _layer_rows(kind: str) -> Iterator[Row]:
    on_gpu = kind != "cpu"
    prompts = ((4, 16, 2048, 64), (4, 15, 2047, 80))
    if on_gpu:
        for tuned, dtype in ((1.3, "float32"), (0.8, "float16"), (0.8, "bfloat16")):
            yield _row(None, tuned, *(layers.attention(x, dtype=dtype) for x in prompts))
    else:
        yield _row(None, 1.0, *(layers.attention(x, causal=True) for x in prompts))
    dtype, batch = ("float16", 16) if on_gpu else ("float32", 1)
    caches = ((batch, 8, 4096, 128), (batch, 7, 4095, 80))
    yield _row(None, 1.0, *(layers.one_token(x, 4, dtype) for x in caches))
    rows = 16384 if on_gpu else 4096
    for norm in (layers.layer_norm, layers.rms_norm):
        yield _row(None, 1.0, norm((rows, 4096)), norm((rows - 1, 1000)))
    yield _row(None, 1.0, layers.top_k((64, 50257), 50), layers.top_k((rows, 1000), 5))
    volumes = (((batch, 64, 64, 64), 32), ((batch, 63, 65, 61), 24))
    yield _row(None, 1.0, *(layers.group_norm(*x, 8) for x in volumes))
    images = (((4 * batch, 128, 128), 32), ((4 * batch, 127, 129), 30))
    for mode in ("nearest", "linear", "cubic"):
        yield _row(None, 1.0, *(layers.resize(*x, mode) for x in images))
    volumes = (((batch, 32, 32, 32), 64, 32), ((batch, 31, 33, 29), 60, 30))
    yield _row(None, 1.0, *(layers.conv_transpose(*x, 2) for x in volumes))
    images = (((4 * batch, 64, 64), 128, 64), ((4 * batch, 63, 65), 120, 60))
    yield _row(None, 1.0, *(layers.conv_transpose(*x, 4) for x in images))
    yield _row(None, 1.0, layers.grid_sample((batch, 128, 128), 32))


def select_rows(
    kind: str, only: list[str], neighbours: bool, torch_compile: bool = False
) -> list[Row]:
    """Return the rows for a kind of device whose names contain any of `only` (all, if empty)."""
    rows = []
    for row in (
        *(_cpu_rows() if kind == "cpu" else _gpu_rows()),
        *_fused_rows(kind, torch_compile),
        *_layer_rows(kind),
    ):
        rows += [row, *row.neighbour_rows()] if neighbours else [row]
    return [row for row in rows if not only or any(part in row.workload.name for part in only)]
