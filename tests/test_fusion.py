"""Fused groups give the bits of `ref` in every shape, tile and depth, on grids that no tile divides."""

from dataclasses import dataclass

import numpy as np
import pytest
from harness import SHAPES, assert_same_bits

STEPS = 23  # a prime, so every depth leaves single steps over


@dataclass(frozen=True)
class Case:
    grid: tuple
    spec: str
    fields: dict  # name: components, or None for a plain field
    depths: tuple
    tiles: tuple
    masks: tuple = ()
    patches: tuple = ()


CASES = {
    "renamed_field_in_a_rule_3d": Case(
        (37, 11, 9),
        """
        periodic Y
        field u : f32, old : f32, half : f16
        boundary u { faces: old[-outward] }
        kernel step {
          let mean = (u[1, 0, 0] + u[-1, 1, 0] + u[0, -1, 1] + u[0, 0, -1] + half[0, 1, 0]) / 5
          u, old, half = mean, u, u - old
          }
        """,
        {"u": None, "old": None, "half": None},
        depths=(3, 2),
        tiles=("16x4x4",),
    ),
    "links_1d": Case(
        (1031,),
        """
        use lbm
        const L = D1Q3
        param t = 0
        lattice f(L)
        boundary f { left: fixed_value(L, f, 1 + t); right: bounce_back(L, f) }
        proc step() { f = advect(L, stream(f), 1.2, [0.05]); t += 0.01 }
        """,
        {"f": 3},
        depths=(7, 2, 16),
        tiles=("96", "136"),
        patches=("1", "4"),
    ),
    "box_and_ghosts_2d": Case(
        (263, 71),
        """
        precision f32
        periodic Y
        param t = 0
        field u, v
        boundary u { left: dirichlet(u, t * y); right: neumann(u, 0.1) }
        boundary v { faces: v - u }
        kernel spread { u = sum(u[k % 3 - 1, floor(k / 3) - 1] for k in 0..8) / 10 + t * v[1, -1] }
        kernel relax where ix > 2 and iy < 60 { v = (v[-1, 0] + v[0, 1]) / 2 - 0.1 * u[0, -1] }
        proc step() { spread(); u += t where ix == 131 and iy == 0; relax(); t += 0.01 }
        """,
        {"u": None, "v": None},
        depths=(3, 2, 4),
        tiles=("48x10", "100x64"),
    ),
    "wide_star_2d": Case(
        (133, 101),
        """
        use fd
        field u
        boundary u { left, top: dirichlet(u, 1); faces: neumann(u, 0) }
        kernel step { u = u + 0.1 * laplace(u, 8) }
        """,
        {"u": None},
        depths=(2, 3),
        tiles=("64x20", "40x7"),
    ),
    "masked_lattice_2d": Case(
        (131, 45),
        """
        use lbm
        precision f32
        const L = D2Q9
        periodic X
        mask rock
        lattice f(L) : f16
        boundary f { rock, bottom: bounce_back(L, f); top: bounce_back(L, f, [0.05, 0]) }
        kernel step where not rock { f = bgk(L, stream(f), 1.2) }
        """,
        {"f": 9},
        depths=(3, 2, 4),
        tiles=("50x9", "32x32"),
        masks=("rock",),
    ),
    "leapfrog_3d": Case(
        (67, 29, 37),
        """
        use fd
        precision f32
        periodic Z
        param t = 0
        field u, old, speed
        boundary u { left: 0; faces: neumann(u, 0) }
        kernel leap { u, old = 2*u - old + 0.1 * speed * (laplace(u) + 0.1 * u[1, -1, 1]), u }
        proc step() { leap(); u += sin(t) where ix == 31 and iy == 14 and iz == 36; t += 0.3 }
        """,
        {"u": None, "old": None, "speed": None},
        depths=(2, 3),
        tiles=("24x6", "16x9x5"),
        patches=("2x3", "1x1"),
    ),
    "masked_lattice_3d": Case(
        (37, 19, 23),
        """
        use lbm
        precision f32
        const L = D3Q19
        periodic X, Z
        mask rock
        lattice f(L)
        boundary f { rock, bottom: bounce_back(L, f); top: slip(L, f) }
        kernel step where not rock { f = bgk(L, stream(f), 1.2) }
        """,
        {"f": 19},
        depths=(2,),
        tiles=("14x6", "10x5"),
        masks=("rock",),
    ),
}


def spec_of(case):
    """The case's `periodic` line, if it has one, becomes the grid's."""
    grid = f"grid {', '.join(map(str, case.grid))}"
    body = case.spec.replace("periodic", f"{grid} periodic") if "periodic" in case.spec else grid + case.spec
    return f"{body}run {{ repeat {STEPS} {{ step() }} }}"


