"""The benchmark's end of a worker."""

import dataclasses
import json
import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from bench.cases import Grid, Problem
from bench.stencilc import ROOT, Failure, Report


class Peer:
    def __init__(self, name: str, problem: Problem, grid: Grid, sample: Path, on_cpu: bool) -> None:
        self.name = name
        self.order = {
            "peer": name,
            "problem": dataclasses.asdict(problem),
            "grid": grid,
            "sample": str(sample),
            "on_cpu": on_cpu,
        }
        self.version = ""
        self.failure = ""
        self.process: subprocess.Popen[str] | None = None

    def start(self, environment: dict[str, str], patience: float) -> None:
        """Returns when its kernels are compiled. A failure is kept for `measure` to report."""
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115  (it lives as long as the process)
        self.process = subprocess.Popen(
            [sys.executable, "-m", "bench.peers.worker", json.dumps(self.order)],
            cwd=ROOT,
            env=os.environ | environment | {"CC": "gcc"},  # Devito takes no command with a space in it
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            text=True,
        )
        assert self.process.stdout
        if select.select([self.process.stdout], [], [], patience)[0]:
            self.version = self.read_answer().get("version", "")
        else:
            self.stop()
            self.failure = f"it was not ready after {patience:g} s"

    def read_answer(self) -> Report:
        assert self.process and self.process.stdout
        if line := self.process.stdout.readline():
            return json.loads(line)
        status = self.process.wait()
        self.log.seek(0)
        self.failure = self.log.read().strip() or f"it ended with status {status}"
        return {}

    def measure(self, seconds: float) -> Report:
        assert self.process
        if not self.failure:
            print(seconds, file=self.process.stdin, flush=True)
            if answer := self.read_answer():
                return answer
        raise Failure(self.failure)

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
