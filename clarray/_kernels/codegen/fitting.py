"""Planning again when a kernel turns out to need too many registers for its work-group."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from clarray._runtime.launch import Plan
from clarray._runtime.traits import LEAST_GROUP_LIMIT, Traits

_Planner = TypeVar("_Planner", bound=Callable[..., Plan])


def fitted(planner: _Planner) -> _Planner:
    """Give a planner smaller limits until the driver allows its kernels their work-groups.

    What the planner's callers do with a plan must not depend on the size of its groups.
    """

    @functools.wraps(planner)
    def plan_to_fit(traits: Traits, *arguments: Any, **keywords: Any) -> Plan:
        plan = planner(traits, *arguments, **keywords)
        while traits.group_limit and (most := _tightest_limit(traits, plan)):
            traits = traits._replace(max_group_size=1 << (most.bit_length() - 1))
            plan = planner(traits, *arguments, **keywords)
        return plan

    return cast(_Planner, plan_to_fit)


def _tightest_limit(traits: Traits, plan: Plan) -> int:
    """Return the least limit that a launch passes, or 0 if planning again would not help."""
    assert traits.group_limit is not None
    limits = ((traits.group_limit(launch), *launch.group_size) for launch in plan.launches)
    most = min((most for most, size in limits if most < size), default=0)
    return most if LEAST_GROUP_LIMIT <= most < traits.max_group_size else 0
