"""Run ONNX's own node tests through clarray.onnx, at ONNX's own tolerances.

    python -m conformance.run_onnx [PATTERN ...] [--free-sizes] [--quick-builds] [--verbose]

A case passes, is refused with NotImplementedError, or fails. Any failure makes the exit status 1.
With --free-sizes, a case is run on inputs of several sizes, by outlines and node by node, and
passes if both give the same bits or the same kind of error.
"""

import argparse
import contextlib
import copy
import math
import re
import sys
import warnings
from collections import Counter

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case.node import collect_testcases

import clarray as xp
from tests.quick_builds import quick_builds

# The expected values of these are one draw from NumPy's generator, so only types are compared.
RANDOM = {"Bernoulli", "RandomUniformLike"}
MOST_RESIZED_ELEMENTS = 200_000


def by_onnx_runtime(case, feeds):
    return onnxruntime.InferenceSession(case.model.SerializeToString()).run(None, feeds)


def exact_inverse_dft(case, feeds):
    z = np.fft.ifft(feeds["x"].astype(float) @ [1, 1j], axis=1)
    return [np.stack((z.real, z.imag), axis=-1).astype(np.float32)]


def exact_causal_attention(case, feeds):
    q, k, v = (feeds[name].astype(float) for name in "QKV")
    weights = np.tril(np.exp(q @ k.mT / np.sqrt(q.shape[-1])))
    return [(weights / weights.sum(axis=-1, keepdims=True) @ v).astype(np.float16)]


# The expected values of these are themselves off, so others take their place.
DISPUTED = {
    # It counts what overhangs the padding, unlike PyTorch and ONNX Runtime.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": by_onnx_runtime,
    # They expect a rounding error of 2e-7, to within 1e-7, where the answer is 0.
    "test_dft_inverse": exact_inverse_dft,
    "test_dft_inverse_opset19": exact_inverse_dft,
    # Its own rounding, in each step of a float16 softmax, takes up 94% of the tolerance.
    "test_attention_4d_causal_fp16_expanded": exact_causal_attention,
}


def with_undefined_as_zero(case, feeds, expected):
    """ONNX leaves a float beyond a narrow integer's range undefined.

    Its cases expect what ml_dtypes makes of one, which is 0 in 0.7 and wraps around in 0.5.
    """
    if not re.match("test_cast(like)?_FLOAT(16)?_to_U?INT[24]", case.name):
        return expected
    x, (codes,) = next(iter(feeds.values())), expected
    limits = ml_dtypes.iinfo(codes.dtype)
    is_defined = (x > limits.min - 1) & (x < limits.max + 1)
    return [np.where(is_defined, codes, np.zeros_like(codes))]


def to_numpy(value):
    if isinstance(value, list):
        return [to_numpy(each) for each in value]
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def compare(found, expected, case, is_random):
    if expected is None or isinstance(expected, list):
        assert type(found) is type(expected), f"got {found!r}"
        for pair in zip(found or (), expected or (), strict=True):
            compare(*pair, case, is_random)
        return
    expected = np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), (
        f"got {found.dtype} {found.shape}, not {expected.dtype} {expected.shape}"
    )
    if is_random:
        return
    if "float" not in expected.dtype.name:
        np.testing.assert_array_equal(found, expected)
        return
    # ONNX's own runner allows bfloat16 two units in the last place.
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol, case.atol)


def check(case, runs=1):
    """Raise NotImplementedError if a case is refused, and something else if it fails."""
    session = xp.onnx.InferenceSession(case.model)
    names = [port.name for port in session.get_inputs()]
    for inputs, outputs in case.data_sets * runs:
        feeds = dict(zip(names, to_numpy(list(inputs)), strict=True))
        results = session.run(None, feeds)
        if case.name in DISPUTED:
            expected_outputs = DISPUTED[case.name](case, feeds)
        else:
            expected_outputs = with_undefined_as_zero(case, feeds, to_numpy(list(outputs)))
        for found, expected in zip(results, expected_outputs, strict=True):
            compare(found, expected, case, is_random(case))


