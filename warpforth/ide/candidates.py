"""What completion offers."""

from enum import StrEnum
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.ide.descriptions import Description, describe_declared
from warpforth.ide.file import Edit, File


class CandidateKind(StrEnum):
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


_KINDS = {"const": CandidateKind.CONSTANT, "hook": CandidateKind.WORD, "type": CandidateKind.TYPE}


class Candidate(NamedTuple):
    label: str
    kind: CandidateKind
    description: Description | None = None
    snippet: str | None = None
    extra_edit: Edit | None = None  # elsewhere in the file
    prefix: str = ""  # goes in before it


class Completions(NamedTuple):
    replaced: Region
    candidates: list[Candidate]
    is_partial: bool = False  # there are more, so ask again as the word grows


def declared_candidate(file: File, key: str) -> Candidate:
    directive = file.header.declarations[key]
    return Candidate(
        directive.arguments[0].text, _KINDS.get(directive.key, CandidateKind.PARAM), describe_declared(file, key)
    )
