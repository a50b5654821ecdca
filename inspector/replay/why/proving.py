"""Proving a cause in a model's request, and following it into the calls that wrote it."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import asdict, replace
from rapidfuzz.fuzz import token_set_ratio

from inspector.analysis.calls import ModelCall
from inspector.analysis.calls.responses import read_response
from inspector.analysis.expressions.expression import ExpressionError
from inspector.analysis.why.answers import evasion_in, gives_another_number, words_of
from inspector.analysis.why.explanation import Conclusion, Forecast, Fragment, ProvedPart, TaskPlace
from inspector.analysis.why.request import RequestPart, SplitRequest
from inspector.analysis.why.roles import roles_in
from inspector.analysis.why.searching import CauseSearch, Proof, Sample
from inspector.analysis.why.sentences import split_text
from inspector.analysis.why.symptom import (
    Symptom,
    has_words,
    leaves,
    numbers_in,
    reply_texts,
    spellings,
)
from inspector.analysis.why.trail import TextAuthor, Trail
from inspector.errors import Refusal
from inspector.protocol.calls import HttpRequest, HttpResponse
from inspector.replay.calls.made import Made
from inspector.replay.events import Notice
from inspector.replay.job import Job
from inspector.replay.process.launcher import Launcher
from inspector.replay.tasks.recorded import tasks_from
from inspector.replay.tasks.verifying import by_channel
from inspector.replay.why.culprit import Culprit, reply_line
from inspector.replay.why.forecasting import forecast, forecast_sentence
from inspector.replay.why.holding import HeldCall, NoModelCall
from inspector.replay.why.spending import KeepsFailing, OutOfBudget, Spending
from inspector.values import one_line, to_json
from inspector.values.messages import Message, as_message
from inspector.values.secrets import masked
from inspector.values.text import fold

_MOST_LINKS = 5
_SAMPLE_REPLIES = 3
_REWORDED = 60
"""How alike, of 100, a sentence of a subagent's task must be to its report to be cut."""


class Variation(NamedTuple):
    """How one copy of a request differs from it, by the numbers of its parts."""

    cut: frozenset[int]
    replaced: Mapping[int, str] = {}


Judge = Callable[[Sequence[tuple[Message, HttpResponse]]], Sequence[Sample | None]]
"""Say of each reply whether it makes the run go wrong, or give None where that cannot be told."""


class Searched(NamedTuple):
    verdict: Conclusion
    causes: tuple[ProvedPart, ...]
    needed: tuple[ProvedPart, ...]
    whole: tuple[int, int]
    bare: tuple[int, int]


