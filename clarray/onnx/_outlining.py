"""Running nodes on sizes that may be others later, so as to make an outline of them.

A value of the host that follows from such sizes is `Varying`. Shapes are moved about and added up
as arrays of `Size`s. Any other node of the host is run again for each set of sizes.
"""

from collections.abc import Callable, Collection, Sequence
from math import prod
from typing import Any

import numpy as np

import clarray as xp
from clarray._graph import modes
from clarray._graph.trace import current_trace
from clarray._ops.core.outline import Outlining
from clarray._types.sizes import Size, derive, value_of

# A vector of integers that is no longer than this may be a shape.
LONGEST_SHAPE = 8

# These work as well on arrays of objects. Only the first so many inputs are such; None is all.
_ON_SIZES: dict[str, int | None] = dict.fromkeys(
    ("Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"), 1
)
_ON_SIZES |= dict.fromkeys(("Add", "Concat", "Equal", "Greater", "Less", "Max", "Min", "Mul"))
_ON_SIZES |= dict.fromkeys(("Neg", "Sub", "Where"))
# Python's integers do not wrap round, as these do in int64.
_MAY_OVERFLOW = ("Add", "Mul", "Neg", "Sub")


class Varying:
    """An array of the host's. It has a `variable` on the tape, or int64 `items` that are sizes."""

    def __init__(self, shape: Any, dtype: Any, variable: Any = None, items: Any = None) -> None:
        self.shape, self.dtype = shape, dtype
        self.ndim, self.size = len(shape), prod(shape)
        self._variable, self._items, self._twin = variable, items, None

    @property
    def variable(self) -> Size:
        """The variable that holds it as a NumPy array."""
        if self._variable is None:
            self._variable = derive(_array_of, self.shape, *self._items.flat)
        variable: Size = self._variable
        return variable

    @property
    def items(self) -> Any:
        """Its elements, in an array of objects."""
        if self._items is not None:
            return self._items
        trace, name = _trace(), self.variable.name
        make = trace.size if self.dtype.kind in "iu" else trace.tape.assign
        samples = enumerate(self.variable.value.ravel().tolist())
        flat = [make(f"{name}.item({at})", each) for at, each in samples]
        items = np.array(flat, object).reshape([*map(int, self.shape)])
        self._items = items if self.dtype == np.int64 else None
        return items

    def item(self) -> Any:
        """Return its one element, without tying that to a size that happens to equal it."""
        return derive(np.ndarray.item, self.variable) if self._items is None else self._items.item()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        raise TypeError("this needs values that never change")

    def on_device(self, upload: Callable[[Any], Any]) -> Any:
        """Return a stand-in for what `upload` will make of it."""
        if self._twin is None:
            with modes.using(modes.AUTOMATIC):
                variable = derive(upload, self.variable)
            self._twin = _trace().array(variable, self.shape)
        return self._twin


def numbers_of(value: Any) -> tuple[Any, ...]:
    """Return what may differ between the inputs of one outline."""
    if type(value) is not np.ndarray:
        return () if value is None else tuple(value.shape)
    return (*value.shape, *(value.flat if _is_like_shape(value) else [value.tobytes()]))


def varying_in(value: Any) -> set[int]:
    """Return the places, among the `numbers_of` a value in an outline, of those that vary."""
    numbers = [*getattr(value, "shape", ())]
    if type(value) is Varying:
        numbers += [value._variable] * LONGEST_SHAPE if value._items is None else value._items.flat
    return {at for at, number in enumerate(numbers) if type(number) is Size}


def stand_in(trace: Outlining, value: Any, varying: Collection[int]) -> Any:
    """Return what stands for the next input, whose numbers at the places `varying` may differ."""
    variable = trace.parameter(value)
    if value is None:
        return None
    name, rank = variable.name, value.ndim

    def number(at: int, expression: str, sample: int) -> Any:
        return trace.size(expression, sample) if at in varying and sample > 1 else sample

    shape = tuple(number(at, f"{name}.shape[{at}]", size) for at, size in enumerate(value.shape))
    if isinstance(value, xp.CLArray):
        return trace.array(variable, shape)
    trace.require(f"{name}.shape", shape)
    whole = Varying(shape, value.dtype, variable)
    is_free = [at in varying for at in range(len(numbers_of(value)))]
    if any(is_free[:rank]) or (any(is_free) and not _is_like_shape(value)):
        return whole
    if not any(is_free):
        trace.require(f"{name}.tobytes()", value.tobytes())
        return value
    samples = enumerate(value.ravel().tolist())
    items = [number(rank + at, f"{name}.item({at})", each) for at, each in samples]
    trace.require(f"{name}.ravel().tolist()", derive(_listed, *items))
    return of_sizes(items, value.shape)


