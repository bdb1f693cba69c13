"""Overrides, assertions, and the variants that they give."""

import math
import pickle
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import warpforth as wf
from tests.support import directives, python
from warpforth.runtime import cache

SOURCE = directives("kernel k", "const N 2", "const TWICE N 2*", "const F 0.5", "type T f64", "hook H ( f -- f )")
SOURCE += directives("param OUT T[2]", "param S i64") + "TWICE S>F 0 OUT[]!  F H 1 OUT[]!"


@pytest.mark.parametrize(
    ("defines", "expected"),
    [
        (None, [4, 0.5]),
        ({"n": np.int8(-3)}, [-6, 0.5]),
        ({"N": "$10 1+", "F": 3}, [34, 3]),
        ({"N": True}, [-2, 0.5]),
        ({"N": 5, "TWICE": "N 1+"}, [6, 0.5]),
        ({"F": np.float32(0.1)}, [4, float(np.float32(0.1))]),
        ({"F": 1e22}, [4, 1e22]),
        ({"F": -math.inf}, [4, -math.inf]),
        ({"F": math.nan}, [4, math.nan]),
        ({"H": "N S>F F* FNEG"}, [4, -1]),
    ],
)
def test_overrides(defines, expected):
    out = np.zeros(2)
    wf.compile(SOURCE, defines)(out, 0)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("value", "name"),
    [("F16", "f16"), (np.float32, "f32"), (np.dtype("f2"), "f16"), (ml_dtypes.bfloat16, "bf16")],
)
def test_ways_to_name_a_type(value, name):
    assert wf.compile(SOURCE, {"T": value}).params[0].dtype == name


@pytest.mark.parametrize("function", [wf.check, wf.compile])
@pytest.mark.parametrize(
    ("defines", "reason"),
    [
        ({"TWICF": 1}, "`TWICE`"),
        ({"S": 1}, "a `param`"),
        ({"N": 2.0}, "an integer"),
        ({"N": "1 2"}, "2 values"),
        ({"N": ""}, "`N`"),
        ({"N": "1 0 /"}, "zero"),
        ({"N": "TWICE"}, "`N`"),
        ({"N": "S"}, "`N`"),
        ({"N": "OUT"}, "`N`"),
        ({"N": 2**64}, "`N`"),
        ({"N": -(2**63) - 1}, "`N`"),
        ({"N": None}, "`N`"),
        ({"N": np.float32}, "`N`"),
        ({"N": 1, "n": 2}, "twice"),
        ({"T": "u128"}, "`T`"),
        ({"T": np.complex64}, "`T`"),
        ({"T": 4}, "`T`"),
        ({1: 2}, "dict"),
        (["N"], "dict"),
    ],
)
def test_wrong_overrides(function, defines, reason):
    with pytest.raises(wf.ArgumentError, match=reason):
        function(SOURCE, defines=defines)


GUARDED = directives("kernel k", "const TILE 4", "param X i64[N]", "param N i64", "param EPS f64")
GUARDED += (
    directives("assert TILE 2 MOD 0= -- pairs", "assert N TILE MOD 0= -- whole tiles", "assert EPS 0.0 F>") + "1 X !"
)


@pytest.mark.parametrize(
    ("defines", "length", "eps", "message"),
    [
        ({}, 6, 1.0, "whole tiles.*`TILE` = 4, `N` = 6"),
        ({}, 8, math.nan, "`EPS` = nan"),
        ({"TILE": 3}, 6, 1.0, "pairs"),
        ({"TILE": 0}, 6, 1.0, "zero"),
    ],
)
def test_a_false_assertion_refuses_the_launch(device, defines, length, eps, message):
    x = np.zeros(length, np.int64)
    with pytest.raises(wf.ArgumentError, match=message):
        wf.compile(GUARDED, defines)(x, eps=eps, device=device)
    assert not x.any()


def test_an_assertion_on_constants_stops_the_ptx():
    assert ".entry k" in wf.compile(GUARDED).ptx()
    with pytest.raises(wf.ArgumentError, match="pairs"):
        wf.compile(GUARDED, {"TILE": 3}).ptx()


FILL = directives("kernel fill", 'include "a.forth"', "const N 1", "type T f64", "hook H", "param X T[N]", "block N")
FILL += "N S>F base F+ H TID-X X[]!"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.forth").write_text(directives('include "b.forth"'))
    (tmp_path / "b.forth").write_text(": base 10.0 ;")
    (tmp_path / "fill.forth").write_text(FILL)
    return tmp_path / "fill.forth"


def filled(kernel, length, dtype=np.float64, **options):
    x = np.zeros(length, dtype)
    kernel(x, **options)
    return x.tolist()


def test_a_kernel_needs_no_file_after_compiling(path):
    kernel = wf.load(path, {"H": "FNEG"})
    for file in path.parent.iterdir():
        file.unlink()
    assert filled(kernel, 2) == [-12] * 2
    done = python(f"""import pickle, numpy as np
x = np.zeros(3, np.float16)
pickle.loads({pickle.dumps(kernel)!r})(x)
print(x.tolist())""")
    assert done.stdout == "[-13.0, -13.0, -13.0]\n", done.stderr


def test_variants_under_threads(device, path):
    kernel, cases = wf.load(path), [(n, dtype) for n in (1, 2, 3) for dtype in (np.float16, np.float64)] * 4
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda case: filled(kernel, *case, device=device), cases))
    assert found == [[n + 10] * n for n, _ in cases]
    assert kernel.stats.launches == len(cases)


def test_stats_count_every_variant_once(path):
    cache.forget_recent()
    kernel, sizes = wf.load(path), []
    for length in (1, 2, 1, 2):
        filled(kernel, length)
        sizes.append((kernel.stats.code_bytes, kernel.stats.compile_seconds))
    assert 0 < sizes[0][0] < sizes[1][0]
    assert sizes[1] == sizes[2] == sizes[3]
    assert (kernel.stats.launches, kernel.stats.cache_hits) == (4, 2)


def test_the_cache_is_keyed_by_includes_and_defines(device, path, monkeypatch):
    monkeypatch.setenv("WARPFORTH_CACHE", str(path.parent / "cache"))

    def fresh(**defines):
        cache.forget_recent()
        kernel = wf.load(path, defines)
        return filled(kernel, 1, device=device)[0], kernel.stats.cache_hits

    assert [fresh(), fresh(), fresh(H="FNEG"), fresh(H="FNEG")] == [(11, 0), (11, 1), (-11, 0), (-11, 1)]
    (path.parent / "b.forth").write_text(": base 20.0 ;")
    assert fresh() == (21, 0)
