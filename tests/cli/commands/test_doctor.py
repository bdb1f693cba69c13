"""`warpforth doctor`."""

from tests.cli.conftest import MAIN
from tests.support import WITHOUT_DRIVER, python


def test_doctor_says_how_to_get_what_is_missing():
    done = python(f"{WITHOUT_DRIVER}{MAIN}main()", "doctor")
    assert done.returncode == 0
    assert "missing driver" in done.stdout and "install one" in done.stdout
    assert "ok      libdevice" in done.stdout
