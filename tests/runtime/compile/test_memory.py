"""What a kernel keeps of its compilation."""

import gc
import weakref

import numpy as np
import pytest

import warpforth as wf
from warpforth.runtime import cache

SOURCE = "\\! kernel k\n\\! const STEP 1\n\\! param X i64[2]\n\\! block 1\nTID-X X[]@ STEP + TID-X X[]!"


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE", str(tmp_path))
    cache.forget_recent()


def test_a_graph_lasts_until_it_has_given_code_and_another_kernel_is_compiled():
    first, second, waiting = (wf.compile(SOURCE, defines={"STEP": step}) for step in (1, 10, 100))
    kept = [(weakref.ref(each._declared.analysis), weakref.ref(each._declared.function)) for each in (first, waiting)]
    x = np.zeros(2, np.int64)
    first(x, device="cpu")
    assert first._declared.function is kept[0][1]()
    second(x, device="cpu")
    gc.collect()
    assert [[ref() is not None for ref in refs] for refs in kept] == [[False, False], [True, True]]
    first(x, block=2, device="cpu")  # which needs more code
    assert x.tolist() == [12, 1]
