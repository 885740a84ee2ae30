"""Laptops, containers and clusters, which mocks stand in for: their GPUs, compilers, limits and MPIs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, ROOT, STENCILC, execute
from launcher import MPICH, OPEN_MPI, mpirun
from random_specs.check import QUICK_COMPILER

pytestmark = pytest.mark.unsanitized  # the mocks are preloaded, and the compilers are other ones

SUM = 'grid 40, 3; field u; run { u = u + ix; print "{total(u)}" }'
NO_F64 = "precision f32; grid 8; field u; run { u = u + ix }"
CORES = sorted(os.sched_getaffinity(0))
UNSET_THREADS = ("env", "-u", "OMP_NUM_THREADS")


def backend_entry(result, name):
    return next(entry for entry in result.json["backends"] if entry["backend"] == name)


# ---- What `auto` takes


@pytest.fixture
def laptop(mock_machine):
    """It has two OpenCL devices, of the kinds that MOCK_OPENCL gives, and no CUDA."""
    return {**mock_machine, "POCL_DEVICES": "pthread pthread", "CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize(
    ("kinds", "spec", "device", "reason"),
    [
        ("s-", SUM, "omp", "it has no f64, which this spec needs"),
        ("s-", "precision f32; " + SUM, "omp", "it has no f64, which this spec needs"),
        ("s-", NO_F64, "GPU 0", None),
        ("sg", SUM, "GPU 1", "it has no f64, which this spec needs"),
        ("o-", NO_F64, "omp", "its driver is older than OpenCL 1.2"),
        ("--", SUM, "omp", None),
    ],
    ids=["f64", "a reduction", "f32", "two GPUs", "an old driver", "no GPU"],
)
def test_auto_takes_a_device_that_can_run_the_spec(box, laptop, kinds, spec, device, reason):
    result = box.run(spec, "--json", env={**laptop, "MOCK_OPENCL": kinds})
    assert device in (result.json["backend"], result.json["device"])
    assert result.json["warnings"] == ([f"GPU 0 is not used: {reason}"] if reason else [])
    assert ("is not used" in result.stderr) == bool(reason)


@pytest.mark.parametrize("options", [("--backend", "opencl"), ("--device", 0)])
def test_a_device_that_was_asked_for_is_not_passed_over(box, laptop, options):
    result = box.run(SUM, *options, env={**laptop, "MOCK_OPENCL": "s-"}, status=3)
    assert "GPU 0 has no f64" in result.stderr


def test_a_generated_library_chooses_likewise(box, laptop):
    box.stencilc("gen", box.spec(SUM), "--main")
    sources = ("main.c", "test.c", "test_omp.c")
    library = (f"-I{ROOT}/include", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lstencil", "-lm")
    execute("cc", "-fopenmp", *sources, *library, cwd=box.path)
    assert execute("./a.out", cwd=box.path, env={**laptop, "MOCK_OPENCL": "s-"}).stdout == "2340\n"


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"MOCK_CUDA_VERSION": 11080}, "NVRTC of CUDA 11.2 to 11 (libnvrtc.so) was not found"),
        ({"MOCK_CUDA_MAJOR": 2}, "does not support sm_20"),
        ({"MOCK_CUDA": "mismatch"}, "(error 803)"),
    ],
)
def test_auto_says_why_it_passed_over_cuda(box, mock_cuda, fault, reason):
    result = box.run(SUM, env={**mock_cuda, **fault})
    assert result.stdout == "2340\n"
    assert re.search(f"CUDA is not used: .*{re.escape(reason)}", result.stderr)


def test_nvidias_cards_under_another_driver_get_no_ptx(box, laptop):
    """Storing an f16 is one of the things that would take inline PTX."""
    spec = box.spec("precision f32; grid 64; field u : f16; kernel step { u = u + ix }; run { step() }")
    env = {**laptop, "MOCK_OPENCL": "n"}
    assert box.fields(box / spec, "u", "--backend", "opencl", env=env)[0].tolist() == list(range(64))

    box.stencilc("gen", spec, "--standalone", "--backend", "opencl")
    main = """
        #include "test_opencl.c"
        int main(void) {
            cl_platform_id platform;
            cl_device_id device;
            clGetPlatformIDs(1, &platform, NULL);
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
            cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
            test_opencl *kernels;
            return test_opencl_open(&kernels, clCreateCommandQueue(context, device, 0, NULL));
        }
    """
    execute("cc", "-w", box.write("main.c", main), "-lOpenCL", "-lm", cwd=box.path)
    execute("./a.out", cwd=box.path, env=env)


# ---- NVRTC


def install_nvrtc(folder, major):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"libnvrtc.so.{'11.2' if major == 11 else major}"
    execute("cc", "-shared", "-fPIC", f"-DMAJOR={major}", "-I", ROOT, ROOT / "tests/mock_nvrtc.c", "-o", path)


def cuda_driver(command, env):
    cuda = backend_entry(execute(command, "devices", "--json", env=env), "cuda")
    return cuda["reason"] or cuda["devices"][0]["driver"]


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        ("VIRTUAL_ENV", "lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"),
        ("CONDA_PREFIX", "lib/python3.9/site-packages/nvidia/cu13/lib"),
        ("CONDA_PREFIX", "lib"),
        ("HOME", ".local/lib/python3.11/site-packages/nvidia/cuda_nvrtc/lib"),
        ("CUDA_HOME", "lib64"),
        (None, "lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib"),
    ],
)
def test_nvrtc_is_found_where_pip_and_conda_put_it(box, mock_cuda, variable, folder):
    """The driver is too old for this machine's own NVRTC. Without a variable, the command is beside it."""
    prefix = box / "my {env}, [1]*"
    (prefix / "bin").mkdir(parents=True)
    command = STENCILC if variable else shutil.copy(STENCILC, prefix / "bin")
    env = {**mock_cuda, "MOCK_CUDA_VERSION": 11080, "OCL_ICD_VENDORS": box.path, variable or "UNUSED": prefix}
    assert "was not found" in cuda_driver(command, env)
    install_nvrtc(prefix / folder, 11)
    assert cuda_driver(command, env) == "sm_90, CUDA 11.8, NVRTC 11.77"


