"""The Messages tab: the state's messages as a conversation, each result under its tool call."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.history.wording import counted
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, hint, paragraph
from inspector.tui.spans import Span
from inspector.values import Path, Value, opened, preview
from inspector.values.messages import Message, as_message

_NEWEST = 30
_FOLDED_LINES = 8
_UNFOLDED_CHARACTERS = 200_000
_ROLES = {"human": "accent", "ai": "good", "tool": "node", "system": "keyword"}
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
        self._unfolded: set[Path] = set()

    def build(self, view: View, width: int) -> list[Row]:
        history, checkpoint = view.position
        rows: list[Row] = []
        lists = {name: v for name, v in history.values(checkpoint).items() if _is_conversation(v)}
        for channel, items in lists.items():
            if len(lists) > 1:
                rows.append(Row([(channel, "bold key")], path=(channel,), value=items))
            rows += self._conversation(channel, items, width)
        return rows[:-1] or hint("No channel holds messages at this step.", width)

    def show(self, built: list[Row]) -> None:
        self.set_rows(built, len(built) - 1 if self._follows_the_end else None)
        self.reveal(self.cursor)

    def highlighted(self, row: Row) -> None:
        self._follows_the_end = self.cursor >= self.rows.size - 1

    def _conversation(self, channel: str, items: Sequence[Value], width: int) -> Iterator[Row]:
        start = max(len(items) - self._newest, 0)
        while start and (first := as_message(items[start])) and first.answers:
            start -= 1
        if start:
            text = f"… {counted(start, 'earlier message')} (Enter shows more)"
            yield Row([(text, "dim")], item=_EARLIER)
        placed = [
            _Placed(
                (channel, at), as_message(item) or Message("other", {"content": preview(item, 999)})
            )
            for at, item in enumerate(items[start:], start)
        ]
        # Models reuse call ids, so a result belongs to the nearest call before it.
        callers: dict[str | None, Path] = {}
        results: dict[tuple[Path, str | None], _Placed] = {}
        for entry in placed:
            if entry.message.answers and entry.message.answers in callers:
                results[callers.pop(entry.message.answers), entry.message.answers] = entry
            callers.update((call.id, entry.path) for call in entry.message.tool_calls)
        shown_under_a_call = {entry.path for entry in results.values()}
        for path, message in placed:
            if path in shown_under_a_call:
                continue
            yield _heading(path, message)
            yield from self._text(_Placed(path, message), width, "  ", "")
            for number, call in enumerate(message.tool_calls):
                args = opened(call.args)
                spans = [(call.name, "node"), (f" {preview(args, 4 * width)}", "")]
                where = (*path, "tool_calls", number, "args")
                yield from paragraph(
                    spans, width, "    ", [("  → ", "node")], key=where, path=where, value=args
                )
                if result := results.get((path, call.id)):
                    failed = result.message.fields.get("status") == "error"
                    yield from self._text(result, width, "  ← ", "bad" if failed else "dim")
                else:
                    yield Row([("  ← no result", "warn")])
            yield Row(())

    def _text(self, entry: _Placed, width: int, lead: str, role: str) -> Iterator[Row]:
        path, text = (*entry.path, "content"), entry.message.text
        if not text and lead.isspace():
            return
        unfolded = path in self._unfolded
        part = text[: _UNFOLDED_CHARACTERS if unfolded else _FOLDED_LINES * width]
        rows = paragraph(
            [(part, role)], width, " " * len(lead), [(lead, "node")], path=path, value=text
        )
        rows[0].key = path
        is_cut = len(part) < len(text) or (not unfolded and len(rows) > _FOLDED_LINES)
        yield from rows if unfolded else rows[:_FOLDED_LINES]
        if is_cut:
            way = "y copies it" if unfolded else "Enter unfolds"
            note = f"{' ' * len(lead)}… {counted(len(text), 'character')} in all ({way})"
            yield Row([(note, "dim")], path=path, value=text)

    def chosen(self, row: Row) -> None:
        if row.item == _EARLIER:
            self._newest *= 4
        elif row.path:
            self._unfolded ^= {row.path}
        self.host.rebuild()


def _is_conversation(value: Value) -> bool:
    return isinstance(value, list) and any(map(as_message, (*value[:1], *value[-1:])))


def _heading(path: Path, message: Message) -> Row:
    spans: list[Span] = [(message.role, f"bold {_ROLES.get(message.role, '')}")]
    spans.append((f" {message.name or ''}", "dim"))
    if message.answers:
        spans.append((f" answers {message.answers}, which no message calls", "warn"))
    read, written = message.tokens
    usage = f"{read:,} in, {written:,} out  " if read or written else ""
    return Row(spans, [(f"{usage}[{path[-1]}]", "dim")], key=path, path=path, value=message.fields)
