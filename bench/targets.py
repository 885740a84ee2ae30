"""Holds the rows of `make bench` to the targets in cases.py. A miss is reported, and fails nothing."""

from bench.cases import RUNS, STEPS
from bench.results import DEPTH, ONE_STEP_ROOF, ROOF, Row

MOST_LOSS = 0.05  # of the default schedule, against one step a pass


def misses_of(row: Row) -> list[str]:
    targets = {("steps", case.title): case.targets for case in STEPS}
    targets |= {("runs", case.title): case.targets for case in RUNS}
    target = targets.get((row.table, row.case), {}).get(row.backend)
    misses = []
    if row.table == "runs" and target and row.figures.get("seconds", 0) >= target:
        misses.append(f"misses its target of {target:g} s")
    if row.table == "steps" and row.figures:
        reached, unit = (row.peer_ratio, "best peer") if row.backend == "omp" else (row.figures[ROOF], "roof")
        if target and reached and reached < target:
            misses.append(f"misses its target of {target:g} × the {unit}")
        loss = 1 - row.figures[ROOF] / row.figures[ONE_STEP_ROOF]
        if row.figures[DEPTH] > 1 and loss > MOST_LOSS:
            misses.append(f"is {loss:.0%} behind one step a pass")
    return misses
