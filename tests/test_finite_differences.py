"""Stencils and the fd library against NumPy and closed forms."""

import numpy as np
import pytest
from harness import assert_same_bits

pytestmark = pytest.mark.gpu


def test_heat_with_mixed_walls(box, variant):
    start = np.random.default_rng(1).random((23, 37))
    box.write("start.npy", start)
    spec = """
        use fd
        grid 37, 23 extent 3.7, 4.6
        field T = load("start.npy")
        boundary T { left: dirichlet(T, y); right: neumann(T, 2); bottom: dirichlet(T, 1); faces: mirror(T) }
        run { repeat 25 { T = T + 0.002 * laplace(T) } }
    """
    (result,) = box.fields(spec, "T", *variant.options)

    T, dx, dy = start, 0.1, 0.2
    for _ in range(25):
        g = np.pad(T, 1, mode="edge")
        g[1:-1, 0] = 2 * (np.arange(23) + 0.5) * dy - T[:, 0]
        g[1:-1, -1] += 2 * dx
        g[0, 1:-1] = 2 - T[0]
        T = T + 0.002 * (np.diff(g[1:-1], 2, axis=1) / dx**2 + np.diff(g[:, 1:-1], 2, axis=0) / dy**2)
    np.testing.assert_allclose(result, T, rtol=0, atol=1e-13)


def test_wave_follows_its_dispersion_relation(box, variant):
    spec = """
        use fd
        grid 19, 13, 11 periodic X, Y, Z
        param c2 = 0.1
        let mode = cos(2 * pi * (2 * x / nx + y / ny - 3 * z / nz))
        field u = mode
        field old
        run {
          old = u + c2 / 2 * laplace(u, 8)
          repeat 40 { u, old = 2*u - old + c2 * laplace(u, 8), u }
        }
    """
    (u,) = box.fields(spec, "u", *variant.options)

    k = 2 * np.pi * np.array([2 / 19, 1 / 13, -3 / 11])
    weights = {1: 8 / 5, 2: -1 / 5, 3: 8 / 315, 4: -1 / 560}
    symbol = sum(2 * weight * (np.cos(reach * k) - 1).sum() for reach, weight in weights.items())
    z, y, x = np.indices(u.shape) + 0.5
    expected = np.cos(k[0] * x + k[1] * y + k[2] * z) * np.cos(40 * np.arccos(1 + 0.1 * symbol / 2))
    np.testing.assert_allclose(u, expected, rtol=0, atol=1e-12)


def test_where_leaves_the_other_cells_alone(box, variant):
    start = np.random.default_rng(2).integers(0, 9, (7, 11, 41)).astype(float)
    box.write("start.npy", start)
    spec = """
        grid 41, 11, 7
        field a = load("start.npy")
        mask frozen = (ix + 2 * iy + iz) % 5 == 0
        run {
          repeat 3 {
            a = a[-1, 0, 0] - a[0, 1, 0] + (frozen[0, 0, 1] ? 1 : a[0, 0, -1]) where inside(1) and not frozen
            a += 100 where ix == 33 and iy == 4 and iz == 2
          }
        }
    """
    (result,) = box.fields(spec, "a", *variant.options)

    iz, iy, ix = np.indices(start.shape)
    frozen = (ix + 2 * iy + iz) % 5 == 0
    updated = np.pad(np.ones((5, 9, 39), bool), 1) & ~frozen
    a = start
    for _ in range(3):
        new = np.roll(a, 1, 2) - np.roll(a, -1, 1) + np.where(np.roll(frozen, -1, 0), 1, np.roll(a, 1, 0))
        a = np.where(updated, new, a)
        a[2, 4, 33] += 100
    assert_same_bits(result, a)


def test_operators_are_exact_on_polynomials(box, backend):
    spec = """
        use fd
        grid 12, 9 extent 3, 1 origin -1, 2
        fn p(s) = s^4 - 2 * s
        let v = [x * y^2, x^2 - y]
        field u = p(x) * y
        field errors(6) = [
          diff_closed(u, X, 1, 4) - (4 * x^3 - 2) * y,
          diff_up(p(x), X, 4) - (4 * (x + dx/2)^3 - 2),
          laplace(p(x) + p(y), 4) - 12 * (x^2 + y^2),
          upwind(p(x), X, y - 2.5, 4) - (4 * x^3 - 2),
          div(v) - (y^2 - 1),
          curl(v) - (2 * x - 2 * x * y)]
        run {}
    """
    (errors,) = box.fields(spec, "errors", *backend.options)
    assert errors.shape == (9, 12, 6)
    assert np.abs(errors).max() < 1e-10
