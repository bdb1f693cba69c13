"""A kernel's graph to LLVM IR for one GPU thread."""

from collections.abc import Sequence

from warpforth import dtypes
from warpforth.backends import arithmetic, shared_memory
from warpforth.backends.llvm_text import DOUBLE, FLOAT, I32, I64, VOID, Code, Module, Operand, Type, Variable, constant
from warpforth.backends.nvptx.locations import SUBPROGRAM, Locations
from warpforth.backends.nvptx.names import entry_name, plain
from warpforth.ir import opcodes, types
from warpforth.ir.nodes import Block, Branch, Const, Exit, Function, Loop, Node, Op, Value, walk
from warpforth.ir.ranges import register_range
from warpforth.ir.types import Array, Pointer, Register, Scalar, Space

_POINTERS = {Space.GLOBAL: Type("ptr addrspace(1)"), Space.SHARED: Type("ptr addrspace(3)")}
# Shared addresses are 32 bits and start at 0. As a cell, one must not look null, nor wrap just below its
# array. Turning the cell back into an address drops this again.
_SHARED_ORIGIN = 2**40
_REGISTERS = {"tid": "tid", "bid": "ctaid", "bdim": "ntid", "gdim": "nctaid"}
_FLOATS = {dtypes.F16: Type("half"), dtypes.BF16: Type("bfloat"), dtypes.F32: FLOAT, dtypes.F64: DOUBLE}


def emit(function: Function, file: str, *, fma: bool, llvm_version: int) -> Module:
    return _Emitter(function, file, fma, llvm_version).emit()


def _type(type: types.Type) -> Type:
    return _POINTERS[type.space] if isinstance(type, Pointer) else arithmetic.TYPES[type]


def _stored(dtype: dtypes.DType) -> Type:
    return _FLOATS.get(dtype) or Type(f"i{8 * dtype.size}")


