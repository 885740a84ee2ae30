"""The lbm library's boundary rules, forces, sponge and units; and all of the library on every back end."""

import json

import numpy as np
import pytest
from harness import ROOT, assert_same_bits

REF = ("--backend", "ref")


def printed(box, spec, *options):
    return [json.loads(line) for line in box.run(spec, *REF, *options).stdout.splitlines()]


@pytest.mark.parametrize(
    ("lattice", "rule", "mirrored"),
    [("D2Q9", "slip", [0, 1]), ("D3Q19", "slip", [0, 0, 1]), ("D3Q27", "symmetry", [1, 1, 1])],
)
def test_a_mirror_stands_for_the_other_half(box, lattice, rule, mirrored):
    def flow(cells, periodic):
        spec = f"""
            use lbm
            const L = {lattice}
            grid {", ".join(map(str, cells))} {"periodic " + ", ".join(periodic) if periodic else ""}
            let angle = [position(a) * pi / 4 * (2 - {mirrored}(a)) for a in range(dims)]
            let bump = exp(sum(cos(angle)) / dims)
            lattice f(L) = equilibrium(L, 1 + bump / 50, sin(angle) * bump / 30)
            {f"boundary f {{ faces: {rule}(L, f) }}" if len(periodic) < len(cells) else ""}
            run {{ repeat 6 {{ f = bgk(L, stream(f), 1.4) }} }}
        """
        return box.fields(spec, "f", *REF)[0]

    axes = "XYZ"[: len(mirrored)]
    half = flow([4] * len(axes), [axis for axis, flag in zip(axes, mirrored, strict=True) if not flag])
    whole = flow([4 + 4 * flag for flag in mirrored], axes)
    np.testing.assert_allclose(half, whole[(slice(4),) * len(axes)], rtol=0, atol=1e-15)


@pytest.mark.parametrize("lattice", ["D1Q2", "D2Q5", "D3Q7"])
def test_fixed_values_give_a_straight_line(box, lattice):
    spec = f"""
        use lbm
        const L = {lattice}
        grid {", ".join("722"[: int(lattice[1])])}
        lattice g(L) = 3.5 * L.w
        boundary g {{ left: fixed_value(L, g, 2); right: fixed_value(L, g, 5); faces: bounce_back(L, g) }}
        run {{
          repeat 400 {{ g = advect(L, stream(g), relaxation(L, 0.3), 0 * unit(X)) }}
          print "{{maximum(abs(sum(g) - 2 - 3 * x / nx))}}"
        }}
    """
    assert printed(box, spec)[0] < 1e-9


def test_pressure_holds_the_density_behind_an_inlet(box):
    spec = """
        use lbm
        const L = D1Q3
        grid 8
        lattice f(L) = L.w
        boundary f { left: bounce_back(L, f, wall_velocity = [0.03]); right: pressure(L, f, 1.02) }
        run {
          repeat 3000 { f = bgk(L, stream(f), 0.8) }
          print "{[sample(velocity(L, f)(X), [nx]), mean(density(L, f))]:.12f}"
        }
    """
    assert printed(box, spec)[0] == pytest.approx([0.03, 1.02], abs=1e-8)


def test_outflow_copies_the_last_layer(box):
    spec = """
        use lbm
        grid 4, 3 periodic Y
        lattice f(D2Q9) = [random(q) for q in range(9)]
        boundary f { faces: outflow(D2Q9, f) }
        run { f = stream(f) }
    """
    (f,) = box.fields(spec, "f", *REF)
    west, east = [3, 6, 7], [1, 5, 8]
    assert_same_bits(f[:, -1, west], f[:, -2, west])
    assert_same_bits(f[:, 0, east], f[:, 1, east])


@pytest.mark.parametrize(("lattice", "depth"), [("D2Q9", ""), ("D3Q19", ", 1 periodic Z")])
def test_torque_between_turning_cylinders(box, lattice, depth):
    spec = f"""
        use lbm
        const L = {lattice}
        grid 24, 24{depth}
        let r = hypot(x - 12, y - 12)
        mask rotor = r < 6, stator = r > 11
        lattice f(L) = L.w
        boundary f {{
          rotor: bounce_back(L, f, wall_velocity = 1e-3 * ((x - 12) * unit(Y) - (y - 12) * unit(X)))
          stator, faces: curved_wall(L, f, 11 - r)
        }}
        run {{
          repeat 150 {{ f = trt(L, stream(f), relaxation(L, 1/6)) where not rotor and not stator }}
          print "{{torque_on(L, f, rotor, 12 * (unit(X) + unit(Y)))}}"
          print "{{force_on(L, f, rotor)}}"
        }}
    """
    torque, force = printed(box, spec)
    exact = -4 * np.pi / 6 * 1e-3 / (1 / 6**2 - 1 / 11**2)
    assert torque == pytest.approx([0, 0, exact] if depth else exact, rel=0.05, abs=1e-12)
    assert np.abs(force).max() < 1e-12


def test_curved_walls_are_of_second_order(box):
    def error(*settings):
        box.run(ROOT / "validation/pipe.stencil", "--backend", "omp", *(f"--set={s}" for s in settings))
        return np.loadtxt(box / "result.csv", skiprows=1)

    assert np.log2(error("D=8") / error("D=32")) / 2 > 1.8


