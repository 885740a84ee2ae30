"""What must hold for any lattice, collision, masks and rules in any order. A seed gives each case."""

import copy
import json
import os
from dataclasses import dataclass

import numpy as np
import pytest

SEEDS = range(int(os.environ.get("STENCIL_LATTICE_SEEDS", "24")))
FACES = (("left", "right"), ("bottom", "top"), ("back", "front"))
FLOWS = ("D2Q9", "D2Q9", "D2Q9", "D3Q15", "D3Q19", "D3Q27")
COLLISIONS = ("bgk", "trt", "mrt", "regularized", "kbc", "cumulant")
RULES = {
    "wall": "bounce_back(L, f)",
    "moving": "bounce_back(L, f, {velocity})",
    "curved": "curved_wall(L, f, distance)",
    "slip": "slip(L, f)",
    "symmetry": "symmetry(L, f)",
    "outflow": "outflow(L, f)",
    "pressure": "pressure(L, f, rho0)",
    "inlet": "equilibrium(L, rho0, {velocity})",
    "fixed": "fixed_value(L, f, rho0)",
    "insulated": "insulated(L, f)",
}
# By whether the lattice carries a flow: the rules for faces, and those for masks.
ANY = {
    True: ("wall moving slip symmetry outflow pressure pressure inlet", "wall moving curved"),
    False: ("wall fixed insulated outflow", "wall fixed insulated insulated"),
}
CLOSED = {
    True: ("wall moving moving slip symmetry", "wall curved"),
    False: ("wall insulated", "wall insulated insulated"),
}
UNIFORM = {
    True: ("moving moving symmetry outflow pressure inlet", "moving"),
    False: ("fixed insulated outflow", "fixed insulated"),
}


@dataclass
class Wall:
    place: str | tuple[int, int]  # a mask's name, or a face's axis and side
    rule: str
    velocity: np.ndarray


