"""The command line: help, options, exit statuses, JSON, progress, interrupts, `explain` and `devices`."""

import os
import pty
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, SPECS, STENCILC, TIMEOUT_S

COMMANDS = ("check", "run", "verify", "bench", "tune", "explain", "gen", "devices")
REF = ("--backend", "ref")
NO_COMPILER = {"STENCILC_CC": "no-such-compiler"}

COUNTER = """
    param rate = 1, steps = 3
    grid 5, 4
    field u
    kernel step { u += rate }
    run {
      repeat steps { step() }
      print "total {total(u)}"
      write "u.npy" u
      expect rate > 0, "the rate is {rate}"
    }
"""

ENDLESS = """
    grid 8
    field u
    kernel step { u += 1 }
    run {
      for n in 1..1000000 {
        record "rows.csv" n, mean = mean(u)
        if n == 3 { print "under way" }
        repeat 1000 { step() }
      }
    }
"""


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_only_documented_options(box, command):
    page = (ROOT / "docs/reference/command-line.md").read_text(encoding="utf-8")
    assert re.search(rf"^  {command} ", box.stencilc("--help").stdout, re.MULTILINE)
    text = box.stencilc(command, "--help").stdout
    assert text.startswith(f"Usage: stencilc {command}")
    assert text == box.stencilc("help", command).stdout
    options = re.findall(r"^  (-[\w-]+)", text, re.MULTILINE)
    assert "--json" in options
    assert [option for option in options if f"`{option}" not in page] == []


def test_version(box):
    assert re.fullmatch(r"stencilc \d+\.\d+\.\d+\n", box.stencilc("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "which command?"),
        ("rnu test.stencil", "did you mean `run`?"),
        ("test.stencil", "did you mean `stencilc run test.stencil`?"),
        ("run", "which spec?"),
        ("run missing.stencil", "missing.stencil"),
        ("run test.stencil other.stencil", "takes one spec"),
        ("run test.stencil rate=2", "did you mean `--set rate=2`?"),
        ("devices test.stencil", "takes no spec"),
        ("run test.stencil --gird 4x4", "did you mean `--grid`?"),
        ("run test.stencil --launches 4", "`run` does not take --launches, which is for `verify`"),
        ("run test.stencil --grid", "--grid needs a value"),
        ("run test.stencil --grid --quiet", "--grid needs a value"),
        ("run test.stencil --quiet=yes", "--quiet takes no value"),
        ("run test.stencil --grid 0x4", "not `0x4`"),
        ("run test.stencil --grid 4x", "not `4x`"),
        ("run test.stencil --grid 1x2x3x4", "one to three cell counts"),
        ("run test.stencil --grid 99999999999999999999x4", "one to three cell counts"),
        ("run test.stencil --backend cude", "did you mean `cuda`?"),
        ("run test.stencil --backend omp,ref", "not `omp,ref`"),
        ("run test.stencil --precision f16", "f32 or f64"),
        ("run test.stencil --threads 0", "from 1 to"),
        ("run test.stencil --set rate", "NAME=VALUE"),
        ("run test.stencil --set rat=2", "`rate`"),
        ("run test.stencil --out u=u.txt", "u.txt"),
        ("verify test.stencil --budget soon", "a time such as"),
        ("bench test.stencil --step stpe", "did you mean `--step step`?"),
        ("explain test.stencil --dump nothing", "--dump takes"),
    ],
)
def test_bad_command_lines(box, arguments, message):
    box.spec(COUNTER)
    result = box.stencilc(*arguments.split(), status=2)
    assert message in result.stderr
    assert result.stdout == ""
    assert not (box / "u.npy").exists()


@pytest.mark.parametrize("grid", ["7x3", "7X3", "7,3", "7, 3", "7\N{MULTIPLICATION SIGN}3"])
def test_spellings_of_a_grid(box, grid):
    assert box.run(COUNTER, *REF, "--grid", grid).stdout == "total 63\n"
    assert np.load(box / "u.npy").shape == (3, 7)


def test_options_go_anywhere_and_the_last_one_counts(box):
    before = ("--set=rate=5", "--set", "steps=1", "--backend=cuda", *REF)
    result = box.stencilc(
        "run", *before, box.spec(COUNTER), "--set", "rate=1/4", "--precision=f32", "-o", "a/b"
    )
    assert result.stdout == "total 5\n"
    assert np.load(box / "a/b/u.npy").dtype == np.float32


def test_check_is_silent_and_runs_nothing(box):
    result = box.stencilc("check", box.spec(COUNTER), env=NO_COMPILER)
    assert result.stdout + result.stderr == ""
    assert not (box / "u.npy").exists()


def test_check_finds_a_bad_output_path(box):
    spec = box.spec(COUNTER.replace("u.npy", "u.jpg"))
    assert box.stencilc("check", spec, status=2).stderr.startswith("test.stencil:8:")


def test_run_reports_on_standard_error(box):
    result = box.run(COUNTER)
    assert result.stdout == "total 60\n"
    assert re.search(r"^test: 5x4 cells in f64 on (omp|cuda|opencl) \(", result.stderr)
    assert "\nwrote u.npy\n" in result.stderr
    assert re.search(r"^3 steps in .* updates/s, .* GB/s", result.stderr, re.MULTILINE)
    assert box.run(COUNTER, "--quiet").stderr == ""


def test_run_as_json(box):
    report = box.run(COUNTER, *REF, "--json").json
    expected = {"status": 0, "error": None, "printed": ["total 60"], "files": ["u.npy"], "backend": "ref"}
    assert report | expected | {"grid": [5, 4], "steps": 3} == report
    assert report["updates_per_s"] == pytest.approx(60 / report["seconds"])


