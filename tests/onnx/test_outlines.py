"""Sizes that a model has not met run by outlines, with the bits of running node by node."""

import gc
import weakref

import numpy as np
import pytest

import clarray as xp
from clarray._graph import trace
from clarray.onnx import _segments, _stretches
from tests.onnx.support import expected, model_of, normal
from tests.support import assert_equal

F = np.float32
# As exporters spell a transformer: shapes are taken apart, and positions and masks are ranges.
ENCODER = """(int64[batch, length] ids) => (float[batch, length, 32] y) {
    shape = Shape(ids)
    batch = Slice(shape, zero, one)
    length = Slice(shape, one, two)
    known = Slice(positions, zero, length)
    words = Gather(table, ids)
    x = Add(words, known)
    split = Concat <axis = 0> (batch, length, heads)
    q0 = MatMul(x, w)
    q1 = Reshape(q0, split)
    q = Transpose <perm = [0, 2, 1, 3]> (q1)
    k = Transpose <perm = [0, 2, 3, 1]> (q1)
    count = Squeeze(length)
    places = Range(start, count, step)
    rows = Unsqueeze(places, one)
    sees = LessOrEqual(places, rows)
    mask = Where(sees, nothing, hidden)
    scores = MatMul(q, k)
    masked = Add(scores, mask)
    weights = Softmax(masked)
    mixed = MatMul(weights, q)
    turned = Transpose <perm = [0, 2, 1, 3]> (mixed)
    whole = Shape(x)
    joined = Reshape(turned, whole)
    h = MatMul(joined, w)
    summed = Add(h, x)
    y = LayerNormalization(summed, scale)
}"""


def encoder():
    weights = {"table": normal(50, 32), "positions": normal(200, 32), "w": normal(32, 32) / 16}
    numbers = {"zero": [0], "one": [1], "two": [2], "heads": [-1, 16], "start": 0, "step": 1}
    return model_of(ENCODER, **weights, **numbers, scale=normal(32), nothing=F(0), hidden=F(-1e9))


def ids(batch, length):
    return np.random.default_rng(length).integers(0, 50, (batch, length))


def compare(proto, results, *inputs):
    feeds = {port.name: np.asarray(x) for port, x in zip(proto.graph.input, inputs, strict=True)}
    for found, wanted in zip(results.values(), expected(proto, feeds), strict=True):
        np.testing.assert_allclose(found.get(), wanted, 1e-5, 1e-5, strict=True)


def test_a_new_length_runs_no_node_and_gives_the_same_bits(device, nodes_run):
    proto = encoder()
    model, plain = xp.onnx.load(proto), xp.onnx.load(proto)
    model(ids(3, 40))
    for batch, length in (3, 41), (2, 64), (5, 33), (3, 41):
        nodes_run.clear()
        results = model(ids(batch, length))
        assert nodes_run == []
        compare(proto, results, ids(batch, length))
        with xp.fusion(False):
            assert_equal(results["y"], plain(ids(batch, length))["y"].get())


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_no_length_makes_a_build_on_a_cpu(device):
    proto = encoder()
    # More cores share out long sequences in other ways.
    with xp.use_device(device._posing_as(device._traits._replace(compute_units=2))):
        model = xp.onnx.load(proto)
    model(ids(3, 40))["y"].get()
    builds = xp.cache_info().builds
    for length in (2, 7, 16, 17, 32, 200):
        compare(proto, model(ids(3, length)), ids(3, length))
    assert xp.cache_info().builds == builds


def test_bad_input_gets_its_error_and_spoils_no_later_run(nodes_run):
    proto = encoder()
    model = xp.onnx.load(proto)
    for length in (201, 41, 202):
        if length > 200:
            with pytest.raises(ValueError, match=rf"the Add node.* \[3, {length}, 32\]"):
                model(ids(3, length))
        else:
            model(ids(3, length))
    with pytest.raises(IndexError, match=r"index \d\d is out of range .* size 50"):
        model(ids(3, 42) + 50)["y"].get()
    nodes_run.clear()
    compare(proto, model(ids(3, 43)), ids(3, 43))
    assert nodes_run == []


