"""A lattice's walls against closed forms, and the specs that are refused as wrong flows."""

import json

import numpy as np
import pytest
from harness import assert_same_bits, execute
from test_checkpoints import stop_at

REF, OMP = ("--backend", "ref"), ("--backend", "omp")


def printed(box, spec, *options):
    return json.loads(box.run(spec, *options).stdout)


# ---- Curved walls

CYLINDERS = """
    use lbm
    const L = D2Q9
    param N = 16, nu = 0.5, push = [1e-8, 0]
    grid N, N periodic X, Y
    field d = hypot(x - N/2 - 0.3, y - N/2 - 0.17) - N * sqrt(0.2 / pi)
    mask wall = d < 0
    lattice f(L) = L.w
    boundary f { wall: curved_wall(L, f, d) }
    kernel step where not wall { f = forced(L, stream(f), push, fn(g) => trt(L, g, relaxation(L, nu))) }
    run {
      repeat round(0.3 * N^2 / nu) + 500 { step() }
      print "{push(X) * N^2 / nu / mean(wall ? 0 : velocity_after(L, f, push)(X)):.9g}"
    }
"""


def test_an_array_of_cylinders_has_its_drag_at_any_viscosity(box):
    """Sangani and Acrivos give 51.53 at a solid fraction of 0.2."""
    coarse, thin, fine = (printed(box, CYLINDERS, *OMP, f"--set={s}") for s in ("N=16", "nu=0.02", "N=32"))
    assert thin == pytest.approx(coarse, rel=2e-4)
    assert abs(fine - 51.53) < abs(coarse - 51.53) / 4 < 0.15


@pytest.mark.parametrize("run", [2, 3, 7])
def test_an_oblique_wall_lies_within_a_fortieth_of_a_cell(box, run):
    spec = """
        use lbm
        const L = D2Q9
        param m = 3, nu = 0.5
        grid 48 * m, 48 periodic X, Y
        let t = [m, 1] / hypot(m, 1)
        param W = 0.7 * ny * t(X)
        let across = ((y - x / m - 0.13) % ny - ny / 2) * t(X)
        let exact = 1e-9 * (W^2 / 4 - across^2) / 2
        field d = W / 2 - abs(across)
        mask wall = d < 0
        lattice f(L) = equilibrium(L, 1, max(exact, 0) * t)
        boundary f { wall: curved_wall(L, f, d) }
        let collided = forced(L, stream(f), 1e-9 * nu * t, fn(g) => trt(L, g, relaxation(L, nu)))
        run {
          repeat 1500 { f = collided where not wall }
          var flux = total(dot(velocity_after(L, f, 1e-9 * nu * t), t), where = not wall)
          print "{(flux / total(exact, where = not wall) - 1) * W / 6}"
        }
    """
    assert abs(printed(box, spec, *OMP, f"--set=m={run}")) < 0.025


def test_a_lattice_like_another_has_its_curved_wall(box):
    spec = """
        use lbm
        const L = D2Q9
        grid 7, 6 periodic X, Y
        let d = hypot(x - 3.2, y - 3) - 1.6
        mask wall = d < 0
        lattice f(L) = L.w * (1 + random(1) / 10)
        boundary f { wall: curved_wall(L, f, d) }
        run {
          field g like f = f
          repeat 3 { g = stream(g) where not wall }
          repeat 3 { f = stream(f) where not wall }
          print "{maximum(max(abs(f - g)))}"
        }
    """
    assert printed(box, spec, *REF) == 0


# ---- Moving walls


@pytest.mark.parametrize(
    ("rule", "collided", "measured"),
    [
        ("bounce_back(L, f, [line, 0])", "trt(L, stream(f), 1)", "velocity(L, f)(X)"),
        ("fixed_value(L, f, line)", "advect(L, stream(f), 1, [0, 0])", "sum(f)"),
    ],
)
def test_a_formula_is_taken_on_the_face(box, rule, collided, measured):
    spec = f"""
        use lbm
        const L = D2Q9
        grid 2, 4 periodic X
        let line = 0.01 * y
        lattice f(L) = L.w
        boundary f {{ faces: {rule} }}
        run {{ repeat 300 {{ f = {collided} }}; print "{{maximum(abs({measured} - line))}}" }}
    """
    assert printed(box, spec, *REF) < 1e-10


