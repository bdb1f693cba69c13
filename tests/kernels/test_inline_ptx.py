"""Definitions that give PTX for a GPU, and Forth for every other device."""

import numpy as np
import pytest

import warpforth as wf
from tests.support import MAX, MIN, assert_same, directives, flaws, instructions, shaped_header
from warpforth.backends.nvptx import inline_ptx, toolkit

HEADER = directives("kernel k", "param X i64[32]", "block 32")
ONES = ": ones ( x:u32 -- n:u32 )\n  \\! ptx {}\n  POPCOUNT ;\n"
USE = "TID-X X[]@ ones TID-X X[]!"


def defining(effect, text, forth):
    return f": w ( {effect} )\n" + directives(*(f"ptx {line}" for line in text.split("\n"))) + f"{forth} ;\n"


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("name", ["i16", "u16", "i32", "u32", "i64"])
def test_both_paths_wrap_an_integer_alike(launch, name):
    x = np.random.default_rng(0).integers(MIN, MAX, 32)
    args, bits = {"X": x, "OUT": np.zeros((2, 32), np.int64)}, name[1:]
    text = f"mul.lo.s{bits} %r1, %X, 3;\nshr.{'s' if name[0] == 'i' else 'u'}{bits} %x, %x, 1;"
    word = defining(f"x:{name} -- r1:{name} x:{name}", text, "DUP 3 * SWAP 2/")
    launch(shaped_header(args) + word + "TID-X X[]@ w  1 TID-X OUT[]!  0 TID-X OUT[]!", args, block=32)
    narrow = x.astype(f"{name[0]}{int(bits) // 8}")
    assert_same(args["OUT"], [narrow * 3, narrow >> 1])


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize("name", ["f16", "f32", "f64"])
def test_floats_and_flags(launch, name, precision):
    x = np.arange(32) / 4 - 3
    args = {"X": x, "OUT": np.zeros(32), "FLAGS": np.zeros(32, np.int64)}
    text = f"setp.gt.{name} %more, %a, %b;\n@%doubles add.{name} %a, %a, %a;"
    effect = f"a:{name} b:{name} doubles:bool -- a:{name} more:bool"
    word = defining(effect, text, "{ a b doubles }  a doubles IF a F+ THEN  a b F>")
    code = "TID-X X[]@ 0 TID-X 2 AND w  TID-X FLAGS[]!  TID-X OUT[]!"
    launch(shaped_header(args, f"precision {precision}") + word + code, args, block=32)
    assert_same(args["OUT"], np.where(np.arange(32) & 2, 2 * x, x))
    assert_same(args["FLAGS"], np.where(x > 0, -1, 0))


@pytest.mark.parametrize(("space", "array"), [("global", "G"), ("shared", "S")])
def test_accesses_do_not_pass_text_that_writes(launch, space, array):
    args = {"G": np.zeros(32, np.int32), "OUT": np.zeros(32, np.int32)}
    word = defining(f"n:i32 at:{space} --", f"red.{space}.add.s32 [%at], %n;", "ATOMIC+ DROP")
    code = f"TID-X {array}[] {{ at }}  5 at []!  TID-X at w  at []@ TID-X OUT[]!  0 at []!"
    launch(shaped_header(args, "shared S i32[32]") + word + code, args, block=32)
    assert_same(args["OUT"], np.arange(32) + 5)


def test_nothing_is_assumed_of_an_output_from_the_forth(run, device):
    words = defining("n:i64 -- n:i64 m:i64", "mov.b64 %m, -5000000000; add.s64 %n, %n, 1;", "1")
    expected = [7, 1, 0] if device == "cpu" else [8, -5_000_000_000, -1]
    assert run(words + "7 w DUP 0<", 3) == expected


def test_text_stays_text_and_has_its_own_scope(run):
    text = """.reg .pred %p<2>; .reg .b32 %r1, low, high; // " ), "=r"() ; $0 ${0:x} \\0A é } (
        mov.b32 %r1, 0;  mov.b64 {low, high}, %n;  /* { ; : */
        $again: .pragma "nounroll";  \\ a comment of Forth's }
        { add.s32 %r1, %r1, low; }  sub.s32 low, low, 1;  setp.gt.s32 %p1, low, 0;  @%p1 bra $again;
        mov.b32 %sum, %r1;"""
    word = defining("n:i64 -- sum:i32", text, "DUP 1 = IF EXIT THEN  DUP 1+ * 2/")
    assert run(word + "4 w CONSTANT ten  ZERO 1+ w  ZERO 4 + w w  ten", 3) == [1, 55, 10]


@pytest.mark.parametrize(("arch", "has_it"), [("sm_75", False), ("sm_80", True), ("sm_90", True)])
def test_an_older_gpu_runs_the_forth(arch, has_it):
    ptx = wf.compile(HEADER + ONES.format("sm_80 redux.sync.add.u32 %n, %x, -1;") + USE).ptx(arch)
    assert ("redux.sync.add.u32" in instructions(ptx)) == has_it
    assert not flaws(ptx, arch)


