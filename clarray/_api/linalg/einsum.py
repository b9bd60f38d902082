"""Einstein summation, as a series of batched matrix products."""

import math
from typing import Any, NamedTuple

from clarray._api.core.operands import real_values
from clarray._array import CLArray
from clarray._ops.core import copying, delivery, orders
from clarray._ops.core.host import as_arrays
from clarray._ops.core.promotion import promote, requested_dtype
from clarray._ops.linalg import einsum as einsum_ops
from clarray._ops.linalg import products
from clarray._ops.linalg.einsum import Labels
from clarray._ops.reduce import reductions
from clarray._ops.shape import views
from clarray._types.dtypes import DTypeLike


class _Term(NamedTuple):
    """An array with a distinct label for each axis."""

    array: CLArray
    labels: Labels

    def arranged(self, labels: Labels) -> CLArray:
        """Return a view with an axis for each of `labels`, of size 1 for those that it lacks."""
        sizes, steps = (dict(zip(self.labels, x, strict=True)) for x in self.array._layout[:2])
        shape = tuple(sizes.get(label, 1) for label in labels)
        return self.array._view(shape, tuple(steps.get(label, 0) for label in labels))

    def summed_to(self, kept: set[int]) -> "_Term":
        """Sum over the labels that are not kept."""
        axes = [axis for axis, label in enumerate(self.labels) if label not in kept]
        if not axes:
            return self
        total = reductions.sum(self.array, axes, self.array.dtype, False)
        return _Term(total, tuple(label for label in self.labels if label in kept))


def einsum(
    *operands: Any,
    out: CLArray | None = None,
    dtype: DTypeLike = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = False,
) -> CLArray:
    """Sum products of the operands as the subscripts say, in text or in interleaved lists.

    Operands are always multiplied in pairs, in a greedy order unless `optimize` gives another.
    With one operand and nothing to sum, the result is a view.
    """
    text, given = einsum_ops.separate(operands)
    arrays = real_values("einsum", *given)
    shapes, device = tuple(x.shape for x in arrays), arrays[0].device
    equation = einsum_ops.parse(text, shapes)
    order = orders.to_order("einsum", order, "KCFA")
    delivery.check_out("einsum", CLArray, out)
    if dtype is None:
        dtype = promote(device, *(x.dtype for x in (*arrays, out) if x is not None))
    else:
        dtype = requested_dtype("einsum", dtype, device)
    terms = []
    for x, labels in zip(arrays, equation.inputs, strict=True):
        delivery.check_promotion("einsum", x, dtype, casting)
        terms.append(_term(copying.cast(x, dtype), labels, equation.sizes))
    for step in einsum_ops.path(text, shapes, optimize):
        term, *others = (terms.pop(position) for position in sorted(step, reverse=True))
        while others:
            other = others.pop()
            kept = set(equation.output).union(*(each.labels for each in terms + others))
            term = _contract(other, term, kept, equation.sizes)
        terms.append(term)
    (last,) = terms
    result = last.summed_to(set(equation.output)).arranged(equation.output)
    result = orders.arranged(result, orders.of_result(order, arrays))
    return delivery.deliver("einsum", result._as_result(), out, casting)


def einsum_path(*operands: Any, optimize: Any = "greedy") -> tuple[list[Any], str]:
    """Return an order of products to give `einsum` as `optimize`, and a report of its cost."""
    text, given = einsum_ops.separate(operands)
    shapes = [x.shape for x in as_arrays("einsum_path", CLArray, *given)]
    return einsum_ops.explain(text, shapes, optimize)


def _term(x: CLArray, labels: Labels, sizes: dict[int, int]) -> _Term:
    """Take the diagonal of each repeated label, and drop the axes that only broadcast."""
    steps: dict[int, int] = {}
    for label, size, stride in zip(labels, x.shape, x._layout.strides, strict=True):
        if size != 1:
            steps[label] = steps.get(label, 0) + stride
    view = x._view(tuple(sizes[label] for label in steps), tuple(steps.values()))
    return _Term(view, tuple(steps))


def _contract(a: _Term, b: _Term, kept: set[int], sizes: dict[int, int]) -> _Term:
    """Multiply two terms, and sum over the labels that are not kept."""
    a, b = a.summed_to(kept.union(b.labels)), b.summed_to(kept.union(a.labels))
    summed = tuple(label for label in a.labels if label not in kept)
    batch = tuple(label for label in a.labels if label in b.labels and label in kept)
    rows = tuple(label for label in a.labels if label not in b.labels)
    columns = tuple(label for label in b.labels if label not in a.labels)
    labels = batch + rows + columns
    if not summed:
        return _Term(a.arranged(labels) * b.arranged(labels), labels)

    def matrices(term: _Term, down: Labels, across: Labels) -> CLArray:
        x = term.arranged(batch + down + across)
        sides = (math.prod(sizes[label] for label in side) for side in (down, across))
        return views.reshape("einsum", x, (*x.shape[: len(batch)], *sides))

    product = products.matmul("einsum", matrices(a, rows, summed), matrices(b, summed, columns))
    return _Term(views.reshape("einsum", product, [sizes[label] for label in labels]), labels)
