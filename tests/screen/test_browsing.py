"""Threads, the timeline, the tabs and the layout."""

import json
import sqlite3
from importlib.util import find_spec

import pytest

from inspector.tui.actions import ACTIONS
from inspector.tui.panes.pane import Snapshot
from sample_graphs.catalogue import SAMPLES
from tests.support.screen import opened

SMALL = (80, 24)
TABS = ("Changes", "State", "Messages", "Model", "Source", "Graph", "Problems", "Call stack")


@pytest.mark.parametrize("size", [SMALL, (160, 48)])
async def test_it_opens_on_the_newest_threads_head_and_says_why_it_failed(demo_template, size):
    async with opened(demo_template, size=size) as screen:
        assert "refund-4812 › step 5" in screen.title
        assert "✗ refund-4812" in screen.pane("threads")
        assert "the bank refused a refund of -2280.00" in screen.words("changes")
        assert ("220 tok" in screen.pane("timeline")) == (size != SMALL)
        assert "RECORDED" in screen.status
        assert "? help" in screen.status


async def test_it_opens_at_a_thread_and_step(demo_template):
    async with opened(demo_template, "notice-6", at="3") as screen:
        assert "notice-6 › step 3" in screen.title
        assert "will close today at noon. + Dear customers," in screen.words("changes")


async def test_every_tab_draws_at_every_checkpoint_of_every_sample(demo_template):
    async with opened(demo_template) as screen:
        app = screen.app
        for sample in [sample for sample in SAMPLES if find_spec(sample.needs)]:
            app.controls.navigation.open_thread(sample.thread)
            await screen.settle()
            assert app.session.state.here.thread == sample.thread
            panes = [pane for frame in app.panes.frames for pane in frame.panes]
            for checkpoint in app.session.state.here.history.checkpoints:
                view = Snapshot.of(app.session.state)._replace(
                    position=app.session.state.here.to(checkpoint)
                )
                assert all(pane.build(view, 40) for pane in panes if pane.label in TABS)


