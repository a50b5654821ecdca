"""Tool calls beside their results, and whether a result says that the tool failed."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from inspector.values.content import field, text_field
from inspector.values.decode import opened
from inspector.values.messages import Message, ToolCall
from inspector.values.model import Value

TOOL_NODE_ADVICE = "\n Please fix your mistakes."
"""How ToolNode ends the text of an exception. Its early releases give the result no status."""

# A reviewer or a limit kept the tool from running, and middleware says so in an error's form.
_HELD_BACK = re.compile(
    r"User rejected the tool call|Tool call limit exceeded|Execution stopped before this tool call"
    r"|Tool call \S+ with id \S+ (?:did not complete|was cancelled|could not be executed)"
    r"|(?i:(?:the )?(?:user|human|reviewer|operator) (?:has )?(?:declined|rejected|denied|cancel)"
    r"|[\w ]{0,40}(?:declined|rejected|denied|cancell?ed) by (?:the |a )?(?:user|human|reviewer))"
)
# What a program does or talks to. Hearts, banks and coups fail too, and that is no tool's failure.
_WORK = r"""(?:\w+_\w+|[a-z]{2,}ing|(?:execu|opera|connec|valida|authentica|authoriza|genera|crea
    |transac|calcula|extrac|reserva|dele|evalua|verifica)tion|api|tool|call|command|request|query
    |search|lookup|fetch|retrieval|upload|download|login|payment|update|sql|database|network|http
    |server|service|task|step|attempt|run|job|script|read|write|save|send|transfer|refund)"""
_ERROR_ABROAD = "erreur|fehler|errore|erro|fout|błąd|hata|lỗi|ошибка|помилка|خطأ|오류|에러"
# Only how a result begins counts, since documents and logs are full of such words.
_FAILURE = re.compile(
    rf"""[\s"'*\[<(⚠❌✗️]*(?:
        (?: (?:[\w-]+[ _]){{0,3}}(?:error|exception) | (?:(?:\w+\ )?{_WORK}\ )?failure
          | {_ERROR_ABROAD} | \w{{0,8}}(?:错误|錯誤|失败|失敗|出错|エラー)
        )(?:\*\*)?\s?(?:[:：!\]>]|-\s|\(?\d{{3}}\b|$)
        (?!\s*(?:(?:null|false|0|\d+\ ?%)\s*$|none\b(?!\ of)|±|\d*[.,]\d+%?(?:\s|$)))
      | (?-i:(?:[a-z_\d]+\.)*[A-Z]\w*(?:Error|Exception|Timeout))[:()]
      | error\ (?:(?!handling|logging|reporting|tracking)[a-z]+ing|while|when|during|occurred)\b
      | (?:error\ (?:in|from|code|al)|erro\ ao|erreur\ lors|fehler\ bei|ошибка\ при)[^\n]{{0,60}}:
      | (?:sorry,\ )?(?:an?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred
                       | something\ went\ wrong\ ?(?:[:.!]|wh))
      | (?:[\w-]+\ ){{0,3}}failed(?:\ ?:|[.!]?\s*$|\ with\ (?:status|exit|code|error))
      | (?:(?:[\w-]+\ ){{0,2}}{_WORK}\ )?failed(?:[.!]|\ (?:to|with|after|due|because)\b)
      | (?:unable\ to|could\ not|couldn't)\ (?!find|help|assist|reproduce|be\b|have\b|\w+,)
      | traceback\ \(most\ recent | errno\ -?\d+\] | https?connectionpool\(
      | (?:invalid|missing|incorrect)\ api[ _]key\ ?(?:[:.]|provided|$)
      | (?:http\ (?:error\ )?)[45]\d\d\b | [45]\d\d\ (?:client|server)\ error
      | (?:(?:request\ )?timed\ out | rate\ limit\ (?:exceeded|reached) | permission\ denied)
        (?!\ (?!after|while|when|for|on|to|at|by|in|[a-z]+ing)[a-z])
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_FAILURE = re.compile(
    r"""\W*(?:no|0|zero|without|why|how|what)\b | [^\n:]*\b(?:0|none)\ failed  # A denial.
      | [^\n:.,]*(?:\?|\ is\ an?\ )  # A title, or a definition.
      | [^\n:]*[:!-]\ (?:how\ to|what\ (?:to|it|is)|causes|(?:raised|thrown|occurs)\ when)\b
      | [\w\ *-]*\b(?:of|and|standard|mean|squared?|absolute|relative|percent|sampling|rounding
          |measurement|type\ (?:i|ii|1|2)|human|medical|medication|refractive|pilot|common|last
          )\ error  # A term of another trade.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NO_ERROR = re.compile(r"\W*(?:none|null|false|ok|n/a|no errors?\b.*|[\d.]*)\W*", re.IGNORECASE)
_REASONS = frozenset({"message", "reason", "detail", "details", "code", "errors"})
_RECORD_FIELDS = 4
_OF_A_DOCUMENT = frozenset({"level", "severity", "title", "page", "pagecontent"})
_LOG = re.compile(r"\n\W*(?:ERROR|WARN|WARNING|INFO|DEBUG)\b")
_BAD_STATUS = frozenset({"error", "failed", "failure", "fail"})
_LONGEST_REPORT = 5000

_OBJECT_TEXT = re.compile(
    r"<[\w. <>]{1,200} at 0x[0-9a-fA-F]+>\Z|\[object \w+\]\Z|Command\((?:graph|update|goto)="
)
# LangChain's middleware keeps these in place of a summary, and drops the messages all the same.
_NO_SUMMARY = re.compile(
    r"^(?:Error generating summary: .*|Previous conversation was too long to summarize\.)",
    re.MULTILINE,
)

_CALL_IN_TEXT = re.compile(
    r"""(?:\A\s*(?:```\w*\s*)?\[?|<tool_call>|<\|python_tag\|>|\[TOOL_CALLS\]\s*\[?)\s*
        \{\s*(?:"type":\s*"function",\s*)?(?:"function":\s*\{\s*)?"(?:name|tool|action)":\s*"([\w.-]+)"
        \s*,\s*"(?:parameters|arguments|args|tool_input|action_input|input)":
      | <function=([\w.-]+) | <invoke\ name="([\w.-]+)" | \bdefault_api\.(\w+)\(
      | \A\s*```tool_(?:code|call)\s+(?:print\()?([\w.]+)\( | \bto=functions\.([\w-]+)
      | ^Action:\ *([\w.-]+)\s*\nAction\ Input:""",
    re.VERBOSE | re.MULTILINE,
)


@dataclass(slots=True)
class ToolUse:
    call: ToolCall
    request: Message | None
    """The message that made the call. None if only its result is there."""
    result: Message | None = None

    @property
    def tool(self) -> str:
        """Its name. One tool stands for all the subagents of a deep agent, so theirs is added."""
        subagent = text_field(self.call.args, "subagent_type")
        return f"{self.call.name} ({subagent})" if subagent else self.call.name

    @property
    def worked(self) -> bool:
        return self.result is not None and not says_it_failed(self.result)


def tool_uses(messages: Iterable[Message]) -> list[ToolUse]:
    """Return each call that the messages make, in order, with its result if they hold one."""
    uses: list[ToolUse] = []
    unanswered: dict[str | None, ToolUse] = {}
    for message in messages:
        for call in message.tool_calls if message.role == "ai" else ():
            uses.append(use := ToolUse(call, message))
            unanswered[call.id] = use
        for result in results_in(message):
            if (known := unanswered.pop(result.answers, None)) is None:
                known = ToolUse(ToolCall(result.name or "a tool", None, result.answers), None)
                uses.append(known)
            known.result = result
    return uses


def results_in(message: Message) -> Iterator[Message]:
    """Yield the results that a message is or holds. Anthropic's format has them in a user's."""
    if message.role in ("tool", "function"):
        yield message
    elif message.role == "human" and isinstance(blocks := message.fields.get("content"), list):
        for block in map(opened, blocks):
            if field(block, "type") == "tool_result":
                status = "error" if block.get("is_error") else "success"
                fields = {"tool_call_id": block.get("tool_use_id"), "status": status}
                yield Message("tool", {**fields, "content": block.get("content", "")})


def was_held_back(result: Message) -> bool:
    """Whether a reviewer or a limit kept the tool from running."""
    return _HELD_BACK.match(result.text) is not None


def says_it_failed(result: Message) -> bool:
    """Whether a tool's result reports a failure: by its status, in words, or as JSON."""
    text = result.text
    return result.failed or text.endswith(TOOL_NODE_ADVICE) or reports_failure(text)


def is_object_text(text: str) -> bool:
    """Whether a result is only what an object prints as, such as `<coroutine object …>`."""
    return _OBJECT_TEXT.match(text) is not None


def failed_summary(message: Message) -> str | None:
    """Return the error that a message holds in place of a summary."""
    found = _NO_SUMMARY.search(text := message.text, 0, _LONGEST_REPORT)
    is_summary = found and (message.is_summary or text.startswith("Here is a summary"))
    return found[0] if found and is_summary else None


def reports_failure(text: str) -> bool:
    """Whether a text begins as an error message does, or is JSON that tells of one."""
    if text.startswith(("{", "[{")):
        return len(text) < _LONGEST_REPORT and _is_error_report(_parsed(text))
    is_failure = _FAILURE.match(start := text[:300]) and not _NO_FAILURE.match(start)
    return bool(is_failure) and len(_LOG.findall(text, 0, _LONGEST_REPORT)) < 2


def _parsed(text: str) -> Value:
    for read in (json.loads, ast.literal_eval):  # A tool may return `str` of a dict.
        try:
            return read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return None


def _is_error_report(report: Value) -> bool:
    report = report[0] if isinstance(report, list) and len(report) == 1 else report
    if not isinstance(report, dict):
        return False
    fields = {str(key).lower().replace("_", ""): value for key, value in report.items()}
    if isinstance(verdict := fields.get("success", fields.get("ok")), bool):
        return not verdict
    codes = [fields.get(name) for name in ("status", "statuscode")]
    errors = [fields.get(name) for name in ("error", "iserror", "errormessage", "exception")]
    # A record that was looked up, such as a payment or a line of a log, has a status of its own.
    is_record = len(fields) >= _RECORD_FIELDS and _REASONS.isdisjoint(fields)
    if is_record and not _OF_A_DOCUMENT.isdisjoint(fields) and all(fields.values()):
        return False
    has_id = any(name.endswith("id") for name in fields)
    bad = _BAD_STATUS if not is_record else () if has_id else ("error",)
    return any(
        code in range(400, 600) if type(code) is int else str(code).lower() in bad for code in codes
    ) or any(map(names_an_error, errors))


def names_an_error(value: Value) -> bool:
    """Whether the value of a field such as `error` tells of one."""
    if isinstance(value, str):
        return not _NO_ERROR.fullmatch(value)
    return bool(value) and type(value) not in (int, float)


def call_in_text(text: str) -> str | None:
    """Return the name of the tool whose call a model wrote as plain text, if it did."""
    if not any(map(text.__contains__, "{<(=:")):
        return None
    found = _CALL_IN_TEXT.search(text, 0, _LONGEST_REPORT)
    is_example = found and text.count("```", 0, found.start()) % 2 and text.rstrip()[-1] != "`"
    return next(filter(None, found.groups())) if found and not is_example else None
