"""The editor's features on roles, pipes, panels and sums. In a marked text, `|` is the cursor."""

import re

import pytest

from tests.frontend.support import Checker
from tests.ide.editing import Open, refusal
from tests.support import BLOCK_TILED, directives
from warpforth.diagnostics.source import Region
from warpforth.ide import formatter, hints, navigation, outline
from warpforth.ide.completion import complete
from warpforth.ide.file import File
from warpforth.ide.highlights import highlights
from warpforth.ide.hover import hover
from warpforth.ide.semantic_tokens import Modifier, TokenType, semantic_tokens
from warpforth.ide.signatures import signature_at
from warpforth.ide.unused_names import unused_params

HEADER = directives(
    *("kernel k", "precision f32", "type T f16", "const ROWS 128", "param X T[N,N]", "param N i32"),
    *("role LOADER 1", "role WORKER ROWS 64 / turns", "pipe P 3 LOADER WORKER"),
    *("panel Q T[ROWS,32]", "panel KEYS f16[16,32] paired"),
)


def at(text, marked):
    """Opens a text with the cursor or the selection in the first place that is like `marked`."""
    plain = re.sub("[|«»]", "", marked)
    assert plain in text
    return Open(text.replace(plain, marked, 1))


def hovered(text, marked):
    file = at(text, marked)
    return hover(file.parts[0], file.region.start)


def stack_after(code):
    text = HEADER + code
    return list(hints.stack_hints(Open(text).parts[0], Region(0, len(text))))[-1].text


def offered(text):
    return [each.label for each in complete(Open(text).parts[0], len(text)).candidates]


@pytest.mark.parametrize(
    ("marked", "facts"),
    [
        ("|LOADER IF", ["LOADER ( -- flag )", "threads 0 to 127", "It fills `SLICES`"]),
        ("LOADER |WORKER", ["2 warpgroups, threads 128 to 383", "It reads `SLICES`", "128 rows"]),
        # A stage is (128 * 64 + 64 * 256) * 2 bytes, and has two barriers of 8.
        ("|SLICES RESERVE", ["2 stages, from `LOADER` to `WORKER`", "in 49,152 bytes", "takes 98,336 bytes"]),
        ("stage |B-SLICE", ["B-SLICE ( stage -- panel )", "`f16[64,256]`, 32,768 bytes in each stage of `SLICES`"]),
        ("|A[]LOAD", ["A[]LOAD ( i1 i2 panel -- )", "`f16[M,K]`"]),
        ("|C[]STORE", ["C[]STORE ( sum i1 i2 -- )", "dropped"]),
        ("|stage SEND", ["stage ( -- reserved:SLICES )", "a reserved stage of `SLICES`"]),
        ("|stage RELEASE", ["stage ( -- received:SLICES )"]),
        ("ELSE  |product", [": product ( -- sum:f32[128,256] )"]),
    ],
)
def test_hovers(marked, facts):
    shown = " ".join(hovered(BLOCK_TILED, marked).description)
    assert [fact for fact in facts if fact not in shown] == []
    assert "Proven" not in shown


def test_hovers_on_modifiers_and_tf32():
    assert "take turns" in hovered(HEADER, "role |WORKER").description.explanation
    assert "paired" in hovered(HEADER, "panel |KEYS").description.explanation
    text = HEADER + directives("panel R tf32[16,16]")
    assert "low 13 bits" in hovered(text, "|tf32").description.explanation
    assert "an array of `f32`" in hovered(text, "panel |R").description.explanation


@pytest.mark.parametrize(
    ("code", "stack"),
    [
        ("P", "( P )"),
        ("P RESERVE", "( reserved:P )"),
        ("P RECEIVE { held } held", "( held:received:P )"),
        ("P RECEIVE DUP Q SWAP KEYS TRANSPOSED", "( Q:f16[128,32] KEYS^T:f16[32,16] )"),
        ("P RECEIVE DUP Q SWAP KEYS TRANSPOSED MULTIPLY", "( pending:f32[128,16] )"),
        ("P RECEIVE DUP Q SWAP KEYS TRANSPOSED MULTIPLY { scores } scores", "( scores:pending:f32[128,16] )"),
        ("P RECEIVE DUP Q SWAP KEYS TRANSPOSED MULTIPLY SETTLE ROW-MAX", "( sum:f32[128,1] )"),
        ("0 ROWS 32 SUM-FILL { counts } counts", "( counts:i32[128,32] )"),
        ("0.0 ROWS 32 SUM-FILL EACH F>S ENDEACH", "( sum:i32[128,32] )"),
    ],
)
def test_stack_hints(code, stack):
    assert stack_after(code) == stack


