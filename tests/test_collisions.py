"""Each collision of the lbm library on each lattice: against its definition in NumPy, and in a flow."""

import itertools
import json

import numpy as np
import pytest

REF = ("--backend", "ref")
OMEGA, BULK, THIRD, FOURTH, SMAGORINSKY = 1.7, 1.1, 1.2, 1.3, 0.5
FLOWS = ("D2Q9", "D3Q15", "D3Q19", "D3Q27")
COLLISIONS = {
    "bgk": "bgk(L, g, omega)",
    "trt": "trt(L, g, omega)",
    "mrt": f"mrt(L, g, omega, {BULK}, {THIRD}, {FOURTH})",
    "regularized": "regularized(L, g, omega)",
    "kbc": "kbc(L, g, omega)",
    "smagorinsky": f"bgk(L, g, smagorinsky(L, g, omega, {SMAGORINSKY}))",
    "forced": "forced(L, g, force, fn(h) => trt(L, h, omega))",
    "cumulant": "cumulant(L, g, omega, bulk)",
}


def collisions_of(lattice):
    return {name: call for name, call in COLLISIONS.items() if (lattice, name) != ("D3Q15", "cumulant")}


def header(lattice, cells):
    dims = int(lattice[1])
    return f"""
        use lbm
        const L = {lattice}
        grid {", ".join(map(str, cells[:dims]))} periodic {", ".join("XYZ"[:dims])}
    """


class Cell:
    """Random populations on one of the library's lattices, and what its collisions make of them."""

    def __init__(self, box, lattice, calls):
        self.force = np.array([0.01, -0.02, 0.005])[: int(lattice[1])]
        spec = f"""{header(lattice, (1, 1, 1))}
            param omega = {OMEGA}, bulk = {BULK}, force = {self.force.tolist()}
            lattice g(L) = L.w * [0.8 + 0.4 * random(q) for q in directions(L)]
            field before(len(L.c)) = g, after({len(calls)}, len(L.c)) = [{", ".join(calls.values())}]
            run {{ print "{{L.c}}"; print "{{L.w:.17g}}" }}
        """
        saves = ("--out", "before=before.npy", "--out", "after=after.npy")
        self.c, self.w = (np.array(json.loads(s)) for s in box.run(spec, *saves, *REF).stdout.splitlines())
        self.f = np.load(box / "before.npy").ravel()
        self.after = dict(zip(calls, np.load(box / "after.npy").reshape(len(calls), -1), strict=True))
        self.dims, self.rho = self.c.shape[1], self.f.sum()
        self.u = self.f @ self.c / self.rho
        self.departure = self.f - self.equilibrium(self.u)

    def equilibrium(self, u):
        return self.w * self.rho * (1 + 3 * self.c @ u + 4.5 * (self.c @ u) ** 2 - 1.5 * u @ u)

    def stress(self, f):
        return np.einsum("q,qa,qb->ab", f, self.c, self.c)

    def traceless(self, matrix):
        return matrix - np.eye(self.dims) * np.trace(matrix) / self.dims

    def projected(self, polynomials):
        """The departure's part along these polynomials in c, orthogonally under the weights."""
        basis = np.transpose(polynomials) * np.sqrt(self.w)[:, None]
        return np.sqrt(self.w) * (basis @ np.linalg.pinv(basis) @ (self.departure / np.sqrt(self.w)))

    def parts(self):
        """The departure as shear, compression, odd moments and the rest."""
        pairs = itertools.product(self.c.T, repeat=2)
        second = self.projected([np.ones_like(self.w)] + [a * b for a, b in pairs])
        compression = self.projected([(self.c**2).sum(1) - self.dims / 3])
        opposite = [self.c.tolist().index((-c).tolist()) for c in self.c]
        odd = (self.departure - self.departure[opposite]) / 2
        return np.array([second - compression, compression, odd, self.departure - second - odd])


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-14)


def check_linear_collisions(cell):
    odd_rate = 8 * (2 - OMEGA) / (8 - OMEGA)
    rates = {
        "bgk": [OMEGA] * 4,
        "trt": [OMEGA, OMEGA, odd_rate, OMEGA],
        "mrt": [OMEGA, BULK, THIRD, FOURTH],
        "regularized": [OMEGA, OMEGA, 1, 1],
    }
    for name, rate in rates.items():
        assert_close(cell.after[name], cell.f - rate @ cell.parts())
    push = cell.equilibrium(cell.u + cell.force / cell.rho) - cell.equilibrium(cell.u)
    assert_close(cell.after["forced"], cell.after["trt"] + push)


def check_smagorinsky(cell):
    omega = (cell.f - cell.after["smagorinsky"])[0] / cell.departure[0]
    assert_close(cell.after["smagorinsky"], cell.f - omega * cell.departure)
    strain = 1.5 * omega / cell.rho * cell.stress(cell.departure)
    assert_close((1 / omega - 1 / OMEGA) / 3, SMAGORINSKY**2 * np.sqrt(2 * (strain**2).sum()))


def check_kbc(cell):
    goal = cell.equilibrium(cell.u)
    left = cell.after["kbc"] - goal
    strain = cell.traceless(cell.stress(cell.departure))
    assert_close(cell.traceless(cell.stress(left)), (1 - OMEGA) * strain)
    # All but shear is `rest`, times a factor at which the entropy is greatest.
    rest = (1 - OMEGA) * cell.departure - left
    assert np.abs(rest).max() > 1e-4
    assert_close((left * rest / goal).sum(), 0)


