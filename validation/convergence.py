"""Prints the orders of convergence and multigrid's cycles per digit, for docs/reference/validation.md."""

import argparse
import itertools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
ORDERS = [2, 4, 6, 8]
SIZES = {2: [64, 128, 256, 512, 1024, 2048], 3: [32, 64, 128, 256]}
PROBLEMS = {
    "Dirichlet": [],
    "Neumann": ["insulated=true"],
    "variable k, Dirichlet": ["variable=true"],
    "variable k, Neumann": ["variable=true", "insulated=true"],
}
MOST_GROWTH = 1.1  # of the cycles per digit, from the smallest grid to any other
JOBS = 4


def run(command: list[str], spec: str, *settings: str) -> list[str]:
    words = [*command, str(FOLDER / f"{spec}.stencil"), *(f"--set={setting}" for setting in settings)]
    done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(words)} ended with status {done.returncode}")
    return done.stdout.splitlines()


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] * len(header), *rows]:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_orders(command: list[str]) -> None:
    """The specs' own `expect`s judge these."""
    columns = [dict(line.split(": ") for line in run(command, "differences", f"order={n}")) for n in ORDERS]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["difference", *(f"order {order}" for order in ORDERS)], rows)
    print_table(["integrator", "order"], [line.split(": ") for line in run(command, "integrators")])


def print_cycles(command: list[str], dims: int) -> bool:
    """True if they do not grow."""

    def measure(case: tuple[str, str]) -> list[float]:
        settings = [f"D={dims}", f"smooth={case[0]}", *PROBLEMS[case[1]]]
        return [float(run(command, "multigrid", *settings, f"n={size}")[0]) for size in SIZES[dims]]

    cases = list(itertools.product(["jacobi", "red_black"], PROBLEMS))
    with ThreadPoolExecutor(JOBS) as pool:
        results = list(pool.map(measure, cases))
    header = ["smoother", "problem", *(f"{size}{'²³'[dims - 2]}" for size in SIZES[dims])]
    print_table(
        header, [[*case, *(f"{n:.2f}" for n in row)] for case, row in zip(cases, results, strict=True)]
    )
    return all(max(row) <= MOST_GROWTH * row[0] for row in results)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `stencilc run`.")
    parser.add_argument("--stencilc", default="build/stencilc")
    arguments, options = parser.parse_known_args()
    start = [arguments.stencilc, "run", "--quiet"]
    print_orders([*start, "--backend=ref"])  # their grids are too small to be worth compiling for
    level = [print_cycles([*start, *options], dims) for dims in SIZES]
    if not all(level):
        sys.exit("the cycles per digit grow with the grid")
    return 0


if __name__ == "__main__":
    sys.exit(main())
