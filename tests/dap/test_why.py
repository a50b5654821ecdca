"""Asking why in an editor."""


def test_the_last_reply_is_asked_about_and_its_cause_proved(editor, demo_db):
    vs = editor(demo_db, "return-1207", allowRun=True)
    asked = vs.request("inspector/why", frameId=vs.frames()[0]["id"])
    assert (asked["way"], asked["guess"]) == ("says", "180 days")
    call = vs.request("inspector/why", expression="messages[1]", frameId=vs.frames()[0]["id"])
    assert (call["way"], call["guess"]) == ("calls", "lookup_order")

    vs.type("why 180 days")
    assert "A gift card expires" in vs.output and "at most 200 calls" in vs.output
    vs.do("prove 150")
    assert '◆ the result of search_docs, step 4: "Every purchase' in vs.output
    assert "of at most 150" in vs.output and "`goto " in vs.output
