import asyncio
import re
from pathlib import Path
from urllib.parse import unquote, urlparse

import numpy as np
import psutil
import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

import warpforth as wf
from tests.cli.conftest import DOUBLE
from tests.server.editor import Editor
from tests.support import ROOT
from warpforth.diagnostics.source import Source
from warpforth.errors import DeviceError
from warpforth.runtime.devices.cuda.device import CudaDevice
from warpforth_lsp import jobs
from warpforth_lsp.job_types import Program, PtxJob, RunJob

pytestmark = pytest.mark.asyncio(loop_scope="module")

ENDLESS = "\\! kernel endless\n\\! param A i64[1]\n1 A !\nBEGIN A @ 0= UNTIL"


async def eventually(condition):
    async with asyncio.timeout(30):
        while not (result := condition()):
            await asyncio.sleep(0.01)
    return result


def program_of(text):
    """For a job that is performed in this process."""
    return Program(uri="untitled:k", source=Source(text, "k"), revision="", included={}, uris={}, encoding="utf-8")


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def start_endless(editor):
    """Returns once the kernel is running: the request, its progress token, and the worker."""
    buffer, reports = await editor.open(ENDLESS), editor.client.progress_reports
    reports.clear()
    params = types.ExecuteCommandParams("warpforth.run", [{"uri": buffer.uri, "device": "cpu", "timeout": 100}])
    request = asyncio.wrap_future(
        editor.client.protocol.send_request(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id=buffer.uri)
    )
    token = await eventually(lambda: next((key for key, values in reports.items() if "running" in str(values)), None))
    (worker,) = editor.process.children()
    return buffer, request, token, worker


async def test_opening_runs_nothing_and_the_server_never_loads_llvm():
    async with Editor.start() as editor:
        buffer = await editor.open(DOUBLE)
        await buffer.ask("codeLens")
        assert editor.process.children() == []
        assert (await buffer.run())["ok"]
        libraries = " ".join(each.path for each in editor.process.memory_maps())
        assert "python" in libraries
        assert not re.search("llvmlite|numpy|libcuda", libraries)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.standin)])
async def test_run_uses_the_unsaved_buffer_and_a_warm_worker(editor, device):
    buffer = await editor.open(DOUBLE)
    result = await buffer.run(device=device)
    assert (result["ok"], result["device"][:4], result["truncated"]) == (True, device, [])
    assert result["outputs"] == {"IN": [10, 20, 30, 40], "OUT": [20, 40, 60, 80]}
    assert result["shapes"] == {"IN": [4], "OUT": [4]}
    assert result["expect"] == {"passed": True, "checked": 4, "wrong": 0, "wrongElements": {}, "differences": []}
    workers = editor.process.children()
    await buffer.replace("DUP +", "DUP 20 > IF 50 LSHIFT ELSE 2 * THEN")
    result = await buffer.run(device=device, limit=3)
    assert (result["ok"], result["outputs"]["OUT"], result["truncated"]) == (
        False,
        [20, 40, str(30 << 50)],
        ["IN", "OUT"],
    )
    assert result["expect"]["differences"][0] == {"name": "OUT", "index": 2, "expected": 60, "actual": str(30 << 50)}
    assert [buffer.marked(each.range) for each in buffer.diagnostics] == ["60"]
    assert editor.process.children() == workers


async def test_a_difference_is_in_the_notation_of_its_expect(editor):
    lines = ["kernel k", "param X u8[2]", "param Y u64[2]", 'input X "no"', 'expect X "na"']
    lines += [f"input Y {2**64 - 1}", "expect Y $FF", "param B bool[2]", "input B true"]
    buffer = await editor.open("".join(f"\\! {line}\n" for line in lines))
    result = await buffer.run()
    assert result["outputs"] == {"X": [110, 111], "Y": [str(2**64 - 1), 0], "B": [1, 0]}
    shown = [(each["expected"], each["actual"]) for each in result["expect"]["differences"]]
    assert shown == [('"a"', '"o"'), ("$FF", "$" + "F" * 16)]
    assert [buffer.marked(each.range) for each in buffer.diagnostics if each.code == "expect-failed"] == ["a", "$FF"]


