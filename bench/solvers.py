"""Times Poisson solves, a reduction and a step of the wave tank.

A missed target fails on a GPU. That of `sizes` is a ratio, and fails on any device.
"""

import argparse
import functools
import json
import math
import subprocess
import sys
import tempfile

from bench.results import record, row_of
from bench.stencilc import Report

POISSON_SIDE, POISSON_LIMIT_S = 512, 0.3
DOT_SIDE, DOT_LEAST_RATIO = 512, 0.85
TANK_COPIES, TANK_STEPS = (128, 144), 3  # of 32 x 16 x 8 cells
SIZES_MOST_RATIO = 2
# Just above and below powers of two, primes, round numbers, and thin grids.
SIZES = [
    (128, 75), (251, 251), (513, 513), (1024, 1000), (1023, 1023), (1531, 769), (2049, 2049), (4093, 4093),
    (4099, 61), (63, 63, 63), (100, 100, 100), (127, 131, 61), (255, 255, 255), (257, 257, 257),
    (509, 251, 37),
]  # fmt: skip


class Runner:
    def __init__(self, stencilc: str, options: list[str], shrink: int) -> None:
        self.stencilc, self.options, self.shrink = stencilc, options, shrink
        self.on_gpu = False

    def call(self, command: str, spec: str, *options: str) -> Report:
        words = [self.stencilc, command, spec, *options, *self.options, "--json", "--quiet"]
        done = subprocess.run(words, stdout=subprocess.PIPE, check=False)
        if done.returncode != 0:
            sys.exit(f"{' '.join(words)} ended with status {done.returncode}")
        report = dict(json.loads(done.stdout))
        self.on_gpu = report["backend"] in ("cuda", "opencl")
        return report

    def record(self, table: str, case: str, report: Report, figures: dict[str, float]) -> None:
        if self.shrink == 1:
            record([row_of(table, case, report, figures)])

    def cube(self, side: int) -> str:
        return "--grid=" + "x".join([str(side // self.shrink)] * 3)


def heading(report: Report) -> str:
    return f"{'x'.join(map(str, report['grid']))} on {report['backend']} ({report['device']})"


def poisson(runner: Runner) -> bool:
    grid = runner.cube(POISSON_SIDE)
    checked = runner.call("run", "bench/poisson3d.stencil", grid)
    seconds = runner.call("bench", "bench/poisson3d.stencil", grid, "--seconds=1")["seconds_per_step"]
    print(
        f"Poisson in f64, {heading(checked)}: {seconds:.3f} s a solve, against {POISSON_LIMIT_S} s; "
        f"the first, with allocation and checks, {checked['seconds']:.3f} s; {checked['printed'][0]}"
    )
    runner.record("solvers", "Poisson solve", checked, {"seconds": seconds})
    return bool(seconds <= POISSON_LIMIT_S)


def sizes(runner: Runner) -> bool:
    """The time per cell of a default solve, against that with each count the nearest power of two."""

    @functools.cache
    def solve(grid: tuple[int, ...]) -> tuple[float, str]:
        options = f"--set=D={len(grid)}", "--grid=" + "x".join(map(str, grid))
        checked = runner.call("run", "bench/poisson.stencil", *options)
        report = runner.call("bench", "bench/poisson.stencil", *options, "--seconds=0.3")
        return report["seconds_per_step"] / math.prod(
            grid
        ), f"{heading(checked)}, {checked['printed'][0]} cycles"

    worst = 0.0
    for size in SIZES:
        grid = tuple(max(count // runner.shrink, 4) for count in size)
        nearest = tuple(1 << round(math.log2(count)) for count in grid)
        (seconds, text), (plain, _) = solve(grid), solve(nearest)
        worst = max(worst, seconds / plain)
        print(
            f"Poisson, {text}: {seconds * 1e9:.3g} ns a cell, {seconds / plain:.2f} times that of "
            f"{'x'.join(map(str, nearest))}, against {SIZES_MOST_RATIO}",
            flush=True,
        )
    return worst <= SIZES_MOST_RATIO


def dot(runner: Runner) -> bool:
    ratios = []
    for precision in "f64", "f32":
        options = runner.cube(DOT_SIDE), f"--precision={precision}"
        runner.call("run", "bench/dot.stencil", *options)
        report = runner.call("bench", "bench/dot.stencil", *options, "--seconds=0.3")
        waiting = runner.call("bench", "bench/dot.stencil", *options, "--seconds=0.3", "--set=waits=true")
        ratios.append(report["roof_ratio"])
        print(
            f"total(a * b) in {precision}, {heading(report)}: {report['seconds_per_step'] * 1e3:.3f} ms, "
            f"{ratios[-1]:.2f} of a copy at {report['copy_bytes_per_s'] / 1e9:.0f} GB/s, "
            f"against {DOT_LEAST_RATIO}; {waiting['roof_ratio']:.2f} if the host waits for each"
        )
        figures = {"× roof": ratios[-1], "with the host waiting": waiting["roof_ratio"]}
        runner.record("reductions", f"`total(a * b)` in {precision}", report, figures)
    return bool(min(ratios) >= DOT_LEAST_RATIO)


def tank(runner: Runner) -> bool:
    """The steps are timed as the difference between a longer run and a run of one step."""
    copies = [max(count // runner.shrink, 1) for count in TANK_COPIES]
    with tempfile.TemporaryDirectory() as folder:
        options = "specs/wave_tank.stencil", f"--set=copies={copies}", "-o", folder
        short, report = (
            runner.call("run", *options, f"--set=steps={steps}") for steps in (1, 1 + TANK_STEPS)
        )
    seconds = (report["seconds"] - short["seconds"]) / TANK_STEPS
    unknowns = report["grid"][0] * report["grid"][1] * report["grid"][2]
    print(
        f"wave tank, {heading(report)}: {seconds:.3f} s a step of RK4 "
        f"for {unknowns / 1e6:.1f} million unknowns; {report['memory_bytes'] / 1e9:.2f} GB, "
        f"{report['memory_bytes'] / unknowns:.1f} bytes an unknown; {'; '.join(report['printed'])}"
    )
    figures = {"seconds": seconds, "GB": report["memory_bytes"] / 1e9}
    runner.record("solvers", "step of the wave tank", report, figures)
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to stencilc.")
    parser.add_argument("--stencilc", default="build/stencilc")
    parser.add_argument(
        "--shrink", type=int, choices=[1, 2, 4, 8, 16, 32], default=1, help="divides the sides"
    )
    cases = {case.__name__: case for case in (poisson, sizes, dot, tank)}
    parser.add_argument("--only", choices=cases, action="append", help="runs just this case")
    arguments, options = parser.parse_known_args()
    runner = Runner(arguments.stencilc, options, arguments.shrink)
    missed = [name for name in arguments.only or cases if not cases[name](runner)]
    missed = [name for name in missed if runner.on_gpu or name == "sizes"]
    if missed and runner.shrink == 1:
        sys.exit(f"missed the target of {' and '.join(missed)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
