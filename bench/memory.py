"""Holds a D3Q19 flow to its targets for memory, one-copy speed and the cost of looking for NaNs."""

import argparse
import math
import sys
import tempfile
from pathlib import Path

from bench.results import record, row_of
from bench.stencilc import call

SPEC = """
use lbm
precision f32
const L = D3Q19
param steps = 1
grid 384, 384, 384 periodic Z
mask body = hypot(x - nx/4, y - ny/2) < ny/10
lattice f(L) = equilibrium(L, 1, [0.05, 0, 0.01 * sin(z)])
boundary f {
  body, bottom, top: bounce_back(L, f)
  left: equilibrium(L, 1, [0.05, 0, 0])
  right: pressure(L, f, 1)
}
kernel step where not body { f = bgk(L, stream(f), 1.5) }
run {
  repeat steps { step() }
  print "{total(dot(f, range(19)) * (1 + x + 3 * y + 7 * z)):.17g}"
}
"""
WORDS = 19


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to stencilc.")
    parser.add_argument("--steps", type=int, default=601)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        spec = Path(folder, "flow.stencil")
        spec.write_text(SPEC, encoding="utf-8")
        run = ("run", spec, "--set", f"steps={arguments.steps}", *options)
        one, two = (call(*run, "--copies", copies) for copies in "12")
        timed = call("bench", spec, "--copies", "1", "--seconds", "0.3", *options)
    copy = 4 * WORDS * math.prod(one["grid"])
    results = [
        ("memory, two copies", two["memory_bytes"] / copy, 0, 2 + 1 / WORDS),
        ("memory, one copy", one["memory_bytes"] / copy, 0, 1.2),
        ("one copy, × roof", timed["roof_ratio"], 0.75, math.inf),
        ("% of time finding NaNs", 100 * two["check_seconds"] / two["seconds"], 0, 1),
        ("difference of the results", abs(float(one["printed"][0]) - float(two["printed"][0])), 0, 0),
    ]
    print(f"{'x'.join(map(str, one['grid']))} cells on {one['backend']} ({one['device']})")
    for name, value, low, high in results:
        print(f"  {name:32} {value:6.3f}{'' if low <= value <= high else '  MISSED'}")
    record([row_of("memory", "D3Q19", one, {name: value for name, value, _, _ in results[:-1]})])
    return int(any(not low <= value <= high for _, value, low, high in results))


if __name__ == "__main__":
    sys.exit(main())
