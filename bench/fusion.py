"""Holds the default schedule to within 5 % of one step a pass, on grids of many sizes and shapes."""

import argparse
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from bench.cases import STEPS, Grid, Step
from bench.measure import CORES
from bench.results import record, row_of
from bench.stencilc import Report, call, grid_text

GRIDS: dict[int, list[Grid]] = {
    2: [(200, 100), (1000, 1000), (130, 20000), (20000, 130), (3001, 2999)],
    3: [(40, 40, 40), (101, 99, 97), (400, 400, 24), (24, 300, 600), (250, 190, 170)],
}
CASES = ["heat2d", "heat2d-8", "heat3d", "wave3d", "d2q9", "d3q19", "cumulant"]
LEAST_GAIN = 0.95


def timed(case: Step, grid: Grid, options: list[str], seconds: float) -> Report:
    """Its variants are the default schedule, and one step a pass."""
    both = ("--grid", grid_text(grid), "--fuse", "auto,1", "--untuned", "--seconds", seconds, *options)
    return call("bench", case.problem.spec, *case.problem.options, *both)


def gain(case: Step, grid: Grid, options: list[str], seconds: float) -> float:
    """A loss is timed twice more, since a busy machine can fake one."""
    gains: list[float] = []
    while not gains or (gains[0] < 1 and len(gains) < 3):
        default, single = timed(case, grid, options, seconds)["variants"]
        gains.append(default["updates_per_s"] / single["updates_per_s"])
    return statistics.median(gains)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to stencilc.")
    parser.add_argument("--cases", nargs="+", default=CASES, choices=[case.name for case in STEPS])
    parser.add_argument("--seconds", type=float, default=0.3)
    arguments, options = parser.parse_known_args()
    trials = [
        (case, grid) for case in STEPS if case.name in arguments.cases for grid in GRIDS[case.problem.dims]
    ]
    with ThreadPoolExecutor(CORES) as pool:  # compiles side by side
        reports = list(pool.map(lambda trial: timed(trial[0], trial[1], options, 0.001), trials))
    gains = []
    for (case, grid), report in zip(trials, reports, strict=True):
        depth = report["variants"][0]["fuse"]
        title = f"{case.title:18} {grid_text(grid):12}"
        if depth == 1:
            print(f"{title} is not fused", flush=True)
            continue
        ratio = gain(case, grid, options, arguments.seconds)
        gains.append(ratio)
        print(
            f"{title} {depth:2} steps a pass {ratio:6.2f}{'  MISSED' if ratio < LEAST_GAIN else ''}",
            flush=True,
        )
    if gains and arguments.cases == CASES:
        figures = {"least gain": min(gains), "greatest gain": max(gains)}
        record([row_of("fusion", "small, thin and odd grids", reports[0] | {"grid": ()}, figures)])
    return int(any(ratio < LEAST_GAIN for ratio in gains))


if __name__ == "__main__":
    sys.exit(main())
