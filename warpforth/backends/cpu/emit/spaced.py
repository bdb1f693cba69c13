"""Moves a row of lanes whose elements lie backwards or a few apart, with shuffles in place of a gather or a scatter.

`step` is in elements. Nothing is touched before the row's lowest element or after its highest.
"""

from warpforth.backends.cpu.emit import masking
from warpforth.backends.cpu.processor import Processor
from warpforth.backends.llvm.text import I1, Code, Operand, Type, vector


def load(code: Code, element: Type, size: int, first: Operand, lanes: int, step: int) -> Operand:
    if step == -1 or lanes == 1:
        return code.pick(code.load(element.times(lanes), code.offset(first, (1 - lanes) * size), 1), range(lanes)[::-1])
    half = lanes // 2 * step  # the second half is loaded so as to end with the last lane's element
    starts = (0, half - (step - 1))
    low, high = (code.load(element.times(half), code.offset(first, start * size), 1) for start in starts)
    return code.concatenate([code.pick(low, range(0, half, step)), code.pick(high, range(step - 1, half, step))])


def store(code: Code, values: Operand, size: int, first: Operand, step: int, processor: Processor) -> None:
    lanes = values.type.lanes
    if step == -1:
        code.store(code.pick(values, range(lanes)[::-1]), code.offset(first, (1 - lanes) * size), 1)
    elif processor.has("avx512bw"):  # AVX2's masked stores are slower than a store for each lane
        places = range(lanes * step)
        mask = vector(I1, [place % step == 0 for place in places])
        masking.store(code, code.pick(values, [place // step for place in places]), first, mask)
    else:
        for lane in range(lanes):
            code.store(code.lane(values, lane), code.offset(first, lane * step * size), 1)
