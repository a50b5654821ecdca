"""Sending a search's trials: within the budget, side by side, and never twice."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus

from inspector.analysis.calls.bodies import model_of
from inspector.analysis.calls.responses import read_response
from inspector.analysis.prices import price
from inspector.analysis.why.explanation import Explanation, Forecast, Spent
from inspector.analysis.why.kept import KeptSearch
from inspector.errors import Refusal
from inspector.protocol.calls import CopySent, HttpResponse
from inspector.protocol.rows import Json
from inspector.replay.events import Notice
from inspector.replay.job import Job
from inspector.replay.why.culprit import Culprit
from inspector.replay.why.holding import HeldCall
from inspector.values import one_line
from inspector.values.messages import as_message
from inspector.values.secrets import masked_error

_BUSY = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE, 529)
_MOST_WAITS = 7
_LONGEST_WAIT_SECONDS = 120
_MOST_FAILURES_IN_A_ROW = 12


class OutOfBudget(Exception):
    pass


class KeepsFailing(Refusal):
    """So many trials failed in a row that more would tell nothing."""


class Spending:
    """Counts the trials of one search. Kept ones count too, so that a budget is for the whole."""

    def __init__(
        self,
        culprit: Culprit,
        job: Job,
        budget: int,
        jobs: int,
        on_progress: Callable[[Spent], None],
        *,
        fresh: bool,
    ) -> None:
        self._job, self._budget, self._jobs, self._fresh = job, budget, jobs, fresh
        self._on_progress = on_progress
        self._in_a_row = 0
        self.spent = Spent()
        self.promised: Forecast | None = None
        self.has_evidence = False
        self.last_failure = ""
        self._kept: KeptSearch | None = None
        try:
            self._kept = KeptSearch(culprit.task.history, culprit.task.checkpoint)
        except Refusal as refusal:
            self._keep_nothing(refusal)

    def _keep_nothing(self, refusal: Refusal) -> None:
        self.close()
        self._job.on_event(Notice(f"{refusal.cause} So this search's trials are not kept."))

    def close(self, result: Explanation | None = None) -> None:
        kept, self._kept = self._kept, None
        if kept:
            with suppress(Refusal):
                if result:
                    kept.add_result(result)
            kept.close()

    def check(self, count: int) -> None:
        """Raise `OutOfBudget` unless so many more trials fit."""
        if self.spent.trials + count > self._budget:
            raise OutOfBudget

    def check_price(self, more: Forecast) -> None:
        """Raise `OutOfBudget` if these calls would pass the promised dollars, or else tokens."""
        most, spent = self.promised, self.spent
        if most and most.cost and more.cost:
            if (spent.cost or 0) + more.cost > most.cost:
                raise OutOfBudget
        elif most and most.tokens and spent.tokens + (more.tokens or 0) > most.tokens:
            raise OutOfBudget

    def show_progress(self) -> None:
        self._on_progress(self.spent)

    def note(self, failure: str | None) -> None:
        """Note that a trial gave evidence, or why it did not."""
        self._in_a_row = self._in_a_row + 1 if failure else 0
        self.has_evidence |= not failure
        if failure:
            self.spent.failed += 1
            self.last_failure = one_line(masked_error(failure), 300)
        if self._in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise KeepsFailing(f"{self._in_a_row} trials failed in a row.", self.last_failure)

    def send(self, held: HeldCall, bodies: Sequence[Json]) -> list[HttpResponse | None]:
        """Return a response to each body, or None where the request was refused or failed."""
        self.check(len(bodies))
        kept = self._kept
        names = [kept.name(held.request._replace(body=body)) if kept else "" for body in bodies]
        responses = [kept.take(name) if kept and not self._fresh else None for name in names]
        due = [index for index, response in enumerate(responses) if response is None]
        self.spent.reused += len(bodies) - len(due)
        waits = 0
        while due:
            batch, due = due[: self._jobs], due[self._jobs :]
            self.check(len(batch))
            self.spent.calls += len(batch)
            answers = dict(zip(batch, held.send([bodies[index] for index in batch]), strict=True))
            busy = {
                i: a.response for i, a in answers.items() if a.response and _is_busy(a.response)
            }
            # What was paid for is kept before a failure can end the search.
            for index, answer in sorted(answers.items(), key=lambda item: bool(_failure(item[1]))):
                if index not in busy:
                    responses[index] = self._received(held, names[index], answer)
            self.show_progress()
            if busy:
                self._wait(max(each.retry_after or 0 for each in busy.values()), waits)
                due, waits = [*busy, *due], waits + 1
        self.show_progress()
        return responses

    def _received(self, held: HeldCall, name: str, answer: CopySent) -> HttpResponse | None:
        response = answer.response
        reply = as_message(read_response(response)) if response else None
        if not (response and reply) or _failure(answer):
            self.note(_failure(answer) or "The response could not be read.")
            if response and response.status == HTTPStatus.UNAUTHORIZED:
                raise KeepsFailing("The provider turned the key down.", self.last_failure)
            return None
        self.spent.tokens += sum(reply.tokens)
        if (cost := price(reply, model_of(held.request))) is not None:
            self.spent.cost = (self.spent.cost or 0) + cost
        try:
            if self._kept:
                self._kept.add(name, response)
        except Refusal as refusal:
            self._keep_nothing(refusal)
        return response

    def _wait(self, asked_for: float, waits: int) -> None:
        if waits >= _MOST_WAITS:
            raise KeepsFailing("The provider's rate limit does not lift.", "Try again later.")
        seconds = min(asked_for or 2**waits, _LONGEST_WAIT_SECONDS)
        self._jobs = max(self._jobs // 2, 1)
        self._job.on_event(Notice(f"The provider is busy, so the search waits for {seconds:g} s."))
        self._job.cancel.wait(seconds)
        self._job.cancel.check()


def _is_busy(response: HttpResponse) -> bool:
    return response.status in _BUSY and b"insufficient_quota" not in response.data


def _failure(answer: CopySent) -> str | None:
    if (response := answer.response) and response.status >= HTTPStatus.BAD_REQUEST:
        return f"HTTP {response.status}: {response.data.decode(errors='replace')}"
    return answer.error
