"""A large kernel is compiled with less effort, and gives the same results. One past the limits is refused."""

import numpy as np
import pytest

import warpforth as wf
from tests.kernels.test_random_programs import contents, reference
from tests.oracle.generator import generate
from tests.support import compile_leniently, directives
from warpforth import limits
from warpforth.backends.cpu.analysis import effort as cpu_effort
from warpforth.backends.cpu.emit import warp_function
from warpforth.backends.nvptx import optimisation_levels, toolkit
from warpforth.frontend.program.checker import analyse
from warpforth.ir import opcodes
from warpforth.ir.analysis.cost import optimising_cost
from warpforth.ir.analysis.uniformity import Uniformity
from warpforth.ir.nodes import Loop, is_op, walk
from warpforth.ir.passes.unroll import unroll
from warpforth.lowering import lower

HEAD = directives("kernel k", "param O i64[32]", "param N i64", "block 32")
STORE = " TID-X O[]!"
LESS_EFFORT = {
    "unoptimised": [(cpu_effort, "MAX_COST_TO_OPTIMISE"), (optimisation_levels, "MAX_COST")],
    "too much code": [(cpu_effort, "MAX_SIZE_TO_OPTIMISE"), (optimisation_levels, "_MAX_STRENGTH_REDUCTION_COST")],
    "cut": [(warp_function, "_MAX_VISIBLE_MASK_CHANGES"), (warp_function, "_LARGEST_SCHEDULED_RUN")],
}


def lines(template, count):
    return "".join(template.format(n=n, next=n + 1) + "\n" for n in range(count))


@pytest.fixture(params=LESS_EFFORT)
def less_effort(request, monkeypatch):
    monkeypatch.setattr("warpforth.backends.llvm.text._SHORT_BLOCK", 7)
    for module, name in LESS_EFFORT[request.param]:
        monkeypatch.setattr(module, name, 0)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("seed", range(130, 133))
def test_random_programs_agree_with_the_reference(less_effort, device, seed):
    program = generate(seed)
    compile_leniently(program.source, fma=False).launch(program.args, device=device)
    assert contents(program.args) == reference(seed)


@pytest.mark.parametrize("less_effort", ["unoptimised"], indirect=True)
def test_unoptimised_maths_moves_atomics_and_tiles(less_effort, device):
    head = ["kernel k", "precision f32", "include tiles", "param X f32[32,4]", "param Y f32[16,16]", "param M f16[1]"]
    source = directives(*head, "private P f32[4]", "shared S f16[16,24]", "block 32 fixed") + (
        "LANE 0 X[] P 4 []MOVE  0 P[]@ FEXP 0 P[]!  1 P[]@ FSIN 1 P[]!  2 P[]@ 1 SHFL-XOR 2 P[]!\n"
        "3 P[]@ M ATOMIC-MAX DROP  P LANE 0 X[] 4 []MOVE\n"
        "384 LANE +DO 2.0 S I []+ []! 32 +LOOP BARRIER  TILE-ZERO S 24 TILE-A@ S 24 TILE-B@ TILE-MMA Y 16 TILE!"
    )
    given = np.arange(128, dtype=np.float32).reshape(32, 4) / 16
    x, y, most = given.copy(), np.zeros((16, 16), np.float32), np.zeros(1, np.float16)
    wf.compile(source)(x, y, most, device=device)
    expected = [np.exp(given[:, 0]), np.sin(given[:, 1]), given[np.arange(32) ^ 1, 2], given[:, 3]]
    assert toolkit.assemble(wf.compile(source).ptx(), "sm_80").cubin
    np.testing.assert_allclose(x.T, expected, rtol=1e-5)
    assert (y.tolist(), most.tolist()) == ([[64] * 16] * 16, [127 / 16])


