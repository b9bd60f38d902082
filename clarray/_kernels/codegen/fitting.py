"""Planning again when a kernel turns out to need too many registers for its work-group."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from clarray._runtime.launch import Plan
from clarray._runtime.traits import LEAST_GROUP_LIMIT, Traits

_Planner = TypeVar("_Planner", bound=Callable[..., Any])


def fitted(planner: _Planner) -> _Planner:
    """Give a planner smaller limits until the driver allows its kernels their work-groups.

    It returns a plan or None, a tuple that ends with one, or something whose `plan` makes one.
    What its callers do with that must not depend on the size of the groups.
    """

    @functools.wraps(planner)
    def plan_to_fit(traits: Traits, *arguments: Any, **keywords: Any) -> Any:
        planned = planner(traits, *arguments, **keywords)
        while traits.group_limit and (most := _tightest_limit(traits, _plan_in(planned))):
            traits = traits._replace(max_group_size=1 << (most.bit_length() - 1))
            planned = planner(traits, *arguments, **keywords)
        return planned

    return cast(_Planner, plan_to_fit)


def _plan_in(planned: Any) -> Plan:
    if planned is None:
        return Plan()
    if isinstance(planned, tuple):
        return planned[-1]
    return planned if isinstance(planned, Plan) else planned.plan()


def _tightest_limit(traits: Traits, plan: Plan) -> int:
    """Return the least limit that a launch passes, or 0 if planning again would not help."""
    assert traits.group_limit is not None
    limits = ((traits.group_limit(launch), *launch.group_size) for launch in plan.launches)
    most = min((most for most, size in limits if most < size), default=0)
    return most if LEAST_GROUP_LIMIT <= most < traits.max_group_size else 0
