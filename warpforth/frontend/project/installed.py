"""Finds the Forth that installed packages hold, quickly even beside very large packages."""

import functools
import os
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from warpforth.cancellation import checkpoint
from warpforth.diagnostics.source_files import SUFFIXES
from warpforth.frontend.program.include_names import entries_in, entries_of
from warpforth.frontend.program.packages import Name, Packages, names_in

_SITE_NAMES = {"site-packages", "dist-packages"}
_PYTHONS_OWN = PurePath(os.__file__).parent
_MOST_FOLDERS = 500  # that are searched in one package, if no installer has listed its files
_SKIPPED_FOLDERS = ("__pycache__/", "node_modules/")
_FIRST_FOLDER = re.compile(r'\n"?([^/,\n]+)/')


def installed_sources(packages: Packages, skipped: str = "") -> Iterator[str]:
    """Yields the path by which to include each source of the installed packages, but for the `skipped` one."""
    for name in _likely_packages(packages):
        yield from _sources_in(packages, (name,)) if name != skipped else ()


def names_in_package(packages: Packages, name: Name) -> Iterator[str]:
    """Yields a package's sources, and its folders that hold any, each with a `/`. With no name, those are packages."""
    entries = (
        entries_in(packages, name, packages.folders_of(name))
        if name
        else [f"{each}/" for each in _likely_packages(packages)]
    )
    return (each for each in entries if each[-1] != "/" or any(_sources_in(packages, (*name, each[:-1]))))


def _likely_packages(packages: Packages) -> list[str]:
    """Lists the top-level packages, without those that their installers' lists show to hold no Forth."""
    names = packages.redirected_in(())
    for root in (each for each in packages.roots if PurePath(each) != _PYTHONS_OWN):
        recorded = _recorded_in(root)
        names.update(each[:-1] for each in entries_of([root]) if each[-1] == "/" and recorded.get(each[:-1], True))
    return sorted(name for name in names if name.isidentifier() and f"{name}/" not in _SKIPPED_FOLDERS)


def _sources_in(packages: Packages, top: Name) -> Iterator[str]:
    """Yields the sources of a package, the least deep first."""
    pending = deque([(top, packages.folders_of(top))])
    for _ in range(_MOST_FOLDERS):
        if not pending:
            return
        checkpoint()
        name, folders = pending.popleft()
        for entry in entries_in(packages, name, folders):
            if not entry.endswith("/"):
                yield "/".join((*name, entry))
            elif entry not in _SKIPPED_FOLDERS:
                pending.append((inner := (*name, entry[:-1]), packages.folders_among(folders, inner)))


def is_installed(path: str) -> bool:
    """Whether an installer has put a file where it is, for this Python or another. An editable install's are not."""
    file = PurePath(os.path.realpath(path))
    if not _SITE_NAMES.isdisjoint(file.parts[:-1]):
        return True
    return any(file.relative_to(root).parts[0] in _recorded_in(root) for root in _around(file, Packages().roots))


def package_root_of(path: str) -> str | None:
    """Returns the folder through which Python finds the package that holds a file, if there is one."""
    packages = Packages()
    return next(_around(PurePath(os.path.realpath(path)), [*packages.redirected.values(), *packages.roots]), None)


def _around(file: PurePath, folders: Sequence[str]) -> Iterator[str]:
    return (each for each in map(os.path.realpath, folders) if PurePath(each) in file.parents)


def _recorded_in(root: str) -> dict[str, bool]:
    """Tells of each folder that an installer has put in `root` whether it holds Forth."""
    recorded: dict[str, bool] = {}
    for record in (Path(root, name, "RECORD") for name in names_in(root) if name.endswith(".dist-info")):
        with suppress(OSError):
            status = record.stat()
            for name, holds_forth in _read_record(record, status.st_mtime_ns, status.st_size).items():
                recorded[name] = recorded.get(name, False) or holds_forth
    return recorded


@functools.lru_cache(4096)
def _read_record(record: Path, *version: int) -> Mapping[str, bool]:
    """Reads an installer's list of a distribution's files, which spares a walk through them."""
    text = "\n" + record.read_text("utf-8", "replace")
    folders = dict.fromkeys(_FIRST_FOLDER.findall(text), False)
    for suffix in re.finditer(rf'(?:{"|".join(map(re.escape, SUFFIXES))})"?,', text):
        if folder := _FIRST_FOLDER.match(text, text.rfind("\n", 0, suffix.start())):
            folders[folder[1]] = True
    return folders