@pytest.mark.parametrize("less_effort", ["unoptimised"], indirect=True)
def test_unoptimised_code_still_finds_faults_and_races(less_effort):
    kernel = wf.compile(HEAD + "TID-X DUP 2/ O[]!  1 O TID-X N + CELLS + !")
    findings = kernel(np.zeros(32, np.int64), 3, sanitize=True).findings
    assert {each.code for each in findings} == {"data-race", "out-of-bounds"}
    with pytest.raises(wf.KernelFault) as caught:
        kernel(np.zeros(32, np.int64), 3)
    assert (caught.value.thread, caught.value.index) == ((29, 0, 0), 32)


@pytest.mark.parametrize(
    ("code", "effort"),
    [
        ("N " + "N + 3 XOR " * 20, (1, 2, True)),
        ("N O []2@ + +", (3, 3, False)),
        ("N " + lines("N + {n} MAX 9999 MIN", 200), (1, 0, True)),
        ("N " + "DUP N AND IF 3 * 1+ THEN " * 1500, (0, 0, False)),
        ("N " + "N 0 DO 1+ " * 50 + "LOOP " * 50, (0, 0, False)),
    ],
    ids=["small", "wide", "chain", "branches", "nest"],
)
def test_the_effort_for_a_gpu(code, effort):
    assert optimisation_levels.choose(lower(analyse(HEAD + code + STORE)).body) == effort


def test_what_the_copies_of_a_loop_share_is_counted_once():
    invariant = "N " + "DUP 3 RSHIFT XOR " * 50
    body = lower(analyse(HEAD + f"8 0 UNROLL DO  {invariant} I O[]!  LOOP")).body
    assert not any(isinstance(node, Loop) for node in walk(unroll(body, max_nodes=200, max_cost=20_000)))


def test_unrolling_stops_short_of_what_cannot_be_optimised():
    body = lower(analyse(HEAD + "N 0 UNROLL DO " * 6 + "I TID-X I + 31 AND O[]! " + "LOOP " * 6)).body
    assert optimising_cost(body) * 2 < optimising_cost(unroll(body, limits.UNROLLING, 20_000)) <= 20_000


def test_short_loops_are_unrolled_if_that_brings_the_cost_within_the_limit():
    body = lower(analyse(HEAD + "N " + "8 0 UNROLL DO I 7 = IF 3 XOR THEN LOOP " * 30 + STORE)).body
    assert optimising_cost(body) > 6000
    assert not any(isinstance(node, Loop) for node in walk(unroll(body, limits.UNROLLING, 6000)))


def tenfold(body, levels):
    return f": w0 {body} ;\n" + "".join(f": w{n + 1} {f'w{n} ' * 10};\n" for n in range(levels))


@pytest.mark.parametrize(
    ("code", "word"),
    [
        (tenfold("O O 32 []MOVE", 3) + "w2 w3", "w3"),
        ("O O 32 []MOVE\n" * 800, "[]MOVE"),
        (tenfold("N .", 4) + "w4 w4", "w4"),
        (lines("N {{ v{n} }}", 400) + "N 0 DO " + lines("I TO v{n} N IF LEAVE THEN", 400) + "LOOP", "LEAVE"),
    ],
    ids=["called moves", "moves", "printing", "carried values"],
)
def test_the_checker_counts_what_words_expand_to(code, word):
    (error,) = (each for each in wf.check(HEAD + code) if each.severity == "error")
    line = (HEAD + code).split("\n")[error.line - 1]
    assert (error.code, line[error.column - 1 : error.end_column - 1]) == ("limit-exceeded", word)
    assert "past 100,000 operations" in error.message


def test_hooks_and_libraries_count_towards_the_limits(tmp_path):
    (tmp_path / "base.forth").write_text(tenfold("1+ 3 *", 4))
    (tmp_path / "middle.forth").write_text('\\! include "base.forth"\n: twice w4 w4 ;')
    head = HEAD + directives('include "middle.forth"', "hook first later later", "hook second twice")
    for code, errors in (("N first", []), ("N first second", ["limit-exceeded"])):
        (tmp_path / "k.forth").write_text(f"{head}: later second ;\n{code}{STORE}")
        analysis = analyse((tmp_path / "k.forth").read_text(), str(tmp_path / "k.forth"))
        assert [each.code for each in analysis.diagnostics if each.severity == "error"] == errors


