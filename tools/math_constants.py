"""Derives core/math/constants_f32.h and constants_f64.h. Run it from the repository's root; it needs mpmath.

Each polynomial interpolates at Chebyshev nodes, which is close to minimax, and has the fewest terms that keep
its share of the function's relative error under a tenth of a rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mpmath import atan, atanh, chebyfit, cos, exp, ln2, mp, mpf, pi, sin, sinh, sqrt, tanh

mp.prec = 300


@dataclass
class Polynomial:
    name: str
    meaning: str
    exact: Callable[[mpf], mpf]
    low: float
    high: float
    weight: float  # the most that a unit of its error adds to the function's relative error


def odd_tail(name: str, function: Callable[[mpf], mpf], limit: float, formula: str = "") -> Polynomial:
    return Polynomial(
        name,
        f"{formula or name}(s) = s + s^3 P(s^2), for |s| <= {limit}",
        lambda z: (function(sqrt(z)) / sqrt(z) - 1) / z,
        1e-20,
        limit**2,
        limit**2,
    )


POLYNOMIALS = [
    Polynomial(
        "exp",
        "exp(z) = 1 + z + z^2 P(z), for |z| <= 0.35",
        lambda z: (exp(z) - 1 - z) / z**2,
        -0.35,
        0.3501,
        0.17,
    ),
    odd_tail("log", atanh, 0.172, "atanh"),
    Polynomial(
        "pow",
        "atanh(s) = s + s^3 / 3 + s^5 P(s^2), for |s| <= 0.172, with ten bits to spare",
        lambda z: (atanh(sqrt(z)) / sqrt(z) - 1 - z / 3) / z**2,
        1e-20,
        0.172**2,
        0.172**4 * 1024,
    ),
    odd_tail("sin", sin, 0.83),
    Polynomial(
        "cos",
        "cos(s) = 1 - s^2 / 2 + s^4 P(s^2), for |s| <= 0.83",
        lambda z: (cos(sqrt(z)) - 1 + z / 2) / z**2,
        1e-20,
        0.83**2,
        0.7,
    ),
    odd_tail("sinh", sinh, 1),
    odd_tail("tanh", tanh, 0.625),
    odd_tail("atan", atan, 0.5),
]


class Format:
    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.type = np.float32 if bits == 32 else np.float64
        self.fraction = 23 if bits == 32 else 52
        self.bias = 2 ** (bits - self.fraction - 2) - 1

    def literal(self, value: mpf) -> str:
        return str(self.type(float(value))) + ("f" if self.bits == 32 else "")

    def integer(self, value: int) -> str:
        return f"{value:#x}" + ("u" if self.bits == 32 else "ul")

    def parts(self, name: str, value: mpf, suffixes: str = "HI LO") -> dict[str, str]:
        """A constant as a sum of ever smaller numbers."""
        parts = {}
        for suffix in suffixes.split():
            parts[f"{name}_{suffix}"] = self.literal(value)
            value -= mpf(float(self.type(float(value))))
        return parts

    def constants(self) -> dict[str, str]:
        single = self.bits == 32
        root_half = int(self.type(0.5**0.5).view(f"u{self.bits // 8}"))
        return {
            "FRACTION_BITS": str(self.fraction),
            "BIAS": str(self.bias),
            "INFINITY_BITS": self.integer((2 * self.bias + 1) << self.fraction),
            "ROOT_HALF_BITS": self.integer(root_half),
            "UNIT_SPACING": self.literal(2**self.fraction),
            "LEAST_NORMAL": self.literal(mpf(2) ** (1 - self.bias)),
            "EXP_LIMIT": self.literal(110 if single else 750),
            "TRIG_LIMIT": self.literal(1e6 if single else 1e14),
            "HYPOT_LIMIT": self.literal(2 ** (50 if single else 400)),
            "HYPOT_SCALE": self.literal(2 ** (90 if single else 700)),
            "LOG2_E": self.literal(1 / ln2),
            "TWO_OVER_PI": self.literal(2 / pi),
            **self.parts("LN2", +ln2),
            **self.parts("THIRD", mpf(1) / 3),
            **self.parts("HALF_PI", pi / 2, "HI MID LO"),
        }

    def polynomial(self, polynomial: Polynomial) -> str:
        for terms in range(2, 30):
            span = [polynomial.low, polynomial.high]
            coefficients, error = chebyfit(polynomial.exact, span, terms, error=True)
            if error * polynomial.weight < 0.1 / 2 ** (self.fraction + 1):
                break
        first, second, *rest, last = (f"sc_splat_fN({self.literal(c)})" for c in coefficients)
        return (
            f"\n// {polynomial.meaning}.\nSC_FUNCTION sc_fN sc_{polynomial.name}_series_fN(sc_fN z) {{\n"
            f"    sc_fN p = sc_fma_fN({first}, z, {second});\n"
            + "".join(f"    p = sc_fma_fN(p, z, {c});\n" for c in rest)
            + f"    return sc_fma_fN(p, z, {last});\n}}\n"
        )

    def header(self) -> str:
        text = f"// The constants and polynomials of f{self.bits}, written by tools/math_constants.py.\n\n"
        for name, value in self.constants().items():
            text += f"#define SC_{name}_fN {f'({value})' if value.startswith('-') else value}\n"
        return text + "".join(map(self.polynomial, POLYNOMIALS))


if __name__ == "__main__":
    for width in (32, 64):
        Path(f"core/math/constants_f{width}.h").write_text(Format(width).header())
