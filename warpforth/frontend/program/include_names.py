"""Lists the names that the path of an `include` could go on with, for completion and to mend a misspelt one."""

import os
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import PurePath

from warpforth.diagnostics.source_files import SUFFIXES
from warpforth.frontend.program.includes import MissingFileError, Search, package_named, standard_names
from warpforth.frontend.program.packages import Name, Packages
from warpforth.text import listed, nearest, quoted

_MAX_ENTRIES_OF_A_FOLDER = 5000


def entries_of(folders: Iterable[str], suffixes: tuple[str, ...] = SUFFIXES) -> dict[str, str]:
    """Returns the path of each source and folder in some folders, by its name. A folder's name ends with `/`."""
    found: dict[str, str] = {}
    for folder in folders:
        with suppress(OSError, ValueError), os.scandir(folder) as entries:
            for entry in islice(entries, _MAX_ENTRIES_OF_A_FOLDER):
                if entry.name.startswith(".") or '"' in entry.name or not entry.name.isprintable():
                    continue
                with suppress(OSError):  # as for a link that leads to itself
                    if entry.is_dir():
                        found.setdefault(f"{entry.name}/", entry.path)
                    elif entry.name.lower().endswith(suffixes):
                        found.setdefault(entry.name, entry.path)
    return found


def entries_in(packages: Packages, name: Name, folders: Iterable[str]) -> list[str]:
    """Lists the same names for a package that has these folders."""
    return sorted({*entries_of(folders), *(f"{each}/" for each in packages.redirected_in(name))})


def advice_for(error: MissingFileError) -> str:
    """Returns the help for a file that was not found."""
    search, path = error.search, error.path
    if (stem := PurePath(path).stem.casefold()) in standard_names() and "/" not in path:
        return f"a standard library has no quotation marks: `\\! include {stem}`"
    if search.has_current_folder and os.path.isfile(path):  # noqa: PTH113
        return "it is in the current folder: put that on the include path, as with `-I .`"
    packages, (*folders, file) = Packages(), path.split("/")
    mended = ""
    for part in folders:
        names = [name[:-1] for name in _names_after(search, error.includer, mended, packages) if name.endswith("/")]
        if not (near := [part] if part in (*names, "", ".", "..") or "." in part else nearest(part, names, 1)):
            return error.help
        mended += f"{near[0]}/"
    files = sorted(name for name in _names_after(search, error.includer, mended, packages) if not name.endswith("/"))
    by_stem = {PurePath(name).stem: name for name in files}  # a shared suffix would make any two names seem near
    if (near := nearest(PurePath(file).stem, by_stem, 1)) and mended + by_stem[near[0]] != path:
        return f"did you mean {quoted(mended + by_stem[near[0]], 200)}?"
    return f"{quoted(mended, 200)} has {listed(files)}" if files and mended else error.help


def _names_after(search: Search, includer: str, folder: str, packages: Packages) -> set[str]:
    names = set(entries_of(search.local_places(includer, folder)))
    if (package := package_named(folder)) is not None:
        entries = entries_in(packages, package, packages.folders_of(package))
        names.update(name for name in entries if package or name.endswith("/"))
    return names
