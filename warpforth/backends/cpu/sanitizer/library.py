"""The functions that a sanitized kernel calls. Each takes 64-bit integers, the first being the `State`'s address."""

from collections.abc import Iterator
from contextlib import contextmanager

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.sanitizer import Descriptor, Kind, Record, State
from warpforth.backends.cpu.analysis.warp_layout import MOST_ROWS
from warpforth.backends.cpu.emit.lane_loops import each_lane
from warpforth.backends.cpu.emit.tables import Table
from warpforth.backends.cpu.sanitizer import costs
from warpforth.backends.cpu.sanitizer.shadow import Layout, Shadow
from warpforth.backends.llvm.text import I1, I32, I64, VOID, Code, Module, Operand, constant, vector
from warpforth.limits import WARP

BEGIN_BLOCK = "watch_block"  # its number
PASS_BARRIER = "watch_barrier"
BEGIN_WARP = "watch_warp"
SYNC_WARP = "watch_sync"
# Site, first thread, mask; the addresses of each lane's offset and of its array's base (or 0, for the site's one); and
# an offset that moves as the whole request does.
LANES = "watch_lanes"
# Site, first thread, mask, the logarithm of a row's lanes, the stride, and the first offset of each of four rows.
ROWS = "watch_rows"
ENTRIES = (BEGIN_BLOCK, PASS_BARRIER, BEGIN_WARP, SYNC_WARP, LANES, ROWS)

_VECTOR, _COUNTS = I64.times(WARP), I64.times(abi.COUNTERS)


def build() -> Module:
    module = Module()
    with _function(module, BEGIN_BLOCK, 1) as (code, state, (block,)):
        _tick(state, State.BLOCK_START, State.ROUND_START, State.SETTLED)
        state[State.PENDING_SINCE] = -1
        with code.when(code.compare("ult", block, state[State.TIMED_BLOCKS])):
            state.follow(State.BLOCK_STARTS)[block] = state[State.CLOCK]
        with _each_array(code, state) as array:
            array[Descriptor.UNWRITTEN] = array[Descriptor.CELLS]
    with _function(module, PASS_BARRIER, 0) as (code, state, _):
        _tick(state, State.ROUND_START)
        state[State.SETTLED] = code.intrinsic("umin", state[State.PENDING_SINCE], state[State.CLOCK])
        state.add(State.BARRIERS, 1)
    with _function(module, BEGIN_WARP, 0) as (_, state, _):
        _tick(state, State.WARP_START, State.LAST_WARP_SYNC)
    with _function(module, SYNC_WARP, 0) as (_, state, _):
        _tick(state, State.LAST_WARP_SYNC)
    with _function(module, LANES, 6) as (code, state, args):
        _watch_lanes(code, state, *args)
    with _function(module, ROWS, 5 + MOST_ROWS) as (code, state, args):
        _watch_rows(code, state, *args)
    return module


@contextmanager
def _function(module: Module, name: str, count: int) -> Iterator[tuple[Code, Table, list[Operand]]]:
    state, *args = params = [Operand(I64, f"%param{n}") for n in range(1 + count)]
    code = Code(module, name, f"void @{name}({', '.join(map(str, params))}) noinline nounwind")
    yield code, Table(code, state), args
    code.do("ret void")


def _tick(state: Table, *marks: State) -> None:
    now = state.add(State.CLOCK, abi.TICK)
    for mark in marks:
        state[mark] = now


@contextmanager
def _each_array(code: Code, state: Table) -> Iterator[Table]:
    with code.when(state.is_set(State.ARRAY_COUNT)), code.counting(0, state[State.ARRAY_COUNT]) as number:
        yield state.follow(State.ARRAYS, number, Descriptor.SLOTS)


def _add_cost(code: Code, record: Table, residue: Operand) -> None:
    record.add(Record.TOTALS, record.load(_cost_slot(code, residue), _COUNTS))


def _cost_slot(code: Code, residue: Operand) -> Operand:
    return code.binary("add", code.binary("mul", residue, abi.COUNTERS), Record.COSTS)


def _is_unknown(code: Code, record: Table, residue: Operand) -> Operand:
    return code.compare("eq", code.binary("and", code.binary("lshr", record[Record.KNOWN_COSTS], residue), 1), 0)


