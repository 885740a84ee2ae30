"""The flows in specs/ that are too heavy to compile in every kernel shape. They check their own results,
and test_flow_rules.py holds what they are made of to the same bits everywhere."""

import pytest
from harness import SPECS

# What makes each one quick on a CPU. A GPU runs them as they are.
FLOWS = {
    "cavity": [],
    "channel": [],
    "drop": [],
    "heated_cavity": [],
    "porous": [],
    "taylor_green": ["--set=N=24", "--set=Re=100"],
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", FLOWS)
def test_flow_meets_its_expectations(box, name):
    spec, backend = SPECS / f"{name}.stencil", box.backends[0]
    assert "expect " in spec.read_text(encoding="utf-8")
    box.run(spec, "--backend", backend, *(FLOWS[name] if backend == "omp" else []))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "settings"), [("cavity", ["Re=1000", "N=128"]), ("heated_cavity", ["Ra=1e5", "N=64"])]
)
def test_a_faster_flow_meets_its_benchmark(box, name, settings):
    box.run(SPECS / f"{name}.stencil", "--backend", box.backends[0], *(f"--set={s}" for s in settings))
