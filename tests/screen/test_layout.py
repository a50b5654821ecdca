"""Room to read: the tabs, the panes at the side, turns, and changes without colour."""

import contextlib
import random
import re
import uuid
from typing import TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from inspector.analysis.shape import observe
from inspector.history import History
from inspector.sources import open_database
from inspector.tui.drawing import draw
from inspector.tui.typesetting import width_of, wrap
from inspector.views.rows import plain
from tests.analysis.recording import record, stages
from tests.support.screen import SIZES, opened

CHAT = str(uuid.UUID(int=7, version=4))


class Report(TypedDict):
    text: str
    notes: str


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    def reply(state):
        asked = state["messages"][-1].content
        if asked == "Question 2":
            raise ConnectionError("the diary is down")
        if asked == "Question 3":
            interrupt("Which colour?")
        return {"messages": AIMessage(f"Reply to {asked.lower()}")}

    file = tmp_path_factory.mktemp("chat") / "chat.db"
    with SqliteSaver.from_conn_string(str(file)) as saver:
        graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(saver)
        for number in range(1, 7):
            with contextlib.suppress(ConnectionError):
                given = {"messages": [("user", f"Question {number}")]}
                graph.invoke(given, {"configurable": {"thread_id": CHAT}})
    return file


@pytest.mark.parametrize("size", SIZES)
async def test_the_tabs_are_whole_and_idle_panes_take_no_room(demo_template, size):
    async with opened(demo_template, size=size) as screen:
        assert "1 Changes  2 State  3 Messages  4 Model  5 Source" in screen.text
        assert "Timeline  Problems 1  Results  Output" in screen.text
        assert not re.search("Call stack|Watch|Breakpoints", screen.text)
        assert ("Graph" in screen.text) == (size != (80, 24))
        assert screen.app.panes.changes.text_width >= size[0] * 70 / 120
        shown = []
        for digit in "123456789":
            await screen.press(digit)
            shown.append(screen.app.panes.focused.label)
        assert " ".join(shown) == (
            "Changes State Messages Model Source Timeline Problems Results Output"
        )
        await screen.press("escape", "s")
        assert "Call stack" in screen.text


async def test_a_chat_opens_on_its_conversation_and_is_read_turn_by_turn(chat):
    async with opened(chat, size=(120, 36)) as screen:
        assert re.search("› Question 1.* › turn 6 › step", screen.title)
        assert CHAT not in screen.text
        assert "Question 6 ai [9] Reply to question 6" in screen.words("messages")
        story = screen.words("timeline")
        assert "turn 1 Question 1 → Reply to question 1" in story
        assert "turn 2 Question 2 ✗ failed reply: ConnectionError('the diary is down')" in story
        assert 'turn 3 Question 3 ‖ asked reply: "Which colour?"' in story
        assert story.count("human") == 1

        await screen.press("[", "[", "[", "[")
        assert "turn 2" in screen.title
        assert "the diary is down" in screen.pane("messages")
        assert re.search("▶ ✗ .* Question 2 .*the diary is down", screen.pane("timeline"))
        await screen.press("]")
        assert "turn 3" in screen.title
        await screen.click("Question 1", "timeline", times=2)
        await screen.press("[")
        assert ("turn 1" in screen.title, "the first turn" in screen.status) == (True, True)
        await screen.perform("Unfold or fold")
        assert "→ Reply" not in screen.pane("timeline")


async def test_a_change_reads_without_colour_and_prose_keeps_its_lines(tmp_path):
    old = "Revenue for the year came to $1526.3B in all."
    update = {"text": old.replace("1526.3B", "0B"), "notes": "First point.\nSecond point."}
    name = "a_node_with_a_very_long_name_indeed"
    record(tmp_path / "state.db", stages(Report, {name: update, "other": {}}), {"text": old})
    async with opened(tmp_path / "state.db", size=(120, 36)) as screen:
        lines = [line.strip("│ ") for line in screen.pane("changes").splitlines()]
        assert f"- {old}" in lines
        assert "+ Revenue for the year came to $0B in all." in lines
        assert f'Second point."  (by {name})' in lines


def test_the_graph_breaks_no_word(tmp_path):
    names = ["summarisation", "internationalisation", "check_inventory", "CustomerSupport"]
    record(tmp_path / "state.db", stages(Report, {name: {} for name in names}), {"text": ""})
    with open_database(str(tmp_path / "state.db")) as db:
        history = History(db, db.thread_keys()[0].thread)
        for width in (30, 60, 80):
            words = re.findall("[A-Z]?[a-z]+", "\n".join(draw(observe(history, ()), width).lines))
            assert set(re.findall("[A-Z]?[a-z]+", " ".join(names))) <= set(words)


async def test_an_editor_fills_its_dialog(demo_template):
    async with opened(demo_template, size=(120, 36)) as screen:
        await screen.press("e")
        await screen.enter("order")
        editor, dialog = screen.app.focused.region, screen.app.screen.query_one("#dialog").region
        assert editor.width >= dialog.width - 6 >= 100
        assert editor.height >= dialog.height - 12 >= 18


def test_wrapping_loses_no_word_and_fits_every_line():
    rng = random.Random(0)
    pieces = ["a", "word", "서울", "x" * 30, " ", "  ", "\n", "\t", "\x1b[2J", ".", "\u00a0"]
    for _ in range(300):
        spans = [("".join(rng.choices(pieces, k=6)), rng.choice(["", "bold"])) for _ in range(3)]
        width = rng.randrange(12, 40)
        lines = wrap(spans, width, [("  ", "")])
        assert all(width_of(line) <= width and "\x1b" not in plain(line) for line in lines)
        said = plain(spans).replace("\x1b", "\\x1b")
        assert "".join("".join(map(plain, lines)).split()) == "".join(said.split())
    assert [plain(line) for line in wrap([("ends at noon", ""), (".", "bold")], 12)] == [
        "ends at ",
        "noon.",
    ]
