"""Libraries, and the files that include them."""

import re
from pathlib import Path

import numpy as np
import pytest

import warpforth as wf
from tests.support import ROOT, directives

HEAD = directives("kernel k", "param X f64[1]")


@pytest.fixture
def files(tmp_path):
    """Writes each file, with `.forth` added to its name."""

    def write(texts):
        for name, text in texts.items():
            path = tmp_path / f"{name}.forth"
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "main.forth"

    return write


def includes(*names):
    return directives(*(f'include "{name}.forth"' for name in names))


def result(path):
    kernel, x = wf.load(path), np.zeros(1)
    assert kernel.diagnostics == []
    kernel(x)
    return x[0]


def problems(path):
    return wf.check(path.read_bytes(), filename=str(path))


def test_paths_are_relative_to_the_including_file(files):
    texts = {"main": HEAD + includes("my lib/a") + "a b F+ X F!", "my lib/a": includes("b", "../c") + ": a b c F* ;"}
    assert result(files(texts | {"my lib/b": ": b 3.0 ;", "b": ": b 0.0 ;", "c": "5.0 CONSTANT c"})) == 18


@pytest.mark.parametrize("name", ["a -- b", "a \\ b", "( a )", "a  b", "é"])
def test_a_path_may_hold_what_would_start_a_comment(files, name):
    main = HEAD + directives(f'include "{name}.forth" -- "why"') + "a X F!"
    assert result(files({"main": main, name: ": a 2.0 ;"})) == 2


def test_a_source_with_no_file_is_in_the_current_folder(files, monkeypatch):
    monkeypatch.chdir(files({"a": ": a 2.0 ;"}).parent)
    assert wf.check(HEAD + includes("a") + "a X F!") == []


def test_a_diamond_shares_one_copy(files):
    texts = {
        "base": directives("private TOTAL f64") + ": add TOTAL +! ; : total@ TOTAL F@ ;",
        "a": includes("base") + ": a 1.0 add ;",
        "sub/b": includes("../sub/../base") + ": b 2.0 add ;",
        "main": HEAD + includes("a", "sub/b", "a", "./base") + "a b a total@ X F!",
    }
    assert result(files(texts)) == 4


def test_arrays_of_one_name_stay_apart(files):
    library = directives("shared S f64") + ": {0}! S SF! ; : {0}@ S SF@ ;"
    main = (
        HEAD
        + directives("shared S f64")
        + includes("a", "sub/a")
        + "1.0 a! 20.0 b! 300.0 S SF!  a@ b@ S SF@ F+ F+ X F!"
    )
    assert result(files({"a": library.format("a"), "sub/a": library.format("b"), "main": main})) == 321


@pytest.mark.parametrize(
    ("lines", "code", "expected"),
    [
        (includes("a", "b"), "f", 2),
        (includes("b", "a"), "f", 1),
        (includes("a", "b"), "uses-f", 1),
        (includes("a"), ": f 7.0 ; f uses-f F+", 8),
        (includes("a"), ": f f 10.0 F* ; f", 10),
        (includes("a") + directives("const f 5.0"), "f uses-f F+", 6),
        (includes("a") + directives("include activations"), "-4.0 RELU", 9),
        (includes("a"), "-4.0 FABS", 3),
        (includes("a"), "SIZE S>F", 6),
        (directives("include activations"), ": FMAX 0.0 ; -4.0 RELU", 0),
    ],
)
def test_who_hides_whom(files, lines, code, expected):
    a = directives("const OWN 6") + "OWN CONSTANT SIZE : f 1.0 ; : uses-f f ; : RELU DROP 9.0 ; : FABS DROP 3.0 ;"
    assert result(files({"a": a, "b": ": f 2.0 ;", "main": f"{HEAD}{lines}{code} X F!"})) == expected


def test_a_library_takes_the_kernels_precision(files):
    main = HEAD + directives("precision f32") + includes("a") + "a X F!"
    library = directives("const THIRD 1.0 3.0 F/") + ": a THIRD ;"
    assert result(files({"a": library, "main": main})) == float(np.float32(1 / 3))


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_encodings(files, encoding, end):
    texts = {"a": includes("b") + "\\ é\n: é b ;\n", "b": ": b 2.0 ;", "main": HEAD + includes("a") + "é X F!"}
    assert result(files({name: text.replace("\n", end).encode(encoding) for name, text in texts.items()})) == 2


