"""How much memory a run takes, and one-copy mode."""

import re

import numpy as np
import pytest
from harness import assert_same_bits

REF = ("--backend", "ref")
FLOW = """
    use lbm
    precision f32
    const L = D3Q19
    grid 16, 3, 96 periodic X, Y, Z
    mask body = hypot(x - 8, z - 2) < 4
    lattice f(L) = equilibrium(L, 1, [0.02, 0, 0.05])
    boundary f { body: bounce_back(L, f) }
    kernel step where not body { f = bgk(L, stream(f), 1.5) }
    run { repeat 2 { repeat 2 { step() }; write "a.vti" WRITTEN } }
"""
SLICED = FLOW.replace("WRITTEN", "u = velocity(L, f) with slice = [Z, 9]")
WHOLE = FLOW.replace("WRITTEN", "u = velocity(L, f), rho = density(L, f)")
CELLS = 16 * 3 * 96
COPY = 19 * 4 * CELLS


def peaks(box, spec, *options):
    """What `explain` foresees, and what a run takes."""
    plan = box.stencilc("explain", box.spec(spec), "--json", *options).json
    return plan["memory_bytes"] + plan["temporary_bytes"], box.run(spec, "--json", *options).json[
        "memory_bytes"
    ]


def test_two_copies_and_a_word_with_writes_and_inputs(box):
    foreseen, taken = peaks(box, WHOLE, *REF)
    assert COPY * 1.9 < foreseen == taken <= 2 * COPY + 4 * CELLS
    box.run(WHOLE, "--out", "f=f.npy", *REF)
    assert max(peaks(box, WHOLE, "--in", "f=f.npy", *REF)) <= 2 * COPY + 4 * CELLS


def test_explain_counts_a_fused_pass_only_if_the_run_has_it(box):
    def memory(spec, *options):
        command = ("explain", box.spec(spec), "--json", "--backend", "cuda", *options)
        return box.stencilc(*command).json["memory_bytes"]

    assert memory(WHOLE, "--fuse", "2") <= 2 * COPY + 4 * CELLS
    spec = "grid 64, 64; field u; kernel step { u = u + x }; run { BODY }"
    assert memory(spec.replace("BODY", "step()"), "--fuse", "2") == 64 * 64 * 8


def test_one_copy_is_taken_when_two_do_not_fit(box):
    box.run(WHOLE, "--out", "f=f.npy", *REF)
    for spec in SLICED, WHOLE:
        box.run(spec, "--in", "f=f.npy", *REF)
        expected = (box / "a.vti").read_bytes()
        foreseen, taken = peaks(box, spec, "--in", "f=f.npy", "--memory", f"{1.5 * COPY}", *REF)
        assert foreseen == taken <= 1.2 * COPY and (box / "a.vti").read_bytes() == expected
    saving = box.run(WHOLE, "--out", "f=again.npy", "--memory", f"{1.2 * COPY}", "--json", *REF)
    assert saving.json["memory_bytes"] <= 1.2 * COPY
    assert (box / "again.npy").read_bytes() == (box / "f.npy").read_bytes()
    assert "this run needs" in box.run(SLICED, "--memory", "500kB", "--copies", "2", *REF, status=3).stderr
    assert "even with one copy" in box.run(SLICED, "--memory", "0.3MiB", *REF, status=3).stderr
    assert "does not fit" in box.stencilc("explain", box.spec(SLICED), "--memory", "0.3MiB", *REF).stdout
    assert "a size such as" in box.run(SLICED, "--memory", "8 apples", status=2).stderr


def test_a_checkpoint_does_not_depend_on_the_copies(box):
    spec = SLICED.replace("repeat 2 { repeat 2", "for n in 1..2 { repeat 3").replace("a.vti", "{n}.vti")
    (expected,) = box.fields(spec, "f", *REF)
    (box / "out/2.vti").mkdir(parents=True)
    box.run(
        spec,
        "-o",
        "out",
        "--copies",
        "1",
        "--checkpoint",
        "saved",
        "--checkpoint-every",
        "1e-9",
        *REF,
        status=3,
    )
    for copies in "12":
        assert_same_bits(*box.fields(spec, "f", "--resume", "saved", "--copies", copies, *REF), expected)


