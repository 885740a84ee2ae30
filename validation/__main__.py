"""Runs the flow benchmarks, prints how close each comes, and draws them. Fails if one misses its limit."""

import argparse
import sys
from pathlib import Path

from validation.cases import RUNS
from validation.runs import ROOT, Results, RunError
from validation.table import judge

STAGES = ("run", "judge", "plot")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m validation", description=__doc__)
    parser.add_argument("--stencilc", type=Path, default=ROOT / "build/stencilc")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--folder", type=Path, default=ROOT / "build/validation", help="for the runs' files")
    parser.add_argument("--plots", type=Path, help="the folder for the plots; by default the same")
    parser.add_argument("--stages", nargs="+", choices=STAGES, default=STAGES, help="do only these")
    options = parser.parse_args()

    results = Results(options.folder)
    try:
        if "run" in options.stages:
            results.produce(RUNS, options.stencilc, options.backend)
        misses = judge(results) if "judge" in options.stages else []
        for miss in misses:
            print(f"missed: {miss}", file=sys.stderr)
        if "plot" in options.stages:
            from validation.plots import draw_all  # the other stages do without Matplotlib

            draw_all(results, options.plots or options.folder)
    except (RunError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 1 if misses else 0


sys.exit(main())
