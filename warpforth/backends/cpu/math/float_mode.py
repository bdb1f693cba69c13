"""A worker's float mode: how it rounds, and whether it takes subnormals for zero. Kernels run in the default."""

from warpforth.backends.llvm.text import I32, I64, VOID, Code, Operand, constant

_DEFAULT_MXCSR = 0x1F80


class FloatMode:
    """Writes the code that reads and sets the floating-point control register, on x86 and on 64-bit Arm."""

    def __init__(self, triple: str) -> None:
        self._is_x86 = triple.startswith("x86")
        self._is_arm = triple.startswith(("aarch64", "arm64"))

    def read(self, code: Code) -> Operand:
        if not self._is_x86:
            return code.call(I64, "llvm.aarch64.get.fpcr") if self._is_arm else constant(I64, 0)
        register = code.variable(I32)
        code.call(VOID, "llvm.x86.sse.stmxcsr", register.address)
        return code.cast("zext", code.get(register), I64)

    def write(self, code: Code, mode: Operand) -> None:
        if self._is_arm:
            code.call(VOID, "llvm.aarch64.set.fpcr", mode)
        elif self._is_x86:
            register = code.variable(I32)
            code.set(register, code.cast("trunc", mode, I32))
            code.call(VOID, "llvm.x86.sse.ldmxcsr", register.address)

    def reset(self, code: Code) -> None:
        self.write(code, constant(I64, _DEFAULT_MXCSR if self._is_x86 else 0))
