"""Half-written text is the usual input: no request may fail on it.

The handlers are called directly, because there are millions of requests. The suite asks a seeded sample of
them; with WARPFORTH_TEST_EXHAUSTIVE=1 it asks every one at every position of every truncation.
"""

import inspect
import os
import random

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.workspace import Workspace

from tests.frontend.test_properties import TOKENS
from tests.server.editor import HEADER
from tests.support import EXAMPLES
from warpforth_lsp.document import Document
from warpforth_lsp.server import create

IS_EXHAUSTIVE = bool(os.environ.get("WARPFORTH_TEST_EXHAUSTIVE"))
URI = "file:///k.forth"
AT_A_POSITION = {
    "hover": {},
    "completion": {},
    "signatureHelp": {},
    "definition": {},
    "references": {"context": types.ReferenceContext(True)},
    "documentHighlight": {},
    "prepareRename": {},
    "rename": {"new_name": "renamed"},
}
OVER_A_RANGE = {"inlayHint": {}, "codeAction": {"context": types.CodeActionContext([])}, "semanticTokens/range": {}}
ON_THE_WHOLE = {
    "documentSymbol": {},
    "foldingRange": {},
    "semanticTokens/full": {},
    "codeLens": {},
    "formatting": {"options": types.FormattingOptions(2, True)},
}


@pytest.fixture(scope="module")
def server():
    server = create()
    server.protocol.client_capabilities = pytest_lsp.client_capabilities("visual-studio-code")
    server.protocol._workspace = Workspace(None)
    registered = {name.removeprefix("textDocument/") for name in server.protocol.fm.features if "textDocument/" in name}
    assert registered - {"didOpen", "didChange", "didClose"} == {*AT_A_POSITION, *OVER_A_RANGE, *ON_THE_WHOLE}
    return server


def finished(answer):
    """A handler that may wait does not, for a small file."""
    if not inspect.iscoroutine(answer):
        return answer
    with pytest.raises(StopIteration) as stop:
        answer.send(None)
    return stop.value.value


def count_answers(server, text, offsets):
    """Raises if any request does."""
    document = server.documents[URI] = Document(URI, 0, text, "utf-16")

    def ask(requests, **place):
        for name, fields in requests.items():
            method = f"textDocument/{name}"
            params = types.METHOD_TO_TYPES[method][2](
                text_document=types.TextDocumentIdentifier(URI), **place, **fields
            )
            yield finished(server.protocol.fm.features[method](params)) is not None

    answers = sum(ask(ON_THE_WHOLE))
    answers += sum(ask(OVER_A_RANGE, range=types.Range(types.Position(0, 0), types.Position(9999, 0))))
    for position in map(document.text.position, offsets):
        answers += sum(ask(AT_A_POSITION, position=position)) + sum(
            ask(OVER_A_RANGE, range=types.Range(position, position))
        )
    return answers


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_truncated_examples(server, path):
    text, rng = path.read_text(), random.Random(path.name)
    for length in range(len(text) + 1) if IS_EXHAUSTIVE else sorted(rng.sample(range(len(text)), 150)):
        offsets = range(length + 1) if IS_EXHAUSTIVE else [length, max(length - 1, 0), rng.randint(0, length)]
        assert count_answers(server, text[:length], offsets) >= len(ON_THE_WHOLE)


@pytest.mark.parametrize("seed", range(4))
def test_random_words(server, seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = HEADER * rng.randint(0, 1) + " ".join(rng.choices(TOKENS, k=rng.randint(1, 20)))
        assert count_answers(server, text, [len(text) - rng.randint(0, min(len(text), 80)) for _ in range(6)]) >= 5
