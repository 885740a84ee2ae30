"""Times standalone kernels against `stencilc bench --fuse 1`, and fails if one is more than 5 % slower.

Usage: time_standalone.py BACKEND[,BACKEND] [SPEC=GRID ...], where each SPEC is one in bench/.
"""

import math
import statistics
import sys
import tempfile
from pathlib import Path

from harness import ROOT, Sandbox, concurrently
from standalone import OWN_PADDING, Standalone

from bench.results import record, row_of

ON_GPU = ("heat2d=16384x16384", "heat3d=640x640x640", "wave3d=512x512x512", "lbm3d=256x256x256")
ON_GPU += ("heat2d=16001x16001", "heat3d=601x601x601", "wave3d=501x501x501", "lbm3d=251x251x251")
ON_CPU = ("heat2d=16384x8192", "heat3d=512x512x512", "wave3d=512x512x256", "lbm3d=256x128x128")
ON_CPU += ("heat3d=500x500x500", "wave3d=401x401x301", "lbm3d=200x150x140")  # rows that end within a line
FLAGS = {"omp": ("-O2", "-march=native"), "cuda": ("-arch=native",), "opencl": ("-O2",)}
LEAST_RATIO = 0.95
CPU_TURNS = 5


def build(folder, backend, case):
    name, grid = case.split("=")
    box = Sandbox(Path(folder, backend, case))
    program = Standalone(
        box, (ROOT / f"bench/{name}.stencil").read_text(), ("step",), backend, "--grid", grid
    )
    program.build(*FLAGS[backend], timed=True)
    return program


def measure(program, case):
    """They take turns, since a CPU's speed drifts, and the median of the turns' ratios counts."""
    grid = case.split("=")[1]
    options = ("--backend", program.backend, "--grid", grid, "--fuse", 1, "--seconds", 0.5, "--json")

    def rate(*layout):
        seconds = map(float, program.run(program.grid, *layout).stdout.split())
        return math.prod(program.grid) / statistics.median(seconds)

    benches, ratios, dense_ratios = [], [], []
    for _ in range(CPU_TURNS if program.backend == "omp" else 1):
        own = rate(OWN_PADDING, 0)
        report = program.box.stencilc("bench", program.path, *options).json
        benches.append(report["updates_per_s"])
        ratios.append(own / benches[-1])
        dense_ratios.append(rate(0, 1) / benches[-1])
    bench, ratio = statistics.median(benches), statistics.median(ratios)
    dense = statistics.median(dense_ratios)
    speeds = f"bench {bench / 1e9:.2f} G/s, standalone {ratio:.3f} of that if padded, {dense:.3f} if dense"
    print(f"{report['device']}, {program.backend}, {case}: {speeds}", flush=True)
    record([row_of("standalone", case.split("=")[0], report, {"padded": ratio, "dense": dense})])
    return ratio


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
