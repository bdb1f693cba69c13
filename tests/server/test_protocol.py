"""Messages that a well-behaved client library will not send."""

import json
import subprocess
import sys

from tests.server.test_commands import ENDLESS

URI = {"uri": "untitled:k"}


def exchange(*messages):
    """The replies, the notifications, and the finished process."""
    bodies = [each if isinstance(each, bytes) else json.dumps({"jsonrpc": "2.0", **each}).encode() for each in messages]
    stream = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(body), body) for body in bodies)
    done = subprocess.run([sys.executable, "-m", "warpforth", "lsp"], input=stream, capture_output=True, timeout=60)
    sent = [json.loads(part.partition(b"\r\n\r\n")[2]) for part in done.stdout.split(b"Content-Length")[1:]]
    return [each for each in sent if "method" not in each], [each for each in sent if "method" in each], done


def opening(text, **more):
    item = URI | {"languageId": "warpforth", "version": 0, "text": text}
    return (
        {"id": "start", "method": "initialize", "params": {"capabilities": {}} | more},
        {"method": "textDocument/didOpen", "params": {"textDocument": item}},
    )


def test_every_request_is_answered():
    start, open_it = opening("oops")
    rename = {"textDocument": URI, "position": {"line": 0, "character": 0}, "newName": "a"}
    replies, notifications, done = exchange(
        {"id": "early", "method": "workspace/symbol", "params": {"query": ""}},
        open_it,
        start,
        start | {"id": "again"},
        open_it | {"id": "a notification"},
        {"method": "textDocument/hover", "params": {}},
        open_it,
        {"id": "bare", "method": "textDocument/hover"},
        {"id": "empty", "method": "textDocument/hover", "params": {}},
        {"id": "unknown", "method": "$/no/such"},
        {"id": "refused", "method": "textDocument/rename", "params": rename},
        {"id": "no method"},
        {"id": "old", "jsonrpc": "1.0", "method": "shutdown"},
        *(b"{", b'"\xff"', b"[" * 100_000, b"[]"),
        {"id": "end", "method": "shutdown", "params": {}},
        {"id": "late", "method": "workspace/symbol", "params": {"query": ""}},
        open_it,
        {"method": "exit", "params": {}},
    )
    errors = [(reply["id"], reply["error"]["code"]) for reply in replies if "error" in reply]
    errors.remove(("refused", -32803))  # a thread answers it, perhaps after later ones
    assert errors == [
        *[("early", -32002), ("again", -32600), ("a notification", -32601), ("bare", -32602), ("empty", -32602)],
        *[("unknown", -32601), ("no method", -32600), ("old", -32600)],
        *[(None, -32700), (None, -32700), (None, -32700), (None, -32600), ("late", -32600)],
    ]
    assert [each["method"] for each in notifications] == ["textDocument/publishDiagnostics"]
    assert done.returncode == 0


def test_a_newer_client_and_odd_settings_are_taken():
    newer = {"documentSymbol": {"symbolKind": {"valueSet": [1, 99]}}, "hover": {"contentFormat": ["asciidoc"]}}
    options = {"jsonrpc": "2.0", "id": 1, "run": {"timeout": "long"}, "inlayHints": 7}
    start = opening(": f ;", capabilities={"textDocument": newer}, trace="compact", initializationOptions=options)
    place = {"textDocument": URI, "position": {"line": 0, "character": 2}}
    replies, _, _ = exchange(*start, {"id": 1, "method": "textDocument/hover", "params": place})
    assert ": f ( -- )" in replies[1]["result"]["contents"]


def test_an_edit_at_a_huge_column_is_not_lost():
    end = {"line": 0, "character": 2**32 - 1}
    change = {
        "textDocument": URI | {"version": 1},
        "contentChanges": [{"range": {"start": end, "end": end}, "text": " ;"}],
    }
    _, notifications, _ = exchange(*opening(": f"), {"method": "textDocument/didChange", "params": change})
    assert (notifications[-1]["params"]["version"], notifications[-1]["params"]["diagnostics"]) == (1, [])


def test_exiting_in_the_middle_of_a_run_is_quiet():
    run = {
        "id": "run",
        "method": "workspace/executeCommand",
        "params": {"command": "warpforth.run", "arguments": [URI]},
    }
    _, _, done = exchange(*opening(ENDLESS), run, *[{"method": "$/nothing"}] * 50, {"method": "exit"})
    assert (done.returncode, done.stderr) == (1, b"")
