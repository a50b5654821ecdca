"""A chat model that follows a script, so that the samples need no key and no network."""

import json
import re
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import tool_call, tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

SYSTEM_PROMPT_TOKENS = 180


def call_tool(name: str, **args: Any) -> AIMessage:
    """A script's reply that asks for one tool."""
    return AIMessage("", tool_calls=[tool_call(name=name, args=args, id=None)])


def tool_results(request: BaseMessage, *tools: Callable[..., str]) -> list[ToolMessage]:
    """Run the tools that `request` asks for. Unlike ToolNode, this gives repeatable ids."""
    assert isinstance(request, AIMessage)
    by_name = {tool.__name__: tool for tool in tools}
    return [
        ToolMessage(
            by_name[call["name"]](**call["args"]),
            name=call["name"],
            tool_call_id=call["id"],
            id=f"result-of-{call['id']}",
        )
        for call in request.tool_calls
    ]


def count_tokens(message: BaseMessage) -> int:
    return (len(message.text) + len(str(getattr(message, "tool_calls", "")))) // 4 + 1


class OfflineModel(BaseChatModel):
    """Gives a reply ids and usage, and can stream it. The same prompt gives the same ids."""

    @abstractmethod
    def _line(self, prompt: list[BaseMessage], options: dict[str, Any]) -> str | AIMessage: ...

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _reply(self, prompt: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        line = self._line(prompt, options)
        reply = AIMessage(line) if isinstance(line, str) else line
        serial = f"{zlib.crc32((prompt[-1].id or prompt[-1].text).encode()):08x}"
        reply.id = f"ai-{serial}"
        for position, call in enumerate(reply.tool_calls):
            call["id"] = f"call-{serial}-{position}"
        tools = options.get("tools")
        read = len(json.dumps(tools)) // 4 if tools else SYSTEM_PROMPT_TOKENS
        read += sum(map(count_tokens, prompt))
        written = count_tokens(reply)
        reply.usage_metadata = UsageMetadata(
            input_tokens=read, output_tokens=written, total_tokens=read + written
        )
        return reply

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._reply(messages, kwargs))])

    def _stream(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> Iterator[ChatGenerationChunk]:
        reply = self._reply(messages, kwargs)
        for word in re.findall(r"\S+\s*|\s+", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=reply.id))
        calls = [
            tool_call_chunk(
                name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=n
            )
            for n, call in enumerate(reply.tool_calls)
        ]
        yield ChatGenerationChunk(
            message=AIMessageChunk(
                content="",
                id=reply.id,
                tool_call_chunks=calls,
                usage_metadata=reply.usage_metadata,
                response_metadata=reply.response_metadata,
                chunk_position="last",
            )
        )


class ScriptedModel(OfflineModel):
    """Replies with `script(messages)`."""

    script: Callable[[list[BaseMessage]], str | AIMessage]

    def _line(self, prompt: list[BaseMessage], options: dict[str, Any]) -> str | AIMessage:
        return self.script(prompt)
