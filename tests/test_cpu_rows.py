"""What the CPU does only on large grids gives the bits of `ref`: streaming, padded planes, shared slabs."""

import re

import numpy as np
import pytest
from harness import ROOT, assert_same_bits
from standalone import NEAR_END, OWN_PADDING, Standalone
from test_fusion import CASES, random_inputs, spec_of

OMP = ("--backend", "omp")
TINY_CACHES = {"STENCILC_CPU_CACHES": "1,1"}
STREAM_ZEROS = ("-include", f"{ROOT}/tests/streamed_zeros.h")

# Many stores wait for whole cache lines, which these boxes and rows cut at both ends.
MANY_STORES = """
grid 83, 9, 4 periodic Y
field u(8) = [random(k) for k in 1..8], v(8), w(8) : f16
boundary u { faces: 1 }
kernel spread where ix > 20 and ix < 70 { v = u[-1, 1, 0] + u[2, 0, -1] }
kernel back { u, w = 0.4 * (v + u[1, 0, 0]), v }
run { repeat 3 { spread(); back() } }
"""


def assert_as_ref(box, spec, names, *options, inputs=(), env=None):
    expected = box.fields(spec, names, "--backend", "ref", *inputs)
    actual = box.fields(spec, names, *OMP, *options, *inputs, env=env)
    for field, wanted in zip(actual, expected, strict=True):
        assert_same_bits(field, wanted)


@pytest.mark.parametrize("name", ["box_and_ghosts_2d", "leapfrog_3d", "masked_lattice_3d"])
def test_streamed_steps_give_the_bits_of_ref(box, name):
    case = CASES[name]
    inputs = random_inputs(box, case)
    options = ("--fuse", 1, "--patch", "1x2")
    assert_as_ref(box, spec_of(case), " ".join(case.fields), *options, inputs=inputs, env=TINY_CACHES)


@pytest.mark.parametrize("precision", ["f32", "f64"])
@pytest.mark.parametrize("compiler", ["cc", "cc -DSC_VECTOR_BYTES=16", "cc -DSC_VECTOR_BYTES=64 -Wno-psabi"])
def test_lines_are_streamed_whole_with_any_vector(box, compiler, precision):
    environment = TINY_CACHES | {"STENCILC_CC": compiler}
    assert_as_ref(box, MANY_STORES, "u v w", "--fuse", 1, inputs=("--precision", precision), env=environment)


