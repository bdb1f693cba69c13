"""Gives each role its own copy of an inlined kernel, in which it counts its way round the pipes that it uses."""

from collections.abc import Iterator, Sequence

from warpforth import dtypes
from warpforth.diagnostics.sites import Site
from warpforth.frontend.block_rules import BrokenRuleError, require_role
from warpforth.ir import opcodes
from warpforth.ir.analysis.hypotheses import Excluded, HypothesisAnalysis
from warpforth.ir.attributes import Access, Register, RegisterKind
from warpforth.ir.block_tiles import WARPGROUP, BlockRole, Pipe, PipeEnd
from warpforth.ir.builder import Builder
from warpforth.ir.nodes import Block, Branch, Call, Const, Exit, Node, Op, Value
from warpforth.ir.passes.rewrite import Rewriter
from warpforth.ir.stages import Stage
from warpforth.ir.types import Array, Precision
from warpforth.lowering.typer import UntypableError
from warpforth.lowering.variables import promote_variables

_CELL = Access(dtypes.I64)


def split_by_role(body: Sequence[Node], roles: Sequence[BlockRole], precision: Precision, site: Site) -> list[Node]:
    """A body that branches to each role's copy, with its variables promoted. `site` is the kernel's."""
    analysis = _RoleFlags(roles)
    analysis.analyse(body)
    build, whole = Builder(), Block()
    build.site = site
    thread = build.op(opcodes.REGISTER, attribute=Register(RegisterKind.TID, 0))
    # The shuffle shows every back end, and ptxas, that a warp's lanes agree.
    group = build.op(opcodes.SHFL, build.op(opcodes.SHR, thread, WARPGROUP.bit_length() - 1), 0)
    for role in roles:
        copy = promote_variables(_RoleCopier(role, analysis, precision).copy_of(body, site), precision)
        if _runs_off(copy):
            copy.append(Branch(whole, [], None, site))
        if role is roles[-1]:
            whole.body += copy
        else:
            is_later = build.op(opcodes.GE, group, role.first + role.groups)
            whole.body.append(own := Block())
            own.body = [Branch(own, [], is_later, site), *copy]
    return [*build.body, whole]


def _runs_off(copy: Sequence[Node]) -> bool:
    return isinstance(copy[-1], Op)


class _RoleFlags(HypothesisAnalysis):
    """Finds the values that are known in each role."""

    def __init__(self, roles: Sequence[BlockRole]) -> None:
        super().__init__(roles)
        self._roles = roles

    def visit(self, node: Op | Call, excluded: Excluded) -> None:
        if isinstance(node, Op) and node.opcode is opcodes.IN_ROLE:
            self.known[node] = {role: -int(role == node.attribute) for role in self._roles}


class _RoleCopier(Rewriter):
    stage = Stage.INLINED

    def __init__(self, role: BlockRole, analysis: _RoleFlags, precision: Precision) -> None:
        super().__init__(precision)
        self._role = role
        self._analysis = analysis

    def copy_of(self, body: Sequence[Node], site: Site) -> list[Node]:
        return self.rewrite([self._marker(opcodes.ROLE_START, site), *body, self._marker(opcodes.ROLE_END, site)])

    def _marker(self, opcode: opcodes.Opcode, site: Site) -> Op:
        return Op(opcode, (), opcode.result, self._role, site)

    def nodes(self, body: Sequence[Node]) -> Iterator[Node]:
        for node in body:
            if isinstance(node, Exit):
                yield self._marker(opcodes.ROLE_END, node.site)
            yield node

    def rewrite_op(self, old: Op) -> Value:
        if (number := self._analysis.number(old, self._role)) is not None:
            return Const(number)
        if old.opcode in opcodes.TAKING_A_STAGE:
            return self._next_stage(self._end(old))
        return super().rewrite_op(old)

    def _end(self, old: Op) -> PipeEnd:
        pipe = self.value(old.args[0])
        if not (isinstance(pipe, Op) and pipe.opcode is opcodes.PIPE):
            raise UntypableError("tile-mismatch", self.site, "needs a pipe that is known when compiling")
        end = PipeEnd(pipe.attribute_as(Pipe), old.opcode is opcodes.RESERVE)
        try:
            require_role(end, self._role)
        except BrokenRuleError as error:
            raise UntypableError(error.code, self.site, error.complaint, error.help) from None
        return end

    def _next_stage(self, end: PipeEnd) -> Value:
        """Waits for the slot that is next at one end of a pipe, and steps that end's two variables on."""
        # The space keeps these names apart from the program's own.
        variables = [Array.of_data(f"{end} {name}", bytes(dtypes.CELL_BYTES)) for name in ("slot", "lap")]
        addresses = [self.op(opcodes.ADDRESS, attribute=each) for each in variables]
        slot, lap = (self.op(opcodes.LOAD, each, attribute=_CELL) for each in addresses)
        slot = self.op(opcodes.AND, slot, 2**32 - 1)  # so that a GPU keeps it in one register
        self.op(opcodes.PIPE_WAIT, slot, lap, attribute=end)
        stage = self.op(opcodes.STAGE, slot, attribute=end)
        following = self.op(opcodes.ADD, slot, 1)
        wraps = self.op(opcodes.GE, following, end.pipe.stages)
        stepped = (Const(0), following), (self.op(opcodes.ADD, lap, 1), lap)
        for address, choices in zip(addresses, stepped, strict=True):
            self.op(opcodes.STORE, self.op(opcodes.SELECT, wraps, *choices), address, attribute=_CELL)
        return stage