def test_each_card_gets_the_newest_nvrtc_that_knows_it(box, mock_cuda):
    for major in (13, 12):
        install_nvrtc(box.path, major)
    env = {"LD_LIBRARY_PATH": f"{box.path}:{mock_cuda['LD_LIBRARY_PATH']}", "OCL_ICD_VENDORS": box.path}
    for card, answer in {
        9: "NVRTC 13",
        7: "NVRTC 12",
        6: "NVRTC 12",
        3: "12.77 does not support sm_30",
    }.items():
        assert answer in cuda_driver(STENCILC, {**env, "MOCK_CUDA_MAJOR": card})


# ---- The host compiler

DELICATE = """
    grid 64
    param tiny = 1e-310, three = 3
    field u = random(1), big = 1e16 * (1 + ix), nought = 0, v, w, n, s
    run {
      v = u / three + u / big
      w = (u + big) / big - u * u
      n = isfinite(1 / nought) ? 1 : 2
      s = u * tiny
      print "{tiny / 2:.0e}"
    }
"""


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -ffast-math",
        "gcc -Ofast -funsafe-math-optimizations",
        "clang -Ofast -ffast-math",
    ],
)
def test_fast_math_in_cc_changes_no_bit(box, compiler):
    saves = [word for name in "vwns" for word in ("--out", f"{name}={name}.npy")]
    for backend in ("ref", "omp"):
        env = {"CC": compiler, "STENCILC_CC": ""}
        assert box.run(DELICATE, "--backend", backend, "-o", backend, *saves, env=env).stdout == "5e-311\n"
    for name in "vwns":
        assert (box / f"omp/{name}.npy").read_bytes() == (box / f"ref/{name}.npy").read_bytes(), name


