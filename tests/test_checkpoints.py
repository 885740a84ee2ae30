"""A run that is stopped or killed, and resumed anywhere, gives the bits and the files of an unbroken one."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from harness import SMALL_DISK, STENCILC, TIMEOUT_S, Sandbox, execute

FIRST_RELEASE = Path(__file__).parent / "checkpoint_v1"
SPEC = FIRST_RELEASE / "everything.stencil"
SAVES = [word for name in ("u", "short", "row", "f", "rock") for word in ("--out", f"{name}={name}.npy")]
REF = ("--backend", "ref")
EVERY_ROUND = ("--checkpoint", "saved", "--checkpoint-every", "1e-9")
KILLS = int(os.environ.get("STENCIL_TEST_KILLS", "8"))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def lines(folder, key):
    words = (line.split(" ") for line in (folder / "checkpoint.txt").read_text().splitlines())
    return [line[1:] for line in words if line[0] == key]


def data_folder(folder):
    return folder / lines(folder, "folder")[0][0]


def edit_manifest(folder, edit):
    body = edit((folder / "checkpoint.txt").read_text().rsplit("end ", 1)[0])
    (folder / "checkpoint.txt").write_text(f"{body}end {zlib.crc32(body.encode()):08x}\n")


def stop_at(box, spec, file, *options):
    """Runs until it has to write `file`, which a folder is in the way of."""
    (box / "out" / file).mkdir(parents=True)
    box.run(spec, "-o", "out", *EVERY_ROUND, *options, status=3)
    (box / "out" / file).rmdir()


def preload(box, source):
    """The environment in which the functions of this C replace the system's."""
    execute("cc", "-shared", "-fPIC", "-o", "mock.so", box.write("mock.c", source), cwd=box.path)
    return {"LD_PRELOAD": box / "mock.so", "ASAN_OPTIONS": "verify_asan_link_order=0"}


def start(box, spec, *options):
    command = [STENCILC, "run", box.spec(spec), *options]
    return subprocess.Popen(
        map(str, command), cwd=box.path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("unbroken"))
    box.run(SPEC, *REF, *SAVES)
    return contents(box.path)


@pytest.fixture
def saved(box):
    return Path(shutil.copytree(FIRST_RELEASE / "saved", box / "saved"))


# ---- Resuming


@pytest.mark.parametrize("frame", [1, 2, 3])
def test_a_run_resumes_after_an_odd_or_even_step(box, unbroken, frame):
    stop_at(box, SPEC, f"u_{frame}.vti", *REF)
    report = box.run(SPEC, "-o", "out", "--resume", "saved", *REF, *SAVES, "--json").json
    assert contents(box / "out") == unbroken and report["steps"] == 104


def test_the_first_release_s_checkpoint_still_resumes(box, unbroken):
    box.run(SPEC, "-o", "elsewhere", "--resume", FIRST_RELEASE / "saved", *REF, *SAVES)
    resumed = contents(box / "elsewhere")
    assert resumed.keys() == unbroken.keys() - {"u_1.vti"}
    # That release left stale populations in the cell that the rock uncovers, so `f` has another past.
    assert {name for name in resumed if resumed[name] != unbroken[name]} <= {
        "f.npy",
        "u_2.vti",
        "u_3.vti",
        "u_4.vti",
    }


def test_the_first_release_s_lattice_comes_back_whole(box, saved):
    edit_manifest(saved, lambda body: re.sub("\nat .*", "\nat end", body))
    (f,) = box.fields(SPEC, "f", "--resume", "saved", *REF)
    stored = np.moveaxis(np.load(data_folder(saved) / "f.npy"), 0, -1)
    assert np.allclose(f, stored + np.array(lines(saved, "weights")[0][1:], float), rtol=1e-6, atol=0)


WAVE = """
    grid 67, 23 periodic X, Y
    param t = 0
    field u = random(1), old
    proc step() { u, old = (u[1, 0] + u[0, -1]) / 2 - t * old, u; t += 0.001 }
    run { for frame in 1..3 { repeat 11 { step() }; record "t.csv" t; write "u_{frame}.npy" u, old } }
"""


@pytest.mark.gpu
def test_a_run_stops_and_goes_on_between_slides(box, backend):
    spec = """
        grid 16, 3, 131 periodic X, Y, Z
        field u = random(1), old
        proc step() { u, old = (u[1, 0, 1] + u[0, 0, -1]) / 2 - old / 8, u }
        run { for frame in 1..3 { repeat 7 { step() }; write "u_{frame}.npy" u, old } }
    """
    sliding = (*backend.options, "--fuse", 3, "--copies", 1)
    box.run(spec, "-o", "unbroken", *REF)
    stop_at(box, spec, "u_2.npy", *sliding)
    assert box.run(spec, "-o", "out", "--resume", "saved", *EVERY_ROUND, *sliding, "--json").json["fuse"] == 3
    assert contents(box / "out") == contents(box / "unbroken")


