"""The runtime: devices, the cache, the host compiler, reductions' order and faults while running."""

import re
import signal
import stat
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, STENCILC, execute

COUNT = """
    grid 40, 3
    field u
    run { repeat 3 { u = u + ix }; print "{total(u)}" }
"""
COUNTED = "7020\n"
OMP = ("--backend", "omp", "--quiet")
REF = ("--backend", "ref", "--quiet")


def only_line(result):
    (line,) = result.stderr.splitlines()
    return line


def script(box, name, body):
    path = box.write(name, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def entries(box):
    return sorted((box / "cache/stencilc").iterdir())


# ---- The cache


def test_a_warm_start_runs_no_compiler_until_something_changes(box):
    compiler = script(box, "my cc", 'echo run >>calls; exec cc "$@"')
    env = {"XDG_CACHE_HOME": box / "cache", "STENCILC_CC": compiler}

    def compilations():
        box.write("calls", "")
        assert box.run(COUNT, *OMP, env=env).stdout == COUNTED
        return len((box / "calls").read_text().split())

    assert compilations() == len(entries(box)) > 0
    assert all(re.fullmatch(r"[0-9a-f]{64}\.so", path.name) for path in entries(box))
    assert stat.S_IMODE((box / "cache/stencilc").stat().st_mode) == 0o700
    assert compilations() == 0
    whole = entries(box)[0].read_bytes()
    for damaged in (b"", whole[: len(whole) // 2], whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]):
        entries(box)[0].write_bytes(damaged)
        assert compilations() == 1
    script(box, "my cc", 'echo run >>calls; exec cc "$@" # a new version')
    assert compilations() == len(entries(box)) // 2


def test_it_runs_without_a_writable_home(box):
    box.write("file", "")
    (box / "tmp").mkdir()
    env = {"XDG_CACHE_HOME": "", "HOME": box / "file/home", "TMPDIR": box / "tmp"}
    assert box.run(COUNT, *OMP, env=env).stdout == COUNTED
    assert not list((box / "tmp").iterdir())


# ---- The host compiler


def test_a_missing_compiler_is_named(box):
    env = {"STENCILC_CC": "no-such-cc"}
    assert "'no-such-cc' was not found" in only_line(box.run(COUNT, *OMP, env=env, status=3))
    assert box.run(COUNT, *REF, env=env).stdout == COUNTED


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo the reason; exit 1", "cannot build a shared library with OpenMP"),
        (
            'for a; do case $a in *.c) grep -q probe "$a" && exec cc "$@";; esac; done\n'
            "echo the reason; exit 1",
            "internal error: generated code did not compile",
        ),
    ],
    ids=["compiler", "kernel"],
)
def test_a_refusal_is_one_line_and_a_log(box, body, message):
    env = {"STENCILC_CC": script(box, "cc", body), "TMPDIR": box.path}
    line = only_line(box.run(COUNT, *OMP, env=env, status=3))
    assert message in line
    assert "the reason" in Path(line.split("the log is in ")[1]).read_text()


def test_other_compilers_serve(box):
    plain = script(box, "cc", 'case "$*" in *-march=native*) exit 1;; esac; exec cc "$@"')
    for compiler in (plain, "clang -g"):
        assert box.run(COUNT, *OMP, env={"STENCILC_CC": compiler}).stdout == COUNTED


# ---- Devices


@pytest.mark.parametrize("name", ["ref", "omp", "opencl"])
def test_a_device_that_is_not_there(box, name):
    result = box.run(COUNT, "--backend", name, "--device", 99, status=3)
    assert f"{name} has no device 99" in only_line(result)


def test_a_named_back_end_never_falls_back(box):
    env = {"CUDA_VISIBLE_DEVICES": "", "OCL_ICD_VENDORS": box.path, "OCL_ICD_FILENAMES": ""}
    assert "CUDA" in only_line(box.run(COUNT, "--backend", "cuda", env=env, status=3))
    assert "OpenCL" in only_line(box.run(COUNT, "--backend", "opencl", env=env, status=3))
    assert box.run(COUNT, "--json", env=env).json["backend"] == "omp"


@pytest.mark.gpu
def test_too_large_a_grid_says_what_it_needs(box, backend):
    result = box.run(COUNT, *backend.options, "--quiet", "--grid", "1048576x1048576", status=3)
    assert "out of memory: this run needs 8 TiB" in only_line(result)


def test_subnormals_are_flushed_only_on_request_and_only_in_kernels(box):
    spec = """
        precision f32
        grid 512, 512
        param tiny = 1e-310
        field u = 1e-30
        run { u = u * 1e-10; print "{total(u > 0 ? 1 : 0)} {maximum(u):.0e} {tiny / 2:.0e}" }
    """
    assert box.run(spec, *OMP, "--threads", 3).stdout == "262144 1e-40 5e-311\n"
    assert box.run(spec, *OMP, "--threads", 3, "--flush-subnormals").stdout == "0 0e+00 5e-311\n"


def test_cudas_declarations_match_its_headers(box):
    source = """
        #include <cuda.h>
        #define CUDA_KERNEL_NODE CUDA_KERNEL_NODE_PARAMS
        #include "runtime/devices/cuda_api.h"
        #define CONSTANT(name, theirs, value) _Static_assert(theirs == (value), #name);
        #define FUNCTION(name, symbol, Result, parameters) \\
            _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), Result parameters), #name); \\
            _Static_assert(sizeof #symbol == sizeof EXPANDED(symbol), #name " has a newer version");
        #define EXPANDED(symbol) #symbol
        #if __has_include(<nvrtc.h>)
        #include <nvrtc.h>
        NVRTC_FUNCTIONS(FUNCTION)
        #endif
        CUDA_CONSTANTS(CONSTANT) CUDA_FUNCTIONS(FUNCTION) CUDA_GRAPH_FUNCTIONS(FUNCTION)
        #define PLACE(ours, theirs) \\
            _Static_assert(offsetof(CudaKernelNode, ours) == offsetof(CUDA_KERNEL_NODE, theirs), #ours);
        PLACE(groups, gridDimX) PLACE(threads, blockDimX) PLACE(shared_bytes, sharedMemBytes)
        PLACE(parameters, kernelParams) PLACE(context, ctx)
    """
    execute("nvcc", "-c", "-I", ROOT, box.write("check.c", source), cwd=box.path)


# ---- CUDA's host side, on a mock driver


LONG = """
    grid 2, 600000
    field u : f32
    run { repeat 2000 { u = u + 1 } }
"""


def test_auto_takes_cuda_and_launches_without_waiting(box, mock_cuda):
    options = ("--device", 1, "--schedule", "global", "--tile", "32x8", "--allow-non-finite")
    result = box.run(LONG, "--json", *options, env=mock_cuda)
    assert (result.json["backend"], result.json["device"]) == ("cuda", "Mock 1")
    launches, waits = map(int, re.search(r"mock: (\d+) launches, (\d+) waits", result.stderr).groups())
    assert launches == 2 * 2000 and waits < launches / 10


def test_only_a_slice_leaves_the_gpu_while_fields_are_checked(box, mock_cuda):
    spec = 'grid 64, 32, 128; field u : f32; run { repeat 9000 { u += 1 }; write "a.png" u }'
    result = box.run(spec, "--fuse", 1, env=mock_cuda)
    read, launches = (
        int(re.search(rf"(\d+) {what}", result.stderr)[1]) for what in ("bytes read", "launches")
    )
    assert 0 < read - 64 * 32 * 4 < 500 and 9000 + 3 < launches < 9000 + 10


def test_one_copy_is_taken_if_others_use_the_gpu(box, mock_cuda):
    spec = box.spec("grid 4096, 6800 periodic Y; field u : f32; run { u = u[0, 1] }")
    assert box.stencilc("explain", spec, "--json", env=mock_cuda).json["copies"] == 1


def test_recorded_samples_do_not_wait_and_short_kernels_go_in_graphs(box, mock_cuda):
    spec = """
        grid 64
        field u : f32
        run { repeat 5000 { u += 1; var probe = 2 * sample(u, [3]); record "u.csv" probe } }
    """
    result = box.run(spec, "--allow-non-finite", env=mock_cuda)
    launches, waits, graphs = map(int, re.findall(r"\d+", result.stderr.rpartition("mock:")[2]))
    assert launches == 2 * 5000 and waits < 200 and graphs > 20
    assert len((box / "u.csv").read_text().splitlines()) == 1 + 5000


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("lost", "unspecified launch failure (error 719)"),
        ("full", "the GPU is out of memory: the array u needs"),
    ],
)
def test_a_failing_gpu_is_one_line(box, mock_cuda, fault, message):
    result = box.run(LONG, "--quiet", "--allow-non-finite", env={**mock_cuda, "MOCK_CUDA": fault}, status=3)
    assert message in only_line(result)


