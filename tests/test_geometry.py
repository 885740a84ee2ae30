"""STL files as masks and distances."""

import re

import numpy as np
import pytest
from harness import assert_same_bits
from meshes import ascii_stl, binary_stl, cuboid, torus

REF = ("--backend", "ref", "--quiet")
CUBE = cuboid([0, 0, 0], [4, 4, 4])


def centres(*counts):
    """(nz, ny, nx, axes)"""
    return np.stack(np.meshgrid(*(np.arange(n) + 0.5 for n in counts[::-1]), indexing="ij")[::-1], axis=-1)


def box_distance(points, low, high):
    beyond = np.maximum(np.subtract(low, points), points - high)
    return np.linalg.norm(np.maximum(beyond, 0), axis=-1) + np.minimum(beyond.max(axis=-1), 0)


def turn(axis, degrees):
    c, s = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.roll([[1, 0, 0], [0, c, -s], [0, s, c]], axis, axis=(0, 1))


def load(box, mesh, grid, options="", kind="mask"):
    """The array, and the warnings."""
    box.write("a.stl", mesh if isinstance(mesh, bytes) else binary_stl(mesh))
    done = box.run(f'grid {grid}; {kind} m = load("a.stl"{options})', "--out", "m=m.npy", *REF)
    return np.load(box / "m.npy"), done.stderr


@pytest.mark.parametrize(
    "data",
    [
        binary_stl(CUBE, b"solid, though binary"),
        ascii_stl(CUBE),
        b"\xef\xbb\xbf" + ascii_stl(CUBE, "a b").upper().replace(b"\n", b"\r\n").replace(b".", b","),
        ascii_stl(CUBE[:5]) + ascii_stl(CUBE[5:], ""),
        binary_stl(CUBE[:, ::-1]),
        binary_stl(np.concatenate([CUBE[:3, ::-1], CUBE[3:]])),
    ],
    ids=["binary", "ascii", "foreign", "two solids", "inside out", "some flipped"],
)
def test_cube_holds_64_cells_though_rays_meet_its_diagonals(box, data):
    mask, warnings = load(box, data, "6, 7, 8 origin -1, -2, -3")
    assert mask.sum() == 64 and mask[3:7, 2:6, 1:5].all() and warnings == ""


def test_rays_through_corners_edges_and_faces(box):
    mask, warnings = load(box, CUBE + 0.5, "6, 6, 6")
    assert mask.sum() == 64 and mask[:4, :4, :4].all() and warnings == ""
    signs = np.array(np.meshgrid(*[[1, -1]] * 3)).reshape(3, -1).T
    octahedron = np.array([np.diag(s * 4)[:: s.prod()] for s in signs]) + 5.5
    mask, warnings = load(box, octahedron, "11, 11, 11")
    reach = np.abs(centres(11, 11, 11) - 5.5).sum(axis=-1)
    assert mask[reach < 4].all() and not mask[reach > 4].any() and warnings == ""


def test_overlaps_and_cavities(box):
    parts = ([1, 1, 1], [7, 7, 7]), ([5, 2, 2], [12, 5, 5]), ([2, 2, 2], [4, 4, 4])
    mesh = np.concatenate([cuboid(*parts[0]), cuboid(*parts[1]), cuboid(*parts[2])[:, ::-1]])
    first, second, cavity = (box_distance(centres(10, 8, 8), *part) < 0 for part in parts)
    assert np.array_equal(load(box, mesh, "10, 8, 8")[0], first & ~cavity | second)


def inside(parts, grid):
    return [box_distance(centres(*grid), *part) < 0 for part in parts]


