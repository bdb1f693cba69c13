"""The REPL, as lines that are entered and the answers to them."""

import re
import shutil
from pathlib import Path

import pytest

from tests.kernels.test_standard_forth import PROGRAMS, value_of
from tests.oracle import gforth
from warpforth.debugger.phrases import reports
from warpforth.frontend.program.includes import Search
from warpforth.interactive.repl import descriptions
from warpforth.interactive.repl.session import Session
from warpforth.runtime import cache

ROOT = Path(__file__).parents[2]


def answer(session, line):
    """What a line prints and then the stack, or the code of its error."""
    reply = session.enter(line)
    if reply.error:
        return f"{''.join(reply.printed)}{re.match(r'error.([a-z-]+)', str(reply.error))[1]}"
    return "..." if reply.is_unfinished else f"{''.join(reply.printed)}{session.stack_text}".strip()


def converse(text, session=None):
    """Each line is entered, and must give what follows its `=>`. One without that must have no error."""
    session = session or Session()
    for entry in text.strip().splitlines():
        line, arrow, expected = entry.partition("=>")
        if arrow:
            assert answer(session, line.strip()) == expected.strip(), line
        else:
            assert session.enter(line.strip()).error is None, line
    return session


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(**texts):
        for name, text in texts.items():
            (tmp_path / f"{name}.forth").write_text(text)

    return write


def test_the_stack_lasts_from_line_to_line():
    converse("""
        1 2.5e 3            => <3> 1 2.5 3
        2                   => <4> 1 2.5 3 2
        PICK +              => <3> 1 2.5 4
        S>F F* .S F.        => <2> 1 10. 10. <1> 1
        DEPTH 7 >R .S R>    => <2> 1 1 <3> 1 1 7
        CLEARSTACK -1 U.    => 18446744073709551615
    """)


def test_earlier_words_keep_the_old_meaning():
    converse("""
        : step 1+ ;  : twice step step ;  5 CONSTANT n  VARIABLE v  : old n v +! v @ ;
        : step step 10 * ;  6 CONSTANT n  VARIABLE v
        0 twice . 0 step . old . old . n . v ?           => 2 10 5 10 6 0
        : DUP 9 ;  : words 8 ;  1 DUP words              => <3> 1 9 8
    """)


def test_open_structures_continue():
    converse("""
        : sum ( n --           => ...
          n ) 0 SWAP 0 DO      => ...
          I + LOOP ;  4 sum    => <1> 6
        IF                     => ...
          1 ELSE 2 THEN        => <1> 1
        : a 1                  => ...
        : b 2 ;                => bad-definition
        THEN                   => bad-control-flow
        CHAR if                => <2> 1 105
    """)


def test_data_lasts():
    converse("""
        VARIABLE x  3 VALUE v  FVARIABLE f  0.5e FVALUE w
        4 x !  1 +TO v  2.5e f F!  w 3e F* TO w
        x @ . v . f F@ F. w F.                   => 4 4 2.5 1.5
        CREATE t  x @ ,  v 1+ ,
        : t@ CELLS t + @ ;  : add, 0 DO I , LOOP ;
        2 add,  65 C,  HERE t - .                => 33
        9 t 3 CELLS + !  66 t 32 + C!
        4 0 DO I t@ . LOOP  t 32 + 1 TYPE        => 4 5 0 9 B
        1 2 { a b }  7 TO a
        a b - .                                  => 5
    """)


def test_an_address_keeps_its_array():
    converse("""
        CREATE t 1 , 2 ,  VARIABLE p  t CELL+    => <1> t+8
        DUP p !  CONSTANT second
        p @ .  p @ @ .  second @ .               => t+8 2 2
        p @ CELL+ @                              => out-of-bounds
        S" héllo"
        TYPE 33 EMIT 3 SPACES 7 3 .R ." ."       => héllo!     7.
        t ,                                      => bad-definition
    """)


