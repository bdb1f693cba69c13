import functools
import importlib.util
import json
from pathlib import Path

import jsonschema
import pytest

from tests.dap.client import Client
from tests.dap.kernels import FILES


@functools.cache
def _definitions():
    """The protocol's own schema, of which debugpy has a copy."""
    folder = Path(importlib.util.find_spec("debugpy").origin).parent
    return json.loads(next(folder.rglob("debugProtocol.json")).read_text("utf-8"))["definitions"]


@functools.cache
def _validator(name, fallback):
    name = name if name in _definitions() else fallback
    return jsonschema.Draft4Validator({"$ref": f"#/definitions/{name}", "definitions": _definitions()})


def check(message):
    assert "internal error" not in json.dumps(message)
    kind = message["type"].title()
    name = message.get("event") or (message["command"] if message["success"] else "error")
    _validator(name[:1].upper() + name[1:] + kind, kind).validate(message)


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels é")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


@pytest.fixture
def fresh():
    """An adapter that has had no request."""
    with Client(check) as client:
        yield client
        assert "Traceback" not in client.standard_error


@pytest.fixture(scope="session")
def _shared():
    with Client(check) as client:
        client.initialize()
        yield client


@pytest.fixture
def client(_shared, folder):
    """An adapter that many tests share, with no breakpoints."""
    yield _shared
    for name in FILES:
        _shared.set_breakpoints(folder / name)
    _shared.ask("setFunctionBreakpoints", breakpoints=[])
    _shared.ask("setDataBreakpoints", breakpoints=[])
    assert "Traceback" not in _shared.standard_error
