"""Inlining a word."""

import pytest

from tests.ide.editing import HEADER, Open, refusal, write


def here(marked, folder=None, name="k.forth"):
    return Open(marked, folder, name).refactored(" here")


def everywhere(marked, folder=None, name="k.forth"):
    return Open(marked, folder, name).refactored("everywhere")


@pytest.mark.parametrize(
    ("word", "before", "after"),
    [
        ("( n -- n )  DUP *", "3 |f O !", "3 DUP * O !"),
        ("", "3 |f O !", "3 O !"),
        ("{ a b } a b * a +", "2 { n } n 3 |f O !", "2 { n } n 3 * n + O !"),
        ("{ a b } a b * a +", "O @ 3 |f O !", "O @ { a } a 3 * a + O !"),
        ("{ a -- square } a a *", "O @ |f O !", "O @ { a } a a * O !"),
        ("{ a | c } a TO c c c *", "3 |f O !", "{ | c } 3 TO c c c * O !"),
        ("{ a } a 1+ TO a a", "3 |f O !", "3 { a } a 1+ TO a a O !"),
        ("{ a } a a *", "2 { a } O @ |f a + O !", "2 { a } O @ { a2 } a2 a2 * a + O !"),
        ("{ o } o o *", "1 2 + |f O !", "1 2 + { o2 } o2 o2 * O !"),
        ("{ i } i i *", "4 0 DO I 1+ |f I O[]! LOOP", "4 0 DO I 1+ { i2 } i2 i2 * I O[]! LOOP"),
        ("{ n } n n O[]!", "4 0 DO I |f LOOP", "4 0 DO I I O[]! LOOP"),
        ("{ n } 2 0 DO n I O[]! LOOP", "4 0 DO I |f LOOP", "4 0 DO I { n } 2 0 DO n I O[]! LOOP LOOP"),
        ("DUP 0< IF DROP 0 EXIT THEN 2*", "3 |f O !", "3 DUP 0< IF DROP 0 ELSE 2* THEN O !"),
        ("2* EXIT", "3 |f O !", "3 2* O !"),
        ("4 0 DO I IF EXIT THEN LOOP", ": g 1 O ! |f ;", ": g 1 O ! 4 0 DO I IF EXIT THEN LOOP ;"),
        ("{ x } x x *", "3 |f CONSTANT N", "3 3 * CONSTANT N"),
    ],
)
def test_one_call(word, before, after):
    above = f"{HEADER}: f {word} ;\n"
    assert here(f"{above}{before}\n") == f"{above}{after}\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_all_calls_with_the_definition_and_its_comment(line_end):
    word = "\\ Stores.\n: |put ( x i -- )  { x i }\n  x IF\n    x i O[]! \\ here\n  THEN \\ done\n;\n\n"
    before = f"{HEADER}\n{word}: g\n  1 2 put 7 O !\n;\n\n3 4 put\n"
    after = (
        f"{HEADER}\n: g\n  1 IF\n    1 2 O[]! \\ here\n  THEN \\ done\n  7 O !\n;\n\n"
        "3 IF\n  3 4 O[]! \\ here\nTHEN \\ done\n"
    )
    assert everywhere(before.replace("\n", line_end)) == after.replace("\n", line_end)


def test_a_shared_word_is_inlined_in_every_kernel_and_in_hooks():
    kernels = f"{HEADER}\\! hook H f 1+\n1 f H O !\n\\! kernel own\n\\! param O i64[1]\n: f 3 * ;\n1 f O !\n"
    kernels += "\\! kernel last\n\\! param O i64[1]\n2 |f O !\n"
    after = kernels.replace("H f", "H DUP +").replace("1 f H", "1 DUP\n+ H").replace("|f", "DUP\n+")
    assert everywhere(f": f\n  DUP\n  +\n;\n\n{kernels}") == after


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (": f 4 0 DO I IF EXIT THEN LOOP ;\n|f 1 O !", "`EXIT` on line 3 of `f` would leave the caller too"),
        (": one 1 ; : f one ;\n2 { one } |f one + O !", "`one` on line 4 would mean something else"),
        (": f DUP ; : DUP 7 ;\n1 |f 2DROP", "`DUP` on line 4 would mean something else"),
        ("\\! hook H 1+\n1 |H O !", "`H` is a hook"),
        (": f oops ;\n|f", "`f` has an error"),
        ("\\! hook H |f\n: f 1+ \\ why\n;", "a hook cannot hold"),
    ],
)
def test_refusals(code, reason):
    assert reason in refusal(here, f"{HEADER}{code}\n")


def test_a_word_of_a_library_needs_only_names_that_the_caller_sees(tmp_path):
    write(tmp_path / "lib.forth", "\\! private STEP i64\n3 CONSTANT SIZE\n: open SIZE * ;\n: private STEP @ * ;\n")
    header = f'{HEADER}\\! include "lib.forth"\n'
    assert here(f"{header}1 |open O !\n", tmp_path) == f"{header}1 SIZE * O !\n"
    assert "`STEP` on line 4 would have no meaning" in refusal(here, f"{header}1 |private O !\n", tmp_path)
    assert "would mean something else" in refusal(here, f"{header}\\! const STEP 2\n1 |private O !\n", tmp_path)


def test_a_word_that_another_file_calls_is_not_removed(tmp_path):
    library = ": |twice 2* ;\n: four 2 twice ;\n"
    kernel = write(tmp_path / "k.forth", f'{HEADER}\\! include "lib.forth"\nfour O !\n')
    assert everywhere(library, tmp_path, "lib.forth") == ": four 2 2* ;\n"
    write(kernel, kernel.read_text().replace("four", "2 twice"))
    assert "`twice` on line 4 of `k.forth`" in refusal(everywhere, library, tmp_path, "lib.forth")
