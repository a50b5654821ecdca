"""A model call as the rows of the Model tab."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from inspector.analysis.calls import (
    ContextPart,
    ModelCall,
    Request,
    context_parts,
    noted_changes,
    request_document,
)
from inspector.debugger.calls import calls_in_focus, is_due
from inspector.debugger.position import Position
from inspector.history.wording import counted, duration
from inspector.tui.lines import Row
from inspector.tui.panes.model import Part, PartKind
from inspector.tui.panes.pane import View, hint, paragraph
from inspector.tui.spans import Span, width_of
from inspector.values import Value, message_line, one_line, preview
from inspector.values.conversation import message_at, passages

_MOST_CALLS = 20
_NEWEST_MESSAGES = 12
_LONGEST_TEXT = 100_000
_LONGEST_REPLY = 600
_SOURCES = {"captured": "captured", "rebuilt": "rebuilt by today's code", "stored": ""}
_ROLES = {"human": "accent", "ai": "good", "tool": "node", "system": "keyword"}
_PASSAGES = {"reasoning": "dim", "call": "node", "failure": "bad", "note": "dim"}


def model_rows(view: View, unfolded: Collection[object], width: int) -> Iterator[Row]:
    start, calls = calls_in_focus(view.position, view.rebuilt)
    for number, call in enumerate(calls[:_MOST_CALLS]):
        yield from [Row(())] * bool(number)
        yield from _CallRows(start, call, number, unfolded, width).rows()
    if len(calls) > _MOST_CALLS:
        yield from hint(f"`inspector calls` lists all {len(calls):,}.", width)
    if not calls:
        text = "No model call is known at this step. Enter has today's code look for one."
        yield from paragraph([(text, "dim")], width, item=Part(start, None, "unknown"))
    if is_due(start):
        notes = [
            noted.changes for noted in noted_changes(*start) if noted.at == start.checkpoint.id
        ]
        for reply in next((note.replies for note in reversed(notes) if note.replies), ()):
            text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
            yield from paragraph([("✎ reply  ", "keyword"), (text, "")], width, "  ", [("", "")])
        if notes:
            yield from hint("Not run yet: r runs on, v runs the step, X runs trials.", width)


@dataclass
class _CallRows:
    start: Position
    call: ModelCall
    number: int
    unfolded: Collection[object]
    width: int

    def rows(self) -> Iterator[Row]:
        call = self.call
        yield from self._heading()
        for warning in call.warnings:
            yield from paragraph([(warning, "warn")], self.width, "  ", [("! ", "warn")])
        if call.request:
            yield from self._request(call.request, context_parts(call))
        else:
            text = "The request was not captured. Enter rebuilds it, and sends nothing."
            part = Part(self.start, call, "unknown")
            yield from paragraph([(text, "dim")], self.width, item=part)
        yield from self._reply()

    def _heading(self) -> Iterator[Row]:
        call, usage = self.call, self.call.usage
        facts = [
            f"{usage.read:,} in, {usage.written:,} out" * any(usage),
            f"{usage.cached:,} cached" * bool(usage.cached),
            duration(call.seconds) if call.seconds else "",
            ", ".join(filter(None, [call.agent, call.purpose])),
        ]
        spans: list[Span] = [(call.model or call.node, "bold")]
        spans += [(f"  {fact}", "dim") for fact in facts if fact]
        is_draft = call.changed and call.reply is None and call.error is None
        source = _SOURCES[call.source] + ", then edited" * bool(is_draft)
        gap = "\n" if source and width_of(spans) + len(source) + 2 > self.width else "  "
        spans += [(gap + source, "keyword")]
        value = request_document(call.request) if call.request else call.model
        part = Part(self.start, call, "call")
        yield from paragraph(spans, self.width, value=value, item=part)

    def _request(self, request: Request, parts: Sequence[ContextPart]) -> Iterator[Row]:
        system, tools, messages = (
            [part for part in parts if part.kind == kind] for kind in ("system", "tool", "message")
        )
        part = self._part("system", "system")
        summary = (one_line(request.system, self.width), "string") if system else ("none", "dim")
        if system and part.opens in self.unfolded:
            summary = counted(len(request.system), "character"), "dim"
        yield self._line(part, "system", summary, system, request.system)
        yield from self._inside(part, request.system, "string", request.system)
        if tools:
            yield from self._tools(tools)
        part = self._part("parameters", "parameters")
        listed = ", ".join(f"{k}={preview(v, 40)}" for k, v in request.parameters.items())
        yield self._line(part, "params", (listed or "none", "dim"), (), request.parameters)
        yield from self._inside(part, _json(request.parameters), "", request.parameters)
        yield from self._messages(messages)

    def _tools(self, tools: Sequence[ContextPart]) -> Iterator[Row]:
        part, listed = self._part("tools", "tools"), [tool.value for tool in tools]
        yield self._line(
            part, "tools", (", ".join(t["name"] for t in listed), "node"), tools, listed
        )
        for each in tools if part.opens in self.unfolded else ():
            tool = each.value
            part, about = self._part("tools", ("tool", tool["name"])), tool["description"] or ""
            summary = one_line(about, self.width), "dim"
            yield self._line(part, f"{tool['name']} ", summary, [each], tool, indent="  ")
            yield from self._inside(part, f"{about}\n{_json(tool['parameters'])}", "", tool)

    def _messages(self, messages: Sequence[ContextPart]) -> Iterator[Row]:
        values, first = [each.value for each in messages], 0
        if len(messages) > _NEWEST_MESSAGES + 1:
            part, earlier = self._part("message", "earlier"), messages[:-_NEWEST_MESSAGES]
            summary = counted(len(earlier), "earlier message"), "dim"
            yield self._line(part, "…", summary, earlier, values[: len(earlier)])
            first = 0 if part.opens in self.unfolded else len(earlier)
        for at in range(first, len(messages)):
            message, part = message_at(values, at), self._part("message", at)
            summary, role = (message_line(message, self.width), ""), _ROLES.get(message.role, "")
            yield self._line(part, message.role, summary, [messages[at]], values[at], role)
            if part.opens in self.unfolded:
                text = "\n".join(passage.text for passage in passages(message))
                yield from self._inside(part, text, "", values[at])

    def _reply(self) -> Iterator[Row]:
        call, part = self.call, self._part("reply", "reply")
        said = (
            [(p.text, _PASSAGES.get(p.kind, "")) for p in passages(m)]
            if (m := call.message)
            else []
        )
        said += [(f"✗ {call.error}", "bad")] if call.error else []
        if "reply" in call.changed or call.replayed:
            said.append(("from the recording" if call.replayed else "✎ written by you", "keyword"))
        said = said or [("no reply yet; e writes one", "dim")]
        most = _LONGEST_TEXT if part.opens in self.unfolded else _LONGEST_REPLY
        for at, (text, role) in enumerate(said):
            spans = [(text[:most], role), ("… (Enter unfolds)" * (len(text) > most), "dim")]
            rows = paragraph(spans, self.width, "  ", [("", "")], value=call.reply, item=part)
            rows[0].key = None if at else part.opens
            yield from rows

    def _part(self, kind: PartKind, name: object) -> Part:
        return Part(self.start, self.call, kind, (self.number, name))

    def _line(
        self,
        part: Part,
        label: str,
        summary: Span,
        takes: Sequence[ContextPart],
        value: Value,
        role: str = "key",
        indent: str = "",
    ) -> Row:
        mark = "▾ " if part.opens in self.unfolded else "▸ "
        edited = "✎ " * (part.kind in self.call.changed), "keyword"
        spans = [(indent + mark, "dim"), (f"{label:7} ", role), edited, summary]
        tokens = [(f"{sum(each.tokens for each in takes):,}", "dim")] if takes else []
        return Row(spans, tokens, key=part.opens, value=value, item=part)

    def _inside(self, part: Part, text: str, role: str, value: Value) -> Iterator[Row]:
        if part.opens in self.unfolded:
            cut = f"… {counted(len(text), 'character')} in all (y copies it)"
            spans = [(text[:_LONGEST_TEXT], role), (cut * (len(text) > _LONGEST_TEXT), "dim")]
            yield from paragraph(spans, self.width, "    ", value=value, item=part)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1)