def test_a_line_with_an_error_changes_nothing():
    converse("""
        VARIABLE x  CREATE t 1 , 2 ,  : w 1 ;  10 20
        DROP 5 x !  3 ,  : w 2 ;  : new ;  8 LANES  nothing      => unknown-word
        7 t !  6 x !  .S  5 .  t x @ CELLS + @                   => <2> 10 20 5 out-of-bounds
        3 0 DO  I .  I x !  9 t !  1 2 I - / DROP  LOOP          => 0 1 2 division-by-zero
        x @ t @  HERE t -  w LANE                                => <7> 10 20 0 1 16 1 0
        new                                                      => unknown-word
    """)


@pytest.mark.parametrize(
    ("line", "code", "marked"),
    [
        ("1  2 +  SWAP", "stack-underflow", "SWAP"),
        (": w 1.5e 1+ ;", "type-mismatch", "1+"),
        (": w ( a -- ) DUP ;", "effect-mismatch", "( a -- )"),
        ("  VARIABLE x  1 x @ MOD", "division-by-zero", "MOD"),
        (": w ASSERT ;  0 w", "assertion", "ASSERT"),
        ("CONSTANT c", "stack-underflow", "CONSTANT"),
        ("VARIABLE", "bad-definition", "VARIABLE"),
        ("VARIABLE 12", "bad-definition", "12"),
        ("1 FVALUE f", "type-mismatch", "FVALUE"),
        ("1 ,", "bad-definition", ","),
        ("CREATE t -1 ALLOT", "bad-definition", "ALLOT"),
        ("CREATE t 1 60 LSHIFT ALLOT", "bad-definition", "ALLOT"),
        ("33 LANES", "type-mismatch", "LANES"),
        ("2 LANES LANE CONSTANT c", "bad-definition", "CONSTANT"),
        ("SEE nothing", "unknown-word", "nothing"),
        ("SEE 12", "unknown-word", "12"),
        ("1 IF SEE DUP THEN", "bad-control-flow", "SEE"),
        ("1 EXIT", "bad-control-flow", "EXIT"),
        ("1 >R", "unbalanced-return-stack", ">R"),
        ("INCLUDE nothing.forth", "bad-header", "nothing.forth"),
        ("\\! param X f32[4]", "bad-header", "\\! param X f32[4]"),
        ("1 \\! const N 2 oops", "bad-header", "\\! const N 2 oops"),
        (": w0 1+ ; " + " ".join(f": w{n + 1} w{n} w{n} ;" for n in range(40)) + " 0 w40", "limit-exceeded", "w40"),
    ],
    ids=lambda each: each[:24],
)
def test_errors_are_at_the_lines_own_columns(line, code, marked):
    session = converse("\\ a first line\n\\ and a second")
    error = session.enter(line).error
    found = error.diagnostic if hasattr(error, "diagnostic") else error.diagnostics[0]
    assert (found.code, found.file, found.line) == (code, "<line 3>", 1)
    assert line[found.column - 1 : found.end_column - 1] == marked


def test_a_fault_in_an_earlier_word_shows_both_lines():
    report = str(converse(": inverse 100 SWAP / ;").enter("1 . 0 inverse").error)
    assert re.search(r"--> <line 2>:1:7.*::: <line 1>:1:20", report, re.DOTALL)


def test_a_fault_names_its_lane_if_there_are_several():
    faults = [Session(lanes=lanes).enter(f"1 LANE {lanes - 1} - /").error for lanes in (1, 4)]
    assert [fault.diagnostic.label for fault in faults] == ["", "in lane 3"]


def test_a_newcomer_is_shown_the_way():
    session = converse(".( if  all is well) 1   => if  all is well<1> 1")
    assert re.search(r"^SEE .*^BYE ", answer(session, "help"), re.DOTALL | re.MULTILINE)
    assert all("`BYE`" in str(session.enter(word).error) for word in ("quit", "exit"))


def test_a_definitions_warnings_are_given():
    reply = Session().enter(": w 1 { a } 2 { a } a ;")
    assert (reply.error, [each.code for each in reply.warnings]) == (None, ["unread-local"])


def test_endless_output_is_cut_short(monkeypatch):
    monkeypatch.setattr(reports, "LOGGED_CELLS", 7)
    reply = Session(timeout=0.05).enter("0 BEGIN DUP . 1+ AGAIN")
    assert ("".join(reply.printed), reply.error.code) == ("0 1 2 \n... and more, which was dropped\n", "timeout")


