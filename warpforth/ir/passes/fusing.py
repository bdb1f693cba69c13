"""Fuses multiplications with additions, for a back end that does not leave that to LLVM.

LLVM decides by the code that it has after optimising, so its choice changes with the width of a vector and with any
store of a product. Here the choice follows from the program alone: a product fuses with an addition or a subtraction
in the same loop if that is its only use, directly or through negations. Of two such operands, the first fuses.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from warpforth.ir import opcodes
from warpforth.ir.nodes import Block, Branch, Loop, Node, Op, Value, is_op, passed_along, walk
from warpforth.ir.opcodes import Opcode
from warpforth.ir.passes.rewrite import Rewriter

# These only watch values, so they must not change them: neither they nor what only they need count as uses.
_PROBES: frozenset[Opcode] = frozenset({opcodes.PROBE})


class _Fusion(NamedTuple):
    """An addition or a subtraction, as the sum of a product and an addend."""

    product: Op
    negates_product: bool
    addend: Value
    negates_addend: bool


def fuse_multiplies(body: list[Node]) -> list[Node]:
    """Rewrites a typed body with `FMA` in place of each pair that may fuse."""
    loops: dict[Op, Loop | None] = {}
    _note_loops(body, None, loops)
    sums = (op for op in loops if op.opcode is not opcodes.FMUL)
    candidates = [(op, each) for op in sums for each in _ways_to_fuse(op) if loops[each.product] is loops[op]]
    if not candidates:
        return body
    uses = _Uses(body)
    fusions = {op: each for op, each in reversed(candidates) if uses.leads_only_to(each.product, op)}
    return _Fuser(fusions).rewrite(body) if fusions else body


def _note_loops(body: Sequence[Node], loop: Loop | None, loops: dict[Op, Loop | None]) -> None:
    """Notes the innermost loop of each product, sum and difference."""
    for node in body:
        if isinstance(node, (Block, Loop)):
            _note_loops(node.body, node if isinstance(node, Loop) else loop, loops)
        elif isinstance(node, Op) and node.opcode in (opcodes.FMUL, opcodes.FADD, opcodes.FSUB):
            loops[node] = loop


def _ways_to_fuse(op: Op) -> list[_Fusion]:
    subtracts = op.opcode is opcodes.FSUB
    found = []
    for position, term in enumerate(op.args):
        is_negated = subtracts and position == 1
        while isinstance(term, Op) and term.opcode is opcodes.FNEG:
            term, is_negated = term.args[0], not is_negated
        if isinstance(term, Op) and term.opcode is opcodes.FMUL:
            addend = op.args[1 - position]
            found.append(_Fusion(term, is_negated, addend, negates_addend=subtracts and position == 0))
    # `a*b - b*a` must be zero, and not the product's rounding error.
    is_one_product = len(found) == 2 and set(found[0].product.args) == set(found[1].product.args)
    return [] if is_one_product else found


class _Uses:
    """The uses of each value, and which of them the kernel's effects depend on."""

    def __init__(self, body: Sequence[Node]) -> None:
        # A user is an operation, or the block's result or loop's param to which a branch passes the value.
        self._users: dict[Value, list[Value]] = defaultdict(list)
        sources: dict[Value, list[Value]] = defaultdict(list)
        pending: list[Value] = []
        for node in walk(body):
            if isinstance(node, Op) and node.opcode not in _PROBES:
                sources[node] += node.args
                if not node.opcode.pure:
                    pending.append(node)
            elif isinstance(node, (Branch, Loop)):
                for bound, arg in passed_along(node):
                    sources[bound].append(arg)
                if isinstance(node, Branch) and node.condition:
                    pending.append(node.condition)
        for user, values in sources.items():
            for value in values:
                self._users[value].append(user)
        self._live: set[Value] = set()
        while pending:
            if (value := pending.pop()) not in self._live:
                self._live.add(value)
                pending += sources.get(value, ())

    def leads_only_to(self, value: Value, user: Op) -> bool:
        """Whether a value has no use but `user`, directly or through negations. A live user ignores dead rivals."""
        while value is not user:
            users = [each for each in self._users[value] if each in self._live or user not in self._live]
            if len(users) != 1 or not (users[0] is user or is_op(users[0], opcodes.FNEG)):
                return False
            (value,) = users
        return True


class _Fuser(Rewriter):
    def __init__(self, fusions: dict[Op, _Fusion]) -> None:
        super().__init__()
        self._fusions = fusions

    def rewrite_op(self, old: Op) -> Value:
        if (fusion := self._fusions.get(old)) is None:
            return super().rewrite_op(old)
        left, right = fusion.product.args
        return self.op(
            opcodes.FMA,
            self._signed(left, is_negated=fusion.negates_product),
            self.value(right),
            self._signed(fusion.addend, is_negated=fusion.negates_addend),
        )

    def _signed(self, old: Value, *, is_negated: bool) -> Value:
        return self.op(opcodes.FNEG, self.value(old)) if is_negated else self.value(old)
