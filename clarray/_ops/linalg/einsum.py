"""Reading the subscripts of `einsum`, and ordering its products. No device is involved."""

import string
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from clarray._kernels.codegen.planning import cached
from clarray._types.layout import Shape, to_integer

# Letters are numbered as in the interleaved form. The axes of an ellipsis count back from -1.
Labels: TypeAlias = tuple[int, ...]
Path: TypeAlias = tuple[tuple[int, ...], ...]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase


class Equation(NamedTuple):
    """The label of each axis of the operands and of the result, and the size of each label."""

    inputs: tuple[Labels, ...]
    output: Labels
    sizes: dict[int, int]


def separate(arguments: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """Return the subscripts as text, and the operands, from either form of the arguments."""
    if len(arguments) < 2:
        raise ValueError("einsum: needs subscripts and at least one operand")
    if isinstance(arguments[0], str):
        return arguments[0], arguments[1:]
    text = ",".join(map(_spelled, arguments[1::2]))
    if len(arguments) % 2:
        text += f"->{_spelled(arguments[-1])}"
    return text, arguments[:-1:2]


def _spelled(sublist: Sequence[Any]) -> str:
    letters = []
    for each in sublist:
        if each is not Ellipsis and not 0 <= to_integer("einsum", "a label", each) < len(_LETTERS):
            raise ValueError(f"einsum: label {each} is not from 0 to {len(_LETTERS) - 1}")
        letters.append("..." if each is Ellipsis else _LETTERS[each])
    return "".join(letters)


@cached
def parse(text: str, shapes: tuple[Shape, ...]) -> Equation:
    """Check subscripts against the shapes of the operands."""
    left, arrow, right = text.replace(" ", "").partition("->")
    terms = left.split(",")
    if len(terms) != len(shapes):
        raise ValueError(f"einsum: {text!r} names {len(terms)} operands, not {len(shapes)}")
    inputs = []
    sizes: dict[int, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        labels = _labels(term, len(shape) - len(term.replace("...", "")))
        if len(labels) != len(shape):
            raise ValueError(f"einsum: subscripts {term!r} do not suit shape {shape}")
        own: dict[int, int] = {}
        for label, size in zip(labels, shape, strict=True):
            known = sizes.get(label, 1)
            if own.setdefault(label, size) != size or len({1, known, size}) > 2:
                raise ValueError(f"einsum: the sizes in shapes {shapes} do not agree with {text!r}")
            sizes[label] = known if size == 1 else size
        inputs.append(labels)
    unnamed = sum(label < 0 for label in sizes)
    if not arrow:
        uses = Counter(label for labels in inputs for label in labels)
        output = tuple(sorted(label for label, count in uses.items() if label < 0 or count == 1))
        return Equation(tuple(inputs), output, sizes)
    output = _labels(right, unnamed)
    if unnamed and "..." not in right:
        raise ValueError(f"einsum: the result of {text!r} needs an ellipsis for shapes {shapes}")
    if len(set(output)) < len(output) or not set(output) <= set(sizes):
        raise ValueError(f"einsum: the result of {text!r} repeats a letter, or has a new one")
    return Equation(tuple(inputs), output, sizes)


def _labels(term: str, unnamed: int) -> Labels:
    before, dots, after = term.partition("...")
    if not set(before + after) <= set(_LETTERS):
        raise ValueError(f"einsum: subscripts are letters and one ellipsis, not {term!r}")
    middle = range(-unnamed, 0) if dots else ()
    return (*map(_LETTERS.index, before), *middle, *map(_LETTERS.index, after))


def path(text: str, shapes: tuple[Shape, ...], optimize: Any) -> Path:
    """Return, for each step, the positions of the operands that it replaces by a last one."""
    if not isinstance(optimize, bool | str | None):
        optimize = tuple(tuple(each) if isinstance(each, list) else each for each in optimize)
    elif len(shapes) < 3 and optimize in (None, False, True, "greedy", "optimal"):
        return (tuple(range(len(shapes))),)
    else:
        # Without a limit on memory, the search never falls back on one loop over all labels.
        optimize = (optimize if isinstance(optimize, str) else "greedy", 2**62)
    return _search(text, shapes, optimize)


@cached
def _search(text: str, shapes: tuple[Shape, ...], optimize: Any) -> Path:
    choice = list(optimize) if "einsum_path" in optimize else optimize
    return tuple(explain(text, shapes, choice)[0][1:])


def explain(text: str, shapes: Sequence[Shape], optimize: Any) -> tuple[list[Any], str]:
    """Return what `numpy.einsum_path` says of operands with these shapes."""
    return np.einsum_path(text, *(np.broadcast_to(0, shape) for shape in shapes), optimize=optimize)