def test_bad_input_is_not_traced_again_and_again(nodes_run):
    model = xp.onnx.load(model_of("(float[n] a, float[m] b) => (float[n] y) { y = Add(a, b) }"))
    for length in range(3, 5 + _stretches._FIRST_OUTLINES):
        nodes_run.clear()
        with pytest.raises(ValueError, match="the Add node"):
            model(normal(length), normal(2))
    assert nodes_run == ["Add"]


def test_a_shape_is_traced_when_it_comes_in_a_row_or_often(nodes_run):
    model = xp.onnx.load(model_of("(float[n] x) => (float[n] y) { y = Add(x, x) }"))

    def is_traced(length):
        nodes_run.clear()
        assert_equal(model(normal(length))["y"], 2 * normal(length))
        return bool(nodes_run)

    assert [*map(is_traced, (9, 5, 5, 5, 5))] == [True, False, False, True, False]
    turns = _segments._OUTLINED_RUNS_BEFORE_TRACE
    assert [*map(is_traced, (6, 7) * (turns + 2))] == [False] * 2 * turns + [
        True,
        True,
        False,
        False,
    ]


def test_values_of_the_host_follow_the_sizes_and_can_be_results():
    graph = """(float[n, m] x) => (float[n, m] y, int64[1] half, float[?] turns) {
        shape = Shape(x)
        size = ReduceProd(shape)
        half = Div(size, two)
        count = Squeeze(size)
        places = Range(zero, count, one)
        turns = Cast <to = 1> (places)
        grid = Reshape(turns, shape)
        divisor = Cast <to = 1> (size)
        shifted = Add(x, grid)
        y = Div(shifted, divisor)
    }"""
    proto = model_of(graph, zero=0, one=1, two=[2])
    model = xp.onnx.load(proto)
    # Equal sizes part, and the range grows too large for the host.
    for shape in (4, 4), (6, 6), (3, 5), (2, 9), (40, 30), (50, 31), (1, 3), (0, 3), (7, 3):
        compare(proto, model(normal(*shape)), normal(*shape))


@pytest.mark.parametrize(
    "nodes",
    [
        "f = CastLike(n, x) sine = Sin(f) y = Mul(x, sine)",
        "y = Pow(x, n)",
        "last = Sub(n, one) row = Gather(x, last) y = Expand(row, shape)",
        "end = Add(shape, most) y = Slice(x, zeros, end)",
        """is_long = GreaterOrEqual(n, four)
        z = If(is_long) <then_branch = a () => (float[n, m] u) { u = Add(x, x) },
                         else_branch = b () => (float[n, m] v) { v = Identity(x) }>
        flag = Unsqueeze(is_long, zeros)
        y = Where(flag, z, x)
        marked = Identity(flag)""",
    ],
    ids=["cast like", "exponent", "index", "overflow", "bool"],
)
def test_values_that_follow_from_sizes_are_used_as_known_ones_are(nodes):
    outputs = "float[?, ?] y, bool[1, 1] marked" if "marked" in nodes else "float[?, ?] y"
    first = "shape = Shape(x) n = Gather(shape, zero)"
    graph = f"(float[n, m] x) => ({outputs}) {{ {first} {nodes} }}"
    zeros = [0, 1] if "marked" in nodes else [0, 0]
    proto = model_of(graph, zero=0, one=1, four=4, zeros=zeros, most=[2**63 - 5, 0])
    model, plain = xp.onnx.load(proto), xp.onnx.load(proto)
    for rows in (9, 3, 2, 4, 5):
        results = model(x := normal(rows, 50))
        with xp.fusion(False):
            for name, wanted in plain(x).items():
                assert_equal(results[name], wanted.get())


def test_an_index_that_follows_from_a_size_is_checked_at_the_call():
    graph = "(float[n] x, float[m] at) => (float y) { m = Size(at) y = Gather(x, m) }"
    model = xp.onnx.load(model_of(graph))
    assert model(normal(9), normal(4))["y"].item() == normal(9)[4]
    with pytest.raises(IndexError, match=r"the Gather node.* index 8"):
        model(normal(7), normal(8))


