"""Single LLVM operations, through LLVM's NVPTX back end, against Python's integers and NumPy's floats."""

import itertools
import math
import operator
import re
from fractions import Fraction

import llvmlite.binding as llvm
import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo

from tests.standin.harness import run, start
from tests.standin.samples import assert_same, floats, integers

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]

INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64}
FLOATS = {"half": np.float16, "bfloat": bfloat16, "float": np.float32, "double": np.float64}
DTYPES = INTEGERS | FLOATS
NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}

every_integer = pytest.mark.parametrize("t", INTEGERS)
every_float = pytest.mark.parametrize("t", FLOATS)


@pytest.fixture(params=["sm_75", "sm_90"])
def target(request):
    """sm_75 lacks bf16 and NaN-keeping minima, so LLVM spells them out in other instructions."""
    return request.param


@pytest.fixture(autouse=True)
def quiet_floats():
    with np.errstate(all="ignore"):
        yield


def to_ptx(ir: str, target: str = "sm_90") -> str:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple = "nvptx64-nvidia-cuda"
    features = {"sm_75": "+ptx63", "sm_90": "+ptx80", "sm_100": "+ptx86"}[target]
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu=target, features=features)
    module = llvm.parse_assembly(f'target triple = "{triple}"\n{ir}')
    module.data_layout = str(machine.target_data)
    module.verify()
    return machine.emit_assembly(module)


def evaluate(code: str, result: str, *inputs: np.ndarray, target: str = "sm_90") -> np.ndarray:
    """Runs `code`, which computes %r from %a, %b and %c, on each element. A lone expression will do."""
    parameters = loads = ""
    for name, values in zip("abc", inputs, strict=False):
        t = NAMES[values.dtype]
        parameters += f", ptr %{name}.all"
        loads += f"%{name}.at = getelementptr {t}, ptr %{name}.all, i32 %i\n"
        loads += f"%{name} = load {t}, ptr %{name}.at\n"
    ir = f"""define ptx_kernel void @k(ptr %r.all{parameters}) {{
        %i = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
        {loads}
        {code if code.startswith("%") else "%r = " + code}
        %r.at = getelementptr {result}, ptr %r.all, i32 %i
        store {result} %r, ptr %r.at
        ret void
    }}"""
    out = np.zeros(len(inputs[0]), DTYPES[result])
    run(to_ptx(ir, target), out, *inputs, grid=(len(out),))
    return out


