"""`--set` on dimensions that merge axes or are expressions."""

import numpy as np
import pytest

from tests.support import directives

KERNEL = (
    directives(
        "kernel k", "param X i64[*M,N] strided", "param S i64[E 1+]", "param OUT i64[3]",
        "param M i64", "param N i64", "param E i64",
    )
    + "M 0 OUT[]!  N 1 OUT[]!  E 2 OUT[]!"
)  # fmt: skip


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--set S=1,2,3 --set N=2 --set X=1,2,3,4,5,6", [3, 2, 2]),
        ("--set X=@cube.npy --set S=@row.npy", [6, 4, 4]),
        ("--set X=@row.npy --set E=9", [1, 5, 9]),
    ],
)
def test_set_decides_the_names(shell, tmp_path, options, expected):
    (tmp_path / "k.forth").write_text(KERNEL)
    np.save("cube.npy", np.zeros((2, 3, 4), np.int64))
    np.save("row.npy", np.zeros(5, np.int64))
    outcome = shell(f"warpforth run k.forth {options} --save OUT=out.npy")
    assert (outcome.status, outcome.err) == (0, "") and np.load("out.npy").tolist() == expected