@pytest.mark.parametrize(
    ("texts", "code", "reason"),
    [
        ({}, "bad-header", "cannot read"),
        ({"a.forth/b": ""}, "bad-header", "not a regular file"),
        ({"a": includes("gone")}, "bad-header", "a.forth:1:1: cannot read"),
        ({"a": includes("a") + ": f ;"}, "bad-header", "includes itself"),
        ({"a": includes("b"), "b": includes("a") + ": f ;"}, "bad-header", "includes itself"),
        ({"a": includes("main")}, "bad-header", ""),
        ({"a": HEAD + ": f ;"}, "bad-header", "is a kernel"),
        ({"a": ": f ; 1 DROP"}, "bad-header", "a.forth:1:7"),
        ({"a": directives("param Y f64[1]") + ": f ;"}, "bad-header", "a.forth:1:1"),
        ({"a": "\n: f X DROP ;"}, "unknown-word", "a.forth:2:5"),
        ({"a": ": f nope ; : g nope ;"}, "unknown-word", "all 2"),
        ({"a": ": f ( -- ) 1 ;"}, "effect-mismatch", "a.forth:1:5"),
        ({"a": ": f"}, "bad-definition", "no `;`"),
        ({"a": ": f 1.0 1+ DROP ;"}, "type-mismatch", "a.forth:1:9"),
        ({"a": includes("b"), "b": ": f THEN ;"}, "bad-control-flow", "b.forth:1:5"),
        ({"a": includes("0")} | {str(n): includes(n + 1) for n in range(40)}, "limit-exceeded", "32 deep"),
    ],
)
def test_one_problem_marked_at_the_include(files, texts, code, reason):
    found = problems(files(texts | {"main": HEAD + includes("a") + "f"}))
    assert [(each.code, each.line) for each in found] == [(code, 3)]
    assert reason in str(found[0])


def test_one_mistake_in_a_diamond_gives_one_diagnostic(files):
    texts = {
        "a": includes("base"),
        "b": includes("base"),
        "base": ": f nope ;",
        "main": HEAD + includes("a", "b", "base"),
    }
    assert [(each.code, each.line) for each in problems(files(texts))] == [("unknown-word", 3)]


def test_a_librarys_arrays_are_its_own(files):
    main = files({"a": directives("shared S f64[4]"), "main": HEAD + includes("a") + "S DROP"})
    assert [(each.code, each.line) for each in problems(main)] == [("unknown-word", 4)]


@pytest.mark.parametrize(("space", "size"), [("shared", 200_000), ("private", 40_000)])
def test_a_librarys_arrays_count_toward_the_limit_if_they_are_used(files, space, size):
    texts = {"a": directives(f"{space} S u8[{size}]") + ": f 1 S C! ;"}
    main = HEAD + includes("a") + directives(f"{space} OWN u8[{size}]") + "1 OWN C! "
    assert problems(files(texts | {"main": main})) == []
    assert [each.code for each in problems(files({"main": main + "f"}))] == ["limit-exceeded"]


def test_a_fault_in_a_library_marks_the_call(files):
    main = files({"a": "\n\n\n\n\n\n: f 8 + F@ ;", "main": HEAD + includes("a") + "X f DROP"})
    with pytest.raises(wf.KernelFault) as caught:
        wf.load(main)(np.zeros(1))
    assert (caught.value.code, caught.value.line, caught.value.column) == ("out-of-bounds", 4, 3)
    trace = [(Path(each.file).name, each.line, each.column, each.word) for each in caught.value.trace]
    assert trace == [("a.forth", 7, 9, "F@"), ("main.forth", 4, 3, "f")]
    assert re.search(
        r"::: .*a.forth:7:9\n  \|\n7 \| : f 8 \+ F@ ;\n  \|         \^\^ it happens here", str(caught.value)
    )


def test_a_standard_word_says_what_to_include():
    (found,) = wf.check(HEAD + "1.0 BLOCK-SUM BLOCK-MAX X F!")
    assert (found.code, found.column) == ("unknown-word", 5)
    assert "\\! include block" in found.help


@pytest.mark.parametrize("path", sorted((ROOT / "warpforth/stdlib").glob("*.forth")), ids=lambda path: path.stem)
def test_a_library_can_be_checked_but_not_compiled(path):
    assert problems(path) == []
    with pytest.raises(wf.CompileError, match="library"):
        wf.load(path)