def test_failures_are_one_json_object_too(box):
    wrong = box.run(COUNTER, *REF, "--json", "--set", "rate=-1", status=1).json
    assert (wrong["status"], wrong["printed"]) == (1, ["total -60"])
    assert "the rate is -1" in wrong["error"]
    assert "test.stencil:1:" in box.run("grid 4 4", "--json", status=2).json["error"]
    assert "--gird" in box.run(COUNTER, "--gird", "4", "--json", status=2).json["error"]
    assert box.run(COUNTER, "--backend", "opencl", "--device", "99", "--json", status=3).json["status"] == 3


def test_json_escapes_any_path(box):
    name = 'a"b\\c\té' + os.fsdecode(b"\xff") + ".stencil"
    assert 'a"b\\c\té\ufffd' in box.stencilc("check", name, "--json", status=2).json["error"]


def test_a_spec_without_run_needs_out(box):
    spec = "grid 3\nfield u = ix"
    assert "no `run` block" in box.run(spec, *REF, status=2).stderr
    assert box.fields(spec, "u", *REF)[0].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("setting", "printed"),
    [("b=../my car.stl", "../my car.stl"), ("a=x", "x"), ("b=other", "kept"), ('b="other"', "other")],
)
def test_set_takes_a_string_without_quotes(box, setting, printed):
    spec = 'const other = "kept", a = "first", b = a; run { print b }'
    assert box.run(spec, *REF, "--set", setting).stdout == printed + "\n"


@pytest.mark.parametrize("command", ["bench", "tune"])
def test_timing_a_spec_without_a_step_says_how_to_make_one(box, command):
    spec = box.spec("grid 8; field u; run { u += 1 }")
    assert "into `proc step() { ... }`" in box.stencilc(command, spec, "--backend", "omp", status=2).stderr


def test_out_saves_a_wrong_result_too(box):
    (u,) = box.fields(COUNTER, "u", *REF, "--set", "rate=-1", status=1)
    assert (u == -3).all()


def test_a_full_standard_output_is_a_system_failure(box):
    with Path("/dev/full").open("w", encoding="utf-8") as full:
        done = subprocess.run(
            [STENCILC, "--help"], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert done.returncode == 3
    assert "standard output" in done.stderr


def start_endless(box, stderr):
    command = [STENCILC, "run", box.spec(ENDLESS), *REF]
    environment = {**os.environ, "TERM": "xterm"}
    return subprocess.Popen(
        command, cwd=box.path, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_run_and_keeps_its_rows(box, number):
    with start_endless(box, subprocess.PIPE) as process:
        assert process.stdout.readline() == "under way\n"
        process.send_signal(number)
        _, notes = process.communicate(timeout=TIMEOUT_S)
    assert process.returncode == -number
    steps = int(re.search(r"interrupted after (\d+) steps", notes)[1])
    rows = np.loadtxt(box / "rows.csv", delimiter=",", skiprows=1)
    assert rows.tolist() == [[n + 1, 1000 * n] for n in range(len(rows))]
    assert 0 <= steps - rows[-1, 1] <= 1000


def read_progress(box, reader, writer):
    seen = ""
    with start_endless(box, writer) as process:
        os.close(writer)
        while seen.count(" left") < 1 and (more := os.read(reader, 4096)):
            seen += more.decode()
        process.kill()
    os.close(reader)
    return seen


def test_progress_is_redrawn_on_a_terminal(box):
    assert re.search(r"\rstep \d+, .* updates/s, \d+%, .* left\033\[K", read_progress(box, *pty.openpty()))


def test_progress_is_plain_lines_in_a_log(box):
    log = read_progress(box, *os.pipe())
    assert re.search(r"\nstep \d+, .* updates/s, \d+%, .* left\n", log)
    assert "\r" not in log and "\033" not in log


def test_devices_says_what_is_missing(box):
    listed = {entry["backend"]: entry for entry in box.stencilc("devices", "--json").json["backends"]}
    assert list(listed) == ["ref", "omp", "cuda", "opencl"]
    assert all(
        bool(entry["devices"]) == entry["available"] != bool(entry["reason"]) for entry in listed.values()
    )
    assert listed["omp"]["available"]
    assert re.search(
        r"^omp .*unavailable.*no-such-compiler", box.stencilc("devices", env=NO_COMPILER).stdout, re.MULTILINE
    )


def test_explain_gives_offsets_costs_and_memory(box):
    spec = box.spec("""
        precision f32
        grid 64, 10 periodic X, Y
        field u, k
        kernel step { u = k * (u[1, 0] - u[0, -2]) }
    """)
    report = box.stencilc("explain", spec, "--json", "--backend", "cuda", "--schedule", "column").json
    (step,) = [kernel for kernel in report["kernels"] if kernel["name"] == "step"]
    assert sorted(step["reads"]["u"]["offsets"]) == [[0, -2], [1, 0]]
    assert step["reads"]["k"]["offsets"] == [[0, 0]]
    assert (step["operations"], step["bytes_per_cell"], step["writes"]) == (2, 12, ["u"])
    assert (step["schedule"], step["line"]) == ("column", 4)
    assert report["memory_bytes"] == 3 * 64 * 10 * 4

    text = box.stencilc("explain", spec, env=NO_COMPILER).stdout
    for fact in ("u[1,0]", "u[0,-2]", "2 operations, 12 bytes", "second buffer", "7.68 kB in all"):
        assert fact in text


def test_explain_allocates_nothing(box):
    huge = ("--grid", "16384x16384x16384", "--copies", "2")
    report = box.stencilc("explain", SPECS / "smooth3d.stencil", *huge, "--json").json
    assert report["memory_bytes"] >= 2 * 4 * 16384**3