def test_each_lane_has_its_own_stack_and_data():
    converse("""
        VARIABLE x  CREATE t 0 , 0 , 0 C,  7  32 LANES
        LANE x !  LANE 2* t CELL+ !  LANE t 16 + C!  LANE 16 < IF x ELSE t THEN
        @ .                                               => [0..15 0*16] <1> 7
        x @ 1 SHFL-DOWN  t CELL+ @ t 16 + C@ -            => <3> 7 [1..31 31] [0..31]
        WARP-SUM .  4 LANES                               => 496 <2> 7 [1..4]
        S>F 2e F/ .S                                      => <2> 7 [0.5 1. 1.5 2.] <2> 7 [0.5 1. 1.5 2.]
        6 LANES  x @                                      => <3> 7 [0.5 1. 1.5 2. 0.5 0.5] [0..3 0 0]
        1 LANES                                           => <3> 7 0.5 0
    """)


def test_lanes_that_print_apart_get_a_line_each():
    printed = answer(Session(lanes=8), 'LANE 2 < IF LANE . ELSE LANE 5 < IF ." middle" THEN THEN')
    assert printed == "lane 0: 0 \nlane 1: 1 \nlanes 2..4: middle"


def test_declared_arrays_and_records():
    converse("""
        \\! const N 2
        \\! record POINT id i32 at f32[N]
        \\! shared S POINT[N]
        \\! private P u8[3]
        1 S[] POINT.at 1 []+  5 2 P[]!       => <1> S+20(.at)
        2.5e OVER []!
        []@ F.  2 P[]@ .                     => 2.5 5
    """)


def test_tiles_last_in_arrays():
    converse("""
        \\! precision f32
        \\! shared S f16[16,16]
        \\! private SUMS f32.acc[1]
        32 LANES  256 LANE DO  0.5e S I []+ []!  32 +LOOP
        TILE-ZERO  S 16 TILE-A@  S 16 TILE-B@  TILE-MMA  0 SUMS[]!
        0 SUMS[]@                  => tile-mismatch
        0 SUMS[]@ S 16 TILE!
        LANE 2/ 3 S[]@             => <1> 4.
    """)


def test_the_precision_may_change():
    converse("""
        : third 1e 3e F/ ;  VARIABLE x  5 x !  1 WARP-SUM DROP  third F.   => 0.333333333333333
        \\! precision f32
        third F.  third F>BITS H.  x ?  2e WARP-SUM F.                     => 0.3333333 0x3eaaaaab 5 2.
        \\! precision f16                                                  => bad-header
    """)


def test_see_and_words():
    session = converse(": twice  2 * ;  3 CONSTANT n  2.5e FVALUE f")
    assert answer(session, "SEE TWICE SEE n") == ": twice  2 * ;  \\ ( n -- n )\n3 CONSTANT n"
    assert answer(session, "SEE swap").startswith("SWAP ( x1 x2 -- x2 x1 )")
    assert answer(session, "SEE warp-sum").startswith(": WARP-SUM { x -- sum }")
    assert {"twice", "n", "f", "DUP", "SEE"} < set(answer(session, "WORDS").split())


def test_see_shows_data_as_it_was_declared(tmp_path):
    (tmp_path / "counts.forth").write_text("VARIABLE included\n")
    declarations = ["VARIABLE x", "FVARIABLE f", "2VARIABLE pair", "CREATE cell0  8 ALLOT", "VARIABLE long  16 ALLOT"]
    session = converse(f"CREATE x\nINCLUDE {tmp_path / 'counts.forth'}\n{' '.join(declarations)}  5 x !")
    for declaration in (*declarations, "VARIABLE included"):
        assert answer(session, f"SEE {declaration.split()[1]}") == declaration


def test_completion_gives_effects():
    dictionary = converse(": warp-twice ( a -- b ) 2* ;  3 CONSTANT warps").dictionary
    found = dict(descriptions.candidates(dictionary, "Warp"))
    assert list(found)[:2] == ["warps", "warp-twice"]
    assert (found["warps"], found["WARP-ID"], found["WARP-SUM"]) == ("( -- 3 )", "( -- n )", "( x -- sum )")


