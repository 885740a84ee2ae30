"""Rounding in f32 does not push what is conserved, and does not touch whole numbers."""

import re

import numpy as np
import pytest

OMP = ("--backend", "omp")

COLLISIONS = {
    "trt": "trt(L, g, omega)",
    "mrt": "mrt(L, g, omega, 1.1, 1.2, 1.3)",
    "regularized": "regularized(L, g, omega)",
    "cumulant": "cumulant(L, g, omega)",
    "kbc": "kbc(L, g, omega)",
    "smagorinsky": "bgk(L, g, smagorinsky(L, g, omega, 0.1))",
    "constant_rate": "bgk(L, g, 1.7)",
    "mixed": "(1 - omega) * g + omega * goal(g)",
    "mixed_by_tau": "(tau - 1) / tau * g + goal(g) / tau",
    "mixed_by_constants": "-0.7 * g + 1.7 * goal(g)",
    "chosen": "g + omega * (equilibrium(L, sum(g), ix == nx + tau ? 0 : velocity(L, g)) - g)",
    "written_out": """[g(q) + omega * (L.w(q) * sum(g) * (1 + 3 * ahead(g, q) + 4.5 * ahead(g, q)^2
        - 1.5 * dot(velocity(L, g), velocity(L, g))) - g(q)) for q in directions(L)]""",
}


@pytest.mark.parametrize(
    ("lattice", "collision", "density"),
    [
        *(("D2Q9", name, 1.2 if number % 2 else 1) for number, name in enumerate(COLLISIONS)),
        ("D3Q19", "mixed", 1.2),
        ("D3Q27", "trt", 1),
    ],
)
def test_a_stream_keeps_its_mass_and_momentum(box, lattice, collision, density):
    """One rounded weight makes them drift by 1e-8 to 6e-8 a step."""
    spec = f"""
        use lbm
        precision f32
        const L = {lattice}, steps = 50000
        param omega = 1.7, tau = 0.57
        grid {"16, 12 periodic X, Y" if lattice == "D2Q9" else "16, 4, 2 periodic X, Y, Z"}
        fn goal(g) = equilibrium(L, density(L, g), velocity(L, g))
        fn ahead(g, q) = dot(L.c(q), velocity(L, g))
        let start = 0.05 * unit(X) + (0.013 + 0.02 * sin(2 * pi * x / nx)) * unit(Y)
        lattice f(L) = equilibrium(L, {density}, start)
        kernel step {{ let g = stream(f); f = {COLLISIONS[collision]} }}
        let kept = [density(L, f), dot(f, L.c)(X)]
        run {{
          var before = mean(kept)
          repeat steps {{ step() }}
          var drift = (mean(kept) / before - 1) / steps
          expect max(abs(drift)) < 2e-9, "mass and momentum drift by {{drift}} a step"
        }}
    """
    box.run(spec, *OMP)


@pytest.mark.parametrize("collision", ["bgk", "cumulant"])
def test_a_finely_resolved_channel_has_poiseuilles_flow(box, collision):
    spec = f"""
        use lbm
        precision f32
        const L = D2Q9
        param omega = 1.7, nu = (1/omega - 1/2) / 3
        grid 256, 1 periodic Y
        param push = [0, 8 * nu * 0.05 / nx^2]
        let exact = push(Y) / (2 * nu) * x * (nx - x)
        lattice f(L) = equilibrium(L, 1, [0, exact])
        boundary f {{ faces: bounce_back(L, f) }}
        run {{
          repeat 400000 {{ f = forced(L, stream(f), push, fn(g) => {collision}(L, g, omega)) }}
          var ratio = total(velocity_after(L, f, push)(Y)) / total(exact)
          expect abs(ratio - 1) < 1e-3, "the flow is {{ratio}} of the exact one"
        }}
    """
    box.run(spec, *OMP)


