"""What `--set` reads."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.support import directives


@pytest.fixture
def load(shell):
    """Gives a param's values, or the error."""

    def load(content, declared="f64[N]", name="in.csv"):
        if content is not None:
            Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        sizes = "".join(f"\\! param {each} i64\n" for each in "MN" if each in declared)
        source = f"\\! kernel k\n\\! param X {declared}\n{sizes}"
        status, _, err = shell(f"warpforth run - --json --set x=@{name} --save X=saved.npy", stdin=source)
        assert status in (0, 2)
        return err if status else np.load("saved.npy").tolist()

    return load


@pytest.mark.parametrize(
    "content",
    [
        "1.5,-2,3000,0.25",
        "1.5\r\n-2\r\n\r\n3e3\r\n.25\r\n\r\n",
        "1.5\r-2\r3000\r0.25",
        '\ufeff"1.5", "-2"\n,,\n3000,0.25,\n',
        "1.5\t\N{MINUS SIGN}2\t3000\t0.25",
        "1.5,-2,3000,0.25".encode("utf-16"),
        "x,y\n1.5,-2\n3000,0.25",
        "Run 7; of 2026, by hand,\n\nx,y\n1.5,-2\n3000,0.25",
        "Größe;Maß\n1,5;-2\n3000;0,25\n;\n".encode("cp1252"),
        "sep=;\n1,5;-2;\n3,0E+03;0,25;\n",
        'weight (kg)\n"1,5"\n-2\n3000\n"0,25"',
        "a\tb\n1,5\t-2\n3000\t0,25",
        ",,\n,a,b\n,1.5,-2\n,3000,0.25",
        '"two\nlines",y\n1.5,-2\n3000,0.25',
        "# 2 rows; x, y\n1.500000000000000000e+00  -2.0e+00\n3.0e+03 2.5e-01\n# the end",
        "1.5,\t-2\n3000,\t0.25",
        '"a" "b"\n1.5 -2\n3000 0.25',
        "time (s)  speed\n   1.5     -2\n  3000   0.25",
        "#x,y\n1.5,-2 # first\n#7,8\n3000,0.25\t#Last",
        "2024 results\nRows,2\na,b\n1.5,-2\n3000,0.25",
        "Änderung\n1.5\n-2\n3000\n0.25".encode("cp1252"),
        "重量\n1.5\n-2\n3000\n0.25".encode("gbk"),
        'Report\n""\nSensor 1\n1.5\n-2\n3000\n0.25',
        "Sensor 1, °C\n1.5\n   \n-2\n3000\n0.25",
        "\t1.5,-2\t\n\t3000,0.25\t",
        pytest.param("# a long preamble\n" * 9000 + "x;y\n1,5;-2\n3000;0,25", id="preamble"),
    ],
)
def test_tables_as_people_save_them(load, content):
    assert load(content) == [1.5, -2, 3000, 0.25]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ("1\n2,,3", "in.csv:2: a value is missing"),
        ("1,\n2,3", "in.csv:2: this row has 2 values, but line 1 has 1"),
        ("1,5\n3\n2,25", "in.csv:2: this row has 1 value, but line 1 has 2"),
        ("weight\n1,5\n2,25", "in.csv:2: `1,5` may be one number or several"),
        ("Weight, kg\n71,5\n80,25", "in.csv:2: `71,5` may be one number or several"),
        ("1,234.50\n2,345.75", "in.csv:1: `1,234.50` may be one number or several"),
        ("Preis\n1.234,50\n950,75", "in.csv:2: `1.234,50` may be one number or several"),
        ("1,234, 2,345\n3,456, 4,567", "in.csv:1: `1,234` may be one number or several"),
        ("       a    b\nid          \n0    1.5  2.5\n1    3.5  4.5", "in.csv:3: the first column may be"),
        ('"x"\n"1" 1.5\n"2" 2.5', "in.csv:2: the first column may be"),
        ("0,1.5\n1,2.5\n2,3.5", "in.csv:1: the first column may be"),
        ("1.5\n#\u041d/\u0414\n2.5", "in.csv:2: `#"),
        ("Total amount\n1 250\n2 500", "in.csv:2: `1 250` may be one number or several"),
        ("1,000", "in.csv:1: `1,000` may be one number or several"),
        ("price\n12.5\n1,500.25", "in.csv:3: this row has 2 values"),
        ("1.000\n2.500\n950", "in.csv:1: the mark in `1.000` may divide thousands"),
        ('"1,234.5"\n"2,345.5"', "in.csv:1: `1,234.5` is not a number"),
        ("     a    b\n0  1.5  2.5\n1  3.5  4.5", "in.csv:1: the first cell is empty"),
        ("     a\n0  1.5\n1  3.5", "index=False"),
        ('"a" "b"\n"1" 1.5 2.5', "in.csv:1: the heading has 2 names, above 3 values"),
        ("Unnamed: 0,a\n0,1.5", "index=False"),
        ("0,1,2\n10,20,30", "header=False"),
        ("0\n1.5\n2.5", "header=False"),
        ("1.5\t\t2.5", "in.csv:1: a value is missing"),
        ("1.5,2.5\n,3.5", "in.csv:2: a value is missing"),
        ("1.5\n#N/A\n2.5", "in.csv:2: `#N/A` is not a number"),
        ("1.5, #NV\n2.5, #NV", "in.csv:1: `#NV` is not a number"),
        ("1.5\n#####", "in.csv:2: `#####` is not a number"),
        ("w\nabout 1.5\n2.5", "in.csv:2: `about 1.5` is not a number"),
        ("12 kg\n13 kg", "in.csv:1: `kg` is not a number"),
        ("1.5\n1e999", "in.csv:2: `1e999` does not fit"),
        ('x\n"1\n2"', "in.csv:2: a quotation mark is not closed"),
        pytest.param("1;2\n" * 90_000 + "1.234;5", "in.csv:90001: `1.234` is not a number", id="late thousands"),
        pytest.param("1,5;2\n" * 50_000 + "1.25;5", "in.csv:50001: `1.25` is not a number", id="late point"),
        pytest.param("1.5,2\n\n" * 50_000 + "3", "in.csv:100001: this row has 1 value", id="late gap"),
        pytest.param(",1.5\n" * 60_000 + "3,", "in.csv:60001: a value is missing", id="late margin"),
        pytest.param("x" * 200_000 + "\n1", "in.csv is not a table of numbers", id="long cell"),
        ('"1,234",5', "`1,234` may divide thousands"),
        ("1.234;567", "`1.234` may divide thousands"),
        ("1.234;5,5", "one decimal mark"),
        ("1.234,5;2", "nothing between thousands"),
        ("1 000,2", "`1 000` is not a number"),
        ("1\N{NO-BREAK SPACE}000\n2", "nothing between thousands"),
        ("$12\n$13", "`$12` is not a number"),
        ("5%\n6", "`5%` is not a number"),
        ("N/A\n6", "in.csv:1: `N/A` is not a number"),
        ("NA 1 2\n3 4 5", "in.csv:1: `NA` is not a number"),
        ("#DIV/0!\n6", "in.csv:1: `#DIV/0!` is not a number"),
        ("a,1\nb,2", "in.csv:1: `a` is not a number"),
        ("1\n2\nTotal\n3", "in.csv:3: `Total` is not a number"),
        (",a,b\n0,1.5,2.5", "index=False"),
        (",0,1\n0,1.5,2.5", "index=False"),
        ("0,1,2\n1.0,2.0,3.0", "header=False"),
        ("0,1\n0.5,1e-05\ninf,2.0", "header=False"),
        ("0,1\n3,0.5\n4,1.0", "header=False"),
        ("0;1\n0,5;1,5", "header=False"),
        ('x\n1.5\n""\n2.5', "in.csv:3: a value is missing"),
        ("a,b\n1.5,2.5\n3.5,\n4.5,", "in.csv:3: this row has 1 value, but line 2 has 2: a value is missing"),
        ("a,b\n1,2.5,3.5", "in.csv:1: the heading has 2 names, above 3 values"),
        ('1,"2', "in.csv:1: a quotation mark is not closed"),
        ("PK\3\4\24\0", "save it as CSV"),
        ("x,y\n", "no values"),
        ("", "no values"),
    ],
)
def test_doubtful_tables_are_refused(load, content, text):
    assert text in load(content)


