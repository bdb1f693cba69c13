"""Which paths are one file, and which sources lie below a folder."""

import os
from pathlib import Path

from warpforth.frontend.project.files import identity, sources_below


def make(root, *files, links=()):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("")
    for name, target in dict(links).items():
        (root / name).symlink_to(target)


def listed(top):
    return [Path(each).relative_to(top).as_posix() for each in sources_below([str(top)])]


def test_every_name_of_a_file_has_one_identity(tmp_path):
    make(tmp_path, "real/a.forth", "real/b.forth", links={"link": "real", "c.forth": "real/a.forth"})
    os.link(tmp_path / "real/a.forth", tmp_path / "hard.forth")
    names = ["real/a.forth", "link/a.forth", "c.forth", "hard.forth", "link/../real/./a.forth"]
    assert len({identity(f"{tmp_path}/{name}") for name in names}) == 1
    assert identity(f"{tmp_path}/real/a.forth") != identity(f"{tmp_path}/real/b.forth")
    assert identity(f"{tmp_path}/real/new.forth") == identity(f"{tmp_path}/link/new.forth")


def test_a_linked_folder_is_followed_and_a_file_comes_by_its_own_path(tmp_path):
    links = {"work/a-link": "own", "work/out": "../outside", "work/again": "../outside", "work/own/b.forth": "x.forth"}
    make(tmp_path, "work/own/x.forth", "outside/y.wf", "work/.hidden/z.forth", "work/notes.txt", links=links)
    assert listed(tmp_path / "work") == ["own/x.forth", "again/y.wf"]


def test_cycles_end_and_a_link_upwards_brings_in_no_neighbours(tmp_path):
    links = {"work/sub/loop": "..", "work/up": "..", "work/self": "self", "work/gone.forth": "nowhere"}
    make(tmp_path, "work/sub/x.forth", "neighbour/y.forth", links=links)
    os.mkfifo(tmp_path / "work/pipe.forth")
    assert listed(tmp_path / "work") == ["gone.forth", "sub/x.forth"]
