"""Transcendental functions: glibc's vector ones where they exist, and the C library's scalar ones elsewhere."""

import ctypes
import functools
from typing import NamedTuple

from warpforth.backends.llvm_text import Code, Operand
from warpforth.ir import opcodes

# By the x86-64 vector ABI: the feature that a variant needs, its letter, and its lanes of f64.
_VARIANTS = (("+avx512dq", "e", 8), ("+avx2", "d", 4), ("+sse2", "b", 2))


class VectorFunction(NamedTuple):
    symbol: str
    address: int
    lanes: int


Library = dict[str, VectorFunction]


@functools.cache
def vector_library(features: str) -> Library:
    variant = next((each for each in _VARIANTS if each[0] in features.split(",")), None)
    if variant is None:
        return {}
    _, letter, lanes = variant
    try:
        library = ctypes.CDLL("libmvec.so.1")
    except OSError:
        return {}
    symbols = {opcode.name: f"_ZGV{letter}N{lanes}v_{opcode.name}" for opcode in opcodes.MATHS}
    return {
        name: VectorFunction(symbol, ctypes.cast(getattr(library, symbol), ctypes.c_void_p).value or 0, lanes)
        for name, symbol in symbols.items()
        if hasattr(library, symbol)
    }


def apply(code: Code, library: Library, name: str, argument: Operand) -> Operand:
    """A scalar goes through the vector function too, so that a result never depends on the block's shape."""
    function = library.get(name)
    if function is None:
        return code.intrinsic(name, argument)
    lanes = argument.type.lanes
    if lanes == 0:
        return code.lane(apply(code, library, name, code.splat(argument, function.lanes)), 0)
    if lanes < function.lanes:
        repeated = code.concatenate([argument] * (function.lanes // lanes))
        return code.slice(apply(code, library, name, repeated), 0, lanes)
    parts = [code.slice(argument, start, function.lanes) for start in range(0, lanes, function.lanes)]
    pure = "nounwind willreturn memory(none)"
    return code.concatenate([code.call(part.type, function.symbol, part, attributes=pure) for part in parts])
