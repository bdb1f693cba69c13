"""Constants, types, hooks, typed arrays and the standard library, within one file."""

import re

import pytest
import pytest_asyncio
from lsprotocol import types
from markdown_it import MarkdownIt

import warpforth as wf
from tests.server.editor import EVERY_DIRECTIVE, TYPED
from tests.server.test_features import semantic_tokens
from warpforth.frontend.program.includes import STANDARD_FOLDER

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(loop_scope="module")
async def typed(editor):
    return await editor.open(TYPED)


@pytest.mark.parametrize(
    ("context", "texts"),
    [
        ("const TI|LE", ["TILE ( -- n )", "The constant `4`", "a \\*tile\\*"]),
        ("T[AR|EA]", ["The constant `16`"]),
        ("X |T[ROWS", ["type T f16"]),
        ("T f|16", ["A float, in 2 bytes"]),
        ("[ROWS,|N]", ["A scalar param", "dimension"]),
        ("0 X[|]@", ["X[]@ ( i1 i2 -- f )", "`T[ROWS,N]`, which is `f16[ROWS,N]`", "the input", "after  ( f )"]),
        ("0 MINE[]|!", ["private memory", "`f16[16]`, 32 bytes"]),
        ("A|CT BLOCK", [": ACT ( v:f -- f )", "A hook", "applied last"]),
        ("v hal|ve", [": halve ( f -- f )", "before ( v:f )"]),
        ("ELSE |v", ["A local, from line 7"]),
        ("TILE TILE |*", ["Multiplies", "before ( TILE TILE )", "after  ( 16 )"]),
        ("TILE M|OD", ["before ( N TILE )"]),
        ("MA|NY SHFL", ["The constant `18`", "Twice as many"]),
        ("SH|FL", ["Every lane of the warp must reach it"]),
        ("BLOCK-|SUM", ["( x -- sum )", "The sum of the block's", "every thread of the block", "`\\! include block`"]),
        ("include bl|ock", ["Reductions and scans", "BLOCK-SCAN"]),
        ("f32 fa|st", ["precision f32|f64"]),
    ],
)
async def test_hover(typed, context, texts):
    found = (await typed.ask("hover", context)).contents.value
    assert [text for text in texts if text not in found] == [], found


async def test_a_word_that_uses_a_warp_word_says_so(editor):
    buffer = await editor.open("\\! include warp\n: total WARP-SUM ;")
    assert "every lane of the warp must reach it" in (await buffer.ask("hover", "to|tal")).contents.value


async def test_names_inside_a_type_stay_text(editor):
    buffer = await editor.open("\\! const `<b>` 2\n\\! shared `*A*` f32[`<b>`]\n: f 0 `*A*`[]@ ;")
    tokens = MarkdownIt().parse((await buffer.ask("hover", "[|]@")).contents.value)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert [child.content for child in inline if child.type == "code_inline"] == ["`*A*`", "f32[`<b>`]", "f32[2]"]


async def test_inlay_hints(typed):
    assert typed.diagnostics == []
    hints = await typed.ask("inlayHint", range=typed.whole)
    text = typed.with_edits([types.TextEdit(types.Range(h.position, h.position), f" «{h.label}»") for h in hints])
    for part in ("TILE 4 --", "* «= 16»", "ACT «( v:f -- f )» {", "0= «( n )» --", "«= 18»", "IDLE «( )»\n"):
        assert part in text
    assert wf.check(typed.with_edits([edit for hint in hints for edit in hint.text_edits or ()])) == []


@pytest.mark.parametrize(
    ("code", "offered", "withheld"),
    [
        ("|", {"TILE", "ACT", "MINE", "X[]@", "TMP[]!", "BLOCK-SUM", "WARP-SUM", "RELU"}, {"T", "PARTIALS"}),
        ("1 CONSTANT A : f | ; 2 CONSTANT B", {"A"}, {"B"}),
        ("\\! param Y |", {"T", "T[N]", "bf16"}, {"TILE"}),
        ("\\! param Y T[|]", {"TILE", "N", "ROWS"}, {"T", "X", "f32"}),
        ("\\! private Y f32[2, TI|", {"TILE", "AREA"}, {"N"}),
        ("\\! type U |", {"T", "u8"}, {"U", "u8[N]"}),
        ("\\! const C 2 |\n\\! const D 1", {"TILE", "*"}, {"C", "D", "N", "TID-X"}),
        ("\\! assert |", {"TILE", "N", "0="}, {"X", "fixed"}),
        ("\\! hook H { a } |\n: below ;", {"a", "below", "X[]@", "TID-X", "BLOCK-SUM"}, {": .. ;"}),
        ("\\! include |", {"warp", "activations"}, {"DUP"}),
        ("\\! precision f32 |", {"fast"}, {"f64"}),
    ],
)
async def test_completion(editor, code, offered, withheld):
    buffer = await editor.open(EVERY_DIRECTIVE + code.replace("|", ""))
    labels = {item.label for item in (await buffer.ask("completion", EVERY_DIRECTIVE + code)).items}
    assert (offered - labels, withheld & labels) == (set(), set())


