"""Advice in the words of LangGraph.js, for the threads that it recorded."""

import re

TERMS = {
    "Annotated[list, operator.add]": "Annotation({ reducer: (old, more) => old.concat(more) })",
    "`except GraphBubbleUp: raise`, from langgraph.errors": (
        "`if (isGraphBubbleUp(error)) throw error`, from @langchain/langgraph"
    ),
    "add_edge(": "addEdge(",
    "add_messages": "messagesStateReducer",
    "add_node": "addNode",
    "by raising": "by throwing",
    "defer=True": "{ defer: true }",
    "except clause": "catch block",
    "graph=Command.PARENT": "graph: Command.PARENT",
    "handle_tool_errors=False": "handleToolErrors: false",
    "input_schema": "input schema",
    "invoke(None)": "invoke(null)",
    "let it raise": "let it throw",
    "max_tokens": "maxTokens",
    "multitask_strategy": "multitaskStrategy",
    "on_failure='error'": 'onFailure: "error"',
    "output_schema": "output schema",
    "recursion_limit": "recursionLimit",
    "strict=True": "strict: true",
    "SummarizationMiddleware": "summarizationMiddleware",
    "ToolRetryMiddleware": "toolRetryMiddleware",
    "trim_messages": "trimMessages",
}
"""Each of Python's terms that a diagnosis uses in its advice, with JavaScript's."""

# Not inside a longer name, which would be one of the user's.
_ANY_TERM = "|".join(rf"(?<!\w){re.escape(t)}" + r"(?!\w)" * t[-1].isalpha() for t in TERMS)


def in_javascript(advice: str) -> str:
    return re.sub(_ANY_TERM, lambda found: TERMS[found[0]], advice)
