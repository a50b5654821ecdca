"""A tool-calling agent (`graph`), and one that calls it from inside a tool (`supervisor`)."""

from collections.abc import Callable
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph

from sample_graphs.scripted_model import ScriptedModel, call_tool, tool_results

PLACES = {"Busan": "35.2N 129.1E", "Oslo": "59.9N 10.8E"}
FORECASTS = {"35.2N 129.1E": "sunny, 24 °C", "59.9N 10.8E": "sleet, 2 °C"}


def build_agent(
    script: Callable[[list[BaseMessage]], str | AIMessage], *toolbox: Callable[..., str]
) -> CompiledStateGraph[MessagesState]:
    chat_model = ScriptedModel(script=script)

    def model(state: MessagesState) -> dict[str, Any]:
        return {"messages": [chat_model.invoke(state["messages"])]}

    def tools(state: MessagesState) -> dict[str, Any]:
        return {"messages": tool_results(state["messages"][-1], *toolbox)}

    def after_model(state: MessagesState) -> str:
        return "tools" if getattr(state["messages"][-1], "tool_calls", None) else END

    builder = StateGraph(MessagesState)
    builder.add_node(model)
    builder.add_node(tools)
    builder.add_edge(START, "model")
    builder.add_conditional_edges("model", after_model, ["tools", END])
    builder.add_edge("tools", "model")
    return builder.compile()


def locate(city: str) -> str:
    return PLACES[city]


def forecast(place: str) -> str:
    return FORECASTS[place]


def forecaster_script(messages: list[BaseMessage]) -> str | AIMessage:
    last = messages[-1]
    if last.type == "human":
        return call_tool("locate", city=last.text.rstrip("?").split()[-1])
    if last.name == "locate":
        return call_tool("forecast", place=last.text)
    return f"Tomorrow: {last.text}."


graph = build_agent(forecaster_script, locate, forecast)


def ask_forecaster(question: str) -> str:
    answer = graph.invoke({"messages": [HumanMessage(question, id="delegated")]})
    return str(answer["messages"][-1].text)


def supervisor_script(messages: list[BaseMessage]) -> str | AIMessage:
    last = messages[-1]
    if last.type == "human":
        city = last.text.rstrip("?").split()[-1]
        return call_tool("ask_forecaster", question=f"What is the weather in {city}?")
    return f"{last.text} Pack {'a hat' if 'sunny' in last.text else 'a warm coat'}."


supervisor = build_agent(supervisor_script, ask_forecaster)
