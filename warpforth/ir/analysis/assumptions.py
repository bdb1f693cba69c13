"""What a variant of a kernel's GPU code may assume of its launches: their sizes, and where their arrays lie."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from warpforth import dtypes, limits
from warpforth.ir import opcodes
from warpforth.ir.analysis.loops import counter_of
from warpforth.ir.nodes import Branch, Loop, Node, Op, Value, loops_in, ops_in, passed_along, walk
from warpforth.ir.types import Scalar, ScalarKind
from warpforth.target import LARGEST_LAUNCH

# Half of what 32 bits hold, so that an index plus a step still fits.
SMALL = 2**30
THREADS_THAT_ALWAYS_FIT = 256  # in a block, with 255 registers each
_INDEXING = {
    opcodes.CROSSES_LIMIT,
    opcodes.OFFSET,
    opcodes.BOUNDED,
    opcodes.TILE_LOAD,
    opcodes.LT,
    opcodes.LE,
    opcodes.GT,
    opcodes.GE,
}


ParamBounds = tuple[tuple[Scalar, range], ...]  # some params, each with the integers that it may be


class Assumptions(NamedTuple):
    """Facts that hold for every launch of some code. The runtime checks them before it picks that code."""

    block: limits.Dim3 | None = None  # the block's shape
    # Whether no array spans more than SMALL elements, and the grid has no more than `most_blocks` along x.
    is_small: bool = False
    counts: frozenset[Scalar] = frozenset()  # the params that lie in 1..SMALL
    bounds: ParamBounds = ()  # those of `scores.score_bounds`, if they all hold
    # The names of the arrays whose rows are contiguous and start on 16 bytes, and which a tensor map can describe.
    aligned_rows: frozenset[str] = frozenset()
    has_even_grid: bool = False  # along x, so that its blocks can run in pairs
    aligned: frozenset[str] = frozenset()  # the names of the arrays that start on 16 bytes
    # The names of the arrays that nothing writes during the launch, through any param.
    read_only: frozenset[str] = frozenset()
    most_threads: int | None = None  # in a block of any shape, if the registers could otherwise run out

    @property
    def has_sizes(self) -> bool:
        """Whether it assumes anything of the grid, the block or the params' values."""
        return bool(
            self.block or self.is_small or self.counts or self.bounds or self.has_even_grid or self.most_threads
        )

    @property
    def most_blocks(self) -> int:
        """The largest extent of the grid along x."""
        return SMALL // (self.block or LARGEST_LAUNCH.block)[0] if self.is_small else LARGEST_LAUNCH.grid[0]

    def __repr__(self) -> str:
        """Spelt alike in every process, since it keys the compile cache."""
        facts = {name: sorted(fact) if isinstance(fact, frozenset) else fact for name, fact in self._asdict().items()}
        facts["counts"] = sorted(param.name for param in self.counts)
        return f"Assumptions({facts})"


NO_ASSUMPTIONS = Assumptions()


def indexing_params(body: Sequence[Node]) -> frozenset[Scalar]:
    """The dimensions and wide integers that an address, a loop's bounds or a comparison depends on.

    Only these params are worth an assumption. An `i32` fits in 32 bits already, so it is included only as a loop's
    limit, whose sign matters.
    """
    found = integer_params_behind(body, [arg for op in ops_in(body) if op.opcode in _INDEXING for arg in op.args])
    counters = map(counter_of, loops_in(body))
    loop_limits = {each.limit.attribute for each in counters if each and isinstance(each.limit, Op)}
    wide = (dtypes.U32, dtypes.I64, dtypes.U64)
    return frozenset(param for param in found if param.is_dimension or param.dtype in wide or param in loop_limits)


def integer_params_behind(body: Sequence[Node], values: Sequence[Value]) -> set[Scalar]:
    """The integer params that these values are computed from, other than through a comparison or an address."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    for node in walk(body):
        if isinstance(node, Op):
            if node.type is opcodes.INT and node.opcode not in _INDEXING:
                sources[node] += node.args
        elif isinstance(node, (Branch, Loop)):
            for bound, arg in passed_along(node):
                sources[bound].append(arg)
    found, pending = set(), list(values)
    while pending:
        value = pending.pop()
        pending += sources.pop(value, ())
        if type(value) is Op and value.opcode is opcodes.PARAM and value.type is opcodes.INT:
            found.add(value.attribute_as(Scalar))
    # A flag is small, and so are a small array's strides.
    return {param for param in found if param.dtype != dtypes.BOOL and param.kind is not ScalarKind.STRIDE}
