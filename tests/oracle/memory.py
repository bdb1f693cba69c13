"""Arrays as bytes, with every access checked for bounds, alignment, initialisation and races."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from tests.oracle.elements import Element
from tests.oracle.faults import Fault

# Arrays lie so far apart that a stray address still names the array that it strayed from.
SPACING = 2**44


class Accessor(NamedTuple):
    block: int
    thread: int
    barriers_passed: int

    def follows(self, earlier: "Accessor") -> bool:
        if self.block != earlier.block:
            return False
        return self.thread == earlier.thread or self.barriers_passed > earlier.barriers_passed


class Array:
    def __init__(self, name: str, element: Element, shape: list[int], data: memoryview, *, initialised: bool) -> None:
        self.name = name
        self.element = element
        self.shape = shape
        self.data = data
        # Each is indexed by cell; a mask has one bit for each of the cell's bytes.
        self.initialised: dict[int, int] = defaultdict(lambda: 0xFF if initialised else 0)
        self.reads: dict[int, set[tuple[Accessor, int]]] = defaultdict(set)
        self.writes: dict[int, set[tuple[Accessor, int]]] = defaultdict(set)
        # Atomics whose old value is dropped, by their word.
        self.contributions: dict[str, dict[int, set[tuple[Accessor, int]]]] = {}

    def run_of(self, offset: int, width: int, count: int) -> range:
        """The offsets of the elements of one access."""
        if offset % (width * count):
            raise Fault("misaligned", f"{width * count} bytes at byte {offset} of {self.name}")
        return range(offset, offset + width * count, width)

    def load(self, offset: int, width: int, who: Accessor) -> int:
        cell, mask = self._locate(offset, width)
        self._check_readable(cell, mask, who, offset)
        self.reads[cell].add((who, mask))
        return int.from_bytes(self.data[offset : offset + width], "little")

    def store(self, offset: int, width: int, who: Accessor, bits: int) -> None:
        cell, mask = self._locate(offset, width)
        self._check_order(self.writes[cell], mask, who, offset)
        self._check_order(self.reads[cell], mask, who, offset)
        for history in self.contributions.values():
            self._check_order(history[cell], mask, who, offset)
        self.writes[cell].add((who, mask))
        self.initialised[cell] |= mask
        self.data[offset : offset + width] = bits.to_bytes(width, "little")

    def contribute(self, offset: int, who: Accessor, word: str, update: Callable[[int], int]) -> None:
        width = self.element.width
        cell, mask = self._locate(offset, width)
        self._check_readable(cell, mask, who, offset, commutes_with=word)
        self._check_order(self.reads[cell], mask, who, offset)
        self.contributions.setdefault(word, defaultdict(set))[cell].add((who, mask))
        old = int.from_bytes(self.data[offset : offset + width], "little")
        self.data[offset : offset + width] = update(old).to_bytes(width, "little")

    def _check_readable(self, cell: int, mask: int, who: Accessor, offset: int, commutes_with: str = "") -> None:
        self._check_order(self.writes[cell], mask, who, offset)
        for word, history in self.contributions.items():
            if word != commutes_with:
                self._check_order(history[cell], mask, who, offset)
        if mask & ~self.initialised[cell]:
            raise Fault("uninitialised-read", f"byte {offset} of {self.name}")

    def _locate(self, offset: int, width: int) -> tuple[int, int]:
        if not 0 <= offset <= len(self.data) - width:
            raise Fault("out-of-bounds", f"{width} bytes at byte {offset} of {self.name}")
        if offset % width:
            raise Fault("misaligned", f"{width} bytes at byte {offset} of {self.name}")
        return offset // 8, (2**width - 1) << offset % 8

    def _check_order(self, history: set[tuple[Accessor, int]], mask: int, who: Accessor, offset: int) -> None:
        for earlier, earlier_mask in history:
            if mask & earlier_mask and not who.follows(earlier):
                raise Fault("data-race", f"byte {offset} of {self.name}: {earlier} and {who}")


class Memory:
    """What one thread can address."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays = dict(enumerate(arrays, start=1))

    def addresses(self) -> dict[str, int]:
        return {array.name: number * SPACING for number, array in self.arrays.items()}

    def find(self, address: int) -> tuple[Array, int]:
        number = (address + SPACING // 2) // SPACING
        if number not in self.arrays:
            raise Fault("out-of-bounds", f"address {address:#x} is near no array")
        return self.arrays[number], address - number * SPACING
