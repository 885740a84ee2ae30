"""Times a mesh of a million triangles into 512³ cells, as the whole command, and fails beyond 5 s."""

import argparse
import math
import sys
import tempfile
from pathlib import Path

from bench.results import record, row_of
from bench.stencilc import Report, call
from tests.meshes import ascii_stl, binary_stl, torus

LIMIT_S = 5
MAJOR, MINOR = 0.3, 0.17
SPEC = """
precision f32
grid 512, 512, 512 extent 1, 1, 1
{kind} shape = load("ring.stl", center = [0.5, 0.5, 0.5], rotate = [25, 35, 0]{more})
run {{ print "{{mean({inside})}}" }}
"""
MASK = SPEC.format(kind="mask", more="", inside="shape")
DISTANCE = SPEC.format(kind="field", more=", distance = true", inside="shape < 0")


def measure(options: list[str], spec: str, stl: bytes) -> Report:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ring.stl").write_bytes(stl)
        Path(folder, "ring.stencil").write_text(spec, encoding="utf-8")
        report = call("run", f"{folder}/ring.stencil", *options)
    volume = float(report["printed"][0])
    if report["warnings"] or not math.isclose(volume, 2 * math.pi**2 * MAJOR * MINOR**2, rel_tol=1e-3):
        sys.exit(f"the ring came out wrong: its volume is {volume}")
    return report


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `stencilc run`.")
    options = parser.parse_known_args()[1]
    ring = torus(MAJOR, MINOR, 1000, 500)
    masks = {"mask from binary STL": binary_stl(ring), "mask from ASCII STL": ascii_stl(ring)}
    reports = {name: measure(options, MASK, stl) for name, stl in masks.items()}
    reports["signed distance"] = measure(options, DISTANCE, binary_stl(ring))
    figures = {name: report["wall_seconds"] - report["compile_seconds"] for name, report in reports.items()}
    for name, seconds in figures.items():
        print(f"{name}: {seconds:.2f} s")
    record([row_of("geometry", "ring", reports["signed distance"], figures)])
    return int(any(figures[name] > LIMIT_S for name in masks))


if __name__ == "__main__":
    sys.exit(main())
