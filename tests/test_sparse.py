"""Sparse lattices: when they are taken, and that nobody can tell them from dense ones."""

import numpy as np
import nvrtc
import pytest
from harness import ROOT, assert_same_bits, execute
from launcher import Twin, assert_same_files
from random_specs.check import QUICK_COMPILER

QUICK = {"STENCILC_CC": QUICK_COMPILER}
ON = ("--sparse", "on")
ROCK = ROOT / "bench/workloads/rock.stencil"

# Solid cells start with a flow of their own, and a kernel changes it. A dense field shares second buffers.
PORES = """
    use lbm
    const L = D2Q9
    grid 75, 26
    param u0 = 0.01, t = 0
    lattice f(L) = equilibrium(L, 1.1, [u0, 0])
    mask solid = random(1) < 0.4 or iy < 9 or sin(ix / 4) + cos(iy / 3) > 0.8
    field T = random(2), rho
    points probes = [[3.2, 20.1], [40.5, 2.5], [70, 13.3]]
    boundary T { faces: mirror(T) }
    boundary f { solid, bottom, top: bounce_back(L, f); left: pressure(L, f, 1.01); right: outflow(L, f) }
    proc step() {
      f, rho = bgk(L, stream(f), 1 + T[0, 1] / 2), sum(stream(f)) where not solid
      T = (T[1, 0] + T[-1, 0] + rho) / 3
      f = (f + f[1, 0]) / 2 where not solid and 30 < ix < 34 and iy > 11
      t += 1
    }
    run {
      for round in 1..2 {
        repeat 3 { step() }
        f = 0.9 * f + 0.1 * (1 + t / 100) * L.w
        record "log.csv" force = force_on(L, f, solid), all = total(f(1)), here = sample(sum(f), [20.3, 9.1])
      }
      record "probes.npy" sample(f(2), probes)
      write "flow.vti" f, rho, T, u = velocity(L, f)
    }
"""
# Its rows are long enough for vectors that are clear of their ends.
GRAINS = """
    use lbm
    precision f32
    const L = D3Q7, kept = f32
    grid 150, 7, 12 periodic X, Z
    mask fluid = random(1) < 0.45 and iz > 4 and not 50 < ix < 90
    mask solid = not fluid
    lattice g(L) : kept = solid ? L.w : random(2) * L.w
    boundary g { solid: bounce_back(L, g); bottom: fixed_value(L, g, 1); top: insulated(L, g) }
    kernel step where not solid { g = advect(L, stream(g), 1.2, [0.02, 0, 0.01 * sin(y)]) }
    run { repeat 5 { step() }; print "{total(sum(g)):.17g}"; write "g.npy" g }
"""
SMALL = """
    use lbm
    const L = D2Q5
    grid 40, 9 periodic X, Y
    mask solid = random(1) < 0.7
    lattice f(L) = L.w
    boundary f { solid: bounce_back(L, f) }
    kernel step where not solid { f = advect(L, stream(f), 1.2, [0.05, 0]) }
    run { repeat 3 { step() } }
"""
DIFFERENT = "`f` may get different values in its solid cells"
LARGE = SMALL.replace("40, 9", "1024, 256")


def run_into(box, folder, spec, *options, **keywords):
    return box.run(spec, "--json", "-o", folder, "--checkpoint", f"{folder}/saved", *options, **keywords).json


def assert_as_dense(box, spec, *options, settings=(), **keywords):
    sparse = run_into(box, "sparse", spec, *options, *settings, **keywords)
    dense = run_into(box, "dense", spec, "--backend", "ref", *settings)
    assert sparse["sparse"] and not dense["sparse"] and sparse["printed"] == dense["printed"]
    assert_same_files(box / "sparse", box / "dense")
    return sparse


def verdict(box, spec, *options):
    (lattice,) = box.stencilc("explain", box.spec(spec), "--json", "--backend", "omp", *options).json[
        "lattices"
    ]
    return lattice


@pytest.mark.gpu
def test_files_and_checkpoints_are_those_of_a_dense_run(box, backend):
    assert_as_dense(box, PORES, *backend.options, *ON, env=QUICK)


@pytest.mark.gpu
@pytest.mark.parametrize("kept", ["f16", "f64"])
def test_three_dimensions_and_other_types(box, backend, kept):
    assert_as_dense(box, GRAINS, *backend.options, *ON, settings=("--set", f"kept={kept}"))


@pytest.mark.parametrize("width", [16, 64])
def test_other_widths_of_vector(box, width):
    compiler = f"{QUICK_COMPILER} -DSC_VECTOR_BYTES={width} -Wno-psabi"
    assert_as_dense(box, GRAINS, "--backend", "omp", *ON, env={"STENCILC_CC": compiler})


