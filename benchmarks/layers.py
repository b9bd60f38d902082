"""The workloads of `clarray.nn`, beside PyTorch's native layers. Their names start with "nn"."""

import importlib
import math
from functools import partial
from typing import Any

import clarray as xp
from benchmarks.workloads import Function, Peer, Shape, Workload, _size


def attention(shape: Shape, causal: bool = False, dtype: str = "float32") -> Workload:
    """`shape` is (batch, heads, length, width)."""
    theirs = partial(_native, "scaled_dot_product_attention", is_causal=causal)
    return Workload(
        f"nn attention {_size(shape)} {dtype}{' causal' * causal}",
        (shape,) * 3,
        dtype,
        partial(xp.nn.attention, causal=causal),
        (Peer("PyTorch", theirs),),
        flops=(2 if causal else 4) * math.prod(shape) * shape[2],
    )


def one_token(cache: Shape, members: int, dtype: str) -> Workload:
    """Each head of a `cache` (batch, heads, length, width) serves `members` heads of queries."""
    batch, heads, _, width = cache
    theirs = partial(_native, "scaled_dot_product_attention")

    def as_rows(q: Any, k: Any, v: Any) -> Any:
        return theirs(q.reshape(batch, heads, members, width), k, v).reshape(q.shape)

    return Workload(
        f"nn attention of one token, {heads * members} heads, cache {_size(cache)} {dtype}",
        ((batch, heads * members, 1, width), cache, cache),
        dtype,
        xp.nn.attention,
        (Peer("PyTorch", partial(theirs, enable_gqa=True)), Peer("PyTorch", as_rows, "as rows")),
    )


def layer_norm(shape: Shape) -> Workload:
    return _norm("layer_norm", shape, 2, 1e-5)


def rms_norm(shape: Shape) -> Workload:
    return _norm("rms_norm", shape, 1, 1e-6)


def _norm(name: str, shape: Shape, vectors: int, eps: float) -> Workload:
    return Workload(
        f"nn {name} {_size(shape)} float32",
        (shape, *(shape[-1:],) * vectors),
        "float32",
        getattr(xp.nn, name),
        (Peer("PyTorch", lambda x, *rest: _native(name, x, shape[-1:], *rest, eps=eps)),),
    )


def top_k(shape: Shape, k: int) -> Workload:
    """Both sides find the indices too. Only the values are checked, since ties are left open."""
    return Workload(
        f"nn top_k {k} of {_size(shape)} float32",
        (shape,),
        "float32",
        lambda x: xp.nn.top_k(x, k)[0],
        (Peer("PyTorch", lambda x: x.topk(k).values),),
    )


def group_norm(pixels: Shape, channels: int, groups: int) -> Workload:
    return Workload(
        f"nn group_norm {_size(pixels)}, {channels} channels in {groups} groups, float32",
        ((*pixels, channels), (channels,), (channels,)),
        "float32",
        lambda x, *affine: xp.nn.group_norm(x, groups, *affine),
        _in_both_layouts(lambda x, *affine: _native("group_norm", x, groups, *affine)),
    )


def resize(pixels: Shape, channels: int, mode: str) -> Workload:
    """Double the sides of images; `pixels` is (batch, height, width)."""
    size = tuple(2 * side for side in pixels[1:])
    named = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}[mode]
    return Workload(
        f"nn resize {mode} {_size(pixels)}, {channels} channels, to twice the sides, float32",
        ((*pixels, channels),),
        "float32",
        lambda x: xp.nn.resize(x, size, mode=mode),
        _in_both_layouts(partial(_native, "interpolate", size=size, mode=named)),
    )


def conv_transpose(pixels: Shape, c_in: int, c_out: int, kernel: int) -> Workload:
    """Double the sides of images or volumes, with an even `kernel`."""
    rank = len(pixels) - 1
    name, options = f"conv_transpose{rank}d", {"stride": 2, "padding": kernel // 2 - 1}
    return Workload(
        f"nn {name} {_size(pixels)}, {c_in} to {c_out} channels, window {kernel}, float32",
        ((*pixels, c_in), (*(kernel,) * rank, c_in, c_out)),
        "float32",
        lambda x, w: getattr(xp.nn, name)(x, w, **options),
        _in_both_layouts(partial(_native, name, **options)),
        flops=2 * math.prod(pixels) * kernel**rank * c_in * c_out,
    )


def grid_sample(pixels: Shape, channels: int) -> Workload:
    """Read images at as many scattered points as they have pixels."""
    theirs = partial(_native, "grid_sample", align_corners=False)
    return Workload(
        f"nn grid_sample {_size(pixels)}, {channels} channels, float32",
        ((*pixels, channels), (*pixels, 2)),
        "float32",
        xp.nn.grid_sample,
        (Peer("PyTorch", lambda x, grid: theirs(x.movedim(-1, 1), grid).movedim(1, -1)),),
    )


def _native(name: str, *arguments: Any, **options: Any) -> Any:
    return getattr(importlib.import_module("torch.nn.functional"), name)(*arguments, **options)


def _in_both_layouts(function: Function) -> tuple[Peer, ...]:
    """Return peers that take our shapes, and have channels first or last in memory."""

    def prepare(channels_last: bool, x: Any, *others: Any) -> list[Any]:
        turned = (w.movedim((-2, -1), (0, 1)) if w.ndim > 1 else w for w in others)
        arrays = [x.movedim(-1, 1), *turned]
        if not channels_last:
            return [each.contiguous() for each in arrays]
        return [x.movedim(1, -1).contiguous().movedim(-1, 1) if x.ndim > 1 else x for x in arrays]

    def call(*arrays: Any) -> Any:
        return function(*arrays).movedim(1, -1)

    return (
        Peer("PyTorch", call, "channels first", partial(prepare, False)),
        Peer("PyTorch", call, "channels last", partial(prepare, True)),
    )
