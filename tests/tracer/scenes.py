"""The tracer's core, on the standard library alone: `python scenes.py` runs it on any Python."""

import asyncio
import contextlib
import dataclasses
import queue
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[2]))

from inspector.protocol.tracing import (
    Advance,
    Assign,
    Declined,
    Evaluate,
    LineBreak,
    Open,
    PauseSettings,
    Spot,
    Stand,
)
from inspector.worker.trace import past
from inspector.worker.trace.tracer import MOST_VISITS, Tracer

SOURCE = Path(__file__).read_text(encoding="utf-8").splitlines()


def at(text, condition=""):
    [line] = [n for n, line in enumerate(SOURCE, 1) if line.strip() == text]
    return LineBreak(__file__, line, condition)


class Walk:
    """Runs a function under the tracer, on a thread. At its end, `answer` is None."""

    def __init__(self, node, *arguments):
        self.commands, self.answers = queue.SimpleQueue(), queue.SimpleQueue()
        self.pause, self.result, self.breakpoints = False, None, ()
        # Under another file's name, so that they are not the user's code.
        library = {"self": self, "PauseSettings": PauseSettings}
        wait = eval("lambda answer: self.answers.put(answer) or self.commands.get()", library)
        self.tracer = Tracer(
            wait, eval("lambda: PauseSettings(self.pause, self.breakpoints)", library)
        )
        threading.Thread(target=self._run, args=[node, arguments], daemon=True).start()
        self.stand = self.answers.get(timeout=60)

    def _run(self, node, arguments):
        try:
            with self.tracer.following(node.__code__):
                result = node(*arguments)
                self.result = asyncio.run(result) if asyncio.iscoroutine(result) else result
        except Exception as error:
            self.tracer.failed(error)
        self.answers.put(None)

    def ask(self, command):
        self.commands.put(command)
        return self.answers.get(timeout=60)

    def go(self, way, *breakpoints):
        self.breakpoints = breakpoints
        self.stand = self.ask(Advance(way, breakpoints))
        self.pause = False
        return self.line

    def finish(self):
        assert self.go("continue") is None, self.stand
        return self.result

    @property
    def line(self):
        return self.stand and SOURCE[self.stand.stack[0].line - 1].strip()

    @property
    def locals(self):
        return {row.name: row.text for row in self.stand.locals}

    @property
    def spot(self):
        return Spot(self.stand.moment)

    def value(self, source, level=0):
        answer = self.ask(Evaluate(Spot(self.stand.moment, level), source, True))
        return answer if isinstance(answer, Declined) else answer.rows and answer.rows[0].text

    def members(self, name):
        [row] = [row for row in self.stand.locals if row.name == name]
        return {each.name: each.text for each in self.ask(Open(row.spot, 0, 1000)).rows}


def double(number):
    twice = number * 2
    return twice  # noqa: RET504


def plain(log):
    log.append("ran")
    squares = [n * n for n in range(5)]
    total = double(sum(squares))
    return total + 1


async def fetch(number):
    await asyncio.sleep(0.001)
    return number + 1


async def awaits():
    one = await fetch(0)
    both = await asyncio.gather(fetch(1), fetch(2))
    return one + sum(both)


async def cancels():
    with contextlib.suppress(asyncio.TimeoutError):
        await asyncio.wait_for(forever(), 0.01)
    return "late"


async def forever():
    await asyncio.sleep(1000)


def threaded():
    with ThreadPoolExecutor(4) as pool:
        doubled = list(pool.map(double, range(4)))
    return doubled  # noqa: RET504


def loops(rounds):
    total = 0
    for round in range(rounds):
        total += round
    after = total
    return after  # noqa: RET504


def refuses(order):
    reason = "too dear"
    try:
        raise ValueError(reason)
    finally:
        reason = order["state"] = "cleaned"


def fails():
    with contextlib.suppress(KeyError):
        {}["caught"]
    refuses({"state": "open"})


def divides(by):
    return 1 / by


def closes():
    rate = 1

    def scaled():
        return rate * 10

    return scaled() + rate


def sleeps(wake):
    wake.wait()
    return "woken"


def spins():
    turns = 0
    while turns >= 0:
        turns += 1
    return turns


def recurses(depth):
    return recurses(depth + 1)


class Broken:
    def __repr__(self):
        raise RuntimeError("no repr")


