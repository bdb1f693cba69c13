"""pygls's protocol, mended where a request would go unanswered or a cancellation unheard."""

from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.protocol import LanguageServerProtocol, lsp_method

_LARGEST_INTEGER = 2**31 - 1


class Protocol(LanguageServerProtocol):
    _has_exited = False

    def structure_message(self, data: dict[str, Any]) -> Any:
        """Sees every JSON object of a message, innermost first."""
        for key in ("line", "character"):
            if type(data.get(key)) is int:  # some clients say "the end" by a number that is too large
                data[key] = min(max(data[key], 0), _LARGEST_INTEGER)
        if not data.keys() >= {"jsonrpc", "method"}:
            return super().structure_message(data)
        method = data["method"]
        if self.get_message_type(method) is None:
            data.setdefault("params", None)
        if "id" not in data:
            return super().structure_message(data)
        if self._shutdown:
            return self._refuse(data, types.ErrorCodes.InvalidRequest, "the server has been shut down")
        if self._workspace is None and method != types.INITIALIZE:
            return self._refuse(data, types.ErrorCodes.ServerNotInitialized, "`initialize` must come first")
        try:
            return super().structure_message(data)
        except JsonRpcException:
            return self._refuse(data, types.ErrorCodes.InvalidParams, f"the params of {method} are malformed")

    def _refuse(self, request: dict[str, Any], code: int, message: str) -> None:
        self._send_response(request["id"], error=types.ResponseError(code, message))

    def handle_message(self, message: Any) -> None:
        if message is not None:
            super().handle_message(message)

    def _send_data(self, data: Any) -> None:
        if not self._has_exited:  # pygls would report the closed stream through that stream, without end
            super()._send_data(data)

    @lsp_method(types.EXIT)
    def lsp_exit(self, *args: object) -> None:  # type: ignore[override]
        self._has_exited = True
        raise SystemExit

    # The documents are `Session`'s, so these three skip pygls's own.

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
        """The command runs in this task, so that cancelling the request cancels the command."""
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"there is no command {params.command!r}")
        return await self.fm.commands[params.command](params)
