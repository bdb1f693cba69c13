"""Checks that a graph is well formed for its stage. The tests run it after every pass, and users' compiles never do."""

from collections.abc import Iterable, Sequence
from typing import NoReturn

from warpforth.dtypes import Tile
from warpforth.ir import opcodes
from warpforth.ir.attributes import Access, Part
from warpforth.ir.block_tiles import WideSum
from warpforth.ir.nodes import Block, Branch, Call, Const, Exit, Loop, Node, Op, Value, operands
from warpforth.ir.observers import observers
from warpforth.ir.signatures import matches, number_of_results, signature_of
from warpforth.ir.stages import UNTYPED, WITH_POINTERS, Stage
from warpforth.ir.types import Basic, Pointer, Type


class VerificationError(Exception):
    """A graph breaks a rule of the IR. That is a fault in the compiler, and never in the kernel."""


def enable() -> None:
    """From now on, verifies every graph that lowering or a back end's pass makes in this process."""
    if verify not in observers:
        observers.append(verify)


def verify(body: Sequence[Node], stage: Stage, inputs: Iterable[Value] = (), outputs: Iterable[Value] = ()) -> None:
    """Raises `VerificationError`. Only a word has `inputs` and `outputs`."""
    _Verifier(stage, inputs).verify(body, outputs)


class _Verifier:
    def __init__(self, stage: Stage, inputs: Iterable[Value]) -> None:
        self._stage = stage
        self._is_typed = stage not in UNTYPED
        self._has_pointers = stage in WITH_POINTERS
        self._legal = {opcode for opcode in opcodes.BY_NAME.values() if stage in opcode.stages}
        self._defined = set(inputs)  # anywhere so far
        self._visible = set(self._defined)
        self._enclosing: set[Block | Loop] = set()
        self._left: set[Block] = set()  # the blocks that some branch leaves
        self._node: Node | None = None  # that is being checked

    def verify(self, body: Sequence[Node], outputs: Iterable[Value]) -> None:
        if self._check_body(body, []):
            self._node = None
            for output in outputs:
                self._use(output)

    def _fail(self, complaint: str) -> NoReturn:
        node = self._node
        what = node.opcode.name if isinstance(node, Op) else type(node).__name__.lower() if node else "an output"
        word = getattr(getattr(node, "site", None), "text", None)
        origin = f" (from `{word}`)" if word else ""
        raise VerificationError(f"in the {self._stage.name} stage, {what}{origin} {complaint}")

    def _check_body(self, body: Sequence[Node], scope: list[Value]) -> bool:
        """Returns whether control can run off the end. The values that the body defines are added to `scope`."""
        continues = True
        whole: Value | None = None  # the operation whose parts may come next
        for node in body:
            self._node = node
            if not continues:
                self._fail("can never run")
            for value in operands(node):
                self._use(value)
            if isinstance(node, Op):
                self._check_op(node)
                if node.opcode is opcodes.PART:
                    self._check_part(node, whole)
                else:
                    whole = node
                self._define(node, scope)
                continue
            whole = None
            if isinstance(node, Call):
                if self._stage is not Stage.WORD:
                    self._fail("is not legal")
                for result in node.results:
                    self._define(result, scope)
            elif isinstance(node, Block):
                self._check_structure(node, ())
                continues = node in self._left
                for result in node.results:
                    self._define(result, scope)
            elif isinstance(node, Loop):
                self._check_edge(node.params, node.inits)
                self._check_structure(node, node.params)
                continues = False
            elif isinstance(node, Branch):
                self._check_branch(node)
                continues = node.condition is not None
            else:
                assert isinstance(node, Exit)
                continues = False
        return continues

    def _check_structure(self, structure: Block | Loop, params: Sequence[Value]) -> None:
        scope: list[Value] = []
        for param in params:
            self._define(param, scope)
        self._enclosing.add(structure)
        runs_off = self._check_body(structure.body, scope)
        self._node = structure
        if runs_off:
            self._fail("runs off the end of its body")
        self._enclosing.remove(structure)
        self._visible.difference_update(scope)

    def _check_branch(self, branch: Branch) -> None:
        target = branch.target
        if target not in self._enclosing:
            self._fail("is not inside its target")
        if isinstance(target, Block):
            self._left.add(target)
        elif branch is not target.body[-1] or branch.condition is not None:
            self._fail("repeats a loop, but is not the unconditional end of its body")
        if branch.condition is not None and branch.condition.type is not Basic.BOOL:
            self._fail(f"has a condition of type {branch.condition.type}")
        self._check_edge(branch.bound, branch.args)

    def _check_edge(self, bound: Sequence[Value], args: Sequence[Value]) -> None:
        if len(args) != len(bound):
            self._fail(f"passes {len(args)} values for {len(bound)}")
        for value, arg in zip(bound, args, strict=True):
            if not matches(arg.type, value.type if self._is_typed else Basic.CELL):
                self._fail(f"passes {arg.type} for {value.type}")

    def _check_op(self, op: Op) -> None:
        if op.opcode not in self._legal:
            self._fail("is not legal")
        if not isinstance(op.attribute, op.opcode.attribute):
            self._fail(f"has the attribute {op.attribute!r}")
        if self._is_typed and isinstance(op.attribute, Access) and op.attribute.dtype is None:
            self._fail("has no element type")
        wanted_operands, wanted_result = signature_of(op, self._stage, is_typed=self._is_typed)
        if len(op.args) != len(wanted_operands):
            self._fail(f"has {len(op.args)} operands, and takes {len(wanted_operands)}")
        for position, (arg, wanted) in enumerate(zip(op.args, wanted_operands, strict=True)):
            if arg.type is not wanted and not matches(arg.type, wanted):
                self._fail(f"has {arg.type} as operand {position}, and takes {wanted}")
        if op.type is not wanted_result and not matches(op.type, wanted_result):
            self._fail(f"has the type {op.type}, and gives {wanted_result}")

    def _check_part(self, part: Op, whole: Value | None) -> None:
        if not (isinstance(whole, Op) and part.args[0] is whole):
            self._fail("does not follow its operand")
        if not 0 <= (number := part.attribute_as(Part).number) < number_of_results(whole):
            self._fail(f"takes result {number} of {whole.opcode.name}, which has {number_of_results(whole)}")

    def _use(self, value: Value) -> None:
        if value not in self._visible and not isinstance(value, Const):
            self._fail("uses a value outside its block" if value in self._defined else "uses an undefined value")

    def _define(self, value: Value, scope: list[Value]) -> None:
        if value in self._defined:
            self._fail("defines a value for the second time")
        if self._is_typed and not self._is_legal(value.type):
            self._fail(f"defines a value of type {value.type}")
        self._defined.add(value)
        self._visible.add(value)
        scope.append(value)

    def _is_legal(self, type: Type) -> bool:
        if isinstance(type, (Pointer, WideSum)):
            return self._has_pointers
        return self._stage is Stage.TYPED if isinstance(type, Tile) else type is not Basic.CELL