@pytest.mark.gpu
def test_a_run_moves_between_back_ends_and_fused_passes(box, backend):
    fused = (*backend.options, "--fuse", 3)
    box.run(WAVE, "-o", "unbroken", "--checkpoint", "ended", *REF)
    stop_at(box, WAVE, "u_1.npy", *fused)
    stop_at(box, WAVE, "u_2.npy", *REF, "--resume", "saved")
    assert box.run(WAVE, "-o", "out", "--resume", "saved", *EVERY_ROUND, *fused, "--json").json["fuse"] == 3
    assert contents(box / "out") == contents(box / "unbroken")
    assert contents(data_folder(box / "saved")) == contents(data_folder(box / "ended"))


SOLVE = """
    use fd
    use solvers
    grid 8, 8
    field u, k = 1 + x * y
    boundary u { faces: dirichlet(u, 0) }
    fn A(v) = laplace(v) - k * v  # the coarse levels read averages of k, which no checkpoint holds
    proc cycle(z, r) { multigrid(A, z, r) }
    run {
      var calls = 0, count = 0
      proc noted(z, r) { calls += 1; write "z_{calls}.npy" z; cycle(z, r) }
      cg(A, u, x * y, precondition = noted, iterations = count)
      record "count.csv" count, calls
      write "u.npy" u
    }
"""


def test_a_run_resumes_deep_inside_a_library_s_solver(box):
    box.run(SOLVE, "-o", "unbroken", *REF)
    stop_at(box, SOLVE, "z_2.npy", *REF)
    assert "/cg@" in lines(box / "saved", "at")[0][0]
    box.run(SOLVE, "-o", "out", "--resume", "saved", *REF)
    assert contents(box / "out") == contents(box / "unbroken")


def test_a_run_that_ended_gives_its_fields_again(box, unbroken):
    box.run(SPEC, "--checkpoint", "saved", *REF)
    assert "where the run ended" in box.run(SPEC, "-o", "again", "--resume", "saved", *REF, *SAVES).stderr
    assert contents(box / "again") == {name: data for name, data in unbroken.items() if ".vti" not in name}


def test_comments_and_layout_may_change(box, saved, unbroken):
    text = "# a note\n\n" + SPEC.read_text().replace(" = ", "=").replace("{\n", "{ # why\n\t")
    box.run(box.write("renamed.stencil", text), "--resume", "saved", *REF, *SAVES)
    assert (box / "u.npy").read_bytes() == unbroken["u.npy"]


def test_numpy_reads_a_checkpoint_and_zlib_checks_it(box):
    u, short, f = box.fields(SPEC, "u short f", "--checkpoint", "saved", *REF)
    stored = {}
    for name, file, checksum in lines(box / "saved", "field"):
        path = data_folder(box / "saved") / file
        assert zlib.crc32(path.read_bytes()) == int(checksum, 16)
        stored[name] = np.load(path)
    weights = np.array(lines(box / "saved", "weights")[0][1:], float)
    assert np.array_equal(stored["u"], u) and stored["short"].dtype == np.float16
    assert np.array_equal(np.moveaxis(stored["short"], 0, -1), short)
    assert np.allclose(np.moveaxis(stored["f"], 0, -1) + weights, f, rtol=1e-6, atol=0)
    assert ["t", "52"] in lines(box / "saved", "scalar")


# ---- Signals


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_a_signal_saves_and_stops(box, number):
    spec = WAVE.replace("write", 'print "{frame}"; write')
    box.run(spec, "-o", "unbroken", *REF)
    (box / "out").mkdir()
    os.mkfifo(box / "out/u_1.npy")  # the run waits here until the signal is sent
    with start(box, spec, "-o", "out", "--checkpoint", "saved", *REF) as process:
        assert process.stdout.readline() == "1\n"
        process.send_signal(number)
        first = (box / "out/u_1.npy").read_bytes()
        assert "saved step 11; to go on, add `--resume saved`" in process.communicate(timeout=TIMEOUT_S)[1]
    assert process.returncode == -number
    assert box.run(spec, "-o", "out", "--resume", "saved", *REF).stdout == "2\n3\n"
    assert {**contents(box / "out"), "u_1.npy": first} == contents(box / "unbroken")


