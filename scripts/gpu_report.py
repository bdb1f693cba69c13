"""Runs the `gpu` tests and the GPU benchmarks from a bare checkout, and writes a report.

It installs nothing. docs/testing.md lists what the host must have.
"""

import argparse
import datetime
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_PROBE = "import warpforth as wf; print(wf.compile('\\\\! kernel probe')(device='cuda').device_name)"
_LINES_IN_THE_REPORT = 60
_USUAL_TOOLKIT = Path("/usr/local/cuda")


def python(*arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs Python in the checkout, and captures both of its output streams together."""
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    # Without NVIDIA's wheels, libdevice is found only through CUDA_HOME.
    toolkit = {"CUDA_HOME": str(_USUAL_TOOLKIT)} if _USUAL_TOOLKIT.is_dir() else {}
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=ROOT,
        env=toolkit | dict(os.environ) | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "gpu-report", help="the folder for the report and logs")
    parser.add_argument("--small", action="store_true", help="use tiny problems, to check that the benchmarks work")
    options = parser.parse_args()
    probe = python("-c", _PROBE)
    device = probe.stdout.strip().rpartition("\n")[2]
    if probe.returncode:
        print(f"error: no kernel runs on a GPU here: {device.partition(': ')[2] or device}", file=sys.stderr)
        return 2
    size = ["--small"] if options.small else []
    steps = {
        "machine": ["-m", "warpforth", "doctor"],
        "tests": ["-m", "pytest", "-m", "gpu", "-q", "-rfEs", "--tb=short", "-p", "no:cacheprovider"],
        "benchmarks": ["-m", "benchmarks", "gpu", "launch", *size],
        "operations": ["-m", "benchmarks", "ops", "llm_gpu", *size],
    }
    options.out.mkdir(parents=True, exist_ok=True)
    report, lines = options.out / "report.md", [f"# WarpForth on {device}", "", str(datetime.date.today())]
    status = 0
    for name, arguments in steps.items():
        done = python(*arguments)
        verdict = "failed" if done.returncode else "ok"
        status |= done.returncode != 0
        (options.out / f"{name}.log").write_text(done.stdout, encoding="utf-8")
        tail = done.stdout.splitlines()[-_LINES_IN_THE_REPORT:]
        lines += ["", f"## {name.capitalize()}: {verdict}", "", *(f"    {line}" for line in tail)]
        # The report is written after each step, so that a run that is cut short still leaves one.
        report.write_text("\n".join(lines) + "\n", encoding="utf-8")
        print(f"{name}: {verdict}", flush=True)
    print(f"the report is in {report}")
    return status


if __name__ == "__main__":
    sys.exit(main())
