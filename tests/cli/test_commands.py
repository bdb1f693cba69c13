import json
from pathlib import Path

import pytest

from tests.cli.conftest import DOUBLE
from tests.support import ROOT, WITHOUT_DRIVER, python

MAIN = "from warpforth.cli.main import main\n"


def test_check_reports_in_json(shell):
    status, out, _ = shell("warpforth check - double.forth --json", stdin="\\! kernel k\n( é ) 1 +")
    assert status == 1
    place = {"file": "<stdin>", "line": 2, "column": 9, "end_line": 2, "end_column": 10}
    message = "`+` needs 2 values, but the stack holds 1"
    assert json.loads(out) == [place | {"severity": "error", "code": "stack-underflow", "message": message}]


def test_check_walks_folders_and_passes_warnings(shell):
    for folder, text in (("sub", "\\! kernel k\n\\! param N i64\nTID-X N < IF BARRIER THEN"), (".hidden", "oops")):
        Path(folder).mkdir()
        Path(folder, "k.forth").write_text(text)
    status, out, _ = shell("warpforth check .")
    assert (status, out.splitlines()[-1]) == (0, "checked 2 files: 1 warning")
    assert "sub/k.forth:3:14" in out


def test_check_imports_neither_llvm_nor_numpy():
    report = "print(*sorted({name.partition('.')[0] for name in sys.modules}))"
    done = python(f"import sys\n{MAIN}try: main()\nfinally: {report}", "check", "examples")
    loaded = set(done.stdout.split())
    assert done.returncode == 0
    assert "click" in loaded
    assert loaded.isdisjoint({"llvmlite", "numpy", "cuda"})


@pytest.mark.parametrize(
    ("emit", "text"),
    [("ptx", ".target sm_86"), ("llvm", "ptx_kernel"), ("ir", "load i64"), ("sass", "STG"), ("cubin", "ELF")],
)
def test_compile(shell, emit, text):
    assert shell(f"warpforth compile double.forth --arch sm_86 --emit {emit} -o out") == (0, "", "")
    assert text.encode() in Path("out").read_bytes()


def test_the_default_architecture_is_the_gpus_or_sm_80():
    assert ".target sm_80" in python(f"{WITHOUT_DRIVER}{MAIN}main()", "compile", "-", stdin=DOUBLE).stdout


@pytest.mark.standin
def test_the_default_architecture_follows_the_driver():
    assert ".target sm_89" in python(f"{MAIN}main()", "compile", "-", stdin=DOUBLE, STANDIN_ARCH="89").stdout


def test_a_failed_compilation_keeps_the_old_output(shell):
    Path("out.ptx").write_text("kept")
    assert shell("warpforth compile - -o out.ptx", stdin="\\! kernel k\noops").status == 1
    assert Path("out.ptx").read_text() == "kept"


def test_run_prints_the_device_and_what_was_written(shell, device):
    status, out, _ = shell(f"warpforth run double.forth --device {device}")
    first, *rest = out.splitlines()
    assert status == 0
    assert first.startswith(f"ran double on {device}")
    assert rest == ["OUT = 20 40 60 80", "expect: passed (4 values)"]


def test_run_in_json(shell):
    source = "\\! kernel k\n\\! param X f64[4]\n\\! param K f64\n\\! input X nan inf 3\nK X 16 + F!"
    status, out, _ = shell("warpforth run - --json --set k=-inf --grid 2,1 --block 1", stdin=source)
    result = json.loads(out)
    assert (status, result["device"], result["grid"], result["block"]) == (0, "cpu", [2, 1, 1], [1, 1, 1])
    assert result["outputs"] == {"X": ["NaN", "Infinity", "-Infinity", 0.0]}


@pytest.mark.parametrize(("expected", "status"), [("0.3 nan 0", 0), ("0.30001 nan 0", 1), ("0.3 0 0", 1)])
def test_floats_are_expected_to_a_tolerance(shell, expected, status):
    source = f"\\! kernel k\n\\! param X f64[3]\n\\! input X 0.1 nan 1e-17\n\\! expect X {expected}\nX F@ 0.2 F+ X F!"
    assert shell("warpforth run -", stdin=source).status == status


@pytest.mark.parametrize(
    ("line", "source", "status", "text"),
    [
        ("run -", DOUBLE + "oops", 1, "<stdin>:9:1"),
        ("run -", DOUBLE.replace("60", "61"), 1, "element 2 of `OUT` is 60, not 61"),
        ("run - --block 5", DOUBLE, 1, "thread (4, 0, 0)"),
        ("run - --timeout 0.05", DOUBLE + "BEGIN 0 UNTIL", 1, "error[timeout]"),
        ("run - --block 2000", DOUBLE, 2, "from 1 to 1,024"),
        ("run - --grid 1,a", DOUBLE, 2, "--grid"),
        ("run - --device tpu", DOUBLE, 2, "unknown device"),
        ("run - --timeout nan", DOUBLE, 2, "above 0"),
        ("run - --set IN", DOUBLE, 2, "NAME=VALUES"),
        ("run - --set INN=1", DOUBLE, 2, "did you mean `IN`"),
        ("run - --set IN=1,x", DOUBLE, 2, "`IN`: `x` is not a number"),
        ("run - --set IN=@absent.npy", DOUBLE, 2, "absent.npy: No such file"),
        ("run - --save OUT=no/where.npy", DOUBLE, 2, "no folder"),
        ("run absent.forth", "", 2, "absent.forth: No such file"),
        ("check absent.forth double.forth", "", 2, "absent.forth"),
        ("compile .", "", 2, "directory"),
        ("compile double.forth -o double.forth", "", 2, "it is the source file"),
        ("compile double.forth --arch sm_70", "", 2, "sm_75"),
        ("words FDUP", "", 2, "write `DUP`"),
        ("frobnicate", "", 2, "No such command"),
    ],
)
def test_exit_statuses(shell, line, source, status, text):
    outcome = shell(f"warpforth {line}", stdin=source)
    assert outcome.status == status
    assert text in outcome.err


