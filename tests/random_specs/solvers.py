"""Random steps made of what whole solvers have: fluxes, stages, layers, sources, receivers and forces.

These are the steps whose kernels the compiler splits, merges or drops. Each part gives a list of lines,
names what it declares by its `tag`, and keeps the fields and params within 1.
"""

from dataclasses import replace

from .declarations import AXES
from .expressions import GHOST_BOUND, INDICES, Term, condition, expression, stencil
from .statements import collide, new_value, reduction, statement, where

# Each takes two values within 1, and gives one within 1.
COSTLY = (
    "{a} / (2 + {b})",
    "sqrt(1.5 + {a}) * {b} / (3 + {a} * {b})",
    "tanh({a} + {b}) * exp({b}) / 3",
    "({a} * {b} - max(abs({a}), sqrt(1.1 + {b})) * ({b} - {a})) / (6 + {a})",
)


def narrowed(scope, reach):
    """The scope of what will itself be shifted by up to `reach` along each axis."""
    room = tuple(max(room - cells, 0) for room, cells in zip(scope.room, reach, strict=True))
    return replace(scope, room=room, load_bound=GHOST_BOUND)


def without(scope, name):
    return replace(scope, numbers=tuple(other for other in scope.numbers if other != name))


def costly(choices, scope):
    """A value within 1 that is worth working out only once."""
    a, b = stencil(choices / "a", scope), expression(choices / "b", scope, 2)
    text = choices.pick("form", COSTLY).format(a=f"({a.within(1)})", b=f"({b.within(1)})")
    return f"({condition(choices / 'if', scope)} ? {text} : 0)" if choices.chance("if", 0.15) else f"({text})"


def some_axes(choices, plan):
    axes = [axis for axis in range(plan.dims) if not choices.chance(("skips", axis), 0.2)]
    return axes or [0]


def face_flux(choices, plan, axis):
    """A value within 1 on the cell's upper face."""
    room, name, up = plan.scope.room[axis], choices.pick("field", plan.targets), f"unit({AXES[axis]})"
    kind = choices.prefer("flux", {"costly": 3, "muscl": 2 * (room >= 2), "weno": 0.5 * (room >= 3)})
    if kind == "costly":
        return costly(choices, narrowed(plan.scope, [other == axis for other in range(plan.dims)]))
    slope = f"minmod({name} - {name}[-{up}], {name}[{up}] - {name}) / 2"
    low, high = f"{name} + {slope}", f"{name} - {slope}"
    if kind == "weno":
        low, high = (f"weno5({name}, {AXES[axis]}, {side})" for side in (1, -1))
    form = choices.pick("form", COSTLY)
    return f"({form.format(a=f'(({low}) / 4)', b=f'(({high})[{up}] / 4)')})"


def flux_balance(choices, plan):
    axes = some_axes(choices, plan)
    parts = (
        f"diff_down({face_flux(choices / (axis if choices.chance('own', 0.3) else 'all'), plan, axis)}, "
        f"{AXES[axis]}) * spacing({AXES[axis]})"
        for axis in axes
    )
    return Term(f"({' + '.join(parts)})", 2 * len(axes))


def derivative_of_derivative(choices, plan):
    """As in an anisotropic medium: the divergence of a weighted sum of a field's slopes."""
    axes = [axis for axis in some_axes(choices, plan) if plan.scope.room[axis] >= 2]
    if not axes:
        return flux_balance(choices, plan)
    order = 4 if min(plan.scope.room[axis] for axis in axes) >= 4 and choices.chance("order", 0.5) else 2

    def slopes(text, side):
        weights = (choices.pick((side, axis), ("1", *plan.scope.numbers)) for axis in axes)
        return " + ".join(
            f"diff({weight} * {text}, {AXES[axis]}, 1, {order}) * spacing({AXES[axis]})"
            for axis, weight in zip(axes, weights, strict=True)
        )

    inner = slopes(choices.pick("field", plan.targets), "inner")
    return Term(f"clamp(({slopes(f'({inner})', 'outer')}) / {len(axes) ** 2}, -2, 2)", 2)


def smoothed(choices, plan):
    """One costly value, read at offsets of any direction."""
    reach = [min(room, choices.pick(("reach", axis), (1, 2))) for axis, room in enumerate(plan.scope.room)]
    value, outer = costly(choices, narrowed(plan.scope, reach)), replace(plan.scope, room=tuple(reach))
    offsets = [outer.shifted(choices / read)[0] for read in range(choices.pick("reads", (2, 3, 5, 7)))]
    reads = " + ".join(f"e{offset}" for offset in offsets)
    return Term(f"sum({reads} for e in [{value}])", len(offsets))


