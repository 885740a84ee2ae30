"""A packed lattice in 3-D adds its links up axis by axis. The flow must stay that of the populations."""

import random
import re

import numpy as np
import pytest
from harness import assert_same_bits
from launcher import Twin

COLLISIONS = {
    "regularized": ("hermite_moments", ("D3Q15", "D3Q19", "D3Q27")),
    "cumulant": ("gaussian_moments", ("D3Q19", "D3Q27")),
}
FACES = {"X": ("left", "right"), "Y": ("bottom", "top"), "Z": ("back", "front")}
WALLS = ("bounce_back(L, f)", "bounce_back(L, f, wind)")
INLET = "equilibrium(L, 1, wind)"
# Rules that read neighbours which are costly to unpack take long to compile, and have tests of their own.
FACE_RULES = {"regularized": (*WALLS, INLET, "slip(L, f)", "outflow(L, f)"), "cumulant": (*WALLS, INLET)}

BOX = """
    use lbm
    precision f32
    const L = {lattice}, storage = real, wind = [0.02, -0.01, 0.015]
    param omega = 1.4
    grid {grid}
    mask grit = random(1) < {grit}, ball = hypot(x - 3, y - 2, z - 1) < 2.5
    let start = equilibrium(L, 1 + random(2) / 50, wind * random([3, 4, 5]))
    lattice f(L) : storage PACKING = {collision}(L, start, 1)
    boundary f {{ {rules} }}
    kernel step {where} {{
      let g = stream(f)
      f = {collision}(L, g, {rate})
    }}
    run {{ repeat 5 {{ step() }} }}
"""


def random_flow(seed, cells):
    """The spec with a packing, and without."""
    dice = random.Random(seed)
    collision = list(COLLISIONS)[seed % 2]
    packing, lattices = COLLISIONS[collision]
    periodic = [axis for axis in FACES if dice.random() < 0.3]
    rules = [
        f"{face}: {dice.choice(FACE_RULES[collision])}"
        for axis in FACES
        if axis not in periodic
        for face in FACES[axis]
    ]
    masks = dice.sample(("grit", "ball"), dice.choice((0, 1, 2, 2)))
    rules += [f"{mask}: {dice.choice(WALLS)}" for mask in masks]
    dice.shuffle(rules)
    spec = BOX.format(
        lattice=dice.choice(lattices),
        grid=cells + (f" periodic {', '.join(periodic)}" if periodic else ""),
        grit=dice.choice((0.002, 0.1)),
        rules="; ".join(rules),
        where=f"where not ({' or '.join(masks)})" if masks and dice.random() < 0.7 else "",
        collision=collision,
        rate=dice.choice(("omega", "smagorinsky(L, g, omega, 0.2)")),
    ).replace("boundary f {  }", "")
    return spec.replace("PACKING", f"as {packing}(L)"), spec.replace("PACKING", "")


def has_partial_sums(box, spec):
    return "_for_z" in box.stencilc("explain", box.spec(spec), "--dump", "unpack").stdout


# ---- The flow


@pytest.mark.parametrize("seed", range(24))
def test_any_walls_give_the_flow_of_the_populations(box, seed):
    packed, plain = random_flow(seed, "7, 6, 5")
    assert has_partial_sums(box, packed)
    flows = [box.fields(spec, "f", "--backend", "ref", "--precision", "f64")[0] for spec in (packed, plain)]
    np.testing.assert_allclose(*flows, rtol=0, atol=1e-14, equal_nan=False)


# The mean is stored in place, so a cell that was done twice would show.
TUNNEL = """
    use lbm
    precision f32
    const L = {lattice}, wind = [0.05, 0, 0]
    grid {grid}
    field far = {far}
    boundary far {{ faces: mirror(far) }}
    mask body = far < 0
    lattice f(L) PACKING = {collision}(L, equilibrium(L, 1, 0.05 * random([1, 3, 4])), 1)
    boundary f {{ body: curved_wall(L, f, far); top: pressure(L, f, 1); faces: bounce_back(L, f, wind) }}
    field mean_density
    kernel step where not body {{
      let g = stream(f)
      f = {collision}(L, g, 1.7)
      mean_density += (density(L, g) - mean_density) / 4
    }}
    run {{ repeat 4 {{ step() }} }}
"""
BALL = "hypot(x - 4, y - 3, z - 2) - 1.6"


def tunnel(collision, lattice, grid, far=BALL):
    spec = TUNNEL.format(**locals())
    return spec.replace("PACKING", f"as {COLLISIONS[collision][0]}(L)"), spec.replace("PACKING", "")