@pytest.mark.parametrize(
    ("content", "declared", "outcome"),
    [
        ("1,2\n3,4", "f64[4]", [1, 2, 3, 4]),
        ("x,y\n1,2\n3,4", "f64[N]", [1, 2, 3, 4]),
        ("1\n2\n3", "i32[4]", "`X` holds 4 values, but in.csv has 3"),
        ("1,2,3", "i32[N,2]", "`X` holds 4 values, but in.csv has 3"),
        ("1,2,3,4", "i32[N,2]", [[1, 2], [3, 4]]),
        ("1\n2\n3", "i32[]", [1, 2, 3]),
        ("a,b,c\n1.5,2.5,3.5", "f64[M,N]", [[1.5, 2.5, 3.5]]),
        ("1.5\n2.5", "f64[M,N]", [[1.5], [2.5]]),
        ("0,1\n2,3", "i32[M,N]", [[0, 1], [2, 3]]),
        ("0,1\n7,8", "i32[2,2]", [[0, 1], [7, 8]]),
        ("0, 1\n7, 8", "i32[M,N]", [[0, 1], [7, 8]]),
        ("1.234\n2.345", "f64[N]", [1.234, 2.345]),
        ("1.234;0.567", "f64[N]", [1.234, 0.567]),
        ("src dst\n0 1\n1 2\n2 0", "i32[M,N]", [[0, 1], [1, 2], [2, 0]]),
        ("t (s), v (m/s)\n0,1\n1,2.5", "f64[M,N]", [[0, 1], [1, 2.5]]),
        ("t,v\n0,1.5\n1,2.5", "f64[M,N]", [[0, 1.5], [1, 2.5]]),
        pytest.param("950\n" * 100_000 + "1.000", "i64[N]", "in.csv:100001: the mark in `1.000`", id="late mark"),
        ("1,000\n2,500\n12,000", "i64[N]", "in.csv:1: `1,000` may be one number or several"),
        ("1.000\n2.000\n950", "i64[N]", "may divide thousands"),
        ("9007199254740993\n-9223372036854775808", "i64[N]", [2**53 + 1, -(2**63)]),
        ("9223372036854775807\n3.0\n1e3\n0x10", "i64[N]", [2**63 - 1, 3, 1000, 16]),
        ("9007199254740993\n3.000000000000000000e+00", "i64[N]", [2**53 + 1, 3]),
        ("1\n9223372036854775808", "i64[N]", "in.csv:2: `9223372036854775808` does not fit"),
        ("4503599627370497.5", "i64[N]", "not an exact integer"),
        ("1\nnan", "i64[N]", "in.csv:2: `nan` is not an exact integer"),
        ("255\n256", "u8[N]", "in.csv:2: `256` does not fit in u8"),
        ("-1", "u32[N]", "does not fit in u32"),
        ("inf,1e39", "f32[N]", "`1e39` does not fit in f32"),
        # Just above the tie between 1 and the next f32, which is the nearest double.
        ("1.00000005960464477539062501", "f32[N]", [1 + 2**-23]),
        ("0\n0.5\n1", "f64[N]", [0, 0.5, 1]),
        ("0,1\n7.0,8.0", "i32[M,N]", "header=False"),
        ("1,2,3\n4,5,6", "f32[M,N]", [[1, 2, 3], [4, 5, 6]]),
        ("1,2,3,4", "f32[2,2]", [[1, 2], [3, 4]]),
        ("1,2,3\n4,5,6", "f32[3,2]", "(2, 3)"),
        ("1,2,3\n4,5", "f32[2,3]", "in.csv:2: this row has 2 values, but line 1 has 3"),
        ("1,2,3,4,5", "i64[4]", "holds 4 values, but in.csv has 5"),
        ("2.5", "i64[4]", "not an exact integer"),
        ("1e17", "i64[4]", "not an exact integer"),
        ("1e39", "f32[1]", "does not fit in f32"),
        ("70000", "f16[1]", "does not fit in f16"),
        ("65510,inf", "f16[2]", [65504, np.inf]),
    ],
)
def test_a_table_must_suit_its_array(load, content, declared, outcome):
    result = load(content, declared)
    assert outcome in result if isinstance(outcome, str) else result == outcome


