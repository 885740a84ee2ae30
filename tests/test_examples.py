"""The specs in specs/, which check their own results."""

from itertools import cycle

import nvrtc
import pytest
from harness import SHAPES, SPECS
from test_flow_examples import FLOWS
from test_gradients import INVERSE_EXAMPLES
from test_solvers import SOLVER_EXAMPLES

SMALL_TUNNEL = ["--grid", "100x32x3", "--set", "nu=0.03", "--set", "frames=2"]

# What makes each example small enough for the reference back end.
SHORTENED = {
    "adi_heat": ["--grid", "37x23", "--launches", "30"],
    "aerofoil": ["--set", "N=2", "--launches", "20"],
    "cylinder2d": ["--set", "D=7", "--launches", "30"],
    "heat2d": ["--grid", "67x53", "--set", "steps=40", "--set", "order=8"],
    "lbm_rod": ["--launches", "200"],
    "lbm_waves": ["--grid", "47x31", "--launches", "20"],
    "seismic_shot": ["--set", "N=17", "--launches", "20"],
    "smooth3d": ["--grid", "37x29x23"],
    "streaklines": ["--set", "D=5", "--set", "puffs=3", "--launches", "40"],
    "tunnel3d": ["--grid", "41x29x3", "--launches", "12"],
    "wake2d": ["--set", "D=5", "--launches", "20"],
    "wave3d": ["--grid", "37x13x11", "--launches", "40"],
}
# On a CPU's OpenCL these would take minutes. Their bits are still compared with OpenMP's.
LONG = {"cylinder2d", "lbm_rod", "tunnel3d", "wake2d", "wave3d"}
# A CPU's OpenCL is slow even to compile these, so only a GPU compares them on more than OpenMP.
HEAVY = {"aerofoil", "seismic_shot", "streaklines"}
LONG |= HEAVY
EXAMPLES = sorted(
    path.stem
    for path in SPECS.glob("*.stencil")
    if path.stem not in [*FLOWS, *SOLVER_EXAMPLES, *INVERSE_EXAMPLES]
)


def example(name):
    return SPECS / f"{name}.stencil"


def pytest_generate_tests(metafunc):
    if "whole_run" in metafunc.fixturenames:
        gpu = metafunc.config.option.gpu
        runs = [(name, "cuda" if gpu else "omp") for name in EXAMPLES]
        runs += [(name, "opencl") for name in EXAMPLES if gpu or name not in LONG]
        metafunc.parametrize("whole_run", runs, ids="-".join)


@pytest.mark.gpu
@pytest.mark.large
def test_example_meets_its_expectations(box, whole_run):
    name, backend = whole_run
    assert "expect " in example(name).read_text(encoding="utf-8")
    box.run(example(name), "--backend", backend, *(SMALL_TUNNEL if name == "tunnel3d" else []))


@pytest.mark.gpu
@pytest.mark.parametrize("name", EXAMPLES)
def test_example_has_the_same_bits_everywhere(box, name):
    if name in HEAVY and "cuda" not in box.backends:
        box.backends = ("omp",)
    box.verify_everywhere(example(name), *SHORTENED[name])


@pytest.mark.parametrize(("name", "shape"), list(zip(EXAMPLES, cycle(SHAPES))))
def test_example_compiles_as_cuda(box, name, shape):
    """The shapes take turns. A GPU runs each example in them all."""
    box.stencilc("gen", example(name), "--backend", "cuda", "--schedule", shape, "-o", "out")
    assert ".entry" in nvrtc.compile_to_ptx((box / "out" / f"{name}.cu").read_text())
