"""The join over a team is one tree, by shuffles in warps or sub-groups, or through local memory."""

import re

import numpy as np
import pytest

import clarray as xp
from clarray._kernels.codegen.planning import launch
from clarray._kernels.codegen.source import Source
from clarray._kernels.codegen.team_join import declare_join
from clarray._ops.core import running
from tests.support import assert_equal, random

GROUP = 256
KERNEL = """
__attribute__((reqd_work_group_size(GROUP, 1, 1)))
kernel void joins(global uint *values, global uint *words, const Params p)
{
    local uint2 shared[join_room];
    const int item = get_local_id(0);
    const int member = item / p.spacing % p.team;
    global uint *at = values + p.values_offset + 2 * item;
    words += p.words_offset;
    const uint2 all = join((uint2)(at[0], at[1]), shared, member, p.team, p.spacing, words);
    at[0] = all.x;
    at[1] = all.y;
}
"""
# What the instruction does, for devices that lack it.
SHUFFLE = """
    words[get_local_id(0)] = word;
    barrier(CLK_GLOBAL_MEM_FENCE);
    other = words[(get_local_id(0) & -WIDTH) + (place & (WIDTH - 1))];
    barrier(CLK_GLOBAL_MEM_FENCE);
"""


def program(traits, shuffles, sub_group):
    source = Source()
    source.define(GROUP=GROUP, WIDTH=sub_group or 32)
    if sub_group == 8:
        # The form that has no loops.
        source.add("#define MESA_GPU")
    if sub_group:
        source.add("#undef SUB_GROUP_SHUFFLE_ANY")
        source.add("#undef SUB_GROUP_SIZE\n#undef SUB_GROUP_SHUFFLE")
        source.define(SUB_GROUP_SIZE=sub_group, SUB_GROUP_SHUFFLE=1)
    # Neither commutative nor associative, so any other order shows.
    combined, context = "3 * a + 7 * b.yx", "global uint *words"
    declare_join(source, "join", "uint2", combined, shuffles=shuffles, context=context)
    source.add(KERNEL)
    text = source.text()
    if sub_group or (shuffles and not traits.ptx_capability):
        text = re.sub(r"asm volatile.*|other = SUB_GROUP.*", SHUFFLE, text)
        text = text.replace("uint words[", "uint each[").replace("moved.words", "moved.each")
        text = text.replace("int place)", f"int place, {context})")
        text = re.sub(r"(join_shuffle\(mine, [^)]*)", r"\1, words", text)
    return text


@pytest.mark.parametrize(
    ("shuffles", "across", "sub_group"),
    [
        (False, False, 0),
        (False, True, 0),
        (True, False, 0),
        (False, False, 8),
        (False, False, 16),
        (False, False, 128),
    ],
)
def test_every_member_gets_the_balanced_tree(shuffles, across, sub_group):
    device = xp.default_device()
    source, host = program(device._traits, shuffles, sub_group), random((GROUP, 2), "uint32")
    for team in (2**power for power in range(GROUP.bit_length())):
        spacing = GROUP // team if across else 1
        tree = members = host.reshape(-1, team, spacing, 2)
        while tree.shape[1] > 1:
            tree = 3 * tree[:, ::2] + 7 * tree[:, 1::2, :, ::-1]
        plan = launch(
            device._traits,
            source,
            "joins",
            groups=1,
            group_size=GROUP,
            arrays=("values", "words"),
            params={"team": team, "spacing": spacing},
            reach=host.size,
        )
        values = xp.asarray(host, copy=True)
        running.run(device, plan, {"values": values, "words": xp.empty(GROUP, xp.uint32)})
        assert_equal(values, np.broadcast_to(tree, members.shape).reshape(host.shape))
