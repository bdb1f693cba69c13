"""Gives every value of an inlined kernel its type, and makes each reinterpretation of a cell's bits an operation.

The operations whose meaning depends on types, such as indexing, `ANY+` and `[]MOVE`, become plainer ones here.
"""

from collections.abc import Callable, Sequence
from itertools import islice

from warpforth import dtypes, limits
from warpforth.diagnostics.sites import Site, describe_site
from warpforth.dtypes import ACCUMULATOR, F64, DType, Field, Role, Tile
from warpforth.frontend import block_rules
from warpforth.frontend.kinds import BITS, FLOAT, Kind, Kinds, arrays_of, dtype_of, is_float, is_integer, space_of
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Axis, Bound, Member, Move, Notation, OffsetKind, Printout, Probe, ProbedKind
from warpforth.ir.block_tiles import WideSum
from warpforth.ir.inline_ptx import InlinePtx
from warpforth.ir.nodes import Const, Node, Op, Value
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Basic, Pointer, Precision, Scalar, Space, Type, value_type
from warpforth.lowering.kinds import KernelKinds
from warpforth.lowering.strides import row_address

_BITS = {dtype.size: dtype for dtype in (dtypes.U8, dtypes.U16, dtypes.U32, dtypes.U64)}


class UntypableError(Exception):
    """An error that the checker would have reported, had a warning or the limits on a word's summary not hidden it."""

    def __init__(self, code: str, site: Site, complaint: str, help: str = "") -> None:
        self.help = help
        self.code, self.site, self.message = code, site, f"{describe_site(site)} {complaint}"


def assign_types(body: Sequence[Node], precision: Precision) -> list[Node]:
    return Typer(KernelKinds(body) if precision.is_single else _KindsInF64(body), precision).rewrite(body)


class _KindsInF64(KernelKinds):
    """Under `precision f64`, generic words such as `ANY+` take what `@` loads from an array of f64 for a float."""

    def result_of(self, op: Op) -> Kind:
        kind = super().result_of(op)
        if op.opcode is opcodes.LOAD and kind == BITS and dtype_of(self.of(op.args[0])) == F64:
            return kind | FLOAT
        return kind


