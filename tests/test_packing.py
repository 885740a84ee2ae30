"""Fields that are stored `as` something else: the same flow in less memory, with the same bits everywhere."""

import numpy as np
import pytest
from harness import ROOT, assert_same_bits

PAIRS = {"regularized": "hermite_moments", "cumulant": "gaussian_moments"}

# It has an inlet, an outlet, a mirror, a sliding wall and a curved body.
DUCT = """
    use lbm
    precision {precision}
    const L = {lattice}, storage = real
    param steps = 6, omega = 1.6
    grid {grid}
    let wind = 0.05 * unit(X), distance = hypot(x - 6.3, y - 4.1) - 2.2
    mask body = distance < 0
    lattice f(L) : storage{packing} = L.w
    boundary f {{
      body: curved_wall(L, f, distance)
      left: bounce_back(L, f, wind)
      right: pressure(L, f, 1)
      top: bounce_back(L, f, wind)
      bottom: slip(L, f)
    }}
    fn collide(g) = {collision}(L, g, smagorinsky(L, g, omega, 0.15))
    kernel step where not body {{ f = {step} }}
    run {{
      repeat steps {{ step() }}
      record "force.npy" push = force_on(L, f, body), sample(density(L, f), 2.7 + 0 * wind)
    }}
"""
DRIVEN = "sponge(L, forced(L, stream(f), 1e-4 * unit(Y), collide), 1, wind, 9, nx)"


def duct(lattice, collision, packed=True, precision="f32", step="collide(stream(f))"):
    grid = "37, 11" if lattice == "D2Q9" else "35, 9, 5 periodic Z"
    packing = f" as {PAIRS[collision]}(L)" * packed
    return DUCT.format(**locals())


def flow_and_force(box, spec, *options):
    (f,) = box.fields(spec, "f", *options)
    return f, np.load(box / "force.npy")


# ---- The flow


@pytest.mark.parametrize(
    ("lattice", "collision", "step", "tolerance"),
    [
        *((lattice, "regularized", DRIVEN, 1e-14) for lattice in ("D2Q9", "D3Q15", "D3Q19", "D3Q27")),
        *((lattice, "cumulant", "collide(stream(f))", 1e-14) for lattice in ("D2Q9", "D3Q19", "D3Q27")),
        # A sponge's equilibrium differs from a Gaussian by the cube of its speed.
        ("D2Q9", "cumulant", DRIVEN, 0.05**3),
    ],
    ids=lambda value: str(value)[:11],
)
def test_moments_give_the_flow_of_the_populations(box, lattice, collision, step, tolerance):
    packed, plain = (
        flow_and_force(box, duct(lattice, collision, is_packed, "f64", step), "--backend", "ref")
        for is_packed in (True, False)
    )
    assert abs(plain[1]).min() > 1e-6 or lattice != "D2Q9"
    np.testing.assert_allclose(packed[0], plain[0], rtol=0, atol=tolerance)
    np.testing.assert_allclose(packed[1], plain[1], rtol=0, atol=100 * tolerance)


def test_a_moving_body_refills_packed_cells(box):
    spec = """
        use lbm
        const L = D2Q9, u = [0.05, 0]
        grid 24, 12 periodic X, Y
        mask body = hypot(x - 8, y - 6) < 3
        lattice f(L) PACKING = L.w
        boundary f { body: bounce_back(L, f, u) }
        run {
          for n in 1..60 {
            f = regularized(L, stream(f), 1.2) where not body
            body = hypot(x - 8 - n * u(X), y - 6) < 3
          }
          write "u.npy" u = body ? u : velocity(L, f)
        }
    """
    flows = []
    for packing in ("as hermite_moments(L)", ""):
        box.run(spec.replace("PACKING", packing), "--backend", "ref")
        flows.append(np.load(box / "u.npy"))
    np.testing.assert_allclose(*flows, rtol=0, atol=1e-14)


@pytest.mark.parametrize("collision", PAIRS)
def test_f32_keeps_mass_and_momentum(box, collision):
    """A bias of one rounding a step would change the momentum by 6e-4 of itself."""
    spec = f"""
        use lbm
        precision f32
        const L = D3Q19
        grid 16, 4, 4 periodic X, Y, Z
        let start = [0.05, 0.02, -0.03] + 0.02 * random([1, 2, 3])
        lattice f(L) as {PAIRS[collision]}(L) = equilibrium(L, 1.03, start)
        let held = [sum(f), dot(f, L.c)(X), dot(f, L.c)(Y), dot(f, L.c)(Z)]
        run {{
          var before = mean(held)
          repeat 20000 {{ f = {collision}(L, stream(f), 1.99) }}
          expect all(abs(mean(held) / before - 1) < 3e-5), "{{mean(held) / before - 1}}"
        }}
    """
    box.run(spec, "--backend", "omp", "--threads", 1)


# ---- 16 bits


