"""Applies the rules on operands to an expansion, and marks where each wrong operand comes from."""

from collections.abc import Iterator
from contextlib import suppress

from warpforth.frontend.block_kinds import PendingSum
from warpforth.frontend.block_rules import BlockRules, BrokenRuleError, UnknownKindError, described
from warpforth.frontend.checks.protocol.expansion import Expansion
from warpforth.frontend.checks.protocol.findings import Note, ProtocolError
from warpforth.frontend.kinds import BaseKind, is_generic
from warpforth.ir.nodes import Branch, Op

_MOST_ORIGINS = 3


def check_operands(expansion: Expansion) -> None:
    """Raises `ProtocolError`."""
    rules = BlockRules(expansion.kinds.of, expansion.role)
    last_branches = {node.target: node for node in expansion.graph.nodes if isinstance(node, Branch)}
    for node in expansion.graph.nodes:
        try:
            if isinstance(node, Op):
                with suppress(UnknownKindError):
                    rules.check(node)
            elif isinstance(node, Branch) and node is last_branches[node.target]:
                for value in node.bound:
                    with suppress(UnknownKindError):
                        rules.check_meeting(value)
        except BrokenRuleError as error:
            assert isinstance(node, (Op, Branch))
            notes = [note for note in _origins(expansion, error) if note.place != node.site]
            raise ProtocolError(
                error.code,
                node.site,
                error.complaint,
                *notes,
                help=error.help,
                blames_caller=error.code == "wrong-role",
            ) from None


def _origins(expansion: Expansion, error: BrokenRuleError) -> Iterator[Note]:
    for operand in error.operands:
        for origin in expansion.origins(operand)[:_MOST_ORIGINS]:
            kind = expansion.kinds.of(origin)
            if len(kind) > 1 or is_generic(kind) or BaseKind.UNKNOWN in kind:
                continue
            (only,) = kind
            if error.code != "pending-sum":
                yield Note(origin.site, f"this gives {described(only)}")
            elif isinstance(only, PendingSum):
                yield Note(origin.site, "its product starts here")
