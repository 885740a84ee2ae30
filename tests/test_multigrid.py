"""Multigrid on any counts and any shape of cell, and the transfers between levels that do not nest."""

import numpy as np
import pytest
from launcher import Twin
from random_specs.check import QUICK_COMPILER
from standalone import Standalone

REF = ("--backend", "ref")


def overlaps(n):
    """The share of each cell of the next coarser level (rows) that each of n cells covers (columns)."""
    coarse, fine = np.linspace(0, 1, n // 2 + 1)[:, None], np.linspace(0, 1, n + 1)
    return (np.minimum(coarse[1:], fine[1:]) - np.maximum(coarse[:-1], fine[:-1])).clip(0) * (n // 2)


def hats(n, periodic):
    """Linear interpolation onto n centres (rows) from the next coarser level, which is zero on its faces."""
    m = n // 2
    cells = np.pad(np.eye(m), ((1, 1), (0, 0)), "wrap" if periodic else "symmetric")
    cells[[0, -1]] *= 1 if periodic else -1
    centres = (np.arange(n) + 0.5) / n, (np.arange(-1, m + 1) + 0.5) / m
    return np.transpose([np.interp(*centres, column) for column in cells.T])


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize(("nx", "ny"), [(23, 13), (10, 11), (9, 20), (14, 15)])
def test_transfers_are_exact_overlaps_and_linear_interpolation(box, nx, ny, periodic):
    u = np.random.default_rng(nx).random((ny, nx))
    box.write("u.npy", u)
    spec = f"""
        grid {nx}, {ny} {"periodic X, Y" * periodic}
        field u = load("u.npy")
        {"boundary u { faces: dirichlet(u, 0) }" * (not periodic)}
        field once like coarse(u) = restrict(u)
        field twice like coarse(once) = restrict(restrict(u))
        field averages like twice = u
        field shifted like once = restrict(u)[-1, 1]
        field of_shifted like once = restrict(u[1, -1])
        field back like u = prolong(once)
        field back_shifted like u = prolong(once)[-1, 1]
        field far_back like u = prolong(prolong(twice))
        field round_trip like u = prolong(once + restrict(u))
        run {{}}
    """
    names = "once twice averages shifted of_shifted back back_shifted far_back round_trip"
    got = dict(zip(names.split(), box.fields(spec, names, *REF), strict=True))

    def down(a):
        return overlaps(a.shape[0]) @ a @ overlaps(a.shape[1]).T

    def up(a, ny, nx):
        return hats(ny, periodic) @ a @ hats(nx, periodic).T

    def shift(a, dx, dy):
        """By one cell along each axis."""
        padded = np.pad(a, 1, "wrap" if periodic else "symmetric")
        padded[[0, -1]] *= 1 if periodic else -1
        padded[:, [0, -1]] *= 1 if periodic else -1
        return np.roll(padded, (-dy, -dx), (0, 1))[1:-1, 1:-1]

    once, twice = down(u), down(down(u))
    back = up(once, ny, nx)
    wanted = {
        "once": once,
        "twice": twice,
        "averages": twice,
        "shifted": shift(once, -1, 1),
        "of_shifted": down(shift(u, 1, -1)),
        "back": back,
        "back_shifted": shift(back, -1, 1),
        "far_back": up(up(twice, ny // 2, nx // 2), ny, nx),
        "round_trip": 2 * back,
    }
    for name, values in wanted.items():
        np.testing.assert_allclose(got[name], values, atol=1e-14, err_msg=name)


def test_a_condition_on_indices_keeps_a_read_inside_on_an_odd_count(box):
    spec = """
        grid 11
        field u = x^2
        field slope = ix < nx - 1 ? u[1] - u : u - u[-1]
        field e like coarse(u) = restrict(ix < nx - 1 ? u[1] - u : u - u[-1])
        run { expect maximum(abs(e - slope)) < 1e-14 }
    """
    box.run(spec, *REF)


TRANSFERS = """
    precision f32
    grid GRID
    field u = random(1), k = 1 + random(2)
    mask rock = random(3) < 0.4
    boundary u { faces: dirichlet(u, y) }
    boundary k { faces: mirror(k) }
    proc step() {
      field e like coarse(u) = restrict(u[-1, 0] * u[0, 1])
      field g like coarse(e) = rock ? restrict(e) : k[1, 1]
      e += prolong(g)
      u += prolong(e)[1, 1] / 4
    }
"""
TWO_STEPS = 'run { step(); step(); write "u.npy" u }'


@pytest.mark.gpu
@pytest.mark.parametrize("grid", ["39, 10 periodic X", "75, 13"])
def test_transfers_have_the_same_bits_everywhere(box, pytestconfig, grid):
    spec = TRANSFERS.replace("GRID", grid) + TWO_STEPS
    if pytestconfig.option.gpu:
        box.verify_everywhere(spec)
    else:
        report = box.verify(spec, "--json", "--backend", "omp", env={"STENCILC_CC": QUICK_COMPILER}).json
        assert report["same_bits"] and report["ending"] == "finished"


@pytest.mark.parametrize(("grid", "ranks"), [("9, 47", 2), ("9, 51 periodic Y", 3)])
def test_ranks_share_odd_counts(box, grid, ranks):
    assert Twin(box, TRANSFERS.replace("GRID", grid) + TWO_STEPS).check(ranks, *REF)["halo_bytes"] > 0


def test_ranks_share_a_solve_with_a_coefficient_and_a_mask(box):
    spec = """
        use fd
        use solvers
        grid 37, 43 extent 3, 1 periodic Y
        field u, b = random(1), k = x < 1 ? 1 : 4
        mask sink = hypot(x - 2, y - 0.5) < 0.2
        boundary u { faces: dirichlet(u, 0) }
        boundary k { faces: mirror(k) }
        fn A(v) = diffuse(k, v) - (sink ? 1000 * v : 0)
        proc cycle(z, r) { multigrid(A, z, r) }
        run { cg(A, u, b, limit = 18, precondition = cycle); print "{sample(u, [0.01, 0]):.17g}" }
    """
    assert Twin(box, spec).check(3, *REF)["halo_bytes"] > 0


def test_kernels_that_were_made_for_odd_counts_serve_even_ones_too(box):
    program = Standalone(box, TRANSFERS.replace("GRID", "75, 26"), ("step",), "omp")
    program.build("-O0")
    for grid in ((75, 26), (21, 30), (77, 18)):
        program.check(grid)


def solve(box, grid, rules, operator="laplace(v)", cycle="", solver="defect_correction", fields=""):
    """The iterations for eight digits."""
    singular = "dirichlet" not in rules
    spec = f"""
        use fd
        use solvers
        grid {grid}
        field u, b = random(1)
        {f"boundary u {{ {rules} }}" * bool(rules)}
        {fields}
        fn A(v) = {operator}
        proc cycle(z, r) {{ multigrid(A, z, r{cycle}) }}
        run {{
          var n = 0
          {"b -= mean(b)" * singular}
          {solver}(A, u, b, 1e-8, precondition = cycle, singular = {str(singular).lower()}, iterations = n)
          expect norm(b - A(u)) < 1.01e-8 * norm(b)
          print "{{n}}"
        }}
    """
    return int(box.run(spec, *REF).stdout)


FACES = [("left", "right"), ("bottom", "top"), ("back", "front")]


@pytest.mark.parametrize("seed", range(36))
def test_random_sizes_and_aspects_take_as_few_cycles_as_a_cube(box, seed):
    """A square of 64 cells a side takes 11 cycles, and a cube of 16 takes 14."""
    random = np.random.default_rng(seed)
    dims = 2 + (seed % 3 == 0)
    counts = np.exp(random.uniform(np.log(2), np.log(160 if dims == 2 else 36), dims)).round().astype(int)
    widths = np.exp(random.uniform(0, random.choice([0, 1, 4]), dims))
    periodic = random.random(dims) < 0.25
    grid = f"{counts.tolist()} extent {(counts * widths).tolist()}"
    if periodic.any():
        grid += f" periodic {np.flatnonzero(periodic).tolist()}"
    faces = [face for axis in np.flatnonzero(~periodic) for face in FACES[axis]]
    rules = "; ".join(f"{face}: {random.choice(['dirichlet', 'neumann'])}(u, 0)" for face in faces)
    operator = random.choice(["laplace(v)", "diffuse(k, v)"])
    k = "field k = 2 + sin(6 * (ix + 1/2) / nx)" + "\nboundary k { faces: mirror(k) }" * bool(faces)
    cycle = random.choice(["", ", smooth = red_black, sweeps = 1"])
    assert solve(box, grid, rules, operator, cycle, fields=k) <= 22


WALLS = "faces: dirichlet(u, 0)"


@pytest.mark.parametrize(
    ("grid", "rules", "operator"),
    [
        ("48, 40", WALLS, "diff(v, X, 2) + 400 * diff(v, Y, 2)"),
        ("48, 48 extent 20, 1", WALLS, "400 * diff(v, X, 2) + diff(v, Y, 2)"),
        ("48, 48 extent 20, 1", WALLS, "diff(v, X, 2) + (1 + x / 99) * diff(v, Y, 2)"),
        ("255, 7", "faces: neumann(u, 0)", "laplace(v)"),
        ("99, 6", WALLS, "laplace(v, 4)"),
        ("37, 45", "faces: dirichlet(u, 0, 4)", "laplace(v)"),
    ],
    ids=["weak axis", "stretch undone", "varying", "long channel", "wide stencil", "deep rule"],
)
def test_the_levels_suit_the_operator(box, grid, rules, operator):
    assert solve(box, grid, rules, operator) <= 18


@pytest.mark.gpu
def test_a_cycle_on_three_odd_counts_has_the_same_bits_on_a_device(box, pytestconfig):
    spec = """
        use fd
        use solvers
        grid 7, 5, 5 periodic Z
        field u, b = random(1)
        boundary u { faces: dirichlet(u, 0) }
        run { multigrid(laplace, u, b, sweeps = 1) }
    """
    options = ["--grid=67x35x37", "--backend=cuda,opencl"] if pytestconfig.option.gpu else ["--backend=omp"]
    report = box.verify(spec, "--json", "--budget=900", *options, env={"STENCILC_CC": QUICK_COMPILER}).json
    assert report["same_bits"] and report["ending"] == "finished"


def test_widths_that_are_given_are_obeyed(box):
    problem = "45, 45", WALLS, "diff(v, X, 2) + k * diff(v, Y, 2)"
    k = "field k = 64"
    assert solve(box, *problem, ", widths = [8, 1]", "cg", k) < solve(box, *problem, "", "cg", k) / 2
