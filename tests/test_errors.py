"""Specs that must be refused. In errors/, a comment `# error at COLUMN: text` marks each expected error."""

import re
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parent / "errors"


def refusal(box, spec, *options):
    return box.stencilc("check", box.spec(spec), *options, status=2).stderr


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.stencil")), ids=lambda path: path.stem)
def test_each_error_has_its_place_and_message(box, path):
    expected = [
        (number, int(match[1]), match[2])
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if (match := re.search(r"# error at (\d+): (.*)", line))
    ]
    output = refusal(box, path)
    found = re.findall(rf"^{re.escape(str(path))}:(\d+):(\d+): error: (.*)", output, re.MULTILINE)
    assert [(int(line), int(column)) for line, column, _ in found] == [e[:2] for e in expected], output
    for (_, _, text), (_, _, message) in zip(expected, found, strict=True):
        assert text in message


def test_the_caret_counts_characters_and_keeps_tabs(box):
    assert refusal(box, "const ω = 1\n\tconst ρ = ω + nothing".encode()).splitlines() == [
        "test.stencil:2:16: error: `nothing` is in the library solvers: add `use solvers`",
        "    \tconst ρ = ω + nothing",
        "    \t              ^~~~~~~",
    ]


def test_a_fault_in_the_library_shows_the_chain_of_calls(box):
    output = refusal(
        box,
        """
        use fd
        grid 8
        field u
        fn rate(v) = laplace(v)
        kernel step { u = rate(u) }
        """,
    )
    headings = [line for line in output.splitlines() if not line.startswith(" ")]
    assert headings[0].startswith("test.stencil:4:14: error: this reads `u` beyond")
    assert re.fullmatch(r"specs/lib/fd.stencil:\d+:\d+: note: inside `laplace`", headings[1])
    assert headings[2].endswith("inside `diff`")
    assert headings[-1] == "test.stencil:5:19: note: in `rate`, used here"


def test_a_formula_that_reads_too_far_names_its_user(box):
    output = refusal(
        box, "grid 8\nfield u\nlet next = u[1]\nrun {\n  u = next where ix < nx - 1\n  u = next\n}"
    )
    assert "test.stencil:3:12: error" in output and "test.stencil:6:3: note" in output


def test_use_is_not_transitive(box):
    box.write("mine.stencil", "use fd")
    assert "add `use fd`" in refusal(box, 'use "mine.stencil"\ngrid 8 periodic X\nfield u = laplace(x)')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"const a = 1\n# caf\xe9\n", "test.stencil:2:6: error: this is a NUL byte or invalid UTF-8"),
        (b"const a = 1\x00", "test.stencil:1:12: error: this is a NUL byte"),
        (b'run { print "hot }\n', "the string is not closed"),
        (b'run { print "{1 + 2" }\n', "is never closed"),
    ],
)
def test_broken_text(box, text, message):
    assert message in refusal(box, text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "stpes=3"], "has no const or param `stpes`; did you mean `steps`?"),
        (["--set", "discarded=1"], "has no const or param `discarded`"),
        (["--set", "steps=1+"], "--set steps:1:3: error: expected a value"),
        (["--set", "steps=many"], "--set steps:1:1: error: `many` is not declared"),
        (["--grid", "4x4x4"], "this grid is 2-D, but --grid gives 3 counts"),
        (["--in", "haet=turned.npy"], "has no field `haet`; did you mean `heat`?"),
        (
            ["--in", "heat=turned.npy"],
            "(4, 3), but the grid needs (3, 4), which is (ny, nx); it looks transposed",
        ),
    ],
)
def test_overrides_that_do_not_fit(box, options, message):
    box.write("turned.npy", np.zeros((4, 3)))
    assert message in refusal(box, "use solvers\nparam steps = 1\ngrid 4, 3\nfield heat", *options)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('print "{[1, 2, 3](k)}"', "test.stencil:3:21: error: the index is 3"),
        ('if 1 < sqrt(-k) { print "less" }', "test.stencil:3:6: error: this condition compares a NaN"),
        ('expect k < 2, "k is {k}"', "test.stencil:3:3: error: expect failed: k is 3"),
    ],
)
def test_errors_when_running(box, body, message):
    assert message in box.run(f"param k = 3\nrun {{\n  {body}\n}}", "--backend", "ref", status=1).stderr


def test_a_count_is_checked_when_running(box):
    result = box.run("param k = 3\nrun { repeat k / 2 { k += 1 } }", "--backend", "ref", status=2)
    assert "test.stencil:2:14: error: this is 1.5" in result.stderr
