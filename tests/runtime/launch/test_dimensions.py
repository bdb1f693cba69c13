"""`*M`, and dimensions that are expressions, from the header to a launch."""

import numpy as np
import pytest

import warpforth as wf
from tests.ide.editing import Open
from tests.support import directives
from warpforth.frontend.program.checker import analyse
from warpforth.harness import samples
from warpforth.ide.completion import complete
from warpforth.ide.file import File
from warpforth.ide.hover import hover


def source(lines, code=""):
    return directives("kernel k", *lines.split("; ")) + code


def inferred(lines, names, *args, **named):
    """The values that a kernel sees for some names."""
    stores = " ".join(f"{name} {n} OUT[]!" for n, name in enumerate(names.split()))
    out = np.zeros(len(names.split()), np.int64)
    wf.compile(source(f"{lines}; param OUT i64[]", stores))(*(np.zeros(each, "i4") for each in args), OUT=out, **named)
    return out.tolist()


ROWS = "param X i32[*M,N]; param M i64; param N i64"
STARTS = "param S i32[E 1+]; param E i64"


@pytest.mark.parametrize(
    ("lines", "names", "shapes", "named", "expected"),
    [
        (ROWS, "M N", [(2, 3, 4)], {}, [6, 4]),
        (ROWS, "M N", [(4,)], {}, [1, 4]),
        (ROWS, "M N", [(2, 0, 4)], {}, [0, 4]),
        (ROWS, "M N", [(12,)], {"M": 3, "N": 4}, [3, 4]),
        ("param X i32[*M]; param M i64", "M", [()], {}, [1]),
        ("const M 2; param X i32[*M,3,1]", "M", [(2, 4, 3, 1)], {}, [8]),
        ("const *M 2; param X i32[*M,3]", "*M", [(5, 3)], {}, [5]),
        (STARTS, "E", [(5,)], {}, [4]),
        (STARTS, "E", [(1,)], {}, [0]),
        ("param X i32[*M 1+,N 2 *]; param M i64; param N i32", "M N", [(2, 3, 8)], {}, [5, 4]),
        ("param P i32[N N 1+ * 2/]; param N i64", "N", [(5050,)], {}, [100]),
        ("param X i32[100 N -]; param N i64", "N", [(30,)], {}, [70]),
        ("param X i32[H D *]; param Y i32[D 1-]; param H i64; param D i64", "H D", [(24,), (7,)], {}, [3, 8]),
        ("param B i32[N 8 CEIL/]; param X i32[N]; param N i64", "N", [(3,), (17,)], {}, [17]),
        ("const E 4; param S i32[E 1+]", "E", [(9,)], {}, [8]),
        ("const A 2; const B A 2 *; param X i32[A]; param Y i32[N B *]; param N i64", "B N", [(3,), (30,)], {}, [6, 5]),
    ],
)
def test_arrays_decide_the_names(lines, names, shapes, named, expected):
    assert inferred(lines, names, *shapes, **named) == expected


@pytest.mark.parametrize(
    ("lines", "shapes", "named", "message"),
    [
        (ROWS, [()], {}, r"`X` is i32\[\*M,N\], but the array's shape is \(\)"),
        (ROWS, [(2, 3, 4)], {"M": 2}, r"has the shape \(2, 3, 4\), and `M` is 2"),
        (STARTS, [(0,)], {}, r"`E 1\+` = 0 has no single solution. Check the size, .* pass `E`"),
        (STARTS, [(9,)], {"E": 4}, r"has 9 elements, and `E` is 4, `E 1\+` is 5"),
        ("param X i32[N 2 *]; param N i64", [(7,)], {}, "no single solution"),
        ("param X i32[N 8 CEIL/]; param N i64", [(3,)], {}, "no single solution"),
        ("param X i32[N 3 MOD]; param N i64", [(2,)], {}, "no single solution"),
        ("param X i32[N 1-]; param N i64", [(0,)], {"N": 0}, "`N 1-` is -1, and not from 0 to 2\\^31-1, with `N` = 0"),
        ("param X i32[8 N /]; param N i64", [(1,)], {"N": 0}, "`8 N /` divides by zero with `N` = 0"),
    ],
)
def test_a_wrong_array_is_explained(lines, shapes, named, message):
    with pytest.raises(wf.ArgumentError, match=message):
        inferred(lines, "0", *shapes, **named)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("param X i32[N,*N]", "only the first dimension can have a `*`"),
        ("param X i32[*,N]", "a dimension must follow the `*`"),
        ("shared X i32[*4,4]", "no leading axes"),
        ("shared X i32[N 1+]", "must be known when compiling"),
        ("param X i32[N N]", "a dimension takes one value, but this leaves 2"),
        ("param X i32[N S>F]", "a dimension is an integer"),
        ("param X i32[N TID-X +]", "`TID-X` has no value before the launch"),
        ("param X i32[Q 1+]", "unknown word `Q`"),
        ("param X i32[1 2 -]", "`1 2 -` is -1"),
        ("param X i32[1 0 /]", "divides by zero"),
        ("param X i32[X 1+]", "is an array"),
        ("param F f32; param X i32[F F>S]", "`F` cannot be a dimension"),
        ("param X i32 strided", "only an array can be `strided`"),
    ],
)
def test_a_wrong_dimension_gives_one_error(lines, message):
    (error,) = analyse(source(f"param N i64; {lines}", "X DROP")).diagnostics
    assert message in error.message