async def test_what_json_cannot_hold_is_a_string(editor):
    buffer = await editor.open("\\! kernel k\n\\! param X f64[3]\n\\! input X nan -inf 1e300")
    assert (await buffer.run())["outputs"] == {"X": ["NaN", "-Infinity", 1e300]}


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
async def test_narrow_floats_have_their_shortest_digits_and_arrays_their_shapes(editor, dtype):
    header = f"\\! kernel k\n\\! param X {dtype}[N,2]\n\\! param N i64\n\\! input N 3\n\\! input X 0.1 nan 1.5"
    result = await (await editor.open(f"{header}\n\\! expect X 7\n")).run(limit=4)
    assert (result["outputs"], result["shapes"]) == ({"X": [0.1, "NaN", 1.5, 0.0]}, {"X": [3, 2]})
    assert result["expect"]["differences"] == [{"name": "X", "index": 0, "expected": 7.0, "actual": 0.1}]


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.standin)])
async def test_what_a_kernel_prints_comes_back_bounded(editor, device):
    header = "\\! kernel k\n\\! param A i64[1]\n\\! block 1\n"
    buffer = await editor.open(header + "42 . 1.5 .S DROP", "file:///kernels/pr%C3%ADnts.forth")
    result = await buffer.run(device=device)
    assert (result["ok"], result["printedIsCut"]) == (True, False)
    assert re.fullmatch(r"prínts.forth:4:4: .*: 42\n.*: <1> 1.5\n", result["printed"])
    await buffer.replace("block 1", "block 1024")
    result = await buffer.run(device=device)
    assert result["printedIsCut"] and result["printed"].endswith("\n") and 90_000 < len(result["printed"]) <= 100_000
    await buffer.send(header + "7 . A @ ASSERT")
    result = await buffer.run(device=device)
    assert not result["ok"] and result["printed"].endswith(": 7\n")
    assert (await (await editor.open(DOUBLE)).run(device=device))["printed"] == ""


async def test_ptx_lines_lead_back_to_the_source(editor):
    buffer = await editor.open("\\! kernel k\n\\! param X f64[2]\n: root FSQRT ;\nX F@\nroot\nX 8 + F!")
    result = await editor.command("warpforth.ptx", {"uri": buffer.uri, "arch": "sm_86", "assemble": True})
    pairs = list(zip(result["ptx"].split("\n"), result["lines"], strict=True))
    assert result["arch"] == "sm_86"
    assert [line for text, line in pairs if re.search(r"ld\.global|sqrt|st\.global", text)] == [3, 2, 5]
    assert [line for text, line in pairs if ".target sm_86" in text] == [None]
    assert result["registers"] > 0
    assert "no `block`" in result["whyNoOccupancy"] and "occupancy" not in result


async def test_ptx_comes_with_its_resources(editor):
    buffer = await editor.open("\\! kernel k\n\\! param X f64[2]\n\\! block 16 2\n1.0 X F!")
    result = await editor.command("warpforth.ptx", {"uri": buffer.uri, "arch": "sm_86", "assemble": True})
    assert result["spillStoreBytes"] == result["spillLoadBytes"] == 0
    allowed = result["occupancy"].pop("blocksAllowedBy")
    assert result["occupancy"] == {
        "block": [16, 2, 1],
        "blocks": 16,
        "warps": 16,
        "mostWarps": 48,
        "limitedBy": ["blocks"],
    }
    assert (allowed["warps"], allowed["blocks"]) == (48, 16)


def instructions(ptx):
    return [line for line in ptx.splitlines() if re.match(r"\s+[a-z@].*;$", line)]


async def test_ptx_is_the_variant_that_a_run_launches(editor):
    path = ROOT / "examples/transpose.forth"
    kernel, argument = wf.load(path), {"uri": path.as_uri(), "arch": "sm_80"}
    x, y = np.zeros((64, 64), np.float32), np.zeros((64, 64), np.float32)
    launched, general = [await editor.command("warpforth.ptx", argument | {"general": each}) for each in (None, True)]
    assert (launched["variant"], general["variant"], "whyGeneral" in general) == ("launched", "general", False)
    assert instructions(launched["ptx"]) == instructions(kernel.ptx("sm_80", {"X": x, "Y": y}))
    assert instructions(general["ptx"]) == instructions(kernel.ptx("sm_80")) != instructions(launched["ptx"])


