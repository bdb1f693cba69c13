"""Messages that a well-behaved client library will not send."""

import json
import subprocess
import sys

from tests.server.test_commands import ENDLESS

URI = {"uri": "untitled:k"}


def exchange(*messages):
    """The replies by id, the notifications, and the finished process."""
    bodies = [json.dumps({"jsonrpc": "2.0", **message}).encode() for message in messages]
    stream = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    done = subprocess.run([sys.executable, "-m", "warpforth", "lsp"], input=stream, capture_output=True, timeout=60)
    sent = [json.loads(part.partition(b"\r\n\r\n")[2]) for part in done.stdout.split(b"Content-Length")[1:]]
    return {each["id"]: each for each in sent if "id" in each}, [each for each in sent if "id" not in each], done


def opening(text):
    item = URI | {"languageId": "warpforth", "version": 0, "text": text}
    return (
        {"id": "start", "method": "initialize", "params": {"capabilities": {}}},
        {"method": "textDocument/didOpen", "params": {"textDocument": item}},
    )


def test_every_request_is_answered():
    replies, _, _ = exchange(
        {"id": "early", "method": "workspace/symbol", "params": {"query": ""}},
        *opening(""),
        {"id": "bare", "method": "textDocument/hover"},
        {"id": "empty", "method": "textDocument/hover", "params": {}},
        {"id": "unknown", "method": "no/such"},
    )
    codes = {id: reply["error"]["code"] for id, reply in replies.items() if "error" in reply}
    assert codes == {"early": -32002, "bare": -32602, "empty": -32602, "unknown": -32601}


def test_an_edit_at_a_huge_column_is_not_lost():
    end = {"line": 0, "character": 2**32 - 1}
    change = {
        "textDocument": URI | {"version": 1},
        "contentChanges": [{"range": {"start": end, "end": end}, "text": " ;"}],
    }
    _, notifications, _ = exchange(*opening(": f"), {"method": "textDocument/didChange", "params": change})
    assert [len(each["params"]["diagnostics"]) for each in notifications] == [1, 0]


def test_exiting_in_the_middle_of_a_run_is_quiet():
    run = {
        "id": "run",
        "method": "workspace/executeCommand",
        "params": {"command": "warpforth.run", "arguments": [URI]},
    }
    _, _, done = exchange(*opening(ENDLESS), run, *[{"method": "$/nothing"}] * 50, {"method": "exit"})
    assert (done.returncode, done.stderr) == (1, b"")
