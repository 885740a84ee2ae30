"""Times stencilc against the memory roof and against its peers, and prints one table."""

import argparse
import datetime
import math
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import measure, results, stencilc, table
from bench.cases import RUNS, STARTS, STEPS
from bench.results import BACKENDS, Row

CASES = [*(case.name for case in STEPS), *(case.name for case in RUNS), "start", "scaling"]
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
    add("--cases", type=some_of(CASES), default=CASES, help=f"none, or some of {', '.join(CASES)}")
    add("--backends", type=some_of(BACKENDS), help="by default omp, and cuda and opencl if they have a GPU")
    add("--seconds", type=positive(float), default=1, help="for each contender in each round (default 1)")
    add("--rounds", type=positive(int), default=3, help="turns that each contender takes (default 3)")
    add("--threads", type=positive(int), default=measure.CORES, help="CPU threads (default: every core)")
    add(
        "--shrink",
        type=positive(int),
        default=1,
        metavar="N",
        help="divide the grids' sides by N, for a trial",
    )
    add("--no-peers", action="store_true", help="time stencilc alone")
    add("--patience", type=positive(float), default=600, help="seconds for a peer to compile (default 600)")
    add("--merge", type=Path, nargs="+", default=[], metavar="JSON", help="start from earlier results")
    add(
        "-o",
        type=Path,
        default=stencilc.STENCILC.parent / "bench",
        metavar="DIR",
        help="where the results go",
    )
    add("--docs", action="store_true", help="also rewrite the table, chart and data of the docs")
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
        return name in cases and (backend != "opencl" or cases != CASES or backend in targets)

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
            yield from measure.measure_scaling(case, settings)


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
        detail = table.thread_count(options.threads) if backend == "omp" else device["driver"]
        for row in measure_backend(backend, options.cases, settings):
            row.device, row.command = f"{device['name']} ({detail})", command
            row.date = datetime.date.today().isoformat()
            yield row


def save(rows: list[Row], stem: Path) -> None:
    from bench import chart  # matplotlib is slow to load, and not needed until now

    results.write_json(rows, stem.with_suffix(".json"))
    if chart.draw(rows, stem.with_suffix(".png")):
        say(f"wrote {stem}.png")


def main() -> int:
    parser = new_parser()
    options = parser.parse_args()
    rows = results.merged([row for path in options.merge for row in results.read_json(path)])
    options.o.mkdir(parents=True, exist_ok=True)
    for row in measure_all(options, command_of(parser, options)):
        say("  ".join(cell for cell in table.cells_of(row) if cell))
        for who, why in row.failures.items():
            say(f"{who} failed: {why}")
        rows = results.merged([*rows, row])
        results.write_json(rows, options.o / "results.json")  # an interrupted run keeps what it has
    print(table.markdown(rows), flush=True)
    results.write_csv(rows, options.o / "results.csv")
    save(rows, options.o / "results")
    if options.docs:
        table.rewrite_page(rows, stencilc.ROOT / "docs/reference/performance.md")
        save(rows, stencilc.ROOT / "docs/reference/performance")
    return any(row.failures for row in rows)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (stencilc.Failure, OSError) as failure:
        sys.exit(f"bench: {failure}")
