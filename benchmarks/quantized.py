"""The workloads in QASYMM8: each is a float32 one on inputs that its dtype holds exactly."""

from dataclasses import replace
from functools import partial
from typing import Any

import clarray as xp
from benchmarks import workloads
from benchmarks.workloads import Function, Peer, Shape, Workload

# Four standard deviations of the inputs either way.
OPERAND = xp.qasymm8(1 / 32, 128)


def softmax(shape: Shape, axis: int) -> Workload:
    exact = workloads.softmax(shape, axis)
    return _quantized(exact, exact.ours, None)


def matmul(m: int, k: int, n: int, against_torch: bool = False) -> Workload:
    """PyTorch multiplies int8 into int32 and does not requantize. It needs multiples of 8."""

    def with_torch(a: Any, b: Any) -> Any:
        import torch

        return torch._int_mm(a, b)

    def to_int8(by_columns: bool, *matrices: Any) -> list[Any]:
        a, b = ((x / OPERAND.scale).char() for x in matrices)
        return [a, b.T.contiguous().T if by_columns else b]

    peers = (
        Peer("PyTorch", with_torch, "_int_mm by rows", partial(to_int8, False)),
        Peer("PyTorch", with_torch, "_int_mm by columns", partial(to_int8, True)),
    )
    ours = partial(xp.matmul, out_dtype=dtype_of_sums(k))
    return _quantized(workloads.matmul(m, k, n), ours, peers if against_torch else None)


def conv3d(volume: Shape, c_in: int, c_out: int, against_torch: bool = False) -> Workload:
    """PyTorch has no 8-bit convolution on a GPU, so it runs in float16."""

    def in_float16(peer: Peer) -> Peer:
        def prepare(x: Any, w: Any) -> Any:
            return peer.prepare(x.half(), w.half())

        return replace(peer, variant=f"float16 {peer.variant}", prepare=prepare)

    exact = workloads.conv3d(volume, c_in, c_out)
    peers = tuple(in_float16(peer) for peer in exact.peers if peer.library == "PyTorch")
    ours = partial(xp.conv3d, padding=1, out_dtype=dtype_of_sums(27 * c_in))
    return _quantized(exact, ours, peers if against_torch else None)


def dtype_of_sums(depth: int) -> Any:
    """Span eight standard deviations either way, so that no sum saturates."""
    return xp.qasymm8(depth**0.5 / 16, 128)


def _quantized(exact: Workload, ours: Function, peers: tuple[Peer, ...] | None) -> Workload:
    """Without `peers`, the quickest float32 is the peer: PyTorch's, NumPy's or our own."""
    own = Peer("clarray", exact.ours, "float32")
    peers = peers or tuple(replace(p, variant=f"float32 {p.variant}") for p in exact.peers)
    name = exact.name.replace("float32", "QASYMM8")
    return replace(exact, name=name, ours=ours, peers=(*peers, own), quantized=OPERAND, exact=exact)
