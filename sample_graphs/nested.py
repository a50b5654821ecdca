"""Subgraphs two deep, with an interrupt in the innermost: release, then deploy, then canary."""

from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import interrupt


class Release(TypedDict):
    version: str
    artifact: str
    stage: str
    traffic: int


def build(state: Release) -> dict[str, Any]:
    return {"artifact": f"shop-{state['version']}.tar.gz", "stage": "built"}


def upload(state: Release) -> dict[str, Any]:
    return {"stage": "uploaded"}


def trial(state: Release) -> dict[str, Any]:
    return {"traffic": 5}


def promote(state: Release) -> dict[str, Any]:
    agreed = interrupt({"question": "Send all traffic to it?", "version": state["version"]})
    return {"traffic": 100 if agreed else 0}


def announce(state: Release) -> dict[str, Any]:
    return {"stage": "live" if state["traffic"] else "rolled back"}


canary = StateGraph(Release)
canary.add_sequence([trial, promote])
canary.add_edge(START, "trial")

deploy = StateGraph(Release)
deploy.add_node(upload)
deploy.add_node("canary", canary.compile())
deploy.add_edge(START, "upload")
deploy.add_edge("upload", "canary")

builder = StateGraph(Release)
builder.add_node(build)
builder.add_node("deploy", deploy.compile())
builder.add_node(announce)
builder.add_edge(START, "build")
builder.add_edge("build", "deploy")
builder.add_edge("deploy", "announce")
graph = builder.compile()
