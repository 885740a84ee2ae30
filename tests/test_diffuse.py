"""The face coefficients of `diffuse`: materials in series, and fronts that advance."""

import numpy as np
import pytest

REF = ("--backend", "ref")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("when", ["at the start", "in run"])
def test_random_layers_add_their_resistances(box, seed, when):
    random = np.random.default_rng(seed)
    k = 10 ** random.uniform(-2, 2, 12) * 10.0 ** random.integers(-30, 30)
    box.write("k.npy", k)
    spec = f"""
        use fd
        use solvers
        grid 12 extent 3
        field given = load("k.npy")
        field k = {"given" if when == "at the start" else 0}, T
        boundary k {{ faces: mirror(k) }}
        boundary T {{ left: dirichlet(T, 1); right: dirichlet(T, 0) }}
        run {{
          {"k = given" * (when == "in run")}
          cg(fn(v) => diffuse(k, v), T, 0, 1e-14)
        }}
    """
    (T,) = box.fields(spec, "T", *REF)
    resistance = np.cumsum(1 / k) - 0.5 / k
    np.testing.assert_allclose(T, 1 - resistance / np.sum(1 / k), atol=1e-9)


@pytest.mark.parametrize(
    "k", ["solid", "wall ? 0 : 1", "ix == 8 ? 0 : 1", "wall ? 0 : T", "solid * (1 + T^2) / 2", "solid * warm"]
)
def test_no_heat_enters_an_insulator_of_one_cell(box, k):
    spec = f"""
        use fd
        grid 16, 5 periodic Y
        mask wall = ix == 8
        field solid = not wall, T = ix < 8 ? random(1) : 0, warm
        boundary T {{ faces: mirror(T) }}
        boundary solid {{ faces: mirror(solid) }}
        boundary warm {{ faces: mirror(warm) }}
        run {{
          repeat 300 {{ warm = T; T += 0.2 * diffuse({k}, T) }}
          expect maximum(T, where = ix >= 8) == 0 and maximum(T) - minimum(T, where = ix < 8) < 0.02
        }}
    """
    box.run(spec, *REF)


@pytest.mark.parametrize(
    "step",
    [
        "u += dt * diffuse(u, u)",
        "u += dt * diffuse(k, u); k = u",
        "field copy like u = u; k = copy; u += dt * diffuse(k, u)",
        "u += dt * diffuse(one * u, u)",
        "u += dt * diffuse(x < 99 ? u : 0, u)",
        "rk2(u, fn(v) => diffuse(v, v), dt)",
        "field old like u = u; k = u; cg(fn(v) => v - dt * diffuse(k, v), u, old)",
    ],
)
def test_a_front_advances_however_its_coefficient_is_written(box, step):
    """Barenblatt's solution, whose front moves from 2.4 to 3.9."""
    spec = f"""
        use fd
        use solvers
        grid 60 extent 12 origin -6
        fn exact(t) = max(0, 1 - x^2 / (6 * t^(2/3))) / t^(1/3)
        const dt = 0.01
        field u = exact(1), k = u, one = 1
        boundary u {{ faces: 0 }}
        boundary k {{ faces: 0 }}
        boundary one {{ faces: 1 }}
        run {{
          repeat 300 {{ {step} }}
          expect maximum(abs(u - exact(4))) < 0.015
        }}
    """
    box.run(spec, *REF)


@pytest.mark.parametrize(
    "update",
    [
        "k = solid * (1 + T) / 2",
        "k = wall ? 0 : T",
        "k = ix == 8 ? 0 : 1 / (1 + T)",
        "k = (1 + T) / 2 where not wall",
    ],
)
@pytest.mark.parametrize("step", ["{}; T += 0.2 * diffuse(k, T)", "T += 0.2 * diffuse(k, T); {}"])
def test_no_heat_enters_an_insulator_in_a_stored_coefficient(box, update, step):
    spec = f"""
        use fd
        grid 16, 5 periodic Y
        mask wall = ix == 8
        field solid = not wall, T = ix < 8 ? random(1) : 0, k = solid
        boundary T {{ faces: mirror(T) }}
        boundary k {{ faces: mirror(k) }}
        run {{
          repeat 300 {{ {step.format(update)} }}
          expect maximum(T, where = ix >= 8) == 0 and maximum(T) - minimum(T, where = ix < 8) < 0.02
        }}
    """
    box.run(spec, *REF)


