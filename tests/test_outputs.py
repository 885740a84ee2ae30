"""Outputs destroy neither inputs nor another run's files, and their faults show before the first step."""

import hashlib
import os
import re
import signal
import stat
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from harness import STENCILC, TIMEOUT_S, execute
from launcher import OPEN_MPI, on_ranks
from test_checkpoints import EVERY_ROUND, REF, contents, edit_manifest, preload, start, stop_at


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


# ---- Inputs


@pytest.mark.parametrize(
    ("name", "declaration", "statement"),
    [
        ("k.csv", 'const k = load("k.csv")', 'record "k.csv" n'),
        ("k.csv", 'const k = load("k.csv")', 'write "./k.csv" u'),
        ("k.csv", 'const k = load("k.csv")', 'record "link.csv" n'),
        ("k.csv", 'const k = load("k.csv"); field v = load("k.csv")', 'write "k.csv" v'),
        ("k.csv", 'field k = load("k.csv")', 'write "k.csv" u'),
        ("k.csv", 'field k = load("k.csv")', 'record "k.csv" k = total(k)'),
        ("1.csv", 'const k = load("1.csv")', 'record "{n}.csv" n'),
    ],
    ids=["record", "write", "link", "table and field", "other field", "record over a field", "numbered"],
)
def test_an_output_is_refused_the_name_of_an_input(box, name, declaration, statement):
    box.write(name, "1,2,3\n")
    (box / "link.csv").symlink_to(name)
    spec = f"grid 3; field u; {declaration}; run {{ for n in 1..2 {{ {statement} }} }}"
    assert "it is an input of this run" in box.run(spec, *REF, status=2).stderr
    assert (box / name).read_text() == "1,2,3\n"


def test_a_picture_does_not_replace_the_one_that_was_loaded(box):
    box.run('grid 3, 2; field u; run { write "maze.png" c = [x, y, 0] / 3 with scale = 1 }', *REF)
    before = (box / "maze.png").read_bytes()
    spec = 'grid 3, 2; field u = load("maze.png"); run { write "maze.png" u }'
    assert "it is an input" in box.run(spec, *REF, status=2).stderr
    assert (box / "maze.png").read_bytes() == before


RESTARTS = {
    "options": ("field u", "", ("--in", "u=s.npy", "--out", "u=s.npy")),
    "another field": ("field u, v", "v = u;", ("--in", "u=s.npy", "--out", "v=s.npy")),
    "statements": ('field u = load("s.npy")', 'write "s.npy" u;', ()),
}


@pytest.mark.parametrize("way", RESTARTS)
def test_only_a_run_that_succeeds_replaces_its_starting_values(box, way):
    fields, saving, options = RESTARTS[way]
    spec = f"grid 2; {fields}; run {{ u *= 10; {saving} expect maximum(u) < 50 }}"
    box.write("s.npy", np.array([1.0, 2.0])).chmod(0o600)
    box.run(spec, *options, *REF)
    assert np.load(box / "s.npy").tolist() == [10, 20] and names_in(box.path) == ["s.npy", "test.stencil"]
    report = box.run(spec, *options, *REF, "--json", status=1).json
    assert np.load(box / "s.npy").tolist() == [10, 20]
    assert np.load(box / "s.unfinished.npy").tolist() == [100, 200]
    assert "s.unfinished.npy" in report["warnings"][0] and report["files"][0].endswith("/s.unfinished.npy")
    assert {stat.S_IMODE(path.stat().st_mode) for path in box.path.glob("s.*")} == {0o600}


def test_a_resumed_run_replaces_its_input_with_what_it_wrote_before(box):
    box.write("out/s.npy", np.array([1.0]))
    spec = """
        grid 1
        field u = load("out/s.npy")
        run { u += 1; write "s.npy" u; for n in 1..3 { record "{n}.csv" n } }
    """
    stop_at(box, spec, "2.csv", *REF)
    assert np.load(box / "out/s.npy") == 1
    (box / "out/s.unfinished.npy").unlink()
    box.run(spec, "-o", "out", "--resume", "saved", *REF)
    assert np.load(box / "out/s.npy") == 2 and not (box / "out/s.unfinished.npy").exists()


