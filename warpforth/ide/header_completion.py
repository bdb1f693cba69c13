"""Completion in a directive, except in a hook's code."""

import os
import re
from collections.abc import Iterator

from warpforth import dtypes
from warpforth.diagnostics.source import Region
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.expressions import is_allowed_in
from warpforth.frontend.header.overrides import OVERRIDABLE
from warpforth.frontend.header.syntax import ABSENT, SYNTAX, Argument, Form, usage
from warpforth.frontend.program.include_names import entries_of
from warpforth.frontend.program.includes import package_named
from warpforth.frontend.program.packages import Packages
from warpforth.frontend.project.installed import names_in_package
from warpforth.frontend.project.project import Project
from warpforth.frontend.summary import SHARED
from warpforth.frontend.syntax.resolved_tokens import Constant
from warpforth.ide import tile_types
from warpforth.ide.candidates import (
    Candidate,
    CandidateKind,
    Completions,
    declared_candidate,
    flag_candidate,
    record_candidates,
)
from warpforth.ide.descriptions import (
    Description,
    describe_element_type,
    describe_library,
    describe_tile,
    describe_word,
)
from warpforth.ide.file import File
from warpforth.ide.libraries import included_file, standard_library
from warpforth.ide.records import is_in_a_fields_type
from warpforth.ide.sample_files import complete_file_name
from warpforth.ir.block_tiles import PANEL_TYPES
from warpforth.ir.types import Array, Scalar, Space, optional_param_in
from warpforth.words import VOCABULARY
from warpforth.words.word import Primitive, Shuffle

_EXPRESSIONS = (Form.CONSTANT_EXPRESSION, Form.EXPRESSION)
_DIMENSION_SO_FAR = re.compile(r"\[(?:[^\[\]]*,|\s*\*(?!\s))?(?P<before>[^\[\],]*\s)?(?P<word>[^\s\[\],]*)\Z")
_PATH_SO_FAR = re.compile(r'\s*("[^"]*)?\Z')
_REST_OF_A_PATH = re.compile(r'[^"\r\n]*"')


def complete_directive(
    file: File, directive: Directive, replaced: Region, project: Project | None = None
) -> Completions | None:
    """Returns the candidates in a directive. The `project` has the include path."""
    cursor, after_mark = replaced.end, file.region(directive.span).start + len("\\!")
    position = sum(file.region(word).end < cursor for word in directive.words)
    if position == 0:
        keywords = _keywords(file, prefix=" " if replaced.start < after_mark else "")
        return Completions(Region(max(replaced.start, after_mark), cursor), list(keywords))
    syntax, argument = directive.syntax, directive.argument_at(position - 1)
    if syntax is None or argument is None:
        return Completions(replaced, [])
    if argument.form is Form.LIBRARY:
        return _includes(file, directive, replaced, position, project or Project(has_current_folder=False))
    if argument.form is Form.FIELDS:
        return _in_fields(file, directive, argument, replaced)
    if argument.form is Form.VALUES and (names := complete_file_name(file, directive, cursor)):
        return names
    is_first_word = position <= len(syntax.arguments)
    is_receiver = argument.form is Form.ROLES and position == len(syntax.arguments) + 1
    goes_on = is_receiver or argument.form in _EXPRESSIONS
    candidates = list(_of_argument(file, directive, argument)) if is_first_word or goes_on else []
    if argument.form is Form.TYPE:
        name_end = file.region(directive.arguments[0]).end
        if match := _DIMENSION_SO_FAR.search(file.text, name_end, cursor):
            words = _computing_words(directive) if (match["before"] or "").strip() else ()
            return Completions(Region(*match.span("word")), [*_dimensions(file, directive), *words])
        if "]" in file.text[max(name_end, replaced.start) : cursor]:
            return None
    if not is_first_word and directive.arguments[0].key != "f64":  # `precision f64` has no fast form
        written = {each.key for each in directive.modifiers if not file.holds(each, cursor)}
        candidates += [Candidate(each, CandidateKind.KEYWORD) for each in syntax.modifiers if each not in written]
    return Completions(replaced, candidates)


