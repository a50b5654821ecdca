"""The search for a cause: locate a part, test it on fresh trials, and go on until they suffice.

It knows the parts only by number, so it serves for a request's sentences and for the values in
which two runs differ.
"""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil, log
from statistics import median
from typing import Literal, NamedTuple

from rapidfuzz.fuzz import token_sort_ratio

from inspector.analysis.why.answers import Evasion
from inspector.analysis.why.locating import Answer, Belief, Tally
from inspector.analysis.why.roles import Roles

Relation = Literal["alone", "together", "either"]
Ending = Literal["found", "anyway", "rare", "not_found"]

_SURE = 0.95
_SURE_OF_A_PART = 0.85
"""Lower, since a part is yet to be tested."""
_CONFIRMATIONS = 3
"""How often it must go wrong with all else cut, before the search looks no further."""
_ACCEPT = 100
"""An innocent part reaches this score at most once in as many tests, whenever one stops."""
_DROP = 1 / 20
_FAITH_IN_RATES = 6
"""How many pairs of a test weigh as much as the rates that were seen while locating."""
_MOST_ASIDE = 6
_MOST_FAILURES = 6
_ALIKE = 55
_GLIMPSE = 2
"""By how many trials one outcome must lead, where that accuses nothing."""


class Sample(NamedTuple):
    """What came of one trial."""

    wrong: bool
    reply: str
    """What the model said or did."""
    asks_again: Sequence[Collection[int]] = ()
    """For each earlier tool call that it repeated, the parts of that call's result."""
    evasion: Evasion | None = None
    """What it did in place of answering."""
    has_another_number: bool = False


Ask = Callable[[Sequence[frozenset[int]]], Sequence[Sample | None]]
"""Run a trial without each set of parts. One that failed gives None, and is no evidence.

`~part` stands for that part with other numbers.
"""


@dataclass
class Proof:
    """The fresh trials of one part, in pairs that differ only in having it."""

    part: int
    also_cut: frozenset[int]
    present: list[Sample] = field(default_factory=list)
    absent: list[Sample] = field(default_factory=list)
    relation: Relation = "alone"
    is_altered: bool = False
    """Whether it was given other numbers, and not cut."""

    @property
    def absence(self) -> frozenset[int]:
        return self.also_cut | {~self.part if self.is_altered else self.part}

    @property
    def evasion(self) -> Evasion | None:
        """What the model does without the part, if it mostly gives no answer."""
        ways = [each.evasion for each in self.absent if not each.wrong]
        counts = Counter(filter(None, ways))
        return counts.most_common(1)[0][0] if 2 * counts.total() > len(ways) else None

    @property
    def tallies(self) -> tuple[Tally, Tally]:
        present, absent = (
            Tally(sum(each.wrong for each in side), len(side))
            for side in (self.present, self.absent)
        )
        return present, absent

    @property
    def wrong_replies(self) -> list[str]:
        return [each.reply for each in self.present if each.wrong]

    @property
    def other_replies(self) -> list[str]:
        return [each.reply for each in self.absent if not each.wrong]


