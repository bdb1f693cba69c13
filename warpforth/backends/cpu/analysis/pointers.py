"""Turns every address into an offset, and gives every access the start and size of its array.

Afterwards an access ends with (base, size, offset) in place of its address, and no value is a pointer.
An address is checked against the array that it came from, whatever lies next to that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.abi.tracing import ARRAY_NUMBER_BITS
from warpforth.backends.cpu.analysis.memory_layout import MemoryLayout
from warpforth.backends.cpu.analysis.opcodes import CHECK, DISTRIBUTE, VECTOR_LOAD, VECTOR_STORE, VectorAccess
from warpforth.backends.llvm import shared_memory
from warpforth.ir import opcodes
from warpforth.ir.attributes import LANE, WARP_ID, Access, OffsetKind, Part, Probe, ProbedKind
from warpforth.ir.nodes import Const, Function, Node, Op, Value, integer_of
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Basic, Pointer, Space


def split_pointers(function: Function, body: list[Node], layout: MemoryLayout) -> list[Node]:
    """Rewrites a kernel's body so that no value is a pointer."""
    return _Splitter(function, layout).rewrite(body)


def _has_many_arrays(value: Value) -> bool:
    return isinstance(value.type, Pointer) and len(value.type.arrays) > 1


def _is_within_an_element(address: Value, width: int, arrays: Sequence[Array]) -> bool:
    """Whether an access is aligned, and lies in an element whose index has been checked."""
    if isinstance(address, Op) and address.attribute is OffsetKind.FIELD:
        address = address.args[0]
    return isinstance(address, Op) and address.attribute is OffsetKind.ELEMENT and width <= arrays[0].dtype.alignment


