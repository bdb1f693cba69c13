"""The calls that tell the sanitizer what a warp has just done."""

from collections.abc import Sequence
from functools import cached_property

from warpforth.backends.cpu import host
from warpforth.backends.cpu.abi import SLOT, Cause, Launch, Trap
from warpforth.backends.cpu.gang import MOST_ROWS
from warpforth.backends.cpu.inputs import LAUNCH
from warpforth.backends.cpu.pointers import Reach
from warpforth.backends.cpu.warp import Form, Lanes, Rows, Warp
from warpforth.backends.cpu.watch import library, rounds
from warpforth.backends.cpu.watch.abi import Flag, Kind, WatchedSite
from warpforth.backends.llvm.text import I64, VOID, Code, Operand, Variable, constant
from warpforth.ir import opcodes
from warpforth.ir.nodes import Node, Op, acquiring_atomics
from warpforth.ir.types import Space
from warpforth.limits import WARP

_KINDS = {opcodes.LOAD: Kind.LOAD, opcodes.STORE: Kind.STORE, **dict.fromkeys(opcodes.ATOMICS, Kind.ATOMIC)}


def call(code: Code, entry: str, *args: Operand) -> None:
    code.call(VOID, entry, code.load(I64, code.offset(LAUNCH, Launch.WATCH * SLOT)), *args, attributes="nounwind")


class Probes:
    def __init__(self, warp: Warp, body: Sequence[Node]) -> None:
        self.sites: list[WatchedSite] = []
        self._warp = warp
        self._quiet = rounds.quiet_loads(body)
        # With none of these no atomic orders anything, and the host need not hear of any.
        self._acquiring = acquiring_atomics(body)

    def after(self, op: Op, args: Sequence[Form]) -> None:
        if op.opcode in _KINDS and op.attribute_as(Reach).space is not Space.PRIVATE:
            self._access(op, args[-3], args[-1])
        elif op.opcode is opcodes.WARP_SYNC:
            call(self._warp.code, library.SYNC_WARP)
        elif op.opcode in (opcodes.FENCE, opcodes.COPY_COMMIT, opcodes.COPY_WAIT):
            host.notify(self._warp, Trap(Cause.EVENT, op.site, op), args)

    def _access(self, op: Op, base: Form, offset: Form) -> None:
        warp, code, gang, kind = self._warp, self._warp.code, self._warp.gang, _KINDS[op.opcode]
        flags = Flag.READS * (op.opcode not in (opcodes.STORE, opcodes.ATOMIC_SWAP))
        flags |= Flag.IS_QUIET * (op in self._quiet) | Flag.IS_ASYNC * op.attribute_as(Reach).is_async
        self.sites.append(WatchedSite(op, kind, flags, op in self._acquiring))
        request = (constant(I64, len(self.sites)), warp.first_thread, warp.bits(warp.mask))
        has_one_array = len(op.attribute_as(Reach).arrays) == 1
        if has_one_array and not isinstance(offset, Lanes):
            firsts = warp.firsts(offset)
            shape = (gang.row_lanes.bit_length() - 1, offset.stride if isinstance(offset, Rows) else 0)
            padding = [firsts[0]] * (MOST_ROWS - len(firsts))
            call(code, library.ROWS, *request, *(constant(I64, each) for each in shape), *firsts, *padding)
        else:
            bases = constant(I64, 0) if has_one_array else self._spilt(base, self._tables[1])
            origin = code.lane(warp.vector(offset), warp.first_lane(warp.mask))
            call(code, library.LANES, *request, self._spilt(offset, self._tables[0]), bases, origin)
        if (kind is Kind.STORE and op.attribute_as(Reach).is_async) or (kind is Kind.ATOMIC and self._acquiring):
            address = warp.each(lambda left, right: code.binary("add", left, right), base, offset)
            host.notify(warp, Trap(Cause.EVENT, op.site, op), [address])

    @cached_property
    def _tables(self) -> list[Variable]:
        return [self._warp.code.variable(I64.times(WARP), 0) for _ in range(2)]

    def _spilt(self, form: Form, table: Variable) -> Operand:
        code = self._warp.code
        code.store(self._warp.vector(form), table.address)
        return code.cast("ptrtoint", table.address, I64)
