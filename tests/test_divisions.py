"""Quotients and roots are IEEE's on every device, whether they stand alone or are guessed together."""

import numpy as np
import nvrtc
import pytest
from harness import assert_same_bits

SPEC = """
    precision {precision}
    grid {cells}
    field a = load("a.npy"), b = load("b.npy"), two = 2
    field alone, quotient(2), root(2)
    run {{
      alone = a / b
      print "A print keeps the kernels apart."
      quotient = [a / b, sqrt(two)]
      print "The second of each pair is harmless, so the first decides whether the guesses stand."
      root = [sqrt(a), 3 / two]
    }}
"""


def nearest_to_ties(random, digits, count):
    """Whole numbers whose quotient is as near to halfway between two floats as any can be."""
    modulus, pairs = 2 ** (digits + 1), [(2**digits - 2, 2**digits - 1), (1, 2**digits - 1)]
    for divisor in map(int, random.integers(2 ** (digits - 1), 2**digits, count) | 1):
        for remainder in (1, -1):
            tie = remainder * pow(divisor, -1, modulus) % modulus
            pairs.append(((tie * divisor - remainder) // modulus, divisor))
    return np.array(pairs, float).T


def operands(dtype):
    """Hard pairs of moderate size, then of every size, and then zeros and any bits at all."""
    random, limits = np.random.default_rng(17), np.finfo(dtype)
    hard = nearest_to_ties(random, limits.nmant + 1, 20000)
    exponents = random.integers(limits.minexp - 2 * limits.nmant, limits.maxexp - limits.nmant, hard.shape)
    wild = np.frombuffer(random.bytes(80000 * limits.bits // 8), dtype).reshape(2, -1)
    sizes = np.array([0, limits.smallest_subnormal, limits.tiny, 1, limits.max, np.inf, np.nan], dtype)
    corners = np.reshape(np.meshgrid([*sizes, *-sizes], [*sizes, *-sizes]), (2, -1))
    zeros = np.array([np.copysign(dtype.type(0), wild[0]), wild[1]])
    return np.hstack([hard.astype(dtype), np.ldexp(hard, exponents).astype(dtype), corners, zeros, wild])


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["f32", "f64"])
def test_they_are_correctly_rounded(box, backend, precision):
    with np.errstate(all="ignore"):
        a, b = operands(np.dtype(f"float{precision[1:]}"))
        expected = [a / b, a / b, np.sqrt(a)]
    box.write("a.npy", a)
    box.write("b.npy", b)
    spec = SPEC.format(precision=precision, cells=a.size)
    alone, quotient, root = box.fields(spec, "alone quotient root", "--allow-non-finite", *backend.options)
    for actual, wanted in zip([alone, quotient[:, 0], root[:, 0]], expected, strict=True):
        assert_same_bits(np.ascontiguousarray(actual), wanted)


def test_only_those_that_wait_for_no_other_share_a_branch(box):
    spec = "precision f32\ngrid 8\nfield a, b, c\nkernel step { c = sqrt(a / b + b / c + sqrt(a)) }"
    box.stencilc("gen", box.spec(spec), "--backend", "cuda", "--patch", "1x1", "--fuse", 1, "-o", "out")
    source = (box / "out/test.cu").read_text()
    kernel = source.split("__global__")[1]
    assert (kernel.count("sc_guess_"), kernel.count("if (!(sc_is_sure"), kernel.count("sc_sqrt_f32")) == (
        3,
        1,
        2,
    )
    assert "rcp.approx" in nvrtc.compile_to_ptx(source)