def test_a_sum_is_shown_as_pending_where_it_may_be():
    assert (
        hovered(BLOCK_TILED, "|MULTIPLY-ADD").before
        == "( pending:f32[128,256] A-SLICE:f16[128,64] B-SLICE:f16[64,256] )"
    )
    settle = hovered(BLOCK_TILED, "|SETTLE")
    assert (settle.before, settle.after) == ("( pending:f32[128,256] )", "( sum:f32[128,256] )")


def test_a_word_shows_what_its_callers_pass_and_follows_their_edits():
    text, checker = HEADER + ": done { held -- }\n  held\n  DROP ;\n", Checker()
    for caller, slot in [("P RECEIVE done", "received:P"), ("P RESERVE done", "reserved:P"), ("", "x")]:
        file = File(checker.check(text + caller))
        shown = hover(file, text.index("held\n"))
        assert shown.description.signature == f"held ( -- {slot} )"
        assert shown.after == (f"( held:{slot} )" if caller else "( held )")


def test_a_word_whose_callers_disagree_shows_only_what_they_share():
    text = HEADER + ": same { one -- }\n  one DROP ;\n0.0 ROWS 16 SUM-FILL same  0.0 ROWS 32 SUM-FILL same"
    assert hovered(text, "|one DROP").after == "( one:sum )"


@pytest.mark.parametrize(
    ("body", "effect"),
    [
        ("RECEIVE KEYS TRANSPOSED", "( pipe -- panel )"),
        ("SWAP SETTLE SWAP RELEASE", "( sum stage -- sum )"),
        ("MULTIPLY", "( x panel -- sum )"),
        ("{ scale } scale 1.0 TRUE SELECT scale F*", "( scale:f -- f )"),
        ("PANEL@", "( n n panel -- x )"),
        ("{ scores } scores EACH 2.0 F* ENDEACH", "( scores:sum -- sum )"),
    ],
)
def test_a_word_that_nothing_calls_shows_what_it_takes(body, effect):
    assert hovered(f"{HEADER}: word {body} ;", ": |word").description.signature == f": word {effect}"


def test_shapes_are_followed_through_words_that_call_words():
    text = HEADER + ": tops { scores -- tops }  scores ROW-MAX ;\n: rounded { sum }  sum tops EACH F>S ENDEACH ;\n"
    text += "WORKER IF  0.0 ROWS 32 SUM-FILL rounded DROP  THEN"
    assert hovered(text, "sum |tops").description.signature == ": tops ( scores:f32[128,32] -- tops:f32[128,1] )"
    assert hovered(text, "|F>S").before == "( f )"
    assert hovered(text, "|ENDEACH").after == "( sum:i32[128,1] )"


def test_a_written_stack_comment_has_no_shapes():
    file = Open(HEADER + ": start  P RECEIVE  0.0 ROWS 16 SUM-FILL ;").parts[0]
    assert [each.edit.text for each in hints.effect_hints(file, file.extent)] == [" ( -- stage sum )"]


def test_computed_lines_show_their_values():
    file = Open(HEADER).parts[0]
    assert [each.text for each in hints.value_hints(file, file.extent)] == ["= 2 warpgroups", "= f16[128,32]"]


@pytest.mark.parametrize(
    ("code", "marked", "proven"),
    [
        ("TID-X DROP", "|TID-X", "0 to 383"),
        ("LOADER IF TID-X DROP THEN", "|TID-X", "0 to 127"),
        (": own TID-X 128 - ;  LOADER 0= IF own DROP THEN", "128 |-", "0 to 255"),
        ("WORKER IF 0 ROWS 32 SUM-FILL EACH THIS-ROW + ENDEACH DROP THEN", "|THIS-ROW", "0 to 127"),
        ("WORKER IF 0 ROWS 32 SUM-FILL EACH THIS-COLUMN + ENDEACH DROP THEN", "|THIS-COLUMN", "0 to 31"),
    ],
)
def test_proven_ranges(code, marked, proven):
    assert hovered(HEADER + code, marked).description.explanation.endswith(f"Proven range: {proven}.")


