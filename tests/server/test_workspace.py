"""A workspace of files: links, searches that let other requests pass, and diagnostics on request."""

import asyncio
import os
import subprocess
import sys

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.editor import Editor
from tests.server.test_protocol import URI, exchange, opening
from tests.support import directives

pytestmark = pytest.mark.asyncio(loop_scope="module")

LIBRARY = ": twice 2 * ;\n: four twice twice ;\n"
EVERY_USE = types.ReferenceContext(True)


def kernel(library, code="3 twice", name="k"):
    return directives(f"kernel {name}", f'include "{library}"', "param O i64[1]") + f"{code} O !\n"


def write(root, texts):
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


async def test_answers_keep_to_the_paths_that_the_user_opened(tmp_path):
    texts = {
        "real/k.forth": kernel("vendor/lib.forth"),
        "real/j.forth": kernel("vendor/lib.forth"),
        "far/lib.forth": LIBRARY,
    }
    write(tmp_path, texts)
    (root := tmp_path / "link").symlink_to("real")
    (root / "vendor").symlink_to("../far")
    (root / "same.forth").symlink_to("j.forth")
    (root / "sub").mkdir()
    os.link(root / "j.forth", root / "hard.forth")
    async with Editor.start(root_uri=root.as_uri()) as editor:
        buffer = await editor.open(texts["real/k.forth"], (root / "k.forth").as_uri())
        assert (await buffer.ask("definition", "|twice")).uri == (root / "vendor/lib.forth").as_uri()
        found = sorted(
            each.uri.removeprefix(root.as_uri()) for each in await buffer.ask("references", "|twice", context=EVERY_USE)
        )
        assert found == ["/hard.forth", "/k.forth", *["/vendor/lib.forth"] * 3]
        symbols = await editor.client.workspace_symbol_async(types.WorkspaceSymbolParams("four"))
        assert [each.location.uri for each in symbols] == [(root / "vendor/lib.forth").as_uri()]


async def test_a_second_tab_does_not_displace_the_one_with_edits(editor, tmp_path):
    write(tmp_path, {"lib.forth": LIBRARY})
    os.link(tmp_path / "lib.forth", tmp_path / "hard.forth")
    buffer = await editor.open(kernel("lib.forth"), (tmp_path / "k.forth").as_uri())
    edited = await editor.open(LIBRARY, (tmp_path / "hard.forth").as_uri())
    await edited.replace("2 *", "100 *")
    await editor.open(LIBRARY, (tmp_path / "lib.forth").as_uri())
    assert (await buffer.run())["outputs"] == {"O": [300]}
    await edited.close()
    assert (await buffer.run())["outputs"] == {"O": [6]}


async def test_a_rename_in_a_tab_that_another_has_overtaken_says_so(editor, tmp_path):
    write(tmp_path, {"lib.forth": LIBRARY})
    (tmp_path / "soft.forth").symlink_to("lib.forth")
    older, newer = [await editor.open(LIBRARY, (tmp_path / name).as_uri()) for name in ("lib.forth", "soft.forth")]
    await newer.replace(": twice", ": x ;\n: twice")
    assert "other edits in the tab `soft.forth`" in await older.refused("rename", ": |twice", new_name="double")


async def test_a_link_on_the_way_to_an_include_is_watched(tmp_path):
    write(tmp_path, {"v1/lib.forth": LIBRARY})
    (tmp_path / "current").symlink_to("v1")
    async with Editor.start(root_uri=tmp_path.as_uri()) as editor:
        buffer = await editor.open(kernel("current/lib.forth"), (tmp_path / "k.forth").as_uri())
        assert {"**/v1", "**/current"} <= {each.id for each in editor.client.registrations}
        assert (tmp_path / "current/lib.forth").as_uri() in (
            await editor.command("warpforth.revision", {"uri": buffer.uri})
        )["uris"]


async def test_a_param_above_the_first_kernel_breaks_no_quick_fix(editor):
    buffer = await editor.open(directives("param U i64[4]", "kernel c", "blok 1"))
    (fix,) = await buffer.ask("codeAction", range=buffer.whole, context=types.CodeActionContext([]))
    assert "block 1" in buffer.after(fix.edit)


@pytest.mark.parametrize(
    ("code", "count"), [("BEGIN 3 0 DO break LOOP AGAIN", 1), ("3 0 DO BEGIN break AGAIN LOOP", 0)]
)
async def test_break_becomes_leave_only_straight_inside_a_counted_loop(editor, code, count):
    buffer = await editor.open(directives("kernel k") + code)
    place = types.Range(buffer.at("|break"), buffer.at("|break"))
    assert len(await buffer.ask("codeAction", range=place, context=types.CodeActionContext([]))) == count