@pytest.mark.parametrize(
    "update",
    [
        "u = (u[-1] + u + u[1]) / 3",
        "u = 1/3 * (u[-1] + u + u[1])",
        "u = (u[-1] + u + u[1]) / three",
        "u = 0.1 * u[-1] + 0.8 * u + 0.1 * u[1]",
        "u = (1 - 2 * a) * u + a * (u[-1] + u[1])",
        "u = (1 - a) * u + a * u[-1]",
        "u, v = (u + 2 * v)[1] / 3, (2 * u + v)[-1] / 3",
        "u, v = u[1] - 3 * (a * u[1]) + a * v[-1], v[-1] + 2 * (a * u[1]) + a * u[1] - a * v[-1]",
    ],
)
def test_a_conserved_sum_does_not_drift(box, update):
    """The field is stirred now and then, since a uniform one stops changing."""
    spec = f"""
        precision f32
        grid 256 periodic X
        param a = 0.17, three = 3
        field u, v
        run {{
          var drift = 0
          for seed in 1..200 {{
            u, v = 1 + random(seed), 1 + random(-seed)
            var before = total(u + v)
            repeat 50 {{ {update} }}
            drift += (total(u + v) / before - 1) / 10000
          }}
          expect abs(drift) < 5e-10, "the sum drifts by {{drift}} a step"
        }}
    """
    box.run(spec, *OMP)


# Each reads the same in Python, whose whole numbers are exact.
WHOLE_FORMULAS = [
    "(ix + iy + n) % 2",
    "(n - ix) % 7",
    "ix + n - (n - 5)",
    "ix - m + m",
    "(ix * n + iy) % 1000003",
    "(ix * iy + n) % p",
    "(ix - n * iy) % -p",
    "((ix * n + iy) % m) % 4096",
    "ix + n * iy == 3 + 2 * n",
    "ix * n + iy < 5 * n + 2",
    "abs(iy - n) - n + max(ix * n, ix * n + iy - 1) - ix * n",
    "(ix * 1000 + 5001)^2 % 11",
    "floor((ix + n) / 3) % 1000",
    "ceil((ix * n + iy) / m) - ix",
    "p * ix / p",
    "((ix > 2) * (n + 2) + (ix <= 2) * n) % 4",
    "(ix > 2 ? n + 2 : n) % 4",
]


def as_python(formula):
    return re.sub(r"\((.*) \? (.*) : (.*?)\)", r"(\2 if \1 else \3)", formula).replace("^", "**")


@pytest.mark.gpu
@pytest.mark.parametrize("n", [12, 2**24 + 1, 2**40 + 12345])
def test_whole_numbers_are_exact(box, backend, n):
    values = {"n": n, "m": 2**31 + 11, "p": 49}
    spec = f"""
        precision f32
        param {", ".join(f"{name} = {value}" for name, value in values.items())}
        grid 19, 5
        field u({len(WHOLE_FORMULAS)}) = [{", ".join(f"1 * ({each})" for each in WHOLE_FORMULAS)}]
    """
    (u,) = box.fields(spec, "u", *backend.options)
    names = values | {"floor": np.floor, "ceil": np.ceil}
    for k, formula in enumerate(WHOLE_FORMULAS):
        exact = [
            [eval(as_python(formula), names | {"ix": ix, "iy": iy}) for ix in range(19)] for iy in range(5)
        ]
        assert u[..., k].tolist() == exact, formula


def test_other_numbers_round_as_they_are_written(box):
    spec = """
        precision f32
        param a = 0.7, b = 0.1
        grid 200
        field u(3) = [floor(ix * a), floor(ix / b), (ix * a) % b]
    """
    (u,) = box.fields(spec, "u", "--backend", "ref")
    ix, a, b = np.arange(200, dtype="f4"), np.float32(0.7), np.float32(0.1)
    assert u.T.tolist() == [np.floor(ix * a).tolist(), np.floor(ix / b).tolist(), (ix * a % b).tolist()]
