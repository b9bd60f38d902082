"""Small models in ONNX's text form, and ONNX Runtime as the source of expected values."""

import numpy as np
import onnx.parser
import onnxruntime

import clarray as xp


def model_of(graph, opset=18, **constants):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "com.microsoft" : 1, "own" : 1]>'
    model = onnx.parser.parse_model(f"{header} model {graph}")
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
    return model


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def codes(dtype, *shape):
    """Signed codes have 7 bits, with which ONNX Runtime's sums are exact on any CPU."""
    low, high = (0, 256) if dtype == np.uint8 else (-64, 64)
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def expected(model, feeds):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def check(model, atol=1e-5, runs=1, **feeds):
    """Compare with ONNX Runtime, and return the operators that ran. The third run is a trace."""
    session, theirs = xp.onnx.InferenceSession(model), expected(model, feeds)
    for _ in range(runs):
        for found, wanted in zip(session.run(None, feeds), theirs, strict=True):
            np.testing.assert_allclose(found, wanted, 1e-5, atol, strict=True)
    ops = [step.node.op.rpartition(".")[2] for step in session._model._program._steps]
    return [op for op in ops if op != "Output"]
