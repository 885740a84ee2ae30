"""A model, not a measurement: many GPUs' efficiency, from one's rates in docs/reference/performance.json."""

import argparse
from dataclasses import dataclass

from bench import results, table
from bench.results import DEPTH, ONE_STEP_ROOF, RATE, ROOF, Row

GPU_COUNTS = (8, 27, 64, 216, 1000)


@dataclass
class Links:
    network: float = 25e9
    staging: float = 48e9  # measured with pinned memory on an H200; the others are assumed
    latency: float = 10e-6
    pause: float = 30e-6


@dataclass(frozen=True)
class Case:
    title: str  # of its row in the table `steps`
    arrays: int  # of f32
    crossing: int  # the arrays that one step reads across each side of a cut
    weak_side: int  # of the cube that each GPU has
    strong_side: int


CASES = (Case("heat3d", 1, 1, 1024, 2048), Case("D3Q19 BGK", 19, 5, 512, 1024))


@dataclass(frozen=True)
class Model:
    case: Case
    rates: dict[int, float]  # measured updates a second on one GPU, by steps in a pass
    links: Links

    def step_seconds(self, side: int, planes: int, steps: int) -> float:
        """For a rank with two neighbours. Each of its three launches works out steps - 1 planes more."""
        per_plane = side**2 / self.rates[steps]
        edges = min(2 * steps, planes)
        inside = (planes - edges + steps - 1) * per_plane * (planes > edges)
        sent = 2 * (self.case.crossing + (steps - 1) * self.case.arrays) * side**2 * 4
        travel = self.links.latency + sent / self.links.network + 2 * sent / self.links.staging
        return max(inside, travel / steps) + (edges + 2 * (steps - 1)) * per_plane + self.links.pause / steps

    def efficiency(self, side: int, planes: int) -> float:
        """Against one GPU's best rate, with the best depth that the slab allows."""
        best = min(self.step_seconds(side, planes, steps) for steps in self.rates if steps <= planes)
        return side**2 * planes / max(self.rates.values()) / best

    def cube(self, side: int, gpus: int) -> float:
        thickest = -(-side // gpus)
        return self.efficiency(side, thickest) * side / (gpus * thickest)

    def lines(self) -> list[dict[str, str]]:
        weak, strong = self.case.weak_side, self.case.strong_side
        shares = {
            f"{weak}³ each, in a row along z": [self.efficiency(weak, weak) for _ in GPU_COUNTS],
            f"{weak}³ each, as a cube": [self.cube(round(weak * n ** (1 / 3)), n) for n in GPU_COUNTS],
            f"{strong}³ in all": [self.cube(strong, n) for n in GPU_COUNTS],
        }
        return [
            {"GPUs": f"{self.case.title}, {title}"}
            | {str(n): f"{share:.2f}" for n, share in zip(GPU_COUNTS, line, strict=True)}
            for title, line in shares.items()
        ]


def rates_of(case: Case, rows: list[Row]) -> dict[int, float]:
    figures = {(row.table, row.backend, row.case): row.figures for row in rows}["steps", "cuda", case.title]
    fused = figures[RATE] * 1e9
    return {1: fused * figures[ONE_STEP_ROOF] / figures[ROOF], int(figures[DEPTH]): fused}


def markdown(rows: list[Row], links: Links) -> str:
    return table.markdown(
        [line for case in CASES for line in Model(case, rates_of(case, rows), links).lines()]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", type=float, help="bytes a second that one GPU can send")
    parser.add_argument("--staging", type=float, help="the same to or from the host; inf for none")
    parser.add_argument("--latency", type=float, help="seconds")
    parser.add_argument("--pause", type=float, help="seconds that a GPU idles in an exchange")
    print(markdown(results.read(results.PUBLISHED), parser.parse_args(namespace=Links())))


if __name__ == "__main__":
    main()
