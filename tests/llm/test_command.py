"""generate.py, as a user meets it."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.llm.models import CONTEXT, tokenizer
from tests.support import ROOT

posix = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals and pipes")


def greedy(tiny, prompt, count):
    return list(itertools.islice(tiny.reference().greedy(tokenizer().encode(prompt).ids), count))


@pytest.fixture(scope="module")
def start(tiny, tmp_path_factory):
    """Starts the script, from another folder, on a text that would take many minutes."""
    folder = tiny.save_safetensors(tmp_path_factory.mktemp("endless"), max_position_embeddings=10**6, eos_token_id=-1)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "WARPFORTH_CACHE": str(folder / "cache")}
    environment.pop("PYTHONUNBUFFERED", None)
    started = []

    def start(*options, python=(), stdout=subprocess.PIPE, variables=None, **more):
        script = [sys.executable, *python, ROOT / "examples/llm/generate.py", "--model", ".", "--prompt", "日"]
        streams = {"stdout": stdout, "stderr": subprocess.PIPE}
        command = [*script, "--max-tokens", "999999", *options]
        started.append(subprocess.Popen(command, cwd=folder, env=environment | (variables or {}), **streams, **more))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def test_the_text_is_all_that_goes_to_standard_output(command, tiny, saved):
    result = command(saved, "--max-tokens", 12)
    assert (result.exit_code, result.stdout_bytes.decode()) == (0, tokenizer().decode(greedy(tiny, "the cat", 12)))
    assert re.search(r"generated: 12 tokens, [\d.]+ tokens/s, up to --max-tokens\n$", result.stderr)


def test_chat(command, tiny, saved):
    expected = greedy(tiny, "<|start|>user: the cat<|end|><|start|>assistant:", 8)
    assert command(saved, "--chat", "--max-tokens", 8).stdout_bytes.decode() == tokenizer().decode(expected)


def test_it_stops_at_the_end_of_the_text(command, tiny, folder):
    *before, last = greedy(tiny, "the cat", 4)
    assert last not in before
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [1, last]}))
    result = command(folder)
    assert result.stdout_bytes.decode() == tokenizer().decode(before)
    assert re.search("generated: 3 tokens.* up to the end of the text", result.stderr)


@pytest.mark.parametrize("room", [0, 2])
def test_it_stops_at_the_end_of_the_context(command, tiny, saved, room):
    result = command(saved, "--max-tokens", 10**30, prompt=(prompt := "?" * (CONTEXT - room)))
    assert result.stdout_bytes.decode() == tokenizer().decode(greedy(tiny, prompt, room + 1))
    assert "up to the end of the context" in result.stderr


def test_no_tokens(command, saved):
    result = command(saved, "--max-tokens", 0)
    assert (result.exit_code, result.stdout) == (0, "")


def test_sampling(command, saved):
    def text(*options):
        return command(saved, "--max-tokens", 16, *options).stdout

    assert text("--temperature", 1, "--seed", 1) == text("--top-p", 1, "--seed", 1) != text("--top-p", 1, "--seed", 2)
    assert text("--top-k", 1) == text() != text("--temperature", 1, "--seed", 1)


def test_a_missing_package(error_message, saved, monkeypatch):
    monkeypatch.delitem(sys.modules, "chat", raising=False)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert "the package jinja2 is missing" in error_message(saved, "--chat")


@pytest.mark.sweep
def test_it_writes_utf_8_in_any_locale_and_imports_no_pytorch(start, tiny):
    variables = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    output, errors = start("--max-tokens", "20", python=["-X", "importtime"], variables=variables).communicate()
    assert output.decode() == tokenizer().decode(greedy(tiny, "日", 20))
    assert not output.isascii()
    imported = set(re.findall(r"\| +(\w+)", errors.decode()))
    assert imported & {"tokenizers", "torch", "transformers", "huggingface_hub"} == {"tokenizers"}


@posix
@pytest.mark.parametrize(
    ("stop", "status"),
    [(lambda process: process.stdout.close(), 141), (lambda process: process.send_signal(signal.SIGINT), 130)],
    ids=["closed pipe", "Ctrl-C"],
)
def test_it_streams_and_can_be_stopped_quietly(start, stop, status):
    process = start(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert process.stdout.read(10)
    stop(process)
    assert process.wait(60) == status
    assert [line.split(b":")[0] for line in process.stderr] == [b"model", b"prompt"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
def test_a_full_disk(start):
    with Path("/dev/full").open("wb") as full:
        process = start(stdout=full)
    assert process.communicate()[1].endswith(b"error: cannot write the text: No space left on device\n")
    assert process.returncode == 2


@posix
def test_no_standard_output(start):
    process = start(preexec_fn=lambda: os.close(1))
    assert (process.communicate()[1], process.returncode) == (b"error: standard output is closed\n", 2)


@posix
def test_no_standard_error(start, tiny):
    process = start("--max-tokens", "5", preexec_fn=lambda: os.close(2))
    assert (process.communicate()[0].decode(), process.returncode) == (tokenizer().decode(greedy(tiny, "日", 5)), 0)