def tendency(choices, plan):
    return choices.prefer("tendency", {flux_balance: 3, derivative_of_derivative: 2, smoothed: 2})(
        choices, plan
    )


def point(choices, plan, number="0"):
    """Where point `number` of a line lies. It may move, and may lie next to a face or a seam."""
    drift = " + 0.7 * t" * choices.chance("moves", 0.25)
    shares = (choices.pick(("share", axis), (0.43, 0.003, 0.998, 0.71)) for axis in range(plan.dims))
    paces = (choices.pick(("pace", axis), (0, 0.0371, 0.311)) for axis in range(plan.dims))
    places = (
        f"({share} + {pace} * {number}{drift}) % 1 * n{axis} * d{axis}"
        for share, pace, axis in zip(shares, paces, "xyz", strict=False)
    )
    return f"[{', '.join(places)}]"


# ---- Parts that change fields


def conservation_law(choices, plan, tag):
    """Several fields may share one tendency, as the components of a flux share a pressure."""
    targets = plan.targets[: choices.pick("targets", (1, 2, 3))]
    changes = {
        name: tendency(choices / (name if choices.chance("own", 0.3) else 0), plan) for name in targets
    }
    values = (f"{name} / 2 + {change.within(0.5)}" for name, change in changes.items())
    return [f"{', '.join(targets)} = {', '.join(values)}{where(choices, plan)}"]


def runge_kutta(choices, plan, tag):
    target = choices.pick("target", (*plan.types, *"v" * plan.has_vector))
    change = (tendency if choices.chance("costly", 0.6) else lambda c, _: stencil(c, plan.scope))(
        choices, plan
    )
    fastest = f"maximum(abs({expression(choices / 'speed', plan.scope, 1).within(1)}))"
    time = ", time = t" * (tag == 0 and choices.chance("time", 0.5))
    return [
        f"var dt{tag} = {f'0.02 / (1 + {fastest})' if choices.chance('cfl', 0.6) else 0.017}",
        f"{choices.pick('method', ('rk2', 'ssprk3', 'rk4'))}"
        f"({target}, fn(u) => 20 * ({change.within(0.5)} - u), dt{tag}{time})",
    ]


def intermediate(choices, plan, tag):
    """A field that is needed only within the step, unless a `where` leaves some of its cells as they were."""
    target, helper = choices.pick("fields", ("ab", "ba", "a" + list(plan.types)[-1]))
    lines, source = [], without(plan.scope, helper)
    if choices.chance("scratch", 0.5):
        start = f" = {expression(choices / 'start', source, 1).within(1)}" * choices.chance("started", 0.3)
        lines, helper = [f"field s{tag} like {helper}{start}"], f"s{tag}"
    for turn in range(choices.prefer("stores", {1: 3, 2: 1})):  # the first of two is dead
        value = expression(choices / turn, source, 2).within(1)
        lines.append(
            f"{helper} = {value}{where(choices / turn, plan) * choices.chance(('partly', turn), 0.6)}"
        )
    reads = stencil(choices / "reads", replace(plan.scope, numbers=(helper,))).within(0.5)
    return [
        *lines,
        f"{target} = {target} / 2 + {reads if choices.chance('shifted', 0.7) else helper + ' / 2'}",
    ]


def leapfrog(choices, plan, tag):
    """Two fields that take turns, or two levels in time of one."""
    of_a, of_b = (stencil(choices / name, replace(plan.scope, numbers=(name,))).within(0.5) for name in "ab")
    if choices.chance("levels", 0.5):
        return [f"a, b = {of_a} - b / 2, a"]
    return [f"a = a / 2 + {of_b}", f"b = b / 2 - {of_a}"]


def absorbing_layers(choices, plan, tag):
    """Thin boxes on the faces, in which the last field is a memory."""
    memory, width, lines = list(plan.types)[-1], choices.pick("width", (1, 2, 5)), []
    for axis in some_axes(choices, plan):
        slope = stencil(choices / axis, replace(plan.scope, numbers=(choices.pick("read", "ba"),))).within(
            0.5
        )
        renewed = f"({memory} / 2 + {slope})"
        sides = (f"{INDICES[axis]} < {width}", f"{INDICES[axis]} >= cells({AXES[axis]}) - {width}")
        lines += [
            f"{memory}, a = {renewed}, (a + {renewed}) / 2 where {side}"
            for side in sides[: choices.pick(("sides", axis), (1, 2, 2))]
        ]
    return lines


