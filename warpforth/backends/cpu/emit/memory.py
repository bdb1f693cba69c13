"""A warp's loads and stores, with their checks.

Where each row of lanes is dense, or reads one element, a scalar comparison for each row shows that
all of its lanes are within the array, active or not. Otherwise the active lanes are checked, so a fault is
always an active thread's own, and are moved by a masked access or lane by lane. The last is a call, which
costs a loop its registers even if it is never made, so it is avoided wherever the processor allows.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from warpforth import dtypes
from warpforth.backends.cpu.analysis.shapes import is_dense
from warpforth.backends.cpu.emit import lane_loops, masking, spaced
from warpforth.backends.cpu.emit.bounds import BoundsChecker, Request
from warpforth.backends.cpu.emit.elements import Elements, stored
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm import atomics
from warpforth.backends.llvm.text import I32, I64, VOID, Code, Operand, constant, integer, vector
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Op
from warpforth.ir.types import Space

_CACHED_BYTES = 2**18
# A kernel gets only so many accesses that are written out for each lane, since they take long to compile.
_MOST_LANES_LOADED_SINGLY, _MOST_FIELDS = 128, 32


class Memory:
    """Writes loads, stores and atomics. The last three operands of each are the base, the size and the offset."""

    def __init__(
        self, warp: Warp, ranges: Ranges, elements: Elements, bounds: BoundsChecker, processor: Processor
    ) -> None:
        self._warp = warp
        self._code = warp.code
        self._ranges = ranges
        self._elements = elements
        self._bounds = bounds
        self._processor = processor
        self._lanes_loaded_singly = self._fields_moved = 0

    def load(self, op: Op, args: Sequence[Form]) -> list[Form]:
        """Returns each element that is loaded, or nothing if the values are to stay in the staging buffer."""
        code, layout, request = self._code, self._warp.layout, Request(op, *args)
        dtype, count, element = request.access.dtype, request.access.elements, stored(request.access.dtype)
        width = request.access.width

        def gather() -> None:
            self._bounds.by_lanes(request, "gather", lambda code, memory, own: code.copy(memory, own, width))

        if request.access.is_staged:
            gather()
            return []
        if request.is_scalar:
            whole = code.load(element.times(count), self._bounds.scalar_address(request), 1)
            return [self._elements.widen(code, code.lane(whole, n), dtype) for n in range(count)]
        loaded = [code.variable(element.times(layout.lanes)) for _ in range(count)]

        def from_staging() -> None:
            self._transpose(request, to_lanes=False)
            for n, each in enumerate(loaded):
                row = code.load(each.type, code.offset(self._bounds.staging, n * layout.lanes * dtype.size))
                code.set(each, self._warp.fill_inactive(row, 0))

        def by_rows(addresses: Sequence[Operand], stride: int) -> None:
            if stride and count == 2:  # as for a complex number: a shuffle this short is cheap to inline
                pairs = code.concatenate([code.load(element.times(2 * layout.row_lanes), at, 1) for at in addresses])
                for n, each in enumerate(loaded):
                    code.set(each, code.pick(pairs, range(n, 2 * layout.lanes, 2)))
                return None
            if stride and count > 1:
                for row, address in enumerate(addresses):
                    row_bytes = layout.row_lanes * width
                    code.copy(address, code.offset(self._bounds.staging, row * row_bytes), row_bytes)
                return from_staging()
            for n, each in enumerate(loaded):
                if stride == width:
                    rows = [code.load(element.times(layout.row_lanes), address, 1) for address in addresses]
                elif stride:
                    rows = [
                        spaced.load(code, element, width, at, layout.row_lanes, stride // width) for at in addresses
                    ]
                else:
                    places = (code.offset(address, n * dtype.size) for address in addresses)
                    rows = [code.splat(code.load(element, place, 1), layout.row_lanes) for place in places]
                code.set(each, code.concatenate(rows))
            return None

        def by_records(addresses: Sequence[Operand]) -> None:
            code.set(loaded[0], code.pack([code.load(element, address, 1) for address in addresses]))

        @partial(self._by_records_or, request, by_records)
        def by_lanes() -> None:
            if count == 1 and (active := self._load_active(request)):
                return code.set(loaded[0], active)
            gather()
            return from_staging()

        self._choose(request, (width, 0), by_rows, by_lanes)
        return [Lanes(self._elements.widen(code, code.get(each), dtype)) for each in loaded]

    def _load_active(self, request: Request) -> Operand | None:
        """Loads one element for each active lane without a call, or returns None if that cannot be done."""
        code, warp, offset, size = self._code, self._warp, request.offset, request.access.width
        element, lanes = stored(request.access.dtype), warp.layout.row_lanes
        if not request.has_one_array or warp.omits_fast_paths:
            return None
        if isinstance(offset, Rows) and not offset.stride:
            self._bounds.check_active(request)
            # An inactive row reads what an active one does.
            spare = code.lane(warp.vector(offset), warp.first_lane(warp.mask))
            pairs = zip(warp.row_bits(), offset.firsts, strict=True)
            places = (request.address(code, code.select(code.compare("eq", n, 0), spare, own)) for n, own in pairs)
            return code.concatenate([code.splat(code.load(element, place, 1), lanes) for place in places])
        if self._can_mask(request):
            self._bounds.check_active(request)
            masks = (code.slice(warp.mask, row * lanes, lanes) for row in range(warp.layout.rows))
            rows = zip((request.address(code, first) for first in warp.firsts(offset)), masks, strict=True)
            return code.concatenate([masking.load(code, element, *row) for row in rows])
        if not masking.can_gather(self._processor, size):
            return None
        self._bounds.check_active(request)
        if self._is_better_loaded_singly(request):
            return self._load_singly(request)
        start, offsets = constant(I64, 0), warp.vector(offset)
        if isinstance(offset, Rows) and warp.layout.rows == 1 and abs(offset.stride) * lanes in dtypes.I32.integers:
            start, offsets = offset.firsts[0], vector(I32, [lane * offset.stride for lane in range(lanes)])
        elif self._ranges.of(request.op.args[-1]).within(dtypes.I32.integers):
            offsets = code.cast("trunc", offsets, I32)
        return masking.gather(code, element, request.address(code, start), offsets, warp.mask)

    def _is_better_loaded_singly(self, request: Request) -> bool:
        may_miss = request.access.space is Space.GLOBAL and self._ranges.of(request.op.args[-2]).high > _CACHED_BYTES
        has_room = self._lanes_loaded_singly < _MOST_LANES_LOADED_SINGLY
        return may_miss and has_room and not masking.prefetches_for_gathers(self._processor)

    def _load_singly(self, request: Request) -> Operand:
        """Writes a scalar load for each lane. An inactive one reads the array's start."""
        code, warp = self._code, self._warp
        self._lanes_loaded_singly += warp.layout.lanes
        offsets = warp.vector(request.offset)
        if self._ranges.of(request.op.args[-1]).within(dtypes.U32.integers):
            offsets = code.cast("trunc", offsets, I32)
        offsets = warp.fill_inactive(offsets, 0)
        places = (
            request.address(code, code.cast("zext", code.lane(offsets, n), I64)) for n in range(warp.layout.lanes)
        )
        return code.pack([code.load(stored(request.access.dtype), place, 1) for place in places])

    def store(self, op: Op, args: Sequence[Form]) -> None:
        code, warp, values, request = self._code, self._warp, args[:-3], Request(op, *args[-3:])
        dtype, width, row_lanes = request.access.dtype, request.access.width, warp.layout.row_lanes

        def scatter() -> None:
            self._bounds.by_lanes(request, "scatter", lambda code, memory, own: code.copy(own, memory, width))

        if request.access.is_staged:
            return scatter()
        if request.is_scalar:
            # Threads that store to one place race, so any one of them may win.
            scalars = (
                v if isinstance(v, Operand) else code.lane(warp.vector(v), warp.first_lane(warp.mask)) for v in values
            )
            whole = code.pack([self._elements.narrow(code, scalar, dtype) for scalar in scalars])
            return code.store(whole, self._bounds.scalar_address(request), 1)
        vectors = [self._elements.narrow(code, warp.vector(value), dtype) for value in values]

        def to_staging() -> None:
            for n, each in enumerate(vectors):
                code.store(each, code.offset(self._bounds.staging, n * warp.layout.lanes * dtype.size))
            self._transpose(request, to_lanes=True)

        def by_rows(addresses: Sequence[Operand], stride: int) -> None:
            if stride != width:
                for row, address in enumerate(addresses):
                    part = code.slice(vectors[0], row * row_lanes, row_lanes)
                    spaced.store(code, part, width, address, stride // width, self._processor)
                return None
            if len(vectors) == 1:
                return self._store_rows(vectors[0], addresses)
            if len(vectors) == 2:
                both = code.concatenate(vectors)
                for row, address in enumerate(addresses):
                    lanes = range(row * row_lanes, (row + 1) * row_lanes)
                    order = [part * warp.layout.lanes + lane for lane in lanes for part in range(2)]
                    code.store(code.pick(both, order), address, 1)
                return None
            to_staging()
            for row, address in enumerate(addresses):
                code.copy(code.offset(self._bounds.staging, row * row_lanes * width), address, row_lanes * width)
            return None

        def by_records(addresses: Sequence[Operand]) -> None:
            for lane, address in enumerate(addresses):
                code.store(code.lane(vectors[0], lane), address, 1)

        @partial(self._by_records_or, request, by_records)
        def by_lanes() -> None:
            if self._can_mask(request):
                self._bounds.check_active(request)
                return self._store_active(vectors[0], [request.address(code, n) for n in warp.firsts(request.offset)])
            to_staging()
            return scatter()

        is_spaced = isinstance(request.offset, Rows) and request.offset.stride != width
        needs_every_lane = (len(vectors) > 1 or is_spaced) and not warp.is_full
        return self._choose(request, (width,), by_rows, by_lanes, [warp.all(warp.mask)] if needs_every_lane else [])

    def _store_rows(self, values: Operand, addresses: Sequence[Operand]) -> None:
        code, warp, lanes = self._code, self._warp, self._warp.layout.row_lanes
        done = code.label("stored")
        if not warp.is_full:  # masked stores are slow on some processors, so they are only for when they are needed
            with code.leaving_if(code.binary("xor", warp.all(warp.mask), True), expected=False):
                self._store_active(values, addresses)
                code.jump(done)
        for row, address in enumerate(addresses):
            code.store(code.slice(values, row * lanes, lanes), address, 1)
        code.continue_at(done)

    def _by_records_or(
        self, request: Request, by_records: Callable[[Sequence[Operand]], None], by_lanes: Callable[[], None]
    ) -> Callable[[], None]:
        """Adds a path for a whole warp that reaches one field of records at a fixed stride, given each lane's address.

        Scalar accesses at constant displacements are quicker than a gather, and than a call.
        """
        code, warp, access, offset = self._code, self._warp, request.access, request.offset
        is_a_field = access.elements == 1 and {array.dtype.is_record for array in access.arrays} == {True}
        has_fast_path = request.has_one_array and not warp.omits_fast_paths and access.space is not Space.PRIVATE
        if not (is_a_field and has_fast_path and isinstance(offset, Rows) and self._fields_moved < _MOST_FIELDS):
            return by_lanes

        def either() -> None:
            done = code.label("fields")
            self._fields_moved += 1
            with code.leaving_if(warp.all(warp.mask), expected=True):
                self._bounds.check_active(request)
                starts = [request.address(code, first) for first in offset.firsts]
                steps = [dtypes.wrap(lane * offset.stride) for lane in range(warp.layout.row_lanes)]
                by_records([code.offset(start, step) for start in starts for step in steps])
                code.jump(done)
            by_lanes()
            code.continue_at(done)

        return either

    def _store_active(self, values: Operand, addresses: Sequence[Operand]) -> None:
        code, lanes = self._code, self._warp.layout.row_lanes
        for row, address in enumerate(addresses):
            part, mask = (code.slice(each, row * lanes, lanes) for each in (values, self._warp.mask))
            masking.store(code, part, address, mask)

    def _transpose(self, request: Request, *, to_lanes: bool) -> None:
        """Turns the staging buffer from a row for each element into each lane's elements side by side, or back."""
        if (count := request.access.elements) > 1:
            shape = (count, self._warp.layout.lanes)
            name = lane_loops.transposer(
                self._code.module, request.access.dtype.size, *(shape if to_lanes else shape[::-1])
            )
            self._code.call(VOID, name, self._bounds.staging)

    def update(self, op: Op, args: Sequence[Form]) -> Lanes:
        """Writes an atomic, and returns the old values.

        Only global memory needs the processor's atomics, since one worker runs all of a block's threads in turn.
        """
        code, warp, values, request = self._code, self._warp, args[:-3], Request(op, *args[-3:])
        dtype, space = request.access.dtype, request.access.space
        ordering = atomics.Ordering("acquire") if space is Space.GLOBAL else None
        rows = [self._elements.narrow(code, warp.vector(value), dtype) for value in values]
        if rows:
            code.store(code.concatenate(rows), self._bounds.staging)

        def step(code: Code, memory: Operand, own: Operand) -> None:
            places = (code.offset(own, n * warp.layout.lanes * dtype.size) for n in range(len(values)))
            given = [code.load(integer(dtype.size), place, 1) for place in places]
            code.store(atomics.access(code, op.opcode, dtype, memory, given, self._elements, ordering), own, 1)

        self._bounds.by_lanes(request, f"{op.opcode.name}.{dtype}.{space}", step)
        olds = code.load(stored(dtype).times(warp.layout.lanes), self._bounds.staging)
        return Lanes(self._elements.widen(code, olds, dtype))

    def _choose(
        self,
        request: Request,
        strides: Sequence[int],
        by_rows: Callable[[Sequence[Operand], int], None],
        by_lanes: Callable[[], None],
        only_if: Sequence[Operand] = (),
    ) -> None:
        """Uses `by_rows` where the offsets are rows in the array, dense or of one of `strides`, or else `by_lanes`."""
        code, warp = self._code, self._warp
        done = code.label("moved")
        for rows, conditions in self._as_rows(request, strides):
            conditions += [*only_if, *self._allow_whole_rows(request, rows)]
            addresses = [request.address(code, first) for first in rows.firsts]
            if not conditions:
                return by_rows(addresses, rows.stride)
            with code.leaving_if(self._code.all_of(conditions), expected=isinstance(request.offset, Rows) or None):
                by_rows(addresses, rows.stride)
                code.jump(done)
            if warp.is_full and isinstance(request.offset, Rows):  # no inactive lane can be to blame
                self._bounds.fault(request)
                return code.place(done)
        by_lanes()
        return code.continue_at(done)

    def _allow_whole_rows(self, request: Request, rows: Rows) -> list[Operand]:
        """The tests that it is safe to move whole rows, inactive lanes and all."""
        warp, access = self._warp, request.access
        spread = rows.stride * (warp.layout.row_lanes - 1)
        if not warp.is_full and self._bounds.is_proved(request) and self._can_mask(request):
            return [warp.all(warp.mask)]  # which neighbouring accesses share
        starts = [self._code.binary("add", first, spread) for first in rows.firsts] if spread < 0 else rows.firsts
        span = abs(spread) + access.width
        each_row = (self._bounds.conditions(request, start, span, is_all_active=warp.is_full) for start in starts)
        return [test for tests in each_row for test in tests]

    def _can_mask(self, request: Request) -> bool:
        """Whether a request's rows are contiguous, and the processor can move only their active lanes."""
        offset, access = request.offset, request.access
        is_contiguous = isinstance(offset, Rows) and offset.stride == access.width and access.elements == 1
        has_fast_path = request.has_one_array and not self._warp.omits_fast_paths
        return is_contiguous and has_fast_path and masking.can_move(self._processor, access.width)

    def _as_rows(self, request: Request, strides: Sequence[int]) -> Iterator[tuple[Rows, list[Operand]]]:
        """Each way in which the offsets might be rows, dense or of one of `strides`, with the tests that they are."""
        code, warp, offset = self._code, self._warp, request.offset
        if not request.has_one_array or warp.omits_fast_paths or warp.is_partial:
            return
        if isinstance(offset, Rows) and (offset.stride in strides or is_dense(request.access, offset.stride)):
            yield offset, []
        elif isinstance(offset, Lanes) and request.access.elements == 1:
            heads = tuple(code.lane(offset.vector, n) for n in range(0, warp.layout.lanes, warp.layout.row_lanes))
            firsts = tuple(code.binary("add", head, offset.addend or 0) for head in heads)
            for stride in strides:
                matches = code.compare("eq", offset.vector, warp.vector(Rows(heads, stride)))
                yield Rows(firsts, stride), [warp.all(code.select(warp.mask, matches, warp.all_lanes))]