@pytest.mark.parametrize("code", ["1 CONSTANT |", "\\! hook H { a |", "\\! hook H ( a | b )", "\\! hook H DUP -- so |"])
async def test_no_completion_in_comments_or_for_new_names(editor, code):
    buffer = await editor.open(EVERY_DIRECTIVE + code.replace("|", ""))
    assert await buffer.ask("completion", "\n" + code) is None


@pytest.mark.parametrize(
    ("before", "label", "after"),
    [
        ("\\! const C 2\n\\! shared A f32[2,|]", "C", "\\! const C 2\n\\! shared A f32[2,C]"),
        ("0 atomicA| DROP", "atomicAdd", "0 ATOMIC+ DROP"),
        ("\\! shared A f32[2]\n: f A[|] ;", "A[]@", "\\! shared A f32[2]\n: f A[]@ ;"),
        ("\\! kernel k\r\n1.0 RE| DROP", "RELU", "\\! kernel k\r\n\\! include activations\r\n1.0 RELU DROP"),
    ],
)
async def test_what_a_completion_writes(editor, before, label, after):
    buffer = await editor.open(before.replace("|", ""))
    (item,) = (item for item in (await buffer.ask("completion", before)).items if item.label == label)
    assert buffer.with_edits([item.text_edit, *(item.additional_text_edits or ())]) == after


async def test_a_bracket_prompts_only_in_a_type(typed):
    context = types.CompletionContext(types.CompletionTriggerKind.TriggerCharacter, "[")
    assert await typed.ask("completion", "T[|AREA", context=context)
    assert await typed.ask("completion", "0 X[|]@", context=context) is None


@pytest.mark.parametrize(
    ("context", "active"),
    [("0 X[]@ |", "i2"), ("BLOCK-SUM|", "x"), ("v halve |", "f"), ("MOD |", "divisor"), ("const TILE 4|", "EXPR")],
)
async def test_signature_help(typed, context, active):
    found = await typed.ask("signatureHelp", context)
    signature = found.signatures[0]
    assert signature.label[slice(*signature.parameters[found.active_parameter].label)] == active


@pytest.mark.parametrize(
    ("use", "declaration"),
    [
        ("X |T[", "type |T"),
        ("[|ROWS,", "param |ROWS"),
        (", |TILE]", "const |TILE"),
        ("0 X[]|@", "param |X"),
        ("|ACT BLOCK", "hook |ACT"),
        ("v |halve", ": |halve"),
        ("ELSE |v", "{ |v }"),
        ("|MANY SHFL", "CONSTANT |MANY"),
        ("3 |square", ": |square"),
    ],
)
async def test_go_to_definition(typed, use, declaration):
    found = await typed.ask("definition", use)
    assert (found.uri, found.range.start) == (typed.uri, typed.at(declaration))


async def test_go_to_the_standard_library(typed):
    path = STANDARD_FOLDER / "block.forth"
    word, file = await typed.ask("definition", "BLOCK-|SUM"), await typed.ask("definition", "include |block")
    assert (word.uri, file.uri, file.range.start.line) == (path.as_uri(), path.as_uri(), 0)
    assert path.read_text().splitlines()[word.range.start.line].startswith(": BLOCK-SUM")


@pytest.mark.parametrize(
    ("place", "words"), [("|ELSE", ["IF", "ELSE", "THEN"]), ("0 MINE[]|!", ["MINE"] * 3), ("type |T", ["T"] * 3)]
)
async def test_highlights(typed, place, words):
    assert [typed.marked(each.range) for each in await typed.ask("documentHighlight", place)] == words