@pytest.mark.parametrize("seed", range(24))
def test_an_assembly_holds_the_same_cells_however_its_parts_and_facets_are_wound(box, seed):
    """A housing with a cavity, and parts that stick out of it, may touch it and may overlap each other."""
    random, grid = np.random.default_rng(seed), (14, 12, 12)
    housing, cavity = ([0, 0, 0], [10, 12, 12]), ([1, 1, 1], [5, 11, 11])
    lows = np.column_stack([random.integers(6, 11, 3), random.integers(0, 4, (3, 2)) * 2])
    parts = [(low, [11 + i, low[1] + 6, low[2] + 6 - i]) for i, low in enumerate(lows)]
    mirrored = random.choice([1, -1])  # a mirrored housing has its cavity turned with it
    shells = [cuboid(*housing)[:, ::mirrored], cuboid(*cavity)[:, ::-mirrored]]
    shells += [cuboid(*part)[:, :: random.choice([1, -1])] for part in parts]
    for shell in shells * (seed % 2):
        facet = random.integers(12)
        shell[facet] = shell[facet, ::-1]
    mesh = np.concatenate([shells[i] for i in random.permutation(len(shells))])
    outer, hollow, *others = inside([housing, cavity, *parts], grid)
    wanted = outer & ~hollow | np.any(others, axis=0)
    assert np.array_equal(load(box, mesh, "14, 12, 12")[0], wanted)
    assert np.array_equal(
        load(box, mesh, "9, 12 origin 2, 0", ", center = [6.5, 6, -0.5]")[0], wanted[6, :, 2:11]
    )


def test_a_mirrored_part_within_the_box_of_a_hollow_one_is_solid(box):
    ring, key = torus(7, 3, 48, 24) + [12, 12, 4], ([10, 11, 3], [19, 13, 5])
    alone, _ = load(box, ring, "24, 24, 8")
    mask, _ = load(box, np.concatenate([ring, cuboid(*key)[:, ::-1]]), "24, 24, 8")
    assert np.array_equal(mask, alone | inside([key], (24, 24, 8))[0])


@pytest.mark.parametrize("island", [1, -1])
@pytest.mark.parametrize("first", [0, 1], ids=["closed", "with a hole"])
def test_a_cavity_stays_one_with_an_island_in_it(box, island, first):
    parts = [([k] * 3, [10 - k] * 3) for k in (0, 2, 4)]
    mesh = np.concatenate([cuboid(*part)[:, ::way] for part, way in zip(parts, (1, -1, island), strict=True)])
    outer, cavity, inner = inside(parts, (10, 10, 10))
    assert np.array_equal(load(box, mesh[first:], "10, 10, 10")[0], outer & ~cavity | inner)


@pytest.mark.parametrize("way", [1, -1])
def test_cavities_that_overlap_are_joined(box, way):
    parts = ([0] * 3, [8] * 3), ([1] * 3, [5] * 3), ([3] * 3, [7] * 3)
    mesh = np.concatenate([cuboid(*parts[0]), *(cuboid(*part)[:, ::-1] for part in parts[1:])])[:, ::way]
    block, first, second = inside(parts, (8, 8, 8))
    wanted = block & ~first & ~second
    assert np.array_equal(load(box, mesh, "8, 8, 8")[0], wanted)
    box.run(
        'grid 8, 8, 8; mask m along Y, Z = load("a.stl"); mask n along Y = load("a.stl")',
        "--out=m=m.npy",
        "--out=n=n.npy",
        *REF,
    )
    assert np.array_equal(np.load(box / "m.npy"), wanted[..., 4])
    assert np.array_equal(np.load(box / "n.npy"), wanted[4, :, 4])


def test_touching_boxes_in_any_order_of_triangles_are_joined(box):
    parts = [([x, y, 0], [x + 3, y + 3, 3]) for x, y in ((0, 0), (3, 0), (3, 3), (6, 6), (1, 1))]
    mesh = np.concatenate([cuboid(*part) for part in parts])
    for seed in range(6):
        mask, _ = load(box, np.random.default_rng(seed).permutation(mesh), "9, 9, 3")
        assert np.array_equal(mask, np.any(inside(parts, (9, 9, 3)), axis=0))


