"""What completion offers."""

from enum import StrEnum
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.ide.descriptions import Description, describe_declared
from warpforth.ide.file import Edit, File


class Sort(StrEnum):
    """In the order of relevance."""

    LOCAL = "local"
    PARAM = "param"
    CONSTANT = "constant"
    WORD = "word"
    BUILT_IN = "built-in"
    KEYWORD = "keyword"
    TYPE = "type"
    LIBRARY = "library"
    FILE = "file"
    FOLDER = "folder"
    NOT_INCLUDED = "not included"
    SNIPPET = "snippet"


_SORTS = {"const": Sort.CONSTANT, "hook": Sort.WORD, "type": Sort.TYPE}


class Choice(NamedTuple):
    label: str
    sort: Sort
    description: Description | None = None
    snippet: str | None = None
    also: Edit | None = None  # elsewhere in the file
    prefix: str = ""  # goes in before it


class Completions(NamedTuple):
    replaced: Region
    choices: list[Choice]
    is_partial: bool = False  # there are more, so ask again as the word grows


def declared_choice(file: File, key: str) -> Choice:
    directive = file.header.declarations[key]
    return Choice(directive.arguments[0].text, _SORTS.get(directive.key, Sort.PARAM), describe_declared(file, key))