def test_dither_keeps_changes_far_below_a_step_between_f16s(box):
    """Each change is 1/32 of that step, so rounding to the nearest would lose them all."""
    spec = """
        grid 64, 64
        field u : f16 as {pack: fn(v) => v - 300, unpack: fn(v) => v + 300, dither: true} = 301
        run { repeat 1000 { u += 2^-15 } }
    """
    (u,) = box.fields(spec, "u", "--backend", "omp")
    assert np.mean(u, dtype=float) - 301 == pytest.approx(1000 * 2**-15, rel=0.02)
    (stalled,) = box.fields(spec.replace("true", "false"), "u", "--backend", "omp")
    assert (stalled == 301).all()


def test_a_slow_shear_wave_decays_rightly_in_16_bits(box):
    spec = """
        use lbm
        precision f32
        const L = D2Q9, nu = 0.01, k = 2 * pi / 128, steps = 10000
        grid 32, 128 periodic X, Y
        lattice f(L) : f16 as hermite_moments(L) = equilibrium(L, 1, [0.1 * sin(k * y), 0])
        run {
          repeat steps { f = regularized(L, stream(f), relaxation(L, nu)) }
          var viscosity = -log(2 * mean(velocity(L, f)(X) * sin(k * y)) / 0.1) / (k^2 * steps)
          expect abs(viscosity / nu - 1) < 0.01, "it is {viscosity}"
        }
    """
    box.run(spec, "--backend", "omp")


# ---- The same bits

BY_HAND = ROOT / "bench/moments.stencil"


CHANNEL = """
    use lbm
    precision f32
    const L = {lattice}
    grid {grid} periodic X
    mask body = random(1) < 0.05
    lattice f(L) : {storage} as {packing}(L) = equilibrium(L, 1, 0.05 * random(2) * unit(X))
    boundary f {{ faces, body: bounce_back(L, f) }}
    run {{ repeat 7 {{ f = {collision}(L, stream(f), 1.6) where not body }} }}
"""


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("lattice", "grid", "collision", "storage", "options"),
    [
        ("D3Q15", "35, 9, 17", "regularized", "f32", ("--fuse", 1, "--copies", 1)),
        ("D2Q9", "137, 11", "cumulant", "f16", ("--fuse", 2)),
    ],
    ids=["one copy", "fused"],
)
def test_every_schedule_has_the_same_bits(box, backend, lattice, grid, collision, storage, options):
    spec = CHANNEL.format(packing=PAIRS[collision], **locals())
    (actual,) = box.fields(spec, "f", *backend.options, *options)
    assert_same_bits(actual, *box.fields(spec, "f", "--backend", "ref"))


@pytest.mark.gpu
def test_moments_unpacked_by_hand_have_the_same_bits(box, backend):
    small = ("--grid", "37x9x6", "--set", "steps=3")
    actual, expected = (
        box.fields(BY_HAND, "stress", *small, *options)[0]
        for options in ((*backend.options, "--fuse", 2), ("--backend", "ref"))
    )
    assert_same_bits(actual, expected)


def test_a_dithered_run_resumes_with_the_same_bits(box):
    spec = """
        use lbm
        const L = D2Q9
        grid 12, 8 periodic X, Y
        lattice f(L) : f16 as hermite_moments(L) = equilibrium(L, 1, 0.05 * random([1, 2]))
        run {
          for n in 1..3 {
            repeat 4 { f = regularized(L, stream(f), 1.5) }
            record "{n}.csv" n
          }
        }
    """
    (whole,) = box.fields(spec, "f", "--backend", "ref")
    (box / "blocked/3.csv").mkdir(parents=True)
    box.run(
        spec,
        "--backend",
        "ref",
        "-o",
        "blocked",
        "--checkpoint",
        "saved",
        "--checkpoint-every",
        "1e-9",
        status=3,
    )
    (resumed,) = box.fields(spec, "f", "--backend", "ref", "--resume", "saved")
    assert_same_bits(resumed, whole)
    assert len(list(box.path.glob("saved/*/f.npy"))) == 1


# ---- Fields


def test_a_packed_field_reads_and_writes_as_any_other(box):
    spec = """
        use fd
        const shift = 0.25
        grid 12, 9
        points dust(5) = [ip + 2.3, 4.1]
        field v(2) PACKING = [x, y * x] / 8
        field w(2) PACKING
        field low like coarse(v)
        boundary v { faces: mirror(v) }
        run {
          repeat 3 { v += 0.1 * laplace(v); v(0) = v(1)[-1, 0] where ix > 5 }
          w(1) += deposit(1, dust)
          w += w[0, -1] where iy > 0 sweep Y
          low = v
          w += prolong(low) + at(v, [3, ix % 4])
          write "slice.npy" w with slice = [Y, 2]
        }
    """
    packing = (
        "as {pack: fn(a) => [a(0) + a(1), a(0) - a(1) + shift, 7],"
        " unpack: fn(m) => [m(0) + m(1) - shift, m(0) - m(1) + shift] / 2}"
    )
    packed = box.fields(spec.replace("PACKING", packing), "v w", "--backend", "ref")
    plain = box.fields(spec.replace("PACKING", ""), "v w", "--backend", "ref")
    np.testing.assert_allclose(packed, plain, rtol=0, atol=1e-13)


