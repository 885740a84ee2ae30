"""Generated code names what it takes from the spec, and holds nothing that it does not use."""

import re

import numpy as np
import pytest
from harness import SPECS

KERNEL_FILES = {"omp": "_omp.c", "cuda": ".cu", "opencl": ".cl"}
PLATE = """
use fd
precision f32
grid 256, 256 extent 1, 1
param dt = 1e-6
field T = x
boundary T {
  top: dirichlet(T, 1)
  faces: neumann(T, 0)
}
kernel diffuse { T = T + dt * laplace(T) }
run { repeat 8 { diffuse() } }
"""


def kernels_of(box, spec, language, *options):
    path = box.spec(spec, "plate.stencil")
    box.stencilc("gen", path, "--backend", language, "-o", "out", *options)
    return (box / "out" / (path.stem + KERNEL_FILES[language])).read_text()


def without_comments(text):
    return re.sub(r"//.*", "", text)


@pytest.mark.parametrize("language", KERNEL_FILES)
def test_scalars_and_rules_have_the_specs_names(box, language):
    text = kernels_of(box, PLATE, language)
    assert "// diffuse, from plate.stencil:10\n" in text
    assert re.search(r"float dt_over_dx_squared_.* // dt / dx\^2\n", text)
    assert not re.search(r"\bscalar(_\d+)?\b", text)
    assert re.search(r"== ny - 1\) \{ // plate.stencil:7, top: dirichlet\(T, 1\)\n", text)
    assert re.search(r"== 0\) \{ // plate.stencil:8, bottom: neumann\(T, 0\)\n", text)


@pytest.mark.parametrize("language", ["cuda", "opencl"])  # generated C joins no kernels
def test_each_stage_of_a_group_names_its_step_and_kernel(box, language):
    spec = """
    precision f32
    grid 64, 64, 64 periodic X, Y, Z
    field u = x, v
    kernel kick { v = v + u[0, 0, 1] - u }
    kernel drift { u = u + v - v[0, -1, 0] }
    run { repeat 8 { kick(); drift() } }
    """
    text = kernels_of(box, spec, language, "--fuse", 2, "--schedule", "shared")
    assert re.findall(r"// (step \d of 2: .*)", text)[:4] == [
        f"step {step} of 2: {name}, from plate.stencil:{line}"
        for step in (1, 2)
        for name, line in (("kick", 4), ("drift", 5))
    ]


@pytest.mark.parametrize("language", KERNEL_FILES)
@pytest.mark.parametrize("name", ["wake2d", "sod"])
def test_nothing_is_dead(box, language, name):
    text = without_comments(kernels_of(box, SPECS / f"{name}.stencil", language))
    assert not re.findall(r"[(,=] ?(\w+) - \1[,;)]|[+-] 0[,;)\]]|\* 1[,;)\]]", text)
    helpers = re.findall(
        r"^(?:SC_\w*FUNCTION|static|#define) [^=\n]*?\b((?:sc|SC)_\w+)\(", text, re.MULTILINE
    )
    assert len(helpers) > 5
    assert [name for name in helpers if len(re.findall(rf"\b{name}\b", text)) == 1] == []


def test_a_difference_that_is_a_fields_only_read_still_passes_infinities_on(box):
    spec = "grid 4; field u = 1 / (ix - 1), v; kernel step { v = v + (u - u) }; run { step() }"
    [v] = box.fields(spec, "v", "--backend", "omp", "--allow-non-finite")
    assert np.isnan(v).tolist() == [False, True, False, False]


def test_a_flow_that_blows_up_at_a_curved_wall_is_found(box):
    spec = (SPECS / "wake2d.stencil").read_text()
    done = box.run(spec, "--backend", "omp", "--set", "D=4", "--set", "u_in=0.9", status=1)
    assert "`f` went non-finite" in done.stderr


def test_moving_a_spec_down_a_line_compiles_nothing_anew(box):
    def cached_after(spec):
        box.run(spec, "--backend", "omp", env={"XDG_CACHE_HOME": box / "cache"})
        return sorted((box / "cache").rglob("*.so"))

    first = cached_after(PLATE)
    assert first and cached_after("# A plate.\n" + PLATE) == first
