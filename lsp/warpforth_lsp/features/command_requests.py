"""What the commands share: their argument, and the job that a worker is given."""

import reprlib
from collections.abc import Callable
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from warpforth.diagnostics.source import Source
from warpforth_lsp.document import Document
from warpforth_lsp.features import document_sync
from warpforth_lsp.session import Session
from warpforth_lsp.worker_pool import Message, WorkerError

# For a worker to start and to compile. A kernel's own timeout comes on top.
_SECONDS_OF_PATIENCE = 120.0


class Argument:
    """A command's one object."""

    def __init__(self, params: types.ExecuteCommandParams) -> None:
        self._command = params.command
        if not params.arguments or len(params.arguments) > 1 or not isinstance(params.arguments[0], dict):
            raise JsonRpcInvalidParams(f"{params.command} takes one object, with the `uri` of an open document")
        self._fields: Message = params.arguments[0]

    def get(self, name: str, default: Any, wanted: str, is_valid: Callable[[Any], bool]) -> Any:
        value = self._fields.get(name)
        if value is not None and not is_valid(value):
            raise JsonRpcInvalidParams(f"the `{name}` of {self._command} must be {wanted}, not {reprlib.repr(value)}")
        return default if value is None else value

    def text(self, name: str) -> str | None:
        value: str | None = self.get(name, None, "a string", lambda value: isinstance(value, str))
        return value

    def flag(self, name: str) -> bool:
        return bool(self.get(name, False, "true or false", lambda value: isinstance(value, bool)))

    def document(self, server: Session) -> Document:
        if (document := server.documents.get(self.text("uri") or "")) is None:
            raise JsonRpcInvalidParams(f"the `uri` of {self._command} must be that of an open document")
        if document.included:  # a client need not say when they change on disk
            document_sync.check_again(server, [document])
        return document


async def ask(server: Session, job: Message, report: Callable[[str], None] = lambda message: None) -> Message:
    try:
        return await server.workers.ask(job, _SECONDS_OF_PATIENCE + job.get("timeout", 0), report)
    except WorkerError as error:
        return {"error": str(error), "failure": error.code}


def job_for(command: str, document: Document, **fields: object) -> Message:
    # Under its short name, which is how messages should call it.
    own = {document.file.analysis.source.name: document.name}
    included = [
        {"includer": name, "path": path}
        | ({"name": got.name, "text": got.text} if isinstance(got, Source) else {"error": str(got), "help": got.help})
        for (includer, path), got in document.included.items()
        for name in {includer, own.get(includer, includer)}
    ]
    return {"command": command, "text": document.text.content, "name": document.name, "included": included, **fields}


def first_line(text: str) -> str:
    return text.partition("\n")[0]
