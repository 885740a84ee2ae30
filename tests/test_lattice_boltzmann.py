"""The lbm library against a solver in NumPy, which pushes populations where the library pulls them."""

import itertools

import numpy as np
import pytest

pytestmark = pytest.mark.gpu

OMEGA, LID, STEPS = 1.3, 0.05, 12
WEIGHTS = {2: (4 / 9, 1 / 9, 1 / 36), 3: (1 / 3, 1 / 18, 1 / 36)}  # by squared speed
SPEC = """
    use lbm
    const L = {lattice}
    grid {grid} periodic X
    mask body = load("body.npy")
    field rho = load("rho.npy")
    field u(dims) = load("u.npy")
    lattice f(L) : {storage} = equilibrium(L, rho, u)
    boundary f {{
      top: bounce_back(L, f, wall_velocity = {lid} * unit(X))
      body, faces: bounce_back(L, f)
    }}
    run {{
      repeat {steps} {{ f = bgk(L, stream(f), {omega}) where not body }}
      rho, u = density(L, f), velocity(L, f)
    }}
"""


class Flow:
    """D2Q9 or D3Q19 with BGK: periodic in x, a lid at the top, other walls at rest. Axes are x, y, z."""

    def __init__(self, body, rho, u):
        self.body = body
        velocities = itertools.product((-1, 0, 1), repeat=body.ndim)
        self.weights = {c: WEIGHTS[body.ndim][np.dot(c, c)] for c in velocities if np.dot(c, c) < 3}
        self.f = self.equilibrium(rho, u)

    def equilibrium(self, rho, u):
        u2 = (u * u).sum(-1)
        return {
            c: w * rho * (1 + 3 * (u @ c) + 4.5 * (u @ c) ** 2 - 1.5 * u2) for c, w in self.weights.items()
        }

    @staticmethod
    def moments(f):
        rho = sum(f.values())
        return rho, sum(np.multiply.outer(f[c], c) for c in f) / rho[..., None]

    def stream(self):
        arrived = {c: self.f[c].copy() for c in self.f}
        shape = self.body.shape
        fluid = np.argwhere(~self.body)
        rho = sum(self.f.values())[tuple(fluid.T)]
        for c, w in self.weights.items():
            to = fluid + c
            to[:, 0] %= shape[0]
            blocked = ((to < 0) | (to >= shape)).any(1) | self.body[tuple((to % shape).T)]
            leaving = self.f[c][tuple(fluid.T)] - 6 * w * rho * c[0] * LID * (to[:, 1] == shape[1])
            arrived[c][tuple(to[~blocked].T)] = leaving[~blocked]
            arrived[tuple(-k for k in c)][tuple(fluid[blocked].T)] = leaving[blocked]
        return arrived

    def step(self):
        f = self.stream()
        goal = self.equilibrium(*self.moments(f))
        self.f = {c: np.where(self.body, self.f[c], f[c] + OMEGA * (goal[c] - f[c])) for c in f}


def flip(array, dims):
    """Between this solver's order of axes and that of .npy files."""
    return np.moveaxis(array, range(dims), range(dims)[::-1])


@pytest.mark.parametrize(
    ("lattice", "shape", "storage", "tolerance"),
    [("D2Q9", (37, 19), "f64", 1e-14), ("D2Q9", (37, 19), "f16", 1e-4), ("D3Q19", (17, 7, 5), "f32", 1e-6)],
)
def test_flow_past_walls_and_obstacles(box, backend, lattice, shape, storage, tolerance):
    random, dims = np.random.default_rng(3), len(shape)
    body = random.random(shape) < 0.1
    rho, u = random.uniform(0.99, 1.01, shape), random.uniform(-0.02, 0.02, (*shape, dims))
    for name, array in {"body": body, "rho": rho, "u": u}.items():
        box.write(f"{name}.npy", flip(array, dims))
    grid = ", ".join(map(str, shape))
    spec = SPEC.format(lattice=lattice, grid=grid, storage=storage, lid=LID, omega=OMEGA, steps=STEPS)
    results = box.fields(spec, "rho u", *backend.options)

    flow = Flow(body, rho, u)
    for _ in range(STEPS):
        flow.step()
    for result, expected in zip(results, flow.moments(flow.f), strict=True):
        np.testing.assert_allclose(flip(result, dims), expected, rtol=0, atol=tolerance)


def test_forced_channel_is_a_parabola(box, backend):
    spec = """
        use lbm
        const L = D2Q9
        param nu = 0.3, force = [1e-5, 0]
        grid 3, 9 periodic X
        lattice f(L) = L.w
        field u
        boundary f { faces: bounce_back(L, f) }
        run {
          repeat 1000 { f = forced(L, stream(f), force, fn(g) => trt(L, g, relaxation(L, nu))) }
          u = velocity_after(L, f, force)(X)
        }
    """
    (u,) = box.fields(spec, "u", *backend.options)
    y = np.arange(9) + 0.5
    np.testing.assert_allclose(u[:, 1], 1e-5 / (2 * 0.3) * y * (9 - y), rtol=1e-6)


@pytest.mark.parametrize("collision", ["mrt", "regularized", "cumulant"])
def test_shear_wave_decays_at_the_viscosity(box, collision):
    spec = f"""
        use lbm
        const L = D2Q9
        grid 48, 48 periodic X, Y
        let wave = sin(2 * pi * (x + y) / 48)
        lattice f(L) = equilibrium(L, 1, 1e-4 * wave * [1, -1])
        run {{
          repeat 200 {{ f = {collision}(L, stream(f), relaxation(L, 0.1)) }}
          print "{{2e4 * mean(velocity(L, f)(X) * wave):.6f}}"
        }}
    """
    amplitude = float(box.run(spec, "--backend", "omp").stdout)
    assert amplitude == pytest.approx(np.exp(-0.1 * 2 * (2 * np.pi / 48) ** 2 * 200), rel=0.01)
