"""The language, against closed forms and NumPy. It runs on the reference back end."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

REF = ("--backend", "ref")


def printed(box, spec, *options):
    return box.run(spec, *REF, *options).stdout.splitlines()


def fields(box, spec, names, *options):
    return box.fields(spec, names, *REF, *options)


def noise(box, name, *shape):
    values = np.random.default_rng(len(name) + sum(shape)).random(shape)
    box.write(f"{name}.npy", values)
    return values


EXPRESSIONS = {
    "(1/2)*4 + (2/3)*3": "4",
    "0.1 + 0.2 == 0.3": "1",
    "[-2^2, 2^3^2, 2**-1, (-2)^3]": "[-4, 512, 0.5, -8]",
    "[7 % 3, -7 % 3, 7 % -3, 5.5 % 2]": "[1, 2, -2, 1.5]",
    "[0 < 1 <= 1, 3 > 2 > 2, 1 < 2 == 2, not 1 > 2 && true || false]": "[1, 0, 1, 1]",
    "true + true * 3": "4",
    "[1..3, range(2), 3..2, 1 + 1..2 * 2]": "[[1, 2, 3], [0, 1], [], [2, 3, 4]]",
    "[q^2 for q in 1..6 if q % 2 == 0]": "[4, 16, 36]",
    "[10, 20] + [[1, 2], [3, 4]]": "[[11, 12], [23, 24]]",
    "[true, false] ? [1, 2] : 9": "[1, 9]",
    "false ? undeclared : [[1, 2], [3, 4]](1, 0)": "3",
    "{a: 1, b: {c: 2}}.b.c": "2",
    "(fn(a, b = 2 * a) => a + b)(3) + (fn(a, b) => a - b)(b = 1, a = 5)": "13",
    "[sum([]), prod([]), all([]), any([]), sum(5), len([[1, 2]])]": "[0, 1, 1, 0, 5, 1]",
    "[min([3, 1, 2]), max(1, 5, 3), max([1, 7], [4, 2]), clamp(5, 0, 2)]": "[1, 5, [4, 7], 2]",
    "round([0.5, 1.5, 2.5, -0.5]) + floor(-0.5) + ceil(0.5)": "[0, 2, 2, 0]",
    "isfinite([1, 1/0, min(0/0, 1), max(1, 0/0), 0 * (1/0)])": "[1, 0, 0, 0, 1]",
    "[dot([[1, 2], [3, 4]], [1, 10]), dot([1, 10], [[1, 2], [3, 4]])]": "[[21, 43], [31, 42]]",
    "[transpose([[1, 2]]), inverse([[0, 2], [4, 6]]) * 8]": "[[[1], [2]], [[-6, 2], [4, 0]]]",
    "weights(2, -2..2) * 12": "[-1, 16, -30, 16, -1]",
    "weights(0, [0, 1], at = 1/4) == [3/4, 1/4]": "[1, 1]",
    "[5, 6, 7](0.1 * sqrt(2)^2 * 10)": "7",
    "[hypot(3, 4), atan2(1, 1) * 4 / pi, pow(2, 5), sign(-3)]": "[5, 1, 32, -1]",
    "7:03": "007",
    "2/3:8.3f": "   0.667",
    "1 < 2 ? 1234.5 : 0:.1e": "1.2e+03",
    '"a{"b"}{{c}}"': "ab{c}",
}


def test_expressions(box):
    body = "".join(f'  print "{{ {text}}}"\n' for text in EXPRESSIONS)
    assert dict(zip(EXPRESSIONS, printed(box, f"run {{\n{body}}}"), strict=True)) == EXPRESSIONS


CONTINUED = """const ω = 1 +
  2, r = {a: 1,
     b: 2
  }
const ρ = ω
  * 2   # six

  − r.b
const c = ρ > 3
  ? 10
  : 20