@pytest.mark.parametrize("option", ["-ffast-math", "-fsingle-precision-constant"])
def test_options_that_cannot_be_undone_are_refused(box, option):
    wrapper = box.write("cc", f'#!/bin/sh\nexec gcc "$@" {option}\n')
    wrapper.chmod(0o755)
    for _ in ("cold", "warm"):
        result = box.run(SUM, "--backend", "omp", env={"STENCILC_CC": wrapper}, status=2)
        assert "has options that would change the results" in result.stderr


def test_fast_math_does_not_reach_the_build_of_stencilc(box):
    """The lines that `make` would run are tried on a program that shows the difference."""
    lines = execute(
        *(
            "make",
            "-n",
            f"BUILD={box.path}",
            "MPICC=",
            "CC=gcc -ffast-math",
            "CFLAGS=-Ofast",
            box / "stencilc",
        ),
        cwd=ROOT,
        env={"MAKEFLAGS": ""},
    ).stdout.splitlines()
    compile_line = next(line for line in lines if line.endswith("core/ir/fold.c")).split(" -MMD")[0]
    link_line = next(line for line in lines if f"-o {box / 'stencilc'}" in line).split(" -o ")[0]
    source = """
        volatile double tiny = 1e-310, one = 1;
        int main(void) { return !(tiny * 1e300 > 0 && one + 1e20 - 1e20 == 0); }
    """
    execute(*compile_line.split(), "-c", box.write("a.c", source), cwd=box.path)
    execute(*link_line.split(), "a.o", cwd=box.path)
    execute("./a.out", cwd=box.path)


def test_a_cache_that_may_hold_no_programs_is_named(box, mock_machine, backend):
    env = {**mock_machine, "MOCK_NOEXEC": 1, "XDG_CACHE_HOME": box.path}
    result = box.run(SUM, *backend.options, env=env, status=3)
    assert f"{box / 'stencilc'}, which is mounted noexec; set XDG_CACHE_HOME" in result.stderr


# ---- Control groups

MIB = 2**20
V2 = ("0::/job/step/task\n", "30 1 0:26 / {top} rw shared:4 - cgroup2 cgroup2 rw\n")
V1 = (
    "5:cpuset:/other\n4:memory:/docker/a/job\n3:cpu,cpuacct:/docker/a\n0::/\n",
    "31 1 0:27 /docker/a {top}/cpuset rw - cgroup cgroup rw,cpuset\n"
    "32 1 0:28 /docker/a {top}/memory rw - cgroup cgroup rw,memory\n"
    "33 1 0:29 /docker/a {top}/cpu rw - cgroup cgroup rw,cpu,cpuacct\n",
)


def in_cgroups(box, mock_machine, version, files):
    box.write("proc/self/cgroup", version[0])
    box.write("proc/self/mountinfo", version[1].format(top=str(box / "c groups").replace(" ", r"\040")))
    for name, text in files.items():
        box.write(f"c groups/{name}", f"{text}\n")
    return {**mock_machine, "MOCK_ROOT": box.path, "OCL_ICD_VENDORS": box.path}


