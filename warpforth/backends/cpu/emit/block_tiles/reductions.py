"""The greatest element, or the total, of each of a warp's rows of a sum."""

from warpforth.backends.cpu.analysis.block_tiles.opcodes import ELEMENT_BYTES, ROWS_OF_A_WARP, Reducer, Reduction
from warpforth.backends.cpu.emit.block_tiles.functions import VectorUnit, advanced, call, name_of, rolled, shuffled
from warpforth.backends.llvm.text import FLOAT, I32, Code, Operand


def reduce_rows(caller: Code, unit: VectorUnit, shape: Reduction, *addresses: Operand) -> None:
    """`addresses` are those of the column and the sum."""
    lanes = unit.lanes
    type, vector_bytes = (I32 if shape.is_integer else FLOAT).times(lanes), lanes * ELEMENT_BYTES

    def write(code: Code, column: Operand, sum: Operand) -> None:
        def combine(left: Operand, right: Operand) -> Operand:
            if shape.reducer is Reducer.MAX:
                return code.intrinsic("smax" if shape.is_integer else "maxnum", left, right)
            return code.binary("add" if shape.is_integer else "fadd", left, right)

        with rolled(code, ROWS_OF_A_WARP // lanes) as group:
            first = advanced(code, sum, group, lanes * shape.pitch)
            totals = [code.variable(type) for _ in range(lanes)]
            for row, total in enumerate(totals):
                code.set(total, code.load(type, code.offset(first, row * shape.pitch)))
            if others := shape.columns // lanes - 1:
                with rolled(code, others) as number:
                    before = advanced(code, first, number, vector_bytes)
                    for row, total in enumerate(totals):
                        following = code.load(type, code.offset(before, row * shape.pitch + vector_bytes))
                        code.set(total, combine(code.get(total), following))
            # Each step combines neighbouring lanes, and joins two vectors, until one has a lane for each row.
            vectors = list(map(code.get, totals))
            while len(vectors) > 1:
                vectors = [
                    combine(*(shuffled(code, low, high, range(start, 2 * lanes, 2)) for start in (0, 1)))
                    for low, high in zip(vectors[::2], vectors[1::2], strict=True)
                ]
            code.store(vectors[0], advanced(code, column, group, vector_bytes))

    call(caller, name_of("reduce", shape), write, addresses)
