"""The examples and random specs on 1 to 4 ranks. `make test` takes a sample, and `make test-ranks` all."""

import os
import re
from collections import Counter
from itertools import islice

import pytest
from harness import SPECS
from launcher import Twin, mpirun
from random_specs.check import QUICK_COMPILER, Setup, check_seed
from random_specs.choices import Choices
from random_specs.generate import generate

IS_FULL = "STENCIL_TEST_ALL_RANKS" in os.environ
EVERY_RUN = [(backend, ranks) for backend in ("omp", "opencl") for ranks in (1, 2, 3, 4)]
EXAMPLES = sorted(path.stem for path in SPECS.glob("*.stencil"))
SMALLER = {
    "aerofoil": ["--set", "N=8"],
    "ahmed": ["--set", "H=2", "--set", "settling=0", "--set", "measuring=0.05"],
    "cad_drag": ["--set", "D=4"],
    "conductivity": ["--grid", "9x8"],
    "couette": ["--set", "R=6"],
    "cylinder2d": ["--set", "D=7"],
    "heat2d": ["--grid", "67x53"],
    "lbm_rod": ["--grid", "16500"],
    "lbm_waves": ["--grid", "47x31"],
    "poisson": ["--grid", "64x64"],
    "seismic_shot": ["--grid", "13x13x35"],
    "smooth3d": ["--grid", "37x29x23"],
    "streaklines": ["--set", "D=5", "--set", "puffs=3"],
    "taylor_green": ["--set", "N=14"],
    "tunnel3d": ["--grid", "41x29x18"],
    "wake2d": ["--set", "D=5"],
    "wave3d": ["--grid", "37x13x35"],
}
# Compiling costs more than running, so the sample compiles only these and interprets the rest.
COMPILED = {"heat2d": "omp", "lbm_waves": "omp", "wave3d": "omp", "smooth3d_sblock": "opencl"}


def brief(name):
    """The example with each loop cut to a few rounds, after which its expectations need not hold."""
    text = (SPECS / f"{name}.stencil").read_text(encoding="utf-8")
    text = re.sub(r"\brepeat ([^{\n]+) \{", r"repeat min(5, \1) {", text)
    text = re.sub(r"\bfor (\w+) in (\d+)\.\.([^{\]\n]+) \{", r"for \1 in \2..min(\2 + 1, \3) {", text)
    text = re.sub(r"\bwhile ([^{\n]+) \{", r"repeat 2 { if not (\1) { break };", text)
    return re.sub(r"^( *)expect ", r"\1expect true or ", text, flags=re.MULTILINE)


ALL_EXAMPLES = [(name, backend, (1, 2, 3, 4)) for backend in ("omp", "opencl") for name in EXAMPLES]
SOME_EXAMPLES = [(name, COMPILED.get(name, "ref"), (2 + i % 3,)) for i, name in enumerate(EXAMPLES)]


@pytest.mark.parametrize(("name", "backend_name", "counts"), ALL_EXAMPLES if IS_FULL else SOME_EXAMPLES)
def test_example(box, name, backend_name, counts):
    (box / "data").symlink_to(SPECS / "data")
    twin = Twin(box, brief(name), *SMALLER.get(name, []))
    for ranks in counts:
        twin.check(ranks, "--backend", backend_name, env={"STENCILC_CC": QUICK_COMPILER})


def seeds_with_room_for(ranks):
    for seed in range(1000 * ranks, 1000 * (ranks + 1)):
        cells = re.search(r"^grid (?:\d+, )*(\d+)", generate(Choices(seed)), re.MULTILINE)
        if int(cells[1]) >= ranks:
            yield seed


@pytest.mark.parametrize(("name", "ranks"), EVERY_RUN if IS_FULL else [*EVERY_RUN[:4], ("opencl", 2)])
def test_random_specs(name, ranks):
    setup = Setup((name,), schedules=1, launcher=mpirun(ranks), compiler=QUICK_COMPILER)
    for seed in islice(seeds_with_room_for(ranks), 8 if IS_FULL else 2 if name == "omp" else 1):
        report = check_seed(seed, setup, Counter(), shrinking_tries=20)
        assert not report, report
