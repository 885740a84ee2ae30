"""`gen --standalone`: kernels stay inside the caller's arrays, and give the bits of `stencilc run`."""

import re

import pytest
from harness import SPECS, execute
from pages import write_files_of
from random_specs.choices import Choices
from random_specs.generate import generate
from standalone import HALOS, NVCC_WARNINGS, OWN_PADDING, WARNINGS, Standalone

pytestmark = pytest.mark.unsanitized  # it chooses its compilers and their flags

FLOW = """
    use lbm
    precision f32
    const L = D2Q9
    param ω = 1.2, push = [0.02, 0]
    grid 20, 11 periodic X
    mask rock = hypot(x - 6, y - 5) < 2
    lattice f(L) : f16 = equilibrium(L, 1 + 0.01 * random(1), push)
    boundary f { rock, faces: bounce_back(L, f) }
    kernel step where not rock { f = bgk(L, stream(f), ω) }
    kernel erode { rock = rock[1, 0] }
"""

# A kernel for each way of placing results, and scalars of each kind.
MIXED = """
    const table = [0.5, 0.25, 0.125]
    param width = 3, t = 1, rates = [[0.1, 0.2], [0.3, 0.4]]
    grid 12, 6, 5 extent width, 1, 2 periodic Z
    field u = random(t) + x, old = 1e-310 * (1 + y), v(2) : f32 = [y * z, 1 / (3 + x)]
    field edge along X = exp(-x) / 3
    param peak = maximum(u)
    boundary u { faces: mirror(u) }
    boundary edge { left, right: 0 }
    boundary v { faces: 0 }
    kernel leap { u, old = u * edge[3, 0, 0] - old + rates(1, 0) * dx^2 * (u[-2, 0, 0] + u[0, 1, -2]), u }
    kernel most where ix >= 1 { v(1) = v(1)[1, 0, 0] * (t < 3 ? table(t) : table(t + 9)) + sin(t / peak) }
    kernel spot where ix == t and iy == 0 { u = u[1, 0, 0] * old + 1 }
    kernel scale { old = old / maximum(abs(u)) - mean(u, over = Y) + total(old) }
    proc both() {
      field r like u = u + 1
      spot(); most()
      u, r = r[1, 0, 0], u
      t, width = width, t
      var s = t * width
      old, u = u, r * s + u[0, 1, 0]
    }
"""
MIXED_CALLS = ("leap", "most", "spot", "scale", "both", "leap", "spot")

ODD_ROWS = """
    precision f32
    grid 261, 11, 5 periodic AXIS
    mask rock = random(3) < 0.1
    field u = random(1), kept = 0, edge along X = 1 + ix
    boundary u { faces: 1 }
    kernel step where not rock {
        u, kept = u[-2, 0, 0] - u[1, 0, 0] * u[0, 1, 0] + u[0, 0, -1] / edge, kept + u
    }
"""

LEVELS = """
    use lbm
    precision f32
    grid 36, 12 periodic X
    field u = random(1), k = 1 + random(2)
    mask rock = random(3) < 0.1
    boundary u { bottom, top: mirror(u) }
    lattice f(D2Q9) = equilibrium(D2Q9, k, [0, 0])
    boundary f { rock, bottom, top: bounce_back(D2Q9, f) }
    proc step() {
      f = stream(f) where not rock
      field e like coarse(u) = restrict(u * u[1, 0])
      field g like coarse(e) = restrict(e) * k + u
      e = e[-1, 0] - e[1, 1] + prolong(g)
      u += prolong(e) / 4
    }
"""

