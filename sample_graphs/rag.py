"""Retrieval with a relevance loop: the query is rewritten until a document fits."""

from typing import Any, TypedDict

from langchain_core.documents import Document
from langgraph.graph import START, StateGraph

from sample_graphs.scripted_model import ScriptedModel

MOST_ATTEMPTS = 3
LIBRARY = {
    "money": Document("We accept cards and bank transfers.", metadata={"page": "payments"}),
    "refund": Document("Refunds are paid within 14 days.", metadata={"page": "returns"}),
}
SYNONYMS = {"money back": "refund"}

model = ScriptedModel(script=lambda prompt: f"According to the handbook: {prompt[-1].text}")


class Search(TypedDict):
    query: str
    documents: list[Document]
    relevant: bool
    attempts: int
    answer: str


def retrieve(state: Search) -> dict[str, Any]:
    found = [document for word, document in LIBRARY.items() if word in state["query"]]
    return {"documents": found, "attempts": state.get("attempts", 0) + 1}


def grade(state: Search) -> dict[str, Any]:
    return {"relevant": any(found.metadata["page"] == "returns" for found in state["documents"])}


def rewrite(state: Search) -> dict[str, Any]:
    query = state["query"]
    for phrase, term in SYNONYMS.items():
        query = query.replace(phrase, term)
    return {"query": query}


def generate(state: Search) -> dict[str, Any]:
    return {"answer": model.invoke(state["documents"][0].page_content).text}


def give_up(state: Search) -> dict[str, Any]:
    return {"answer": "The handbook does not say."}


def after_grade(state: Search) -> str:
    if state["relevant"]:
        return "generate"
    return "rewrite" if state["attempts"] < MOST_ATTEMPTS else "give_up"


builder = StateGraph(Search)
builder.add_sequence([retrieve, grade])
for node in (rewrite, generate, give_up):
    builder.add_node(node)
builder.add_edge(START, "retrieve")
builder.add_conditional_edges("grade", after_grade, ["rewrite", "generate", "give_up"])
builder.add_edge("rewrite", "retrieve")
graph = builder.compile()
