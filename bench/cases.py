"""What is measured. To add a case, add a line to STEPS or to RUNS."""

from dataclasses import dataclass, field
from typing import Literal

Grid = tuple[int, ...]


@dataclass(frozen=True)
class Problem:
    """The mathematics of a spec in this folder, which is all that a peer is told."""

    kind: Literal["heat", "wave", "flow"]
    dims: int
    order: int = 2
    lattice: str = ""
    collision: str = "bgk"
    precision: str = "f32"
    storage: str = "real"

    RATE = 0.1  # of heat; these two are in the specs too, and each peer's result is checked against theirs
    OMEGA = 1.7

    @property
    def spec(self) -> str:
        return f"bench/{'lbm' if self.kind == 'flow' else self.kind}{self.dims}d.stencil"

    @property
    def options(self) -> list[str]:
        flow = [f"L={self.lattice}", f"collide={self.collision}", f"storage={self.storage}"]
        settings = flow if self.kind == "flow" else [f"order={self.order}"]
        return ["--precision", self.precision, *(f"--set={setting}" for setting in settings)]

    @property
    def fields(self) -> list[str]:
        """The first is the result."""
        return {"heat": ["T"], "wave": ["u", "old", "courant2"], "flow": ["f"]}[self.kind]

    @property
    def radius(self) -> int:
        return self.order // 2

    @property
    def dtype(self) -> str:
        return "float64" if self.precision == "f64" else "float32"


@dataclass(frozen=True)
class Step:
    """A time step whose rate is measured, by `stencilc bench`."""

    name: str
    title: str
    problem: Problem
    cpu_grid: Grid
    gpu_grid: Grid
    # By back end: a multiple of the roof on an H100 or H200, and of the best peer for omp.
    targets: dict[str, float] = field(default_factory=dict)
    scales: bool = False  # it is also timed on 1, 2, 4, ... threads

    def grid(self, backend: str) -> Grid:
        return self.cpu_grid if backend == "omp" else self.gpu_grid


@dataclass(frozen=True)
class Run:
    """A whole `stencilc run`, whose time is measured."""

    name: str
    title: str
    spec: str
    options: tuple[str, ...] = ()
    targets: dict[str, float] = field(default_factory=dict)  # by back end: seconds, without starting
    is_long: bool = False  # it is measured only if it is named


def square(cells: int) -> Grid:
    return (cells,) * 2


def cube(cells: int) -> Grid:
    return (cells,) * 3


PLATE, BLOCK = (square(8192), square(16384)), (cube(512), cube(768))
CHANNEL, TUNNEL = (square(4096), square(8192)), (cube(192), cube(384))

# fmt: off
STEPS = [
    Step("heat2d", "heat2d, order 2", Problem("heat", 2), *PLATE,
         {"cuda": 3.5, "opencl": 2.5, "omp": 1.5}),
    Step("heat2d-8", "heat2d, order 8", Problem("heat", 2, order=8), *PLATE,
         {"cuda": 1.2, "omp": 1.1}),
    Step("heat3d", "heat3d", Problem("heat", 3), *BLOCK,
         {"cuda": 1.4, "omp": 1.5}, scales=True),
    Step("wave3d", "wave3d, order 8", Problem("wave", 3, order=8), cube(384), cube(640),
         {"cuda": 0.78, "omp": 1.1}),
    Step("d2q9", "D2Q9 BGK", Problem("flow", 2, lattice="D2Q9"), *CHANNEL,
         {"cuda": 2.0, "omp": 1.5}),
    Step("d3q19", "D3Q19 BGK", Problem("flow", 3, lattice="D3Q19"), *TUNNEL,
         {"cuda": 1.35, "opencl": 1.15, "omp": 1.5}, scales=True),
    Step("d3q19-f16", "D3Q19 BGK, f16 storage", Problem("flow", 3, lattice="D3Q19", storage="f16"), *TUNNEL,
         {"cuda": 0.85}),
    Step("d3q27", "D3Q27 BGK", Problem("flow", 3, lattice="D3Q27"), *TUNNEL,
         {"cuda": 0.9, "omp": 1.1}),
    Step("cumulant", "D3Q27 cumulant", Problem("flow", 3, lattice="D3Q27", collision="cumulant"), *TUNNEL,
         {"cuda": 0.9, "omp": 1.1}),
    Step("heat2d-f64", "heat2d, f64", Problem("heat", 2, precision="f64"), *PLATE),
    Step("heat3d-f64", "heat3d, f64", Problem("heat", 3, precision="f64"), *BLOCK),
    Step("d3q19-f64", "D3Q19 BGK, f64", Problem("flow", 3, lattice="D3Q19", precision="f64"), *TUNNEL),
]

RUNS = [
    Run("rod", "lbm_rod, 524,288 steps", "specs/lbm_rod.stencil", targets={"cuda": 1, "omp": 1}),
    Run("probes", "wave2d, 20,000 steps, no record", "bench/probes.stencil", ("--set", "records=false")),
    Run("probes-record", "wave2d, 8 samples recorded in each", "bench/probes.stencil"),
    Run("tunnel", "tunnel3d, 20,000 steps", "specs/tunnel3d.stencil", is_long=True),
]
# fmt: on

# The time from the command to the end of one step on a small grid is measured for these of STEPS.
STARTS = ["heat2d", "heat3d", "d3q19", "cumulant"]
