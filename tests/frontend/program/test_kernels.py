"""Several kernels in a file: what they share, what they do not, and what is said about each mistake."""

import functools

import pytest

import warpforth as wf
from tests.frontend import carets
from tests.frontend.support import reader
from warpforth import limits
from warpforth.frontend.program.checker import analyse, check_file

check = functools.partial(carets.check, header="")

SOURCE = r"""\! const SCALE 3
\! type T i32
: scaled ( n -- n )  SCALE * ;
\! kernel first
\! param X T[SCALE]
: own 1 ;
own scaled 0 X[]!
\! kernel second-one
\! const STEP 2
\! param X T[4]
STEP scaled 0 X[]!
\! kernel third
7 scaled DROP
"""


def test_what_stands_above_the_first_kernel_is_shared():
    check(r"""
        \! include block
        \! const WIDTH 4
        \! type T f32
        \! precision T
        WIDTH 2 * CONSTANT TWICE
        : total ( f -- f )  BLOCK-SUM TWICE S>F F* ;
        \! kernel a
        \! const MORE WIDTH 1+
        \! param X T[MORE]
        \! block WIDTH
        0 X[]@ total WARP-SUM TWICE WIDTH - X[]!
        \! kernel b
        \! param X T[WIDTH]
        \! hook STEP total
        0 X[]@ STEP  TWICE X[]!
        \                  ^^^^ out-of-bounds
    """)


def test_each_kernel_has_its_own_names():
    check(r"""
        \! kernel a
        \! const WIDTH 4
        \! param X i64[4]
        : f 1 ;
        : g 1 ;
        \! kernel b
        \! param N f64
        : f 2.0 ;
        f N F+ DROP  g WIDTH X[]!
        \            ^ unknown-word: it belongs to the kernel `a`: declare it here too, or share it
        \              ^^^^^ unknown-word: it belongs to the kernel `a`
        \                    ^^^^ unknown-word: it belongs to the kernel `a`
    """)


def test_a_shared_word_sees_nothing_of_a_kernel():
    check(r"""
        : load  N X[]@ ;
        \       ^ unknown-word: it belongs to the kernel `a`: shared code sees only what is above the first kernel
        \         ^^^^ unknown-word: pass it on the stack
        : sum  BLOCK-SUM ;
        \      ^^^^^^^^^ unknown-word: add `\! include block`
        \! kernel a
        \! include block
        \! param X i64[4]
        \! param N i64
        load sum DROP
    """)


def test_a_kernels_names_do_not_change_a_shared_word():
    check(r"""
        : one 1 ;
        : outermost  0  2 0 DO 2 0 DO 2 0 DO  K + one +  LOOP LOOP LOOP ;
        \! kernel a
        \! param K f64
        : one 1.0 ;
        outermost 1+ DROP  K one F+ DROP
    """)


def test_a_shared_name_is_not_declared_again():
    check(r"""
        \! const N 4
        \! kernel a
          \! param N i64
        \ ^^^^^^^^^^^^^^ bad-header: `N` is declared twice
        \! kernel b
        N DROP
    """)


def test_a_typo_is_compared_with_shared_names_that_the_kernel_never_uses():
    words = "".join(f": word{n} ;\n" for n in range(20))
    (found,) = wf.check(f"{words}: normalise ;\n\\! kernel a\nnormalize")
    assert found.help == "did you mean `normalise`?"


def test_shared_words_and_constants_take_each_kernels_precision():
    file = check_file(
        "\\! precision f32\n\\! const TENTH 1.0 10.0 F/\n\\! kernel a\n\\! kernel b\n\\! precision f64\n\\! kernel c"
    )
    values = [each.header.constants["tenth"].value for each in file.kernels]
    assert values == [0.10000000149011612, 0.1, 0.10000000149011612]
    assert [each.shared.header.precision.is_single for each in file.kernels] == [True, False, True]
    assert file.kernels[0].shared is file.kernels[2].shared


