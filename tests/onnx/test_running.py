"""Traces, waits, subgraphs and functions, and the command."""

import numpy as np
import onnx
import pytest

import clarray as xp
from clarray.__main__ import main
from clarray.onnx._command import difference
from tests.onnx.support import check, expected, model_of, normal
from tools import onnx_table

FLATTENS = """(float[n, m] x) => (float[?, ?] y) {
    shape = Shape(x)
    size = ReduceProd(shape)
    first = Constant <value_ints = [1]> ()
    flat = Concat <axis = 0> (first, size)
    row = Reshape(x, flat)
    y = Add(row, row)
}"""


def test_shapes_that_recur_are_replayed_with_no_node_run(nodes_run):
    model = xp.onnx.load(model_of(FLATTENS))
    for shape in ((2, 3), (4, 1), (2, 3)):
        for seed in range(4):
            nodes_run.clear()
            x = normal(*shape, seed=seed)
            np.testing.assert_array_equal(model(x=x)["y"].get(), 2 * x.reshape(1, -1))
        assert nodes_run == []


def test_shape_arithmetic_launches_nothing(unfused):
    model, x = xp.onnx.load(model_of(FLATTENS)), xp.asarray(normal(2, 3))
    with xp.profile() as launched:
        model(x)
    assert [kernel.name for kernel in launched.kernels] == ["add", "copy"]


@pytest.mark.parametrize(("order", "ops"), [("a, b", ["Reshape"]), ("b, a", None)])
def test_sizes_that_a_reshape_keeps_are_not_looked_up(order, ops):
    graph = f"""(float[n, m, 4] x) => (float[?, ?, 2, 2] y) {{
        shape = Shape(x)
        n = Gather(shape, zero)
        m = Gather(shape, one)
        a = Unsqueeze(n, front)
        b = Unsqueeze(m, front)
        sizes = Concat <axis = 0> ({order}, rest)
        y = Reshape(x, sizes)
    }}"""
    model = model_of(graph, zero=0, one=1, front=[0], rest=[-1, 2])
    found = check(model, x=normal(3, 5, 4))
    assert found == ops if ops else "Shape" in found


def test_traces_lie_on_both_sides_of_nodes_that_wait(nodes_run):
    proto = model_of("""(float[4] x, int64[1] k) => (float[?] y, int64[1] size) {
        doubled = Add(x, x)
        one = Constant <value_ints = [1]> ()
        end = Add(k, one)
        part = Slice(doubled, one, end)
        y = Add(part, part)
        size = Shape(y)
    }""")
    session = xp.onnx.InferenceSession(proto)
    for seed, k in enumerate([2] * 4 + [3] * 4 + [2]):
        nodes_run.clear()
        feeds = {"x": normal(4, seed=seed), "k": np.array([k])}
        np.testing.assert_equal(session.run(None, feeds), expected(proto, feeds))
    assert nodes_run == ["Slice"]


def test_results_are_the_callers_own():
    graph = "(float[2000] x) => (float[2000] a, float[2000] b) { a = Identity(x) b = Identity(w) }"
    model, x = xp.onnx.load(model_of(graph, w=np.ones(2000, np.float32))), xp.ones(2000, xp.float32)
    for _ in range(4):
        for result in model(x).values():
            assert (result.get() == 1).all()
            result[...] = 0


def test_functions_branches_loops_and_nodes_out_of_order():
    model = model_of("""(float[2] x, bool c, int64 n) => (float[2] y, float[?, 2] steps) {
        y, steps = Loop(n, , start) <body = b (int64 i, bool go, float[2] v)
                => (bool on, float[2] u, float[2] s) {
            on = Identity(go)
            u = own.Shifted <by = 3.0> (v)
            s = Add(u, x)
        }>
        start = If(c) <then_branch = t () => (float[2] r) { r = Add(x, x) },
                       else_branch = e () => (float[2] r) { r = own.Shifted <by = 1.0> (x) }>
    }
    <domain: "own", opset_import: ["" : 18]>
    Shifted <by> (a) => (b) { k = Constant <value_float: float = @by> () b = Add(a, k) }""")
    loaded = xp.onnx.load(model)
    for c, n, start in [(True, 2, [2, 4])] * 3 + [(False, 3, [2, 3]), (True, 0, [2, 4])]:
        y, steps = loaded([1, 2], c, n).values()
        assert y.tolist() == [start[0] + 3 * n, start[1] + 3 * n]
        assert steps.tolist() == [[start[0] + 3 * i + 4, start[1] + 3 * i + 5] for i in range(n)]