def test_a_skipped_heading_is_mentioned(shell):
    Path("in.csv").write_text("x\n1\n2\n3\n4")
    status, out, err = shell("warpforth run double.forth --set in=@in.csv")
    assert (status, err) == (0, "note: in.csv:1 is taken as a heading\n")
    assert "expect: skipped" in out


@pytest.mark.parametrize("delimiter", [",", ";", "\t", " "])
@pytest.mark.parametrize("shape", [(9000, 3), (3, 9000)])
def test_a_table_of_many_blocks_is_what_numpy_wrote(load, delimiter, shape):
    table = np.random.default_rng(0).standard_normal(shape)
    names = delimiter.join(f"column_{each}" for each in range(shape[1]))
    np.savetxt("in.csv", table, delimiter=delimiter, header=names, comments="")
    assert load(None, "f64[M,N]") == table.tolist()


@pytest.mark.parametrize("short", ["b.npy", "b.csv", "empty.npy"])
def test_a_short_file_is_refused(shell, short):
    np.save("a.npy", np.ones(4)), np.save("b.npy", np.ones(2)), np.save("empty.npy", np.ones(0))
    np.savetxt("b.csv", np.ones(2))
    source = directives("kernel k", "param A f64[N]", "param B f64[N]", "param N i64")
    status, _, err = shell(f"warpforth run - --set A=@a.npy --set B=@{short}", stdin=source)
    assert (status, f"`B` holds 4 values, but {short} has" in err) == (2, True)