def of_sizes(items: Any, shape: Any = -1) -> Any:
    """Return integers as an array of int64, which is `Varying` if any is a size."""
    array = np.array(items, object).reshape(shape)
    if Size not in map(type, array.flat):
        return array.astype(np.int64)
    return Varying(array.shape, np.dtype(np.int64), items=array)


def results_on_host(
    op: str, run: Callable[[list[Any]], Sequence[Any]], inputs: list[Any], to: Any
) -> Sequence[Any]:
    """Return the results of a node whose inputs are the host's. `to` is the dtype of a Cast."""
    varying = [value for value in inputs if type(value) is Varying]
    if op in ("Cast", "CastLike") and to == varying[0].dtype:
        return varying
    count = _ON_SIZES.get(op, 0)
    moved, others = inputs[:count], inputs[count:] if count is not None else []
    if Varying in map(type, others) or any(each._items is None for each in varying):
        return _run_each_time(run, inputs)
    if any(each.dtype not in (np.int64, bool) for each in moved):
        return _run_each_time(run, inputs)
    objects = [
        x.items if type(x) is Varying else x if x.dtype == bool else x.astype(object) for x in moved
    ]
    results = [np.asarray(each, getattr(each, "dtype", object)) for each in run(objects + others)]
    if op in _MAY_OVERFLOW and not all(-(2**63) <= each < 2**63 for each in results[0].flat):
        return _run_each_time(run, inputs)
    return [of_sizes(each, each.shape) if each.dtype == object else each for each in results]


def _run_each_time(run: Callable[[list[Any]], Sequence[Any]], inputs: list[Any]) -> list[Any]:
    trace = _trace()
    arguments = [each.variable if type(each) is Varying else each for each in inputs]
    with modes.using(modes.AUTOMATIC):
        made = derive(lambda *values: run([*values]), *arguments)
    # The sizes that a result's may be copied from. Those that vary come last, and so count first.
    known = [
        size for each in inputs if each is not None for size in (*each.shape, *_known_items(each))
    ]
    sizes = {value_of(size): size for size in sorted(known, key=lambda x: type(x) is Size)}
    # A short axis that has no such source is taken to be fixed, as one of coordinates is.
    sizes = {size: size for size in range(LONGEST_SHAPE + 1)} | sizes
    results = []
    for place, sample in enumerate(made.value):  # type: ignore[attr-defined]
        variable = trace.tape.assign(f"{made.name}[{place}]", sample)  # type: ignore[attr-defined]
        name = variable.name
        shape = tuple(
            sizes[size] if size in sizes else trace.size(f"{name}.shape[{axis}]", size)
            for axis, size in enumerate(sample.shape)
        )
        trace.require(f"{name}.__class__", type(sample))
        if isinstance(sample, xp.CLArray):
            results.append(trace.array(variable, shape))
        else:
            trace.require(f"{name}.shape", shape)
            results.append(Varying(shape, sample.dtype, variable))
    return results


def _known_items(value: Any) -> list[Any]:
    if type(value) is Varying:
        return [] if value._items is None else [*value._items.flat]
    return value.ravel().tolist() if _is_like_shape(value) else []


def _is_like_shape(value: Any) -> bool:
    return bool(value.dtype == np.int64 and value.size <= LONGEST_SHAPE)


def _trace() -> Outlining:
    trace = current_trace()
    assert isinstance(trace, Outlining)
    return trace


def _array_of(shape: tuple[int, ...], *items: int) -> Any:
    return np.array(items, np.int64).reshape(shape)


def _listed(*items: int) -> list[int]:
    return [*items]
