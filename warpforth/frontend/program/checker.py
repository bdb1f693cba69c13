"""The front end's entry points: check a file, or one kernel in it, reusing whatever an edit has not touched."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from warpforth import limits
from warpforth.diagnostics.source import Source
from warpforth.frontend.header.directives import Directive
from warpforth.frontend.header.model import Header
from warpforth.frontend.header.reader import FileContext, header_lines, read_header
from warpforth.frontend.program import includes, sections
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.program.configuration import Configuration
from warpforth.frontend.program.costs import Costs
from warpforth.frontend.program.included_constants import mentioned_constants
from warpforth.frontend.program.includes import Reader
from warpforth.frontend.program.libraries import Libraries, LibraryKey
from warpforth.frontend.program.parts import CheckedPart, Part, check_part
from warpforth.frontend.summary import SHARED, UserWord
from warpforth.frontend.syntax.lexer import ChunkLayout
from warpforth.frontend.syntax.problems import Problem
from warpforth.garbage_collection import paused_collector
from warpforth.ir.evaluate import OutOfStepsError
from warpforth.ir.float_mode import default_float_mode
from warpforth.ir.types import Precision

LibraryCache = dict[LibraryKey, CheckedFile]  # the latest checked version of each library

_SHOWN_OF_AN_UNREAD_FILE = 1000  # characters
_standard_libraries: LibraryCache = {}  # every check in the process shares these


def check_file(
    text: str,
    name: str = "<source>",
    defines: Mapping[str, str] | None = None,
    read: Reader = includes.read_from_disk,
    *,
    kernel: str | None = None,
    previous: CheckedFile | None = None,
    libraries: LibraryCache | None = None,
) -> CheckedFile:
    """Checks every kernel of a text, or only the named `kernel`. It accepts any text.

    `defines` override constants, types and hooks, in each kernel that has them. `read` gives the text of an included
    file. `previous` and `libraries` hold earlier results, and change only the time that the check takes. Raises
    `ArgumentError` if there is no such `kernel`.
    """
    with paused_collector(), default_float_mode():
        check = _Check(read, {} if libraries is None else libraries)
        file = _FileChecker(check, Source(text, name), previous)
        if kernel is None:
            file.add_all(defines or {})
        else:
            file.add_chosen(kernel, defines or {})
    file.result.included, file.result.library_keys = check.libraries.answers, set(check.libraries.checked)
    return file.result


def analyse(
    text: str,
    name: str = "<source>",
    defines: Mapping[str, str] | None = None,
    read: Reader = includes.read_from_disk,
    *,
    kernel: str | None = None,
) -> Analysis:
    """Checks one kernel of a text, or a library, and leaves the other kernels alone.

    Raises `ArgumentError` if there is no such `kernel`, or if there are several and it is None.
    """
    with paused_collector(), default_float_mode():
        return _FileChecker(_Check(read, {}), Source(text, name), None).add_chosen(kernel, defines or {})


def kernels_in(text: str) -> sections.KernelNames:
    """Returns the names of a text's kernels, without checking it."""
    return sections.KernelNames(sections.lay_out(text.removeprefix("\ufeff"))[0].kernels)


def overridable_in(text: str, kernel: str | None = None) -> set[str]:
    """Returns the casefolded names that a caller may override in a text, or in one `kernel`, without checking it."""
    layout = sections.lay_out(text.removeprefix("\ufeff"))[0]
    if kernel is None:
        return set(sections.overridable_names(layout))
    chosen = [layout.kernels[position] for position in sections.KernelNames(layout.kernels).matching(kernel)]
    shared = [] if layout.starts_kernel else layout.sections[:1]
    return {key for section in (*shared, *chosen) for key in sections.overridable_names(section)}


