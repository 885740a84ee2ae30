"""The note that suggests --flush-subnormals, on processors whose names are made up."""

import os
import re
import subprocess
from pathlib import Path

from harness import ROOT, STENCILC, execute

ENDLESS = """
    precision f32
    param start = 1e-30
    grid 64, 64
    field u = start, v
    run { repeat 1e12 { v = u * 1e-10 } }
"""


def is_noted(box, maker, *options):
    command = [STENCILC, "run", "test.stencil", "--backend", "omp", "--threads", "1", "--fuse", "1", *options]
    environment = {**os.environ, "LD_PRELOAD": str(box / "mock_cpu.so"), "MOCK_CPUINFO": maker}
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0"
    with subprocess.Popen(
        command, cwd=box.path, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            notes = ""
            while notes.count("updates/s") < 3 and (line := process.stderr.readline()):
                notes += line
        finally:
            process.kill()
    assert maker in notes and "updates/s" in notes
    return "--flush-subnormals drops them" in notes


def test_flushing_is_suggested_only_where_it_would_help(box):
    # Not `cc`, which may add sanitizers: the mock is loaded into the compiler too, which lacks their runtime.
    execute(
        "clang",
        "-shared",
        "-fPIC",
        "-D_GNU_SOURCE",
        ROOT / "tests/mock_cpu.c",
        "-o",
        box / "mock_cpu.so",
    )
    box.spec(ENDLESS)
    real = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    for maker in ("Intel", "Other"):
        box.write(maker, f"model name : {maker}\n" + re.sub(r"(?m)^model name.*\n", "", real))
    cases = [("Intel",), ("Other",), ("Intel", "--flush-subnormals"), ("Intel", "--set", "start=1")]
    assert [is_noted(box, *case) for case in cases] == [True, False, False, False]