# Unequal reaches, a rename, fields that slide at different times, a condition, and a large and a small box.
MIXED = """
    grid GRID
    const last = dims - 1, e = unit(last)
    field a = random(1), b : f32 = random(2), old = random(3), c : f16 = random(4)
    RULES
    run {
      repeat 3 {
        a, old = (a[e] + a[-2 * e] + old[-e] + old[unit(X)]) / 4, a
        b, a = b[-e] / 2 + a[e] / 2, a[-e] / 2 + b[3 * e] / 2 where b > 0.3 and index(last) >= 2
        c = c[e] / 2 + b / 2
        b = b[-e] + c where index(last) >= 5 and index(last) < 11
      }
    }
"""
RULES = "; ".join(f"boundary {name} {{ faces: mirror({name}) }}" for name in ("a", "b", "old", "c"))


def assert_one_copy_changes_nothing(box, grid, *options):
    spec = MIXED.replace("GRID", grid).replace("RULES", "" if grid.count(",") == 0 and "X" in grid else RULES)
    expected = box.fields(spec, "a b old c", *REF)
    two = box.stencilc("explain", box.spec(spec), "--json", *REF).json
    for actual, wanted in zip(
        box.fields(spec, "a b old c", "--copies", "1", *options), expected, strict=True
    ):
        assert np.ptp(wanted) > 0
        assert_same_bits(actual, wanted)
    return box.run(spec, "--json", "--copies", "1", *options).json["memory_bytes"] / two["memory_bytes"]


@pytest.mark.parametrize(
    "grid",
    ["9001", "16129 periodic X", "16384 periodic X", "5, 101", "5, 101 periodic Y", "3, 2, 67 periodic Z"],
)
def test_one_copy_in_each_dimension(box, grid):
    assert assert_one_copy_changes_nothing(box, grid, *REF) < 0.75


@pytest.mark.parametrize("rows", [1, 2, 7, 8, 13])
def test_one_copy_of_few_planes(box, rows):
    assert_one_copy_changes_nothing(box, f"5, {rows} periodic Y", *REF)


@pytest.mark.gpu
def test_one_copy_has_the_same_bits_in_each_shape(box, variant):
    spec = """
        grid 19, 5, 131 periodic X, Y, Z
        field u(2) : f32 = [x * z, y - z]
        run { repeat 3 { u = [u(0)[0, 1, 1] - u(1)[1, 0, -2], u(0)[0, 0, -1] + u(1)] where u(1) < 90 } }
    """
    assert_same_bits(*box.fields(spec, "u", "--copies", "1", *variant.options), *box.fields(spec, "u", *REF))


@pytest.mark.gpu
def test_one_copy_of_a_line(box, backend):
    spec = "grid 9001 periodic X; field u : f32 = x * x; run { repeat 3 { u = u[1] - u[-3] / 2 } }"
    assert_same_bits(*box.fields(spec, "u", "--copies", "1", *backend.options), *box.fields(spec, "u", *REF))


# A rename, unequal reaches, a field that single steps write in place, a small box, and a changing scalar.
FUSED = """
    grid GRID
    const e = unit(dims - 1)
    param t = 0
    field u : f32 = random(1), old : f32 = random(2), sum : f32
    RULES
    run {
      repeat 11 {
        u, old = (u[e] + u[-2 * e] + old[-e] + u[unit(X)]) / 4, u
        u = u[-e] + t where index(dims - 1) >= 40 and index(dims - 1) < 43
        sum += u
        t += 1
      }
    }
"""


def assert_one_copy_fuses(box, grid, *options):
    rules = "" if "periodic" in grid else "boundary u { faces: mirror(u) }; boundary old { faces: 1 }"
    spec = FUSED.replace("GRID", grid).replace("RULES", rules)
    options = ("--copies", 1, "--fuse", 3, *options)
    fields = zip(box.fields(spec, "u old sum", *options), box.fields(spec, "u old sum", *REF), strict=True)
    for actual, wanted in fields:
        assert_same_bits(actual, wanted)
    report = box.run(spec, "--json", *options).json
    assert report["fuse"] == 3
    assert report["memory_bytes"] == pytest.approx(9 / 8 * 3 * 4 * np.prod(wanted.shape), rel=0.01)


