"""The PTX and the machine code of kernels with roles."""

import itertools
import re

import numpy as np
import pytest

import warpforth as wf
from tests.support import assembled, directives, instructions
from warpforth.backends.nvptx import heading, toolkit
from warpforth.backends.nvptx.block_tiles.role_plans import share_registers
from warpforth.frontend.program.checker import check_file
from warpforth.ir.block_tiles import BlockRole
from warpforth.runtime.kernel_module import KernelModule

PLAIN = "\\! kernel plain\n\\! param X f32[1]\n\\! shared S f32[20000]\n0 S[]@ 0 X[]!\n"


def product(*, loader="", column="I", worker="", columns=256, workers=2):
    """Two products at once, whose sums take 192 registers unless they have fewer `columns`."""
    return directives(
        "kernel product",
        "precision f32",
        *(f"param {name} f16[N,N]" for name in "ABC"),
        "param N i32",
        "role LOADER 1",
        f"role WORKER {workers}",
        "pipe RING 2 LOADER WORKER",
        f"panel LEFT f16[{64 * workers},64]",
        f"panel WIDE f16[64,{columns}]",
        f"panel NARROW f16[64,{columns // 2}]",
    ) + (
        f"""
        LOADER IF
          N 0 +DO
            RING RESERVE {{ stage }}  {loader}
            0 {column} stage LEFT A[]LOAD  I 0 stage WIDE B[]LOAD  I 256 stage NARROW B[]LOAD  stage SEND
          64 +LOOP
        ELSE
          0.0 {64 * workers} {columns} SUM-FILL  0.0 {64 * workers} {columns // 2} SUM-FILL {{ one other }}
          N 0 +DO
            RING RECEIVE {{ stage }}
            one stage LEFT stage WIDE MULTIPLY-ADD TO one  other stage LEFT stage NARROW MULTIPLY-ADD TO other
            stage RELEASE
          64 +LOOP
          one SETTLE  other SETTLE {{ wide narrow }}
          wide 0 0 C[]STORE  narrow {worker} 0 256 C[]STORE
        THEN
"""
    )


def target(ptx):
    return re.search(r"\.target (\w+)", ptx)[1]


def test_only_roles_need_sm_90a():
    roles, plain = wf.compile(product(columns=32)), wf.compile(PLAIN)
    assert [target(each.ptx(arch)) for each in (roles, plain) for arch in ("sm_90", "sm_90a")] == [
        *("sm_90a", "sm_90a"),
        *("sm_90", "sm_90a"),
    ]
    with pytest.raises(wf.ArgumentError, match="sm_75 has none: block tiles need sm_80 or later, or the CPU"):
        roles.ptx("sm_75")
    with pytest.raises(wf.ArgumentError, match="unknown architecture 'sm_80a'"):
        plain.ptx("sm_80a")


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("arch", ["sm_90", "sm_80", "sm_86", "sm_100", "sm_120"])
@pytest.mark.parametrize("side", [64, 63])
def test_ptxas_takes_the_variants_that_launches_run(arch, side):
    source = product(columns=32).replace("[64,32]", "[64,32] paired").replace("\\! role", "\\! grid 2\n\\! role", 1)
    ptx = wf.compile(source).ptx(arch, [np.zeros((side, side), np.float16) for _ in "ABC"])
    sass = toolkit.disassemble(assembled(ptx, arch).cubin)
    way = "LDG.E " if side % 8 else "UTMALDG.2D.MULTICAST" if arch == "sm_90" else "LDGSTS"
    assert way in sass and "STL" not in sass


def test_a_module_says_how_to_launch_each_entry():
    ptx = KernelModule(check_file(PLAIN + product(columns=32), "both.forth").programs).ptx("sm_90")
    assert target(ptx) == "sm_90a" and assembled(ptx, "sm_90").cubin
    assert "// Launch product with rows of 'A' that are contiguous, and aligned to 16 bytes" in ptx
    assert "a tensor map of 'B', with a box of 64 rows by 16 columns and the 32-byte swizzle" in ptx
    assert [heading.takes(ptx, name, heading.TENSOR_MAP) for name in ("plain", "product")] == [False, True]
    assert heading.dynamic_shared_bytes(ptx, "plain") == 80000
    assert ptx.count(".param .align 64") == ptx.count("a tensor map of")


def test_the_shared_bytes_count_the_pipes():
    kernel, panels = wf.compile(product(columns=32)), 2 * 2 * 64 * (128 + 32 + 16)
    assert kernel.dynamic_shared_bytes == panels + 4 * 8 <= kernel.shared_bytes <= panels + 2048


def test_waits_checks_and_maths_leave_the_products_their_registers():
    """One `trap` or one call would keep the workers to 168 registers, or make ptxas ignore `setmaxnreg`."""
    ptx = wf.compile(product(worker="N 7 > ASSERT  EACH FEXP ENDEACH")).ptx("sm_90")
    assembly = assembled(ptx, "sm_90")
    sass = toolkit.disassemble(assembly.cubin)
    assert (assembly.registers, assembly.local_bytes) == (168, 0)
    assert sorted(re.findall(r"USETMAXREG\.(\w+)\S* (?:UP\d, )?(\w+)", sass)) == [
        ("DEALLOC", "0x18"),
        ("TRY_ALLOC", "0xf0"),
    ]
    assert sass.count("WARPGROUP.DEPBAR") < sass.count("HGMMA") / 2  # as serialised products each have a wait
    assert "BPT.TRAP" in sass and not {"call", "call.uni", "trap"} & set(instructions(ptx))


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("change", "is_one_thread"),
    [
        ({}, True),
        ({"column": "I N +"}, False),
        ({"loader": "1.0 TID-X 0 C[]!"}, False),
        ({"loader": "N ASSERT"}, True),
        ({"loader": "N TID-X > ASSERT"}, False),
    ],
)
def test_a_loader_is_one_thread_only_if_nothing_could_tell(change, is_one_thread):
    ptx = wf.compile(product(columns=32, **change)).ptx("sm_90")
    assert ("mbarrier.arrive.expect_tx" in ptx) == is_one_thread


@pytest.mark.sweep
def test_a_kernel_that_prints_keeps_its_registers_equal():
    assert "setmaxnreg" in wf.compile(product(columns=128)).ptx("sm_90")
    assert "setmaxnreg" not in wf.compile(product(columns=128, worker="N .")).ptx("sm_90")


def test_roles_never_take_more_registers_than_the_block_has():
    changed = 0
    for groups in (each for count in (1, 2, 3) for each in itertools.product(range(1, 8), repeat=count)):
        roles = [BlockRole(str(n), sum(groups[:n]), size) for n, size in enumerate(groups)]
        for needs in itertools.product((None, 0, 32, 128, 224), repeat=len(roles)) if sum(groups) <= 8 else ():
            pairs = list(zip(roles, needs, strict=True))
            fetching = {role: (40, 24) for role, need in pairs if need is None}
            shares = share_registers(roles, {role: need or 0 for role, need in pairs}, fetching)
            start = min(65536 // (128 * sum(groups)) // 8 * 8, 256)
            assert sum(role.groups * shares.get(role, start) for role in roles) <= start * sum(groups)
            assert set(shares.values()) <= set(range(24, 257, 8))
            changed += bool(shares)
    assert changed > 1000
