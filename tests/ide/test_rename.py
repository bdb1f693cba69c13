"""A rename reaches every use, or is refused."""

import os

import pytest

from tests.ide.editing import HEADER, Open, refusal, write
from warpforth.frontend.project.project import Project
from warpforth.ide import rename

SEVERAL = (
    "\\! const STEP 2\n\\! type T i64\n: bump STEP + ;\n"
    "\\! kernel a\n\\! param O T[STEP]\n: own 1 ;\nown bump O !\n"
    "\\! kernel b\n\\! param O T[1]\n: own STEP ;\nown bump O !\n"
    "\\! kernel c\n\\! param O i64[1]\n: bump 7 ;\nbump O !\n"
)


def includer(code, library="lib.forth"):
    return f'{HEADER}\\! include "{library}"\n{code} O !\n'


@pytest.mark.parametrize(
    ("place", "count"), [("const |STEP", 4), ("|T[1]", 3), ("own |bump", 3), (": |own 1", 2), ("kernel |b", 1)]
)
def test_a_shared_name_is_renamed_in_every_kernel_and_an_own_name_in_one(place, count):
    (text,) = Open(SEVERAL.replace(place.replace("|", ""), place, 1)).renamed("new").values()
    assert text.count("new") == count
    assert Project().check(text, "k.forth").diagnostics == []


def test_a_type_is_followed_into_the_precision():
    text = "\\! kernel k\n\\! type |REAL f32\n\\! precision REAL\n\\! param O REAL[1]\n"
    assert Open(text).renamed("NUM") == {"k.forth": text.replace("|", "").replace("REAL", "NUM")}


def test_the_verifier_catches_a_use_that_was_missed(monkeypatch):
    found = rename.occurrences
    monkeypatch.setattr(rename, "occurrences", lambda file, symbol: found(file, symbol)[:-1])
    assert "on line 3" in refusal(Open("\\! kernel k\n\\! type |REAL f32\n\\! precision REAL\n").renamed, "NUM")
    assert "on line 2" in refusal(Open(": |DUP 1 ;\n: f DUP ;\n").renamed, "one")


def test_a_name_that_seeds_sample_data_may_change_only_its_case():
    file = Open("\\! kernel k\n\\! param |SRC i64[2]\n\\! input SRC random\n")
    assert "seeds `random` on line 3" in refusal(file.renamed, "DATA")
    assert file.renamed("src")["k.forth"].count("src") == 2


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        (SEVERAL.replace("kernel b", "kernel |b"), "A", "two kernels are named"),
        (SEVERAL.replace("const STEP", "const |STEP"), "own", "already means something else on line 6"),
        (f"{HEADER}\\! const |N 3\n4 0 DO I O ! LOOP", "I", "already means something else on line 4"),
        (f"{HEADER}1 {{ |a }} 2 {{ b }} a b + O !", "b", "already means something else on line 3"),
        (f"{HEADER}: |spare ;", "o", "already means something else on line 2"),
        (f"{HEADER}: |f ;\noops", "oops", "already means something else on line 4"),
        (f"{HEADER}\\! const |N 3\n\\! shared S i64[N]", "a,b", "cannot be a name here"),
    ],
)
def test_refusals(text, name, reason):
    assert reason in refusal(Open(text).renamed, name)


def test_a_name_can_be_changed_to_mend_a_clash():
    assert Open(": f 1 ;\n: |f 2 ;\n").renamed("g") == {"k.forth": ": f 1 ;\n: g 2 ;\n"}


def test_closed_includers_are_reached_through_libraries_and_linked_folders(tmp_path):
    work = tmp_path / "work"
    write(work / "middle.forth", '\\! include "lib.forth"\n: four 2 twice ;\n')
    write(tmp_path / "kernels/far.forth", "\ufeff" + includer("four TWICE", "../work/middle.forth"))
    write(work / "local.forth", includer("1 { twice } twice"))
    (work / "kernels").symlink_to("../kernels")
    assert Open(": |twice 2* ;\n", work, "lib.forth").renamed("double") == {
        "lib.forth": ": double 2* ;\n",
        "middle.forth": '\\! include "lib.forth"\n: four 2 double ;\n',
        "far.forth": includer("four double", "../work/middle.forth"),
    }


def test_a_file_with_several_names_is_edited_once(tmp_path):
    library = write(tmp_path / "lib.forth", ": twice 2* ;\n")
    (tmp_path / "other").mkdir()
    os.link(library, tmp_path / "other/lib.forth")
    os.link(write(tmp_path / "linked.forth", includer("1 twice")), tmp_path / "other/linked.forth")
    write(tmp_path / "other/only.forth", includer("2 twice"))
    rewrites = Open(includer("3 |twice"), tmp_path).rewrites("double")
    assert sorted(os.path.basename(each.source.name) for each in rewrites) == [  # noqa: PTH119
        *("k.forth", "lib.forth", "linked.forth", "only.forth")
    ]


def test_a_file_whose_other_name_sees_another_library_is_not_broken(tmp_path):
    write(tmp_path / "other/lib.forth", ": twice DUP + ;\n")
    os.link(write(tmp_path / "k.forth", includer("1 twice")), tmp_path / "other/k.forth")
    assert "on line 4 of `k.forth`" in refusal(Open(": |twice 2* ;\n", tmp_path, "lib.forth").renamed, "double")


@pytest.mark.parametrize(("code", "name"), [("-1 ABS", "abs"), ("0 { a } 1 TO a a", "to"), ("-1 ( n )ABS", "abs")])
def test_an_includer_that_only_has_the_new_name_is_verified(tmp_path, code, name):
    write(tmp_path / "k.forth", includer(code))
    assert refusal(Open(": |f 2* ;\n", tmp_path, "lib.forth").renamed, name).endswith("on line 4 of `k.forth`")


def test_only_files_that_mention_a_name_are_checked_and_progress_can_stop_it(tmp_path, monkeypatch):
    for number in range(6):
        write(tmp_path / f"k{number}.forth", includer("1 twice" if number < 2 else "1"))
    file, checked, check = Open(": |twice 2* ;\n", tmp_path, "lib.forth"), set(), Project.check
    monkeypatch.setattr(Project, "check", lambda *given, **more: checked.add(given[2]) or check(*given, **more))
    file.renamed("double")
    assert checked == {str(tmp_path / name) for name in ("lib.forth", "k0.forth", "k1.forth")}

    def stop(done, total):
        if str(tmp_path / "k0.forth") in checked:
            raise InterruptedError

    checked.clear()
    file.workspace.progress = stop
    with pytest.raises(InterruptedError):
        file.renamed("double")
    assert str(tmp_path / "k1.forth") not in checked