@pytest.mark.parametrize("order", ["left bottom top right", "top bottom left right", "bottom left right top"])
def test_an_inlet_gives_its_whole_flux_wherever_it_is_listed(box, order):
    rules = [f"{face}: bounce_back(L, f, [{0.01 * (face == 'left')}, 0])" for face in order.split()]
    spec = f"""
        use lbm
        const L = D2Q9
        grid 6, 5
        lattice f(L) = 1.3 * L.w
        boundary f {{ {"; ".join(rules)} }}
        run {{ f = stream(f); print "{{total(sum(f) - 1.3):.15f}}" }}
    """
    assert printed(box, spec, *REF) == pytest.approx(1.3 * 0.01 * 5, abs=1e-13)


def test_a_rotor_keeps_the_mass_and_its_torque_follows_the_density(box):
    spec = """
        use lbm
        const L = D2Q9
        param rho = 1
        grid 12, 11
        mask rotor = hypot(x - 5.3, y - 5.1) < 2.7
        lattice f(L) = rho * L.w
        boundary f { rotor: bounce_back(L, f, 0.02 * [5.1 - y, x - 5.3]); faces: bounce_back(L, f) }
        run {
          repeat 40 { f = bgk(L, stream(f), 1.2) where not rotor }
          print "{[mean(sum(f), where = not rotor), torque_on(L, f, rotor, [5.3, 5.1])] / rho:.15f}"
        }
    """
    light, heavy = (printed(box, spec, *REF, f"--set=rho={rho}") for rho in (1, 1.5))
    assert heavy == pytest.approx([1, light[1]], abs=1e-12)
    assert light[1] < -0.1


def test_a_body_across_the_seam_has_the_same_torque(box):
    spec = """
        use lbm
        const L = D2Q9
        param at = 8
        grid 16, 12 periodic X
        mask body = hypot((x - at + 8) % 16 - 8, y - 5) < 2.7
        lattice f(L) = equilibrium(L, 1, [0.01 * y, 0])
        boundary f { body, faces: bounce_back(L, f) }
        run {
          repeat 10 { f = bgk(L, stream(f), 1.2) where not body }
          var lift = force_on(L, f, body)(Y)
          print "{[torque_on(L, f, body, [at, 5]), torque_on(L, f, body, [0, 5]), lift]:.15f}"
        }
    """
    (torque, about_origin, lift), (on_seam, _, _) = (
        printed(box, spec, *REF, f"--set=at={x}") for x in (8, 1)
    )
    assert on_seam == pytest.approx(torque, abs=1e-12)
    assert about_origin == pytest.approx(torque + 8 * lift, abs=1e-12)
    assert abs(torque) > 0.01


@pytest.mark.parametrize(
    ("lattice", "grid", "rho"), [("D2Q9", "40, 12", 1), ("D3Q19", "40, 12, 1 periodic Z", 3)]
)
@pytest.mark.parametrize("inlet", ["right", "end"])
def test_outflow_holds_the_density_behind_an_inlet(box, lattice, grid, rho, inlet):
    """Poiseuille's flow, whose density falls by 36 nu u / 12^2 in a cell."""
    spec = f"""
        use lbm
        const L = {lattice}, u = 0.01, nu = 0.05
        grid {grid}
        lattice f(L) = {rho} * L.w
        mask end = ix >= {39 if inlet == "end" else 40}
        boundary f {{
          {inlet}: bounce_back(L, f, -u * unit(X)); left: outflow(L, f)
          faces{", end" * (inlet != "end")}: bounce_back(L, f)
        }}
        kernel step where not end {{ f = trt(L, stream(f), relaxation(L, nu)) }}
        let fall = mean(sum(f), where = ix == 20) - mean(sum(f), where = ix == 19)
        run {{
          repeat 10000 {{ step() }}
          var speed = -mean(velocity(L, f)(X), where = not end)
          print "{{[speed / u, mean(sum(f)) / {rho}, fall / {rho} * 4 / (nu * u)]}}"
        }}
    """
    assert printed(box, spec, *OMP) == pytest.approx([1, 1, 1], rel=0.02)