@pytest.mark.parametrize(
    ("version", "files", "mebibytes", "threads"),
    [
        (
            V2,
            {"job/memory.max": 64 * MIB, "job/step/memory.max": "max", "job/step/task/memory.max": 99 * MIB},
            64,
            None,
        ),
        (
            V2,
            {"memory.max": 99 * MIB, "job/step/task/memory.max": 32 * MIB, "job/b/memory.max": MIB},
            32,
            None,
        ),
        (V2, {"../memory.max": MIB, "memory.max": 99 * MIB, "job/cpu.max": "max 100000"}, 99, None),
        (
            V2,
            {"memory.max": 99 * MIB, "job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"},
            99,
            1,
        ),
        (V2, {"memory.max": 99 * MIB, "cpu.max": "150000 100000"}, 99, 2),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": 2**63 - 4096,
                "memory/job/memory.limit_in_bytes": 48 * MIB,
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
            },
            48,
            None,
        ),
        (
            V1,
            {
                "memory/memory.limit_in_bytes": 16 * MIB,
                "cpu/cpu.cfs_quota_us": 20000,
                "cpu/cpu.cfs_period_us": 20000,
            },
            16,
            1,
        ),
    ],
)
def test_the_tightest_limit_above_the_process_counts(box, mock_machine, version, files, mebibytes, threads):
    env = in_cgroups(box, mock_machine, version, files)
    (cpu,) = backend_entry(execute(*UNSET_THREADS, STENCILC, "devices", "--json", env=env), "omp")["devices"]
    assert (cpu["memory_bytes"], cpu["compute_units"]) == (
        mebibytes * MIB,
        min(threads or len(CORES), len(CORES)),
    )


def test_limits_refuse_a_grid_and_yield_to_a_choice_of_threads(box, mock_machine):
    env = in_cgroups(box, mock_machine, V2, {"job/memory.max": 64 * MIB, "job/cpu.max": "1000 100000"})
    assert "has 64 MiB" in box.run(SUM, "--backend", "ref", "--grid", "4096x4096", env=env, status=3).stderr
    env["OMP_NUM_THREADS"] = len(CORES)
    assert box.run(SUM, "--backend", "ref", "--json", env=env).json["threads"] == len(CORES)


# ---- Binding


def cores_of_threads(box, *options, env):
    """Of each thread of a run that has got going."""
    spec = box.spec(
        'grid 512, 512; field u; run { u = u + 1; print "{total(u)}"; repeat 1e15 { u = u + 1 } }'
    )
    command = [STENCILC, "run", spec, "--fuse", "1", *options]
    env = {**os.environ, "OMP_PROC_BIND": "true", **env}
    with subprocess.Popen(command, cwd=box.path, env=env, stdout=subprocess.PIPE) as run:
        try:
            assert run.stdout.readline()
            return [os.sched_getaffinity(int(task.name)) for task in Path(f"/proc/{run.pid}/task").iterdir()]
        finally:
            run.kill()


@pytest.mark.gpu
def test_binding_leaves_a_drivers_threads_all_cores(box, pytestconfig):
    for backend in ("opencl", "cuda")[: 1 + pytestconfig.option.gpu]:
        first, *others = cores_of_threads(box, "--backend", backend, "--threads", "1", env={})
        assert first == {CORES[0]} and set().union(*others) == set(CORES)
        assert len(CORES) == 1 or sum(cores == first for cores in others) <= 1  # that may be one of OpenMP's


def test_binding_spreads_another_openmp_runtime_and_the_compilers(box):
    wrapper = box.write("cc", '#!/bin/sh\nenv -u OMP_NUM_THREADS nproc >>cores\nexec clang "$@"\n')
    wrapper.chmod(0o755)
    threads = cores_of_threads(box, "--backend", "omp", "--threads", "2", env={"STENCILC_CC": str(wrapper)})
    assert set((box / "cores").read_text().split()) == {str(len(CORES))}
    assert all(len(cores) == 1 for cores in threads)
    assert len(CORES) == 1 or threads.count(threads[0]) == 1


# ---- MPI

HEAT = 'grid 8, 8 periodic X, Y; field u = ix; run { u = u[0, 1]; print "{total(u)}" }'


@pytest.mark.parametrize("mpi", [OPEN_MPI, MPICH], ids=["openmpi", "mpich"])
def test_other_commands_may_come_before_a_run_in_one_job_step(box, mpi):
    steps = ("--version", "run --help >/dev/null", "check $1", "gen $1", "run $1 --backend ref")
    script = " && ".join(f'"$0" {step}' for step in steps)
    result = execute(*mpirun(2, mpi), "sh", "-c", script, STENCILC, box.spec(HEAT), cwd=box.path)
    assert (
        result.stdout.count("stencilc ") == 1
        and result.stdout.endswith("224\n")
        and "2 ranks" in result.stderr
    )