class Case:
    """Its arrays have x first. Mask `a` has a distance, and may jump to `later` in the middle of the run."""

    def __init__(self, seed, rules, moves=True):
        random = self.random = np.random.default_rng(seed)
        self.is_flow = random.random() < 0.7
        self.lattice = random.choice(FLOWS if self.is_flow else (*FLOWS, "D2Q5", "D3Q7"))
        self.collision = random.choice(COLLISIONS[: 5 if self.lattice == "D3Q15" else 6])
        dims = self.dims = int(self.lattice[1])
        shape = random.integers(3, 8 if dims == 2 else 5, dims)
        self.rho0 = random.uniform(0.7, 1.4)
        distance = random.uniform(-0.2, 1, shape)
        self.arrays = {
            "distance": distance,
            "later": np.roll(distance, moves and random.random() < 0.5, 0),
            "b": random.random(shape) < 0.1,
            "rho": self.rho0 * random.uniform(0.97, 1.03, shape),
            "u": random.uniform(-0.03, 0.03, (*shape, dims)),
        }
        for_faces, for_masks = (names.split() for names in rules[self.is_flow])
        places = [(axis, side) for axis in range(dims) if random.random() < 0.8 for side in (0, 1)]
        self.walls = [
            Wall(place, random.choice(names), random.uniform(-0.04, 0.04, dims) * (random.random(dims) < 0.7))
            for place, names in [*((face, for_faces) for face in places), ("a", for_masks), ("b", for_masks)]
        ]
        random.shuffle(self.walls)
        for wall in self.walls:
            wall.rule = "wall" if (wall.place, wall.rule) == ("b", "curved") else wall.rule
        self.in_solids = "0.1"

    @property
    def faces(self):
        return [wall for wall in self.walls if isinstance(wall.place, tuple)]

    def spec(self):
        periodic = [
            name for a, name in enumerate("XYZ"[: self.dims]) if all(f.place[0] != a for f in self.faces)
        ]
        rules = "; ".join(
            f"{FACES[wall.place[0]][wall.place[1]] if isinstance(wall.place, tuple) else wall.place}: "
            + RULES[wall.rule].format(velocity=wall.velocity.tolist())
            for wall in self.walls
        )
        collided = (
            f"{self.collision}(L, stream(f), 1.3)"
            if self.is_flow
            else "advect(L, stream(f), 1.3, 0 * unit(X))"
        )
        cells = ", ".join(map(str, self.arrays["b"].shape))
        return f"""
            use lbm
            const L = {self.lattice}
            param rho0 = {self.rho0}
            grid {cells} {"periodic " * bool(periodic)}{", ".join(periodic)}
            field distance = load("distance.npy")
            field later = load("later.npy")
            field rho = load("rho.npy")
            field u(dims) = load("u.npy")
            mask a = distance < 0
            mask b = load("b.npy")
            boundary distance {{ faces: mirror(distance) }}
            lattice f(L) = a or b ? {self.in_solids} : equilibrium(L, rho, {int(self.is_flow)} * u)
            boundary f {{ {rules} }}
            kernel step where not a and not b {{ f = {collided} }}
            run {{
              var before = total(sum(f), where = not a and not b)
              repeat 3 {{ step() }}
              distance, a = later, later < 0
              repeat 3 {{ step() }}
              rho, u = a or b ? 0 : sum(f), a or b ? 0 : dot(f, L.c)
              print "{{total(rho) / before:.17g}}"
              print "{{[force_on(L, f, a), force_on(L, f, b)]:.17g}}"
            }}
        """

    def run(self, box):
        """Gives the mass over that at the start, the two masks' forces, and the density and momentum."""
        axes = range(self.dims)
        for name, array in self.arrays.items():
            box.write(f"{name}.npy", np.ascontiguousarray(np.moveaxis(array, axes, axes[::-1])))
        outputs = ("--out", "rho=rho_out.npy", "--out", "u=u_out.npy")
        mass, forces = map(json.loads, box.run(self.spec(), "--backend", "ref", *outputs).stdout.splitlines())
        rho, j = (np.moveaxis(np.load(box / f"{name}_out.npy"), axes, axes[::-1]) for name in ("rho", "u"))
        return mass, np.array(forces), rho, j


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12, equal_nan=False)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_closed_box_keeps_its_mass(box, seed):
    case = Case(seed, CLOSED, moves=False)
    for face in case.faces:
        face.velocity[face.place[0]] = 0
    assert_close(case.run(box)[0], 1)


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_depends_on_what_solid_cells_hold(box, seed):
    case = Case(10_000 + seed, ANY)
    first = case.run(box)
    case.in_solids = "[1e6 * random(q) for q in directions(L)]"
    for actual, expected in zip(case.run(box), first, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_uniform_flow_stays_uniform(box, seed):
    case = Case(20_000 + seed, UNIFORM)
    velocity = case.walls[0].velocity * case.is_flow
    for face in case.faces:
        velocity[face.place[0]] *= face.rule != "symmetry"
    for wall in case.walls:
        wall.velocity = velocity
    case.arrays["rho"][:], case.arrays["u"][:] = case.rho0, velocity
    # A cell that is uncovered far from any fluid gets the wall's velocity only to first order.
    distance, later = case.arrays["distance"], case.arrays["later"]
    stays_fluid = (distance >= 0) & (later >= 0) & ~case.arrays["b"]
    follows_fluid = np.insert(stays_fluid[:-1], 0, False, axis=0)
    later[(distance < 0) & ~follows_fluid] = -1
    case.collision = case.collision.replace("cumulant", "trt")  # its equilibrium has terms of higher order
    _, _, rho, j = case.run(box)
    fluid = (case.arrays["later"] >= 0) & ~case.arrays["b"]
    assert_close(rho[fluid], case.rho0)
    assert_close(j[fluid] - case.rho0 * velocity, 0)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_mirrored_half_equals_the_whole(box, seed):
    half = Case(30_000 + seed, ANY)
    axis = half.random.integers(half.dims)
    flip = np.where(np.arange(half.dims) == axis, -1, 1)
    far = next((wall for wall in half.walls if wall.place == (axis, 1)), Wall((axis, 1), "wall", flip))
    others = [wall for wall in half.walls if wall.place not in ((axis, 0), (axis, 1))]
    for wall in others:
        wall.velocity[axis] = 0
    at, mirror_at = half.random.integers(len(others) + 1, size=2)
    whole = copy.deepcopy(half)
    whole.walls = [*others[:at], far, Wall((axis, 0), far.rule, flip * far.velocity), *others[at:]]
    half.walls = [*others[:at], far, *others[at:]]
    half.walls.insert(mirror_at, Wall((axis, 0), "symmetry", flip))
    for name, array in half.arrays.items():
        image = np.flip(array, axis)
        whole.arrays[name] = np.concatenate([image * flip if name == "u" else image, array], axis)

    (_, forces, *moments), (_, whole_forces, *whole_moments) = half.run(box), whole.run(box)
    assert_close(forces * (1 + flip), whole_forces)
    for actual, expected in zip(moments, whole_moments, strict=True):
        assert_close(actual, np.split(expected, 2, axis)[1])


@pytest.mark.parametrize("seed", SEEDS)
def test_permuting_the_axes_permutes_the_result(box, seed):
    case = Case(40_000 + seed, ANY)
    order = [1, 0] if case.dims == 2 else [[1, 2, 0], [2, 0, 1], [1, 0, 2], [0, 2, 1], [2, 1, 0]][seed % 5]

    def permuted(array):
        return array.transpose(order) if array.ndim == case.dims else array.transpose(*order, -1)[..., order]

    other = copy.deepcopy(case)
    other.arrays = {name: permuted(array) for name, array in case.arrays.items()}
    for wall in other.walls:
        wall.velocity = wall.velocity[order]
    for face in other.faces:
        face.place = (order.index(face.place[0]), face.place[1])

    (_, forces, *moments), (_, other_forces, *other_moments) = case.run(box), other.run(box)
    assert_close(other_forces, forces[:, order])
    for actual, expected in zip(other_moments, moments, strict=True):
        assert_close(actual, permuted(expected))
