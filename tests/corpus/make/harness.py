"""What scenarios are written with, on every langgraph release from 0.2.20 on."""

import contextlib
import importlib.metadata
import inspect
import itertools

from langchain_core.language_models.chat_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.graph import StateGraph

SCENARIOS = []


def at_least(version):
    """Whether the installed langgraph is `version` or newer."""
    installed = importlib.metadata.version("langgraph")
    return [int(n) for n in installed.split(".")] >= [int(n) for n in version.split(".")]


def scenario(name, status, *, thread=None, since="0", before="99", case="main", **params):
    """Register one thread. `status` is asserted against what LangGraph reports.

    Stack the decorator to make several threads from one function; `params` are
    passed to it. `case` names the database that the thread goes into.
    """

    def register(fn):
        if at_least(since) and not at_least(before):
            SCENARIOS.append((case, name if thread is None else thread, name, status, fn, params))
        return fn

    return register


def build(schema, nodes, edges, *, input=None, output=None):
    """A StateGraph from {name: action | (action, add_node options)} and (from, to) pairs."""
    suffix = "_schema" if "input_schema" in inspect.signature(StateGraph).parameters else ""
    schemas = {k + suffix: v for k, v in (("input", input), ("output", output)) if v}
    builder = StateGraph(schema, **schemas)
    for name, action in nodes.items():
        action, options = action if isinstance(action, tuple) else (action, {})
        builder.add_node(name, action, **options)
    for source, target in edges:
        builder.add_edge(source, target)
    return builder


def chain(*names):
    """The edges a -> b -> c."""
    return list(itertools.pairwise(names))


def exit_durability():
    """invoke() options for 'save only when the run ends'."""
    return {"durability": "exit"} if at_least("0.6") else {"checkpoint_during": False}


class ScriptedModel(BaseChatModel):
    """A chat model that returns replies[n], n being the AI messages in the prompt."""

    replies: list

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        turn = sum(isinstance(m, AIMessage) for m in messages)
        reply = self.replies[turn].model_copy(deep=True)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def reply(content, id, tokens_in, tokens_out, *calls):
    """An AI message with usage; each call is (tool name, args, call id)."""
    return AIMessage(
        content,
        id=id,
        tool_calls=[{"name": n, "args": a, "id": i} for n, a, i in calls],
        response_metadata={"model_name": "scripted-1"},
        usage_metadata={
            "input_tokens": tokens_in,
            "output_tokens": tokens_out,
            "total_tokens": tokens_in + tokens_out,
        },
    )


class Run:
    """One thread being written."""

    def __init__(self, backend, thread_id):
        self.backend = backend
        self.saver = backend.saver
        self.config = {"configurable": {"thread_id": thread_id}}
        self.graph = None
        self.raised = None
        # Subgraphs that LangGraph cannot find by itself, by "node|node" path.
        self.hidden_subgraphs = {}
        # DeltaChannels whose reducer is neither list append nor the messages reducer.
        self.custom_deltas = set()
        # Interrupt values that were answered by a task that then failed. LangGraph goes
        # on listing these, so only the scenario can say that they were answered.
        self.answered = []

    def compile(self, builder, **options):
        self.graph = builder.compile(checkpointer=self.saver, **options)
        return self.graph

    def invoke(self, input, *, raises=None, at=None, config=None, **options):
        with self.expecting(raises):
            self.graph.invoke(input, {**(at or self.config), **(config or {})}, **options)

    @contextlib.contextmanager
    def expecting(self, error):
        self.raised = None
        expected = error or ()
        try:
            yield
        except expected as caught:
            self.raised = type(caught).__name__
        assert bool(error) == bool(self.raised), f"expected {error}"

    def before(self, node):
        """Config of the oldest root checkpoint at which `node` is next."""
        history = list(self.graph.get_state_history(self.config))
        return next(s.config for s in reversed(history) if node in s.next)

    def answer(self, matches, value):
        """A resume map answering the one interrupt whose value satisfies `matches`."""
        tasks = self.graph.get_state(self.config).tasks
        [(task, asked)] = [(t, i) for t in tasks for i in t.interrupts if matches(i.value)]
        if at_least("0.6"):
            return {asked.id: value}
        return {asked.interrupt_id if at_least("0.4") else task.id: value}
