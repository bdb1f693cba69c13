"""The `runaway-loop` error."""

import pytest

from tests.frontend.carets import marked
from tests.frontend.support import TYPED_HEADER


@pytest.mark.parametrize(
    "code",
    [
        "N 0 +DO -1 +LOOP",
        "0 8 +DO -1 +LOOP",
        "N 0 +DO BDIM-X NEGATE +LOOP",
        "N 0 +DO 0 +LOOP",
        "N 0 DO MASK +LOOP",
        "N 0 +DO TID-X +LOOP",
        "8 0 DO -1 +LOOP",
        "8 0 ?DO -2 +LOOP",
        "0 8 DO 2 +LOOP",
        "0 D DO LOOP",
        "0 TID-X DO BDIM-X +LOOP",
    ],
)
def test_a_step_that_cannot_end_its_loop(code):
    assert [found for found, _ in marked(code, TYPED_HEADER)] == ["runaway-loop"]


@pytest.mark.parametrize(
    "code",
    [
        "0 0 DO -1 +LOOP",
        "0 D ?DO -1 +LOOP",
        "N 0 DO -1 +LOOP",
        "N 0 +DO N +LOOP",
        "N 0 +DO TID-X 1+ +LOOP",
        "N 0 +DO BDIM-X 1- +LOOP",
        "TID-X IF N 0 +DO TID-X +LOOP THEN",
        "MASK IF N 0 +DO MASK +LOOP THEN",
        "8 0 DO I64 @ IF LEAVE THEN 0 +LOOP",
        "0 1 DO 1 62 LSHIFT +LOOP",
    ],
)
def test_a_step_that_may_end_its_loop(code):
    assert marked(code, TYPED_HEADER) == []