@pytest.mark.standin
@pytest.mark.parametrize("lines", ["block 4\n\\! input N 3", "block 4\n\\! input N -3", "block N\n\\! input N 3"])
async def test_the_driver_is_given_the_ptx_that_is_shown(monkeypatch, cuda, lines):
    loaded, load = [], CudaDevice.load
    monkeypatch.setattr(
        CudaDevice, "load", lambda self, code, source: loaded.append(code.text) or load(self, code, source)
    )
    program = program_of(
        f"\\! kernel k\n\\! param A i64[4]\n\\! param N i64\n\\! {lines}\nN GLOBAL-ID +DO I I A[]! LOOP"
    )
    run = jobs.perform(RunJob(program=program, kernel=None, device=cuda, sanitize=False, limit=1, timeout=10), print)
    shown = jobs.perform(PtxJob(program=program, kernel=None, arch=None, assemble=False, general=False), print)
    assert run.result["ok"] and loaded == [shown.result["ptx"] + "\n"]


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ("grid N", "no thread ran"),
        ("grid 1\n\\! assert N 0 >", "N 0 >"),
        ("input N 1", "neither a grid nor a block"),
        ("grid 1\n\\! block N\n\\! input N 2000", "the block is 2000"),
    ],
)
async def test_ptx_is_the_general_code_if_the_samples_give_no_launch(editor, lines, reason):
    buffer = await editor.open(f"\\! kernel k\n\\! param A i64[1]\n\\! param N i64\n\\! {lines}\nGLOBAL-ID A !")
    result = await editor.command("warpforth.ptx", {"uri": buffer.uri})
    assert (result["variant"], ".entry k" in result["ptx"]) == ("general", True)
    assert reason in result["whyGeneral"]


async def test_a_broken_buffer_gives_an_error_in_the_result(editor):
    buffer = await editor.open(DOUBLE + "oops")
    ptx, run = await editor.command("warpforth.ptx", {"uri": buffer.uri}), await buffer.run()
    assert (ptx["ptx"], run["ok"]) == (None, False)
    assert [each["start"] for each in run["ranges"]] == [{"line": 8, "character": 0}]
    assert "unknown word `oops`" in ptx["error"] and "unknown word `oops`" in run["error"]


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["text"],
        [{}],
        [{"uri": "file:///closed"}],
        [{"limit": -1}],
        [{"timeout": "1"}],
        [{"device": 0}],
        [{"sanitize": 1}],
    ],
)
async def test_bad_arguments_are_refused(editor, arguments):
    buffer = await editor.open(DOUBLE)
    arguments = [{"uri": buffer.uri} | each if each and isinstance(each, dict) else each for each in arguments]
    with pytest.raises(JsonRpcException) as caught:
        await editor.command("warpforth.run", *arguments)
    assert caught.value.code == types.ErrorCodes.InvalidParams


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.standin)])
async def test_a_fault_is_a_diagnostic_until_the_next_edit(editor, device):
    buffer = await editor.open(DOUBLE.replace("block 4", "block 5"))
    result = await buffer.run(device=device)
    assert (result["ok"], result["failure"]) == (False, "out-of-bounds")
    assert [(each.code, buffer.marked(each.range)) for each in buffer.diagnostics] == [("out-of-bounds", "@")]
    await buffer.replace("block 5", "block 4")
    assert buffer.diagnostics == []
    assert (await buffer.run(device=device))["ok"]


@pytest.mark.standin
async def test_without_a_gpu_the_reason_is_given(monkeypatch):
    monkeypatch.setenv("STANDIN_DEVICES", "0")
    async with Editor.start() as editor:
        result = await (await editor.open(DOUBLE)).run(device="cuda")
        machine = await editor.command("warpforth.device")
    assert (result["ok"], result["failure"], machine["gpu"]) == (False, "no-gpu", None)
    assert "sees no GPU" in result["error"] and "sees no GPU" in machine["whyNoGpu"]


