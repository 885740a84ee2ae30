"""Runs the stencilc command, with the default schedules."""

import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.cases import Grid, Problem

ROOT = Path(__file__).resolve().parent.parent
STENCILC = ROOT / os.environ.get("STENCIL_BUILD", "build") / "stencilc"
SAMPLE_CELLS, SAMPLE_STEPS = 32, 2

Report = dict[str, Any]


class Failure(Exception):
    """Something that was to be measured did not run, or gave a wrong result."""


def grid_text(grid: Grid) -> str:
    return "x".join(map(str, grid))


def call(*arguments: object, environment: dict[str, str] | None = None, command: Path = STENCILC) -> Report:
    """The command's JSON report, with its whole time as `wall_seconds`."""
    words = [str(command), *map(str, arguments), "--json", "--quiet"]
    start = time.perf_counter()
    done = subprocess.run(
        words, cwd=ROOT, env=os.environ | (environment or {}), capture_output=True, text=True, check=False
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise Failure(done.stderr.strip() or f"stencilc ended with status {done.returncode}")
    return json.loads(done.stdout) | {"wall_seconds": seconds}


def usable_devices() -> dict[str, Report]:
    """The device that each back end takes by default. OpenCL counts only on a GPU."""
    devices = {}
    for entry in call("devices")["backends"]:
        suited = [device for device in entry["devices"] if device["is_gpu"] or entry["backend"] == "omp"]
        if suited:
            devices[entry["backend"]] = suited[0]
    return devices


def with_run_block(problem: Problem, folder: Path, statements: str) -> Path:
    path = folder / "case.stencil"
    path.write_text(f"{(ROOT / problem.spec).read_text()}\nrun {{ {statements} }}\n")
    return path


def write_sample(problem: Problem, path: Path) -> None:
    """Saves small starting fields, and as `result` what SAMPLE_STEPS steps make of them, with no obstacle."""
    grid = (SAMPLE_CELLS,) * problem.dims
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        statements = [f'write "{field}.npy" {field}' for field in problem.fields]
        statements += [f"repeat {SAMPLE_STEPS} {{ step() }}", f'write "result.npy" {problem.fields[0]}']
        if problem.kind == "flow":
            statements += ['record "velocities.npy" c = L.c', 'record "weights.npy" w = L.w']
        spec = with_run_block(problem, folder, "; ".join(statements))
        spec.write_text(re.sub(r"(?m)^(mask \w+) =.*", r"\1 = false", spec.read_text()))
        call("run", spec, *problem.options, "--grid", grid_text(grid), "--backend", "ref", "-o", folder)
        arrays = {file.stem: np.load(file) for file in folder.glob("*.npy")}
    np.savez(path, **arrays)