class _Emitter:
    def __init__(self, function: Function, file: str, fma: bool, llvm_version: int) -> None:
        self._function = function
        self._fma = fma
        self._llvm_version = llvm_version
        self._threads_may_end = any(isinstance(node, Exit) for node in walk(function.body))
        self._declared: dict[Scalar | Array, Operand] = {
            param: Operand(
                _POINTERS[Space.GLOBAL] if isinstance(param, Array) else _stored(param.dtype),
                f"%param{position}.{plain(param.name)[:64]}",
            )
            for position, param in enumerate(function.params)
        }
        name = entry_name(function.name)
        params = ", ".join(map(str, self._declared.values()))
        heading = f"ptx_kernel void @{name}({params}) convergent nounwind !dbg {SUBPROGRAM}"
        self._code = Code(Module(), name, heading)
        self._locations = Locations(file, name)
        self._values: dict[Value, Operand] = {}
        self._variables: dict[Value, Variable] = {}
        self._labels: dict[Block | Loop, str] = {}

    def emit(self) -> Module:
        code = self._code
        code.annotation = self._locations.annotation(self._function.site)
        self._declare_shared()
        if self._emit_body(self._function.body):
            code.do("ret void")
        code.module.globals += self._locations.metadata()
        return code.module

    def _declare_shared(self) -> None:
        code, pointer = self._code, _POINTERS[Space.SHARED]
        layout = shared_memory.lay_out(self._function.shared)
        alignment = f"align {shared_memory.ALIGNMENT}"
        if layout.dynamic_size:
            code.module.globals.append(f"@__shared = external addrspace(3) global [0 x i8], {alignment}")
        for position, (array, offset) in enumerate(layout.offsets.items()):
            if layout.dynamic_size:
                self._declared[array] = code.offset(Operand(pointer, "@__shared"), offset)
            else:
                name = f"@__shared{position}_{plain(array.name)[:64]}"
                code.module.globals.append(
                    f"{name} = internal addrspace(3) global [{array.size} x i8] undef, {alignment}"
                )
                self._declared[array] = Operand(pointer, name)

    def _operand(self, value: Value) -> Operand:
        return constant(_type(value.type), value.value) if isinstance(value, Const) else self._values[value]

    def _emit_body(self, body: Sequence[Node]) -> bool:
        """Returns whether control runs off the end."""
        code = self._code
        for node in body:
            if isinstance(node, Block):
                self._open(node, node.results)
                self._emit_body(node.body)
                self._arrive(node, node.results)
                continue
            code.annotation = self._locations.annotation(node.site)
            if isinstance(node, Op):
                self._values[node] = self._emit_op(node)
            elif isinstance(node, Loop):
                self._open(node, node.params)
                self._go(node, node.params, node.inits)
                self._arrive(node, node.params)
                return self._emit_body(node.body)
            elif isinstance(node, Branch) and node.condition:
                with code.leaving_if(self._operand(node.condition)):
                    self._go(node.target, node.bound, node.args)
            elif isinstance(node, Branch):
                self._go(node.target, node.bound, node.args)
                return False
            else:
                code.do("ret void")
                return False
        return True

    def _open(self, scope: Block | Loop, bound: Sequence[Value]) -> None:
        self._labels[scope] = self._code.label("loop" if isinstance(scope, Loop) else "end")
        self._variables.update((value, self._code.variable(_type(value.type))) for value in bound)

    def _go(self, scope: Block | Loop, bound: Sequence[Value], args: Sequence[Value]) -> None:
        for value, arg in zip(bound, args, strict=True):
            self._code.set(self._variables[value], self._operand(arg))
        self._code.jump(self._labels[scope])

    def _arrive(self, scope: Block | Loop, bound: Sequence[Value]) -> None:
        self._code.place(self._labels[scope])
        self._values.update((value, self._code.get(self._variables[value])) for value in bound)

    def _emit_op(self, op: Op) -> Operand:
        code, args = self._code, [self._operand(arg) for arg in op.args]
        match op.opcode:
            case opcodes.PARAM | opcodes.ADDRESS:
                return self._declared[op.attribute]
            case opcodes.REGISTER:
                return self._read_register(op.attribute)
            case opcodes.OFFSET:
                return code.offset(*args)
            case opcodes.ADDRESS_BITS:
                return self._address_bits(args[0])
            case opcodes.BITS_ADDRESS:
                return code.cast("inttoptr", args[0], _type(op.type))
            case opcodes.LOAD:
                dtype = op.attribute.dtype
                loaded = code.load(_stored(dtype), args[0], dtype.size)
                return code.cast(arithmetic.widening(dtype), loaded, _type(op.type))
            case opcodes.STORE:
                dtype = op.attribute.dtype
                code.store(
                    code.cast("fptrunc" if dtype.is_float else "trunc", args[0], _stored(dtype)), args[1], dtype.size
                )
            case opcodes.DOT4:
                bytes_ = (code.cast("trunc", arg, I32) for arg in args)
                return code.cast("sext", code.call(I32, "llvm.nvvm.idp4a.s.s", *bytes_, constant(I32, 0)), I64)
            case opcodes.BARRIER:
                self._emit_barrier()
            case opcodes.FAULT_IF:
                pass
            case _ if op.opcode in opcodes.MATHS:
                return code.call(DOUBLE, f"__nv_{op.opcode.name}", *args)
            case _:
                return arithmetic.compute(code, op, args, fma=self._fma)
        return Operand(VOID, "")

    def _address_bits(self, address: Operand) -> Operand:
        code = self._code
        if address.type == _POINTERS[Space.GLOBAL]:
            return code.cast("ptrtoint", address, I64)
        return code.binary("add", code.cast("sext", code.cast("ptrtoint", address, I32), I64), _SHARED_ORIGIN)

    def _read_register(self, register: Register) -> Operand:
        code, bounds = self._code, register_range(register)
        name = f"llvm.nvvm.read.ptx.sreg.{_REGISTERS[register.name]}.{'xyz'[register.axis]}"
        code.module.declarations[name] = f"declare i32 @{name}()"
        read = code.value(I32, f"call range(i32 {bounds.low}, {bounds.high + 1}) i32 @{name}()")
        return code.cast("zext", read, I64)

    def _emit_barrier(self) -> None:
        # `bar.sync` promises that all of a warp's threads are there; `barrier.sync` does not.
        if self._llvm_version >= 21:
            name = "barrier.cta.sync.all" if self._threads_may_end else "barrier.cta.sync.aligned.all"
        else:
            name = "barrier.sync" if self._threads_may_end else "bar.sync"
        self._code.call(VOID, f"llvm.nvvm.{name}", constant(I32, 0))
