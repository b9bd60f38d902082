"""Finding the scalar operations whose bits depend on a vector's width, or on its other lanes.

`python -m tests.lane_sweep [DTYPE ...]` runs every operation on reals at every width, once with
like values side by side and once shuffled. It prints those whose results differ, and fails if
`depends_on_lanes` does not know one of them.
"""

import sys

import numpy as np

import clarray as xp
from clarray._kernels.codegen import extra_ops, scalar_ops, special_ops
from clarray._kernels.codegen.expression import apply, cast, variable
from clarray._kernels.codegen.planning import launch
from clarray._kernels.codegen.source import Source
from clarray._ops.core import running
from clarray._types import dtypes
from tests.builtin_sweep import mixed

WIDTHS = (1, 2, 4, 8, 16)
OPERANDS = ("x0", "x1", "x2", "x3")


def operations(dtype):
    found = (op for table in (scalar_ops, extra_ops, special_ops) for op in vars(table).values())
    ops = dict.fromkeys(op for op in found if isinstance(op, scalar_ops.ScalarOp))
    return [op for op in ops if op.expression(dtype) and not op.name.startswith("bitwise")]


def operands(dtype):
    """Return columns of values, in runs of one magnitude, with hard ones at the end."""
    rng = np.random.default_rng(0)
    scales = np.repeat([1e-30, 1e-6, 0.01, 0.3, 1, 2, 5, 20, 80, 700, 1e4, 5e6, 1e8, 1e30], 2048)
    columns = []
    for seed in range(len(OPERANDS)):
        sizes = rng.permutation(scales.reshape(-1, 128)).ravel() if seed else scales
        ordinary = (rng.normal(size=sizes.size) * sizes).astype(dtype)
        columns.append(np.concatenate([ordinary, mixed(np.dtype(dtype), seed)]))
    # Powers take a short cut if a whole vector has one of these exponents.
    columns[1][8192:8320] = np.repeat([2, 0.5], 64)
    return np.array(columns)


def source_of(ops, dtype, lanes):
    """Return one kernel that applies the operation with the number `p.which` to whole columns."""
    source = Source()
    source.define(CPU=xp.default_device()._traits.is_cpu)
    source.array("x", dtype, lanes, "dense")
    given = [variable(name, dtype) for name in OPERANDS]
    loads = ", ".join(f"x_load_lanes(x + {n} * p.count + at)" for n in range(len(given)))
    cases = []
    for number, op in enumerate(ops):
        used = [
            cast(each, dtypes.BOOL) if place < op.conditions else each
            for place, each in enumerate(given[: len(op.parameters)])
        ]
        source.function(f"op{number}", cast(apply(op, *used), dtype), lanes, *given)
        cases.append(f"case {number}: x_store_lanes(out + at, op{number}({loads})); break;")
    body = "\n".join(cases)
    source.add(f"""
static __attribute__((noinline)) void sweep_body(global x_t *out, global x_t *x, Params p)
{{
ROLLED
for (int at = 0; at < p.count; at += {lanes}) switch (p.which) {{
{body}
}}
}}
kernel void sweep(global x_t *out, global x_t *x, Params p) {{ sweep_body(out, x, p); }}""")
    return source.text()


def bits_of(source, number, columns):
    x = xp.asarray(np.ascontiguousarray(columns))
    named = {"out": xp.asarray(np.zeros_like(columns[0])), "x": x}
    params = {"which": number, "count": columns.shape[1]}
    plan = launch(x.device._traits, source, "sweep", groups=1, arrays=named, params=params, reach=1)
    running.run(x.device, plan, named)
    found = np.asarray(named["out"])
    return np.where(np.isnan(found), np.nan, found).view(f"u{found.itemsize}")


def sweep(ops, dtype, widths=WIDTHS):
    """Return, for each operation whose bits vary, how many results differ and why."""
    columns = operands(dtype.name)
    order = np.random.default_rng(1).permutation(columns.shape[1])
    first, findings = {}, {}
    for lanes in widths:
        source = source_of(ops, dtype, lanes)
        for number, op in enumerate(ops):
            found = bits_of(source, number, columns)
            differing = {
                f"width {lanes}": found != first.setdefault(op, found),
                f"neighbours at {lanes}": found[order]
                != bits_of(source, number, columns[:, order]),
            }
            for cause, differs in differing.items():
                if differs.any():
                    findings.setdefault(op, {})[cause] = int(differs.sum())
    return findings


def main(names):
    unknown = 0
    for name in names or ("float32", "float64"):
        dtype = dtypes.to_dtype("lane_sweep", name)
        for op, causes in sweep(operations(dtype), dtype).items():
            is_known = scalar_ops.depends_on_lanes(op, dtype)
            unknown += not is_known
            print(f"{op.name} of {name}{'' if is_known else ' (UNKNOWN)'}: {causes}", flush=True)
    print(f"{unknown} operations depend on lanes unawares on {xp.default_device().driver}")
    sys.exit(bool(unknown))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(sys.argv[1:])
