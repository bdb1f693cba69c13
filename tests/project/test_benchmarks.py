import json

import numpy as np
import pytest

from benchmarks import gpu, main_loops, sass, strides, x86
from benchmarks.harness import Settings
from benchmarks.results import Figure, Table
from benchmarks.workloads import WORKLOADS, WrongResult
from warpforth.runtime import devices

each_workload = pytest.mark.parametrize("workload", WORKLOADS.values(), ids=WORKLOADS)


@each_workload
def test_a_workloads_forth_agrees_with_its_oracle(workload, device):
    kernel, problem = workload.kernel(), workload.problem("small")
    assert not kernel.diagnostics
    arguments = problem.fresh_arguments()
    assert list(arguments) == [param.name for param in kernel.params]
    with pytest.raises(WrongResult):
        problem.verify("doing nothing", arguments[problem.output])
    result = kernel.launch(arguments, device=device)
    problem.verify("the kernel", arguments[problem.output])
    assert (result.grid, result.block) == (problem.grid, problem.block)


@each_workload
def test_a_workloads_cuda_c_agrees_with_its_oracle(workload, cuda):
    row = gpu.measure_time(workload, devices.choose(cuda), Settings([], rounds=1, is_small=True))
    assert row["time"].value > 0


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("name", strides.NAMES)
def test_a_unit_last_stride_keeps_the_contiguous_hot_loops_in_sass(name):
    assert not list(Table("", list(strides.sass_rows(WORKLOADS[name]))).misses())


@pytest.mark.sweep
@pytest.mark.parametrize("name", main_loops.DESIGNS)
def test_the_librarys_main_loops_are_as_short_as_cuda_cs(name):
    assert not list(Table("", [main_loops.compare(name)]).misses())


def test_an_x86_loop_is_counted_by_its_shortest_way_round():
    lines = ["vaddps a", ".top:", "vmulps a", "jne .slow", ".back:", "vfmadd213ps a", "jb .top", "ret"]
    lines += [".slow:", "call f", "jmp .back"]
    assembly = "\n".join(line if line.endswith(":") else f"\t{line}" for line in lines)
    assert x86.hot_loops(assembly) == {(("fmadd", 1), ("mul", 1)): 4}


def test_a_hot_loop_is_the_innermost_with_the_most_copies_of_its_work():
    lines = [
        *("outer:", "MOV R0, RZ", "twice:", "LDG.E R1, [R2]", "@P1 LDG.E R3, [R2+4]", "FADD R0, R0, R1"),
        *("FADD R0, R0, R3", "@P0 BRA `(twice)", "once:", "LDG.E R1, [R2]", "FADD R0, R0, R1", "@!P0 BRA `(once)"),
        *("@P2 BRA `(outer)", "EXIT", "end:", "BRA `(end)", "NOP"),
    ]
    listing = sass.Listing.parse("\n".join(line if line.endswith(":") else f"  /*00a0*/  {line} ;" for line in lines))
    assert len(listing.opcodes) == 11
    assert listing.cost_of_an_iteration({"LDG": 1, "FADD": 1}) == 2.5
    assert listing.cost_of_an_iteration({"LDG": 2, "FADD": 1}) is None
    assert (listing.shortest_iteration("FADD", 1), listing.shortest_iteration("FADD", 3)) == (2.5, 10)


def test_a_table_shows_and_counts_its_misses(capsys):
    ratios = {"met": Figure(2, at_least=2), "slow": Figure(1.2, at_most=1.15), "broken": Figure(np.nan, at_least=1)}
    table = Table("Title", [{"kernel": name, "ratio": ratio} for name, ratio in ratios.items()])
    assert list(table.misses()) == [
        "slow, ratio: 1.20x, where the target is at most 1.15x",
        "broken, ratio: nanx, where the target is at least 1.00x",
    ]
    table.print()
    assert "| met | 2.00x (at least 2.00x) |\n| slow | 1.20x (MISSED: at most 1.15x) |" in capsys.readouterr().out
    assert [row["ratio"]["is_met"] for row in json.loads(json.dumps(table.to_json()))["rows"]] == [True, False, False]
