"""Small functions that take a warp's lanes one at a time, for what vector instructions do badly or not at all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from warpforth.backends.cpu.abi.kernel import Report
from warpforth.backends.cpu.emit.calling import REPORT
from warpforth.backends.cpu.emit.tables import ArrayRef
from warpforth.backends.cpu.emit.warp import write_report
from warpforth.backends.llvm.text import I1, I64, PTR, Code, Module, Operand, constant, integer

_MASK = Operand(I64, "%mask")

# Writes what one lane does, given the address in memory and that of its own value.
Step = Callable[[Code, Operand, Operand], None]


def is_inside(code: Code, offset: Operand, span: int, size: Operand) -> Operand:
    """Whether `span` bytes at `offset` lie within `size`: one comparison, once the rest is hoisted."""
    return code.compare("ult", offset, code.intrinsic("usub.sat", size, span - 1))


def is_aligned(code: Code, offset: Operand, width: int) -> Operand:
    return code.compare("eq", code.binary("and", offset, width - 1), 0)


def accessor(module: Module, name: str, width: int, step: Step, *, many_arrays: bool, checked: bool) -> str:
    """Defines `i1 f(mask, bases, sizes, offsets, values, report, trap, first thread)`, and returns its name.

    The function does `step` for each lane, and returns true on a fault. With `many_arrays` there is a base and a size
    for each lane; otherwise one of each.
    """
    name = f"{name}.{width}{'.many' if many_arrays else ''}{'.checked' if checked else ''}"
    if name in module.functions:
        return name
    bases, sizes, offsets, values = (Operand(PTR, f"%{each}") for each in ("bases", "sizes", "offsets", "values"))
    trap, first_thread = Operand(I64, "%trap"), Operand(I64, "%thread")
    buffers = ", ".join(f"ptr noalias {each.name}" for each in (bases, sizes, offsets, values))
    code = Code(
        module, name, f"internal i1 @{name}({_MASK}, {buffers}, {REPORT}, {trap}, {first_thread}) noinline nounwind"
    )
    with each_lane(code, _MASK) as lane:
        array = lane if many_arrays else constant(I64, 0)
        base, size, offset = ArrayRef(code, bases)[array], ArrayRef(code, sizes)[array], ArrayRef(code, offsets)[lane]
        if checked:
            is_valid = code.binary("and", is_inside(code, offset, width, size), is_aligned(code, offset, width))
            with code.leaving_if(code.binary("xor", is_valid, True), expected=False):
                thread = code.binary("add", first_thread, lane)
                write_report(code, {Report.trap: trap, Report.thread: thread, Report.base: base, Report.detail: offset})
                code.do("ret i1 true")
        memory = code.offset(code.cast("inttoptr", base, PTR), offset)
        step(code, memory, code.offset(values, code.binary("mul", lane, width)))
    code.do("ret i1 false")
    return name


def permuter(module: Module) -> str:
    """Defines `void f(mask, values, sources)`, which replaces each source lane's number by that lane's value."""
    values, sources = Operand(PTR, "%values"), Operand(PTR, "%sources")

    def body(code: Code) -> None:
        with each_lane(code, _MASK) as lane:
            lanes = ArrayRef(code, sources)
            lanes[lane] = ArrayRef(code, values)[lanes[lane]]

    return _procedure(module, "permute", (_MASK, values, sources), body)


def transposer(module: Module, size: int, rows: int, columns: int) -> str:
    """Defines `void f(buffer)`, which transposes elements of `size` bytes in place. Inline, it compiles too slowly."""
    buffer = Operand(PTR, "%buffer")

    def body(code: Code) -> None:
        order = [row * columns + column for column in range(columns) for row in range(rows)]
        code.store(code.pick(code.load(integer(size).times(rows * columns), buffer), order), buffer)

    return _procedure(module, f"transpose.{size}.{rows}.{columns}", (buffer,), body)


def mapper(module: Module, name: str, operands: int, compute: Callable[..., Operand]) -> str:
    """Defines `void f(mask, buffers..)`, which leaves in the first buffer what `compute` makes of each lane's cells."""
    buffers = [Operand(PTR, f"%buffer{number}") for number in range(operands)]

    def body(code: Code) -> None:
        with each_lane(code, _MASK) as lane:
            ArrayRef(code, buffers[0])[lane] = compute(code, *(ArrayRef(code, buffer)[lane] for buffer in buffers))

    return _procedure(module, name, (_MASK, *buffers), body)


def _procedure(module: Module, name: str, params: Sequence[Operand], body: Callable[[Code], None]) -> str:
    """Defines a function unless the module has it already, and returns its name."""
    if name not in module.functions:
        code = Code(module, name, f"internal void @{name}({', '.join(map(str, params))}) noinline nounwind")
        body(code)
        code.do("ret void")
    return name


@contextmanager
def each_lane(code: Code, mask: Operand) -> Iterator[Operand]:
    """The code inside runs for each lane in `mask`, an integer that is not 0."""
    remaining, head = code.variable(I64, mask), code.label("lane")
    code.continue_at(head)
    bits = code.get(remaining)
    yield code.intrinsic("cttz", bits, constant(I1, True))
    bits = code.binary("and", bits, code.binary("sub", bits, 1))
    code.set(remaining, bits)
    code.jump_if(code.compare("ne", bits, 0), head)
