"""Times stencilc against the memory roof and against its peers, and prints the tables."""

import argparse
import datetime
import math
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import measure, page, results, stencilc, table, targets
from bench.cases import RUNS, STARTS, STEPS
from bench.results import BACKENDS, Row

CASES = [*(case.name for case in STEPS), *(case.name for case in RUNS), "start", "scaling"]
USUAL = [name for name in CASES if name not in [case.name for case in RUNS if case.is_long]]
# Options that change what is measured, and so belong in the record of the command.
RECORDED = ["cases", "backends", "seconds", "rounds", "threads", "shrink", "no_peers"]
START_TIME = time.monotonic()


def some_of(choices: list[str]) -> Callable[[str], list[str]]:
    def read(text: str) -> list[str]:
        names = [] if text == "none" else text.split(",")
        if unknown := [name for name in names if name not in choices]:
            raise argparse.ArgumentTypeError(f"`{unknown[0]}` is not one of {', '.join(choices)}")
        return names

    return read


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < kind(text) < math.inf:
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return kind(text)

    return number


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python3 -m bench", description=__doc__)
    add = parser.add_argument
    add("--cases", type=some_of(CASES), default=USUAL, help=f"none, or some of {', '.join(CASES)}")
    add("--backends", type=some_of(BACKENDS), help="by default omp, and cuda and opencl if they have a GPU")
    add("--seconds", type=positive(float), default=1, help="for each contender in each round (default 1)")
    add("--rounds", type=positive(int), default=3, help="turns that each contender takes (default 3)")
    add("--threads", type=positive(int), default=measure.CORES, help="CPU threads (default: every core)")
    add(
        "--shrink",
        type=positive(int),
        default=1,
        metavar="N",
        help="divide the grids' sides by N, for a trial whose rows are not kept",
    )
    add("--no-peers", action="store_true", help="time stencilc alone")
    add("--patience", type=positive(float), default=600, help="seconds for a peer to compile (default 600)")
    add("--merge", type=Path, nargs="+", default=[], metavar="JSON", help="add the rows of other results")
    add(
        "-o",
        type=Path,
        default=results.LATEST.parent,
        metavar="DIR",
        help="where the results go",
    )
    add("--docs", action="store_true", help="put all the results on the page docs/reference/performance.md")
    return parser


def command_of(parser: argparse.ArgumentParser, options: argparse.Namespace) -> str:
    words = []
    for name in RECORDED:
        if (value := getattr(options, name)) != parser.get_default(name):
            words.append("--" + name.replace("_", "-"))
            words += [] if value is True else [",".join(value) if isinstance(value, list) else str(value)]
    return f'make bench BENCH="{shlex.join(words)}"' if words else "make bench"


def say(text: str) -> None:
    print(f"[{time.monotonic() - START_TIME:4.0f} s] {text}", file=sys.stderr, flush=True)


def measure_backend(backend: str, cases: list[str], settings: measure.Settings) -> Iterator[Row]:
    # OpenCL runs the same kernels as CUDA, so unless cases are named it gets only those with a target.
    def is_wanted(name: str, targets: dict[str, float]) -> bool:
        return name in cases and (backend != "opencl" or cases != USUAL or backend in targets)

    steps = [case for case in STEPS if is_wanted(case.name, case.targets)]
    yield from measure.measure_steps(steps, backend, settings, say)
    for run in RUNS:
        if is_wanted(run.name, run.targets):
            yield measure.measure_run(run, backend, settings)
    for case in STEPS:
        if case.name in STARTS and is_wanted("start", {}):
            yield measure.measure_start(case, backend)
    for case in STEPS:
        if case.scales and backend == "omp" and "scaling" in cases:
            yield measure.measure_scaling(case, settings)


def measure_all(options: argparse.Namespace, command: str) -> Iterator[Row]:
    settings = measure.Settings(
        options.seconds,
        options.rounds,
        options.threads,
        options.shrink,
        not options.no_peers,
        options.patience,
    )
    devices = stencilc.usable_devices() if options.cases else {}
    if absent := [name for name in options.backends or [] if options.cases and name not in devices]:
        raise stencilc.Failure(f"{absent[0]} has no {'compiler' if absent[0] == 'omp' else 'GPU'} here")
    for backend in options.backends or BACKENDS:
        if backend not in devices:
            continue
        device = devices[backend]
        for row in measure_backend(backend, options.cases, settings):
            row.device = device["name"]
            row.details |= {"command": command, "date": datetime.date.today().isoformat()}
            if backend == "omp":
                row.threads = options.threads
            else:
                row.versions[backend] = f"({device['driver']})"
            yield row


def draw(rows: list[Row], path: Path) -> None:
    from bench import chart  # matplotlib is slow to load, and not needed until now

    if chart.draw(rows, path):
        say(f"wrote {path}")


def main() -> int:
    parser = new_parser()
    options = parser.parse_args()
    path = options.o / results.LATEST.name
    kept = results.record([row for other in options.merge for row in results.read(other)], path)
    measured = []
    for row in measure_all(options, command_of(parser, options)):
        measured.append(row)
        say("  ".join(table.cells_of(row).values()))
        for who, why in row.failures.items():
            say(f"{who} failed: {why}")
        if options.shrink == 1:
            kept = results.record([row], path)  # an interrupted run keeps what it has
    print(*table.tables(measured).values(), table.hardware(measured), sep="\n\n", flush=True)
    for row in measured if options.shrink == 1 else []:
        for miss in targets.misses_of(row):
            print(f"{row.case} on {row.backend} {miss}")
    results.write_csv(kept, path.with_suffix(".csv"))
    draw(kept, path.with_suffix(".png"))
    if options.docs:
        published = results.record([row for row in kept if row.figures], results.PUBLISHED)
        page.rewrite(published)
        draw(published, results.PUBLISHED.with_suffix(".png"))
    return any(row.failures for row in measured)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (stencilc.Failure, OSError) as failure:
        sys.exit(f"bench: {failure}")
