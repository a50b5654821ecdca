"""On a LangGraph that lacks a private name, the inspector says so, and sends nothing."""

import sys
from functools import reduce
from importlib import import_module

import pytest

from inspector.errors import Refusal
from inspector.worker.internals import needs
from tests.support.commands import posix_only
from tests.support.models import ModelServer


def test_each_name_is_there_and_its_loss_turns_its_own_feature_off(monkeypatch):
    needs.require(*needs.Feature)
    for need in needs.NEEDS:
        *owners, last = need.name.split(".")
        owner = reduce(getattr, owners, import_module(need.module))
        with monkeypatch.context() as later:
            for holder in getattr(owner, "__mro__", [owner]):
                for name in vars(holder).keys() & set(last.split("|")):
                    later.delattr(holder, name)
            needs._first_missing.cache_clear()

            with pytest.raises(Refusal, match="is newer than this inspector knows") as refusal:
                needs.require(need.feature)

            assert need.feature.value in refusal.value.cause
            assert need.name in refusal.value.cause
    needs._first_missing.cache_clear()


@posix_only
@pytest.mark.parametrize(
    ("renamed", "resumed"),
    [
        ("from langgraph.pregel import _runner as m; del m.run_with_retry", 2),
        ("sys.modules['langgraph.pregel._runner'] = None", 2),
        ("from langchain_core.language_models import BaseChatModel as m; del m._iter_v2_events", 0),
    ],
)
def test_nothing_that_promises_to_send_nothing_runs_without_its_hook(
    make_app, tmp_path, renamed, resumed
):
    with ModelServer(lambda _: "Hello.") as models:
        node = "lambda state: {'messages': [model.invoke(state['messages'])]}"
        app = make_app(f"{models.client_source('openai')}builder = chain(MessagesState, a={node})")
        app.record({"messages": ["Hi."]})
        # An interpreter of its own name gets children of its own.
        app.python = tmp_path / "python"
        app.python.write_text(f'#!/bin/sh\nPYTHONPATH="{tmp_path}" exec "{sys.executable}" "$@"\n')
        app.python.chmod(0o755)
        (tmp_path / "sitecustomize.py").write_text(f"import sys, langgraph.graph\n{renamed}\n")

        said = [
            app.refusal("verify", "--all", "--recorded-replies"),
            app.refusal("resume", "--at", "0", "--recorded-replies"),
            app.refusal("calls", "--rebuild"),
        ]

        assert all("is newer than this inspector knows" in text for text in said)
        assert len(models.requests) == 1
        assert app.command("resume", "--at", "0").status == resumed
