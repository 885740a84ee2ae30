"""tools/layers.py, on small trees with one fault each."""

import sys

import pytest
from harness import ROOT, execute


def faults(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    result = execute(sys.executable, ROOT / "tools/layers.py", cwd=tmp_path, status=None)
    assert result.returncode == (1 if result.stderr else 0)
    return result.stderr.splitlines()


@pytest.mark.parametrize(
    ("source", "header", "is_allowed"),
    [
        ("core/ir/a.c", "core/base/b.h", True),
        ("core/base/a.c", "core/ir/b.h", False),
        ("io/a.c", "io/formats/b.h", True),
        ("io/formats/a.h", "io/b.h", False),
        ("io/a.c", "runtime/b.h", False),
        ("io/a.c", "dsl/b.h", False),
        ("runtime/a.c", "gen/schedule/b.h", False),
        ("gen/passes/a.c", "runtime/b.h", False),
        ("gen/evaluate/a.c", "gen/evaluate/reads/b.h", True),
        ("gen/evaluate/reads/a.c", "gen/evaluate/b.h", True),
        ("driver/cli/a.c", "runtime/b.h", True),
    ],
)
def test_a_folder_includes_only_those_below_it(tmp_path, source, header, is_allowed):
    fault = f"{source}:2: {source.rpartition('/')[0]} may not include {header}"
    assert faults(tmp_path, {source: f'\n#include "{header}"'}) == ([] if is_allowed else [fault])


def test_a_new_folder_needs_a_place(tmp_path):
    assert "gen/new has no place" in faults(tmp_path, {"gen/new/a.c": ""})[0]


@pytest.mark.parametrize(
    ("text", "defines"),
    [
        ("typedef struct { struct { int a; } b; } Shape;", True),
        ("struct Shape { int a; };", True),
        ("enum Shape { ROUND };", True),
        ("typedef VEC(const char *) Shape;", True),
        ("typedef double Shape[MAX(2, 3)];", True),
        ("typedef bool Shape(void (*visit)(int), Other other);", True),
        ("typedef void (*Shape)(int count);", True),
        ("void f(void) { typedef int Shape; }", True),
        ("typedef struct Shape Shape;", False),
        ("typedef VEC(Shape) Shapes;", False),
        ("typedef void Visitor(int (*Shape)(void));", False),
        ('// typedef int Shape;\nconst char *text = "typedef int Shape;";', False),
    ],
)
def test_a_type_name_is_defined_once(tmp_path, text, defines):
    found = faults(tmp_path, {"dsl/a.h": "typedef struct Shape { int a; } Shape;", "io/b.c": text})
    assert found == ["the type Shape is defined in dsl/a.h and io/b.c"] * defines
