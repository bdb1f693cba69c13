"""Finds where a warp may have to let others run: in a spin loop, at a pipe, and wherever a seed may choose."""

import itertools
from collections.abc import Collection, Iterator, Sequence

from warpforth.backends.cpu.analysis.block_tiles.opcodes import TOGETHER
from warpforth.backends.cpu.analysis.opcodes import DISTRIBUTE, ON_PIPES
from warpforth.backends.cpu.options import Options
from warpforth.diagnostics.sites import Site
from warpforth.ir import opcodes
from warpforth.ir.analysis.uniformity import Uniformity
from warpforth.ir.attributes import LaneGroup, Register
from warpforth.ir.nodes import Block, Branch, Function, Loop, Node, Op, is_op, used_atomics, walk
from warpforth.ir.types import Pointer, Space

_NEED_OTHER_LANES = {opcodes.BARRIER, *opcodes.WARP_WIDE, *ON_PIPES, DISTRIBUTE, TOGETHER}
_MAX_PAUSES = 512  # each is a way into the warp function, and LLVM's time grows faster than their number


def spin_loops(function: Function, *, on_plain_loads: bool) -> frozenset[Site]:
    """The sites of the loops that may be waiting for another thread.

    Such a loop uses an atomic's result, and ends on something that it reads. With `on_plain_loads`, so does one that
    changes nothing, and only repeats a plain load. That is a race, which the sanitizer must get far enough to see.
    """
    atomics = {op for op in used_atomics(function.body) if _may_race(op)}
    if not (atomics or on_plain_loads):
        return frozenset()
    inside: list[Loop] = []
    candidates: dict[Loop, int] = {}  # each with a bit of its own
    reads: dict[Op, list[Loop]] = {}

    def visit(body: Sequence[Node]) -> None:
        for node in body:
            if isinstance(node, Block):
                visit(node.body)
            elif isinstance(node, Loop):
                inside.append(node)
                visit(node.body)
                inside.pop()
            elif isinstance(node, Op) and inside and (node in atomics or _loads_what_may_change(function, node)):
                reads[node] = list(inside)
                is_polled = on_plain_loads and not inside[-1].params and _only_loads(inside[-1])
                for loop in inside if node in atomics else inside[-1:] if is_polled else ():
                    candidates.setdefault(loop, 1 << len(candidates))

    visit(function.body)
    if not candidates:
        return frozenset()
    dependence = _Dependence({op: sum(candidates.get(loop, 0) for loop in loops) for op, loops in reads.items()})
    dependence.analyse(function.body)
    ends_on_a_read = (loop for loop, bit in candidates.items() if dependence.escapes.get(loop, 0) & bit)
    return frozenset(loop.site for loop in ends_on_a_read if loop.back_edge)


def _may_race(op: Op) -> bool:
    address = op.args[-1].type
    return isinstance(address, Pointer) and address.space is not Space.PRIVATE


def _loads_what_may_change(function: Function, op: Op) -> bool:
    address = op.args[-1].type if op.opcode is opcodes.LOAD else None
    return isinstance(address, Pointer) and not function.written.isdisjoint(function.reached_by(address))


def _only_loads(loop: Loop) -> bool:
    return not any(isinstance(node, Op) and node.opcode in opcodes.WRITES for node in walk(loop.body))


class _Dependence(Uniformity):
    """Follows what some reads decide. Each source is a loop, and stands for the reads inside that."""

    def __init__(self, sources: dict[Op, int]) -> None:
        super().__init__()
        self._sources = sources

    def of_register(self, register: Register) -> int:
        return 0

    def of_effect(self, op: Op) -> int:
        return self._sources.get(op, 0)


class Waits:
    """The places, other than barriers, at which a flat body may return to the scheduler. Each is just before a node."""

    def __init__(
        self, body: Sequence[Node], spin_sites: Collection[Site], lanes: int, options: Options, *, has_roles: bool
    ) -> None:
        # The sanitizer tries several orders if the kernel can tell them apart.
        self.is_seeded = options.is_seeded or (options.sanitize and bool(spin_sites or used_atomics(body)))
        nodes = list(walk(body)) if spin_sites or self.is_seeded or has_roles else []
        self.spins = {node for node in nodes if isinstance(node, Loop) and node.back_edge and node.site in spin_sites}
        # The results that show whether a spin loop is getting anywhere. Under a seed that must be certain.
        self.polls: set[Node] = {*used_atomics(body)} if self.spins else set()
        self.polls.update(node for node in nodes if self.is_seeded and is_op(node, opcodes.LOAD))
        # Whether a warp can become several tasks, so that lanes which have left a spin loop go on without the rest.
        self.splits_warps = bool(self.spins) and lanes > 1
        # The blocks and loops at whose ends some of the lanes that entered may be in another task.
        self.splitting = set(self._around_spins(body)) if self.splits_warps else set()
        self.split_loads: set[Op] = set()  # that may run while the warp is several tasks
        self.gathers: dict[Node, Op] = {}  # before each of these, a task waits for the lanes that an operation needs
        self.joins: set[Op] = set()  # those of the operations that need every live lane
        self._split_edges: set[Block | Loop] = set()  # the targets of branches that may be taken while it is split
        if self.splits_warps:
            self._follow_splits(body, is_split=False)
        # Before these, a seed may let other tasks run.
        self.pauses = dict(itertools.islice(self._choices(nodes), _MAX_PAUSES)) if self.is_seeded else {}
        pipe_waits = (node for node in nodes if is_op(node, opcodes.PIPE_WAIT))
        back_edges = (loop.body[-1] for loop in self.spins)
        self.places: set[Node] = {*pipe_waits, *back_edges, *self.gathers, *self.pauses}
        # Whether `run` must be the scheduler, and not the block loop.
        self.is_scheduled = self.is_seeded or has_roles or bool(self.places)

    def _around_spins(self, body: Sequence[Node]) -> Iterator[Block | Loop]:
        for node in body:
            if isinstance(node, (Block, Loop)):
                inner = list(self._around_spins(node.body))
                yield from inner
                if inner or node in self.spins:
                    yield node

    def _follow_splits(self, body: Sequence[Node], *, is_split: bool) -> None:
        """A warp may be split from a spin loop on, until a word that needs all of its lanes has joined it."""
        for before, node in itertools.pairwise([None, *body]):
            if isinstance(node, Block):
                self._follow_splits(node.body, is_split=is_split)
                is_split = node in self.splitting or node in self._split_edges
            elif isinstance(node, Loop):
                self._follow_splits(node.body, is_split=is_split or node in self.splitting)
            elif isinstance(node, Branch) and is_split:
                self._split_edges.add(node.target)
            elif isinstance(node, Op) and is_split:
                if node.opcode is opcodes.LOAD:
                    self.split_loads.add(node)
                elif node.opcode in _NEED_OTHER_LANES:
                    # The load before a `DISTRIBUTE` leaves its rows in the staging buffer, which a wait would lose.
                    self.gathers[before if before and node.opcode is DISTRIBUTE else node] = node
                    if not isinstance(node.attribute, LaneGroup):
                        self.joins.add(node)
                        is_split = False

    @staticmethod
    def _choices(nodes: Sequence[Node]) -> Iterator[tuple[Node, Site]]:
        """The nodes on either side of each atomic and of each operation on a pipe, with that one's site."""
        for node, following in itertools.pairwise([*nodes, None]):
            if isinstance(node, Op) and (node.opcode in opcodes.ATOMICS or node.opcode in ON_PIPES):
                yield node, node.site
                if following:  # which is in the same body, since none ends with an operation
                    yield following, node.site
