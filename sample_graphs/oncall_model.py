"""The on-call assistant's model. It needs no network, yet heeds its prompt, and varies."""

import os
import random
import re
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from sample_graphs.catalogue import SEED_VARIABLE
from sample_graphs.scripted_model import OfflineModel, call_tool

_PAGING = re.compile(r"\bpag(e|ing)|\bwak(e|ing)|escalat")
_LOOKING = re.compile(r"metric|query|\blook|check\b|investigat|diagnos|find out")
_NEGATION = re.compile(r"\b(never|not|no|avoid|without)\b|n['’]t\b")
_RESERVATION = re.compile(r"\b(only|unless|last resort)\b")


class OncallModel(OfflineModel):
    model_name: str = "sample-oncall-1"
    temperature: float = 1.0

    @property
    def _identifying_params(self) -> dict[str, Any]:
        return {"model": self.model_name, "temperature": self.temperature}

    def bind_tools(
        self, tools: Sequence[Any], **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _line(self, prompt: list[BaseMessage], options: dict[str, Any]) -> AIMessage:
        options = self._identifying_params | options
        asked = max((at for at, each in enumerate(prompt) if each.type == "human"), default=-1)
        question = prompt[asked].text if prompt else ""
        results = [each for each in prompt[asked + 1 :] if isinstance(each, ToolMessage)]
        service = "payments" if "payments" in question.lower() else "checkout"
        if re.search(r"write|report", question, re.IGNORECASE):
            reply = _write_up(service, results)
        elif results:
            reply = _conclude(service, results[-1])
        else:
            system = " ".join(each.text for each in prompt if each.type == "system")
            reply = _first_move(service, chance_of_paging(system), options["temperature"])
        reply.response_metadata = {
            "model_name": options["model"],
            "finish_reason": "tool_calls" if reply.tool_calls else "stop",
        }
        return reply


def chance_of_paging(system_prompt: str) -> float:
    """High if the prompt says to page, and does not say to hold back or to look first."""
    pages = looks = False
    for sentence in re.split(r"[.!?;\n]+", system_prompt.lower()):
        paging, looking = _PAGING.search(sentence), _LOOKING.search(sentence)
        if paging and (
            _RESERVATION.search(sentence) or _NEGATION.search(sentence, 0, paging.start())
        ):
            return 0.03
        pages |= bool(paging)
        looks |= bool(looking and not _NEGATION.search(sentence, 0, looking.start()))
    return 0.85 if pages and not looks else 0.03


def _first_move(service: str, chance: float, temperature: float) -> AIMessage:
    luck = random.Random(os.environ.get(SEED_VARIABLE)).random() if temperature else 0.5
    if luck < chance:
        return call_tool("page_oncall", message="status?")
    return call_tool("query_metrics", service=service)


def _conclude(service: str, result: ToolMessage) -> AIMessage:
    if result.name == "page_oncall":
        return AIMessage(f"I paged the engineer on call. I do not know why {service} is slow.")
    if result.status == "error":
        return AIMessage(f"I could not read the metrics of {service}.")
    latency, _, cause = result.text.partition(" since ")
    return AIMessage(f"{service.capitalize()} has been slow since {cause} ({latency}).")


def _write_up(service: str, results: list[ToolMessage]) -> AIMessage:
    def progress(status: str, cause: str = "To come.", latency: str = "To come.") -> AIMessage:
        jobs = "Find the cause", "Measure the latency"
        todos = [{"content": job, "status": status} for job in jobs]
        text = f"# The {service} outage\n\n## Cause\n{cause}\n\n## Latency\n{latency}\n"
        return _together(
            call_tool("write_todos", todos=todos),
            call_tool("write_file", file_path="/report.md", content=text),
        )

    if not results:
        return progress("in_progress")
    findings = [each for each in results if each.name == "task"]
    if not findings:
        return _together(
            call_tool(
                "task", description=f"Read the logs of {service}", subagent_type="researcher"
            ),
            call_tool("task", description=f"Measure the p99 of {service}", subagent_type="analyst"),
        )
    if results[-1].name == "task":
        found = ["Nothing unusual." if each.status == "error" else each.text for each in findings]
        return progress("completed", *found[:2])
    return AIMessage("The write-up is in /report.md.")


def _together(*replies: AIMessage) -> AIMessage:
    return AIMessage("", tool_calls=[call for reply in replies for call in reply.tool_calls])


def subagent_script(tool: str) -> Callable[[list[BaseMessage]], str | AIMessage]:
    """Call `tool` on the service that the task names last, and report its result."""

    def script(messages: list[BaseMessage]) -> str | AIMessage:
        last = messages[-1]
        if last.type == "human":
            return call_tool(tool, service=last.text.split()[-1])
        return f"{last.text.capitalize()}."

    return script