@pytest.mark.parametrize("name", ["Makefile", "test.stencil", "out/test.h"])
def test_a_depfile_replaces_only_a_depfile(box, name):
    box.write("Makefile", "all: \\\n  a\n\tcc a.c\n")
    command = ("gen", box.spec("grid 2; field u"), "-o", "out", "--backend", "ref", "--depfile")
    before = contents(box.path)
    assert "is no depfile" in box.stencilc(*command, name, status=2).stderr
    assert before.items() <= contents(box.path).items()
    box.write("other.d", "old.c old.h: \\\n  old.stencil \\\n  k.csv\nk.csv:\n")
    box.stencilc(*command, "other.d")
    assert "test.stencil" in (box / "other.d").read_text()


# ---- Other runs


@contextmanager
def held_up(box, spec, *options):
    """A run that has printed, and waits at `write "gate.npy"` until the block ends."""
    os.mkfifo(box / "gate.npy")
    with start(box, spec, *options, *REF) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield process
            if process.poll() is None:
                (box / "gate.npy").read_bytes()
            process.complaint = process.communicate(timeout=TIMEOUT_S)[1]
        finally:
            process.kill()


def gated(statement):
    gate = 'if waits and n == 1 { print "ready"; write "gate.npy" u }'
    loop = f"for n in 1..2 {{ u += k; {statement}; {gate} }}"
    return f"const waits = true, k = 1; grid 2, 2; field u; run {{ {loop} }}"


@pytest.mark.parametrize(
    "statement",
    ['record "a.csv" k', 'record "a.npy" k', 'write "a.gif" u', 'write "a.npy" u', 'write "to/a_{n}.vti" u'],
)
def test_the_second_run_to_write_a_file_is_refused(box, statement):
    spec = gated(statement)
    box.run(spec, "--set", "waits=false", "-o", "alone", *REF)
    with held_up(box, spec) as first:
        second = box.run(spec, "--set", "waits=false", "--set", "k=2", *REF, status=2)
    assert "another run is writing it" in second.stderr and first.returncode == 0
    assert contents(box / "alone").items() <= contents(box.path).items()
    assert not list(box.path.rglob(".stencilc*"))


def test_runs_with_other_files_share_a_folder(box):
    spec = gated('record "{k}.csv" n; write "{k}_{n}.npy" u')
    with held_up(box, spec) as first:
        box.run(spec, "--set", "waits=false", "--set", "k=2", *REF)
        assert "another run" in box.run(spec, "--set", "waits=false", *REF, status=2).stderr
    assert first.returncode == 0 and (box / "1.csv").read_text() == (box / "2.csv").read_text() == "n\n1\n2\n"


@pytest.mark.parametrize("name", ["a.csv", "a.gif"])
def test_a_growing_file_that_was_changed_behind_the_run_is_left_alone(box, name):
    with held_up(box, gated(f'record "{name}" k' if name == "a.csv" else f'write "{name}" u')) as run:
        box.write(name, "somebody else's")
    assert run.returncode == 3 and "another run or program has changed it" in run.complaint
    assert (box / name).read_text() == "somebody else's"


def test_more_files_and_folders_than_are_claimed(box):
    spec = 'grid 1; field u; run { for n in 1..4200 { write "{n % 300}/{n}.npy" u } }'
    execute("sh", "-c", 'ulimit -n 100; exec "$@"', "sh", STENCILC, "run", box.spec(spec), *REF, cwd=box.path)
    assert len(list(box.path.glob("*/*"))) == 4200


