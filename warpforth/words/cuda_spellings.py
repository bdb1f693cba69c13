"""What a CUDA C programmer would type, and what to write here instead."""

from typing import NamedTuple


class Spelling(NamedTuple):
    """Some of CUDA C's names for one thing. `forth` has each word or phrase that could be meant, and may be empty."""

    names: str
    forth: tuple[str, ...]
    note: str = ""  # how the meaning differs, or what to do where no word will serve


def _same(names: str, forth: str, note: str = "") -> Spelling:
    return Spelling(names, (forth,), note)


def _none(names: str, note: str) -> Spelling:
    return Spelling(names, (), note)


_ADDRESS_ON_TOP = "the address goes on top, above the value"
_NO_MASK = "it takes no mask and no width, and every lane of the warp must reach it"
_WHOLE_WARP = "it needs `\\! include warp`, takes no mask, and every lane of the warp must reach it"
_FAST = "`\\! precision f32 fast` makes it approximate"
_REGISTERS = {"threadIdx": "TID", "blockIdx": "BID", "blockDim": "BDIM", "gridDim": "GDIM"}

_OPERATORS = [
    _same("<<", "LSHIFT"),
    Spelling(
        ">>",
        ("RSHIFT", "ARSHIFT"),
        "the first is logical, as for C's unsigned types, and the second is arithmetic, as for its signed ones",
    ),
    _same("&", "AND"),
    _same("|", "OR"),
    _same("^", "XOR"),
    _same("~", "INVERT"),
    _same("%", "MOD"),
    Spelling("==", ("=", "F="), "the second is for floats, and true is -1"),
    Spelling("!=", ("<>", "F<>"), "the second is for floats, and true is -1"),
    _same("&&", "AND", "it is bitwise and computes both sides, so make each a flag, as `0<>` does"),
    _same("||", "OR", "it is bitwise and computes both sides"),
    _same("++", "1+", "it changes no variable: for a local, write `x 1+ TO x`"),
    _same("--", "1-", "it changes no variable: for a local, write `x 1- TO x`"),
    _none("?:", "write `if-true if-false flag SELECT`, or `flag IF .. ELSE .. THEN`"),
    _none("+=", "for an element write `x addr +!`, and for a local `sum x + TO sum`"),
    _none("-= *= /= %= &= |= ^= <<= >>=", "compute the new value, and then write `TO name`, or store it with `X[]!`"),
    _none("// /*", "a comment is `\\ to the line's end` or `( to the bracket )`"),
]

_STATEMENTS = [
    _same("break", "LEAVE", "it leaves only a `DO` loop; `WHILE` leaves a `BEGIN` loop, and a `CASE` needs neither"),
    _same("return", "EXIT", "the results are whatever is on the stack"),
    _none("continue", "put the rest of the loop's body inside `IF .. THEN`"),
    _none("for", "write `limit start +DO .. step +LOOP`, where `I` is the index"),
    _none("switch", "write `n CASE 1 OF .. ENDOF 2 OF .. ENDOF .. ENDCASE`"),
    _none("int unsigned long double", "values have no declared types: name one as a local, `{ x }`"),
    _none("__shared__", "declare the array in the header: `\\! shared NAME f32[N]`"),
    _none("__global__", "the header declares the kernel: `\\! kernel NAME`"),
    _none("__device__", "define a word: `: name .. ;`"),
    _none("#define", "write `\\! const NAME VALUE` in the header, or `x CONSTANT name`"),
    _none("#include", 'write `\\! include "PATH"` in the header'),
    _none("#pragma", "to unroll a loop, write `limit start UNROLL DO`"),
    _none("printf", "`.` prints a value, and `.S` the stack"),
    _same("__trap", "FALSE ASSERT"),
]

_THREADS = [
    *(_same(f"{name}.{axis}", f"{stem}-{axis.upper()}") for name, stem in _REGISTERS.items() for axis in "xyz"),
    _same("warpSize", "32"),
    _same("__syncthreads", "BARRIER"),
    _same("__syncwarp", "WARP-SYNC"),
    _same("__threadfence __threadfence_block", "FENCE"),
    _same("__shfl_sync __shfl", "SHFL", _NO_MASK),
    _same("__shfl_up_sync __shfl_up", "SHFL-UP", _NO_MASK),
    _same("__shfl_down_sync __shfl_down", "SHFL-DOWN", _NO_MASK),
    _same("__shfl_xor_sync __shfl_xor", "SHFL-XOR", _NO_MASK),
    _same("__ballot_sync __ballot", "BALLOT", "it takes no mask"),
    _same("__any_sync __any", "BALLOT 0<>", "it takes no mask, and true is -1"),
    _same("__all_sync __all", "0= BALLOT 0=", "it takes no mask, and true is -1"),
    _same("__match_any_sync", "MATCH-ANY", "it takes no mask"),
    _same("__reduce_add_sync", "WARP-SUM", _WHOLE_WARP),
    _same("__reduce_and_sync", "WARP-AND", _WHOLE_WARP),
    _same("__reduce_or_sync", "WARP-OR", _WHOLE_WARP),
    _same("__reduce_xor_sync", "WARP-XOR", _WHOLE_WARP),
    _same("__reduce_min_sync", "WARP-MIN", _WHOLE_WARP),
    _same("__reduce_max_sync", "WARP-MAX", _WHOLE_WARP),
]

