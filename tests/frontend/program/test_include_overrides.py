"""An `include` that overrides its library's constants, types and hooks, and a header that uses those constants."""

import random

import numpy as np
import pytest

import warpforth as wf
from tests.frontend.support import Checker
from tests.support import directives
from warpforth.frontend.program.checker import check_file
from warpforth.frontend.project.project import Project
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide.completion import complete
from warpforth.ide.navigation import declaration_at
from warpforth.ide.parts import Parts
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth.ide.rename import rename

LIBRARIES = {
    "radix": directives("const BITS 4", "const BUCKETS 1 BITS LSHIFT", "const MAX 7", "type T u8", "private CELL0 T")
    + directives("hook KEY ( n -- n ) 1+")
    + "BUCKETS 1- CONSTANT MASK\n: digit KEY MASK AND ;\n: narrowed CELL0 []! CELL0 []@ ;\n",
    "plain": directives('include "radix.forth"') + ": low digit ;\n",
    "outer": directives("const WIDTH 2", "hook STEP 2 *", 'include "radix.forth" BITS=WIDTH KEY="STEP 1+"'),
    "sized": directives("const N 1", "const TWICE N 2 *"),
}


@pytest.fixture
def path(tmp_path):
    for name, text in LIBRARIES.items():
        (tmp_path / f"{name}.forth").write_text(text)
    return tmp_path / "k.forth"


def source(lines, code):
    return directives("kernel k", *lines, "param O i64[1]") + f"{code} O !\n"


RADIX = 'include "radix.forth"'


@pytest.mark.parametrize(
    ("lines", "code", "expected"),
    [
        ([RADIX], "255 digit BUCKETS +", 16),
        ([f"{RADIX} BITS=8"], "254 digit", 255),
        ([f'{RADIX} bits="B 2 *" -- why', "const B 3"], "MASK", 63),
        ([f"{RADIX} T=i16"], "65535 narrowed", -1),
        (["type WIDE u16", f"{RADIX} T=WIDE"], "-1 narrowed", 65535),
        ([f'{RADIX} KEY="( a -- b ) 3 *"'], "2 digit", 6),
        ([f"{RADIX} KEY=mine"], ": mine O @ + 5 + ;  2 digit", 7),
        ([f"{RADIX} KEY=KEY", "hook KEY 4 *"], "3 digit", 12),
        ([f'{RADIX} KEY=""'], "3 digit", 3),
        (['include "outer.forth" WIDTH=5 STEP="10 *"'], "3 digit", 31),
        ([f"{RADIX} BITS=3", "private P i64[BUCKETS,MASK]"], "1 0 P[] P -", 56),
        ([RADIX, "const HALF BUCKETS 2/", 'include "sized.forth" N=HALF', "const ALL TWICE"], "ALL", 16),
        ([RADIX], "1 2 MAX", 2),
        ([RADIX], ": BITS 9 ; BITS", 9),
        ([f"{RADIX} BITS=3", f"{RADIX} bits=3"], "MASK", 7),
    ],
)
def test_results(path, device, lines, code, expected):
    kernel, out = wf.compile(source(lines, code), filename=path), np.zeros(1, np.int64)
    kernel(out, device=device)
    assert (kernel.diagnostics, out[0]) == ([], expected)


def test_a_callers_define_reaches_the_library_and_each_kernel_has_its_own(path):
    text = directives("const B 2", 'include "sized.forth" N=B') + ": bump 2 + ;\n"
    for name, overrides in [("a", "BITS=B"), ("b", "BITS=TWICE KEY=bump")]:
        text += directives(f"kernel {name}", f"{RADIX} {overrides}", "param O i64[TWICE]") + "1000 digit O !\n"
    path.write_text(text)
    found = {}
    for name, kernel in wf.load_all(path, {"B": 3}).items():
        kernel(out := np.zeros(6, np.int64))
        found[name] = out[0]
    assert found == {"a": 1001 % 8, "b": 1002 % 64}


@pytest.mark.parametrize(
    ("lines", "code", "kind", "text"),
    [
        ([f"{RADIX} BIST=8"], "1 digit", "bad-header", "did you mean `BITS`"),
        ([f"{RADIX} NOPE=8"], "1 digit", "bad-header", "it has `BITS`, `BUCKETS`"),
        ([f"{RADIX} BITS=1.5"], "1 digit", "bad-header", "`BITS` cannot be `1.5`"),
        ([f"{RADIX} T=f99"], "1 digit", "bad-header", "`T` cannot be `f99`"),
        ([f"{RADIX} BITS=O"], "1 digit", "bad-header", "`O` has no value when compiling"),
        ([f"{RADIX} BITS=1 bits=2"], "1 digit", "bad-header", "overridden twice"),
        ([f"{RADIX} BITS = 8"], "1 digit", "bad-header", "no space around the `=`"),
        ([f"{RADIX} KEY=2 *"], "1 digit", "bad-header", "a value with spaces in quotation marks"),
        ([f"{RADIX} KEY=DUP"], "1 digit", "effect-mismatch", "but the hook `KEY` has"),
        ([f"{RADIX} KEY=nope"], "1 digit", "unknown-word", "`nope`"),
        ([f'{RADIX} KEY="S>F"'], "1 digit", "type-mismatch", "radix.forth:8"),
        ([f"{RADIX} KEY=digit"], "1 digit", "bad-definition", "calls itself"),
        ([f"{RADIX} BITS=8", f"{RADIX} BITS=2"], "1", "bad-header", "gives `BITS=8`, and `k.forth` gives `BITS=2`"),
        (['include "plain.forth"', f"{RADIX} KEY=2*"], "1", "bad-header", "`plain.forth` gives none, and `k.forth`"),
        ([f"{RADIX} KEY=2*", f"{RADIX} KEY=2/"], "1", "bad-header", "`KEY=2*`, and `k.forth` gives `KEY=2/`"),
    ],
)
def test_one_error_names_the_cause(path, lines, code, kind, text):
    (found,) = wf.check(source(lines, code), filename=path)
    assert (found.code, text in str(found)) == (kind, True), str(found)


