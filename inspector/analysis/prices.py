"""What a model's reply cost in US dollars, by the list prices that `genai-prices` ships with."""

from collections.abc import Iterator
from functools import lru_cache

from inspector.history.times import parse_time
from inspector.values.messages import Message, Usage

_RUN_LOCALLY = frozenset({"ollama", "llamacpp", "llama_cpp", "huggingface", "vllm"})
_PROVIDER_IDS = {"bedrock": "aws", "bedrock_converse": "aws", "mistralai": "mistral"}
_TO_THE_MINUTE = len("2026-01-01T00:00")


def price(reply: Message, asked_for: str | None = None, time: str | None = None) -> float | None:
    """Return the dollars that a reply cost, or None if its model or its tokens are not known.

    `asked_for` names the model where the reply does not, and `time` is that of its checkpoint,
    since prices change. The first price takes half a second: ask for it off the UI thread.
    """
    usage = reply.usage
    if not any(usage) or not (reply.model or asked_for) or reply.provider in _RUN_LOCALLY:
        return None
    when = time[:_TO_THE_MINUTE] if time else None
    for model in dict.fromkeys(filter(None, (reply.model, asked_for))):
        if (cost := _price(model, reply.provider, usage, reply.cache_writes, when)) is not None:
            return cost
    return None


def dollars(cost: float | None) -> str:
    """Return `$12.40` or `$0.0011`, and nothing for a price that is not known."""
    if cost is None:
        return ""
    if 0 < cost < 0.0001:
        return "<$0.0001"
    return f"${cost:,.{2 if cost >= 0.1 or not cost else 3 if cost >= 0.01 else 4}f}"


@lru_cache(maxsize=4096)
def _price(
    model: str, provider: str | None, usage: Usage, cache_writes: int, time: str | None
) -> float | None:
    import genai_prices  # It fetches nothing unless its updater is started.

    tokens = genai_prices.Usage(
        input_tokens=usage.read,
        output_tokens=usage.written,
        cache_read_tokens=usage.cached,
        cache_write_tokens=cache_writes,
    )
    for name, provider_id in _listings(model, provider):
        try:
            found = genai_prices.calc_price(
                tokens, name, provider_id=provider_id, genai_request_timestamp=parse_time(time)
            )
        except (LookupError, ValueError):  # Not listed, or the counts contradict each other.
            continue
        return float(found.total_price)
    return None


def _listings(model: str, provider: str | None) -> Iterator[tuple[str, str | None]]:
    """Yield the names and providers under which a model may be listed, the most exact first."""
    if model == (half := model[: len(model) // 2]) * 2:  # Two streamed chunks each gave the name.
        model = half
    if provider:
        yield model, _PROVIDER_IDS.get(provider, provider)
    # One client serves many providers, and a gateway puts a route before the name.
    yield model.rpartition("/")[2], None