def check_cumulant(cell):
    """The moments that the lattice holds are those of a Gaussian, found here by quadrature."""
    before = cell.stress(cell.f) / cell.rho - np.outer(cell.u, cell.u)
    isotropic = (1 - BULK) * np.trace(before) / cell.dims + BULK / 3
    spread = np.linalg.cholesky((1 - OMEGA) * cell.traceless(before) + isotropic * np.eye(cell.dims))
    nodes, weights = np.polynomial.hermite_e.hermegauss(4)
    points = cell.u + np.array(list(itertools.product(nodes, repeat=cell.dims))) @ spread.T
    shares = np.prod(list(itertools.product(weights / weights.sum(), repeat=cell.dims)), axis=1)
    for orders in cell.c % 3:
        expected = cell.rho * shares @ (points**orders).prod(1)
        assert_close(cell.after["cumulant"] @ (cell.c**orders).prod(1), expected)


@pytest.mark.parametrize("lattice", FLOWS)
def test_collisions_are_as_defined(box, lattice):
    cell = Cell(box, lattice, collisions_of(lattice))
    check_linear_collisions(cell)
    check_smagorinsky(cell)
    check_kbc(cell)
    if "cumulant" in cell.after:
        check_cumulant(cell)


def test_a_collision_matrix_of_ones_own(box):
    rates = [0, 0, 1.1, 0, 1.2, 1.3, 1.4, 1.5, 1.6]
    monomials = "[[c(X)^(n % 3) * c(Y)^floor(n / 3) for c in L.c] for n in range(9)]"
    cell = Cell(box, "D2Q9", {"own": f"relax_moments(L, g, {monomials}, {rates})"})
    matrix = np.array([cell.c[:, 0] ** (n % 3) * cell.c[:, 1] ** (n // 3) for n in range(9)])
    assert_close(matrix @ (cell.f - cell.after["own"]), rates * (matrix @ cell.departure))


@pytest.mark.parametrize("lattice", FLOWS)
def test_a_shear_wave_drifts_and_decays_at_the_viscosity(box, lattice):
    calls = collisions_of(lattice).values()
    spec = f"""{header(lattice, (32, 1, 1))}
        param omega = relaxation(L, 0.1), bulk = 1, force = 0 * unit(X)
        let wave = fn(t) => sin(2 * pi * (x - 0.05 * t) / nx)
        lattice f({len(calls)}, L) = [
          equilibrium(L, 1, 0.05 * unit(X) + 1e-5 * wave(0) * unit(Y)) for n in range({len(calls)})]
        const collide = [{", ".join(f"fn(g, omega, bulk, force) => {call}" for call in calls)}]
        run {{
          repeat 200 {{ f = [collide(n)(stream(f(n)), omega, bulk, force) for n in range(len(f))] }}
          print "{{[2e5 * mean(velocity(L, g)(Y) * wave(200)) for g in f]}}"
        }}
    """
    amplitudes = json.loads(box.run(spec, *REF).stdout)
    np.testing.assert_allclose(amplitudes, np.exp(-0.1 * (2 * np.pi / 32) ** 2 * 200), rtol=0.015)


@pytest.mark.parametrize("lattice", ["D1Q2", "D1Q3", "D2Q5", "D3Q7"])
def test_a_quantity_is_carried_and_diffuses(box, lattice):
    spec = f"""{header(lattice, (48, 1, 1))}
        let wave = fn(t) => sin(2 * pi * (x - 0.04 * t) / nx)
        lattice g(L) = L.w * (1 + wave(0))
        run {{
          repeat 300 {{ g = advect(L, stream(g), relaxation(L, 0.15), 0.04 * unit(X)) }}
          print "{{2 * mean(sum(g) * wave(300))}}"
        }}
    """
    expected = np.exp(-0.15 * (2 * np.pi / 48) ** 2 * 300)
    assert float(box.run(spec, *REF).stdout) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(("collision", "status"), [("bgk", 1), ("kbc", 0), ("cumulant", 0)])
def test_a_thin_shear_layer_needs_more_than_bgk(box, collision, status):
    spec = f"""{header("D2Q9", (24, 24))}
        let jet = tanh(80 * (1/4 - abs(y / ny - 1/2)))
        lattice f(L) = equilibrium(L, 1, 0.1 * [jet, sin(2 * pi * x / nx) / 20])
        let energy = mean(sum(velocity(L, f)^2))
        run {{
          var start = energy
          repeat 800 {{ f = {collision}(L, stream(f), relaxation(L, 1e-5)) }}
          expect start / 2 < energy < start, "it blew up or died"
        }}
    """
    box.run(spec, *REF, status=status)


@pytest.mark.parametrize("lattice", FLOWS)
@pytest.mark.parametrize(
    ("terms", "complaint"),
    [("cu / 3 + 9/2 * cu^2", "does not conserve momentum"), ("cu / 3 + (cu / 3)^2 / 2", "nor momentum")],
)
def test_a_mistyped_equilibrium_is_refused(box, lattice, terms, complaint):
    spec = f"""{header(lattice, (4, 4, 4))}
        collision mine(L, f, omega) conserves mass, momentum {{
          let u = velocity(L, f), cu = dot(L.c, u)
          return f + omega * (L.w * sum(f) * (1 + {terms} - 3/2 * dot(u, u)) - f)
        }}
        lattice f(L) = L.w
        kernel step {{ f = mine(L, stream(f), 1.2) }}
    """
    assert complaint in box.stencilc("check", box.spec(spec), status=2).stderr
