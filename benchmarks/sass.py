"""Counts a kernel's SASS instructions, in all and in its hot loop."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_LINE = re.compile(r"^(?P<label>[.$\w]+):|^\s+/\*[0-9a-f]+\*/\s+(?P<instruction>[^;]+?)\s*;", re.MULTILINE)
_BRANCH = re.compile(r"\bBRA\b.*`\((.+)\)")
_OPCODE = re.compile(r"(?:@\S+\s+)?(\w+)")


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
