"""Ranks against threads on this machine's cores, and each rank's peak memory. A missed target fails."""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.results import Row, record, row_of
from bench.stencilc import ROOT, STENCILC, Report, grid_text

CASES = {"heat3d": (512, 512, 512), "lbm3d": (256, 256, 256)}
LEAST_RATIO = 0.9  # of two ranks to two threads
MEMORY_GRID, MOST_MEMORY_RATIO = (512, 512, 512), 1.25  # a rank's share, over 1 / ranks
# Runs a command on this rank's turn of so many cores, so that every layout has the same ones.
PINNER = (
    "import os, sys; count = int(sys.argv[1]); "
    "first = count * int(os.getenv('OMPI_COMM_WORLD_RANK') or os.environ['PMI_RANK']); "
    "os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[first : first + count]); "
    "os.execve(sys.argv[2], sys.argv[2:], os.environ | {'OMP_PROC_BIND': 'true'})"
)
# Runs a command, and adds its peak resident memory in KiB to a file.
WATCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[2:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], 'a'))"
)


class Runner:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.launcher = shlex.split(arguments.launcher)
        self.seconds, self.rounds, self.shrink = arguments.seconds, arguments.rounds, arguments.shrink

    def record(self, row: Row) -> None:
        if self.shrink == 1:
            record([row])

    def grid(self, cells: tuple[int, ...]) -> str:
        return grid_text(tuple(count // self.shrink for count in cells))

    def call(self, ranks: int, threads: int, *arguments: object, around: tuple[str, ...] = ()) -> Report:
        options = ("--backend", "omp", "--threads", threads, "--json", "--quiet")
        words = [str(word) for word in (*self.launcher, "-n", ranks, *around, STENCILC, *arguments, *options)]
        done = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL, check=False)
        if done.returncode != 0:
            sys.exit(f"{shlex.join(words)} ended with status {done.returncode}")
        return dict(json.loads(done.stdout))

    def rate(self, name: str, ranks: int, threads: int) -> Report:
        options = ("--grid", self.grid(CASES[name]), "--seconds", self.seconds)
        pinner = (sys.executable, "-S", "-c", PINNER, str(threads))
        return self.call(ranks, threads, "bench", f"bench/{name}.stencil", *options, around=pinner)

    def watched(self, ranks: int, grid: str) -> Report:
        """A few steps and a `write`, with the `peak_bytes` of the rank that took the most."""
        with tempfile.TemporaryDirectory() as name:
            spec, peaks = Path(name, "heat.stencil"), Path(name, "peaks")
            spec.write_text(
                (ROOT / "bench/heat3d.stencil").read_text() + 'run { repeat 4 { step() }; write "T.npy" T }'
            )
            watcher = (sys.executable, "-S", "-c", WATCHER, str(peaks))
            report = self.call(ranks, 1, "run", spec, "--grid", grid, "-o", name, around=watcher)
            return report | {"peak_bytes": 1024 * max(map(int, peaks.read_text().split()))}


def compare(runner: Runner, name: str, cores: int) -> bool:
    """One rank of all the cores, against ranks of one thread and, on many cores, of several."""
    counts = sorted({1, min(4, cores), cores})
    rounds = [
        {ranks: runner.rate(name, ranks, cores // ranks) for ranks in counts} for _ in range(runner.rounds)
    ]
    rates = {ranks: statistics.median(each[ranks]["updates_per_s"] for each in rounds) for ranks in counts}
    for ranks, report in rounds[0].items():
        print(
            f"{name} {grid_text(report['grid'])} on {report['device']}, "
            f"{ranks:2} ranks of {cores // ranks:2} threads: {rates[ranks] / 1e6:8.0f} M/s, "
            f"{report['fuse']:2} steps a pass, ratio {rates[ranks] / rates[1]:.2f}",
            flush=True,
        )
    figures = {f"{ranks} ranks": rates[ranks] / rates[1] for ranks in counts[1:]}
    runner.record(row_of("ranks", f"{name}, {cores} cores", rounds[0][1], figures))
    return cores != 2 or rates[2] >= LEAST_RATIO * rates[1]


def memory(runner: Runner) -> bool:
    """What a rank takes for next to no grid is MPI's and the program's, and does not count."""
    grid, peaks = runner.grid(MEMORY_GRID), {}
    idle = min(runner.watched(2, "16x16x16")["peak_bytes"] for _ in range(2))  # the first may run a compiler
    print(f"heat3d 16x16x16, 2 ranks: {idle / 1e6:.0f} MB at most on one")
    for ranks in (1, 2, 4, 8):
        report = runner.watched(ranks, grid)
        peaks[ranks] = report["peak_bytes"]
        print(f"heat3d {grid}, {ranks} ranks: {peaks[ranks] / 1e6:.0f} MB at most on one", flush=True)
    figures = {f"{ranks} rank{'s' * (ranks > 1)}": peak / 1e6 for ranks, peak in peaks.items()}
    runner.record(row_of("rank-memory", "heat3d", report, figures))
    return all((peak - idle) * ranks <= MOST_MEMORY_RATIO * peaks[1] for ranks, peak in peaks.items())


def main() -> int:
    cores = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--launcher",
        default="mpirun --oversubscribe --bind-to none" + " --allow-run-as-root" * (os.getuid() == 0),
    )
    parser.add_argument("--cores", type=int, nargs="*", default=sorted({2, cores} - {1}))
    parser.add_argument("--cases", nargs="*", choices=[*CASES, "memory"], default=[*CASES, "memory"])
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--rounds", type=int, default=3, help="the layouts take turns, and the median counts")
    parser.add_argument(
        "--shrink", type=int, choices=[1, 2, 4, 8], default=1, help="divides the sides; no target holds"
    )
    arguments = parser.parse_args()
    runner = Runner(arguments)
    missed = [
        f"{name} on {count} cores"
        for count in arguments.cores
        for name in CASES
        if name in arguments.cases and not compare(runner, name, count)
    ]
    if "memory" in arguments.cases and not memory(runner):
        missed.append("memory")
    if missed and arguments.shrink == 1:
        sys.exit(f"missed the target of {' and '.join(missed)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
