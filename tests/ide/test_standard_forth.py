"""The editor's features know the return stack, variables and tables."""

import pytest

from tests.ide.editing import HEADER, Open, refusal, write
from warpforth.diagnostics.source import Region
from warpforth.frontend.project.index import index_of
from warpforth.ide import completion, formatter, hints, hover, outline
from warpforth.ide.refactor.phrase import effect_of_phrase, phrase_in

DATA = "VARIABLE hits\n3 VALUE step\nCREATE table 1 ,\n  2 ,\n: bump step hits +! 1 +TO step 2 TO step table @ ;\n"


def file_of(opened):
    (file,) = opened.parts
    return file


def test_hints_and_hovers_show_the_return_stack():
    opened = Open(HEADER + ": f { a b }\n  a >R b\n  |R> + ;\n")
    file = file_of(opened)
    assert [hint.text for hint in hints.stack_hints(file, Region(0, len(opened.text)))][1] == "( b ) ( R: a )"
    found = hover.hover(file, opened.region.start)
    assert (found.before, found.after) == ("( b ) ( R: a )", "( b a )")


@pytest.mark.parametrize(
    ("code", "signature", "text"),
    [
        ("|table", "table ( -- addr )", "16 bytes"),
        ("table CELL+ CONSTANT second |second", "second ( -- addr )", "byte 8 of `table`"),
        ("1 TO |step", "step ( -- x )", "`TO`"),
        ('|S" a b"', 'S" ( -- addr count )', "UTF-8"),
    ],
)
def test_hover(code, signature, text):
    opened = Open(HEADER + DATA + code)
    described = hover.hover(file_of(opened), opened.region.start).description
    assert described.signature == signature
    assert text in described.explanation


def test_outline_index_and_completion():
    opened = Open(HEADER + DATA + "hi")
    items = {item.name.text: item for item in outline.items(opened.parts)}
    assert [items[name].kind for name in ("hits", "step", "table")] == ["variable"] * 3
    assert [outline.kind_of(each) for each in index_of(DATA).declarations] == ["variable"] * 3 + ["word"]
    offered = completion.complete(file_of(opened), len(opened.text)).candidates
    assert [each.kind for each in offered if each.label == "hits"] == ["variable"]


@pytest.mark.parametrize(("name", "code"), [("hits", "|hits @"), ("step", "1 TO |step"), ("table", "|table @")])
def test_a_rename_reaches_a_library_and_its_closed_includers(name, code, tmp_path):
    write(tmp_path / "lib.forth", DATA)
    head = f'{HEADER}\\! include "lib.forth"\n'
    other = write(tmp_path / "other.forth", head + ": f { n } n TO step hits table ;\n").read_text()
    opened = Open(head + code, tmp_path)
    texts = {"lib.forth": DATA, "other.forth": other, "k.forth": opened.text}
    assert opened.renamed("new") == {file: text.replace(name, "new") for file, text in texts.items()}


@pytest.mark.parametrize(
    ("code", "word"),
    [
        ("1 2 «>R 1+ R>» + O !", ">R 1+ R> ;"),
        ("«step 1+ TO step» step O !", "step 1+ TO step ;"),
        ('«S" a  b" NIP CHAR x +» O !', 'S" a  b" NIP CHAR x + ;'),
        ("O @ «?DUP IF O ! THEN»", "?DUP IF O ! THEN ;"),
    ],
)
def test_extract(code, word):
    assert word in Open(HEADER + DATA + code).refactored("Extract")


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("1 2 «>R 1+» R> + O !", "shares the return stack"),
        ("1 >R «R@ 1+» R> + O !", "shares the return stack"),
        ("«O @ ?DUP» IF O ! THEN", "without its branch"),
        ("O @ ?DUP «IF O ! THEN»", "without its `?DUP`"),
        ("O @ ?DUP «0= IF 1 THEN» O !", "without its `?DUP`"),
    ],
)
def test_extract_refuses(code, reason):
    opened = Open(HEADER + code)
    assert reason in refusal(lambda: effect_of_phrase(phrase_in(opened.parts, opened.region)))


def test_inline_keeps_both_return_stacks():
    words = ": under+ >R 1+ R> ;\n"
    after = Open(f"{HEADER}{words}1 2 3 >R |under+ R> + + O !").refactored(" here")
    assert after.endswith("1 2 3 >R >R 1+ R> R> + + O !\n")


def test_the_formatter_keeps_strings_and_indents_to_endif():
    text = HEADER + ': f\n  O @ IF\n    ." a  dup ;"\n  ENDIF\n  CHAR i . ;\n'
    assert formatter.formatted(text) == text
