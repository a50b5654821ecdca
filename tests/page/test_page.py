"""`export` to a page and to a report. The page is read in Chromium, by its visible text."""

import operator
import random
import re
from typing import Annotated

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from markdown_it import MarkdownIt
from playwright.async_api import expect
from pydantic import SecretStr

from tests.support.browser import browsing

HOSTILE = (
    '</template></script><img src="x" onerror="alert(1)"><i data-use="0">{{ 7 * 7 }} &amp;'
    "\n```\n# heading @octocat [a](b) <!--\n````\n\x1b[31m"
)
KEY = "planted-9f8e7d6c5b4a"


class State(MessagesState):
    held: object
    log: Annotated[str, operator.add]


@pytest.fixture
def chat(tmp_path):
    """Stores a turn of the thread `t` for each text. `act` is the graph's one node."""

    def record(texts, act, node="agent"):
        with SqliteSaver.from_conn_string(str(db := tmp_path / "chat.db")) as saver:
            graph = StateGraph(State).add_node(node, act).add_edge(START, node).compile(saver)
            for text in texts:
                graph.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": "t"}})
        return db

    return record


async def test_a_reader_steps_from_the_failure_back_to_its_cause(demo_db, inspector, tmp_path):
    fork = ("refund-4812", "--at=3", "--set=order.discount=0.2")
    assert inspector("resume", demo_db, *fork).status == 0
    inspector("export", demo_db, "refund-4812", file := tmp_path / "bug.html")

    async with browsing(file) as page:
        main, place, press = page.locator("main"), page.locator("#place"), page.keyboard.press

        async def shows(*texts):
            for text in texts:
                await expect(main).to_contain_text(text, use_inner_text=True)

        await shows("Please refund order 4812", "the bank refused", "20 → 0.2", "refunded 96.00")
        await shows("Time and cost")
        await expect(place).to_have_text("checkout › step 1")
        await expect(page.locator("figure:visible .next")).to_have_text("pay")
        await press("/")
        await page.keyboard.type("-2280.0")
        await press("Enter")
        await shows("order.total", "120.0 → -2280.0")
        await press("Escape")
        await press("ArrowLeft")
        await shows("0.0 → 20", "by coupon")
        await expect(page.locator("figure:visible .ran")).to_have_text("coupon")
        await expect(page.locator("figure:visible .taken")).to_have_count(3)

        await press("4")
        await page.locator("summary", has_text="items 2 items").click()
        await shows("discount\n20", "kettle")
        await press("p")
        await shows("discount\n0.0", "kettle")  # The fold stays open.
        link = page.url
        await press("3")
        await shows("find_order(order_id=4812)")
        await press("p")
        await press("5")
        await shows("classify", "reply")

        await page.goto("about:blank")
        await page.goto(link)
        await expect(place).to_have_text("step 2")
        await shows("discount\n0.0")
        await press("1")
        await page.get_by_role("link", name="go there").click()
        await expect(place).to_have_text("checkout › step 1")


async def test_recorded_text_stays_text_on_a_phone(chat, inspector, tmp_path):
    def act(state):
        return {"messages": [("ai", HOSTILE + "x" * 500)], "held": {HOSTILE: HOSTILE}}

    db = chat([HOSTILE, "Again."], act, node='<b onclick="x">"')
    inspector("export", db, "t", file := tmp_path / "bug.html")

    async with browsing(file, viewport={"width": 375, "height": 700}) as page:
        await page.keyboard.press("Shift+ArrowLeft")
        await expect(page.locator("nav [aria-current]")).to_contain_text("Again.")
        await page.keyboard.press("n")
        for key in "1234":
            await page.keyboard.press(key)
            assert HOSTILE.split("\n")[0] in await page.locator("main").inner_text()
            assert await page.locator("img, [onclick], [onerror]").count() == 0
            assert await page.locator("html").evaluate("root => root.scrollWidth") == 375


def test_in_the_report_recorded_text_is_only_code(chat, inspector, tmp_path):
    db = chat([HOSTILE], lambda state: {"messages": [("ai", HOSTILE)]})
    inspector("export", db, "t", file := tmp_path / "bug.md")

    tokens = MarkdownIt().parse(file.read_text(encoding="utf-8"))
    prose = [token.content for token in tokens if token.type != "fence" and token.content]
    assert prose == ["A LangGraph run", "What was asked", "How it ended", "Time and cost"]
    assert sum("# heading @octocat" in token.content for token in tokens) == 2
    assert "\x1b" not in file.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["bug.html", "bug.md"])
def test_no_piece_of_a_secret_or_of_a_redacted_text_is_left(chat, inspector, tmp_path, name):
    def act(state):
        # At every place where a view may cut it, and changed so that a diff would split it.
        who = f"{'ada' if len(state['messages']) == 1 else 'bob'}.lovelace@example.com"
        lines = [f"{'x ' * (length // 2)}{who}" for length in range(10, 250, 10)]
        return {"messages": [("ai", f"Wrote to {who} with {KEY}")], "held": [SecretStr(KEY), lines]}

    db, file = chat(["I am ada.lovelace@example.com", "And Bob?"], act), tmp_path / name
    done = inspector("export", db, "t", file, r"--redact=[\w.]+@example\.com", "--json").json

    stand_ins = {each["text"][:3]: each["stand_in"] for each in done["redacted"]}
    text = file.read_text(encoding="utf-8")
    assert stand_ins.keys() == {"ada", "bob"}
    assert f"Wrote to {stand_ins['bob']}" in text
    assert not re.search(r"lovel|ada\.|bob\.|@exa|planted", text)


def test_a_bad_pattern_or_a_name_in_use_writes_nothing(demo_template, inspector, tmp_path):
    words = "export", demo_template, "refund-4812", (file := tmp_path / "bug.html")
    assert "not a regular expression" in inspector(*words, "--redact=(").stderr
    assert not file.exists()
    file.write_text("mine")
    assert "exists already" in inspector(*words).stderr
    assert file.read_text() == "mine"


def test_its_size_follows_what_changed(chat, inspector, tmp_path):
    words = random.Random(1)

    def act(state):
        said = " ".join(f"{words.getrandbits(32):x}" for _ in range(100))
        return {"messages": [("ai", said)], "log": f"{said}\n"}

    sizes = []
    for number in range(3):
        db = chat(["More."] * 20, act)
        inspector("export", db, "t", file := tmp_path / f"{number}.html")
        sizes.append(file.stat().st_size)
    assert sizes[2] - sizes[1] < 1.25 * (sizes[1] - sizes[0])


async def test_a_proved_cause_is_marked_at_the_step_that_wrote_it(demo_db, inspector, tmp_path):
    inspector("why", demo_db, "return-1207", "--says", "180 days", "--prove")
    inspector("export", demo_db, "return-1207", file := tmp_path / "bug.html")

    async with browsing(file) as page:
        await page.locator("nav a", has_text="◆").click()
        await expect(page.locator("#place")).to_have_text("step 4")
        for text in ("the cause: wrong", "changed by tools"):
            await expect(page.locator("main")).to_contain_text(text, use_inner_text=True)