def test_expressions_size_every_kind_of_array(launch):
    lines = "const W 2; param X i32[2,N 1+]; param N i64; scratch S i32[N 2 *,N 1+]; shared T i32[W 1+]"
    code = "7 W T[]!  W T[]@ N 2* 1- N S[]!  N 2* 1- N S[]@ 1 N X[]!"
    launch(source(lines, code), [x := np.zeros((2, 4), np.int32)])
    assert x.tolist() == [[0, 0, 0, 0], [0, 0, 0, 7]]


def test_an_index_is_checked_against_an_expression_that_ptx_is_not_given():
    kernel = wf.compile(source(STARTS, "1 E 1+ S[]!"))
    assert kernel.ptx().count(".param ") == 2 and kernel.params[0].shape == ("E 1+",)
    with pytest.raises(wf.KernelFault, match="reaches element 5 of `S`, which has 5 elements"):
        kernel(np.zeros(5, np.int32))


@pytest.mark.parametrize(
    ("lines", "shape"),
    [
        (f"{STARTS}; input S 0 2 5", (3,)),
        (f"{STARTS}; input E 6", (7,)),
        ("param S i32[N 8 CEIL/]; param X i32[N]; param N i64; input S 1 2; input X 1 2 3 4 5 6 7 8 9", (2,)),
        ("param S i32[*M,N 2 *]; param M i64; param N i64; input N 1; input S 1 2 3 4 5", (3, 2)),
    ],
)
def test_sample_data_fills_the_shape(lines, shape):
    analysis = analyse(source(lines))
    assert not analysis.diagnostics and samples.arguments(analysis.header)["S"].shape == shape


EDITED = source("const K 2; param X f32[*M,N K * 1+] strided; param M i64; param N i64", "0 0 X[]@ DROP")


@pytest.mark.parametrize(("place", "old"), [("*|M", "M"), ("M,|N", "N"), ("const |K", "K")])
def test_a_rename_reaches_into_a_dimension(place, old):
    renamed = Open(EDITED.replace(place.replace("|", ""), place)).renamed("NEW")
    assert renamed == {"k.forth": EDITED.replace(old, "NEW")}


def test_hover_and_completion_see_the_words_of_a_dimension():
    file = File(analyse(EDITED))

    def offered(before):
        found = complete(file, EDITED.index(before) + len(before))
        return {each.label for each in found.candidates}, EDITED[slice(*found.replaced)]

    assert offered("[*M") == ({"K", "M", "N"}, "M")
    assert offered("N K * 1")[0] >= {"K", "N", "1+", "CEIL/"}
    assert "strided" in offered("] str")[0]
    assert "any strides" in str(hover(file, EDITED.index("X[]@")))
    assert "A scalar param" in str(hover(file, EDITED.index("M,"))) and "1+" in str(hover(file, EDITED.index("1+")))


def test_a_fix_declares_an_unknown_name_in_an_expression():
    assert "Add `\\! param Q i64`" in Open(EDITED.replace("N K * 1+", "N ABS |Q *")).fixes()


@pytest.mark.parametrize("line", ["block 16, 16", "block 16 , 16", "grid N, 4"])
def test_a_comma_between_extents_is_explained(line):
    (error,) = analyse(source(f"param N i64; {line}", "N DROP")).diagnostics
    assert "with no commas" in error.help
