"""A run that goes non-finite stops."""

import re

import numpy as np
import pytest

REF = ("--backend", "ref")
REPORT = r"`(\w+)` went non-finite between steps (\d+) and (\d+): (.*)"


def finding(done):
    name, first, last, rest = re.search(REPORT, done.stderr).groups()
    return name, int(first), int(last), rest


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("storage", "bad", "word"),
    [("f16", "1e5", "infinite"), ("f32", "0 / zero", "NaN"), ("f64", "-1 / zero", "infinite")],
)
@pytest.mark.large
def test_names_the_field_the_cell_and_the_steps(box, backend, storage, bad, word):
    """The largest finite numbers pass, and so does the padding, where kernels may leave infinities."""
    largest = np.finfo(f"f{int(storage[1:]) // 8}").max
    spec = f"""
        grid 13, 6, 5
        param zero = 0, n = 0, value = 1
        field one : {storage} = 1
        field u(2) : {storage}
        let near = abs(ix - 9) + abs(iy - 2) + abs(iz - 3) <= 1
        kernel step {{ u = [{float(largest)!r} / one, near ? value : -one] }}
        run {{ repeat 60000 {{ n += 1; value = n < 5000 ? 1 : {bad}; step() }} }}
    """
    name, first, last, rest = finding(box.run(spec, *backend.options, status=1))
    assert name == "u" and first < 5000 <= last < 50000
    assert rest == (
        f"its component 1 is {word} in the cell ix = 9, iy = 2, iz = 3, "
        "amid others in ix = 8..10, iy = 1..3, iz = 2..4"
    )


@pytest.mark.gpu
def test_the_last_cell_of_a_line_is_seen_at_the_end(box, backend):
    spec = "grid 4, 7; field u along Y : f16; run { repeat 3 { u = 1 / (6 - iy) } }"
    assert finding(box.run(spec, *backend.options, status=1)) == (
        "u",
        0,
        3,
        "it is infinite in the cell iy = 6",
    )


GROWTH = """
    grid 5, 4
    field u = ix == 1 and iy == 3 or ix == 4 and iy == 0 ? 1 : 0
    run {{ for n in 1..9 {{ u *= 1e100; {} }} }}
"""


def test_earlier_outputs_stay(box):
    done = box.run(
        GROWTH.format('record "a.csv" n; write "a.npy" v = 2 * u'), "--out", "u=u.npy", *REF, status=1
    )
    assert finding(done) == (
        "u",
        0,
        4,
        "it is infinite in the cell ix = 1, iy = 3, amid others in ix = 1..4, iy = 0..3",
    )
    assert np.load(box / "a.npy").max() == pytest.approx(2e300) and np.isinf(np.load(box / "u.npy")[3, 1])
    assert (box / "a.csv").read_text().split() == ["n", "1", "2", "3", "4"]
    box.run(GROWTH.format('record "a.csv" top = maximum(u)'), *REF, status=1)
    assert len((box / "a.csv").read_text().split()) == 1 + 3


@pytest.mark.gpu
def test_rows_that_wait_for_the_device_end_before_a_nan(box, backend):
    for ending in ("", "; expect n < 7"):
        box.run(GROWTH.format('record "a.csv" top = maximum(u)' + ending), *backend.options, status=1)
        assert len((box / "a.csv").read_text().split()) == 1 + 3


def test_a_failed_expect_names_the_cause(box):
    done = box.run(GROWTH.format('expect total(u) < 1e305, "odd"'), *REF, status=1)
    assert "expect failed: odd" in done.stderr and finding(done)[:3] == ("u", 0, 4)


def test_what_may_be_non_finite(box):
    box.run(GROWTH.format('write "a.npy" u'), "--allow-non-finite", *REF)
    spec = """
        grid 4
        field fixed = 1 / ix, u
        run { repeat 3000 { field work like u = fixed; u = min(work, 2) }; write "a.npy" v = u / ix }
    """
    box.run(spec, "--checkpoint", "saved", *REF)
    assert np.isinf(np.load(box / "a.npy")[0])


