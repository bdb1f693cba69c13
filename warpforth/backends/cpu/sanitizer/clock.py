"""Keeps each resident block's time. Blocks take their times in leases, so a time also says whose it is."""

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.sanitizer import ArrayState, BlockClock, Resident, State
from warpforth.backends.cpu.abi.table import Integer
from warpforth.backends.cpu.emit.tables import ArrayRef, TableRef
from warpforth.backends.cpu.sanitizer.functions import each_array, function
from warpforth.backends.llvm.text import I64, VOID, Code, Module, Operand, constant

_NEW_LEASE = "new_lease"


def define(module: Module) -> None:
    with function(module, _NEW_LEASE) as (code, state, _):
        start = state[State.next_lease]
        with code.when(code.compare("ne", start, state[State.lease_end])):
            state[State.run_start] = start
        end = code.binary("add", start, code.binary("shl", constant(I64, 1), state[State.lease_shift]))
        state[State.clock], state[State.lease_end], state[State.next_lease] = start, end, end
        _owners(code, state)[code.binary("lshr", start, state[State.lease_shift])] = state[State.block]
    with function(module, abi.TICK_CLOCK) as (code, state, _):
        tick(code, state)
    with function(module, abi.ENTER_SLOT, I64, I64) as (code, state, (slot, memory)):
        with code.leaving_if(code.compare("eq", slot, state[State.slot])):
            code.do("ret void")
        code.copy(state.address, state[State.resident], BlockClock.SIZE)
        entered = code.offset(state[State.residents], code.binary("mul", slot, state[State.resident_size]))
        state[State.slot], state[State.resident] = slot, entered
        code.copy(entered, state.address, BlockClock.SIZE)
        with each_array(code, state) as array, code.when(array.is_set(ArrayState.slot_bytes)):
            array[ArrayState.base] = code.binary("add", memory, array[ArrayState.offset_in_slot])
            own_shadow = code.binary("mul", slot, array[ArrayState.slot_bytes])
            array[ArrayState.shadow] = code.offset(array[ArrayState.first_shadow], own_shadow)


def resident(code: Code, state: TableRef) -> TableRef:
    """The running block's `Resident`."""
    return TableRef(code, state[State.resident])


def begin_block(code: Code, state: TableRef, block: Operand) -> None:
    state[State.block] = block
    code.call(VOID, _NEW_LEASE, state.address)
    for time in (State.run_start, State.block_start, State.round_start, State.copies_done_before):
        state[time] = state[State.clock]


def tick(code: Code, state: TableRef, *times: Integer) -> Operand:
    """Advances the running block's clock, sets these fields to the new time, and returns it."""
    with code.when(code.compare("eq", state.add(State.clock, abi.TICK), state[State.lease_end]), expected=False):
        code.call(VOID, _NEW_LEASE, state.address)
    now = state[State.clock]
    for time in times:
        state[time] = now
    return now


def block_of(code: Code, state: TableRef, stamp: Operand) -> Operand:
    return _owners(code, state)[code.binary("lshr", stamp, state[State.lease_shift])]


def last_sync_of(code: Code, state: TableRef, warp: Operand) -> Operand:
    return resident(code, state).array(Resident.warp_syncs)[warp]


def _owners(code: Code, state: TableRef) -> ArrayRef:
    return ArrayRef(code, state[State.lease_owners])
