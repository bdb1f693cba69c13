"""The `role`, `pipe` and `panel` directives: what they declare, and one clear error for each mistake."""

import pytest

import warpforth as wf
from tests.frontend.carets import marked
from tests.frontend.support import Checker, reader
from tests.support import directives
from warpforth.frontend.program.checker import analyse

KERNEL = directives("kernel k", "precision f32", "const C 64", "type T f16", "param N i32", "param X f16[N,N]")
ROLES = KERNEL + directives("role L 1", "role W 2")
PIPE = ROLES + directives("pipe P 2 L W")
SENDS = "L IF P RESERVE { stage } 0 0 stage A X[]LOAD stage SEND ELSE P RECEIVE RELEASE THEN"


def only_error(text):
    (found,) = wf.check(text)
    return found


def test_what_they_declare():
    lines = "pipe P DEEP w l", "panel A T[C,C 2*] paired", "role L 1", "role W C 32 / turns", "pipe Q 1 L L"
    analysis = analyse(KERNEL + directives(*lines, "panel B TF32[16,16]", "const DEEP 3"))
    header = analysis.header
    assert not header.problems
    assert [(each.threads, each.takes_turns) for each in header.roles] == [(range(128), False), (range(128, 384), True)]
    assert header.only_block == (384, 1, 1)
    assert [(each.stages, str(each.sender), str(each.receiver)) for each in header.pipes] == [
        (3, "W", "L"),
        (1, "L", "L"),
    ]
    panels = [[(str(p.dtype), p.rows, p.columns, p.is_paired) for p in each.panels] for each in header.pipes]
    assert panels == [[("f16", 64, 128, True)], [("tf32", 16, 16, False)]]


@pytest.mark.parametrize(("default", "defines"), [("tf32", {}), ("f32", {"F": "tf32"})])
def test_a_type_may_stand_for_tf32(default, defines):
    text = PIPE + directives(f"type F {default}", "type G F", "panel A G[16,16]")
    header = Checker("k.forth", defines).check(text).header
    assert not header.problems
    assert str(header.pipes[0].panels[0].dtype) == "tf32"


