"""Records and their fields in the editor."""

import pytest

from tests.ide.editing import Open, refusal, write
from tests.support import directives
from warpforth.diagnostics.source import Region
from warpforth.ide import outline
from warpforth.ide.completion import complete
from warpforth.ide.highlights import Access, highlights
from warpforth.ide.hover import hover
from warpforth.ide.navigation import declaration_at, symbol_at
from warpforth.ide.references import references
from warpforth.ide.semantic_tokens import semantic_tokens
from warpforth.ide.signatures import signature_at

RECORD = directives("const D 3", "record BODY id i32 pos f64[D]", "field mass f32 -- in kilograms")
WORD = ": weight ( addr -- addr )  BODY.mass ;\n"
KERNEL = directives("type T BODY", "param X BODY[4]") + "0 X[] BODY.mass []@  1 X[] weight []!  X BODY.pos DROP\n"
TEXT = RECORD + WORD + directives("kernel k") + KERNEL + "X T.mass DROP\n"
INCLUDER = directives("kernel k", 'include "lib.forth"') + KERNEL


def at(place, text=TEXT, *more):
    return Open(text.replace(place.replace("|", ""), place, 1), *more)


def asked(feature, place):
    file = at(place)
    return feature(file.parts.at(file.region.start), file.region.start)


@pytest.mark.parametrize(
    ("place", "shown"),
    [
        ("X[] BODY.m|ass", "`f32`, 4 bytes at offset 32 of the record's 40.in kilograms"),
        ("T.m|ass", "T.mass ( addr -- addr )"),
        ("|pos f64", "BODY.pos ( addr -- addr )A field of `BODY`: `f64[3]`, 24 bytes at offset 8"),
        ("X |BODY[4]", "A record of 40 bytes, with 8 of padding. It is aligned to 8 bytes."),
        ("X[] |BODY.mass", "\\! field pos f64[3] -- at byte 8"),
    ],
)
def test_hover_gives_the_layout(place, shown):
    assert shown in "".join(asked(hover, place).description)


@pytest.mark.parametrize(
    ("place", "declared"),
    [
        ("X[] BODY.m|ass", "mass f32"),
        ("T.|mass", "mass f32"),
        ("X |BODY.pos", "BODY id"),
        ("|T.mass", "T BODY"),
        ("f64[|D]", "D 3"),
    ],
)
def test_each_part_of_a_word_leads_to_its_declaration(place, declared):
    assert asked(declaration_at, place).region.start == TEXT.index(declared)


@pytest.mark.parametrize(
    ("place", "old"), [("record |BODY", "BODY"), ("X |BODY.pos", "BODY"), ("|mass f32", "mass"), ("T.|mass", "mass")]
)
def test_rename(place, old):
    assert at(place).renamed("new") == {"k.forth": TEXT.replace(old, "new")}


def test_a_sample_names_its_param_and_its_field():
    text = TEXT.replace("BODY[4]\n", "BODY[4]\n\\! input X.mass 1 2\n\\! expect X.mass 1\n")
    assert at("input X.|mass", text).renamed("m") == {"k.forth": text.replace("mass", "m")}
    assert at("input |X.mass", text).renamed("Y") == {"k.forth": text.replace("X", "Y")}
    assert "seeds `random`" in refusal(at("|mass f32", text.replace("X.mass 1 2", "X random")).renamed, "m")


def test_a_type_is_renamed_in_its_fields_words():
    assert at("|T.mass").renamed("U") == {"k.forth": TEXT.replace("T BODY", "U BODY").replace("T.mass", "U.mass")}


@pytest.mark.parametrize(
    ("place", "name"), [("|mass f32", "pos"), ("|mass f32", "a.b"), ("record |BODY", "D"), ("record |BODY", "u64")]
)
def test_a_rename_that_would_break_the_record_is_refused(place, name):
    assert f"`{name}`" in refusal(at(place).renamed, name)


