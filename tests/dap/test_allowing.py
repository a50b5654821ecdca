"""An editor is offered, once, to allow what the seal has stopped."""

import sys

from tests.support.acting import ACTING


def test_a_stopped_node_runs_once_its_file_is_allowed(editor, app, tmp_path):
    ledger = tmp_path / "ledger.txt"
    db = app(ACTING.format(ledger=str(ledger)), {"n": 1})
    launch = {"graph": "app.py:graph", "python": sys.executable, "allowRun": True, "at": 0}
    vs = editor(db, "t", dialogs=True, **launch)

    vs.do("verify")
    offer = vs.event("inspector/offer")

    assert offer["text"].startswith("pay changes ledger.txt, at app.py:8. It was stopped first.")
    assert ledger.read_text() == "paid "
    vs.do(offer["choices"][0]["line"])
    assert ledger.read_text() == "paid paid "
    editor(db, "t", allow=[str(tmp_path)], **launch).do("verify")
    assert ledger.read_text() == "paid paid paid "