def test_a_table_takes_the_type_that_a_npy_file_decides(shell):
    np.save("a.npy", np.ones(1))
    Path("b.csv").write_text("0.1")
    source = directives("kernel k", "type T f16", "param A T[1]", "param B T[1]", "param C T[1]")
    out = shell("warpforth run - --json --set B=@b.csv --set C=1e6 --set A=@a.npy", stdin=source).out
    assert json.loads(out)["outputs"] == {"A": [1], "B": [0.1], "C": [1e6]}


def test_patterns(shell):
    def outputs(setting):
        return json.loads(shell(f"warpforth run double.forth --json --set IN={setting}").out)["outputs"]["OUT"]

    assert outputs("arange") == [0, 2, 4, 6]
    assert outputs("random") == outputs("random") != outputs("ones") == [2] * 4


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_npy_in_any_order(load, order, dtype):
    np.save("in.npy", np.array([[1, 2, 3], [4, 5, 6]], dtype, order=order))
    assert load(None, "f32[M,N]", "in.npy") == [[1, 2, 3], [4, 5, 6]]
    assert load(None, "f32[6]", "in.npy") == [1, 2, 3, 4, 5, 6]
    assert "in.npy" in load(Path("in.npy").read_bytes()[:-3], "f32[6]", "in.npy")


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_nothing_is_unpickled(load):
    np.save("in.npy", np.array([Trap()]))
    assert "cannot read in.npy" in load(None, name="in.npy")
    assert "cannot read in.npy" in load(pickle.dumps(Trap()), name="in.npy")
    assert not Path("unpickled").exists()
