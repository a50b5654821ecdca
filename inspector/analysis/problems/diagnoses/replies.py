"""`bad-reply`: a model's reply that was cut off, filtered or malformed, with no error raised."""

from collections.abc import Iterator
from itertools import islice

from inspector.analysis.problems.conversations import source_of
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem, Severity
from inspector.analysis.problems.stored import Mention, Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.analysis.problems.suspects import MOST_TRACED, Suspect, settled_source, suspects
from inspector.history import Checkpoint
from inspector.values.messages import ENDINGS, Ending

_BAD_WORD = b".{1,5}(?i:%s)" % "|".join(ENDINGS).encode()
_SIGNS = (
    Mention(b"eason", _BAD_WORD),
    Mention(b"status", _BAD_WORD),
    Mention(b"refusal", rb'(?!\xc0|": ?null)'),
)
_WORDS: dict[Ending, tuple[str, str]] = {
    "cut off": (
        "was cut off",
        "Raise the model's max_tokens, which its reasoning also uses up, or ask for less.",
    ),
    "filtered": (
        "was stopped by the provider's filter",
        "Reword the request or change the provider's safety settings, and have the graph check the"
        " finish reason.",
    ),
    "refused": ("is a refusal", "Reword the request, or have the graph handle a refusal."),
    "malformed": (
        "was a tool call that the provider could not read",
        "Simplify the tools' schemas, and route a reply with this finish reason back to the model.",
    ),
}


def _with_bad_endings(page: Page) -> list[Stored]:
    return [end for end in page if end.may_hold(_SIGNS)]


def _bad_replies(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    told = set()
    found = suspects(subject, ends, lambda message: message.ending and not message.invalid_calls)
    for suspect in islice(found, MOST_TRACED):
        reply = suspect.message
        if not reply.ending or not (source := settled_source(subject, suspect)):
            continue
        place, (what, mend) = source.place(suspect.channel), _WORDS[reply.ending]
        latest = subject.in_latest_turn(source.checkpoint)
        severity: Severity = "warning" if latest else "info"
        if following := _next_reply(suspect):
            author = source_of(subject.history, suspect.end, suspect.channel, following.message)
            if author.place(suspect.channel) == place:
                continue  # It tried again.
            severity = "info"
        if (place, what, severity) not in told:
            told.add((place, what, severity))
            reason = reply.finish_reason or ""
            why = f" (finish reason: {reason})" if reply.ending != "refused" else ""
            yield subject.problem(
                source.checkpoint,
                "bad-reply",
                severity,
                f"{'A' if latest else 'In an earlier turn, a'} reply {place} {what}{why}.",
                "The conversation filled the context window: trim or summarise it."
                if "context" in reason
                else mend,
                nodes=source.nodes,
                channels=[suspect.channel],
            )


def _next_reply(suspect: Suspect) -> Suspect | None:
    for distance, message in enumerate(suspect.rest_of_turn, 1):
        if message.role == "ai":
            return suspect._replace(position=suspect.position + distance)
    return None


DIAGNOSIS = Diagnosis(("bad-reply",), "ends", _with_bad_endings, _bad_replies)
