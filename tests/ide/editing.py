"""Drives renames, fixes and refactorings with no server. In a text, `|` is the cursor and `«` and `»` a selection."""

import re
from pathlib import Path

import pytest

from warpforth.diagnostics.source import Region
from warpforth.frontend.project.project import Project
from warpforth.frontend.project.workspace import Workspace
from warpforth.ide import actions, rename
from warpforth.ide.parts import Parts
from warpforth.ide.refactor import offers
from warpforth.ide.refactor.rewrite import RefusedError, edited

HEADER = "\\! kernel k\n\\! param O i64[8]\n"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def refusal(function, *arguments):
    with pytest.raises(RefusedError) as caught:
        function(*arguments)
    return str(caught.value)


class Open:
    """A file in an editor. With a `folder`, it is saved there, and that is the workspace."""

    def __init__(self, marked, folder=None, name="k.forth"):
        marks = [each.start() for each in re.finditer("[«»]" if "«" in marked else r"\|(?=\S)|$", marked)]
        self.text = re.sub("[«»]" if "«" in marked else r"\|(?=\S)", "", marked)
        self.region = Region(marks[0], marks[1] - 1 if "«" in marked else marks[0])
        self.path = str(write(folder / name, self.text)) if folder else name
        self.workspace = Workspace(Project({self.path: self.text}), [str(folder)] if folder else [], {})
        self.checked = self.workspace.project.check(self.text, self.path)
        self.parts = Parts(self.checked)

    def rewrites(self, name):
        return rename.rename(self.workspace, self.checked, self.region.start, name)

    def renamed(self, name):
        """The new text of each file that changes, by its name."""
        return {Path(each.source.name).name: each.new_text() for each in self.rewrites(name)}

    def fixes(self):
        """The text after each fix, by its title."""
        found = actions.quick_fixes(self.workspace, self.parts, self.region)
        return {fix.title: edited(self.text, [fix.edit]) for fix in found}

    def refactored(self, title):
        (chosen,) = (each for each in offers.refactorings(self.parts, self.region) if re.search(title, each.title))
        return edited(self.text, offers.finished(self.workspace, self.checked, chosen.plan()))