def test_completion_in_the_header():
    assert offered(HEADER + "\\! pipe R ") == ["ROWS"]
    assert offered(HEADER + "\\! pipe R 2 ") == offered(HEADER + "\\! pipe R 2 LOADER W") == ["LOADER", "WORKER"]
    assert offered(HEADER + "\\! pipe R 2 LOADER WORKER ") == []
    assert {"ROWS", "/", "turns"} <= set(offered(HEADER + "\\! role R 2 "))
    types = set(offered(HEADER + directives("type WIDE f64") + "\\! panel R "))
    assert {"T", "T[ROWS,COLUMNS]", "tf32", "f8e4m3[ROWS,COLUMNS]"} <= types
    assert types.isdisjoint({"WIDE", "f64", "i32", "f16[N]"})
    assert offered(HEADER + "\\! panel R f16[16,") == ["ROWS"]
    assert offered(HEADER + "\\! panel R f16[16,16] ") == ["paired"]
    assert "tf32" not in offered(HEADER + "\\! param R ")


def test_completion_in_code():
    wanted = {"LOADER", "P", "KEYS", "X[]LOAD", "X[]STORE", "RECEIVE .. RELEASE", "EACH .. ENDEACH"}
    assert wanted <= set(offered(HEADER))
    assert wanted.isdisjoint(offered(HEADER.partition("\\! role")[0]))


@pytest.mark.parametrize(
    ("typed", "active"),
    [
        ("\\! pipe R ", "STAGES"),
        ("\\! pipe R 2 ", "FROM"),
        ("\\! pipe R 2 LOADER ", "TO"),
        ("\\! role R ROWS ", "GROUPS"),
        ("\\! role R 1 turns", "[turns]"),
        ("\\! panel R ", "DTYPE[ROWS,COLUMNS]"),
        ("X[]LOAD ", "panel"),
        ("KEYS ", "stage"),
    ],
)
def test_signature_help(typed, active):
    found = signature_at(Open(HEADER + typed).parts[0], len(HEADER + typed))
    assert found.description.signature[slice(*found.inputs[found.active])] == active


@pytest.mark.parametrize(
    ("use", "declaration"),
    [
        ("|LOADER IF", "role LOADER"),
        ("LOADER |WORKER", "role WORKER"),
        ("|SLICES RECEIVE", "pipe SLICES"),
        ("stage |B-SLICE", "panel B-SLICE"),
        ("|B[]LOAD", "param B"),
        ("|C[]STORE", "param C"),
    ],
)
def test_definitions(use, declaration):
    file = at(BLOCK_TILED, use)
    found = navigation.declaration_at(file.parts[0], file.region.start)
    assert found.region.end == BLOCK_TILED.index(declaration) + len(declaration)


@pytest.mark.parametrize(
    ("marked", "accesses"),
    [
        ("panel |A-SLICE", "WRITE WRITE READ"),
        ("pipe |SLICES", "WRITE READ READ"),
        ("role |LOADER", "WRITE READ READ"),
        ("param |A", "WRITE READ READ"),
        ("param |C", "WRITE READ WRITE"),
    ],
)
def test_highlights(marked, accesses):
    file = at(BLOCK_TILED, marked)
    assert [each.access.name for each in highlights(file.parts, file.region.start)] == accesses.split()


@pytest.mark.parametrize("spell", [str, str.lower, str.swapcase])
@pytest.mark.parametrize("marked", ["|LOADER IF", "|WORKER", "|SLICES 2", "stage |A-SLICE", "|A[]LOAD", "param |C"])
def test_rename(marked, spell):
    header, _, code = BLOCK_TILED.partition("\n\n")
    text = f"{header}\n\n{spell(code)}"
    name = re.search(r"\|([\w-]+)", marked)[1]
    file = at(text, marked if marked.replace("|", "") in text else spell(marked))
    assert file.renamed("NEW") == {"k.forth": re.sub(rf"(?i)(?<!\S){name}(?=[\s\[])", "NEW", text)}


