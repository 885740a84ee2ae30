"""Runs under mpirun: the bits and files of one process, what is exchanged, and how failures end."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import meshes
import numpy as np
import pytest
from harness import BUILD, ROOT, STENCILC, TIMEOUT_S, assert_same_bits, execute
from launcher import MPICH, OPEN_MPI, Twin, assert_same_files, mpirun, on_ranks
from random_specs.check import QUICK_COMPILER

QUICK = {"STENCILC_CC": QUICK_COMPILER}
REF = ("--backend", "ref", "--threads", 1)
HEAT = """
    grid 24, 30
    const steps = 20
    field T = random(1)
    boundary T { faces: 0 }
    kernel step { T = 0.2 * (T + T[1, 0] + T[-1, 0] + T[0, 1] + T[0, -1]) + 0.01 }
"""


def tour(box, name, periodic):
    """One of the specs in tests/ranks, with the files that it reads."""
    values = np.random.default_rng(1).random((40, 12, 36, 2))
    box.write("start.npy", values if periodic else np.asfortranarray(values))
    box.write("column.npy", values[:, 0, 0, 0])
    box.write("ball.stl", meshes.binary_stl(meshes.cuboid([0, 0, 0], [1, 0.3, 1])))
    text = (ROOT / "tests" / "ranks" / f"{name}.stencil").read_text()
    return Twin(box, text if periodic else re.sub(r" periodic .\n", "\n", text))


@pytest.mark.parametrize("periodic", [True, False])
@pytest.mark.parametrize("name", ["line", "sheet", "block"])
def test_every_feature_gives_the_files_of_one_process(box, name, periodic):
    twin = tour(box, name, periodic)
    for ranks in (2, 3) if periodic else (4,):
        assert twin.check(ranks, "--backend", "ref")["halo_bytes"] > 0
    if periodic == (name == "block"):
        assert twin.check(3, "--backend", "omp", "--fuse", 2, env=QUICK)["fuse"] == 2


@pytest.mark.gpu
@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_share_a_device(box, pytestconfig, ranks):
    """Halos, a pass, both kinds of reduction, a slice and a level that is not cut."""
    spec = """
        precision f32
        grid 20, 6, 28 periodic Z
        field u = random(1)
        field flat along X, Y
        run {
          repeat 5 { u = 0.4 * u + 0.3 * (u[0, 0, -1] + u[0, 0, 1]) }
          flat = total(u, over = Z)
          field half like coarse(u, [Z])
          field quarter like coarse(half, [Z]) = u
          write "slice.npy" u with slice = [Z, 15]
          print "{total(quarter):.17g}"
        }
    """
    on_gpu = pytestconfig.option.gpu
    options = ("--backend", "cuda" if on_gpu else "opencl", "--fuse", 2, "--tile", "32x4")
    assert Twin(box, spec).check(ranks, *options)["fuse"] == 2
    if on_gpu:
        tour(box, "line" if ranks == 2 else "sheet", True).check(ranks, "--backend", "cuda")


def test_threads_share_a_ranks_pass(box):
    spec = """
        grid 512, 260 periodic Y
        field u = random(1), old
        run { repeat 9 { u, old = 0.5 * (u[0, -1] + u[0, 2]) - 0.1 * old, u } }
    """
    assert Twin(box, spec).check(2, "--backend", "omp", "--fuse", 4, "--threads", 3, env=QUICK)["fuse"] == 4


def test_a_pass_in_blocks(box):
    spec = """
        grid 20, 9, 33 periodic Z
        field u = random(1)
        boundary u { faces: 0 }
        run { repeat 7 { u = 0.3 * (u[0, 1, -1] + u[1, 0, 0] + u[0, 0, 2]) } }
    """
    options = ("--backend", "omp", "--schedule", "shared", "--fuse", 3, "--threads", 2, "--tile", "20x4x5")
    assert Twin(box, spec).check(3, *options, env=QUICK)["fuse"] == 3


def test_merged_blocks_in_two_dimensions_keep_to_their_slabs(box):
    spec = """
        grid 20, 97 periodic Y
        field u = random(1), v
        boundary u { faces: 0 }
        run { repeat 3 { v = u[0, 1] + u[1, 0]; u = 0.3 * (v[0, -2] + v); print "{total(u)}" } }
    """
    Twin(box, spec).check(
        3, "--backend", "omp", "--schedule", "shared", "--fuse", 2, "--tile", "20x7", env=QUICK
    )


def test_mpich(box):
    tour(box, "block", True).check(2, "--backend", "ref", mpi=MPICH)


def test_only_what_is_read_is_exchanged(box):
    spec = box.spec("""
        use lbm
        precision f32
        grid 16, 4, 32 periodic X, Y
        mask post = hypot(x - 8, z - 16) < 3
        lattice f(D3Q19) = equilibrium(D3Q19, 1, [0.01, 0, 0.02])
        boundary f { post, faces: bounce_back(D3Q19, f) }
        run { repeat 8 { f = stream(f) where not post } }
    """)
    plane = 16 * 4 * 4
    # The first rank has one neighbour.
    assert on_ranks(box, 2, "run", spec, "--json", *REF).json["halo_bytes"] == 8 * 5 * plane
    fused = on_ranks(box, 2, "run", spec, "--json", "--backend", "omp", "--fuse", 2, env=QUICK).json
    # Two planes of those 5, and one of the other 13 that move. Bytes of masks go once.
    assert 4 * 23 * plane < fused["halo_bytes"] < 4 * 23 * plane + plane


def test_an_upwind_scheme_sends_one_way(box):
    """The rule at the bottom reads upwards, but only there."""
    spec = """
        grid 16, 12
        field u = random(1)
        boundary u { faces: neumann(u, 0) }
        run { repeat 3 { u = u - 0.1 * u[0, -2] } }
    """
    assert Twin(box, spec).check(2, *REF)["halo_bytes"] == 3 * 2 * 16 * 8
    assert Twin(box, spec.replace("-2", "2")).check(2, *REF)["halo_bytes"] == 0


def test_a_thin_part_is_warned_of_by_whichever_rank_has_it(box):
    box.write("fin.stl", meshes.binary_stl(meshes.cuboid([2, 2, 9.1], [6, 6, 9.3])))
    twin = Twin(box, 'grid 8, 8, 12; mask fin = load("fin.stl"); run { print "{total(fin)}" }')
    [warning] = twin.check(2, *REF)["warnings"]
    assert "thinner than a cell" in warning and [warning] == twin.alone["warnings"]


def test_a_rank_holds_only_its_slab(box):
    spec = box.spec(HEAT + "run { step() }")
    options = ("run", spec, "--json", "--grid", "16x400", *REF)
    assert (
        on_ranks(box, 4, *options).json["memory_bytes"] * 400
        == box.stencilc(*options).json["memory_bytes"] * 101
    )


def test_gathered_arrays_count_as_memory(box):
    """On each of two ranks the fields take 1.7 MB, the gathered one 1.1 more, and the flux would take 0.6."""
    spec = """
        grid 256, 512
        field u = random(1), v
        boundary u { faces: 0 }
        let flux = exp(sin(u * u[1, 0]))^1.3
        run { repeat 9 { u -= (2 * flux - flux[-1, 0] - flux[0, -1]) / 9 }; v = at(u, [ix, ny - 1 - iy]) }
    """
    options = ("run", box.spec(spec), "--json", "--backend", "omp", "--memory")
    roomy, tight = (on_ranks(box, 2, *options, limit).json["memory_bytes"] for limit in ("20MB", "6.2MB"))
    assert 2.7e6 < tight < 3.1e6 < roomy
    assert "this run needs 2.6" in only_error(on_ranks(box, 2, *options, "5MB", status=3))


# ---- Failing


def only_error(result):
    errors = [line for line in result.stderr.splitlines() if "error" in line]
    assert len(errors) == 1, result.stderr
    return errors[0]


def test_too_many_ranks(box):
    result = on_ranks(box, 3, "run", box.spec(HEAT + "run { step() }"), "--grid", "50x2", *REF, status=2)
    assert "3 ranks are too many" in only_error(result) and "along y, where it has 2 cells" in result.stderr


def test_one_copy_is_refused(box):
    result = on_ranks(box, 2, "run", box.spec(HEAT + "run { step() }"), "--copies", 1, *REF, status=2)
    assert "--copies 1 needs a single process" in only_error(result)


def test_a_wrong_result_is_told_once_and_still_saved(box):
    spec = box.spec(HEAT + 'run { step(); print "before"; expect maximum(T) < 0, "too warm" }')
    result = on_ranks(box, 3, "run", spec, "--out", "T=shared.npy", *REF, status=1)
    assert "too warm" in only_error(result) and result.stdout == "before\n"
    box.run(Path(spec), "--out", "T=alone.npy", *REF, status=1)
    assert_same_bits(np.load(box / "shared.npy"), np.load(box / "alone.npy"))


def test_a_nan_on_one_rank_is_found_as_in_one_process(box):
    spec = box.spec(HEAT + "run { T = sqrt(-T) where ix == 5 and iy == 20; repeat 3 { step() } }")
    result = on_ranks(box, 3, "run", spec, *REF, status=1)
    assert only_error(result) == only_error(box.run(Path(spec), *REF, status=1))


@pytest.mark.parametrize("mpi", [OPEN_MPI, MPICH], ids=["openmpi", "mpich"])
def test_the_first_rank_fails_while_the_others_wait_for_its_halos(box, mpi):
    (box / "blocked1.npy").mkdir()  # a constant name would be tried before the first step
    spec = box.spec(
        HEAT + 'run { var n = 1; write "blocked{n}.npy" flat = total(T, over = Y); repeat 1e9 { step() } }'
    )
    result = on_ranks(box, 3, "run", spec, "--grid", "9000x30", *REF, mpi=mpi, status=3)
    assert "cannot write blocked1.npy" in only_error(result)


def test_another_rank_cannot_reach_the_folder(box):
    (box / "elsewhere").mkdir()
    spec = box.write("test.stencil", HEAT + 'run { write "out/T.npy" T; repeat 1e9 { step() } }')
    command = (STENCILC, "run", spec, *REF)
    result = execute(
        *mpirun(2), *command, ":", "-n", 1, "--wdir", "elsewhere", *command, cwd=box.path, status=3
    )
    assert "on rank 2: cannot write out/T.npy" in only_error(result)
    assert list((box / "out").iterdir()) == []


def test_without_the_right_mpi_no_copies_run(box):
    spec = box.spec(HEAT + 'run { print "ran" }')
    shutil.copy(STENCILC, box / "stencilc")  # away from its plug-ins
    bare = execute(*mpirun(2), "./stencilc", "run", spec, cwd=box.path, env={"LD_LIBRARY_PATH": ""}, status=3)
    assert "built without MPI" in only_error(bare) and not bare.stdout
    other = on_ranks(box, 2, "run", spec, mpi=MPICH, env={"STENCILC_MPI": "openmpi"}, status=3)
    assert "finds each of them alone" in only_error(other) and not other.stdout


def test_a_single_process_loads_no_mpi(box):
    result = box.run(HEAT + "run { step() }", *REF, env={"LD_DEBUG": "files"})
    assert "libm.so" in result.stderr and "mpi.so" not in result.stderr and "mpich" not in result.stderr


# ---- CUDA's host side, on a mock driver with two devices


def test_halos_are_staged_unless_mpi_takes_device_memory(box, mock_cuda):
    options = ("run", box.spec(HEAT + "run { step() }"), "--json", "--backend", "cuda")
    staged = on_ranks(box, 3, *options, env={**mock_cuda, "STENCILC_MPI_CUDA": 0})
    assert sorted(re.findall(r"pinned for device (\d)", staged.stderr)) == ["0", "0", "1"]
    direct = on_ranks(box, 3, *options, env={**mock_cuda, "STENCILC_MPI_CUDA": 1})
    assert "pinned" not in direct.stderr and direct.json["halo_bytes"] == staged.json["halo_bytes"] > 0


def test_a_pass_is_planned_for_levels_with_fewer_planes_than_ranks(box, mock_cuda):
    spec = HEAT + "field d like coarse(T); field e like coarse(d); run { repeat 3 { e = e + 1 } }"
    on_ranks(box, 4, "run", box.spec(spec), "--grid", "4x8", "--backend", "cuda", env=mock_cuda)


def test_one_rank_loses_its_gpu(box, mock_cuda):
    command = (
        STENCILC,
        "run",
        box.spec(HEAT + "run { repeat 1e9 { step() } }"),
        "--backend",
        "cuda",
        "--fuse",
        1,
    )
    result = execute(
        *mpirun(2),
        *command,
        ":",
        "-n",
        1,
        "env",
        "MOCK_CUDA=lost",
        *command,
        cwd=box.path,
        env=mock_cuda,
        status=3,
    )
    assert "on rank 2: CUDA failed" in only_error(result)


# ---- Checkpoints


def last_rank_of(launcher):
    children = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    return int(children[-1])


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["killed", "told to stop"])
def test_a_signal_to_one_rank_ends_the_job_and_it_resumes(box, number):
    """A pipe that nobody reads holds the run up until the signal has been sent."""
    frames = """
        run {
          for frame in 1..700 {
            repeat 7 { step() }
            record "heat.csv" frame, heat = total(T)
            if frame == 100 { write "../gate.csv" flat = total(T, over = Y) }
          }
          write "T.vti" T
        }
    """
    os.mkfifo(box / "gate.csv")
    options = ("run", box.spec(HEAT + frames), "--quiet")
    saving = ("-o", "shared", "--checkpoint", "saved")
    command = (*mpirun(3), STENCILC, *options, *saving, "--checkpoint-every", "1e-9", *REF)
    with subprocess.Popen(list(map(str, command)), cwd=box.path, stderr=subprocess.DEVNULL) as job:
        while not (box / "saved" / "checkpoint.txt").exists():
            assert job.poll() is None
            time.sleep(0.01)
        os.kill(last_rank_of(job), number)
        gate = os.open(box / "gate.csv", os.O_RDONLY | os.O_NONBLOCK)
        assert job.wait(TIMEOUT_S) == 128 + number
        os.close(gate)
    assert not (box / "shared" / "T.vti").exists()

    (box / "gate.csv").unlink()
    ranks = 2 if number == signal.SIGKILL else 1
    report = on_ranks(
        box, ranks, *options, *saving, "--resume", "saved", "--backend", "omp", "--json", env=QUICK
    ).json
    assert report["launches"] < 700 * 8
    box.stencilc(*options, "-o", "alone", *REF)
    assert_same_files(box / "shared", box / "alone")


def test_a_damaged_slab_of_a_checkpoint_is_refused(box):
    spec = box.spec(HEAT + "run { step() }")
    box.stencilc("run", spec, "--checkpoint", "saved", *REF)
    [path] = (box / "saved").glob("*/T.npy")
    path.write_bytes(path.read_bytes()[:-3] + b"bad")
    assert "checksum is wrong" in only_error(
        on_ranks(box, 2, "run", spec, "--resume", "saved", *REF, status=2)
    )


# ---- The other commands


def test_verify(box):
    options = ("verify", box.spec(HEAT), "--json", "--backend", "omp", "--threads", 1)
    shared, alone = on_ranks(box, 3, *options, env=QUICK).json, box.stencilc(*options, env=QUICK).json
    assert shared["same_bits"] and shared["fields"] == alone["fields"]

    options = ("verify", box.spec(HEAT + "run { T = sqrt(-T) where ix == 5 and iy > 21 }"), *options[2:])
    shared, alone = (
        on_ranks(box, 3, *options, env=QUICK, status=1).json,
        box.stencilc(*options, env=QUICK, status=1).json,
    )
    assert shared["difference"] == alone["difference"] and shared["difference"]["cell"] == [5, 22]


def test_bench(box):
    report = on_ranks(box, 2, "bench", box.spec(HEAT), "--json", "--seconds", 0.01, *REF).json
    assert report["ranks"] == 2 and report["bytes_per_update"] == 16 and report["roof_ratio"] > 0


def test_one_rank_does_what_needs_no_device(box):
    assert (
        on_ranks(box, 2, "explain", box.spec(HEAT)).stdout == box.stencilc("explain", "test.stencil").stdout
    )
    assert "--thread" in only_error(on_ranks(box, 2, "run", "test.stencil", "--thread", status=2))


# ---- Embedding

EMBEDDED = r"""
    #include "heat.h"
    #include <mpi.h>
    #include <stdio.h>

    #define MUST(call) if ((call) != STENCIL_OK) { puts(error.message); MPI_Abort(MPI_COMM_WORLD, 1); }
    enum { NX = 24, NY = 30 };
    static stencil_error error;
    static volatile sig_atomic_t stop;

    // Saves this rank's rows under a name that says where they start.
    static void work(stencil_simulation *simulation, const char *name) {
        static double T[NY * NX];
        int64_t first, planes;
        stencil_shape shape;
        stencil_view view;
        MUST(stencil_field_shape(simulation, "T", &shape, &error));
        MUST(stencil_field_slab(simulation, "T", &first, &planes, &error));
        for (size_t i = 0; i < shape.count; i++) T[i] = (first * NX + i) % 7;
        MUST(stencil_write_field(simulation, "T", STENCIL_F64, T, shape.count, &error));
        MUST(stencil_advance(simulation, 3, &error));
        MUST(stencil_call(simulation, "look", 1, &error)); // which leaves the halos fresh
        MUST(stencil_view_field(simulation, "T", 0, &view, &error));
        for (int y = 0; y < view.extent[0]; y++) ((double *)view.data)[y * view.stride[0] + 5] = first + y;
        MUST(stencil_advance(simulation, 4, &error));
        MUST(stencil_read_field(simulation, "T", STENCIL_F64, T, shape.count, &error));
        char path[64];
        sprintf(path, "%s_%02d_%02d_of_%d.raw", name, (int)shape.extent[0], (int)first, (int)planes);
        FILE *file = fopen(path, "w");
        fwrite(T, sizeof *T, shape.count, file);
        fclose(file);
        stop = first > 0 || shape.extent[0] == planes;
        if (stencil_advance(simulation, 1000000000, &error) != STENCIL_STOPPED) MPI_Abort(MPI_COMM_WORLD, 2);
        stop = 0;
        stencil_destroy(simulation);
    }

    int main(void) {
        int rank;
        MPI_Comm team;
        MPI_Init(NULL, NULL);
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &team);
        int handle = MPI_Comm_c2f(team);
        stencil_options options = {.backend = "ref", .threads = 1, .communicator = &handle, .stop = &stop};
        stencil_program *program;
        stencil_simulation *compiled;
        MUST(stencil_compile_file(&program, "heat.stencil", NULL, &error));
        MUST(stencil_create(&compiled, program, &options, &error));
        work(compiled, "compiled");
        stencil_program_free(program);

        heat_simulation *generated;
        options.backend = "omp";
        MUST(heat_create(&generated, &options, &error));
        work(heat_handle(generated), "generated");
        return MPI_Finalize();
    }
