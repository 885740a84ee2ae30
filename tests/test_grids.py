"""Prime sizes, sizes of 1 and very long grids, in every storage type, on every back end and shape."""

import numpy as np
import pytest
from harness import SHAPES, STENCILC, assert_same_bits, execute

# A star of radius 2 with two corners. The values are small whole numbers, so NumPy has the same bits.
OFFSETS = {
    1: [(-2,), (-1,), (1,), (2,)],
    2: [(-2, 0), (1, 0), (0, -1), (0, 2), (1, 1), (-1, -1)],
    3: [(-1, 0, 0), (2, 0, 0), (0, -2, 0), (0, 1, 0), (0, 0, -1), (0, 0, 2), (1, -1, 1), (-1, 1, -1)],
}
STEPS = 3


def spec_for(grid, periodic):
    axes = "XYZ"[: len(grid)]
    terms = " + ".join(f"{n + 1} * u{list(offset)}" for n, offset in enumerate(OFFSETS[len(grid)]))
    rules = "".join(f"boundary {name} {{ faces: {name} + 1 }}\n" for name in ("single", "half", "double"))
    return f"""
        grid {", ".join(map(str, grid))} {"periodic " + ", ".join(periodic) if periodic else ""}
        field single : f32
        field half : f16
        field double : f64
        {rules if periodic != axes else ""}
        fn next(u) {{ let s = u + {terms}; return s - 1024 * floor(s / 1024) }}
        run {{
          repeat {STEPS} {{
            single, half = next(single), next(half)
            double = next(double)
          }}
        }}
    """


def advance(u, periodic):
    g = u
    for axis, name in enumerate("XYZ"[: u.ndim]):
        widths = [(2, 2) if other == axis else (0, 0) for other in range(u.ndim)]
        if name in periodic:
            g = np.pad(g, widths, mode="wrap")
        else:
            g = np.pad(g, widths, mode="edge") + np.pad(np.zeros_like(g), widths, constant_values=1)
    total = u.copy()
    for n, offset in enumerate(OFFSETS[u.ndim]):
        total += (n + 1) * g[
            tuple(slice(2 + k, 2 + k + size) for k, size in zip(offset, u.shape, strict=True))
        ]
    return total % 1024


def check(box, grid, periodic):
    """`verify` holds every device to the reference, and NumPy holds the reference."""
    u = np.random.default_rng(7).integers(0, 1024, grid)
    box.write("start.npy", u.T)
    inputs = [word for name in ("single", "half", "double") for word in ("--in", f"{name}=start.npy")]
    spec = spec_for(grid, periodic)
    box.verify_everywhere(spec, *inputs)
    for _ in range(STEPS):
        u = advance(u, periodic)
    for result in box.fields(spec, "single half double", "--backend", "ref", *inputs):
        assert_same_bits(result, u.T.astype(result.dtype))


def name(value):
    return "x".join(map(str, value)) if isinstance(value, tuple) else value or "walls"


ODD_GRIDS = [((1,), "X"), ((1031,), ""), ((1, 37), "XY"), ((67, 1), ""), ((263, 71), "XY")]
ODD_GRIDS += [((1, 1, 1), ""), ((3, 1, 41), "XYZ"), ((131, 19, 13), "")]
# PoCL takes long to compile each.
ON_GPUS_ONLY = [((1,), ""), ((1031,), "X"), ((1, 1), ""), ((1, 1), "XY"), ((1, 37), ""), ((67, 1), "XY")]
ON_GPUS_ONLY += [
    ((263, 71), ""),
    ((37, 23), "Y"),
    ((1, 1, 1), "XYZ"),
    ((3, 1, 41), ""),
    ((131, 19, 13), "XYZ"),
]
ON_GPUS_ONLY += [((37, 11, 1), "XZ")]


def pytest_generate_tests(metafunc):
    if metafunc.function is test_odd_sizes:
        grids = ODD_GRIDS + ON_GPUS_ONLY * metafunc.config.option.gpu
        metafunc.parametrize(("grid", "periodic"), grids, ids=name)


@pytest.mark.gpu
def test_odd_sizes(box, grid, periodic):
    check(box, grid, periodic)


# The small tile makes more groups than one CUDA launch may have.
@pytest.mark.gpu
@pytest.mark.parametrize("tile", ["auto", "4x1"])
@pytest.mark.parametrize("grid", [(1, 70001), (1, 1, 70001), (1, 70001, 1)], ids=name)
@pytest.mark.large
def test_long_thin_grids_pass_the_launch_limits(box, backend, grid, tile):
    axis = "XYZ"[grid.index(70001)]
    spec = f"""
        grid {", ".join(map(str, grid))} periodic {axis}
        field u = index({axis})
        run {{ repeat 2 {{ u = u[unit({axis})] }} }}
    """
    (u,) = box.fields(spec, "u", *backend.options, "--tile", tile)
    assert_same_bits(u.ravel(), np.roll(np.arange(70001.0), -2))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("grid", "periodic"), [((131,), ""), ((37, 11), "Y"), ((19, 5, 7), "X")], ids=name)
def test_oclgrind_finds_no_race_or_stray_access(box, shape, grid, periodic):
    spec = spec_for(grid, periodic).replace("run {", 'run { expect total(double) == 0, "not zero"')
    options = [
        "--data-races",
        "--uniform-writes",
        "--check-api",
        "--num-threads",
        "1",
        "--log",
        "oclgrind.log",
    ]
    command = [STENCILC, "run", box.spec(spec), "--backend", "opencl", "--schedule", shape, "--json"]
    result = execute("oclgrind", *options, *command, cwd=box.path)
    assert "Oclgrind" in result.json["device"]
    assert (box / "oclgrind.log").read_text() == ""
