"""Measured rows, and the one kind of file into which every benchmark merges them."""

import csv
import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

from bench.stencilc import ROOT, STENCILC, Failure, Report, grid_text

BACKENDS = ["cuda", "opencl", "omp"]
LATEST = STENCILC.parent / "bench/results.json"
PUBLISHED = ROOT / "docs/reference/performance.json"

# The figures of the table `steps` that other modules read.
RATE, DEPTH, ROOF, ONE_STEP_ROOF = "G updates/s", "steps a pass", "× roof", "one step, × roof"


@dataclass
class Row:
    """One case on one device, in one table of the page. All its figures come from the same run."""

    table: str
    case: str
    backend: str
    grid: str = ""
    device: str = ""
    threads: int = 0  # 0 on a GPU
    figures: dict[str, float] = field(default_factory=dict)  # by the heading of their column
    peers: dict[str, float] = field(default_factory=dict)  # G updates/s
    versions: dict[str, str] = field(default_factory=dict)  # of drivers and peers
    details: dict[str, str | float] = field(default_factory=dict)  # what the page leaves out
    failures: dict[str, str] = field(default_factory=dict)  # by who failed

    @property
    def peer_ratio(self) -> float | None:
        has_both = self.peers and RATE in self.figures
        return self.figures[RATE] / max(self.peers.values()) if has_both else None


def row_of(table: str, case: str, report: Report, figures: dict[str, float]) -> Row:
    """A row for the grid and device of a report of `stencilc run` or `stencilc bench`."""
    threads = report["threads"] if report["backend"] == "omp" else 0
    return Row(table, case, report["backend"], grid_text(report["grid"]), report["device"], threads, figures)


def merged(rows: list[Row]) -> list[Row]:
    """A later row takes the place of an earlier one, even from another device, so no case has two figures."""
    latest = {(row.table, row.case, row.backend, row.grid): row for row in rows}
    return sorted(latest.values(), key=lambda row: (row.table, [*BACKENDS, "ref"].index(row.backend)))


def read(path: Path) -> list[Row]:
    try:
        return [Row(**entry) for entry in json.loads(path.read_text(encoding="utf-8"))]
    except (TypeError, ValueError) as error:
        raise Failure(f"{path} is not a file of results: {error}") from error


def record(rows: list[Row], path: Path = LATEST) -> list[Row]:
    """Merges rows into a file, and gives all that it then holds."""
    rows = merged([*(read(path) if path.exists() else []), *rows])
    lines = (json.dumps(dataclasses.asdict(row), ensure_ascii=False) for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")
    return rows


def write_csv(rows: list[Row], path: Path) -> None:
    """A line for each figure."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["table", "case", "backend", "grid", "device", "threads", "figure", "value"])
        for row in rows:
            start = [row.table, row.case, row.backend, row.grid, row.device, row.threads]
            writer.writerows([*start, *figure] for figure in (row.figures | row.peers).items())
