"""What the functions for block tiles share: how they are defined, and the vectors that they work in."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm.text import I32, VOID, Code, Operand, Type, vector


class VectorUnit(NamedTuple):
    lanes: int  # of f32
    registers: int

    @classmethod
    def of(cls, processor: Processor) -> "VectorUnit":
        if processor.is_arm:
            return cls(4, 32)
        if processor.has("avx512f"):
            return cls(16, 32)
        return cls(8 if processor.has("avx", "avx2") else 4, 16)


def call(
    caller: Code, name: str, write: Callable[..., Operand | None], args: Sequence[Operand], result: Type = VOID
) -> Operand:
    """Calls a function. The first time, `write` is given its `Code` and its parameters, and gives back its result."""
    if name not in caller.module.functions:
        params = [Operand(arg.type, f"%param{number}") for number, arg in enumerate(args)]
        code = Code(caller.module, name, f"internal {result} @{name}({', '.join(map(str, params))}) noinline nounwind")
        code.do(f"ret {write(code, *params) or VOID}")
    return caller.call(result, name, *args)


def name_of(kind: str, shape: Sequence[object]) -> str:
    """A name for the function of this kind that serves a shape, whose fields may be tuples too."""
    for field in shape:
        kind = name_of(kind, field) if isinstance(field, tuple) else f"{kind}.{field}"
    return kind


@contextmanager
def rolled(code: Code, count: Operand | int) -> Iterator[Operand]:
    """A loop over the indices below `count`, which is positive. LLVM does not unroll it, and so compiles it quickly."""
    with code.counting(0, count, unrolls=False) as index:
        yield index


def advanced(code: Code, address: Operand, index: Operand, step: Operand | int) -> Operand:
    return code.offset(address, code.binary("mul", index, step))


def ceiling(code: Code, number: Operand, step: int) -> Operand:
    """How many steps cover a number that is not negative."""
    return code.binary("udiv", code.binary("add", number, step - 1), step)


def clamped(code: Code, number: Operand, least: int, most: int) -> Operand:
    return code.intrinsic("smax", code.intrinsic("smin", number, most), least)


def shuffled(code: Code, low: Operand, high: Operand, indices: Sequence[int]) -> Operand:
    """These lanes of two vectors that are laid end to end."""
    return code.value(low.type, f"shufflevector {low}, {high}, {vector(I32, indices)}")
