"""Takes the measurements. Only compiling is done side by side; whatever is timed runs alone."""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from bench import stencilc
from bench.cases import Grid, Run, Step
from bench.peers import peers_for
from bench.peers.process import Peer
from bench.results import DEPTH, ONE_STEP_ROOF, RATE, ROOF, Row
from bench.stencilc import SAMPLE_CELLS, Failure, Report, grid_text
from bench.table import thread_count

CORES = len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Settings:
    seconds: float  # for each contender in each round
    rounds: int
    threads: int
    shrink: int
    peers: bool
    patience: float = 600  # seconds for a peer to compile

    def grid(self, case: Step, backend: str) -> Grid:
        return tuple(max(cells // self.shrink, SAMPLE_CELLS) for cells in case.grid(backend))

    def environment(self, backend: str) -> dict[str, str]:
        """The same for stencilc and for its peers."""
        if backend != "omp":
            return {"JAX_PLATFORMS": "cuda", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
        return {
            "OMP_NUM_THREADS": str(self.threads),
            "OMP_PROC_BIND": os.environ.get("OMP_PROC_BIND", "spread"),
        }


def new_peers(case: Step, backend: str, settings: Settings, folder: Path) -> list[Peer]:
    names = peers_for(case.problem, backend) if settings.peers else []
    sample = folder / f"{case.name}.npz"
    if names:
        stencilc.write_sample(case.problem, sample)
    return [
        Peer(name, case.problem, settings.grid(case, backend), sample, backend == "omp") for name in names
    ]


def start_together(peers: list[Peer], backend: str, settings: Settings) -> None:
    environment = settings.environment(backend)
    with ThreadPoolExecutor(CORES) as pool:  # the later cases take the longest
        list(pool.map(lambda peer: peer.start(environment, settings.patience), reversed(peers)))


def time_stencilc(case: Step, row: Row, settings: Settings, *options: object) -> list[Report]:
    """A report for each schedule that the options list."""
    options += ("--backend", row.backend, "--grid", row.grid, "--seconds", settings.seconds, "--untuned")
    environment = settings.environment(row.backend)
    report = stencilc.call(
        "bench", case.problem.spec, *case.problem.options, *options, environment=environment
    )
    return report["variants"]


def median_of(reports: Sequence[Report], key: str) -> float:
    return statistics.median(report[key] for report in reports)


def note_stencilc(row: Row, rounds: list[list[Report]]) -> None:
    default, single = zip(*rounds, strict=True)
    rate, roof = median_of(default, "updates_per_s"), median_of(default, "roof_ratio")
    row.figures = {RATE: rate / 1e9, DEPTH: default[0]["fuse"], ROOF: roof}
    row.figures[ONE_STEP_ROOF] = roof * median_of(single, "updates_per_s") / rate
    row.details |= {
        "copy_bytes_per_s": median_of(default, "copy_bytes_per_s"),
        "schedule": default[0]["summary"],
    }


def measure_step(case: Step, backend: str, settings: Settings, peers: list[Peer]) -> Row:
    """In each round stencilc and each peer take a turn, so that a drift in the machine's speed hits all."""
    row = Row("steps", case.title, backend, grid_text(settings.grid(case, backend)))
    ours: list[list[Report]] = []
    theirs: dict[str, list[Report]] = {}
    for _ in range(settings.rounds):
        try:
            ours.append(time_stencilc(case, row, settings, "--fuse", "auto,1"))
        except Failure as failure:
            row.failures["stencilc"] = str(failure)
        for peer in peers:
            try:
                answer = peer.measure(settings.seconds)
                theirs.setdefault(peer.name, []).append(answer)
                row.versions[peer.name], row.details[peer.name] = peer.version, answer["variant"]
            except Failure as failure:
                row.failures[peer.name] = str(failure)
    if ours:
        note_stencilc(row, ours)
    row.peers = {name: median_of(answers, "updates_per_s") / 1e9 for name, answers in theirs.items()}
    return row


def measure_steps(
    cases: list[Step], backend: str, settings: Settings, say: Callable[[str], None]
) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        peers = [new_peers(case, backend, settings, Path(folder)) for case in cases]
        everyone = [peer for some in peers for peer in some]
        try:
            if everyone:
                say(f"{backend}: compiling the peers' kernels, in {len(everyone)} processes")
            start_together(everyone, backend, settings)
            for case, some in zip(cases, peers, strict=True):
                yield measure_step(case, backend, settings, some)
                for peer in some:
                    peer.stop()  # which frees its memory
        finally:
            for peer in everyone:
                peer.stop()


def measure_scaling(case: Step, settings: Settings) -> Row:
    """The speed-up over one thread. The rate itself stands in the table `steps`."""
    row = Row("threads", case.title, "omp", grid_text(settings.grid(case, "omp")))
    counts = sorted({2**k for k in range(settings.threads.bit_length())} | {settings.threads})
    reports: dict[int, list[Report]] = {threads: [] for threads in counts}
    try:
        for threads in counts * settings.rounds:
            reports[threads] += time_stencilc(case, row, settings, "--threads", threads)
    except Failure as failure:
        row.failures["stencilc"] = str(failure)
        return row
    rates = {threads: median_of(some, "updates_per_s") for threads, some in reports.items()}
    row.figures = {thread_count(threads): rates[threads] / rates[1] for threads in counts[1:]}
    return row


def measure_run(case: Run, backend: str, settings: Settings) -> Row:
    row = Row("runs", case.title, backend)
    options = [*case.options, "--backend", backend, "--untuned"]
    reports: list[Report] = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            for _ in range(settings.rounds):
                environment = settings.environment(backend)
                reports.append(
                    stencilc.call("run", case.spec, *options, "-o", folder, environment=environment)
                )
        except Failure as failure:
            row.failures["stencilc"] = str(failure)
            return row
    row.grid = grid_text(reports[0]["grid"])
    row.figures = {
        "seconds": statistics.median(report["seconds"] + report["file_seconds"] for report in reports),
        "whole command": min(report["wall_seconds"] for report in reports),  # the first may have compiled
        DEPTH: reports[0]["fuse"],
    }
    return row


def measure_start(case: Step, backend: str) -> Row:
    """From the command to the end of one step: with no cached kernel, the drivers' included, and again."""
    grid = grid_text((2 * SAMPLE_CELLS,) * case.problem.dims)
    row = Row("starts", case.title, backend, grid)
    with tempfile.TemporaryDirectory() as folder:
        spec = stencilc.with_run_block(case.problem, Path(folder), "repeat steps { step() }")
        spec.write_text(
            f"param steps = 1\n{spec.read_text()}"
        )  # as a param, so that its pass is compiled too
        command = ["run", spec, *case.problem.options, "--grid", grid, "--backend", backend]
        caches = {"XDG_CACHE_HOME": folder, "CUDA_CACHE_PATH": folder}
        try:
            row.figures = {
                heading: stencilc.call(*command, environment=caches)["wall_seconds"]
                for heading in ("cold", "warm")
            }
        except Failure as failure:
            row.failures["stencilc"] = str(failure)
    return row