@pytest.mark.gpu
@pytest.mark.parametrize("law", ["rock * T^2", "T^2 / (1 / rock)", "y < 3 ? a * T^2 : T^2 / 20"])
def test_a_stored_coefficient_acts_as_its_formula_does(box, backend, law):
    """A front crosses joints, one of them on the periodic seam."""
    spec = f"""
        use fd
        param a = 0.9
        grid 7, 6 periodic Y
        field rock = 0.01 + random(1)^3, T = ix < 2 and iy < 2 ? 1 : 0, k, gap
        boundary T {{ faces: mirror(T) }}
        boundary k {{ faces: mirror(k) }}
        boundary rock {{ faces: mirror(rock) }}
        run {{
          repeat 50 {{
            k = {law}
            gap = max(gap, abs(diffuse(k, T) - diffuse({law}, T)))
            T += 0.2 * diffuse(k, T)
          }}
          expect maximum(gap) < 1e-15 and total(T > 1e-3) > 8, "{{maximum(gap)}} {{total(T > 1e-3)}}"
        }}
    """
    box.run(spec, *backend.options)


def test_a_joint_of_materials_that_follow_the_solution_passes_the_exact_flux(box):
    """With k = c T, the square of T is linear in each slab."""
    spec = """
        use fd
        use solvers
        grid 8 extent 1
        field T = 1.5, c = x < 1/2 ? 1 : 50
        boundary c { faces: mirror(c) }
        boundary T { left: dirichlet(T, 2); right: dirichlet(T, 1) }
        run {
          repeat 400 { red_black(fn(v) => diffuse(c * v, v), T, 0, 1) }
          print "{total(-diff_up(T^2, X) / 2, where = ix == 1):.12g}"
        }
    """
    assert float(box.run(spec, *REF).stdout) == pytest.approx(1.5 / (0.5 + 0.5 / 50), rel=0.005)


@pytest.mark.parametrize(
    ("mean", "formula"),
    [
        ("arithmetic", lambda a, b: (a + b) / 2),
        ("harmonic", lambda a, b: 2 / (1 / a + 1 / b)),
        ("fn(a, b) => sqrt(a * b)", lambda a, b: np.sqrt(a * b)),
    ],
    ids=["arithmetic", "harmonic", "own"],
)
def test_a_mean_that_is_chosen_is_used_as_it_stands(box, mean, formula):
    spec = f"use fd; grid 9 periodic X; field u = 0.1 + random(1), d = diffuse(u, u, {mean}); run {{}}"
    u, d = box.fields(spec, "u d", *REF)
    flux = formula(u, np.roll(u, -1)) * (np.roll(u, -1) - u)
    np.testing.assert_allclose(d, flux - np.roll(flux, 1), atol=1e-15)


@pytest.mark.parametrize("smooth", ["jacobi", "red_black"])
def test_multigrid_solves_round_an_insulator(box, smooth):
    spec = f"""
        use fd
        use solvers
        grid 45, 38
        field k = hypot(x - 20, y - 17) > 7, T
        boundary k {{ faces: mirror(k) }}
        boundary T {{ left: dirichlet(T, 1); right: dirichlet(T, 0); faces: mirror(T) }}
        fn A(v) = diffuse(k, v)
        proc cycle(z, r) {{ multigrid(A, z, r, smooth = {smooth}) }}
        run {{
          cg(A, T, 0, precondition = cycle, limit = 20)
          var flux = [total(k * k[1, 0] * diff_up(T, X), where = ix == i) for i in [2, 20]]
          expect abs(flux(1) / flux(0) - 1) < 1e-6
        }}
    """
    box.run(spec, *REF)