@pytest.mark.parametrize("collision", COLLISIONS)
def test_rules_that_read_neighbours_give_the_flow_of_the_populations(box, collision):
    packed, plain = tunnel(collision, "D3Q27", "9, 6, 5")
    assert has_partial_sums(box, packed)
    flows = [box.fields(each, "f", "--backend", "ref", "--precision", "f64")[0] for each in (packed, plain)]
    np.testing.assert_allclose(*flows, rtol=0, atol=1e-14, equal_nan=False)


def test_a_costly_rule_along_x_has_the_flow_without_them(box):
    packed, plain = (spec.replace("top:", "right:") for spec in tunnel("cumulant", "D3Q19", "9, 6, 5"))
    assert not has_partial_sums(box, packed)
    flows = [box.fields(each, "f", "--backend", "ref", "--precision", "f64")[0] for each in (packed, plain)]
    np.testing.assert_allclose(*flows, rtol=0, atol=1e-14, equal_nan=False)


CLOSED = """
    use lbm
    precision f32
    const L = {lattice}
    grid 9, 6, 5
    mask ball = hypot(x - 4, y - 3, z - 2) < 1.6
    lattice f(L) as {packing}(L) = ball ? {inside} : equilibrium(L, 1.03, [0.05 * random(1), 0, 0])
    boundary f {{ top: bounce_back(L, f, [0.05, 0, 0.02]); faces, ball: bounce_back(L, f) }}
    run {{
      var before = total(density(L, f), where = not ball)
      repeat 20000 {{ f = {collision}(L, stream(f), 1.5) where not ball }}
      var gained = total(density(L, f), where = not ball) / before - 1
      expect abs(gained) < 1e-5, "{{gained}}"
    }}
"""


@pytest.mark.parametrize("collision", COLLISIONS)
def test_a_closed_box_keeps_its_mass_whatever_its_solid_holds(box, collision):
    """A bias of one rounding a step would change the mass by 4e-5 of itself, and a leak by far more."""
    spec = CLOSED.format(lattice="D3Q27", packing=COLLISIONS[collision][0], inside="7 * L.w", **locals())
    assert has_partial_sums(box, spec)
    box.run(spec, "--backend", "omp", "--threads", 1)


def test_a_field_that_is_no_lattice_has_them_too(box):
    """Its packing has weights that f32 does not hold, and it has no rule but zero."""
    spec = """
        const c = [[i % 3 - 1, floor(i / 3) % 3 - 1, floor(i / 9) - 1] for i in range(27)]
        fn spread(m) = [m(0) / 27 + m(1) * k(X) * k(Z) / 12 + 3/7 * m(2) * k(Y) for k in c]
        fn gathered(v) = [sum(v), dot(v, [k(X) * k(Z) for k in c]), 7/54 * dot(v, [k(Y) for k in c])]
        grid 6, 5, 4 periodic Y
        field v(27) PACKING = spread(random([1, 2, 3]))
        boundary v { faces: 0 }
        kernel step { v = spread(sin(gathered([v(i)[c(i)] for i in range(27)]))) }
        run { repeat 3 { step() } }
    """
    packed, plain = (spec.replace("PACKING", way) for way in ("as {pack: gathered, unpack: spread}", ""))
    assert has_partial_sums(box, packed)
    np.testing.assert_allclose(*(box.fields(each, "v")[0] for each in (packed, plain)), rtol=0, atol=1e-14)


# ---- The same bits


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("seed", "cells", "options"),
    [
        (2, "131, 19, 11", ("--fuse", 2)),
        (5, "64, 9, 13", ("--fuse", 1, "--set", "storage=f16")),
        (8, "35, 7, 9", ("--fuse", 2, "--patch", "1x1", "--tile", "8x4x3")),
    ],
    ids=["fused", "f16", "one cell"],
)
def test_every_schedule_has_the_same_bits(box, backend, seed, cells, options):
    spec, _ = random_flow(seed, cells)
    assert has_partial_sums(box, spec)
    (actual,) = box.fields(spec, "f", *backend.options, *options)
    storage = options[2:] if "--set" in options else ()
    assert_same_bits(actual, *box.fields(spec, "f", "--backend", "ref", *storage))