@dataclass
class Prover:
    """The search for one symptom's causes, in as many calls as it leads to."""

    launcher: Launcher
    job: Job
    symptom: Symptom
    trail: Trail
    spending: Spending
    budget: int
    jobs: int
    keep: Sequence[str]
    clues: Sequence[str]
    good_text: str | None
    """All the words of a run that went well. What it lacks is looked at first."""
    notes: list[str] = field(default_factory=list)
    unfinished: bool = False
    _has_stopped: bool = False

    def prove(self, culprit: Culprit, *, only_a_model: bool) -> Searched:
        try:
            with self._held(culprit, only_a_model=only_a_model) as held:
                link = self._link(held, lambda each: [self._shows(held, *pair) for pair in each])
                link.symptom = self.symptom
                self._promise(culprit, held.request)
                for text in self.keep:
                    if not any(has_words(each.text, text) for each in link.split.passages):
                        self.notes.append(f"The text to keep, {text!r}, is not in the request.")
                searched = self._search(link, depth=1)
                if searched.verdict == "anyway":
                    self._note_what_is_never_cut(link.split)
                return searched
        except OutOfBudget:  # The task's earlier calls took it all.
            self.unfinished = True
            return Searched("budget", (), (), (0, 0), (0, 0))

    def _note_what_is_never_cut(self, split: SplitRequest) -> None:
        says = self.symptom.says or ""
        texts = (text for _, text in leaves(split.without(range(len(split.parts)))))
        sentences = (each.text for text in texts for each in split_text(text))
        left = (each for each in sentences if has_words(each, says) and each not in split.question)
        if text := next(left, None):
            self.notes.append(
                "The words are also in a text that is never cut, such as signed reasoning or a"
                f' schema: "{one_line(masked(text), 200)}"'
            )

    def _promise(self, culprit: Culprit, request: HttpRequest | None) -> None:
        """Say what the proof can cost, before the first thing is sent."""
        if self.spending.promised is None:
            most = forecast(culprit.call, self.budget, request, self.trail.calls)
            self.spending.promised = most
            self.job.on_event(Notice(forecast_sentence(most)))

    def _held(self, culprit: Culprit, *, only_a_model: bool) -> HeldCall:
        def before_sending(made: Made) -> None:
            self._promise(culprit, None)
            self.spending.check(1)
            self.spending.spent.calls += 1
            self.notes.append(
                f"An earlier call of {made.node} is not on record, and was sent once."
            )

        return HeldCall(self.launcher, culprit, self.job, before_sending, only_a_model=only_a_model)

    def _link(self, held: HeldCall, judge: Judge, carried: str = "") -> "_Link":
        def is_quoted(text: str) -> bool:
            is_passed_on = carried and token_set_ratio(fold(text), fold(carried)) >= _REWORDED
            return bool(is_passed_on) or self.symptom.is_quoted(text)

        if held.request.body.get("previous_response_id") or held.request.body.get("cachedContent"):
            self.notes.append("The provider keeps a part of this conversation, which is never cut.")
        split = SplitRequest(held.request.body, self.keep, is_quoted)
        call = held.culprit.call
        return _Link(held, split, self.spending, judge, call.message if call else None)

    def _shows(self, held: HeldCall, reply: Message, response: HttpResponse) -> Sample | None:
        failure = None
        if self.symptom.expression is None:
            is_wrong = self.symptom.is_in(reply)
        else:
            result = held.finished_with(response)
            failure = result.failure.summary if result.failure else None
            written = by_channel(result.writes, failed=bool(failure))
            try:
                is_wrong = self.symptom.is_true_of(written)
            except ExpressionError as error:
                is_wrong, failure = False, str(error)
        if reply.ending:
            failure = f"The reply was {reply.ending}."
        self.spending.note(None if is_wrong else failure)
        return Sample(is_wrong, reply_line(reply)) if is_wrong or not failure else None

    def _search(self, link: "_Link", depth: int, carried: str = "") -> Searched:
        def writer_of(part: RequestPart) -> str:
            origin, _ = self.trail.origin(part.passage, part.sentence, _as_call(link.held.culprit))
            return "code" if origin.kind == "system" else origin.written_by

        said = link.wrong_reply
        search = CauseSearch(
            lambda cuts: link.samples([*map(Variation, cuts)]),
            len(link.split.parts),
            roles_in(link.split, self.symptom, reply_line(said) if said else "", writer_of),
            hints=self._hints(link.split, carried),
            jobs=self.jobs,
        )
        verdict = self.run(search)
        causes = [self._cause(link, proof, depth) for proof in search.causes]
        needed = [self._located(link, proof)[0] for proof in search.needed]
        return Searched(verdict, tuple(causes), tuple(needed), search.whole, search.bare)

    def run(self, search: CauseSearch) -> Conclusion:
        """Run a search to its end, or as far as the budget and the provider allow."""
        verdict: Conclusion = "not_found"
        try:
            verdict = search.run()
        except OutOfBudget:
            verdict, self.unfinished, self._has_stopped = "budget", True, True
        except KeepsFailing as failing:
            if not self.spending.has_evidence:
                raise
            self._has_stopped = True
            self.notes.append(f"The search ended early. {failing}")
        if self.spending.spent.failed and not self.spending.has_evidence:
            raise Refusal("No trial gave any evidence.", self.spending.last_failure)
        return "found" if search.causes else verdict

    def _hints(self, split: SplitRequest, carried: str) -> dict[int, float]:
        """Weigh the parts that share rare words with what is wrong, or that a good run lacks."""
        sought = _terms(" ".join([*self.clues, carried]))
        shared = [sought & _terms(part.text) for part in split.parts]
        counts = Counter(word for words in shared for word in words)
        hints = {}
        for index, (part, words) in enumerate(zip(split.parts, shared, strict=True)):
            kind, tool = part.passage.kind, part.passage.tool
            hints[index] = 0.02 + sum(1 / counts[word] for word in words)
            if kind == "tool_description" and self.symptom.calls:
                hints[index] += 1 if tool == self.symptom.calls else 0.3
            if self.good_text is not None and kind not in ("system", "tool_description"):
                hints[index] += not any(each in self.good_text for each in spellings(part.text))
        return hints

    def _located(self, link: "_Link", proof: Proof) -> tuple[ProvedPart, TextAuthor | None]:
        culprit, part = link.held.culprit, link.split.parts[proof.part]
        fragment, author = self.trail.origin(part.passage, part.sentence, _as_call(culprit))
        changed = link.split.with_other_numbers(part) if proof.is_altered else None
        return replace(proved(fragment, proof, culprit.place), changed_to=changed), author

    def _cause(self, link: "_Link", proof: Proof, depth: int) -> ProvedPart:
        cause, author = self._located(link, proof)
        if author is None or depth >= _MOST_LINKS or self._has_stopped:
            return cause
        history = link.held.culprit.task.history
        tasks = [
            each for each in tasks_from(history, author.checkpoint) if each.task.id == author.task
        ]
        if not tasks:
            return cause
        culprit = Culprit(tasks[0], author.call)
        try:
            with self._held(culprit, only_a_model=author.call is None) as held:
                name = f"{'/'.join(culprit.task.path)}, from step {culprit.task.step}"
                text = f"A model wrote the cause, so the search goes on in {name}."
                self.job.on_event(Notice(text))
                earlier = self._link(held, _passed_on(link, proof, author), cause.text)
                earlier.each_trial = forecast(author.call, 1, held.request)
                found = self._search(earlier, depth + 1, cause.text)
        except NoModelCall as refusal:
            if author.call:
                self.notes.append(f"The cause could not be followed. {refusal.cause}")
            return cause
        except OutOfBudget:
            self.unfinished = True
            return replace(cause, followed="budget")
        first, *others = found.causes or (None,)
        also = tuple(filter(None, others))
        return replace(cause, leads_to=first, also=also, followed=found.verdict)


