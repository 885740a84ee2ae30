"""The rows as a Markdown table that also reads well on a terminal."""

import statistics
from pathlib import Path

from bench.results import Row
from bench.stencilc import Failure

BEGIN, END = "<!-- The table that `make bench` writes -->", "<!-- End of the table -->"
HEADINGS = ["case", "on", "grid", "result", "steps a pass", "× roof", "one step, × roof", "peers"]
HEADINGS += ["× best peer", "target"]
PEER_NAMES = {"devito": "Devito", "jax": "JAX"}


def figure(value: float | None) -> str:
    """To three digits."""
    if value is None:
        return ""
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2 if value >= 0.09995 else 3}f}"


def thread_count(threads: int) -> str:
    return "1 thread" if threads == 1 else f"{threads} threads"


def result_text(row: Row) -> str:
    if row.updates_per_s:
        return f"{figure(row.updates_per_s / 1e9)} G/s"
    if row.cold_seconds and row.whole_seconds:
        return f"{figure(row.cold_seconds)} s cold, {figure(row.whole_seconds)} s warm"
    return f"{figure(row.seconds)} s, {figure(row.whole_seconds)} s in all" if row.seconds else "failed"


def peers_text(row: Row) -> str:
    rates = {name: figure(rate / 1e9) for name, rate in row.peers.items()}
    rates |= {name: "failed" for name in row.failures if name != "stencilc"}
    return ", ".join(f"{PEER_NAMES.get(name, name)} {rate}" for name, rate in rates.items())


def target_text(row: Row) -> str:
    if row.target is None:
        return ""
    if row.seconds:
        return f"{row.target:g} s" + ("" if row.seconds < row.target else ", missed")
    reached, unit = (row.peer_ratio, "peer") if row.backend == "omp" else (row.roof_ratio, "roof")
    if reached is None:
        return ""
    return f"{row.target:g} × {unit}" + ("" if reached >= row.target else ", missed")


def loss_text(row: Row) -> str:
    """The default schedule may lose 5 % at most to one step a pass."""
    if not row.updates_per_s or not row.one_step_updates_per_s or row.steps_per_pass == 1:
        return ""
    loss = 1 - row.updates_per_s / row.one_step_updates_per_s
    return f"{loss:.0%} behind one step" if loss > 0.05 else ""


def cells_of(row: Row) -> list[str]:
    counts = row.grid.split("x")
    is_even = len(counts) > 1 and len(set(counts)) == 1
    return [
        row.title,
        f"omp, {thread_count(row.threads)}" if row.threads else row.backend,
        counts[0] + "²³"[len(counts) - 2] if is_even else row.grid,
        result_text(row),
        str(row.steps_per_pass or ""),
        figure(row.roof_ratio),
        figure(row.one_step_roof_ratio),
        peers_text(row),
        figure(row.peer_ratio),
        "; ".join(filter(None, [target_text(row), loss_text(row)])),
    ]


def setting_lines(rows: list[Row]) -> list[str]:
    """A line for each device and run."""
    runs: dict[tuple[str, str, str, str], list[Row]] = {}
    for row in rows:
        runs.setdefault((row.backend, row.device, row.date, row.command), []).append(row)
    lines = []
    for (backend, device, date, command), some in runs.items():
        facts = [device]
        if copies := [row.copy_bytes_per_s for row in some if row.copy_bytes_per_s and not row.threads]:
            facts.append(f"copy {figure(statistics.median(copies) / 1e9)} GB/s")
        versions = {name: version for row in some for name, version in row.peer_versions.items()}
        facts += [f"{PEER_NAMES.get(name, name)} {version}" for name, version in versions.items()]
        lines.append(f"- {backend}: {'; '.join(facts)}. `{command}`, {date}.")
    return lines


def markdown(rows: list[Row]) -> str:
    body = [cells_of(row) for row in rows]
    widths = [max(map(len, column)) for column in zip(HEADINGS, *body, strict=True)]
    lines = [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + " |"
        for cells in [HEADINGS, ["-" * width for width in widths], *body]
    ]
    return "\n".join([*lines, "", *setting_lines(rows)])


def rewrite_page(rows: list[Row], page: Path) -> None:
    before, begin, rest = page.read_text().partition(BEGIN)
    _, end, after = rest.partition(END)
    if not begin or not end:
        raise Failure(f"{page} lacks the lines `{BEGIN}` and `{END}`")
    page.write_text(f"{before}{BEGIN}\n\n{markdown(rows)}\n\n{END}{after}")
