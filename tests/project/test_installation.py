"""What a user installs works, away from the checkout. `make test-install` runs these, which need the package index."""

import email
import json
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest

import warpforth as wf
from tests.conftest import asks_for
from tests.project.installing import MACOS, Environment, call, commit_a_copy, dependencies, oldest, source_files
from tests.support import ROOT

pytestmark = pytest.mark.install

SQUARE = "\\! kernel square\n\\! param X i64[3]\n\\! block 3\nTID-X X[]@ DUP * TID-X X[]!\n"
RUN_SQUARE = "--param i64[]:2,3,4 --block 3,1,1"
OPERATIONS = """
import sys
import numpy as np
import warpforth as wf

assert wf.__file__.startswith(sys.prefix), wf.__file__
x = np.random.default_rng(0).random((8, 8), np.float32)
np.testing.assert_allclose(wf.ops.softmax(x), np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)
np.testing.assert_allclose(wf.ops.matmul(x, x), x @ x, rtol=1e-5)

# These shapes of f16 go to the tensor cores.
a, b = np.random.default_rng(1).standard_normal((2, 128, 128)).astype(np.float16)
np.testing.assert_allclose(wf.ops.matmul(a, b), a.astype(float) @ b.astype(float), rtol=2e-3, atol=1e-3)
q, k, v = np.random.default_rng(2).standard_normal((3, 1, 1, 64, 64)).astype(np.float16)
weights = np.exp(q.astype(float) @ k.astype(float).mT / 8)
np.testing.assert_allclose(wf.ops.attention(q, k, v), weights / weights.sum(-1, keepdims=True) @ v, atol=5e-3)
"""
HATCHLING_HOOK = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[tool.hatch.build]
dev-mode-exact = true
"""
SETUPTOOLS = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[tool.setuptools]
packages = ["flowkit"]
package-data = { flowkit = ["*.forth"] }
"""
BOUNDED = "\\! kernel bounded\n\\! param X i64[1024]\n\\! block 1024 fixed\n1 TID-X X[]!\n"


@pytest.fixture(scope="module")
def repository(request, tmp_path_factory):
    if not asks_for(request.config, "install"):
        pytest.skip("it downloads packages: run `make test-install`")
    folder = tmp_path_factory.mktemp("repository")
    commit_a_copy(folder)
    return folder


@pytest.fixture(scope="module")
def dist(repository, tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, cwd=repository)
    return folder


@pytest.fixture(scope="module")
def wheel(dist):
    return dist / f"warpforth-{wf.__version__}-py3-none-any.whl"


@pytest.fixture(scope="module")
def from_the_wheel(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("wheel"))
    environment.install(wheel)
    yield environment
    shutil.rmtree(environment.folder)


@pytest.fixture(scope="module")
def from_git_with_the_oldest_dependencies(repository, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("git"))
    # Those have no wheels for later Pythons.
    pins = map(oldest, dependencies()) if sys.version_info < (3, 14) else []
    environment.install(f"git+{repository.as_uri()}", *pins)
    yield environment
    shutil.rmtree(environment.folder)


@pytest.fixture(scope="module")
def beside_cuda_12(wheel, tmp_path_factory):
    """With the bindings that PyTorch 2.10 pins."""
    environment = Environment(tmp_path_factory.mktemp("cuda12"))
    environment.install(wheel, "cuda-bindings==12.9.4")
    yield environment
    shutil.rmtree(environment.folder)


@pytest.fixture(scope="module")
def without_nvidia(wheel, tmp_path_factory):
    """With what macOS would get, in a folder whose name a link must escape."""
    environment = Environment(tmp_path_factory.mktemp("mac") / "my kernels é")
    environment.install(*(f"{each.name}{each.specifier}" for each in dependencies(MACOS)))
    environment.install("--no-deps", wheel)
    yield environment
    shutil.rmtree(environment.folder)


COMPLETE = ["from_the_wheel", "from_git_with_the_oldest_dependencies", "beside_cuda_12"]