def test_repeats_are_dropped_and_a_branch_that_is_not_taken_may_be_invalid():
    graph = """(float[2] x, bool c) => (float[2] y) {
        a = Add(x, w)
        b = Add(x, w)
        same = Identity(b)
        y = If(c) <then_branch = t () => (float[2] r) { r = Add(a, same) },
                   else_branch = e () => (float[2] r) { r = Transpose <perm = [3]> (w) }>
    }"""
    model = xp.onnx.load(model_of(graph, w=np.ones(2, np.float32)))
    assert model([1, 2], True)["y"].tolist() == [4, 6]
    assert [step.node.op for step in model._program._steps] == ["Add", "If", "clarray.Output"]
    with pytest.raises(ValueError, match="the Transpose node"):
        model([1, 2], False)


def test_random_numbers_are_new_at_each_call_and_follow_the_seed():
    proto = model_of(
        "() => (float[4000] y) "
        "{ y = RandomNormal <shape = [4000], mean = 3.0, scale = 2.0, seed = 1.0> () }"
    )
    first, second = xp.onnx.load(proto), xp.onnx.load(proto)
    draws = np.array([first()["y"].get() for _ in range(4)])
    assert len({each.tobytes() for each in draws}) == 4
    np.testing.assert_array_equal(second()["y"].get(), draws[0])
    np.testing.assert_allclose([draws.mean(), draws.std()], [3, 2], atol=0.06)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrences_in_both_directions_over_ragged_batches(op, gates):
    graph = f"""(float[4, 2, 3] x, int32[2] n) => (float[4, 2, 2, 5] y, float[2, 2, 5] h) {{
        y, h = {op} <hidden_size = 5, direction = "bidirectional", clip = 2.0> (x, w, r, b, n)
    }}"""
    weights = {
        "w": normal(2, 5 * gates, 3),
        "r": normal(2, 5 * gates, 5),
        "b": normal(2, 10 * gates),
    }
    check(model_of(graph, **weights), x=normal(4, 2, 3), n=np.array([4, 2], np.int32))


def test_the_command_describes_runs_and_compares(tmp_path, capsys, monkeypatch):
    onnx.save(model_of(FLATTENS), path := str(tmp_path / "model.onnx"))
    assert main(["onnx", path, "--size", "m=3", "--size", "n=2", "--repeats", "1"]) == 0
    output = capsys.readouterr().out
    for line in ("'x': float32 [n, m]", "'x': float32 [2, 3]", "clarray: ", "'y': 0.0e+00  ok"):
        assert line in output
    monkeypatch.setattr(xp, "add", xp.subtract)
    assert main(["onnx", path, "--input", "x=1,2", "--repeats", "1"]) == 1
    assert "DIFFERS" in capsys.readouterr().out


def test_the_command_reports_what_is_wrong(tmp_path, capsys):
    path = str(tmp_path / "model.onnx")
    assert main(["onnx", path]) == 1
    assert "No such file" in capsys.readouterr().err
    onnx.save(model_of(FLATTENS), path)
    assert main(["onnx", path, "--size", "k=3"]) == 1
    assert capsys.readouterr().err == "error: --size: the model has no 'k', only ['m', 'n']\n"
    onnx.save(model_of("(float x) => (float y) { y = own.Mystery(x) }"), path)
    assert main(["onnx", path]) == 1
    assert capsys.readouterr().out.endswith("Not supported:\n  own.Mystery\n")


def test_the_manual_has_todays_table_of_operators():
    text = onnx_table.PAGE.read_text("utf-8")
    ours = [line for line in onnx_table.table().splitlines() if "not supported" not in line]
    assert [line for line in ours if line not in text] == []


def test_a_nan_on_one_side_is_a_difference():
    ones, nans = np.ones(2), np.array([1, np.nan])
    assert difference([ones, nans], [ones, ones]) == difference(ones, nans) == np.inf
    assert difference([nans, 3 * ones], [nans, 4 * ones]) == 0.25
