"""Calls transcendental functions: glibc's vector ones where they exist, and the C library's scalar ones elsewhere."""

from warpforth.backends.cpu.math.libmvec import Library
from warpforth.backends.llvm.text import Code, Operand

# LLVM would fold a builtin, or turn `pow` into other operations, with other bits and only where it sees a constant.
_PURE = "nobuiltin nounwind willreturn memory(none)"


def apply(code: Code, library: Library, name: str, *args: Operand) -> Operand:
    """Calls the C function `name` on scalars or vectors.

    A scalar goes through the vector function too, so that a result never depends on the block's shape.
    """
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
