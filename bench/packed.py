"""Times packed lattices by `stencilc bench`, beside the first release with the populations."""

import argparse
import math
import re
import statistics
import sys
import tempfile
from collections import defaultdict
from operator import itemgetter
from pathlib import Path

from bench import table
from bench.__main__ import positive
from bench.results import RATE, Row, record, row_of
from bench.stencilc import ROOT, Failure, Report, call
from bench.workloads import GAIN

CUMULANT = "L=D3Q27 collide=cumulant packing=gaussian_moments"
# The spec, its settings, and the billions of updates a second that CUDA must show on an H100.
CASES = {
    "D3Q19": ("bench/packed.stencil", "", 42.3),
    "D3Q19, f16": ("bench/packed.stencil", "storage=f16", 42.2),
    "D3Q27": ("bench/packed.stencil", "L=D3Q27", 41.6),
    "D3Q27, f16": ("bench/packed.stencil", "L=D3Q27 storage=f16", 45.1),
    "D3Q27 cumulant": ("bench/packed.stencil", CUMULANT, 34.2),
    "moments by hand": ("bench/moments.stencil", "", 33.1),
    "cad_drag": ("specs/cad_drag.stencil", "D=56", 21.6),
}
TUNNEL = "tunnel, f16, one copy"
OVER_BGK = "× plain BGK"  # which must reach 1 on a CPU too


def figures_of(report: Report) -> dict[str, float]:
    return {RATE: report["updates_per_s"] / 1e9, "steps a pass": report["fuse"]}


def without_packing(spec: Path, folder: Path) -> Path:
    """A copy that the first release takes."""
    text = re.sub(r" as \w+\(L\)|, packing = \w+", "", spec.read_text(encoding="utf-8"))
    copy = folder / spec.name
    copy.write_text(text.replace('"data/', f'"{spec.parent}/data/'), encoding="utf-8")
    return copy


def measure(name: str, against: Path, rounds: int, options: list[str]) -> Row:
    """The rivals take turns, since a shared CPU's speed drifts."""
    spec, settings, _ = CASES[name]
    options = [*options, "--untuned", "--seconds", "0.3", *(f"--set={word}" for word in settings.split())]
    unpacked = [word for word in options if "packing=" not in word]
    ours, rivals = [], defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        plain = without_packing(ROOT / spec, Path(folder))
        for _ in range(rounds):
            ours.append(call("bench", spec, *options))
            if name == "D3Q19":
                rivals[OVER_BGK].append(call("bench", "bench/lbm3d.stencil", *options))
            rivals[GAIN].append(call("bench", plain, *unpacked, command=against))
    figures = figures_of(sorted(ours, key=itemgetter("updates_per_s"))[rounds // 2])
    for heading, theirs in rivals.items():
        figures[heading] = statistics.median(
            our["updates_per_s"] / their["updates_per_s"] for our, their in zip(ours, theirs, strict=True)
        )
    return row_of("packed", name, ours[0], figures)


def measure_tunnel(options: list[str]) -> Row:
    report = call("run", "bench/tunnel.stencil", "--copies", 1, *options)
    held = report["memory_bytes"] / math.prod(report["grid"])
    return row_of("packed", TUNNEL, report, figures_of(report) | {"bytes a cell": held})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to stencilc.")
    parser.add_argument("--against", type=Path, required=True, metavar="STENCILC", help="the first release")
    parser.add_argument("--cases", nargs="+", choices=[*CASES, TUNNEL], default=[*CASES, TUNNEL])
    parser.add_argument("--rounds", type=positive(int), default=3, help="turns that each takes (default 3)")
    arguments, options = parser.parse_known_args()
    for name in arguments.cases:
        if name == TUNNEL:
            row = measure_tunnel(options)
        else:
            row = measure(name, arguments.against.resolve(), arguments.rounds, options)
        record([row])
        print("  ".join(table.cells_of(row).values()), flush=True)
        if row.backend == "cuda" and name in CASES and row.figures[RATE] < CASES[name][2]:
            print(f"missed: {name} must reach {CASES[name][2]}")
        if row.figures.get(OVER_BGK, 1) < 1:
            print(f"missed: {name} must be as fast as plain BGK")
    return 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"bench: {failure}")
