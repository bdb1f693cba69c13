"""What a generated program runs in: its launch, its arrays and the rules that keep them free of races."""

import math
import random
from dataclasses import dataclass
from enum import Enum, IntEnum, auto

import numpy as np

from tests.oracle import samples
from tests.oracle.cells import MAX, MIN
from tests.oracle.evaluator import Arguments, Shape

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
    own_offset: str = ""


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
        self.regions = self._choose_regions()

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
        for region in self.regions:
            for name in region.names:
                if name in used and not region.space:
                    args[name] = self._contents(region)
        return {name: value for name, value in args.items() if name in used}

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
            "choose": "( a b flag -- a|b ) IF SWAP THEN NIP",
            "under": "( a b c -- c a b ) ROT ROT",
            "both": "( a b -- a b a b ) 1 PICK 1 PICK",
            "mirror": "{ a b c -- c b a } c b a",
        }


def scaled(width: int) -> str:
    """Forth that turns an index into a byte offset."""
    return {1: "", 4: "2 LSHIFT", 8: "CELLS"}.get(width, f"{width} *")