def test_a_time_stepper_s_copies_keep_the_digits_of_a_packed_field(box):
    spec = """
        use solvers
        grid 4096
        field T : f16 as {pack: fn(v) => v - 300, unpack: fn(m) => m + 300, dither: true} = 300.1
        run { repeat 100 { rk4(T, fn(e) => 300 - e, 0.01) } }
    """
    (T,) = box.fields(spec, "T", "--backend", "ref")
    assert np.mean(T, dtype=float) - 300 == pytest.approx(0.1 / np.e, rel=0.02)


def test_a_packing_may_leave_out_components_that_are_constant(box):
    spec = """
        grid 8
        field v(3) as {pack: fn(v) => [v(0)], unpack: fn(m) => [m(0), 1, 2]} = [ix, 1, 2]
        run { v = [v(0) + sin(v(1) + v(2)), 1, 2] }
    """
    (v,) = box.fields(spec, "v", "--backend", "omp")
    np.testing.assert_allclose(v, [[i + np.sin(3), 1, 2] for i in range(8)], rtol=1e-15)


def test_as_is_still_a_name(box):
    assert box.run('const as = 2\nrun { print "{as * as}" }', "--quiet").stdout == "4\n"


# ---- Cost


def explained(box, spec, *options):
    return box.stencilc("explain", box.spec(spec), "--json", "--backend", "cuda", *options).json


def step_of(report):
    return next(kernel for kernel in report["kernels"] if kernel["name"] == "step")


@pytest.mark.parametrize(("lattice", "collision"), [("D3Q19", "regularized"), ("D3Q27", "cumulant")])
def test_a_packed_step_takes_no_more_operations(box, lattice, collision):
    packed, plain = (
        step_of(explained(box, duct(lattice, collision, is_packed))) for is_packed in (True, False)
    )
    assert packed["operations"] < 1.05 * plain["operations"]


READOUT = """
    use lbm
    const L = D3Q27
    grid 9, 5, 4 periodic X
    let given = [1 + random(1) / 10, random(2) / 10, random(3) / 10, random(4) / 10]
    lattice f(L) as {packing}(L) = equilibrium(L, given(0), [given(1), given(2), given(3)])
    field found(4), exact(4)
    kernel step {{ found = {found} }}
    run {{ step(); exact = {exact} }}
"""


@pytest.mark.parametrize("packing", PAIRS.values())
@pytest.mark.parametrize(
    ("found", "exact", "loads"),
    [
        ("[a > 0 ? velocity(L, f)(a - 1) : density(L, f) for a in 0..3]", "given", 4),
        ("density(L, f)[1, 0, 0] - 3 * dot(f, L.c)(Y)", "given(0)[1, 0, 0] - 3 * given(0) * given(2)", 2),
        ("sum(f * [c(X)^2 for c in L.c])", "given(0) * (1/3 + given(1)^2)", 2),
    ],
    ids=["velocity", "neighbour", "stress"],
)
def test_a_moment_is_read_without_unpacking(box, packing, found, exact, loads):
    spec = READOUT.format(packing=packing, found=found, exact=exact)
    np.testing.assert_allclose(*box.fields(spec, "found exact"), rtol=0, atol=1e-15)
    assert step_of(explained(box, spec))["bytes_read"] == 8 * loads


def test_sums_of_a_packing_of_one_s_own_keep_their_values(box):
    spec = """
        grid 7
        let given = [random(1), random(2), random(3)]
        fn packed(v) = [v(0) + v(1) + 5, v(1) + v(2), v(2)^3]
        fn unpacked(m) { let c = m(2)^(1/3); return [m(0) - 5 - m(1) + c, m(1) - c, c] }
        field v(3) as {pack: packed, unpack: unpacked} = given
        fn sums(v) = [v(0) + v(1), v(0) + 3 * v(1) + 2 * v(2), v(0) - v(2), sum(v), v(1) + v(2) - 1]
        field found(5), exact(5)
        run { found = sums(v); exact = sums(given) }
    """
    np.testing.assert_allclose(*box.fields(spec, "found exact"), rtol=0, atol=1e-14)


def test_a_kernel_that_unpacks_by_hand_does_so_once_a_cell(box):
    assert "2 kernels in a pass" in box.stencilc("explain", BY_HAND, "--backend", "cuda").stdout


@pytest.mark.parametrize(("storage", "most"), [("f32", 52), ("f16", 28)])
def test_one_copy_of_the_moments_is_nearly_all_the_memory(box, storage, most):
    spec = duct("D3Q27", "cumulant")
    report = explained(box, spec, "--grid", "512x512x512", "--copies", 1, "--set", f"storage={storage}")
    assert report["memory_bytes"] / 512**3 < most


def test_packing_cancels_through_a_choice(box):
    plain, choosing = (
        step_of(explained(box, duct("D3Q19", "regularized", step=step)))["operations"]
        for step in ("collide(stream(f))", "z > 2 ? equilibrium(L, 1, wind) : collide(stream(f))")
    )
    assert choosing < plain + 20
