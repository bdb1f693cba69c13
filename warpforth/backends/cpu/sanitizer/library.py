"""Writes the functions that a sanitized kernel calls. `abi.sanitizer` lists them, with their parameters."""

from warpforth.backends.cpu.abi import sanitizer as abi
from warpforth.backends.cpu.abi.sanitizer import ArrayState, Counters, Kind, Resident, SiteState, State
from warpforth.backends.cpu.abi.table import WORD
from warpforth.backends.cpu.emit.lane_loops import each_lane
from warpforth.backends.cpu.emit.tables import NULL, ArrayRef, TableRef, is_not_null, is_null
from warpforth.backends.cpu.sanitizer import clock, costs, ordering, vector_clocks
from warpforth.backends.cpu.sanitizer.functions import each_array, function
from warpforth.backends.cpu.sanitizer.shadow import RaceCheck, Shadow
from warpforth.backends.llvm.text import I1, I32, I64, PTR, VOID, Code, Module, Operand, constant, vector
from warpforth.limits import WARP

_VECTOR = I64.times(WARP)


def build() -> Module:
    module = Module()
    for part in (clock, vector_clocks, ordering):
        part.define(module)
    with function(module, abi.BEGIN_BLOCK, I64) as (code, state, (block,)):
        clock.begin_block(code, state, block)
        state[State.oldest_pending_copy] = abi.NEVER
        ordering.when_scheduled(code, state, ordering.FORGET)
        with each_array(code, state) as array:
            array[ArrayState.unwritten_cells] = array[ArrayState.cells]
    with function(module, abi.PASS_BARRIER) as (code, state, _):
        now = clock.tick(code, state, State.round_start)
        state[State.copies_done_before] = code.intrinsic("umin", state[State.oldest_pending_copy], now)
        state.add(State.barriers, 1)
        ordering.when_scheduled(code, state, ordering.SHARE, constant(I64, 0), state[State.threads])
    with function(module, abi.BEGIN_WARP) as (code, state, _):
        clock.tick(code, state, State.warp_start, State.last_warp_sync)
    with function(module, abi.SYNC_WARP, I64) as (code, state, (first_thread,)):
        syncs = clock.resident(code, state).array(Resident.warp_syncs)
        syncs[code.binary("udiv", first_thread, WARP)] = clock.tick(code, state, State.last_warp_sync)
        ordering.when_scheduled(code, state, ordering.SHARE, first_thread, constant(I64, WARP))
    with function(module, abi.ACCESS_LANES, I64, I64, I64, PTR, PTR, I64) as (code, state, args):
        _access_lanes(code, state, *args)
    with function(module, abi.ACCESS_ROWS, *[I64] * (5 + abi.MAX_ROWS)) as (code, state, args):
        _access_rows(code, state, *args)
    return module


def _access_rows(
    code: Code,
    state: TableRef,
    number: Operand,
    first_thread: Operand,
    mask: Operand,
    row_shift: Operand,
    stride: Operand,
    *firsts: Operand,
) -> None:
    """Most requests repeat their site's last pattern, to an array that cannot race. Those take a few instructions."""
    site = TableRef.in_array(code, state[State.sites], SiteState, number)
    last_distances = site.array(SiteState.last_row_distances)
    differences = code.binary("or", _needs_checking(code, site), code.binary("xor", mask, site[SiteState.last_mask]))
    differences = code.binary("or", differences, state[State.watched_bytes])
    for position, first in enumerate(firsts[1:]):
        distance = code.binary("sub", first, firsts[0])
        differences = code.binary("or", differences, code.binary("xor", distance, last_distances[position]))
        last_distances[position] = distance
    residue = code.binary("and", firsts[0], abi.SECTOR_BYTES - 1)
    is_new = code.binary("or", code.compare("ne", differences, 0), _is_cost_unknown(code, site, residue))
    with code.leaving_if(code.binary("xor", is_new, True), expected=True):
        _add_cost(code, site, residue)
        code.do("ret void")
    lanes, shifts = vector(I64, range(WARP)), code.splat(row_shift, WARP)
    rows, starts = code.binary("lshr", lanes, shifts), code.splat(firsts[0], WARP)
    for row, first in enumerate(firsts[1:], 1):
        starts = code.select(code.compare("eq", rows, row), code.splat(first, WARP), starts)
    steps = code.binary("mul", code.binary("sub", lanes, code.binary("shl", rows, shifts)), code.splat(stride, WARP))
    offsets = code.variable(_VECTOR)
    code.set(offsets, code.binary("add", starts, steps))
    code.call(VOID, abi.ACCESS_LANES, state.address, number, first_thread, mask, offsets.address, NULL, firsts[0])


