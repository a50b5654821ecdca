"""The debugger and the panes on what every release wrote."""

import pytest

from inspector.debugger import stepping
from inspector.debugger.position import Position
from inspector.debugger.timeline import Timeline
from inspector.history import History
from inspector.sources import open_database
from inspector.tui.panes.pane import Snapshot
from tests.support.corpus import SQLITE_CASES, expected
from tests.support.screen import opened


@pytest.mark.parametrize("case", SQLITE_CASES)
def test_every_checkpoint_has_a_row_and_lies_on_a_way_through_the_run(corpus, case):
    with open_database(corpus(case)) as db:
        for thread, recorded in expected(case)["threads"].items():
            history = History(db, thread)
            for checkpoint in (history.by_id[each["id"]] for each in recorded["checkpoints"]):
                timeline = Timeline([history], history.call_of(checkpoint))
                row = timeline.row_of(Position(history, checkpoint))
                assert timeline.entries[row].checkpoint == checkpoint
                assert stepping.execution_order(history, checkpoint).count(checkpoint) == 1


@pytest.mark.parametrize("case", ["py-0.2.20", "js-1.7.5", "py-1.3.6", "py-1.3.6-encrypted"])
async def test_every_pane_builds_at_every_checkpoint(corpus, case, monkeypatch):
    database = corpus(case)
    monkeypatch.delenv("LANGGRAPH_AES_KEY", raising=False)
    async with opened(database) as screen:
        app = screen.app
        panes = [*app.panes.changes.frame.panes, app.panes.graph, app.panes.stack]
        for thread in expected(case)["threads"]:
            app.controls.navigation.open_thread(thread)
            await screen.settle()
            assert thread[:20] in screen.title
            for checkpoint in app.session.state.here.history.checkpoints:
                view = Snapshot.of(app.session.state)._replace(
                    position=app.session.state.here.to(checkpoint)
                )
                assert all(pane.build(view, 40) for pane in panes)
