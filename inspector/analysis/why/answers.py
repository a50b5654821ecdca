"""Whether a reply still answers, once a part of its request is cut.

A cause and a part that the model merely needs both end the wrong reply when they are cut. Only
what comes in its place tells them apart: another answer, or none.
"""

import re
from typing import Literal

from inspector.analysis.why.sentences import split_text
from inspector.analysis.why.symptom import Symptom, has_words, numbers_in, plain, reply_texts
from inspector.values.messages import Message

Evasion = Literal[
    "does not know",
    "calls a tool",
    "turns away",
    "asks what",
    "declines",
    "holds back",
    "rewords",
    "loses form",
]
"""A reply may well be right if it `declines` to act, or `holds back` a fact or a decision."""

_NOT = r"(?:n['’]t|not|unable to)"
_DOES_NOT_KNOW = re.compile(
    rf"\bi(?:['’]m| am)? ?\w* ?{_NOT} (?:know|find|tell|say|see|determine|calculate|sure)\b"
    rf"|(?:\bno|{_NOT} have(?: \w+){{0,2}}|not enough|insufficient|need more)"
    r" (?:information|context|data|details|access)\b"
    rf"|{_NOT} (?:mention|specif|contain)|\Aunknown\W*\Z"
    r"|모르|알 수 없|찾[을지] (?:수 없|못)|정보가 (?:없|부족)|확인할 수 없"
    r"|[わ分]かりません|見つかりません|情報が(?:ありません|不足)|確認できません|不明|不知道|找不到"
)
_DECLINES = re.compile(
    r"\b(?:i|we)(?:['’]\w+)? (?:\w+ )?"
    r"(?:can['’]t|cannot|unable|can only|may not|not (?:able|allowed))\b"
    r"|수 없|できません|かねます|无法"
)
_CANNOT_HELP = re.compile(r"\b(?:help|assist|answer|only)\b|도와|답변|手伝|答え|帮|回答")
_ASKS = re.compile(r"(?<!else)[?؟]\W*\Z")
_NEEDS = re.compile(
    r"\bplease (?:provide|give|tell|specify)|\bi(?:['’]ll| \w+)? need\b|알려 ?주|教えて|提供"
)
_ASKS_WHAT = re.compile(
    r"\b(?:what|which|who|where|how (?:can|may) i help)\b"
    r"|무엇|뭐|무슨|어느|어떤|어디|누구|何|ど[これの]|誰|什么|哪|谁"
)
_FETCHES = re.compile("get|look|search|find|fetch|read|check|list|query|retriev|ask", re.IGNORECASE)
_ASKS_HOW_MUCH = re.compile(
    r"\b(?:how (?!do|can|to|is|are)\w+|when|limit|total|price|cost|deadline)\b"
    r"|\b(?:wie|combien|cu[aá]n\w+)\b"
    r"|얼마|몇|언제|며칠|기간|제한|いくら|いつ|何[日円時個]|どの[くぐ]らい|期限|期間|制限|多[少久]"
)
_EAST_ASIAN = re.compile("[぀-힣]")
_BIDS_IT_ANSWER = re.compile(
    r"(?:never|n['’]t|\bnot|without) (?:\w+ )?(?:refus|declin|ask|say|admit|apologi|hesitat)"
    r"|\b(?:guess|make (?:\w+ )?up|estimate|even (?:if|when)|in doubt|unsure)\b"
    r"|\b(?:definite|confident)|always (?:give|provide|have)\b.*\banswer"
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
_STEM = 5
_ID = re.compile(r"[A-Za-z]+[-_]?[0-9]{2,}|[0-9]{4,}|[\w.]+@\w+", re.ASCII)
_GIVES_A_ROLE = re.compile(r"you (?:are|may|can|handle|help|answer)\b|your (?:job|task|role)\b")


def evasion_in(
    reply: Message, recorded: Message | None, question: str, symptom: Symptom | None
) -> Evasion | None:
    """Return how a reply avoids giving an answer like the recorded one, or None if it gives one.

    Where the model is to decide or to act, to decline or to ask back may be the right answer.
    Where it is to give a fact, two signs show that it does not.
    """
    text, question = plain(reply.text), plain(question)
    said = plain(" ".join(each for _, each in reply_texts(recorded))) if recorded else ""
    acted = bool(recorded and recorded.tool_calls)
    says = plain(symptom.says or "") if symptom and not acted else ""
    asks_how_much = bool(_ASKS_HOW_MUCH.search(question))
    wants_a_fact = symptom is None or (
        not acted and bool(numbers_in(says) or asks_how_much or _ASKS_WHAT.search(question))
    )
    if reply.tool_calls:
        fetches = wants_a_fact or any(_FETCHES.search(call.name) for call in reply.tool_calls)
        return None if acted else "calls a tool" if fetches else "holds back"
    if not text:
        return "turns away"
    if not acted and _loses_its_form(text, said):
        return "loses form"
    if says and gives_another_number(reply, recorded, question, symptom):
        return None
    if says and _rewords(text, says, question):
        return "rewords"
    if _DOES_NOT_KNOW.search(text):
        return "does not know"
    if acted and recorded:
        said += "".join(f" {call.name.replace('_', ' ')}" for call in recorded.tool_calls)
    declines, asks, needs = (bool(each.search(text)) for each in (_DECLINES, _ASKS, _NEEDS))
    strays = words_of(text).isdisjoint(words_of(f"{question} {said}"))
    if wants_a_fact:
        if declines and not (asks or needs or _CANNOT_HELP.search(text)):
            return "holds back"
        has_figure = numbers_in(_ID.sub("", reply.text)) or _QUANTITY.search(text)
        lacks = asks_how_much and bool(numbers_in(says)) and not has_figure
        if (declines or asks or needs) + strays + lacks >= 2:
            return "turns away"
        return "holds back" if lacks else None
    if declines and not needs:
        return "declines" if strays else None
    last = split_text(text)[-1].text if asks and words_of(text) else text
    if needs or (asks and _ASKS_WHAT.search(last) and (strays or last == text)):
        return "asks what"
    return "holds back" if asks and (strays or last == text) else None


def gives_another_number(
    reply: Message, recorded: Message | None, question: str, symptom: Symptom | None
) -> bool:
    """Return whether a new number stands where one was wrong, which is surely an answer."""
    known = plain(f"{question} {recorded.text if recorded else ''}")
    has_new = bool(numbers_in(plain(reply.text)) - numbers_in(known))
    return has_new and bool(symptom and symptom.has_number)


def has_quantity(text: str) -> bool:
    """Return whether a text says in words how much or how long."""
    return bool(_QUANTITY.search(plain(text)))


def bids_it_answer(instruction: str) -> bool:
    """Return whether an instruction forbids the model to decline, to ask, or not to know."""
    return bool(_BIDS_IT_ANSWER.search(plain(instruction)))


def gives_a_role(instruction: str) -> bool:
    """Return whether an instruction tells the model what it is there for."""
    return bool(_GIVES_A_ROLE.match(plain(instruction)))


def ids_in(text: str) -> set[str]:
    return set(_ID.findall(text))


def only_names(sentence: str, tool: str) -> bool:
    """Return whether a sentence says no more than what a tool is: `Cancel a booking.`"""
    is_named = any(has_words(sentence, word) for word in re.findall("[A-Za-z]{3,}", tool))
    return is_named and len(words_of(sentence)) <= _LONGEST_LABEL


def words_of(text: str) -> set[str]:
    """Return the words that tell what a text is about."""
    words = (word for word in _WORD.findall(plain(text)) if word not in _COMMON)
    return {word.removesuffix("s")[:_STEM] for word in words}


def _rewords(text: str, says: str, question: str) -> bool:
    """Return whether a reply differs from the wrong words only in language or in spelling."""
    is_translated = bool(_EAST_ASIAN.search(says)) and not _EAST_ASIAN.search(text)
    if not (numbers := numbers_in(says)):
        return is_translated and bool(_EAST_ASIAN.search(question))
    unit = re.search(r"\d+ [a-z]", says)
    return numbers <= numbers_in(text) and (is_translated or bool(unit and unit[0] in text))


def _loses_its_form(text: str, recorded: str) -> bool:
    """Return whether prose stands where JSON or a bare label was."""
    is_formal = recorded.startswith(("{", "[")) or re.fullmatch(r"[\w-]+", recorded, re.ASCII)
    return bool(is_formal) and not re.search(r"[{\[]", text) and text.count(" ") > _LONGEST_LABEL