def test_a_sponge_swallows_sound(box):
    spec = """
        use lbm
        const L = D1Q3
        param strength = 0
        grid 240
        lattice f(L) = equilibrium(L, 1 + 1e-3 * exp(-((x - 120) / 8)^2), [0])
        boundary f { left: pressure(L, f, 1); right: bounce_back(L, f) }
        let damped = fn(g, start, end) => sponge(L, g, 1, [0], start, end, strength = strength)
        run {
          repeat 416 { f = damped(damped(bgk(L, stream(f), 1.9), 160, 240), 80, 0) }
          print "{sqrt(total((density(L, f) - 1)^2 + 3 * velocity(L, f)(X)^2))}"
        }
    """
    loud, *quieter = (printed(box, spec, "--set", f"strength={s}")[0] for s in (0, 2, 6))
    np.testing.assert_allclose(np.log(loud / np.array(quieter)), [2, 6], rtol=0.1)


UNITS = """
    use lbm
    param viscosity = 1.5e-5, u = 0.05
    grid 4, 4
    let units = lattice_units(D2Q9, 0.02, 0.3, viscosity, cells = 40, u = u, density = 1.2)
    run { print_units(D2Q9, units); print "{units.pressure} Pa, {units.force} N" }
"""


def test_units_print_the_conversion(box):
    assert box.run(UNITS, *REF).stdout.splitlines() == [
        "a cell is 0.0005 m and a step 8.333e-05 s; Reynolds number 400",
        "lattice speed 0.05 (Mach 0.087), viscosity 0.005, omega 1.94175",
        "43.2 Pa, 1.08e-05 N",
    ]


@pytest.mark.parametrize(
    ("setting", "warning"),
    [
        ("u=0.25", "Mach 0.43 is inaccurate and may be unstable"),
        ("viscosity=1.5e-6", "omega 1.99402 may be unstable with bgk or trt"),
        ("viscosity=0", "omega 2 is unstable"),
        ("viscosity=3e-3", "omega 0.286 is inaccurate"),
    ],
)
def test_units_warn(box, setting, warning):
    lines = box.run(UNITS, *REF, "--set", setting).stdout.splitlines()
    (line,) = [line for line in lines if line.startswith("warning: ")]
    assert warning in line


# Every collision in turn, and every rule, in one kernel.
EVERYTHING = """
    use lbm
    precision f32
    const L = {flow}, H = {heat}
    grid {grid}
    param omega = 1.6, wind = 0.04 * unit(X)
    field distance = sqrt(sum((position(a) - 3.2)^2 for a in range(dims))) - 1.4
    mask body = distance < 0
    lattice f(L) = L.w * (1 + random(1) / 20)
    lattice g(H) = H.w * (1 + random(2))
    boundary distance {{ faces: mirror(distance) }}
    boundary f {{
      body: curved_wall(L, f, distance)
      left: bounce_back(L, f, wall_velocity = wind)
      right: pressure(L, f, 1)
      {sides}
    }}
    boundary g {{ body: fixed_value(H, g, 2); right: outflow(H, g); faces: bounce_back(H, g) }}
    kernel step where not body {{
      let h0 = stream(f)
      let h1 = forced(L, h0, 1e-4 * sum(g) * unit(X), fn(h) => bgk(L, h, smagorinsky(L, h, omega, 0.1)))
      let h2 = regularized(L, mrt(L, trt(L, h1, omega), omega, 1.1, 1.2, 1.3), omega)
      f = sponge(L, {more}, 1, wind, 5, nx)
      g = advect(H, stream(g), omega, velocity(L, h0))
    }}
    run {{
      repeat 4 {{ step() }}
      {report}
    }}
"""
FORCES = 'print "{force_on(L, f, body):.17g} {torque_on(L, f, body, unit(X)):.17g}"'
MIRRORS = "bottom: slip(L, f); faces: symmetry(L, f)"
BOTH = "kbc(L, cumulant(L, h2, omega), omega)"
OWN = (
    "relax_moments(L, {}, [[prod(c^(n % 3)) for c in L.c] for n in L.c], [1 + q / 30 for q in directions(L)])"
)
# The other lattices go without the rules, which take long to compile.
BARE = """
    use lbm
    precision f32
    grid 11, 7, 6 periodic X, Y, Z
    lattice f(D3Q15) = D3Q15.w * (1 + random(1) / 20)
    lattice g(D3Q27) = D3Q27.w * (1 + random(2) / 20)
    run { repeat 4 { f, g = kbc(D3Q15, stream(f), 1.6), cumulant(D3Q27, stream(g), 1.6) } }
"""
SPECS = {
    "D1Q3-D1Q2": EVERYTHING.format(
        flow="D1Q3", heat="D1Q2", grid="23", sides="", more=OWN.format("h2"), report=""
    ),
    "D2Q9-D2Q5": EVERYTHING.format(
        flow="D2Q9", heat="D2Q5", grid="19, 7", sides=MIRRORS, more=OWN.format(BOTH), report=""
    ),
    "D3Q19-D3Q7": EVERYTHING.format(
        flow="D3Q19", heat="D3Q7", grid="11, 7, 6", sides=MIRRORS, more=BOTH, report=FORCES
    ),
    "D3Q15-D3Q27": BARE,
}


@pytest.mark.gpu
@pytest.mark.parametrize("name", SPECS)
def test_the_whole_library_has_the_same_bits(box, backend, name):
    def outcome(*options):
        output = box.run(SPECS[name], *options, "--out", "f=f.npy", "--out", "g=g.npy").stdout
        return output, np.concatenate([np.load(box / "f.npy"), np.load(box / "g.npy")], axis=-1)

    (forces, lattices), (expected_forces, expected) = outcome(*backend.options), outcome(*REF)
    assert np.isfinite(expected).all()
    assert_same_bits(lattices, expected)
    assert forces == expected_forces
