"""`sample` and `spread` near the faces, and beyond them."""

import numpy as np
import pytest
from standalone import Standalone

REF = ("--backend", "ref")


def samples(box, declarations, value, points):
    box.run(f'{declarations}\nrun {{ record "s.npy" s = [sample({value}, p) for p in {points}] }}', *REF)
    return np.load(box / "s.npy")[0]


@pytest.mark.parametrize("dims", [1, 2, 3])
def test_a_linear_field_is_read_exactly_up_to_every_face_edge_and_corner(box, dims):
    slope, low, extent = (
        np.array([2, -3, 5])[:dims],
        np.array([-1, 0.3, 7])[:dims],
        np.array([1, 2, 0.7])[:dims],
    )
    shares = np.random.default_rng(dims).choice([0, 0.03, 0.4, 0.95, 1], (24, dims))
    points = low + extent * shares
    declarations = f"""
        grid {[4, 3, 5][:dims]} extent {extent.tolist()} origin {low.tolist()}
        let plane = dot({slope.tolist()}, [position(a) for a in range(dims)])
        field T = plane
        boundary T {{ right: neumann(T, 2); faces: dirichlet(T, plane) }}
    """
    np.testing.assert_allclose(samples(box, declarations, "T", points.tolist()), points @ slope, atol=1e-13)


def test_a_single_cell_has_both_its_faces(box):
    declarations = "grid 1; field T = 5; boundary T { left: dirichlet(T, 1); right: dirichlet(T, 7) }"
    assert samples(box, declarations, "T", [[0], [0.25], [0.5], [1]]).tolist() == [1, 3, 5, 7]


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("T", [0, 4]),
        ("2 * T + x", [0, 12]),
        ("T - mean(bare)", [-2, 2]),
        ("all ? T : 9", [0, 4]),
        ("bare", [0.5, 3.5]),
        ("T + bare", [1, 7]),
        ("one_sided", [0, 3.5]),
        ("half", [0, 4]),
    ],
)
def test_at_a_face_a_formula_follows_its_rules_if_all_its_fields_have_one(box, value, wanted):
    declarations = """
        grid 4
        field T = x, bare = x, one_sided = x
        mask all = true
        boundary T { faces: dirichlet(T, x) }
        boundary one_sided { left: dirichlet(one_sided, 0) }
        field half like coarse(T) = x
    """
    np.testing.assert_allclose(samples(box, declarations, value, [[0], [4]]), wanted, atol=1e-15)


@pytest.mark.parametrize(
    "statement", ['print "{sample(u, p)}"', "u += spread(p) where near(p)", "u += spread(p)"]
)
@pytest.mark.parametrize(
    ("point", "message"),
    [
        ("[0.5, 3.001]", "its y is 3.001, and the grid reaches from 2 to 3"),
        ("[0.5, 1.999]", "its y is 1.999"),
        ("[sqrt(minus), 2.5]", "its x is nan"),
    ],
)
def test_a_point_outside_the_grid_stops_the_run(box, statement, point, message):
    spec = f"""
        grid 10, 10 extent 1, 1 origin 0, 2 periodic X
        param minus = -1
        field u
        run {{ var p = [7.5, 3]; {statement}; print "wrapped"; p = {point}; {statement} }}
    """
    done = box.run(spec, *REF, status=1)
    assert "wrapped" in done.stdout and message in done.stderr


def test_standalone_kernels_read_a_wall_as_a_run_does(box):
    spec = """
        grid 6, 5 extent 1, 1
        param p = [0.01, 1]
        field u = random(1)
        boundary u { faces: dirichlet(u, x + y) }
        proc step() { u += sample(u, p) * spread(p) where near(p) }
    """
    program = Standalone(box, spec, ("step",), "omp")
    program.build("-O0")
    program.check((9, 7))


def test_standalone_kernels_round_a_fixed_point_as_a_run_does(box):
    spec = """
        grid 32 periodic X
        field u = random(1)
        proc step() { u += sample(u, [31.2]) }
    """
    program = Standalone(box, spec, ("step",), "omp")
    program.build("-O0")
    program.check((32,))
