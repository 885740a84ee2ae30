"""The collisions that `check_stability` advises stay stable on a grid that is far too coarse."""

import re

import pytest
from harness import ROOT

CUBE = (ROOT / "validation/cube.stencil").read_text()
ADVISED = [
    ("D2Q9", "cumulant", 0),
    ("D3Q27", "cumulant", 0),
    ("D2Q9", "regularized", 0.15),
    ("D3Q19", "regularized", 0.15),
]


def as_square(spec):
    spec = re.sub(r"(?m)^grid .*", "grid 9 * D, 6 * D origin -3 * D, -3 * D", spec)
    return spec.replace(", abs(z))", ")").replace(", 0, 0]", ", 0]")


def blow_on(box, lattice, collision, eddy, status):
    settings = [f"L={lattice}", f"collide={collision}", f"eddy={eddy}", "D=8", "passes=16"]
    spec = as_square(CUBE) if lattice == "D2Q9" else CUBE
    return box.run(spec, "--backend", "omp", *(f"--set={setting}" for setting in settings), status=status)


def test_the_warning_advises_what_is_tested_here(box):
    advice = box.run("use lbm\ngrid 4, 4\nrun { check_stability(D2Q9, 0.08, 1.9999) }").stdout
    assert set(re.findall(r"`(\w+)`", advice)) == {collision for _, collision, _ in ADVISED} | {"smagorinsky"}


@pytest.mark.unsanitized
@pytest.mark.parametrize(("lattice", "collision", "eddy"), ADVISED)
def test_advised_collision_stays_stable(box, lattice, collision, eddy):
    assert "drag coefficient" in blow_on(box, lattice, collision, eddy, status=0).stdout


@pytest.mark.unsanitized
@pytest.mark.parametrize(("lattice", "collision"), [("D2Q9", "regularized"), ("D3Q19", "cumulant")])
def test_the_flow_is_hard_enough_to_break_others(box, lattice, collision):
    assert "blew up" in blow_on(box, lattice, collision, 0, status=1).stderr
