"""Packing truth values into bits, and back. Eight bytes are handled as one little-endian word."""

from typing import Any

from clarray._array import CLArray
from clarray._kernels.codegen.expression import Expression, apply, cast, constant, variable
from clarray._kernels.codegen.scalar_ops import (
    ADD,
    BITWISE_AND,
    BITWISE_OR,
    BITWISE_RIGHT_SHIFT,
    MULTIPLY,
)
from clarray._ops.core import copying
from clarray._ops.core.host import as_array
from clarray._ops.elementwise.applying import evaluate
from clarray._ops.indexing import gathering
from clarray._ops.shape import views
from clarray._types.dtypes import BOOL, UINT8, UINT64
from clarray._types.layout import round_up, to_integer
from clarray._types.records import record_of

# A product with one of these collects the lowest bits of a word's bytes in its highest byte.
_COLLECTORS = {"big": 0x8040201008040201, "little": 0x0102040810204080}
# These keep another bit in each byte of a word.
_PICKERS = {"big": _COLLECTORS["little"], "little": _COLLECTORS["big"]}
_LOWEST_BITS = constant(0x0101010101010101, UINT64)
_ORDER = variable("order", UINT64)
_SEVEN_BITS = constant(0x7F7F7F7F7F7F7F7F, UINT64)


def _top_bits(word: Expression) -> Expression:
    """Return the top bit of each byte as that byte's 0 or 1."""
    return apply(BITWISE_AND, apply(BITWISE_RIGHT_SHIFT, word, constant(7, UINT64)), _LOWEST_BITS)


# Adding 127 to a byte of up to 128 carries any bit of it to the top.
_WORD = variable("x0", UINT64)
_FLAGS = _top_bits(
    apply(BITWISE_OR, apply(ADD, apply(BITWISE_AND, _WORD, _SEVEN_BITS), _SEVEN_BITS), _WORD)
)
_PACKED = apply(BITWISE_RIGHT_SHIFT, apply(MULTIPLY, _FLAGS, _ORDER), constant(56, UINT64))
_PICKED = apply(
    BITWISE_AND, apply(MULTIPLY, cast(variable("x0", UINT8), UINT64), _LOWEST_BITS), _ORDER
)
_UNPACKED = _top_bits(apply(ADD, _PICKED, _SEVEN_BITS))


def packbits(a: Any, /, axis: int | None = None, bitorder: str = "big") -> CLArray:
    """Pack eight elements along `axis` into each uint8, with a 1 for each that is not zero."""
    x, axis = _lines("packbits", a, axis, bitorder)
    if not record_of(x.dtype).is_whole:
        raise TypeError(f"packbits: needs integers or bools, not {x.dtype}")
    flags = x if x.dtype.itemsize == 1 else x != BOOL.type(0)
    if x.shape[-1] % 8 or flags._offset % 8 or not flags._layout.is_contiguous:
        flags = _with_length(flags, round_up(x.shape[-1], 8))
    words = views.reinterpret("packbits", flags, UINT64)
    packed = copying.empty(CLArray, words.shape, UINT8, x.device)
    evaluate("packbits", _PACKED, packed, x0=words, order=UINT64.type(_COLLECTORS[bitorder]))
    return _put_back("packbits", packed, axis)


def unpackbits(
    a: Any, /, axis: int | None = None, count: int | None = None, bitorder: str = "big"
) -> CLArray:
    """Return the bits of uint8 along `axis`: `count` of them, or if negative, so many fewer."""
    x, axis = _lines("unpackbits", a, axis, bitorder)
    if x.dtype != UINT8:
        raise TypeError(f"unpackbits: needs uint8, not {x.dtype}")
    total = 8 * x.shape[-1]
    length = total if count is None else to_integer("unpackbits", "count", count)
    if length < -total:
        raise ValueError(f"unpackbits: cannot leave out {-length} of {total} bits")
    words = copying.empty(CLArray, x.shape, UINT64, x.device)
    evaluate("unpackbits", _UNPACKED, words, x0=x, order=UINT64.type(_PICKERS[bitorder]))
    bits = views.reinterpret("unpackbits", words[..., None], UINT8).reshape(*x.shape[:-1], total)
    if length != total:
        bits = _with_length(bits, length + total if length < 0 else length)
    return _put_back("unpackbits", bits, axis)


def _lines(function: str, a: Any, axis: int | None, bitorder: str) -> tuple[CLArray, int]:
    if bitorder not in _COLLECTORS:
        raise ValueError(f'{function}: bitorder must be "big" or "little", not {bitorder!r}')
    x, axis = gathering.along_axis(function, as_array(function, CLArray, a), axis)
    return x if axis == x.ndim - 1 else views.moveaxis(function, x, axis, -1), axis


def _put_back(function: str, x: CLArray, axis: int) -> CLArray:
    """Return new lines in C order, with their axis where it was."""
    return x if axis == x.ndim - 1 else copying.contiguous(views.moveaxis(function, x, -1, axis))


def _with_length(x: CLArray, length: int) -> CLArray:
    """Return a copy in C order whose last axis is cut short, or filled up with zeros."""
    out = copying.empty(CLArray, (*x.shape[:-1], length), x.dtype, x.device)
    out[..., : x.shape[-1]] = x[..., :length]
    out[..., x.shape[-1] :] = 0
    return out
