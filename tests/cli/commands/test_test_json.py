"""`warpforth test --json`."""

import json
from pathlib import Path

import pytest

from tests.cli.conftest import DOUBLE, MAIN
from tests.support import python


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_each_kernel_has_its_status_and_its_cause(shell):
    Path("broken.forth").write_text("\\! kernel k\noops")
    Path("library.forth").write_text(": twice DUP + ;")
    Path("race.forth").write_text(DOUBLE + "GLOBAL-ID 2/ DUP OUT[]!")
    Path("wrong.forth").write_text(DOUBLE.replace("60 80", "61 81") + "GLOBAL-ID .")
    status, out, err = shell("warpforth test . missing.forth --json")
    document = strict(out)
    assert status == shell("warpforth test . missing.forth").status == 2
    assert [document[key] for key in ("device", "passed", "failed", "skipped", "error")] == ["cpu", 1, 4, 1, None]
    assert [(each["file"], each["name"], each["status"]) for each in document["results"]] == [
        ("broken.forth", "k", "failed"),
        ("double.forth", "double", "passed"),
        ("library.forth", None, "skipped"),
        ("race.forth", "double", "failed"),
        ("wrong.forth", "double", "failed"),
        ("missing.forth", None, "failed"),
    ]
    broken, passed, library, race, wrong, missing = document["results"]
    assert broken["diagnostics"] == json.loads(shell("warpforth check broken.forth --json").out)
    assert passed["seconds"] > 0
    assert not any(passed[key] for key in ("reason", "diagnostics", "findings", "fault", "mismatches"))
    assert library["reason"] == "without `expect`"
    assert race["findings"] == json.loads(shell("warpforth run race.forth --sanitize --json").out)["findings"] != []
    [mismatch] = wrong["mismatches"]
    assert (mismatch["array"], mismatch["wrong"]) == ("OUT", 2)
    assert [(each["index"], each["expected"], each["actual"]) for each in mismatch["differences"]] == [
        (2, 61, 60),
        (3, 81, 80),
    ]
    assert [(each["code"], each["line"]) for each in wrong["diagnostics"]] == [("expect-failed", 7)]
    assert wrong["reason"] == "element 2 of `OUT` is 60, not 61"
    assert missing["reason"].startswith("cannot read missing.forth")
    assert "FAIL wrong.forth" in err


def test_a_nan_is_a_string_and_the_differences_are_cut_short(shell):
    header = f"\\! kernel k\n\\! param X f64[128]\n\\! block 128\n\\! expect X {'1 ' * 128}\n"
    document = strict(shell("warpforth test - --json", stdin=header + "TID-X X[]@ DUP F/ TID-X X[]!").out)
    [mismatch] = document["results"][0]["mismatches"]
    assert (mismatch["wrong"], len(mismatch["differences"]), mismatch["differences"][0]["actual"]) == (128, 100, "NaN")


def test_an_error_in_the_shared_part_is_each_kernels_own(shell):
    source = ": f oops ;\n\\! kernel a\nf\n\\! kernel b\nf\n"
    results = strict(shell("warpforth test - --json", stdin=source).out)["results"]
    assert [(each["file"], each["name"], each["diagnostics"][0]["line"]) for each in results] == [
        ("<stdin>", "a", 1),
        ("<stdin>", "b", 1),
    ]


def test_a_finding_without_the_optional_params_is_listed(shell):
    header = "\\! kernel k\n\\! param X i64[2]\n\\! param B i64[1] optional\n\\! block 2\n\\! expect X 0 1\n"
    status, out, _ = shell("warpforth test - --json", stdin=header + "TID-X  B? IF TID-X ELSE 0 THEN  X[]!")
    [finding] = strict(out)["results"][0]["findings"]
    assert (status, finding["code"], finding["message"][:12]) == (1, "data-race", "without `B`:")


@pytest.mark.parametrize(
    ("arguments", "status", "error"),
    [
        ("empty", 2, "there is no .forth file in empty"),
        (". --device tpu", 2, "tpu"),
        ("-", 1, "nothing ran"),
    ],
)
def test_an_error_of_the_whole_command_gives_a_document_too(shell, arguments, status, error):
    Path("empty").mkdir()
    done = shell(f"warpforth test --json {arguments}")
    assert (done.status, error in strict(done.out)["error"], error in done.err) == (status, True, True)


@pytest.mark.sweep
def test_what_a_gpu_prints_stays_out_and_its_fault_is_given(tmp_path, cuda):
    (tmp_path / "a.forth").write_text(DOUBLE + "12345 .")
    (tmp_path / "b.forth").write_text(DOUBLE + "1 IN @ 40 LSHIFT OUT + !")
    (tmp_path / "c.forth").write_text(DOUBLE)
    blind = "from warpforth.harness import verification\nverification.verify = verification._run\n"
    done = python(f"{blind}{MAIN}main()", "test", tmp_path, "--device", cuda, "--json")
    results = strict(done.stdout)["results"]
    assert (done.returncode, [each["status"] for each in results]) == (1, ["passed", "failed", "skipped"])
    assert results[1]["fault"]["code"] == "out-of-bounds"
    assert "12345" in done.stderr


def test_a_difference_in_a_record_has_its_field(shell):
    header = "\\! kernel k\n\\! record V id u8 pos f32[2]\n\\! param X V[2]\n\\! block 1\n\\! expect X.pos 0 0 0 1.5\n"
    [result] = strict(shell("warpforth test - --json", stdin=header + "2.5 1 X[] V.pos 1 []+ []!").out)["results"]
    assert result["mismatches"][0]["differences"] == [{"index": 1, "field": "pos[1]", "expected": 1.5, "actual": 2.5}]
