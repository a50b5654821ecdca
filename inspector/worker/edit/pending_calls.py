"""Carrying an edit of a tool call to where the call waits: its Send, and a reviewer's edit."""

from collections.abc import Mapping
from typing import Any

from ...protocol.call_copies import asks, calls_of
from ...protocol.channels import INTERRUPT, RESUME, SENDS
from ...protocol.refusal import Remedy
from ...protocol.rows import Json, Place
from ..graph import inert
from ..internals.building import REVIEWERS_EDITS
from ..scene import Scene
from .call_copies import messages_in


class CallEdits:
    """What a patch has done to the tool calls of the state, by their ids."""

    def __init__(self, scene: Scene, place: Place) -> None:
        self._scene, self._place = scene, place
        self._before: dict[str, Json | None] = {}
        self._after: dict[str, Json | None] = {}

    def note(self, old: Any, new: Any, path: tuple[Any, ...]) -> None:
        read = _sent_calls if path[0] == SENDS else _held_calls
        before, after = read(old), read(new)
        for id in {**before, **after}:
            was, now = before.get(id), after.get(id)
            # Setting a call to what the model wrote is an edit too, where a reviewer changed it.
            set_again = not {"tool_calls", "arg"}.isdisjoint(path[:-1]) and was is not now
            if set_again or asks(was or {}) != asks(now or {}):
                self._before.setdefault(id, was)
                self._after[id] = now

    def without_reviewers_edits(self, edits: Any) -> Json | None:
        """Return a reviewer's edits without those of the edited calls, or None if they all stay."""
        if not isinstance(edits, dict) or not (overruled := edits.keys() & self._after.keys()):
            return None
        self._tell_overruled([edits[id]["name"] for id in sorted(overruled) if self._after[id]])
        return {id: edit for id, edit in edits.items() if id not in overruled}

    def _tell_overruled(self, tools: list[str]) -> None:
        if tools:
            self._scene.link.notice(
                f"A reviewer's edit of {', '.join(tools)} is dropped: the message decides."
            )

    def overrule_answers(self) -> None:
        """Put the edit into a call's stored answer, which a failed call would take again."""
        saver = self._scene.saver
        writes = saver.writes_at(self._place) if self._after else []
        for asked in (write for write in writes if write.channel == INTERRUPT):
            questions = [_payload(question) for question in saver.value(asked)]
            ids = (q.get("tool_call_id") for q in questions if isinstance(q, dict))
            if not (call := self._after.get(str(next(ids, None)))):
                continue
            for given in (w for w in writes if (w.task, w.channel) == (asked.task, RESUME)):
                answers = saver.value(given)
                for edit in (a for a in answers if isinstance(a, dict) and "edited_action" in a):
                    edit["edited_action"] = {"name": call["name"], "args": call["args"]}
                    saver.add(writes=[given.holding(saver.serde.dumps_typed(answers))])
                    self._tell_overruled([call["name"]])

    @property
    def added(self) -> list[str]:
        """The tools of the calls that the edits have added."""
        return [call["name"] for id, call in self._after.items() if call and not self._before[id]]

    def follow(self, sends: list[Any]) -> list[Any]:
        """Return the Sends with their calls as edited, and without those that have none left."""
        kept, updated, dropped = [], [], []
        for send in sends:
            self._overrule_in(argument_of(send))
            copies, emptied = _copies_in(send), False
            for copy in [each for each in copies if self._is_edited(each)]:
                if (call := self._after[copy["id"]]) is None:
                    dropped.append(copy["name"])
                    copies.remove(copy)
                    emptied = not copies
                else:
                    updated.append(call["name"])
                    copy.update(name=call["name"], args=call["args"])
            kept += [] if emptied else [send]
        notice = self._scene.link.notice
        if updated:
            notice(f"The pending call of {', '.join(updated)} gets the edit too.")
        if dropped:
            notice(f"The pending call of {', '.join(dropped)} is dropped too.")
        if not kept:
            text = "No call is left to run. To go on from the model's reply, route again."
            notice(text, Remedy("as-node"))
        return kept

    def _is_edited(self, copy: Any) -> bool:
        return _is_call(copy) and self._before.get(copy["id"]) is not None

    def _overrule_in(self, argument: Any) -> None:
        """Drop a reviewer's edits from the state that some releases send along with a call."""
        state = argument.get("state") if isinstance(argument, dict) else None
        if isinstance(state, dict) and (edits := state.get(REVIEWERS_EDITS)):
            state[REVIEWERS_EDITS] = {id: e for id, e in edits.items() if id not in self._after}


def _held_calls(value: Any) -> dict[str, Json]:
    return {id: call for message in messages_in(value) for id, call in calls_of(message).items()}


def _sent_calls(sends: Any) -> dict[str, Json]:
    copies = (c for send in (sends if isinstance(sends, list) else ()) for c in _copies_in(send))
    return {copy["id"]: copy for copy in copies if _is_call(copy)}


def argument_of(send: Any) -> Any:
    return send.body[2][1] if isinstance(send, inert.Opaque) else getattr(send, "arg", None)


def _copies_in(send: Any) -> list[Any]:
    """Return what a Send holds in the place of tool calls.

    An agent sends a call, a list of calls, or a map with the call under `tool_call`.
    """
    argument = argument_of(send)
    held = argument.get("tool_call", argument) if isinstance(argument, dict) else argument
    return held if isinstance(held, list) else [held]


def calls_in(send: Any) -> list[Json]:
    """Return the tool calls that a Send carries."""
    return [copy for copy in _copies_in(send) if _is_call(copy)]


def _is_call(copy: Any) -> bool:
    return isinstance(copy, dict) and isinstance(copy.get("id"), str) and "args" in copy


def _fields(item: Any) -> Mapping[str, Any]:
    fields = item.body[2] if isinstance(item, inert.Opaque) else getattr(item, "__dict__", item)
    return fields if isinstance(fields, dict) else {}


def _payload(question: Any) -> Any:
    return getattr(question, "value", None) or _fields(question).get("value")
