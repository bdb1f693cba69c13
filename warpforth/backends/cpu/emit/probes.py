"""The calls that tell the sanitizer what a warp has just done."""

from collections.abc import Sequence
from functools import cached_property

from warpforth.backends.cpu.abi import sanitizer
from warpforth.backends.cpu.abi.kernel import LaunchHeader
from warpforth.backends.cpu.abi.places import ArrayAccess, Event, EventKind, Numbering
from warpforth.backends.cpu.abi.sanitizer import MAX_ROWS, AccessSite, Kind
from warpforth.backends.cpu.analysis.race_free_loads import race_free_loads
from warpforth.backends.cpu.emit.calling import LAUNCH
from warpforth.backends.cpu.emit.host_calls import call_host
from warpforth.backends.cpu.emit.tables import NULL, TableRef
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.llvm.text import I64, VOID, Code, Operand, Variable, constant
from warpforth.ir import opcodes
from warpforth.ir.nodes import Node, Op, integer_of, used_atomics
from warpforth.limits import WARP

_KINDS = {
    **dict.fromkeys(opcodes.ATOMICS, Kind.ATOMIC),
    opcodes.LOAD: Kind.LOAD,
    opcodes.ATOMIC_LOAD: Kind.LOAD,
    opcodes.STORE: Kind.STORE,
}


def call_sanitizer(code: Code, entry: str, *args: Operand) -> None:
    """Calls one of `abi.sanitizer.ENTRIES`."""
    code.call(VOID, entry, TableRef(code, LAUNCH)[LaunchHeader.sanitizer], *args, attributes="nounwind")


class Probes:
    """Instruments a warp function for the sanitizer, and numbers the accesses as it goes."""

    def __init__(self, warp: Warp, body: Sequence[Node], *, is_scheduled: bool) -> None:
        self.sites = Numbering[AccessSite]()
        self._warp = warp
        self._race_free = set() if is_scheduled else race_free_loads(body)
        self._acquiring = used_atomics(body)

    def after(self, op: Op, args: Sequence[Form]) -> None:
        """Writes the probe, if any, that follows an operation."""
        warp = self._warp
        if op.opcode in _KINDS and op.attribute_as(ArrayAccess).may_race:
            self._after_access(op, op.attribute_as(ArrayAccess), args[-3], args[-1])
        elif op.opcode is opcodes.WARP_SYNC:
            call_sanitizer(warp.code, sanitizer.SYNC_WARP, warp.first_thread)
        elif op.opcode is opcodes.FENCE and self._acquiring:
            call_sanitizer(warp.code, sanitizer.FENCE, warp.first_thread, warp.bits(warp.mask))
        elif op.opcode is opcodes.COPY_COMMIT:
            self._tell_python(Event(EventKind.COPY_COMMIT))
        elif op.opcode is opcodes.COPY_WAIT:
            self._tell_python(Event(EventKind.COPY_WAIT, pending_groups=max(integer_of(op.args[0]) or 0, 0)))

    def after_pipe(self, op: Op, slot: Operand) -> None:
        """`slot` is the number of the one that a warp has arrived at, or whose arrivals it has waited for."""
        entry = sanitizer.WAIT if op.opcode is opcodes.PIPE_WAIT else sanitizer.ARRIVE
        call_sanitizer(self._warp.code, entry, self._warp.first_thread, slot)

    def _tell_python(self, event: Event) -> None:
        call_host(self._warp, event)
        call_sanitizer(self._warp.code, sanitizer.TICK_CLOCK)  # so that what follows can be told from what came before

    def _after_access(self, op: Op, access: ArrayAccess, base: Form, offset: Form) -> None:
        warp, code, kind = self._warp, self._warp.code, _KINDS[op.opcode]
        site = AccessSite(
            op.site,
            access,
            kind,
            reads=op.opcode not in (opcodes.STORE, opcodes.ATOMIC_STORE, opcodes.ATOMIC_SWAP),
            is_race_free=op in self._race_free,
            is_atomic=op.opcode in opcodes.ATOMICS,
            acquires=op in self._acquiring,
            releases=op.opcode is opcodes.ATOMIC_STORE,
        )
        number = self.sites.add(site)
        request = (constant(I64, number), warp.first_thread, warp.bits(warp.mask))
        has_one_array = len(access.arrays) == 1
        if has_one_array and not isinstance(offset, Lanes):
            firsts = warp.firsts(offset)
            row_shift = constant(I64, warp.layout.row_lanes.bit_length() - 1)
            stride = constant(I64, offset.stride if isinstance(offset, Rows) else 0)
            padding = [firsts[0]] * (MAX_ROWS - len(firsts))
            call_sanitizer(code, sanitizer.ACCESS_ROWS, *request, row_shift, stride, *firsts, *padding)
        else:
            bases = NULL if has_one_array else self._spill(base, self._buffers[1])
            origin = code.lane(warp.vector(offset), warp.first_lane(warp.mask))
            call_sanitizer(code, sanitizer.ACCESS_LANES, *request, self._spill(offset, self._buffers[0]), bases, origin)
        if kind is Kind.STORE and access.is_async:
            self._tell_python(Event(EventKind.COPY_START))

    @cached_property
    def _buffers(self) -> list[Variable]:
        """Room for each lane's offset, and for each lane's base."""
        return [self._warp.code.variable(I64.times(WARP), 0) for _ in range(2)]

    def _spill(self, form: Form, buffer: Variable) -> Operand:
        self._warp.code.store(self._warp.vector(form), buffer.address)
        return buffer.address
