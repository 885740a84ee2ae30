"""Measured rows, and their files."""

import csv
import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

from bench.cases import RUNS, STARTS, STEPS

BACKENDS = ["cuda", "opencl", "omp"]


@dataclass
class Row:
    """One case on one device. All its figures come from the same run. What does not apply is None."""

    case: str
    title: str
    backend: str
    threads: int = 0  # only in the rows that show scaling
    grid: str = ""
    device: str = ""

    updates_per_s: float | None = None
    steps_per_pass: int | None = None
    roof_ratio: float | None = None
    one_step_updates_per_s: float | None = None
    one_step_roof_ratio: float | None = None
    copy_bytes_per_s: float | None = None
    schedule: str = ""
    peers: dict[str, float] = field(default_factory=dict)  # updates a second
    peer_versions: dict[str, str] = field(default_factory=dict)
    peer_variants: dict[str, str] = field(default_factory=dict)

    seconds: float | None = None  # a run without its start, or a start with its kernels in the cache
    whole_seconds: float | None = None  # the whole command
    cold_seconds: float | None = None

    target: float | None = None
    failures: dict[str, str] = field(default_factory=dict)  # by who failed
    command: str = ""
    date: str = ""

    @property
    def peer_ratio(self) -> float | None:
        return self.updates_per_s / max(self.peers.values()) if self.updates_per_s and self.peers else None


def place(row: Row) -> tuple[int, bool, int, int]:
    """By device, and then as in cases.py, with the rows for scaling last."""
    names = (
        [case.name for case in STEPS] + [case.name for case in RUNS] + [f"start-{name}" for name in STARTS]
    )
    return BACKENDS.index(row.backend), row.threads > 0, [*names, row.case].index(row.case), row.threads


def merged(rows: list[Row]) -> list[Row]:
    """A later row replaces an earlier one of the same case, back end and threads."""
    return sorted({(row.case, row.backend, row.threads): row for row in rows}.values(), key=place)


def read_json(path: Path) -> list[Row]:
    return [Row(**entry) for entry in json.loads(path.read_text())]


def write_json(rows: list[Row], path: Path) -> None:
    path.write_text("[\n" + ",\n".join(json.dumps(dataclasses.asdict(row)) for row in rows) + "\n]\n")


def write_csv(rows: list[Row], path: Path) -> None:
    plain = [column.name for column in dataclasses.fields(Row) if column.default_factory is not dict]
    peers = sorted({name for row in rows for name in row.peers})
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*plain, *(f"{name}_updates_per_s" for name in peers), "peer_ratio", "failed"])
        for row in rows:
            figures = [*(getattr(row, name) for name in plain), *map(row.peers.get, peers), row.peer_ratio]
            writer.writerow([*figures, " ".join(row.failures)])
