"""Calls into and out of their file. Those of an encrypted thread are encrypted with its key."""

import hashlib
import json
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, Self

from inspector.analysis.calls.bodies import (
    SplitBody,
    join_body,
    read_messages,
    read_request,
    read_system,
    split_body,
)
from inspector.analysis.calls.model import ModelCall, ModelRequest, system_prompt
from inspector.analysis.calls.responses import read_response
from inspector.errors import Refusal
from inspector.history import Checkpoint, History, graph_path
from inspector.protocol.calls import Begun, Ended, HttpRequest, HttpResponse, Sent
from inspector.protocol.rows import Blob, Json
from inspector.storage import Address
from inspector.storage.sql.call_file import CallFile, CallRow
from inspector.storage.sql.call_places import call_files, calls_path, open_for_writing
from inspector.values import Cell, Unreadable, Value
from inspector.values.decode import KEY_VARIABLE, decrypt, encrypt
from inspector.values.secrets import masked_error

_DIGEST_BYTES = 12


class CallKeeper:
    """Stores the calls of one run. The file is made with the first."""

    def __init__(
        self,
        address: Address,
        thread: str,
        run: int,
        *,
        encrypted: bool,
        file: CallFile | None = None,
    ) -> None:
        """Give `file` where the address's file is open already."""
        self._address, self._thread, self._run = address, thread, run
        self.encrypted = encrypted
        self._file = file

    def keep(
        self,
        begun: Begun,
        ended: Ended,
        *,
        changed: Sequence[str] = (),
        replayed: bool = False,
        borrowed: bool = False,
        clean: Callable[[Blob], Blob] = lambda blob: blob,
    ) -> None:
        """Store a call: its body if it has one, and otherwise LangChain's view of it."""
        assert begun.caller
        if self.encrypted and not os.environ.get(KEY_VARIABLE):
            raise Refusal(f"The thread is encrypted, and {KEY_VARIABLE} is not set.")
        head, system, messages = _request_parts(begun, ended)
        head |= {"node": begun.caller.path[-1], "agent": begun.agent, "purpose": begun.purpose}
        head |= {"changed": changed, "replayed": replayed}
        reply = ended.reply or (ended.response and _response_part(ended.response))
        rare = {
            "borrowed": borrowed,
            "choices": ended.choices,
            "response": reply is not ended.reply,
        }
        head |= {name: value for name, value in rare.items() if value}
        head |= {} if begun.lane is None else {"lane": begun.lane}
        file = self._file = self._file or open_for_writing(self._address)
        # Without a key, a digest would confirm a guess at an encrypted message.
        key = os.environ[KEY_VARIABLE].encode()[:64] if self.encrypted else b""

        def add(given: Blob) -> int:
            blob = clean(given)
            digest = hashlib.blake2b(blob.data, digest_size=_DIGEST_BYTES, key=key).digest()
            return file.add_part(digest, partial(self._packed, blob))

        with file.changing():
            row = CallRow(
                thread=self._thread,
                checkpoint=begun.caller.checkpoint,
                run=self._run,
                number=begun.number,
                task=begun.caller.task,
                head=add(_json(head)),
                system=file.add_chain(map(add, system)),
                messages=file.add_chain(map(add, messages)),
                reply=add(reply) if reply else None,
                error=add(_json(ended.error)) if ended.error else None,
                milliseconds=round(ended.seconds * 1000),
            )
            file.add_call(row)

    def _packed(self, blob: Blob) -> Blob:
        packed = blob.type, zlib.compress(blob.data, 1)
        return Blob(*(encrypt(*packed) if self.encrypted else packed))

    def close(self) -> None:
        if self._file:
            self._file.close()


def _json(value: Any) -> Blob:
    return Blob("json", json.dumps(value).encode())


def _request_parts(begun: Begun, ended: Ended) -> tuple[Json, Sequence[Blob], Sequence[Blob]]:
    """Return what seldom changes of a request, its system prompt, and its other messages."""
    if ended.http:
        split = split_body(ended.http.body)
        head = {"path": ended.http.path, "body": split.rest, "listed": split.listed}
        return head, [*map(_json, split.system)], [*map(_json, split.conversation)]
    sent = ended.sent or begun.sent or Sent(None, (), (), {})
    count = len(system_prompt(sent).messages)
    head = {"model": sent.model, "tools": sent.tools, "parameters": sent.parameters}
    return head, sent.messages[:count], sent.messages[count:]


def _response_part(response: HttpResponse) -> Blob:
    """Return a response as a blob of text, so that an export can mask what is in it."""
    try:
        text, encoding = response.data.decode(), "utf-8"
    except UnicodeDecodeError:
        text, encoding = response.data.decode("latin-1"), "latin-1"
    fields = {"status": response.status, "content_type": response.content_type}
    return _json({**fields, "text": text, "encoding": encoding})