async def test_a_range_in_shared_code_names_the_precision_that_it_needs(editor):
    buffer = await editor.open(": b 1.5 F>BITS ;\n" + directives("kernel a", "precision f32", "kernel c"))
    assert "1069547520. That is at `precision f32`." in (await buffer.ask("hover", "|F>BITS")).contents.value


async def test_any_request_notices_a_change_on_disk_that_nobody_reported(editor, tmp_path):
    write(tmp_path, {"lib.forth": LIBRARY})
    buffer = await editor.open(kernel("lib.forth"), (tmp_path / "k.forth").as_uri())
    write(tmp_path, {"lib.forth": "\n\n" + LIBRARY})
    assert (await buffer.ask("definition", "|twice")).range.start.line == 2


async def test_the_call_hierarchy_crosses_files_and_kernels(tmp_path):
    several = directives('include "lib.forth"') + ": eight four twice ;\n"
    several += (
        directives("kernel a", "hook H twice") + "1 H eight DROP\n" + directives("kernel b") + ": own ;\n1 twice DROP"
    )
    write(tmp_path, {"lib.forth": LIBRARY, "several.forth": several})
    async with Editor.start(root_uri=tmp_path.as_uri()) as editor:
        buffer, client = await editor.open(kernel("lib.forth"), (tmp_path / "k.forth").as_uri()), editor.client
        (twice,) = await buffer.ask("prepareCallHierarchy", "|twice")
        incoming = await client.call_hierarchy_incoming_calls_async(types.CallHierarchyIncomingCallsParams(twice))
        callers = {call.from_.name: call for call in incoming}
        assert {name: len(call.from_ranges) for name, call in callers.items()} == {
            "four": 2,
            "k": 1,
            "eight": 1,
            "H": 1,
            "b": 1,
        }

        async def callees(item):
            outgoing = await client.call_hierarchy_outgoing_calls_async(types.CallHierarchyOutgoingCallsParams(item))
            return [(call.to.name, call.to.uri.rpartition("/")[2]) for call in outgoing]

        assert await callees(callers["eight"].from_) == [("four", "lib.forth"), ("twice", "lib.forth")]
        assert await callees(callers["H"].from_) == await callees(callers["b"].from_) == [("twice", "lib.forth")]
        assert await buffer.ask("prepareCallHierarchy", "twice |O") is None


async def test_each_kernel_has_its_place_in_the_outline(editor):
    text = (
        directives("const N 2")
        + ": shared ;\n"
        + "".join(directives(f"kernel {name}") + ": own shared ;\nown\n" for name in "ab")
    )
    buffer = await editor.open(text)
    outline = [(each.name, [child.name for child in each.children]) for each in await buffer.ask("documentSymbol")]
    assert outline == [("N", []), ("shared", []), ("a", ["own"]), ("b", ["own"])]
    assert len(await buffer.ask("references", ": |shared", context=EVERY_USE)) == 3
    assert len(await buffer.ask("references", "b\n: |own", context=EVERY_USE)) == 2


async def test_a_long_search_shows_progress_lets_a_hover_pass_and_can_be_cancelled(tmp_path):
    long = "".join(f": w{n} {{ a }} a twice ;\n" for n in range(200))
    write(
        tmp_path, {"lib.forth": LIBRARY} | {f"k{n}.forth": kernel("lib.forth", name=f"k{n}") + long for n in range(400)}
    )
    async with Editor.start(root_uri=tmp_path.as_uri()) as editor:
        buffer, client = await editor.open(kernel("lib.forth"), (tmp_path / "k.forth").as_uri()), editor.client
        client.progress_reports["search"] = reports = []
        params = types.ReferenceParams(EVERY_USE, buffer.identifier, buffer.at("|twice"), work_done_token="search")
        search = asyncio.ensure_future(
            client.protocol.send_request_async(types.TEXT_DOCUMENT_REFERENCES, params, msg_id="long")
        )
        while len(reports) < 2 and not search.done():
            assert "twice" in (await buffer.ask("hover", "|twice")).contents.value
        client.protocol.notify(types.CANCEL_REQUEST, types.CancelParams("long"))
        with pytest.raises(JsonRpcException) as caught:
            await search
        assert caught.value.code == types.LSPErrorCodes.RequestCancelled
        assert [each.kind for each in (*reports[:2], reports[-1])] == ["begin", "report", "end"]
        assert "of 402 files" in reports[1].message


