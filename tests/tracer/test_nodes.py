"""Real nodes under the tracer, in a real child. `make test-pythons` varies its interpreter."""

import asyncio
import os
import runpy
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from inspector.debugger.session import Session
from inspector.debugger.state import SessionSettings
from inspector.errors import Refusal
from inspector.protocol.tracing import LineBreak, Spot, Stand
from inspector.replay.tasks.recorded import recorded_tasks
from inspector.sources import open_database
from tests.support.models import ModelServer, Reply

HERE = Path(__file__).parent
PYTHON = os.environ.get("INSPECTOR_TEST_PYTHON", sys.executable)
SCENES = "awaits threads notes catches fails asks loops chats streams plans agent"


def childs_version():
    return int(subprocess.check_output([PYTHON, "-c", "import sys; print(sys.hexversion)"]))


def script(request):
    if request.tools and request.turns[-1].role == "user":
        return Reply(calls=[("latency", {"service": "checkout"})])
    return "It is slow."


async def record(file):
    builder = runpy.run_path(str(file))["builder"]
    async with AsyncSqliteSaver.from_conn_string(str(file.with_suffix(".db"))) as saver:
        graph = builder.compile(saver)
        runs = [(scene, {"scene": scene, "messages": ["Why?"]}) for scene in SCENES.split()]
        runs += [("answered", {"scene": "asks"}), ("answered", Command(resume="yes"))]
        for thread, given in runs:
            with suppress(ValueError):
                await graph.ainvoke(given, {"configurable": {"thread_id": thread}})


class Walk:
    """A session that steps. Each move gives the line that it stands at, or else the verdict."""

    def __init__(self, session, file, server):
        self.session, self.file, self.server = session, file, server
        self.source = [line.strip() for line in file.read_text().splitlines()]

    def enter(self, thread, node=None, recorded_replies=True):
        self.session.cursor.open(thread)
        task = recorded_tasks(self.session.state.here.history, [node or thread])[0]
        return self._arrive(self.session.inside.enter(task, recorded_replies))

    def go(self, way, line=None, condition=""):
        points = [LineBreak(str(self.file), self.source.index(line) + 1, condition)] if line else []
        self.session.marks.set_line_breaks(points)
        return self._arrive(self.session.inside.move(way))

    def _arrive(self, future):
        self.at = future.result(90)
        is_line = isinstance(self.at, Stand)
        return self.source[self.at.stack[0].line - 1] if is_line else self.at.result

    def value(self, source, level=0):
        found = self.session.inside.evaluate(Spot(self.at.moment, level), source, statements=True)
        return found and found.text

    @property
    def locals(self):
        return {row.name: row.text for row in self.at.locals}

    @property
    def stack(self):
        return [line.function for line in self.at.stack]


@pytest.fixture(scope="module")
def _walk(tmp_path_factory):
    file = tmp_path_factory.mktemp("nodes") / "app.py"
    with ModelServer(script) as server:
        file.write_text(server.client_source("openai") + (HERE / "nodes.py").read_text())
        asyncio.run(record(file))
        settings = SessionSettings(f"{file}:graph", PYTHON, keep_marks=False)
        with open_database(str(file.with_suffix(".db"))) as db, Session(db, settings) as session:
            session.engine.agreed = True
            session.engine.allow(str(file.with_name("ran.log")))
            yield Walk(session, file, server)


@pytest.fixture
def walk(_walk):
    _walk.server.requests.clear()
    _walk.file.with_name("ran.log").write_text("")
    yield _walk
    _walk.session.inside.leave().exception(90)
    _walk.session.marks.set_line_breaks([])