# Every math function, in kernels of both precisions and among scalars.
MATH = """
    fn all_of(v) = exp(v) + log(v) * sin(v) + cos(v) * tan(v) + sinh(v) * cosh(v) + tanh(v) * atan2(v, 3)
                 + pow(v, v) * hypot(v, 2) + (9 * v) % v^0.3 + sqrt(v) * sign(v) + min(v, 1) / max(v, 1)
                 + (isfinite(v) and not v > 2 or v == 3 ? floor(5 * v) * ceil(v) : round(v) - abs(v))
    param p = 0.7
    grid 33
    field a : f32 = 0.1 + random(1), b = 0.1 + random(2)
    proc step() { a = all_of(a) + all_of(p); b = all_of(b) + all_of(p) }
"""

LINE = """
    precision f32
    grid 64 periodic X
    field a = random(1), tiny = 1e-41 * (1 + ix)
    kernel step { tiny = tiny * a + tiny[-5] / 3 }
"""


def flags_for(backend):
    """None of them keeps the compiler from fusing a multiplication and an addition."""
    return (
        ("-arch=native", "--prec-div=false")
        if backend.name == "cuda"
        else ("-O1", "-march=native", "-fexpensive-optimizations")
    )


@pytest.mark.gpu
def test_a_flow(box, backend):
    program = Standalone(box, FLOW, ("step", "erode", "step", "step"), backend.name)
    program.build(*flags_for(backend))
    program.check((76, 11))
    program.check((1, 2), [(0, 0), (0, 1)])


@pytest.mark.gpu
def test_a_packed_lattice(box, backend):
    spec = """
        use lbm
        precision f32
        const L = D2Q9
        grid 40, 9 periodic X, Y
        lattice f(L) : f16 as hermite_moments(L) = equilibrium(L, 1, 0.05 * random([1, 2]))
        field rho
        kernel step { f, rho = regularized(L, stream(f), 1.5), sum(stream(f)) }
    """
    program = Standalone(box, spec, ("step", "step", "step"), backend.name)
    assert program.fields.pop("f").components == 6
    program.build(*flags_for(backend))
    program.check((140, 5), [(0, 0)])


@pytest.mark.gpu
def test_every_kind_of_kernel(box, backend):
    program = Standalone(box, MIXED, MIXED_CALLS, backend.name)
    program.build(*flags_for(backend))
    program.check((68, 9, 3))
    program.check((3, 2, 1), [(0, 0), (0, 1)])
    assert "too thin" in program.run((1, 2, 2), status=1).stderr
    assert "overlap" in program.run((4, 4, 4), -1, status=1).stderr
    if backend.name == "cuda":
        write_files_of(box, "embedding", "standalone")
        box.stencilc("gen", "rod.stencil", "--standalone")
        program.execute("nvcc", "-arch=native", "on_gpu.cu", "rod_cuda.cu")
        assert program.execute("./a.out").stdout == "1 4 6 4 1\n"


@pytest.mark.gpu
@pytest.mark.parametrize(("shape", "periodic"), [("global", "X"), ("global", "Y"), ("column", "Z")])
def test_rows_that_end_within_a_pack(box, backend, shape, periodic):
    program = Standalone(
        box, ODD_ROWS.replace("AXIS", periodic), ("step", "step"), backend.name, "--schedule", shape
    )
    program.build(*flags_for(backend))
    for grid in ((261, 11, 5), (134, 3, 2), (3, 9, 2), (8, 2, 3)):
        program.check(grid)


@pytest.mark.gpu
def test_coarse_levels(box, backend):
    program = Standalone(box, LEVELS, ("step", "step"), backend.name)
    assert "rough is as `derive` made it" in program.header
    program.build(*flags_for(backend))
    for grid in ((8, 400), (20, 200), (36, 12), (268, 24)):
        program.check(grid)


def test_periodic_rows_shorter_than_a_vector(box):
    spec = (
        "precision f32; grid 9, 160 periodic X; field u = random(1); kernel step { u = u[1, 0] - u[-3, 0] }"
    )
    program = Standalone(box, spec, ("step",), "omp")
    program.build("-march=native")
    for nx in (2, 3, 7, 15, 17):
        program.check((nx, 400))


