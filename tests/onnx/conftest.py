import pytest

from clarray.onnx import _running


@pytest.fixture
def nodes_run(monkeypatch):
    """The operators of the nodes that are run, or traced, one by one."""
    ops, run = [], _running.Step.run
    monkeypatch.setattr(
        _running.Step, "run", lambda step, values: (ops.append(step.node.op), run(step, values))
    )
    return ops
