"""Build the tour's kernels with each vendor's compiler that is installed, and print their needs.

The run fails if a kernel does not build, or if a hot one has scratch or spills.
"""

import argparse
import hashlib
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

import clarray as xp
from clarray._kernels.gemm import tuning
from clarray._kernels.gemm.gemm import plan_matmul, product_of
from clarray._runtime.queue import Queue
from clarray._types.dtypes import FLOAT32
from clarray._types.layout import dense
from tests.kernel_tour import FAMILIES
from tests.quick_builds import quick_builds
from tests.vendor_compilers import COMPILERS, BuildError

# The tour's arrays are small, so few compute units bring out the strategies for large ones.
GPU = {
    "is_cpu": False,
    "vendor": "unknown",
    "has_float64": False,
    "compute_units": 4,
    "vector_bytes": 16,
    "max_group_size": 256,
    "local_memory": 32 * 1024,
    "ptx_capability": 0,
    "dots_bytes": True,
    "wide_index_from": 2**30,
}
# The families in which programs spend their time.
HOT = {
    "elementwise",
    "reductions",
    "softmax",
    "scans",
    "products",
    "windows",
    "attention",
    "layers",
    "quantized",
    "block_quantized_weights",
    "fusion",
    "fused_statements",
    "computed_factors",
    "joined_steps",
}


class Program(NamedTuple):
    family: str
    source: str
    # A label for each of its kernels that was launched.
    kernels: dict[str, str]


def programs_of(families, vendor="unknown"):
    """Run `families` on the default device as a GPU, and return the programs that they launch."""
    real, prepare, found = xp.default_device(), Queue.prepare, {}

    def note(queue, launch):
        program = found.setdefault(launch.source, Program(family.__name__, launch.source, {}))
        program.kernels.setdefault(launch.kernel, launch.label)
        return prepare(queue, launch)

    device = real._posing_as(real._traits._replace(**GPU | {"vendor": vendor}))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Queue, "prepare", note)
        with quick_builds(), xp.use_device(device):
            for family in families:
                family("float32")
                xp.synchronize()
    return list(found.values())


def programs_of_tilings():
    """Return a large float32 product's program for each tiling of the portable kernel."""
    traits = xp.default_device()._traits._replace(**GPU)
    layouts = dict.fromkeys(("a", "b", "out"), dense((4096, 4096), FLOAT32))
    found = []
    for tiling in (*tuning.shipped(traits, "gpu", 4), *tuning.alternatives(traits, "gpu")):
        trying = traits._replace(trial=("gpu", tiling), group_limit=None)
        launch = plan_matmul(trying, product_of(FLOAT32), layouts, "matmul").launches[0]
        tile, item = "x".join(map(str, tiling[1:4])), "x".join(map(str, tiling[4:6]))
        found.append(Program("tilings", launch.source, {"gemm": f"{tile}, {item}"}))
    return found


def survey(programs, compilers, folder):
    """Print a row for each kernel and compiler, and return the faults."""
    faults = []
    print(f"{'':60}{'registers':>10}{'scratch':>8}{'spills':>7}{'width':>6}")
    for family, source, kernels in programs:
        path = folder / f"{family}_{hashlib.sha256(source.encode()).hexdigest()[:8]}.cl"
        path.write_text(source)
        for vendor, compiler in compilers.items():
            try:
                built = compiler.build(path)
            except BuildError as error:
                faults.append(f"{vendor} cannot build {path.name}:\n{error}")
                continue
            for kernel, label in kernels.items():
                registers, scratch, spills, width = built[kernel]
                name = kernel if label == kernel else f"{kernel} ({label})"
                row = f"{path.stem:28}{name[:26]:27}{vendor:5}{registers:10}{scratch:8}{spills:7}"
                print(f"{row}{width:6}", flush=True)
                if family in HOT and (scratch or spills):
                    faults.append(row)
    return faults


def main():
    families = {each.__name__: each for each in FAMILIES}
    parser = argparse.ArgumentParser("python -m tests.vendor_tour", description=__doc__)
    parser.add_argument("--compilers", nargs="+", choices=COMPILERS)
    parser.add_argument("--families", nargs="+", choices=families, default=families)
    parser.add_argument(
        "--tilings", action="store_true", help="build the product's tilings instead"
    )
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the programs")
    given = parser.parse_args()
    compilers = {name: COMPILERS[name]() for name in given.compilers or COMPILERS}
    missing = [name for name, each in compilers.items() if not each.is_installed]
    if missing and (given.compilers or len(missing) == len(compilers)):
        parser.error(f"not installed: {', '.join(missing)}; see docs/testing.md")
    for name, each in compilers.items():
        print(f"{name}: {each.target if each.is_installed else 'not installed'}")
    compilers = {name: each for name, each in compilers.items() if each.is_installed}
    chosen = [families[name] for name in given.families]
    faults = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = (given.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name, each in compilers.items():
            programs = programs_of_tilings() if given.tilings else programs_of(chosen, each.vendor)
            faults += survey(programs, {name: each}, folder)
    print(f"\n{len(faults)} faults", *faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