def _access_lanes(
    code: Code, state: TableRef, number: Operand, first_thread: Operand, mask: Operand, *places: Operand
) -> None:
    """Counts any request, and checks it against shadow memory if its site needs that."""
    offsets, bases, origin = ArrayRef(code, places[0]), ArrayRef(code, places[1]), places[2]
    site = TableRef.in_array(code, state[State.sites], SiteState, number)
    _count(code, site, mask, offsets, bases, origin)
    with code.when(state.is_set(State.watched_bytes), expected=False):
        hits = code.binary("and", mask, _watched_lanes(code, state, site, offsets, bases))
        with code.when(code.compare("ne", hits, 0)):
            code.do(f"call void {state[State.on_watched].name}({number}, {first_thread}, {hits})")
    with code.leaving_if(code.compare("eq", _needs_checking(code, site), 0)):
        code.do("ret void")
    # An atomic that orders accesses has a time of its own, which tells those before it from those after.
    orders, done = site.is_set(SiteState.orders), code.label("checked")
    with code.when(orders, expected=False):
        clock.tick(code, state)
    for kind in Kind:
        with code.when(code.compare("eq", site[SiteState.kind], kind)):
            check = RaceCheck(code, state, number, site, kind)
            with code.leaving_if(is_null(code, bases.address)):
                shadow = Shadow.of(TableRef(code, site[SiteState.array]))
                if kind is not Kind.ATOMIC:
                    check.try_whole_warp(shadow, offsets.load(0, _VECTOR), mask, first_thread)
                with each_lane(code, mask) as lane:
                    check.one_lane(shadow, offsets[lane], code.binary("add", first_thread, lane))
                code.jump(done)
            with each_lane(code, mask) as lane:
                array = _array_at(code, state, bases[lane])
                array.array(ArrayState.accesses).add(kind, 1)
                array.array(ArrayState.bytes_moved).add(kind, site[SiteState.width])
                with code.when(array.is_set(ArrayState.shadow)):
                    check.one_lane(Shadow.of(array), offsets[lane], code.binary("add", first_thread, lane))
    code.continue_at(done)
    with code.when(orders, expected=False):
        clock.tick(code, state)


def _watched_lanes(code: Code, state: TableRef, site: TableRef, offsets: ArrayRef, bases: ArrayRef) -> Operand:
    """A mask of the lanes whose accesses overlap the watched bytes."""
    array, own_bases = TableRef(code, state[State.watched_array]), code.variable(_VECTOR)
    with code.when(is_null(code, bases.address)):
        is_its_array = code.compare("eq", site[SiteState.array], array.address)
        code.set(own_bases, code.splat(code.select(is_its_array, array[ArrayState.base], constant(I64, -1)), WARP))
    with code.when(is_not_null(code, bases.address)):
        code.set(own_bases, bases.load(0, _VECTOR))
    is_in_array = code.compare("eq", code.get(own_bases), code.splat(array[ArrayState.base], WARP))
    reach = code.binary("sub", site[SiteState.width], 1)  # so that one unsigned comparison finds an overlap
    lowest, span = (
        code.binary("sub", state[State.watched_offset], reach),
        code.binary("add", state[State.watched_bytes], reach),
    )
    distances = code.binary("sub", offsets.load(0, _VECTOR), code.splat(lowest, WARP))
    hits = code.binary("and", is_in_array, code.compare("ult", distances, code.splat(span, WARP)))
    return code.cast("zext", code.value(I32, f"bitcast {hits} to i32"), I64)


