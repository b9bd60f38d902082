"""The planners for QR factorization by Householder reflectors.

With V the reflectors' vectors and W the conjugates of those times their factors, a run of them
turns C into C - V L^-1 W^T C, where L is the lower triangle of W^T V with ones on its diagonal. So
the columns are halved again and again, with two products and a triangle between the halves.

All arrays but Q have contiguous columns. `square` has the shape of R, and is scratch.
"""

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached
from clarray._kernels.linalg.blocks import Block, Steps
from clarray._kernels.linalg.substitute import add_triangle, first_half
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, dense, round_up

_PANEL = 16
# From this many bytes in a column on, a launch for each column is quicker than one work-group.
_LEAST_PARTED_BYTES = 40_000
_PART_ROWS = 512
_LEAST_GROUP = 32
_LARGEST_GROUP = 1024
_ALL = slice(None)


@cached
@fitted
def plan_qr(traits: Traits, a: Layout, weighted: Layout, r: Layout) -> Steps:
    """Plan V into `a`, and W and R into the zeros `weighted` and `r`.

    There are as many reflectors as `weighted` has columns. Later columns of `a` are only reflected.
    """
    steps = Steps(traits, a.dtype, a.shape[:-2], "qr")
    steps.scratch["failed"] = dtypes.INT32.itemsize
    blocks = {"a": Block("a", a), "weighted": Block("weighted", weighted), "r": Block("r", r)}
    whole, order = blocks["a"], weighted.shape[-1]

    def reflect(first: int, middle: int, end: int) -> None:
        rest, run, width = whole.part(slice(first, None)), slice(first, middle), middle - first
        weights = blocks["weighted"].part(slice(first, None), run).transposed()
        products = Block("square", r).part(run, slice(first, end))
        steps.multiply(products, weights, rest.part(_ALL, slice(first, end)))
        losses = products.part(_ALL, slice(width, None))
        add_triangle(steps, products.part(_ALL, slice(width)), losses, True, True, order)
        steps.multiply(
            rest.part(_ALL, slice(middle, end)), rest.part(_ALL, run), losses, subtracts=True
        )

    def factor(first: int, end: int) -> None:
        if end - first <= _PANEL:
            columns = {name: each.part(_ALL, slice(first, end)) for name, each in blocks.items()}
            _add_panel(steps, columns, first)
            return
        middle = first + first_half(end - first, _PANEL)
        factor(first, middle)
        reflect(first, middle, end)
        factor(middle, end)

    factor(0, order)
    if whole.columns > order:
        reflect(0, order, whole.columns)
    return steps


@cached
@fitted
def plan_q(
    traits: Traits, a: Layout, weighted: Layout, square: Layout, tops: Layout, q: Layout
) -> Steps:
    """Plan the conjugate of Q into `q`, which starts as an identity, after `plan_qr`.

    `tops` starts as the transpose of as many rows of V as `q` has columns, and is spoilt.
    """
    steps = Steps(traits, a.dtype, a.shape[:-2], "qr")
    steps.scratch["failed"] = dtypes.INT32.itemsize
    weights, order = Block("weighted", weighted), weighted.shape[-1]
    products = Block("square", square).part(_ALL, slice(order))
    steps.multiply(products, Block("a", a).part(_ALL, slice(order)).transposed(), weights)
    add_triangle(steps, products, Block("tops", tops), False, True, order)
    steps.multiply(Block("q", q), weights, Block("tops", tops), subtracts=True)
    return steps


@cached
@fitted
def plan_reflect(traits: Traits, vectors: Layout, weighted: Layout, out: Layout) -> Steps:
    """Plan `out` in place as the product of all the reflectors times `out`, a run at a time.

    Here W is the conjugate of V times tau, and reflector k starts at row k or below. `runs` is
    scratch, with the layout of `runs_layout`.
    """
    steps = Steps(traits, out.dtype, out.shape[:-2], "reflect")
    steps.scratch["failed"] = dtypes.INT32.itemsize
    runs, order = Block("runs", runs_layout(traits, out)), vectors.shape[-1]
    for first in reversed(range(0, order, runs.rows)):
        below, run = slice(first, None), slice(first, first + runs.rows)
        v, rest = Block("vectors", vectors).part(below, run), Block("out", out).part(below)
        weights = Block("weighted", weighted).part(below, run).transposed()
        losses = runs.part(slice(v.columns), slice(rest.columns))
        products = runs.part(slice(v.columns), slice(rest.columns, rest.columns + v.columns))
        steps.multiply(products, weights, v)
        steps.multiply(losses, weights, rest)
        add_triangle(steps, products, losses, False, True, runs.rows)
        steps.multiply(rest, v, losses, subtracts=True)
    return steps


def runs_layout(traits: Traits, out: Layout) -> Layout:
    """Return the layout of the scratch with which `plan_reflect` changes square matrices."""
    *stack, _, n = out.shape
    run = min(n, traits.group_size)
    return dense((*stack, run, n + run), out.dtype)


def _count_parts(steps: Steps, rows: int) -> int:
    if rows * steps.dtype.itemsize < _LEAST_PARTED_BYTES:
        return 1
    wanted = steps.traits.compute_units // steps.count
    return max(1, min(wanted, rows // _PART_ROWS))


def _add_panel(steps: Steps, blocks: dict[str, Block], before: int) -> None:
    traits, whole = steps.traits, blocks["a"]
    rows, columns = whole.rows - before, whole.columns
    parts = _count_parts(steps, rows)
    part_rows = round_up(ceil_div(rows, parts), _LEAST_GROUP)
    largest = traits.group_size
    if traits.ptx_capability and steps.count < traits.compute_units:
        largest = min(_LARGEST_GROUP // (1 + (steps.dtype.itemsize > 8)), traits.max_group_size)
    group = min(max(ceil_power_of_two(whole.rows), _LEAST_GROUP), largest)
    sums, turns = blocks["r"], [(0, columns)]
    if parts > 1:
        sums = Block("sums", dense((*steps.stack, 2 * (parts + 1), _PANEL), steps.dtype))
        steps.scratch["sums"] = max(sums.layout.span, steps.scratch.get("sums", 0))
        turns = [(k, k) for k in range(columns + 1)]
    sizes = {"rows": rows, "columns": columns, "before": before}
    for first, last in turns:
        steps.launch(
            "qr_panel",
            {**blocks, "sums": sums},
            (steps.count * parts, group),
            {**sizes, "parts": parts, "part_rows": part_rows, "first": first, "last": last},
            files=("reflector.h", "qr_panel.cl"),
            GROUP=group,
            PANEL=_PANEL,
            PARTED=parts > 1,
        )
