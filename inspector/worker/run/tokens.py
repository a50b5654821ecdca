"""A model's text, shown as it comes."""

from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from ...protocol.reports import Output
from ..link import Link
from .capture import running_node


class Tokens(BaseCallbackHandler):
    """It makes no model stream: a streamed reply is stored in another shape than a whole one."""

    run_inline = True
    ignore_chain = True

    def __init__(self, link: Link) -> None:
        self._link = link
        self._streamed: set[Any] = set()

    def on_llm_new_token(self, token: Any, *, run_id: Any, **details: Any) -> None:
        self._streamed.add(run_id)
        self._report(token if isinstance(token, str) else getattr(details["chunk"], "text", ""))

    def on_llm_end(self, response: Any, *, run_id: Any, **_: Any) -> None:
        if run_id not in self._streamed:
            self._report("".join(each.text for group in response.generations for each in group))
        self._streamed.discard(run_id)
        self._report("\n")

    def _report(self, text: str) -> None:
        if text:
            self._link.send(Output("token", str(text), running_node.get()))
