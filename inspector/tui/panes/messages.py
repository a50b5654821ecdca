"""The Messages tab: the state's messages as a conversation, each result under its tool call."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.history.wording import counted
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, hint, paragraph
from inspector.tui.spans import Span
from inspector.values import Path, Value, call_line, opened, preview
from inspector.values.conversation import Summary, is_conversation, message_at, summary_in
from inspector.values.messages import Message, as_message

_NEWEST = 30
_FOLDED_LINES = 8
_UNFOLDED_CHARACTERS = 200_000
ROLES = {"human": "accent", "ai": "good", "tool": "node", "system": "keyword"}
_ROOM_FOR_CACHE = 70
_EARLIER = "earlier"


class _Placed(NamedTuple):
    path: Path
    message: Message


class MessagesPane(Pane):
    label = "Messages"

    def __init__(self) -> None:
        super().__init__("messages")
        self._newest = _NEWEST
        self._follows_the_end = True
        self._unfolded: set[tuple[str, Path | None]] = set()

    def build(self, view: View, width: int) -> list[Row]:
        history, checkpoint = view.position
        rows: list[Row] = []
        values = history.values(checkpoint)
        lists = {name: value for name, value in values.items() if is_conversation(value)}
        for channel, items in lists.items():
            if len(lists) > 1:
                rows.append(Row([(channel, "bold key")], path=(channel,), value=items))
            rows += self._conversation(channel, items, summary_in(values, channel), width)
        return rows[:-1] or hint("No channel holds messages at this step.", width)

    def show(self, built: list[Row]) -> None:
        self.set_rows(built, len(built) - 1 if self._follows_the_end else None)
        self.reveal(self.cursor)

    def highlighted(self, row: Row) -> None:
        self._follows_the_end = self.cursor >= self.rows.size - 1

    def _conversation(
        self, channel: str, items: list[Value], summary: Summary | None, width: int
    ) -> Iterator[Row]:
        start = max(len(items) - self._newest, 0)
        while start and (first := as_message(items[start])) and first.answers:
            start -= 1
        if start:
            text = f"… {counted(start, 'earlier message')} (Enter shows more)"
            yield Row([(text, "dim")], item=_EARLIER)
        placed = [_Placed((channel, at), message_at(items, at)) for at in range(start, len(items))]
        # Models reuse call ids, so a result belongs to the nearest call before it.
        callers: dict[str | None, Path] = {}
        results: dict[tuple[Path, str | None], _Placed] = {}
        for entry in placed:
            if entry.message.answers and entry.message.answers in callers:
                results[callers.pop(entry.message.answers), entry.message.answers] = entry
            callers.update((call.id, entry.path) for call in entry.message.tool_calls)
        shown_under_a_call = {entry.path for entry in results.values()}
        for path, message in placed:
            if summary and path[-1] >= summary.position:
                yield from self._summary(summary, width)
                summary = None
            if path in shown_under_a_call:
                continue
            yield _heading(path, message, width)
            if thought := message.reasoning:
                yield from self._passage(path, "reasoning", thought, width, "  ∴ ", "dim", 2)
            yield from self._text(_Placed(path, message), width, "  ")
            for number, call in enumerate(message.tool_calls):
                args = opened(call.args)
                spans = [(call.name, "node"), (call_line(call._replace(name=""), 4 * width), "")]
                where = (*path, "tool_calls", number, "args")
                yield from paragraph(
                    spans, width, "    ", [("  → ", "node")], key=where, path=where, value=args
                )
                if result := results.get((path, call.id)):
                    yield from self._text(result, width, "  ← ")
                else:
                    yield Row([("  ← no result", "warn")])
            for call in message.invalid_calls:
                spans = [(call_line(call, 4 * width), "bad")]
                yield from paragraph(spans, width, "    ", [("  → ", "bad")], value=call.error)
            if message.ending:
                reason = f" ({message.finish_reason})" if message.ending != "refused" else ""
                yield Row([(f"  ⚠ the reply was {message.ending}{reason}", "warn")])
            yield Row(())
        if summary:
            yield from self._summary(summary, width)

    def _summary(self, summary: Summary, width: int) -> Iterator[Row]:
        yield from paragraph([(summary.note, "warn")], width, "   ", [("── ", "warn")])
        if summary.replaced is not None:
            yield from self._passage(None, "summary", summary.message.text, width, "   ", "dim", 3)
        yield Row(())

    def _text(self, entry: _Placed, width: int, lead: str) -> Iterator[Row]:
        path, message = (*entry.path, "content"), entry.message
        role = "bad" if message.failed else "" if lead.isspace() else "dim"
        if message.text or not lead.isspace():
            yield from self._passage(path, "text", message.text, width, lead, role, _FOLDED_LINES)
        if (artifact := message.artifact) is not None:
            spans = [("    artifact ", "key"), (preview(artifact, width), "dim")]
            yield Row(spans, path=(*entry.path, "artifact"), value=artifact)

    def _passage(
        self, path: Path | None, kind: str, text: str, width: int, lead: str, role: str, most: int
    ) -> Iterator[Row]:
        """Folded to `most` lines, until Enter unfolds it."""
        key = kind, path
        unfolded = key in self._unfolded
        part = text[: _UNFOLDED_CHARACTERS if unfolded else most * width]
        meaning = {"path": path, "value": text, "item": key}
        rows = paragraph([(part, role)], width, " " * len(lead), [(lead, "node")], **meaning)
        rows[0].key = key
        is_cut = len(part) < len(text) or (not unfolded and len(rows) > most)
        yield from rows if unfolded else rows[:most]
        if is_cut:
            way = "y copies it" if unfolded else "Enter unfolds"
            note = f"{' ' * len(lead)}… {counted(len(text), 'character')} in all ({way})"
            yield Row([(note, "dim")], path=path, value=text, item=key)

    def chosen(self, row: Row) -> None:
        if row.item == _EARLIER:
            self._newest *= 4
        elif row.item:
            self._unfolded ^= {row.item}
        self.host.rebuild()


def _heading(path: Path, message: Message, width: int) -> Row:
    spans: list[Span] = [(message.role, f"bold {ROLES.get(message.role, '')}")]
    spans += [(f" {name}", "dim") for name in (message.name, message.model) if name]
    if message.answers:
        spans.append((f" answers {message.answers}, which no message calls", "warn"))
    read, written, cached, _ = message.usage
    from_cache = f" ({cached:,} cached)" if cached and width >= _ROOM_FOR_CACHE else ""
    usage = f"{read:,} in{from_cache}, {written:,} out  " if read or written else ""
    return Row(spans, [(f"{usage}[{path[-1]}]", "dim")], key=path, path=path, value=message.fields)