@pytest.mark.gpu
@pytest.mark.parametrize("periodic", ["", " periodic X, Y, Z"])
def test_one_copy_fuses_steps(box, backend, periodic):
    assert_one_copy_fuses(box, f"16, 3, 331{periodic}", *backend.options)


@pytest.mark.gpu
@pytest.mark.parametrize("grid", ["16, 333", "16, 333 periodic X, Y", "32768", "32768 periodic X"])
def test_one_copy_fuses_steps_in_fewer_dimensions_on_a_device(box, pytestconfig, grid):
    assert_one_copy_fuses(box, grid, "--backend", "cuda" if pytestconfig.option.gpu else "opencl")


@pytest.mark.gpu
def test_one_copy_fuses_masks_and_three_levels_of_time(box, backend):
    """After two steps `older` has the buffer of `u`, which does not slide, and the others do."""
    spec = """
        grid 16, 3, 203 periodic X, Z
        mask rock = random(1) < 0.1
        field u : f32 = random(2), old : f32 = random(3), older : f32
        boundary u { faces: 0 }
        kernel step { u, old, older = (u[0, 1, 1] + u[1, 0, -1] + old[0, 0, 1] - older) / 3, u, old }
        run { repeat 7 { step(); u = u / 2 where rock } }
    """
    options = ("--copies", 1, "--fuse", 2, *backend.options)
    expected = box.fields(spec, "u old older", *REF)
    for actual, wanted in zip(box.fields(spec, "u old older", *options), expected, strict=True):
        assert_same_bits(actual, wanted)
    assert box.run(spec, "--json", *options).json["fuse"] == 2


def test_one_copy_keeps_fused_kernels_within_the_parameters_that_opencl_promises(box):
    """Each array takes a pointer and, since it may slide, a start."""
    spec = box.spec("""
        grid 64, 2048 periodic X, Y
        param t = 0
        field u(30) : f32
        run { repeat 64 { u = u[0, 1] + t; t += 1 } }
    """)
    options = ("--backend", "opencl", "--copies", 1, "--fuse", 8, "--dump", "print")
    signatures = re.findall(r"void\s+kernel_\w+\(([^)]*)\)", box.stencilc("explain", spec, *options).stdout)
    sizes = [
        sum(8 if "*" in one or "sc_wide" in one else 4 for one in each.split(",")) for each in signatures
    ]
    assert 60 * 16 < max(sizes) <= 1024


@pytest.mark.parametrize(
    ("grid", "reason"), [("16, 333", "a wavefront needs two copies"), ("16, 3, 64", "slabs are too thin")]
)
def test_one_copy_says_why_it_does_not_fuse(box, grid, reason):
    spec = FUSED.replace("GRID", grid).replace("RULES", "boundary u { faces: 0 }; boundary old { faces: 0 }")
    assert reason in box.run(spec, "--copies", 1, "--fuse", 2, "--backend", "omp").stderr


def assert_files_come_in_pieces(box, grid, *options):
    spec = f"""
        grid {grid}
        field u : f32 = x * x
        let v = [u + 1, u * x]
        run {{
          repeat 2 {{ u = u[unit(dims - 1)] / 2 + index(dims - 1) }}
          for kind in ["vti", "npy", "csv"] {{ write "a.{{kind}}" u, v, big = u > 9 }}
        }}
    """
    box.run(spec, "-o", "two", *REF)
    report = box.run(spec, "-o", "one", "--copies", "1", "--json", *options).json
    assert report["memory_bytes"] < 2 * 4 * np.load(box / "two/a.npy")[..., 0].size
    for name in "a.vti", "a.npy", "a.csv":
        assert (box / "one" / name).read_bytes() == (box / "two" / name).read_bytes()


@pytest.mark.parametrize("grid", ["9001 periodic X", "15, 131 periodic Y"])
def test_one_copy_writes_formulas_in_pieces(box, grid):
    assert_files_come_in_pieces(box, grid, *REF)


@pytest.mark.gpu
def test_one_copy_writes_pieces_from_each_device(box, backend):
    assert_files_come_in_pieces(box, "15, 2, 131 periodic Z", *backend.options)
