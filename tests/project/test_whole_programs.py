"""The examples that have a driver in Python, on every device, against NumPy and SciPy."""

import runpy
import sys

import numpy as np
import pytest
from PIL import Image

import warpforth as wf
from tests.standin import activity
from tests.support import ROOT

RAY_MARCHER = ROOT / "examples/ray-marcher/ray-marcher.forth"


def driver(path):
    return runpy.run_path(str(ROOT / "examples" / path))


@pytest.fixture(scope="module")
def conjugate_gradient():
    pytest.importorskip("scipy")
    return driver("conjugate-gradient/solve.py")


def test_conjugate_gradient_agrees_with_a_direct_solver(conjugate_gradient, device):
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import spsolve

    # Over one block's span. The shift keeps the steps few, for the stand-in.
    matrix = conjugate_gradient["laplacian"](65) + (0 if device == "cpu" else 20) * eye_array(65**2)
    b = np.random.default_rng(1).standard_normal(65**2)
    x, steps = conjugate_gradient["solve"](matrix.tocsr(), b, 1e-13, device)
    assert steps < 400
    np.testing.assert_allclose(x, spsolve(matrix.tocsc(), b), atol=1e-10)


@pytest.mark.parametrize("b", [0.0, 3.0])
def test_conjugate_gradient_stays_at_an_exact_solution(conjugate_gradient, b):
    x, _ = conjugate_gradient["solve"](conjugate_gradient["laplacian"](1), np.array([b]), device="cpu")
    assert x.tolist() == [b / 4]


@pytest.mark.standin
def test_conjugate_gradient_copies_to_the_host_only_to_check(conjugate_gradient):
    matrix, b = conjugate_gradient["laplacian"](16), np.arange(256.0)
    with activity() as counts:
        _, steps = conjugate_gradient["solve"](matrix, b, device="cuda")
    checks = steps // conjugate_gradient["STEPS_PER_CHECK"] + 1
    assert checks > 2
    assert (counts["graph_launches"], counts["copies_to_host"]) == (steps - 1, checks + 1)


def reference_flow(solid, steps, speed, viscosity, push):
    moves = np.array([(dx, dy) for dy in (-1, 0, 1) for dx in (-1, 0, 1)])
    weights = np.array([1, 4, 1, 4, 16, 4, 1, 4, 1]) / 36

    def equilibrium(density, u):
        along = u @ moves.T
        return density[..., None] * weights * (1 + 3 * along + 4.5 * along**2 - 1.5 * (u * u).sum(-1, keepdims=True))

    tau, f = 3 * viscosity + 0.5, equilibrium(np.ones(solid.shape), np.full((*solid.shape, 2), [speed, 0]))
    for _ in range(steps):
        planes = [
            np.where(np.roll(solid, move, (1, 0)), f[..., 8 - q], np.roll(f[..., q], move, (1, 0)))
            for q, move in enumerate(moves)
        ]
        f = np.stack(planes, -1)
        density = f.sum(-1)
        f += (equilibrium(density, f @ moves / density[..., None] + [tau * push, 0]) - f) / tau
    return f @ moves / f.sum(-1, keepdims=True) * ~solid[..., None]


def test_lattice_boltzmann(device):
    solid = np.random.default_rng(2).random((9, 70)) < 0.1
    settings = {"speed": 0.1, "viscosity": 0.05, "push": 1e-3}
    u = driver("lattice-boltzmann/flow.py")["simulate"](solid, 5, **settings, device=device)
    np.testing.assert_allclose(u, reference_flow(solid, 10, **settings), atol=2e-6)


def test_the_flow_between_two_walls_becomes_poiseuilles_parabola():
    solid, viscosity, push = np.zeros((17, 4), bool), 0.1, 1e-4
    solid[0] = True
    simulate = driver("lattice-boltzmann/flow.py")["simulate"]
    u = simulate(solid, 2000, speed=0.0, viscosity=viscosity, push=push, device="cpu")
    from_wall = np.arange(16) + 0.5
    np.testing.assert_allclose(u[1:, 0, 0], push / (2 * viscosity) * from_wall * (16 - from_wall), atol=2e-4)


