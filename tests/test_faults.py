"""The specs of faults/ each hold one kind of wrong answer to its right value."""

import pytest
from harness import ROOT

FAULTS = sorted((ROOT / "tests/faults").glob("*.stencil"))
STATUSES = {"refuse": 2, "stop": 1}
CAUSES = {
    "refuse_forgotten_wall": "has no rule",
    "refuse_oblong_lattice": "square",
    "stop_nan_written": "it is NaN in the cell ix = 617",
    "stop_outside_point": "outside the grid",
    "stop_overflowing_start": "too large for f16",
}


@pytest.mark.parametrize("spec", FAULTS, ids=lambda path: path.stem)
def test_fault(box, spec):
    status = STATUSES.get(spec.stem.partition("_")[0], 0)
    done = box.run(spec, "--backend", "omp", status=status)
    assert CAUSES[spec.stem] in done.stderr if status else "expect" in spec.read_text()
