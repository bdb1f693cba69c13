"""Records in a file's shared part and in libraries, and checking them again after edits."""

import random

import pytest

import warpforth as wf
from tests.frontend.support import reader
from tests.support import directives
from warpforth.frontend.program.checker import check_file

LIBRARIES = {
    "vec.forth": directives("type T f32", "record VEC x T y T") + ": x@ ( addr -- f )  VEC.x []@ ;\n",
    "body.forth": directives('include "vec.forth"', "record BODY id i32 at VEC"),
    "any.forth": directives("record ONE key i32", "type T ONE") + ": key@ ( addr -- n )  T.key []@ ;\n",
}
SEVERAL = (
    directives('include "body.forth"', "const D 2", "record CELL key u16 bodies BODY[D]", "field mass f64")
    + ": mass@ ( addr -- f )  CELL.mass []@ ;\n"
    + directives("kernel a", 'include "any.forth" T=CELL', "param X CELL[4]")
    + "X key@  X CELL.bodies BODY.id []!\n"
    + directives("kernel b", "type U CELL", "param X U[4]", "shared S VEC[2]")
    + "X U.bodies 1 []+ BODY.at S 1 []MOVE  S x@ X mass@ F+  S VEC.y []!\n"
)


def checked(text, texts=LIBRARIES, **more):
    return check_file(text, "k.forth", read=reader(texts), **more)


def test_kernels_see_the_records_of_the_shared_part_and_of_libraries():
    file = checked(SEVERAL)
    assert file.diagnostics == []
    assert [each.header.params[0].dtype.size for each in file.programs] == [40, 40]


def test_an_override_changes_a_librarys_record():
    text = directives("kernel k", 'include "vec.forth" T=f64', "type U f32", "param X VEC[4]", "param Y U[4]")
    assert [each.dtype.size for each in checked(text).programs[0].header.params] == [16, 4]


def test_a_caller_may_choose_a_librarys_record():
    text = directives("kernel k", 'include "vec.forth"', "type U f32", "param Y U[4]")
    assert checked(text, defines={"U": "vec"}).programs[0].header.params[0].dtype.size == 8


def test_a_librarys_words_refuse_another_record_of_the_same_name():
    text = directives("kernel k", 'include "vec.forth"', "record VEC x f64", "param X VEC[4]") + "X x@ DROP"
    (found,) = checked(text).diagnostics
    assert found.code == "record-mismatch" and "another record of that name" in found.message


def test_a_definition_hides_a_fields_word():
    assert wf.check(directives("kernel k", "record R a i32") + ": R.a 1 ;  R.a DROP") == []


@pytest.mark.sampled(one_in=5)
@pytest.mark.parametrize("seed", range(20))
def test_edits_equal_checking_from_scratch(seed):
    rng, texts, cache, file = random.Random(seed), {"k.forth": SEVERAL, **LIBRARIES}, {}, None
    words = " ".join(texts.values()).replace("\n", " ").split()
    for _ in range(12):
        name = rng.choice(["k.forth", *texts])
        pieces = texts[name].split(" ")
        pieces[rng.randrange(len(pieces))] = rng.choice(words)
        for version in (texts | {name: " ".join(pieces)}, texts):
            file = checked(version["k.forth"], version, previous=file, libraries=cache)
            assert list(map(str, file.diagnostics)) == list(map(str, checked(version["k.forth"], version).diagnostics))