def with_free_sizes(case):
    """Return a case's model, with short vectors as constants and free sizes, and its inputs."""
    model, inputs = copy.deepcopy(case.model), []
    given = [*map(np.asarray, to_numpy(list(case.data_sets[0][0])))]
    for port, x in zip([*model.graph.input], given, strict=True):
        is_short = x.ndim < 2 and x.size <= 8
        if inputs and is_short and (x.dtype == np.int64 or x.shape != inputs[0].shape[-1:]):
            model.graph.initializer.append(onnx.numpy_helper.from_array(x, port.name))
            model.graph.input.remove(port)
            continue
        inputs.append(x)
        for axis in port.type.tensor_type.shape.dim:
            axis.dim_param = "free"
    return model, inputs


def resized(inputs):
    """Yield the inputs, and then others in which all the axes of some size have another."""
    yield inputs
    generator = np.random.default_rng(0)
    for old in sorted({size for x in inputs for size in x.shape if size > 1})[:4]:
        for new in (old + 1, 2 * old + 30, old - 1):
            shapes = [[new if size == old else size for size in x.shape] for x in inputs]
            if max(map(math.prod, shapes)) <= MOST_RESIZED_ELEMENTS:
                yield [*map(np.resize, (generator.permutation(x.ravel()) for x in inputs), shapes)]


def bits_or_error(session, inputs):
    feeds = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
    try:
        return [(x.dtype, x.shape, x.tobytes()) for x in session.run(None, feeds)]
    except (ValueError, TypeError, IndexError, NotImplementedError, MemoryError) as error:
        return type(error)


def check_free_sizes(case, runs):
    if is_random(case) or not is_plain(case):
        raise NotImplementedError("random numbers and sequences have no outlines")
    model, given = with_free_sizes(case)
    outlined, plain = xp.onnx.InferenceSession(model), xp.onnx.InferenceSession(model)
    for inputs in [*resized(given)] * runs:
        with xp.fusion(False):
            expected = bits_or_error(plain, inputs)
        assert bits_or_error(outlined, inputs) == expected, [x.shape for x in inputs]


def is_random(case):
    return any(node.op_type in RANDOM for node in case.model.graph.node)


def is_plain(case):
    graph = case.model.graph
    return all(each.type.HasField("tensor_type") for each in (*graph.input, *graph.output))


def outcome(case, options):
    """Return what became of a case, and why."""
    try:
        (check_free_sizes if options.free_sizes else check)(case, options.runs)
    except NotImplementedError as error:
        return "refused", str(error).rpartition(": ")[2]
    except Exception as error:
        return "failed", f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"
    return "disputed" if case.name in DISPUTED else "random" if is_random(case) else "passed", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("patterns", nargs="*", help="run the cases whose names match one of these")
    parser.add_argument("--runs", type=int, default=1, help="from 3 on, traces are checked too")
    parser.add_argument("--free-sizes", action="store_true", help="check outlines at other sizes")
    parser.add_argument("--quick-builds", action="store_true", help="do not optimise on PoCL")
    parser.add_argument("--verbose", action="store_true", help="print every case")
    parser.add_argument(
        "--part",
        type=int,
        nargs=2,
        default=(0, 1),
        metavar=("I", "N"),
        help="run every Nth case, from the Ith",
    )
    options = parser.parse_args()
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    counts, reasons = {True: Counter(), False: Counter()}, Counter()
    with quick_builds() if options.quick_builds else contextlib.nullcontext():
        for case in cases[options.part[0] :: options.part[1]]:
            if re.search("|".join(options.patterns), case.name):
                result, why = outcome(case, options)
                counts[is_plain(case)][result] += 1
                reasons[why] += result == "refused"
                if options.verbose or result == "failed":
                    print(result, case.name, why, flush=True)
    for why, count in (+reasons).most_common():
        print(f"{count:4} refused: {why}")
    for plain, label in ((True, "plain tensors"), (False, "sequences and optional values")):
        words = ", ".join(f"{count} {result}" for result, count in counts[plain].most_common())
        print(f"onnx {onnx.__version__}, {counts[plain].total()} cases on {label}: {words}")
    return int(any(each["failed"] for each in counts.values()))


if __name__ == "__main__":
    sys.exit(main())
