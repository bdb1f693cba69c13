import pytest
from click.testing import CliRunner

from warpforth.cli.commands.words import words
from warpforth.frontend.program.includes import standard_words


def output(*arguments):
    return CliRunner().invoke(words, arguments, catch_exceptions=False).output


def test_a_standard_word_is_described_with_its_include():
    assert output("block-sum").startswith("BLOCK-SUM  ( x -- sum )\n  The sum of the block's values.")
    assert "`\\! include block`" in output("block-sum")


@pytest.mark.parametrize("name", ["X[]@", "weights[]@"])
def test_an_array_word_is_described_whatever_the_array(name):
    assert output(name).startswith("X[]@  ( i.. -- x )")


@pytest.mark.parametrize("name", ["X[]LOAD", "weights[]load"])
def test_an_array_word_of_block_tiles_says_which_arrays_have_it(name):
    assert output(name).startswith("X[]LOAD  ( i.. panel -- )")
    assert "In a kernel with roles" in output(name)


def test_the_listing_has_every_standard_word():
    assert {line.split()[0].casefold() for line in output().splitlines()} >= {*standard_words(), "x[]!"}