@pytest.mark.parametrize(
    ("mistake", "code"),
    [
        (": f 1.0 2 + ;", "type-mismatch"),
        (": f nonsense ;", "unknown-word"),
        (": f 1", "bad-definition"),
        (": f TID-X IF BARRIER THEN 1 ;", "divergent-barrier"),
        ("\\! const f 1 0 /", "bad-header"),
        ('\\! include "no such file.forth"', "bad-header"),
        ("\\! param f i64", "bad-header"),
        ("\\! hook f 1", "bad-header"),
    ],
)
def test_one_mistake_in_the_shared_part_is_one_diagnostic(mistake, code):
    kernels = (f"\\! kernel k{n}\n\\! precision {('f32', 'f64')[n % 2]}\nf DROP\n" for n in range(5))
    assert [(each.code, each.line) for each in wf.check(f"{mistake}\n{''.join(kernels)}")] == [(code, 1)]


def test_code_above_the_first_kernel():
    check(r"""
        : f ;
          f TID-X DROP
        \ ^ bad-header: this code is above the first kernel, so nothing runs it
        \! kernel a
        \! kernel b
    """)


@pytest.mark.parametrize("line", ["param X i64[4]", "shared X i64[4]", "block 4", "assert 1"])
def test_a_kernels_directive_above_the_first_kernel(line):
    check(rf"""
          \! {line}
        \ {"^" * (len(line) + 3)} bad-header: `{line.split()[0]}` belongs to one kernel
        \! kernel a
        \! param X i64[4]
        0 X[]@ DROP
        \! kernel b
    """)


def test_repeated_names():
    check(r"""
        \! kernel a
        \! kernel b
          \! kernel A
        \ ^^^^^^^^^^^ bad-header: names ignore case
          \! kernel b
        \ ^^^^^^^^^^^ bad-header: two kernels are named `b`
    """)


def test_what_is_left_open_ends_at_the_next_kernel():
    check(r"""
        \! kernel a
          : f 1
        \ ^ bad-definition: `f` has no `;`
        \! kernel b
        1 IF
        \ ^^ bad-control-flow: this `IF` has no `THEN`
        \! kernel c
        : f 2 ;  f DROP
    """)


def test_an_unclosed_comment_does_not_hide_a_kernel_in_silence():
    check(r"""
        \! kernel a
          ( no end
        \ ^ bad-control-flow: runs to the end of the file
        \! kernel b
    """)
    check(r"""
        \! kernel a
          ( no end
        \ ^ bad-control-flow: runs into the next kernel
        \! kernel b
        ( another comment ) 1 DROP
    """)


def test_a_kernel_may_be_commented_out():
    file = check_file("\\! kernel a\n(\n\\! kernel b\n1 DROP\n)\n\\ \\! kernel c\n")
    assert (file.names.written, file.diagnostics) == (["a"], [])


@pytest.mark.parametrize("misspelt", range(3))
def test_a_misspelt_kernel_line_is_the_only_error(misspelt):
    keywords = ["kernal" if n == misspelt else "kernel" for n in range(3)]
    kernels = (f"\\! {each} k{n}\n\\! param X i64[4]\n: f 1 ;\nf g X[]!\n" for n, each in enumerate(keywords))
    (found,) = wf.check(": g 0 ;\n" + "".join(kernels))
    assert (found.line, found.help) == (2 + 4 * misspelt, "did you mean `kernel`?")


def test_a_file_of_kernels_cannot_be_included():
    file = check_file('\\! include "kernels"\n\\! kernel a\n1 scaled\n\\! kernel b', read=reader({"kernels": SOURCE}))
    assert [(each.line, each.message) for each in file.diagnostics] == [(1, "`kernels` is a kernel")]


def test_the_limit_on_kernels():
    text = "".join(f"\\! kernel k{n}\n" for n in range(limits.KERNELS))
    assert (limits.KERNELS, analyse(text, kernel="k4095").diagnostics) == (4096, [])
    for kernel in (None, "k0"):
        (found,) = wf.check(text + "\\! kernel more", kernel=kernel)
        assert (found.code, found.message) == ("limit-exceeded", "the file has more than 4,096 kernels")