@pytest.mark.parametrize(
    ("limit", "compile"),
    [
        ("warpforth.limits.NODES", lambda kernel: None),
        ("warpforth.limits.CODE_SIZE", lambda kernel: kernel.ptx()),
        ("warpforth.limits.CODE_SIZE", lambda kernel: kernel.llvm()),
        ("warpforth.limits.CODE_SIZE", lambda kernel: kernel(np.zeros(32, np.int64), 1, sanitize=True)),
    ],
    ids=["lowering", "ptx", "llvm", "cpu"],
)
def test_a_later_stage_refuses_at_the_word_that_passes_its_limit(monkeypatch, limit, compile):
    monkeypatch.setattr(limit, 300)
    with pytest.raises(wf.CompileError) as caught:
        compile(wf.compile(f"{HEAD}{tenfold('N *', 3)}N w3{STORE}"))
    (error,) = caught.value.diagnostics
    assert (error.code, error.line, error.related[-1].line) == ("limit-exceeded", 5, 9)


def test_addresses_that_may_be_in_many_arrays_have_a_budget():
    choice = lines("\\! param A{n} i64[1]", 300) + "A0 " + lines("N {n} = IF DROP A{n} THEN", 300)
    with pytest.raises(wf.CompileError, match="may be in many arrays"):
        wf.compile(f"{HEAD}{choice}{tenfold('N +', 4)}w4 @{STORE}")


def test_the_sanitizer_takes_a_long_chain_of_calls():
    chain = ": w0 TID-X 0 O[]! ;\n" + lines(": w{next} w{n} ;", 3000)
    findings = wf.compile(f"{HEAD}{chain}w3000")(np.zeros(32, np.int64), 1, sanitize=True).findings
    assert [(each.code, each.line) for each in findings] == [("data-race", 5)]
    assert [each.line for each in findings[0].diagnostic.related] == [*range(2999, 3007), 5]


class Counting(Uniformity):
    visits = 0

    def of_register(self, register):
        self.visits += 1
        return 1

    def of_effect(self, op):
        return 0


@pytest.mark.parametrize("step", ["v{next} TO v{n}", "v{next} IF 1 TO v{n} THEN"], ids=["data", "control"])
def test_a_dependence_that_takes_many_iterations_does_not_take_as_many_passes(step):
    loop = f"{lines('0 {{ v{n} }}', 101)} N 0 DO {lines(step, 100)} TID-X TO v100 LOOP  v0 0 O[]!"
    body, uniformity = lower(analyse(HEAD + loop)).body, Counting()
    uniformity.analyse(body)
    (store,) = (node for node in walk(body) if is_op(node, opcodes.STORE))
    assert uniformity.varies[store.args[0]]
    assert uniformity.visits <= 12
    if "IF" not in step:  # and is exact
        assert not uniformity.varies[next(node for node in walk(body) if isinstance(node, Loop)).params[-1]]


@pytest.mark.parametrize(("arch", "kib"), [("sm_75", 64), ("sm_80", 163), ("sm_89", 99), ("sm_120", 99)])
def test_ptx_is_refused_for_an_architecture_with_too_little_shared_memory(arch, kib):
    def ptx(size):
        return wf.compile(HEAD + directives(f"shared S u8[{size}]") + "N S[]@" + STORE).ptx(arch)

    assert f".target {arch}" in ptx(kib * 1024)
    with pytest.raises(wf.ArgumentError, match=f"{arch} has {kib * 1024:,} for a block: it fits .*sm_90"):
        ptx(kib * 1024 + 1)