def _needs_checking(code: Code, site: TableRef) -> Operand:
    return code.load(I64, site[SiteState.needs_checking])


def _array_at(code: Code, state: TableRef, base: Operand) -> TableRef:
    """The last `ArrayState` that has this base."""
    found = code.variable(PTR, NULL)
    with each_array(code, state) as array, code.when(code.compare("eq", array[ArrayState.base], base)):
        code.set(found, array.address)
    return TableRef(code, code.get(found))


def _count(code: Code, site: TableRef, mask: Operand, offsets: ArrayRef, bases: ArrayRef, origin: Operand) -> None:
    """Adds a request's cost to its site's totals. The cost is worked out only if the pattern is new to the site."""
    places = code.variable(_VECTOR, code.binary("sub", offsets.load(0, _VECTOR), code.splat(origin, WARP)))
    with code.when(is_not_null(code, bases.address)):
        # This keeps the arrays apart, and each aligned as a GPU would have it.
        code.set(places, code.binary("add", code.get(places), code.binary("shl", bases.load(0, _VECTOR), 8)))
    active = code.value(I1.times(WARP), f"bitcast {code.cast('trunc', mask, I32)} to {I1.times(WARP)}")
    pattern = code.select(active, code.get(places), constant(_VECTOR, 0))
    last_pattern = site.array(SiteState.last_pattern)
    differs = code.any(code.compare("ne", pattern, last_pattern.load(0, _VECTOR)))
    with code.when(code.binary("or", differs, code.compare("ne", mask, site[SiteState.last_mask]))):
        last_pattern[0], site[SiteState.last_mask], site[SiteState.known_costs] = pattern, mask, 0
    residue = code.binary("and", origin, abi.SECTOR_BYTES - 1)
    with code.when(_is_cost_unknown(code, site, residue)):
        site.add(SiteState.known_costs, code.binary("shl", constant(I64, 1), residue))
        placed = code.binary("add", pattern, code.splat(residue, WARP))
        is_load = code.binary("and", site.is_set(SiteState.reads), code.compare("eq", site[SiteState.is_atomic], 0))
        for is_shared in 0, 1:
            with code.when(code.compare("eq", site[SiteState.is_shared], is_shared)):
                request = code, placed, mask, site[SiteState.width]
                transactions, fewest = (
                    costs.shared_passes(*request, is_load) if is_shared else costs.global_sectors(*request)
                )
                cost = _cost(code, site, residue)
                cost[Counters.requests], cost[Counters.accesses] = 1, code.intrinsic("ctpop", mask)
                cost[Counters.transactions], cost[Counters.fewest_transactions] = transactions, fewest
    _add_cost(code, site, residue)


def _cost(code: Code, site: TableRef, residue: Operand) -> TableRef:
    """The `Counters` of the site's last pattern, when that starts `residue` bytes into a sector."""
    return TableRef.in_array(code, site.address_of(SiteState.costs), Counters, residue)


def _is_cost_unknown(code: Code, site: TableRef, residue: Operand) -> Operand:
    return code.compare("eq", code.binary("and", code.binary("lshr", site[SiteState.known_costs], residue), 1), 0)


def _add_cost(code: Code, site: TableRef, residue: Operand) -> None:
    """A `SiteState` starts with its `Counters`, so one vector addition updates them all."""
    cost = code.load(I64.times(Counters.SIZE // WORD), _cost(code, site, residue).address)
    ArrayRef(code, site.address).add(0, cost)
