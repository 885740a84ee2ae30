"""What each phase makes of the small specs in dumps/.

`NAME.PHASE.txt` is the dump of `NAME.stencil` after that phase; a first line `# OPTIONS` gives options.
After a change that is meant to alter them, `STENCIL_TEST_RECORD=1` writes them anew; read the difference.
"""

import os
import re
from pathlib import Path

import pytest
from harness import STENCILC, execute

FOLDER = Path(__file__).parent / "dumps"
DUMPS = sorted(FOLDER.glob("*.txt"))


@pytest.mark.parametrize("path", DUMPS, ids=lambda path: path.stem)
def test_a_phase_gives_its_dump(path):
    name, phase = path.stem.split(".")[:2]
    expected = path.read_text()
    heading = re.match(r"(# .*\n)?", expected)[0]
    command = ("explain", f"{name}.stencil", "--dump", phase, *heading.split()[1:])
    actual = heading + execute(STENCILC, *command, cwd=FOLDER).stdout
    if os.environ.get("STENCIL_TEST_RECORD"):
        path.write_text(actual)
    assert actual == expected


def test_every_phase_has_a_dump(box):
    spec = FOLDER / "rod.stencil"
    refusal = box.stencilc("explain", spec, "--dump", "?", status=2).stderr
    phases = re.split(", | or ", re.search(r"takes (.*), not", refusal)[1])
    # What `print` adds to `lower` is the fixed text of templates/.
    assert set(phases) - {path.stem.split(".")[1] for path in DUMPS} == {"print"}
    assert "kernel_step(" in box.stencilc("explain", spec, "--dump", "print", "--backend", "cuda").stdout
    refusal = box.stencilc("explain", spec, "--dump", "lower", "--backend", "ref", status=2).stderr
    assert "`ref` has no phase `lower`" in refusal
