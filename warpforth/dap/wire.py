"""The protocol's framing: a `Content-Length` header, an empty line, and that many bytes of JSON."""

import itertools
import json
import re
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from warpforth import limits
from warpforth.text import quoted

Json = dict[str, Any]

_LONGEST_LINE = 1024
# Not only at the start of a line: after a bad header, the next follows a body that has not been skipped.
_LENGTH = re.compile(rb"content-length:[ \t]*([^\s:]*)\s*\Z", re.IGNORECASE)
_FIELD = re.compile(rb"[\w-]+:")


class Request(NamedTuple):
    seq: int
    command: str
    arguments: object = None


class Malformed(NamedTuple):
    """A message that is no request, with as much of one as could be read."""

    reason: str
    request: Request = Request(0, "")


def read_requests(stream: BinaryIO) -> Iterator[Request | Malformed]:
    """Yields the client's requests until the stream ends. After a bad message it goes on at the next header."""
    length: bytes | None = None
    has_fields = False  # whether a header has begun, with another field
    is_lost = False  # whether the lines being read belong to a message that has been reported
    for line in _lines(stream):
        if match := _LENGTH.search(line):
            length, has_fields, is_lost = match[1], False, False
        elif length is not None and not line.strip():
            if reason := _why_not_a_length(length):
                is_lost = True
                yield Malformed(reason)
            elif len(body := stream.read(int(length))) < int(length):
                yield Malformed("the input ends in the middle of a message")
            elif request := _parse(body):
                yield request
            length = None
        elif length is not None or is_lost:
            continue
        elif _FIELD.match(line):
            has_fields = True
        elif has_fields:
            is_lost = True
            yield Malformed("the header has no `Content-Length`")
        elif line.strip():
            is_lost = True
            text = line.decode(errors="replace").strip()
            yield Malformed(f"a message starts with a `Content-Length` header, not {quoted(text)}")


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """The lines of a stream, or of an overlong one only the end."""
    start = b""
    while piece := stream.readline(_LONGEST_LINE):
        if piece.endswith(b"\n"):
            yield start + piece
        start = b"" if piece.endswith(b"\n") else piece


def _why_not_a_length(length: bytes) -> str:
    if not length.isdigit():
        return f"`Content-Length` is a number of bytes, not {quoted(length.decode(errors='replace'))}"
    if int(length) > limits.FILE_BYTES:
        return f"`Content-Length` is {quoted(length.decode())}, and the limit is {limits.FILE_BYTES >> 20} MiB"
    return ""


def _parse(body: bytes) -> Request | Malformed | None:
    """Gives None for a response or an event, of which the adapter needs none."""
    try:
        message = json.loads(body.decode())
    except (ValueError, RecursionError) as error:
        return Malformed(f"the message is not JSON: {error}")
    if not isinstance(message, dict):
        return Malformed("the message is not a JSON object")
    seq, command, kind = message.get("seq"), message.get("command"), message.get("type")
    if kind in ("response", "event"):
        return None
    request = Request(seq if type(seq) is int else 0, command if type(command) is str else "", message.get("arguments"))
    if kind != "request" or type(seq) is not int or not request.command:
        return Malformed('a request has a whole number as `seq`, "request" as `type`, and a `command`', request)
    return request


class Writer:
    """Numbers messages and sends them, from any thread."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._lock, self._numbers = stream, threading.Lock(), itertools.count(1)

    def event(self, name: str, **body: object) -> None:
        self._send({"type": "event", "event": name, "body": body})

    def respond(self, request: Request, body: Json | None = None) -> None:
        self._respond(request, success=True, body=body or {})

    def refuse(self, request: Request, message: str, *, code: str = "", is_shown: bool = False) -> None:
        """`code` is one of the protocol's own messages, by which a client tells some failures from the rest."""
        error: Json = {"id": 1, "format": message, "showUser": is_shown}
        if "{" in message:  # which would start the name of a variable
            error |= {"format": "{_message}", "variables": {"_message": message}}
        self._respond(request, success=False, message=code or message, body={"error": error})

    def _respond(self, request: Request, **fields: object) -> None:
        self._send({"type": "response", "request_seq": request.seq, "command": request.command, **fields})

    def _send(self, message: Json) -> None:
        with self._lock, suppress(OSError):  # a client that has gone has closed the input too, which ends the adapter
            body = json.dumps({"seq": next(self._numbers), **message}).encode()
            self._stream.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
            self._stream.flush()