@pytest.mark.parametrize(("place", "old"), [("X |BODY[4]", "BODY"), ("BODY.|mass", "mass")])
def test_a_librarys_record_is_followed_through_its_includers(tmp_path, place, old):
    write(tmp_path / "lib.forth", RECORD + WORD)
    write(tmp_path / "other.forth", INCLUDER)
    file, texts = (
        at(place, INCLUDER, tmp_path),
        {"lib.forth": RECORD + WORD, "k.forth": INCLUDER, "other.forth": INCLUDER},
    )
    assert file.renamed("new") == {name: text.replace(old, "new") for name, text in texts.items()}
    symbol = symbol_at(file.parts[0], file.region.start)
    found = references(symbol, file.parts, file.path, file.workspace, with_declaration=True)
    names = [each.source.text[slice(*region)] for each in found for region in each.regions]
    assert names == [old] * "".join(texts.values()).count(old)


@pytest.mark.parametrize(("place", "old"), [("X |BODY[4]", "BODY"), ("X.|mass", "mass")])
def test_a_record_that_needs_another_library_is_followed_into_samples_and_types(tmp_path, place, old):
    write(tmp_path / "sizes.forth", directives("const D 3"))
    write(tmp_path / "lib.forth", library := RECORD.replace("const D 3", 'include "sizes.forth"') + WORD)
    includer = INCLUDER.replace("BODY[4]\n", "BODY[4]\n\\! input X.mass 1\n") + "X T.mass DROP\n"
    write(tmp_path / "other.forth", includer)
    texts = {"lib.forth": library, "k.forth": includer, "other.forth": includer}
    assert at(place, includer, tmp_path).renamed("m") == {name: text.replace(old, "m") for name, text in texts.items()}


def test_a_samples_fields_are_completed():
    file = Open(directives("kernel k", "record V x f32", "record R id i32 v V", "param X R[2]", "input X.|id 1"))
    found = complete(file.parts[0], file.region.start)
    assert [each.label for each in found.candidates] == ["X", "X.id", "X.v", "X.v.x"]
    assert file.text[found.replaced.start :].startswith("X.id")


@pytest.mark.parametrize(
    ("place", "offered", "withheld"),
    [
        ("X BODY.|pos", {"BODY.id", "BODY.mass", "T.pos"}, {"BODY"}),
        ("param X |BODY[4]", {"BODY", "BODY[N]", "T"}, {"BODY.id"}),
        ("id |i32", {"i32", "f64"}, {"D"}),
        ("i32 |pos", set(), {"i32"}),
        ("f64[|D]", {"D"}, {"i32"}),
    ],
)
def test_completion(place, offered, withheld):
    labels = {each.label for each in asked(complete, place).candidates}
    assert offered <= labels and not withheld & labels


@pytest.mark.parametrize(
    ("place", "active"),
    [
        ("record |BODY", "NAME"),
        ("i32 |pos", "FIELD"),
        ("pos |f64", "DTYPE|DTYPE[DIMS]"),
        ("field |mass", "FIELD"),
        ("BODY.pos |DROP", "addr"),
    ],
)
def test_signature_help(place, active):
    found = asked(signature_at, place)
    assert found.description.signature[slice(*found.inputs[found.active])] == active


def test_colours():
    tokens = semantic_tokens(Open(TEXT).parts, Region(0, len(TEXT)))
    styles = {(TEXT[each.start : each.end], each.token_type.name) for each in tokens}
    assert {each for each in styles if each[0] in ("BODY", "mass")} == {("BODY", "type"), ("mass", "property")}


def test_the_outline_lists_the_fields():
    (record,) = (each for each in outline.items(Open(TEXT).parts) if each.kind == "record")
    assert (record.detail, TEXT[record.whole.end - 8 : record.whole.end]) == ("record, 40 bytes", "mass f32")
    assert [(each.name.text, each.detail) for each in record.children] == [
        ("id", "i32"),
        ("pos", "f64[3]"),
        ("mass", "f32"),
    ]


def test_a_store_to_a_field_writes_its_array():
    file = at("param |X")
    uses = [each.access for each in highlights(file.parts, file.region.start)]
    assert uses[1:3] == [Access.READ, Access.WRITE]
