"""Emits a kernel's graph as the LLVM IR of one GPU thread."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from warpforth import limits
from warpforth.backends.llvm import shared_memory
from warpforth.backends.llvm.arithmetic import INTEGER_TESTS, Arithmetic
from warpforth.backends.llvm.text import I32, I64, PTR, VOID, Code, Module, Operand, Passing, Phi, Type, constant
from warpforth.backends.nvptx import addressing, architectures, maths, optimisation_levels, tensor_cores
from warpforth.backends.nvptx.block_tiles import instructions, uniform_branches
from warpforth.backends.nvptx.block_tiles.control import LIKELY
from warpforth.backends.nvptx.block_tiles.expand import expand
from warpforth.backends.nvptx.block_tiles.kernel import PAIR, TiledKernel
from warpforth.backends.nvptx.block_tiles.sums import wgmma
from warpforth.backends.nvptx.block_tiles.tensor_maps import TENSOR_MAP
from warpforth.backends.nvptx.block_tiles.traps import Traps, with_recorded_assertions
from warpforth.backends.nvptx.debug_info import SUBPROGRAM, Locations
from warpforth.backends.nvptx.debugging import Debugging
from warpforth.backends.nvptx.dependency_chains import ChainBreaker
from warpforth.backends.nvptx.elements import stored
from warpforth.backends.nvptx.hidden_params import MAP_ALIGNMENT, MAP_BYTES, HiddenParams, TensorMap
from warpforth.backends.nvptx.inline_ptx import PtxBodies
from warpforth.backends.nvptx.loop_hints import LoopHints, short_wavefronts
from warpforth.backends.nvptx.memory import POINTERS, Memory
from warpforth.backends.nvptx.narrowing import Narrowing
from warpforth.backends.nvptx.strided_pointers import carry_pointers
from warpforth.backends.nvptx.threads import Threads
from warpforth.errors import ArgumentError
from warpforth.garbage_collection import paused_collector
from warpforth.ir import opcodes
from warpforth.ir.analysis.array_accesses import global_arrays_at
from warpforth.ir.analysis.assumptions import THREADS_THAT_ALWAYS_FIT, Assumptions
from warpforth.ir.analysis.conditional_ranges import ConditionalRanges
from warpforth.ir.analysis.cost import require_room
from warpforth.ir.analysis.loop_ranges import tighten_loops
from warpforth.ir.analysis.loops import closing_test
from warpforth.ir.attributes import Access, Instruction, Part, Register
from warpforth.ir.nodes import (
    Block,
    Branch,
    Function,
    Loop,
    Node,
    Op,
    Value,
    acquiring_atomics,
    opcodes_in,
    ops_in,
)
from warpforth.ir.passes.rotations import recognise_rotations
from warpforth.ir.passes.unroll import unroll
from warpforth.ir.types import Array, Pointer, Scalar, Space
from warpforth.ptx_names import entry_name, identifier
from warpforth.target import TARGETS_WITH_TILES, Feature, Target

_PTX_FOR_PIPES = 71  # which can wait for an mbarrier by parity
_REGISTER_TILE_BYTES = 256
_NOTHING = Operand(VOID, "")
_ON_INTEGERS = {opcodes.ADD, opcodes.SUB, opcodes.MUL, opcodes.AND, opcodes.OR, opcodes.XOR, opcodes.BOUNDED}
_ON_INTEGERS |= {opcodes.SHL, opcodes.SHR, opcodes.MIN, opcodes.MAX, opcodes.SELECT, opcodes.FLAG, *INTEGER_TESTS}
_ON_INTEGERS |= {opcodes.ROTL32, opcodes.ROTR32, opcodes.CROSSES_LIMIT}
_ON_FLOATS = {opcodes.FADD, opcodes.FSUB, opcodes.FMUL}


class Emitted(NamedTuple):
    """A kernel's LLVM IR, with the graph that it is from and the levels at which to compile it."""

    function: Function
    module: Module
    levels: optimisation_levels.Levels
    ptx_version: int  # the least that its inline PTX needs, or 0
    hidden: HiddenParams | None  # if it has roles or an `ASSERT"`
    assumptions: Assumptions
    aligned_rows: tuple[str, ...]  # the arrays of its block tiles that it takes to have them
    cluster: int  # the blocks along x in each, or 1


