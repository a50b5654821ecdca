"""What a message's content holds, whichever provider or version of LangChain wrote its blocks."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from inspector.values.decode import opened
from inspector.values.model import Value

Block = dict[Any, Any]
PartKind = Literal["text", "reasoning", "refusal", "image", "audio", "video", "file", "other"]

TEXT_BLOCKS = frozenset({"text", "input_text", "output_text", "text_delta"})
REASONING_BLOCKS = frozenset(
    {"thinking", "redacted_thinking", "reasoning", "reasoning_content", "summary_text"}
)
CALL_BLOCKS = frozenset(
    {"tool_use", "tool_call", "function_call", "functionCall", "custom_tool_call"}
    | {"invalid_tool_call", "tool_call_chunk", "input_json_delta"}
)
MEDIA_BLOCKS: dict[str, PartKind] = {
    **dict.fromkeys(("image", "image_url", "input_image"), "image"),
    **dict.fromkeys(("audio", "input_audio"), "audio"),
    "video": "video",
    **dict.fromkeys(("file", "input_file", "document", "text-plain"), "file"),
    **dict.fromkeys(("media", "inlineData", "fileData"), "file"),
}


class Part(NamedTuple):
    kind: PartKind
    text: str = ""
    """The words; of media, its name or address; of an `other` block, its type.

    Reasoning that the provider keeps to itself has none.
    """
    media_type: str | None = None
    size: int | None = None
    """In bytes, of media that is stored in the message."""

    @property
    def shown(self) -> str:
        """The words, or what stands for them in brackets: `[image/png, 12 kB]`."""
        if self.kind == "text":
            return self.text
        if self.kind in ("reasoning", "refusal"):
            return f"[{self.kind}] {self.text}".rstrip()
        if self.kind == "other":
            return f"[{self.text}]"
        size = None if self.size is None else size_text(self.size)
        return f"[{', '.join(filter(None, (self.media_type or self.kind, self.text, size)))}]"


def field(value: Value, *names: str) -> Value:
    """Return the first of these fields that has something in it, opened; or None."""
    value = opened(value)
    if isinstance(value, dict):
        for name in names:
            if name in value and (item := opened(value[name])):
                return item
    return None


def text_field(value: Value, *names: str) -> str | None:
    value = opened(value)
    if isinstance(value, dict):
        for name in names:
            if name in value and isinstance(text := opened(value[name]), str) and text:
                return str(text)
    return None


def block_type(block: Block) -> str:
    """Return a block's type. Gemini's blocks may have none, and then their key tells it."""
    if isinstance(kind := block.get("type"), str):
        return kind
    return next((key for key in ("text", "functionCall", "inlineData") if key in block), "")


def parts_of(content: Value, *, streams: bool) -> list[Part]:
    """Return a content's parts, without tool calls.

    With `streams`, neighbouring texts are joined.
    """
    content = opened(content)
    if not isinstance(content, list):
        return [] if content is None or content == "" else [Part("text", str(content))]
    parts: list[Part] = []
    pieces: list[str] = []
    for block in map(opened, content):
        for part in _parts(block):
            if streams and part and part.kind == "text":
                pieces.append(part.text)
                continue
            parts += [Part("text", "".join(pieces)), *([part] if part else [])]
            pieces = []
    parts.append(Part("text", "".join(pieces)))
    return [part for part in parts if part.text or part.kind != "text"]


def reasoning_in(block: Value, depth: int = 0) -> str:
    """Return the reasoning itself, or else its summaries."""
    block = opened(block)
    if isinstance(block, list) and depth < 4:
        return "\n\n".join(filter(None, (reasoning_in(each, depth + 1) for each in block)))
    if isinstance(block, dict) and depth < 4:
        names = "thinking", "reasoning", "reasoning_content", "text", "content", "summary"
        return reasoning_in(field(block, *names), depth + 1)
    return block if isinstance(block, str) else ""


def _parts(block: Value) -> Iterator[Part | None]:
    """Yield a block's parts. None stands for a tool call."""
    if not isinstance(block, dict):
        yield Part("text", str(block))
        return
    kind = block_type(block)
    if kind in REASONING_BLOCKS or block.get("thought") is True:
        yield Part("reasoning", reasoning_in(block))
    elif kind == "refusal":
        yield Part("refusal", text_field(block, "refusal") or "")
    elif kind in CALL_BLOCKS:
        yield None
    elif kind in MEDIA_BLOCKS:
        yield _media(kind, block)
    elif isinstance(block.get("text"), str):
        yield Part("text", block["text"])
    elif kind == "tool_result":  # Anthropic's own form, in a message from the user.
        content = field(block, "content")
        for inner in map(opened, content if isinstance(content, list) else [content or ""]):
            if field(inner, "type") != kind:
                yield from _parts(inner)
    else:
        name = text_field(block, "name") or text_field(field(block, "value"), "type")
        yield Part("other", f"{kind or 'block'} {name}" if name else kind or "block")


def _media(kind: str, block: Block) -> Part:
    inner = field(block, kind, "source", "image_url")
    fields = {**block, **inner} if isinstance(inner, dict) else {**block, "url": inner}
    media_type = text_field(fields, "mime_type", "mimeType", "media_type")
    data = field(fields, "base64", "data", "file_data", "text") or field(block, "url")
    address = text_field(fields, "url", "file_url", "file_uri", "fileUri", "file_id")
    address = address or text_field(block, "url")
    size = None
    if isinstance(data := data or address, str) and data.startswith("data:"):
        head, _, data = data.partition(",")
        media_type, address = head[5:].partition(";")[0] or media_type, None
    if isinstance(data, bytes):
        size = len(data)
    elif isinstance(data, str) and data != address:
        is_plain = kind == "text-plain" or field(fields, "source_type", "type") == "text"
        size = len(data) if is_plain else len(data.rstrip("=")) * 3 // 4
    name = text_field(fields, "filename", "title") or text_field(field(block, "extras"), "filename")
    family = MEDIA_BLOCKS.get((media_type or "").partition("/")[0], MEDIA_BLOCKS[kind])
    return Part(family, name or address or "", media_type, size)


def size_text(count: int) -> str:
    if count < 1000:
        return f"{count} B"
    return f"{count / 1000:.0f} kB" if count < 999_500 else f"{count / 1e6:.1f} MB"
