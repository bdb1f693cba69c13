"""Unrolls a body and splits its pointers, and makes the choices that could change a kernel's results or its order.

A graph with probes repeats the choices that were made with them hidden.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.backends.cpu.analysis import effort
from warpforth.backends.cpu.analysis.effort import Attempt, Effort
from warpforth.backends.cpu.analysis.memory_layout import MemoryLayout
from warpforth.backends.cpu.analysis.pointers import split_pointers
from warpforth.backends.cpu.analysis.waits import spin_loops
from warpforth.backends.cpu.options import Options
from warpforth.diagnostics.sites import Site
from warpforth.ir import opcodes
from warpforth.ir.nodes import Function, Node, is_op, walk
from warpforth.ir.passes.unroll import Choice, Unrolled, choose_and_unroll, unroll_as_chosen

# Each operation is several instructions here, and there are few registers: unrolling gains less.
_MAX_NODES_UNROLLED = 400
# In a block of half a warp or less, most operations are one instruction.
_NARROW_BLOCK, _MAX_NODES_UNROLLED_IF_NARROW = 16, 1600
_MAX_PROBES_TO_OPTIMISE = 1000  # which adds under a second


class Choices(NamedTuple):
    spin_sites: frozenset[Site]
    unrolling: Sequence[Choice]
    memory_layout: MemoryLayout
    effort: Effort


def flatten(function: Function, body: list[Node], options: Options, attempt: Attempt) -> tuple[list[Node], Choices]:
    """`body` stands for the function's own."""
    spin_sites = spin_loops(function, on_plain_loads=options.sanitize or options.is_seeded)
    unrolls = attempt is Attempt.UNROLLED
    max_nodes = _MAX_NODES_UNROLLED_IF_NARROW if math.prod(options.block) <= _NARROW_BLOCK else _MAX_NODES_UNROLLED
    unrolled = choose_and_unroll(body, max_nodes, effort.MAX_COST_TO_OPTIMISE) if unrolls else Unrolled(body)
    memory_layout = MemoryLayout(function, unrolled.body, options.block, splits_warps=bool(spin_sites))
    body = split_pointers(function, unrolled.body, memory_layout)
    chosen_effort = effort.choose(body, options.block, attempt, sanitize=options.sanitize)
    return body, Choices(spin_sites, unrolled.choices, memory_layout, chosen_effort)


def flatten_as_chosen(function: Function, body: list[Node], choices: Choices) -> tuple[list[Node], Choices]:
    """For a body with probes. Only one block runs it, so it is optimised only if that is quick."""
    body = split_pointers(function, unroll_as_chosen(body, choices.unrolling), choices.memory_layout)
    if sum(is_op(node, opcodes.PROBE) for node in walk(body)) > _MAX_PROBES_TO_OPTIMISE:
        choices = choices._replace(effort=choices.effort._replace(level=0))
    return body, choices
