"""Times standalone kernels against `stencilc bench --fuse 1`, and fails if one is more than 5 % slower.

Usage: time_standalone.py BACKEND[,BACKEND] [SPEC=GRID ...], where each SPEC is one in bench/.
"""

import math
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Sandbox, concurrently
from standalone import Standalone

ON_GPU = ("heat2d=16384x16384", "heat3d=640x640x640", "wave3d=512x512x512", "lbm3d=256x256x256")
ON_CPU = ("heat2d=16384x8192", "heat3d=512x512x512", "wave3d=512x512x256", "lbm3d=256x192x192")
FLAGS = {"omp": ("-O2", "-march=native"), "cuda": ("-arch=native",), "opencl": ("-O2",)}
LEAST_RATIO = 0.95


def build(folder, backend, case):
    name, grid = case.split("=")
    box = Sandbox(Path(folder, backend, case))
    program = Standalone(
        box, (ROOT / f"bench/{name}.stencil").read_text(), ("step",), backend, "--grid", grid
    )
    program.build(*FLAGS[backend], timed=True)
    return program


def measure(program, case):
    grid = case.split("=")[1]
    options = ("--backend", program.backend, "--grid", grid, "--fuse", 1, "--seconds", 0.5, "--json")
    report = program.box.stencilc("bench", program.path, *options).json
    cells = [int(count) for count in grid.split("x")]

    def ratio(by_malloc):
        seconds = statistics.median(map(float, program.run(cells, 0, by_malloc).stdout.split()))
        return math.prod(cells) / seconds / report["updates_per_s"]

    aligned = ratio(0)
    plain = f", {ratio(1):.3f} on dense arrays from malloc" if program.backend == "omp" else ""
    print(
        f"{report['device']}, {program.backend}, {case}: bench {report['updates_per_s'] / 1e9:.2f} G/s, "
        f"standalone {aligned:.3f} of that{plain}",
        flush=True,
    )
    return aligned


def main(backends, *chosen):
    cases = [
        (backend, case)
        for backend in backends.split(",")
        for case in chosen or (ON_CPU if backend == "omp" else ON_GPU)
    ]
    with tempfile.TemporaryDirectory() as folder:
        programs = concurrently(lambda pair: build(folder, *pair), cases)
        return (
            min(measure(program, case) for program, (_, case) in zip(programs, cases, strict=True))
            < LEAST_RATIO
        )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
