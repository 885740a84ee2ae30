"""Pictures and input files under mpirun: the bytes of one process, and no rank holds the whole grid."""

import sys

import numpy as np
import pytest
from harness import STENCILC, execute
from launcher import Twin, mpirun, on_ranks
from test_pictures import write_interlaced_png, write_png
from test_ranks import REF, only_error

PICTURES = """
    grid 37, 45
    field u = random(1) - y / 50
    field column along Y = sin(y)
    mask post = hypot(x - 20, y - 22) < 6
    let swirl = [y - 20, 15 - x]
    run {
      write "usual.png" u with hide = post, colormap = "coolwarm", time = 1
      write "streaks.png" u with lic = swirl, hide = post, scale = 3
      write "plot.png" both = [column, 1 / (iy - 30)] with hide = iy == 7
      for frame in 1..3 {
        u = u * 0.5 + x / 99
        write "film.gif" u with lic = swirl, scale = 2
        write "film.apng" rgb = [u, x / 37, y / 45] with lic = swirl, scale = 1
      }
    }
"""


def test_pictures_are_those_of_one_process(box):
    twin = Twin(box, PICTURES)
    for ranks in (2, 3, 4):
        twin.check(ranks, "--backend", "ref")


def test_a_watched_picture_is_that_of_one_process(box):
    options = ("run", box.spec(PICTURES), "--watch", "--quiet", *REF)
    shown = box.stencilc(*options).stderr
    assert "▀" in shown and on_ranks(box, 3, *options).stderr == shown


def test_the_first_rank_fails_while_the_others_hand_it_rows(box):
    (box / "streaks1.png").mkdir()
    spec = PICTURES.replace('write "streaks.png"', 'var n = 1; write "streaks{n}.png"')  # known only by then
    assert "cannot write streaks1.png" in only_error(on_ranks(box, 3, "run", box.spec(spec), *REF, status=3))


def write_rows(box, name, rows, header="", encoding="utf-8"):
    with (box / name).open("w", encoding=encoding) as file:
        np.savetxt(file, rows, fmt="%g", delimiter=",", header=header, comments="")


def cell_rows(values):
    y, x = np.indices(values.shape)
    return np.column_stack([x.ravel(), y.ravel(), values.ravel()])


def test_inputs_are_those_of_one_process(box):
    random = np.random.default_rng(1)
    values = random.integers(0, 256, (19, 11), dtype="u1")
    line = np.column_stack([np.arange(19), values[:, 0]])
    write_rows(box, "matrix.csv", values, encoding="utf-16")
    write_rows(box, "cells.csv", cell_rows(values), "x,y,u")
    write_rows(box, "shuffled.csv", random.permutation(cell_rows(values)), "x,y,u")
    write_rows(box, "column.csv", values[:, 0])
    write_rows(box, "row.csv", values[:, :1].T)
    write_rows(box, "rising.csv", line, "y,u")
    write_rows(box, "falling.csv", line[::-1], "y,u")
    write_interlaced_png(box, values[::-1])
    box.write("fortran.npy", np.asfortranarray(values))
    sheets = ["matrix.csv", "cells.csv", "shuffled.csv", "in.png", "fortran.npy"]
    lines = ["column.csv", "row.csv", "rising.csv", "falling.csv"]
    stems = {name: name.split(".")[0] + "_field" for name in sheets + lines}
    spec = "grid 11, 19\n" + "".join(
        f"field {stem}{' along Y' * (name in lines)}\n" for name, stem in stems.items()
    )
    options = [
        word
        for name, stem in stems.items()
        for word in ("--in", f"{stem}={name}", "--out", f"{stem}={stem}.npy")
    ]
    twin = Twin(box, spec + "run { }", *options)
    for name, stem in stems.items():
        expected = values[:, 0] if name in lines else values / 255 if name == "in.png" else values
        assert np.array_equal(np.load(box / "alone" / f"{stem}.npy"), expected), name
    for ranks in (2, 3, 4):
        twin.check(ranks, "--backend", "ref")


def test_a_cell_named_twice_is_refused_as_in_one_process(box):
    rows = cell_rows(np.zeros((8, 3)))
    rows[22] = rows[20]
    write_rows(box, "in.csv", rows, "x,y,u")
    options = ("run", box.spec('grid 3, 8; field u = load("in.csv"); run { }'), *REF)
    message = only_error(on_ranks(box, 3, *options, status=2))
    assert "row 23 has the same" in message and message == only_error(box.stencilc(*options, status=2))


# ---- Memory

NX, NY = 1024, 2048
WHOLE_FIELD = NX * NY * 8
# Runs a command, and adds its peak resident memory in KiB to a file.
WATCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open('peaks', 'a'))"
)


def peak_bytes(box, spec):
    """Of the one of eight ranks that takes the most."""
    (box / "peaks").unlink(missing_ok=True)
    command = (STENCILC, "run", box.spec(f"grid {NX}, {NY}\n{spec}"), *REF)
    execute(*mpirun(8), sys.executable, "-c", WATCHER, *command, cwd=box.path)
    return 1024 * max(map(int, (box / "peaks").read_text().split()))


@pytest.mark.unsanitized
def test_no_rank_holds_a_whole_picture(box):
    start = "field u = random(1)\n"
    bare = peak_bytes(box, start + "run { }")
    assert peak_bytes(box, start + 'run { repeat 2 { write "u.apng" u } }') - bare < WHOLE_FIELD * 0.75


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["in.png", "in.csv", "in.npy"])
def test_no_rank_holds_a_whole_input(box, name):
    values = np.random.default_rng(1).integers(0, 10, (NY, NX), dtype="u1")
    write_png(box, (NX, NY), 8, 0, b"".join(b"\0" + row.tobytes() for row in values))
    write_rows(box, "in.csv", values)
    box.write("in.npy", np.asfortranarray(values, dtype="f8"))
    bare = peak_bytes(box, "field u = random(1); run { }")
    assert peak_bytes(box, f'field u = load("{name}"); run {{ }}') - bare < WHOLE_FIELD * 0.75


@pytest.mark.parametrize(("field", "value"), [("field u(3) : f32", 1e60), ("lattice u(L) : f16", 1e5)])
def test_a_value_too_large_for_its_field_is_refused(box, field, value):
    spec = box.spec(f"const L = {{c: [[0, 0], [1, 0], [-1, 0]], w: [2/3, 1/6, 1/6]}}; grid 4, 9; {field}")
    values = np.full((9, 4, 3), 65000.0)
    values[7, 2, 1] = value
    box.write("u.npy", values)
    options = ("run", spec, "--in", "u=u.npy", "--out", "u=out.npy", *REF)
    message = f"u.npy has {value:g} in the cell ix = 2, iy = 7, which is too large for {field[-3:]}"
    assert message in box.stencilc(*options, status=1).stderr
    assert message in only_error(on_ranks(box, 2, *options, status=1))
