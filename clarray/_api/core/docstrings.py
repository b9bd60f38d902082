"""Sharing a passage among docstrings, so that `help` of each function is complete."""

import inspect
from collections.abc import Callable
from typing import TypeVar

_Documented = TypeVar("_Documented")


def also_says(passage: str) -> Callable[[_Documented], _Documented]:
    """Return a decorator that puts `passage` into a docstring, before its example."""

    def insert(function: _Documented) -> _Documented:
        text, prompt, example = inspect.cleandoc(function.__doc__ or "").partition("\n\n>>> ")
        function.__doc__ = f"{text}\n{passage.rstrip()}{prompt}{example}"
        return function

    return insert
