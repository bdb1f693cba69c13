"""What PTX the stand-in refuses. NVIDIA's ptxas must refuse it too, and accept its corrected twin."""

import subprocess

import pytest
from cuda.pathfinder import find_nvidia_binary_utility

from tests.standin.harness import DriverError, call, cu, load, ptx_kernel

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


@pytest.fixture
def verdicts(tmp_path):
    """Whether the stand-in, and whether ptxas, accepts a module."""

    def judge(ptx: str) -> tuple[bool, bool]:
        (tmp_path / "k.ptx").write_text(ptx, encoding="utf-8")
        command = [find_nvidia_binary_utility("ptxas"), "-arch=sm_90a" if "sm_90a" in ptx else "-arch=sm_90", "k.ptx"]
        assembled = subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
        try:
            call(cu.cuModuleUnload, load(ptx))
        except DriverError:
            return False, assembled
        return True, assembled

    return judge


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("plus.s32 %r1, %r0, 1;", "add.s32 %r1, %r0, 1;"),
        ("add.s32.twice %r1, %r0, 1;", "add.sat.s32 %r1, %r0, 1;"),
        ("add.b32 %r1, %r0, 1;", "add.u32 %r1, %r0, 1;"),
        ("add.s32 %r1, %r0;", "neg.s32 %r1, %r0;"),
        ("add.s64 %rd1, %rd0, %r0;", "shl.b64 %rd1, %rd0, %r0;"),
        ("mov.u32 %r8, 1;", "mov.u32 %r7, 1;"),
        ("mul.s32 %r1, %r0, 3;", "mul.lo.s32 %r1, %r0, 3;"),
        ("div.f32 %r1, %r0, %r0;", "div.rn.f32 %r1, %r0, %r0;"),
        ("cvt.f32.f64 %r1, %rd0;", "cvt.rn.f32.f64 %r1, %rd0;"),
        ("cvt.rz.s32.f32 %r1, %r0;", "cvt.rzi.s32.f32 %r1, %r0;"),
        ("sin.approx.f64 %rd1, %rd0;", "sin.approx.f32 %r1, %r0;"),
        ("max.NaN.f64 %rd1, %rd0, %rd0;", "max.NaN.f32 %r1, %r0, %r0;"),
        ("setp.ltu.s32 %p0, %r0, 1;", "setp.lt.s32 %p0, %r0, 1;"),
        ("bra there;", "bra there; there:"),
        ("bar.sync 16;", "bar.sync 15;"),
        (".shared .b8 s[49153]; st.shared.u8 [s], 1;", ".shared .b8 s[49152]; st.shared.u8 [s], 1;"),
        ("sub.s16x2 %r1, %r0, %r0;", "sub.s16 %h1, %h0, %h0;"),
        ("shfl.idx.b32 %r1, %r0, 0, 31;", "shfl.sync.idx.b32 %r1, %r0, 0, 31, -1;"),
        ("shfl.sync.up.b64 %rd1, %rd0, 1, 0, -1;", "shfl.sync.up.b32 %r1|%p0, %r0, 1, 0, -1;"),
        ("vote.sync.ballot.pred %p1, %p0, -1;", "vote.sync.ballot.b32 %r1, !%p0, -1;"),
        ("redux.sync.and.u32 %r1, %r0, -1;", "redux.sync.and.b32 %r1, %r0, -1;"),
        ("atom.add.s64 %rd1, [%rd0], 1;", "atom.add.u64 %rd1, [%rd0], 1;"),
        ("atom.max.f32 %r1, [%rd0], %r0;", "atom.acq_rel.gpu.global.max.s32 %r1, [%rd0], %r0;"),
        ("atom.add.f16 %h1, [%rd0], %h0;", "atom.add.noftz.f16 %h1, [%rd0], %h0;"),
        ("atom.exch.b16 %h1, [%rd0], %h0;", "atom.cas.b16 %h1, [%rd0], %h0, %h2;"),
        ("atom.inc.u64 %rd1, [%rd0], 1;", "atom.inc.u32 %r1, [%rd0], 1;"),
        ("atom.local.add.u32 %r1, [%rd0], 1;", "atom.shared::cta.add.u32 %r1, [%rd0], 1;"),
        ("red.acquire.gpu.add.u32 [%rd0], 1;", "red.release.gpu.add.u32 [%rd0], 1;"),
        ("ld.acquire.u32 %r1, [%rd0];", "ld.acquire.sys.u32 %r1, [%rd0];"),
        ("st.acquire.gpu.u32 [%rd0], 1;", "st.release.gpu.u32 [%rd0], 1;"),
        ("ld.relaxed.gpu.local.u32 %r1, [%rd0];", "ld.relaxed.gpu.shared.u32 %r1, [%rd0];"),
        ("ld.shared.nc.u32 %r1, [%rd0];", "ld.global.nc.L1::no_allocate.L2::128B.u32 %r1, [%rd0];"),
        ("fence.sc;", "fence.sc.cta;"),
        ("membar.gpu;", "membar.gl;"),
        ("cp.async.cg.shared.global [%r0], [%rd0], 8;", "cp.async.ca.shared.global [%r0], [%rd0], 8;"),
        ("cp.async.ca.global.shared [%rd0], [%rd0], 8;", "cp.async.ca.shared::cta.global [%rd0], [%rd0], 8, 8;"),
        ("cp.async.wait_group %r0;", "cp.async.wait_group 1;"),
        ("ldmatrix.sync.aligned.m8n8.x2.b16 {%r1}, [%rd0];", "ldmatrix.sync.aligned.m8n8.x1.b16 {%r1}, [%rd0];"),
        ("ex2.approx.bf16 %h1, %h0;", "ex2.approx.ftz.bf16 %h1, %h0;"),
        ("add.sat.bf16 %h1, %h0, %h0;", "add.sat.f16 %h1, %h0, %h0;"),
    ],
)
def test_instructions(verdicts, wrong, right):
    assert verdicts(ptx_kernel(wrong)) == (False, False)
    assert verdicts(ptx_kernel(right)) == (True, True)