@pytest.mark.gpu
def test_a_run_that_counts_no_steps_stops_before_it_writes(box, backend):
    spec = 'grid 1000; field u = ix == 617 ? -1 : 1; run { u = sqrt(u); write "u.npy" u }'
    done = box.run(spec, *backend.options, status=1)
    assert "`u` went non-finite: it is NaN in the cell ix = 617" in done.stderr
    assert not (box / "u.npy").exists()


def test_a_loop_that_counts_no_steps_and_never_ends_stops(box):
    done = box.run("grid 9; field u = 1; run { while true { u *= 2 } }", *REF, status=1)
    assert "`u` went non-finite: it is infinite" in done.stderr


NAN_MADE = "starts with a NaN that its initialiser makes from finite values: it is NaN in the cell"
STARTS = {
    "root": ("field u = sqrt(ix == 5 and iy == 2 ? -1 : random(1))", f"{NAN_MADE} ix = 5, iy = 2"),
    "scalar": ("param a = -1; field u = sqrt(a)", NAN_MADE),
    "beside_poles": ("field u = (iy - 1) / ix", f"{NAN_MADE} ix = 0, iy = 1"),
    "of_a_field": ("field v = ix - 1; field u = log(v[1, 0])", f"{NAN_MADE} ix = 6"),
    "f16": ("field u : f16 = 101325 / (1 + x / 100)", "too large for f16"),
    "f16_beside_a_pole": ("field u : f16 = 1e6 / ix", "too large for f16"),
    "constant": ("field u : f32 = 1e60", "too large for f32"),
    "arithmetic": ("field u : f32 = exp(20 * x)", "too large for f32"),
    "f64": ("field u = exp(200 * x)", "too large for f64"),
    "file": ('field u : f32 = load("large.npy")', "too large for f32"),
}


@pytest.mark.gpu
@pytest.mark.parametrize("case", STARTS)
def test_an_initialiser_that_fails(box, backend, case):
    declarations, message = STARTS[case]
    box.write("large.npy", np.where(np.arange(28).reshape(4, 7) == 10, 1e60, 1))
    spec = f"grid 7, 4 periodic X; {declarations}; run {{ }}"
    assert message in box.run(spec, *backend.options, status=1).stderr


def test_an_input_that_overflows(box):
    box.write("p.npy", np.full(4, 101325.0))
    spec = 'grid 4; field p : f16; run { print "{mean(p)}" }'
    assert "too large for f16" in box.run(spec, "--in", "p=p.npy", *REF, status=1).stderr
    box.run(spec, "--in", "p=p.npy", "--allow-non-finite", *REF)


@pytest.mark.gpu
def test_initialisers_pass_on_missing_data_and_poles(box, backend):
    box.write("sea.npy", np.array([1, np.nan, 3, np.inf]))
    spec = 'grid 4; field sea : f32 = load("sea.npy"); field u = sea - sea, far : f16 = -log(ix); run { }'
    u, far = box.fields(spec, "u far", *backend.options)
    assert np.isnan(u).tolist() == [False, True, False, True] and far[0] == np.inf


COMPARED = "grid 8; param a = 1, r = sqrt(a - 2); field u = 1; "


@pytest.mark.parametrize(
    "use",
    [
        "mask body = (x - 4)^2 < r^2; run { u = 2 where body }",
        "run { repeat 3 { u = u + r > 0 ? 2 : 3 } }",
        "run { u = 2 where x < r }",
    ],
    ids=["mask", "choice", "box"],
)
def test_cells_may_not_be_compared_with_a_nan_parameter(box, backend, use):
    stopped = box.run(COMPARED + use, *backend.options, status=1)
    assert "compares its cells with a scalar that is NaN" in stopped.stderr
    box.run(COMPARED + use, *REF, "--set", "a=6")
    box.run(COMPARED + use, *REF, "--allow-non-finite")


def test_a_nan_parameter_may_mark_cells_or_go_unused(box):
    box.run(COMPARED + 'run { u = u < (a > 2 ? r : 5) ? 2 : 3; write "u.npy" v = x < 4 ? r : u }', *REF)
    np.testing.assert_array_equal(np.load(box / "u.npy"), 4 * [np.nan] + 4 * [2])