def test_the_core_on_the_standard_library_alone():
    ran = subprocess.run([PYTHON, "-S", HERE / "scenes.py"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def test_an_async_node_across_its_awaits(walk):
    assert walk.enter("awaits") == "one = await fetch(0)"
    assert int(walk.value("__import__('sys').hexversion")) == childs_version()
    assert walk.go("into") == "await asyncio.sleep(0.001)"
    assert (walk.go("over"), walk.stack) == ("return number + 1", ["fetch", "awaits"])
    assert (walk.go("out"), walk.locals["(returned)"]) == ("one = await fetch(0)", "1")
    assert walk.go("over") == "four = await asyncio.to_thread(double, 2)"
    assert walk.go("into") == "return number * 2"
    assert walk.go("over") == 'return {"result": one + four}'
    walk.value("four = 40")
    assert walk.go("over") == "different"
    assert [(change.old, change.new) for change in walk.at.changes] == [(5, 41)]


def test_threads_that_a_node_starts(walk):
    walk.enter("threads")
    walk.go("continue", "return number * 2", "number == 2")
    assert (walk.at.reason, walk.locals) == ("breakpoint", {"number": "2"})
    walk.go("continue", 'log.write(f"{text}\\n")')
    assert (walk.stack, walk.locals["text"]) == (["note"], "'thread'")
    assert walk.go("continue") == "same"


def test_past_lines_are_read_only_and_run_nothing_twice(walk):
    log = walk.file.with_name("ran.log")
    walk.enter("notes")
    walk.go("continue", 'return {"result": "noted"}')
    assert [walk.go("back"), walk.go("back")] == ['note("second")', 'note("first")']
    assert walk.go("into").startswith("with Path")
    assert (walk.at.live, walk.value("text.upper()")) == (False, "'FIRST'")
    for source in ("text = 'third'", "note('third')"):
        with pytest.raises(Refusal, match="past"):
            walk.value(source)
    assert walk.go("continue") == "same"
    assert log.read_text().split() == ["first", "second"]


def test_an_exception_that_is_caught_is_no_stop(walk):
    walk.enter("catches")
    assert walk.go("continue") == "same"
    walk.enter("catches")
    lines = [walk.go(way) for way in ("over", "into", "over", "over")]
    assert lines[1:] == ["return int(text)", "except ValueError:", "number = 10"]
    assert walk.go("continue") == "same"


def test_an_exception_that_leaves_stops_at_its_raise(walk):
    walk.enter("fails")
    assert (walk.go("continue"), walk.at.reason) == ("return int(text)", "exception")
    assert walk.at.error.startswith("ValueError: invalid literal")
    assert (walk.stack, walk.value("stage", level=1)) == (["parse", "fails"], "'parsing'")
    assert walk.go("continue") == "failed"


def test_an_interrupt_is_no_exception_and_gets_its_recorded_answer(walk):
    if childs_version() < 0x030B0000:
        pytest.skip("LangGraph's interrupt() fails in an awaited graph before Python 3.11")
    walk.enter("asks")
    assert walk.go("over") == "answer = interrupt(question)"
    assert walk.go("over") == "same"
    walk.enter("answered", "asks")
    walk.go("continue", 'return {"result": answer}')
    assert walk.locals["answer"] == "'yes'"
    assert walk.go("continue") == "same"


def test_dropped_lines_are_said_to_be(walk):
    walk.enter("loops")
    walk.go("continue", 'return {"result": total}')
    walk.go("back")
    assert (walk.at.note, walk.locals["each"]) == ("On the way, 9,601 lines were not kept", "199")
    assert walk.go("continue") == "same"


def test_tools_under_a_tool_node(walk):
    walk.enter("plans", "toolbox")
    assert walk.stack in (["latency"], ["errors"])
    walk.go("continue", 'return f"{count} errors"')
    assert walk.locals == {"service": "'checkout'", "count": "9"}
    assert walk.go("continue") == "same"
    walk.enter("plans", "toolbox")
    walk.go("continue", 'return f"{seconds} s"', "service == 'search'")
    assert walk.locals == {"service": "'search'", "seconds": "0.1"}
    assert walk.go("continue") == "same"


def test_the_tool_of_an_agent(walk):
    assert walk.enter("agent", "tools").startswith("seconds = ")
    assert (walk.go("over"), walk.locals["seconds"]) == ('return f"{seconds} s"', "2.4")
    assert walk.go("over") == "same"


@pytest.mark.parametrize(
    ("node", "text"), [("chats", "reply.content"), ("streams", "''.join(p.text for p in parts)")]
)
def test_a_model_gives_its_recorded_reply_unless_it_is_to_be_asked(walk, node, text):
    for recorded_replies, requests in ((True, 0), (False, 1)):
        walk.enter(node, recorded_replies=recorded_replies)
        assert walk.go("over").startswith("return")
        assert walk.value(text) == "'It is slow.'"
        assert (walk.go("over"), len(walk.server.requests)) == ("same", requests)


def test_a_node_with_no_line_of_the_users_runs_to_its_verdict(walk):
    assert (walk.enter("agent", "model"), walk.server.requests) == ("same", [])
