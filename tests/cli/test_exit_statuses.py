"""Each kind of mistake ends in its exit status and a message."""

import pytest

from tests.cli.conftest import DOUBLE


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
        ("words atomicAdd", "", 2, "write `ATOMIC+`"),
        ("frobnicate", "", 2, "No such command"),
    ],
)
def test_exit_statuses(shell, line, source, status, text):
    outcome = shell(f"warpforth {line}", stdin=source)
    assert outcome.status == status
    assert text in outcome.err
