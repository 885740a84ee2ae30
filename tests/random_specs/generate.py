"""Builds a random valid spec from choices."""

import math
from dataclasses import dataclass, replace

from .expressions import INDICES, Scope, Term, box, condition, expression

AXES = "XYZ"
FACES = (("left", "right"), ("bottom", "top"), ("back", "front"))
SIZES = (1, 2, 3, 5, 7, 8, 13, 16, 17, 31, 33, 64, 67, 131, 263)
MOST_CELLS = 9000
# Those with a flow conserve momentum; the others only carry a quantity.
LATTICES = ({"D1Q3": 2, "D1Q2": 1}, {"D2Q5": 1, "D2Q9": 2}, {"D3Q7": 6, "D3Q15": 1, "D3Q19": 1})
FLOWS = ("D1Q3", "D2Q9", "D3Q15", "D3Q19")
# The spec's constants for types, so that --set can make them all f64.
TYPES = {"half": "f16", "single": "f32", "double": "f64"}
ROUNDS = 2  # of the outer loop; each records to a file of its own


@dataclass(frozen=True)
class Plan:
    """What a spec declares."""

    cells: tuple
    periodic: tuple
    has_levels: bool
    types: dict  # of the plain fields, by name
    has_vector: bool
    has_mask: bool
    has_row: bool  # a field along x alone
    lattice: str | None

    @property
    def dims(self):
        return len(self.cells)

    @property
    def targets(self):
        return (*self.types, *(("v(0)", "v(1)") if self.has_vector else ()))

    @property
    def scope(self):
        thickness = (count // 2 if self.has_levels else count for count in self.cells)
        room = tuple(
            3 if wraps else min(3, count) for count, wraps in zip(thickness, self.periodic, strict=True)
        )
        others = ("row",) * self.has_row + ("clamp(sum(f) - 1, -1, 1)",) * bool(self.lattice)
        return Scope(self.targets + others, ("m",) * self.has_mask, room)

    def faces(self):
        return [(axis, face) for axis in range(self.dims) if not self.periodic[axis] for face in FACES[axis]]


def choose_type(choices, name):
    return choices.prefer(("type", name), {"real": 7, "single": 1, "double": 1, "half": 1})


def choose_plan(choices):
    dims = choices.prefer("dims", {1: 2, 2: 4, 3: 3})
    has_levels = choices.chance("levels", 0.15)
    cells = []
    for axis in range(dims):
        sizes = [2 * size + choices.chance(("odd", axis), 0.5) if has_levels else size for size in SIZES]
        fitting = [size for size in sizes if size * math.prod(cells) * 4 ** (dims - 1 - axis) <= MOST_CELLS]
        cells.append(choices.pick(("cells", axis), fitting))
    names = "abc"[: choices.prefer("fields", {1: 4, 2: 4, 3: 1})]
    return Plan(
        tuple(cells),
        tuple(not choices.chance(("walls", axis), 0.6) for axis in range(dims)),
        has_levels,
        {name: choose_type(choices, name) for name in names},
        choices.chance("vector", 0.12),
        choices.chance("mask", 0.4),
        dims > 1 and choices.chance("row", 0.12),
        choices.prefer("velocities", LATTICES[dims - 1]) if choices.chance("lattice", 0.25) else None,
    )


# ---- Declarations


def field_rule(choices, plan, name, axis):
    along = INDICES[(axis + 1) % plan.dims]
    value = choices.pick("value", ("0.25", "0.25 * t", f"0.25 * cos({'xyz'[axis]} + {along})"))
    rules = ["0", value, name, f"mirror({name})", f"-mirror({name})", f"dirichlet({name}, {value})"]
    rules += [f"neumann({name}, {value} / 5)", f"{name} / depth", f"mirror({name})^2"]
    if name in plan.types and name != "a":
        rules.append(f"(mirror(a) + {name}) / 2")
    if name in plan.types and plan.has_mask and not plan.has_levels:
        rules.append(f"m ? {value} : mirror({name})")
    rules += [f"mirror({name})[unit({other})]" for other in range(plan.dims) if plan.periodic[other]]
    return choices.pick("rule", rules)


def lattice_rule(choices, plan, is_face):
    speed = f"0.03 * t * unit({choices.pick('towards', range(plan.dims))})"
    rules = ["bounce_back(L, f)", f"bounce_back(L, f, {speed})", "fixed_value(L, f, 1)", "L.w"]
    if is_face:
        rules += ["slip(L, f)", "symmetry(L, f)", "outflow(L, f)"]
        rules += ["pressure(L, f, 1)"] * (plan.lattice in FLOWS)
    return choices.pick("rule", rules)


def boundary(choices, name, places, rule):
    """`places` are pairs of a face or mask and what `rule` needs to know of it. Most share their rule."""
    rules = [
        f"{place}: {rule(choices / (place if choices.chance(('own', place), 0.4) else 'shared'), detail)}"
        for place, detail in places
    ]
    return [f"boundary {name} {{ {'; '.join(rules)} }}"] if rules else []


def declarations(choices, plan):
    periodic = ", ".join(AXES[axis] for axis in range(plan.dims) if plan.periodic[axis])
    lengths = [
        f"{cells} / 7" if plan.lattice else "1" for cells in plan.cells
    ]  # a lattice needs square cells
    extent = f" extent {', '.join(lengths)}" if choices.chance("extent", 0.3) else ""
    lines = ["use lbm"] * bool(plan.lattice) + [
        f"precision {choices.pick('precision', ('f64', 'f32'))}",
        f"grid {', '.join(map(str, plan.cells))}{extent}{' periodic ' * bool(periodic)}{periodic}",
        f"const {', '.join(f'{name} = {storage}' for name, storage in TYPES.items())}",
        "param p = 0.37, t = 0.11",
    ]
    lines += [f"field {name} : {kind} = random({ord(name)})" for name, kind in plan.types.items()]
    lines += ["field v(2) = [random(1), -random(2)]"] * plan.has_vector
    lines += ["field row along X = cos(ix)"] * plan.has_row
    if plan.has_mask:
        lines.append(f"mask m = random(3) < {choices.pick('solid', (0.2, 0.01))}")
    faces = [(face, axis) for axis, face in plan.faces()]
    for name in (*plan.types, *"v" * plan.has_vector):
        lines += boundary(choices / name, name, faces, lambda c, axis, n=name: field_rule(c, plan, n, axis))
    lines += ["boundary row { left, right: mirror(row) }"] * (plan.has_row and not plan.periodic[0])
    if plan.lattice:
        start = "L.w * [0.95 + 0.1 * random(20 + q) for q in directions(L)]"
        lines += [f"const L = {plan.lattice}", f"lattice f(L) : {choose_type(choices, 'f')} = {start}"]
        places = [("m", False)] * plan.has_mask + [(face, True) for face, _ in faces]
        lines += boundary(choices / "f", "f", places, lambda c, is_face: lattice_rule(c, plan, is_face))
    return lines


# ---- Statements


def where(choices, plan):
    return f" where {condition(choices / 'where', plan.scope)}" if choices.chance("where", 0.35) else ""


def new_value(choices, scope, target, depth=3):
    value = expression(choices, scope, depth)
    if value.bound > 3 and choices.chance("clamp", 0.6):  # scaling alone would leave little of it
        value = Term(f"clamp({value.within(3)}, -1, 1)", 1)
    return f"{target} / 2 + {value.within(0.5)}" if choices.chance("blend", 0.5) else value.within(1)


def update(choices, plan):
    first = choices.pick("target", plan.targets)
    values = {first: new_value(choices / "first", plan.scope, first)}
    others = [target for target in plan.targets if target != first]
    if others and choices.chance("pair", 0.4):
        second = choices.pick("second", others)
        is_rename = not choices.chance("worked out", 0.5)
        values[second] = first if is_rename else new_value(choices / "other", plan.scope, second, 2)
    return f"{', '.join(values)} = {', '.join(values.values())}{where(choices, plan)}"


def swap(choices, plan):
    ring = plan.targets[: choices.pick("ring", (2, 3))]
    return f"{', '.join(ring)} = {', '.join(ring[1:] + ring[:1])}"


def source(choices, plan):
    boxes = " and ".join(box(choices / side, plan.scope) for side in range(plan.dims))
    target = choices.pick("target", plan.targets)
    return f"{target} = ({target}{plan.scope.shifted(choices)[0]} + t) / 3 where {boxes}"


def collide(choices, plan):
    omega = choices.pick("omega", ("1.2", "1 + p / 3", "1 + a / 4"))
    forms = ["stream(f)", f"advect(L, stream(f), {omega}, 0.05 * a * unit(X))"]
    if plan.lattice in FLOWS:
        forms += [f"{name}(L, stream(f), {omega})" for name in ("bgk", "trt", "regularized")]
    fluid = " where not m" * plan.has_mask  # a lattice may leave out only its walls
    if plan.has_mask and not choices.chance("fluid", 0.7):
        fluid = where(choices, plan)
        fluid += " or not m" * bool(fluid)
    if choices.chance("coupled", 0.2):
        return f"f, a = {choices.pick('collision', forms)}, clamp(sum(stream(f)) - 1, -1, 1){fluid}"
    return f"f = {choices.pick('collision', forms)}{fluid}"


def reduction(choices, plan, over=()):
    name = choices.pick("reduction", ("total", "mean", "minimum", "maximum"))
    arguments = [expression(choices, plan.scope, 1).within(1)]
    if choices.chance("where", 0.4):  # it keeps a cell of every line that is reduced
        keeps = f" or {INDICES[over[0] if over else 0]} == 0" * (name != "total")
        arguments.append(f"where = {condition(choices / 'where', plan.scope)}{keeps}")
    if over:
        arguments.append(f"over = [{', '.join(AXES[axis] for axis in over)}]")
    count = math.prod(plan.cells[axis] for axis in over or range(plan.dims))
    return f"{name}({', '.join(arguments)})" + f" / {count}" * (name == "total")


def measure(choices, plan):
    if choices.chance("sample", 0.2):
        point = ", ".join(f"(0.03 + 9 * t) % 1 * n{axis} * d{axis}" for axis in "xyz"[: plan.dims])
        return f"p = sample({choices.pick('field', plan.targets)}, [{point}])"
    return f"p = {reduction(choices, plan)}"


def reduce_along(choices, plan):
    if plan.has_row and choices.chance("row", 0.7):
        return f"row = {reduction(choices, plan, tuple(range(1, plan.dims)))}"
    over = tuple(axis for axis in range(plan.dims) if choices.chance(("over", axis), 0.5))
    return f"a = (a - {reduction(choices, plan, over)}) / 2"


def move_mask(choices, plan):
    return f"m = {condition(choices, plan.scope)}"


def visit_level(choices, plan):
    axes = choices.pick("axes", ("", *(f", [{axis}]" for axis in AXES[: plan.dims])))
    model = choices.pick("model", list(plan.types))
    fine = replace(plan.scope, numbers=tuple(plan.types), masks=())
    coarse = replace(fine, numbers=("e", "e", *plan.types))
    down = expression(choices / "down", fine, 1).within(1)
    sweep = new_value(choices / "sweep", coarse, "e", 2)
    return (
        f"field e like coarse({model}{axes}) = restrict({down})\n"
        f"  repeat {choices.pick('sweeps', (1, 3))} {{ e = {sweep} }}\n"
        f"  {model} = {model} / 2 + prolong(e) / 4"
    )


def statement(choices, plan, is_in_step):
    """What keeps steps from being fused is rare in a step, and usual between rounds."""
    rare = 0.06 if is_in_step else 3
    kinds = {update: 5, source: 1, swap: 0.4 * (len(plan.targets) > 1), measure: 2 * rare, reduce_along: rare}
    kinds |= {move_mask: rare * plan.has_mask}
    return choices.prefer("statement", kinds)(choices, plan)


def generate(choices):
    plan = choose_plan(choices / "plan")
    step = [collide(choices / "collide", plan)] if plan.lattice else []
    for number, probability in enumerate((0.3 if plan.lattice else 0.999, 0.3, 0.1)):
        if choices.chance(("step", number), probability):
            step.append(statement(choices / ("step", number), plan, True))
    step += ["t += 0.013"] * choices.chance("time", 0.5)
    between = [visit_level(choices / "level", plan)] if plan.has_levels else []
    if choices.chance("between", 0.4):
        between.append(statement(choices / "between", plan, False))
    steps = choices.pick("steps", (1, 2, 3, 4, 5, 7, 9))
    lines = declarations(choices / "declarations", plan)
    lines += ["proc step() {", *(f"  {line}" for line in step), "}"]
    lines += [f"run {{ for turn in 1..{ROUNDS} {{", f"  repeat {steps} {{ step() }}"]
    lines += [*(f"  {line}" for line in between), '  record "{turn}.csv" p, t', "} }", ""]
    return "\n".join(lines)