class Endless:
    def __repr__(self):
        while True:
            time.sleep(0.01)


@dataclasses.dataclass
class Item:
    name: str


def holds():
    broken, endless, item = Broken(), Endless(), Item("mug")
    many, ring, huge = list(range(100_000)), [], 10**5000
    ring.append(ring)
    many.clear()
    return broken, endless, item, huge


def counts():
    yield 1
    yield 2


def consumes():
    seen = []
    for each in counts():
        seen.append(each)
    return seen


class Scenes(unittest.TestCase):
    def test_in_over_and_out(self):
        walk = Walk(plain, [])
        assert (walk.line, walk.stand.first) == ('log.append("ran")', True)
        assert walk.go("into") == "squares = [n * n for n in range(5)]"
        assert walk.go("into") == "total = double(sum(squares))"
        assert walk.go("into") == "twice = number * 2"
        assert [line.function for line in walk.stand.stack] == ["double", "plain"]
        assert walk.value("squares[-1]", level=1) == "16"
        assert walk.go("out") == "total = double(sum(squares))"
        assert (walk.locals["(returned)"], walk.stand.note) == ("60", "double has returned")
        assert walk.go("over") == "return total + 1"
        assert walk.go("over") is None
        assert walk.result == 61

    def test_the_past_is_read_only_and_runs_nothing_twice(self):
        walk = Walk(plain, log := [])
        walk.go("continue", at("return total + 1"))
        assert walk.go("back") == "total = double(sum(squares))"
        assert "total" not in walk.locals
        assert walk.go("into") == "twice = number * 2"
        assert (walk.locals, walk.stand.live) == ({"number": "30"}, False)
        assert walk.go("reverse") == 'log.append("ran")'
        assert (walk.locals["log"], walk.value("len(log) + 1")) == ("[]", "1")
        assert "past" in walk.value("log = 3").why
        assert "past" in walk.ask(Assign(walk.spot, "log", "3")).why
        walk.value("log.append(1)")
        assert walk.value("double(1)").unknown_name
        assert [walk.go("over") for _ in range(3)][-1] == "return total + 1"
        assert walk.stand.live
        assert (walk.finish(), log, walk.tracer.changed) == (61, ["ran"], [])

    def test_an_await_is_no_return(self):
        walk = Walk(awaits)
        assert walk.go("into") == "await asyncio.sleep(0.001)"
        assert walk.go("over") == "return number + 1"
        assert walk.go("over") == "one = await fetch(0)"
        assert walk.go("over").startswith("both = ")
        assert walk.go("over") == "return one + sum(both)"
        assert walk.go("back").startswith("both = ")
        assert walk.go("into") == "await asyncio.sleep(0.001)"
        assert (walk.go("over"), walk.locals) == ("return number + 1", {"number": "1"})
        assert walk.finish() == 6

    def test_a_cancelled_task_has_ended(self):
        walk = Walk(cancels)
        walk.go("continue", at("await asyncio.sleep(1000)"))
        assert walk.go("over").startswith("with contextlib.suppress(asyncio")
        assert walk.finish() == "late"

    def test_a_generator_is_stepped_over(self):
        walk = Walk(consumes)
        lines = [walk.go("over") for _ in range(6)]
        assert [line.split()[0][:4] for line in lines] == ["for", "seen"] * 2 + ["for", "retu"]
        assert walk.finish() == [1, 2]

    def test_a_breakpoint_on_another_thread(self):
        walk = Walk(threaded)
        walk.go("continue", at("twice = number * 2", "number == 2"))
        assert (walk.stand.reason, walk.locals) == ("breakpoint", {"number": "2"})
        walk.ask(Assign(walk.spot, "number", "number + 48"))
        assert walk.finish() == [0, 2, 100, 6]

    def test_conditions_both_ways(self):
        walk = Walk(loops, 10)
        walk.go("continue", at("total += round", "round == 7"))
        assert walk.locals["total"] == "21"
        walk.go("reverse", at("total += round", "round % 4 == 0 and total"))
        assert (walk.locals["round"], walk.stand.reason) == ("4", "breakpoint")
        walk.go("reverse", at("total += round", "double(round) == 2"))
        assert "cannot be told" in walk.stand.note
        walk.go("continue", at("after = total", "totl > 1"))
        assert "raised NameError" in walk.stand.note
        assert walk.finish() == 45

    def test_dropped_lines_are_counted(self):
        walk = Walk(loops, 5000)
        walk.go("continue", at("after = total"))
        walk.go("back")
        assert f"{10_001 - 2 * MOST_VISITS:,} lines were not kept" in walk.stand.note
        walk.go("over")
        assert "not kept" in walk.stand.note
        assert walk.finish() == sum(range(5000))

    def test_the_oldest_lines_give_way(self):
        self.addCleanup(setattr, past, "MOST_MOMENTS", past.MOST_MOMENTS)
        past.MOST_MOMENTS = 10
        walk = Walk(loops, 20)
        walk.go("continue", at("after = total"))
        walk.go("reverse")
        assert (walk.stand.note, walk.stand.first) == ("Before this, 33 lines were not kept", False)
        walk.finish()

    def test_only_an_exception_that_leaves_stops_and_as_it_was_raised(self):
        walk = Walk(fails)
        assert walk.go("continue") == "raise ValueError(reason)"
        assert (walk.stand.reason, walk.stand.error) == ("exception", "ValueError: too dear")
        assert walk.locals == {"order": "{'state': 'open'}", "reason": "'too dear'"}
        assert [line.function for line in walk.stand.stack] == ["refuses", "fails"]
        assert walk.go("back") == "raise ValueError(reason)"
        assert walk.go("back") == "try:"
        assert (walk.go("continue"), walk.stand.reason) == ("raise ValueError(reason)", "exception")
        walk.finish()

    def test_the_frame_of_a_raise_can_be_asked(self):
        walk = Walk(divides, 0)
        walk.go("over")
        assert (walk.stand.reason, walk.value("double(by + 2)")) == ("exception", "4")
        assert "ended" in walk.value("by = 1").why
        walk.finish()

    def test_endless_recursion_ends_at_its_raise(self):
        walk = Walk(recurses, 0)
        walk.go("continue")
        assert walk.stand.error.startswith("RecursionError")
        assert int(walk.locals["depth"]) > 100
        walk.finish()

    def test_setting_a_local_a_cell_and_a_member(self):
        walk = Walk(closes)
        walk.go("continue", at("return rate * 10"))
        walk.value("rate = 5")
        walk.value("mine = [rate + n for n in range(2)]")
        assert walk.value("mine") == "[5, 6]"
        assert "SystemExit" in walk.value("sys.exit(3)").why
        assert walk.finish() == 55

        walk = Walk(plain, log := ["old"])
        walk.ask(Assign(walk.stand.locals[0].spot, "0", "'new'"))
        walk.value("len(log)")
        walk.value("log.append(2)")
        walk.finish()
        assert (log, walk.tracer.changed) == (["new", 2, "ran"], ["0 = 'new'", "log.append(2)"])

    def test_pause_in_a_loop_and_in_a_wait(self):
        walk = Walk(spins)
        walk.pause = True
        walk.go("continue")
        assert (walk.stand.reason, walk.stand.live) == ("pause", True)
        walk.value("turns = -5")
        assert walk.finish() < 0

        walk = Walk(sleeps, wake := threading.Event())
        walk.pause = True
        assert walk.go("over") == "wake.wait()"
        assert (walk.stand.reason, walk.stand.live) == ("pause", False)
        assert "still running" in walk.stand.note
        wake.set()
        assert walk.go("over") == 'return "woken"'
        walk.finish()

    def test_pictures_are_bounded_and_a_bad_repr_spoils_one_row(self):
        walk = Walk(holds)
        walk.go("continue", at("return broken, endless, item, huge"))
        walk.go("back")
        assert isinstance(walk.stand, Stand)
        assert walk.locals["broken"] == "<its repr raised RuntimeError: no repr>"
        assert walk.locals["endless"] == "<its repr is too slow to show>"
        assert walk.locals["item"] == "Item(name='mug')"
        assert walk.locals["ring"].startswith("[[[[")
        many = walk.members("many")
        assert len(many) < 100
        assert (many["99999"], many["…"]) == ("99999", f"{100_001 - len(many):,} not kept")
        assert (walk.value("many[-1]"), walk.value("len(many)")) == ("99999", "100000")
        for unknowable in ("sum(many)", "50_000 in many", "many[50_000]", "item == 1"):
            assert "past" in walk.value(unknowable).why
        walk.finish()


if __name__ == "__main__":
    unittest.main()
