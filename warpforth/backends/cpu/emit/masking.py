"""Vector accesses that leave inactive lanes alone. Where the processor has none, LLVM writes a branch for each lane.

They are only for warps that do have inactive lanes: a stream of masked loads is slower than one of plain loads.
"""

from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm.text import PTR, VOID, Code, Operand, Type, constant


def can_move(processor: Processor, size: int) -> bool:
    """Whether the processor has masked loads and stores for elements of `size` bytes."""
    return processor.has("avx512bw") or (size >= 4 and processor.has("avx2"))


def can_gather(processor: Processor, size: int) -> bool:
    """Whether the processor gathers elements of `size` bytes quickly. AVX2's are often no faster than a loop."""
    return size >= 4 and processor.has("avx512f")


def prefetches_for_gathers(processor: Processor) -> bool:
    """Whether a gather that misses the cache is about as quick as scalar loads. On Zen it is several times slower."""
    return not processor.name.startswith("znver")


def load(code: Code, element: Type, address: Operand, mask: Operand) -> Operand:
    type = mask.type.of(element)
    return code.call(type, f"llvm.masked.load.{type.suffix}.p0", address, mask, constant(type, 0))


def store(code: Code, vector: Operand, address: Operand, mask: Operand) -> None:
    code.call(VOID, f"llvm.masked.store.{vector.type.suffix}.p0", vector, address, mask)


def gather(code: Code, element: Type, base: Operand, offsets: Operand, mask: Operand) -> Operand:
    type = mask.type.of(element)
    addresses = code.value(type.of(PTR), f"getelementptr i8, {base}, {offsets}")
    name = f"llvm.masked.gather.{type.suffix}.v{type.lanes}p0"
    return code.call(type, name, addresses, mask, constant(type, 0))