run {
\tif c > 10 { print "no" }
\telse { print "{ρ}"; print "{c}" }
}"""


@pytest.mark.parametrize(
    "encoded",
    [
        CONTINUED.encode(),
        CONTINUED.replace("\n", "\r\n").encode("utf-8-sig"),
        CONTINUED.encode("utf-16"),
        CONTINUED.replace(" = ", "\u00a0=\u202f").encode(),
    ],
    ids=["plain", "crlf and mark", "utf-16", "no-break spaces"],
)
def test_text_as_people_save_it(box, encoded):
    assert printed(box, encoded) == ["4", "10"]


def test_scopes_and_libraries(box):
    box.write("parts/mine.stencil", "use fd\nconst k = 2\nfn bend(e) = k * laplace(e)")
    spec = """
        use "parts/mine.stencil"
        fn factorial(n) = n == 0 ? 1 : n * factorial(n - 1)
        const k = 100, sum = 5, z = 3, left = 1, extent = 8
        grid extent, 4 extent 4, 4
        fn diff(e) = 0
        run { var x = mean(bend(x^2)); print "{x} {factorial(sum)} {k + z + left}" }
    """
    assert printed(box, spec) == ["4 120 104"]


def test_overrides_reach_later_initialisers(box):
    spec = """
        const n = 2, storage = real
        param a = n * 2, b = a + 1
        grid 2 * a extent b
        param h = dx
        run { b = 100; print "{a} {nx} {h} {dx} {storage}" }
    """
    assert printed(box, spec) == ["4 8 0.625 0.625 f64"]
    assert printed(box, spec, "--set", "n=3", "--set", "b=a*4", "--precision", "f32") == ["6 12 2 2 f32"]
    assert printed(box, spec, "--grid", "10", "--set", "storage=f16") == ["4 10 0.5 0.5 f16"]


def test_control_flow_and_passing(box):
    spec = """
        param t = 0
        proc bump(v, by) { v += by; v += by }
        proc countdown(n) { if n > 0 { print "c{n}"; countdown(n - 1) } }
        run {
          var a = 1, pair = [1, 2], done = false
          bump(a, a)
          bump(t, t + 1)
          bump(pair(1), 1 * pair(1))
          print "{a} {t} {pair}"
          a, t = t, a
          for i in a..t { if i == 4 { break } else if i > 2 { print "i{i}" } }
          for i in 3..2 { print "never" }
          for q in [5, 6, 7] { if q + a > 8 { break }; print "q{q}" }
          while not done { a *= 2; done = a > 20 }
          a = 0 where t < 0
          countdown(2)
          print "{a} {t > 100 and [1, 2](t) > 0}"
          print "{[[1, 2], [3, 4]](t - 3)} {interpolate([0, 10, 30], t / 3.2)}"
        }
    """
    assert printed(box, spec) == ["4 2 [1, 6]", "i3", "q5", "q6", "c2", "c1", "32 0", "[3, 4] 15"]


def test_coordinates_shift_and_wrap(box):
    a, b, c, m = fields(
        box,
        """
        grid 4, 3 extent 2, 6 origin -1, 10 periodic X
        field a = (x * y)[1, 1]
        field b = (ix + 10 * iy)[[-1, -2]]
        field c = random(0)[1, 0]
        mask low = iy == 0 or ix == 0
        mask m = low[1, -1]
        """,
        "a b c m",
    )
    iy, ix = np.mgrid[:3, :4]
    assert_allclose(a, (-1 + ((ix + 1) % 4 + 0.5) / 2) * (10 + (iy + 1.5) * 2))
    assert_array_equal(b, (ix - 1) % 4 + 10 * (iy - 2))
    assert c[0, 3] == 10946269 / 2**24
    assert_array_equal(m, (iy > 0) & ((iy == 1) | (ix == 3)))


def test_a_kernel_reads_old_values(box):
    u, v, w = fields(
        box,
        """
        grid 4 periodic X
        field u = ix + 1, v(2) = [10, 20], w
        kernel step where ix > 0 {
          let old = u
          u = u[-1]
          v(0) += old
          v(1) = v(1) + old[1]
          w = 5 where ix == 2
        }
        run { step() }
        """,
        "u v w",
    )
    assert (u.tolist(), w.tolist()) == ([1, 1, 2, 3], [0, 0, 5, 0])
    assert v.tolist() == [[10, 20], [12, 23], [13, 24], [14, 21]]


def test_precision_follows_the_fields_touched(box):
    box.run(
        """
        grid 2
        field single : f32 = 9, double = 9
        run {
          write "a.npy" a = 0.1 * single
          write "b.npy" b = 0.1 * single + (double - 9)
          write "c.npy" c = x / 3
        }
        """,
        *REF,
    )
    a, b, c = (np.load(box / f"{name}.npy")[0] for name in "abc")
    assert (a.dtype, b.dtype, c.dtype) == (np.float32, np.float64, np.float64)
    assert a == np.float32(0.1) * np.float32(9) and b == pytest.approx(0.9, abs=1e-15)


def test_ghosts_at_every_depth_and_corner(box):
    u, k = noise(box, "u", 4, 5), noise(box, "k", 4, 5)
    (seen,) = fields(
        box,
        """
        grid 5, 4
        field u = load("u.npy"), k = load("k.npy")
        let fading = u / depth
        boundary u {
          left: dirichlet(u, x + y)
          right: neumann(u, 3)
          bottom: fading + outward(Y)
          faces: k * mirror(u)
        }
        field seen(5, 5) = [[u[i, j] for i in -2..2] for j in -2..2]
        """,
        "seen",
    )

    def ghost(i, j):
        if j < 0:
            return ghost(i, 0) / -j - 1
        if j > 3:
            return k[3, np.clip(i, 0, 4)] * ghost(i, 7 - j)
        if i < 0:
            return 2 * (j + 0.5) - u[j, -1 - i]
        return u[j, i] if i < 5 else u[j, 9 - i] + 3 * (2 * (i - 4) - 1)

    for j, i, dj, di in itertools.product(range(4), range(5), range(5), range(5)):
        assert seen[j, i, dj, di] == pytest.approx(ghost(i + di - 2, j + dj - 2), abs=1e-13)


def test_on_face_keeps_shifts_across_the_face(box):
    spec = """
        use fd
        grid 8 extent 2 origin 1
        let exact = x^2
        field u = exact
        boundary u { left: neumann(u, -diff(exact, X)); right: dirichlet(u, exact, 4) }
        field bend = laplace(u)
    """
    assert_allclose(fields(box, spec, "bend")[0], 2, atol=1e-11)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("v = u[1] - u[-1] where inside(1)", [0, 4, 8, 12, 16, 0]),
        ("v = ix == 0 ? 7 : u[-1]", [7, 0, 1, 4, 9, 16]),
        ("v = u[2] where not (ix + 3 > nx)", [4, 9, 16, 25, 0, 0]),
        ("v = u[1] where ix < nx / 2", [1, 4, 9, 0, 0, 0]),
        ("v = u[-2] + u[2] where ix == 2 or ix == 3", [0, 0, 16, 26, 0, 0]),
        ("v = 1 where ix != nx - 1 and u[1] > 5", [0, 0, 1, 1, 1, 0]),
        ("v = (ix < 0 ? 9 : u)[-1]", [9, 0, 1, 4, 9, 16]),
        ("v = diff_closed(u, X)", [0, 2, 4, 6, 8, 10]),
    ],
)
def test_conditions_on_indices_need_no_rule(box, statement, expected):
    (v,) = fields(box, f"use fd\ngrid 6\nfield u = ix^2, v\nrun {{ {statement} }}", "v")
    assert_allclose(v, expected, atol=1e-13)


@pytest.mark.parametrize("order", list(itertools.permutations(["body", "left", "top"]))[::2], ids="-".join)
def test_the_first_listed_rule_wins_for_a_lattice(box, order):
    f = noise(box, "f", 3, 4, 9)
    marks = {"body": 10, "left": 20, "top": 30}
    (g,) = fields(
        box,
        f"""
        use lbm
        grid 4, 3
        mask body = ix == 0 and iy == 1 or ix == 2 and iy == 2
        lattice f(D2Q9) = load("f.npy")
        boundary f {{ {"; ".join(f"{wall}: {marks[wall]} + ix" for wall in order)}; faces: f[1, -1] }}
        field g(9) = stream(f)
        """,
        "g",
    )
    velocities = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1), (1, 1), (-1, 1), (-1, -1), (1, -1)]
    for j, i, (q, (cx, cy)) in itertools.product(range(3), range(4), enumerate(velocities)):
        si, sj = i - cx, j - cy
        hits = {"body": (si, sj) in ((0, 1), (2, 2)), "left": si < 0, "top": sj > 2}
        expected = [marks[wall] + i for wall in order if hits[wall]]
        expected.append(f[max(j - 1, 0), min(i + 1, 3), q] if si > 3 or sj < 0 else f[sj % 3, si % 4, q])
        assert g[j, i, q] == pytest.approx(expected[0], abs=1e-14)


def test_a_collision_may_take_moments_as_arguments(box):
    spec = """
        use lbm
        grid 4, 4 periodic X, Y
        param third = 1/3
        collision mine(L, f, rho, u) conserves mass, momentum = 3 * third * equilibrium(L, rho, u)
        lattice f(D2Q9) = D2Q9.w
        kernel step { f = mine(D2Q9, stream(f), sum(stream(f)), velocity(D2Q9, stream(f))) }
    """
    assert box.stencilc("check", box.spec(spec)).stderr == ""


def test_reductions_and_samples(box):
    u = noise(box, "u", 4, 6)
    box.run(
        """
        grid 6, 4 periodic X
        field u = load("u.npy")
        let spread2 = mean((u - mean(u))^2)
        field holed = ix == 3 ? 0/0 : u
        run {
          var before = spread2
          u *= 2
          record "r.npy" before, spread2, part = mean(u, where = u > 1),
            ends = [minimum(u), maximum([u, -u])(1)],
            seam = sample(u, [0.25, 0]), beside = sample(holed, [2.5, 1])
        }
        """,
        "--allow-non-finite",
        *REF,
    )
    v = 2 * u
    seam, beside = 0.75 * v[0, 0] + 0.25 * v[0, 5], u[:2, 2].mean()
    expected = [u.var(), v.var(), v[v > 1].mean(), v.min(), -v.min(), seam, beside]
    assert_allclose(np.load(box / "r.npy")[0], expected, rtol=1e-13)


def test_along_and_over(box):
    u = noise(box, "u", 3, 4, 5)
    profile, plane, rest = fields(
        box,
        """
        grid 5, 4, 3
        field u = load("u.npy")
        field profile along Y = mean(u, over = [X, Z])
        field plane along X, Z : f64 = maximum(u, over = Y, where = iy > 0)[1, 0, 0]
        field rest = u - profile * plane
        run { write "line.npy" s = profile + y; write "slice.npy" u, rest with slice = [Y, 2] }
        """,
        "profile plane rest",
    )
    assert_allclose(profile, u.mean((0, 2)))
    assert_array_equal(plane, u[:, 1:].max(1)[:, [1, 2, 3, 4, 4]])
    assert_allclose(rest, u - profile[:, None] * plane[:, None, :])
    assert_allclose(np.load(box / "line.npy"), profile + np.arange(4) + 0.5)
    assert_array_equal(np.load(box / "slice.npy"), np.stack([u[:, 2], rest[:, 2]], -1))


def test_tables_and_inputs(box):
    box.write("data/table.csv", "1,2\n3,4\n5,6\n")
    box.write("data/flags.npy", np.array([True, False, True]))
    box.write("given.npy", np.array([7.0, 8.0, 9.0]))
    spec = box.write(
        "data/spec.stencil",
        """
        const table = load("table.csv")
        param row = 2
        grid 3
        mask flags = not load("flags.npy")
        field u = 1
        field v = flags ? table(row, 1) : u
        """,
    )
    assert fields(box, spec, "v", "--in", "u=given.npy")[0].tolist() == [7, 6, 9]


def test_derivative_is_the_true_diagonal(box):
    u = noise(box, "u", 2, 4)
    linear, wrapped, curved = fields(
        box,
        """
        use fd
        grid 4, 2 periodic Y
        field u = load("u.npy")
        boundary u { left: dirichlet(u, 5); right: neumann(u, 1) }
        field linear = derivative(laplace(u), u), wrapped = derivative(u[0, 2] + 5 * u[0, 1], u)
        field curved = derivative(sin(u)^3 / u + exp(u) * sqrt(u) + max(u, 0.5), u)
        """,
        "linear wrapped curved",
    )
    assert linear.tolist() == [[-5, -4, -4, -3]] * 2 and (wrapped == 1).all()
    s = np.sin(u)
    slope = 3 * s**2 * np.cos(u) / u - s**3 / u**2 + np.exp(u) * (u**0.5 + 0.5 / u**0.5) + (u > 0.5)
    assert_allclose(curved, slope, rtol=1e-12)


def test_scratch_fields_inherit_rules(box):
    spec = """
        grid 2
        field u = 1, c = 10
        boundary u { faces: dirichlet(u, c) }
        run {
          repeat 2 {
            field same like u
            field plain : f32 like homogeneous(u) = 3
            same += 2
            print "{total(same[1], where = ix == 1)} {total(plain[1], where = ix == 1)}"
          }
        }
    """
    assert printed(box, spec) == ["18 -3"] * 2


def test_levels(box):
    u = noise(box, "u", 4, 8)
    box.run(
        """
        grid 8, 4 extent 2, 1 periodic Y
        field u = load("u.npy")
        boundary u { faces: dirichlet(u, 0) }
        run {
          field e like coarse(u) = restrict(u * u)
          field half like coarse(u, X) = u + dx
          field far like coarse(e) = u[1, 0]
          write "e.npy" e
          write "half.npy" half
          write "far.npy" far
          write "back.npy" back = prolong(e * u)
          record "r.npy" h = [halvings(u, X), halvings(e, Y)], n = mean(e + nx), s = sample(e, [0.25, 0.25])
        }
        """,
        *REF,
    )

    def average(a, y, x):
        return a.reshape(a.shape[0] // y, y, a.shape[1] // x, x).mean((1, 3))

    def refine(padded):
        pairs = np.stack([padded[:-2] + 3 * padded[1:-1], 3 * padded[1:-1] + padded[2:]], 1) / 4
        return pairs.reshape(-1, padded.shape[1])

    e = average(u * u, 2, 2)
    assert_allclose(np.load(box / "e.npy"), e)
    assert_allclose(np.load(box / "half.npy"), average(u, 1, 2) + 0.5)
    assert_allclose(np.load(box / "far.npy"), average(u, 4, 4)[:, [1, 1]] * [1, -1])
    product = np.pad(np.pad(e * average(u, 2, 2), ((1, 1), (0, 0)), "wrap"), ((0, 0), (1, 1)), "edge")
    assert_allclose(np.load(box / "back.npy"), refine(refine(product).T).T)
    assert_allclose(np.load(box / "r.npy")[0], [2, 0, e.mean() + 4, e[0, 0]])


def test_multigrid_preconditions_conjugate_gradients(box):
    spec = """
        use fd
        use solvers
        grid 16, 16 extent 1, 1
        field u, k = 1 + x * y
        boundary u { faces: dirichlet(u, x) }
        boundary k { faces: mirror(k) }
        fn A(v) = diffuse(k, v)
        proc cycle(z, r) { multigrid(A, z, r) }
        run {
          var count = 0
          cg(A, u, 1, relative = 1e-10, precondition = cycle, storage = f32, iterations = count)
          print "{count < 15} {maximum(abs(A(u) - 1)) < 1e-6}"
        }
    """
    assert printed(box, spec) == ["1 1"]


def test_a_very_long_sum(box):
    terms = " + ".join(f"sin({k} * x)" for k in range(1, 5001))
    (u,) = fields(box, f"grid 3\nfield u = {terms}", "u")
    assert_allclose(u, np.sin(np.outer([0.5, 1.5, 2.5], np.arange(1, 5001))).sum(1), atol=1e-10)


def test_a_condition_launches_only_the_reductions_it_needs(box):
    spec = """
        grid 4
        field u = ix
        run {
          var k = 0
          while k < 9 and not (total(u) > 20 or k > 7) { u += 1; k += 1 }
          if k > 0 or maximum(u * [1, 2](k)) > 0 { print "{k}" }
          expect k > 0, "{maximum(u * [1, 2](k))}"
        }
    """
    assert printed(box, spec) == ["4"]


def test_without_a_step_the_innermost_loop_counts(box):
    spec = "grid 4\nfield u\nrun { repeat 3 { repeat 5 { u += 1; if mean(u) > 9 { u = 0 } } } }"
    assert "15 steps" in box.run(spec, *REF).stderr
