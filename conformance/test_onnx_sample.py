"""A sample of ONNX's node cases, through clarray.onnx. run_onnx.py runs them all."""

import importlib

import pytest
from onnx.backend.test.case import node as node_cases

from conformance import run_onnx

# By the module that makes them. Importing all the modules would take ten seconds.
SAMPLE = {
    "attention": ["4d_causal_fp16", "4d_softcap"],
    "cast": ["FLOAT_to_FLOAT8E4M3FN", "FLOAT_to_INT4"],
    "convtranspose": ["group_2", "output_shape"],
    "cumsum": ["1d_int32_exclusive"],
    "dequantizelinear": ["blocked"],
    "gathernd": ["example_int32_batch_dim1"],
    "gemm": ["all_attributes"],
    "gridsample": ["reflection_padding"],
    "maxpool": ["with_argmax_2d_precomputed_strides"],
    "resize": ["downsample_scales_cubic_antialias", "upsample_scales_nearest"],
    "scan": ["9_sum"],
    "slice": ["neg_steps"],
    "split": ["1d_uneven_split_opset18"],
}


@pytest.mark.parametrize(
    ("module", "ending"), [(module, each) for module, names in SAMPLE.items() for each in names]
)
def test_a_case(module, ending):
    importlib.import_module(f"{node_cases.__name__}.{module}")
    names = f"test_{module}_{ending}", f"test_{module}{ending}"
    run_onnx.check(next(case for case in node_cases._NodeTestCases if case.name in names))
