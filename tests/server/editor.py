"""A client that talks to a real `warpforth lsp`, and keeps its own copy of each buffer."""

import asyncio
import itertools
import re
import sys
from contextlib import asynccontextmanager

import psutil
import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

HEADER = (
    "\\! kernel k\n\\! param DATA i64[4] -- the *data*\n\\! param X f64[64]\n\\! param N i64\n\\! shared TMP i64[4]\n"
)
EVERY_DIRECTIVE = """\\! kernel rows
\\! precision f32 fast
\\! include block
\\! const TILE 4 -- a *tile*
\\! const AREA TILE TILE *
\\! type T f16
\\! hook ACT { v } v 0.0 F> IF v halve ELSE v THEN -- applied last
\\! param X T[ROWS,N] -- the input
\\! param ROWS i64
\\! param N i64
\\! shared TMP f32[TILE, TILE]
\\! private MINE T[AREA]
\\! scratch WORK i32[ROWS] zeroed
\\! assert N TILE MOD 0= -- whole tiles
\\! grid ROWS
\\! block AREA fixed
\\! input N 4
\\! expect X 0
"""
WITH_RECORD = """\\! kernel k
\\! const D 2
\\! record CELL id i32 at f32[D, 2]
\\! field mass f32 -- its weight
\\! param X CELL[1]
\\! input X.mass 1
"""
TYPED = (
    EVERY_DIRECTIVE
    + """
: halve ( f -- f )  0.5 F* ;
: square ( n -- n )  DUP * ;
: spare ( -- ) ;
\\ Twice as many.
3 square 2* CONSTANT MANY
5 CONSTANT IDLE

BID-X 0 X[]@ ACT BLOCK-SUM
MANY SHFL  0 MINE[]!
0 MINE[]@ BID-X 1 X[] []!
"""
)
TILED = """\\! kernel tiled
\\! precision f32
\\! include tiles
\\! type T f16
\\! param Y f32[16,16]
\\! shared STAGE T[16,24]
\\! private SUMS f32.acc[4]
\\! private LEFT T.a[2]
\\! block 32 fixed

: product  TILE-MMA ;

Y  LANE 2/ 0 STAGE[]  8 []MOVE  WARP-SYNC
TILE-ZERO 0 SUMS[]!
STAGE 24 TILE-A@ 0 LEFT[]!
0 SUMS[]@  0 LEFT[]@  STAGE 24 TILE-BT@
product { sum }
sum Y 16 TILE!
"""
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
_numbers = itertools.count()


class Editor:
    def __init__(self, client, capabilities):
        self.client = client
        self.capabilities = capabilities
        self.encoding = types.PositionEncodingKind(capabilities.position_encoding).value
        self.process = psutil.Process(client._server.pid)

    @classmethod
    @asynccontextmanager
    async def start(cls, encoding="utf-16", capabilities=None, **initialize):
        client = pytest_lsp.make_test_lsp_client()
        client.registrations, client.includes_changed = [], []

        @client.feature(types.CLIENT_REGISTER_CAPABILITY)
        def register(params):
            client.registrations += params.registrations

        @client.feature("$/warpforth/includesChanged")
        def includes_changed(params):
            client.includes_changed.append(params.uri)

        for method in (types.WORKSPACE_SEMANTIC_TOKENS_REFRESH, types.WORKSPACE_INLAY_HINT_REFRESH):
            client.feature(method)(lambda params: None)
        await client.start_io(sys.executable, "-m", "warpforth", "lsp", limit=2**28)
        capabilities = capabilities or pytest_lsp.client_capabilities("visual-studio-code")
        capabilities.general = types.GeneralClientCapabilities(position_encodings=[encoding])
        result = await client.initialize_session(types.InitializeParams(capabilities=capabilities, **initialize))
        try:
            yield cls(client, result.capabilities)
        finally:
            if client._server.returncode is None:
                await asyncio.wait_for(client.shutdown_session(), 20)
            await client.stop()

    async def published(self):
        return await asyncio.wait_for(self.client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS), 30)

    async def open(self, text, uri=None):
        buffer = Buffer(self, uri or f"file:///kernels/k{next(_numbers)}.forth", text)
        item = types.TextDocumentItem(buffer.uri, "warpforth", 0, text)
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))
        await self.published()
        await self.settle()
        return buffer

    async def settle(self):
        """The server answers in order, so by then it has published all that came of earlier messages."""
        params = types.CodeLensParams(types.TextDocumentIdentifier("untitled:none"))
        await asyncio.wait_for(self.client.text_document_code_lens_async(params), 30)

    async def command(self, name, *arguments, **options):
        params = types.ExecuteCommandParams(name, list(arguments), **options)
        return await asyncio.wait_for(self.client.workspace_execute_command_async(params), 60)


