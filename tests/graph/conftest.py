"""Fixtures for the tests of the graph."""

import pytest

import clarray as xp


@pytest.fixture(autouse=True)
def _unshared_queue(monkeypatch):
    """Undo an earlier test's `to_pyopencl`, after which nothing is fused."""
    monkeypatch.setattr(xp.default_device()._queue, "is_shared", False)