def test_a_missing_driver_is_the_environments_fault():
    done = python(f"{WITHOUT_DRIVER}{MAIN}main()", "run", "-", "--device", "cuda", stdin=DOUBLE)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("error: no NVIDIA driver was found")


def test_test_goes_on_past_failures(shell):
    Path("a-broken.forth").write_text("\\! kernel k\noops")
    Path("b-wrong.forth").write_text(DOUBLE.replace("80", "81"))
    Path("library.forth").write_text(": twice DUP + ;")
    status, out, _ = shell("warpforth test .")
    assert (status, out.splitlines()[-1]) == (1, "2 failed, 1 passed, 1 without `expect`, on cpu")


def test_every_example_passes_with_no_flags(shell):
    status, out, _ = shell("warpforth test", str(ROOT / "examples"))
    assert (status, out.splitlines()[-1]) == (0, f"{len(list((ROOT / 'examples').rglob('*.forth')))} passed, on cpu")


def test_words(shell):
    assert shell("warpforth words rot").out.startswith("ROT  ( x1 x2 x3 -- x2 x3 x1 )")
    assert "SHF@" in shell("warpforth words").out
    assert shell("warpforth words --markdown").out == (ROOT / "docs/words.md").read_text()


def test_doctor_says_how_to_get_what_is_missing():
    done = python(f"{WITHOUT_DRIVER}{MAIN}main()", "doctor")
    assert done.returncode == 0
    assert "missing driver" in done.stdout and "install one" in done.stdout
    assert "ok      libdevice" in done.stdout


@pytest.mark.parametrize(("is_foreseen", "summary"), [(True, "1 failed, 1 passed"), (False, "1 failed, 1 not run")])
def test_a_gpu_fault_does_not_fail_the_later_files(tmp_path, cuda, is_foreseen, summary):
    (tmp_path / "a.forth").write_text(DOUBLE + "1 IN @ 40 LSHIFT OUT + !")
    (tmp_path / "b.forth").write_text(DOUBLE)
    blind = "from warpforth.harness import verification as v\nf = v._problems\n"
    blind += "v._problems = lambda *a: [] if a[2].sanitize else f(*a)\n"
    done = python(f"{'' if is_foreseen else blind}{MAIN}main()", "test", tmp_path, "--device", cuda)
    assert done.returncode == 1
    assert summary in done.stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "latin-1"])
def test_fmt_keeps_the_encoding_and_the_line_ends(shell, encoding):
    Path("k.forth").write_bytes(": f \\ café\r\n1 ;".encode(encoding))
    assert shell("warpforth fmt . --check")[:2] == (1, "would format k.forth\n")
    assert shell("warpforth fmt .")[:2] == (0, "formatted k.forth\n")
    assert Path("k.forth").read_bytes() == ": f \\ café\r\n  1 ;\r\n".encode(encoding)
    assert shell("warpforth fmt . --check") == (0, "", "")


def test_fmt_as_a_filter_never_loses_its_input(shell):
    assert shell("warpforth fmt -", stdin=": f\n1 ;") == (0, ": f\n  1 ;\n", "")
    status, out, err = shell("warpforth fmt -", stdin=": f\n1 IF ;")
    assert (status, out) == (1, ": f\n1 IF ;")
    assert "has no `THEN`" in err


@pytest.mark.parametrize(("code", "status"), [("TID-X IF BARRIER THEN", 1), ("1", 0)], ids=["warning", "hint"])
def test_a_strict_check_fails_on_a_warning(shell, code, status):
    source = f"\\! kernel k\n{code}"
    assert shell("warpforth check -", stdin=source).status == 0
    assert shell("warpforth check --strict -", stdin=source).status == status
    assert shell("warpforth check --strict --json -", stdin=source).status == status


@pytest.mark.parametrize(
    ("lines", "verdict"),
    [
        (["0 1 ... 8 9"], "passed"),
        (["0", "... 8", "9"], "passed"),
        (["... 7 9"], "element 8 of `X` is 8, not 7"),
        (["..."], "gives no values"),
        (["0 ... 8 ... 9"], "only one `...`"),
        (["0 1 2 3 4 5 ... 5 6 7 8 9"], "holds 10 values, but this makes 11"),
    ],
)
def test_expected_values_after_a_gap_are_the_last(shell, lines, verdict):
    header = "\\! kernel k\n\\! param X i64[N]\n\\! param N i64\n\\! grid N\n\\! input N 10\n"
    source = header + "".join(f"\\! expect X {line}\n" for line in lines) + "BID-X BID-X X[]!"
    status, out, err = shell("warpforth test -", stdin=source)
    assert (status, verdict in out + err) == (verdict != "passed", True)