def test_a_run_killed_at_any_moment_resumes(box, unbroken):
    """Most of such a run's time goes on saving, so most kills land in the middle of that."""
    options = ("-o", "out", "--resume", "saved", *EVERY_ROUND, *REF, *SAVES)
    began = time.monotonic()
    box.run(SPEC, *options)
    span, moments, kills = time.monotonic() - began, random.Random(1), 0
    while kills < KILLS:
        shutil.rmtree(box / "out")
        shutil.rmtree(box / "saved")
        for _ in range(2):  # a resumed run is killed too
            with start(box, SPEC, *options) as process:
                time.sleep(moments.uniform(0, span / 2))
                process.kill()
                complaint = process.communicate()[1]
            assert process.returncode in (0, -signal.SIGKILL), complaint
            kills += process.returncode != 0
            span *= 1 if process.returncode else 0.9
        box.run(SPEC, "-o", "out", "--resume", "saved", "--checkpoint", "saved", *REF, *SAVES)
        assert contents(box / "out") == unbroken
        assert len(list((box / "saved").iterdir())) == 2


# ---- The old checkpoint is safe


@pytest.mark.parametrize(
    ("declaration", "step", "fault"),
    [
        ("field u : f16 = 1", "u = 100 * u", "`u`"),
        ("field u = 1; param p = 1", "u += 1; p = sqrt(p - 0.6)", "`p` is NaN"),
    ],
    ids=["field", "param"],
)
def test_a_state_that_is_not_finite_replaces_nothing(box, declaration, step, fault):
    spec = f"grid 4; {declaration}; run {{ repeat 9 {{ {step} }} }}"
    assert fault in box.run(spec, *EVERY_ROUND, *REF, status=1).stderr
    assert lines(box / "saved", "step") == [["2"]] and len(list((box / "saved").iterdir())) == 2
    assert np.isfinite(np.load(data_folder(box / "saved") / "u.npy")).all()


def test_a_resumed_run_knows_that_it_was_finite_so_far(box):
    spec = 'grid 2; field u = 1; run { for n in 1..9 { u *= 1e100; write "{n}.npy" u } }'
    stop_at(box, spec, "3.npy", *REF)
    assert "between steps 2 and 4" in box.run(spec, "--resume", "saved", *REF, status=1).stderr


def test_a_run_that_is_allowed_a_nan_is_saved(box):
    spec = "grid 2; field u = ix - 1; run { repeat 3 { u = sqrt(u) } }"
    box.run(spec, *EVERY_ROUND, "--allow-non-finite", *REF)
    assert np.isnan(np.load(data_folder(box / "saved") / "u.npy")).tolist() == [True, False]


def test_a_full_disk_replaces_nothing(box):
    spec = 'grid 300; field u; run { for i in 1..4 { u += 1; record "{i}.csv" i } }'
    stop_at(box, spec, "2.csv", *REF)
    before = contents(box / "saved")
    command = (STENCILC, "run", "test.stencil", "--resume", "saved", *EVERY_ROUND, *REF, "--quiet")
    (message,) = execute(*SMALL_DISK, *command, cwd=box.path, status=3).stderr.splitlines()
    assert "cannot write saved/" in message and "saved still holds step 1" in message
    assert contents(box / "saved") == before


def test_an_unfinished_run_is_not_started_over_by_mistake(box, saved):
    assert "go on with `--resume saved`" in box.run(SPEC, "--checkpoint", "saved", *REF, status=2).stderr
    assert contents(saved) == contents(FIRST_RELEASE / "saved")


def test_two_runs_cannot_share_a_folder(box):
    os.mkfifo(box / "gate.npy")
    spec = 'grid 2; field u; run { print "ready"; write "gate.npy" u }'
    with start(box, spec, "--checkpoint", "saved", *REF) as first:
        first.stdout.readline()
        second = box.run(spec, "--checkpoint", "saved", *REF, status=None)
        (box / "gate.npy").read_bytes()
        first.communicate()
    assert second.returncode == 2 and "another run" in second.stderr


# ---- Refusals


def test_damage_to_any_file_is_refused_before_an_output_is_touched(box, saved):
    for name, whole in contents(saved).items():
        middle = len(whole) // 2
        flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
        for damaged, reason in ((flipped, "checksum is wrong"), (whole[:middle], "is damaged"), (None, "")):
            (saved / name).unlink() if damaged is None else (saved / name).write_bytes(damaged)
            message = box.run(SPEC, "-o", "out", "--resume", "saved", *REF, status=2).stderr
            assert "cannot resume from saved" in message and name in message and reason in message
            assert not (box / "out").exists()
        (saved / name).write_bytes(whole)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--grid", "8x5"), "its grid is 7x5, but this run's is 8x5"),
        (("--precision", "f32"), "its precision is f64, but this run's is f32"),
        (("--set", "t=1"), "it was made without `--set t=1`"),
        (("--resume", "absent"), "there is no such folder"),
        (("--resume", "."), "there is no checkpoint.txt in it"),
        (("--checkpoint-every", "1m"), "needs `--checkpoint DIR`"),
    ],
    ids=["grid", "precision", "setting", "absent", "empty", "nowhere"],
)
def test_another_run_is_refused_with_the_reason(box, saved, options, reason):
    assert reason in box.run(SPEC, "--resume", "saved", *options, *REF, status=2).stderr


