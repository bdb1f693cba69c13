import re

import numpy as np
import pytest

import warpforth as wf
from benchmarks.workloads import WORKLOADS
from tests.support import ROOT, flaws, instructions
from warpforth.backends.nvptx import architectures, toolkit

EVERYTHING = """\\! kernel k
\\! param X f64[64]
\\! param SCALE f64
\\! shared T f64[64]
TID-X CELLS X + F@ SCALE F* FEXP FLOG 1.0 FMAX  DUP TID-X CELLS T + SF!
TID-X 9 > IF DROP EXIT THEN BARRIER
DUP X BF! DUP X 2 + HF! T SF@ F+ X 8 + BF@ F+ F>S X 16 + REINTERPRET !"""


@pytest.mark.parametrize("number", architectures.PTX_VERSIONS)
def test_each_architecture_gets_the_oldest_ptx_that_ptxas_takes(number):
    arch = f"sm_{number}"
    ptx = wf.compile(EVERYTHING).ptx(arch)
    assert f".target {arch}" in ptx
    assert flaws(ptx, arch) == set()
    version = int(re.search(r"\.version (\d)\.(\d)", ptx).expand(r"\1\2"))
    older = {70: 65, 90: 88}.get(version, version - 1)
    with pytest.raises(wf.ToolError):
        toolkit.assemble(re.sub(r"\.version .*", f".version {older / 10}", ptx), arch)


@pytest.mark.parametrize("arch", ["sm_70", "80", "sm_80 ", "", 80])
def test_unknown_architectures_are_refused(arch):
    with pytest.raises(wf.ArgumentError, match="sm_75"):
        wf.compile(EVERYTHING).ptx(arch)


@pytest.mark.parametrize(
    ("body", "flaw"),
    [
        (".local .b8 t[8]; st.local.u32 [t], 1;", "local memory"),
        (".shared .b32 t; .reg .b64 %rd1; mov.u64 %rd1, t; st.shared.u32 [%rd1], 1;", "64-bit shared address"),
        (".reg .b64 %rd1; mov.u64 %rd1, 8;\n st.u32 [%rd1], 1;", "generic address"),
    ],
)
def test_the_vetting_of_ptx_can_fail(body, flaw):
    assert flaws(f".version 7.0\n.target sm_80\n.address_size 64\n.entry k() {{ {body} ret; }}") == {flaw}


def test_the_entry_takes_the_params_and_nothing_else():
    (signature,) = re.findall(r"\.entry k\((.*?)\)", wf.compile(EVERYTHING).ptx(), re.DOTALL)
    assert re.findall(r"\.param \.(\w+)", signature) == ["u64", "f64"]


def test_only_kernels_whose_threads_may_end_pay_for_the_unaligned_barrier():
    assert "barrier.sync" in wf.compile(EVERYTHING).ptx()
    assert "barrier.sync" not in wf.load(ROOT / "examples/matmul.forth").ptx()


def test_instructions_carry_their_source_lines():
    ptx = wf.compile("\\! kernel k\n\\! param X f64[2]\n: root FSQRT ;\nX F@\nroot\nX 8 + F!").ptx()
    places = re.findall(r"\.loc\s+1 (\d+) (\d+).*\n(?:\$.*\n)*\s*(ld\.global|sqrt|st\.global)", ptx)
    assert places == [("4", "3", "ld.global"), ("3", "8", "sqrt"), ("6", "7", "st.global")]


def test_multiplies_and_adds_fuse_unless_told_not_to():
    source = "\\! kernel k\n\\! param X f64[1]\nX F@ DUP F* 1.0 F+ X F!"
    assert "DFMA" in toolkit.disassemble(toolkit.assemble(wf.compile(source).ptx(), "sm_80").cubin)
    assert "DFMA" not in toolkit.disassemble(toolkit.assemble(wf.compile(source, fma=False).ptx(), "sm_80").cubin)


@pytest.mark.parametrize(
    "name",
    ["a-b", "2d", "größe", 'q"}{;', "_", "$", "WARP_SZ", "function_name", "__nv_exp", "exp", "llvm.trap", "%tid"],
)
def test_any_name_can_be_a_kernel_an_array_or_a_file(launch, name):
    source = f"\\! kernel {name}\n\\! param {name} f64[1]\n\\! shared {name}.s f64\n"
    source += f"{name} F@ {name}.s SF! BARRIER {name}.s SF@ FEXP {name} F!"
    value = np.zeros(1)
    launch(source, [value])
    assert value[0] == 1
    kernel = wf.compile(source, filename=f'{name}\n"\\.forth')
    assert f".entry {kernel.name}(" in kernel.ptx()
    assert flaws(kernel.ptx()) == set()


@pytest.mark.parametrize("name", ["saxpy", "matmul-naive", "softmax", "stencil", "histogram", "attention"])
def test_an_ordinary_launch_compares_in_32_bits(name):
    ptx = WORKLOADS[name].kernel().ptx("sm_90", WORKLOADS[name].problem("small").arguments)
    assert [each for each in instructions(ptx) if re.fullmatch(r"setp\.\w+\.[bsu]64", each)] == []
    assert flaws(ptx, "sm_90") == set()


def test_a_strided_walk_multiplies_before_its_loop_and_has_four_loads_in_flight():
    source = "\\! kernel k\n\\! param X f64[N,N]\n\\! param N i64\n0.0 N 0 +DO I TID-X X[]@ F+ LOOP X F!"
    bodies = re.findall(r"^(\$L__\w+):\n((?:(?!\$L__BB).*\n)*?).*bra\s+\1;", wf.compile(source).ptx(), re.MULTILINE)
    names = [[name.partition(".")[0] for name in instructions(body)] for _, body in bodies]
    assert sorted(each.count("ld") for each in names) == [1, 4]
    assert not {"mul", "mad", "shl"} & {name for each in names for name in each}


@pytest.mark.parametrize(("step", "mask"), [("DUP 3 + *", 2**64 - 1), ("DUP 3 + * 255 AND", 255)])
def test_a_long_chain_is_cut_and_keeps_its_value(cuda, step, mask):
    def source(steps):
        return f"\\! kernel k\n\\! param X i64[1]\n0 X[]@ {mask} AND {f'{step} 1+ ' * steps} 0 X[]!"

    kernel, data, expected = wf.compile(source(150)), np.array([5]), 5
    for _ in range(150):
        expected = (expected * (expected + 3) & mask) + 1
    kernel(data, device=cuda)
    assert int(data[0]) % 2**64 == expected % 2**64
    assert (kernel.llvm().count('asm "mov'), wf.compile(source(50)).llvm().count('asm "mov')) == (2, 0)


def test_only_so_many_loops_are_copied():
    def loads(loops):
        body = "N 0 +DO I X[]@ F+ LOOP DUP 0 X[]! " * loops
        return wf.compile(f"\\! kernel k\n\\! param X f64[]\n\\! param N i64\n0.0 {body} DROP").ptx().count("ld.global")

    assert loads(32) > 4 * 32
    assert loads(36) - loads(32) == 4