WGMMA = "wgmma.mma_async.sync.aligned."
FOUR = "{%r1, %r2, %r3, %r4}"
LOAD = "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
MMA = f"mma.sync.aligned.m16n8k32.row.col.# {FOUR}, {FOUR}, {{%r5, %r6}}, {FOUR};"


@pytest.mark.parametrize(
    ("template", "wrong", "right"),
    [
        (f"{WGMMA}m64n8k#.f32.tf32.tf32 {FOUR}, %rd0, %rd0, 1, 1, 1;", "16", "8"),
        (f"{WGMMA}m64n8k8.f32.tf32.tf32 {FOUR}, %rd0, %rd0, 1, 1, 1#;", ", 0, 1", ""),
        (f"{WGMMA}m64n8k16.f32.f16.# {FOUR}, %rd0, %rd0, %p0, 1, -1, 0, 1;", "bf16", "f16"),
        (f"{WGMMA}m64n8k16.f32.f16.f16 {FOUR}, {FOUR}, %rd0, %p0, 1, 1, #;", "0, 1", "1"),
        (f"{WGMMA}m64n8k32.f32.e4m3.# {FOUR}, %rd0, %rd0, 0, 1, 1;", "s8", "e5m2"),
        (f"{WGMMA}m64n8k32.s32.s8.u8 {FOUR}, %rd0, %rd0, 1#;", ", 1, 1", ""),
        (MMA, "f32.s8.u8.f32", "satfinite.s32.s8.u8.s32"),
        ("setmaxnreg.dec.sync.aligned.u32 #;", "44", "40"),
        ("mbarrier.arrive.shared::cluster.b64 #, [%r0];", "%rd1", "_"),
        ("mbarrier.try_wait.parity.shared::#.b64 %p0, [%r0], 1, 100;", "cluster", "cta"),
        ("mbarrier.try_wait.#.cluster.shared.b64 %p0, [%r0], %rd1;", "release", "acquire"),
        ("mbarrier.arrive.release#.shared.b64 _, [%r0], 2;", "", ".cta"),
        ("mbarrier.expect_tx.relaxed#.shared.b64 [%r0], 16;", "", ".cluster"),
        (f"{LOAD} [%r0], [%rd0, {{#}}], [%r1];", "%r2", "%r2, 0"),
        (f"{LOAD}# [%r0], [%rd0, {{0, 0}}], [%r1], %h0;", "", ".multicast::cluster"),
        ("cp.async.bulk.global.shared::cta# [%rd0], [%r0], 16;", "", ".bulk_group"),
        ("stmatrix.sync.aligned.m8n8.x#.trans.shared.b16 [%r0], {%r1, %r2};", "4", "2"),
        ("elect.sync #, -1;", "%r1", "_|%p0"),
        ("bar.arrive 1#;", "", ", 64"),
        ("bar.sync 1, #;", "48", "64"),
        ("barrier.cluster.wait.#.aligned;", "release", "acquire"),
        ("fence.mbarrier_init.release.#;", "cta", "cluster"),
        ("prefetch.#.tensormap [%rd0];", "shared", "param"),
    ],
)
@pytest.mark.sampled(one_in=2)
def test_hopper_instructions(verdicts, template, wrong, right):
    for choice, is_right in ((wrong, False), (right, True)):
        ptx = ptx_kernel(template.replace("#", choice), version="8.6", target="sm_90a", directives=".maxnreg 64")
        assert verdicts(ptx) == (is_right, is_right)