class CauseSearch:
    """A search among numbered parts for those that cause a wrong result.

    `causes` and `needed` hold what is proved so far, also when `ask` has raised.

    `hints` give some parts more weight. Without `roles`, the parts are the values of a state.
    """

    def __init__(
        self,
        ask: Ask,
        count: int,
        roles: Roles | None = None,
        *,
        hints: Mapping[int, float] | None = None,
        jobs: int = 1,
    ) -> None:
        self._are_values, self._roles = roles is None, roles or Roles()
        quoted, spared = set(self._roles.quoted), self._roles.spared
        self._ask, self._quoted, self._jobs = ask, quoted, jobs
        self._proved: list[Proof] = []
        self._fetched: list[Proof] = []
        # With the quoted parts last, the first trials leave the model all that it needs.
        self._row = sorted(range(count), key=lambda part: (part not in spared, part in quoted))
        self._weights = [float(part not in spared) for part in self._row]
        self._add_weight(hints or {}, 0.5)
        self._add_weight(dict.fromkeys(quoted, 1.0), 2)
        self._kept = set(spared)
        self._cut: set[int] = set()
        self._doubted: list[int] = []
        """Those whose cutting changed nothing. Another part may have stood in for them."""
        self._seen: dict[int, Tally] = {}
        self._repeated: set[Collection[int]] = set()
        self._dropped = 0
        self._gates: set[int] = set()
        """Those without which the model does not come to what another part decides."""
        self._has_ended = False
        self._rates = 0.9, 0.1
        self.whole, self.bare = Tally(), Tally()
        """The trials of the whole request, and of the one with nothing but what is needed."""

    @property
    def causes(self) -> list[Proof]:
        causes = [proof for proof in self._proved if not self._derails(proof)]
        for proof in causes:
            if proof.relation != "either":
                proof.relation = "together" if len(causes) > 1 else "alone"
        return causes

    @property
    def needed(self) -> list[Proof]:
        return [*self._fetched, *filter(self._derails, self._proved)]

    def run(self) -> Ending:
        answer = self._search()
        if answer == "always" and not self.causes and self._roles.spared:
            self._release_spared()
            answer = self._search()
        self._has_ended = True
        if answer == "always" and not self.causes:
            self._try_other_numbers()
        if self.causes:
            return "found"
        if answer == "always":
            return "anyway"
        return "rare" if answer == "never" and 2 * self.whole.wrong < self.whole.of else "not_found"

    def _search(self) -> Answer | None:
        answer: Answer | None = None
        while len(self._doubted) <= _MOST_ASIDE + len(self._quoted):
            if not isinstance(answer := self._locate(), int):
                break
            self._settle(answer)
        if answer == "never":
            self._try_doubted_again(None)
        return answer

    def _release_spared(self) -> None:
        """Search among the spared parts, which begin the row. No other is needed any more."""
        spared = self._roles.spared
        self._kept.difference_update(spared)
        self._weights = [float(part in spared) for part in self._row]
        self._seen, self.bare = {len(spared): self._seen.get(0, Tally())}, Tally()

    def _try_other_numbers(self) -> None:
        """Test each needed number by putting another in its place.

        The model needs a number that its answer derives from, but another gives another.
        """
        for needed in self.needed:
            proof = Proof(needed.part, needed.also_cut, is_altered=True)
            if proof.part not in self._roles.numbers or proof.part in self._roles.given:
                continue
            if self._glimpse(proof) == "right" and self._test(proof) and _answers(proof):
                self._proved = [*(each for each in self._proved if each is not needed), proof]
                self._fetched = [each for each in self._fetched if each is not needed]

    def _glimpse(self, proof: Proof) -> Literal["wrong", "right"] | None:
        """Return how the model answers without a part, by a few trials. None if it does not."""
        seen, lead = Proof(proof.part, proof.also_cut, is_altered=proof.is_altered), 0
        for _ in range(2 * _GLIMPSE):
            seen.absent += filter(None, self._trials([proof.absence] * (_GLIMPSE - abs(lead))))
            lead = sum(1 if each.wrong else -1 for each in seen.absent)
            if abs(lead) >= _GLIMPSE:
                return "wrong" if lead > 0 else "right" if _answers(seen) else None
        return None

    def _add_weight(self, shares: Mapping[int, float], times: float) -> None:
        """Give these parts, together, so many times the weight that all have now."""
        extra = times * sum(self._weights) / (sum(shares.values()) or 1)
        for place, part in enumerate(self._row):
            if self._weights[place]:
                self._weights[place] += extra * shares.get(part, 0)

    def _locate(self) -> Answer | None:
        """Return the place in the row at which it goes wrong. None if no trial can tell."""
        always = 0.5 if self._proved or self._fetched else 0.1
        refused: list[int] = []
        while True:
            belief = Belief(self._weights, always, self._seen)
            answer, probability = belief.best()
            if not _is_sure(answer, probability):
                lengths = self._next_lengths(belief, always, refused)
            elif answer == "always" and (missing := _CONFIRMATIONS - self._lead_at_start()) > 0:
                lengths = [0] * min(missing, self._jobs) if refused.count(0) < 3 else []
            else:
                self._rates = belief.rates()
                return answer
            if not lengths:
                return None
            cuts = [frozenset({*self._row[length:], *self._cut} - self._kept) for length in lengths]
            for length, cut, sample in zip(lengths, cuts, self._trials(cuts), strict=True):
                if sample is None:
                    refused.append(length)
                    continue
                # Chance makes a model answer rightly more often than it makes it fetch again.
                weight = 2 if any(map(cut.intersection, sample.asks_again)) else 1
                self._seen[length] = self._seen.get(length, Tally()).plus(sample.wrong, weight)
                self._note_repeats(sample, cut)

    def _lead_at_start(self) -> int:
        """Return how much speaks for going wrong with no further part. Two replies offset one."""
        wrong, of = self._seen.get(0, Tally())
        return wrong - (of - wrong) // 2

    def _next_lengths(self, belief: Belief, always: float, refused: list[int]) -> list[int]:
        """Plan trials to run side by side: each as if those before it went as is likeliest."""
        lengths: list[int] = []
        seen = dict(self._seen)
        while choice := belief.most_telling(lambda length: refused.count(length) < 3):
            length, chance = choice
            lengths.append(length)
            # An answer is worth more once the one before it is known, so half the jobs idle.
            if len(lengths) >= self._jobs // 2:
                break
            seen[length] = seen.get(length, Tally()).plus(chance > 0.5)
            belief = Belief(self._weights, always, seen)
            if _is_sure(*belief.best()):
                break
        return lengths

    def _trials(self, cuts: Sequence[frozenset[int]]) -> Sequence[Sample | None]:
        samples = self._ask(cuts)
        for cut, sample in zip(cuts, samples, strict=True):
            if sample and not cut:
                self.whole = self.whole.plus(sample.wrong)
            if sample and len(cut) + len(self._kept) == len(self._row):
                self.bare = self.bare.plus(sample.wrong)
        return samples

    def _note_repeats(self, sample: Sample, cut: frozenset[int]) -> None:
        """Note the tool results that a reply asks for again.

        A model that calls a tool again probably misses a part of that tool's result.
        """
        results = [r for r in sample.asks_again if r not in self._repeated and cut.intersection(r)]
        self._repeated.update(results)
        if results:
            self._add_weight({part: 1 / len(each) for each in results for part in each}, 1)

    def _settle(self, place: int) -> None:
        """Test the part at that place, and from then on always keep it or always cut it."""
        part, whole = self._row[place], len(self._row)
        proof = Proof(part, frozenset(self._cut))
        matters = self._is_only_fetched(proof) or self._test(proof)
        self._weights[place] = 0
        if matters is None:  # It cannot be cut, so nothing can be said of it.
            self._kept.add(part)
            self._seen = {n: tally for n, tally in self._seen.items() if n > place}
            return
        # The earlier trials that had it, or that lacked it, still count.
        self._seen = {n: tally for n, tally in self._seen.items() if (n > place) == matters}
        tally = proof.tallies[0 if matters else 1]
        self._seen[whole] = self._seen.get(whole, Tally()).plus(*tally)
        if not matters:
            self._cut.add(part)
            self._doubted.append(part)
            return
        self._kept.add(part)
        self.bare = Tally()
        if self._record(proof):
            self._try_doubted_again(proof)

    def _is_only_fetched(self, proof: Proof) -> bool:
        """Return whether two trials show that the model merely needs a part. That accuses none."""
        if proof.part in self._quoted or not any(proof.part in each for each in self._repeated):
            return False
        proof.absent = list(filter(None, self._trials([proof.absence] * _GLIMPSE)))
        if not (is_fetched := self._is_fetched_again(proof)):
            proof.absent = []
        return is_fetched

    def _record(self, proof: Proof) -> bool:
        """Note a part that matters, and return whether it is a cause."""
        if proof.part in self._quoted and self._has_the_number_by_chance(proof):
            self._quoted.remove(proof.part)
        is_cause = proof.part not in self._roles.given and not self._is_fetched_again(proof)
        (self._proved if is_cause else self._fetched).append(proof)
        if is_cause and self._standing(proof) != "needed":
            self._find_gates(proof)
        return is_cause and self._standing(proof) != "needed"

    def _find_gates(self, proof: Proof) -> None:
        """Where two parts matter in different ways, ask the model without both.

        It then replies as it does without the one that it needs, since it never gets to the other.
        """
        for other in [] if self._are_values else self._proved[:-1]:
            pair, standing = (proof, other), self._standing(other)
            has_a_value = any(each.part in self._roles.values for each in pair)
            is_open = standing == self._standing(proof) or (has_a_value and standing != "needed")
            if not is_open or any(map(self._is_evident, pair)):
                continue
            if _likeness(proof.other_replies, other.other_replies) >= _ALIKE:
                continue
            samples = self._trials([proof.absence | other.absence] * _GLIMPSE)
            replies = [each.reply for each in samples if each and not each.wrong]
            gate = max(pair, key=lambda each: _likeness(replies, each.other_replies))
            if _likeness(replies, gate.other_replies) >= _ALIKE:
                self._gates.add(gate.part)

    def _has_the_number_by_chance(self, proof: Proof) -> bool:
        """Return whether the model needs a part, and stays as wrong if that has another number."""
        if _answers(proof) or proof.part not in self._roles.numbers:
            return False
        return self._glimpse(Proof(proof.part, proof.also_cut, is_altered=True)) == "wrong"

    def _try_doubted_again(self, stand_in: Proof | None) -> None:
        """Test each part whose cutting changed nothing, now without what stood in for it."""
        doubted, self._doubted = self._doubted, []
        others = self._cut | ({stand_in.part} if stand_in else set())
        for part in doubted:
            proof = Proof(part, frozenset(others - {part}))
            if self._test(proof) and self._record(proof):
                rivals = [stand_in] if stand_in else [p for p in self._proved if p.part in doubted]
                if rivals != [proof]:
                    for each in (proof, *rivals):
                        each.relation = "either"

    def _test(self, proof: Proof) -> bool | None:
        """Return whether the part matters, by a sequential test. None if its trials keep failing.

        Each pair multiplies the score by how much likelier it is at the expected rates than at
        their mean. If the part does nothing, the score is not expected to grow.
        """
        # Each test that fails raises the bar, so that many tests do not add up to a false alarm.
        score, bar = 1.0, _ACCEPT * (1 + self._dropped)
        pair = [proof.also_cut, proof.absence]
        # Rates that follow the trials would take long to give up, so the first ones decide that.
        as_located, failures = 1.0, 0
        unpaired: tuple[list[Sample], list[Sample]] = [], []
        while score < bar and (score > 1 or min(score, as_located) > _DROP):
            if failures >= _MOST_FAILURES:
                return None
            if self._is_fetched_again(proof):
                return True
            often, seldom = self._expected_rates(proof)
            best = _evidence(True, False, often, seldom)
            pairs = min(max(self._jobs // 2, 1), ceil(log(bar / score) / log(best)))
            # A trial whose partner failed waits for the next one.
            sides = [side for n in range(pairs) for side in (0, 1) if n >= len(unpaired[side])]
            samples = self._trials([pair[side] for side in sides])
            for side, sample in zip(sides, samples, strict=True):
                unpaired[side].extend(filter(None, [sample]))
            failures = 0 if all(unpaired) else failures + pairs
            while all(unpaired):
                present, absent = (each.pop(0) for each in unpaired)
                score *= _evidence(present.wrong, absent.wrong, *self._expected_rates(proof))
                as_located *= _evidence(present.wrong, absent.wrong, *self._rates)
                proof.present.append(present)
                proof.absent.append(absent)
        self._dropped += score < bar
        return score >= bar

    def _expected_rates(self, proof: Proof) -> tuple[float, float]:
        often, seldom = (
            (rate * _FAITH_IN_RATES + tally.wrong) / (_FAITH_IN_RATES + tally.of)
            for rate, tally in zip(self._rates, proof.tallies, strict=True)
        )
        middle = min(max((often + seldom) / 2, 0.2), 0.8)
        return (often, seldom) if often - seldom >= 0.3 else (middle + 0.15, middle - 0.15)

    def _is_fetched_again(self, proof: Proof) -> bool:
        """Whether the model, without this part, only calls the tool that gave it.

        A part with the wrong words is their source, whatever the model does without it.
        """
        return _calls_for_it(proof) and proof.part not in self._quoted

    def _standing(self, proof: Proof) -> Literal["cause", "if alone", "needed"]:
        """Return what a part that matters is, by what the model does without it."""
        part, evasion, roles = proof.part, proof.evasion, self._roles
        if proof.is_altered:
            return "cause"
        if part in self._gates and proof.relation != "either":
            return "needed"
        if evasion == "loses form":  # It may list the labels, the wrong one among them.
            return "if alone" if self._has_the_words(proof) else "needed"
        if part in self._quoted and not (evasion and part in roles.naming):
            return "cause"
        if evasion and roles.is_mended_by(part, evasion):
            return "cause"
        if evasion:
            is_source = part in self._quoted or roles.is_source(part, evasion)
            return "if alone" if is_source else "needed"
        return "if alone" if part in roles.purposes and proof.relation != "either" else "cause"

    def _derails(self, proof: Proof) -> bool:
        """Return whether cutting a part only stops the model answering.

        Beside an evident cause, that also shows in replies that are like neither the wrong ones nor
        those without that cause.
        """
        plain = [each for each in self._proved if self._standing(each) == "cause"]
        if (standing := self._standing(proof)) != "cause":
            return standing == "needed" or bool(plain) or not self._has_ended
        evident = [each.other_replies for each in plain if self._is_evident(each)]
        if not evident or self._is_evident(proof) or proof.relation == "either":
            return False
        answers = proof.wrong_replies, *evident
        return all(_likeness(proof.other_replies, each) < _ALIKE for each in answers)

    def _is_evident(self, proof: Proof) -> bool:
        return self._has_the_words(proof) or any(each.has_another_number for each in proof.absent)

    def _has_the_words(self, proof: Proof) -> bool:
        return proof.part in self._quoted and proof.part not in self._roles.naming


def _answers(proof: Proof) -> bool:
    """A model that has every value, and declines, has decided so."""
    decides = proof.is_altered and proof.evasion == "declines"
    return (decides or not proof.evasion) and not _calls_for_it(proof)


def _calls_for_it(proof: Proof) -> bool:
    """Return whether, without the part, the model mostly repeats the call that gave it."""
    present, absent = (
        sum(any(proof.part in result for result in each.asks_again) for each in side)
        for side in (proof.present, proof.absent)
    )
    return absent >= _GLIMPSE and 2 * (absent - present) > len(proof.absent)


def _is_sure(answer: Answer, probability: float) -> bool:
    return probability >= (_SURE_OF_A_PART if isinstance(answer, int) else _SURE)


def _evidence(present: bool, absent: bool, often: float, seldom: float) -> float:
    def chance(wrong: bool, rate: float) -> float:
        return rate if wrong else 1 - rate

    mean = (often + seldom) / 2
    return (chance(present, often) * chance(absent, seldom)) / (
        chance(present, mean) * chance(absent, mean)
    )


def _likeness(replies: Sequence[str], others: Sequence[str]) -> float:
    """Return how alike in words replies are to the nearest of the others, from 0 to 100."""
    pairs = [
        max((token_sort_ratio(one[:500], other[:500]) for other in others[:10]), default=0)
        for one in replies[:5]
    ]
    return median(pairs) if pairs else 0