def _read_response_part(data: bytes) -> HttpResponse:
    kept = json.loads(data)
    body = kept["text"].encode(kept["encoding"], errors="replace")
    return HttpResponse(kept["status"], kept["content_type"], body)


class CapturedCalls:
    """Reads those of one thread, on one thread. A message that calls share is decoded once."""

    def __init__(self, history: History) -> None:
        with ExitStack() as files:
            paths = call_files(history.db.address)
            self._readers = [_CallReader(history, files.enter_context(CallFile(p))) for p in paths]
            self._files = files.pop_all()

    def starting_at(self, checkpoint: Checkpoint) -> list[ModelCall]:
        # An export and the recording that it was made from both hold the same call.
        found = {
            (row.run, row.number, row.task): (reader, row)
            for reader in reversed(self._readers)
            for row in reader.rows_at(checkpoint)
        }
        return [found[key][0].call(checkpoint, found[key][1]) for key in sorted(found)]

    def replies_at(self, checkpoint: Checkpoint, unless_in: str | None = None) -> list[ModelCall]:
        """Return the calls that start at a checkpoint, without their requests' messages.

        Those are slow to read. Calls that the thread `unless_in` holds too are left out, as a
        fork's copies should be.
        """
        theirs = checkpoint._replace(owner=unless_in) if unless_in else None
        calls = {}
        for reader in self._readers:
            copied = {row[1:5] for row in reader.rows_at(theirs)} if theirs else ()
            for row in reader.rows_at(checkpoint):
                if row[1:5] not in copied:
                    calls[row[1:5]] = reader.call(checkpoint, row._replace(system=0, messages=0))
        return list(calls.values())

    def first_seen(self) -> Iterator[tuple[str, Value]]:
        """Yield each distinct part of a request once, with the checkpoint that first sent it."""
        for reader in self._readers:
            yield from reader.first_seen()

    def sendings(self, has: Callable[[Value], bool]) -> dict[tuple[str, int, int], bool]:
        """Return whether each chat call was sent such a message, by checkpoint, run and number."""
        return {call: found for reader in self._readers for call, found in reader.sendings(has)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()


class _CallReader:
    def __init__(self, history: History, file: CallFile) -> None:
        self._history, self._file = history, file
        self._values: dict[int, Value] = {}
        self._messages: dict[int, list[Value]] = {}

    def rows_at(self, checkpoint: Checkpoint) -> Sequence[CallRow]:
        return self._file.calls(checkpoint.owner, checkpoint.id)

    def first_seen(self) -> Iterator[tuple[str, Value]]:
        seen: set[int | None] = {None}
        for row in sorted(call_rows(self._history, self._file), key=lambda row: row.checkpoint):
            if not isinstance(head := self._value(row.head, json.loads), dict):
                continue
            if row.head not in seen and (request := self._request(head, row._replace(messages=0))):
                tools = {tool["name"]: tool for tool in request.tools}
                yield row.checkpoint, {"tools": tools, "parameters": request.parameters}
            seen.add(row.head)
            for name, parts in (
                ("system", self._file.chain(row.system)),
                ("messages", self._file.chain(row.messages)),
                ("reply", [row.reply] if row.reply else []),
                ("error", [row.error] if row.error else []),
            ):
                for part in (part for part in parts if part not in seen):
                    seen.add(part)
                    for value in self._searched(head, name, part):
                        yield row.checkpoint, {name: value}

    def sendings(self, has: Callable[[Value], bool]) -> Iterator[tuple[tuple[str, int, int], bool]]:
        known: dict[int, bool] = {}
        for row in call_rows(self._history, self._file):
            head = self._value(row.head, json.loads)
            if not isinstance(head, dict) or head["purpose"]:
                continue
            chains = {"system": row.system, "messages": row.messages}
            parts = [
                (name, part) for name, last in chains.items() for part in self._file.chain(last)
            ]
            for name, part in parts:
                if part not in known:
                    known[part] = any(map(has, self._searched(head, name, part)))
            yield (row.checkpoint, row.run, row.number), any(known[part] for _, part in parts)

    def _searched(self, head: Json, name: str, part: int) -> list[Value]:
        if name == "reply":
            return [self._reply(head, part)[0]]
        if name == "error" or "body" not in head:
            return [self._value(part, json.loads if name == "error" else None)]
        item = self._value(part, json.loads)
        is_prompt = name == "system" and not (isinstance(item, dict) and "content" in item)
        return read_system(item) if is_prompt else read_messages(item)

    def _request(self, head: Json, row: CallRow) -> ModelRequest | None:
        chains = self._file.chain(row.system), self._file.chain(row.messages)
        if "body" not in head:
            messages = [self._value(part) for chain in chains for part in chain]
            return ModelRequest(head["model"], messages, head["tools"], head["parameters"])
        system, talk = ([self._value(part, json.loads) for part in chain] for chain in chains)
        if any(isinstance(item, Unreadable) for item in (*system, *talk)):
            return None
        body = join_body(SplitBody(head["body"], system, talk, head["listed"] or not talk))
        return read_request(HttpRequest(head["path"], body), self._read_item)

    def _read_item(self, item: Value) -> list[Value]:
        """Return an item's messages, read once.

        `_values` keeps the item, so its id stays its own.
        """
        if id(item) not in self._messages:
            self._messages[id(item)] = read_messages(item)
        return self._messages[id(item)]

    def _reply(self, head: Json, part: int | None) -> tuple[Value, HttpResponse | None]:
        if part is None or not head.get("response"):
            return None if part is None else self._value(part), None
        response = self._value(part, _read_response_part)
        if isinstance(response, Unreadable):
            return response, None
        return read_response(response), response

    def call(self, checkpoint: Checkpoint, row: CallRow) -> ModelCall:
        step, above = self._history.record(checkpoint).step, graph_path(checkpoint.ns)
        head = self._value(row.head, json.loads)
        if isinstance(head, Unreadable):
            tasks = self._history.tasks(checkpoint)
            node = next((task.name for task in tasks if task.id == row.task), "?")
            return ModelCall(checkpoint, step, row.task, (*above, node), "captured", None, head)
        reply, response = self._reply(head, row.reply)
        return ModelCall(
            checkpoint,
            step,
            row.task,
            (*above, head["node"]),
            "captured",
            self._request(head, row),
            reply=reply,
            error=masked_error(str(self._value(row.error, json.loads))) if row.error else None,
            seconds=None if row.milliseconds is None else row.milliseconds / 1000,
            agent=head["agent"],
            purpose=head["purpose"],
            changed=head["changed"],
            replayed=head["replayed"],
            borrowed=head.get("borrowed", False),
            run=row.run,
            response=response,
            choices=head.get("choices"),
            lane=head.get("lane"),
        )

    def _value(self, id: int, read: Callable[[bytes], Value] | None = None) -> Value:
        if id not in self._values:
            blob = _unpacked(self._file.part(id))
            if isinstance(blob, Unreadable):
                self._values[id] = blob
            else:
                self._values[id] = read(blob.data) if read else Cell(*blob).value
        return self._values[id]


def _unpacked(blob: Blob) -> Blob | Unreadable:
    plain = decrypt(*blob) if "+" in blob.type else blob
    try:
        return plain if isinstance(plain, Unreadable) else Blob(plain[0], zlib.decompress(plain[1]))
    except (zlib.error, TypeError):
        return Unreadable("it is damaged")


def copy_calls(
    history: History,
    destination: Address,
    thread: str,
    wanted: Callable[[CallRow], bool] = lambda _: True,
) -> int:
    """Give a thread that was just stored these calls of `history`, and no others. Counts them."""
    forget_calls(destination, thread)
    count = 0
    for path in reversed(call_files(history.db.address)):
        with CallFile(path) as source:
            found = call_rows(history, source)
            if rows := [row._replace(thread=thread) for row in found if wanted(row)]:
                with CallFile(calls_path(destination), write=True) as target, target.changing():
                    target.add_copies(source, rows)
        count += len(rows)
    return count


def forget_calls(address: Address, thread: str) -> None:
    """Remove a thread's captured calls. A new thread may have the name of a deleted one."""
    if os.path.exists(calls_path(address)):
        with open_for_writing(address) as file:
            file.forget({thread: None})


def changed_part(tag: str, data: bytes, change: Callable[[str, bytes], bytes]) -> bytes:
    """Return the bytes of a stored part, which is not encrypted, after a change to its content."""
    if isinstance(blob := _unpacked(Blob(tag, data)), Unreadable):
        return b""
    changed = change(*blob)
    return data if changed == blob.data else zlib.compress(changed, 1)


def remember_call_errors(history: History) -> None:
    """Remember each key that a provider quoted as it refused one of a thread's calls."""
    for path in call_files(history.db.address):
        with suppress(Refusal), CallFile(path) as file:
            for id in {row.error for row in call_rows(history, file) if row.error}:
                if not isinstance(blob := _unpacked(file.part(id)), Unreadable):
                    masked_error(str(json.loads(blob.data)))


def call_rows(history: History, file: CallFile) -> Iterator[CallRow]:
    """Yield the calls that a file holds of a thread's checkpoints, a fork's past included."""
    for owner in {checkpoint.owner for checkpoint in history.checkpoints}:
        for row in file.calls(owner):
            if (checkpoint := history.by_id.get(row.checkpoint)) and checkpoint.owner == owner:
                yield row
