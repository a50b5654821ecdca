"""An editor on a real agent, with a UUID for a thread, middleware and a subagent."""

import uuid

import pytest

from tests.support.dap import Refused, line_of
from tests.support.models import ModelServer, Reply

THREAD = str(uuid.UUID(int=0xC23D << 112, version=4))
AGENT = """
from deepagents import create_deep_agent
from langchain_core.tools import tool

@tool(description="Look it up.")
def look(what: str):
    return f"found {what}"

@tool(description="Pay for it.")
def pay(amount: int):
    return f"paid {amount}"

scout = {"name": "scout", "description": "Looks.", "tools": [look]}
scout["system_prompt"] = "You look things up."
graph = create_deep_agent(
    model, [pay], system_prompt="You lead.", subagents=[scout], interrupt_on={"pay": True}
)
"""


def script(request):
    last = request.turns[-1]
    if last.role != "tool" and "look" in request.tools:
        return Reply(calls=[("look", {"what": "tea"})])
    if last.role != "tool":
        return Reply(calls=[("task", {"description": "Find tea.", "subagent_type": "scout"})])
    if "pay" in request.tools and last.text.startswith("found"):
        return Reply(calls=[("pay", {"amount": 3})])
    return last.text


def test_stepping_through_it_and_approving_its_call(editor, inspector, tmp_path):
    with ModelServer(script) as server:
        (file := tmp_path / "app.py").write_text(server.client_source("anthropic") + AGENT)
        database, graph = tmp_path / "app.db", f"{file}:graph"
        given = '{"messages": [{"role": "user", "content": "Buy tea."}]}'
        inspector("run", database, "--graph", graph, "--name", THREAD, "--input", given)
        vs = editor(database, "c23d", graph=graph, allowRun=True)
        assert vs.request("threads")["threads"][0]["name"] == "c23d0000 Buy tea."
        assert vs.request("exceptionInfo", threadId=1)["description"] == "Allow pay(amount=3)?"
        asked_at = vs.event("inspector/position")["step"]

        # Middleware that did nothing is passed over, and what the model changed still shows.
        vs.move("stepBack")
        assert vs.names() == ["before model · step 4"]
        request = vs.variables(vs.scopes()["Model request"])
        assert vs.values(request["messages"])["[0]"] == 'system "You lead."'
        vs.move("stepBack")
        assert vs.names() == ["before tools [0]: task ▸ scout · step 3"]
        assert vs.values(vs.scopes()["Changed"])["messages[1]"].endswith("by model")
        vs.move("stepIn")
        vs.move("next")
        assert vs.names()[::2] == [
            "before model · tools › step 1",
            "in tools [0]: task ▸ scout · step 3",
        ]
        assert vs.frames()[0]["line"] == line_of(file, "You look things up")

        line = line_of(file, "def look")
        vs.request("setBreakpoints", source={"path": str(file)}, breakpoints=[{"line": line + 1}])
        assert vs.move("continue")["description"] == "look is next"
        assert vs.frames()[0]["line"] == line

        edit = {**asked_at, "question": 0, "offer": 1, "text": '{"amount": 2}'}
        with pytest.raises(Refused, match="another step"):
            vs.request("inspector/answer", **edit)
        vs.move("continue")
        assert vs.move("inspector/answer", **edit)["description"].endswith("is done")
        assert "paid 2" in vs.evaluate("messages[-1].content")["result"]
