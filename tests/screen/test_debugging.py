"""The debugger over a recording: nothing here loads or runs a graph."""

import json
import re

import pytest

from inspector.debugger.saved import saved_file
from inspector.sources import open_database
from tests.support.screen import opened


async def test_the_graph_marks_the_cursor_and_leads_to_visits(demo_template):
    async with opened(demo_template, "notice-6") as screen:
        assert "as it ran" in screen.pane("graph")
        assert "2/2" in screen.pane("graph")
        assert "discard" not in screen.pane("graph")
        await screen.click("review", "graph")
        assert "step 2" in screen.title
        assert "┃ revise " in screen.pane("graph")
        await screen.press("enter")
        assert "review: visit 2 of 2" in screen.status


async def test_a_subgraph_opens_from_the_graph(demo_template):
    async with opened(demo_template) as screen:
        assert "━✗" in screen.pane("graph")
        await screen.click("checkout", "graph")
        assert "refund-4812 › checkout" in screen.title
        assert "account" in screen.pane("graph")


async def test_stepping_into_and_out_of_nested_subgraphs(demo_template):
    async with opened(demo_template, "release-1", at="1") as screen:
        await screen.press("s", "n", "s")
        assert "release-1 › deploy › canary › step 0" in screen.title
        assert "▶ canary step 0 deploy step 1 main graph step 1" in screen.words("stack")
        assert "trial" in screen.pane("timeline")
        await screen.press("o")
        assert "release-1 › deploy › step 2" in screen.title
        await screen.press("n")
        assert "release-1 › step 2" in screen.title


async def test_parallel_subgraphs_are_a_choice(demo_template):
    async with opened(demo_template, "survey-4", at="1") as screen:
        await screen.press("s")
        await screen.click("Late again", "dialog")
        await screen.press("n")
        assert '["late", "again"]' in screen.pane("changes")


async def test_a_subgraph_called_inside_a_tool_can_be_entered(demo_template):
    async with opened(demo_template, "weather-2", at="1") as screen:
        await screen.press("s")
        assert "weather-2 › tools › step 0" in screen.title


@pytest.mark.parametrize(
    ("thread", "point", "place", "reason"),
    [
        ("refund-4812", "fraud", "4812 › step 4", "fraud is next"),
        ("refund-4812", "checkout/pay", "checkout › step 1", "pay is next"),
        ("refund-4812", "order.discount", "step 2", "order.discount: <absent> → 0.0, by look_up"),
        ("refund-4812", "order.total < 0", "step 4", "order.total < 0 became true"),
        ("refund-4812", "errors", "checkout › step 1", "pay failed: ValueError"),
        ("release-1", "interrupts", "canary › step 1", "promote asked"),
        ("release-1", "traffic == 5", "canary › step 1", "became true, by trial"),
        ("refund-4812", "order.coupon > 3", "step 2", "order.coupon > 3 fails"),
    ],
)
async def test_continue_stops_at_each_kind_of_breakpoint(
    demo_template, thread, point, place, reason
):
    async with opened(demo_template, thread, at="0") as screen:
        await screen.press("b")
        await screen.enter(point)
        await screen.press("c")
        assert place in screen.title
        assert reason in screen.status


async def test_a_disabled_breakpoint_is_passed(demo_template):
    async with opened(demo_template, "refund-4812", at="3") as screen:
        await screen.press("1", "b", "G", "C")
        assert "order.discount: 0.0 → 20, by coupon" in screen.status
        await screen.click("order.discount changes", "breakpoints")
        await screen.press("C")
        assert "step -1" in screen.title


async def test_a_misspelt_name_is_refused(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("b")
        await screen.enter("order.totl < 0")
        assert "Did you mean 'total'?" in screen.words("dialog")
        assert screen.app.session.state.saved.breakpoints == ()


async def test_marks_are_kept_for_each_database(demo_template, demo_db):
    async with opened(demo_template, "refund-4812", at="3") as screen:
        await screen.press("g", "b", "w")
        await screen.enter("len(messages)")
        await screen.perform("Bookmark this")
        await screen.enter("the [b]coupon")
    async with opened(demo_template) as screen:
        assert "● price" in screen.pane("breakpoints")
        assert "●─" in screen.pane("graph")
        assert "len(messages) 3 ▁▅████" in screen.words("watch")
        await screen.click("the [b]coupon", "breakpoints")
        assert "step 3" in screen.title
        await screen.press("d")
        assert "the [b]coupon" not in screen.text
    async with opened(demo_db) as screen:
        assert "Breakpoints" not in screen.text


def saved_as(database, text):
    with open_database(str(database)) as db:
        file = saved_file(db)
    file.parent.mkdir(parents=True)
    file.write_text(text)
    return file


async def test_format_1_of_the_saved_marks_opens(demo_template):
    point = {"kind": "node", "text": "pay", "within": ["checkout"], "enabled": True}
    bookmark = {"thread": "slug-1", "checkpoint": "gone", "note": "look"}
    stored = {"version": 1, "breakpoints": [point], "watches": ["risk"], "bookmarks": [bookmark]}
    saved_as(demo_template, json.dumps(stored))
    async with opened(demo_template) as screen:
        assert "● checkout › pay ⚑ look" in screen.words("breakpoints")
        assert 'risk "low" ······◆' in screen.words("watch")


@pytest.mark.parametrize("text", ['{"version": 2}', '{"version": 1, "watches": ["a"'])
async def test_saved_marks_that_cannot_be_read_are_not_replaced(demo_template, text):
    file = saved_as(demo_template, text)
    async with opened(demo_template) as screen:
        await screen.press("w")
        await screen.enter("risk")
        assert "risk" in screen.pane("watch")
    assert file.read_text() == text


async def test_the_console_evaluates_at_the_cursor_and_changes_nothing(demo_template):
    async with opened(demo_template) as screen:
        await screen.press(">", *"messages.clear()")
        assert "messages.clear()" in screen.pane("output")
        await screen.press("enter")
        await screen.enter("sum(i.qty for i in order.items), len(messages)")
        assert "[3, 3]" in screen.pane("output")
        await screen.press("escape", "p")
        assert "step 4" in screen.title


async def test_blame_goes_down_into_the_subgraph(demo_template):
    async with opened(demo_template, "release-1") as screen:
        await screen.press("B")
        await screen.enter("traffic")
        assert re.search(r"canary › step 2 \S+ promote ~ traffic 5 → 100", screen.words("results"))
        await screen.press("enter")
        assert "canary › step 2" in screen.title


async def test_search_in_one_thread_and_in_all(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("/")
        await screen.enter("서울")
        assert "Not found." in screen.pane("results")
        await screen.press("S", "enter", "enter")
        assert "chat-3" in screen.title


async def test_a_marked_step_is_diffed_and_compared_across_threads(demo_template):
    async with opened(demo_template, "shipping-1") as screen:
        await screen.press("m")
        await screen.click("shipping-2", "threads")
        assert "◆ shipping-1 step 3 → 4" in screen.pane("changes")
        assert '"air" → "sea"' in screen.pane("changes")
        await screen.press("=")
        assert "They diverge at step 2." in screen.words("results")
        await screen.press("z")
        assert "2 (update) ◀ billed_kilos" in screen.words("results")
