import re

import pytest
import pytest_asyncio
from lsprotocol import types
from markdown_it import MarkdownIt

import warpforth as wf
from tests.server.editor import HEADER, Editor
from tests.support import ROOT

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROGRAM = (
    HEADER
    + """\\! input N 3
\\! grid N

\\ Adds one product
\\ to a sum.
: step { acc row -- acc' }  row CELLS X + F@ acc F+ ;
: swap3  SWAP ROT ;
: spare { unread } ;

TID-Y { row }  0.0 { acc }
row acc N 0 DO
  I 1 > IF
    I step
  ELSE
    2.0 F*
  THEN
LOOP
X F! DROP
"""
)


@pytest_asyncio.fixture(loop_scope="module")
async def program(editor):
    return await editor.open(PROGRAM)


async def test_diagnostics_are_those_of_check_and_follow_edits(editor):
    buffer = await editor.open(HEADER + "N IF 1 ELSE 1 2 THEN\nLANE IF BARRIER THEN DUPP")
    assert [(d.code, d.message) for d in buffer.diagnostics] == [(d.code, d.message) for d in wf.check(buffer.text)]
    assert [(buffer.marked(d.range), d.severity) for d in buffer.diagnostics] == [
        ("THEN", 1),
        ("BARRIER", 2),
        ("DUPP", 1),
    ]
    links = [d.code_description.href for d in buffer.diagnostics]
    assert links == [f"{(ROOT / 'docs/diagnostics.md').resolve().as_uri()}#{d.code}" for d in buffer.diagnostics]
    related = [(buffer.marked(each.location.range), each.message) for each in buffer.diagnostics[0].related_information]
    assert related[:2] == [("IF", "this arm leaves ( n )"), ("ELSE", "this arm leaves ( n n )")]
    await buffer.replace("1 2 THEN", "2 THEN DROP")
    await buffer.replace("LANE IF BARRIER THEN DUPP", "")
    assert buffer.diagnostics == []


async def test_closing_clears_diagnostics_and_later_requests_get_null(editor):
    buffer = await editor.open("oops")
    editor.client.text_document_did_close(types.DidCloseTextDocumentParams(buffer.identifier))
    assert not (await editor.published()).diagnostics
    assert await buffer.ask("hover", "o|ops") is None


@pytest.mark.parametrize(
    ("context", "texts"),
    [
        ("2.0 F|*", ["F* ( f1 f2 -- f3 )", "Multiplies", "before ( row acc:f 2.0 )", "after  ( row f )"]),
        ("I st|ep", [": step ( acc:f row -- acc':f )", "Adds one product\nto a sum", "before ( row acc:f I )"]),
        (": sw|ap3", ["( x1 x2 x3 -- x3 x2 x1 )"]),
        ("CELLS X |+", ["before ( n X )", "after  ( addr:X )"]),
        ("F@ a|cc", ["acc ( -- f )", "A local, from line 11"]),
        ("param DA|TA", ["DATA ( -- addr )", "`i64[4]`, 32 bytes", "the \\*data\\*"]),
        ("grid |N", ["A scalar param", "after  ( N )"]),
        ("\\! sha|red", ["shared NAME", "shared memory"]),
        ("|2.0", ["$4000000000000000"]),
        ("|I 1 >", ["innermost", "line 16"]),
        ("F+ |;", ["before ( f )"]),
    ],
)
async def test_hover(program, context, texts):
    found = (await program.ask("hover", context)).contents.value
    assert [text for text in texts if text not in found] == [], found


async def test_hover_goes_on_past_errors(editor):
    buffer = await editor.open(HEADER + "1 oops 2.5 FABS \\ a comment")
    assert "before ( .. 2.5 )" in (await buffer.ask("hover", "F|ABS")).contents.value
    assert await buffer.ask("hover", "com|ment") is None


async def test_the_users_text_stays_text_in_markdown(editor):
    hostile = "<img src=x> [a](https://example.com) **b** `c` &amp; | # ~~d~~"
    buffer = await editor.open(f"\\! kernel k\n\\ {hostile}\n\\ ---\n: ```<b> {{ ````* }} ````* ;\n1 ```<b> DROP")
    for context in ("1 `|``<b>", "} `|```*"):
        tokens = MarkdownIt().parse((await buffer.ask("hover", context)).contents.value)
        assert {token.type for token in tokens} == {"fence", "paragraph_open", "inline", "paragraph_close"}
        inline = [child for token in tokens for child in token.children or ()]
        assert {child.type for child in inline} <= {"text", "softbreak"}
        assert "````*" in tokens[0].content
    assert hostile in MarkdownIt().parse((await buffer.ask("hover", "1 `|``<b>")).contents.value)[2].children[0].content


