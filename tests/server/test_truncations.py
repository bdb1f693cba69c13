"""Half-written text is the usual input: no request may fail on it.

The handlers are called directly, because there are millions of requests. The suite asks a seeded sample of
them; with WARPFORTH_TEST_EXHAUSTIVE=1 it asks every one at every position of every truncation.
"""

import os
import random
import re
from itertools import islice

import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.frontend.support import TOKENS
from tests.server.editor import EVERY_DIRECTIVE, HEADER, TILED, TYPED, WITH_RECORD
from tests.support import BLOCK_TILED, EXAMPLES
from warpforth.frontend.header.syntax import SYNTAX
from warpforth.frontend.program.includes import STANDARD_FOLDER
from warpforth.frontend.project.project import Project
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import completion
from warpforth.ide.libraries import exported_names
from warpforth.words import block_tiles
from warpforth_lsp.document import Document
from warpforth_lsp.open_files import OpenFiles
from warpforth_lsp.server import create
from warpforth_lsp.text import Text

IS_EXHAUSTIVE = bool(os.environ.get("WARPFORTH_TEST_EXHAUSTIVE"))
URI = "file:///k.forth"
SOURCES = {path.stem: path.read_text() for path in (*EXAMPLES, STANDARD_FOLDER / "block.forth")}
SOURCES |= {"typed": TYPED, "tiled": TILED, "block-tiled": BLOCK_TILED}
TYPED_TOKENS = [
    *("TILE", "AREA", "T", "ACT", "ROWS", "N", "X[]", "X[]@", "MINE[]!", "TMP[]", "BLOCK-SUM", "RELU", "CONSTANT"),
    *("MANY", "T[", "T[N,", "[", "]", ",", "f32[TILE]", "block", "T.a", "T.", "f32.acc[2]"),
    *('"', '"a.forth"', "8 CONSTANT MANY"),
    *(f"\n\\! {key}" for key in SYNTAX),
]
BLOCK_TILE_TOKENS = [
    *("LOADER", "WORKER", "SLICES", "A-SLICE", "B-SLICE", "A[]LOAD", "c[]store", "stage", "fetch", "product"),
    *("turns", "paired", "tf32", "f16[", "16,", "]", "\n\\! role", "\n\\! pipe", "\n\\! panel", "\n\\! kernel"),
    *(word.name for word in block_tiles.WORDS),
]
AT_A_POSITION = {
    "hover": {},
    "completion": {},
    "signatureHelp": {},
    "definition": {},
    "references": {"context": types.ReferenceContext(True)},
    "documentHighlight": {},
    "prepareRename": {},
    "prepareCallHierarchy": {},
    "rename": {"new_name": "renamed"},
}
OVER_A_RANGE = {"inlayHint": {}, "codeAction": {"context": types.CodeActionContext([])}, "semanticTokens/range": {}}
ON_THE_WHOLE = {
    "documentLink": {},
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
    registered = {name.removeprefix("textDocument/") for name in server.handlers}
    assert registered == {*AT_A_POSITION, *OVER_A_RANGE, *ON_THE_WHOLE, "selectionRange"}
    with pytest.MonkeyPatch.context() as patch:
        # Spelling out the same built-in and standard words at every position would take half the time.
        patch.setattr(completion, "VOCABULARY", dict(list(completion.VOCABULARY.items())[:2]))
        patch.setattr(completion, "exported_names", lambda library: islice(exported_names(library), 2))
        yield server
    completion._standard_candidates.cache_clear()


def count_answers(server, text, offsets):
    """Raises if any request does."""
    files = OpenFiles(project=Project({"/k.forth": text}), uris={}, versions={}, folders=[], encoding="utf-16")
    document, workspace = Document.check(URI, 0, Text(text, "utf-16"), files, None), Workspace(files.project, [], {})

    def ask(requests, **place):
        for name, fields in requests.items():
            method = f"textDocument/{name}"
            params = types.METHOD_TO_TYPES[method][2](
                text_document=types.TextDocumentIdentifier(URI), **place, **fields
            )
            try:
                handler = server.handlers[method]
                yield handler(*(document, params, workspace)[: handler.__code__.co_argcount]) is not None
            except JsonRpcException:
                assert name in ("rename", "prepareRename")

    answers = sum(ask(ON_THE_WHOLE)) + sum(
        ask({"selectionRange": {}}, positions=list(map(document.text.position, offsets)))
    )
    answers += sum(ask(OVER_A_RANGE, range=types.Range(types.Position(0, 0), types.Position(9999, 0))))
    for position in map(document.text.position, offsets):
        answers += sum(ask(AT_A_POSITION, position=position)) + sum(
            ask(OVER_A_RANGE, range=types.Range(position, position))
        )
    return answers


@pytest.mark.sampled(one_in=24)
@pytest.mark.parametrize("name", SOURCES)
def test_truncated_examples(server, name):
    text, rng = SOURCES[name], random.Random(name)
    for length in range(len(text) + 1) if IS_EXHAUSTIVE else sorted(rng.sample(range(len(text)), 150)):
        offsets = range(length + 1) if IS_EXHAUSTIVE else [length, max(length - 1, 0), rng.randint(0, length)]
        assert count_answers(server, text[:length], offsets) >= len(ON_THE_WHOLE)


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(4))
def test_random_words(server, seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = HEADER * rng.randint(0, 1) + " ".join(rng.choices(TOKENS, k=rng.randint(1, 20)))
        assert count_answers(server, text, [len(text) - rng.randint(0, min(len(text), 80)) for _ in range(6)]) >= 5


@pytest.mark.sweep
def test_a_header_with_every_directive_at_every_position(server):
    assert set(re.findall(r"\\! (\w+)", EVERY_DIRECTIVE + BLOCK_TILED + WITH_RECORD)) == SYNTAX.keys()
    assert count_answers(server, TYPED, range(len(TYPED) + 1)) > len(TYPED)


def test_a_record_at_every_position(server):
    assert count_answers(server, WITH_RECORD, range(len(WITH_RECORD) + 1)) > len(WITH_RECORD)


def test_a_kernel_with_block_tiles_at_every_word(server):
    offsets = [match.start() for match in re.finditer(r"[^\s\[\],]+", BLOCK_TILED)]
    assert count_answers(server, BLOCK_TILED, offsets) > len(offsets)


def test_a_kernel_with_tiles_at_every_position(server):
    assert count_answers(server, TILED, range(len(TILED) + 1)) > len(TILED)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize(("name", "seed"), [*(("typed", seed) for seed in range(4)), ("block-tiled", 0)])
def test_random_words_inside_a_kernel(server, name, seed):
    source, tokens = SOURCES[name], TYPED_TOKENS if name == "typed" else BLOCK_TILE_TOKENS
    rng = random.Random(seed)
    for _ in range(2000 if IS_EXHAUSTIVE else 60):
        words = " ".join(rng.choice(rng.choice([TOKENS, tokens])) for _ in range(rng.randint(0, 8)))
        start = rng.randrange(len(source))
        text = source[:start] + words + source[start + rng.choice([0, 1, 5]) :]
        offsets = [min(max(start + rng.randint(-10, len(words) + 10), 0), len(text)) for _ in range(6)]
        assert count_answers(server, text, offsets) >= len(ON_THE_WHOLE)
