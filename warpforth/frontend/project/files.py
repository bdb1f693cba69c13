"""Tells when two paths are one file, and finds the sources below a folder."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import PurePath

from warpforth.diagnostics.source_files import SUFFIXES

FileId = tuple[int, int] | str


def identity(path: str) -> FileId:
    """Returns a key that is the same for every link to a file and every spelling of its name.

    Saving a file may give it a new key, so keys are compared only with others that were taken at the same time.
    """
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return os.path.realpath(path)
    except ValueError:  # no file can have this name
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def sources_below(
    tops: Iterable[str], on_error: Callable[[OSError], None] = lambda error: None, skipped: Collection[str] = ()
) -> Iterator[str]:
    """Yields the sources below some folders, but not hidden ones, nor those in a folder with a `skipped` name.

    Links are followed, last, so that a file comes by its own path if it has one here. A link to a folder above is not,
    since that would bring in the neighbours. A file comes once for each folder that holds it, because its includes
    may differ there.
    """
    pending, visited = deque((top, PurePath(os.path.realpath(top))) for top in tops), set[FileId]()
    while pending:
        start, top = pending.popleft()
        below = [start]
        while below:
            if (key := identity(folder := below.pop())) in visited:
                continue
            visited.add(key)
            try:
                with os.scandir(folder) as found:
                    entries = sorted((each for each in found if each.name[0] != "."), key=lambda each: each.name)
            except OSError as error:
                on_error(error)
                continue
            folders = [each for each in entries if _is_folder(each) and each.name not in skipped]
            below += (each.path for each in reversed(folders) if not each.is_symlink())
            links = (each.path for each in folders if each.is_symlink())
            pending += ((link, top) for link in links if not top.is_relative_to(os.path.realpath(link)))
            yield from _sources_among(entries)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def _sources_among(entries: Iterable[os.DirEntry[str]]) -> list[str]:
    """Picks each source of one folder once. A broken link is among them, so that reading it says what is wrong."""
    named = sorted((each for each in entries if each.name.lower().endswith(SUFFIXES)), key=os.DirEntry.is_symlink)
    # Opening a pipe would wait for a writer.
    files = (each for each in named if os.path.isfile(each) or not os.path.exists(each))  # noqa: PTH110, PTH113
    return sorted({identity(each.path): each.path for each in reversed(list(files))}.values())
