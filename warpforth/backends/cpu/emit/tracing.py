"""Writes the probes of a traced kernel, and its checks for accesses to the watched bytes."""

from collections.abc import Callable, Sequence

from warpforth.backends.cpu.abi.kernel import LaunchHeader
from warpforth.backends.cpu.abi.places import ArrayAccess, Numbering
from warpforth.backends.cpu.abi.tracing import KIND_SHIFT, Entry, TraceState, WatchedAccess, array_bit
from warpforth.backends.cpu.emit.calling import BLOCK, LAUNCH, SHARED, WARP_INDEX, BlockState
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.emit.warp import Form, Warp
from warpforth.backends.llvm.text import DOUBLE, I1, I64, PTR, VOID, Code, Operand, Type, constant
from warpforth.ir import opcodes
from warpforth.ir.attributes import Probe, ProbedKind
from warpforth.ir.nodes import Op
from warpforth.ir.types import Space

_STATE = Operand(PTR, "%state")


def trace_state(code: Code) -> TableRef:
    return TableRef(code, TableRef(code, LAUNCH)[LaunchHeader.tracer])


def is_probed_block(code: Code, number: Operand) -> Operand:
    """Whether a block must run the warp function that has the probes."""
    state = trace_state(code)
    return code.binary(
        "or", code.compare("eq", number, state[TraceState.block]), state.is_set(TraceState.probes_every_block)
    )


class Tracer:
    """Instruments one warp function. It must be made before that dispatches, and `vectors` are its private arrays.

    The function without probes watches only stores, since a check after each load would slow every block.
    """

    def __init__(self, warp: Warp, vectors: Operand, untraced: "Tracer | None") -> None:
        self.kinds: dict[ProbedKind, int] = {}  # each with its number
        self.accesses: Numbering[WatchedAccess] = untraced.accesses if untraced else Numbering()
        self._warp = warp
        self._has_probes = untraced is not None
        code = self._code = warp.code
        records, watched = code.variable(I1, False), code.variable(I64, 0)
        state = self._state = trace_state(code)
        with code.when(TableRef(code, LAUNCH).is_set(LaunchHeader.tracer)):  # there is none when measuring the stack
            code.set(watched, state[TraceState.watched_array])
            if self._has_probes:
                is_its_block = code.compare("eq", TableRef(code, BLOCK)[BlockState.number], state[TraceState.block])
                with code.when(
                    code.binary("and", is_its_block, code.compare("eq", WARP_INDEX, state[TraceState.warp]))
                ):
                    code.set(records, True)
                    state[TraceState.memory], state[TraceState.vectors] = SHARED, code.cast("ptrtoint", vectors, I64)
        self._records, self._watched = code.get(records), code.get(watched)

    def probe(self, op: Op, read: Callable[[], Sequence[Form]]) -> None:
        """`read` writes whatever is needed to get the operands."""
        code, warp, probe = self._code, self._warp, op.attribute_as(Probe)
        with code.when(self._records, expected=False):
            lanes = warp.bits(warp.mask)
            for form, slot, kind in zip(read(), probe.slots, probe.kinds, strict=True):
                label = constant(I64, self.kinds.setdefault(kind, len(self.kinds) + 1) << KIND_SHIFT | slot)
                value = form if isinstance(form, Operand) else warp.vector(form)
                self._call(f"add_row.{value.type.suffix}", _add_row, label, lanes, value)
            if probe.point is not None:
                self._call("add_entry", _add_entry, constant(I64, probe.point), lanes, constant(I1, probe.is_end))

    def after(self, op: Op, args: Sequence[Form], result: Form | None) -> None:
        """Writes the check, if any, that follows an operation."""
        access, writes = op.attribute, op.opcode in opcodes.WRITES
        if op.opcode not in opcodes.ACCESSES or not isinstance(access, ArrayAccess) or not access.may_race:
            return
        if not (writes or self._has_probes):
            return
        code, warp, state = self._code, self._warp, self._state
        is_atomic = op.opcode in opcodes.ATOMICS
        replaced = result if writes and is_atomic else None
        values = [replaced] if replaced else args[:-3]
        number = self.accesses.add(WatchedAccess(op.site, access, writes, is_atomic, bool(replaced), len(values)))
        reached = code.binary("and", self._watched, sum(set(map(array_bit, access.arrays))))
        with code.when(code.compare("ne", reached, 0), expected=False):
            for position, row in enumerate(map(warp.vector, values)):
                state.array(TraceState.values)[position * warp.layout.lanes] = _as_cells(code, row)
            state.array(TraceState.addresses)[0] = code.binary("add", warp.vector(args[-3]), warp.vector(args[-1]))
            origin = SHARED if access.space is Space.SHARED else constant(I64, 0)
            place = (TableRef(code, BLOCK)[BlockState.number], warp.first_thread, warp.bits(warp.mask), origin)
            facts = constant(I64, number), constant(I64, access.width), constant(I1, writes)
            self._call("check_access", _check_access, *facts, *place)

    def note_poll(self) -> None:
        """Says which thread is in a long loop."""
        code, warp = self._code, self._warp
        self._state[TraceState.polling_block] = TableRef(code, BLOCK)[BlockState.number]
        self._state[TraceState.polling_thread] = code.binary("add", warp.first_thread, warp.first_lane(warp.mask))

    def _call(self, name: str, write_body: Callable[..., None], *args: Operand) -> None:
        """Calls a function of the state, which is defined at its first call."""
        module = self._code.module
        if name not in module.functions:
            params = [Operand(arg.type, f"%p{position}") for position, arg in enumerate(args)]
            listed = ", ".join(map(str, (_STATE, *params)))
            code = Code(module, name, f"internal void @{name}({listed}) noinline nounwind")
            write_body(code, TableRef(code, _STATE), self._warp.layout.lanes, *params)
            code.do("ret void")
        self._code.call(VOID, name, self._state.address, *args)