def point_source(choices, plan, tag):
    target = choices.pick("target", plan.targets)
    return [
        f"var at{tag} = {point(choices, plan)}",
        f"{target} += (sin(9 * t + p) - {target}) / 2 * spread(at{tag}) where near(at{tag})",
    ]


def descent(choices, plan, tag):
    """As in conjugate gradients: sums of what has just been stored steer the next kernels."""
    if choices.chance("postponed", 0.5):
        return [
            f"field r{tag} like a = a / 2",
            f"var alpha{tag} = p / 2",
            f"a, r{tag} = a / 2 + alpha{tag} * b, r{tag} / 2 + alpha{tag}",
            f"p = {reduction(choices, plan) if choices.chance('any', 0.5) else f'mean(r{tag}^2)'}",
            f"b = (r{tag} + p * b) / 2",
        ]
    return [
        f"b = {new_value(choices / 'b', without(plan.scope, 'b'), 'a', 2)}",
        f"var alpha{tag} = p / (2 + {choices.pick('product', ('inner(a, b)', 'mean(b * b)', 'maximum(b)'))})",
        f"a = (a - alpha{tag} * b) / 2",
        f"p = {reduction(choices, plan) if choices.chance('any', 0.5) else 'inner(a, a)'}",
    ]


def any_statement(choices, plan, tag):
    return [statement(choices, plan, choices.chance("usual", 0.8))]


def flow(choices, plan):
    """A collision, perhaps steered by the density around it, and perhaps followed by a running mean."""
    lines = [collide(choices, plan)]
    if choices.chance("potential", 0.3):
        pull = stencil(choices / "pull", replace(plan.scope, numbers=("b",))).within(0.05)
        lines = [
            "b = 1 - exp(-clamp(sum(stream(f)), 0, 2))",
            f"f = advect(L, stream(f), 1.2, {pull} * unit(X)){' where not m' * plan.has_mask}",
        ]
    return lines + ["a = (a + clamp(dot(f, L.c)(X), -1, 1)) / 2"] * choices.chance("mean", 0.4)


# ---- Parts that only look


def receivers(choices, plan, tag):
    heard = choices.pick("field", plan.targets)
    if choices.chance("formula", 0.3):
        heard = f"{heard} * {choices.pick('factor', plan.targets)} + t"
    count, kind = choices.pick("count", (1, 2, 9, 70)), choices.pick("kind", ("npy", "csv"))
    samples = f"[sample({heard}, {point(choices, plan, 'r')}) for r in range({count})]"
    return [f'record "heard{tag}.{kind}" t, heard = {samples}']


def history(choices, plan, tag):
    items = [f"sum{k} = {reduction(choices / k, plan)}" for k in range(choices.pick("sums", (1, 2, 3)))]
    return [f'record "history{tag}.csv" {", ".join(items)}']


def force(choices, plan, tag):
    return [f'record "force{tag}.csv" force = force_on(L, f, m)']


def onlookers(plan):
    return {receivers: 2, history: 1, force: 6 * bool(plan.lattice and plan.has_mask)}


def solver_step(choices, plan):
    parts = {
        any_statement: 1,
        leapfrog: 2,
        intermediate: 3,
        conservation_law: 3,
        runge_kutta: 2.5,
        descent: 1,
    }
    additions = {point_source: 4, absorbing_layers: 4} | onlookers(plan)
    lines = flow(choices / "flow", plan) if plan.lattice else []
    for tag, probability in enumerate((0.3 if plan.lattice else 0.999, 0.6, 0.35, 0.15)):
        if choices.chance(("part", tag), probability):
            own = choices / ("part", tag)
            lines += own.prefer("part", parts | additions if tag else parts)(own, plan, tag)
    return lines


def solver_loop(choices, plan, steps):
    """The loop round the step, which may look at every step or at some."""
    body = ["step()"]
    if choices.chance("looks", 0.5):
        (look,) = choices.prefer("look", onlookers(plan))(choices, plan, "")
        if choices.chance("sometimes", 0.2):
            return f"for n in 1..{steps} {{ step(); if n % 2 == 1 {{ {look} }} }}"
        body.insert(choices.prefer("place", {1: 4, 0: 1}), look)
    return f"{choices.pick('loop', ('repeat ', 'for n in 1..'))}{steps} {{ {'; '.join(body)} }}"
