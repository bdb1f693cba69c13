"""Builds the package from the working tree, and installs it into new environments far from the checkout."""

import os
import shutil
import subprocess
import sys
import tomllib
import venv

from packaging.requirements import Requirement

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
MACOS = {"sys_platform": "darwin", "platform_machine": "arm64"}
# A CUDA toolkit on this machine would otherwise stand in for any package that is missing.
_HIDE_THE_TOOLKIT = """import pathlib
is_file = pathlib.Path.is_file
pathlib.Path.is_file = lambda path, **options: not str(path).startswith("/usr/local/cuda") and is_file(path, **options)
"""


def call(*command, cwd, status=0, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, input="", capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def source_files():
    names = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    return {name for name in names if (ROOT / name).is_file()}


def commit_a_copy(folder):
    """So that what is installed from git is the working tree, and not its last commit."""
    for name in source_files():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "--all"], [*author, "commit", "--message", "A copy"]):
        call("git", *arguments, cwd=folder, GIT_CONFIG_GLOBAL=os.devnull)


def dependencies(platform=None):
    return [
        each for each in map(Requirement, PROJECT["dependencies"]) if not each.marker or each.marker.evaluate(platform)
    ]


def oldest(requirement):
    (bound,) = (each.version for each in requirement.specifier if each.operator == ">=")
    return f"{requirement.name}=={bound}"


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.programs = folder / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
        venv.create(folder / "venv", symlinks=sys.platform != "win32")
        (packages,) = folder.glob("venv/**/site-packages")
        (packages / "no_toolkit.py").write_text(_HIDE_THE_TOOLKIT)
        (packages / "no_toolkit.pth").write_text("import no_toolkit")
        for name in ("reduction.forth", "attention.forth"):
            shutil.copy(ROOT / "examples" / name, folder)

    def pip(self, *arguments):
        return call(sys.executable, "-m", "pip", "--python", self.folder / "venv", *arguments, cwd=self.folder)

    def install(self, *arguments):
        self.pip("install", "--no-compile", *arguments)

    def run(self, line, *more, **options):
        program, *arguments = line.split()
        return call(self.programs / program, *arguments, *more, cwd=self.folder, PATH=str(self.programs), **options)
