"""`warpforth.run` with `sanitize`."""

import asyncio

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.server.editor import Buffer
from tests.server.test_commands import ENDLESS, eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

RACY = """\\! kernel mirror
\\! param the_out i32[64,2]
\\! shared S i32[128]
\\! block 64
\\! expect the_out 63 0 62
: slot  2* S[] ;
: put  slot []! ;
: get  slot []@ ;
TID-X TID-X put
( é😀 ) 63 TID-X - get  TID-X 0 the_out[]!
"""
CLEAN = RACY.replace("TID-X put", "TID-X put BARRIER")


def marked(buffer, found):
    return buffer.marked(types.Range(*(types.Position(**found["range"][end]) for end in ("start", "end"))))


def codes(buffer):
    return [each.code for each in buffer.diagnostics]


async def test_a_race_names_both_accesses_and_their_calls(editor):
    buffer = await editor.open(RACY)
    result = await buffer.run(sanitize=True, device="cuda")
    assert (result["ok"], result["device"], result["expect"], len(result["ranges"])) == (False, "cpu", None, 1)
    (finding,), (diagnostic,) = result["findings"], buffer.diagnostics
    assert (finding["code"], finding["array"], finding["other"]["line"]) == ("data-race", "S", 7)
    assert [marked(buffer, each) for each in (finding, *finding["related"])] == ["[]@", "get", "[]!", "put"]
    assert (diagnostic.message, buffer.marked(diagnostic.range)) == (finding["message"], "[]@")
    related = [(buffer.marked(each.location.range), each.message) for each in diagnostic.related_information]
    assert (related[0], related[2]) == (("get", "called here"), ("put", "the other access is called here"))
    assert related[1][0] == "[]!" and related[1][1].endswith("writes it here")


async def test_findings_outlast_a_plain_run_but_not_an_edit(editor):
    buffer = await editor.open(RACY.replace("\\! expect the_out 63 0 62\n", ""))
    await buffer.run(sanitize=True)
    plain = await buffer.run(device="cpu")
    assert plain["ok"] and plain.keys().isdisjoint({"findings", "counts", "ranges"})
    assert codes(buffer) == ["data-race"]
    await buffer.replace("mirror", "other")
    assert codes(buffer) == []


async def test_a_clean_check_gives_counts(editor):
    buffer = await editor.open(CLEAN)
    result = await buffer.run(sanitize=True)
    counts = result["counts"]
    assert (result["ok"], result["findings"], result["expect"]["passed"], codes(buffer)) == (True, [], True, [])
    assert (counts["barriers"], counts["sharedLoads"], counts["arrays"]["S"]["bytesRead"]) == (1, 64, 256)
    assert counts["arrays"]["the_out"]["writes"] == {"never": 64, "once": 64, "moreThanOnce": 0}
    assert [(marked(buffer, each), each["efficiency"], each["bankConflicts"]) for each in counts["sites"]] == [
        ("[]!", 0.5, 2),
        ("[]@", 0.5, 2),
        ("the_out[]!", 0.5, 0),
    ]


async def test_a_wrong_result_with_no_finding_fails_its_expect(editor):
    buffer = await editor.open(CLEAN.replace("63 0 62", "7"))
    result = await buffer.run(sanitize=True)
    assert (result["ok"], result["findings"], result["expect"]["passed"]) == (False, [], False)
    assert [buffer.marked(each.range) for each in buffer.diagnostics] == ["7"]


async def test_a_fault_is_a_finding_and_is_marked_once(editor):
    buffer = await editor.open(CLEAN.replace("i32[64,2]", "i32[63,2]"))
    assert [each["code"] for each in (await buffer.run(sanitize=True))["findings"]] == ["out-of-bounds"]
    assert (await buffer.run(device="cpu"))["failure"] == "out-of-bounds"
    assert codes(buffer) == ["out-of-bounds"]


async def test_a_timeout_is_a_finding_that_the_next_clean_check_clears(editor):
    buffer = await editor.open("\\! kernel slow\n\\! param A i64[1]\n\\! block 1\n30000000 0 DO  I A +!  LOOP")
    result = await buffer.run(sanitize=True, timeout=0.001)
    assert (result["ok"], codes(buffer)) == (False, ["timeout"])
    assert (await buffer.run(sanitize=True))["ok"]
    assert codes(buffer) == []


async def test_a_check_can_be_cancelled(editor):
    buffer, reports = await editor.open(ENDLESS), editor.client.progress_reports
    reports.clear()
    request = asyncio.create_task(buffer.run(sanitize=True, timeout=100))
    token = await eventually(lambda: next((key for key, values in reports.items() if "races" in str(values)), None))
    editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
    with pytest.raises(JsonRpcException) as caught:
        await request
    assert (caught.value.code, codes(buffer)) == (types.LSPErrorCodes.RequestCancelled, [])
    assert (await (await editor.open(CLEAN)).run(sanitize=True))["ok"]


async def test_a_race_in_a_library_leads_to_its_accesses(editor, tmp_path):
    path = tmp_path / "library.forth"
    path.write_text("\n" * 20 + ": store { é😀 }  1 é😀 ! ;\n: put  store ;\n: get  @ ;")
    header = '\\! kernel k\n\\! include "library.forth"\n\\! param A i64[1]\n\\! param B i64[1]\n\\! block 2\n'
    kernel = await editor.open(header + "TID-X IF A put ELSE A get B ! THEN", (tmp_path / "k.forth").as_uri())
    buffers = {kernel.uri: kernel, path.as_uri(): Buffer(editor, path.as_uri(), path.read_text())}

    def words(places):
        return [(each["uri"] == kernel.uri, marked(buffers[each["uri"]], each)) for each in places]

    result = await kernel.run(sanitize=True)
    (finding,), (diagnostic,) = result["findings"], kernel.diagnostics
    read, write = [(False, "@"), (True, "get")], [(False, "!"), (False, "store"), (True, "put")]
    assert words([finding, *finding["related"]]) == words(result["places"]) == read + write
    assert (words(finding["trace"]), words(finding["other"]["trace"])) == (read, write)
    assert sorted(words(each["trace"]) for each in result["counts"]["sites"]) == [write, read, [(True, "!")]]
    assert kernel.marked(diagnostic.range) == marked(kernel, {"range": result["ranges"][0]}) == "get"
    related = [buffers[each.location.uri].marked(each.location.range) for each in diagnostic.related_information]
    assert related[:4] == ["@", "!", "store", "put"]


async def test_a_broken_buffer_has_no_counts(editor):
    result = await (await editor.open(f"{ENDLESS} oops")).run(sanitize=True)
    assert (result["ok"], result["failure"], result["findings"], result["counts"]) == (False, "compile-error", [], None)


@pytest.mark.parametrize(
    ("source", "start"), [(RACY, "1 finding; on line 8, `[]@` reads"), (CLEAN, "No races found; expect passed")]
)
async def test_the_lens_shows_its_verdict_in_any_editor(editor, source, start):
    lenses = await (await editor.open(source)).ask("codeLens")
    (check,) = (lens.command for lens in lenses if "races" in lens.command.title)
    await editor.command(check.command, *check.arguments)
    assert editor.client.messages[-1].message.startswith(start)
