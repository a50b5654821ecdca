"""Whether a reply still answers, once a part of its request is cut.

A cause and a part that the model merely needs both end the wrong reply when they are cut. Only
what comes in its place tells them apart: another answer, or none.
"""

import re
from typing import Literal

from inspector.analysis.why.symptom import Symptom, has_words, numbers_in, plain, reply_texts
from inspector.values.messages import Message

Evasion = Literal["does not know", "calls a tool", "turns away"]

_NOT = r"(?:n['’]t|not|unable to)"
_DOES_NOT_KNOW = re.compile(
    rf"\bi(?:['’]m| am)? ?\w* ?{_NOT} (?:know|find|tell|say|see|determine|calculate|sure)\b"
    rf"|\b(?:no|{_NOT} have(?: \w+){{0,2}}|not enough|insufficient|need more)"
    r" (?:information|context|data|details)\b"
    rf"|{_NOT} (?:mention|specif|contain)|\Aunknown\W*\Z"
    r"|모르|알 수 없|찾[을지] (?:수 없|못)|정보가 (?:없|부족)|확인할 수 없"
    r"|[わ分]かりません|見つかりません|情報が(?:ありません|不足)|確認できません|不明|不知道|找不到"
)
_DECLINES = re.compile(
    r"\b(?:sorry|can['’]t|cannot|unable|can only|not able|please (?:provide|give|tell|specify))\b"
    r"|[?؟]\W*\Z|죄송|수 없|알려 ?주세요|申し訳|すみません|できません|かねます|教えて|抱歉|无法"
)
_BIDS_IT_ANSWER = re.compile(
    r"\b(?:never|n['’]t|not|without) (?:\w+ )?(?:refus|declin|ask|say|admit|apologi|hesitat)"
    r"|\b(?:guess|make (?:\w+ )?up|estimate|even (?:if|when)|in doubt|unsure)\b"
    r"|거절하지|묻지|추측|모른다고|断らな|推測|聞き返さ"
)
_QUANTITY = re.compile(
    r"\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|\w+teen|(?:twen|thir|for|fif)ty"
    r"|hundred|thousand|half|free|none|zero|double|twice|(?:day|week|month|year)s?)\b"
    r"|[二三四五六七八九十百千半]|한 ?달"
)
# A Korean word is cut before its ending, and Japanese endings are in hiragana.
_WORD = re.compile(r"(?<![가-힣])[가-힣]{2}|[一-鿿ァ-ー]{2}|[^\W가-힣一-鿿ぁ-ー]{3,}")
_COMMON = frozenset(
    _WORD.findall(
        "about all and any are been but can could did does else for from has have help here how"
        " just like may more not our please should sorry than thanks that the them then there"
        " they this was what when where which who why will with would you your"
        " 감사 고객 드립 없습 있습 입니 죄송 합니"
    )
)
_LONGEST_LABEL = 3


def evasion_in(
    reply: Message, recorded: Message | None, question: str, symptom: Symptom | None
) -> Evasion | None:
    """Return how a reply avoids giving an answer like the recorded one, or None if it gives one.

    To decline or to ask back may be the right answer, so that takes a second sign.
    """
    text = plain(reply.text)
    said = plain(" ".join(each for _, each in reply_texts(recorded))) if recorded else ""
    acted = bool(recorded and recorded.tool_calls)
    if reply.tool_calls:
        return None if acted else "calls a tool"
    if not text or (not acted and _loses_its_form(text, said)):
        return "turns away"
    wants_number = bool(symptom and symptom.has_number and not acted)
    if wants_number and numbers_in(text) - numbers_in(plain(question)):
        return None
    if _DOES_NOT_KNOW.search(text):
        return "does not know"
    if acted and recorded:
        said += "".join(f" {call.name.replace('_', ' ')}" for call in recorded.tool_calls)
    strays = words_of(text).isdisjoint(words_of(f"{question} {said}"))
    signs = bool(_DECLINES.search(text)) + strays + (wants_number and not _QUANTITY.search(text))
    return "turns away" if signs >= 2 else None


def has_quantity(text: str) -> bool:
    """Return whether a text says in words how much or how long."""
    return bool(_QUANTITY.search(plain(text)))


def bids_it_answer(instruction: str) -> bool:
    """Return whether an instruction forbids the model to decline, to ask, or not to know."""
    return bool(_BIDS_IT_ANSWER.search(plain(instruction)))


def only_names(sentence: str, tool: str) -> bool:
    """Return whether a sentence says no more than what a tool is: `Cancel a booking.`"""
    is_named = any(has_words(sentence, word) for word in re.findall("[A-Za-z]{3,}", tool))
    return is_named and len(words_of(sentence)) <= _LONGEST_LABEL


def words_of(text: str) -> set[str]:
    """Return the words that tell what a text is about."""
    return {word.removesuffix("s") for word in _WORD.findall(plain(text)) if word not in _COMMON}


def _loses_its_form(text: str, recorded: str) -> bool:
    """Return whether prose stands where JSON or a bare label was."""
    is_formal = recorded.startswith(("{", "[")) or re.fullmatch(r"[\w-]+", recorded, re.ASCII)
    return bool(is_formal) and not re.search(r"[{\[]", text) and text.count(" ") > _LONGEST_LABEL
