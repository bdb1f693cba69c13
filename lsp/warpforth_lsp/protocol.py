"""pygls's protocol, corrected where it departs from the specification.

This is the one module that uses pygls's private members, for which `pyproject.toml` pins its minor version.
"""

import enum
import json
import reprlib
from collections.abc import Generator
from typing import Any, NamedTuple, TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.protocol import LanguageServerProtocol, lsp_method

_LARGEST_INTEGER = 2**31 - 1
_Codes = types.ErrorCodes
_Type = TypeVar("_Type")


class Json(NamedTuple):
    """A result or params that are JSON already, so that the event loop need not spend time on them."""

    text: str


class Protocol(LanguageServerProtocol):
    is_shut_down = False  # set when the request arrives, whereas pygls waits until it is answered
    has_exited = False

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        # A newer client may name values that we do not know, and that must not fail its message.
        for kind in types.ALL_TYPES_MAP.values():
            if isinstance(kind, enum.EnumMeta):
                self._converter.register_structure_hook(kind, _member_or_value)

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Clamps positions. pygls calls this for every JSON object in a message, so `_dispatch` builds the message."""
        for key in ("line", "character"):
            if type(data.get(key)) is int:  # some clients say "the end" by a number that is too large
                data[key] = min(max(data[key], 0), _LARGEST_INTEGER)
        return data

    def handle_message(self, message: Any) -> None:
        """Validates a message against JSON-RPC and the server's life cycle, and dispatches it."""
        fields = message if isinstance(message, dict) else {}
        method, id = fields.get("method"), fields.get("id")
        has_id = type(id) in (int, str)
        if method is None and fields.keys() & {"result", "error"}:
            if has_id:
                self._dispatch(fields)
        elif fields.get("jsonrpc") != self.VERSION or not isinstance(method, str) or has_id != ("id" in fields):
            self._send_error(id if has_id else None, _Codes.InvalidRequest, "this is not a JSON-RPC 2.0 message")
        elif has_id:
            self._receive_request(fields)
        elif method == types.EXIT:
            self.fall_silent()
        elif self._workspace and not self.is_shut_down and self._has_handler(method) and not _is_a_request(method):
            self._dispatch(fields)

    def _receive_request(self, request: dict[str, Any]) -> None:
        method, id = request["method"], request["id"]
        if self.is_shut_down:
            self._send_error(id, _Codes.InvalidRequest, "the server has been shut down")
        elif self._workspace is None and method != types.INITIALIZE:
            self._send_error(id, _Codes.ServerNotInitialized, "`initialize` must come first")
        elif self._workspace and method == types.INITIALIZE:
            self._send_error(id, _Codes.InvalidRequest, "`initialize` comes only once")
        elif not (self._has_handler(method) and _is_a_request(method)):
            self._send_error(id, _Codes.MethodNotFound, f"there is no request {reprlib.repr(method)}")
        else:
            if method == types.SHUTDOWN:
                self.is_shut_down, request["params"] = True, None  # some clients send `{}`
            try:
                self._dispatch(request)
            except JsonRpcException:
                self._send_error(id, _Codes.InvalidParams, f"the params of {method} are malformed")

    def _has_handler(self, method: str) -> bool:
        return method in self.fm.features or method in self.fm.builtin_features or method == types.CANCEL_REQUEST

    def _dispatch(self, message: dict[str, Any]) -> None:
        super().handle_message(super().structure_message({"jsonrpc": self.VERSION} | message))

    def _send_error(self, id: Any, code: int, message: str) -> None:
        self._send_data({"jsonrpc": self.VERSION, "id": id, "error": {"code": code, "message": message}})

    def report_if_not_json(self, error: Exception) -> bool:
        """Sends a parse error if `error` means that a message was not JSON, and returns whether it did."""
        if is_not_json := isinstance(error, (json.JSONDecodeError, UnicodeDecodeError, RecursionError)):
            self._send_error(None, _Codes.ParseError, f"the message cannot be read as JSON: {error}")
        return is_not_json

    def encode(self, value: object) -> Json:
        """Converts the protocol's types, and plain data, to JSON. Any thread may call this."""
        return value if isinstance(value, Json) else Json(json.dumps(value, default=self._serialize_message))

    def decode(self, fields: dict[str, Any], kind: type[_Type]) -> _Type:
        return self._converter.structure(fields, kind)

    def notify_with_json(self, method: str, params: Json) -> None:
        self._send_json(f'"method": "{method}", "params": {params.text}')

    def _send_response(self, msg_id: Any, result: Any = None, error: Any = None) -> None:
        if isinstance(result, Json):
            self._send_json(f'"id": {json.dumps(msg_id)}, "result": {result.text}')
        else:
            super()._send_response(msg_id, result, error)

    def _send_json(self, fields: str) -> None:
        if self.writer and not self.has_exited:
            body = f'{{"jsonrpc": "{self.VERSION}", {fields}}}'.encode()
            self.writer.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    def fall_silent(self) -> None:
        """Sends nothing more, since the client has gone."""
        self.has_exited = True

    def _send_data(self, data: Any) -> None:
        if not self.has_exited:  # pygls would report the closed stream through that stream, without end
            super()._send_data(data)

    @lsp_method(types.INITIALIZE)
    def lsp_initialize(self, params: types.InitializeParams) -> Generator[Any, Any, types.InitializeResult]:
        result = yield from super().lsp_initialize(params)
        offered = result.capabilities
        if offered.execute_command_provider and self.supports("window.work_done_progress"):
            offered.execute_command_provider.work_done_progress = True
        if not self.supports("text_document.code_action.code_action_literal_support"):
            offered.code_action_provider = None  # such a client takes only commands
        return result

    def supports(self, capability: str) -> Any:
        """The capability that the client declared at a dotted path, or None."""
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found

    # `Session` keeps the documents, so these three bypass pygls's own store.

    @lsp_method(types.TEXT_DOCUMENT_DID_OPEN)
    def lsp_text_document__did_open(self, params: types.DidOpenTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_OPEN](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CHANGE)
    def lsp_text_document__did_change(self, params: types.DidChangeTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_CHANGE](params)

    @lsp_method(types.TEXT_DOCUMENT_DID_CLOSE)
    def lsp_text_document__did_close(self, params: types.DidCloseTextDocumentParams) -> None:
        self.fm.features[types.TEXT_DOCUMENT_DID_CLOSE](params)

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        """Runs a command in the request's own task, so that cancelling the request cancels the command."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"there is no command {reprlib.repr(params.command)}")
        return await self.fm.commands[params.command](params)


def _is_a_request(method: str) -> bool:
    return types.METHOD_TO_TYPES[method][1] is not None


def _member_or_value(value: object, kind: type[enum.Enum]) -> object:
    return next((each for each in kind if each.value == value), value)