def test_solid_cells_hold_what_the_spec_gives_them(box):
    spec = SMALL.replace("= L.w", "= 3 * L.w").replace("step() }", "step(); f = f / 2 + L.w }")
    f, solid = box.fields(spec, "f solid", *ON, "--backend", "omp", env=QUICK)
    assert f.sum(axis=-1)[solid != 0] == pytest.approx(2 + 1 / 8, rel=1e-14)


def test_a_mask_may_mark_the_fluid(box):
    spec = GRAINS.replace("where not solid", "where fluid").replace(
        "solid ? L.w : random(2) * L.w", "2 * L.w"
    )
    assert [(way["mask"], way["in_solids"]) for way in verdict(box, spec, *ON)["sparse_by"]] == [
        ("fluid", False)
    ]
    assert_as_dense(box, spec, "--backend", "omp", *ON, env=QUICK)


def test_the_mask_that_leaves_out_most_is_taken(box):
    spec = SMALL.replace("mask solid", "mask posts = ix == 3\nmask solid").replace(
        "{ solid:", "{ posts, solid:"
    )
    spec = spec.replace("where not solid", "where not (posts or solid)")
    report = assert_as_dense(box, spec, "--backend", "omp", *ON, env=QUICK)
    (solid,) = box.fields(spec, "solid", "--backend", "ref")
    assert report["fluid_cells"] == (solid == 0).sum()


@pytest.mark.parametrize(
    ("spec", "options", "is_sparse"),
    [
        (LARGE, (), True),
        (LARGE, ("--copies", 1), True),
        (LARGE, ("--sparse", "off"), False),
        (LARGE, ("--fuse", 2), False),
        (LARGE.replace("< 0.7", "< 0.45"), (), False),
        (SMALL, (), False),
    ],
    ids=["mostly solid", "one copy", "off", "a depth", "mostly fluid", "small"],
)
def test_it_is_taken_where_it_pays(box, spec, options, is_sparse):
    assert box.run(spec, "--json", "--backend", "omp", *options, env=QUICK).json["sparse"] == is_sparse


def test_the_rock_takes_under_200_bytes_a_fluid_cell_even_at_its_peak(box):
    """The limit is far below one dense copy, and every allocation counts towards it."""
    options = ("--backend", "omp", "--grid", "160x80x40")
    limit = 200 * 0.16 * 160 * 80 * 40
    report = box.run(ROCK, "--json", "--set", "steps=2", "--memory", limit, *options).json
    assert report["sparse"] and report["memory_bytes"] < 200 * report["fluid_cells"]
    (way,) = verdict(box, ROCK, *options)["sparse_by"]
    foretold = way["other_bytes"] + way["bytes_per_fluid_cell"] * report["fluid_cells"]
    assert report["memory_bytes"] == pytest.approx(foretold, rel=0.02)


def test_a_lattice_that_stays_dense_is_still_refused_if_it_cannot_fit(box):
    spec = LARGE.replace("< 0.7", "< 0.1")
    assert "out of memory" in box.run(spec, "--backend", "omp", "--memory", "8MB", env=QUICK, status=3).stderr


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("step() }", "step(); solid = solid[1, 0] }", "`solid` changes (line 8 of test.stencil)"),
        ("= L.w", "= (1 + x / 99) * L.w", f"{DIFFERENT} (line 5"),
        ("step() }", "step(); f = L.w where ix < 3 }", f"{DIFFERENT} (line 8"),
        ("step() }", "step(); f = f[1, 0] }", f"{DIFFERENT} (line 8"),
        ("step() }", "step(); f(0) = f(0)[-1, 0] where not solid sweep X }", "`f` is used in a sweep"),
        ("run {", "mask full; run { f, full = f / 2, f(0) > 1;", "`full` is stored together with a lattice"),
        ("f(L) =", "f(L) as {pack: fn(g) => 2 * g, unpack: fn(v) => v / 2} =", "`f` is packed"),
        (" where not solid", "", "no mask leaves cells out of its steps"),
        ("mask solid = random(1) < 0.7\n    lattice f(L) = L.w", "lattice f(L)\n    mask solid = f(0) < x",
         "`f` is used before `solid` has its cells"),
    ],
)  # fmt: skip
def test_explain_says_why_a_lattice_is_dense(box, old, new, reason):
    assert old in SMALL
    lattice = verdict(box, SMALL.replace(old, new), *ON)
    assert lattice["dense_because"].startswith(reason) and lattice["sparse_by"] == []