def test_text_may_ask_for_a_later_version():
    text = ".reg .pred %p; elect.sync %n|%p, -1;"
    assert ".version 8.0" in wf.compile(HEADER + ONES.format(f"sm_90 8.0 {text}") + USE).ptx("sm_90")
    with pytest.raises(wf.CompileError, match=r"as `\\! ptx sm_90 8\.0` does"):
        wf.compile(HEADER + ONES.format(f"sm_90 {text}") + USE).ptx("sm_90")


@pytest.mark.parametrize(
    ("source", "code", "marked"),
    [
        (ONES.format("popc.b32 %n, %y;"), "bad-ptx", "%y"),
        (ONES.format("popc.b32 %0, %1;"), "bad-ptx", "%0"),
        (ONES.format("popc.b32 %x, %x; // %n"), "bad-ptx", "n:u32"),
        (ONES.format("popc.b32 %n, %x"), "bad-ptx", "x"),
        (ONES.format("popc.b32 %n, %x; } .entry e() {"), "bad-ptx", "}"),
        (ONES.format("{ popc.b32 %n, %x;"), "bad-ptx", "{"),
        (ONES.format("popc.b32 %n, %x; /*"), "bad-ptx", "/*"),
        (ONES.format('popc.b32 %n, %x; ";'), "bad-ptx", '";'),
        (ONES.format("popc.b32 %n, é%x;"), "bad-ptx", "é"),
        (ONES.format("popc.b32 %n, %x; exit;"), "bad-ptx", "exit"),
        (ONES.format(".reg .b32 %n;"), "bad-ptx", "%n"),
        (ONES.format("sm_90a popc.b32 %n, %x;"), "bad-ptx", "sm_90a"),
        (ONES.format("sm_90 7.9 popc.b32 %n, %x;"), "bad-ptx", "7.9"),
        (ONES.format("sm_80"), "bad-ptx", "\\! ptx sm_80"),
        (defining("x -- y:u32", "mov.b32 %y, %x;", ""), "bad-ptx", "x"),
        (defining("x:global -- y:global", "mov.b64 %y, %x;", ""), "bad-ptx", "y:global"),
        (defining("x:u32 -- x:u64", "mov.b64 %x, 0;", ""), "bad-ptx", "x:u64"),
        (defining("x:u32 X:u32 --", "trap;", "2DROP"), "bad-ptx", "X:u32"),
        (": w\n\\! ptx trap;\n;", "bad-ptx", "\\! ptx trap;"),
        (": w ( -- ) 1 DROP\n\\! ptx trap;\n;", "bad-ptx", "\\! ptx trap;"),
        ("\\! ptx trap;\n", "bad-ptx", "\\! ptx trap;"),
        (defining("-- y:u32", "mov.b32 %y, 0;", "1 2"), "effect-mismatch", "( -- y:u32 )"),
        (defining("-- y:f32", "mov.b32 %y, 0;", "1"), "type-mismatch", "y:f32"),
        (ONES.format("popc.b32 %n, %x;") + "1.5 ones", "type-mismatch", "ones"),
        (
            "\\! private P i32\n" + defining("p:global --", "prefetch.global.L2 [%p];", "DROP") + "P w",
            "address-space",
            "w",
        ),
    ],
)
def test_a_mistake_is_marked(source, code, marked):
    with pytest.raises(wf.CompileError) as caught:
        wf.compile(HEADER + source)
    (error,) = [each for each in caught.value.diagnostics if each.severity == "error"]
    line = (HEADER + source).split("\n")[error.line - 1]
    assert (error.code, line[error.column - 1 : error.end_column - 1]) == (code, marked)


def test_a_refusal_is_shown_at_its_line_in_a_library(tmp_path):
    text = "mov.b32 %n, 0;\n  \\ a comment\n    \\! ptx popc.b99 %n, %x;"
    (tmp_path / "bits.forth").write_text(ONES.format(text))
    (tmp_path / "main.forth").write_text(HEADER + '\\! include "bits.forth"\n' + USE)
    kernel = wf.load(tmp_path / "main.forth")
    with pytest.raises(wf.CompileError, match="ptxas refuses this for sm_80") as caught:
        kernel.ptx("sm_80")
    (error,) = caught.value.diagnostics
    assert (error.code, error.line, error.inner[0].line, error.inner[0].column) == ("bad-ptx", 5, 4, 12)


@pytest.mark.standin
def test_without_ptxas_the_drivers_refusal_has_the_place(monkeypatch):
    monkeypatch.setattr(toolkit, "find", lambda name: None)
    monkeypatch.setattr(inline_ptx, "_refusal", inline_ptx._refusal.__wrapped__)
    kernel = wf.compile(HEADER + ONES.format("popcorn.b32 %n, %x;") + USE)
    with pytest.raises(wf.DeviceError, match=r"popcorn.* // source:5"):
        kernel.launch([np.zeros(32, np.int64)], device="cuda")


@pytest.mark.filterwarnings("ignore::warpforth.KernelWarning")
@pytest.mark.parametrize(
    ("code", "codes"), [("LANE w IF WARP-SYNC THEN", []), ("LANE IF 1 w DROP THEN", ["divergent-barrier"])]
)
def test_the_forth_tells_who_must_reach_it(code, codes):
    word = defining("p:bool -- lanes:u32", "vote.sync.ballot.b32 %lanes, %p, -1;", "BALLOT")
    assert [each.code for each in wf.compile(HEADER + word + code).diagnostics if each.severity != "hint"] == codes