async def test_inlay_hints(program):
    hints = await program.ask("inlayHint", range=program.whole)
    lines = program.with_edits([types.TextEdit(types.Range(h.position, h.position), f" «{h.label}»") for h in hints])
    assert lines.splitlines()[10:] == [
        ": step «( acc:f row -- acc':f )» { acc row -- acc' }  row CELLS X + F@ acc F+ ;",
        ": swap3 «( x1 x2 x3 -- x3 x2 x1 )»  SWAP ROT ;",
        ": spare «( unread -- )» { unread } ;",
        "",
        "TID-Y { row }  0.0 { acc } «( )»",
        "row acc N 0 DO «( row acc:f )»",
        "  I 1 > IF «( row acc:f )»",
        "    I step «( row f )»",
        "  ELSE «( row acc:f )»",
        "    2.0 F* «( row f )»",
        "  THEN «( row f )»",
        "LOOP «( row f )»",
        "X F! DROP «( )»",
    ]
    assert wf.check(program.with_edits([edit for hint in hints for edit in hint.text_edits or ()])) == []
    one_line = await program.ask("inlayHint", range=types.Range(types.Position(17, 0), types.Position(18, 0)))
    assert [hint.position.line for hint in one_line] == [17]


@pytest.mark.parametrize(
    ("code", "labels"),
    [
        ("1 2\nN IF\n3 +", ["( 1 2 )", "( 1 2 )", "( 1 5 )"]),
        ("N 0 DO I\nN 0 DO I\nBEGIN 1.5 N WHILE J", ["( I )", "( J I )", "( J I 1.5 J )"]),
        ("1 2 {: a :}\n3 TO a\nCASE 1 OF", ["( 1 )", "( 1 )", "( )"]),
        ("N IF 1 EXIT\nTHEN", ["( 1 )", "( )"]),
        (": at { i base } i CELLS base + ;\n1 X at", ["( i base:addr -- addr )", "( addr:X )"]),
    ],
)
async def test_hints_while_typing(editor, code, labels):
    buffer = await editor.open(HEADER + code)
    assert [hint.label for hint in await buffer.ask("inlayHint", range=buffer.whole)] == labels


async def test_hints_can_be_turned_off():
    async with Editor.start(initialization_options={"inlayHints": {"stacks": False}}) as editor:
        buffer = await editor.open(": f DUP\n;\n: g ( -- ) ;")
        assert [hint.label for hint in await buffer.ask("inlayHint", range=buffer.whole)] == ["( x -- x x )"]
        settings = {"warpforth": {"inlayHints": {"effects": False}}}
        editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
        assert [hint.label for hint in await buffer.ask("inlayHint", range=buffer.whole)] == ["( x x )", "( x x )"]


@pytest.mark.parametrize(
    ("code", "offered", "withheld"),
    [
        (
            ": a ; : b { p } N IF 1 { q } THEN 2 { r } | ; : c ;",
            {"a", "p", "r", "DATA", "DUP", "IF .. THEN"},
            {"b", "c", "q"},
        ),
        (": a { p } ; | : c ;", {"a", "c"}, {"p"}),
        ("\\! |", {"param", "grid"}, {"DUP"}),
        ("\\!pa|", {"param"}, {"DUP"}),
        ("\\! param Y |", {"i64", "f64[N]"}, {"param"}),
        ("\\! expect |", {"DATA", "X"}, {"N", "TMP"}),
        ("\\! input X |", {"arange"}, {"X"}),
        ("\\! block 2 |", {"N", "*", "fixed"}, {"TID-X", "DATA"}),
    ],
)
async def test_completion(editor, code, offered, withheld):
    buffer = await editor.open(HEADER + code.replace("|", ""))
    labels = {item.label for item in (await buffer.ask("completion", HEADER + code)).items}
    assert (offered - labels, withheld & labels) == (set(), set())


@pytest.mark.parametrize(
    "code",
    [
        "\\ a comment |",
        "( a | b )",
        ": |",
        ": f { a |",
        "\\! param Y i64 -- the |",
        ":f|",
        "{ a\n b| }",
        "12|",
        "( c )|",
    ],
)
async def test_no_completion_in_comments_or_for_new_names(editor, code):
    buffer = await editor.open(HEADER + code.replace("|", ""))
    assert await buffer.ask("completion", "\n" + code) is None


async def test_completion_replaces_the_whole_word_so_far(editor):
    buffer = await editor.open(HEADER + "1 TID-")
    (item,) = (item for item in (await buffer.ask("completion", "1 TID-|")).items if item.label == "TID-Y")
    assert buffer.with_edits([item.text_edit]) == HEADER + "1 TID-Y"


