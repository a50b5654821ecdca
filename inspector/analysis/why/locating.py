"""Finding, from noisy answers, the part at which a growing request begins to go wrong.

The parts stand in a row, and a trial keeps the first few. Each part is a hypothesis: requests
that have it go wrong often, and shorter ones seldom. Two more say that length makes no difference.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from math import exp, log
from typing import Literal, NamedTuple

Answer = int | Literal["always", "never"]

_RATES = [
    (often, seldom)
    for often in (0.98, 0.85, 0.65, 0.45)
    for seldom in (0.02, 0.12, 0.28)
    if often - seldom >= 0.35
]
"""How often a model may go wrong with the part, and without."""
_QUANTILES = [step / 10 for step in range(1, 10)]
_NEVER = 0.05


class Tally(NamedTuple):
    wrong: int = 0
    of: int = 0

    def plus(self, wrong: int, of: int = 1) -> "Tally":
        return Tally(self.wrong + wrong, self.of + of)


class Belief:
    """The probability of each hypothesis, given `seen`: the tallies by number of parts kept.

    `weights` say how likely each part is beforehand, and `always` that none is needed.
    """

    def __init__(self, weights: Sequence[float], always: float, seen: dict[int, Tally]) -> None:
        self._weights, self._before = weights, [0.0, *accumulate(weights)]
        self._edges = sorted({0, len(weights), *seen})
        share = (1 - always - _NEVER) / (self._before[-1] or 1)
        stretches = (self._before[b] - self._before[a] for a, b in pairwise(self._edges))
        priors = [always, *(share * weight for weight in stretches), _NEVER]
        # A row is "always", a stretch of parts that no trial has told apart, or "never".
        below = [Tally()]
        for edge in self._edges:
            below.append(below[-1].plus(*seen.get(edge, Tally())))
        total = below[-1]
        logs = [
            [_log_chance(each, seldom) + _log_chance(above, often) for often, seldom in _RATES]
            for each in below
            for above in [total.plus(-each.wrong, -each.of)]
        ]
        top = max(max(row) for row, prior in zip(logs, priors, strict=True) if prior)
        rows = [
            [prior * exp(min(each - top, 0)) for each in row]
            for row, prior in zip(logs, priors, strict=True)
        ]
        scale = sum(map(sum, rows))
        self._rows = [[each / scale for each in row] for row in rows]
        self._masses = [sum(row) for row in self._rows]

    def best(self) -> tuple[Answer, float]:
        """Return the likeliest hypothesis and its probability."""
        found: list[tuple[Answer, float]] = [
            ("always", self._masses[0]),
            ("never", self._masses[-1]),
        ]
        for (start, end), mass in zip(pairwise(self._edges), self._masses[1:], strict=False):
            if mass > 0.01:
                part = max(range(start, end), key=self._weights.__getitem__)
                found.append((part, mass * self._share(start, end, part, part + 1)))
        return max(found, key=lambda each: each[1])

    def rates(self) -> tuple[float, float]:
        """Return how often the model is expected to go wrong with the part, and without."""
        columns = [sum(column) for column in zip(*self._rows, strict=True)]
        often, seldom = (
            sum(mass * rates[side] for mass, rates in zip(columns, _RATES, strict=True))
            for side in (0, 1)
        )
        return often, seldom

    def most_telling(self, usable: Callable[[int], bool]) -> tuple[int, float] | None:
        """Return how many parts the next trial should keep, and its chance of going wrong.

        None if only trials that are not `usable` would tell anything.
        """
        chance, noise = self._outlook(_identity), self._outlook(_entropy)
        lengths = sorted({*self._edges, *self._quantiles()})
        gains = {each: _entropy(chance(each)) - noise(each) for each in lengths}
        length = max(filter(usable, lengths), key=gains.__getitem__, default=None)
        if length is None or gains[length] < max(gains.values()) / 10:
            return None
        return length, chance(length)

    def _outlook(self, measure: Callable[[float], float]) -> Callable[[int], float]:
        """Return what to expect of a measure of the rate, by the number of parts kept."""
        measures = [(measure(often), measure(seldom)) for often, seldom in _RATES]
        without = 0.0
        gains = []
        for row in self._rows:
            pairs = list(zip(row, measures, strict=True))
            without += sum(mass * seldom for mass, (_, seldom) in pairs)
            gains.append(sum(mass * (often - seldom) for mass, (often, seldom) in pairs))
        sums = list(accumulate(gains))

        def expected(length: int) -> float:
            row = bisect_left(self._edges, length)
            if self._edges[row] == length:
                return without + sums[row]
            start, end = self._edges[row - 1], self._edges[row]
            return without + sums[row - 1] + gains[row] * self._share(start, end, start, length)

        return expected

    def _quantiles(self) -> list[int]:
        sums, lengths = [0.0, *accumulate(self._masses[1:-1])], []
        for quantile in _QUANTILES if sums[-1] > 0 else ():
            wanted = quantile * sums[-1]
            row = max(bisect_left(sums, wanted), 1)
            start, end = self._edges[row - 1], self._edges[row]
            low, high = self._before[start], self._before[end]
            weight = low + (high - low) * (wanted - sums[row - 1]) / (self._masses[row] or 1)
            length = bisect_left(self._before, weight, start + 1, end)
            lengths += [length - 1, length]
        return lengths

    def _share(self, start: int, end: int, first: int, last: int) -> float:
        """Return the share of a stretch's weight that lies between `first` and `last`."""
        whole = self._before[end] - self._before[start]
        return (self._before[last] - self._before[first]) / whole if whole > 0 else 0


def _log_chance(tally: Tally, rate: float) -> float:
    return tally.wrong * log(rate) + (tally.of - tally.wrong) * log(1 - rate)


def _entropy(chance: float) -> float:
    return -chance * log(chance) - (1 - chance) * log(1 - chance)


def _identity(chance: float) -> float:
    return chance