PISTONS = """
    use lbm
    const L = D2Q9
    grid 6, 3 periodic Y
    field rho = 0.4
    lattice f(L) = L.w
    boundary f {{ faces: bounce_back(L, f, [0.02, 0]) }}
    kernel step {{ f = bgk(L, stream(f), 1.2) }}
    run {{
      {start}
      for n in 1..3 {{ repeat 10 {{ step() }}; record "{{n}}.csv" n }}
      print "{{maximum(abs(velocity(L, f)(X) - 0.02)):.17g}}"
    }}
"""


@pytest.mark.parametrize("density", ["2.5", "rho"])
def test_an_inlet_has_its_speed_at_a_density_that_run_sets(box, density):
    spec = PISTONS.format(start=f"f = equilibrium(L, {density}, [0.02, 0])")
    assert printed(box, spec, *REF) < 1e-15
    stop_at(box, spec, "2.csv", *REF)
    assert printed(box, spec, "--resume", "saved", "-o", "out", *REF) < 1e-15


@pytest.mark.parametrize(
    ("lattice", "grid"), [("D2Q9", "14, 4"), ("D3Q19", "14, 4, 2"), ("D3Q27", "14, 3, 2")]
)
@pytest.mark.parametrize("rules", ["{piston}; lining, faces: {wall}", "lining, faces: {wall}; {piston}"])
def test_a_piston_pushes_its_whole_volume(box, lattice, grid, rules):
    listed = rules.format(piston="piston: bounce_back(L, f, unit(X) / 16)", wall="bounce_back(L, f)")
    spec = f"""
        use lbm
        const L = {lattice}
        grid {grid}
        mask piston = ix < 2, lining = iy == 0
        lattice f(L) = L.w
        boundary f {{ {listed} }}
        let fluid = not piston and not lining
        run {{
          var before = total(sum(f), where = fluid)
          for n in 1..3 {{
            repeat 16 {{ f = bgk(L, stream(f), 1) where fluid }}
            piston = ix < 2 + n
          }}
          print "{{total(sum(f), where = fluid) / before:.17g}}"
        }}
    """
    assert printed(box, spec, *REF) == pytest.approx(1, abs=1e-13)


def test_a_body_that_vanishes_leaves_fluid_at_the_density_around_it(box):
    spec = """
        use lbm
        const L = D2Q9
        grid 9, 9 periodic X, Y
        mask body = hypot(x - 4, y - 4) < 3
        lattice f(L) = body ? 7 : 1.2 * L.w
        boundary f { body: bounce_back(L, f) }
        run { body = false; print "{maximum(max(abs(f - 1.2 * L.w)))}" }
    """
    assert printed(box, spec, *REF) < 1e-14


def test_a_moving_body_keeps_the_mass(box):
    """It crosses the seam, at a cell in ten steps."""
    spec = """
        use lbm
        const L = D2Q9
        param t = 0
        grid 12, 9 periodic X
        let shape = hypot((x - floor(t / 10)) % 12 - 6, y - 4.2) < 2.4
        mask body = shape
        lattice f(L) = 1.2 * L.w
        boundary f { body: bounce_back(L, f, [0.1, 0]); faces: bounce_back(L, f) }
        run {
          repeat 150 { f = trt(L, stream(f), 1) where not body; t += 1; body = shape }
          print "{[mean(sum(f), where = not body), maximum(sum(f), where = not body)]:.15f}"
        }
    """
    mean, peak = printed(box, spec, *REF)
    assert mean == pytest.approx(1.2, abs=1e-12)
    assert peak > 1.21