def reference_picture(height, width, angle):
    """The scene in f64, with all its rays at once."""

    def unit(v):
        return v / np.linalg.norm(v, axis=-1, keepdims=True)

    def ball(p):
        return np.linalg.norm(p - [0, 1, 0], axis=-1) - 0.8

    def ring(p):
        tilted = (p - [0, 1, 0]) @ np.array([[0.96, -0.28, 0], [0.28, 0.96, 0], [0, 0, 1]])
        return np.hypot(np.hypot(tilted[:, 0], tilted[:, 2]) - 1.5, tilted[:, 1]) - 0.18

    def objects(p):
        return np.minimum(ball(p), ring(p))

    def scene(p):
        return np.minimum(objects(p), p[:, 1])

    def mix(a, b, share):
        return np.multiply(a, 1 - share[:, None]) + np.multiply(b, share[:, None])

    turn = np.array([[np.cos(angle), 0, -np.sin(angle)], [0, 1, 0], [np.sin(angle), 0, np.cos(angle)]])
    down, right = (2 * np.indices((height, width)).reshape(2, -1) + 1 - [[height], [width]]) / height
    rays = unit(np.stack([right, -0.96 * down - 0.7, 2.4 - 0.28 * down], -1)) @ turn
    eye, sun, t = np.array([0, 2.3, -4.8]) @ turn, np.array([0.48, 0.8, -0.36]), np.zeros(len(rays))
    for _ in range(160):
        gap = scene(eye + t[:, None] * rays)
        t += gap * ((gap >= 2e-4 * t) & (t <= 40))
    p = eye + t[:, None] * rays
    normals = unit(np.stack([scene(p + step) - scene(p - step) for step in 0.01 * np.eye(3)], -1))
    lit = np.min([7 * objects(p + way * sun) / way for way in 0.06 * np.arange(1, 65)], 0).clip(0, 1)
    direct = (normals @ sun).clip(0) * lit
    tiles = mix([0.8, 0.78, 0.72], [0.32, 0.36, 0.42], (np.floor(p[:, 0]) + np.floor(p[:, 2])) % 2)
    paint = mix(mix([0.95, 0.65, 0.12], [0.85, 0.16, 0.08], ball(p) < ring(p)), tiles, p[:, 1] < objects(p))
    gleam = (normals * unit(sun - rays)).sum(-1).clip(0) ** 60 * direct
    surface = mix(paint * (0.14 + 0.08 * normals[:, 1] + 0.85 * direct)[:, None], [1, 1, 1], gleam)
    sky = mix([0.75, 0.82, 0.9], [0.2, 0.4, 0.8], (4 * rays[:, 1]).clip(0, 1))
    return np.sqrt(mix(surface, sky, np.where(t > 40, 1, 1 - np.exp(-0.004 * t * t)))).reshape(height, width, 3)


def share_that_differs(picture, expected, tolerance):
    """A ray that grazes an edge may fall on either side of it."""
    return (abs(picture - expected).max(-1) > tolerance).mean()


def test_ray_marcher(device):
    picture = np.full((90, 157, 3) if device == "cpu" else (18, 29, 3), np.nan, np.float32)
    wf.load(RAY_MARCHER)(picture, 2.0, device=device)
    assert np.isfinite(picture).all()
    assert share_that_differs(picture, reference_picture(*picture.shape[:2], 2.0), 2e-3) < 0.004


@pytest.mark.sweep
def test_the_manual_shows_the_picture_that_its_command_saves(shell, tmp_path):
    status, _, err = shell("warpforth", "run", str(RAY_MARCHER), "--device", "cpu", "--save", f"IMAGE={tmp_path}/a.png")
    assert (status, err) == (0, "")
    expected = 255 * reference_picture(360, 640, 0.6)
    for path in tmp_path / "a.png", ROOT / "docs/ray-marcher.png":
        with Image.open(path) as picture:
            assert share_that_differs(np.asarray(picture), expected, 1) < 0.004


@pytest.mark.parametrize(
    ("path", "argument", "picture", "frames"),
    [("ray-marcher/orbit.py", "3", "orbit.gif", 3), ("lattice-boltzmann/flow.py", "20", "vortices.png", 1)],
)
def test_a_driver_saves_its_picture(path, argument, picture, frames, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WARPFORTH_DEVICE", "cpu")
    monkeypatch.setattr(sys, "argv", [path, argument])
    runpy.run_path(str(ROOT / "examples" / path), run_name="__main__")
    with Image.open(picture) as saved:
        assert saved.n_frames == frames
        assert len(saved.convert("RGB").getcolors(2**24)) > 50