@pytest.mark.parametrize(
    ("place", "old"),
    [
        ("0 X[]|@", "X"),
        ("[ROWS,|N]", "N"),
        ("const |TILE", "TILE"),
        ("X |T[", "T"),
        ("hook |ACT", "ACT"),
        (": |halve", "halve"),
        ("ELSE |v", "v"),
        ("|MANY SHFL", "MANY"),
    ],
)
async def test_rename(typed, place, old):
    assert typed.marked(await typed.ask("prepareRename", place)) == old
    renamed = typed.after(await typed.ask("rename", place, new_name="new"))
    assert renamed == re.sub(rf"(?<![\w-]){old}(?![\w-])", "new", TYPED)
    assert wf.check(renamed) == []


@pytest.mark.parametrize(
    ("place", "name"),
    [
        ("param |N", "a,b"),
        ("param |N", "T"),
        ("type |T", "f32"),
        ("type |T", "TILE"),
        (": |halve", "v"),
        (": |halve", "X[]@"),
        (": |halve", "BLOCK-SUM"),
        ("CONSTANT |MANY", "AREA"),
        ("BLOCK-|SUM", "total"),
    ],
)
async def test_a_rename_that_would_change_a_meaning_is_refused(typed, place, name):
    assert re.search(
        "cannot be a name|already means|standard library", await typed.refused("rename", place, new_name=name)
    )


async def test_an_array_cannot_take_a_name_whose_words_are_in_use(editor):
    buffer = await editor.open("\\! shared A f32[2]\n: B[]@ ;\n: f 0 A[]@ ;")
    assert re.search("cannot be a name|already means", await buffer.refused("rename", "shared |A", new_name="B"))


async def test_rename_reaches_into_a_wrong_expression(editor):
    buffer = await editor.open("\\! const A 2\n\\! const B A oops")
    edits = (await buffer.ask("rename", "const |A", new_name="C")).document_changes[0].edits
    assert buffer.with_edits(edits) == "\\! const C 2\n\\! const B C oops"


async def test_outline(typed):
    found = {each.name: each.detail for each in await typed.ask("documentSymbol")}
    wanted = {"block": "include", "AREA": "const 16", "T": "type f16", "ACT": "hook ( v:f -- f )", "MANY": "18"}
    assert found.items() >= (wanted | {"TMP": "shared f32[TILE,TILE]", "MINE": "private T[AREA]"}).items()


async def test_semantic_tokens(typed):
    tokens = await semantic_tokens(typed)
    assert [text for text, _, modifiers in tokens if "unused" in modifiers] == ["TMP", "WORK", "spare", "IDLE"]
    assert re.findall(r"[^][,\s]+", " ".join(text for text, *_ in tokens)) == re.findall(r"[^][,\s]+", TYPED)
    last = {text: (type, *modifiers) for text, type, modifiers in tokens}
    assert [last[text] for text in ("T", "MANY", "ACT", "X[]@", "BLOCK-SUM", "CONSTANT", "v")] == [
        ("type",),
        ("variable", "readonly"),
        ("macro",),
        ("parameter",),
        ("function", "defaultLibrary"),
        ("keyword",),
        ("variable",),
    ]


@pytest.mark.parametrize(
    ("before", "title", "after"),
    [
        ("1.0 RE|LU DROP", "include", "\\! include activations\n1.0 RELU DROP"),
        ("\\! hook H 1.0 F|+", "stack comment", "\\! hook H ( f -- f ) 1.0 F+"),
        ("\\! hook H ( x -- ) DO|RP", "DROP", "\\! hook H ( x -- ) DROP"),
        ("\\! param A f32[|M] -- a\n", "param M", "\\! param A f32[M] -- a\n\\! param M i64\n"),
        ("\\! shared A f32[|M]", "const M", "\\! const M 1\n\\! shared A f32[M]"),
    ],
)
async def test_quick_fixes(editor, before, title, after):
    buffer = await editor.open("\\! kernel k\n" + before.replace("|", ""))
    cursor = buffer.at(before)
    actions = await buffer.ask("codeAction", range=types.Range(cursor, cursor), context=types.CodeActionContext([]))
    (action,) = (each for each in actions if title in each.title)
    await buffer.send(buffer.after(action.edit))
    assert (buffer.text, buffer.diagnostics) == ("\\! kernel k\n" + after, [])