def _watch_rows(code: Code, state: Table, site: Operand, thread: Operand, mask: Operand, *pattern: Operand) -> None:
    """Most requests repeat their site's last pattern, to an array that cannot race. Those take a few instructions."""
    row_shift, stride, *firsts = pattern
    record = state.follow(State.SITES, site, Record.SLOTS)
    distances = [code.binary("sub", first, firsts[0]) for first in firsts[1:]]
    differences = code.binary("or", record.follow(Record.GATE)[0], code.binary("xor", mask, record[Record.MASK]))
    for position, distance in enumerate(distances):
        differences = code.binary("or", differences, code.binary("xor", distance, record[Record.ROWS + position]))
        record[Record.ROWS + position] = distance
    residue = code.binary("and", firsts[0], abi.SECTOR_BYTES - 1)
    is_new = code.binary("or", code.compare("ne", differences, 0), _is_unknown(code, record, residue))
    with code.leaving_if(code.binary("xor", is_new, True), expected=True):
        _add_cost(code, record, residue)
        code.do("ret void")
    lanes, shifts = vector(I64, range(WARP)), code.splat(row_shift, WARP)
    rows, offsets = code.binary("lshr", lanes, shifts), code.splat(firsts[0], WARP)
    for row, first in enumerate(firsts[1:], 1):
        offsets = code.select(code.compare("eq", rows, row), code.splat(first, WARP), offsets)
    steps = code.binary("mul", code.binary("sub", lanes, code.binary("shl", rows, shifts)), code.splat(stride, WARP))
    table = code.variable(_VECTOR)
    code.set(table, code.binary("add", offsets, steps))
    offsets_at = code.cast("ptrtoint", table.address, I64)
    code.call(VOID, LANES, state.address, site, thread, mask, offsets_at, constant(I64, 0), firsts[0])


def _watch_lanes(code: Code, state: Table, site: Operand, first_thread: Operand, mask: Operand, *rest: Operand) -> None:
    offsets, bases, origin = Table(code, rest[0]), Table(code, rest[1]), rest[2]
    record = state.follow(State.SITES, site, Record.SLOTS)
    _count(code, record, mask, offsets, bases, origin)
    with code.leaving_if(code.compare("eq", record.follow(Record.GATE)[0], 0)):
        code.do("ret void")
    for kind in Kind:
        with code.when(code.compare("eq", record[Record.KIND], kind)):
            shadow = Shadow(code, state, site, record, kind)
            with code.leaving_if(code.compare("eq", bases.address, 0)):
                array = Layout.of(record.follow(Record.ARRAY))
                if kind is not Kind.ATOMIC:
                    shadow.return_if_plain(array, offsets.load(0, _VECTOR), mask, first_thread)
                with each_lane(code, mask) as lane:
                    shadow.touch(array, offsets[lane], code.binary("add", first_thread, lane))
                code.do("ret void")
            with each_lane(code, mask) as lane:
                descriptor = _find(code, state, bases[lane])
                descriptor.add(Descriptor.ACCESSES + kind, 1)
                descriptor.add(Descriptor.BYTES + kind, record[Record.WIDTH])
                with code.when(descriptor.is_set(Descriptor.SHADOW)):
                    shadow.touch(Layout.of(descriptor), offsets[lane], code.binary("add", first_thread, lane))


def _find(code: Code, state: Table, base: Operand) -> Table:
    found = code.variable(I64, 0)
    with _each_array(code, state) as array, code.when(code.compare("eq", array[Descriptor.BASE], base)):
        code.set(found, array.address)
    return Table(code, code.get(found))


def _count(code: Code, record: Table, mask: Operand, offsets: Table, bases: Table, origin: Operand) -> None:
    places = code.variable(_VECTOR, code.binary("sub", offsets.load(0, _VECTOR), code.splat(origin, WARP)))
    with code.when(code.compare("ne", bases.address, 0)):
        # This keeps the arrays apart, and each aligned as a GPU would have it.
        code.set(places, code.binary("add", code.get(places), code.binary("shl", bases.load(0, _VECTOR), 8)))
    active = code.value(I1.times(WARP), f"bitcast {code.cast('trunc', mask, I32)} to {I1.times(WARP)}")
    pattern = code.select(active, code.get(places), constant(_VECTOR, 0))
    differs = code.any(code.compare("ne", pattern, record.load(Record.PATTERN, _VECTOR)))
    with code.when(code.binary("or", differs, code.compare("ne", mask, record[Record.MASK]))):
        record[Record.PATTERN], record[Record.MASK], record[Record.KNOWN_COSTS] = pattern, mask, 0
    residue = code.binary("and", origin, abi.SECTOR_BYTES - 1)
    with code.when(_is_unknown(code, record, residue)):
        record.add(Record.KNOWN_COSTS, code.binary("shl", constant(I64, 1), residue))
        placed = code.binary("add", pattern, code.splat(residue, WARP))
        for is_shared, model in enumerate((costs.sectors, costs.passes)):
            with code.when(code.compare("eq", record[Record.IS_SHARED], is_shared)):
                spent, least = model(code, placed, mask, record[Record.WIDTH])
                counters = [constant(I64, 1), code.intrinsic("ctpop", mask), spent, least]
                record[_cost_slot(code, residue)] = code.pack(counters)
    _add_cost(code, record, residue)