@pytest.mark.parametrize("sizing", ["size = 2 * nx / 3 * dx", "scale = 1/10"])
def test_placed_turned_and_measured(box, sizing):
    mesh = cuboid([100, 200, 300], [140, 220, 315])
    grid = "24, 25, 13 extent 6, 5, 5.2 origin -3, 0, 1"
    options = f", center = [0.1, 2.5, 3.6], {sizing}, rotate = [20, -35, 50]"
    points = centres(24, 25, 13) * [0.25, 0.2, 0.4] + [-3, 0, 1] - [0.1, 2.5, 3.6]
    half = np.array([2, 1, 0.75])
    exact = box_distance(points @ (turn(2, 50) @ turn(1, -35) @ turn(0, 20)), -half, half)
    mask, warnings = load(box, mesh, grid, options)
    assert np.array_equal(mask, exact < 0) and warnings == ""
    near, _ = load(box, mesh, grid, options + ", distance = true", "field")
    assert np.allclose(near, exact.clip(-1.2, 1.2), rtol=0, atol=1e-5)
    far, _ = load(box, mesh, grid, options + ", distance = true, band = 9", "field")
    assert np.allclose(far, exact, rtol=0, atol=1e-5)


def test_without_a_center_scale_multiplies_coordinates_and_size_keeps_the_middle(box):
    assert load(box, (CUBE + 2) * 1000, "8, 8, 8", ", scale = 0.001")[0][2:6, 2:6, 2:6].all()
    mask, _ = load(box, CUBE + 2, "8, 8, 8", ", size = 2")
    assert mask.sum() == 8 and mask[3:5, 3:5, 3:5].all()


def test_curved_surface_and_its_sections(box):
    ring, points = torus(7, 3, 96, 48), centres(24, 24, 9) - [12, 12, 4.5]
    radius = np.hypot(points[..., 0], points[..., 1])
    distance, warnings = load(box, ring, "24, 24, 9", ", center = [12, 12, 4.5], distance = true", "field")
    assert np.allclose(distance, (np.hypot(radius - 7, points[..., 2]) - 3).clip(-3, 3), atol=0.015)
    assert warnings == ""
    for center, half_width in ("[12, 12]", 3), ("[12, 12, 1.8]", 2.4):
        flat, warnings = load(box, ring + 50, "24, 24", f", center = {center}, distance = true", "field")
        assert np.allclose(flat, (abs(radius[0] - 7) - half_width).clip(-3, 3), atol=0.02) and warnings == ""
    assert np.array_equal(load(box, ring, "24", ", center = [12]")[0], abs(abs(points[0, 0, :, 0]) - 7) < 3)
    plank, _ = load(box, cuboid([0, 0, 0], [6, 2, 1]), "8, 8", ", center = [4, 4], rotate = 90")
    assert plank.sum() == 12 and plank[1:7, 3:5].all()


def test_distance_is_negative_exactly_in_the_mask(box):
    distance, _ = load(box, CUBE + 0.5, "6, 6, 6", ", distance = true", "field")
    assert np.array_equal(distance < 0, load(box, CUBE + 0.5, "6, 6, 6")[0])


@pytest.mark.parametrize(
    ("kept", "where"),
    [(np.r_[0:2, 4:12], "(5, 1, 1) to (5, 5, 5)"), (np.r_[4:12], "(1, 1, 1) to (5, 5, 5)")],
    ids=["lid", "both ends"],
)
def test_open_mesh_warns_and_is_filled(box, kept, where):
    mask, warnings = load(box, CUBE[kept] + 1, "8, 7, 6")
    assert mask.sum() == 64 and mask[1:5, 1:5, 1:5].all()
    assert re.fullmatch(
        rf"test.stencil:1:\d+: warning: a.stl is open at .* {re.escape(where)};.*\n", warnings
    )


@pytest.mark.parametrize(
    ("low", "high", "cells"),
    [
        ([8, 1, 2.6], [11, 4, 2.9], 0),
        ([8, 2.2, 1], [11, 2.9, 4], 9),
        ([8, 1.8, 1.8], [11, 2.1, 2.1], 0),
        ([9.7, 2.7, 2.7], [9.9, 2.9, 2.9], 0),
    ],
    ids=["lost plate", "caught plate", "wire", "speck"],
)
def test_thin_part_warns_where_it_is(box, low, high, cells):
    mask, warnings = load(box, np.concatenate([CUBE, cuboid(low, high)]), "12, 6, 6")
    assert mask.sum() == 64 + cells and "a.stl is thinner than a cell at" in warnings
    points = np.array([text.split(",") for text in re.findall(r"\((.*?)\)", warnings)], float)
    assert len(points) == 3 and (box_distance(points, low, high) < 1e-3).all()


