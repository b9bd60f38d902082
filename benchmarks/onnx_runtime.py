"""ONNX Runtime's quantized operators, as peers of the workloads in QASYMM8 on a CPU."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks import quantized
from benchmarks.libraries import ONNX_RUNTIME, count_threads
from benchmarks.workloads import Peer, Shape, Workload

_OPSET, _FILE_VERSION = 13, 8


def matmul(m: int, k: int, n: int) -> Workload:
    return _against("QLinearMatMul", quantized.matmul(m, k, n), k)


def conv3d(volume: Shape, c_in: int, c_out: int) -> Workload:
    return _against("QLinearConv", quantized.conv3d(volume, c_in, c_out), 27 * c_in)


def _against(operator: str, workload: Workload, depth: int) -> Workload:
    """Signed weights are its quicker kind. Without VNNI their products can saturate; ours never."""
    peers = tuple(
        Peer(ONNX_RUNTIME, _run, f"{kind} weights", partial(_prepare, operator, kind, depth))
        for kind in ("int8", "uint8")
    )
    return replace(workload, name=f"{workload.name} as {operator}", peers=peers)


def _run(session: Any, codes: np.ndarray) -> np.ndarray:
    return session.run(None, {"x": codes})[0]


def _prepare(operator: str, kind: str, depth: int, x: np.ndarray, w: np.ndarray) -> tuple[Any, Any]:
    """The weights are constants, which it packs once. An image keeps its channels last."""
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    operand, result = quantized.OPERAND, quantized.dtype_of_sums(depth)
    w_zero = np.dtype(kind).type(0 if kind == "int8" else operand.zero_point)
    convolves = operator == "QLinearConv"
    w = w.transpose(4, 3, 0, 1, 2) if convolves else w
    constants = {
        "x_scale": np.float32(operand.scale),
        "x_zero": np.uint8(operand.zero_point),
        "w": (w / operand.scale + w_zero).astype(kind),
        "w_scale": np.float32(operand.scale),
        "w_zero": w_zero,
        "y_scale": np.float32(result.scale),
        "y_zero": np.uint8(result.zero_point),
    }
    nodes = [helper.make_node(operator, ["x", *constants], ["y"])]
    if convolves:
        # Its optimiser cancels these transposes against those that its own kernel needs.
        nodes = [
            helper.make_node("Transpose", ["x"], ["image"], perm=(0, 4, 1, 2, 3)),
            helper.make_node(operator, ["image", *constants], ["sums"], pads=[1] * 6),
            helper.make_node("Transpose", ["sums"], ["y"], perm=(0, 2, 3, 4, 1)),
        ]
    graph = helper.make_graph(
        nodes,
        operator,
        [helper.make_tensor_value_info("x", TensorProto.UINT8, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.UINT8, None)],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_FILE_VERSION)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = count_threads()
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers)
    return session, (x / operand.scale + operand.zero_point).astype(np.uint8)