async def test_diagnostics_that_are_pulled_are_no_longer_pushed(editor, tmp_path):
    write(tmp_path, {"lib.forth": LIBRARY})
    buffer = await editor.open(kernel("lib.forth", "3 thrice"), (tmp_path / "k.forth").as_uri())
    assert len(buffer.diagnostics) == 1
    first = await buffer.ask("diagnostic")
    assert ([each.code for each in first.items], buffer.diagnostics) == (["unknown-word"], [])
    assert (await buffer.ask("diagnostic", previous_result_id=first.result_id)).kind == "unchanged"
    write(tmp_path, {"lib.forth": ": thrice 3 * ;"})
    assert list((await buffer.ask("diagnostic", previous_result_id=first.result_id)).items) == []


async def test_kept_diagnostics_move_with_their_text(editor):
    text = "".join(f": w{n} missing{n} ;  : v{n} IF\n1 THEN ;\n" for n in range(30))
    buffer = await editor.open(text)
    for old, new in [(": w3 ", "\n\n: w3 "), (": v5 ", "( \U0001f600 ) : v5 "), ("\n\n", ""), (";  : v7", ";\n: v7")]:
        await buffer.replace(old, new)
        fresh = await editor.open(buffer.text)
        assert len(fresh.diagnostics) == 60
        assert str(buffer.diagnostics).replace(buffer.uri, fresh.uri) == str(fresh.diagnostics)


async def test_hints_in_long_code_are_those_of_short_code(editor):
    line = "TID-X { t }  2 0 DO t I +\n1.5 SWAP DROP DROP LOOP\n"
    found = []
    for count in (2, 100):
        buffer = await editor.open("\\! kernel k\n" + line * count)
        last = types.Range(buffer.position(len(buffer.text) - len(line)), buffer.whole.end)
        found.append([each.label for each in await buffer.ask("inlayHint", range=last)])
    assert found == [["( n )", "( )"]] * 2


async def test_only_the_latest_of_many_quick_edits_is_checked():
    text = "\\! kernel k\n" + "1 DROP\n" * 3000
    changes = [
        {
            "method": "textDocument/didChange",
            "params": {"textDocument": URI | {"version": n}, "contentChanges": [{"text": f"{text}w{n}"}]},
        }
        for n in range(1, 41)
    ]
    _, published, _ = exchange(
        *opening(text),
        *changes,
        {"id": 1, "method": "textDocument/codeLens", "params": {"textDocument": {"uri": "untitled:none"}}},
    )
    assert len(published) < 10
    assert [each["message"] for each in published[-1]["params"]["diagnostics"]] == ["unknown word `w40`"]


async def test_a_large_file_holds_up_no_other(editor, tmp_path):
    write(tmp_path, {"lib.forth": LIBRARY})
    small, large = await editor.open(kernel("lib.forth"), (tmp_path / "k.forth").as_uri()), "untitled:large"
    text = "\\! kernel k\n" + "TID-X 1+ DROP\n" * 30_000
    assert await small.ask("hover", "|twice")  # which loads what a hover needs
    editor.client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(large, "warpforth", 0, text))
    )
    await small.replace("3", "4")
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([]))
    assert await small.ask("hover", "|twice")
    assert large not in editor.client.diagnostics
    await editor.settle()
    assert list(editor.client.diagnostics[large]) == []


async def test_a_run_that_ends_while_its_file_waits_for_a_check_is_still_published(tmp_path):
    write(tmp_path, {"lib.forth": LIBRARY})
    async with Editor.start() as editor:
        text = kernel("lib.forth").replace("3 twice", directives("expect O 7") + "3 twice")
        buffer = await editor.open(text, (tmp_path / "k.forth").as_uri())
        run = asyncio.ensure_future(buffer.run())
        await asyncio.sleep(0)
        large = types.TextDocumentItem("untitled:large", "warpforth", 0, "\\! kernel k\n" + "TID-X 1+ DROP\n" * 30_000)
        editor.client.text_document_did_open(types.DidOpenTextDocumentParams(large))
        editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([]))
        assert not (await run)["ok"]
        await editor.settle()
        assert [each.code for each in buffer.diagnostics] == ["expect-failed"]


@pytest.mark.parametrize("by", ["option", "initialize"])
async def test_the_server_ends_with_its_client(by):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as client:
        option = [f"--clientProcessId={client.pid}"] * (by == "option")
        server = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "warpforth", "lsp", *option, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        process = client.pid if by == "initialize" else "null"
        body = (
            f'{{"jsonrpc":"2.0","id":1,"method":"initialize","params":{{"capabilities":{{}},"processId":{process}}}}}'
        )
        server.stdin.write(f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        assert await server.stdout.readline()
        client.kill()
        assert await asyncio.wait_for(server.wait(), 20) == 1
