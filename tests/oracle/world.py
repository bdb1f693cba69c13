"""What a generated program runs in: its launch, its arrays and the rules that keep them free of races."""

import math
import random
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

import numpy as np

from tests.oracle import constants, samples
from tests.oracle.cells import F32, MAX, MIN, from_float, to_float
from tests.oracle.elements import ELEMENTS, Element
from tests.oracle.evaluator import Arguments, Shape
from tests.oracle.layouts import Dimension, Layout, factors

# fmt: off
BLOCKS = [
    (1, 1, 1), (5, 1, 1), (32, 1, 1), (33, 1, 1), (64, 1, 1), (70, 1, 1), (16, 4, 1), (16, 3, 1),
    (8, 8, 1), (4, 4, 2), (10, 3, 1), (32, 2, 1), (1, 7, 1), (3, 5, 3), (40, 2, 1),
]
# fmt: on
GRIDS = [(1, 1, 1), (2, 1, 1), (3, 1, 1), (1, 2, 1), (2, 2, 1), (1, 1, 2), (2, 1, 2), (2, 3, 2)]
MAX_THREADS = 140

# A pointer into an input starts within the first START_CELLS, advances by at most DRIFT_CELLS in a
# thread's whole run, and is then indexed by less than INDEX_CELLS.
START_CELLS, DRIFT_CELLS, INDEX_CELLS = 64, 128, 256


class Level(IntEnum):
    """How a value varies among a block's threads. Only PROVEN is a promise; the others steer the mix."""

    PROVEN = auto()  # plainly the same in every thread, so it may decide whether a barrier is reached
    UNIFORM = auto()
    ROW = auto()
    AFFINE = auto()
    VARYING = auto()


class Number(Enum):
    INTEGER = "i64"
    FLOAT = "f64"


class Sharing(Enum):
    INPUT = auto()  # never written
    OWNED = auto()  # a pointer leads to bytes that no other thread touches
    PUBLISHED = auto()  # read anywhere, and written only between two barriers


# The prefixes of `@` and `!`, with their widths.
WIDTHS = {
    Number.INTEGER: {"": 8, "I8": 1, "I16": 2, "I32": 4},
    Number.FLOAT: {"F": 8, "HF": 2, "BF": 2, "F32": 4},
}


@dataclass(frozen=True)
class Region:
    """Arrays so alike that a pointer into one may stand in for a pointer into another."""

    names: tuple[str, ...]
    element: Number
    sharing: Sharing
    space: str  # the prefix of its memory words: "S" or none
    reach: int  # the bytes that may be accessed from a pointer
    cells: int
    own_offset: str = ""  # in bytes; or with a layout, the first index
    layout: Layout | None = None  # only for arrays that the typed words reach

    def own_start(self, name: str) -> str:
        """Forth for the address of what a thread owns in one of the arrays."""
        if not self.layout:
            return f"{self.own_offset} {name} +"
        if self.layout.storage == "private":
            return name
        return f"{self.own_offset}{' 0' * (len(self.layout.dimensions) - 1)} {name}[]"


Kind = Number | Region


