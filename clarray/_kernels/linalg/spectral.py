"""The planners for eigenvalues of Hermitian matrices and for singular values, with their vectors.

A tiny matrix is rotated to a diagonal in one launch. A larger one is reflected to a real *band*,
whose values come by bisection, or with their vectors by divide and conquer. `sides` is 1 for an
eigenproblem, and 2 for singular values, which have left and right vectors.
"""

from clarray._kernels.codegen.fitting import fitted
from clarray._kernels.codegen.planning import cached
from clarray._kernels.linalg.blocks import Block, Steps, share_out
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div, ceil_power_of_two, dense, round_up

_LEAST_JACOBI_ORDER = 4
_LARGEST_JACOBI_ORDER = 32
_LEAST_GROUP = 64
_LEAST_TEAM = 8
# The bytes of a row that a work-item of condense.cl has in flight, by whether it defers.
_SHARE_BYTES = {False: 32, True: 64}
_GROUPS_PER_UNIT = 4
# Up to this many bytes, one work-group takes a turn in less time than a launch does.
_MOST_UNPARTED_BYTES = 1 << 16
# A batch fills the device with one group for each matrix, but its one launch must not last long.
_MOST_BATCHED_BYTES = 1 << 20
# Up to this many, writing the matrices back in each turn takes less time than a second launch does.
_MOST_REWRITTEN_BYTES = 32 << 20
# A power of two. Each lead column fills two of a panel's.
_PANEL = 64
_LINE_BYTES = 256
_LEAST_PADDED_ORDER = 256
_ALL = slice(None)
_MOST_DIGIT_BITS = 5
# The work-items that keep a compute unit busy with chains of divisions.
_BUSY_ITEMS = 512
# From these sizes of a merge's halves on, a group shares a root, and products merge the vectors.
_LEAST_SHARED_HALF = 32
_LEAST_MULTIPLIED_HALF = 64
_NUMBER_COLUMNS, _PLACE_COLUMNS = 9, 5


def fits_jacobi(traits: Traits, dtype: DType, n: int, sides: int) -> bool:
    """Tell whether `plan_jacobi` can take matrices of `n` rows."""
    fits = _jacobi_bytes(dtype, _jacobi_order(n), sides) <= traits.local_memory
    return n <= _LARGEST_JACOBI_ORDER and fits


