"""`make test` and `make test-sweeps` between them run every case of a sweep once."""

import re

from tests.support import python

SWEEPS = """
import pytest

@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(("name", "bits"), [("a", 8), ("b", 16), ("c", 8)])
def test_types(device, name, bits): ...

@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("seed", range(1000, 1005))
def test_seeds(seed): ...

@pytest.mark.parametrize("row", "xy")
def test_table(row): ...
"""


def test_a_sample_crosses_the_parameter_lists_and_the_rest_are_sweeps(tmp_path):
    (tmp_path / "test_wide.py").write_text(SWEEPS)

    def cases(expression):
        options = ["-p", "tests.conftest", "-p", "no:cacheprovider", "--collect-only", "-q", "-m", expression]
        done = python("import pytest; pytest.main()", *options, cwd=tmp_path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
        return set(re.findall(r"^test_wide.py::\w+\[(.*)\]$", done.stdout, re.MULTILINE))

    assert cases("not sweep") == {"cpu-a-8", "standin-b-16", "cpu-c-8", "1000", "1003", "x", "y"}
    assert cases("sweep") == {"standin-a-8", "cpu-b-16", "standin-c-8", "1001", "1002", "1004"}
