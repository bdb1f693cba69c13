"""Finds the folders of installed Python packages, and runs none of their code.

It reads the disk at each call, and not Python's caches, so it sees what was installed after this process began.
"""

import ast
import functools
import os
import re
import site
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from importlib.machinery import PathFinder
from itertools import pairwise
from pathlib import Path
from types import ModuleType

Name = tuple[str, ...]  # of a package, split at its dots

_IMPORT = re.compile(r"import[ \t]+(\w+)")
# How the import hooks of editable installs hold their folders: setuptools', and that of `editables` for hatchling.
_SETUPTOOLS_TABLE = re.compile(r"^MAPPING\b[^=\n]*= *(\{.*\})$", re.MULTILINE)
_EDITABLES_ROW = re.compile(r"^F\.map_module(\(.*\))$", re.MULTILINE)


def _start_folder() -> str | None:
    """Returns the folder that Python put first in `sys.path`: the script's, or with `-m` the current one."""
    main = sys.modules.get("__main__")
    script = None if getattr(main, "__spec__", None) else getattr(main, "__file__", None)
    with suppress(OSError):
        return None if sys.flags.safe_path else str(Path(script).resolve().parent if script else Path.cwd())
    return None


_START_FOLDER = _start_folder()
_PYTHONPATH = {os.path.realpath(each) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each}


def _import_path() -> list[str]:
    """Returns `sys.path` without the folder that only the way of starting Python has put there."""
    entries = [each for each in sys.path if each and isinstance(each, str)]
    for position, (entry, following) in enumerate(pairwise(entries) if "" not in sys.path[:1] else ()):
        # That one stands just before those of Python's settings. Anywhere else, somebody has asked for it.
        if entry == _START_FOLDER and (following.endswith(".zip") or os.path.realpath(following) in _PYTHONPATH):
            return entries[:position] + entries[position + 1 :]
    return entries


def site_folders() -> list[str]:
    """Returns the folders into which this Python's packages are installed."""
    if sys.flags.no_site:
        return []
    return [*([site.getusersitepackages()] if site.ENABLE_USER_SITE else []), *site.getsitepackages()]


class Packages:
    """One look at the installed packages. It keeps what it has read, so a later look needs a new one."""

    @cached_property
    def roots(self) -> list[str]:
        """The folders that hold top-level packages, in the order of the search."""
        return list(dict.fromkeys([*_import_path(), *site_folders(), *self._editable[0]]))

    @property
    def redirected(self) -> dict[Name, str]:
        """The folder of each package that an editable install has put outside the `roots`."""
        return self._editable[1]

    def folders_of(self, name: Name) -> list[str]:
        """Returns the folder of a package or of a folder in one. A namespace package may have several."""
        if not name:
            return self.roots
        if len(name) > 1:
            return self.folders_among(self.folders_of(name[:-1]), name)
        imported = _imported(name[0])
        # Most packages are found without reading the editable installs, which come later.
        found = _first_regular([*imported, *_inside(_import_path(), name[0])])
        return found or list(dict.fromkeys([*imported, *self.folders_among(self.roots, name)])) or _from_hooks(name[0])

    def folders_among(self, parents: Iterable[str], name: Name) -> list[str]:
        """Does the same, given the folders of the package above."""
        folders = list(_inside(parents, name[-1]))
        folders += filter(os.path.isdir, [self.redirected.get(name, "")])
        return _first_regular(folders) or folders

    def has(self, name: Name) -> bool:
        return bool(self.folders_of(name) or self.redirected_in(name))

    def redirected_in(self, name: Name) -> set[str]:
        """Returns the names just below `name` that lead to a redirected package, and may have no folder."""
        return {each[len(name)] for each in self.redirected if len(each) > len(name) and each[: len(name)] == name}

    @cached_property
    def _editable(self) -> tuple[list[str], dict[Name, str]]:
        """What the `.pth` files add: roots, and redirected packages. Python reads them only when it starts."""
        roots, redirected = [], dict[Name, str]()
        for folder in site_folders():
            for name in sorted(each for each in names_in(folder) if each.endswith(".pth") and each[0] != "."):
                for line in _text_of(Path(folder, name)).splitlines():
                    if hook := _IMPORT.match(line):
                        redirected = _redirections(_text_of(Path(folder, f"{hook[1]}.py"))) | redirected
                    elif line.strip() and not line.startswith("#"):
                        roots.append(os.path.normpath(Path(folder, line.rstrip())))
        return roots, redirected


def names_in(folder: str) -> list[str]:
    """Lists a folder. One that cannot be read holds nothing."""
    try:
        return os.listdir(folder)  # noqa: PTH208
    except (OSError, ValueError):
        return []


def _inside(parents: Iterable[str], name: str) -> Iterator[str]:
    return filter(os.path.isdir, (os.path.join(parent, name) for parent in parents))  # noqa: PTH118


def _first_regular(folders: Iterable[str]) -> list[str]:
    """Picks the first folder that has an `__init__.py`, which hides all others of its name."""
    return next(([each] for each in folders if os.path.isfile(f"{each}/__init__.py")), [])  # noqa: PTH113


def _imported(name: str) -> list[str]:
    """Returns the folders of a package that the program has imported, whose Forth must go with its Python."""
    module = sys.modules.get(name)
    # Asking a lazy module for any attribute would run it.
    path = object.__getattribute__(module, "__dict__").get("__path__") if issubclass(type(module), ModuleType) else None
    with suppress(TypeError):
        return list(filter(os.path.isdir, path or ()))
    return []


def _from_hooks(name: str) -> list[str]:
    """Asks the finders that other build tools add to Python."""
    # Setuptools' finder imports `distutils` when it is asked for it.
    for finder in (each for each in sys.meta_path if each is not PathFinder and name != "distutils"):
        with suppress(Exception):  # it is not our code, and a check must end with a result
            if spec := finder.find_spec(name, None):
                return list(filter(os.path.isdir, spec.submodule_search_locations or ()))
    return []


def _text_of(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).removeprefix("\ufeff")
    except (OSError, ValueError):
        return ""


@functools.lru_cache(256)
def _redirections(hook: str) -> dict[Name, str]:
    """Reads the packages' folders from the source of an editable install's import hook."""
    folders: dict[str, str] = {}
    with suppress(SyntaxError, TypeError, ValueError):
        for table in _SETUPTOOLS_TABLE.findall(hook):
            folders.update(ast.literal_eval(table))
        for name, file in map(ast.literal_eval, _EDITABLES_ROW.findall(hook)):
            folders[name] = file.removesuffix(f"{os.sep}__init__.py")
    return {tuple(str(name).split(".")): str(folder) for name, folder in folders.items()}
