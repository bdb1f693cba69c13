"""Loads a span's neighbouring elements once, and shuffles them into each load's vector."""

from warpforth.backends.cpu.analysis.spans.neighbours import Neighbours
from warpforth.backends.cpu.emit.elements import stored
from warpforth.backends.llvm.text import PTR, Code, Operand, integer
from warpforth.ir.attributes import Access
from warpforth.ir.nodes import Op, Value


class SlidingWindow:
    """Two vectors along a row. Make it before a loop over vectors, whose first runs threads from `start` on.

    `addresses` has what each load reads in the span's first thread. Nothing is read that no thread does.
    """

    def __init__(
        self, code: Code, loads: Neighbours, addresses: dict[Value, Operand], start: Operand, lanes: int
    ) -> None:
        self._code = code
        self._loads = loads
        self._lanes = lanes
        lowest, highest = max(loads, key=loads.__getitem__), min(loads, key=loads.__getitem__)
        self._dtype = lowest.attribute_as(Access).element_type
        self._address = addresses[highest]
        self._previous = code.variable(integer(self._dtype.size).times(lanes))  # LLVM aligns only integers in one step
        rotation = [(lane + loads[lowest]) % lanes for lane in range(lanes)]
        code.set(self._previous, code.pick(self._load(addresses[lowest], start), rotation))

    def advance(self, start: Operand) -> dict[Op, Operand]:
        """The elements of each load, for the threads from `start` on."""
        code, lanes, latest = self._code, self._lanes, self._load(self._address, start)
        both = code.concatenate([code.get(self._previous), latest])
        code.set(self._previous, latest)
        rows = {load: code.slice(both, lanes - behind, lanes) for load, behind in self._loads.items()}
        return {load: code.cast("bitcast", row, stored(self._dtype)) for load, row in rows.items()}

    def _load(self, first: Operand, start: Operand) -> Operand:
        code = self._code
        address = code.offset(code.cast("inttoptr", first, PTR), code.binary("mul", start, self._dtype.size))
        return code.load(self._previous.type, address, 1)
