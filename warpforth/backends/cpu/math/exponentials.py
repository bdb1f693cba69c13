"""`exp` and `exp2` in line, for a scalar or a vector.

Every softmax takes them of -inf, for which the C library leaves its vector code. They are also the only
maths that many kernels have, and a call costs a loop its registers.
"""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from warpforth.backends.cpu.math.multiply_add import multiply_add
from warpforth.backends.llvm.text import Code, Operand, constant, integer

_LN_2 = sum(Fraction(1, n << n) for n in range(1, 100))


class _Format(NamedTuple):
    size: int
    fraction_bits: int
    bias: int
    degree: int  # at which Taylor's series, within half of ln 2, is off by under a tenth of the last place


_FORMATS = {"float": _Format(4, 23, 127, 7), "double": _Format(8, 52, 1023, 13)}


def power(code: Code, x: Operand, *, is_natural: bool, has_fma: bool) -> Operand:
    """Writes e^x, or 2^x unless `is_natural`. It is computed as 2^n e^r, for a whole n and a small r."""
    format, doubling = _FORMATS[x.type.element], float(_LN_2) if is_natural else 1.0
    product_plus = functools.partial(multiply_add, code, fuses=has_fma)
    # Reaching zero through the subnormals is slow on some processors. A NaN passes both tests.
    vanishes = code.compare("olt", x, -(format.bias + format.fraction_bits + 1) * doubling)
    overflowing = (format.bias + 2) * doubling
    x = code.select(vanishes, 0.0, code.select(code.compare("ogt", x, overflowing), overflowing, x))
    # Adding this rounds to a whole number, and leaves that in the last bits, with the bias of two exponents.
    rounder = 1.5 * 2**format.fraction_bits + 2 * format.bias
    rounded = product_plus(x, 1 / doubling, rounder)
    n = code.binary("fsub", rounded, rounder)
    if is_natural:
        scale = 2 ** (format.fraction_bits - format.bias.bit_length() - 1)  # so that its product with n is exact
        coarse = Fraction(round(_LN_2 * scale), scale)
        rest = product_plus(n, float(coarse - _LN_2), product_plus(n, -float(coarse), x))
    else:
        rest = code.binary("fmul", code.binary("fsub", x, n), float(_LN_2))
    square = code.binary("fmul", rest, rest)
    terms = [constant(x.type, 1 / math.factorial(k)) for k in range(2, format.degree + 1)]
    tail = _polynomial(code, terms, rest, has_fma=has_fma)
    result = code.binary("fadd", product_plus(square, tail, rest), 1.0)
    # In two factors, since 2^n itself may be out of range.
    both = code.cast("bitcast", rounded, integer(format.size))
    half = code.binary("lshr", both, 1)
    for exponent in half, code.binary("sub", both, half):
        factor = code.cast("bitcast", code.binary("shl", exponent, format.fraction_bits), x.type)
        result = code.binary("fmul", result, factor)
    return code.select(vanishes, 0.0, result)


def call_power(code: Code, x: Operand, *, is_natural: bool, has_fma: bool) -> Operand:
    """Writes a call to one shared copy of `power`, which makes less code."""
    name, param = f"{'exp' if is_natural else 'exp2'}.{x.type.suffix}", Operand(x.type, "%x")
    if name not in code.module.functions:
        shared = Code(code.module, name, f"internal {x.type} @{name}({param}) noinline nounwind")
        shared.do(f"ret {power(shared, param, is_natural=is_natural, has_fma=has_fma)}")
    return code.call(x.type, name, x)


def _polynomial(code: Code, terms: Sequence[Operand], x: Operand, *, has_fma: bool) -> Operand:
    """Evaluates a polynomial by Estrin's scheme, whose steps overlap. `terms` starts with the constant."""
    if len(terms) == 1:
        return terms[0]
    pairs = [
        multiply_add(code, odd, x, even, fuses=has_fma) for even, odd in zip(terms[::2], terms[1::2], strict=False)
    ]
    return _polynomial(code, [*pairs, *terms[2 * len(pairs) :]], code.binary("fmul", x, x), has_fma=has_fma)
