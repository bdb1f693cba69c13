"""A small client of `warpforth lsp`, which times the server's answers."""

import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any, Self

import psutil

_CAPABILITIES = {"textDocument": {"publishDiagnostics": {"relatedInformation": True}}}


class Server:
    def __init__(self, root: Path | None = None) -> None:
        command = [sys.executable, "-m", "warpforth", "lsp"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._requests, self._versions = 0, Counter[str]()
        self._answers: dict[int, tuple[float, Any]] = {}  # each with the time at which it came
        self.diagnostics: list[Any] = []  # the last that were waited for
        self.ask("initialize", {"capabilities": _CAPABILITIES, "rootUri": root and root.as_uri()})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: Any) -> None:
        self._process.__exit__(*details)

    def notify(self, method: str, params: object, **fields: object) -> None:
        assert self._process.stdin
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode()
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self._process.stdin.flush()

    def request(self, method: str, params: object) -> int:
        """Sends a request, and returns its id."""
        self._requests += 1
        self.notify(method, params, id=self._requests)
        return self._requests

    def has_answered(self, request: int) -> bool:
        return request in self._answers

    def answer(self, request: int) -> tuple[float, Any]:
        """Waits for a request's answer, and returns the time at which it came, and its result."""
        while request not in self._answers:
            self._receive()
        return self._answers.pop(request)

    def ask(self, method: str, params: object) -> tuple[float, Any]:
        """Returns the seconds that a request took, and its result."""
        start = time.perf_counter()
        end, result = self.answer(self.request(method, params))
        return end - start, result

    def open(self, uri: str, text: str) -> float:
        """Returns the seconds until the diagnostics came."""
        start, self._versions[uri] = time.perf_counter(), 0
        item = {"uri": uri, "languageId": "warpforth", "version": 0, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": item})
        return self._published(uri) - start

    def edit(self, uri: str, line: int, first: int, end: int, typed: str, times: int = 1) -> float:
        """Replaces some columns of a line, and returns the seconds until the last version's diagnostics came."""
        start = time.perf_counter()
        place = {"start": {"line": line, "character": first}, "end": {"line": line, "character": end}}
        for _ in range(times):
            self._versions[uri] += 1
            document = {"uri": uri, "version": self._versions[uri]}
            self.notify(
                "textDocument/didChange",
                {"textDocument": document, "contentChanges": [{"range": place, "text": typed}]},
            )
        return self._published(uri) - start

    def megabytes(self) -> float:
        return float(psutil.Process(self._process.pid).memory_info().rss / 2**20)

    def _published(self, uri: str) -> float:
        while True:
            arrival, message = self._receive()
            params = message.get("params") or {}
            if (params.get("uri"), params.get("version")) == (uri, self._versions[uri]):
                self.diagnostics = params["diagnostics"]
                return arrival

    def _receive(self) -> tuple[float, Any]:
        assert self._process.stdout
        headers = dict(line.decode().split(": ") for line in iter(self._process.stdout.readline, b"\r\n"))
        body = self._process.stdout.read(int(headers["Content-Length"]))
        arrival, message = time.perf_counter(), json.loads(body)
        if "method" not in message:
            self._answers[message["id"]] = arrival, message["result"]
        return arrival, message