class _Splitter(Rewriter):
    stage = Stage.FLAT

    def __init__(self, function: Function, layout: MemoryLayout) -> None:
        super().__init__()
        self._function = function
        self._layout = layout
        # The base and size that travel with an address whose array is chosen at run time.
        self._carried: dict[Value, list[Value]] = {}
        self._elements: dict[Value, list[Value]] = {}  # of each load

    def declare(self, old: Value) -> list[Value]:
        count = 3 if _has_many_arrays(old) else 1
        parts = [Value(Basic.INT if isinstance(old.type, Pointer) else old.type) for _ in range(count)]
        self.forward(old, iter(parts))
        return parts

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return [self.value(arg), *(self._bounds(arg) if _has_many_arrays(bound) else ())]

    def forward(self, old: Value, supplied: Iterator[Value]) -> None:
        self.values[old] = next(supplied)
        if _has_many_arrays(old):
            self._carried[old] = [next(supplied), next(supplied)]

    def _bounds(self, address: Value) -> list[Value]:
        """The base and the size of the array that an address points into."""
        assert isinstance(address.type, Pointer)
        return self._carried.get(address) or self._bounds_of(*address.type.arrays)

    def _bounds_of(self, array: Array) -> list[Value]:
        if array.is_data:
            return [self.op(opcodes.ADDRESS, attribute=array, type=Basic.INT), Const(array.size)]
        known = None if array.is_strided else array.length
        length = self.op(opcodes.LENGTH, attribute=array) if known is None else Const(known)
        base = self.op(opcodes.ADDRESS, attribute=array, type=Basic.INT)
        if array.is_strided:
            base = self.op(opcodes.SUB, base, self._origin(array))
        return [base, self.op(opcodes.MUL, length, array.dtype.size)]

    def _origin(self, array: Array) -> Value:
        """The offset of an array's first element from its base, which is its lowest."""
        if not array.is_strided:
            return Const(0)
        return self.op(opcodes.MUL, self.op(opcodes.PARAM, attribute=array.origin, type=Basic.INT), array.dtype.size)

    def rewrite_op(self, old: Op) -> Value:
        args = [self.value(arg) for arg in old.args]
        match old.opcode:
            case opcodes.ADDRESS:
                return self._origin(old.attribute_as(Array))
            case opcodes.OFFSET:
                if _has_many_arrays(old):
                    self._carried[old] = self._bounds(old.args[0])
                return self.op(opcodes.ADD, *args)
            case opcodes.SELECT if isinstance(old.type, Pointer):
                if _has_many_arrays(old):
                    pairs = zip(*map(self._bounds, old.args[1:]), strict=True)
                    self._carried[old] = [self.op(opcodes.SELECT, args[0], *pair) for pair in pairs]
                return self.op(opcodes.SELECT, *args)
            case opcodes.ADDRESS_BITS:
                return self.op(opcodes.ADD, self._bounds(old.args[0])[0], args[0])
            case opcodes.PREFETCH:
                return self.op(old.opcode, self.op(opcodes.ADD, self._bounds(old.args[0])[0], args[0]))
            case opcodes.BITS_ADDRESS if isinstance(old.type, Pointer) and old.type.arrays:
                *self._carried[old], offset = self._find(args[0], self._function.reached_by(old.type), 1)
                return offset
            case opcodes.BITS_ADDRESS:
                return args[0]
            case opcodes.LOAD_MATRICES | opcodes.LOAD_TRANSPOSED:
                self._access(opcodes.LOAD, old.attribute_as(Access), [], old.args[0], is_staged=True)
                return self.op(DISTRIBUTE, attribute=old.opcode is opcodes.LOAD_TRANSPOSED)
            case opcodes.PART if old.args[0] in self._elements:
                return self._elements[old.args[0]][old.attribute_as(Part).number]
            case opcodes.PROBE:
                pairs_with_kinds = zip(old.args, old.attribute_as(Probe).kinds, strict=True)
                return self.op(old.opcode, *(self._probed(*pair) for pair in pairs_with_kinds), attribute=old.attribute)
            case opcodes.COPY_ASYNC:
                return self._copy(old.attribute_as(Access), *old.args)
            case _ if old.opcode in opcodes.ACCESSES:
                self._elements[old] = self._access(old.opcode, old.attribute_as(Access), args[:-1], old.args[-1])
                return self._elements[old][0]
        return super().rewrite_op(old)

    def _probed(self, old: Value, kind: ProbedKind) -> Value:
        """A probe's operand. An address that may be in several arrays has the number of its own in its low bits."""
        if len(kind.arrays) < 2:
            return self.value(old)
        base = self._bounds(old)[0]
        number: Value = Const(0)
        for position, array in enumerate(kind.arrays):
            number = self.op(opcodes.SELECT, self.op(opcodes.EQ, base, self._bounds_of(array)[0]), position, number)
        return self.op(opcodes.OR, self.op(opcodes.SHL, self.value(old), ARRAY_NUMBER_BITS), number)

    def _copy(self, access: Access, source: Value, target: Value) -> Value:
        """Writes a copy as a load and a store. The values pass through the staging buffer unless one end is private."""
        spaces = [address.type.space for address in (source, target) if isinstance(address.type, Pointer)]
        is_staged, is_async = Space.PRIVATE not in spaces, spaces == [Space.GLOBAL, Space.SHARED]
        loaded = self._access(opcodes.LOAD, access, [], source, is_staged=is_staged, is_async=is_async)
        values = [] if is_staged else loaded
        return self._access(opcodes.STORE, access, values, target, is_staged=is_staged, is_async=is_async)[0]

    def _access(
        self,
        opcode: Opcode,
        access: Access,
        values: Sequence[Value],
        address: Value,
        *,
        is_staged: bool = False,
        is_async: bool = False,
    ) -> list[Value]:
        """Writes one access in its split form, and returns each element that it loads."""
        assert isinstance(address.type, Pointer) and access.dtype
        arrays, offset = self._function.reached_by(address.type), self.value(address)
        is_checked = _is_within_an_element(address, access.width, arrays)
        resolved = ArrayAccess(
            dtype=access.dtype,
            space=address.type.space,
            elements=access.elements,
            arrays=arrays,
            is_checked=is_checked,
            is_staged=is_staged,
            is_async=is_async,
        )
        place = [*self._bounds(address), offset] if address.type.arrays else self._find(offset, arrays, resolved.width)
        type = Basic.VOID if opcode.result is Basic.VOID else Basic.FLOAT if access.dtype.is_float else Basic.INT
        if resolved.space is Space.PRIVATE:
            known = integer_of(offset)
            if not is_checked and (
                known is None
                or known % resolved.width
                or known not in range(min(a.size for a in arrays) - resolved.width + 1)
            ):
                self.op(CHECK, *place, attribute=resolved)
            single, elements = replace(resolved, elements=1, is_checked=True), []
            for n in range(access.elements):
                own = self.op(opcodes.ADD, offset, n * access.dtype.size)
                moved = values[n : n + 1] if opcode is opcodes.STORE else values
                if (start := self._layout.vector_starts.get(arrays[0])) is None:
                    among_all = self._interleaved(place[0], place[1], own, single)
                    elements.append(self.op(opcode, *moved, *among_all, attribute=single, type=type))
                else:
                    slot = VectorAccess(start, access.dtype)
                    elements.append(
                        self.op(VECTOR_STORE if moved else VECTOR_LOAD, *moved, own, attribute=slot, type=type)
                    )
            return elements
        whole = self.op(opcode, *values, *place, attribute=resolved, type=type)
        if opcode is not opcodes.LOAD or access.elements == 1 or is_staged:
            return [whole]
        return [self.op(opcodes.PART, whole, attribute=Part(n), type=type) for n in range(access.elements)]

    def _interleaved(self, base: Value, size: Value, offset: Value, resolved: ArrayAccess) -> list[Value]:
        """Turns a place in the thread's own copy of a private array into the place among all the copies."""
        granule, layout = self._layout.granules[resolved.arrays[0]], self._layout
        size = self.op(opcodes.AND, self.op(opcodes.ADD, size, shared_memory.ALIGNMENT - 1), -shared_memory.ALIGNMENT)
        warp, lane = (self.op(opcodes.REGISTER, attribute=register) for register in (WARP_ID, LANE))
        within = self.op(opcodes.MUL, lane, granule)
        if resolved.width < granule:
            within = self.op(opcodes.ADD, within, self.op(opcodes.AND, offset, granule - 1))
            offset = self.op(opcodes.AND, offset, -granule)
        row = self.op(opcodes.MUL, self.op(opcodes.ADD, self.op(opcodes.MUL, warp, size), offset), layout.interleaved)
        return [base, self.op(opcodes.MUL, size, layout.copies), self.op(opcodes.ADD, row, within)]

    def _find(self, address: Value, arrays: Sequence[Array], width: int) -> list[Value]:
        """The base, size and offset of a bare address: those of the array that holds it, or else a size of 0."""
        found: list[Value] = [Const(0), Const(0)]
        for array in arrays:
            bounds = self._bounds_of(array)
            offset = self.op(opcodes.SUB, address, bounds[0])
            fits = self.op(opcodes.ULT, offset, self.op(opcodes.MAX, self.op(opcodes.SUB, bounds[1], width - 1), 0))
            found = [self.op(opcodes.SELECT, fits, new, old) for new, old in zip(bounds, found, strict=True)]
        return [*found, self.op(opcodes.SUB, address, found[0])]
