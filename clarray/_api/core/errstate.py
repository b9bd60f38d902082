"""NumPy's floating-point error settings. Kernels raise no flags, so only host work obeys them."""

from collections.abc import Mapping
from typing import Any

import numpy as np


def errstate(
    *,
    call: None = None,
    all: str | None = None,
    divide: str | None = None,
    over: str | None = None,
    under: str | None = None,
    invalid: str | None = None,
) -> np.errstate:
    """Return a context, or a decorator, that sets modes as `seterr` does. It refuses a `call`."""
    _checked("errstate", {"call": call})
    modes = {"all": all, "divide": divide, "over": over, "under": under, "invalid": invalid}
    return np.errstate(**_checked("errstate", modes))


def geterr() -> Mapping[str, Any]:
    """Return the mode for each kind of floating-point error."""
    return np.geterr()


def seterr(
    all: str | None = None,
    divide: str | None = None,
    over: str | None = None,
    under: str | None = None,
    invalid: str | None = None,
) -> Mapping[str, Any]:
    """Set NumPy's modes to "ignore" or "warn", and return the old ones. A device never warns."""
    modes = {"all": all, "divide": divide, "over": over, "under": under, "invalid": invalid}
    return np.seterr(**_checked("seterr", modes))


def _checked(function: str, modes: dict[str, Any]) -> dict[str, Any]:
    for kind, mode in modes.items():
        if mode not in (None, "ignore", "warn"):
            raise ValueError(
                f"{function}: a device reports no floating-point errors, so {kind}={mode!r} cannot "
                "work; use 'ignore' or 'warn', and test results with isfinite"
            )
    return modes
