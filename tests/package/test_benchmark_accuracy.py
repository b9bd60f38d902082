"""The command that compares the errors of float32 products."""

import numpy as np

from benchmarks import accuracy
from benchmarks.libraries import Library


def test_errors_are_relative_to_the_norm_and_to_the_terms():
    exact, magnitudes = np.array([3.0, 4.0]), np.array([10.0, 100.0])
    assert accuracy.errors(np.array([3.0, 4.5]), exact, magnitudes) == ["1.0e-01", "5.0e-03"]


def test_every_kind_of_data_gets_errors_near_float32s_precision(capsys, monkeypatch):
    # PyTorch, where it is installed, takes seconds to import.
    monkeypatch.setattr(accuracy, "open_peers", lambda _: {"NumPy": Library("", np.array)})
    accuracy.main(["--sizes", "64"])
    rows = [line.split()[-4:] for line in capsys.readouterr().out.splitlines()[3:]]
    found = np.array(rows, float)
    assert found.shape == (3, 4)
    assert np.all((found > 1e-9) & (found < 1e-5))