def test_a_caller_is_told_how_to_reach_a_librarys_constant(path):
    path.write_text(source([RADIX, "const WIDTH 1", "const BIAS 2"], "BUCKETS"))
    advice = "it has `WIDTH`, `BIAS`. If it is a library's, declare it here too, and add `BITS=BITS` to the `include`"
    with pytest.raises(wf.ArgumentError, match=advice):
        wf.load(path, {"BITS": 3})
    with pytest.raises(wf.ArgumentError, match=advice):
        wf.autotune(path, {"BITS": [3]})
    path.write_text(source(["const BITS 1", f"{RADIX} BITS=BITS"], "BUCKETS"))
    wf.load(path, {"BITS": 3})(result := np.zeros(1, np.int64))
    assert result[0] == 2**3


def test_a_barrier_in_the_includers_code_is_seen_through_the_library(path):
    text = source([f"{RADIX} KEY=BARRIER", "block 64"], "TID-X IF 1 digit DROP THEN 0")
    assert [each.code for each in wf.check(text, filename=path)] == ["divergent-barrier"]


def test_the_size_after_inlining_counts_the_includers_code(path):
    doubling = ": w0 1+ ;\n" + "".join(f": w{n + 1} w{n} w{n} ;\n" for n in range(20))
    found = wf.check(source([f"{RADIX} KEY=w20"], f"{doubling}1 digit"), filename=path)
    assert [each.code for each in found] == ["limit-exceeded"]


EDITED = source([f'{RADIX} BITS=B KEY="mine 1+"', "const B 3", "shared S i64[BUCKETS]"], ": mine BITS + ;\n1 digit")


def test_edits_give_what_a_fresh_check_does(path):
    rng, checker = random.Random(0), Checker(str(path))
    words = ["mine", "digit", "DUP", "1.5", "BITS=2", "KEY=mine", "B", "BUCKETS", '"', "T=f32", "BARRIER", ""]
    for _ in range(150):
        parts = EDITED.split(" ")
        parts[rng.randrange(len(parts))] = rng.choice(words)
        checker.check(text := rng.choice([EDITED, " ".join(parts), " ".join(parts)]))
        assert checker.file.diagnostics == check_file(text, str(path)).diagnostics


def renamed(path, file, word, name):
    checked = check_file(file.read_text(), str(file))
    rewrites = rename(Workspace(Project(), [str(path.parent)], {}), checked, file.read_text().index(word), name)
    return {each.source.name: each.new_text() for each in rewrites}


@pytest.mark.parametrize("old", ["BITS", "BUCKETS", "KEY"])
@pytest.mark.parametrize("starts_in_the_library", [False, True])
def test_renaming_a_librarys_name_follows_it_into_includers(path, old, starts_in_the_library):
    path.write_text(EDITED)
    texts = renamed(path, path.with_name("radix.forth") if starts_in_the_library else path, old, "NEW")
    assert texts[str(path)] == EDITED.replace(old, "NEW")
    assert texts[str(path.with_name("radix.forth"))] == LIBRARIES["radix"].replace(old, "NEW")


def test_renaming_the_includers_names_follows_them_into_overrides(path):
    path.write_text(EDITED)
    assert renamed(path, path, "mine", "own") == {str(path): EDITED.replace("mine", "own")}
    assert renamed(path, path, "B 3", "C") == {str(path): EDITED.replace("=B ", "=C ").replace("B 3", "C 3")}
    with pytest.raises(RefusedError):
        renamed(path, path, "mine", "BITS")


def test_an_overridden_name_is_completed_and_leads_to_its_declaration(path):
    (file,) = Parts(check_file(EDITED, str(path)))
    target = declaration_at(file, EDITED.index("KEY"))
    assert target.region.start == LIBRARIES["radix"].index("KEY")
    offered = {each.label for each in complete(file, EDITED.index("KEY")).candidates}
    assert offered == {"BITS=", "BUCKETS=", "MAX=", "T=", "KEY="}


@pytest.mark.parametrize("line", ["hook ACT ( f -- f )", "const ACT 2", "private ACT i64[2]"])
def test_a_library_s_word_that_its_header_hides_has_a_warning(line):
    (found,) = wf.check(directives(line) + ": act ACT ;")
    assert (found.code, found.severity, found.line) == ("shadowed-name", "warning", 2)
    assert "no includer gets" in found.message
