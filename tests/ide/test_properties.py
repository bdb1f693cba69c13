"""What editors rely on, in texts that are damaged at random."""

import random
import re
from contextlib import suppress
from itertools import pairwise

import pytest

from tests.frontend.support import TOKENS
from tests.ide.test_records import TEXT as WITH_RECORDS
from tests.support import BLOCK_TILED, EXAMPLES
from warpforth.diagnostics.source import Region
from warpforth.frontend.program.checker import analyse, check_file
from warpforth.frontend.program.sections import lay_out
from warpforth.frontend.project.project import Project
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import completion, formatter, navigation, outline, rename, semantic_tokens
from warpforth.ide.file import File
from warpforth.ide.highlights import highlights
from warpforth.ide.hover import hover
from warpforth.ide.parts import Parts
from warpforth.ide.refactor.rewrite import RefusedError
from warpforth.ide.selection_ranges import selection_ranges

ODD = [*"\r\n\f\t\0\u00a0\u2028\x85\ufeff\udc80😀ßİ`()\\{}:;", "\r\n", "\\!", "--"]


def some_lines_of_an_example(rng):
    lines = rng.choice(EXAMPLES).read_text(encoding="utf-8").split("\n")
    first = rng.randrange(len(lines))
    return lines[first : first + 8]


def the_block_tiled_kernel(rng):
    return BLOCK_TILED.split("\n")


def a_kernel_with_records(rng):
    return WITH_RECORDS.split("\n")


def damaged(lines, rng):
    """The checked lines, and a place near the damage."""
    text = rng.choice(["\n", "\r\n", "\r"]).join(lines)
    for _ in range(3):
        place = rng.randint(0, len(text))
        text = text[:place] + rng.choice([rng.choice(ODD), f" {rng.choice(TOKENS)} "]) + text[place + 1 :]
    parts = Parts(check_file(text))
    return parts, min(rng.choice([0, place, place + 1]), len(parts[0].text))


def are_apart(regions):
    return all(one.end <= other.start for one, other in pairwise(regions))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("choose", "seed"),
    [*((some_lines_of_an_example, seed) for seed in range(3)), (the_block_tiled_kernel, 0), (a_kernel_with_records, 0)],
)
def test_edits_and_colours_never_overlap_and_ranges_hold_what_they_must(choose, seed):
    rng = random.Random(seed)
    for _ in range(60):
        parts, offset = damaged(choose(rng), rng)
        file = parts.at(offset)
        assert are_apart(semantic_tokens.semantic_tokens(parts, Region(0, len(file.text))))
        for entry in outline.items(parts):
            assert entry.whole.start <= file.region(entry.name).start < file.region(entry.name).end <= entry.whole.end
        regions = [Region(offset, offset), *selection_ranges(file, offset)]
        assert all(outer.start <= inner.start <= inner.end <= outer.end for inner, outer in pairwise(regions))
        assert are_apart(each.region for each in highlights(parts, offset))
        assert (shown := hover(file, offset)) is None or shown.region.start <= offset <= shown.region.end
        if found := completion.complete(file, offset):
            assert found.replaced.start <= offset <= found.replaced.end
            assert not any(
                each.extra_edit and each.extra_edit.region.touches(found.replaced) for each in found.candidates
            )
        with suppress(RefusedError):
            for rewrite in rename.rename(Workspace(Project(), [], {}), check_file(file.text), offset, "unheard-of"):
                assert are_apart(edit.region for edit in rewrite.edits)
        with suppress(formatter.NotFormattableError):
            assert are_apart(edit.region for edit in formatter.edits(lay_out(file.text)[0]))
            before, after = (re.findall(r"\r\n?|\n", text) for text in (file.text, formatter.formatted(file.text)))
            assert after in (before, [*before, (*before, "\n")[0]])


def test_a_comment_in_place_of_a_name_is_no_symbol():
    assert navigation.symbol_at(File(analyse("\\! param (A b) i64")), len("\\! param (")) is None
