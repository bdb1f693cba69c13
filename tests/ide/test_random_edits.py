"""A random rename, extraction or inlining of a random program is refused, or leaves its results the same.

For a longer search, set WARPFORTH_TEST_SEEDS to a range such as 1000-5000.
"""

import os
import random
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from tests.ide.editing import Open, write
from tests.oracle.evaluator import evaluate
from tests.oracle.faults import Fault
from tests.oracle.generator import generate
from tests.support import BLOCK_TILED
from warpforth.diagnostics.source import Region
from warpforth.frontend.program.checker import analyse, check_file
from warpforth.ide import formatter, rename
from warpforth.ide.refactor.inline import mention_in
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth.ir.nodes import Op, integer_of, walk
from warpforth.lowering import lower
from warpforth.runtime.kernel import kernel_of

SEARCH = os.environ.get("WARPFORTH_TEST_SEEDS")
SEEDS = range(*map(int, SEARCH.split("-"))) if SEARCH else range(10)
BUILT_IN = ["DUP", "I", "J", "swap", "TO", "IF", "TID-X", "+"]


def words_of(file):
    return [Region(*match.span()) for match in re.finditer(r"\S+", file.text)]


def is_renameable(file, word):
    with suppress(RefusedError):
        return rename.name_at(file.parts, word.start)


def renamed(file, rng):
    words = words_of(file)
    file.region = next(word for word in rng.sample(words, len(words)) if is_renameable(file, word))
    taken = file.text[slice(*rng.choice(words))]
    return file.renamed(rng.choice([f"name{rng.randrange(1000)}", taken, rng.choice(BUILT_IN)]))


def extracted(file, rng):
    code = [
        word for word in words_of(file) if word.start > file.text.find("\\! hook" if "! hook" in file.text else "\n:")
    ]
    first = rng.randrange(len(code))
    file.region = Region(code[first].start, code[min(first + rng.choice([1, 3, 6, 12, 25]), len(code) - 1)].end)
    return {Path(file.path).name: file.refactored("Extract")}


def inlined(file, rng):
    mentions = [(word, mention) for word in words_of(file) if (mention := mention_in(file.parts, word))]
    if not mentions:
        raise RefusedError
    file.region, mention = rng.choice(mentions)
    titles = [" here"] * mention.is_a_call + ["everywhere"] * mention.is_in_own_file
    return {Path(file.path).name: file.refactored(rng.choice(titles))}


def edit_at_random(texts, folder, rng, counts, steps):
    """Returns the files after some edits, each of which starts from the result of the one before."""
    for edit in rng.sample([renamed, extracted, inlined] * steps, 3 * steps):
        name = rng.choice(sorted(texts))
        for other, text in texts.items() if folder else ():
            write(folder / other, text)
        file = Open("«»" + texts[name], folder, name)
        counts[edit, "tried"] += 1
        with suppress(RefusedError, StopIteration):
            texts = texts | edit(file, rng)
            counts[edit, "made"] += 1
    for name, text in texts.items() if folder else ():
        write(folder / name, text)
    return texts


def results(seed, params, run):
    """Runs a seed's arguments, under the names that its params have now, and returns the bytes of its arrays."""
    program = generate(seed)
    names = dict(zip((each.name for each in analyse(program.source).header.params), params, strict=True))
    run({names[name].name: value for name, value in program.args.items()}, program.grid, program.block)
    return [value.tobytes() for value in program.args.values() if isinstance(value, np.ndarray)]


def by_reference(seed, source):
    return results(seed, analyse(source).header.params, lambda *launch: evaluate(source, *launch))


def on_the_cpu(seed, path, position=0):
    # Some programs take a value for another kind on purpose, which is an error unless they are compiled leniently.
    analysis = check_file(path.read_text(), str(path)).kernels[position].leniently()
    header, kernel = analysis.header, kernel_of(analysis, fma=False)
    return results(seed, header.params, lambda args, grid, block: kernel.launch(args, device="cpu", timeout=60))


def assert_many_were_made(counts):
    for edit in (renamed, extracted, inlined):
        assert counts[edit, "made"] >= counts[edit, "tried"] / 3, counts


@pytest.mark.sweep
def test_in_one_kernel(tmp_path):
    counts = Counter()
    for seed in SEEDS:
        source = generate(seed).source
        (text,) = edit_at_random(
            {"k.forth": formatter.formatted(source)}, None, random.Random(seed), counts, 3
        ).values()
        expected, found = by_reference(seed, source), None
        # The reference knows no scopes within a definition, and allows a shared atomic only straight before a `DROP`.
        with suppress(Fault, KeyError):
            found = by_reference(seed, text)
        if found != expected:
            assert on_the_cpu(seed, write(tmp_path / "k.forth", text)) == expected, f"seed {seed}\n{text}"
    assert_many_were_made(counts)


def test_in_a_kernel_with_block_tiles():
    def operations(text):
        ops = (node for node in walk(lower(analyse(text)).body) if isinstance(node, Op))
        return [(op.opcode.name, *map(integer_of, op.args)) for op in ops]

    counts, expected = Counter(), operations(BLOCK_TILED)
    for seed in SEEDS if SEARCH else SEEDS[:4]:
        (text,) = edit_at_random({"k.forth": BLOCK_TILED}, None, random.Random(seed), counts, 2).values()
        assert operations(text) == expected, f"seed {seed}\n{text}"
    assert_many_were_made(counts)


def as_a_project(source):
    """Makes two kernels of a program. Its first words go to a library or above the kernels, if they need no header."""
    header, _, code = source.partition("\n\n")
    header = header.replace("\n", '\n\\! include "lib.forth"\n', 1)
    moved, kept = [], []
    for piece in re.split(r"(?m)(^: [^;]*;\n)", code):
        stands_alone = piece.startswith(": ") and not analyse("".join([*moved, piece])).has_errors
        (moved if stands_alone else kept).append(piece)
    library, shared = "".join(moved[: len(moved) // 2 + 1]), "".join(moved[len(moved) // 2 + 1 :])
    kernel = f"{header}\n\n{''.join(kept)}"
    second = kernel.replace("kernel seed", "kernel second", 1)
    return {
        "lib.forth": library + ": spare 1 2 + ;\n",
        "k.forth": f'\\! include "lib.forth"\n{shared}\n{kernel}\n{second}',
    }


@pytest.mark.sweep
def test_in_several_kernels_and_a_library(tmp_path):
    counts = Counter()
    for seed in SEEDS if SEARCH else SEEDS[:4]:
        source = generate(seed).source
        texts = edit_at_random(as_a_project(source), tmp_path, random.Random(seed), counts, 5)
        assert on_the_cpu(seed, tmp_path / "k.forth", seed % 2) == by_reference(seed, source), f"seed {seed}\n{texts}"
    assert_many_were_made(counts)
