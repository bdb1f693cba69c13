import pytest

from warpforth.ops import executor
from warpforth.ops.gemm import methods
from warpforth.ops.gemm.problem import Problem
from warpforth.runtime.bounded_table import BoundedTable


@pytest.fixture
def in_tiles(monkeypatch):
    """Products of any shape get the tiles of a large one, so that small arrays can test those."""
    choose = methods.choose
    monkeypatch.setattr(executor, "_plans", BoundedTable(1024))
    monkeypatch.setattr(Problem, "is_worth_tuning", lambda *_: True)
    monkeypatch.setattr(
        methods, "choose", lambda target, problem: choose(target, problem._replace(rows=512, columns=512, terms=512))
    )
