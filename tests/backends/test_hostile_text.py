"""Names, paths and comments stay text in the LLVM IR and the PTX, whatever they hold."""

import re

import numpy as np
import pytest

import warpforth as wf
from tests.support import directives, instructions
from warpforth.backends.nvptx import toolkit

HOSTILE = [
    'a"){trap;}//',
    "a*/trap;/*",
    "a\\22\\0A\\00\\",
    "%s%n%d%(x)s{0}${0:x}$1",
    "@llvm.trap()!0;#0",
    "a\0\x07\x1b]\x7f",
    "\u202eé\U0001d501",
    ".version",
]
# What PTX, LLVM, the driver or the generated code has a use for.
TAKEN = "WARP_SZ vprintf __assertfail __nv_exp __internal_text0 __shared0_S llvm.trap %tid _ $ 9x main $L__BB0_1"
TAKEN += " param0 retval0 __local_depot0 $L__func_begin0 malloc memset exp ld global sm_80 A7 func_retval0"


def source(kernel="k", suffix="", comment=""):
    out, count, shared, private, word = (f"{stem}{suffix}" for stem in ("OUT", "N", "S", "P", "w"))
    lines = [f"kernel {kernel}", f"param {out} i64[2]", f"param {count} i64", f"shared {shared} i64[2]"]
    header = directives(*(f"{line} -- {comment}" for line in (*lines, f"private {private} i64[64]")))
    return f"""{header}\\ {comment}
: {word} {{ x{suffix} }}  x{suffix} {count} {private}[]!  1 {private}[]@ ;
7 {word} {count} {shared}[]!  BARRIER  1 {shared}[]@ {count} S>F FEXP F>S +  0 {out}[]!
{count} ASSERT  {out} 8 + .
"""


def check(kernel, device):
    """It has the instructions of a kernel with plain names, in one entry, and computes the same."""
    ptx, out = kernel.ptx(), np.zeros(2, np.int64)
    assert re.fullmatch(r"[\t\n -~]*", ptx) and re.fullmatch(r"[\t\n -~]*", kernel.llvm())
    assert re.findall(r"\.entry (\S+)\(", ptx) == [kernel.name]
    assert sorted(instructions(ptx)) == sorted(instructions(wf.compile(source()).ptx()))
    assert toolkit.assemble(ptx, "sm_80").cubin
    kernel.launch([out, 1], device=device)
    assert out.tolist() == [7 + 2, 0]


def shown(text):
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


@pytest.mark.parametrize("text", HOSTILE, ids=ascii)
def test_names_paths_and_comments(device, capfd, text):
    file = text.replace("/", "") + '\n.file 2 "x"\r\udcff.forth'
    check(wf.compile(source(text, text, f"{text} \x0b\x85\u2028 trap;"), filename=f"{text}/{file}"), device)
    place = f"{shown(file)}:9:{2 * len(text) + 19}"
    assert capfd.readouterr().out == f"{place}: block (0, 0, 0), thread (0, 0, 0): OUT{shown(text)}+8\n"


def test_a_kernel_may_have_a_name_that_the_tools_use():
    for name in TAKEN.split():
        kernel = wf.compile(source(name))
        assert re.findall(r"\.entry (\S+)\(", kernel.ptx()) == [kernel.name]
        assert toolkit.assemble(kernel.ptx(), "sm_80").cubin, name


def test_names_that_are_spelt_alike_in_ptx_stay_apart(launch):
    header = directives("kernel k", "param a-b i64[1]", "param a+b i64[1]", "shared s-t i64", "shared s+t i64")
    first, second = np.zeros((2, 1), np.int64)
    launch(header + "1 s-t []!  2 s+t []!  BARRIER  s-t []@ a-b !  s+t []@ a+b !", [first, second])
    assert (first[0], second[0]) == (1, 2)