@dataclass
class _Link:
    """One held call of the chain, and how its replies are judged."""

    held: HeldCall
    split: SplitRequest
    spending: Spending
    judge: Judge
    wrong_reply: Message | None
    """The recorded one, or else the first trial's that went wrong."""
    each_trial: Forecast | None = None
    """What a trial costs, where that is not what the user was told at the start."""
    symptom: Symptom | None = None
    """What is wrong with its reply, if it is the last call of the chain."""

    def samples(self, changes: Sequence[Variation]) -> list[Sample | None]:
        if self.each_trial:
            self.spending.check_price(self.each_trial.scaled(len(changes)))
        responses = self.spending.send(self.held, [self.split.without(*each) for each in changes])
        replies = {
            index: (reply, response)
            for index, response in enumerate(responses)
            if response and (reply := as_message(read_response(response)))
        }
        samples: list[Sample | None] = [None] * len(changes)
        for index, sample in zip(replies, self.judge([*replies.values()]), strict=True):
            reply = replies[index][0]
            if sample and sample.wrong:
                self.wrong_reply = self.wrong_reply or reply
            elif sample:
                beside = reply, self.wrong_reply, self.split.question, self.symptom
                sample = sample._replace(
                    asks_again=self._asked_again(reply),
                    evasion=evasion_in(*beside),
                    has_another_number=gives_another_number(*beside),
                )
            samples[index] = sample
        return samples

    @cached_property
    def _results(self) -> dict[tuple[str, str], frozenset[int]]:
        """The parts of each earlier call's result, by its tool and its arguments."""
        found: dict[tuple[str, str], set[int]] = {}
        for index, part in enumerate(self.split.parts):
            for passage, _ in part.places:
                if passage.kind == "tool_result" and (call := passage.call):
                    found.setdefault((call.tool, _written(call.arguments)), set()).add(index)
        return {call: frozenset(parts) for call, parts in found.items()}

    def _asked_again(self, reply: Message) -> list[frozenset[int]]:
        """Return the parts of each tool result that a reply asks for again.

        A model seldom words a query in the same way twice, so the tool alone may do.
        """
        results = []
        for call in reply.tool_calls:
            same = self._results.get((call.name, _written(to_json(call.args))))
            of_tool = [parts for (tool, _), parts in self._results.items() if tool == call.name]
            results += [same] if same else of_tool
        return results


def _terms(text: str) -> set[object]:
    return {*words_of(text), *numbers_in(text)}


def _written(arguments: object) -> str:
    return json.dumps(arguments, sort_keys=True)


def _passed_on(later: _Link, proof: Proof, author: TextAuthor) -> Judge:
    """Return the judge that puts a new reply where the recorded one stands in a later request.

    Looking for the same words again would fail, since a model seldom repeats itself.
    """
    parts = later.split.parts
    path, carried = parts[proof.part].passage.path, parts[proof.part].text
    recorded = {
        index
        for index, part in enumerate(parts)
        if part.passage.path == path and any(each in author.text for each in spellings(part.text))
    }

    def judge(replies: Sequence[tuple[Message, HttpResponse]]) -> Sequence[Sample | None]:
        texts = [dict(reply_texts(reply)).get(author.place, "") for reply, _ in replies]
        cut = proof.also_cut | recorded
        samples = iter(
            later.samples([Variation(cut, {proof.part: text}) for text in texts if text])
        )
        verdicts: list[Sample | None] = []
        for text, (reply, _) in zip(texts, replies, strict=True):
            sample = next(samples) if text else Sample(False, reply_line(reply))
            if sample and text:
                sample = Sample(sample.wrong, f"{_nearest(text, carried)} ⇒ {sample.reply}")
            verdicts.append(sample if sample and (sample.wrong or not reply.ending) else None)
        return verdicts

    return judge


def _nearest(text: str, sentence: str) -> str:
    """Return the sentence of a text that is most like this one."""
    sentences = [each.text for each in split_text(masked(text))] or [text]
    return one_line(max(sentences, key=lambda each: token_set_ratio(each, sentence)), 200)


def _as_call(culprit: Culprit) -> ModelCall:
    task = culprit.task
    return culprit.call or ModelCall(task.checkpoint, task.step, "", task.path, "rebuilt", None)


def proved(fragment: Fragment, proof: Proof, sent_to: TaskPlace) -> ProvedPart:
    """Return a fragment together with its test."""
    present, absent = proof.tallies
    commonest = Counter(proof.other_replies).most_common(1)
    return ProvedPart(
        **asdict(fragment),
        present=(present.wrong, present.of),
        absent=(absent.wrong, absent.of),
        replies=tuple(dict.fromkeys(proof.wrong_replies))[:_SAMPLE_REPLIES],
        instead=commonest[0][0] if commonest else "",
        relation=proof.relation,
        sent_to=sent_to,
    )