class Typer(Rewriter):
    """Types every operation but those of block tiles, which a subclass adds."""

    stage = Stage.TYPED

    def __init__(self, kinds: Kinds, precision: Precision) -> None:
        super().__init__(precision)
        self._kinds = kinds

    def _type_of(self, old: Value) -> Type:
        kind = self._kinds.of(old)
        if is_integer(kind):
            return opcodes.INT
        if is_float(kind):
            return opcodes.FLOAT
        if space := space_of(kind):
            return Pointer(space, arrays_of(kind))
        for alternative in kind:
            if isinstance(alternative, Tile):
                if len(kind) > 1:
                    raise self._tile_mismatch()
                return alternative
        return opcodes.INT

    def _tile_mismatch(self) -> UntypableError:
        return UntypableError("tile-mismatch", self.site, "does not get the kinds that it needs")

    def _as(self, wanted: Type, old: Value) -> Value:
        """The new value of `old`, with its bits reinterpreted if it has another type. A tile cannot be."""
        value = self.value(old)
        if value.type is wanted or (isinstance(value.type, Pointer) and isinstance(wanted, Pointer)):
            return value
        if isinstance(value.type, (Tile, WideSum)) or isinstance(wanted, (Tile, WideSum)):
            if value.type != wanted:
                raise self._tile_mismatch()
            return value
        if value.type is not Basic.INT:
            value = self.op(opcodes.FLOAT_BITS if value.type is Basic.FLOAT else opcodes.ADDRESS_BITS, value)
        if isinstance(wanted, Pointer):
            return self.op(opcodes.BITS_ADDRESS, value, type=wanted)
        return self.op(opcodes.BITS_FLOAT, value) if wanted is Basic.FLOAT else value

    def declare(self, old: Value) -> list[Value]:
        self.values[old] = Value(self._type_of(old))
        return [self.values[old]]

    def supply(self, bound: Value, arg: Value) -> list[Value]:
        return [self._as(self._type_of(bound), arg)]

    def rewrite_op(self, old: Op) -> Value:
        if rule := _RULES.get(old.opcode):
            return rule(self, old)
        if old.opcode in block_rules.OPERATIONS:
            raise UntypableError("wrong-role", self.site, "needs a kernel with roles", "add `\\! role NAME GROUPS`")
        if old.opcode in (opcodes.ADD, opcodes.SUB) and isinstance(self._type_of(old), Pointer):
            return self._offset(old)
        args = list(map(self._as, old.opcode.operands, old.args))
        return self.op_on(old.opcode, args, old.attribute, old.opcode.result)

    def _input(self, old: Op) -> Value:
        return self.op(old.opcode, attribute=old.attribute, type=self._type_of(old))

    def _select(self, old: Op) -> Value:
        type = self._type_of(old)
        return self.op(old.opcode, self.value(old.args[0]), *(self._as(type, arg) for arg in old.args[1:]), type=type)

    def _generic(self, old: Op) -> Value:
        """Types an operation that takes a float or an integer. An address goes through as bits, and keeps its array."""
        opcode, result_type = old.opcode, self._type_of(old)
        if isinstance(result_type, Tile):
            raise self._tile_mismatch()
        type = Basic.FLOAT if is_float(self._kinds.of(old) - BITS) else Basic.INT
        result = self._as(type, old.args[0])
        if opcode in opcodes.SHUFFLES:
            result = self.op(opcode, result, self._as(Basic.INT, old.args[1]), attribute=old.attribute, type=type)
        elif opcode in opcodes.INT_AND_FLOAT_FORMS:
            on_ints, on_floats = opcodes.INT_AND_FLOAT_FORMS[opcode]
            result = self.op(on_floats if type is Basic.FLOAT else on_ints, result, self._as(type, old.args[1]))
        if not isinstance(result_type, Pointer):
            return result
        # The result may be in another array than the operand is, or in another record.
        if len(result_type.arrays) > 1 or any(array.within for array in result_type.arrays):
            return self.op(opcodes.BITS_ADDRESS, result, type=result_type)
        address = old.args[1 if opcode is opcodes.CAST_LIKE else 0]
        distance = self.op(opcodes.SUB, result, self._as(Basic.INT, address))
        return self.op(opcodes.OFFSET, self.value(address), distance, type=self.value(address).type)

    def _prefetch(self, old: Op) -> Value:
        """Only global memory lies behind caches."""
        address = self.value(old.args[0])
        is_global = isinstance(address.type, Pointer) and address.type.space is Space.GLOBAL
        return self.op(old.opcode, address) if is_global else Const(0)

    def _print(self, old: Op) -> Value:
        """An address into one known array is shown as an offset from its start, and a tile only by its role."""
        printout = old.attribute_as(Printout)
        if printout.notation is not Notation.SIGNED:
            return self.op(opcodes.PRINT, self._as(Basic.INT, old.args[0]), attribute=printout._replace(arrays=(None,)))
        values, arrays, fields, tiles = [], [], [], []
        for arg in old.args:
            value, array = self.value(arg), None
            type = value.type
            tiles.append(type.role if isinstance(type, Tile) else "sum" if isinstance(type, WideSum) else None)
            if tiles[-1]:
                continue
            if isinstance(type, Pointer):
                value = self._as(Basic.INT, arg)
                if len(type.arrays) == 1:
                    (array,) = type.arrays
                    value = self.op(opcodes.SUB, value, self.op(opcodes.ADDRESS_BITS, self._start_of(array.whole)))
            values.append(value)
            arrays.append(array.whole.name if array else None)
            fields.append(array.name.removeprefix(array.whole.name) if array else "")
        printout = printout._replace(arrays=tuple(arrays), fields=tuple(fields), tiles=tuple(tiles))
        return self.op(opcodes.PRINT, *values, attribute=printout)

    def _probe(self, old: Op) -> Value:
        """Of a value that is no number and no address, only the kind is recorded."""
        probe = old.attribute_as(Probe)
        if probe.variable and not old.args:  # it lies in memory
            return Const(0)
        kinds = tuple(map(self._probed_kind, old.args))
        args = [
            Const(0) if kind.description else self._as(Basic.FLOAT, arg) if kind.noun == "float" else self.value(arg)
            for arg, kind in zip(old.args, kinds, strict=True)
        ]
        return self.op(old.opcode, *args, attribute=probe._replace(kinds=kinds))

    def _probed_kind(self, old: Value) -> ProbedKind:
        type = self.value(old).type
        if isinstance(type, Tile):
            return ProbedKind("tile", f"a tile of {type}")
        if isinstance(type, Pointer):
            arrays = sorted({array.whole for array in type.arrays}, key=lambda array: (array.name, array.library))
            depths = (array.name.removeprefix(array.whole.name).count(".") for array in type.arrays)
            return ProbedKind("address", arrays=tuple(arrays), field_depth=max(depths, default=0))
        is_loaded_float = self._kinds.of(old) == BITS | FLOAT  # as `@` gives from an array of f64
        return ProbedKind("float" if type is Basic.FLOAT or is_loaded_float else "integer")

    def _offset(self, old: Op) -> Value:
        start, distance = old.args if isinstance(self.value(old.args[0]).type, Pointer) else reversed(old.args)
        address, offset = self.value(start), self._as(Basic.INT, distance)
        if old.opcode is opcodes.SUB:
            offset = self.op(opcodes.SUB, 0, offset)
        return self.op(opcodes.OFFSET, address, offset, type=address.type)

    def _start_of(self, array: Array) -> Value:
        return self.op(opcodes.ADDRESS, attribute=array, type=Pointer(array.space, frozenset({array})))

    def _extent(self, axis: Axis) -> Value:
        if axis.extent is None:
            return self.op(opcodes.LENGTH, attribute=axis.array)
        if isinstance(axis.extent, Scalar):
            return self.op(opcodes.PARAM, attribute=axis.extent, type=Basic.INT)
        return Const(axis.extent)

    def _index(self, old: Op) -> Value:
        array = old.attribute_as(Array)
        position: Value = Const(0)
        indices = []
        for number, arg in enumerate(old.args):
            axis, index = Axis(array, number), self._as(Basic.INT, arg)
            extent = self._extent(axis)
            indices.append(index := self.op(opcodes.BOUNDED, index, extent, attribute=axis))
            if number and not array.is_strided:
                row = self.op(opcodes.MUL, position, extent, attribute=Bound.ELEMENT_POSITION)
                index = self.op(opcodes.ADD, row, index, attribute=Bound.ELEMENT_POSITION)
            position = index
        start = self._start_of(array)
        if array.is_strided:
            start = row_address(self, start, array, indices[:-1])
        offset = self.op(opcodes.MUL, position, array.dtype.size)
        return self.op(opcodes.OFFSET, start, offset, attribute=OffsetKind.ELEMENT, type=start.type)

    def _element_type(self, address: Value) -> DType:
        found = {array.dtype for array in address.type.arrays} if isinstance(address.type, Pointer) else set()
        if len(found) != 1:
            raise UntypableError("unknown-array", self.site, "needs an address into a known array")
        return found.pop()

    def _advanced(self, address: Value, elements: Value) -> Value:
        offset = self.op(opcodes.MUL, elements, self._element_type(address).size)
        return self.op(opcodes.OFFSET, address, offset, type=address.type)

    def _advance(self, old: Op) -> Value:
        return self._advanced(self.value(old.args[0]), self._as(Basic.INT, old.args[1]))

    def _field_of(self, record: Value, member: Member) -> Value:
        if self._element_type(record) != member.record:
            raise UntypableError("record-mismatch", self.site, f"needs the address of a {member.record}")
        assert isinstance(record.type, Pointer)
        fields = frozenset(array.field(member.field) for array in record.type.arrays)
        return self.op(opcodes.FIELD, record, attribute=member, type=Pointer(record.type.space, fields))

    def _field(self, old: Op) -> Value:
        return self._field_of(self.value(old.args[0]), old.attribute_as(Member))

    def _leave_field(self, old: Op) -> Value:
        value = self.value(old.args[0])
        is_in_a_field = isinstance(value.type, Pointer) and any(array.within for array in value.type.arrays)
        return self.op(old.opcode, value, type=self._type_of(old)) if is_in_a_field else value

    def _access(self, old: Op) -> Value:
        untyped = old.attribute_as(Access)
        address = self._as(Pointer(untyped.space, frozenset()), old.args[-1])
        access = Access(untyped.dtype or self._element_type(address), untyped.space, untyped.elements)
        if access.element_type.is_record:
            raise UntypableError("record-mismatch", self.site, f"works on numbers, but gets the record {access.dtype}")
        type = value_type(access.element_type)
        if isinstance(type, Tile):
            if access.elements > 1 or old.opcode not in (opcodes.LOAD, opcodes.STORE):
                raise self._tile_mismatch()
        elif access.width > limits.WIDEST_ACCESS:
            raise UntypableError("limit-exceeded", self.site, f"would move more than {limits.WIDEST_ACCESS} bytes")
        values = [self._as(type, arg) for arg in old.args[:-1]]
        if old.opcode is opcodes.ACCUMULATE:
            before = self.op(opcodes.LOAD, address, attribute=access, type=type)
            after = self.op(opcodes.FADD if type is Basic.FLOAT else opcodes.ADD, before, *values)
            return self.op(opcodes.STORE, after, address, attribute=access)
        result_type = Basic.VOID if old.opcode.result is Basic.VOID else type
        return self.op(old.opcode, *values, address, attribute=access, type=result_type)

    def _move(self, old: Op) -> Value:
        """All the elements are loaded before any is stored, so the source and the target may overlap."""
        (source, target), count = map(self.value, old.args), old.attribute_as(Move).elements
        read, written = self._element_type(source), self._element_type(target)
        if read in dtypes.TILES or written in dtypes.TILES:
            raise self._tile_mismatch()
        if read.is_record or written.is_record:
            return self._move_records(source, target, count)
        if read == written and read in dtypes.F8_TYPES:  # a store of the float would saturate an infinity
            read = written = dtypes.U8
        values: list[Value] = []
        for address, access in self._widest_accesses(source, read, count):
            load = self.op(opcodes.LOAD, address, attribute=access, type=value_type(read))
            values += self.parts(load, access.elements) if access.elements > 1 else [load]
        if read.is_float != written.is_float:
            values = [self._to_float(n, read) if written.is_float else self._to_integer(n, written) for n in values]
        for address, access in self._widest_accesses(target, written, count):
            self.op(opcodes.STORE, *values[: access.elements], address, attribute=access)
            del values[: access.elements]
        return Const(0)  # which nothing uses

    def _move_records(self, source: Value, target: Value, count: int) -> Value:
        """Copies the bits of each number, and leaves the padding alone. A GPU's code generator joins neighbours."""
        if (record := self._element_type(source)) != (written := self._element_type(target)):
            raise UntypableError("record-mismatch", self.site, f"cannot convert {record} to {written}")
        leaves = list(islice(record.leaves(), limits.MOVED_NUMBERS + 1))
        if count * len(leaves) > limits.MOVED_NUMBERS:
            complaint = f"would move more than {limits.MOVED_NUMBERS:,} numbers"
            raise UntypableError("limit-exceeded", self.site, complaint, "copy the long fields in loops")
        members = [Member(record, Field(path, _BITS[dtype.size], (), offset)) for path, dtype, offset in leaves]
        places = [(n, member, Access(member.field.dtype)) for n in range(count) for member in members]
        sources, targets = (
            [self._advanced(start, Const(n)) if n else start for n in range(count)] for start in (source, target)
        )
        values = [
            self.op(opcodes.LOAD, self._field_of(sources[n], member), attribute=access, type=Basic.INT)
            for n, member, access in places
        ]
        for value, (n, member, access) in zip(values, places, strict=True):
            self.op(opcodes.STORE, value, self._field_of(targets[n], member), attribute=access)
        return Const(0)  # which nothing uses

    def _to_float(self, cell: Value, dtype: DType) -> Value:
        signed = self.op(opcodes.INT_TO_FLOAT, cell)
        if dtype != dtypes.U64:
            return signed
        # The bit that halving drops is kept as a sticky bit, so that there is one rounding.
        half = self.op(opcodes.OR, self.op(opcodes.SHR, cell, 1), self.op(opcodes.AND, cell, 1))
        large = self.op(opcodes.FMUL, self.op(opcodes.INT_TO_FLOAT, half), 2.0)
        return self.op(opcodes.SELECT, self.op(opcodes.LT, cell, 0), large, signed, type=Basic.FLOAT)

    def _to_integer(self, number: Value, dtype: DType) -> Value:
        if dtype == dtypes.BOOL:
            return self.op(opcodes.FLAG, self.op(opcodes.FNE, number, 0.0))
        signed = self.op(opcodes.FLOAT_TO_INT, number)
        if dtype != dtypes.U64:
            return signed
        excess = self.op(opcodes.FLOAT_TO_INT, self.op(opcodes.FSUB, number, 2.0**63))
        large = self.op(opcodes.OR, excess, dtypes.CELL_MIN)
        return self.op(opcodes.SELECT, self.op(opcodes.FGE, number, 2.0**63), large, signed, type=Basic.INT)

    def _widest_accesses(self, start: Value, dtype: DType, count: int) -> list[tuple[Value, Access]]:
        """Covers `count` elements with accesses as wide as the greatest power of two that divides it allows."""
        elements = min(count & -count, limits.WIDEST_ACCESS // dtype.size) or 1
        access = Access(dtype, elements=elements)
        return [(self._advanced(start, Const(n)) if n else start, access) for n in range(0, count, elements)]

    def _part(self, old: Op) -> Value:
        whole = self.value(old.args[0])
        return self.op(opcodes.PART, whole, attribute=old.attribute, type=whole.type)

    def _copy_async(self, old: Op) -> Value:
        unknown = (Pointer(space, frozenset()) for space in (Space.GLOBAL, Space.SHARED))
        return self.op(old.opcode, *map(self._as, unknown, old.args), attribute=old.attribute)

    def _ptx(self, old: Op) -> Value:
        args = []
        for (name, type), arg in zip(old.attribute_as(InlinePtx).inputs, old.args, strict=True):
            args.append(self._as(Pointer(type, frozenset()) if isinstance(type, Space) else value_type(type), arg))
            if isinstance(given := args[-1].type, Pointer) and given.space is not type:
                complaint = f"needs a {type} address for `{name}`, but gets a {given.space} one"
                raise UntypableError("address-space", self.site.caller, complaint)
        return self.op(old.opcode, *args, attribute=old.attribute)

    def _tile_load(self, old: Op) -> Value:
        address, type = self.value(old.args[0]), self._type_of(old)
        if not (isinstance(type, Tile) and isinstance(address.type, Pointer) and address.type.space is Space.SHARED):
            raise self._tile_mismatch()
        return self.op(old.opcode, address, self._as(Basic.INT, old.args[1]), attribute=old.attribute, type=type)

    def _tile_mma(self, old: Op) -> Value:
        if not isinstance(left := self.value(old.args[1]).type, Tile):
            raise self._tile_mismatch()
        wanted = (ACCUMULATOR, Tile(Role.A, left.element), Tile(Role.B, left.element))
        return self.op(old.opcode, *map(self._as, wanted, old.args), type=ACCUMULATOR)

    def _tile_narrow(self, old: Op) -> Value:
        if not isinstance(type := self._type_of(old), Tile):
            raise self._tile_mismatch()
        return self.op(opcodes.TILE_ROUND, self._as(ACCUMULATOR, old.args[0]), type=type)

    def _tile_of(self, old: Op) -> Value:
        return self.op(old.opcode, *(self._as(Basic.FLOAT, arg) for arg in old.args), type=ACCUMULATOR)

    def _tile_element(self, old: Op) -> Value:
        return self.op(old.opcode, self._as(ACCUMULATOR, old.args[0]), attribute=old.attribute)


_RULES: dict[Opcode, Callable[[Typer, Op], Value]] = {
    **dict.fromkeys(opcodes.ACCESSES, Typer._access),
    **dict.fromkeys((*opcodes.SHUFFLES, *opcodes.INT_AND_FLOAT_FORMS, opcodes.CAST_LIKE), Typer._generic),
    **dict.fromkeys((opcodes.PARAM, opcodes.ADDRESS), Typer._input),
    opcodes.SELECT: Typer._select,
    opcodes.PRINT: Typer._print,
    opcodes.PROBE: Typer._probe,
    opcodes.INDEX: Typer._index,
    opcodes.ADVANCE: Typer._advance,
    opcodes.FIELD: Typer._field,
    opcodes.LEAVE_FIELD: Typer._leave_field,
    opcodes.MOVE: Typer._move,
    opcodes.PART: Typer._part,
    opcodes.COPY_ASYNC: Typer._copy_async,
    opcodes.PREFETCH: Typer._prefetch,
    opcodes.PTX: Typer._ptx,
    opcodes.TILE_LOAD: Typer._tile_load,
    opcodes.TILE_MMA: Typer._tile_mma,
    opcodes.TILE_NARROW: Typer._tile_narrow,
    opcodes.TILE_OF: Typer._tile_of,
    opcodes.TILE_ELEMENT: Typer._tile_element,
}