@pytest.mark.parametrize("name", ["ROWS", "T"])
def test_a_rename_reaches_into_roles_and_panels(name):
    assert at(HEADER, f" |{name} ").renamed("NEW") == {"k.forth": re.sub(rf"\b{name}\b", "NEW", HEADER)}


@pytest.mark.parametrize(
    ("marked", "name"), [("|LOADER IF", "WORKER"), ("|SLICES 2", "SEND"), ("stage |A-SLICE", "top"), ("|A[]LOAD", "B")]
)
def test_a_rename_that_would_change_a_meaning_is_refused(marked, name):
    assert f"`{name}`" in refusal(at(BLOCK_TILED, marked).renamed, name)


def test_a_pipe_or_a_panel_that_no_code_names_is_unused_but_a_role_never_is():
    assert unused_params(Open(BLOCK_TILED).parts[0]) == []
    assert [each.text for each in unused_params(Open(HEADER + ": keys-of KEYS ; X").parts[0])] == ["P", "Q"]


def test_colours():
    parts = Open(BLOCK_TILED).parts
    styles = {BLOCK_TILED[start:end]: style for start, end, *style in semantic_tokens(parts, parts[0].extent)}
    assert styles["LOADER"] == styles["WORKER"] == styles["A[]LOAD"] == [TokenType.parameter, 0]
    assert styles["SLICES"] == styles["A-SLICE"] == [TokenType.parameter, Modifier.shared]


def test_outline():
    assert [(each.name.text, each.kind, each.detail) for each in outline.items(Open(HEADER).parts)][-4:] == [
        ("WORKER", "role", "role 2 warpgroups"),
        ("P", "pipe", "pipe 3 stages"),
        ("Q", "panel", "panel f16[128,32]"),
        ("KEYS", "panel", "panel f16[16,32]"),
    ]


def test_the_formatter_indents_the_code_for_each_element():
    text = HEADER + ": halve\n  EACH\n    0.5 F*\n  ENDEACH ;\n"
    assert formatter.formatted(re.sub(r"(?m)^ +", "", text)) == text


def test_the_formatter_takes_a_window_for_a_statement_and_not_for_a_step():
    text = HEADER + ": fill { panel -- }\n  9 0 DO\n    0 I panel x[]load 2 +LOOP\n;\n"
    assert formatter.formatted(re.sub(r"(?m)^ +", "", text)) == text


@pytest.mark.parametrize(
    ("marked", "definition"),
    [
        ("«SLICES RECEIVE»", ": extracted ( -- stage )  SLICES RECEIVE ;"),
        ("«0.0 128 256 SUM-FILL»", ": extracted ( -- sum )  0.0 128 256 SUM-FILL ;"),
        ("«stage A-SLICE  stage B-SLICE  MULTIPLY-ADD»", ": extracted ( sum stage -- sum )  { stage }  stage A-SLICE"),
        ("«top I  stage A-SLICE  A[]LOAD»", ": extracted ( top i stage -- )  A-SLICE  A[]LOAD ;"),
    ],
)
def test_extracting(marked, definition):
    assert definition in at(BLOCK_TILED, marked).refactored("Extract")


def test_the_code_for_an_element_can_be_extracted_but_not_one_end_of_it():
    text = HEADER + "WORKER IF  0.0 ROWS 16 SUM-FILL EACH  THIS-ROW S>F F+  ENDEACH 0 0 X[]STORE  THEN"
    assert ": extracted ( f -- f )  THIS-ROW S>F F+ ;" in at(text, "«THIS-ROW S>F F+»").refactored("Extract")
    assert "without its `ENDEACH`" in refusal(at(text, "«EACH  THIS-ROW»").refactored, "Extract")


def test_a_sum_cannot_be_parted_from_its_shape():
    assert "`SUM-FILL` on line" in refusal(at(BLOCK_TILED, "«256 SUM-FILL»").refactored, "Extract")


def test_inlining_puts_a_pipe_in_the_place_of_its_local():
    text = BLOCK_TILED.replace(": product", ": next { pipe -- stage }  pipe RECEIVE ;\n\n: product")
    assert at(text.replace("SLICES RECEIVE", "SLICES next"), "SLICES |next").refactored("everywhere") == BLOCK_TILED