@pytest.mark.gpu
def test_math_functions(box, backend):
    program = Standalone(box, MATH, ("step",), backend.name)
    program.build(*flags_for(backend))
    program.check((301,), [(0, 1)])


def test_scalars_keep_their_grouping_and_the_specs_names(box):
    spec = """
        param a = 0.7, b = 1e17, c = -3
        param p = a - (b - b * a) / (c / a) - -(a + c), q = (a < c) == (b < c) ? (not a < c ? 2 : 3) : 5
        param r = ((a < b ? c : a) < 0 or (b > 1 and c > 1)) * 3 / (a > 0) + (a + (b + -b))
        grid 5
        field u(3) = [p, q, r]
        proc step() { a, c, p = c * a, a - c, a / c; u += [a, c, p] / dx }
    """
    program = Standalone(box, spec, ("step", "step"), "omp")
    program.build()
    program.check((5,), [(0, 0)])
    text = (box / "bare_omp.c").read_text()
    assert "(parameters->c / parameters->a)" in text
    assert "sc_reduce" not in text and "sc_host_" not in text


def test_the_file_for_heat_is_short_enough_to_read(box):
    box.stencilc("gen", SPECS / "heat2d.stencil", "--standalone", "--untuned")
    assert (box / "heat2d_omp.c").read_text().count("\n") < 1000


def test_cuda_launches_cover_their_range_in_parts(box):
    """The linker sends the launches to a function that prints them, so this needs no GPU."""
    spec = box.spec("grid 4, 4; field u; kernel step where iy >= 64 { u += 1 }")
    box.stencilc("gen", spec, "--standalone", "--backend", "cuda", "--schedule", "global", "--tile", "32x8")
    main = r"""
        #include "test.h"
        #include <stdio.h>
        extern "C" int __wrap_cudaLaunchKernel(const void *, dim3 groups, dim3, void **, size_t, void *to) {
            return printf("%u %u %u %zu\n", groups.x, groups.y, groups.z, (size_t)to) < 0;
        }
        int main() {
            test_grid grid = {4, 600000};
            test_parameters parameters;
            return test_cuda_step(&grid, &parameters, (double *)4096, (cudaStream_t)7);
        }
    """
    wrap = ("-Xlinker", "--wrap=cudaLaunchKernel")
    execute("nvcc", box.write("main.cu", main), "test_cuda.cu", *wrap, cwd=box.path)
    assert execute(box / "a.out").stdout == f"1 65535 1 7\n1 {(600000 - 64) // 8 - 65535} 1 7\n"


@pytest.mark.parametrize("number", range(8))
def test_random_specs(box, number):
    """On the widest vectors and on the narrowest in turn. Tables and points would need the runtime."""
    without = {("plan", "reads by data"): 0, ("plan", "points"): 0}
    spec = generate(Choices(30 + number, without)).split("\nrun {")[0]
    if "unpack" in spec:  # The array of `f` then holds packed numbers, so a kernel must read them out.
        spec += "\nfield seen like f\nkernel look { seen = f }\n"
        program = Standalone(box, spec, ("step", "step", "look"), "omp")
        del program.fields["f"]
    else:
        program = Standalone(box, spec, ("step", "step"), "omp")
    program.build("-march=native" if number % 2 else "-O0")
    program.check(program.grid)


@pytest.mark.parametrize("shape", ["global", "shared"])
def test_gpu_kernels_stay_inside_under_oclgrind(box, shape):
    spec = MIXED.split("    kernel spot")[0].replace("param peak = maximum(u)", "param peak = 2")
    program = Standalone(box, spec, ("leap", "most"), "opencl", "--schedule", shape)
    program.build("-DSC_ALLOW_INEXACT_DEVICE")
    for grid in ((4, 3, 2), (5, 2, 1)):
        program.run(grid, under=("oclgrind", "--data-races", "--log", "faults.txt"))
        assert (box / "faults.txt").read_text() == ""


