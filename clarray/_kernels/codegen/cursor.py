"""Loop nests over several arrays at once: the planner's side of cursor.h."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clarray._kernels.codegen import c_types
from clarray._kernels.codegen.expression import Expression
from clarray._kernels.codegen.planning import Params, launch
from clarray._kernels.codegen.source import Access, Source
from clarray._runtime.launch import Plan
from clarray._runtime.traits import Traits
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, merge_axes, round_up

# Programs come with room for 4, 8, 12... axes, and read the real rank at run time.
_RANK_STEP = 4
# Over this many elements, a CPU's quicker gather of a strided array is worth another program.
_LEAST_STRIDED_SPAN = 1 << 16


class Operands(NamedTuple):
    """The part of a kernel's spec that describes its arrays and scalars."""

    inputs: tuple[tuple[str, DType, Access], ...]
    outputs: tuple[tuple[str, DType, Access], ...]
    scalars: tuple[tuple[str, DType], ...]
    lanes: int
    max_rank: int

    def aligned(self, *names: str) -> "Operands":
        """Return the same operands, with whole, aligned vectors for the arrays `names`."""
        return self.accessed("aligned", *names)

    def accessed(self, access: Access, *names: str) -> "Operands":
        """Return the same operands, with another `access` to the arrays `names`."""
        inputs, outputs = (
            tuple((name, dtype, access if name in names else how) for name, dtype, how in arrays)
            for arrays in (self.inputs, self.outputs)
        )
        return self._replace(inputs=inputs, outputs=outputs)

    def declare(self, source: Source) -> None:
        """Append LANES, the hooks of every array, and the Cursor."""
        source.define(LANES=self.lanes, MAX_RANK=self.max_rank)
        for name, dtype, access in self.inputs + self.outputs:
            source.array(name, dtype, self.lanes, access)
        for name, dtype in self.scalars:
            source.typedef(name, dtype, self.lanes)
        lists = {"INPUTS": self.inputs, "OUTPUTS": self.outputs, "SCALARS": self.scalars}
        for macro, members in lists.items():
            uses = " ".join(f"EACH({member[0]})" for member in members)
            source.add(f"#define {macro}(EACH) {uses}")
        source.include("cursor.h")

    def declare_reader(
        self,
        source: Source,
        name: str,
        expression: Expression,
        given: Expression | None = None,
        *,
        one: bool = False,
    ) -> None:
        """Append the hook `name(at, p, axis, count)`, with one more parameter if one is `given`.

        It returns `expression` for the next LANES of the `count` positions left along `axis`.
        If `one`, every lane has the first position, which need not be aligned.
        """
        extra = f", {c_types.value_type(given.dtype, self.lanes)} {given.name}" if given else ""
        value = source.render(expression, self.lanes)
        scalars = dict(self.scalars)
        lines = [
            (
                f"INLINE {c_types.value_type(expression.dtype, self.lanes)} "
                f"{name}(Cursor at, const Params *p, int axis, index_t count{extra})\n{{"
            )
        ]
        for each in expression.variables():
            if given and each == given.name:
                continue
            gather = f"{each}_gather(at.{each}, p->{each}_strides[axis], count)"
            if one:
                gather = f"({each}_lanes)({each}_load(at.{each}))"
            splat = f"({each}_lanes)(at.{each})"
            lines.append(f"    const {each}_lanes {each} = {splat if each in scalars else gather};")
        for each, step in (step for node in expression.nodes() for step in node.steps):
            kind = c_types.value_type(step.dtype, self.lanes)
            lines.append(f"    const {kind} {each} = {source.render(step, self.lanes)};")
        source.add("\n".join([*lines, f"    return {value};\n}}"]))


