"""What nothing uses is dimmed, and nothing else is."""

import pytest
from lsprotocol import types

import warpforth as wf
from tests.server.editor import Editor
from tests.server.test_features import semantic_tokens
from tests.support import EXAMPLES, directives

pytestmark = pytest.mark.asyncio(loop_scope="module")
KERNEL = directives("kernel k", *(f"param {name} i64" for name in "NGAHU"), "param X i64[N]", "param IDLE i64[2]")
KERNEL += directives("grid G", "assert A", "hook HOOK H", "input U 1")
KERNEL += "1 2 3 { read set _meant }  read TO set  HOOK 0 X[]!\n"


async def test_unused_params_and_locals_are_tagged(editor):
    buffer = await editor.open(KERNEL)
    assert (buffer.dimmed, buffer.diagnostics, wf.check(KERNEL)) == (["U", "IDLE", "set"], [], [])
    await buffer.replace("read TO set", "read set U + + IDLE !")
    assert buffer.dimmed == []


async def test_uses_are_followed_through_edits_of_many_definitions(editor):
    words = "".join(f": w{n} {{ a{n} }} a{n} ;\n" for n in range(200))
    buffer = await editor.open(directives("kernel k", "param P i64") + words)
    assert buffer.dimmed == ["P"]
    await buffer.replace("} a150 ;", "} P ;")
    assert buffer.dimmed == ["a150"]


async def test_a_client_that_cannot_dim_gets_no_hint():
    async with Editor.start(capabilities=types.ClientCapabilities()) as editor:
        assert (await editor.open(KERNEL)).dimmed == []


async def test_no_example_has_an_unused_name(editor):
    for path in EXAMPLES:
        assert (await editor.open(path.read_text(), path.as_uri())).dimmed == [], path


async def test_a_shared_word_is_used_if_any_kernel_uses_it(editor):
    shared = ": first ;  : second ;  : hidden ;  : idle ;  1 CONSTANT ONE  2 CONSTANT TWO\n"
    buffer = await editor.open(f"{shared}\\! kernel a\nfirst\n\\! kernel b\n: hidden ;  second hidden ONE .")
    tokens = await semantic_tokens(buffer)
    assert [text for text, _, modifiers in tokens if "unused" in modifiers] == ["hidden", "idle", "TWO"]