def test_what_killed_runs_left_is_cleared_away(box):
    with held_up(box, gated('write "a.npy" u')) as killed:
        killed.kill()
        killed.wait()
    dead, living, old = (f".stencilc-{pid}.part" for pid in (f"{killed.pid}-0", f"{os.getpid()}-0", "1-1"))
    for name in (dead, living, old):
        box.write(name, "")
    os.utime(box / old, (0, time.time() - 2 * 24 * 3600))
    box.run(gated('write "a.npy" u'), "--set", "waits=false", *REF)
    assert [path.name for path in box.path.glob(".stencilc*")] == [living]


def test_a_temporary_file_may_be_another_machine_s_while_a_run_is_in_the_folder(box):
    with held_up(box, gated('write "{k}.npy" u')):
        elsewhere = box.write(".stencilc-99999999-0.part", "")
        box.run(gated('write "{k}.npy" u'), "--set", "waits=false", "--set", "k=2", *REF)
    assert elsewhere.exists()


FLOCK_OF_NFS = """
    #define _GNU_SOURCE
    #include <fcntl.h>
    #include <sys/file.h>
    int flock(int file, int how) {
        struct flock whole = {.l_type = how & LOCK_EX ? F_WRLCK : how & LOCK_SH ? F_RDLCK : F_UNLCK};
        return fcntl(file, how & LOCK_NB ? F_OFD_SETLK : F_OFD_SETLKW, &whole);
    }
"""


