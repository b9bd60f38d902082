"""examples/sklearn_pipeline.py, in a process of its own since it sets up SciPy."""

import re

from tests.processes import output_of


def test_the_device_predicts_as_numpy_does():
    kind, scores = output_of("from examples.sklearn_pipeline import main\nmain()")
    assert kind.startswith("a CLArray of 450 predictions")
    right, same = map(float, re.findall(r"[\d.]+", scores))
    assert right > 93
    assert same == 450