async def test_only_a_run_on_cuda_is_blamed_on_its_driver(monkeypatch):
    def fail(*args, **options):
        raise DeviceError("the host has no room")

    monkeypatch.setattr(jobs.driver, "why_unavailable", lambda: "no NVIDIA driver was found")
    program = program_of(DOUBLE)

    def failure(device):
        job = RunJob(program=program, kernel=None, device=device, sanitize=False, limit=1, timeout=1)
        return jobs.perform(job, print).result["failure"]

    monkeypatch.setattr(jobs.Workload, "launch", fail)
    assert failure("cpu") == "device"
    monkeypatch.setattr(jobs.devices, "choose", fail)
    assert [failure("cpu"), failure("cuda"), failure("cuda:1")] == ["device", "no-gpu", "no-gpu"]


async def test_an_empty_grid_is_explained(editor):
    buffer = await editor.open("\\! kernel k\n\\! param N i64\n\\! grid N\n")
    assert "no thread ran" in (await buffer.run(show=True))["note"]
    assert "no thread ran" in editor.client.messages[-1].message


async def test_the_lenses_show_their_results_in_any_editor(editor):
    _, run, _, ptx = (lens.command for lens in await (await editor.open(DOUBLE)).ask("codeLens"))
    await editor.command(run.command, *run.arguments)
    assert editor.client.messages[-1].message.endswith("expect passed; OUT = 20 40 60 80")
    await editor.command(ptx.command, *ptx.arguments)
    assert ".entry double" in Path(unquote(urlparse(editor.client.shown_documents[-1].uri).path)).read_text()


@pytest.mark.parametrize("how", ["request", "progress", "crash"])
async def test_an_endless_kernel_blocks_nothing_and_can_be_ended(how):
    async with Editor.start() as editor:
        buffer, request, token, worker = await start_endless(editor)
        assert "BEGIN" in (await buffer.ask("hover", "|BEGIN")).contents.value
        assert (await editor.command("warpforth.ptx", {"uri": buffer.uri}))["ptx"]
        assert not request.done()
        if how == "crash":
            worker.kill()
            assert "signal 9" in (await request)["error"]
        else:
            if how == "request":
                editor.client.cancel_request(types.CancelParams(buffer.uri))
            else:
                editor.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
            with pytest.raises(JsonRpcException) as caught:
                await request
            assert caught.value.code == types.LSPErrorCodes.RequestCancelled
        await eventually(lambda: is_gone(worker))
        assert editor.client.progress_reports[token][-1].kind == "end"
        assert (await (await editor.open(DOUBLE)).run())["ok"]


async def test_a_run_goes_on_when_its_document_closes(editor):
    buffer, reports = await editor.open(ENDLESS), editor.client.progress_reports
    reports.clear()
    request = asyncio.create_task(buffer.run(device="cpu", timeout=0.5))
    await eventually(lambda: "running" in str(reports))
    await buffer.close()
    result = await request
    assert (result["failure"], result["places"][0]["uri"], buffer.diagnostics) == ("timeout", buffer.uri, [])
    reopened = await editor.open(ENDLESS, buffer.uri)
    assert [reopened.marked(each.range) for each in reopened.diagnostics] == ["BEGIN"]


async def test_a_timeout_marks_the_loop_and_replaces_the_worker():
    async with Editor.start() as editor:
        buffer = await editor.open(DOUBLE)
        await buffer.run()
        (worker,) = editor.process.children()
        endless = await editor.open(ENDLESS)
        assert (await endless.run(timeout=0.1))["failure"] == "timeout"
        assert [endless.marked(each.range) for each in endless.diagnostics] == ["BEGIN"]
        await eventually(lambda: is_gone(worker))
        assert (await buffer.run())["ok"]


@pytest.mark.parametrize("how", ["shutdown", "hang up", "kill"])
async def test_no_worker_outlives_the_server(how):
    async with Editor.start() as editor:
        _, request, _, worker = await start_endless(editor)
        if how == "shutdown":
            await editor.client.shutdown_session()
        elif how == "hang up":
            editor.client._server.stdin.close()
        else:
            editor.process.kill()
        status = await asyncio.wait_for(editor.client._server.wait(), 30)
        await asyncio.gather(request, return_exceptions=True)
    assert status == {"shutdown": 0, "hang up": 1, "kill": -9}[how]
    await eventually(lambda: is_gone(worker))