def test_a_library_may_be_edited_and_included_again(files):
    files(
        base="\\! const N 2\nVARIABLE calls\n: scaled 1 calls +! N * ;", top='\\! include "base.forth"\n: top scaled ;'
    )
    session = converse("""
        INCLUDE top.forth  INCLUDE base.forth  : old top ;
        5 old . 5 scaled . calls ? N .     => 10 10 2 2
    """)
    files(base="\\! const N 3\n: scaled N * 0 ;")
    converse(
        """
        INCLUDE "top.forth"
        5 old . 5 top                      => 10 <2> 15 0
        \\! include "base.forth" N=7
        CLEARSTACK 5 scaled 5 top          => <4> 35 0 15 0
        """,
        session,
    )


def test_a_librarys_hook_may_be_replaced(files):
    files(apply="\\! hook STEP 1+\n: twice STEP STEP ;")
    converse("""
        \\! include "apply.forth" STEP="10 *"
        1 twice .                  => 100
    """)


def test_a_kernels_words_are_included_and_it_is_not_run(files):
    kernel = "\\! kernel k\n\\! precision f32\n\\! include warp\n\\! param X i64[1]\n\\! hook H half\n"
    files(a=f": base 1 ;\n{kernel}: half 2/ ;\n: w base H 1e 3e F/ ;\n: store 0 X[]! ;\n0 ASSERT")
    files(b="\\! kernel k\n: w 2 ;", wrong="\\! kernel k\n: w nothing ;")
    session = converse("""
        INCLUDE a.forth  : first w ;  INCLUDE b.forth
        first w                    => <3> 0 0.333333333333333 2
        store                      => bad-header
        INCLUDE wrong.forth        => unknown-word
    """)
    assert re.search(r"a\.forth:9:11", str(session.enter("store").error))


def test_a_plain_file_is_run_as_if_typed(files, tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "hello.fs").write_text(': hello ." hi" CR ;\nhello INCLUDE beside.fs')
    (tmp_path / "far" / "beside.fs").write_text("1 2")
    files(loop="INCLUDE loop.forth", wrong=": w ;\n\n  nothing")
    session = Session(search=Search.through(["far"]))
    assert answer(session, "INCLUDE hello.fs +") == "hi\n<1> 3"
    assert answer(session, "INCLUDE loop.forth") == "bad-header"
    assert "wrong.forth:3:3" in str(session.enter("INCLUDE wrong.forth").error)


def test_nothing_goes_to_the_compile_cache(monkeypatch):
    session = converse("1e FSIN")  # the thread pool's code may
    monkeypatch.delattr(cache, "store")
    converse("FCOS 1e F<  3 0 DO I . LOOP    => 0 1 2 <1> -1", session)


def test_the_manuals_sessions():
    blocks = re.findall(r"```text\n(> .*?)```", (ROOT / "docs/repl.md").read_text(), re.DOTALL)
    assert len(blocks) == 2
    for block in blocks:
        session = Session()
        for line, shown in re.findall(r"^(?:.*lanes)?[>|] (.*)\n((?:(?![>|] |\d+ lanes> ).*\n)*)", block, re.MULTILINE):
            reply = session.enter(line)
            given = "" if reply.is_unfinished else f"{''.join(reply.printed)} ok {session.stack_text}".rstrip() + "\n"
            assert (reply.error, given) == (None, shown)


@pytest.mark.skipif(not shutil.which("gforth"), reason="needs gforth")
@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("name", PROGRAMS)
def test_standard_programs_print_what_gforth_does_when_typed_line_by_line(name, tmp_path):
    session = Session()
    replies = [session.enter(line) for line in PROGRAMS[name].splitlines()]
    assert [reply.error for reply in replies if reply.error] == []
    printed = "".join(text for reply in replies for text in reply.printed)
    (lines,) = gforth.printed_by([PROGRAMS[name]], tmp_path)
    wanted = [value_of(word) for line in lines for word in line.split()]
    close = [pytest.approx(each, rel=1e-13) if isinstance(each, float) else each for each in wanted]
    assert list(map(value_of, printed.split())) == close
