"""A model, not a measurement: prints the tables of docs/guide/scaling.md from the rates of one GPU."""

import argparse
from dataclasses import dataclass

GPU_COUNTS = (8, 27, 64, 125, 216, 512, 1000)


@dataclass(frozen=True)
class Case:
    title: str
    rates: dict[int, float]  # measured updates a second on one GPU, by steps in a pass
    planes_sent: dict[int, int]  # to each neighbour for a pass, counted in f32 arrays
    weak_side: int  # of the cube that each GPU has
    strong_side: int


CASES = (
    Case("heat3d", {1: 470e9, 4: 983e9}, {1: 1, 4: 4}, 1024, 2048),
    Case("D3Q19", {1: 25.4e9, 2: 39.5e9}, {1: 5, 2: 24}, 512, 1024),
)


def step_seconds(case: Case, side: float, planes: float, steps: int, links: argparse.Namespace) -> float:
    """For a rank with two neighbours. Each of its three launches works out steps - 1 planes more."""
    per_plane = side**2 / case.rates[steps]
    edges = min(2 * steps, planes)
    inside = (planes - edges + steps - 1) * per_plane * (planes > edges)
    sent = 2 * case.planes_sent[steps] * side**2 * 4
    travel = links.latency + sent / links.network + 2 * sent / links.staging
    return max(inside, travel / steps) + (edges + 2 * (steps - 1)) * per_plane + links.pause / steps


def efficiency(case: Case, side: float, planes: float, links: argparse.Namespace) -> float:
    """Against one GPU's best rate, with the best depth that the slab allows."""
    best = min(step_seconds(case, side, planes, steps, links) for steps in case.rates if steps <= planes)
    return side**2 * planes / max(case.rates.values()) / best


def cell(case: Case, side: int, gpus: int, links: argparse.Namespace) -> str:
    thickest = -(-side // gpus)
    share = efficiency(case, side, thickest, links) * side / (gpus * thickest)
    return f"{share:.2f} ({thickest})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", type=float, default=25e9, help="bytes a second that one GPU can send")
    parser.add_argument(
        "--staging", type=float, default=48e9, help="the same to or from the host; inf for none"
    )
    parser.add_argument("--latency", type=float, default=10e-6, help="seconds")
    parser.add_argument("--pause", type=float, default=30e-6, help="seconds that a GPU idles in an exchange")
    links = parser.parse_args()
    print("| GPUs | " + " | ".join(map(str, GPU_COUNTS)) + " |\n|" + " --- |" * (len(GPU_COUNTS) + 1))
    for case in CASES:
        side, long = case.weak_side, efficiency(case, case.weak_side, case.weak_side, links)
        rows = {
            f"weak, {side}³ each, in a row along z": [f"{long:.2f} ({side})" for _ in GPU_COUNTS],
            f"weak, {side}³ each, as a cube": [
                cell(case, round(side * gpus ** (1 / 3)), gpus, links) for gpus in GPU_COUNTS
            ],
            f"strong, {case.strong_side}³": [
                cell(case, case.strong_side, gpus, links) for gpus in GPU_COUNTS
            ],
        }
        for title, cells in rows.items():
            print(f"| {case.title}, {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