class World:
    def __init__(self, rng: random.Random, features: frozenset[str]) -> None:
        self.rng = rng
        self.features = features
        self.block: Shape = rng.choice(BLOCKS) if "threads" in features else (1, 1, 1)
        self.block_size = math.prod(self.block)
        grids = [grid for grid in GRIDS if math.prod(grid) * self.block_size <= MAX_THREADS]
        self.grid: Shape = rng.choice(grids) if "threads" in features else (1, 1, 1)
        self.threads = math.prod(self.grid) * self.block_size
        # Forth for a thread's number in its block, and in the launch.
        self.tid = "TID-X" if self.block[1:] == (1, 1) else "tid"
        self.me = "GLOBAL-ID" if self.block[1:] == self.grid[1:] == (1, 1) else "me"
        self.numbers = list(Number) if "floats" in features else [Number.INTEGER]
        self.is_single = "single" in features
        self.consts = constants.chain(rng, "FIXED", []) if "constants" in features else {}
        self.constants = constants.chain(rng, "KNOWN", list(self.consts)) if "constants" in features else {}
        self.dimensions: dict[str, int] = {}  # the params that are dimensions
        self.regions = self._choose_regions() + self._choose_typed_regions()
        # Arrays that all threads update at once, each by one atomic word.
        self.totals = {"TOTALS": self._total("param"), "POOL": self._total("shared")} if "atomics" in features else {}
        # Further names that push an integer, the same in every thread.
        self.uniform_names = [*self.consts, *self.constants, *self.dimensions]
        self.uniform_names += ["NARROW0", "NARROW1", "VAST0"] * ("edges" in features)

    def _choose_regions(self) -> list[Region]:
        cells = START_CELLS + DRIFT_CELLS + INDEX_CELLS
        regions = [
            Region((f"{stem}0", f"{stem}1"), number, Sharing.INPUT, "", 8 * INDEX_CELLS, cells)
            for stem, number in zip(("INTS", "REALS"), self.numbers, strict=False)
        ]
        if "scratch" in self.features:
            regions.append(self._owned("OWN", "", self.me, self.threads))
        if "shared" in self.features:
            regions.append(self._owned("NEAR", "S", self.tid, self.block_size))
        if "barriers" in self.features:
            names, element = self._names("BOARD"), self._element()
            cells = self.block_size
            regions.append(Region(names, element, Sharing.PUBLISHED, "S", 8 * cells, cells))
        return regions

    def _choose_typed_regions(self) -> list[Region]:
        rng, regions = self.rng, []
        if "typed" in self.features:
            extents = rng.choice([[37], [5, 7], [16, 3], [1, 19], [3, 4, 5], [2, 3, 1, 3]])
            regions.append(self._typed("TABLE", "param", Sharing.INPUT, self._element_type(), extents))
            owners = [("MINE", "param", self.me, self.threads), ("TILE", "shared", self.tid, self.block_size)]
            for stem, storage, thread, threads in rng.sample(owners, rng.choice([1, 1, 2])):
                element = self._element_type()
                extents = [threads, *factors(rng, 16 // element.width)]
                row = self.permutation(thread, threads)
                regions.append(self._typed(stem, storage, Sharing.OWNED, element, extents, row))
        if "private" in self.features:
            element = self._element_type()
            count = max(16 // element.width, rng.choice([3, 4, 6, 8]))
            regions.append(self._typed("HELD", "private", Sharing.OWNED, element, factors(rng, count)))
        return regions

    def _element_type(self) -> Element:
        is_float = self._element() is Number.FLOAT and self.rng.random() < 0.8
        return self.rng.choice([element for element in ELEMENTS.values() if element.is_float == is_float])

    def _typed(
        self, stem: str, storage: str, sharing: Sharing, element: Element, extents: list[int], row: str = ""
    ) -> Region:
        dimensions = [
            self._dimension(f"{stem}-{axis}", extent, storage) for axis, extent in zip("ABCD", extents, strict=False)
        ]
        layout = Layout(storage, element, tuple(dimensions))
        number = Number.FLOAT if element.is_float else Number.INTEGER
        reach = element.width * math.prod(extents[1:] if row else extents)
        return Region(self._names(stem), number, sharing, "S" * (storage == "shared"), reach, 0, row, layout)

    def _dimension(self, name: str, extent: int, storage: str) -> Dimension:
        if storage == "param" and self.rng.random() < 0.6:
            self.dimensions[name] = extent
        elif "constants" in self.features and self.rng.random() < 0.5:
            self.consts[name] = str(extent)
        else:
            name = str(extent)
        return Dimension(name, extent)

    def _total(self, storage: str) -> tuple[str, Layout]:
        element, words = self._element_type(), ["ATOMIC-MIN", "ATOMIC-MAX"]
        if not element.is_float or element.width >= 4:  # the sums of 16-bit floats would soon depend on their order
            words += ["ATOMIC+", "ATOMIC+"]
        return self.rng.choice(words), Layout(storage, element, (Dimension("4", 4),))

    def _element(self) -> Number:
        """Mostly floats where there are floats, since the other programs test integers."""
        return self.numbers[-1] if self.rng.random() < 0.8 else Number.INTEGER

    def _names(self, stem: str) -> tuple[str, ...]:
        return (f"{stem}0", f"{stem}1") if "pointers" in self.features else (stem,)

    def _owned(self, stem: str, space: str, thread: str, threads: int) -> Region:
        element = self._element()
        widths = WIDTHS[element].values() if "narrow" in self.features else []
        reach = self.rng.choice([*widths, 8, 16])
        offset = f"{self.permutation(thread, threads)} {scaled(reach)}"
        cells = math.ceil(threads * reach / 8)
        return Region(self._names(stem), element, Sharing.OWNED, space, reach, cells, offset)

    def permutation(self, thread: str, threads: int) -> str:
        """Forth that gives each of `threads` threads a different number below `threads`."""
        choices = [thread, thread, f"{threads - 1} {thread} -", f"{thread} SMALL + {threads} MOD"]
        if threads == self.threads:
            choices.append(f"{thread} CELLS ORDER + @")
        return self.rng.choice(choices)

    def arguments(self, used: set[str]) -> Arguments:
        """Fresh values for the params among the names `used`."""
        rng = self.rng
        args: Arguments = {
            "OUT": np.zeros(self.threads, np.int64),
            "BITS": np.zeros(self.threads, np.float64),
            "STASH": np.zeros(self.threads, np.int64),
            "TALLY": np.zeros(math.prod(self.grid), np.int64),
            "ORDER": np.array(rng.sample(range(self.threads), self.threads), np.int64),
            "N": samples.integer(rng),
            "SMALL": rng.randint(1, 9),
            "EDGE": rng.choice([MAX - 1, MAX, MIN, MIN + 1, -2, 2**31 - 2, 2**32 - 2]),
            "X": samples.any_float(rng),
        }
        if "edges" in self.features:
            args["RIMS"] = np.array([samples.edge_halves(rng) for _ in range(self.threads)], np.int64)
            args |= {f"NARROW{number}": np.int32(samples.edge_i32(rng)) for number in range(2)}
        if "typed" in self.features and rng.random() < 0.6:
            args["X"] = np.float32(to_float(F32.round(from_float(args["X"]))))
        for region in self.regions:
            for name in region.names:
                if name in used and not region.space and not region.layout:
                    args[name] = self._contents(region)
                elif name in used and region.layout and region.layout.storage == "param":
                    args[name] = region.layout.random_contents(rng)
        if "TOTALS" in used:
            layout = self.totals["TOTALS"][1]
            args["TOTALS"] = layout.filled([from_float(2.0) if layout.element.is_float else 2] * 4)
        return {name: value for name, value in args.items() if name in used}

    def layouts(self) -> dict[str, Layout]:
        typed = {name: region.layout for region in self.regions if region.layout for name in region.names}
        return typed | {name: layout for name, (_, layout) in self.totals.items()}

    def _contents(self, region: Region) -> np.ndarray:
        if region.element is Number.FLOAT:
            return np.array([samples.any_float(self.rng) for _ in range(region.cells)], np.float64)
        return np.array([samples.integer(self.rng) for _ in range(region.cells)], np.int64)

    def support_words(self) -> dict[str, str]:
        """Definitions that any program may use. Each comes after those that it needs."""
        out, bits = f"{self.me} CELLS OUT +", f"{self.me} CELLS BITS +"
        return {
            "tid": "TID-Z BDIM-Y * TID-Y + BDIM-X * TID-X +",
            "bid": "BID-Z GDIM-Y * BID-Y + GDIM-X * BID-X +",
            "me": f"bid {self.block_size} * {self.tid} +",
            # Both steps are invertible, so one wrong value always changes the result.
            "fold": f"( n -- ) {out} TUCK @ DUP 29 RSHIFT XOR $5851F42D4C957F2D * + 1 + SWAP !",
            # The sign and payload of a NaN differ between processors.
            "tame": "( f -- f ) DUP DUP F<> IF DROP 77.25 THEN",
            "ffold": f"( f -- ) tame {bits} TUCK F! @ fold",
            "move-one": "( from to -- ) SWAP []@ SWAP []!",
            "move-real": "{ source target } source []@ tame target []!",
            "bump": "( x addr -- ) TUCK +! 0 []+ 1 SWAP +!",
            # Whether a shuffle from this lane has a specified result.
            "answers": "{ source -- flag } -1 BALLOT source RSHIFT 1 AND  source 31 U> OR",
            "choose": "( a b flag -- a|b ) IF SWAP THEN NIP",
            "under": "( a b c -- c a b ) ROT ROT",
            "both": "( a b -- a b a b ) 1 PICK 1 PICK",
            "mirror": "{ a b c -- c b a } c b a",
        }


def scaled(width: int) -> str:
    """Forth that turns an index into a byte offset."""
    return {1: "", 4: "2 LSHIFT", 8: "CELLS"}.get(width, f"{width} *")
