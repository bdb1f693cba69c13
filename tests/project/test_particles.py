"""The particles example, on every device, against SciPy's k-d tree."""

import runpy
import sys

import numpy as np
import pytest

from tests.support import ROOT

FOLDER = ROOT / "examples/particles"

spatial = pytest.importorskip("scipy.spatial")


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(FOLDER / "neighbours.py"))


def check(example, positions, radius, device):
    particles = np.zeros(len(positions), example["PARTICLE"])
    particles["id"], particles["pos"] = np.arange(len(positions)), positions
    found = example["find_neighbours"](particles, radius, device)
    found = found[np.argsort(found["id"])]
    assert found["pos"].tolist() == positions.tolist()
    tree = spatial.cKDTree(positions)
    distances, indices = tree.query(positions, k=2)  # the first is the particle itself
    assert found["neighbours"].tolist() == (tree.query_ball_point(positions, radius, return_length=True) - 1).tolist()
    assert found["nearest"].tolist() == np.where(distances[:, 1] <= radius, indices[:, 1], -1).tolist()
    return found


@pytest.mark.sampled(one_in=2)
def test_a_cloud_that_spills_out_of_the_cube(example, device):
    found = check(example, np.random.default_rng(0).normal(0.6, 0.25, (127, 3)), 0.22, device)
    assert found["neighbours"].min() == 0 and found["neighbours"].max() > 5


@pytest.mark.sweep
@pytest.mark.parametrize(("count", "radius"), [(1, 0.1), (40, 2.0), (70_001, 0.02), (2000, 1e-9)])
def test_other_sizes(example, count, radius):
    check(example, np.random.default_rng(count).random((count, 3)), radius, "cpu")


@pytest.mark.sweep
def test_the_kernels_meet_their_expectations_with_no_race(shell):
    status, out, _ = shell("warpforth", "test", "--sanitize", str(FOLDER / "particles.forth"))
    assert status == 0 and "3 passed" in out


@pytest.mark.sweep
def test_the_driver_runs(monkeypatch, capsys):
    """A particle far from the walls has 100,000 x 4/3 pi 0.01^3 = 0.42 neighbours."""
    monkeypatch.setenv("WARPFORTH_DEVICE", "cpu")
    monkeypatch.setattr(sys, "argv", ["neighbours.py", "100000"])
    runpy.run_path(str(FOLDER / "neighbours.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[0]) == pytest.approx(0.42, abs=0.02)