@pytest.mark.parametrize(
    ("context", "active"), [("I step|", "row"), ("X F! |", "addr"), ("param X |f64", "DTYPE|DTYPE[DIMS]")]
)
async def test_signature_help(program, context, active):
    found = await program.ask("signatureHelp", context)
    signature = found.signatures[0]
    assert signature.label[slice(*signature.parameters[found.active_parameter].label)] == active


@pytest.mark.parametrize(
    ("use", "declaration"),
    [
        ("I |step", ": |step"),
        ("F@ |acc", "{ |acc row"),
        ("row |acc N", "{ |acc }"),
        ("grid |N", "param |N"),
        ("|X F!", "param |X"),
        ("|I step", "0 |DO"),
    ],
)
async def test_go_to_definition(program, use, declaration):
    found = await program.ask("definition", use)
    assert (found.uri, found.range.start) == (program.uri, program.at(declaration))


async def test_references(program):
    found = await program.ask("references", "acc |N", context=types.ReferenceContext(include_declaration=False))
    assert [each.range.start for each in found] == [program.at(each) for each in ("input |N", "grid |N", "acc |N")]


@pytest.mark.parametrize(
    ("place", "words"),
    [
        ("|ELSE", ["IF", "ELSE", "THEN"]),
        ("|LOOP", ["DO", "LOOP"]),
        ("|I step", ["DO", "I", "I", "LOOP"]),
        ("ROT |;", [":", ";"]),
        ("|row CELLS", ["row", "row"]),
    ],
)
async def test_highlights(program, place, words):
    assert [program.marked(each.range) for each in await program.ask("documentHighlight", place)] == words


@pytest.mark.parametrize(
    ("place", "name", "changes"),
    [
        ("param |N", "COUNT", {" N": " COUNT"}),
        ("I |step", "DUP", {"step": "DUP"}),
        ("F@ |acc", "sum", {"{ acc row": "{ sum row", "F@ acc": "F@ sum"}),
        (": |spare", "row", {"spare": "row"}),
    ],
)
async def test_rename(program, place, name, changes):
    assert program.marked(await program.ask("prepareRename", place)) in next(iter(changes))
    expected = PROGRAM
    for old, new in changes.items():
        expected = expected.replace(old, new)
    edit = await program.ask("rename", place, new_name=name)
    assert program.after(edit) == expected


@pytest.mark.parametrize(
    ("place", "name"),
    [("I |step", each) for each in ("swap", "Swap3", "x", "row", "12", "a b", "", ";", "\\", "(a")]
    + [("F@ |acc", "X"), ("param |N", "fixed")],
)
async def test_a_rename_that_would_change_a_meaning_is_refused(program, place, name):
    assert re.search("cannot be a name|already means", await program.refused("rename", place, new_name=name))


async def test_document_symbols(program):
    found = await program.ask("documentSymbol")
    assert [each.name for each in found] == ["k", "DATA", "X", "N", "TMP", "step", "swap3", "spare", "row", "acc"]
    step = found[5]
    assert (step.detail, [child.name for child in step.children]) == ("( acc:f row -- acc':f )", ["acc", "row"])
    assert program.marked(step.range) == PROGRAM.splitlines()[10]


async def test_workspace_symbols_come_from_buffers_and_files(tmp_path):
    (tmp_path / "closed one.forth").write_text(": on-disk ;")
    (tmp_path / "open.forth").write_text(": old-disk ;")
    async with Editor.start(root_uri=tmp_path.as_uri()) as editor:
        await editor.open(": unsaved-disk ; : other ;", (tmp_path / "open.forth").as_uri())
        found = await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("DSK"))
    assert [(each.name, each.location.uri) for each in found] == [
        ("on-disk", (tmp_path / "closed one.forth").as_uri()),
        ("unsaved-disk", (tmp_path / "open.forth").as_uri()),
    ]


async def test_folding(program):
    found = [(each.start_line, each.end_line, each.kind) for each in await program.ask("foldingRange")]
    assert found == [(0, 6, None), (8, 9, "comment"), (15, 20, None), (16, 17, None), (18, 19, None)]


async def semantic_tokens(buffer, name="semanticTokens/full", **fields):
    data, legend = (await buffer.ask(name, **fields)).data, buffer.editor.capabilities.semantic_tokens_provider.legend
    line, character, found = 0, 0, []
    for lines, step, length, type, bits in zip(*[iter(data)] * 5, strict=True):
        line, character = line + lines, step if lines else character + step
        text = buffer.marked(types.Range(types.Position(line, character), types.Position(line, character + length)))
        modifiers = {name for bit, name in enumerate(legend.token_modifiers) if bits >> bit & 1}
        found.append((text, legend.token_types[type], modifiers))
    return found


