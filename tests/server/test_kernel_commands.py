"""The commands, in a file with several kernels."""

import pytest

from tests.server.test_sanitizer import marked

pytestmark = pytest.mark.asyncio(loop_scope="module")

TWO = """\
: put  TID-X SWAP ! ;

\\! kernel first
\\! param A i64[1]
\\! expect A 7
1111 A !

\\! kernel second
\\! param B i64[1]
\\! block 2
B put
"""


async def test_each_kernel_has_its_own_lenses(editor):
    buffer = await editor.open(TWO)
    lenses = [each for each in await buffer.ask("codeLens") if each.command.title in ("Run on CPU", "Show PTX")]
    assert [each.range.start.line for each in lenses] == [2, 2, 7, 7]
    results = [await editor.command(each.command.command, *each.command.arguments) for each in lenses]
    assert [each["kernel"] for each in results] == ["first", "first", "second", "second"]
    assert (results[0]["outputs"], list(results[2]["outputs"])) == ({"A": [1111]}, ["B"])
    assert [each["ptx"].count(".entry") for each in results[1::2]] == [1, 1]
    assert 0 in results[3]["lines"]  # the shared word's own line
    listed = (await editor.command("warpforth.kernels", {"uri": buffer.uri}))["kernels"]
    assert [(each["name"], each["range"]["start"]["line"]) for each in listed] == [("first", 2), ("second", 7)]


@pytest.mark.parametrize("command", ["warpforth.run", "warpforth.ptx"])
@pytest.mark.parametrize("kernel", [None, "third"])
async def test_a_missing_or_wrong_name_lists_the_choices(editor, command, kernel):
    result = await editor.command(command, {"uri": (await editor.open(TWO)).uri, "kernel": kernel})
    assert result["failure"] == "bad-argument" and "`first`" in result["error"] and "`second`" in result["error"]


async def test_each_kernel_keeps_the_diagnostics_of_its_own_runs(editor):
    buffer = await editor.open(TWO)
    race = await buffer.run(kernel="second", sanitize=True)
    assert [marked(buffer, each) for each in race["findings"][0]["trace"]] == ["!", "put"]
    for name in ("first", "FIRST"):
        await buffer.run(kernel=name, sanitize=True)
        assert [each.code for each in buffer.diagnostics] == ["data-race", "expect-failed"]


async def test_a_kernel_runs_while_another_has_errors(editor):
    buffer = await editor.open(TWO + "oops")
    assert (await buffer.run(kernel="first"))["outputs"] == {"A": [1111]}
    assert (await buffer.run(kernel="second"))["failure"] == "compile-error"