class _Check:
    """What one check of a file shares with the checks of its libraries: the budgets, and the libraries so far."""

    def __init__(self, read: Reader, cache: LibraryCache) -> None:
        self._cache = cache
        self.costs = Costs.none()
        self.libraries = Libraries(read, self, self.costs)

    def _cache_for(self, source: Source, configuration: Configuration) -> LibraryCache:
        return _standard_libraries if includes.is_standard(source.name) and not any(configuration) else self._cache

    def overridable_in(self, source: Source) -> Mapping[str, Directive]:
        versions = (each for key, each in self._cache.copy().items() if key[0] == source.name)
        known = next((each.layout for each in versions), None)
        layout, _ = sections.lay_out(source.text.removeprefix("\ufeff"), known)
        return sections.overridable_lines(layout)

    def check_library(self, source: Source, precision: Precision, configuration: Configuration) -> Analysis | None:
        cache, key = self._cache_for(source, configuration), (source.name, precision, configuration)
        similar = source.name, precision, configuration._replace(hooks=())
        file = _FileChecker(self, source, cache.get(key) or cache.get(similar))
        library = None if file.result.layout.kernels else file.add_library(precision, configuration)
        cache[key] = file.result
        return None if library is None or library.header.kernel else library


class _FileChecker:
    """Checks the parts of one version of a file, as it is asked for them, and adds them to `result`."""

    def __init__(self, check: _Check, source: Source, previous: CheckedFile | None) -> None:
        self._check = check
        self._previous = previous = previous or CheckedFile(source, ChunkLayout())
        text = source.text.removeprefix("\ufeff")
        layout, self._refusal = sections.lay_out(text, previous.layout)
        text = text[:_SHOWN_OF_AN_UNREAD_FILE] if self._refusal else text
        is_same = (previous.source.text, previous.source.name) == (text, source.name)
        names = previous.names if layout is previous.layout else sections.KernelNames(layout.kernels)
        self.result = CheckedFile(previous.source if is_same else Source(text, source.name), layout, names=names)
        self._includer = includes.includer_for(source.name, has_kernel=bool(layout.kernels))
        self._shared_section = layout.sections[0] if layout.kernels and not layout.starts_kernel else None
        self._shared: dict[Header, Analysis] = {}
        self._earlier_parts = list(previous.checked_parts.values())
        self._shared_headers: dict[object, Header] = {}

    @cached_property
    def _shared_names(self) -> dict[str, str]:
        """The names that a caller may override in the shared part."""
        return sections.overridable_names(self._shared_section) if self._shared_section else {}

    @cached_property
    def _file_names(self) -> dict[str, str]:
        """The names that a caller may override anywhere in the file."""
        return sections.overridable_names(self.result.layout)

    def _lacking(self, section: ChunkLayout, defines: Mapping[str, str]) -> list[str]:
        """Lists the defines that one of several kernels has no name for."""
        if not defines or len(self.result.layout.kernels) < 2:
            return []
        own = sections.overridable_names(section)
        return [name for name in defines if name.casefold() not in own and name.casefold() not in self._shared_names]

    def add_library(self, precision: Precision, configuration: Configuration) -> Analysis:
        """Checks the whole file as one that another includes."""
        section, name = self.result.layout.sections[0], self.result.source.name
        context = FileContext(
            dict(configuration.defines),
            name,
            precision,
            replaced=configuration.hooks,
            given_records=configuration.records,
        )
        library = self._check_part(name, section, self._header(section, context), name, {})
        self.result.programs.append(library)
        return library

    def add_all(self, defines: Mapping[str, str]) -> None:
        """Checks each program, without the defines that are only for other kernels."""
        for section in self.result.layout.kernels or self.result.layout.sections:
            others = {name for name in self._lacking(section, defines) if name.casefold() in self._file_names}
            self.add_program(section, {name: value for name, value in defines.items() if name not in others})

    def add_chosen(self, kernel: str | None, defines: Mapping[str, str]) -> Analysis:
        """Checks the kernel of that name, or else the only program."""
        file = self.result
        if self._refusal:  # nothing is known of its kernels
            return self.add_program(file.layout.sections[0], defines)
        position = file.names.choose(kernel, file.source.name)
        return self.add_program((file.layout.kernels or file.layout.sections)[position], defines)

    def add_program(self, section: ChunkLayout, defines: Mapping[str, str]) -> Analysis:
        """Checks a kernel, or a file that has no `kernel` line."""
        elsewhere = tuple(self._file_names.values()) if self._lacking(section, defines) else ()
        context = FileContext(defines, shared=self._shared_header(defines, None), elsewhere=elsewhere)
        header, shared = self._header(section, context), None
        if self._shared_section:
            # The shared constants and words take the kernel's precision, as a library's do.
            shared_header = self._shared_header(defines, header.precision)
            assert shared_header
            header = self._header(section, context._replace(shared=shared_header))
            if (shared := self._shared.get(shared_header)) is None:
                shared = self._shared[shared_header] = self._check_part(
                    (SHARED, header.precision), self._shared_section, shared_header, SHARED, defines
                )
        program = self._check_part(sections.kernel_name(section), section, header, "", defines, shared)
        self.result.programs.append(program)
        return program

    def _shared_header(self, defines: Mapping[str, str], precision: Precision | None) -> Header | None:
        """Reads the shared part's header at a precision, or with None at its own."""
        if self._shared_section is None:
            return None
        own = {name: value for name, value in defines.items() if name.casefold() in self._shared_names}
        if (header := self._shared_headers.get(key := (precision, *own.items()))) is None:
            header = self._header(self._shared_section, context := FileContext(own, is_shared=True))
            if precision not in (None, header.precision):
                header = self._header(self._shared_section, context._replace(precision=precision))
            self._shared_headers[key] = header
        return header

    def _header(self, section: ChunkLayout, context: FileContext) -> Header:
        """Reads a header with its libraries' constants. That takes rounds, since its overrides may change them."""
        header = self._read_header(section, context)
        for _ in range(min(len(header.includes), limits.INCLUDE_DEPTH) + bool(context.shared)):
            if not (header.problems or header.bad_defines) and not any(
                each.directive.overrides for each in header.includes
            ):
                break
            owners = filter(None, (context.shared, header))
            direct = [each for owner in owners for each in self._check.libraries.peek(self._includer, owner)]
            if (
                constants := mentioned_constants(header, includes.by_priority(direct), context.defines.values())
            ) == context.included:
                break
            header = self._read_header(section, context := context._replace(included=constants))
        return header

    def _read_header(self, section: ChunkLayout, context: FileContext) -> Header:
        lines = header_lines(section)
        key = lines, tuple(context.defines.items()), *context[1:]
        header = self.result.headers.get(key) or self._previous.headers.get(key) or read_header(lines, context)
        self.result.headers[key] = header
        return header

    def _check_part(
        self,
        key: object,
        section: ChunkLayout,
        header: Header,
        origin: str,
        defines: Mapping[str, str],
        shared: Analysis | None = None,
    ) -> Analysis:
        """Checks a section with its includes. `key` finds its previous version."""
        is_abandoned = self._check.costs.is_exhausted
        file, costs = self.result, self._check.costs
        problems = list(filter(None, [self._spend_on(header), self._refusal, file.names.problems.get(section)]))
        # A library sees this part's code for its hooks, which sees the library. So both are checked until they agree.
        replacements: dict[str, UserWord] = {}
        for turn in range(limits.HOOK_DEPTH + 1):
            included = self._check.libraries.include_all(self._includer, header, replacements)
            included.problems += problems
            if shared:
                included.direct.append(shared)
                included.is_complete &= shared.has_all_includes
            part = Part(file.source, section, file.layout.offsets, file.names, origin, header, included, defines)
            checked = check_part(part, costs, self._earlier(key, turn))
            file.checked_parts[key, turn] = checked
            words = {each.word.name: each.word for each in checked.analysis.entries.replacements.values()}
            if words == replacements or costs.is_exhausted:
                break
            replacements = words
        if not is_abandoned:
            return checked.analysis
        others = [problem for problem in checked.analysis.problems if problem.code != "limit-exceeded"]
        return replace(checked.analysis, problems=others, is_abandoned=True)

    def _earlier(self, key: object, turn: int) -> CheckedPart | None:
        """Finds the result that a part's check is most likely to resemble."""
        position, parts = len(self.result.checked_parts), self._earlier_parts
        found = self._previous.checked_parts.get((key, turn)) or self.result.checked_parts.get((key, turn - 1))
        return found or (parts[position] if position < len(parts) else None)  # as while a kernel's name is being edited

    def _spend_on(self, header: Header) -> Problem | None:
        """Counts a header's steps, and reports it if they are the ones that exhaust the budget."""
        steps = self._check.costs.evaluation
        steps.add(header.steps.spent)
        if steps.is_exhausted and header.steps.spent and not header.steps.is_exhausted:
            return (
                header.directives[0].error(f"this header {OutOfStepsError()}", help="", code="limit-exceeded").problem
            )
        return None