@pytest.fixture(params=[*COMPLETE, "without_nvidia"])
def installed(request):
    return request.getfixturevalue(request.param)


def test_the_sdist_holds_the_sources(dist):
    with tarfile.open(dist / f"warpforth-{wf.__version__}.tar.gz") as sdist:
        assert {name.partition("/")[2] for name in sdist.getnames()} == source_files() | {"PKG-INFO"}


def test_the_wheel_holds_both_packages_and_the_manual(wheel):
    places = {"warpforth": "warpforth/", "lsp": "", "docs": "warpforth/docs/"}
    paths = (name.partition("/") for name in source_files())
    expected = {places[folder] + rest for folder, _, rest in paths if folder in places}
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
        metadata = email.message_from_bytes(archive.read(f"warpforth-{wf.__version__}.dist-info/METADATA"))
    assert (metadata["License-Expression"], metadata["License-File"]) == ("MIT", "LICENSE")


def test_kernels_that_use_the_standard_library_run(installed):
    assert "no problems" in installed.run("warpforth check reduction.forth attention.forth")
    assert "expect: passed" in installed.run("warpforth run reduction.forth --sanitize")
    assert "expect: passed" in installed.run("warpforth run attention.forth")


def test_the_kernel_library_runs(installed):
    assert installed.run("python -c", OPERATIONS) == ""


def test_the_original_commands_work(installed):
    (installed.folder / "square.forth").write_text(SQUARE)
    assert ".entry square" in installed.run("warpforthc square.forth")
    assert installed.run(f"warpforth-runner square.forth {RUN_SQUARE}") == "4,9,16\n"


def test_explain_reads_the_installed_manual(installed):
    assert "DUP *" in installed.run("warpforth explain stack-underflow")


async def test_the_server_links_to_the_installed_manual_and_runs_a_kernel(installed, monkeypatch):
    from tests.server.editor import Editor

    monkeypatch.chdir(installed.folder)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(sys, "executable", str(installed.programs / "python"))
    async with Editor.start() as editor:
        (diagnostic,) = (await editor.open("\\! kernel k\nDROP\n")).diagnostics
        buffer = await editor.open((installed.folder / "reduction.forth").read_text("utf-8"))
        result = await editor.command("warpforth.run", {"uri": buffer.uri, "device": "cpu"})
    link = urlsplit(diagnostic.code_description.href)
    page = Path(url2pathname(link.path))
    assert page.is_relative_to(installed.folder.resolve())
    assert f"\n### {link.fragment}\n" in page.read_text("utf-8")
    assert (link.fragment, result["ok"]) == ("stack-underflow", True)


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        pytest.param(None, [], id="wheel"),
        pytest.param(None, ["--editable"], id="hatchling's path"),
        pytest.param(HATCHLING_HOOK, ["--editable"], id="hatchling's hook"),
        pytest.param(SETUPTOOLS, [], id="setuptools' wheel"),
        pytest.param(SETUPTOOLS, ["--editable"], id="setuptools' hook"),
    ],
)
async def test_a_kernel_includes_the_library_of_another_package(from_the_wheel, tmp_path, monkeypatch, settings, flags):
    from tests.server.editor import Editor

    environment, package = from_the_wheel, shutil.copytree(ROOT / "examples/flowkit", tmp_path / "package")
    (package / "flowkit/__init__.py").write_text("raise SystemExit('the package was imported')")
    if settings:
        (package / "pyproject.toml").write_text(f'[project]\nname = "flowkit"\nversion = "1.0"\n{settings}')
    kernel = Path(shutil.copy(package / "lorenz.forth", environment.folder))
    environment.pip("uninstall", "--yes", "flowkit")
    assert "no package `flowkit` is installed" in environment.run("warpforth check lorenz.forth", status=1)

    monkeypatch.chdir(environment.folder)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    python = sys.executable
    monkeypatch.setattr(sys, "executable", str(environment.programs / "python"))
    async with Editor.start(root_uri=environment.folder.as_uri()) as editor:
        monkeypatch.setattr(sys, "executable", python)
        buffer = await editor.open(kernel.read_text("utf-8"), kernel.as_uri())
        assert {each.code for each in buffer.diagnostics} == {"bad-header"}
        environment.install(*flags, package)  # while the server runs
        definition = Path(url2pathname(urlsplit((await buffer.ask("definition", "STEPS |RK4")).uri).path))
        packages = (await buffer.ask("completion", '"|flowkit/vec3')).items
        files = (await buffer.ask("completion", '"flowkit/|vec3')).items
        assert "installed package" in await buffer.refused("rename", "STEPS |RK4", new_name="SOLVE")
        assert (await buffer.run(device="cpu"))["expect"]["passed"]
    assert definition.is_relative_to((package if flags else environment.folder / "venv").resolve())
    assert definition.name == "rk4.forth"
    assert {each.label for each in packages if each.detail} == {'"flowkit/', '"warpforth/'}
    assert [each.label for each in files] == ['"flowkit/rk4.forth"', '"flowkit/vec3.forth"']
    assert "expect: passed" in environment.run("warpforth run lorenz.forth")


