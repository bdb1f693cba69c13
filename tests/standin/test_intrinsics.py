"""NVVM's intrinsics and libdevice as LLVM spells them, which is not always as NVRTC does."""

import math
from pathlib import Path

import llvmlite.binding as llvm
import numpy as np
import pytest
from cuda.pathfinder import find_bitcode_lib

from tests.standin.harness import run
from tests.standin.test_llvm import to_ptx

pytestmark = [pytest.mark.standin, pytest.mark.usefixtures("context")]


def test_libdevice_in_f32():
    cases = {name: getattr(np, name) for name in ("exp", "log", "exp2", "log2", "sin", "cos", "tanh", "sqrt")}
    cases |= {f"fast_{name}": cases[name] for name in ("exp", "log", "log2", "sin", "cos")}
    cases |= {"erf": np.vectorize(math.erf), "rsqrt": lambda x: x**-0.5, "pow": lambda x: x**x}
    cases["fast_pow"] = cases["pow"]
    declarations = calls = ""
    for row, name in enumerate(cases):
        arguments = "float %x, float %y" if name.endswith("pow") else "float %x"
        declarations += f"declare float @__nv_{name}f({arguments})\n"
        calls += f"""%{name} = call float @__nv_{name}f({arguments})
            %{name}.at = getelementptr [64 x float], ptr %out, i32 {row}, i32 %i
            store float %{name}, ptr %{name}.at\n"""
    module = llvm.parse_assembly(f"""target triple = "nvptx64-nvidia-cuda"
    {declarations}
    define ptx_kernel void @k(ptr %out, ptr %xs) {{
        %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %at = getelementptr float, ptr %xs, i32 %i
        %x = load float, ptr %at
        %y = load float, ptr %at
        {calls}
        ret void
    }}""")
    module.link_in(llvm.parse_bitcode(Path(find_bitcode_lib("device")).read_bytes()))
    for function in module.functions:
        if function.name != "k" and not function.is_declaration:
            function.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    llvm.initialize_all_targets()
    machine = llvm.Target.from_triple(module.triple).create_target_machine()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    x = np.linspace(0.1, 3, 64, dtype=np.float32)
    out = np.zeros((len(cases), 64), np.float32)
    run(to_ptx(str(module)), out, x, block=(64,))
    for actual, (name, function) in zip(out, cases.items(), strict=True):
        np.testing.assert_allclose(actual, function(x.astype(np.float64)), rtol=1e-6, atol=1e-7, err_msg=name)


def test_row_sums_of_a_product_through_copies_tiles_and_shuffles():
    pairs = ", ".join(f"<2 x half> %h{i}" for i in (0, 1, 2, 3, 0, 2))
    unpack = "".join(
        f"%w{i} = extractvalue {{i32, i32, i32, i32}} %words, {i}\n%h{i} = bitcast i32 %w{i} to <2 x half>\n"
        for i in range(4)
    )
    ir = f"""@tile = external addrspace(3) global [0 x i8], align 16
    define ptx_kernel void @k(ptr %out, ptr addrspace(1) %a) {{
        %lane = call i32 @llvm.nvvm.read.ptx.sreg.laneid()
        %to = getelementptr i128, ptr addrspace(3) @tile, i32 %lane
        %from = getelementptr i128, ptr addrspace(1) %a, i32 %lane
        call void @llvm.nvvm.cp.async.cg.shared.global.16.s(ptr addrspace(3) %to, ptr addrspace(1) %from, i32 16)
        call void @llvm.nvvm.cp.async.commit.group()
        call void @llvm.nvvm.cp.async.wait.group(i32 0)
        call void @llvm.nvvm.bar.warp.sync(i32 -1)
        %row = urem i32 %lane, 16
        %side = udiv i32 %lane, 16
        %mine = getelementptr [2 x i128], ptr addrspace(3) @tile, i32 %row, i32 %side
        %words = call {{i32, i32, i32, i32}} @llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3(ptr addrspace(3) %mine)
        {unpack}
        %d = call {{float, float, float, float}} @llvm.nvvm.mma.m16n8k16.row.col.f32.f32(
            {pairs}, float 0.0, float 0.0, float 0.0, float 0.0)
        %d0 = extractvalue {{float, float, float, float}} %d, 0
        %d1 = extractvalue {{float, float, float, float}} %d, 1
        %own = fadd float %d0, %d1
        %other = call float @llvm.nvvm.shfl.sync.bfly.f32(i32 -1, float %own, i32 1, i32 31)
        %group = udiv i32 %lane, 4
        %at = getelementptr float, ptr %out, i32 %group
        atomicrmw fadd ptr %at, float %other monotonic
        ret void
    }}"""
    a = np.random.default_rng(0).integers(-9, 9, (16, 16)).astype(np.float16)
    out = np.zeros(8, np.float32)
    run(to_ptx(ir), out, a, block=(32,), shared=a.nbytes)
    top = a[:8].astype(np.float32)
    np.testing.assert_array_equal(out, (top @ top.T).sum(axis=1))
