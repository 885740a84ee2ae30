"""Reductions, `random`, f16 storage and the math functions, against NumPy."""

import math

import numpy as np
import pytest
from harness import assert_same_bits

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("shape", [(20011,), (3, 67, 131)], ids=str)
def test_reductions(box, backend, shape):
    u = np.random.default_rng(4).normal(size=shape) * 10.0 ** np.random.default_rng(5).integers(-4, 4, shape)
    box.write("u.npy", u)
    spec = f"""
        grid {", ".join(map(str, reversed(shape)))}
        field u = load("u.npy")
        run {{
          record "sums.npy" a = total([u, u * u]), b = mean(u, where = u > 0), c = minimum(abs(u)),
                            d = maximum(u, where = ix < 100), e = total(u < 0)
        }}
    """
    box.run(spec, *backend.options)
    result = np.load(box / "sums.npy").ravel()
    sums = [math.fsum(u.flat), math.fsum((u * u).flat), math.fsum(u[u > 0]) / (u > 0).sum()]
    np.testing.assert_allclose(result[:3], sums, rtol=1e-13)
    assert list(result[3:]) == [np.abs(u).min(), u[..., :100].max(), (u < 0).sum()]

    box.run(spec, "--backend", "ref")
    assert_same_bits(result, np.load(box / "sums.npy").ravel())


def split_mix(state):
    z = state + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z ^ z >> np.uint64(31)


def test_random_is_split_mix(box, backend):
    spec = """
        grid 19, 5, 3 periodic X
        param seed = 7
        field a : f32 = random(0)
        field b = random(seed)[1, 0, 0]
        run {}
    """
    a, b = box.fields(spec, "a b", *backend.options)

    def expected(seed):
        cells = np.arange(a.size, dtype=np.uint64).reshape(a.shape)
        return (split_mix(split_mix(np.array([seed], np.uint64)) + cells) >> np.uint64(40)) / 2**24

    assert a[0, 0, 0] == 10946269 / 2**24
    assert_same_bits(a, expected(0).astype(np.float32))
    assert_same_bits(b, np.roll(expected(7), -1, axis=2))


def test_f16_rounds_to_nearest_even(box, backend):
    halves = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (halves + np.append(halves[1:], np.float32(65536))) / 2
    sizes = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9)], dtype=np.float32)
    values = np.concatenate([sizes, -sizes, [np.inf, np.nan, 1e30]], dtype=np.float32)
    box.write("values.npy", values)
    spec = f"""
        precision f32
        grid {values.size}
        field u = load("values.npy")
        field h : f16
        run {{ h = u; u = 2 * h }}
    """
    h, u = box.fields(spec, "h u", "--allow-non-finite", *backend.options)
    with np.errstate(over="ignore"):
        expected = values.astype(np.float16).astype(np.float32)
    assert_same_bits(h, expected)
    assert_same_bits(u, 2 * expected)


# NumPy's results are correctly rounded for the first set, and within a few roundings for the second.
EXACT = {
    "a + b": np.add,
    "a * b": np.multiply,
    "a / b": np.divide,
    "a % b": np.mod,
    "sqrt(a)": np.sqrt,
    "abs(a)": np.abs,
    "floor(a)": np.floor,
    "ceil(a)": np.ceil,
    "round(a)": np.rint,
    "sign(a)": lambda a: np.where(a == 0, a, np.sign(a)),
    "min(a, b)": lambda a, b: np.where(a == b, np.where(np.signbit(a), a, b), np.minimum(a, b)),
    "max(a, b)": lambda a, b: np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b)),
    "isfinite(a)": lambda a: np.isfinite(a).astype(a.dtype),
}
CLOSE = {
    **{
        f"{name}(a)": getattr(np, name)
        for name in ("exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "atan2(a, b)": np.arctan2,
    "pow(a, b)": np.power,
    "hypot(a, b)": np.hypot,
}


def arguments(dtype):
    """Every pair of corners, then numbers of moderate size, then any bits at all."""
    random, limits = np.random.default_rng(6), np.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.5, 1, 2, 2.5, 3, limits.max, np.inf, np.nan]
    corners = np.array(sizes + [-size for size in sizes], dtype)
    moderate = (random.normal(size=(2, 4000)) * 4.0 ** random.integers(-3, 5, (2, 4000))).astype(dtype)
    wild = np.frombuffer(random.bytes(4000 * limits.bits // 8), dtype).reshape(2, -1)
    return np.hstack([np.reshape(np.meshgrid(corners, corners), (2, -1)), moderate, wild])


@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_functions(box, backend, precision):
    dtype = np.dtype(f"float{precision[1:]}")
    a, b = arguments(dtype)
    box.write("a.npy", a)
    box.write("b.npy", b)
    functions = {**EXACT, **CLOSE}
    spec = f"""
        precision {precision}
        grid {a.size}
        field a = load("a.npy")
        field b = load("b.npy")
        field r({len(functions)})
        run {{ r = [{", ".join(functions)}] }}
    """
    (results,) = box.fields(spec, "r", "--allow-non-finite", *backend.options)
    assert_same_bits(results, *box.fields(spec, "r", "--allow-non-finite", "--backend", "ref"))

    for result, (formula, function) in zip(results.T, functions.items(), strict=True):
        operands = (a, b) if formula.endswith(("b", "b)")) else (a,)
        with np.errstate(all="ignore"):
            if formula in EXACT:
                assert_same_bits(result, function(*operands))
                continue
            expected = function(*(operand.astype(np.longdouble) for operand in operands)).astype(dtype)
            wrong = ~np.isclose(result, expected, 0, 0, True) & ~(
                np.abs(result - expected) <= 2 * np.spacing(np.abs(expected))
            )
        if formula in ("sin(a)", "cos(a)", "tan(a)"):
            wrong &= ~np.isfinite(a) | (np.abs(a) <= {"f32": 1e6, "f64": 1e14}[precision])
        assert not wrong.any(), f"{formula} at {a[wrong][0]!r}, {b[wrong][0]!r}"