def _in_fields(file: File, directive: Directive, argument: Argument, replaced: Region) -> Completions | None:
    if not is_in_a_fields_type(file, directive, replaced.end):
        return Completions(replaced, [])
    if match := _DIMENSION_SO_FAR.search(file.text, file.region(directive.rest).start, replaced.end):
        words = _computing_words(directive) if (match["before"] or "").strip() else ()
        return Completions(Region(*match.span("word")), [*_dimensions(file, directive), *words])
    return (
        None if "]" in file.text[slice(*replaced)] else Completions(replaced, list(_types(file, directive, argument)))
    )


def _keywords(file: File, prefix: str) -> Iterator[Candidate]:
    """Yields the directives that may stand in a part of a file. A `kernel` line may stand anywhere, and begins one."""
    for key, syntax in SYNTAX.items():
        if syntax.is_shareable or key == "kernel" or file.analysis.origin != SHARED:
            yield Candidate(key, CandidateKind.KEYWORD, Description(usage(key), syntax.description), prefix=prefix)


def _of_argument(file: File, directive: Directive, argument: Argument) -> Iterator[Candidate]:
    form, header = argument.form, file.header
    param = file.meaning_of(directive.arguments[0]) if form is Form.VALUES else None
    for word in argument.keywords:
        if optional_param_in(param) if word == ABSENT else form is not Form.VALUES or isinstance(param, Array):
            yield Candidate(word, CandidateKind.KEYWORD)
    if form is Form.TYPE and directive.takes(Form.BLOCK_TILE_NAME):
        yield from _panel_types(file)
    elif form in (Form.TYPE, Form.ELEMENT_TYPE):
        yield from _types(file, directive, argument)
    elif form in (Form.PARAM, Form.ARRAY_PARAM):
        params = [each for each in header.params if form is Form.PARAM or isinstance(each, Array)]
        yield from (declared_candidate(file, param.name.casefold()) for param in params)
        for each in params:
            yield from _fields(file, each.name, each.dtype)
    elif form is Form.ROLES:
        yield from (declared_candidate(file, key) for key, line in header.declarations.items() if line.key == "role")
    elif form in _EXPRESSIONS and directive.takes(Form.ROLES):  # a pipe's stages are one word
        yield from _dimensions(file, directive)
    elif form in _EXPRESSIONS:
        yield from _in_expression(file, directive)


def _fields(file: File, path: str, dtype: dtypes.DType) -> Iterator[Candidate]:
    """Yields the names by which a sample is for one field of an array's records, such as `BODIES.pos.x`."""
    for field in dtype.fields:
        name = f"{path}.{field.name}"
        yield Candidate(name, CandidateKind.PARAM, Description(f"{name} {field.written_type}", ""))
        yield from _fields(file, name, field.dtype)


def _types(file: File, directive: Directive, argument: Argument) -> Iterator[Candidate]:
    """Yields the `type`s and, unless the argument lists those that it takes, the records and the built-in types."""
    named = (key for key in file.header.types if file.header.declarations[key] is not directive)
    elements = () if argument.keywords else (dtypes.NAMED if directive.key == "type" else dtypes.ELEMENTS).items()
    built_in = (Candidate(name, CandidateKind.TYPE, describe_element_type(dtype)) for name, dtype in elements)
    records = () if argument.keywords else record_candidates(file)
    all_names = tile_types.all_names(file.header) if directive.space is Space.PRIVATE else ()
    tiles = (Candidate(name, CandidateKind.TYPE, describe_tile(tile)) for name, tile in all_names)
    for candidate in (*(declared_candidate(file, key) for key in named), *records, *built_in, *tiles):
        yield candidate
        if argument.form is Form.TYPE:
            yield _with_dimensions(candidate, "N")


