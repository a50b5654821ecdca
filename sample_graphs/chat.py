"""A chat that, once it grows long, summarises its older messages and removes them."""

from typing import Any

from langchain_core.messages import BaseMessage, RemoveMessage
from langgraph.graph import END, START, MessagesState, StateGraph

from sample_graphs.scripted_model import ScriptedModel

LONGEST_CHAT = 4
KEPT_MESSAGES = 2
REPLIES = {
    "서울": "서울은 봄과 가을이 가장 좋아요. 경복궁부터 가 보세요.",
    "eat": "Try 비빔밥 (bibimbap) at Gwangjang Market.",
    "airport": "Take the express train: it reaches Seoul Station in under an hour.",
}


class Chat(MessagesState):
    summary: str


def script(messages: list[BaseMessage]) -> str:
    question = messages[-1].text
    known = (reply for topic, reply in REPLIES.items() if topic in question)
    return next(known, f"I have no tips on that yet: {question}")


model = ScriptedModel(script=script)


def respond(state: Chat) -> dict[str, Any]:
    return {"messages": [model.invoke(state["messages"])]}


def summarise(state: Chat) -> dict[str, Any]:
    old = state["messages"][:-KEPT_MESSAGES]
    questions = " / ".join(message.text for message in old if message.type == "human")
    return {
        "summary": f"The user asked: {questions}",
        "messages": [RemoveMessage(id=str(message.id)) for message in old],
    }


def after_reply(state: Chat) -> str:
    return "summarise" if len(state["messages"]) > LONGEST_CHAT else END


builder = StateGraph(Chat)
builder.add_node(respond)
builder.add_node(summarise)
builder.add_edge(START, "respond")
builder.add_conditional_edges("respond", after_reply, ["summarise", END])
graph = builder.compile()