def test_odd_rows_move_in_packs_only_if_they_are_padded(box):
    program = Standalone(box, ODD_ROWS.replace("AXIS", "Y"), ("step",), "opencl")
    program.build("-DSC_ALLOW_INEXACT_DEVICE")
    general = re.search(
        r"step, \S+ \S+ for any grid.*?(bare_kernel\d+_step)",
        (box / "bare_opencl.c").read_text(),
        re.DOTALL,
    )[1]
    for padding in (0, HALOS, OWN_PADDING):
        done = program.run((5, 3, 2), padding, under=("oclgrind", "--inst-counts", "--log", "faults.txt"))
        assert (general in done.stdout) == (padding != OWN_PADDING)
        assert (box / "faults.txt").read_text() == ""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("machine", [(), ("-march=native",)], ids=["portable", "native"])
def test_vectors_that_are_streamed_late_arrive_before_walls_and_ends(box, compiler, machine):
    spec = """
        use lbm
        grid 9, 9
        mask rock = random(4) < 0.02
        lattice f(D2Q5) = equilibrium(D2Q5, 1 + random(1), [0, 0])
        field u = random(2), kept = 0
        boundary f { faces, rock: bounce_back(D2Q5, f) }
        boundary u { faces: 2 }
        kernel step where not rock { f, u, kept = stream(f), u[-3, 1] - u, kept + u }
    """
    program = Standalone(box, spec, ("step", "step"), "omp")
    program.build("-O2", *machine, compiler=compiler)
    assert (box / "bare_omp.c").read_text().count("late_from < x") == 2 * 6
    program.check((203, 17))
    program.check((5, 300))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_flags_keep_the_bits_or_are_refused(box, compiler):
    program = Standalone(box, LINE, ("step", "step"), "omp")
    # Linking with -ffast-math flushes subnormals in the whole process.
    startup = execute("gcc", "-print-file-name=crtfastmath.o").stdout.strip()
    program.build("-O3", "-march=native", startup, compiler=compiler)
    program.check((20003,))  # enough for several threads
    program.build("-std=c99", "-O0", compiler=compiler)
    program.check((3,))

    refusal = program.execute(compiler, "-Ofast", "-fsyntax-only", "bare_omp.c", status=1)
    assert "compile this file with -fno-fast-math" in refusal.stderr
    program.build("-O2", "-march=native", "-ffp-contract=fast", compiler=compiler)
    if program.run((99,), status=None).returncode == 0:
        program.check((99,))
    else:
        assert compiler == "clang" and "-ffp-contract=off" in program.run((99,), status=1).stderr


def test_bad_arguments_are_refused(box):
    spec = """const c = [1, 2]; param k = 0; grid 4; field int, I; boundary int { faces: 0 }
              kernel open { int = c(k) + I + int[1] }"""
    box.stencilc("gen", box.spec(spec, "2 d.stencil"), "--standalone")
    box.write(
        "main.cpp",
        """
        #include "2 d.h"
        #include <cstdio>
        int main() {
            double a[4] = {}, b[4] = {}, c[4] = {};
            n2_d_grid line = {4, 0, 0, 0, 0, 0, 0}, plane = {4, 2, 0, 0, 0, 0, 0};
            n2_d_parameters good = {1}, bad = {2};
            auto open = n2_d_omp_open_2;
            int statuses[] = {open(&line, &good, a, b, c), open(&plane, &good, a, b, c),
                              open(&line, &good, 0, b, c), open(&line, &good, a, a, c),
                              open(&line, &bad, a, b, c)};
            for (int status : statuses) std::printf("%s\\n", n2_d_message(status));
            return b[0] != 2;
        }
        """,
    )
    execute("gcc", *WARNINGS, "main.cpp", "2 d_omp.c", "2 d_kernels.f90", "-lgfortran", "-lm", cwd=box.path)
    lines = execute(box / "a.out").stdout.splitlines()
    for line, part in zip(
        lines, ("success", "no other axis", "null", "another argument", "table"), strict=True
    ):
        assert part in line