@paused_collector()
def emit(function: Function, file: str, target: Target, assumptions: Assumptions, *, fma: bool) -> Emitted:
    """Emits a graph that is lowered for `target`. `file` names the kernel's source."""
    architectures.require_shared_memory(target, shared_memory.of_kernel(function).size)
    block = function.block or assumptions.block

    def ranges_of(body: Sequence[Node]) -> ConditionalRanges:
        ranges = ConditionalRanges(body, assumptions._replace(block=block), target.limits)
        tighten_loops(body, ranges)
        return ranges

    if not function.roles:
        if opcodes.ASSERT_WITH_TEXT not in opcodes_in(function.body):
            return _Emitter(function, file, target, block, ranges_of, fma, assumptions).emit()
        is_block_along_x = block is not None and block[0] == math.prod(block)
        traps = Traps(architectures.parse(target.architecture), is_block_along_x=is_block_along_x)
        emitted = _Emitter(
            with_recorded_assertions(function, traps), file, target, block, ranges_of, fma, assumptions
        ).emit()
        return emitted._replace(hidden=HiddenParams(traps.sites, ()))
    if Feature.TILES not in target.features:
        raise ArgumentError(
            f"the kernel has roles, and {target.architecture} has none: block tiles need {TARGETS_WITH_TILES}"
        )
    tiled = TiledKernel(function, target, assumptions, ranges_of)
    return _Emitter(expand(tiled), file, target, block, ranges_of, fma, assumptions, tiled).emit()


def _launch_bounds(function: Function, threads: int | None, tiled: TiledKernel | None) -> str:
    """The function attributes that tell ptxas the block's size, where the registers could run out.

    Knowing the size, ptxas keeps to the registers that a block can have, but it may also spill to fit in another block.
    """
    if threads is None:
        return ""
    bound = f' "nvvm.maxntid"="{threads}"'
    if tiled:
        return f'{bound} "nvvm.minctasm"="{tiled.resident_blocks}"'
    if sum(array.size for array in function.private) >= _REGISTER_TILE_BYTES:  # which are meant to fill the registers
        return f'{bound} "nvvm.minctasm"="1"'
    return bound if threads > THREADS_THAT_ALWAYS_FIT else ""


def _promises(param: Scalar | Array, assumptions: Assumptions) -> str:
    """A param's attributes, by which LLVM joins neighbouring accesses, and moves loads past stores to do so.

    A written array is never `noalias`, since LLVM would then keep its elements in registers across a barrier.
    """
    alignment = f" align {limits.WIDEST_ACCESS}" if param.name in assumptions.aligned else ""
    return f"{alignment} noalias readonly" if param.name in assumptions.read_only else alignment