@pytest.mark.unsanitized  # mpirun loads the mock too
def test_ranks_write_where_every_lock_is_on_the_whole_file(box):
    """NFS makes a flock a lock on all bytes, and there Open MPI locks all bytes for each write."""
    spec = box.spec('grid 4, 6; field u = ix + 4 * iy; run { write "u.npy" u }')
    locking = (
        *OPEN_MPI,
        "--timeout",
        str(TIMEOUT_S // 2),
        "--mca",
        "io",
        "ompio",
        "--mca",
        "fs_ufs_lock_algorithm",
        "2",
    )
    on_ranks(box, 2, "run", spec, "--checkpoint", "saved", *REF, mpi=locking, env=preload(box, FLOCK_OF_NFS))
    assert np.load(box / "u.npy").ravel().tolist() == list(range(24))


# ---- Before the first step


@pytest.mark.parametrize(
    ("statement", "options", "reason"),
    [
        ('write "folder.npy" u', (), "Is a directory"),
        ('record "locked.csv" n', (), "it is read-only"),
        ('write "locked.csv/u_{n}.npy" u', (), "a file has that name"),
        ('write "locked.csv/{n}/u.npy" u', (), "a file has that name"),
        ('write "{p}.csv" u', (), "it is read-only"),
        (f'write "{"u" * 300}.npy" u', (), "too long"),
        ('write "u_{n}.npy" u', ("-o", "/proc"), "cannot write /proc/u_"),
        ("", ("--out", "u=locked.csv"), "it is read-only"),
    ],
    ids=["folder", "read-only", "numbered", "numbered folder", "param", "long", "no files here", "--out"],
)
def test_an_output_that_cannot_be_written_stops_the_run_at_once(box, statement, options, reason):
    (box / "folder.npy").mkdir()
    for name in ("locked.csv", "7.csv"):
        box.write(name, "mine").chmod(0o444)
    spec = f'param p = 7; grid 2; field u; run {{ print "begun"; for n in 1..2 {{ {statement} }} }}'
    result = box.run(spec, *options, *REF, status=3)
    assert reason in result.stderr and result.stdout == ""
    assert (box / "locked.csv").read_text() == (box / "7.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("statements", "options"),
    [
        ("", ("--out", "u=a.npy", "--out", "v=./a.npy")),
        ('write "a.npy" u', ("--out", "v=a.npy")),
        ('record "a.npy" p', ("--out", "v=a.npy")),
        ('write "a.csv" u; record "a.csv" p', ()),
        ('write "a.npy" u; if p > 0 { write "a.npy" u }; repeat 2 { write "b/../a.npy" v }', ()),
    ],
)
def test_two_outputs_with_one_name_are_refused(box, statements, options):
    spec = f'param p = 1; grid 2; field u, v; run {{ print "begun"; {statements} }}'
    result = box.run(spec, *options, *REF, status=2)
    assert "two outputs are named" in result.stderr and result.stdout == "" and not list(box.path.glob("a.*"))


def test_a_checkpoint_of_a_spec_with_such_outputs_still_resumes(box):
    bare = 'grid2;fieldu,v=1;run{write"a.npy"u;write"a.npy"v}'
    spec = 'grid 2; field u, v = 1; run { write "a.npy" u; write "a.npy" v }'
    box.run(spec.replace("a.npy", "b.npy", 1), "--checkpoint", "saved", *REF)
    digest = hashlib.sha256(bare.encode()).hexdigest()
    edit_manifest(box / "saved", lambda body: re.sub("sources .*", f"sources {digest}", body))
    assert "warning: two outputs are named a.npy" in box.run(spec, "--resume", "saved", *REF).stderr


def test_statements_may_share_a_file_where_nothing_is_lost(box):
    spec = """
        param p = 1
        grid 2, 2
        field u = 1, v = 2
        run {
          write "u.npy" u; record "p.csv" p; write "a.gif" u
          if p > 0 { write "either.npy" v } else { write "either.npy" u }
          write "u.npy" u; record "p.csv" p; write "a.gif" v
          write "nowhere.npy" u; write "nowhere.npy" v
        }
    """
    (box / "nowhere.npy").symlink_to(os.devnull)
    box.run(spec, "--out", "u=u.npy", *REF)
    assert np.load(box / "either.npy").max() == 2 and (box / "p.csv").read_text() == "p\n1\n1\n"


# ---- Replacing a file


def test_a_replaced_file_keeps_its_permissions(box):
    modes = {"a.npy": 0o600, "a.csv": 0o640, "a.gif": 0o666, "a.png": 0o604}
    for name, mode in modes.items():
        box.write(name, "old").chmod(mode)
    spec = (
        'grid 2, 2; field u; run { write "a.npy" u; record "a.csv" n = 1; write "a.gif" u; write "a.png" u }'
    )
    box.run(spec, *EVERY_ROUND, *REF)
    assert {name: stat.S_IMODE((box / name).stat().st_mode) for name in modes} == modes
    assert [stat.S_IMODE(path.stat().st_mode) for path in box.path.glob("saved/*/a.csv.copy")] == [0o640]


def test_a_link_is_followed_before_its_file_exists(box):
    (box / "out").mkdir()
    (box / "out/u.npy").symlink_to("../scratch/u.npy")
    (box / "out/loop.npy").symlink_to("loop.npy")
    box.run("grid 2; field u = 3", "-o", "out", "--out", "u=u.npy", *REF)
    assert (box / "out/u.npy").is_symlink() and np.load(box / "scratch/u.npy").tolist() == [3, 3]
    assert "links" in box.run("grid 2; field u", "--out", "u=out/loop.npy", *REF, status=3).stderr


def test_a_limit_on_size_leaves_whole_rows(box):
    spec = box.spec('run { for n in 1..1e5 { record "rows.csv" n, third = n / 3 } }')
    result = execute(
        "sh", "-c", 'ulimit -f 1001; exec "$@"', "sh", STENCILC, "run", spec, *REF, cwd=box.path, status=3
    )
    rows = np.loadtxt(box / "rows.csv", delimiter=",", skiprows=1)
    assert "File too large" in result.stderr and (box / "rows.csv").read_text().endswith("\n")
    assert len(rows) > 1000 and rows.tolist() == [[n, n / 3] for n in range(1, len(rows) + 1)]


@pytest.mark.parametrize("field", ["field m(2, 3)", "field m(2, 1, 2) : f32", "lattice m(2, D1Q3)"])
def test_a_matrix_field_comes_back_from_its_csv(box, field):
    head = f"use lbm; grid 3 periodic X; {field}"
    shape = box.fields(head, "m", *REF)[0].shape
    values = np.arange(np.prod(shape)).reshape(shape) / 8
    box.write("m.npy", values)
    box.run(head, "--in", "m=m.npy", "--out", "m=m.csv", *REF)
    np.testing.assert_allclose(box.fields(head, "m", "--in", "m=m.csv", *REF)[0], values, atol=1e-15)
    np.testing.assert_allclose(
        box.fields(f'{head} = 2 * load("m.csv")', "m", *REF)[0], 2 * values, atol=1e-15
    )


def test_components_out_of_order_are_refused(box):
    box.write("m.csv", "x,m_0,m_2,m_1\n0,1,3,2\n")
    assert (
        "m_1 comes after m_2"
        in box.run("grid 1; field m(3)", "--in", "m=m.csv", "--out", "m=m.npy", *REF, status=2).stderr
    )
    box.write("m.csv", "x,T_300,T_200,u_1\n0,1,2,3\n")
    assert box.fields("grid 1; field m(3)", "m", "--in", "m=m.csv", *REF)[0].tolist() == [[1, 2, 3]]


def test_a_string_from_the_command_line_keeps_its_backslashes(box):
    spec = 'const name = "a"; run { print "{name}" }'
    assert box.run(spec, "--set", r"name=C:\new\data\\", *REF).stdout == "C:\\new\\data\\\\\n"


# ---- Signals

ENDLESS = """
    grid 2
    field u
    run { for n in 1..1e15 { u += 1; record "n.csv" n; if n % 1000 == 0 { print "ready" } } }
"""


def assert_saved_with_every_row(box):
    steps = np.load(next(box.path.glob("saved/*/u.npy")))[0]
    assert np.loadtxt(box / "n.csv", skiprows=1).tolist() == list(range(1, int(steps) + 1))


@pytest.mark.parametrize(
    "number", [signal.SIGHUP, signal.SIGXCPU, signal.SIGPIPE], ids=lambda number: number.name
)
def test_a_lost_terminal_or_reader_saves_the_run(box, number):
    command = [
        "env",
        "--default-signal=HUP",  # the tests may be under nohup
        "sh",
        "-c",
        'ulimit -c 0; exec "$@"',
        "sh",
        STENCILC,
        "run",
        box.spec(ENDLESS),
        "--checkpoint",
        "saved",
        *REF,
    ]
    with subprocess.Popen(command, cwd=box.path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            next(line for line in process.stdout if line == b"ready\n")
            if number == signal.SIGPIPE:
                process.stdout.close()
            else:
                process.send_signal(number)
                process.stdout.read()
            assert process.wait(TIMEOUT_S) == -number
        finally:
            process.kill()
    assert_saved_with_every_row(box)


def has_taken_its_signals(process):
    status = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return all(int(line.split()[1], 16) == 0 for line in status if line.startswith(("SigPnd", "ShdPnd")))


STILL_CLOCK = """
    #include <time.h>
    int clock_gettime(clockid_t clock, struct timespec *now) { *now = (struct timespec){100}; return 0; }
"""


def test_a_signal_that_arrives_twice_is_one_request(box, monkeypatch):
    for name, value in preload(box, STILL_CLOCK).items():
        monkeypatch.setenv(name, str(value))
    with held_up(box, gated(""), "--checkpoint", "saved") as process:
        for _ in range(2):
            process.terminate()
            while process.poll() is None and not has_taken_its_signals(process):
                time.sleep(0.01)
    assert process.returncode == -signal.SIGTERM and "saved step 1" in process.complaint


def test_a_later_signal_ends_the_run_at_once(box):
    with held_up(box, gated(""), "--checkpoint", "saved") as process:
        deadline = time.monotonic() + TIMEOUT_S
        while process.poll() is None and time.monotonic() < deadline:
            process.terminate()
            time.sleep(0.1)
    assert process.returncode == -signal.SIGTERM and not (box / "saved/checkpoint.txt").exists()


def test_nohup_still_keeps_a_run_going(box):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with held_up(box, gated("")) as process:
            process.send_signal(signal.SIGHUP)
    finally:
        signal.signal(signal.SIGHUP, before)
    assert process.returncode == 0