MOVING = """
    use lbm
    precision f32
    const L = D2Q9
    param t = 0
    grid 37, 30 extent 3.7, 3 periodic X
    let shape = hypot((x - t / 30 + 0.3) % 3.7 - 1.85, y - 0.4) < 0.7
    field d = hypot(x - 0.5, y - 2.8) - 0.6
    boundary d { faces: mirror(d) }
    mask body = shape, post = d < 0
    lattice f(L) = 1.1 * L.w * (1 + random(1) / 20)
    boundary f { body: bounce_back(L, f, [0.05, 0]); post: curved_wall(L, f, d); faces: symmetry(L, f) }
    proc step() {
      f = trt(L, stream(f), 1.2) where not body and not post
      t += 1
      body = shape
    }
    run { repeat 9 { step() }; print "{force_on(L, f, body):.9g}" }
"""


@pytest.mark.gpu
def test_a_moving_mask_has_the_same_bits(box, backend):
    (expected,) = box.fields(MOVING, "f", *REF)
    assert_same_bits(box.fields(MOVING, "f", *backend.options, "--copies", "1")[0], expected)


# ---- Insulated walls


@pytest.mark.parametrize("lattice", ["D2Q5", "D2Q9", "D3Q7", "D3Q15", "D3Q19", "D3Q27"])
def test_an_insulated_wall_does_not_slow_conduction_along_it(box, lattice):
    """In a prism of any section, heat spreads along the axis just as it does with no walls."""
    section = [5, 4][: int(lattice[1]) - 1]
    box.write("section.npy", np.random.default_rng(1).random(section[::-1])[..., None].repeat(8, -1) < 0.3)
    spec = f"""
        use lbm
        const L = {lattice}
        grid {", ".join(map(str, [8, *section]))} periodic X
        mask wall = load("section.npy")
        lattice g(L) = L.w * sin(2 * pi * x / nx)
        lattice free(L) = g
        boundary g {{ wall, faces: insulated(L, g) }}
        boundary free {{ faces: symmetry(L, free) }}
        run {{
          repeat 6 {{
            g = advect(L, stream(g), 1.4, 0 * unit(X)) where not wall
            free = advect(L, stream(free), 1.4, 0 * unit(X))
          }}
          print "{{[maximum(abs(sum(g - free)), where = not wall), mean(wall)]}}"
        }}
    """
    difference, solid = printed(box, spec, *REF)
    assert difference < 1e-14
    assert solid > 0


# ---- Refusals

WALLS = """
    use lbm
    const L = D2Q9
    grid 16, 8 periodic X, Y
    let r = hypot(x - 8, y - 4)
    mask body = r < 2
    mask air = not body, clear = r > 2
    field solid = r < 2 ? 1 : 0
    lattice f(L) = L.w
    lattice g(L)
    let new = bgk(L, stream(f), 1)
    {rule}
    proc step() {{ {step} }}
"""
RULE = "boundary f { body: bounce_back(L, f) }"
WAYS_TO_LEAVE_OUT = [
    "f = new where not body",
    "f = new where air",
    "f = new where clear",
    "f = new where r >= 2",
    "f = new where not body and total(f(0)) > 0",
    "f = body ? f : new",
    "f = air ? new : f",
    "f = air * new + body * f",
    "f = body * f + (1 - body) * new",
    "f += air * (new - f)",
    "g = new where air; f = g",
    "f = new where solid == 0",
    "f = solid * f + (1 - solid) * new",
    "f = bgk(L, body ? f : stream(f), 1)",
    "f = body ? reversed(L, f) : new",
    "g = stream(f); f = bgk(L, g, 1) where air",
    "f = bgk(L, g, 1) where air; g = stream(f)",
    "f = stream(f); f = bgk(L, f, 1) where not body",
    "f = new where air; f = L.w where ix == 0",
    "body = r < 3; air = not body; f = new where air",
]


@pytest.mark.parametrize("step", WAYS_TO_LEAVE_OUT)
def test_a_wall_needs_its_rule_however_it_is_left_out(box, step):
    refusal = box.stencilc("check", box.spec(WALLS.format(rule="", step=step)), status=2).stderr
    assert "streams `f` and leaves out" in refusal
    box.stencilc("check", box.spec(WALLS.format(rule=RULE, step=step)))


