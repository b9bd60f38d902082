"""What every planner needs: its cache, its vector width and its launches."""

import functools
import struct
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TypeVar, cast

from clarray._runtime.launch import Launch, Plan
from clarray._runtime.traits import Traits
from clarray._types import dtypes
from clarray._types.dtypes import DType
from clarray._types.layout import Layout, ceil_div
from clarray._types.records import record_of
from clarray._types.sizes import derive, pack

Params = Mapping[str, int | tuple[int, ...] | list[int]]
_Function = TypeVar("_Function", bound=Callable[..., object])

_CACHE_ENTRIES = 4096
_LARGEST_INDEX = 2**63 - 1
_MOST_CPU_LANES = 16
_MOST_GPU_LANES = 8
# Below this many elements, waking another core costs more than it saves.
_LEAST_CPU_SHARE = 1 << 15
# More than two wake each other, and need small shares to end together.
_LEAST_FURTHER_SHARE = 1 << 13
_CPU_SHARES_PER_CORE = 16
_CACHE_PER_CORE = 512 << 10
CACHE_LINE = 64
# A CPU's cache keeps little of a result this large.
LEAST_UNCACHED_BYTES = 16 << 20
_LEAST_COUNTED_WORK = 1 << 18
_GPU_OVER_CPU_SPEED = 256


def cached(planner: _Function) -> _Function:
    """Remember the latest results of a pure function of hashable values."""
    return cast(_Function, functools.lru_cache(maxsize=_CACHE_ENTRIES)(planner))


def vector_lanes(
    traits: Traits, stored: Collection[DType], computed: Collection[DType] = (), registers: int = 1
) -> int:
    """Return how many elements a work-item takes at once, from the dtypes that its kernel uses.

    A CPU fills `registers` vector registers with the widest value; a GPU makes one widest load.
    """
    return _vector_lanes(traits, frozenset(stored), frozenset(computed), registers)


@cached
def _vector_lanes(
    traits: Traits, stored: frozenset[DType], computed: frozenset[DType], registers: int
) -> int:
    used = stored | computed
    if any(record_of(dtype).is_complex for dtype in used):
        return 1
    if traits.is_cpu:
        widest = max(dtypes.value_dtype(dtype).itemsize for dtype in used)
        return min(_MOST_CPU_LANES, registers * traits.vector_bytes // widest)
    return min(_MOST_GPU_LANES, traits.vector_bytes // max(dtype.itemsize for dtype in stored))


def cpu_shares(traits: Traits, tasks: int, elements_per_task: int = 1) -> tuple[int, int]:
    """Split `tasks` among CPU work-items; return how many there are, and the tasks of each."""
    share = derive(_cpu_share, traits.compute_units, tasks, elements_per_task)
    return ceil_div(tasks, share), share


def _cpu_share(cores: int, tasks: int, elements_per_task: int) -> int:
    worthwhile = max(1, tasks * elements_per_task // _LEAST_CPU_SHARE)
    if cores > 2 and worthwhile > 1:
        worthwhile = tasks * elements_per_task // _LEAST_FURTHER_SHARE
    # With a share more than the cores have each, all but one would idle for it.
    even = cores * min(worthwhile // cores, _CPU_SHARES_PER_CORE)
    return ceil_div(tasks, even or worthwhile)


def fits_caches(traits: Traits, layout: Layout) -> bool:
    """Tell whether a CPU's cores can hold an array between them, each in a cache of its own."""
    return layout.span <= traits.compute_units * _CACHE_PER_CORE


def launch(
    traits: Traits,
    source: str,
    kernel: str,
    *,
    groups: int,
    group_size: int = 1,
    arrays: Sequence[str],
    params: Params,
    reach: int,
    scalars: Sequence[str] = (),
    bind: Mapping[str, str] | None = None,
    label: str = "",
    options: str = "",
    positions: int = 0,
) -> Plan:
    """Return the plan of one launch of `kernel`, in a one-dimensional grid.

    The kernel's parameters are a pointer for each of `arrays`, `const Params p`, and `scalars`.
    `p` has a field `<array>_offset` that the kernel adds to that pointer, and an `index_t` field
    or array for each of `params`. `reach` bounds the indices that the kernel forms, and so decides
    the width of `index_t`. `bind` gives an array's name in the plan, where it is not the kernel's.
    `positions` counts the turns of the innermost loop, if they are more than `reach`.
    """
    work = derive(max, reach, positions) // (1 if traits.is_cpu else _GPU_OVER_CPU_SPEED)
    values: list[int] = []
    fields = []
    for name, value in params.items():
        if isinstance(value, tuple | list):
            values.extend(value)
            fields.append(f"{name}[{len(value)}]")
        else:
            values.append(value)
            fields.append(name)
    # A value past the reach, such as the stride of a window that never moves, needs the width too.
    largest = derive(_largest, reach, *values)
    wide = largest >= traits.wide_index_from
    if largest > _LARGEST_INDEX:
        raise ValueError(f"{label or kernel}: the operands or the result have too many elements")
    launched = Launch(
        source=_with_params(source, tuple(arrays), tuple(fields), wide),
        options=options,
        kernel=kernel,
        label=label or kernel,
        global_size=(groups * group_size,),
        group_size=(group_size,),
        arrays=tuple(map(bind.get, arrays, arrays) if bind else arrays),
        offsets=_offsets_struct(len(arrays)),
        # The last item pads the struct to the alignment of its offsets.
        params=pack(f"{len(values)}{'q' if wide else 'i'}0q", *values),
        scalars=tuple(scalars),
        work=derive(_counted, work),
        reach=reach,
    )
    return Plan((launched,))


def _largest(*values: int) -> int:
    return max(map(abs, values))


def _counted(work: int) -> int:
    return work if work >= _LEAST_COUNTED_WORK else 0


@cached
def _with_params(source: str, arrays: Sequence[str], fields: Sequence[str], wide: bool) -> str:
    index = "long" if wide else "int"
    return "\n".join(
        [
            f"typedef {index} index_t;",
            f"typedef u{index} count_t;",
            "typedef struct {",
            *(f"    long {name}_offset;" for name in arrays),
            *(f"    index_t {field};" for field in fields),
            "} Params;",
            source,
        ]
    )


@functools.cache
def _offsets_struct(count: int) -> struct.Struct:
    return struct.Struct(f"{count}q")
