"""Times the whole solvers in bench/workloads by `stencilc run`, beside another build of stencilc.

Both get the default schedule, take turns, and have their kernels in the cache.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench import table
from bench.results import RATE, Row, record, row_of
from bench.stencilc import ROOT, Failure, Report, call, grid_text, usable_devices

FOLDER = ROOT / "bench/workloads"
GAIN = "× first release"
# The gain that CUDA must show on an H100 or H200.
CUDA_TARGETS = {
    "shot": 5.5, "elastic": 1.1, "tti": 1.8, "fdtd": 1.5, "euler": 4, "flood": 1.7, "spinodal": 1.25,
    "plume": 1.6, "wing": 1.9, "droplets": 1.3, "convection": 0.97, "pressure": 1.3,
}  # fmt: skip
# Other back ends must gain this in the geometric mean, and at least this on each.
MEAN_TARGET, LEAST_GAIN = 1.5, 0.95


@dataclass(frozen=True)
class Settings:
    against: Path
    rounds: int
    shrink: int


def options_for(spec: Path, backend: str, shrink: int) -> tuple[list[object], Report]:
    """The options of a run, and what `explain` says of its loop."""
    grid = tuple(count // shrink for count in call("explain", spec, "--backend", "ref")["grid"])
    options: list[object] = [spec, "--backend", backend, "--untuned", "--grid", grid_text(grid)]
    return options, next(loop for loop in call("explain", *options)["loops"] if loop["kind"] == "repeat")


def measure(name: str, backend: str, settings: Settings) -> Row:
    options, loop = options_for(FOLDER / f"{name}.stencil", backend, settings.shrink)
    with tempfile.TemporaryDirectory() as folder:
        turns = [
            (
                call("run", *options, "-o", folder),
                call("run", *options, "-o", folder, command=settings.against),
            )
            for _ in range(settings.rounds)
        ]
    ours, theirs = (
        statistics.median(report["updates_per_s"] for report in side) for side in zip(*turns, strict=True)
    )
    figures = {
        RATE: ours / 1e9,
        GAIN: ours / theirs,
        "GB/s of lasting fields": ours * loop["ideal_bytes_per_cell"] / 1e9,
    }
    return row_of("workloads", name, turns[0][0], figures)


def misses(rows: list[Row]) -> list[str]:
    """The rows are of one back end."""
    gains = {row.case: row.figures[GAIN] for row in rows}
    limits = CUDA_TARGETS if rows[0].backend == "cuda" else dict.fromkeys(gains, LEAST_GAIN)
    found = [
        f"{name} gains {gain:.2f}, against {limits[name]}"
        for name, gain in gains.items()
        if gain < limits[name]
    ]
    mean = statistics.geometric_mean(gains.values())
    if rows[0].backend != "cuda" and len(gains) == len(CUDA_TARGETS) and mean < MEAN_TARGET:
        found.append(f"the geometric mean gains {mean:.2f}, against {MEAN_TARGET}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m bench.workloads", description=__doc__)
    parser.add_argument("--against", type=Path, required=True, metavar="STENCILC", help="the first release")
    parser.add_argument("--cases", nargs="+", choices=CUDA_TARGETS, default=list(CUDA_TARGETS))
    parser.add_argument(
        "--backends", nargs="+", help="by default omp, and cuda and opencl if they have a GPU"
    )
    parser.add_argument("--rounds", type=int, default=3, help="turns that each takes (default 3)")
    parser.add_argument(
        "--shrink", type=int, choices=[1, 2, 4, 8], default=1, help="divides the grids' sides"
    )
    arguments = parser.parse_args()
    settings = Settings(arguments.against.resolve(), arguments.rounds, arguments.shrink)
    for backend in arguments.backends or usable_devices():
        rows = []
        for name in arguments.cases:
            rows.append(measure(name, backend, settings))
            print("  ".join(table.cells_of(rows[-1]).values()), flush=True)
            record(rows[-1:])
        for miss in misses(rows) if settings.shrink == 1 else []:
            print(f"missed on {backend}: {miss}")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(f"bench: {failure}")