def test_mesh_outside_the_grid_warns_also_in_json(box):
    box.write("a.stl", binary_stl(CUBE * 1000 + 500))
    report = box.run("grid 4, 4, 4; mask m; run {}", "--in", "m=a.stl", "--json", *REF).json
    assert "outside the grid: it reaches from (500, 500, 500) to (4500, 4500, 4500)" in report["warnings"][0]


@pytest.mark.parametrize(("scale", "warns"), [([1000, 1000, 1000], True), ([1000, 1000, 0.5], False)])
def test_mesh_in_the_wrong_units_warns_but_a_wide_floor_does_not(box, scale, warns):
    box.write("a.stl", binary_stl(CUBE * scale))
    notes = box.run("grid 4, 4, 4; mask m; run {}", "--in", "m=a.stl", *REF).stderr
    assert ("a.stl is far larger than the grid" in notes) == warns


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", "", "it is empty"),
        (b"<html>" * 30, "", "neither a binary STL nor text"),
        (binary_stl(CUBE, b"solid")[:-7], "", "12 triangles has 684 bytes, but this has 677"),
        (binary_stl(CUBE[:0]), "", "no triangles"),
        (b"solid a\nendsolid a", "", "no triangles"),
        (binary_stl(CUBE * np.nan), "", "triangle 1 has a corner that is not finite"),
        (ascii_stl(CUBE)[:-30], "", "cut short"),
        (ascii_stl(CUBE).replace(b"4.000000e+00", b"4.0x", 1), "", "line 4 has `4.0x` where a finite number"),
        (binary_stl(CUBE * 1e30), "", "check its units"),
        (binary_stl(CUBE), ", size = -nx", "`size` must be a positive number"),
        (binary_stl(CUBE), ", size = 1, scale = 1", "not both"),
        (binary_stl(CUBE), ", center = [1, 2]", "a component for each of the grid's axes"),
        (binary_stl(CUBE), ", center = [x, 1, 2]", "`center`"),
        (binary_stl(CUBE), ", rotate = [1, 2]", "degrees about x, y and z"),
        (binary_stl(CUBE), ", band = 1", "only for `distance = true`"),
        (binary_stl(CUBE), ", distance = true, band = 0", "`band` must be a positive number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refused(box, data, options, message):
    box.write("a.stl", data)
    assert (
        message in box.run(f'grid 4, 4, 4; field m = load("a.stl"{options}); run {{}}', *REF, status=2).stderr
    )


def test_curved_wall_from_a_mesh_flows_as_from_a_formula(box):
    box.write("ring.stl", binary_stl(torus(40, 3.3, 256, 512)))
    spec = """
        use lbm
        const L = D2Q9
        grid 14, 12 periodic X, Y
        field d = DISTANCE
        mask body = d < 0
        lattice f(L) = equilibrium(L, 1, [0.05, 0])
        boundary f { body: curved_wall(L, f, d) }
        run { repeat 20 { f = bgk(L, stream(f), 1.2) where not body } }
    """
    meshed = 'load("ring.stl", center = [46.2, 6.1], rotate = [90, 0, 0], distance = true)'
    (exact,) = box.fields(spec.replace("DISTANCE", "hypot(x - 6.2, y - 6.1) - 3.3"), "f", *REF)
    (flow,) = box.fields(spec.replace("DISTANCE", meshed), "f", *REF)
    assert abs(flow - exact).max() < 2e-5 < 1e-3 < np.ptp(exact[..., 1])


@pytest.mark.gpu
def test_every_back_end_gets_the_same_cells(box, backend):
    box.write("a.stl", binary_stl(torus(4, 2, 12, 8)))
    spec = 'grid 19, 13, 7; field d = load("a.stl", center = [9, 6, 3], rotate = [9, 8, 7], distance = true)'
    assert_same_bits(*box.fields(spec, "d", *backend.options), *box.fields(spec, "d", *REF))
