"""`warpforth doctor`."""

import pytest

from tests.cli.conftest import MAIN
from tests.support import WITHOUT_DRIVER, python
from warpforth import ops
from warpforth.cli.commands.doctor import doctor
from warpforth.errors import KernelFault


def test_doctor_says_how_to_get_what_is_missing():
    done = python(f"{WITHOUT_DRIVER}{MAIN}main()", "doctor")
    assert done.returncode == 0
    assert "missing driver" in done.stdout and "install one" in done.stdout
    assert "ok      libdevice" in done.stdout


def test_doctor_tries_two_ops_on_each_gpu(cuda, capsys):
    assert doctor.main([], standalone_mode=False) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {f"ok cuda:0 ops.{name} gives the right answer" for name in ("matmul", "attention")} <= set(lines)


@pytest.mark.standin
def test_doctor_fails_if_an_op_is_wrong_or_faults(capsys, monkeypatch):
    def nearly(a, b, device):
        product = a.astype("f4") @ b.astype("f4")
        product[5, :2] += 1, float("nan")
        return product

    def faulting(*_, **__):
        raise KernelFault("deadlock", "it waited")

    monkeypatch.setattr(ops, "matmul", nearly)
    monkeypatch.setattr(ops, "attention", faulting)
    assert doctor.main([], standalone_mode=False) == 1
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[-2:]] == [
        "failed cuda:0 ops.matmul is wrong in 2 of 65,536 elements",
        "failed cuda:0 ops.attention failed: it waited (deadlock)",
    ]
