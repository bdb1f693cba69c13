"""Writes the code that cuts a strip of blocks into spans, and shows that none of its threads can fault.

It computes the regular values of each span's first thread, and stores nothing but the spans' records. So when it
gives up, for a fault or because the spans are too short, warps can run the same blocks as if it had never been called.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from warpforth.backends.cpu.abi.places import ArrayAccess
from warpforth.backends.cpu.analysis.spans.steps import FAULTS, Steps
from warpforth.backends.cpu.emit import lane_loops
from warpforth.backends.cpu.emit.calling import BLOCK, BlockState
from warpforth.backends.cpu.emit.elements import Elements, stored
from warpforth.backends.cpu.emit.inputs import Inputs
from warpforth.backends.cpu.emit.spans import lengths
from warpforth.backends.cpu.emit.spans.lengths import Progression
from warpforth.backends.cpu.emit.spans.records import MOST_SPANS, RecordLayout, regular_inputs
from warpforth.backends.cpu.emit.tables import TableRef
from warpforth.backends.cpu.options import Options
from warpforth.backends.llvm.arithmetic import Arithmetic
from warpforth.backends.llvm.text import I1, I64, PTR, Code, Operand, Type, Variable, constant
from warpforth.ir import opcodes
from warpforth.ir.analysis.ranges import Ranges
from warpforth.ir.attributes import Register, RegisterKind
from warpforth.ir.nodes import Block, Branch, Const, Node, Op, Value, passed_along

BLOCKS = Operand(I64, "%blocks")  # in the strip, which starts at the current block

# Warps are quicker unless spans have this many threads on average, with a few to spare for each row's edges.
_SHORTEST_MEAN, _SPARE = 8, 4

_Limits = dict[Operand, None]  # an ordered set


class Planner:
    """Writes one function's planning. To give up, that returns 0. It leaves out the checks that are `needless`."""

    def __init__(
        self,
        code: Code,
        steps: Steps,
        layout: RecordLayout,
        ranges: Ranges,
        arithmetic: Arithmetic,
        inputs: Inputs,
        needless: Collection[Op],
        options: Options,
    ) -> None:
        self._code = code
        self._steps = steps
        self._layout = layout
        self._ranges = ranges
        self._arithmetic = arithmetic
        self._inputs = inputs
        self._elements = Elements(arithmetic.float, options.processor)
        self._needless = needless
        self._firsts: dict[Value, Operand] = {}
        # A value's limits end the span only once something uses the value, so one that a guard skips costs nothing.
        self._limits: dict[Value, _Limits] = defaultdict(dict)
        self._applied: _Limits = {}  # on every path to here
        self._variables: dict[Value, tuple[Variable, Variable]] = {}  # of a block's result, and of its limit
        self._labels: dict[Node, str] = {}
        self._planned = code.label("planned")
        self._record = code.variable(PTR)
        self._followers = code.variable(I64)  # how many threads follow the span's first
        self._stores = code.variable(I1)
        self._start, self._end = code.variable(I64), code.variable(I64)  # of the rows that are still to come
        self._trimming: Collection[Node] = ()
        self._thread: list[Operand] = []

    def plan_all(self, records: Operand) -> Operand:
        """Writes the records of a whole strip, and returns their end. It gives up if the spans are too short."""
        code, (_, height, depth) = self._code, self._steps.block
        start, end = self._begin_strip()
        in_a_row = code.binary("add", code.binary("udiv", code.binary("sub", end, start), _SHORTEST_MEAN), _SPARE)
        spans_left = code.variable(
            I64, code.intrinsic("umin", code.binary("mul", in_a_row, height * depth), MOST_SPANS)
        )
        code.set(self._record, records)
        with self._each_span():
            self._require(code.compare("ne", code.get(spans_left), 0))
            code.set(spans_left, code.binary("sub", code.get(spans_left), 1))
            with code.when(code.get(self._stores)):
                code.set(self._record, code.offset(code.get(self._record), self._layout.size))
        return code.get(self._record)

    def plan_and_run_each(self, run: Callable[[Operand], None]) -> Operand:
        """Runs each span as soon as it is planned, which lets the processor do both at once. No thread may fault.

        It returns how many blocks it has run, negated if their spans were too short. If the first row shows that, the
        strip ends early.
        """
        code, (width, height, depth) = self._code, self._steps.block
        self._trimming = self._steps.guards_of_columns() if height * depth > 1 else set()
        start, _ = self._begin_strip()
        blocks, record = code.variable(I64, BLOCKS), code.variable(Type(f"[{self._layout.size} x i8]")).address
        # The threads that the spans have had, beyond those that they need in order to pay.
        surplus = code.variable(I64, _SHORTEST_MEAN * _SPARE * (height * depth + _SPARE))
        code.fill(record, self._layout.size)  # a span may be aligned by an access that it skips, and so never records
        code.set(self._record, record)
        with self._each_span() as (row, following):
            with code.when(code.get(self._stores)):
                run(record)
            gain = code.binary("sub", code.get(self._followers), _SHORTEST_MEAN - 1)
            code.set(surplus, code.binary("add", code.get(surplus), gain))
            is_short = code.compare("slt", code.get(surplus), 0)
            with code.when(is_short, expected=False), code.when(code.compare("eq", row, 0)):
                reached = code.binary("add", code.binary("sub", following, start), width - 1)
                code.set(blocks, code.binary("udiv", reached, width))
                end = code.binary("add", start, code.binary("mul", code.get(blocks), width))
                code.set(self._end, code.intrinsic("umin", end, code.get(self._end)))
        negated = code.binary("sub", constant(I64, 0), code.get(blocks))
        return code.select(code.compare("slt", code.get(surplus), 0), negated, code.get(blocks))

    def _begin_strip(self) -> tuple[Operand, Operand]:
        """Returns where the strip starts and ends, in threads along x."""
        code, width = self._code, self._steps.block[0]
        first = TableRef(code, BLOCK).array(BlockState.coordinates)[0]
        code.set(self._start, code.binary("mul", first, width))
        code.set(self._end, code.binary("mul", code.binary("add", first, BLOCKS), width))
        return code.get(self._start), code.get(self._end)

    @contextmanager
    def _each_span(self) -> Iterator[tuple[Operand, Operand]]:
        """The code inside runs after each span's record is written, and gets its row and where the next starts."""
        code, (width, height, depth) = self._code, self._steps.block
        with code.counting(0, height * depth, unrolls=False) as row:
            position, head, done = code.variable(I64, code.get(self._start)), code.label("span"), code.label("row")
            code.jump_if(code.compare("uge", code.get(position), code.get(self._end)), done)
            code.continue_at(head)
            x = code.get(position)
            self._thread = [x, code.binary("urem", row, height), code.binary("udiv", row, height)]
            self._rest_of_block = code.binary("sub", constant(I64, width - 1), code.binary("urem", x, width))
            code.set(self._followers, code.binary("sub", code.binary("sub", code.get(self._end), 1), x))
            code.set(self._stores, False)
            if self._emit_body(self._steps.body):
                code.jump(self._planned)
            code.place(self._planned)
            threads = code.binary("add", code.get(self._followers), 1)
            code.store(threads, code.get(self._record))
            code.set(position, code.binary("add", x, threads))
            yield row, code.get(position)
            with code.back_edge(unrolls=False):
                code.jump_if(code.compare("ult", code.get(position), code.get(self._end)), head)
            code.continue_at(done)

    def _emit_body(self, body: Sequence[Node]) -> bool:
        """Writes a sequence of nodes, and returns whether control runs off its end."""
        for node in body:
            self._use(regular_inputs(node, self._steps))
            if isinstance(node, Op):
                self._emit_op(node)
            elif isinstance(node, Block):
                self._emit_block(node)
            elif isinstance(node, Branch) and node.condition:
                with self._code.leaving_if(self._first(node.condition)):
                    if node in self._trimming:
                        self._trim()
                    self._take(node)
            elif isinstance(node, Branch):
                self._take(node)
                return False
            else:
                self._code.jump(self._planned)
                return False
        return True

    def _trim(self) -> None:
        """Leaves this span's columns out of the later rows, if they are the first or the last."""
        code, x = self._code, self._thread[0]
        following = code.binary("add", code.binary("add", x, code.get(self._followers)), 1)
        start, end = code.get(self._start), code.get(self._end)
        code.set(self._start, code.select(code.compare("eq", x, start), following, start))
        code.set(self._end, code.select(code.compare("eq", following, end), x, end))

    def _emit_block(self, block: Block) -> None:
        code, results = self._code, list(filter(self._steps.is_regular, block.results))
        self._labels[block] = code.label("end")
        for result in results:
            self._variables[result] = code.variable(self._arithmetic.type_of(result.type)), code.variable(I64)
        applied = dict(self._applied)
        self._emit_body(block.body)
        self._applied = applied
        code.place(self._labels[block])
        for result in results:
            first, limit = map(code.get, self._variables[result])
            self._define(result, first, [limit])

    def _take(self, branch: Branch) -> None:
        code, steps = self._code, self._steps
        for result, arg in passed_along(branch):
            if steps.is_regular(result):
                limit = constant(I64, -1 if steps.step(arg) == steps.step(result) else 0)
                for each in self._limits_of([arg]):
                    limit = code.intrinsic("umin", limit, each)
                for variable, operand in zip(self._variables[result], (self._first(arg), limit), strict=True):
                    code.set(variable, operand)
        code.jump(self._labels[branch.target])

    def _emit_op(self, op: Op) -> None:
        code, steps = self._code, self._steps
        if op.opcode is opcodes.LOAD or op.opcode is opcodes.STORE:
            self._emit_access(op)
        elif op.opcode in FAULTS:
            if op not in self._needless:
                self._use(op.args[:1])
                self._require(code.binary("xor", self._first(op.args[0]), op.opcode is opcodes.FAULT_IF))
        elif op.opcode is opcodes.BOUNDED:
            self._use(op.args)
            if op not in self._needless:
                self._require_within(op.args[0], self._first(op.args[1]))
            self._define(op, self._first(op.args[0]), [])
        elif op in steps.linear:
            self._define(op, self._compute(op), [limit for arg in op.args for limit in self._limits[arg]])
        elif steps.is_regular(op):
            limits = list(self._limits_of(op.args))
            if any(map(steps.step, op.args)):
                limits += lengths.of_operation(code, op.opcode, list(map(self._progression, op.args)), steps.step(op))
            self._define(op, self._compute(op), limits)

    def _compute(self, op: Op) -> Operand:
        if op.args:
            return self._arithmetic.compute(op, list(map(self._first, op.args)))
        match op.attribute:
            case Register(RegisterKind.TID | RegisterKind.BID as kind, 0):
                instruction = "urem" if kind is RegisterKind.TID else "udiv"
                return self._code.binary(instruction, self._thread[0], self._steps.block[0])
            case Register(RegisterKind.TID, axis):
                return self._thread[axis]
        scalar = self._inputs.read(op)
        assert isinstance(scalar, Operand)
        return scalar

    def _emit_access(self, op: Op) -> None:
        code, access, offset = self._code, op.attribute_as(ArrayAccess), op.args[-1]
        self._use(op.args[-3:])
        base, size, first = map(self._first, op.args[-3:])
        if op not in self._needless:
            self._require_within(offset, code.intrinsic("usub.sat", size, access.width - 1))
            if 1 << self._ranges.of(offset).zeros < access.width:  # the step is a multiple of the width
                self._require(lane_loops.is_aligned(code, first, access.width))
        address = code.binary("add", base, first)
        if self._steps.is_regular(op):
            element = code.load(stored(access.dtype), code.cast("inttoptr", address, PTR), 1)
            self._define(op, self._elements.widen(code, element, access.dtype), [])
            return
        self._layout.write(code, code.get(self._record), op, address)
        if op.opcode is opcodes.STORE:
            code.set(self._stores, True)

    def _require_within(self, index: Value, count: Operand) -> None:
        """Ends the span before any thread whose index is not below `count`. That thread will start the next."""
        self._require(self._code.compare("ult", self._first(index), count))
        if self._steps.step(index):
            self._apply([lengths.within(self._code, self._progression(index), count)])

    def _require(self, condition: Operand) -> None:
        with self._code.leaving_if(self._code.binary("xor", condition, True), expected=False):
            self._code.do("ret i64 0")

    def _define(self, value: Value, first: Operand, limits: Iterable[Operand]) -> None:
        self._firsts[value], self._limits[value] = first, dict.fromkeys(limits)
        if value in self._layout.slots:
            self._layout.write(self._code, self._code.get(self._record), value, first)

    def _first(self, value: Value) -> Operand:
        if isinstance(value, Const):
            return constant(self._arithmetic.type_of(value.type), value.value)
        return self._firsts[value]

    def _progression(self, value: Value) -> Progression:
        return Progression(self._first(value), self._steps.step(value), self._ranges.of(value))

    def _limits_of(self, values: Iterable[Value]) -> _Limits:
        """The limits that keep these values regular, but for those that have been applied."""
        limits: list[Operand] = []
        for value in values:
            limits += self._limits[value]
            if self._steps.jumps_between_blocks(value):
                limits.append(self._rest_of_block)
        return dict.fromkeys(limit for limit in limits if limit not in self._applied)

    def _use(self, values: Iterable[Value]) -> None:
        self._apply(self._limits_of(values))

    def _apply(self, limits: Iterable[Operand]) -> None:
        """Shortens the span by branches. They are predicted, so the next span need not wait for every limit."""
        code = self._code
        for limit in limits:
            with code.when(code.compare("ult", limit, code.get(self._followers)), expected=False):
                code.do('call void asm sideeffect "", ""() nounwind willreturn memory(inaccessiblemem: readwrite)')
                code.set(self._followers, limit)
            self._applied[limit] = None
