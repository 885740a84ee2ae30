"""`stencilc verify`. tests/unit/verify_test.c shows that it catches faults planted in kernels."""

import numpy as np
import pytest

OMP = ("--backend", "omp")

SPREAD = """
    precision f32
    param steps = 5
    grid 13, 7 periodic X, Y
    field u = random(1)
    kernel step { u = 0.9 * u + 0.1 * u[1, -1] }
    run {
      repeat steps { step() }
      write "u.npy" u
      record "sum.csv" sum = total(u)
      expect steps != 4, "four is unlucky"
    }
"""


@pytest.mark.gpu
def test_every_back_end_and_shape_takes_part(box):
    report = box.verify(SPREAD, "--json", "--fuse", 1).json
    names = [entry["name"].split()[-1] for entry in report["backends"]]
    assert names[0] == "omp" and names[1:] == ["global", "column", "shared"] * (len(names) // 3)
    assert {entry["backend"] for entry in report["backends"]} | set(report["unavailable"]) == {
        "omp",
        "cuda",
        "opencl",
    }
    assert (report["reference"], report["same_bits"], report["ending"]) == ("ref", True, "finished")
    assert report["steps"] == 5 and report["compared_launches"] == report["launches"] >= 7
    assert [path.name for path in box.path.iterdir()] == ["test.stencil"]


def test_agreement_on_zeros_gets_a_warning(box):
    box.write("zeros.npy", np.zeros((7, 13)))
    assert box.verify(SPREAD, "--json", *OMP).json["warnings"] == []
    (warning,) = box.verify(SPREAD, "--json", *OMP, "--in", "u=zeros.npy").json["warnings"]
    assert "every field ends as zero" in warning


def test_norms_agree_with_numpy(box):
    (single,) = box.fields(SPREAD, "u", *OMP)
    (double,) = box.fields(SPREAD, "u", *OMP, "--precision", "f64")
    u = box.verify(SPREAD, *OMP, "--json").json["fields"]["u"]
    assert u["l2_norm"] == pytest.approx(np.linalg.norm(single.astype(float)), rel=1e-12)
    assert u["backends"] == {"omp": {"linf_error": 0, "l2_error": 0, "same_bits": True}}
    error = single - double
    assert u["against_f64"]["linf_error"] == pytest.approx(abs(error).max() / abs(double).max(), rel=1e-9)
    assert u["against_f64"]["l2_error"] == pytest.approx(
        np.linalg.norm(error) / np.linalg.norm(double), rel=1e-9
    )
    assert u["against_f64"]["l2_error"] > 0


def test_the_plain_report(box):
    text = box.verify(SPREAD, *OMP).stdout
    for fact in (
        "against ref",
        "u: L2 norm",
        "f32 against f64",
        "ran to the end",
        "same bits on every back end",
    ):
        assert fact in text


def test_against_omp_with_one_shape(box):
    options = ("--against", "omp", "--backend", "opencl", "--device", "0", "--schedule", "column", "--json")
    report = box.verify(SPREAD, *options).json
    assert (report["reference"], [entry["name"] for entry in report["backends"]]) == (
        "omp",
        ["opencl column"],
    )


def test_one_back_end_alone_fails(box):
    assert "nothing to compare" in box.verify(SPREAD, "--against", "omp", *OMP, status=2).stderr
    bare = {"STENCILC_CC": "no-such-compiler", "OCL_ICD_VENDORS": box.path, "OCL_ICD_FILENAMES": ""}
    message = box.verify(SPREAD, env=bare | {"CUDA_VISIBLE_DEVICES": ""}, status=3).stderr
    assert "only ref would run" in message and "no-such-compiler" in message


def test_a_named_back_end_must_run(box):
    box.verify(SPREAD, "--backend", "omp,opencl", "--device", "99", status=3)


def test_limits_say_how_far_it_got(box):
    endless = (*OMP, "--set", "steps=1e12")
    limited = box.verify(SPREAD, *endless, "--launches", "1000", "--json").json
    assert (limited["ending"], limited["launches"]) == ("launches", 1001)
    assert 64 < limited["compared_launches"] < 500
    assert limited["fields"]["u"]["against_f64"]["l2_error"] < 1e-3
    assert "stopped by --budget after" in box.verify(SPREAD, *endless, "--budget", "0.2").stdout


def test_a_failed_expect_is_a_wrong_result(box):
    result = box.verify(SPREAD, *OMP, "--set", "steps=4", status=1)
    assert "four is unlucky" in result.stderr
    assert "same bits" in result.stdout


def test_the_first_nan_is_found_in_a_long_run(box):
    spec = """
        grid 6, 5
        field u = ix == 4 and iy == 2 ? 776.5 : 5000, w(2)
        kernel step { u, w = u - 1, [0, sqrt(u)] }
        run { repeat 2000 { step() } }
    """
    result = box.verify(spec, *OMP, "--json", status=1)
    difference = result.json["difference"]
    assert (difference["field"], difference["cell"], difference["kernel"]) == ("w(1)", [4, 2], "step")
    assert difference["step"] == 777 and difference["launch"] == difference["earliest_launch"]
    assert "NaN" in result.stderr and "cell (4, 2)" in result.stderr


def test_a_library_is_tried_on_random_fields(box):
    spec = """
        use lbm
        grid 12, 9 periodic X, Y
        mask wall
        field u
        lattice f(D2Q9)
        boundary f { wall: bounce_back(D2Q9, f) }
        kernel invert { u = 1 / u - 1 / u[1, 0] }
        kernel flow where not wall { f = bgk(D2Q9, stream(f), 1.2) }
    """
    report = box.verify(spec, *OMP, "--json").json
    assert report["random_fields"] and report["same_bits"] and report["launches"] >= 2
    assert 0 < report["fields"]["wall"]["l2_norm"] ** 2 < 12 * 9 / 2
    assert report["fields"]["f"]["l2_norm"] == pytest.approx(np.sqrt(12 * 9 / 4), rel=0.05)  # the weights'


def test_a_spec_that_launches_nothing_is_refused(box):
    assert "nothing to compare" in box.verify('grid 4\nrun { print "hello" }', *OMP, status=2).stderr


@pytest.mark.parametrize("declarations", ["precision f32; grid 8; field u", "grid 8; field u : f32"])
def test_agreement_on_a_result_unlike_that_of_f64_is_qualified(box, declarations):
    spec = f"{declarations} = 1; run {{ repeat 9 {{ u += 1e-8 }}; u -= 1 }}"
    assert box.verify(spec, *OMP).stdout.splitlines()[-1] == (
        "same bits on every back end, but `u` is far from the f64 run: the relative L2 error is 1"
    )
    assert box.verify(spec, *OMP, "--json").json["doubt"].startswith("`u` is far from")


def test_a_lattice_is_judged_by_its_distance_from_rest(box):
    """f16 loses small increments, which add up to little beside the weights but to much of the flow."""
    spec = """
        use lbm
        grid 4, 4
        lattice f(D2Q9) : f16 = 1.003 * D2Q9.w
        run { repeat 2000 { f += 1e-7 * D2Q9.w } }
    """
    report = box.verify(spec, *OMP, "--json").json
    assert report["fields"]["f"]["against_f64"]["l2_error"] < 1e-3 and "`f` is far" in report["doubt"]


def test_the_result_is_measured_against_the_arithmetic_as_written(box):
    spec = "grid 50; field u = random(1), v = random(2); run { u = u * v / 3 }"
    simplified, written = (box.fields(spec, "u", *OMP, *more)[0] for more in ((), ("--no-simplify",)))
    report = box.verify(spec, *OMP, "--json").json
    error = abs(simplified - written).max() / abs(written).max()
    assert report["fields"]["u"]["against_written"]["linf_error"] == pytest.approx(error) and error > 0
    assert report["doubt"] is None