def pairs(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.repeat(values, len(values)), np.tile(values, len(values))


def unsigned(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")


def exactly(function, t: str, *inputs: np.ndarray) -> np.ndarray:
    """Applies `function` in unbounded integers, and wraps the results to `t`."""
    results = map(function, *(values.tolist() for values in inputs))
    return np.array([result % 2**64 for result in results], np.uint64).astype(DTYPES[t])


def nearest(value: Fraction, dtype):
    """Rounds once. NumPy and ml_dtypes take some conversions through a type between, and round twice."""
    info = finfo(dtype)
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    step = Fraction(2) ** (max(exponent, info.minexp) - info.nmant)
    magnitude = round(abs(value) / step) * step
    magnitude = float(magnitude) if magnitude <= float(info.max) else math.inf
    return dtype(-magnitude if value < 0 else magnitude)


@every_integer
def test_integer_arithmetic(t):
    a, b = pairs(integers(DTYPES[t]))
    for name in ("add", "sub", "mul", "and", "or", "xor"):
        expected = exactly(getattr(operator, f"__{name}__"), t, a, b)
        assert_same(evaluate(f"{name} {t} %a, %b", t, a, b), expected, name)
    for name, function in {"smin": min, "smax": max, "umin": min, "umax": max}.items():
        expected = exactly(function, t, *((a, b) if name[0] == "s" else (unsigned(a), unsigned(b))))
        assert_same(evaluate(f"call {t} @llvm.{name}({t} %a, {t} %b)", t, a, b), expected, name)
    assert_same(evaluate(f"call {t} @llvm.abs({t} %a, i1 0)", t, a), exactly(abs, t, a))


@every_integer
def test_division(t):
    def quotient(a, b):
        return int(Fraction(a, b))

    def remainder(a, b):
        return a - b * quotient(a, b)

    a, b = pairs(integers(DTYPES[t]))
    defined = (b != 0) & ((a != np.iinfo(a.dtype).min) | (b != -1))
    a, b = a[defined], b[defined]
    for sign, view in {"s": np.asarray, "u": unsigned}.items():
        for name, function in {f"{sign}div": quotient, f"{sign}rem": remainder}.items():
            assert_same(evaluate(f"{name} {t} %a, %b", t, a, b), exactly(function, t, view(a), view(b)), name)
            for constant in (7, 16):  # these become high multiplications and shifts
                expected = exactly(function, t, view(a), np.full_like(a, constant))
                assert_same(evaluate(f"{name} {t} %a, {constant}", t, a), expected, f"{name} {constant}")


@every_integer
def test_shifts(t):
    width = int(t[1:])
    a, b = pairs(integers(DTYPES[t]))
    count = (np.arange(len(a)) % width).astype(a.dtype)
    assert_same(evaluate(f"shl {t} %a, %b", t, a, count), exactly(operator.lshift, t, a, count))
    assert_same(evaluate(f"ashr {t} %a, %b", t, a, count), exactly(operator.rshift, t, a, count))
    assert_same(evaluate(f"lshr {t} %a, %b", t, a, count), exactly(operator.rshift, t, unsigned(a), count))
    field = f"%s = lshr {t} %a, 3\n%r = and {t} %s, 15"
    assert_same(evaluate(field, t, a), exactly(lambda a: a >> 3 & 15, t, a))
    funnels = {
        "fshl": lambda a, b, n: (a << width | b) << n % width >> width,
        "fshr": lambda a, b, n: (a << width | b) >> n % width,
    }
    count = np.arange(len(a)).astype(a.dtype)
    for name, function in funnels.items():
        actual = evaluate(f"call {t} @llvm.{name}({t} %a, {t} %b, {t} %c)", t, a, b, count)
        assert_same(actual, exactly(function, t, unsigned(a), unsigned(b), count), name)


@pytest.mark.parametrize("t", ["i16", "i32", "i64"])
def test_bit_counts_and_reversals(t):
    width = int(t[1:])
    a = integers(DTYPES[t])
    for call, function in {
        f"ctpop({t} %a)": int.bit_count,
        f"ctlz({t} %a, i1 0)": lambda a: width - a.bit_length(),
        f"cttz({t} %a, i1 0)": lambda a: width - len(f"{a:0{width}b}".rstrip("0")),
        f"bitreverse({t} %a)": lambda a: int(f"{a:0{width}b}"[::-1], 2),
        f"bswap({t} %a)": lambda a: int.from_bytes(a.to_bytes(width // 8), "little"),
    }.items():
        assert_same(evaluate(f"call {t} @llvm.{call}", t, a), exactly(function, t, unsigned(a)), call)


@every_integer
def test_widening(t):
    width = int(t[1:])
    a, b = pairs(integers(DTYPES[t]))
    for extend, view in {"sext": np.asarray, "zext": unsigned}.items():
        wide = f"i{2 * width}"
        code = f"""%x = {extend} {t} %a to {wide}
            %y = {extend} {t} %b to {wide}
            %product = mul {wide} %x, %y
            %middle = lshr {wide} %product, {width // 2}
            %r = trunc {wide} %middle to {t}"""
        expected = exactly(lambda a, b: a * b >> width // 2, t, view(a), view(b))
        assert_same(evaluate(code, t, a, b), expected, extend)
        if t != "i64":
            assert_same(evaluate(f"{extend} {t} %a to i64", "i64", a), view(a).astype(np.int64), extend)


@every_integer
def test_integer_comparisons(t):
    a, b = pairs(integers(DTYPES[t]))
    for name in ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"):
        holds = getattr(operator, name[-2:])(*((unsigned(a), unsigned(b)) if name[0] == "u" else (a, b)))
        code = f"%p = icmp {name} {t} %a, %b\n%r = select i1 %p, {t} %a, {t} -3"
        assert_same(evaluate(code, t, a, b), np.where(holds, a, -3), name)


@every_float
def test_float_comparisons(t):
    a, b = pairs(floats(DTYPES[t]))
    unordered = np.isnan(a) | np.isnan(b)
    cases = {"ord": ~unordered, "uno": unordered}
    for name in ("eq", "ne", "lt", "le", "gt", "ge"):
        holds = getattr(operator, name)(a, b)
        cases |= {f"o{name}": holds & ~unordered, f"u{name}": holds | unordered}
    for name, holds in cases.items():
        code = f"%p = fcmp {name} {t} %a, %b\n%r = sext i1 %p to i32"
        assert_same(evaluate(code, "i32", a, b), -holds.astype(np.int32), name)


@every_float
def test_float_arithmetic(t, target):
    a, b = pairs(floats(DTYPES[t]))
    for name, expected in {"fadd": a + b, "fsub": a - b, "fmul": a * b, "fdiv": a / b}.items():
        assert_same(evaluate(f"{name} {t} %a, %b", t, a, b, target=target), expected, name)
    assert_same(evaluate(f"fneg {t} %a", t, a, target=target), -a)
    actual = evaluate(f"call {t} @llvm.copysign({t} %a, {t} %b)", t, a, b, target=target)
    assert_same(actual, np.copysign(a, b))
    for name in ("sqrt", "fabs", "floor", "ceil", "trunc", "rint"):
        actual = evaluate(f"call {t} @llvm.{name}({t} %a)", t, a, target=target)
        assert_same(actual, getattr(np, name)(a), name)


@every_float
def test_fused_multiply_add_rounds_once(t):
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 300)).astype(DTYPES[t])
    c = np.concatenate([-(a * b)[:150], a[150:] / 1024]).astype(a.dtype)
    exact = ([Fraction(float(x)) for x in row] for row in zip(a, b, c, strict=True))
    expected = np.array([nearest(x * y + z, DTYPES[t]) for x, y, z in exact])
    assert_same(evaluate(f"call {t} @llvm.fma({t} %a, {t} %b, {t} %c)", t, a, b, c), expected)


@every_float
def test_minima_and_maxima(t, target):
    a, b = pairs(floats(DTYPES[t]))
    names = {"minimum": np.minimum, "maximum": np.maximum, "minnum": np.fmin, "maxnum": np.fmax}
    for name, function in names.items():
        # NumPy does not order the two zeros.
        expected = np.where((a == b) & (np.signbit(a) == name.startswith("min")), a, function(a, b))
        expected = np.where((a == b) & (np.signbit(b) == name.startswith("min")), b, expected)
        actual = evaluate(f"call {t} @llvm.{name}({t} %a, {t} %b)", t, a, b, target=target)
        assert_same(actual, expected, name)


@every_float
def test_saturating_conversion_to_integers(t, target):
    a = floats(DTYPES[t])
    for to, sign in itertools.product(INTEGERS, "su"):
        limits = np.iinfo(f"{'i' if sign == 's' else 'u'}{int(to[1:]) // 8}")
        clamped = [0 if math.isnan(x) else int(min(max(x, limits.min), limits.max)) for x in map(float, a)]
        actual = evaluate(f"call {to} @llvm.fpto{sign}i.sat({t} %a)", to, a, target=target)
        assert_same(actual.view(limits.dtype), np.array(clamped, limits.dtype), f"{sign} {to}")


@every_float
def test_conversion_from_integers(t):
    for source, (sign, view) in itertools.product(INTEGERS, {"s": np.asarray, "u": unsigned}.items()):
        a = integers(DTYPES[source])
        expected = np.array([nearest(Fraction(x), DTYPES[t]) for x in view(a).tolist()])
        assert_same(evaluate(f"{sign}itofp {source} %a to {t}", t, a), expected, f"{sign} {source}")


@pytest.mark.parametrize(
    ("narrow", "wide"), [("float", "double"), *itertools.product(["half", "bfloat"], ["float", "double"])]
)
def test_conversion_between_floats(narrow, wide, target):
    small, large = DTYPES[narrow], DTYPES[wide]
    a = floats(small)
    assert_same(evaluate(f"fpext {narrow} %a to {wide}", wide, a, target=target), a.astype(large))

    # Rounding twice goes wrong just beside the ties.
    ties = a.astype(large) / 2 + (unsigned(a) + 1).view(small).astype(large) / 2
    b = np.concatenate([floats(large), ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    expected = [nearest(Fraction(x), small) if x and math.isfinite(x) else small(x) for x in b.tolist()]
    assert_same(evaluate(f"fptrunc {wide} %a to {narrow}", narrow, b, target=target), np.array(expected))


@pytest.mark.parametrize("t", DTYPES)
@pytest.mark.parametrize("count", [2, 4, 8])
def test_vector_loads_and_stores(t, count):
    vector = f"<{count} x {t}>"
    rotated = ", ".join(f"i32 {(i + 1) % count}" for i in range(count))
    ir = f"""define ptx_kernel void @k(ptr addrspace(1) %all) {{
        %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %at = getelementptr {vector}, ptr addrspace(1) %all, i32 %i
        %old = load {vector}, ptr addrspace(1) %at
        %turned = shufflevector {vector} %old, {vector} poison, <{count} x i32> <{rotated}>
        %new = {"sub" if t in INTEGERS else "fsub"} {vector} %turned, %old
        store {vector} %new, ptr addrspace(1) %at
        ret void
    }}"""
    given = np.random.default_rng(0).uniform(-120, 120, (5, count)).astype(DTYPES[t])
    values = given.copy()
    run(to_ptx(ir), values, block=(5,))
    assert_same(values, np.roll(given, -1, axis=1) - given)


def combine_pairs(expression: str, a: np.ndarray, b: np.ndarray, target: str) -> np.ndarray:
    """Evaluates `expression` on two elements at a time. V in it stands for the vector's type."""
    ir = f"""define ptx_kernel void @k(ptr %a.all, ptr %b.all) {{
        %i = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
        %a.at = getelementptr V, ptr %a.all, i32 %i
        %b.at = getelementptr V, ptr %b.all, i32 %i
        %a = load V, ptr %a.at
        %b = load V, ptr %b.at
        %r = {expression}
        store V %r, ptr %a.at
        ret void
    }}""".replace("V", f"<2 x {NAMES[a.dtype]}>")
    out = a.copy()
    run(to_ptx(ir, target), out, b, grid=(len(a) // 2,))
    return out


def test_pairs_of_integers():
    a, b = pairs(integers(np.int16))
    for expression, expected in {
        "add V %a, %b": a + b,
        "call V @llvm.smin(V %a, V %b)": np.minimum(a, b),
        "call V @llvm.umax(V %a, V %b)": np.maximum(unsigned(a), unsigned(b)).view(np.int16),
    }.items():
        assert_same(combine_pairs(expression, a, b, "sm_90"), expected, expression)


def test_pairs_of_floats(isolated):
    assert isolated(check_pairs_of_floats, ARCH=100) == "12\n"


def check_pairs_of_floats():
    start()
    checked = 0
    for dtype in (np.float16, bfloat16, np.float32):
        a, b = np.random.default_rng(0).integers(-15, 15, (2, 64)).astype(dtype)
        for expression, expected in {
            "fadd V %a, %b": a + b,
            "fsub V %a, %b": a - b,
            "fmul V %a, %b": a * b,
            "call V @llvm.fma(V %a, V %b, V %b)": a * b + b,
        }.items():
            assert_same(combine_pairs(expression, a, b, "sm_100"), expected, expression)
            checked += 1
    print(checked)


def test_jump_tables():
    primes = [2, 3, 5, 7, 11, 13, 17, 19]
    code = "%n = add i32 %a, 0\nswitch i32 %n, label %other ["
    code += " ".join(f"i32 {i}, label %case{i}" for i in range(8)) + "]\n"
    for i, prime in enumerate(primes):
        code += f"case{i}: %v{i} = mul i32 %a, {prime}\nbr label %end\n"
    code += "other: br label %end\nend: %r = phi i32 [-1, %other], "
    code += ", ".join(f"[%v{i}, %case{i}]" for i in range(8))
    actual = evaluate(code, "i32", np.arange(-1, 9, dtype=np.int32))
    assert actual.tolist() == [-1, *(i * prime for i, prime in enumerate(primes)), -1]


def test_shared_memory_with_short_pointers_and_line_directives(isolated):
    # LLVM's options are for the whole process.
    ptx = isolated(print_reversal_kernel)
    for pattern in (r"\.loc\s", r"\.file\s", r"st\.shared\.[bu]16\s+\[%r\d", r"cvta\.shared"):
        assert re.search(pattern, ptx), pattern
    values = np.arange(-32, 32, dtype=np.int16)
    run(ptx, values, block=(64,))
    assert values.tolist() == list(range(31, -33, -1))


def print_reversal_kernel():
    llvm.set_option("test", "--nvptx-short-ptr")
    ir = """@tile = internal addrspace(3) global [64 x i16] undef
    define i16 @read(ptr %at) noinline {
        %value = load i16, ptr %at
        ret i16 %value
    }
    define ptx_kernel void @k(ptr %all) !dbg !3 {
        %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x(), !dbg !4
        %at = getelementptr i16, ptr %all, i32 %i
        %own = load i16, ptr %at
        %slot = getelementptr i16, ptr addrspace(3) @tile, i32 %i
        store i16 %own, ptr addrspace(3) %slot, !dbg !DILocation(line: 9, scope: !5, inlinedAt: !4)
        call void @llvm.nvvm.barrier0()
        %j = sub i32 63, %i
        %mirror = getelementptr i16, ptr addrspace(3) @tile, i32 %j
        %generic = addrspacecast ptr addrspace(3) %mirror to ptr
        %other = call i16 @read(ptr %generic), !dbg !4
        store i16 %other, ptr %at
        ret void
    }
    declare void @llvm.nvvm.barrier0()
    !llvm.dbg.cu = !{!0}
    !llvm.module.flags = !{!2}
    !0 = distinct !DICompileUnit(language: DW_LANG_C, file: !1, emissionKind: DebugDirectivesOnly)
    !1 = !DIFile(filename: "caf\\C3\\A9.forth", directory: "some folder")
    !2 = !{i32 2, !"Debug Info Version", i32 3}
    !3 = distinct !DISubprogram(name: "k", file: !1, type: !6, unit: !0, spFlags: DISPFlagDefinition)
    !4 = !DILocation(line: 2, column: 3, scope: !3)
    !5 = distinct !DISubprogram(name: "w", file: !1, type: !6, unit: !0, spFlags: DISPFlagDefinition)
    !6 = !DISubroutineType(types: !{})"""
    print(to_ptx(ir))