class _Emitter:
    def __init__(
        self,
        function: Function,
        file: str,
        target: Target,
        block: limits.Dim3 | None,
        ranges_of: Callable[[Sequence[Node]], ConditionalRanges],
        fma: bool,
        assumptions: Assumptions,
        tiled: TiledKernel | None = None,
    ) -> None:
        self._assumptions = assumptions
        self._read_only = {param for param in function.params if param.name in assumptions.read_only}
        self._tiled = tiled
        self._cluster = PAIR if tiled and tiled.has_clusters else 1
        self._function = function
        self._architecture = architectures.parse(target.architecture)
        body = carry_pointers(recognise_rotations(function.body, ranges_of))
        wavefronts = short_wavefronts(body, assumptions._replace(block=block), target.limits)
        self._body = unroll(body, limits.UNROLLING, optimisation_levels.MAX_COST, wavefronts)
        self._levels = optimisation_levels.choose(self._body, joins_accesses=bool(assumptions.aligned))
        if tiled and not self._levels.code_generator:
            wgmma.wait_at_once(self._body)
        self._voted = uniform_branches.needing_votes(self._body) if tiled else set()
        # The LLVM value of each param, and the address of each array.
        self._declared: dict[Scalar | Array, Operand] = {
            param: Operand(
                POINTERS[Space.GLOBAL] if isinstance(param, Array) else stored(param.dtype),
                f"%param{position}.{identifier(param.name)[:64]}",
            )
            for position, param in enumerate(function.params)
        }
        ops = ops_in(self._body if tiled else ())
        maps = (op.attribute_as(TensorMap) for op in ops if op.opcode is TENSOR_MAP)
        self._maps = {each: Operand(PTR, f"%map{n}") for n, each in enumerate(dict.fromkeys(maps))}
        by_value = f'byval([{MAP_BYTES} x i8]) align {MAP_ALIGNMENT} "nvvm.grid_constant"'
        declared = (f"{each.type}{_promises(param, assumptions)} {each.name}" for param, each in self._declared.items())
        params = ", ".join([*declared, *(f"ptr {by_value} {each.name}" for each in self._maps.values())])
        name = entry_name(function.name)
        bound = _launch_bounds(function, math.prod(block) if block else assumptions.most_threads, tiled)
        if self._cluster > 1:
            bound += f' "nvvm.cluster_dim"="{self._cluster},1,1"'
        heading = f"ptx_kernel void @{name}({params}) convergent nounwind{bound} !dbg {SUBPROGRAM}"
        code = self._code = Code(Module(), name, heading, short_blocks=not self._levels.optimiser)
        ranges = self._ranges = ranges_of(self._body)
        self._arithmetic = Arithmetic(code, function.precision, ranges, llvm_may_fuse=fma)
        self._narrowing = Narrowing(code, self._body, ranges, self._arithmetic.type_of)
        self._operand = self._narrowing.whole
        self._chains = ChainBreaker(code, self._narrowing)
        self._loop_hints = LoopHints(ranges)
        self._memory = Memory(code, self._arithmetic.float, self._architecture)
        self._ptx = PtxBodies(code, self._arithmetic.float, self._architecture, file)
        self._threads = Threads(code, function, ranges)
        self._debugging = Debugging(code, function, file, self._threads)
        self._acquiring = acquiring_atomics(self._body)
        self._locations = Locations(file, name)
        self._parts: dict[Value, Sequence[Operand]] = {}  # of each operation that has several results
        self._phis: dict[Value, Phi] = {}
        self._labels: dict[Block | Loop, str] = {}

    def emit(self) -> Emitted:
        code = self._code
        code.annotation = self._locations.annotation(self._function.site)
        self._declared.update(self._memory.declare(self._function).items())
        if self._emit_body(self._body):
            code.do("ret void")
        code.module.globals += self._locations.metadata()
        hidden, version, aligned = None, self._ptx.version, tuple[str, ...]()
        if tiled := self._tiled:
            hidden, version = HiddenParams(tiled.traps.sites, tuple(self._maps)), max(version, _PTX_FOR_PIPES)
            aligned = tuple(array.name for array in tiled.function.windowed if tiled.has_aligned_rows(array))
        return Emitted(
            self._function, code.module, self._levels, version, hidden, self._assumptions, aligned, self._cluster
        )

    def _type(self, value: Value) -> Type:
        return POINTERS[value.type.space] if type(value.type) is Pointer else self._arithmetic.type_of(value.type)

    def _condition(self, branch: Branch) -> Operand:
        assert branch.condition
        condition = self._operand(branch.condition)
        return self._threads.any(condition) if branch in self._voted else condition

    def _emit_body(self, body: Sequence[Node]) -> bool:
        """Emits a body, and returns whether control runs off its end."""
        code, site = self._code, None
        for node in body:
            if type(node) is not Op and isinstance(node, Block):
                self._declare_target(node, node.results)
                self._emit_body(node.body)
                self._place_target(node, node.results)
                site = None
                continue
            if node.site is not site:  # a word often expands to several operations
                site = node.site
                code.annotation = self._locations.annotation(site.own)
            require_room(code.size, site)
            if isinstance(node, Op):
                self._narrowing.define(node, self._emit_op(node) or _NOTHING)
                if node.type is opcodes.INT:
                    self._chains.break_if_long(node)
                    self._narrowing.track_coordinates(node)
            elif isinstance(node, Loop):
                self._declare_target(node, node.params)
                self._jump(node, node.params, node.inits)
                self._place_target(node, node.params)
                return self._emit_loop_body(node)
            elif isinstance(node, Branch) and node.condition:
                with code.leaving_if(self._condition(node)):
                    self._jump(node.target, node.bound, node.args)
            elif isinstance(node, Branch):
                self._jump(node.target, node.bound, node.args)
                return False
            else:
                code.do("ret void")
                return False
        return True

    def _emit_loop_body(self, loop: Loop) -> bool:
        """Emits a loop's body with its closing test as the back edge. LLVM would otherwise rotate it on another."""
        code, test, back_edge = self._code, closing_test(loop), loop.back_edge
        if not (test and test.condition and back_edge):
            return self._emit_body(loop.body)
        after = loop.body[loop.body.index(test) + 1 : -1]
        if not all(isinstance(node, Op) and node.opcode.pure for node in after):
            return self._emit_body(loop.body)
        self._emit_body([node for node in loop.body[:-1] if node is not test])
        code.annotation = self._locations.annotation(test.site.own)
        passing = self._phi_inputs(loop.params, back_edge.args)
        goes_on, annotation = code.binary("xor", self._condition(test), True), code.annotation
        if hints := self._loop_hints.of(loop):
            name = self._locations.reserve()
            code.module.globals.append(f"{name} = distinct !{{{name}, {', '.join(hints)}}}")
            code.annotation += f", !llvm.loop {name}"
        code.jump_if(goes_on, self._labels[loop], passing)
        code.annotation = annotation
        self._jump(test.target, test.bound, test.args)
        return False

    def _declare_target(self, scope: Block | Loop, bound: Sequence[Value]) -> None:
        self._labels[scope] = self._code.label("loop" if isinstance(scope, Loop) else "end")
        for value in bound:
            self._phis[value] = self._code.phi(I32 if self._narrowing.is_narrow(value) else self._type(value))

    def _jump(self, scope: Block | Loop, bound: Sequence[Value], args: Sequence[Value]) -> None:
        self._code.jump(self._labels[scope], self._phi_inputs(bound, args))

    def _phi_inputs(self, bound: Sequence[Value], args: Sequence[Value]) -> Passing:
        passing = []
        for value, arg in zip(bound, args, strict=True):
            phi = self._phis[value]
            self._chains.extend(value, [arg])
            passing.append((phi, self._narrowing.narrow(arg) if phi.result.type == I32 else self._operand(arg)))
        return passing

    def _place_target(self, scope: Block | Loop, bound: Sequence[Value]) -> None:
        self._code.place(self._labels[scope], [self._phis[value] for value in reversed(bound)])
        for value in bound:
            self._narrowing.define(value, self._phis[value].result)

    def _emit_op(self, op: Op) -> Operand | None:
        """Returns the result, which for an integer may be only its low half."""
        if op.opcode in _ON_INTEGERS:  # which are most, and so come first
            return self._narrowing.compute(op) or self._arithmetic.compute(op, list(map(self._operand, op.args)))
        if op.opcode is opcodes.OFFSET:
            return addressing.offset(self._code, self._narrowing, op)
        code, memory, threads, opcode = self._code, self._memory, self._threads, op.opcode
        args = list(map(self._operand, op.args))
        match opcode:
            case _ if opcode in _ON_FLOATS:
                return self._arithmetic.compute(op, args)
            case opcodes.PARAM:
                param = op.attribute_as(Scalar)
                value = memory.widen(self._declared[param], param.dtype)
                return self._narrowing.cut(value) if self._narrowing.fits(op) else value
            case opcodes.ADDRESS:
                return self._declared[op.attribute_as(Array)]
            case opcodes.LENGTH:
                return Operand(I64, "poison")  # only `BOUNDED` takes it, and ignores it on a GPU
            case opcodes.REGISTER:
                return threads.read(op.attribute_as(Register))
            case opcodes.ADDRESS_BITS:
                return memory.address_bits(args[0])
            case opcodes.BITS_ADDRESS:
                return code.cast("inttoptr", args[0], self._type(op))
            case opcodes.LOAD:
                is_read_only = bool(arrays := global_arrays_at(op.args[0])) and arrays <= self._read_only
                self._parts[op] = memory.load(op.attribute_as(Access), args[0], is_read_only=is_read_only)
                return self._parts[op][0]
            case opcodes.LOAD_MATRICES | opcodes.LOAD_TRANSPOSED:
                self._parts[op] = tensor_cores.load(code, op, *args)
            case opcodes.MMA:
                self._parts[op] = tensor_cores.multiply(code, op, args)
            case opcodes.PACK:
                return tensor_cores.pack(code, op, args, self._architecture)
            case opcodes.PTX:
                self._parts[op] = self._ptx.emit(op, args)
            case opcodes.INSTRUCTION:
                self._parts[op] = instructions.emit(code, op, args)
                self._ptx.version = max(self._ptx.version, op.attribute_as(Instruction).ptx_version)
                return next(iter(self._parts[op]), None)
            case _ if opcode is LIKELY:
                return code.intrinsic("expect", args[0], True)
            case _ if opcode is TENSOR_MAP:
                return code.cast("ptrtoint", self._maps[op.attribute_as(TensorMap)], I64)
            case opcodes.PART | opcodes.PTX_INTEGER | opcodes.PTX_FLOAT:
                return self._parts[op.args[0]][op.attribute_as(Part).number]
            case opcodes.STORE:
                memory.store(op.attribute_as(Access), args[:-1], args[-1])
            case _ if opcode in opcodes.ATOMICS:
                return memory.atomic(op, args[:-1], args[-1], acquires=op in self._acquiring)
            case opcodes.COPY_ASYNC | opcodes.COPY_COMMIT | opcodes.COPY_WAIT:
                memory.copy(op, args)
            case opcodes.PREFETCH:
                pass  # other warps hide the wait for a load
            case opcodes.FENCE:
                code.call(VOID, "llvm.nvvm.membar.gl")
            case opcodes.BARRIER:
                threads.barrier(op)
            case opcodes.WARP_SYNC:
                threads.sync_warp()
            case opcodes.BALLOT:
                return threads.ballot(op, *args)
            case opcodes.MATCH_ANY:
                return threads.match_any(op, *args)
            case _ if opcode in opcodes.SHUFFLES and self._narrowing.is_narrow(op):
                return threads.shuffle(op, self._narrowing.narrow(op.args[0]), *args[1:])
            case _ if opcode in opcodes.SHUFFLES:
                return threads.shuffle(op, *args)
            case opcodes.PRINT:
                self._debugging.print(op, args)
            case opcodes.ASSERT:
                self._debugging.assertion(op, *args)
            case opcodes.FAULT_IF | opcodes.FULL_WARP:
                pass
            case opcodes.DOT4:
                bytes_ = (code.cast("trunc", arg, I32) for arg in args)
                return code.cast("sext", code.call(I32, "llvm.nvvm.idp4a.s.s", *bytes_, constant(I32, 0)), I64)
            case _:
                special = maths.apply(code, opcode, args, self._function.precision, inlines=self._levels.optimiser > 0)
                return special or self._narrowing.compute(op) or self._arithmetic.compute(op, args)
        return None
