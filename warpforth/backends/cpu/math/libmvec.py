"""Finds the vector maths functions that glibc has for a processor."""

import ctypes
import functools
from typing import NamedTuple

from warpforth.backends.cpu.processor import Processor
from warpforth.ir import opcodes

# By the x86-64 vector ABI: the feature that a variant needs, its letter, and its lanes of f64.
_VARIANTS = (("avx512dq", "e", 8), ("avx2", "d", 4), ("sse2", "b", 2))


class VectorFunction(NamedTuple):
    symbol: str
    address: int
    lanes: int


Library = dict[str, VectorFunction]  # by the name of the scalar function, such as "sinf"


@functools.cache
def functions(processor: Processor) -> Library:
    """The widest variant of each function. It is empty where there is no libmvec."""
    variant = next((each for each in _VARIANTS if processor.has(each[0])), None)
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


def addresses(processor: Processor) -> dict[str, int]:
    """Each function's address by its symbol, for the linker."""
    return {function.symbol: function.address for function in functions(processor).values()}
