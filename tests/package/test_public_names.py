"""What is public is kept for good, so nothing else may look public, and nothing may go."""

import inspect
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import clarray as xp


def public(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


def modules_in(package):
    for name in sorted(public(package)):
        member = getattr(package, name)
        if isinstance(member, ModuleType) and member.__name__.startswith("clarray."):
            yield member
            yield from modules_in(member)


def test_the_package_shows_its_names_and_its_sub_namespaces():
    spaces = {"emath", "lib", "nn", "onnx", "polynomial", "random", "special", "testing"}
    unlisted = {"bfloat16", "compile", *spaces}
    # clarray.dask needs Dask, so it is there only once a program has imported it.
    assert public(xp) - set(xp.__all__) - {"dask"} == unlisted


@pytest.mark.parametrize("module", list(modules_in(xp)), ids=lambda module: module.__name__)
def test_a_sub_namespace_shows_only_its_names(module):
    assert dir(module) == sorted(module.__all__)
    assert all(hasattr(module, name) for name in module.__all__)
    with pytest.raises(AttributeError, match=r"has no attribute 'nothing'$"):
        _ = module.nothing


def test_a_name_that_only_numpy_has_is_pointed_to():
    with pytest.raises(AttributeError, match=r"use numpy\.random\.MT19937 on the host"):
        _ = xp.random.MT19937


def test_the_import_leaves_out_what_few_programs_need():
    code = (
        "import sys, numpy, pyopencl; before = set(sys.modules); import clarray; "
        "print(*set(sys.modules) - before)"
    )
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], cwd=Path(__file__).parents[2], text=True
    ).split()
    later = (
        "clarray._api.numpy_names",
        "clarray._api.core.operands",
        "clarray._ops.linalg.lapack",
        "clarray._api.compile",
        "clarray._graph.inlining",
        "concurrent",
        "ml_dtypes",
        "clarray.onnx",
        "onnx",
    )
    assert "clarray._array" in loaded
    assert [name for name in loaded if name.startswith(later)] == []


def test_every_call_that_was_once_valid_still_binds():
    """Each line is a name and its parameters: "/" marks a position alone, "=" a keyword alone."""
    for line in (
        (Path(__file__).parents[1] / "data" / "signatures.txt").read_text("utf-8").splitlines()
    ):
        path, *parameters = line.split()
        member = xp
        for name in path.split("."):
            member = getattr(member, name)
        if not parameters:
            continue
        signature = inspect.signature(member)
        positions = [each for each in parameters if not each.endswith("=")]
        keywords = {each[:-1]: None for each in parameters if each.endswith("=")}
        bound = signature.bind(*positions, **keywords).arguments
        for each in positions:
            assert each == "/" or bound.get(each) == each, f"{path} has moved {each}"
            assert each == "/" or signature.parameters[each].kind.name == "POSITIONAL_OR_KEYWORD"