def test_asking_in_vain_gives_a_warning(box):
    report = box.run(SMALL.replace("= L.w", "= x * L.w"), "--json", "--backend", "omp", *ON, env=QUICK).json
    assert not report["sparse"] and "stays dense: `f` may get different values" in report["warnings"][0]


def test_explain_shows_the_sparse_schedule(box):
    text = box.stencilc("explain", box.spec(SMALL), "--backend", "cuda", *ON).stdout
    assert "list: a thread for each fluid cell" in text and "a sparse lattice takes single steps" in text
    assert "sparse     without the cells where `solid` is true" in text
    assert (
        "dense      the grid is too small"
        in box.stencilc("explain", "test.stencil", "--backend", "omp").stdout
    )


def test_bench_and_verify_take_it_too(box):
    options = ("--json", "--backend", "omp", *ON)
    assert (
        box.stencilc("bench", box.spec(SMALL), *options, "--seconds", 0.01, env=QUICK).json["schedule"]
        == "list"
    )
    assert box.verify(SMALL, *options, env=QUICK).json["same_bits"]
    # Without a `run` its fields are random, and so it must become dense again.
    assert box.verify(SMALL.replace("run { repeat 3 { step() } }", ""), *options, env=QUICK).json["same_bits"]


@pytest.mark.gpu
@pytest.mark.parametrize("where", ["where not solid and 20 < ix < 30 and iy > 5", ""], ids=["fluid", "all"])
def test_a_nan_is_found_in_the_same_cell(box, backend, where):
    spec = SMALL.replace("grid 40", "param zero = 0\ngrid 40").replace("step() } }", "step() }; BREAK }")
    spec = spec.replace("BREAK", f"f(2) = sqrt(zero - f(2)) {where}")
    sparse = box.run(spec, "--json", *backend.options, *ON, env=QUICK, status=1).json
    dense = box.run(spec, "--json", "--backend", "ref", status=1).json
    assert sparse["sparse"] and "in the cell ix" in sparse["error"] and sparse["error"] == dense["error"]


def test_checkpoints_pass_between_dense_and_sparse_runs(box):
    spec = PORES.replace('"log.csv"', '"{round}.csv"')
    (expected,) = box.fields(spec, "f", "--backend", "ref")
    for number, (first, second) in enumerate([("on", "off"), ("off", "on")]):
        (box / f"blocked{number}/2.csv").mkdir(parents=True)
        saving = ("--backend", "omp", "--checkpoint", f"saved{number}")
        box.run(
            spec,
            *saving,
            "--checkpoint-every",
            1e-9,
            "-o",
            f"blocked{number}",
            "--sparse",
            first,
            env=QUICK,
            status=3,
        )
        resuming = ("--resume", f"saved{number}", "--sparse", second, "--json", "--out", "f=f.npy")
        assert box.run(spec, *saving, *resuming, env=QUICK).json["sparse"] == (second == "on")
        assert_same_bits(np.load(box / "f.npy"), expected)


@pytest.mark.gpu
def test_ranks_give_the_files_of_one_process(box, backend):
    assert Twin(box, GRAINS).check(3 if backend.name == "omp" else 2, *backend.options, *ON, env=QUICK)[
        "sparse"
    ]


def test_ranks_share_dense_fields_and_boxes_too(box):
    twin = Twin(box, PORES.replace('record "probes.npy" sample(f(2), probes)', ""))
    assert twin.check(4, "--backend", "omp", *ON, env=QUICK)["sparse"]
    report = Twin(box, PORES).check(2, "--backend", "omp", *ON, env=QUICK)
    assert not report["sparse"] and "`f` is read by data among ranks" in report["warnings"][0]


def source_of_step(box, *options):
    dump = box.stencilc("explain", box.spec(GRAINS), *options, *ON, "--dump", "print").stdout
    (step,) = {source.split("\n", 1)[1] for source in dump.split("// Group ") if "kernel_step(" in source}
    return step


def test_nvrtc_takes_the_sparse_kernels(box):
    assert "popc" in nvrtc.compile_to_ptx(source_of_step(box, "--backend", "cuda"))


@pytest.mark.parametrize(("compiler", "precision"), [("gcc", "f32"), ("clang", "f64")])
def test_avx512_gathers_far_neighbours_with_one_instruction(box, compiler, precision):
    options = ("--backend", "omp", "--precision", precision, "--set", f"kept={precision}")
    box.write("step.c", source_of_step(box, *options))
    assembly = execute(compiler, "-O1", "-march=skylake-avx512", "-S", "-o", "-", box / "step.c").stdout
    assert "vgather" in assembly and "sc_gather_far" not in assembly
