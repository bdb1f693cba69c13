"""Transcendental functions: glibc's vector ones where they exist, and the C library's scalar ones elsewhere."""

import ctypes
import functools
from typing import NamedTuple

from warpforth.backends.llvm.text import Code, Operand
from warpforth.ir import opcodes

# By the x86-64 vector ABI: the feature that a variant needs, its letter, and its lanes of f64.
_VARIANTS = (("+avx512dq", "e", 8), ("+avx2", "d", 4), ("+sse2", "b", 2))
_PURE = "nounwind willreturn memory(none)"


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
    found = {}
    for opcode in opcodes.MATHS:
        for name, width in ((opcode.name, lanes), (f"{opcode.name}f", 2 * lanes)):
            symbol = f"_ZGV{letter}N{width}{'v' * len(opcode.operands)}_{name}"
            if function := getattr(library, symbol, None):
                found[name] = VectorFunction(symbol, ctypes.cast(function, ctypes.c_void_p).value or 0, width)
    return found


def apply(code: Code, library: Library, name: str, *args: Operand) -> Operand:
    """A scalar goes through the vector function too, so that a result never depends on the block's shape."""
    function, lanes = library.get(name), args[0].type.lanes
    if function is None and lanes == 0:
        return code.call(args[0].type, name, *args, attributes=_PURE)
    if function is None:
        results = (apply(code, library, name, *(code.lane(arg, n) for arg in args)) for n in range(lanes))
        return code.concatenate([code.splat(result, 1) for result in results])
    if lanes == 0:
        return code.lane(apply(code, library, name, *(code.splat(arg, function.lanes) for arg in args)), 0)
    if lanes < function.lanes:
        repeated = (code.concatenate([arg] * (function.lanes // lanes)) for arg in args)
        return code.slice(apply(code, library, name, *repeated), 0, lanes)
    parts = ([code.slice(arg, start, function.lanes) for arg in args] for start in range(0, lanes, function.lanes))
    return code.concatenate([code.call(part[0].type, function.symbol, *part, attributes=_PURE) for part in parts])
