"""`weno5` against Jiang and Shu's formulas, in any units."""

import numpy as np
import pytest

REF = ("--backend", "ref")


def faces(box, values, precision="f64"):
    """On each cell's upper and lower face."""
    box.write("e.npy", values)
    spec = f"""
        use fd
        precision {precision}
        grid {len(values)} periodic X
        field e = load("e.npy"), both(2) = [weno5(e, X, 1), weno5(e, X, -1)]
        run {{}}
    """
    return box.fields(spec, "both", *REF)[0].astype(float)


def jiang_shu(e, side):
    a, b, c, d, f = (np.roll(e, -side * k) for k in range(-2, 3))
    guess = np.array([2 * a - 7 * b + 11 * c, -b + 5 * c + 2 * d, 2 * c + 5 * d - f]) / 6
    bend = np.array([a - 2 * b + c, b - 2 * c + d, c - 2 * d + f])
    slope = np.array([a - 4 * b + 3 * c, b - d, 3 * c - 4 * d + f])
    share = np.array([[1], [6], [3]]) / (1e-30 + 13 / 12 * bend**2 + slope**2 / 4) ** 2
    return (share * guess).sum(0) / share.sum(0)


ROUGH = np.concatenate(
    [np.random.default_rng(0).random(20), np.zeros(8), np.ones(8), np.sin(np.arange(20) / 4)]
)


@pytest.mark.parametrize(
    ("precision", "scale", "offset"),
    [
        *(("f32", 10.0**n, 0) for n in (-30, -9, 0, 9, 36)),
        ("f64", 1e-290, 0),
        ("f64", 1e290, 0),
        ("f64", 1, 1e6),
    ],
)
def test_the_faces_are_those_of_the_published_scheme_in_any_units(box, precision, scale, offset):
    got = (faces(box, scale * ROUGH + offset, precision) - offset) / scale
    np.testing.assert_allclose(got, np.transpose([jiang_shu(ROUGH, 1), jiang_shu(ROUGH, -1)]), atol=2e-5)


def test_a_vector_is_taken_component_by_component(box):
    spec = """
        use fd
        grid 16 periodic X
        field e(2) = [random(1), 1e9 * (x > 8)]
        field gap(2) = weno5(e, X, -1) - [weno5(part, X, -1) for part in e]
        run { expect max(maximum(abs(gap))) == 0 }
    """
    box.run(spec, *REF)


def test_a_smooth_wave_has_order_five(box):
    def error(n):
        edges = np.linspace(0, 2 * np.pi, n + 1)
        return np.abs(faces(box, np.diff(np.sin(edges)) * n / (2 * np.pi))[:, 0] - np.cos(edges[1:])).max()

    assert np.log2(error(80) / error(160)) > 4.9


def test_it_takes_one_division(box):
    spec = "use fd; grid 64 periodic X; field e, face; kernel step { face = weno5(e, X, 1) }"
    box.stencilc("gen", box.spec(spec), "--backend", "cuda", "--fuse", 1, "--patch", "1x1", "-o", ".")
    kernel = (box / "test.cu").read_text().rpartition('extern "C" __global__')[2]
    assert kernel.count("sc_div_f64(") == kernel.count("sc_rescaling_f64(") > 0