@cached
@fitted
def plan_jacobi(
    traits: Traits,
    sides: int,
    a: Layout,
    values: Layout,
    right: Layout | None = None,
    left: Layout | None = None,
) -> Steps:
    """Plan what jacobi.cl gives. `values` are matrices of one column; `failed` is an int32 zero."""
    steps = Steps(traits, a.dtype, a.shape[:-2], "eigh" if sides == 1 else "svd")
    rows, columns = a.shape[-2:]
    order, side, matrices = _jacobi_order(rows), 1, 1
    if traits.is_cpu:
        (groups, _), share = share_out(traits, steps.count, 32 * rows**3)
    else:
        side = min(order // 2, 8 if traits.group_size < 256 else 16)
        room = traits.local_memory // _jacobi_bytes(a.dtype, order, sides)
        matrices = max(1, min(_LEAST_GROUP // side**2, room))
        groups, share = ceil_div(steps.count, matrices), 1
    given = Block("a", a)
    blocks = {"given": given, "values": Block("values", values), "failed": Block.flag("failed")}
    blocks["right"] = Block("right", right) if right else given
    blocks["left"] = Block("left", left) if left else blocks["right"]
    params = {"rows": rows, "columns": columns, "count": steps.count, "share": share}
    params |= {"has_vectors": right is not None, "left_columns": blocks["left"].columns}
    group = matrices * side**2
    macros = {"HERMITIAN": sides == 1, "ORDER": order, "SIDE": side, "GROUP": group}
    steps.launch("jacobi", blocks, (groups, group), params, files=("jacobi.cl",), **macros)
    return steps


def _jacobi_order(n: int) -> int:
    return max(ceil_power_of_two(n), _LEAST_JACOBI_ORDER)


def _jacobi_bytes(dtype: DType, order: int, sides: int) -> int:
    """Return a bound on the local memory of one matrix, with its rotations and its ranks."""
    return ((1 + sides) * (order + 1) + 8) * order * dtype.itemsize


def condensing_layouts(
    traits: Traits, dtype: DType, count: int, n: int, sides: int
) -> dict[str, Layout]:
    """Return the arrays of `plan_condense`. `a` is (count, sides, rows, columns), and has room.

    The matrices, and then their conjugate transposes, go in its corners. All else starts as zeros.
    """
    panel = _PANEL * _defers(traits, dtype, count, n, sides)
    rows = round_up(n, _LINE_BYTES // dtype.itemsize if n >= _LEAST_PADDED_ORDER else 1)
    reflectors = dense((count, sides, n, n), dtype, (0, 1, 3, 2))
    return {
        "a": dense((count, sides, rows, n + 2 * panel), dtype, (0, 1, 3, 2)),
        "vectors": reflectors,
        "weighted": reflectors,
        "debts": dense((count, n + panel, 4), dtype, (0, 2, 1)),
        "band": dense((count, 2 * n, 1), dtypes.part_dtype(dtype)),
        "counters": dense((count, n + panel, 1), dtypes.INT32),
    }


def _is_parted(traits: Traits, dtype: DType, count: int, left: int) -> bool:
    """Tell whether each turn is a launch, which groups can share, with `left` columns left."""
    most = _MOST_UNPARTED_BYTES if count < 2 * traits.compute_units else _MOST_BATCHED_BYTES
    return left * left * dtype.itemsize > most


def _defers(traits: Traits, dtype: DType, count: int, left: int, sides: int) -> bool:
    is_large = count * sides * left * left * dtype.itemsize > _MOST_REWRITTEN_BYTES
    return is_large and left > _PANEL and _is_parted(traits, dtype, count, left)


@cached
@fitted
def plan_condense(traits: Traits, dtype: DType, count: int, n: int, sides: int) -> Steps:
    """Plan what condense.cl gives, for matrices whose order is 2 or more."""
    steps = Steps(traits, dtype, (count,), "eigh" if sides == 1 else "svd")
    layouts = condensing_layouts(traits, dtype, count, n, sides)
    # The kernels find the second side by the columns of the first.
    blocks = {name: Block(name, x.select((0, -2, -1))) for name, x in layouts.items()}
    panel, group = blocks["debts"].rows - n, traits.group_size
    if count >= 2 * traits.compute_units:
        group = min(max(ceil_power_of_two(n), _LEAST_GROUP), group)

    def launch(kernel: str, parts: int, defers: bool, team: int = 1, turns: int = 1) -> None:
        steps.launch(
            kernel,
            blocks,
            (count * parts, group),
            {"n": n, "panel": panel, "parts": parts, "team": team, "turns": turns},
            files=("reflector.h", "sums.h", "condense.cl"),
            HERMITIAN=sides == 1,
            DEFERS=defers,
            GROUP=group,
            SUMS=_share(dtype, defers) + 1,
        )

    # A group that sat out some turns would have lost count of them, so the grids only shrink.
    lead, parts = 0, max(1, _GROUPS_PER_UNIT * traits.compute_units // count)
    while lead < n - _PANEL // 2 and _is_parted(traits, dtype, count, n - lead):
        left, defers = n - lead, _defers(traits, dtype, count, n - lead, sides)
        team = min(max(ceil_power_of_two(left) // 2, _LEAST_TEAM), group)
        parts = min(parts, ceil_div(left + defers * panel, group // team * _share(dtype, defers)))
        launch("condense", parts, defers, team)
        if defers:
            launch("catch_up", 2 * ceil_div(left, group), defers)
        steps.repeat(1 + defers, sides * _PANEL // 2)
        lead += _PANEL // 2
        if defers:
            rest = Block("a", layouts["a"]).part(slice(lead, n))
            by_rows, by_columns = (rest.part(_ALL, slice(x, x + panel)) for x in (n, n + panel))
            out = rest.part(_ALL, slice(lead, n))
            steps.multiply(out, by_rows, by_columns.transposed(), subtracts=True)
    team = min(max(ceil_power_of_two(n - lead) // 16, _LEAST_TEAM), group)
    launch("condense", 1, False, team, sides * (n - lead - 1) + 1)
    return steps


def _share(dtype: DType, defers: bool) -> int:
    return min(_SHARE_BYTES[defers] // dtype.itemsize, _LEAST_TEAM)


@cached
@fitted
def plan_bisect(traits: Traits, dtype: DType, count: int, n: int, sides: int) -> Steps:
    """Plan the `values` of `band`, in C order: rising eigenvalues, or falling singular values."""
    steps = Steps(traits, dtype, (count,), "eigvalsh" if sides == 1 else "svdvals")
    spare = traits.compute_units * _BUSY_ITEMS // (count * n)
    digit_bits = min(max(spare.bit_length() - 1, 1), _MOST_DIGIT_BITS)
    team = 1 if digit_bits == 1 else 1 << digit_bits
    blocks = {
        "band": Block.vectors("band", (count, 2 * n), dtype),
        "values": Block.vectors("values", (count, n), dtype),
    }
    params = {"n": n, "count": count * n, "team": team, "digit_bits": digit_bits}
    steps.launch(
        "bisect",
        blocks,
        (ceil_div(count * n * team, _LEAST_GROUP), _LEAST_GROUP),
        {**params, "is_singular": sides - 1},
        files=("sums.h", "bisect.cl"),
        GROUP=_LEAST_GROUP,
        SUMS=1,
    )
    return steps


def merging_layouts(dtype: DType, count: int, n: int, sides: int) -> dict[str, Layout]:
    """Return the arrays of `plan_merges` other than `band`, which need no initial values.

    The first column of `numbers` ends with the rising values, and `vectors` with their vectors.
    Singular ones get one more row and column, and come after a zero that is none of them.
    """
    order = n + sides - 1
    squares = dense((count, sides * order, round_up(order, 8)), dtype)
    return {
        "vectors": squares,
        "spare": squares,
        "mixing": squares,
        "numbers": dense((count, order, _NUMBER_COLUMNS), dtype, (0, 2, 1)),
        "places": dense((count, order, _PLACE_COLUMNS), dtypes.INT32, (0, 2, 1)),
    }


@cached
@fitted
def plan_merges(traits: Traits, dtype: DType, count: int, n: int, sides: int) -> Steps:
    """Plan divide and conquer on `band`, from blocks of one row up (see merge.h)."""
    steps = Steps(traits, dtype, (count,), "eigh" if sides == 1 else "svd")
    blocks = {name: Block(name, x) for name, x in merging_layouts(dtype, count, n, sides).items()}
    blocks["band"] = Block.vectors("band", (count, 2 * n), dtype)
    order = blocks["numbers"].rows
    levels = (order - 1).bit_length()
    old, new = blocks["vectors"], blocks.pop("spare")
    if levels % 2:
        old, new = new, old

    def launch(kernel: str, tasks: int, half: int, is_together: bool = False) -> None:
        finds_roots = kernel == "find_roots"
        groups = count * tasks if is_together else ceil_div(count * tasks, _LEAST_GROUP)
        steps.launch(
            kernel,
            {**blocks, "vectors": old, "merged": new},
            (groups, _LEAST_GROUP),
            {
                "n": order,
                "half_size": half,
                "merges": ceil_div(order, 2 * half),
                "count": count * tasks,
            },
            files=("merge.h", "sums.h", "find_roots.cl")
            if finds_roots
            else ("merge.h", "merge.cl"),
            SINGULAR=sides - 1,
            TOGETHER=is_together,
            GROUP=_LEAST_GROUP,
            SUMS=4,
        )

    is_few = count * order < traits.compute_units * _BUSY_ITEMS // 2
    for half in (1 << level for level in range(levels)):
        launch("deflate", ceil_div(order, 2 * half), half)
        launch("find_roots", order, half, is_few and half >= _LEAST_SHARED_HALF)
        launch("reweigh", order, half)
        launch("find_mixing", sides * order, half)
        if half < _LEAST_MULTIPLIED_HALF:
            launch("blend", sides * order * 2 * half, half)
        else:
            _add_products(steps, (new, old, blocks["mixing"]), order, half)
        old, new = new, old
    return steps


def _add_products(steps: Steps, arrays: tuple[Block, Block, Block], order: int, half: int) -> None:
    """Add, for each half of each merge, the product of its old vectors and its rows of mixing."""
    new, old, mixing = (x.part(slice(order), slice(order)) for x in arrays)
    sides, size = arrays[0].rows // order, 2 * half
    whole = order // size

    def multiply(start: int, top: int, merges: int, halves: int) -> None:
        rows, columns = slice(top, top + half), slice(start, start + size)
        parts = (
            (new.part(rows, columns), 0),
            (old.part(rows, rows), half),
            (mixing.part(rows, columns), 0),
        )
        out, a, b = (
            x.repeated(sides, order, 0).repeated(merges, size, size).repeated(halves, half, across)
            for x, across in parts
        )
        steps.multiply(out, a, b)

    if whole:
        multiply(0, 0, whole, 2)
    for top in range(whole * size, order, half):
        multiply(whole * size, top, 1, 1)
