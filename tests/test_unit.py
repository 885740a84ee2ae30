"""Runs each program of tests/unit, in an empty folder."""

import pytest
from harness import BUILD, ROOT, execute


@pytest.mark.parametrize("name", sorted(path.stem for path in (ROOT / "tests/unit").glob("*_test.c")))
def test_unit(name, box):
    execute(BUILD / "tests/unit" / name, cwd=box.path)