# ---- Reductions


def tree(values):
    """Sums the last axis in aligned pairs."""
    while values.shape[-1] > 1:
        if values.shape[-1] % 2:
            values = np.concatenate([values, np.zeros_like(values[..., :1])], axis=-1)
        values = values[..., 0::2] + values[..., 1::2]
    return values[..., 0]


def documented_sum(u):
    """The order that core/ir/abi.h lays down, for three axes."""
    nz, ny, nx = u.shape
    padded = np.pad(u, ((0, 0), (0, -ny % 8), (0, -nx % 4096)))
    pieces = padded.reshape(nz, -1, 8, padded.shape[2] // 4096, 128, 32)
    lanes = np.zeros_like(pieces[:, :, 0, :, 0])
    for row, run in np.ndindex(8, 128):
        lanes += pieces[:, :, row, :, run]
    for half in (16, 8, 4, 2, 1):
        lanes = lanes[..., :half] + lanes[..., half:]
    return tree(tree(tree(lanes[..., 0])))


@pytest.mark.gpu
def test_sums_have_the_documented_order_whatever_the_threads(box, backend):
    random = np.random.default_rng(5)
    u = random.standard_normal((3, 19, 8300)) * np.exp(8 * random.standard_normal((3, 19, 8300)))
    box.write("u.npy", u)
    spec = """
        grid 8300, 19, 3
        field u = load("u.npy")
        run { print "{total(u):.17e} {total(u, where = ix >= 4100 and iy > 8 and iz > 0):.17e}" }
    """
    boxed = np.zeros_like(u)
    boxed[1:, 9:, 4100:] = u[1:, 9:, 4100:]
    expected = f"{documented_sum(u):.17e} {documented_sum(boxed):.17e}\n"
    choices = [backend.options]
    if backend.name == "omp":
        choices = [("--backend", name, "--threads", n) for name in ("ref", "omp") for n in (1, 2, 5)]
    for options in choices:
        assert box.run(spec, *options).stdout == expected, options


@pytest.mark.gpu
def test_results_beyond_a_reductions_box_are_those_of_no_cells(box, backend):
    spec = """
        grid 70, 3
        field columns along X
        field rows along Y
        run {
          columns = total(ix + iy, over = Y, where = ix > 36)
          rows = maximum(ix + iy, over = X, where = iy < 2)
        }
    """
    for options in (REF, backend.options):
        columns, rows = box.fields(spec, "columns rows", "--allow-non-finite", *options)
        assert columns.tolist() == [3 * ix + 3 if ix > 36 else 0 for ix in range(70)]
        assert rows.tolist() == [69, 70, -np.inf]


def test_a_reduction_of_no_cells(box):
    spec = """
        grid 8
        param n = 100
        field u = x
        run { print "{total(u, where = ix > n)} {minimum(u, where = ix > n)} {maximum(u, where = u > n)}" }
    """
    assert box.run(spec, *REF).stdout == "0 inf -inf\n"


# ---- Scalars


@pytest.mark.parametrize(
    ("statement", "status", "message"),
    [
        ("repeat half { s += 1 }", 2, "0.5, but a whole number is needed"),
        ("repeat 1 / zero { s += 1 }", 1, "inf, but a whole number is needed"),
        ("s = table(zero + 3)", 1, "the index is 3, but it must be a whole number from 0 to 2"),
        ("s = table(half)", 1, "the index is 0.5"),
        ("if zero / zero < 1 { s = 1 }", 1, "compares a NaN"),
        ("while not (sqrt(-half) > 1) { s += 1 }", 1, "compares a NaN"),
        ('expect half > 1, "only {half}"', 1, "expect failed: only 0.5"),
    ],
)
def test_a_fault_stops_the_run_at_its_line_and_keeps_the_rows(box, statement, status, message):
    spec = f"""
        const table = [4, 5, 6]
        param half = 0.5, zero = 0, s = 0
        run {{
          record "rows.csv" half
          {statement}
          print "went on"
        }}
    """
    result = box.run(spec, *REF, status=status)
    first, *excerpt = result.stderr.splitlines()
    assert re.match(r"test\.stencil:5:\d+: error: ", first) and message in first
    assert statement in excerpt[0] and "^" in excerpt[1]
    assert not result.stdout
    assert (box / "rows.csv").read_text().split() == ["half", "0.5"]


def test_scalars_work_out_only_what_they_need(box):
    spec = """
        const table = [4, 5, 6]
        param i = 7, zero = 0
        run {
          print "{i < 3 ? table(i) : -1}"
          if i < 3 and table(i) > 0 { print "wrong" }
          if not isfinite(zero / zero) or zero / zero > 1 { print "right" }
        }
    """
    assert box.run(spec, *REF).stdout == "-1\nright\n"


def test_a_slice_outside_the_grid(box):
    spec = """
        grid 4, 3
        field u
        run { for k in 2..3 { write "u_{k}.npy" u with slice = [Y, k] } }
    """
    assert "the slice is at 3, but the cells along y are 0 to 2" in box.run(spec, *REF, status=2).stderr
    assert [path.name for path in box.path.glob("*.npy")] == ["u_2.npy"]


def test_formats(box):
    spec = """
        param n = 7, v = 1e-12, big = 1e300, zero = 0
        run { print "{n}|{n:04}|{n:-3}|{n:+.2f}|{-n:5d}|{v}|{v:.1E}|{big}|{n / 3:.3}|{zero / zero}|100%s %n" }
    """
    assert box.run(spec, *REF).stdout == "7|0007|7  |+7.00|   -7|1e-12|1.0E-12|1e+300|2.33|nan|100%s %n\n"


@pytest.mark.gpu
def test_arguments_and_boxes_follow_their_scalars(box, backend):
    spec = """
        grid 6
        field u
        run { for i in -1..7 { u += 10 * i where ix == i; u += 1 where ix < i } }
    """
    (u,) = box.fields(spec, "u", *backend.options)
    assert u.tolist() == [10 * i + 7 - i for i in range(6)]


def test_an_interrupt_stops_the_run_and_keeps_its_rows(box):
    spec = """
        grid 64
        param t = 0
        field u
        run { record "rows.csv" t; print "begun"; repeat 1e15 { u = u + 1 } }
    """
    command = [STENCILC, "run", box.spec(spec), *REF]
    with subprocess.Popen(command, cwd=box.path, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "begun\n"
            process.send_signal(signal.SIGINT)
            assert process.wait(60) != 0
        finally:
            process.kill()
    assert (box / "rows.csv").read_text().split() == ["t", "0"]