def random_inputs(box, case):
    """Files rather than initialisers, which would be more kernels to compile."""
    random = np.random.default_rng(3)
    shape = case.grid[::-1]
    for name, count in case.fields.items():
        values = random.uniform(0.9, 1.1, (*shape, count)) / count if count else random.random(shape)
        box.write(f"{name}.npy", values)
    for name in case.masks:
        sparse = random.random(shape) < 0.05
        sparse[..., case.grid[0] // 2 : -1] = False  # some tiles have no mask in reach
        box.write(f"{name}.npy", sparse)
    return [word for name in (*case.fields, *case.masks) for word in ("--in", f"{name}={name}.npy")]


def schedules(case, backend, on_gpu):
    """(depth, other options). Each is a kernel to compile on OpenCL, so PoCL gets only a few."""
    tiled = [(depth, ("--tile", tile)) for tile in (*case.tiles, "auto") for depth in case.depths]
    if backend.name == "omp":
        blocks = (min(case.depths), ("--schedule", "shared", "--tile", "64x4x5"))
        pairs = (case.depths[0], ("--patch", "1x2", "--tile", case.tiles[0]))
        return tiled + [blocks] * (len(case.grid) == 3) + [pairs] * (len(case.grid) > 1)
    patched = [(case.depths[0], ("--patch", patch)) for patch in case.patches]
    single = [(1, ("--schedule", shape, "--tile", case.tiles[0])) for shape in SHAPES]
    return tiled + patched + single if on_gpu else tiled[:1] + patched[:1]


@pytest.mark.gpu
@pytest.mark.parametrize("name", CASES)
def test_fused_passes_give_the_bits_of_ref(box, backend, name, pytestconfig):
    case = CASES[name]
    spec, inputs = spec_of(case), random_inputs(box, case)
    expected = box.fields(spec, " ".join(case.fields), "--backend", "ref", *inputs)
    assert all(np.isfinite(field).all() for field in expected)
    saves = [word for field in case.fields for word in ("--out", f"{field}=fused_{field}.npy")]
    for number, (depth, options) in enumerate(schedules(case, backend, pytestconfig.option.gpu)):
        choice = (*options, "--fuse", depth, "--threads", 1 + number % 3)
        report = box.run(spec, "--json", *backend.options, *choice, *inputs, *saves).json
        assert report["fuse"] == depth, choice
        for field, wanted in zip(case.fields, expected, strict=True):
            try:
                assert_same_bits(np.load(box / f"fused_{field}.npy"), wanted)
            except AssertionError as difference:
                raise AssertionError(f"{field} with {choice}: {difference}") from None


def test_verify_fuses_the_kernels_of_a_spec_without_run(box):
    """The second kernel's values pass every bound within a pass, which is no fault of the spec."""
    spec = """
        grid 300 periodic X
        field u, v : f32
        kernel blur { u = (u[1] + u[-1]) / 2 }
        kernel burst { v = exp(9 * v[1]) - exp(9 * v[-1]) }
    """
    report = box.verify(spec, "--json", "--backend", "omp", "--fuse", 5).json
    assert report["same_bits"] and report["launches"] == 2 * (1 + 5 + 1)


@pytest.mark.gpu
def test_a_failure_inside_a_pass_leaves_the_fields_of_single_steps(box, backend):
    spec = """
        grid 40, 30 periodic X, Y
        const pulse = [1, 2, 3, 4, 5, 6, 7]
        param n = 0, gain = 0
        field u
        proc step() { gain = pulse(n); u = (u[1, 0] + u[0, -1]) / 2 + gain * ix; n += 1 }
        run { repeat 20 { step() } }
    """
    (expected,) = box.fields(spec, "u", "--backend", "ref", status=1)
    assert_same_bits(box.fields(spec, "u", *backend.options, "--fuse", 4, status=1)[0], expected)


def test_the_routes_of_a_pass_can_be_dumped(box):
    options = ("--backend", "cuda", "--fuse", 3, "--tile", "24x6x10", "--dump", "routes")
    dump = box.stencilc("explain", box.spec(spec_of(CASES["leapfrog_3d"])), *options).stdout
    assert "3 steps" in dump and "24x6x10" in dump and "lag" in dump


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("step(); s = total(u)", "reduces"),
        ("step(); if s < 5 { s += 1 }", "branches"),
        ("step(); wet = u > 0.5", "writes a mask"),
        ('step(); print "{s}"', "prints"),
    ],
    ids=["reduction", "branch", "mask", "print"],
)
def test_explain_says_why_a_loop_is_not_fused(box, body, reason):
    spec = f"""
        grid 64, 64 periodic X, Y
        param s = 0
        field u
        mask wet
        kernel step {{ u = (u[1, 0] + u[0, 1]) / 2 }}
        run {{ repeat 10 {{ {body} }} }}
    """
    loops = box.stencilc("explain", box.spec(spec), "--json", "--backend", "omp", "--fuse", 2).json["loops"]
    depths = {loop["kind"]: loop["fuse"] for loop in loops}
    assert depths == {"repeat": 1, "routine": 2} and reason in loops[0]["summary"]
    note = box.run(spec, "--backend", "omp", "--fuse", 2).stderr
    assert "test.stencil:6: note: --fuse 2 cannot be met here" in note and reason in note


def test_a_large_lattice_on_the_cpu_is_fused_in_blocks(box):
    spec = box.spec(spec_of(CASES["masked_lattice_3d"]))
    for options in (("--grid", "192x192x192"), ("--schedule", "shared", "--fuse", 2)):
        loops = box.stencilc("explain", spec, "--json", "--backend", "omp", "--threads", 2, *options).json[
            "loops"
        ]
        assert loops[0]["summary"].startswith("blocks: ")