async def test_semantic_tokens_dim_what_is_unused(program):
    tokens = await semantic_tokens(program)
    unused = [text for text, _, modifiers in tokens if "unused" in modifiers]
    assert unused == ["DATA", "TMP", "swap3", "spare", "unread"]
    assert program.diagnostics == []
    assert " ".join(text for text, *_ in tokens).split() == re.sub(r"[][]", " ", PROGRAM).split()
    last_line = await semantic_tokens(
        program, "semanticTokens/range", range=types.Range(program.at("|X F!"), program.whole.end)
    )
    assert [(text, type) for text, type, _ in last_line] == [
        ("X", "parameter"),
        ("F!", "function"),
        ("DROP", "function"),
    ]


async def test_a_redefined_word_is_coloured_as_the_users(editor):
    tokens = await semantic_tokens(await editor.open(": IF ( a\nb ) ; : f IF ;"))
    assert [each for each in tokens if each[0] in ("IF", "( a", "b )")] == [
        ("IF", "function", {"declaration"}),
        ("( a", "comment", set()),
        ("b )", "comment", set()),
        ("IF", "function", set()),
    ]


async def test_formatting(editor):
    options = types.FormattingOptions(8, False)
    buffer = await editor.open("\\! kernel k\r\n1 IF \r\n2 DROP\r\n\tTHEN")
    assert (
        buffer.with_edits(await buffer.ask("formatting", options=options))
        == "\\! kernel k\r\n1 IF\r\n  2 DROP\r\nTHEN\r\n"
    )
    await buffer.replace("THEN", "")
    assert await buffer.ask("formatting", options=options) is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (HEADER + "1 DO|RP", HEADER + "1 DROP"),
        (HEADER + "1.0 2.0 |+ X F!", HEADER + "1.0 2.0 F+ X F!"),
        (HEADER + "1 2.0 F|+ X F!", HEADER + "1.0 2.0 F+ X F!"),
        (HEADER + "6 3 |& DATA !", HEADER + "6 3 AND DATA !"),
        (HEADER + "\\! input D|TA 1", HEADER + "\\! input DATA 1"),
        (HEADER + "TMP |@ DROP", HEADER + "TMP S@ DROP"),
        (": f (|n -- n) 1 + ;", ": f ( n -- n ) 1 + ;"),
        (": f ( a |-- ) 1.0 F+ ;", ": f ( a -- f ) 1.0 F+ ;"),
        (": |f 1.0 F+ ;", ": f ( f -- f ) 1.0 F+ ;"),
        ("\\ note\r\n|1 DROP", "\\! kernel untitled-1\r\n\\ note\r\n1 DROP"),
    ],
)
async def test_quick_fixes(editor, before, after):
    buffer = await editor.open(before.replace("|", ""), "untitled:untitled-1")
    cursor = buffer.at(before)
    actions = await buffer.ask("codeAction", range=types.Range(cursor, cursor), context=types.CodeActionContext([]))
    assert actions[0].kind == "quickfix"
    await buffer.send(buffer.after(actions[0].edit))
    assert (buffer.text, buffer.diagnostics) == (after, [])


async def test_code_lenses_stand_on_the_kernel_line(editor):
    buffer = await editor.open("\\ first\n\\! kernel k\n")
    found = [(lens.range.start.line, lens.command.title) for lens in await buffer.ask("codeLens")]
    assert found == [(1, "Run on GPU"), (1, "Run on CPU"), (1, "Check for races"), (1, "Show PTX")]
    assert not await (await editor.open(": library ;")).ask("codeLens")


async def test_a_standard_word_at_the_very_start_brings_its_include_in_the_same_edit(editor):
    buffer = await editor.open("WARP-S")
    (item,) = [each for each in (await buffer.ask("completion", "WARP-S|")).items if each.label == "WARP-SUM"]
    assert (buffer.with_edits([item.text_edit]), item.additional_text_edits) == ("\\! include warp\nWARP-SUM", None)


async def test_a_selection_grows_and_a_store_is_a_write(editor):
    buffer = await editor.open(HEADER + "0 X[]@  1 X[]!")
    (chain,) = await buffer.ask("selectionRange", positions=[buffer.at("|X[]!")])
    assert [buffer.marked(each.range) for each in (chain, chain.parent)] == ["X[]!", "1 X[]!"]
    found = await buffer.ask("documentHighlight", "|X[]!")
    assert [each.kind for each in found[1:]] == [types.DocumentHighlightKind.Read, types.DocumentHighlightKind.Write]