@pytest.mark.standin
@pytest.mark.parametrize("name", COMPLETE)
def test_the_gpu_path_has_all_that_it_needs(request, name):
    environment = request.getfixturevalue(name)
    assert re.search(rf"libdevice +{re.escape(str(environment.folder))}", environment.run("warpforth doctor"))
    result = json.loads(environment.run("warpforth run attention.forth --device cuda --json"))
    assert (result["device"], result["expect"]) == ("cuda:0", "passed")
    assert environment.run("python -c", OPERATIONS, WARPFORTH_DEVICE="cuda") == ""
    (environment.folder / "bounded.forth").write_text(BOUNDED)
    assert ".maxntid 1024" in environment.run("warpforth compile bounded.forth")
    assert environment.pip("check") == "No broken requirements found.\n"


def test_a_plain_install_has_the_bindings_of_cuda_13(from_the_wheel):
    assert re.search(r"ok +cuda-bindings +13\.", from_the_wheel.run("warpforth doctor"))


@pytest.mark.standin
@pytest.mark.parametrize("name", COMPLETE)
def test_the_oldest_driver_works_with_all_the_bindings(request, name):
    run = request.getfixturevalue(name).run
    assert "expect: passed" in run("warpforth run reduction.forth --device cuda", STANDIN_DRIVER_VERSION="12080")


@pytest.mark.skipif(sys.version_info >= (3, 15), reason="llvmlite 0.47 has no wheel for it")
def test_an_llvmlite_that_was_downgraded_is_named(from_the_wheel):
    older = from_the_wheel.folder / "older"
    from_the_wheel.install("--target", older, "llvmlite==0.47.0")
    advice = f"pip install '{next(each for each in dependencies() if each.name == 'llvmlite')}'"
    assert re.search(f"missing llvmlite .*{advice}", from_the_wheel.run("warpforth doctor", PYTHONPATH=str(older)))
    for command in ("run", "compile", "compile --emit llvm"):
        assert advice in from_the_wheel.run(f"warpforth {command} reduction.forth", status=2, PYTHONPATH=str(older))


def test_without_nvidia_the_cpu_is_chosen_and_a_gpu_is_refused(without_nvidia):
    assert " on cpu " in without_nvidia.run("warpforth run reduction.forth", WARPFORTH_DEVICE="auto")
    assert "use the device 'cpu'" in without_nvidia.run("warpforth run reduction.forth --device cuda", status=2)


def test_without_nvidia_what_is_missing_is_named(without_nvidia):
    report = without_nvidia.run("warpforth doctor").splitlines()
    missing = {line.split()[1] for line in report if line.startswith("missing")}
    assert missing - {"vector"} == {"cuda-bindings", "driver", "libdevice", "ptxas", "nvdisasm"}
    assert "pip install 'nvidia-nvvm" in without_nvidia.run("warpforth compile attention.forth", status=2)
    refusal = without_nvidia.run("warpforth compile reduction.forth --emit sass", status=2)
    assert "pip install 'nvidia-cuda-nvcc" in refusal