def test_a_trace_may_have_the_very_operations_of_an_outline():
    graph = """(float[n, 64] x) => (float[64] y) {
        a = Gather(x, last)
        b = Gather(x, first)
        y = Add(a, b)
    }"""
    model = xp.onnx.load(model_of(graph, last=-1, first=0))
    for rows in (5, 6, 6, 6, 6, 1, 9):
        x = normal(rows, 64)
        assert_equal(model(x)["y"], x[-1] + x[0])


@pytest.mark.parametrize("last", ["Identity(b)", "Resize(b, , scales)"])
def test_no_input_is_kept_and_no_weight_outlives_its_model(last):
    graph = f"""(float[n, 2000] x) => (float[?, 2000] y) {{
        size = Size(x)
        f = Cast <to = 1> (size)
        a = Add(x, w)
        b = Add(a, f)
        y = {last}
    }}"""
    model = xp.onnx.load(model_of(graph, w=normal(2000), scales=F([2, 1])))
    x, weights = xp.asarray(normal(5, 2000)), model._program.constants.values()
    (w,) = (weakref.ref(each._memory) for each in weights if isinstance(each, xp.CLArray))
    model(x)["y"].get()
    x = weakref.ref(x._memory)
    gc.collect()
    assert x() is None
    del model, weights
    gc.collect()
    assert w() is None


def test_a_loop_that_is_too_long_for_an_outline_runs_node_by_node(monkeypatch):
    graph = """(float[n] x) => (float[n] y) {
        y = Loop(trips, , x) <body = turn (int64 i, bool c, float[n] a) => (bool d, float[n] b) {
            d = Identity(c)
            b = Add(a, a)
        }>
    }"""
    monkeypatch.setattr(trace, "MOST_NODES", 8)
    assert_equal(xp.onnx.load(model_of(graph, trips=10))(normal(5))["y"], 1024 * normal(5))


@pytest.mark.parametrize(
    ("middle", "alone"),
    [
        ("b = Resize(a, , scales)", ["Resize"]),
        ("keep = Greater(a, w) flat = Reshape(keep, line) b = Compress(a, flat)", ["Compress"]),
    ],
)
def test_outlines_lie_on_both_sides_of_a_node_that_none_can_hold(nodes_run, middle, alone):
    graph = f"(float[1, 1, n] x) => (float y) {{ a = Add(x, x) {middle} y = Add(b, b) }}"
    proto = model_of(graph, scales=F([1, 1, 2]), w=F(0), line=[-1])
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    model = xp.onnx.load(proto)
    for length in (50, 61, 77):
        nodes_run.clear()
        compare(proto, model(normal(1, 1, length)), normal(1, 1, length))
    assert nodes_run == alone


def test_inputs_may_be_any_views():
    proto = model_of("(float[n, m] a, float[n, m] b) => (float[n, m] y) { y = Add(a, b) }")
    model, whole = xp.onnx.load(proto), xp.asarray(normal(40, 40))
    for n in (5, 8, 9):
        for a, b in (
            (whole[:n, :3], whole[n : 2 * n, n : n + 3]),
            (whole[:n, :3], whole[:n, :3]),
            (whole[:3, :n].T, whole[n:0:-1, 1:7:2]),
            (xp.broadcast_to(whole[0, :3], (n, 3)), whole[:n, :3].copy()),
        ):
            compare(proto, model(a, b), a, b)


def test_only_what_is_derived_from_weights_is_kept():
    graph = """(float[n, 4, m] x, float[4, 4, 3] given) => (float[n, 4, ?] y) {
        a = ConvTranspose <strides = [2]> (x, w)
        b = ConvTranspose <strides = [2]> (x, given)
        y = Add(a, b)
    }"""
    proto = model_of(graph, w=normal(4, 4, 3))
    model, given = xp.onnx.load(proto), xp.asarray(normal(4, 4, 3))
    for length in (20, 21, 22, 23):
        given += 1
        compare(proto, model(normal(2, 4, length), given), normal(2, 4, length), given)