_MEMORY = [
    _same("atomicAdd", "ATOMIC+", _ADDRESS_ON_TOP),
    _same("atomicSub", "SWAP NEGATE SWAP ATOMIC+", _ADDRESS_ON_TOP),
    _same("atomicMin", "ATOMIC-MIN", _ADDRESS_ON_TOP),
    _same("atomicMax", "ATOMIC-MAX", _ADDRESS_ON_TOP),
    _same("atomicExch", "ATOMIC-SWAP", _ADDRESS_ON_TOP),
    _same("atomicCAS", "ATOMIC-CAS", "the address goes on top: `expected new addr ATOMIC-CAS`"),
    _none("atomicInc atomicDec", "add 1 or -1 with `ATOMIC+`, which does not wrap at a limit"),
    _same("atomicAnd", "ATOMIC-AND", _ADDRESS_ON_TOP),
    _same("atomicOr", "ATOMIC-OR", _ADDRESS_ON_TOP),
    _same("atomicXor", "ATOMIC-XOR", _ADDRESS_ON_TOP),
    _same("__ldg", "[]@"),
    _none("__pipeline_memcpy_async", "`source target COPY-ASYNC` copies 16 bytes"),
    _same("__pipeline_commit", "COPY-COMMIT"),
    _same("__pipeline_wait_prior", "COPY-WAIT"),
    _none("mma_sync", "`acc a b TILE-MMA` multiplies two tiles"),
]

_INTEGERS = [
    _same("__popc", "POPCOUNT", "it counts 64 bits, so put `>U32` before it for a negative number"),
    _same("__popcll", "POPCOUNT"),
    _same("__clz", "CLZ", "it counts in 64 bits: for 32, write `>U32 CLZ 32 -`"),
    _same("__clzll", "CLZ"),
    _same("__brev", "BREV", "it reverses 64 bits: for 32, write `BREV 32 RSHIFT`"),
    _same("__brevll", "BREV"),
    _same("__ffs __ffsll", "DUP NEGATE AND CLZ 64 SWAP -"),
    _same("__builtin_ctz __builtin_ctzll", "CTZ"),
    _same("__builtin_bswap32", "BSWAP32"),
    _same("__builtin_bswap64", "BSWAP"),
    _none("__funnelshift_l __funnelshift_r", "to rotate, write `x count ROTL32` or `x count ROTR32`"),
    _same("ullmin", "UMIN"),
    _same("ullmax", "UMAX"),
    _same("__umulhi", "* 32 RSHIFT", "both operands must be zero-extended"),
    _same("__mulhi", "* 32 ARSHIFT"),
    _same("__umul64hi", "UMULHI"),
    _same("__mul64hi", "M* NIP"),
    _same("__dp4a", "DP4A", "it takes the bytes as signed"),
    _same("labs llabs", "ABS"),
]

_FLOATS = [
    _same("sqrtf sqrt", "FSQRT"),
    _same("rsqrtf rsqrt", "FRSQRT"),
    _same("expf exp", "FEXP"),
    _same("exp2f exp2", "FEXP2"),
    _same("logf log", "FLOG"),
    _same("log2f log2", "FLOG2"),
    _same("powf pow", "F**"),
    _same("sinf sin", "FSIN"),
    _same("cosf cos", "FCOS"),
    _same("sincosf sincos", "FSINCOS", "it leaves the sine, and the cosine above it"),
    _same("expm1f expm1", "FEXPM1"),
    _same("log1pf log1p", "FLNP1"),
    _same("tanf tan __tanf", "FTAN"),
    *(_same(f"{name}f {name}", f"F{name.upper()}") for name in ("asin", "acos", "atan", "atan2", "sinh", "cosh")),
    _same("tanhf tanh", "FTANH"),
    _same("erff erf", "FERF"),
    _same("__expf", "FEXP", _FAST),
    _same("__logf", "FLOG", _FAST),
    _same("__log2f", "FLOG2", _FAST),
    _same("__sinf", "FSIN", _FAST),
    _same("__cosf", "FCOS", _FAST),
    _same("__sincosf", "FSINCOS", _FAST),
    _same("__fdividef", "F/", _FAST),
    _same("__powf", "F**"),
    _same("fabsf", "FABS"),
    _same("fmaxf", "FMAXNUM"),
    _same("fminf", "FMINNUM"),
    _same("fmaf __fmaf_rn", "FMA"),
    _same("floorf", "FLOOR"),
    _same("ceilf ceil", "FCEIL"),
    _same("fmodf", "FMOD"),
    _same("hypotf hypot", "FHYPOT"),
    _same("truncf trunc", "FTRUNC"),
    _same("rintf rint nearbyintf nearbyint", "FROUND"),
    _same("roundf round", "FROUND", "a tie goes to the even number, and in C away from zero"),
    _same("isnan", "DUP F<>", "true is -1"),
    _same("isinf", "FABS FINF F=", "true is -1"),
    _same("__saturatef", "0.0 FMAXNUM 1.0 FMIN"),
    _same("INFINITY CUDART_INF_F", "FINF"),
    _same("M_PI CUDART_PI_F", "PI"),
    _same("__int2float_rn __ll2float_rn", "S>F"),
    _same("__float2int_rz __float2ll_rz", "F>S"),
    _same("__float2int_rn __float2ll_rn", "FROUND F>S"),
    _same("__float_as_uint __float_as_int __double_as_longlong", "F>BITS", "an f32's bits are zero-extended"),
    _same("__uint_as_float __int_as_float __longlong_as_double", "BITS>F"),
    _none(
        "__half2float __float2half __bfloat162float __float2bfloat16",
        "`X[]@` and `X[]!` convert to and from the array's element type",
    ),
    _none(
        "log10f log10 erfcf erfc cbrtf cbrt copysignf copysign",
        "no word computes this function: define it from those that `warpforth words` lists",
    ),
]

SPELLINGS = [*_OPERATORS, *_STATEMENTS, *_THREADS, *_MEMORY, *_INTEGERS, *_FLOATS]
BY_KEY = {name.casefold(): spelling for spelling in SPELLINGS for name in spelling.names.split()}
