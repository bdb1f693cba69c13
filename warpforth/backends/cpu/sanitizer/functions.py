"""Defines the sanitizer's functions, each of which takes the `State` first."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi.sanitizer import ENTRIES, ArrayState, State
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.llvm.text import PTR, VOID, Code, Module, Operand, Type


@contextmanager
def function(
    module: Module, name: str, *types: Type, result: Type = VOID
) -> Iterator[tuple[Code, TableRef, list[Operand]]]:
    """Defines a function with further parameters of these types. If it has a result, the code inside returns that."""
    state, *args = params = [Operand(type, f"%param{n}") for n, type in enumerate([PTR, *types])]
    signature = f"{result} @{name}({', '.join(map(str, params))})"
    code = Code(module, name, f"{signature} noinline nounwind" if name in ENTRIES else f"internal {signature} nounwind")
    yield code, TableRef(code, state), args
    if result == VOID:
        code.do("ret void")


@contextmanager
def each_array(code: Code, state: TableRef) -> Iterator[TableRef]:
    with code.when(state.is_set(State.array_count)), code.counting(0, state[State.array_count]) as number:
        yield TableRef.in_array(code, state[State.arrays], ArrayState, number)