def streamed_lines(values):
    """How many of the cache lines are zeros, as all of a line or none of it must be."""
    zeros = (values == 0).reshape(-1, 64 // values.itemsize)
    assert (zeros.any(axis=1) == zeros.all(axis=1)).all()
    return zeros.all(axis=1).sum()


@pytest.mark.unsanitized  # it replaces one of gcc's built-in functions
@pytest.mark.parametrize(("precision", "lines"), [("f32", 3), ("f64", 7)])
def test_a_line_that_a_box_cuts_is_not_streamed(box, precision, lines):
    spec = f"""
    precision {precision}
    grid 80, 40
    field u, v
    kernel step where ix > 0 and ix < 70 {{ v = u + 2 }}
    run {{ v += 1; step() }}
    """
    environment = TINY_CACHES | {"STENCILC_CC": " ".join(("gcc", *STREAM_ZEROS))}
    [v] = box.fields(spec, "v", *OMP, env=environment)
    assert streamed_lines(v) == 40 * lines


@pytest.mark.unsanitized
def test_a_standalone_row_streams_only_the_lines_that_are_its_own(box):
    spec = "precision f32; grid 9, 9 periodic X; field u = 1; kernel step { u = u[-1, 0] + 1 }"
    program = Standalone(box, spec, ("step",), "omp")
    program.build(*STREAM_ZEROS)
    for nx in (29, 201):
        program.run((nx, 64))
        inside_rows = sum((y + 1) * nx // 16 - (y * nx + 15) // 16 for y in range(64))
        assert streamed_lines(np.fromfile(box / "u.bin", np.float32)) == inside_rows
        program.run((nx, 64), OWN_PADDING)
        assert not np.fromfile(box / "u.bin", np.float32).any()
    # A row of 32 cells holds two lines if it starts one, and otherwise one.
    for gap, at_end, starting_lines in (0, 0, 64), (4, 0, 16), (0, NEAR_END, 0):
        program.run((32, 64), gap, at_end)
        assert (np.fromfile(box / "u.bin", np.float32) == 0).sum() == 16 * (64 + starting_lines)


@pytest.mark.parametrize("cells", [2, 16, 45])
def test_rings_repeat_the_ends_of_periodic_rows(box, cells):
    spec = f"""
    grid {cells}, 7, 6 periodic X, Y, Z
    field u = random(1), v : f16 = random(2)
    run {{ repeat 7 {{ u, v = (u[-3, 1, 0] + u[18, 0, -1] + v[1, -1, 1]) / 3, u[-1, 0, 0] }} }}
    """
    blocks = ("--schedule", "shared", "--tile", "64x3x4", "--fuse", 3)
    assert "blocks: 3 steps" in box.stencilc("explain", box.spec(spec), *OMP, *blocks).stdout
    assert_as_ref(box, spec, "u v", *blocks)


@pytest.mark.parametrize("fuse", [1, 3])
@pytest.mark.parametrize("grid", ["128, 128, 100 periodic Z", "1500, 1100"])
def test_threads_help_with_each_others_slabs(box, grid, fuse):
    spec = f"""
    use fd
    grid {grid}
    field u = random(1), kept = 0
    boundary u {{ left, right, bottom, top: 1 }}
    run {{ repeat 4 {{ u, kept = u + 0.1 * laplace(u), kept + u }}; kept = kept / total(u * kept) }}
    """
    assert_as_ref(box, spec, "kept", "--threads", 3, "--fuse", fuse)


def drifting(grid):
    """Each cell counts its steps in `kept`, so one that is done twice or not at all shows."""
    return f"""
    grid {grid}
    field u = random(1), kept = 0
    boundary u {{ faces: 1 }}
    run {{ repeat 36 {{ u, kept = (u[1, 1, -1] + u[0, -1, 1] + u[-1, 0, 0]) / 3, kept + u }} }}
    """


@pytest.mark.parametrize("periodic", ["", "periodic Y, Z"])
def test_a_thread_with_a_thin_block_takes_planes_from_a_thick_one(box, periodic):
    blocks = ("--schedule", "shared", "--tile", "64x32x199", "--fuse", 3, "--threads", 2)
    spec = drifting(f"61, 33, 199 {periodic}")
    assert "blocks: 3 steps" in box.stencilc("explain", box.spec(spec), *OMP, *blocks).stdout
    assert_as_ref(box, spec, "u kept", *blocks)


@pytest.mark.parametrize("team", ["2", "9"])
@pytest.mark.parametrize("periodic", ["", "periodic Y, Z"])
def test_wedges_follow_their_slabs_tile_by_tile_in_a_team_of_any_size(box, periodic, team):
    tiles = ("--tile", "64x3", "--fuse", 4, "--threads", 9)
    spec = drifting(f"61, 47, 67 {periodic}")
    assert "wavefront: 4 steps" in box.stencilc("explain", box.spec(spec), *OMP, *tiles).stdout
    assert_as_ref(box, spec, "u kept", *tiles, env={"OMP_THREAD_LIMIT": team})


def test_padded_planes_are_no_part_of_a_field(box):
    values = np.random.default_rng(1).random((3, 128, 128))
    box.write("u.npy", values)
    spec = "precision f64\ngrid 128, 128, 3 periodic Z\nfield u\nrun { u = u[0, 0, 1] }"
    for backend in ("ref", "omp"):
        [result] = box.fields(spec, "u", "--backend", backend, "--in", "u=u.npy")
        assert_same_bits(result, np.roll(values, -1, axis=0))


def test_a_non_finite_cell_is_found_past_padded_planes(box):
    spec = """
    grid 128, 128, 4
    field u = 1
    kernel step { u = u / (ix == 5 and iy == 127 and iz == 2 ? 0 : 1) }
    run { step() }
    """
    assert "the cell ix = 5, iy = 127, iz = 2" in box.run(spec, *OMP, status=1).stderr


@pytest.mark.parametrize("caches", ["512", "512,", "0,1", "1,2,3", "1M,32M"])
def test_mistyped_cache_sizes_are_refused(box, caches):
    result = box.run("grid 4\nfield u\nrun { u = 1 }", *OMP, env={"STENCILC_CPU_CACHES": caches}, status=2)
    assert f"STENCILC_CPU_CACHES is '{caches}'" in result.stderr


def test_blocks_leave_very_far_reads_to_a_wavefront(box):
    spec = """
    grid 20, 7, 6 periodic X, Y, Z
    field u = random(1)
    run { repeat 4 { u = (u[1, 33000, 33000] + u[0, -33000, -33000]) / 2 } }
    """
    assert_as_ref(box, spec, "u", "--schedule", "shared", "--fuse", 2)


def test_a_packed_lattice_is_fused_as_deep_as_asked_even_where_that_does_not_pay(box):
    options = ("--backend", "omp", "--grid", "192x192x96", "--fuse", 3, "--tile", "192x2x96")
    plan = box.stencilc(
        "explain", ROOT / "bench/packed.stencil", *options, env={"STENCILC_CPU_CACHES": "512,8192"}
    )
    assert "blocks: 3 steps in a pass" in plan.stdout and not plan.stderr


def test_verify_takes_blocks_if_asked(box):
    compiler = box.write(
        "cc", '#!/bin/sh\nfor word; do case $word in *.c) cat "$word" >> seen.c;; esac; done\nexec cc "$@"\n'
    )
    compiler.chmod(0o755)
    spec = "grid 9, 7, 6 periodic X, Y, Z; field u = random(1); run { repeat 4 { u = u[1, 1, 1] / 2 } }"
    box.verify(spec, *OMP, "--schedule", "shared", "--fuse", 2, env={"STENCILC_CC": compiler})
    assert "_fused2" in (box / "seen.c").read_text()


def test_a_lattice_with_rows_of_256_takes_two_copies_and_under_a_word_a_cell(box):
    spec = box.spec(spec_of(CASES["masked_lattice_3d"]))
    plan = box.stencilc("explain", spec, *OMP, "--grid", "256x256x64", "--json").json
    assert 2 * 19 <= plan["memory_bytes"] / (4 * 256 * 256 * 64) <= 2 * 19 + 1


def test_thick_wedges_come_in_many_tiles_so_that_threads_can_share_them(box):
    def rows(periodic, threads):
        spec = box.spec(drifting(f"32, 200, 40 {periodic}"))
        options = (*OMP, "--fuse", 9, "--threads", threads)
        plan = box.stencilc("explain", spec, *options, env={"STENCILC_CPU_CACHES": "2048,65536"}).stdout
        return int(re.search(r"tiles of (\d+) rows", plan)[1])

    assert rows("", 2) <= 20
    assert rows("", 1) == rows("periodic Z", 2) == 200
