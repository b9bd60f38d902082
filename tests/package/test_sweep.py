"""`python -m benchmarks.sweep`."""

import itertools
import json
import math

import numpy as np
import pytest

import clarray as xp
from benchmarks import runner, shapes, sweep, timing, workloads
from benchmarks.libraries import open_peers
from benchmarks.rows import Row


@pytest.fixture
def numpy_alone(monkeypatch):
    """Small shapes, with no other peer to import or wait for."""
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    monkeypatch.setattr(runner, "open_peers", lambda device: {"NumPy": open_peers(device)["NumPy"]})
    monkeypatch.setattr(timing, "let_threads_settle", lambda: None)
    monkeypatch.setattr(sweep, "keep_freed_memory", lambda: None)
    monkeypatch.setitem(shapes.LIMITS, xp.default_device().kind, shapes.Limits(2**18, 2**27))


@pytest.mark.parametrize("limits", shapes.LIMITS.values(), ids=shapes.LIMITS)
@pytest.mark.parametrize("operation", shapes.OPERATIONS)
def test_shapes_are_seeded_varied_and_bounded(operation, limits):
    def draw(seed):
        drawn = itertools.islice(shapes.draw_shapes(operation, limits, seed, "float32"), 100)
        return [workload.shapes for _, workload in drawn]

    assert draw(0) == draw(0) != draw(1)
    assert len(set(draw(0))) > 95
    assert all(0 < math.prod(shape) <= limits.elements for each in draw(0) for shape in each)


@pytest.mark.usefixtures("numpy_alone")
def test_reports_the_mean_the_worst_and_wrong_results(tmp_path, monkeypatch, capsys):
    softmax = xp.softmax
    monkeypatch.setattr(xp, "softmax", lambda x, axis, beta: softmax(x, axis, beta=2 * beta))
    path = tmp_path / "sweep.json"
    assert sweep.main(["--only", "max", "--shapes", "2", "--json", str(path)]) == 1
    report = json.loads(path.read_text())["operations"]
    assert len(report["softmax"]["failures"]) == 2
    assert report["softmax"]["geometric mean"] is None
    times = [shape["seconds"] for shape in report["argmax"]["shapes"]]
    worse, better = (each["NumPy"] / each["clarray"] for each in times)
    assert report["argmax"]["worst"] == worse <= better
    assert report["argmax"]["geometric mean"] == pytest.approx(math.sqrt(worse * better))
    assert capsys.readouterr().out.count("Failed: softmax") == 2


@pytest.mark.usefixtures("numpy_alone")
def test_a_library_takes_all_the_rows_in_one_turn(monkeypatch):
    log = []
    monkeypatch.setattr(timing, "let_threads_settle", lambda: log.append("settle"))

    def row(number):
        def side(name):
            return lambda x: (log.append((name, number)), x + x)[1]

        peers = (workloads.Peer("NumPy", side("peer")),)
        return Row(None, 0, workloads.Workload("", ((9,),), "float32", side("ours"), peers))

    results = runner.Runner(xp.default_device(), 1).run_together([row(0), row(1)])
    assert all(each.ratio == each.seconds["NumPy"] / each.seconds["clarray"] for each in results)
    checks = [(name, number) for number in (0, 1) for name in ("ours", "peer")]
    turns = [[(name, 0), "settle", (name, 0), (name, 1)] for name in ("ours", "peer")]
    assert [each for each, _ in itertools.groupby(log)] == checks + turns[0] + turns[1]


@pytest.mark.usefixtures("numpy_alone")
def test_numpy_does_not_add_in_place():
    ones = np.ones((512, 512), np.float32)
    rivals = runner.Runner(xp.default_device(), 1)._rivals(workloads.add(ones.shape), [ones, ones])
    assert [rivals["NumPy"].call().max() for _ in range(3)] == [2, 2, 2]