def _as_cells(code: Code, value: Operand) -> Operand:
    return value if value.type.element == "i64" else code.cast("bitcast", code.resize_float(value, DOUBLE), I64)


def _as_mask(code: Code, bits: Operand, lanes: int) -> Operand:
    return code.value(I1.times(lanes), f"bitcast {code.cast('trunc', bits, Type(f'i{lanes}'))} to {I1.times(lanes)}")


def _pause_if(code: Code, state: TableRef, condition: Operand, *, is_full: bool) -> None:
    with code.when(condition, expected=False):
        state[TraceState.is_full] = is_full
        code.do(f"call void {state[TraceState.on_pause].name}()")


def _add_row(code: Code, state: TableRef, lanes: int, label: Operand, active: Operand, value: Operand) -> None:
    _pause_if(code, state, code.compare("eq", state[TraceState.row_count], state[TraceState.most_rows]), is_full=True)
    cells = _as_cells(code, value if value.type.lanes else code.splat(value, lanes))
    slot, count = code.binary("and", label, (1 << KIND_SHIFT) - 1), state[TraceState.row_count]
    latest, start = ArrayRef(code, state[TraceState.latest_rows]), code.binary("mul", slot, lanes)
    latest[start] = row = code.select(_as_mask(code, active, lanes), cells, latest.load(start, cells.type))
    ArrayRef(code, state[TraceState.rows])[code.binary("mul", count, lanes)] = row
    ArrayRef(code, state[TraceState.latest_labels])[slot] = ArrayRef(code, state[TraceState.labels])[count] = label
    state.add(TraceState.row_count, 1)


def _add_entry(code: Code, state: TableRef, lanes: int, point: Operand, active: Operand, is_end: Operand) -> None:
    is_full = code.compare("eq", state[TraceState.entry_count], state[TraceState.most_entries])
    _pause_if(code, state, is_full, is_full=True)
    entry = TableRef.in_array(code, state[TraceState.entries], Entry, state[TraceState.entry_count])
    entry[Entry.point], entry[Entry.lanes], entry[Entry.rows] = point, active, state[TraceState.row_count]
    state.add(TraceState.entry_count, 1)
    passed, steps = ArrayRef(code, state[TraceState.points_lanes]), state.array(TraceState.steps)
    passed[point] = code.binary("or", passed[point], active)
    before = steps[lane := state[TraceState.pausing_lane]]
    steps.add(0, code.cast("zext", _as_mask(code, active, lanes), I64))
    has_arrived = code.compare("eq", steps[lane], state[TraceState.pausing_steps])
    is_due = code.binary("and", has_arrived, code.compare("ne", steps[lane], before))
    _pause_if(code, state, code.binary("or", is_due, is_end), is_full=False)


def _check_access(
    code: Code, state: TableRef, lanes: int, number: Operand, width: Operand, writes: Operand, *place: Operand
) -> None:
    block, first_thread, active, origin = place
    reach = code.binary("sub", width, 1)  # so that one unsigned comparison tells whether two ranges overlap
    lowest = code.binary("sub", code.binary("add", origin, state[TraceState.watched_start]), reach)
    addresses = state.array(TraceState.addresses).load(0, I64.times(lanes))
    span = code.splat(code.binary("add", state[TraceState.watched_bytes], reach), lanes)
    overlaps = code.compare("ult", code.binary("sub", addresses, code.splat(lowest, lanes)), span)
    bits = code.cast("zext", code.value(Type(f"i{lanes}"), f"bitcast {overlaps} to i{lanes}"), I64)
    hits = code.binary("and", bits, active)
    is_wanted = code.binary("or", writes, state.is_set(TraceState.watches_loads))
    with code.when(code.binary("and", is_wanted, code.compare("ne", hits, 0)), expected=False):
        args = ", ".join(map(str, (number, block, first_thread, hits, origin)))
        code.do(f"call void {state[TraceState.on_access].name}({args})")
