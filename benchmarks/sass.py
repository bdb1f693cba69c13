"""Counts a kernel's SASS instructions, in all and in its hot loop."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_LINE = re.compile(r"^(?P<label>[.$\w]+):|^\s+/\*[0-9a-f]+\*/\s+(?P<instruction>[^;]+?)\s*;", re.MULTILINE)
_BRANCH = re.compile(r"\bBRA\b.*`\((.+)\)")
_OPCODE = re.compile(r"(?:@\S+\s+)?(\w+)")

# How often one iteration of a loop in the source has each of these opcodes. The first is there at least once.
Work = Mapping[str, int]


class Accesses(NamedTuple):
    """A kernel's instructions that load or store global memory."""

    total: int
    read_only_share: float  # of the loads

    @classmethod
    def parse(cls, text: str) -> "Accesses":
        loads, stores = (re.findall(rf"\b{opcode}\.\S*", text) for opcode in ("LDG", "STG"))
        return cls(len(loads) + len(stores), sum(".CONSTANT" in load for load in loads) / max(len(loads), 1))


class Listing(NamedTuple):
    opcodes: Sequence[str]  # without the padding that follows the code
    loops: Sequence[range]  # from the target of a branch backwards to that branch

    @classmethod
    def parse(cls, text: str) -> "Listing":
        opcodes: list[str] = []
        labels: dict[str, int] = {}
        ends: dict[int, int] = {}
        for line in _LINE.finditer(text):
            if line["label"]:
                labels[line["label"]] = len(opcodes)
                continue
            opcode, branch = _OPCODE.findall(line["instruction"])[0], _BRANCH.search(line["instruction"])
            start = labels.get(branch[1]) if branch else None
            if start == len(opcodes):  # a branch to itself, which only padding follows
                break
            opcodes.append(opcode)
            if start is not None:
                ends[start] = len(opcodes)
        return cls(opcodes, [range(start, end) for start, end in ends.items()])

    def cost_of_an_iteration(self, work: Work) -> float | None:
        """The instructions in the loop that does this work, over the number of copies of it that the loop holds.

        Unrolling leaves several such loops. The innermost one with the most copies is where a long run spends its time.
        """
        candidates = []
        for loop in self.loops:
            counts, (marker, each) = Counter(self.opcodes[loop.start : loop.stop]), next(iter(work.items()))
            copies = counts[marker] // each
            is_innermost = not any(other != loop and other.start in loop for other in self.loops)
            if is_innermost and copies and all(counts[opcode] == copies * times for opcode, times in work.items()):
                candidates.append((copies, len(loop) / copies))
        return max(candidates)[1] if candidates else None

    def shortest_iteration(self, opcode: str, each: int) -> float:
        """The fewest instructions, inner loops included, in a loop's iteration that has an opcode `each` times."""
        copies = {loop: self.opcodes[loop.start : loop.stop].count(opcode) // each for loop in self.loops}
        return min(len(loop) / number for loop, number in copies.items() if number)
