"""Emits the debugging words for a GPU, through the driver's `vprintf` and `__assertfail`."""

from collections.abc import Sequence

from warpforth.backends.llvm import printing
from warpforth.backends.llvm.text import DOUBLE, I32, I64, PTR, VOID, Code, Operand, Type, constant
from warpforth.backends.nvptx.threads import Threads
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Function, Op

_INFINITY_BITS = 0x7FF << 52


class Debugging:
    """Emits `PRINT` and `ASSERT`."""

    def __init__(self, code: Code, function: Function, file: str, threads: Threads) -> None:
        self._code = code
        self._function = function
        self._file = file
        self._threads = threads
        self._strings: dict[str, Operand] = {}

    def print(self, op: Op, values: Sequence[Operand]) -> None:
        code = self._code
        registers = (Register(kind, axis) for kind in (RegisterKind.BID, RegisterKind.TID) for axis in range(3))
        fields = [code.cast("trunc", self._threads.read(register), I32) for register in registers]
        fields += [value if value.type == I64 else self._printable(value) for value in values]
        record = Type(f"{{{', '.join(str(field.type) for field in fields)}}}")
        buffer = code.variable(record).address
        for position, field in enumerate(fields):
            code.store(
                field,
                code.value(PTR, f"getelementptr {record}, {buffer}, i32 0, i32 {position}"),
                4 if field.type == I32 else 8,
            )
        text = printing.line_format(op, self._file, self._function.precision, width="ll")
        code.call(I32, "vprintf", self._string(text), buffer)

    def _printable(self, number: Operand) -> Operand:
        """A float as the bits of a double, with a NaN's sign cleared: that means nothing, and differs by device."""
        code = self._code
        wide = code.resize_float(number, DOUBLE)
        # As an integer, because LLVM takes any NaN for any other, and would drop a choice between two.
        bits = code.cast("bitcast", wide, I64)
        magnitude = code.binary("and", bits, 2**63 - 1)
        return code.select(code.compare("ugt", magnitude, _INFINITY_BITS), magnitude, bits)

    def assertion(self, op: Op, holds: Operand) -> None:
        code, site = self._code, op.site.own
        onward = code.label("held")
        with code.leaving_if(code.binary("xor", holds, True), expected=False):
            what, file, kernel = map(self._string, ("ASSERT", printing.file_of(site, self._file), "kernel"))
            code.call(VOID, "__assertfail", what, file, constant(I32, site.line), kernel, constant(I64, 1))
            code.jump(onward)
        code.continue_at(onward)

    def _string(self, text: str) -> Operand:
        if text not in self._strings:
            data, name = text.encode() + b"\0", f"@__internal_text{len(self._strings)}"
            escaped = "".join(f"\\{byte:02X}" for byte in data)
            self._code.module.globals.append(f'{name} = private addrspace(1) constant [{len(data)} x i8] c"{escaped}"')
            self._strings[text] = Operand(PTR, f"addrspacecast (ptr addrspace(1) {name} to ptr)")
        return self._strings[text]