"""


@pytest.mark.parametrize(
    ("compiler", "mpi"), [("mpicc.openmpi", OPEN_MPI), ("mpicc.mpich", MPICH)], ids=["openmpi", "mpich"]
)
def test_the_callers_communicator(box, compiler, mpi):
    """Of three ranks, two share a grid and one has its own."""
    spec = HEAT + "field seen along X; proc look() { seen = total(T[0, 1] + T[0, -1], over = Y) }"
    box.stencilc("gen", box.spec(spec, "heat.stencil"), "--mpi", "--backend", "omp", "--fuse", 2)
    library = (f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lstencil", "-fopenmp", "-lm")
    sources = (box.write("main.c", EMBEDDED), "heat.c", "heat_omp.c")
    execute(compiler, "-ffp-contract=off", f"-I{ROOT}/include", *sources, *library, cwd=box.path)
    execute(*mpirun(3, mpi), "./a.out", cwd=box.path)
    for name in ("compiled", "generated"):
        top, bottom, whole = (
            np.fromfile(box / f"{name}_{part}_of_30.raw") for part in ("15_00", "15_15", "30_00")
        )
        assert_same_bits(np.concatenate([top, bottom]), whole)


def test_uneven_slabs_keep_pace_while_they_copy_components(box):
    """The ranks meet after so much work, which all must therefore count alike."""
    spec = """
        grid 4000, 3 periodic X, Y
        field w(5) = random(1)
        run { for k in 0..200 * nx / 4000 { w(k % 5) = w((k + 1) % 5)[0, 1] / 2 }; print "{total(w(0))}" }
    """
    Twin(box, spec).check(2, "--backend", "ref")
