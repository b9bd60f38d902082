"""Turning a kernel's program into a function that a chain can call, beside other such programs."""

import re
from typing import NamedTuple

from clarray._kernels.codegen import templates
from clarray._kernels.codegen.planning import cached
from clarray._kernels.steps.steps import each_macro

_KERNEL = re.compile(r"^(?:__attribute__\(\(reqd.*\n)?kernel void ((?s:.*?)^})", re.MULTILINE)
# Only a kernel may declare local memory. A lone array, on one line, can be turned into a pointer.
_LOCAL_ARRAY = re.compile(
    r"(?:\blocal ([\w# ]+?)|(global char \*)local) ([\w#]+)\[([^\];]*)\]((?:\[[^\];]*\])*)"
    r"(?: __attribute__\(\(aligned\((\d+)\)\)\))?;"
)
_OTHER_LOCAL = re.compile(r"\blocal\s[\w#\s]+(?:[;,\[]|__attribute__)")
_UNCHAINABLE = re.compile(
    # Barriers and instructions that need a whole work-group.
    r'(?<!bool )any_in_group\(|"(bar|barrier)\.|mbarrier|setmaxnreg'
    # Loads that take memory to be constant throughout a launch.
    r"|global\.nc|restrict"
    # Counters that PTX declares for a whole program, which two links would both declare. Only the
    # preprocessor knows whether a reduction takes those tickets, so none is a link.
    r"|takes_last_ticket"
    # The size of the grid, and softmax's waits for other work-groups.
    r"|get_num_groups|get_global_size|MOST_LOOKS"
)
_ATTRIBUTE = re.compile(r"__attribute__\(\(.*\)\)")
_MACRO = re.compile(r"^#define (\w+)", re.MULTILINE)
# What starts in the first column and names a type, a function or a table.
_DEFINITION = re.compile(
    r"^(?:(?:typedef .*?|\} ?)(\w+);$|\w[^(=\n]*?(\w+)(?:\(|\[.*=| =))", re.MULTILINE
)
_BUILT_INS = """\
#define get_local_size(axis) ((size_t)LINK_GROUP)
#define get_global_id(axis) (get_group_id(0) * LINK_GROUP + get_local_id(0))
#define barrier(fences) meet(LINK_GROUP, false)"""


class Kind(NamedTuple):
    """What a chain's program must hold to run a launch as a link."""

    # Its kernels have become functions.
    source: str
    kernel: str
    group_size: int
    arrays: int


@cached
def kind_for(source: str, kernel: str, size: int, arrays: int, has_scalars: bool) -> Kind | None:
    """Return the kind of a kernel with work-groups of `size`, if it can be a link."""
    if _UNCHAINABLE.search(source):
        return None
    source = _LOCAL_ARRAY.sub(_as_pointer, source)
    # The program's other kernels become functions too.
    if _OTHER_LOCAL.search(source):
        return None
    found = [text for text in _KERNEL.findall(source) if text.startswith(f"{kernel}(")]
    for text in found:
        # Only a cursor lists the types of the scalars.
        if has_scalars and "(OPERANDS)" not in text:
            return None
        # The rest of a warp would wait at its next shuffle for a work-item that had left early.
        if "return" in text and ("_shuffles 1" in source or ".sync" in source):
            return None
    # A compiler copies a struct that is passed by value a byte at a time.
    source = source.replace("const Params p", "const Params *restrict link_params")
    source = _KERNEL.sub(r"#define p (*link_params)\nINLINE void \1\n#undef p", source)
    return Kind(source, kernel, size, arrays) if found else None


def _as_pointer(array: re.Match[str]) -> str:
    """Declare a local array in the way that PTX allows any function."""
    element, name, length, inner = array[1] or array[2], array[3], array[4], array[5]
    room = f"LOCAL_ROOM(sizeof({element}[{length}]{inner}), {array[6] or 32})"
    return f"{element} local (*{name}){inner} = ({element} local (*){inner}){room};"


def as_link(number: int, kind: Kind) -> str:
    """Return a kind's program, which ends in the function `link<number>` and shares no name."""
    text = "\n".join(
        [
            f"#define LINK_GROUP {kind.group_size}\n#define LINK_KERNEL {kind.kernel}",
            each_macro("EACH_BUFFER", kind.arrays),
            _BUILT_INS,
            kind.source,
            templates.read("chain_ptx_link.h"),
        ]
    )
    macros = dict.fromkeys(_MACRO.findall(text))
    names = dict.fromkeys(map("".join, _DEFINITION.findall(_ATTRIBUTE.sub("", text))))
    renamed = {name: f"{name}_of_link{number}" for name in names if name not in macros}
    renamed["run_link"] = f"link{number}"
    before = (f"#define {name} {own}" for name, own in renamed.items())
    return "\n".join([*before, text, *(f"#undef {name}" for name in (*macros, *renamed))])
