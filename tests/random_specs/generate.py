"""Builds a random valid spec from choices."""

from .declarations import choose_plan, declarations
from .solvers import solver_loop, solver_step
from .statements import collide, statement, visit_level

ROUNDS = 2  # of the outer loop; each records to a file of its own


def plain_step(choices, plan):
    step = [collide(choices / "collide", plan)] if plan.lattice else []
    for number, probability in enumerate((0.3 if plan.lattice else 0.999, 0.3, 0.1)):
        if choices.chance(("step", number), probability):
            step.append(statement(choices / ("step", number), plan, True))
    return step


def generate(choices):
    plan = choose_plan(choices / "plan")
    step = (solver_step if plan.is_solver else plain_step)(choices, plan)
    step += ["t += 0.013"] * choices.chance("time", 0.5)
    between = [visit_level(choices / "level", plan)] if plan.has_levels else []
    if choices.chance("between", 0.4):
        between.append(statement(choices / "between", plan, False))
    between.append('record "{turn}.csv" p, t')
    steps = choices.pick("steps", (1, 2, 3, 4, 5, 7, 9))
    loop = f"repeat {steps} {{ step() }}"
    if plan.is_solver:
        loop = solver_loop(choices / "loop", plan, steps)
        between += [f'write "seen.npy" {choices.pick("seen", list(plan.types))}'] * choices.chance(
            "write", 0.2
        )
    lines = declarations(choices / "declarations", plan)
    lines += ["proc step() {", *(f"  {line}" for line in step), "}"]
    lines += [f"run {{ for turn in 1..{ROUNDS} {{", *(f"  {line}" for line in (loop, *between)), "} }", ""]
    return "\n".join(lines)