@pytest.mark.gpu
@pytest.mark.parametrize(
    "options", [("--fuse", 2), ("--fuse", 1), ("--copies", 1)], ids=["fused", "lone", "one copy"]
)
def test_rows_that_are_clear_of_walls_have_the_same_bits(box, backend, options):
    """Most warps meet no rule, and take a version of their own."""
    spec = """
        use lbm
        precision f32
        const L = D3Q19
        grid 130, 21, 34 periodic Z
        mask ball = hypot(x - 61, y - 9, z - 3) < 2.5
        lattice f(L) as hermite_moments(L) = equilibrium(L, 1, 0.05 * random([1, 2, 3]))
        boundary f { faces, ball: bounce_back(L, f) }
        run { repeat 5 { f = regularized(L, stream(f), 1.6) where not ball } }
    """
    assert has_partial_sums(box, spec)
    (actual,) = box.fields(spec, "f", *backend.options, *options)
    assert_same_bits(actual, *box.fields(spec, "f", "--backend", "ref"))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("collision", "grid", "far", "options"),
    [
        ("cumulant", "67, 17, 9 periodic Z", BALL, ()),
        ("regularized", "61, 5, 40 periodic X", "random(2) - 0.1", ("--copies", 1)),
    ],
    ids=["listed", "too many to list"],
)
def test_deferred_cells_have_the_same_bits(box, backend, collision, grid, far, options):
    spec, _ = tunnel(collision, "D3Q19", grid, far)
    assert "wall cells last" in box.stencilc("explain", box.spec(spec), "--backend", "opencl").stdout
    for actual, expected in zip(
        box.fields(spec, "f mean_density", *backend.options, *options),
        box.fields(spec, "f mean_density", "--backend", "ref"),
        strict=True,
    ):
        assert_same_bits(actual, expected)


OPEN_ENDS = """
    use lbm
    precision f32
    const L = D3Q27
    grid 117, 7, 5 periodic Z
    mask ball = hypot(x - 116, y - 3, z - 2) < 1.6
    lattice f(L) as hermite_moments(L) = equilibrium(L, 1, 0.05 * random([1, 2, 3]))
    boundary f {
      right: pressure(L, f, 1); left: bounce_back(L, f, [0.04, 0, 0]); faces, ball: bounce_back(L, f)
    }
    run { repeat 3 { f = regularized(L, stream(f), 1.6) where not ball } }
"""


@pytest.mark.gpu
def test_a_face_along_x_is_deferred_if_unpacking_is_cheap(box, backend):
    assert "wall cells last" in box.stencilc("explain", box.spec(OPEN_ENDS), "--backend", "opencl").stdout
    (actual,) = box.fields(OPEN_ENDS, "f", *backend.options)
    assert_same_bits(actual, *box.fields(OPEN_ENDS, "f", "--backend", "ref"))


def test_the_branch_of_a_face_names_its_own_rule_though_a_mask_comes_first(box):
    spec = OPEN_ENDS.replace("right:", "ball: bounce_back(L, f); right:").replace("faces, ball:", "faces:")
    box.stencilc("gen", box.spec(spec), "--backend", "omp")
    source = (box / "test_omp.c").read_text()
    assert set(re.findall(r"if \(y == .*\) \{ // \S+ (\w+):", source)) == {"bottom", "top"}


def test_a_deferring_kernel_may_store_what_it_never_reads(box):
    spec = tunnel("regularized", "D3Q15", "9, 6, 5")[0].replace("step where not body", "step")
    spec = spec.replace("+= (density(L, g) - mean_density) / 4", "= density(L, g)")
    assert "wall cells last" in box.stencilc("explain", box.spec(spec), "--backend", "cuda").stdout


@pytest.mark.gpu
def test_a_read_may_go_twice_round_a_thin_axis(box, backend):
    spec = """
        use lbm
        grid 8, 6, 2 periodic X, Y, Z
        field g = random(1)
        lattice f(D3Q15) as hermite_moments(D3Q15) = equilibrium(D3Q15, 1, 0.05 * random([2, 3, 4]))
        run { repeat 2 { f = regularized(D3Q15, stream(f), 1 + g[0, 0, 3] / 2) } }
    """
    assert_same_bits(*box.fields(spec, "f", *backend.options), *box.fields(spec, "f", "--backend", "ref"))


@pytest.mark.gpu
def test_ranks_have_the_same_bits(box, backend):
    """The first part reads masks in the halo."""
    spec, _ = random_flow(2, "19, 5, 12")
    assert Twin(box, spec).check(3, *backend.options)["halo_bytes"] > 0


# ---- Cost


def test_sums_take_far_fewer_operations_than_populations(box):
    def operations(spec):
        report = box.stencilc("explain", box.spec(spec), "--json", "--backend", "cuda").json
        return next(kernel["operations"] for kernel in report["kernels"] if kernel["name"] == "step")

    packed, plain = map(operations, random_flow(2, "64, 64, 64"))
    assert packed < 0.7 * plain