async def test_threads_are_filtered_by_text_and_status(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("t", "/")
        await screen.enter("NOTICE")
        assert "notice-6" in screen.pane("threads")
        assert "refund" not in screen.pane("threads")
        await screen.press("/", "tab")
        await screen.enter("interrupted")
        assert "notice-7" in screen.pane("threads")
        assert "notice-6" not in screen.pane("threads")
        await screen.press("enter")
        assert "notice-7" in screen.title
        await screen.press("t", "escape")
        assert "refund" in screen.pane("threads")
        await screen.press("/", "tab", "tab", "tab")
        await screen.enter("kilos > 1")
        assert "shipping-1" in screen.pane("threads") and "refund" not in screen.pane("threads")


async def test_a_search_over_all_threads_is_counted_and_can_become_the_filter(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("S")
        await screen.enter("PX-1")
        assert "threads. Choose this row to list only those." in screen.words("results")
        await screen.press("home", "down", "enter")
        assert "parcel-7" in screen.pane("threads") and "refund" not in screen.pane("threads")


async def test_the_diff_names_each_parallel_writer(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("p")
        rows = [row.strip("│ ").split() for row in screen.pane("changes").splitlines()]
        assert ["~", "order.total", "120.0", "→", "-2280.0", "(by", "price)"] in rows
        assert ["+", "restock", '["kettle",', '"mug"]', "(by", "stock)"] in rows


async def test_the_state_tree_stays_open_while_stepping(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("2")
        await screen.select("{id")
        await screen.press("right")
        await screen.select("total")
        assert "total  -2280.0" in screen.pane("state")
        await screen.press("p", "p")
        assert "total  120.0" in screen.pane("state")
        await screen.press("y")
        assert screen.app.clipboard == "120.0"
        await screen.press("left", "y")
        assert json.loads(screen.app.clipboard)["coupon"] == "SPRING"


async def test_messages_put_each_result_under_its_call(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("3")
        assert '→ find_order(order_id=4812) ← {"id": 4812' in screen.words("messages")
        await screen.press("p", "p", "p", "p")
        assert "← no result yet" in screen.pane("messages")


async def test_writes_metadata_and_internal_channels(demo_template):
    async with opened(demo_template, at="4", thread="refund-4812") as screen:
        await screen.press("1")
        await screen.select("What price, stock returned")
        await screen.press("enter")
        assert 'stock wrote 1 value ▸ restock ["kettle"' in screen.words("changes")
        assert "branch:to" not in screen.text
        await screen.perform("LangGraph's own channels")
        assert "branch:to:fraud" in screen.pane("changes")
        await screen.press("2", "end", "enter")
        assert 'graph_id  "refund"' in screen.pane("state")


async def test_branches_are_drawn_and_offered(demo_template):
    async with opened(demo_template, "shipping-2", at="1") as screen:
        assert "○─╮" in screen.pane("timeline")
        await screen.press("n")
        assert "Which branch?" in screen.text
        await screen.press("n")
        assert "2 → 12" in screen.pane("changes")


async def test_the_mouse_picks_threads_tabs_steps_and_keys(demo_template):
    async with opened(demo_template) as screen:
        await screen.click("notice-6", "threads")
        await screen.click("revise", "timeline")
        assert "notice-6 › step 3" in screen.title
        await screen.click("State", "changes")
        assert "version  2" in screen.pane("state")
        await screen.click("p back")
        assert "version  1" in screen.pane("state")


async def test_a_dialogs_text_can_be_selected(demo_template):
    async with opened(demo_template) as screen:
        await screen.press("b")
        await screen.enter("1 +")
        refusal = screen.app.screen.query_one("#refusal")
        await screen.pilot.click(refusal, times=2)
        await screen.settle()
        selected = screen.app.screen.get_selected_text()
        assert selected
        assert " ".join(selected.split()) in screen.words("dialog")
        assert screen.app.screen.get_component_styles("screen--selection").background.a


async def test_panes_hide_maximise_and_fold(demo_template):
    async with opened(demo_template, size=SMALL) as screen:
        assert "Graph" not in screen.text
        await screen.press("g")
        assert "checkout ▸" in screen.pane("graph")
        assert "Changes" not in screen.text
        await screen.press("z")
        assert "Threads" not in screen.text
        await screen.press("z", "g")
        await screen.click("refund", "threads")
        await screen.perform("Hide the pane")
        assert "Threads" not in screen.text
        assert "Changes" in screen.text
        await screen.perform("Show all panes")
        assert "Threads" in screen.text


async def test_help_and_palette_have_every_action_and_say_why_one_is_unavailable(demo_template):
    async with opened(demo_template, size=(120, 140)) as screen:
        await screen.press("?")
        assert [a.title for a in ACTIONS.values() if a.keys and a.title not in screen.text] == []
        await screen.press("escape", ":", *"stop")
        assert "Stop the run  (Nothing is running)" in screen.text
        await screen.press("escape", "o")
        assert "You are in the main graph already." in screen.status
        await screen.perform("Switch between dark and light")
        assert not screen.app.current_theme.dark


def test_no_key_has_two_actions():
    keys = [key for action in ACTIONS.values() for key in action.keys]
    assert len(keys) == len(set(keys))


async def test_problems_are_counted_marked_and_lead_to_their_place(demo_template):
    async with opened(demo_template, "packing-2") as screen:
        assert "▲" in screen.pane("timeline")
        await screen.press("!")
        assert "duplicated-items" in screen.pane("problems")
        await screen.perform("Problems of all threads")
        await screen.select("the bank refused")
        await screen.press("enter")
        assert "refund-4812 › checkout" in screen.title


async def test_costs_and_memory(demo_template):
    async with opened(demo_template) as screen:
        await screen.perform("Costs of this")
        assert "Tokens classify 220 █" in screen.words("results")
        await screen.perform("Costs of all")
        assert "model ×" in screen.pane("results")
        await screen.perform("Long-term memory")
        assert "customers › c-17" in screen.pane("results")
        assert "서울" in screen.pane("results")


async def test_state_diff_graph_and_thread_are_saved_and_never_overwrite(
    demo_template, tmp_path, inspector
):
    async with opened(demo_template, "refund-4812", at="4") as screen:
        for title, name in [
            ("Save this state as JSON", "state.json"),
            ("Save these changes as JSON", "diff.json"),
            ("Save the graph as Mermaid", "graph.mmd"),
            ("Export this thread to a new file", "thread.db"),
        ]:
            await screen.perform(title)
            await screen.enter(str(tmp_path / name))
        await screen.perform("Export this thread to a new file")
        screen.app.focused.value = str(tmp_path / "bug.md")
        await screen.press("tab")
        await screen.enter("The coupon is read as a fraction.")
        await screen.perform("Save these changes as JSON")
        await screen.enter(str(tmp_path / "state.json"))
        assert "exists already" in screen.words("dialog")
    shown = inspector("show", demo_template, "refund-4812", "--at", 4, "--json").json
    assert json.loads((tmp_path / "state.json").read_text()) == shown
    diff = inspector("diff", demo_template, "refund-4812", "--to", 4, "--json").json
    assert json.loads((tmp_path / "diff.json").read_text()) == diff
    assert "## Notes\n\n```text\nThe coupon is read" in (tmp_path / "bug.md").read_text("utf-8")
    assert '["coupon"]' in (tmp_path / "graph.mmd").read_text()
    assert inspector("threads", tmp_path / "thread.db", "--json").json[0]["status"] == "error"


async def test_a_damaged_row_says_so_and_the_rest_works(demo_db, inspector):
    damaged = inspector("show", demo_db, "refund-4812", "--at", 3, "--json").json["id"]
    with sqlite3.connect(demo_db) as db:
        db.execute("UPDATE checkpoints SET checkpoint = x'85' WHERE checkpoint_id = ?", [damaged])
    db.close()
    async with opened(demo_db) as screen:
        assert "damaged" in screen.pane("timeline")
        await screen.press("2", "p", "p")
        assert "cannot be read" in screen.pane("state")
        await screen.press("p")
        assert "order" in screen.pane("state")


def test_open_refuses_before_it_takes_the_terminal(demo_template, inspector):
    unknown = inspector("open", demo_template, "--thread", "refund-4821")
    assert (unknown.status, "refund-4812" in unknown.stderr) == (2, True)
    piped = inspector("open", demo_template)
    assert (piped.status, "needs a terminal" in piped.stderr) == (2, True)
