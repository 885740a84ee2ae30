"""Seeded choices that can be shrunk.

Each choice has a path, and its value depends only on the seed and that path. So one can be lowered without
disturbing the others, and whatever is built from them stays valid. Zero is always the simplest.
"""

import hashlib


class Choices:
    def __init__(self, seed, lowered=None, made=None, path=()):
        self.seed, self.lowered, self.path = seed, lowered or {}, path
        self.made = {} if made is None else made

    def __truediv__(self, name):
        return Choices(self.seed, self.lowered, self.made, (*self.path, name))

    def weighted(self, name, weights):
        """The number of one of the weights."""
        path = (*self.path, name)
        digest = hashlib.blake2b(repr((self.seed, path)).encode(), digest_size=6).digest()
        left, value = int.from_bytes(digest, "little") / 2**48 * sum(weights), 0
        while left >= weights[value]:
            left -= weights[value]
            value += 1
        self.made[path] = min(value, self.lowered.get(path, value))
        return self.made[path]

    def pick(self, name, options):
        return options[self.weighted(name, [1] * len(options))]

    def prefer(self, name, weights):
        """A key of a dictionary of weights. Those of weight 0 are never given."""
        options = [option for option, weight in weights.items() if weight]
        return options[self.weighted(name, [weights[option] for option in options])]

    def chance(self, name, probability):
        return self.weighted(name, [1 - probability, probability]) == 1


def shrink(seed, build, fails, tries=400):
    """Lowers choices while what `build` makes of them still `fails`, and gives the last such thing."""
    lowered, choices = {}, Choices(seed)
    best, passing, improved = build(choices), set(), True
    while improved:
        improved = False
        for path in sorted(choices.made, key=len):
            value = choices.made.get(path, 0)
            for lower in sorted({0, value // 2, value - 1} - {-1, value}):
                trial = Choices(seed, {**lowered, path: lower})
                candidate = build(trial)
                if candidate in passing or (candidate != best and (tries := tries - 1) < 0):
                    continue
                if candidate == best or fails(candidate):
                    improved |= candidate != best
                    lowered, choices, best = trial.lowered, trial, candidate
                    break
                passing.add(candidate)
    return best