@pytest.mark.parametrize("budget", ["STACK_CELLS", "FILE_STEPS"])
def test_the_kernels_share_a_budget_and_none_past_it_passes_for_checked(budget, monkeypatch):
    monkeypatch.setattr(limits, budget, 60)
    body = "\\! const A 1 2 + 3 *\n1 2 + CONSTANT B\n: f 1 2 3 TID-X IF + + ELSE * * THEN ;\nf B + A + DROP\n"
    text = "".join(f"\\! kernel k{n}\n{body}" for n in range(20))
    file = check_file(text)
    (found,) = file.diagnostics
    first = (found.line - 1) // 5
    assert (found.code, first > 0) == ("limit-exceeded", True)
    assert [each.has_errors for each in file.kernels] == [n >= first for n in range(20)]
    assert not analyse(text, kernel="k19").has_errors


@pytest.mark.parametrize("wanted", ["second-one", "SECOND-ONE", "second_one"])
def test_a_kernel_is_chosen_by_name(wanted):
    assert analyse(SOURCE, kernel=wanted).header.name == check_file(SOURCE).kernel(wanted).header.name == "second-one"


@pytest.mark.parametrize(
    ("text", "wanted", "message"),
    [
        (SOURCE, None, "k.forth has 3 kernels, so name one: `first`, `second-one`, `third`"),
        (SOURCE, "fourth", "k.forth has no kernel named `fourth`: it has `first`, `second-one`, `third`"),
        (": f ;", "f", "k.forth has no kernel named `f`: it has none"),
        ("\\! kernel a-b_c\n\\! kernel a_b-c", "a_b_c", "in k.forth, `a_b_c` may mean any of `a-b_c`, `a_b-c`"),
        (
            "".join(f"\\! kernel k{n}\n" for n in range(30)) + "\\! kernel last",
            "lost",
            "has `last`, `k0`.* and 11 more",
        ),
    ],
)
def test_a_missing_or_ambiguous_name_lists_the_choices(text, wanted, message):
    with pytest.raises(wf.ArgumentError, match=f"{message}$"):
        analyse(text, "k.forth", kernel=wanted)


def test_a_define_goes_to_the_kernels_that_have_it():
    file = check_file(SOURCE, defines={"scale": "5", "STEP": "4"})
    assert [sorted(each.defines) for each in file.kernels] == [["scale"], ["STEP", "scale"], ["scale"]]
    assert file.kernels[0].header.params[0].shape == (5,)
    with pytest.raises(wf.ArgumentError, match=r"the file has no .* `STEPS`: it has .*`STEP`"):
        wf.check(SOURCE, defines={"STEPS": 4})
    with pytest.raises(wf.ArgumentError, match=r"the kernel `first` has no .* `STEP`: that belongs to another"):
        wf.check(SOURCE, defines={"STEP": 4}, kernel="first")


@pytest.mark.parametrize(
    ("old", "new", "checked_again"),
    [
        ("STEP scaled", "STEP 1+\n\n scaled", ["second-one"]),
        ("\\! const STEP 2", "\\! const STEP 3", ["second-one"]),
        ("\\! kernel third", "\\! kernel new\n1 DROP\n\\! kernel third", ["new"]),
        ("SCALE * ;", "S>F ;", ["first", "second-one", "third"]),
    ],
)
def test_an_edit_checks_only_the_kernels_that_it_touches(old, new, checked_again):
    before, text = check_file(SOURCE), SOURCE.replace(old, new)
    after, kept = check_file(text, previous=before), [each.main for each in before.kernels]
    assert [each.header.name for each in after.kernels if each.main not in kept] == checked_again
    assert after.diagnostics == check_file(text).diagnostics


def test_a_kernel_keeps_only_the_shared_names_that_it_uses():
    words = "".join(f": word{n} ;\n" for n in range(100))
    kernel = analyse(
        f"{words}\\! kernel a\n\\! hook H word2\nword1 H\n\\! kernel b", defines={"H": "word3"}, kernel="a"
    )
    assert (sorted(kernel.entries.scope), kernel.diagnostics) == (["h", "word1", "word2", "word3"], [])
    assert kernel.sees("word4")
