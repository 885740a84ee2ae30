"""Kinds of fault that stencil compilers are prone to, each with a small case and its right answer.

Other kinds are with their subjects: partial tiles, barriers under guards and launch limits in test_grids.py;
STL in test_geometry.py; VTK in test_vtk.py; NPY in test_files.py; restarts in test_checkpoints.py.
"""

import re
import sys

import numpy as np
import nvrtc
import pytest
from harness import BUILD, ROOT, STENCILC, assert_same_bits, concurrently, execute
from launcher import mpirun

CLASHING_NAMES = [
    "local",
    "global",
    "half",
    "new",
    "class",
    "y0",
    "j1",
    "gamma",
    "I",
    "linux",
    "threadIdx",
    "int",
]
SHIFT = """
    grid 4 periodic X
    field u = ix + 1
    run { u = u[-1] }
"""


@pytest.mark.gpu
def test_arithmetic_is_that_of_mathematics(box, backend):
    spec = """
        grid 3
        field u = -2
        field single : f32 = 9
        field r(2)
        run {
          single = 0.1 * single
          r = [(1/2)*4 + (2/3)*3 + (ix + 1) / 2, u^3]
        }
    """
    single, r = box.fields(spec, "single r", *backend.options)
    assert list(single.view(np.uint32)) == [0x3F666667] * 3
    assert r.tolist() == [[4.5, -8], [5, -8], [5.5, -8]]


def test_f32_kernels_hold_no_f64(box):
    spec = """
        precision f32
        param rate = 1/3
        grid 64 extent 0.7
        field u
        kernel step { u = 0.1 * u + rate * exp(-u) / 3 + sin(x) + pow(u, 1.7) + u % 0.3 + random(1) }
    """
    box.stencilc("gen", box.spec(spec), "--backend", "cuda", "-o", "out")
    ptx = nvrtc.compile_to_ptx((box / "out/test.cu").read_text())
    assert ".f32" in ptx
    assert ".f64" not in ptx


@pytest.mark.gpu
def test_f64_literals_come_back_bit_for_bit(box, backend):
    values = np.frombuffer(np.random.default_rng(8).bytes(8 * 40)).tolist()
    values += [0.1, 1 / 3, 1e23, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 2.0**53 + 2]
    values += np.random.default_rng(9).random(20).tolist()
    spec = f"grid 2\nfield u({len(values)}) = {values!r}\nrun {{}}"
    (u,) = box.fields(spec, "u", *backend.options)
    assert_same_bits(u[1], np.array(values))


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["param", "field"])
def test_names_that_clash_with_c_cuda_or_opencl(box, backend, kind):
    declarations = "\n".join(f"{kind} {name} = {2**n}" for n, name in enumerate(CLASHING_NAMES))
    terms = " + ".join(f"{name} * (ix < {20 + n})" for n, name in enumerate(CLASHING_NAMES))
    spec = f"grid 5\n{declarations}\nfield float\nkernel main {{ float = {terms} }}\nrun {{ main() }}"
    (u,) = box.fields(spec, "float", *backend.options)
    assert u.tolist() == [2 ** len(CLASHING_NAMES) - 1] * 5


@pytest.fixture
def german(box):
    execute("localedef", "-i", "de_DE", "-f", "UTF-8", box / "de_DE.UTF-8")
    env = {"LOCPATH": box.path, "LC_ALL": "de_DE.UTF-8", "XDG_CACHE_HOME": box / "cache"}
    assert execute("locale", "decimal_point", env=env).stdout == ",\n"
    return env


@pytest.mark.unsanitized  # Python cannot load a sanitized library
def test_a_program_that_has_set_such_a_locale_keeps_it_and_gets_the_same(box, german):
    box.write("start.csv", "0.5,1.25")
    box.spec("""
        grid 2
        field u = load("start.csv") * 1.5
        run { print "{total(u):.3f}"; write "u.csv" u; record "r.csv" most = maximum(u) }
    """)
    program = (
        "import locale, stencilc; locale.setlocale(locale.LC_ALL, '');"
        "stencilc.Simulation('test.stencil', backend='omp').run(); print(locale.str(0.5))"
    )
    env = german | {"PYTHONPATH": ROOT / "python", "STENCIL_LIBRARY": BUILD / "libstencil.so"}
    assert execute(sys.executable, "-c", program, cwd=box.path, env=env).stdout == "2.625\n0,5\n"
    assert (box / "u.csv").read_text() + (
        box / "r.csv"
    ).read_text() == "x,u\n0.5,0.75\n1.5,1.875\nmost\n1.875\n"


def test_a_locale_with_decimal_commas_changes_nothing(box, german):
    spec = box.spec("""
        param a = 1
        grid 3 extent 1.5
        field u = 0.25 * x + a
        run { print "{total(u):.3f}"; write "u.csv" u; write "u.vti" u; record "r.csv" a }
    """)

    def outputs(folder, env):
        printed = box.run(spec, "--backend", "omp", "--set", "a=2.5", "-o", folder, env=env).stdout
        box.stencilc("gen", spec, "-o", folder, env=env)
        return printed, {path.name: path.read_bytes() for path in (box / folder).iterdir()}

    printed, files = outputs("german", german)
    assert printed == "8.062\n"
    assert (printed, files) == outputs("plain", {"LC_ALL": "C"})


