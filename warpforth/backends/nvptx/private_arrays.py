"""Allocates a GPU thread's private arrays, and zeroes them 16 bytes at a time. LLVM's `memset` goes byte by byte."""

from warpforth.backends.llvm.shared_memory import round_up
from warpforth.backends.llvm.text import Code, Operand, Type, constant, integer
from warpforth.limits import WIDEST_ACCESS

# An integer, since LLVM splits its store among the elements of an array that it keeps in registers.
_ZEROS = constant(integer(WIDEST_ACCESS), 0)
_MOST_BYTES_WITHOUT_A_LOOP = 2048  # twice a thread's registers
_BYTES_IN_AN_ITERATION = 128


def allocate(code: Code, size: int) -> Operand:
    """Returns the address of `size` new bytes, all zero."""
    size = round_up(size, WIDEST_ACCESS)
    address = code.variable(Type(f"[{size} x i8]"), alignment=WIDEST_ACCESS).address
    iterations = size // _BYTES_IN_AN_ITERATION if size > _MOST_BYTES_WITHOUT_A_LOOP else 0
    if iterations:
        with code.counting(0, iterations) as iteration:
            start = code.offset(address, code.binary("mul nuw nsw", iteration, _BYTES_IN_AN_ITERATION))
            _zero(code, start, 0, _BYTES_IN_AN_ITERATION)
    _zero(code, address, iterations * _BYTES_IN_AN_ITERATION, size)
    return address


def _zero(code: Code, address: Operand, start: int, end: int) -> None:
    for offset in range(start, end, WIDEST_ACCESS):
        code.store(_ZEROS, code.offset(address, offset), WIDEST_ACCESS)
