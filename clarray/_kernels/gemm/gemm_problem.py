"""A product as its CPU, GPU and tensor-core planners see it, and what their programs share."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

from clarray._kernels.codegen import scalar_ops
from clarray._kernels.codegen.cursor import Nest, Operands
from clarray._kernels.codegen.expression import Expression, apply, cast, variable
from clarray._kernels.codegen.planning import Params
from clarray._kernels.codegen.source import Source
from clarray._kernels.conv.windows import Windows
from clarray._kernels.gemm.tuning import Tiling
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, Shape, ceil_div
from clarray._types.records import record_of

# The axes of a product's nest; batches follow.
COLUMNS, ROWS, DEPTH = range(3)
# How float32 may be multiplied; or "portable", for no vendor's instructions whatever the dtype.
Method: TypeAlias = Literal["float32", "tf32", "portable"]
# For each factor that is computed as it is loaded: its name, the layout that it would have if it
# were stored, which decides the plan as usual, and its value.
Prologues: TypeAlias = tuple[tuple[str, Layout, Expression], ...]

# Storing a smaller factor costs less than another program is worth.
_LEAST_COMPUTED_SIZE = 1 << 15
# Beside a product that has more tiles to a factor's row, storing that factor takes no time.
_MOST_COMPUTING_TILES = 2


def arrays_of(factor: str, prologues: Prologues, layouts: Mapping[str, Layout]) -> list[str]:
    """Return the name of a factor, and then those of the arrays that it is computed from."""
    read = (each for name, _, value in prologues if name == factor for each in value.variables())
    return [factor, *filter(layouts.__contains__, read)]


class Spec(NamedTuple):
    """What every product program depends on."""

    operands: Operands
    epilogue: Expression
    accumulator: DType
    tiling: Tiling
    convolves: bool
    # Whether the operands are codes, with zero points to subtract.
    centres: bool
    is_cpu: bool
    prologues: tuple[tuple[str, Expression], ...]

    def start_source(self, band: int) -> Source:
        """Begin the program, up to and including gemm.h."""
        operands, tiling, lanes = self.operands, self.tiling, self.operands.lanes
        source = Source()
        source.define(TILE_ROWS=tiling.rows, TILE_COLUMNS=tiling.columns, TILE_DEPTH=tiling.depth)
        source.define(ITEM_ROWS=tiling.item_rows, ITEM_COLUMNS=tiling.item_columns)
        source.define(CPU=self.is_cpu, BAND=band, CENTRES=self.centres)
        source.typedef("acc", self.accumulator, lanes)
        if not self.convolves:
            # Packing turns to the next row too soon for it, and asks for that row itself.
            source.forgo_read_ahead()
        operands.declare(source)
        for name in ("a", "b"):
            element = variable("element", self.dtype_of(name))
            source.function(f"{name}_cast", cast(element, self.accumulator), lanes, element)
            centring = f" - (acc_lanes)((acc_value)p->{name}_zero)" if self.centres else ""
            source.add(f"#define {name}_convert(lanes) ({name}_cast(lanes){centring})")
            blank = f"p->{name}_zero" if self.centres else "0"
            source.add(f"#define {name}_blank (({name}_value)({blank}))")
        for name, prologue in self.prologues:
            operands.declare_reader(source, f"{name}_prologue", prologue)
            value = f"{name}_cast({name}_prologue(at, p, axis, count))"
            source.add(f"#define {name}_compute(at, axis, count) {value}")
        x, y, z = (variable(name, self.accumulator) for name in "xyz")
        source.function("multiply_add", apply(scalar_ops.ACCUMULATE, x, y, z), lanes, x, y, z)
        source.function("add", apply(scalar_ops.ADD, x, y), lanes, x, y)
        product = variable("product", self.accumulator)
        operands.declare_reader(source, "epilogue", self.epilogue, product)
        source.include("gemm.h")
        if self.convolves:
            source.include("windows.h")
        return source

    def dtype_of(self, name: str) -> DType:
        """Return the dtype of an input."""
        return next(dtype for each, dtype, _ in self.operands.inputs if each == name)


class Problem(NamedTuple):
    """One product or convolution."""

    nest: Nest
    # The nest's shape if only a and b had a say in which batch axes join the rows.
    plain_shape: Shape
    # What is stored, from the variable `product`.
    epilogue: Expression
    label: str
    reach: int
    # The windows of a convolution and the zero points of codes, where there are any.
    params: Params
    # For a convolution, the channels that one group reads: (n, z, y, x, channels).
    image: Layout | None = None
    windows: Windows | None = None
    method: Method = "float32"
    prologues: Prologues = ()

    @property
    def accumulator(self) -> DType:
        """The dtype of the sums."""
        return self.epilogue.variables()["product"]

    @property
    def scalars(self) -> dict[str, DType]:
        """The scalars of the epilogue and the prologues."""
        hooks = (self.epilogue, *(value for _, _, value in self.prologues))
        variables = (each for hook in hooks for each in hook.variables().items())
        return {
            name: dtype for name, dtype in variables if name not in ("product", *self.nest.layouts)
        }

    @property
    def batches(self) -> int:
        """The number of matrices in the result."""
        return math.prod(self.nest.shape[DEPTH + 1 :])

    @property
    def uses_of_pixel(self) -> int:
        """How many of a convolution's windows hold each pixel; 1 for a matrix."""
        shape = self.nest.shape
        return ceil_div(shape[ROWS] * shape[DEPTH], self.image.size or 1) if self.image else 1

    @property
    def has_complex(self) -> bool:
        """Whether any value is complex, so that vectors have one lane."""
        used = (*self.epilogue.dtypes(), self.nest.layouts["out"].dtype)
        return any(record_of(dtype).is_complex for dtype in used)

    def arrays_of(self, factor: str) -> list[str]:
        """Return the name of a factor, and then those of the arrays that it is computed from."""
        return arrays_of(factor, self.prologues, self.nest.layouts)

    def loads(self, columns: int, rows: int, taps: int = 1) -> dict[str, int]:
        """Return a plan's `loads`, if its tiles have this size and load a pixel `taps` times."""
        shape, layouts = self.nest.shape, self.nest.layouts
        if not record_of(self.accumulator).is_float or "a_zero" in self.params:
            return {}
        tiles = {"a": ceil_div(shape[COLUMNS], columns), "b": ceil_div(shape[ROWS], rows)}
        factors = {"a": self.image} if self.image else {name: layouts[name] for name in "ab"}
        return {
            name: tiles[name] * taps
            for name, x in factors.items()
            if record_of(x.dtype).is_float
            and tiles[name] <= _MOST_COMPUTING_TILES
            and x.span >= _LEAST_COMPUTED_SIZE * x.dtype.itemsize
        }

    def order(self, *choices: Hashable) -> Hashable:
        """Return a plan's `order`, given the choices that decide how floats are rounded."""
        return (self.accumulator, *(choices if record_of(self.accumulator).is_inexact else ()))

    def count_tiles(self, columns: int, rows: int) -> int:
        """Count the tiles of the given size that cover the result."""
        shape = self.nest.shape
        return ceil_div(shape[COLUMNS], columns) * ceil_div(shape[ROWS], rows) * self.batches

    def runs_deep(self, name: str) -> bool:
        """Tell whether the operand is nearer to contiguous along the depth than along its side."""
        nest, side = self.nest, ROWS if name == "a" else COLUMNS
        if nest.shape[side] == 1 or nest.shape[DEPTH] == 1 or (self.image and name == "a"):
            return name == "a"
        return abs(nest.stride(name, DEPTH)) <= abs(nest.stride(name, side))

    def has_whole_pixels(self, lanes: int) -> bool:
        """Tell whether a convolution's pixels are made of whole, aligned vectors."""
        assert self.image is not None
        return Nest({"a": self.image}).aligned_access("a", 4, lanes) == "aligned"

    def spec(self, traits: Traits, operands: Operands, tiling: Tiling) -> Spec:
        """Return the spec of a program for this problem."""
        stored = cast(self.epilogue, self.nest.layouts["out"].dtype)
        convolves, centres = self.image is not None, "a_zero" in self.params
        prologues = tuple((name, value) for name, _, value in self.prologues)
        settings = convolves, centres, traits.is_cpu, prologues
        return Spec(operands, stored, self.accumulator, tiling, *settings)

    def launch(
        self,
        traits: Traits,
        spec: Spec,
        source: str,
        kernel: str,
        grid: tuple[int, int],
        tile_size: Sequence[int],
        params: Params,
        bind: Mapping[str, str] | None = None,
    ) -> Plan:
        """Plan a launch; `grid` is the number of work-groups and their size."""
        tiles = [ceil_div(self.nest.shape[axis], tile_size[axis]) for axis in (COLUMNS, ROWS)]
        count = math.prod(tiles) * self.batches
        registers = spec.tiling.registers
        for name, _, _ in self.prologues:
            # It is never read, but is fetched ahead.
            largest = max(self.arrays_of(name)[1:], key=lambda x: self.nest.layouts[x].span)
            bind = {**(bind or {}), name: largest}
        return self.nest.launch(
            traits,
            spec.operands,
            source,
            kernel,
            groups=grid[0],
            group_size=grid[1],
            params={
                "tiles": tiles,
                "tile_size": tuple(tile_size),
                "count": count,
                **params,
                **self.params,
            },
            bind=bind,
            label=self.label if kernel == "gemm" else f"{self.label} (of parts)",
            reach=self.reach,
            # Joining parts does not walk the depth, and must not be waited for as if it did.
            positions=None if kernel == "gemm" else math.prod(grid),
            options=f"-cl-nv-maxrregcount={registers}" if registers else "",
        )