class Nest:
    """Named arrays that are walked together. Their axes are listed innermost first."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self.layouts = dict(layouts)
        self.shape = next(iter(layouts.values())).shape

    @classmethod
    def merged(cls, layouts: Mapping[str, Layout], order: Sequence[int]) -> "Nest":
        """Make the fewest loops that visit the axes `order`, which lists them outermost first."""
        if not order:
            return cls({name: Layout((), (), x.dtype, x.alignment) for name, x in layouts.items()})
        if len(order) == 1 and next(iter(layouts.values())).shape[order[0]] != 1:
            return cls({name: layout.select(order) for name, layout in layouts.items()})
        merged = merge_axes([layout.select(order) for layout in layouts.values()])
        return cls(
            {
                name: Layout(shape[::-1], strides[::-1], dtype, alignment)
                for name, (shape, strides, dtype, alignment) in zip(layouts, merged, strict=True)
            }
        )

    @property
    def size(self) -> int:
        """The number of positions."""
        return math.prod(self.shape)

    def length(self, axis: int) -> int:
        """The size of `axis`, which is 1 past the last."""
        return self.shape[axis] if axis < len(self.shape) else 1

    def stride(self, name: str, axis: int) -> int:
        """The stride of an array along `axis`, which is 0 past the last."""
        return self.layouts[name].strides[axis] if axis < len(self.shape) else 0

    def reordered(self, axes: Sequence[int]) -> "Nest":
        """Return the nest of `axes`, in that order."""
        return Nest({name: layout.select(axes) for name, layout in self.layouts.items()})

    def around(self, length: int, strides: Mapping[str, int]) -> "Nest":
        """Return the nest with a new axis 0; arrays that `strides` leaves out stay put along it."""
        return Nest(
            {
                name: Layout((length, *shape), (strides.get(name, 0), *steps), dtype, alignment)
                for name, (shape, steps, dtype, alignment) in self.layouts.items()
            }
        )

    def aligned_access(self, name: str, axis: int, lanes: int) -> Access | None:
        """Tell how a GPU can take whole vectors of an array along `axis`, if it can."""
        layout = self.layouts[name]
        if self.length(axis) % lanes:
            return None
        if self.stride(name, axis) == 0:
            return "repeated"
        others = (
            stride
            for index, stride in enumerate(layout.strides)
            if index != axis and self.shape[index] > 1
        )
        on_grid = layout.alignment % lanes == 0 and all(stride % lanes == 0 for stride in others)
        return "aligned" if on_grid and layout.strides[axis] == 1 else None

    def with_loose_lanes(self, operands: Operands, lanes: int, names: Sequence[str]) -> Operands:
        """Give a GPU `lanes` along axis 0 anyway: whole vectors for those `names` that allow it."""
        for name in names:
            operands = operands.accessed(self.aligned_access(name, 0, lanes) or "loose", name)
        return operands._replace(lanes=lanes)

    def with_gathers(self, operands: Operands, **axes: int) -> Operands:
        """Unroll a CPU's gathers of large, strided inputs, along `axes[name]` or else axis 0."""

        def access(name: str) -> Access:
            if self.stride(name, axes.get(name, 0)) in (0, 1) or operands.lanes == 1:
                return "any"
            low, high = self.layouts[name].extent
            # A short array counts as a long one if it is read often enough.
            return "strided" if max(high - low, self.size // 16) >= _LEAST_STRIDED_SPAN else "any"

        inputs = tuple((name, dtype, access(name)) for name, dtype, _ in operands.inputs)
        return operands._replace(inputs=inputs)

    def operands(
        self,
        traits: Traits,
        lanes: int,
        *,
        axis: int = 0,
        outputs: Sequence[str] = ("out",),
        scalars: Mapping[str, DType] | None = None,
        one_at_a_time: Sequence[str] = (),
    ) -> Operands:
        """Describe the arrays for a kernel whose vectors run along `axis`.

        A GPU gets one lane unless every array allows whole vectors, `one_at_a_time` apart.
        """
        accesses: dict[str, Access] = dict.fromkeys(
            self.layouts, "any" if traits.is_cpu else "loose"
        )
        if not traits.is_cpu and lanes > 1:
            vectors = [name for name in self.layouts if name not in one_at_a_time]
            found = {name: self.aligned_access(name, axis, lanes) for name in vectors}
            if all(found.values()):
                accesses.update((name, access) for name, access in found.items() if access)
            else:
                lanes = 1
        arrays = [(name, layout.dtype, accesses[name]) for name, layout in self.layouts.items()]
        return Operands(
            inputs=tuple(array for array in arrays if array[0] not in outputs),
            outputs=tuple(array for array in arrays if array[0] in outputs),
            scalars=tuple((scalars or {}).items()),
            lanes=lanes,
            max_rank=round_up(max(len(self.shape), 1), _RANK_STEP),
        )

    def launch(
        self,
        traits: Traits,
        operands: Operands,
        source: str,
        kernel: str,
        *,
        groups: int,
        group_size: int = 1,
        params: Params,
        bind: Mapping[str, str] | None = None,
        label: str = "",
        reach: int | None = None,
        options: str = "",
        positions: int | None = None,
    ) -> Plan:
        """Plan a kernel whose parameters are OPERANDS; `p` gains rank, shape and the strides."""
        spare = operands.max_rank - len(self.shape)
        names = [array[0] for array in operands.inputs + operands.outputs]
        return launch(
            traits,
            source,
            kernel,
            groups=groups,
            group_size=group_size,
            arrays=names,
            params={
                "rank": len(self.shape),
                "shape": self.shape + (1,) * spare,
                **{f"{name}_strides": self.layouts[name].strides + (0,) * spare for name in names},
                **params,
            },
            reach=reach or max(layout.reach for layout in self.layouts.values()),
            options=options,
            positions=self.size if positions is None else positions,
            scalars=[name for name, _ in operands.scalars],
            bind=bind,
            label=label,
        )
