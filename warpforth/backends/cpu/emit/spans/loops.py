"""Writes the function that runs planned spans: for each, a loop over whole vectors, and then its last few threads."""

from collections.abc import Callable, Sequence

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.analysis.spans.steps import FAULTS, Steps
from warpforth.backends.cpu.analysis.warp_layout import WarpLayout
from warpforth.backends.cpu.emit import masking
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.narrowing import Narrowing
from warpforth.backends.cpu.emit.operations import Operations
from warpforth.backends.cpu.emit.spans.records import RECORDS, RecordLayout, is_launch_input
from warpforth.backends.cpu.emit.tables import NULL
from warpforth.backends.cpu.emit.warp import Form, Lanes, Rows, Warp
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import I32, I64, PTR, Code, Operand, Variable, constant, vector
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.nodes import Block, Branch, Const, Node, Op, Value, passed_along
from warpforth.ir.types import Precision

END = Operand(PTR, "%end")  # of the records

_BYTES_IN_A_TURN = 64  # of the widest elements
_MOST_LANES = 16


class _Forms:
    """Tells `Operations` which data are scalars."""

    def __init__(self, is_uniform: Callable[[Value], bool]) -> None:
        self._is_uniform = is_uniform

    def is_uniform(self, value: Value) -> bool:
        return self._is_uniform(value)

    def stride(self, value: Value) -> int | None:
        return None


class Loops:
    """Writes the body of the function. It checks nothing, since the planner has."""

    def __init__(
        self,
        code: Code,
        steps: Steps,
        layout: RecordLayout,
        ranges: Ranges,
        precision: Precision,
        inputs: Inputs,
        options: Options,
    ) -> None:
        self._code = code
        self._steps = steps
        self._layout = layout
        self._ranges = ranges
        self._precision = precision
        self._arithmetic = Arithmetic(code, precision, ranges)
        self._inputs = inputs
        self._options = options._replace(bounds_check=False)
        self._firsts: dict[Value, Operand] = {}  # what the record has
        self._forms: dict[Value, Form] = {}
        self._variables: dict[Value, Variable] = {}
        self._labels: dict[Node, str] = {}
        stepping = [(op.attribute_as(ArrayAccess), step) for op in steps.accesses if (step := steps.step(op.args[-1]))]
        self._lanes = min(_BYTES_IN_A_TURN // max(access.dtype.size for access, _ in stepping), _MOST_LANES)
        self._can_mask = all(
            step == access.dtype.size and masking.can_move(options.processor, step) for access, step in stepping
        )
        self._emit_function()

    def _emit_function(self) -> None:
        code, lanes = self._code, self._lanes
        next_record, head = code.variable(PTR), code.label("span")
        code.set(next_record, RECORDS)
        code.continue_at(head)
        record = code.get(next_record)
        with code.leaving_if(code.compare("eq", record, END)):
            code.do("ret void")
        for value in self._layout.slots:
            type = self._arithmetic.type_of(value.type) if self._steps.is_regular(value) else I64
            self._firsts[value] = self._layout.read(code, record, value, type)
        threads = code.load(I64, record)
        turns, rest = code.binary("udiv", threads, lanes), code.binary("urem", threads, lanes)
        whole = code.binary("sub", threads, rest)
        with code.when(code.compare("ne", turns, 0)), code.counting(0, turns, unrolls=False) as turn:
            self._emit_threads(code.binary("mul nuw nsw", turn, lanes), lanes)
        with code.when(code.compare("ne", rest, 0)):
            if self._can_mask:
                self._emit_threads(whole, lanes, rest)
            else:
                with code.counting(whole, threads, unrolls=False) as thread:
                    self._emit_threads(thread, 1)
        code.set(next_record, code.offset(record, self._layout.size))
        with code.back_edge(unrolls=False):
            code.jump(head)

    def _emit_threads(self, start: Operand, lanes: int, active: Operand | None = None) -> None:
        """Runs `lanes` threads of the span from `start` on, or else the first `active` of them."""
        code, arithmetic = self._code, self._arithmetic
        warp = self._warp = Warp(code, WarpLayout((lanes, 1, 1)), index=constant(I64, 0))
        if active:
            warp.set_partial_mask(
                code.compare("slt", vector(I32, range(lanes)), code.splat(code.cast("trunc", active, I32), lanes))
            )
        self._start, self._done = start, code.label("done")
        self._shapes = _Forms(lambda value: lanes == 1 or self._steps.is_uniform(value))
        narrowing = Narrowing(warp, self._steps.body, self._ranges, arithmetic)
        self._operations = Operations(
            warp, self._shapes, self._ranges, arithmetic, narrowing, self._options, self._precision, NULL
        )
        if self._emit_body(self._steps.body):
            code.jump(self._done)
        code.place(self._done)

    def _emit_body(self, body: Sequence[Node]) -> bool:
        """Writes a sequence of nodes, and returns whether control runs off its end."""
        for node in body:
            if isinstance(node, Op):
                self._emit_op(node)
            elif isinstance(node, Block):
                self._emit_block(node)
            elif isinstance(node, Branch) and node.condition:
                with self._code.leaving_if(self._warp.firsts(self._read(node.condition))[0]):
                    self._take(node)
            elif isinstance(node, Branch):
                self._take(node)
                return False
            else:
                self._code.jump(self._done)
                return False
        return True

    def _emit_op(self, op: Op) -> None:
        if self._steps.is_regular(op) or op.opcode in FAULTS:
            return
        if op in self._steps.accesses:
            zero = constant(I64, 0)
            place = [self._firsts[op], zero, self._stepped(zero, self._steps.step(op.args[-1]))]
            form = self._operations.emit(op, [*map(self._read, op.args[:-3]), *place])
        else:
            form = self._operations.emit(op, list(map(self._read, op.args)))
        if form:
            self._forms[op] = form

    def _emit_block(self, block: Block) -> None:
        code, results = self._code, [result for result in block.results if not self._steps.is_regular(result)]
        self._labels[block] = code.label("end")
        for result in results:
            lanes = 0 if self._shapes.is_uniform(result) else self._warp.layout.lanes
            self._variables[result] = code.variable(self._arithmetic.type_of(result.type).times(lanes))
        self._emit_body(block.body)
        code.place(self._labels[block])
        for result in results:
            merged = code.get(self._variables[result])
            self._forms[result] = Lanes(merged) if merged.type.lanes else merged

    def _take(self, branch: Branch) -> None:
        for result, arg in passed_along(branch):
            if not self._steps.is_regular(result):
                variable, form = self._variables[result], self._read(arg)
                self._code.set(variable, self._warp.vector(form) if variable.type.lanes else self._warp.firsts(form)[0])
        self._code.jump(self._labels[branch.target])

    def _read(self, value: Value) -> Form:
        if isinstance(value, Const):
            return constant(self._arithmetic.type_of(value.type), value.value)
        if isinstance(value, Op) and is_launch_input(value):
            return self._inputs.read(value)
        if self._steps.is_regular(value):
            return self._stepped(self._firsts[value], self._steps.step(value))
        return self._forms[value]

    def _stepped(self, first: Operand, step: int) -> Form:
        """A regular value in the threads that are being run, given that of the span's first."""
        if not step:
            return first
        here = self._code.binary("add", first, self._code.binary("mul", self._start, step))
        return Rows((here,), step) if self._warp.layout.lanes > 1 else here
