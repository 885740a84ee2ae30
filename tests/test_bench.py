"""`stencilc bench`: its keys and their arithmetic. No test here depends on a speed."""

import pytest
from harness import SPECS

QUICK = ("--seconds", "10ms")

D3Q19 = """
    use lbm
    precision f32
    const L = D3Q19
    grid 16, 8, 8 periodic X, Y, Z
    mask ball = hypot(x - 8, y - 4) < 2
    lattice f(L) = equilibrium(L, 1, [0.01, 0, 0])
    boundary f { ball: bounce_back(L, f) }
    kernel step where not ball { f = bgk(L, stream(f), 1.5) }
"""

DECAY = """
    grid 40, 30 periodic X, Y
    field u
    kernel blur { u = (u[1, 0] + u[0, 1]) / 2 }
    proc twice() { blur(); blur(); write "u.npy" u; print "noise"; expect false, "ignored" }
"""


def bench(box, spec, *options, **keywords):
    return box.stencilc("bench", box.spec(spec), "--json", *QUICK, *options, **keywords).json


@pytest.mark.gpu
def test_the_figures_fit_together(box, backend):
    report = bench(box, SPECS / "heat2d.stencil", "--grid", "48x32", "--fuse", 1, *backend.options)
    assert (report["backend"], report["grid"], report["precision"]) == (backend.name, [48, 32], "f32")
    assert report["device"] and report["summary"] and report["batches"] >= 3
    assert report["schedule"] in (("rows",) if backend.name == "omp" else ("global", "column", "shared"))
    assert (report["fuse"], report["bytes_per_update"]) == (1, 8)
    assert 0 < report["slowest_updates_per_s"] <= report["updates_per_s"] <= report["fastest_updates_per_s"]
    assert report["updates_per_s"] == pytest.approx(48 * 32 / report["seconds_per_step"])
    assert report["roof_ratio"] == pytest.approx(report["updates_per_s"] * 8 / report["copy_bytes_per_s"])


@pytest.mark.parametrize(
    ("spec", "options", "expected"),
    [
        (SPECS / "wave3d.stencil", ("--grid", "24x24x24"), 16),  # its point source costs nothing
        (D3Q19, (), 153),
    ],
    ids=["wave3d", "d3q19"],
)
def test_bytes_per_update(box, spec, options, expected):
    assert bench(box, spec, "--backend", "ref", *options)["bytes_per_update"] == expected


def test_fields_of_zeros_get_values(box):
    """On zeros, this step would end at once and move only the 8 bytes of its reduction."""
    spec = """
        grid 64
        field u, v = 1
        proc step() { if minimum(u) > 0 { v = -v } }
    """
    assert bench(box, spec, "--backend", "ref")["bytes_per_update"] == 8 + 16


def test_every_combination_is_timed(box):
    lists = ("--schedule", "global,shared", "--tile", "auto,32x4", "--fuse", 1)
    report = bench(box, DECAY, "--step", "blur", "--backend", "opencl", *lists)
    variants = report["variants"]
    asked = [(variant["asked_schedule"], variant["asked_tile"]) for variant in variants]
    assert asked == [("global", "auto"), ("global", "32x4"), ("shared", "auto"), ("shared", "32x4")]
    assert [variant["schedule"] for variant in variants] == ["global", "global", "shared", "shared"]
    assert report["updates_per_s"] == max(variant["updates_per_s"] for variant in variants)


def test_a_spec_without_a_step_lists_what_it_has(box):
    assert "blur, twice" in bench(box, DECAY, status=2)["error"]


def test_the_plain_report_of_a_proc(box):
    text = box.stencilc("bench", box.spec(DECAY), "--step", "twice", "--backend", "ref", *QUICK).stdout
    for fact in ("40x30 cells in f64 on ref", "updates/s", "32 bytes an update", "copy", "roof ratio"):
        assert fact in text
    assert "noise" not in text and not (box / "u.npy").exists()