@pytest.mark.parametrize(
    ("above", "line", "reason"),
    [
        (KERNEL, "role", "needs a name"),
        (KERNEL, "role A", "needs a number of warpgroups"),
        (KERNEL, "role A turns", "needs a number of warpgroups"),
        (KERNEL, "role A 0", "1 to 8 warpgroups, not 0"),
        (KERNEL, "role A 9", "1 to 8 warpgroups, not 9"),
        (KERNEL, "role A 1.5", "takes an integer"),
        (KERNEL, "role A 1 2", "leaves 2 values"),
        (KERNEL, "role A N", "`N` has no value when compiling"),
        (KERNEL, "role A A", "`A` is a role"),
        (KERNEL, "role A 1 turn", "did you mean `turns`"),
        (KERNEL, "role A 1 turns turns", "written twice"),
        (KERNEL, "role N 1", "declared twice"),
        (KERNEL, "param A tf32[4]", "only a panel can be `tf32`"),
        (KERNEL + directives("type F tf32"), "param A F[4]", "only a panel can be `tf32`"),
        (KERNEL + directives("type F tf32"), "param A F", "only a panel can be `tf32`"),
        (ROLES, "role A 6", "to 9 warpgroups"),
        (ROLES, "block 384", "the roles make up the block"),
        (ROLES, "grid L", "`L` has no value before the launch"),
        (ROLES, "assert W", "`W` has no value before the launch"),
        (ROLES, "const A L", "`L` is a role"),
        (ROLES, "param A f32[L]", "`L` is a role"),
        (ROLES, "pipe P", "a number of stages"),
        (ROLES, "pipe P 2 L", "the roles that send and receive"),
        (ROLES, "pipe P L W 2", "pipe NAME STAGES FROM TO"),
        (ROLES, "pipe P 2 L W W", "pipe NAME STAGES FROM TO"),
        (ROLES, "pipe P 0 L W", "1 to 16 stages, not 0"),
        (ROLES, "pipe P 17 L W", "1 to 16 stages, not 17"),
        (ROLES, "pipe P C 32 / L W", "give this expression a `const`"),
        (ROLES, "pipe P N L W", "`N` has no value when compiling"),
        (ROLES, "pipe P 2 L WW", "did you mean `W`"),
        (ROLES, "pipe P 2 L NOBODY", "role NAME GROUPS"),
        (ROLES, "pipe P 2 L N", "`N` is a `param`, not a role"),
        (ROLES, "pipe P 2 L P", "`P` is a `pipe`, not a role"),
        (ROLES, "panel A f16[64,64]", "the `pipe` above it"),
        (PIPE, "panel A", "needs a type"),
        (PIPE, "panel A f16", "two dimensions"),
        (PIPE, "panel A f16[64]", "two dimensions"),
        (PIPE, "panel A f16[64,", "not a type"),
        (PIPE, "panel A f16[*64,64]", "two dimensions"),
        (PIPE, "panel A f16[64,60]", "multiples of 16, not 60"),
        (PIPE, "panel A f16[0,64]", "multiples of 16, not 0"),
        (PIPE, "panel A i8[64,16]", "multiples of 32, not 16"),
        (PIPE, "panel A f64[64,64]", "cannot hold f64"),
        (PIPE, "panel A tf23[64,64]", "f32 tf32"),
        (PIPE, "panel A float16[64,64]", "did you mean `f16`"),
        (PIPE, "panel A f16[N,64]", "`N` has no value when compiling"),
        (PIPE, "panel A f16[CC,64]", "did you mean `C`"),
        (PIPE, "panel A f16[C*2,64]", "write an expression in Forth"),
        (PIPE, "panel A f16[P,64]", "`P` is a pipe"),
        (PIPE, "panel A f16[64,64] pair", "did you mean `paired`"),
        (PIPE, "panel f16[64,64] A", "the name comes before the type"),
        # Two stages of 131,072 bytes, 16 bytes of barriers for each, and 1,024 to align them.
        (PIPE, "panel A f16[256,256]", "to 263,200 bytes"),
        (PIPE + directives("shared S f32[50000]"), "panel A f16[128,128]", "to 266,592 bytes"),
        (ROLES + directives("shared S f32[58100]"), "pipe P 2 L W", "to 233,456 bytes"),
        (directives("kernel k"), "role A 1", "add `\\! precision f32`"),
        (directives("kernel k", "precision f64"), "role A 1", "this gives f64"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_wrong_line_gets_one_error(above, line, reason):
    found = only_error(above + directives(line))
    assert found.line == above.count("\n") + 1
    assert reason in str(found)


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("role L 1", "role L 0"),
        ("role L 1", "roll L 1"),
        ("role W 2", "role W"),
        ("precision f32", "precision f16"),
        ("pipe P 2 L W", "pipe P 2 L"),
        ("pipe P 2 L W", "pip P 2 L W"),
        ("panel A f16[64,64]", "panel A f16[64,60]"),
        ("panel A f16[64,64]", "panel A f16[64,"),
        ("panel A f16[64,64]", "panel f16[64,64] A"),
        ("panel A f16[64,64]", "panel A f16[512,512]"),
    ],
)
def test_the_lines_and_the_code_that_use_a_wrong_line_get_no_error(right, wrong):
    header = PIPE + directives("panel A f16[64,64]")
    assert marked(SENDS, header) == []
    assert [text for _, text in marked(SENDS, header.replace(right, wrong))] == [f"\\! {wrong}"]


def test_a_half_typed_line_gets_at_most_one_error():
    above = KERNEL
    for line in directives("role L C 64 / turns", "pipe P 2 L L", "panel A tf32[C,C 2*] paired").splitlines():
        for length in range(len("\\!"), len(line)):
            assert [each.line for each in wf.check(above + line[:length])] in ([], [above.count("\n") + 1])
        above += line + "\n"
    assert wf.check(above) == []


def test_they_belong_to_one_kernel():
    found = only_error(directives("precision f32", "role L 1", "kernel k", "pipe P 2 L L", "panel A f16[64,64]"))
    assert (found.line, found.message) == (2, "`role` belongs to one kernel, and this is above the first")


def test_a_library_cannot_have_them():
    checker = Checker(read=reader({"lib.forth": directives("role L 1")}))
    (problem,) = checker.check(directives("kernel k", "precision f32", 'include "lib.forth"')).problems
    assert "no `kernel` line" in problem.message


@pytest.mark.parametrize("header", [KERNEL.replace("X", "Y"), ROLES + directives("shared Y f16[64,64]")])
def test_an_array_without_windows_says_which_arrays_have_them(header):
    assert "two or more dimensions, in a kernel with roles" in only_error(header + "y[]Load").help


def test_a_role_guards_an_index_that_only_its_own_threads_keep_in_bounds():
    header, store = ROLES + directives("param Y i64[256]"), "1 TID-X 128 - Y[]!"
    assert marked(store, header) == [("out-of-bounds", "Y[]!")]
    assert marked(f"W IF {store} THEN", header) == []
    assert marked("W IF 1 256 Y[]! THEN", header) == [("out-of-bounds", "Y[]!")]
