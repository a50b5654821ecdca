"""What a proof can cost at most, worked out before its first call."""

import json
from collections.abc import Sequence

from inspector.analysis.calls import ModelCall
from inspector.analysis.calls.bodies import model_of
from inspector.analysis.calls.listing import SUMMARY
from inspector.analysis.prices import dollars, price
from inspector.analysis.why.explanation import Forecast
from inspector.history.wording import counted
from inspector.protocol.calls import HttpRequest
from inspector.values.messages import Message

_USUAL_REPLY_TOKENS = 300
_SUMMARY_PROMPT_TOKENS = 1000
_BYTES_IN_A_TOKEN = 4


def forecast(
    call: ModelCall | None,
    calls: int,
    request: HttpRequest | None = None,
    earlier: Sequence[ModelCall] = (),
) -> Forecast:
    """Return the most that so many copies of a call can take, as far as that is known.

    The search may go on in any of the `earlier` calls, so the dearest of all counts.
    """
    own = _forecast(call, calls, request)
    if own.tokens is None:
        return own
    largest = {each.model: each for each in sorted(earlier, key=lambda each: each.usage[:2])}
    others = [_forecast(each, calls, None) for each in largest.values()]
    tokens = max(each.tokens or 0 for each in (own, *others))
    cost = own.cost and max(each.cost or 0 for each in (own, *others))
    if any(each.purpose == SUMMARY and not each.usage.read for each in earlier):
        more = 1 + calls * _SUMMARY_PROMPT_TOKENS / tokens
        tokens, cost = round(tokens * more), cost and cost * more
    return Forecast(calls, tokens, cost, own.model)


def _forecast(call: ModelCall | None, calls: int, request: HttpRequest | None) -> Forecast:
    reply = call.message if call else None
    read, written = reply.tokens if reply else (0, 0)
    if request:
        size = len(json.dumps(request.body, ensure_ascii=False).encode(errors="replace"))
        read = read or size // _BYTES_IN_A_TOKEN
    model = (model_of(request) if request else None) or (call.model if call else None)
    if not read:
        return Forecast(calls, model=model)
    written = written or _USUAL_REPLY_TOKENS
    usage = {"input_tokens": read, "output_tokens": written}
    about = {"model_provider": reply.provider} if reply else {}
    cost = price(Message("ai", {"usage_metadata": usage, "response_metadata": about}), model)
    return Forecast(calls, calls * (read + written), cost and calls * cost, model)


def forecast_sentence(most: Forecast) -> str:
    """Return what a proof can cost at most, in words."""
    calls = f"A proof takes at most {counted(most.calls, 'call')} of {most.model or 'the model'}"
    if most.tokens is None:
        return f"{calls}."
    cost = f"and {dollars(most.cost)}" if most.cost is not None else "at a price that is not known"
    return f"{calls}: about {most.tokens:,} tokens {cost}."