def test_what_needs_the_runtime_is_named(box):
    assert (
        "has none"
        in box.stencilc("gen", box.spec("grid 4\nfield u\nrun { u = 1 }"), "--standalone", status=2).stderr
    )
    for option in ("--main", "--fuse=2", "--backend=ref"):
        assert (
            "needs the runtime"
            in box.stencilc("gen", box.spec(LINE), "--standalone", option, status=2).stderr
        )
    box.write("u.csv", "1,2\n3,4\n")
    done = box.stencilc(
        "gen", box.spec('grid 2, 2\nfield u = load("u.csv") + 1\nkernel k { u += 1 }'), "--standalone"
    )
    remark = "there is no function `initialise`, since it reads a file"
    assert remark in done.stderr and remark in (box / "test.h").read_text()


def test_the_tuned_shape_is_taken(box):
    spec, cache = (
        box.spec("grid 9, 5 periodic Y; field u; kernel step { u += u[0, 1] }"),
        {"XDG_CACHE_HOME": box / "cache"},
    )
    box.stencilc(
        "tune", spec, "--backend", "opencl", "--schedule", "column", "--fuse", 1, "--budget", "1ms", env=cache
    )
    for options, shape in (((), "column"), (("--untuned",), "global")):
        box.stencilc("gen", spec, "--standalone", *options, env=cache)
        assert re.search(r"// (\w+): tiles", (box / "test_opencl.c").read_text())[1] == shape


def test_clang_has_no_warnings(box):
    for spec in (MIXED, MATH):
        box.stencilc("gen", box.spec(spec), "--standalone")
        execute("clang", *WARNINGS, "-fsyntax-only", "test_omp.c", "test_opencl.c", cwd=box.path)


def test_cuda_needs_no_flags_and_refuses_flushing(box):
    for spec in (MATH + "kernel scale { b /= maximum(a) }", FLOW):
        box.stencilc("gen", box.spec(spec), "--standalone", "--backend", "cuda")
        execute("nvcc", *NVCC_WARNINGS, "--prec-div=false", "-c", "--keep", "test_cuda.cu", cwd=box.path)
        ptx = re.sub(r"mul.f32.*0f33800000", "", (box / "test_cuda.ptx").read_text())  # exact, in `random`
        ptx = re.sub(r"begin inline asm\s+(rcp|rsqrt)\.approx\.ftz", "", ptx)  # guesses, which are checked
        assert "mul.rn.f32" in ptx and not re.search(r"\b(mul\.f(32|64)|\w+\.(approx|full|ftz))\b", ptx)
    box.stencilc("gen", box.spec(LINE), "--standalone", "--backend", "cuda")
    refusal = execute("nvcc", "--use_fast_math", "-cubin", "test_cuda.cu", cwd=box.path, status=None)
    assert refusal.returncode and "without_use_fast_math" in refusal.stderr


@pytest.mark.gpu
def test_a_wide_star_marches_on_nvidias_gpus_and_runs_on_any_device(box, backend):
    spec = """
        precision f32
        grid 512, 512, 512 periodic Y
        field u = random(1)
        boundary u { faces: 1 }
        kernel step { u += u[4, 0, 0] - u[-4, 0, 0] + u[0, 4, 0] * u[0, -4, 0] + u[0, 0, 4] - u[0, 0, -4] }
    """
    program = Standalone(box, spec, ("step", "step"), backend.name)
    program.build(*flags_for(backend))
    if backend.name == "opencl":
        assert re.search(r"if \(kernels->is_nvidia .*\n *// column", (box / "bare_opencl.c").read_text())
    program.check((132, 19, 70), [(0, 0)])
    program.check((8, 3, 2), [(0, 0)])
