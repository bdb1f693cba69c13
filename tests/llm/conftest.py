import shutil

import pytest
from click.testing import CliRunner

import generate

for package in ("gguf", "huggingface_hub", "jinja2", "safetensors", "tokenizers", "tqdm"):
    pytest.importorskip(package)


@pytest.fixture(scope="session")
def tiny():
    from tests.llm.models import Tiny

    return Tiny.random()


@pytest.fixture(scope="session")
def saved(tiny, tmp_path_factory):
    """The tiny model's folder, which no test changes."""
    return tiny.save_safetensors(tmp_path_factory.mktemp("tiny"))


@pytest.fixture
def folder(saved, tmp_path):
    """A copy of it, to spoil."""
    return shutil.copytree(saved, tmp_path / "a tiny llamá")


@pytest.fixture
def command():
    """Runs generate.py in this process, where its kernels are compiled already. An uncaught error fails the test."""

    def command(model, *options, prompt="the cat"):
        arguments = ["--model", model, "--prompt", prompt, *options]
        return CliRunner().invoke(generate.main, list(map(str, arguments)), catch_exceptions=False)

    return command


@pytest.fixture
def error_message(command):
    """The one line that says why the command does nothing."""

    def error_message(*arguments, **options):
        result = command(*arguments, **options)
        assert (result.exit_code, result.stdout) == (2, "")
        assert result.stderr.splitlines()[-1].startswith("error: ")
        return result.stderr.splitlines()[-1]

    return error_message
