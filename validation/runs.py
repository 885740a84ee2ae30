"""Runs specs side by side, each in a folder of its own, and reads what they record."""

import json
import math
import os
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
JOBS = 4  # enough to hide compiling behind other runs
WRONG_RESULT = 1  # the status of a failed `expect` or a flow that blew up, which a coarse grid may well give

Columns = dict[str, NDArray[np.float64]]


class RunError(Exception):
    """A spec could not be run at all."""


@dataclass(frozen=True)
class Run:
    spec: str  # relative to the repository
    settings: str  # such as "D=40 storage=f16"

    @property
    def name(self) -> str:
        return "-".join([Path(self.spec).stem, *self.settings.split()])


@dataclass(frozen=True)
class Results:
    """The folder in which runs leave their files."""

    folder: Path

    def produce(self, runs: list[Run], stencilc: Path, backend: str) -> None:
        cores = len(os.sched_getaffinity(0))
        jobs = min(JOBS, cores)
        options = ["--backend", backend, "--threads", str(cores // jobs), "--json", "--quiet"]
        with ThreadPoolExecutor(jobs) as pool:
            list(pool.map(lambda run: self.produce_one(run, [str(stencilc), "run", *options]), runs))

    def produce_one(self, run: Run, start: list[str]) -> None:
        folder = self.folder / run.name
        shutil.rmtree(folder, ignore_errors=True)  # or a run that stops early would be judged by older files
        folder.mkdir(parents=True)
        settings = [f"--set={setting}" for setting in run.settings.split()]
        command = [*start, str(ROOT / run.spec), *settings, "-o", str(folder)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode not in (0, WRONG_RESULT):
            raise RunError(f"{shlex.join(command)}\nended with status {done.returncode}\n{done.stderr}")
        (folder / "report.json").write_text(done.stdout, encoding="utf-8")
        print(f"ran {run.name} in {self.report(run).get('seconds', math.nan):.1f} s", file=sys.stderr)

    def report(self, run: Run) -> dict:
        """What `run --json` said."""
        path = self.folder / run.name / "report.json"
        if not path.exists():
            raise RunError(f"{path} is missing, so {run.name} has not been run")
        return dict(json.loads(path.read_text(encoding="utf-8")))

    def record(self, run: Run, file: str) -> Columns:
        return read_columns(self.folder / run.name / file)

    def last(self, run: Run, column: str, file: str = "result.csv") -> float:
        """The value that the run recorded last; NaN if it stopped before."""
        return (
            float(self.record(run, file)[column][-1])
            if (self.folder / run.name / file).exists()
            else math.nan
        )


def read_columns(path: Path) -> Columns:
    header, *rows = [line for line in path.read_text(encoding="utf-8").splitlines() if line[:1] != "#"]
    return dict(zip(header.split(","), np.loadtxt(rows, delimiter=",", ndmin=2).T, strict=True))