@pytest.mark.parametrize(
    ("body", "wrong", "right"),
    [
        ("", ("7.7", "sm_90"), ("7.8", "sm_90")),
        ("", ("8.6", "sm_100"), ("8.6", "sm_80")),
        ("max.NaN.f32 %r1, %r0, %r0;", ("7.0", "sm_75"), ("7.0", "sm_80")),
        ("cvt.rn.bf16.f32 %h0, %r0;", ("7.0", "sm_75"), ("7.0", "sm_80")),
        ("cvt.rn.bf16.f64 %h0, %rd0;", ("7.8", "sm_80"), ("7.8", "sm_90")),
        ("cvt.f32.bf16 %r1, %h0;", ("7.0", "sm_80"), ("7.1", "sm_80")),
        ("add.s16x2 %r1, %r0, %r0;", ("7.8", "sm_90"), ("8.0", "sm_90")),
        ("tanh.approx.f32 %r1, %r0;", ("6.5", "sm_75"), ("7.0", "sm_75")),
        ("redux.sync.add.s32 %r1, %r0, -1;", ("7.0", "sm_75"), ("7.0", "sm_80")),
        ("cp.async.wait_all;", ("7.0", "sm_75"), ("7.0", "sm_80")),
        ("atom.add.noftz.bf16 %h1, [%rd0], %h0;", ("7.8", "sm_80"), ("7.8", "sm_90")),
        ("fence.acq_rel.cluster;", ("7.8", "sm_80"), ("7.8", "sm_90")),
        ("ld.volatile.local.u32 %r1, [%rd0];", ("9.0", "sm_90"), ("9.1", "sm_90")),
        ("wgmma.fence.sync.aligned;", ("8.0", "sm_90"), ("8.0", "sm_90a")),
        ("mbarrier.try_wait.parity.b64 %p0, [%rd0], 0;", ("7.8", "sm_80"), ("7.8", "sm_90")),
        ("mbarrier.test_wait.parity.b64 %p0, [%rd0], 0;", ("7.0", "sm_80"), ("7.1", "sm_80")),
        ("mbarrier.arrive.b64 %rd1, [%rd0], 2;", ("7.8", "sm_80"), ("7.8", "sm_90")),
        ("mbarrier.arrive.release.cta.b64 %rd1, [%rd0];", ("7.8", "sm_80"), ("8.0", "sm_80")),
        ("fence.proxy.async;", ("8.0", "sm_80"), ("8.0", "sm_90")),
        (LOAD.replace("cluster", "cta") + " [%r0], [%rd0, {0, 0}], [%r1];", ("8.5", "sm_90"), ("8.6", "sm_90")),
        (MMA.replace("#", "f32.e4m3.e5m2.f32"), ("8.4", "sm_86"), ("8.4", "sm_89")),
        ("fence.acquire.gpu;", ("8.5", "sm_90"), ("8.6", "sm_90")),
    ],
)
def test_versions_and_targets(verdicts, body, wrong, right):
    assert verdicts(ptx_kernel(body, version=wrong[0], target=wrong[1])) == (False, False)
    assert verdicts(ptx_kernel(body, version=right[0], target=right[1])) == (True, True)


def test_a_quote_in_a_file_name_cannot_be_escaped(verdicts):
    assert verdicts(ptx_kernel("") + r' .file 1 "a \"b\" c"') == (False, False)
    assert verdicts(ptx_kernel("") + r' .file 1 "a \042b\042 c"') == (True, True)


def test_only_ascii_is_accepted():
    # ptxas 13.0 refuses this, though 13.5 does not.
    with pytest.raises(DriverError, match="non-ASCII"):
        load(ptx_kernel("// caf\u00e9"))


def test_the_log_names_the_line_and_the_instruction():
    with pytest.raises(DriverError, match=r"INVALID_PTX: .*line 8;.*'plus\.s32'"):
        load(ptx_kernel("plus.s32 %r1, %r0, 1;"))


def test_text_that_is_cut_short_is_refused():
    ptx = ptx_kernel("add.f32 %r1, %r0, 0f3F800000; /* a comment */")
    for length in range(ptx.index(".visible") + 1, len(ptx)):
        with pytest.raises(DriverError, match="INVALID_PTX"):
            load(ptx[:length])