@pytest.mark.parametrize("option", ["--no-simplify", "--flush-subnormals"])
def test_a_change_of_arithmetic_is_refused(box, option):
    spec, omp = "grid 4; field u; run { u = u + 1 }", ("--backend", "omp")
    box.run(spec, "--checkpoint", "with", option, *omp)
    box.run(spec, "--resume", "with", option, *omp)
    assert f"its {option} is on, but" in box.run(spec, "--resume", "with", *omp, status=2).stderr
    box.run(spec, "--checkpoint", "without", *omp)
    assert f"its {option} is off, but" in box.run(spec, "--resume", "without", option, *omp, status=2).stderr


def test_another_spec_is_refused(box, saved):
    assert "a different spec, everything" in box.run(WAVE, "--resume", "saved", *REF, status=2).stderr
    edited = box.write("everything.stencil", SPEC.read_text().replace("0.25", "0.26"))
    assert "has changed" in box.run(edited, "--resume", "saved", *REF, status=2).stderr


def test_a_changed_table_setting_or_used_file_is_refused(box):
    spec = 'use "mine.stencil"; const k = load("k.csv"), n = 1; run { print "{half(k(0))}" }'
    box.write("mine.stencil", "fn half(v) = v / 2")
    box.write("k.csv", "1,2\n")
    box.run(spec, "--checkpoint", "saved", "--set", "n=2", *REF)
    resume = ("--resume", "saved", *REF)
    assert "made with `--set n=2`" in box.run(spec, *resume, "--set", "n=3", status=2).stderr
    box.write("k.csv", "1,3\n")
    assert "table" in box.run(spec, *resume, "--set", "n=2", status=2).stderr
    box.write("mine.stencil", "fn half(v) = v / 3")
    assert "a file that it uses" in box.run(spec, *resume, "--set", "n=2", status=2).stderr


def test_a_changed_input_is_refused(box):
    spec = 'grid 3; field u, v = load("v.csv"); run { repeat 2 { u += v } }'
    for name, values in (("a", [1, 2, 3]), ("copy", [1, 2, 3]), ("b", [1, 2, 4])):
        box.write(f"{name}.npy", np.array(values, float))
    box.write("v.csv", "1,1,1\n")
    box.run(spec, "--checkpoint", "saved", "--in", "u=a.npy", *REF)
    resume = ("--resume", "saved", "--out", "u=u.npy", *REF)
    assert "`--in u` than b.npy" in box.run(spec, *resume, "--in", "u=b.npy", status=2).stderr
    assert "made with `--in u=" in box.run(spec, *resume, status=2).stderr
    both = ("--in", "u=a.npy", "--in", "v=a.npy")
    assert "made without `--in v=" in box.run(spec, *resume, *both, status=2).stderr
    box.write("v.csv", "1,1,2\n")
    assert "v.csv, which the spec loads" in box.run(spec, *resume, "--in", "u=a.npy", status=2).stderr
    assert not (box / "u.npy").exists()
    box.write("v.csv", "1,1,1\n")
    box.run(spec, *resume, "--in", "u=copy.npy")
    assert np.load(box / "u.npy").tolist() == [3, 4, 5]


def test_a_checkpoint_without_digests_takes_any_input(box, saved):
    box.write("u.npy", np.zeros((5, 7)))
    box.run(SPEC, "--resume", "saved", "--in", "u=u.npy", *REF)


@pytest.mark.parametrize("path", ["../history.csv", "{box}/history.csv", "history.sh"])
def test_a_checkpoint_writes_nowhere_that_the_spec_would_not(box, saved, path):
    edit_manifest(
        saved, lambda body: body.replace("output history.csv", f"output {path.format(box=box.path)}")
    )
    box.run(SPEC, "-o", "out", "--resume", "saved", *REF, status=2)
    assert not (box / "history.csv").exists() and not (box / "out/history.sh").exists()


def test_records_outside_the_output_folder_resume(box):
    records = f'record "../up.csv" i; record "{box / "fixed.csv"}" i; record "{{i}}.csv" i'
    spec = f"run {{ for i in 1..3 {{ {records} }} }}"
    stop_at(box, spec, "2.csv", *REF)
    box.run(spec, "-o", "out", "--resume", "saved", *REF)
    assert (box / "up.csv").read_text() == (box / "fixed.csv").read_text() == "i\n1\n2\n3\n"


def test_a_later_version_is_named(box, saved):
    manifest = saved / "checkpoint.txt"
    manifest.write_text(manifest.read_text().replace("checkpoint 1", "checkpoint 2"))
    assert "version 2" in box.run(SPEC, "--resume", "saved", *REF, status=2).stderr
