"""The words that fill or copy a range of bytes. Each emits a loop."""

from collections.abc import Callable, Sequence

from warpforth import dtypes
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.builder import Builder
from warpforth.ir.loop_builder import for_each_offset
from warpforth.ir.nodes import Const, Value, data_at, integer_of
from warpforth.words.word import Need, Primitive

_BYTE, _CELL = Access(dtypes.U8), Access(dtypes.I64)
_IN_EVERY_BYTE = 0x0101010101010101


def _widest_access(count: Value, *addresses: Value) -> Access:
    """Chooses cells where the range is plainly whole cells of data, and otherwise bytes."""
    size = integer_of(count)
    return _CELL if all(map(data_at, addresses)) and size is not None and size % dtypes.CELL_BYTES == 0 else _BYTE


def _fill(build: Builder, start: Value, count: Value, byte: Value) -> Sequence[Value]:
    access = _widest_access(count, start)
    pattern = build.op(opcodes.MUL, build.op(opcodes.AND, byte, 0xFF), _IN_EVERY_BYTE) if access is _CELL else byte
    for_each_offset(
        build,
        count,
        access.width,
        lambda offset: build.op(opcodes.STORE, pattern, build.op(opcodes.ADD, start, offset), attribute=access),
    )
    return ()


def _copying(goes_down: Callable[[Builder, Value, Value], Value]) -> Callable[..., Sequence[Value]]:
    """Makes the emitter of a copy. `goes_down` tells, from the source and the target, whether it starts at the end."""

    def emit(build: Builder, source: Value, target: Value, count: Value) -> Sequence[Value]:
        access, is_downward = _widest_access(count, source, target), goes_down(build, source, target)
        last = build.op(opcodes.SUB, count, access.width)

        def copy(offset: Value) -> None:
            offset = build.op(opcodes.SELECT, is_downward, build.op(opcodes.SUB, last, offset), offset)
            value = build.op(opcodes.LOAD, build.op(opcodes.ADD, source, offset), attribute=access)
            build.op(opcodes.STORE, value, build.op(opcodes.ADD, target, offset), attribute=access)

        for_each_offset(build, count, access.width, copy)
        return ()

    return emit


def _copy(name: str, description: str, goes_down: Callable[[Builder, Value, Value], Value]) -> Primitive:
    needs = [Need.ADDRESS, Need.ADDRESS, Need.PLAIN_INTEGER]
    return Primitive(name, "source:addr target:addr bytes --", description, _copying(goes_down), needs, pure=False)


WORDS = [
    Primitive(
        "FILL",
        "addr bytes n --",
        "Stores the low byte of `n` in each of the bytes from `addr`.",
        _fill,
        [Need.ADDRESS, Need.PLAIN_INTEGER, Need.INTEGER],
        pure=False,
    ),
    Primitive(
        "ERASE",
        "addr bytes --",
        "Zeroes the bytes from `addr`.",
        lambda build, start, count: _fill(build, start, count, Const(0)),
        [Need.ADDRESS, Need.PLAIN_INTEGER],
        pure=False,
    ),
    _copy(
        "MOVE",
        "Copies bytes. The two ranges may overlap.",
        lambda build, source, target: build.op(opcodes.ULT, source, target),
    ),
    _copy("CMOVE", "Copies bytes one at a time, from the first up.", lambda build, source, target: Const(False)),
    _copy("CMOVE>", "Copies bytes one at a time, from the last down.", lambda build, source, target: Const(True)),
]
