"""What the server tells an editor that debugs."""

import pytest
from lsprotocol import converters, types

pytestmark = pytest.mark.asyncio(loop_scope="module")

WORDS = """\
\\! kernel k
\\! const TILE 4
\\! param X f64[N]
\\! param N i32
: row ( -- n )  TID-X TILE * ;
: twice  DUP + ;
row twice { a+b? }  \\ a+b? again
N 0 DO  a+b? S>F  I X[]!  BARRIER  LOOP
"""


@pytest.mark.parametrize(
    ("place", "word"),
    [
        ("a|+b? S>F", "a+b?"),
        ("{ a|+b? }", "a+b?"),
        ("|N 0 DO", "N"),
        ("param |X", "X"),
        ("TI|LE *", "TILE"),
        ("TID|-X", "TID-X"),
        ("r|ow twice", "row"),
        ("|I X[]!", "I"),
        *((place, None) for place in ("row tw|ice", "X[|]!", "BARR|IER", "D|UP", "LO|OP", "a|+b? again", "N |0")),
    ],
)
async def test_a_hover_evaluates_only_a_word_that_gives_a_value_by_itself(editor, place, word):
    buffer = await editor.open(WORDS)
    at = converters.get_converter().unstructure(types.Range(buffer.at(place), buffer.at(place)))
    found = (await editor.command("warpforth.evaluable", {"uri": buffer.uri, "range": at}))["range"]
    line = WORDS.splitlines()[at["start"]["line"]]
    assert (found and line[found["start"]["character"] : found["end"]["character"]]) == word


async def test_the_inputs_follow_a_sample_file_which_is_no_part_of_the_revision(editor, tmp_path):
    kernel, table = tmp_path / "k.forth", tmp_path / "x.txt"
    kernel.write_text("\\! kernel k\n\\! param X i32[2]\n\\! input X @x.txt\n")

    async def inputs():
        return await editor.command("warpforth.inputs", {"uri": kernel.as_uri()})

    seen = [await inputs()]
    for text in ("1 2", "30 40"):
        table.write_text(text)
        seen.append(await inputs())
    assert await inputs() == seen[-1]
    assert [len({each[field] for each in seen}) for field in ("samples", "revision")] == [3, 1]
