"""The check of other vendors' compilers can fail. Those that are not installed are played."""

import pytest

from tests import kernel_tour, vendor_compilers
from tests.vendor_compilers import COMPILERS, BuildError, Needs
from tests.vendor_tour import HOT, Program, programs_of, survey

PLANTED = """
kernel void lean(global int *x) { x[get_global_id(0)] += 1; }
kernel void scratchy(global int *x)
{
    int kept[1000];
    for (int i = 0; i < x[0]; i++)
        kept[x[i]] = i;
    x[get_global_id(0)] = kept[x[1]];
}"""


class Played:
    is_installed = True

    def build(self, path):
        if "kernel" not in path.read_text():
            raise BuildError("no kernel")
        return {"lean": Needs(8, 0, 0, 32), "scratchy": Needs(8, 4000, 0, 32)}


@pytest.mark.parametrize("vendor", [Played, *(x for x in COMPILERS.values() if x().is_installed)])
def test_scratch_in_a_hot_kernel_is_a_fault(vendor, tmp_path):
    kernels = {"lean": "lean", "scratchy": "scratchy"}
    programs = [Program(family, PLANTED, kernels) for family in ("products", "factorizations")]
    hot, broken = survey([*programs, Program("sorts", "?", {})], {"it": vendor()}, tmp_path)
    assert hot.startswith("products")
    assert "scratchy" in hot
    assert broken.startswith("it cannot build sorts")


def test_the_tour_has_the_hot_families():
    assert {family.__name__ for family in kernel_tour.FAMILIES} >= HOT
    (program,) = programs_of([kernel_tour.joined_steps])
    assert [*program.kernels] == ["steps"]


def test_the_compilers_reports_are_read():
    amd = """amdhsa.kernels:
  - .args:
      - .name: x
    .private_segment_fixed_size: 36
    .sgpr_spill_count: 9
    .symbol:         first.kd
    .vgpr_count:     24
    .vgpr_spill_count: 2
    .wavefront_size: 32
"""
    assert vendor_compilers.read_amd(amd) == {"first": Needs(24, 36, 2, 32)}
    intel = b"""\xff
kernels:
  - name:            first
    execution_env:
      grf_count:       128
      simd_size:       32
      private_size:    2816
kernels_misc_info:
  - name:            first
"""
    assert vendor_compilers.read_intel(intel) == {"first": Needs(128, 88, 0, 32)}
