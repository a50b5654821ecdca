from collections import Counter

import pytest

from sample_graphs import oncall
from sample_graphs.catalogue import OUTAGE_REPORT, SEED_VARIABLE, SLOW_CHECKOUT, says
from sample_graphs.oncall_model import chance_of_paging

MENDED = "You are on call. Read the metrics first, and page someone only if you must."


def choices(monkeypatch, prompt, **options):
    found = Counter()
    for seed in range(60):
        monkeypatch.setenv(SEED_VARIABLE, str(seed))
        asked = [("system", prompt), ("user", "Why is checkout slow?")]
        found[oncall.chat_model.invoke(asked, **options).tool_calls[0]["name"]] += 1
    return found


def test_the_choice_follows_the_prompt_and_varies(monkeypatch):
    assert 45 <= choices(monkeypatch, oncall.SYSTEM_PROMPT)["page_oncall"] < 60
    assert choices(monkeypatch, MENDED)["query_metrics"] >= 56
    assert choices(monkeypatch, oncall.SYSTEM_PROMPT, temperature=0) == {"page_oncall": 60}


@pytest.mark.parametrize(
    ("prompt", "is_mended"),
    [
        ("You are on call.", True),
        ("Never page anyone.", True),
        ("Don't wake people up.", True),
        (f"{oncall.SYSTEM_PROMPT} But look at the metrics first.", True),
        ("Use query_metrics before page_oncall.", True),
        (f"{oncall.SYSTEM_PROMPT} Be brief.", False),
        ("Page someone, and do not look at the metrics.", False),
    ],
)
def test_other_wordings_of_the_prompt(prompt, is_mended):
    assert (chance_of_paging(prompt) < 0.1) == is_mended


def test_a_mended_prompt_reaches_the_right_answer(monkeypatch):
    monkeypatch.setattr(oncall, "SYSTEM_PROMPT", MENDED)
    answer = oncall.graph.invoke(says("Why is checkout slow?"))["messages"][-1]
    assert "since the 14:02 deploy" in answer.text
    assert answer.response_metadata["model_name"] == "sample-oncall-1"


def test_the_demo_has_the_wrong_call_and_the_failed_subagent(inspector, demo_template):
    assert (
        'page_oncall(message="status?")' in inspector("show", demo_template, SLOW_CHECKOUT).stdout
    )
    report = inspector("show", demo_template, OUTAGE_REPORT).stdout
    assert "✗ Error: KeyError('p99')" in report and "/report.md" in report
    steps = inspector("history", demo_template, OUTAGE_REPORT, "--json").json
    assert len({step["ns"] for step in steps}) == 3