def test_a_failed_check_stops_every_rank_and_one_tells(box):
    script = '"$0" check $1 || echo stopped'
    result = execute(*mpirun(2), "sh", "-c", script, STENCILC, box.spec("grid oops"), cwd=box.path)
    assert result.stdout == "stopped\n" * 2 and result.stderr.count("error") == 1


@pytest.mark.parametrize(
    ("mpi", "version", "cray_variable", "is_direct"),
    [
        (OPEN_MPI, "Open MPI v4.1.6, package: conda", 1, False),
        (OPEN_MPI, "Open MPI v5.0.3, package: conda", 0, True),
        (MPICH, "MPICH Version: 4.2", 0, True),
        (MPICH, None, 1, False),
        (MPICH, "MPI VERSION    : CRAY MPICH version 8.1", 0, False),
        (MPICH, "MPI VERSION    : CRAY MPICH version 8.1", 1, True),
    ],
)
def test_mpi_gets_device_pointers_only_if_it_is_known_to_take_them(
    box, mock_cuda, mock_machine, mpi, version, cray_variable, is_direct
):
    settings = {**mock_machine, "MPICH_GPU_SUPPORT_ENABLED": cray_variable, "MOCK_MPI_VERSION": version}
    words = [f"{name}={value}" for name, value in settings.items() if value is not None]
    command = (STENCILC, "run", box.spec(HEAT), "--backend", "cuda")
    result = execute(*mpirun(2, mpi), "env", *words, *command, cwd=box.path, env=mock_cuda)
    assert ("pinned" not in result.stderr) == is_direct


def test_ranks_with_and_without_avx512_run_together(box, mock_machine):
    spec = """
        use lbm
        grid 32, 32, 32 periodic X, Y, Z
        lattice f(D3Q19) = equilibrium(D3Q19, 1, [0.1, 0, 0])
        kernel step { f = trt(D3Q19, stream(f), 1.7) }
        run { repeat 2 { step() } }
    """
    options = (box.spec(spec), "--backend", "omp", "--threads", 1)
    env = {"STENCILC_CPU_CACHES": "256,512", "STENCILC_CC": QUICK_COMPILER}
    commands, fuses = [], []
    for name, flags in (("new", "avx2 avx512f"), ("old", "avx2")):
        box.write(f"{name}/proc/cpuinfo", f"flags : {flags}\n")
        commands.append(("env", f"LD_PRELOAD={mock_machine['LD_PRELOAD']}", f"MOCK_ROOT={name}", STENCILC))
        fuses.append(
            "not fused" not in execute(*commands[-1], "explain", *options, cwd=box.path, env=env).stdout
        )
    assert fuses == [True, False]  # so the two kinds would not agree by themselves
    new, old = ((*command, "run", *options) for command in commands)
    execute(*mpirun(1), *new, ":", "-n", 1, *old, cwd=box.path, env=env)


@pytest.mark.parametrize("model", ["Intel(R) Xeon(R)", "AMD EPYC"])
def test_rings_stay_in_a_cores_own_cache_where_the_last_one_is_slow(box, mock_machine, model):
    box.write("root/proc/cpuinfo", f"model name : {model}\nflags : avx2 avx512f\n")
    env = {**mock_machine, "MOCK_ROOT": "root", "STENCILC_CPU_CACHES": "2048,307200"}
    options = ("--backend", "omp", "--threads", 16, "--precision", "f64", "--grid", "192x384x384")
    plan = box.stencilc("explain", ROOT / "bench/packed.stencil", *options, env=env).stdout
    (rings,) = re.findall(r"fused +blocks: .* with (\d+) KiB of rings", plan)
    assert (int(rings) <= 2048) == ("Xeon" in model)
