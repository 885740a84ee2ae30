"""Rows as Markdown tables."""

import re
import statistics

from bench.results import Row

PEER_NAMES = {"devito": "Devito", "jax": "JAX"}


def figure(value: float) -> str:
    """To about three digits, and to no more than the value has."""
    text = f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2 if value >= 0.09995 else 3}f}"
    return f"{value:g}" if float(text) == value else text


def thread_count(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def short_name(device: str) -> str:
    return re.sub(r"\(R\)|^(NVIDIA|AMD|Intel\(R\)) | Processor", "", device)


def place_of(row: Row) -> str:
    return f"{short_name(row.device)} {f'×{row.threads}' if row.threads else row.backend}"


def grid_name(grid: str) -> str:
    counts = grid.split("x")
    if len(counts) == 1:
        return grid and f"{grid} cells"
    return counts[0] + "²³"[len(counts) - 2] if len(set(counts)) == 1 else "×".join(counts)


def cells_of(row: Row) -> dict[str, str]:
    """By heading."""
    cells = {"case": ", ".join(filter(None, [row.case, grid_name(row.grid)])), "on": place_of(row)}
    cells |= {heading: figure(value) for heading, value in row.figures.items()}
    if row.peer_ratio:
        rates = (f"{PEER_NAMES.get(name, name)} {figure(rate)}" for name, rate in row.peers.items())
        cells |= {"peers, G updates/s": ", ".join(rates), "× best peer": figure(row.peer_ratio)}
    return cells


def markdown(body: list[dict[str, str]]) -> str:
    """Each line of the body has its cells by heading, and may lack some."""
    headings = list(dict.fromkeys(heading for cells in body for heading in cells))
    lines = [
        headings,
        ["---"] * len(headings),
        *([cells.get(name, "") for name in headings] for cells in body),
    ]
    return "\n".join("|" + "".join(f" {cell} |" if cell else " |" for cell in line) for line in lines)


def tables(rows: list[Row]) -> dict[str, str]:
    """By name. A row that failed has no figure, and no line."""
    bodies: dict[str, list[dict[str, str]]] = {}
    for row in rows:
        if row.figures:
            bodies.setdefault(row.table, []).append(cells_of(row))
    return {name: markdown(body) for name, body in bodies.items()}


def hardware(rows: list[Row]) -> str:
    """A line for each device, with its copy bandwidth and the versions of what ran on it."""
    lines = []
    for device in dict.fromkeys(row.device for row in rows):
        some = [row for row in rows if row.device == device]
        versions = (
            f"{PEER_NAMES.get(name, name)} {text}" for row in some for name, text in row.versions.items()
        )
        facts = [device, *dict.fromkeys(versions)]
        if copies := [
            float(row.details["copy_bytes_per_s"]) for row in some if "copy_bytes_per_s" in row.details
        ]:
            facts.insert(1, f"copy {figure(statistics.median(copies) / 1e9)} GB/s")
        lines.append(f"- {'; '.join(facts)}")
    return "\n".join(sorted(lines))
