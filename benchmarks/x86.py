"""Finds the hot loops of x86 assembly: the shortest ways round that do vector arithmetic."""

import re
from collections import Counter, deque
from collections.abc import Sequence

_LINE = re.compile(r"^(?P<label>[.\w]+):|^\t(?P<opcode>[a-z]\w*)[ \t]*(?P<operands>.*)", re.MULTILINE)
_ARITHMETIC = re.compile(r"v?(add|sub|mul|max|min|fn?madd|fn?msub)\d*ps")

Work = tuple[tuple[str, int], ...]  # how often a loop has each kind of arithmetic


def hot_loops(assembly: str) -> dict[Work, int]:
    """The instructions in one turn of each loop, by its work. Every branch in it goes the shortest way.

    That is the way of a warp whose lanes are all active and in bounds: the others mask, gather or fault.
    """
    lines = list(_LINE.finditer(assembly))
    instructions = [line for line in lines if line["opcode"]]
    labels, position = {}, 0
    for line in lines:
        if line["label"]:
            labels[line["label"]] = position
        else:
            position += 1
    successors = []
    for position, each in enumerate(instructions):
        target = labels.get(each["operands"]) if each["opcode"][0] == "j" else None
        goes_on = not each["opcode"].startswith(("jmp", "ret", "ud2")) and position + 1 < len(instructions)
        successors.append([position + 1] * goes_on + ([] if target is None else [target]))
    kinds = [match[1] if (match := _ARITHMETIC.fullmatch(each["opcode"])) else None for each in instructions]
    loops: dict[Work, int] = {}
    for cycle in filter(None, (_shortest_cycle(start, successors) for start, kind in enumerate(kinds) if kind)):
        work = tuple(sorted(Counter(filter(None, map(kinds.__getitem__, cycle))).items()))
        loops[work] = min(len(cycle), loops.get(work, len(cycle)))
    return loops


def _shortest_cycle(start: int, successors: Sequence[Sequence[int]]) -> list[int]:
    before: dict[int, int] = {}
    pending = deque([start])
    while pending and start not in before:
        for following in successors[at := pending.popleft()]:
            if following not in before:
                before[following] = at
                pending.append(following)
    cycle = [before[start]] if start in before else []
    while cycle and cycle[-1] != start:
        cycle.append(before[cycle[-1]])
    return cycle