class Buffer:
    def __init__(self, editor, uri, text):
        self.editor, self.uri, self.text, self.version = editor, uri, text, 0
        self.identifier = types.TextDocumentIdentifier(uri)

    @property
    def diagnostics(self):
        return [each for each in self.editor.client.diagnostics[self.uri] if not each.tags]

    @property
    def dimmed(self):
        return [self.marked(each.range) for each in self.editor.client.diagnostics[self.uri] if each.tags]

    def position(self, offset):
        *above, line = re.split(r"\r\n|\r|\n", self.text[:offset])
        codec, size = CODECS[self.editor.encoding]
        return types.Position(len(above), len(line.encode(codec)) // size)

    def offset(self, position):
        codec, size = CODECS[self.editor.encoding]
        start = [0, *(match.end() for match in re.finditer(r"\r\n|\r|\n", self.text))][position.line]
        return start + len(self.text[start:].encode(codec)[: position.character * size].decode(codec))

    def at(self, context):
        """The place of the `|` in text that occurs once."""
        plain = context.replace("|", "")
        assert self.text.count(plain) == 1
        return self.position(self.text.index(plain) + context.index("|"))

    @property
    def whole(self):
        return types.Range(self.position(0), self.position(len(self.text)))

    def marked(self, range):
        return self.text[self.offset(range.start) : self.offset(range.end)]

    def with_edits(self, edits):
        text = self.text
        for edit in sorted(edits, key=lambda edit: self.offset(edit.range.start), reverse=True):
            text = text[: self.offset(edit.range.start)] + edit.new_text + text[self.offset(edit.range.end) :]
        return text

    def after(self, edit):
        """The text that a `WorkspaceEdit` of this buffer alone would leave."""
        (change,) = edit.document_changes
        assert (change.text_document.uri, change.text_document.version) == (self.uri, self.version)
        return self.with_edits(change.edits)

    async def replace(self, old, new):
        start = self.text.index(old)
        range = types.Range(self.position(start), self.position(start + len(old)))
        await self.send(self.text.replace(old, new, 1), types.TextDocumentContentChangePartial(range, new))

    async def send(self, text, *changes):
        self.text, self.version = text, self.version + 1
        changes = changes or [types.TextDocumentContentChangeWholeDocument(text)]
        identifier = types.VersionedTextDocumentIdentifier(self.version, self.uri)
        self.editor.client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, changes))
        assert (await self.editor.published()).version == self.version

    async def close(self):
        self.editor.client.text_document_did_close(types.DidCloseTextDocumentParams(self.identifier))
        await self.editor.settle()

    async def ask(self, name, place=None, /, **fields):
        """`name` follows `textDocument/`."""
        method = f"textDocument/{name}"
        if place:
            fields["position"] = self.at(place)
        params = types.METHOD_TO_TYPES[method][2](text_document=self.identifier, **fields)
        return await asyncio.wait_for(self.editor.client.protocol.send_request_async(method, params), 30)

    async def refused(self, name, place, /, **fields):
        """The reason."""
        with pytest.raises(JsonRpcException) as caught:
            await self.ask(name, place, **fields)
        assert caught.value.code == types.LSPErrorCodes.RequestFailed
        return caught.value.message

    async def run(self, **options):
        return await self.editor.command("warpforth.run", {"uri": self.uri, **options})
