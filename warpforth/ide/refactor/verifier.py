"""The check that every rename, fix and refactoring goes through: the edited files must mean what they did."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import PurePath

from warpforth.diagnostics.source import Source
from warpforth.frontend.program.analysis import Analysis
from warpforth.frontend.program.checked_file import CheckedFile
from warpforth.frontend.project.files import FileId, identity
from warpforth.frontend.project.workspace import FileChangedError, IndexedFile, Workspace
from warpforth.frontend.summary import UserWord
from warpforth.frontend.syntax.resolved_tokens import Binding
from warpforth.ide.refactor.comparison import Comparison, Repair, file_name
from warpforth.ide.refactor.referents import Place
from warpforth.ide.refactor.rewrite import RefusedError, Rewrite


def verify(
    workspace: Workspace, checked: CheckedFile, rewrites: Sequence[Rewrite], repairs: Collection[Repair] | None = None
) -> CheckedFile:
    """Returns the edited version of `checked`, which the first rewrite is of. Raises `RefusedError`.

    If the edit changes what a library exports, each includer that mentions such a name is verified too. Otherwise the
    workspace is not searched. `repairs` are the problems that a fix is to mend.
    """
    verifier = _Verifier(workspace, rewrites, repairs)
    after = verifier.compare(checked, names_file=len(rewrites) > 1)
    if keys := _changed_exports(checked, after, compares_words=repairs is None):
        verifier.compare_others(checked.source.name, keys)
    return after


def has_a_file(name: str) -> bool:
    """Whether a source's name is a path. An untitled buffer's is not, and nothing can include it."""
    return PurePath(name).is_absolute()


def source_of(workspace: Workspace, file: IndexedFile) -> Source:
    try:
        return workspace.source_of(file)
    except FileChangedError:
        raise RefusedError(f"{file_name(file.path)} has just changed, so try again") from None


class _Verifier:
    """Compares files, one at a time, with what some rewrites make of them."""

    def __init__(self, workspace: Workspace, rewrites: Sequence[Rewrite], repairs: Collection[Repair] | None) -> None:
        self._workspace = workspace
        self._repairs = repairs
        files = (each for each in rewrites if has_a_file(each.source.name))
        self._edited = workspace.project.with_edits({each.source.name: each.new_text() for each in files})
        self._ids: dict[str, FileId] = {}
        self._paths: dict[FileId, str] = {}
        self._rewrites = {self._id(each.source.name): each for each in rewrites}
        self._declarations = {
            (file, offset): piece.means.place
            for file, rewrite in self._rewrites.items()
            for offset, piece in rewrite.written_words()
            if piece.means and piece.means.place
        }

    def _id(self, path: str) -> FileId:
        if path not in self._ids:
            self._ids[path] = identity(path) if has_a_file(path) else path
            self._paths.setdefault(self._ids[path], path)
        return self._ids[path]

    def _canonical(self, place: Place) -> Place:
        return Place(self._paths[self._id(place.path)], place.offset)

    def _old_place(self, place: Place) -> Place:
        """Maps a place in the edited files to the original ones. A declaration that is new has a negative offset."""
        file = self._id(place.path)
        if (rewrite := self._rewrites.get(file)) is None:
            return self._canonical(place)
        if rewrite.is_written(place.offset):
            return self._canonical(self._declarations.get((file, place.offset), Place(place.path, -2 - place.offset)))
        return Place(self._paths[file], rewrite.backward(place.offset))

    def compare(self, before: CheckedFile, *, names_file: bool) -> CheckedFile:
        rewrite = self._rewrites.get(self._id(before.source.name)) or Rewrite(before.source, [])
        after = self._edited.check(rewrite.new_text(), before.source.name, previous=before)
        Comparison(
            before,
            after,
            rewrite,
            old_place=self._old_place,
            canonical=self._canonical,
            repairs=self._repairs,
            names_file=names_file,
        ).require_same()
        return after

    def compare_others(self, library: str, keys: Collection[str]) -> None:
        """Compares the edited files by each of their other paths, and the library's includers that mention a key."""
        workspace, edited = self._workspace, self._id(library)
        # The index cannot tell: it leaves out words such as `TO`, which a library's new name would also capture.
        mention = re.compile(rf"(?<![^\s:)\[,=\"])(?:{'|'.join(map(re.escape, keys))})(?![^\s\],=\"])")
        files = [each for each in workspace.files if each.path != library and (self._edits(each) or each.sees(edited))]
        for done, file in enumerate(files):
            workspace.progress(done, len(files))
            text = source_of(workspace, file).text.removeprefix("\ufeff")
            if self._edits(file) or mention.search(text.casefold()):
                self.compare(workspace.project.check(text, file.path), names_file=True)

    def _edits(self, file: IndexedFile) -> bool:
        return (file.id if has_a_file(file.path) else file.path) in self._rewrites


def _changed_exports(before: CheckedFile, after: CheckedFile, *, compares_words: bool) -> set[str]:
    """Returns the names that a library's includers gain or lose, or get from another file.

    With `compares_words` it adds the words whose summary changes.
    """
    if before.layout.kernels or after.layout.kernels or not has_a_file(before.source.name):
        return set()
    (old,), (new,) = before.programs, after.programs
    keys = (old.exports.keys() ^ new.exports.keys()) | (old.header.overridable ^ new.header.overridable)
    if compares_words:
        rechecked = (key for key, word in new.exports.items() if old.exports.get(key, word) is not word)
        keys.update(key for key in rechecked if _unnamed(old.exports[key]) != _unnamed(new.exports[key]))
    if [each.origin for each in old.libraries] != [each.origin for each in new.libraries]:
        keys.update(key for key, _ in _providers(old).items() ^ _providers(new).items())
    return keys


def _providers(library: Analysis) -> dict[str, str]:
    return {key: each.origin for each in library.libraries for key in each.exports}


def _unnamed(word: Binding) -> object:
    """Returns what a word's callers depend on, which the names of its values are no part of."""
    if not isinstance(word, UserWord) or word.summary is None:
        return word
    outputs = tuple(output._replace(name=None) for output in word.summary.outputs)
    return replace(word.summary, inputs=(None,) * len(word.summary.inputs), outputs=outputs)