ONE_NAN = """
    grid 1000
    field v = ix == 617 ? -1 : 1
    field u
    run {
      u = sqrt(v)
      print "{maximum(u)} {minimum(u)} {total(max(u, 2))} {total(min(0, u))}"
    }
"""


@pytest.mark.gpu
def test_one_nan_reaches_every_reduction(box, backend):
    printed = box.run(ONE_NAN, "--allow-non-finite", *backend.options).stdout
    assert np.isnan([float(word) for word in printed.split()]).tolist() == [True] * 4


def test_one_nan_fails_verify(box):
    result = box.verify(ONE_NAN, status=1)
    assert "617" in result.stdout + result.stderr


@pytest.mark.gpu
def test_differences_of_a_constant_are_zero(box, backend):
    spec = """
        use fd
        precision f32
        grid 11, 9 extent 0.7, 0.3 periodic X
        field u = 1234.567
        boundary u { faces: neumann(u, 0) }
        fn at(n) = [diff(u, X, 1, n), laplace(u, n), diff_up(u, Y, n), upwind(u, X, u, n - 1)]
        field d(16) = [at(2 + 2 * floor(k / 4))(k % 4) for k in range(16)]
        run {}
    """
    (d,) = box.fields(spec, "d", *backend.options)
    assert d.shape == (9, 11, 16)
    assert not d.any()


@pytest.mark.gpu
def test_a_shift_in_place_does_not_race(box, variant):
    (u,) = box.fields(SHIFT, "u", *variant.options)
    assert u.tolist() == [4, 1, 2, 3]


def test_eight_processes_share_an_empty_cache_and_a_cut_entry_is_rebuilt(box):
    spec, env = box.spec(SHIFT), {"XDG_CACHE_HOME": box / "cache"}

    def shifted(number):
        box.run(spec, "--backend", "omp", "--out", f"u={number}.npy", env=env)
        return np.load(box / f"{number}.npy").tolist()

    assert concurrently(shifted, range(8)) == [[4, 1, 2, 3]] * 8
    entries = [path for path in (box / "cache").rglob("*") if path.is_file()]
    assert entries
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[: entry.stat().st_size // 2])
    assert shifted(8) == [4, 1, 2, 3]


def test_the_cache_knows_kernels_by_their_text_and_the_compiler_s_options(box):
    """test_runtime.py changes the compiler itself."""
    counts = []
    for value, compiler in ((1, "cc"), (1, "cc"), (2, "cc"), (2, "cc -g"), (2, "cc -mtune=generic")):
        env = {"XDG_CACHE_HOME": box / "cache", "STENCILC_CC": compiler}
        (u,) = box.fields(f"grid 2; field u = {value}; run {{}}", "u", "--backend", "omp", env=env)
        assert u.tolist() == [value] * 2
        counts.append(len(list((box / "cache/stencilc").iterdir())))
    assert counts == [1, 1, 2, 3, 4]


@pytest.mark.gpu
@pytest.mark.large
def test_a_field_past_2_to_the_31_cells_and_4_gib(box):
    spec = """
        precision f32
        grid 2048, 1024, 1025 periodic Z
        field u : f16 = iz + (ix == 2047 and iy == 1023)
        run { print "{total(u[0, 0, 1] - u == 1):d} {sample(u, [nx, ny, nz])}" }
    """
    # A CPU's OpenCL may refuse a buffer of this size.
    for name in box.backends if "cuda" in box.backends else ["omp"]:
        assert box.run(spec, "--backend", name).stdout == f"{2**31} 513\n"


def test_a_field_past_opencl_s_largest_buffer_is_refused_with_both_sizes(box):
    spec = "grid 8192, 8192; field u = 1; run {}"
    devices = box.stencilc("devices", "--json").json["backends"]
    opencl = next(entry["devices"] for entry in devices if entry["backend"] == "opencl")
    pocl = next(device["number"] for device in opencl if not device["is_gpu"])
    options = ("--backend", "opencl", "--device", pocl)
    message = box.run(spec, *options, env={"POCL_MEMORY_LIMIT": 1}, status=3).stderr
    assert re.search(r"(51\d MiB|5[34]\d MB).*(256 MiB|268 MB)", message), message


def on_three_ranks(box, spec):
    command = (STENCILC, "run", box.spec(spec), "--backend", "ref", "--threads", 1, "--out", "u=u.npy")
    execute(*mpirun(3), *command, cwd=box.path)
    return np.load(box / "u.npy").tolist()


def test_a_halo_wider_than_a_rank_s_share(box):
    assert on_three_ranks(box, "grid 6 periodic X; field u = ix; run { u = u[3] }") == [3, 4, 5, 0, 1, 2]


def test_a_source_on_the_border_of_two_ranks_counts_once_and_the_third_does_not_hang(box):
    spec = "grid 6; field u; run { repeat 4 { u += spread([2]) where near([2]) }; u += total(u) }"
    assert on_three_ranks(box, spec) == [4, 6, 6, 4, 4, 4]
