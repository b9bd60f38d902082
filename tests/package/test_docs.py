"""The manual's examples give what it says, and it leaves out no page or public name."""

import os
import re
from pathlib import Path

import pytest

import clarray as xp
from tests.doctests import assert_examples_hold
from tools import api_reference

ROOT = Path(__file__).parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if ">>>" in page.read_text("utf-8")
    # conformance/test_array_api_mode.py runs this page in a process that has the variable.
    and (page.name != "ecosystem.md" or "SCIPY_ARRAY_API" in os.environ)
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A blank line in place of each fence ends the output of the example before it.
    text = page.read_text("utf-8").replace("```", "\n")
    assert_examples_hold(text, {}, page.name)


def test_the_readme_links_to_each_page_and_to_no_missing_file():
    linked = set(re.findall(r"\]\(([\w./-]+)[#)]", (ROOT / "README.md").read_text("utf-8")))
    assert [path for path in linked if not (ROOT / path).is_file()] == []
    assert {f"docs/{page.name}" for page in ROOT.glob("docs/*.md")} <= linked


def test_the_reference_has_every_public_name():
    pages = {module: api_reference.page(module) for module in api_reference.public_modules()}
    assert {xp, xp.linalg, xp.random, xp.lib.stride_tricks} <= pages.keys()
    for module, text in pages.items():
        assert [name for name in module.__all__ if f"`{name}`" not in text] == []
    for value in (xp.sin, xp.cbrt, xp.hstack, xp.CLArray.reshape, xp.ufunc.reduce):
        assert value.__doc__.splitlines()[0] in pages[xp]


def test_a_public_name_needs_a_docstring(monkeypatch):
    monkeypatch.setattr(xp.fft.fft2, "__doc__", None)
    with pytest.raises(ValueError, match="fft2 is public"):
        api_reference.page(xp.fft)
