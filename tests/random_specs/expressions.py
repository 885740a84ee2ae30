"""Random cell-wise expressions, each with a bound on its size, so that a run stays finite.

Whatever jumps (a comparison, `floor`, `sign`) does so at an odd threshold, which rounding will not straddle.
"""

from dataclasses import dataclass, replace

INDICES, POSITIONS = ("ix", "iy", "iz"), "xyz"
CONSTANTS = {"1": 1, "0.5": 0.5, "(1/3)": 0.34, "2": 2, "(-0.7)": 0.7, "0.1": 0.1, "0": 0}
THRESHOLDS = ("0.2871", "0.5903", "-0.0417")
GHOST_BOUND = 1.6  # fields stay within 1, and their rules within this

# Each takes a value within 1, and gives one within the bound.
FUNCTIONS = {
    "-{}": 1,
    "abs({})": 1,
    "{}^2": 1,
    "{}^3": 1,
    "1 / (2 + {})": 1,
    "sqrt(1.5 + {})": 1.6,
    "(1.5 + {})^-1.5": 2.9,
    "clamp({}, -0.2, 0.4)": 0.4,
    "floor(3 * {} + 0.1237)": 3,
    "round(2 * {} + 0.0713)": 2,
    "sign({} - 0.3119)": 1,
    "({} + 0.0191) % 0.3707": 0.4,
    "sin(3 * {})": 1,
    "exp({})": 2.8,
    "log(2 + {})": 1.1,
    "tanh({})": 1,
    "atan2({}, 1.5)": 1,
    "hypot({}, 0.5)": 1.2,
}


@dataclass(frozen=True)
class Term:
    text: str
    bound: float

    def within(self, bound):
        """Its text, scaled to stay within a bound."""
        return self.text if self.bound <= bound else f"({self.text} * {0.99 * bound / self.bound:.3g})"


@dataclass(frozen=True)
class Scope:
    """What an expression may read. `room` is how much further it may shift along each axis."""

    numbers: tuple
    masks: tuple
    room: tuple
    load_bound: float = 1

    def shifted(self, choices):
        """An offset, and the scope of what is shifted by it."""
        offset = []
        for axis, room in enumerate(self.room):
            steps = {
                step: (6, 3, 1, 0.4)[abs(step)] for step in (0, 1, -1, 2, -2, 3, -3) if abs(step) <= room
            }
            offset.append(choices.prefer(("offset", axis), steps))
        room = tuple(room - abs(step) for room, step in zip(self.room, offset, strict=True))
        text = f"[{', '.join(map(str, offset))}]" if any(offset) else ""
        return text, replace(self, room=room, load_bound=GHOST_BOUND if text else self.load_bound)


def leaf(choices, scope):
    kind = choices.prefer("leaf", {"load": 12, "constant": 1, "param": 2, "place": 2})
    if kind == "load":
        offset, there = scope.shifted(choices)
        return Term(choices.pick("field", scope.numbers) + offset, there.load_bound)
    if kind == "constant":
        return Term(*choices.pick("constant", list(CONSTANTS.items())))
    if kind == "param":
        return Term(choices.pick("param", ("p", "t", "(p * t)", "cos(p)")), 1)
    axis = choices.pick("axis", range(len(scope.room)))
    index, position = INDICES[axis], POSITIONS[axis]
    places = (f"({index} % 3 - 1)", f"cos({position})", "random(9)", f"({index} / (n{position} + 3))")
    return Term(choices.pick("place", places), 1)


def box(choices, scope):
    axis = choices.pick("axis", range(len(scope.room)))
    index, cells = INDICES[axis], "n" + POSITIONS[axis]
    forms = (
        "{i} > 0",
        "{i} == 0",
        "{i} < {n} - 1",
        "2 <= {i} < {n} - 2",
        "{i} == floor({n} / 2)",
        "{i} < 17",
    )
    return choices.pick("box", (*forms, "{i} >= {n} * t + 0.0137", "inside(1)")).format(i=index, n=cells)


def condition(choices, scope, depth=1):
    weights = {"box": 3, "mask": 4 * bool(scope.masks), "parity": 1, "value": 2, "both": 2 * depth}
    kind = choices.prefer("condition", weights)
    if kind == "box":
        return box(choices, scope)
    if kind == "mask":
        offset = scope.shifted(choices)[0] if choices.chance("shifted", 0.3) else ""
        return choices.pick("negated", ("", "not ")) + choices.pick("mask", scope.masks) + offset
    if kind == "parity":
        return f"({' + '.join(INDICES[: len(scope.room)])}) % 2 == 0"
    if kind == "value":
        return (
            f"{leaf(choices, scope).text} {choices.pick('way', '<>')} {choices.pick('threshold', THRESHOLDS)}"
        )
    first, second = (condition(choices / side, scope, depth - 1) for side in "lr")
    return f"({first} {choices.prefer('joint', {'and': 3, 'or': 1})} {second})"


def combine(kind, choices, scope, a, b):
    if kind in "+-":
        return Term(f"({a.text} {kind} {b.text})", a.bound + b.bound)
    if kind == "*":
        return Term(f"({a.text} * {b.text})", a.bound * b.bound)
    if kind == "/":
        return Term(f"({a.text} / (2 + {b.within(1)}))", a.bound)
    if kind == "?":
        return Term(f"({condition(choices / 'if', scope)} ? {a.text} : {b.text})", max(a.bound, b.bound))
    return Term(f"{kind}({a.text}, {b.text})", max(a.bound, b.bound))


def stencil(choices, scope):
    """A weighted sum of one field's cells, which the simplifier has the most ways to rewrite."""
    name, terms, bound = choices.pick("field", scope.numbers), [], 0
    for point in range(2 + choices.pick("points", range(5))):
        weight = choices.pick(("weight", point), (1, -1, 2, -2, 0.25))
        terms.append(f"{weight} * {name}{scope.shifted(choices / point)[0]}")
        bound += abs(weight) * GHOST_BOUND
    return Term(f"({' + '.join(terms)})", bound)


def expression(choices, scope, depth=3):
    if depth == 0:
        return leaf(choices, scope)
    weights = {
        "leaf": 1,
        "first": 1e-9,
        "+": 3,
        "-": 2,
        "*": 2,
        "stencil": 2,
        "shift": 1,
        "flux": 1,
        "call": 2,
    }
    kind = choices.prefer("kind", weights | {"/": 0.7, "?": 1.2, "min": 0.3, "max": 0.3, "truth": 0.3})
    if kind in ("leaf", "stencil"):
        return (leaf if kind == "leaf" else stencil)(choices, scope)
    offset, there = scope.shifted(choices) if kind in ("shift", "flux") else ("", scope)
    a = expression(choices / "a", there, depth - 1)
    if kind in ("first", "shift"):  # the first is there for shrinking
        return Term(f"({a.text}){offset}" if offset else a.text, a.bound)
    if kind == "flux":
        return Term(f"(({a.text}){offset} - {a.text})", 2 * a.bound)
    if kind == "call":
        form, bound = choices.pick("function", list(FUNCTIONS.items()))
        return Term(f"({form.format(a.within(1))})", bound)
    if kind == "truth":
        return Term(f"({a.text} * ({condition(choices / 'if', scope)}))", a.bound)
    return combine(kind, choices, scope, a, expression(choices / "b", scope, depth - 1))
