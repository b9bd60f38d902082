"""NumPy-style arrays on any OpenCL device."""

from numpy import (
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
)

from clarray._array import CLArray
from clarray._functions.creation import asarray, empty, full, ones, zeros
from clarray._functions.elementwise import (
    abs,
    add,
    divide,
    exp,
    log,
    maximum,
    minimum,
    multiply,
    negative,
    sqrt,
    subtract,
)
from clarray._functions.manipulation import broadcast_to, permute_dims, reshape
from clarray._functions.searching import argmax, argmin, where
from clarray._functions.statistical import max, mean, min, prod, sum
from clarray._functions.utility import all, any
from clarray._runtime.device import Device
from clarray._runtime.profiling import profile
from clarray._runtime.selection import (
    cache_info,
    default_device,
    devices,
    empty_cache,
    memory_info,
    synchronize,
    use_device,
)

__version__ = "0.1.0"

__all__ = [
    "CLArray",
    "Device",
    "abs",
    "add",
    "all",
    "any",
    "argmax",
    "argmin",
    "asarray",
    "bool",
    "broadcast_to",
    "cache_info",
    "complex64",
    "complex128",
    "default_device",
    "devices",
    "divide",
    "empty",
    "empty_cache",
    "exp",
    "float16",
    "float32",
    "float64",
    "full",
    "int8",
    "int16",
    "int32",
    "int64",
    "log",
    "max",
    "maximum",
    "mean",
    "memory_info",
    "min",
    "minimum",
    "multiply",
    "negative",
    "ones",
    "permute_dims",
    "prod",
    "profile",
    "reshape",
    "sqrt",
    "subtract",
    "sum",
    "synchronize",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "use_device",
    "where",
    "zeros",
]
