"""The results of completion."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from warpforth.diagnostics.source import Region
from warpforth.frontend.header.syntax import Form
from warpforth.ide.descriptions import Description, describe_declared, describe_flag
from warpforth.ide.file import Edit, File
from warpforth.words.presence import PresenceFlag


class CandidateKind(StrEnum):
    """What a completion candidate is. Editors list them in this order."""

    LOCAL = "local"
    PARAM = "param"
    CONSTANT = "constant"
    VARIABLE = "variable"
    WORD = "word"
    BUILT_IN = "built-in"
    KEYWORD = "keyword"
    TYPE = "type"
    LIBRARY = "library"
    FILE = "file"
    FOLDER = "folder"
    NOT_INCLUDED = "not included"
    SNIPPET = "snippet"
    FROM_CUDA = "from CUDA"


_KINDS = {
    Form.CONSTANT_NAME: CandidateKind.CONSTANT,
    Form.WORD_NAME: CandidateKind.WORD,
    Form.TYPE_NAME: CandidateKind.TYPE,
    Form.RECORD_NAME: CandidateKind.TYPE,
}


class Candidate(NamedTuple):
    """One thing that could be written at the cursor."""

    label: str
    kind: CandidateKind
    description: Description | None = None
    snippet: str | None = None
    extra_edit: Edit | None = None  # to make elsewhere in the file
    prefix: str = ""  # to insert before the label
    text: str | None = None  # to write in place of the label


class Completions(NamedTuple):
    """The candidates, and the region that the chosen one replaces."""

    replaced: Region
    candidates: list[Candidate]
    is_partial: bool = False  # there are more, so ask again as the word grows


def declared_candidate(file: File, key: str) -> Candidate:
    """Makes the candidate for a name that the header declares."""
    directive = file.header.declarations[key]
    kind = next((kind for form, kind in _KINDS.items() if directive.takes(form)), CandidateKind.PARAM)
    return Candidate(directive.arguments[0].text, kind, describe_declared(file, key))


def record_candidates(file: File) -> Iterator[Candidate]:
    """The records that a header can name: its own and its libraries'."""
    owners = {key: each for each in (*file.libraries, file) for key in each.analysis.offered_records}
    return (declared_candidate(owner, key) for key, owner in reversed(owners.items()))


def flag_candidate(file: File, flag: PresenceFlag) -> Candidate:
    return Candidate(flag.name, CandidateKind.PARAM, describe_flag(file, flag))