@pytest.mark.parametrize(
    "step", ["f = new where air and iy > 0", "f = new where r > 3", "body = r < 1; f = new where air"]
)
def test_one_rule_does_not_excuse_other_cells(box, step):
    assert (
        "leaves out" in box.stencilc("check", box.spec(WALLS.format(rule=RULE, step=step)), status=2).stderr
    )


@pytest.mark.parametrize(
    "step",
    [
        "f = body ? reversed(L, stream(f)) : new",
        "f = body ? equilibrium(L, 1, [0.1, 0]) : new",
        "f = total(f(0)) > 9 ? f : new",
        "f = bgk(L, [body[-c] ? f(direction(L, -c)) : stream(f)(direction(L, c)) for c in L.c], 1)",
        "f = bgk(L, [c(Y) > iy ? f(direction(L, -c)) : stream(f)(direction(L, c)) for c in L.c], 1)",
        "f = new where 0 < ix < nx - 1; f = L.w where ix == 0; f = f[-1, 0] where ix == nx - 1",
        "g = stream(f); f = bgk(L, g, 1); f = reversed(L, g) where ix == 0",
        "f = stream(f); f *= 0.9 where body",
        "g = new where air; g = reversed(L, stream(f)) where body; f = g",
        "f = stream(f); f *= 0.9 where not body; f = bgk(L, f, 1)",
        "f = stream(f); f = bgk(L, f, 1) where air; f = reversed(L, f) where body",
    ],
)
@pytest.mark.parametrize("run", ["", "run { repeat 2 { step() } }"])
def test_cells_that_get_a_value_need_no_rule(box, step, run):
    box.stencilc("check", box.spec(WALLS.format(rule="", step=step) + run))


def test_a_starting_value_is_no_wall(box):
    spec = WALLS.format(rule="", step="f = new where air") + "run { f = L.w where body; repeat 2 { step() } }"
    assert "leaves out" in box.stencilc("check", box.spec(spec), status=2).stderr


@pytest.mark.parametrize(
    ("rows", "status"), [("0 < iy < ny - 1", 0), ("0 < iy < 7", 0), ("0 < iy < ny - 2", 2)]
)
def test_a_wall_may_be_left_out_by_its_indices(box, rows, status):
    rule = "mask plates = iy == 0 or iy == ny - 1; boundary f { plates: bounce_back(L, f) }"
    box.stencilc("check", box.spec(WALLS.format(rule=rule, step=f"f = new where {rows}")), status=status)


OBLONG = """
    use lbm
    param height = 1
    grid 8, 4, 1 extent 2, height, 9 periodic X, Y, Z
    lattice f(D3Q7) = D3Q7.w
    kernel step { f = stream(f) }
    run { step() }
"""


def test_cells_must_be_square(box):
    box.run(OBLONG, *REF)
    for option in ("--set=height=1.01", "--grid=8x5x1"):
        assert "needs square cells" in box.run(OBLONG, *REF, option, status=2).stderr
    box.run(OBLONG.replace("stream(f)", "f / 2"), *REF, "--set=height=3")


def test_a_program_cannot_make_the_cells_oblong(box):
    box.write(
        "main.c",
        """
        #include "test.h"
        int main(void) {
            double f[7 * 40] = {0}, f_new[7 * 40];
            test_grid square = {8, 4, 1}, oblong = {8, 5, 1};
            test_parameters parameters;
            return test_defaults(&square, &parameters) || test_omp_step(&square, &parameters, f, f_new) ||
                   test_omp_step(&oblong, &parameters, f, f_new) != TEST_BAD_GRID;
        }
        """,
    )
    box.stencilc("gen", box.spec(OBLONG), "--standalone", "--backend", "omp")
    execute("cc", "main.c", "test_omp.c", "-lm", "-o", "main", cwd=box.path)
    execute(box / "main")