def _panel_types(file: File) -> Iterator[Candidate]:
    named = (declared_candidate(file, key) for key, dtype in file.header.types.items() if dtype in PANEL_TYPES)
    built_in = (Candidate(dtype.name, CandidateKind.TYPE, describe_element_type(dtype)) for dtype in PANEL_TYPES)
    for candidate in (*named, *built_in):
        yield from (candidate, _with_dimensions(candidate, "ROWS", "COLUMNS"))


def _with_dimensions(element: Candidate, *names: str) -> Candidate:
    """Makes the snippet for an array of an element type."""
    escaped = re.sub(r"[$}\\]", r"\\\g<0>", element.label)
    stops = ",".join(f"${{{number}:{name}}}" for number, name in enumerate(names, 1))
    return element._replace(label=f"{element.label}[{','.join(names)}]", snippet=f"{escaped}[{stops}]")


def _dimensions(file: File, directive: Directive) -> Iterator[Candidate]:
    for key, binding in file.header.scope.items():
        if (isinstance(binding, Constant) and isinstance(binding.value, int)) or (
            isinstance(binding, Scalar) and binding.can_be_a_dimension and directive.space is Space.GLOBAL
        ):
            yield declared_candidate(file, key)


def _in_expression(file: File, directive: Directive) -> Iterator[Candidate]:
    is_constant = directive.takes(Form.CONSTANT_EXPRESSION)
    for key, declaration in file.header.declarations.items():
        if declaration is directive and directive.takes(Form.CONSTANT_NAME):
            break
        if isinstance(file.header.scope.get(key), Constant if is_constant else (Constant, Scalar)):
            yield declared_candidate(file, key)
    yield from (flag_candidate(file, flag) for flag in file.header.flags.values())
    yield from _computing_words(directive)


def _computing_words(directive: Directive) -> Iterator[Candidate]:
    for word in VOCABULARY.values():
        if isinstance(word, Shuffle) or (isinstance(word, Primitive) and is_allowed_in(directive, word)):
            yield Candidate(word.name, CandidateKind.BUILT_IN, describe_word(word))


def _includes(
    file: File, directive: Directive, replaced: Region, position: int, project: Project
) -> Completions | None:
    cursor = replaced.end
    match = _PATH_SO_FAR.match(file.text, file.region(directive.rest).start, cursor)
    if match and match[1]:
        rest = _REST_OF_A_PATH.match(file.text, cursor)
        folder = match[1][1 : match[1].rfind("/") + 1]
        return Completions(Region(match.start(1), rest.end() if rest else cursor), list(_paths(file, folder, project)))
    if (library := included_file(file, directive)) and file.region(directive.arguments[-1]).start < replaced.start:
        if "=" in file.text[slice(*replaced)]:
            return None
        names = (key for key, line in library.header.declarations.items() if line.key in OVERRIDABLE)
        candidates = (declared_candidate(library, key) for key in names)
        return Completions(replaced, [each._replace(label=f"{each.label}=") for each in candidates])
    if position > 1 or '"' in file.text[slice(*replaced)]:
        return None
    standard = [
        Candidate(name, CandidateKind.LIBRARY, describe_library(each)) for name, each in standard_library().items()
    ]
    return Completions(replaced, [*standard, *_paths(file, "", project)])


def _paths(file: File, folder: str, project: Project) -> Iterator[Candidate]:
    """Yields the sources and folders that can follow the folders of a path, wherever the search would find them."""
    includer = file.analysis.includer
    local = entries_of(project.search_from(includer).local_places(includer, folder))
    for name, path in local.items():
        if name.endswith("/") or os.path.realpath(path) != file.path:
            yield _path(folder, name)
    package = package_named(folder)
    for name in () if package is None else names_in_package(Packages(), package):
        if name not in local:
            described = Description("an installed package" if not package else f"in the package {package[0]}")
            yield _path(folder, name)._replace(description=described)


def _path(folder: str, name: str) -> Candidate:
    if name.endswith("/"):
        return Candidate(f'"{folder}{name}', CandidateKind.FOLDER)
    return Candidate(f'"{folder}{name}"', CandidateKind.FILE)
