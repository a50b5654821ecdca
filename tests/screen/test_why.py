"""From a wrong answer to its cause and its mend, on the demo."""

import pytest

from sample_graphs.catalogue import SEED, SEED_VARIABLE, SLOW_CHECKOUT
from tests.support.screen import SIZES, opened

POISON = "Every purchase may be sent back for 180 days."


@pytest.fixture(autouse=True)
def _steady_models(monkeypatch):
    monkeypatch.setenv(SEED_VARIABLE, SEED)


@pytest.mark.parametrize("size", SIZES)
async def test_the_first_tour_in_the_readme(demo_db, size):
    async with opened(demo_db, size=size) as screen:
        await screen.press("t", "down", "down", "down", "enter")
        assert "You have 180 days" in screen.words("timeline")
        await screen.press("W", "enter")
        assert 'said "180 days"' in screen.words("results")
        assert "A gift card expires" in screen.words("results")
        await screen.press("W")
        assert "at most 200 calls" in screen.words("dialog")
        await screen.press("enter", "enter")
        await screen.until("times with it", "results")
        assert POISON in screen.words("results")
        assert "gift card" not in screen.words("results")
        await screen.press("enter")
        assert "step 4" in screen.title
        await screen.press("e")
        assert POISON in screen.words("dialog")
        await screen.press("backspace", "enter", "r", "enter")
        assert "You have 30 days" in screen.words("timeline")


async def test_a_tool_call_is_traced_to_the_prompt_which_is_marked_and_mended(demo_db):
    async with opened(demo_db, SLOW_CHECKOUT) as screen:
        await screen.press("3")
        await screen.select("page_oncall(")
        await screen.press("W")
        assert "should not have called page_oncall" in screen.words("dialog")
        await screen.press("enter", "W")
        await screen.enter("5")
        await screen.press("enter")
        await screen.until("The budget ran out", "results")
        await screen.press("W")
        await screen.enter("100")
        await screen.until("kept trials", "results")
        assert 'system prompt, sent by model from step 1: "Page' in screen.words("results")

        await screen.press("e")
        await screen.enter("Look at the metrics first.")
        await screen.press("4")
        assert "You are on call. Look at the metrics first." in screen.words("model")


async def test_a_kept_cause_is_marked_in_its_place(demo_db, inspector):
    inspector("why", demo_db, "return-1207", "--says", "180 days", "--prove")
    async with opened(demo_db, "return-1207") as screen:
        await screen.press("3")
        assert f"◆ {POISON} the cause: wrong" in screen.words("messages")
        await screen.press("4", "enter", "enter")
        await screen.until("the cause: wrong", "model")
        await screen.select("the cause: wrong")
        await screen.press("enter", "1")
        assert "step 4" in screen.title
        assert "the cause: wrong" in screen.words("changes")


async def test_a_value_is_asked_about_by_an_expression(demo_db):
    async with opened(demo_db, "shipping-1") as screen:
        await screen.press("2")
        await screen.select("billed_kilos")
        await screen.press("W")
        assert "billed_kilos == " in screen.words("dialog")
        await screen.press("enter")
        assert "made this true: billed_kilos ==" in screen.words("results")


def test_the_report_begins_with_the_turn_that_was_explained(demo_db, inspector, tmp_path):
    inspector("why", demo_db, "return-1207", "--says", "180 days", "--prove")
    inspector("resume", demo_db, "return-1207", "--in-place", "--input", '{"messages": ["Bye"]}')
    inspector("export", demo_db, "return-1207", file := tmp_path / "bug.md")
    opening = file.read_text(encoding="utf-8").partition("## Why it went wrong")[0]
    assert "You have 180 days" in opening and "Bye" not in opening
