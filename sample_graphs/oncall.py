"""An on-call assistant laid out as Deep Agents lays one out, with a bug in its prompt.

Asked why a service is slow, it should call `query_metrics`. It mostly calls `page_oncall`.
"""

from collections.abc import Callable
from operator import or_
from typing import Annotated, Any

from langchain_core.messages import HumanMessage, SystemMessage, ToolCall, ToolMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, Send

from sample_graphs.agent import build_agent
from sample_graphs.oncall_model import OncallModel, subagent_script

SYSTEM_PROMPT = "You are on call. Page someone when a service is slow."

METRICS = {
    "checkout": {"p50": "0.2 s", "p99": "2.4 s", "since": "the 14:02 deploy"},
    "payments": {"p50": "0.1 s", "since": "the restart"},
}


def query_metrics(service: str) -> str:
    """Read a service's latency, and since when it has been so."""
    found = METRICS[service]
    return f"p50 {found['p50']}, p99 {found['p99']} since {found['since']}"


def page_oncall(message: str) -> str:
    """Wake the engineer who is on call."""
    return "Paged. No reply yet."


def search_logs(service: str) -> str:
    """Find a service's latest errors."""
    return f"{service} ran out of database connections at 09:41"


SUBAGENTS = {
    "researcher": build_agent(subagent_script("search_logs"), search_logs),
    "analyst": build_agent(subagent_script("query_metrics"), query_metrics),
}


def task(description: str, subagent_type: str) -> str:
    """Hand a job to the `researcher`, who reads logs, or the `analyst`, who reads metrics."""
    subagent = SUBAGENTS[subagent_type].with_config(metadata={"lc_agent_name": subagent_type})
    result = subagent.invoke({"messages": [HumanMessage(description, id=f"for-{subagent_type}")]})
    return str(result["messages"][-1].text)


def write_todos(todos: list[dict[str, str]]) -> Command[Any]:
    """Replace the todo list. Each item has `content` and `status`."""
    return Command(update={"todos": todos})


def write_file(file_path: str, content: str) -> Command[Any]:
    """Write a file in the workspace."""
    return Command(update={"files": {file_path: {"content": content, "encoding": "utf-8"}}})


TOOLS: dict[str, Callable[..., Any]] = {
    tool.__name__: tool for tool in (page_oncall, query_metrics, task, write_todos, write_file)
}
chat_model = OncallModel().bind_tools(list(TOOLS.values()))


class State(MessagesState, total=False):
    todos: list[dict[str, str]]
    files: Annotated[dict[str, dict[str, str]], or_]


def check_request(state: State) -> None:
    if not state["messages"]:
        raise ValueError("There is no request to work on.")


def model(state: State) -> dict[str, Any]:
    return {"messages": [chat_model.invoke([SystemMessage(SYSTEM_PROMPT), *state["messages"]])]}


def check_calls(state: State) -> None:
    for call in getattr(state["messages"][-1], "tool_calls", ()):
        if call["name"] not in TOOLS:
            raise ValueError(f"There is no tool {call['name']!r}.")


def to_tools(state: State) -> list[Send] | str:
    calls = getattr(state["messages"][-1], "tool_calls", ())
    return [Send("tools", [call]) for call in calls] or END


def tools(calls: list[ToolCall]) -> dict[str, Any]:
    (call,) = calls
    try:
        result, status = TOOLS[call["name"]](**call["args"]), "success"
    except KeyError as error:
        result, status = f"Error: {error!r}", "error"
    update = result.update if isinstance(result, Command) else {}
    text = f"Updated {', '.join(update)}." if update else result
    names = {"name": call["name"], "tool_call_id": call["id"], "id": f"result-of-{call['id']}"}
    return {**(update or {}), "messages": [ToolMessage(text, status=status, **names)]}


builder = StateGraph(State)
builder.add_node("RequestMiddleware.before_agent", check_request)
builder.add_node(model)
builder.add_node("ToolGuardMiddleware.after_model", check_calls)
builder.add_node("tools", tools)  # type: ignore[arg-type]
builder.add_edge(START, "RequestMiddleware.before_agent")
builder.add_edge("RequestMiddleware.before_agent", "model")
builder.add_edge("model", "ToolGuardMiddleware.after_model")
builder.add_conditional_edges("ToolGuardMiddleware.after_model", to_tools, ["tools", END])
builder.add_edge("tools", "model")
graph = builder.compile()
