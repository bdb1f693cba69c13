"""Declares a GPU kernel's shared and private arrays, and emits its loads, stores, atomics and copies."""

from collections.abc import Sequence

from warpforth.backends.llvm import atomics, constant_tables, shared_memory
from warpforth.backends.llvm.text import I32, I64, PTR, VOID, Code, Operand, Type, constant, integer
from warpforth.backends.nvptx import inline_asm, private_arrays
from warpforth.backends.nvptx.elements import Elements, stored
from warpforth.dtypes import DType
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access
from warpforth.ir.block_tiles import PANEL_ALIGNMENT
from warpforth.ir.nodes import Function, Op, integer_of
from warpforth.ir.types import Array, Space
from warpforth.ptx_names import identifier

POINTERS = {Space.GLOBAL: Type("ptr addrspace(1)"), Space.SHARED: Type("ptr addrspace(3)"), Space.PRIVATE: PTR}
_SCOPES = {POINTERS[Space.GLOBAL]: ("device", "gl"), POINTERS[Space.SHARED]: ("block", "cta")}
# Added to a shared address when it becomes a cell. Shared addresses have 32 bits and start at 0, but the cell must not
# look null, nor wrap just below its array. Turning the cell back into an address drops the high bits again.
_SHARED_ORIGIN = 2**40
_FIRST_WITH_ASYNC_COPIES = 80
_MAX_PENDING_GROUPS = 32


class Memory:
    """Emits one kernel's accesses. `float_type` is that of its precision, and `architecture` a number such as 80."""

    def __init__(self, code: Code, float_type: Type, architecture: int) -> None:
        self._code = code
        self._elements = Elements(float_type, architecture)
        self._copies_asynchronously = architecture >= _FIRST_WITH_ASYNC_COPIES

    def declare(self, function: Function) -> dict[Array, Operand]:
        """Declares the shared and private arrays and the tables, and returns the address of each."""
        code, pointer, addresses = self._code, POINTERS[Space.SHARED], {}
        layout = shared_memory.of_kernel(function)
        alignment = f"align {PANEL_ALIGNMENT if function.roles else shared_memory.ALIGNMENT}"
        dynamic = "@__panels" if function.roles else "@__shared"  # a module's entries share each, and its alignment
        start = Operand(pointer, dynamic)
        if layout.dynamic_size:
            code.module.globals.append(f"{dynamic} = external addrspace(3) global [0 x i8], {alignment}")
        if function.roles and layout.dynamic_size:
            # The symbol is named once. Naming it in a divergent branch costs every address its uniform register.
            bits = inline_asm.instruction(code, I32, "mov.b32", code.cast("ptrtoint", start, I32))
            start = code.cast("inttoptr", bits, pointer)
        for position, (array, offset) in enumerate(layout.offsets.items()):
            if layout.dynamic_size:
                addresses[array] = code.offset(start, offset)
            else:
                name, size = (
                    f"@__shared{position}_{identifier(array.name)[:64]}",
                    max(shared_memory.padded_size(array), 1),
                )
                code.module.globals.append(f"{name} = internal addrspace(3) global [{size} x i8] undef, {alignment}")
                addresses[array] = Operand(pointer, name)
        for array in function.private:
            addresses[array] = private_arrays.allocate(code, array.size)
        for number, table in enumerate(function.tables):
            addresses[table] = Operand(POINTERS[Space.GLOBAL], constant_tables.define(code.module, table, number, 1))
        return addresses

    def address_bits(self, address: Operand) -> Operand:
        """An address as a 64-bit cell."""
        code = self._code
        if address.type != POINTERS[Space.SHARED]:
            return code.cast("ptrtoint", address, I64)
        return code.binary("add", code.cast("sext", code.cast("ptrtoint", address, I32), I64), _SHARED_ORIGIN)

    def widen(self, element: Operand, dtype: DType) -> Operand:
        """Converts an element to a cell, or to a float of the kernel's precision."""
        return self._elements.widen(self._code, [element], dtype)[0]

    def load(self, access: Access, address: Operand, *, is_read_only: bool = False) -> list[Operand]:
        """Emits a load. If nothing writes the memory during the launch it `is_read_only`, and is `ld.global.nc`."""
        code, dtype, element = self._code, access.element_type, stored(access.element_type)
        if access.elements == 1 or address.type == PTR:  # a private array's elements are registers of their own
            places = [code.offset(address, n * dtype.size) if n else address for n in range(access.elements)]
            elements = [code.load(element, place, dtype.size, is_invariant=is_read_only) for place in places]
        else:
            whole = code.load(_wide_type(access), address, access.width, is_invariant=is_read_only)
            whole = code.value(element.times(access.elements), f"bitcast {whole} to {element.times(access.elements)}")
            elements = [code.lane(whole, n) for n in range(access.elements)]
        return self._elements.widen(code, elements, dtype)

    def store(self, access: Access, values: Sequence[Operand], address: Operand) -> None:
        code, dtype = self._code, access.element_type
        elements = self._elements.narrow(code, values, dtype)
        if access.elements == 1 or address.type == PTR:
            for n, element in enumerate(elements):
                code.store(element, code.offset(address, n * dtype.size) if n else address, dtype.size)
        else:
            whole = _wide_type(access)
            code.store(code.value(whole, f"bitcast {code.pack(elements)} to {whole}"), address, access.width)

    def atomic(self, op: Op, values: Sequence[Operand], address: Operand, *, acquires: bool) -> Operand:
        """Emits an atomic, and returns the element's old value."""
        code, dtype = self._code, op.attribute_as(Access).element_type
        bits = [code.cast("bitcast", each, integer(dtype.size)) for each in self._elements.narrow(code, values, dtype)]
        scope, fence = _SCOPES.get(address.type, (None, None))
        ordering = atomics.Ordering("monotonic", f'syncscope("{scope}")') if scope else None
        old = atomics.access(code, op.opcode, dtype, address, bits, self._elements, ordering)
        if acquires and fence and op.opcode is not opcodes.ATOMIC_LOAD:  # LLVM would drop an update's own ordering
            code.call(VOID, f"llvm.nvvm.membar.{fence}")
        return self.widen(code.cast("bitcast", old, stored(dtype)), dtype)

    def copy(self, op: Op, args: Sequence[Operand]) -> None:
        """Emits an asynchronous copy, commit or wait. A copy that the hardware cannot defer is made at once."""
        code = self._code
        if op.opcode is opcodes.COPY_ASYNC:
            source, target = args
            if self._copies_asynchronously and (source.type, target.type) == (
                POINTERS[Space.GLOBAL],
                POINTERS[Space.SHARED],
            ):
                code.call(VOID, "llvm.nvvm.cp.async.cg.shared.global.16", target, source)
            else:
                access = op.attribute_as(Access)
                self.store(access, self.load(access, source), target)
        elif self._copies_asynchronously and op.opcode is opcodes.COPY_COMMIT:
            code.call(VOID, "llvm.nvvm.cp.async.commit.group")
        elif self._copies_asynchronously:
            # The instruction takes only a constant. Waiting for more groups than were asked for is always right.
            pending = min(max(integer_of(op.args[0]) or 0, 0), _MAX_PENDING_GROUPS)
            code.call(VOID, "llvm.nvvm.cp.async.wait.group", constant(I32, pending))


def _wide_type(access: Access) -> Type:
    """A type for a wide access that PTX moves in one instruction: its registers have at least 32 bits."""
    if access.element_type.size >= 4:
        return stored(access.element_type).times(access.elements)
    return I32.times(access.width // 4) if access.width > 4 else integer(access.width)
