"""The example package: its vectors against NumPy, and its Runge-Kutta step against SciPy."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import warpforth as wf
from tests.support import ROOT, directives

PACKAGE = ROOT / "examples/flowkit"
FIELDS = """
\\! include "flowkit/vec3.forth"
\\! kernel spin
\\! include "flowkit/rk4.forth" VELOCITY="{ x y z t } AXIS V@  x y z VCROSS  t VSCALE"
\\! param P f64[3]
\\! param AXIS f32[3]
P V@  1.0 0.01 100 RK4  P V!

\\! kernel drift
\\! include "flowkit/rk4.forth" VELOCITY=outward
\\! param P f64[3]
\\! param AXIS f32[3]
: outward ( x y z t -- dx dy dz )  DROP  AXIS V@ V-  VUNIT ;
P V@  1.0 0.01 100 RK4  P V!
"""


def solved(velocity, point, start, end):
    return solve_ivp(velocity, (start, end), point, "DOP853", rtol=1e-12, atol=1e-12).y[:, -1]


def test_lorenz(device):
    def velocity(_, point):
        x, y, z = point
        return 10 * (y - x), x * (20 - z) - y, x * y - 8 / 3 * z

    points = np.random.default_rng(0).uniform(-10, 10, (131, 3))
    expected = [solved(velocity, each, 0, 0.25) for each in points[::26]]
    wf.load(PACKAGE / "lorenz.forth")(POINTS=points, RHO=20.0, H=0.001, STEPS=250, device=device)
    np.testing.assert_allclose(points[::26], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "velocity"),
    [
        ("spin", lambda t, point, axis: t * np.cross(axis, point)),
        ("drift", lambda t, point, axis: (point - axis) / np.linalg.norm(point - axis)),
    ],
)
def test_each_kernel_has_its_own_field_over_the_librarys_words_and_its_params(device, kernel, velocity):
    point, axis = np.array([1.0, 2.0, -0.5]), np.array([0.25, -0.5, 1], np.float32)
    expected = solved(lambda t, p: velocity(t, p, axis), point, 1, 2)
    wf.compile(FIELDS, kernel=kernel, include_path=PACKAGE)(point, axis, device=device)
    np.testing.assert_allclose(point, expected, atol=1e-7)


def test_a_library_passes_its_hook_on(tmp_path):
    lines = directives("hook FIELD ( x y z -- dx dy dz )", 'include "flowkit/rk4.forth" VELOCITY="DROP FIELD"')
    (tmp_path / "steady.forth").write_text(lines)
    lines = directives("kernel k", "param P f64[3]", 'include "steady.forth" FIELD="-1.0 VSCALE"')
    point = np.ones(3)
    wf.compile(lines + "P V@ 0.0 0.01 100 RK4 P V!", include_path=[tmp_path, PACKAGE])(point, device="cpu")
    np.testing.assert_allclose(point, np.exp(-1), atol=1e-9)
