"""Pickles of everything but arrays: those of release 0.1.0 load, and new ones name no layout."""

import io
import operator
import pickle
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import clarray as xp

# It holds the public callables by "module:name", and an object of each kind by a label.
OBJECTS = Path(__file__).parents[1] / "data" / "saved" / "objects-1.pickle"


@pytest.fixture(scope="module")
def old():
    return pickle.loads(OBJECTS.read_bytes())


def modules_named(value):
    found = set()

    class Watching(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Watching(io.BytesIO(pickle.dumps(value))).load()
    return found


def test_functions_and_classes_load_as_themselves(old):
    assert len(old[0]) == 603
    for path, loaded in old[0].items():
        # In that release `asanyarray` was another name for `asarray`.
        module, name = path.replace("asanyarray", "asarray").split(":")
        current = operator.attrgetter(name)(import_module(module))
        if hasattr(current, "__self__"):  # `random.normal` and the like carry their generator.
            assert loaded.__func__ is current.__func__, path
        else:
            assert loaded is current, path


def test_objects_load_with_their_values(old):
    kept = old[1]
    assert kept["finfo"] == xp.finfo(xp.float32)
    assert kept["iinfo"] == xp.iinfo(xp.int8)
    assert kept["qinfo"] == xp.finfo(xp.qs8(3))
    assert kept["dtype"] == xp.qasymm8(0.5, 1)
    assert kept["info"].capabilities()["boolean indexing"]
    assert kept["flags"].c_contiguous
    assert len(kept["flat"]) == 4
    assert kept["method"]() == 6
    assert kept["fold"] == xp.add.reduce
    assert kept["poly1d"].coeffs.tolist() == [1, 2]
    assert kept["vectorize"]([-2]).tolist() == [2]
    assert kept["generator"].integers(100, size=3).tolist() == [48, 66, 42]
    assert kept["random_state"].randint(100, size=3).tolist() == [48, 66, 42]
    assert [record.name for record in kept["profile"].kernels] == ["add"]
    assert kept["svd"].S.tolist() == pytest.approx([3, 1])
    assert kept["eigh"].eigenvalues.tolist() == pytest.approx([1, 3])
    assert kept["slogdet"].sign == 1
    assert kept["unique_all"].counts.tolist() == [1, 2]
    assert kept["r_"][1:3].tolist() == kept["mgrid"][1:3].tolist() == [1, 2]


def test_they_load_in_a_process_that_has_not_imported_clarray():
    code = f"import pickle; print(len(pickle.load(open({str(OBJECTS)!r}, 'rb'))))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=OBJECTS.parents[3])
    assert printed.strip() == b"2"


def test_new_pickles_name_no_module_that_may_move(old):
    functions = [getattr(xp, name) for name in xp.__all__]
    objects = [value for label, value in old[1].items() if label != "ufunc_classes"]
    named = modules_named([*filter(callable, functions), *objects])
    assert {name for name in named if name.startswith("clarray._")} == {"clarray._pickles"}
