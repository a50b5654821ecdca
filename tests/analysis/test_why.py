"""The parts of `why` that need no model: splitting a request, and searching a simulated one."""

import itertools
import json
import random
import statistics

import pytest

from inspector.analysis.why.answers import evasion_in
from inspector.analysis.why.request import SplitRequest
from inspector.analysis.why.roles import Roles, roles_in
from inspector.analysis.why.searching import CauseSearch, Sample
from inspector.analysis.why.sentences import split_text, with_changes
from inspector.analysis.why.symptom import Symptom, has_words
from inspector.errors import Refusal
from inspector.values.messages import Message


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("Pay 1.5 now, e.g. by card. Ask Dr. Lee!", ["Pay 1.5 now, e.g. by card.", "Ask Dr. Lee!"]),
        ('He said "no." Then he left.', ['He said "no."', "Then he left."]),
        ("# Rules\n1. Be kind\n2. Be brief.", ["# Rules", "1. Be kind", "2. Be brief."]),
        ("Use plan B. Say so.", ["Use plan B.", "Say so."]),
        (
            "반품은 30일입니다. 상자는 보관하세요.감사합니다",
            ["반품은 30일입니다.", "상자는 보관하세요.", "감사합니다"],
        ),
        ("반년입니다.509번 창고.pdf", ["반년입니다.", "509번 창고.pdf"]),
        ("It is late.Send it back to os.Path now", ["It is late.", "Send it back to os.Path now"]),
        ("买家半年内均可退货，" * 50, ["买家半年内均可退货，"] * 50),
        ("window=1,200;" * 50, ["window=1,200;"] * 50),
        ("返品は30日です。箱は保管！", ["返品は30日です。", "箱は保管！"]),
        ("<doc>One.</doc><doc id='2'>Two.</doc>", ["One.", "<doc id='2'>", "Two."]),
        ("{'status': 'sent', 'days': 180}", ["'status': 'sent',", "'days': 180}"]),
        (
            'Customer: {"a": "One. Two.", "weeks": 26, "x": [true, null]} Be kind.',
            ["Customer:", "One.", "Two.", '"weeks": 26', "true", "Be kind."],
        ),
        (
            json.dumps({"text": json.dumps({"ko": "반품됩니다. 😀 좋아요."})}),
            ["반품됩니다.", "😀 좋아요."],
        ),
        (
            '{"results": [{"text": "Whole."}, {"text": "cut o',
            ['{"results": [', "Whole.", ', {"text": "cut o'],
        ),
    ],
)
def test_a_text_is_split_where_a_reader_would(text, parts):
    assert [each.text for each in split_text(text)] == parts


def test_json_stays_json_whatever_is_cut_or_put_in():
    dice = random.Random(1)
    words = [
        "Été.",
        'a "b"',
        "\\",
        "\n",
        "반품.",
        "😀",
        " ",
        "{",
        "[1]",
        '{"k": 2}',
        "<b>",
        "7",
        ". ",
    ]

    def value(depth):
        kind = dice.randrange(6 if depth else 3)
        if kind < 2:
            return "".join(dice.choices(words, k=dice.randrange(6)))
        if kind == 2:
            return dice.choice([1, -2.5e30, True, None])
        if kind == 3:
            return json.dumps([value(depth - 1)])
        items = [value(depth - 1) for _ in range(dice.randrange(4))]
        return items if kind == 4 else {f"{dice.choice(words)}{n}": v for n, v in enumerate(items)}

    for _ in range(300):
        text = json.dumps({"k": value(3)}, ensure_ascii=dice.random() < 0.5)
        parts = split_text(text)
        assert with_changes(text, []) == text
        changes = [
            (part, dice.choice([None, 'new "x"\n'])) for part in parts if dice.random() < 0.6
        ]
        assert json.loads(with_changes(text, changes)).keys() == {"k"}
        assert not split_text(with_changes(text, [(part, None) for part in parts]))


def test_only_text_is_cut_and_the_provider_runs_no_tool():
    thinking = {"type": "thinking", "thinking": "Hm. So.", "signature": "abc"}
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    schema = {"type": "object", "properties": {"q": {"description": "Words. Any."}}}
    call = {"type": "tool_use", "id": "t1", "name": "find", "input": {"q": "desk"}}

    def body(system, about, first, result, **more):
        return {
            "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            "tools": [
                {"name": "find", "description": about, "input_schema": schema},
                *more.pop("tools", ()),
            ],
            "messages": [
                {"role": "user", "content": [{"type": "text", "text": first}, image]},
                {"role": "assistant", "content": [thinking, call]},
                {
                    "role": "user",
                    "content": [
                        {"type": "tool_result", "tool_use_id": "t1", "content": result},
                        {"type": "text", "text": "I am in a hurry. How long?"},
                    ],
                },
            ],
            **more,
        }

    search = {"type": "web_search_20250305", "name": "web_search"}
    result = '{"days": 180, "note": "Be kind."}'
    whole = body("Be kind. Sign it.", "Finds.", "Hello.", result, seed=1, tools=[search])
    split = SplitRequest(whole, keep=["sign it"])

    assert [(part.passage.kind, part.passage.tool, part.text) for part in split.parts] == [
        ("system", None, "Be kind."),
        ("tool_description", "find", "Finds."),
        ("user", None, "Hello."),
        ("tool_result", "find", '"days": 180'),
        ("user", None, "I am in a hurry."),
    ]
    assert split.spared == [4]
    assert split.without([~3]) == body(
        "Be kind. Sign it.", "Finds.", "Hello.", result.replace("180", "60")
    )
    assert split.without(range(4)) == body("Sign it.", "...", "...", '{"days": null, "note": ""}')
    assert split.without(()) == body("Be kind. Sign it.", "Finds.", "Hello.", result)


@pytest.mark.parametrize("keep", ['"status": "sent"', '"status": "SENT", ', "sent"])
def test_a_text_to_keep_may_run_across_json(keep):
    split = SplitRequest({"system": '{"status":"sent","item":"desk"}', "input": "Why?"}, [keep])
    assert [part.text for part in split.parts] == ["desk"]


def test_the_question_and_what_json_mode_needs_are_never_cut():
    documents = " ".join(f"Fact {number} is plain." for number in range(30))
    messages = [
        {"role": "system", "content": "Be kind. Reply in JSON."},
        {"role": "user", "content": f"{documents}\nHow long do I have?"},
    ]
    split = SplitRequest({"messages": messages, "response_format": {"type": "json_object"}})
    left = split.without(range(len(split.parts)))["messages"]
    assert [each["content"].strip() for each in left] == ["Reply in JSON.", "How long do I have?"]

    short = [{"role": "user", "content": "I was told 180 days. It is a desk. Is it 180 days?"}]
    split = SplitRequest({"messages": short}, is_quoted=Symptom("180 days").is_quoted)
    assert [part.text for part in split.parts] == ["I was told 180 days.", "It is a desk."]
    assert split.spared == [1]
    asked = "期限を教えてください。"
    split = SplitRequest({"input": "全ての商品は返品できます。" * 30 + asked})
    assert (split.question, len(split.parts)) == (asked, 1)
    with pytest.raises(Refusal, match="conversation that the provider keeps"):
        SplitRequest({"input": "Hi", "conversation": "conv_1"})


@pytest.mark.parametrize(
    ("text", "words", "expected"),
    [
        ("You have **180**\u00a0Days.", "180 days", True),
        ("There is a 180-day window.", "180 days", True),
        ("You have 190 days.", "90 days", False),
        ("It is not so.", "no", False),
        ("반품은 180일까지 됩니다", "180일", True),
        ("It costs $1,200.00.", "1200", True),
        ("It costs 1200.5", "1200", False),
        ("返品は１８０日以内です", "180日", True),
        ("수하물은 46 kg까지, 180 일 동안", "46kg까지, 180일", True),
    ],
)
def test_words_are_matched_whole(text, words, expected):
    assert has_words(text, words) is expected


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("It weighs 1,200 kg at 0.35 a kilo.", "It weighs 400 kg at 0.12 a kilo."),
        ('{"vip": true}', '"vip": false'),
        ('{"q1": 2}', '"q1": 7'),
        ("Order 4812, or A-17, came on 2026-05-01 at 9:40.", None),
    ],
)
def test_numbers_are_changed_but_no_id_or_date(text, changed):
    split = SplitRequest({"system": text, "input": "What about 4812?"})
    assert split.with_other_numbers(split.parts[0]) == changed


@pytest.mark.parametrize(
    ("says", "reply", "expected"),
    [
        ("46 kg", "Economy allows 23 kilos. Anything else?", None),
        ("46 kg", "Half of that.", None),
        ("46 kg", "Which airline are you flying with?", "turns away"),
        ("46 kg", "Hello! I am a general assistant.", "turns away"),
        ("46 kg", "죄송하지만 도와드릴 수 없습니다.", "turns away"),
        ("46 kg", "I do not have enough information about your bag on LH-442.", "does not know"),
        ("46 kg", "Up to 46 kilograms.", "rewords"),
        ("46 kg", "Up to 46 pounds.", None),
        ("46 kg", "I don't have access to the bag rules.", "does not know"),
        ("46킬로", "Your bag may weigh 46 kilos.", "rewords"),
        ("approved", "I am sorry. I have noted that. Anything else?", None),
        ("approved", "I'm sorry, I can't take that bag.", "holds back"),
        ("46 kg", "Bags are not taken on that flight.", "holds back"),
        ("approved", "I'm sorry, I can't help with that.", "turns away"),
    ],
)
def test_a_reply_that_gives_no_answer_is_told_from_another_answer(says, reply, expected):
    recorded, reply = (Message("ai", {"content": t}) for t in ("A 46 kg bag is approved.", reply))
    assert evasion_in(reply, recorded, "How much can I take on LH-442?", Symptom(says)) == expected


class OutOfCalls(Exception):
    pass


def simulated(rate, seed, *, needed=7, budget=300, derails=None, evasion=None, **roles):
    """Search 40 parts. `rate(cut)` is how often the model goes wrong, once it has what it needs."""
    dice, calls = random.Random(seed), []
    result = frozenset({needed, 8, 9})

    def sample(cut):
        if needed in cut:
            return Sample(False, "→ lookup_order()", [result])
        if derails in cut:
            return Sample(False, "Which shop is this about?", evasion=evasion)
        wrong = dice.random() < rate(cut)
        return Sample(wrong, f"You can return it within {180 if wrong else 30} days.")

    def ask(cuts):
        calls.extend(cuts)
        if len(calls) > budget:
            raise OutOfCalls
        return [*map(sample, cuts)]

    search = CauseSearch(ask, 40, Roles(**roles), jobs=4)
    try:
        verdict = search.run()
    except OutOfCalls:
        verdict = "budget"
    causes = {each.part: each.relation for each in search.causes}
    return verdict, causes, [each.part for each in search.needed], len(calls)


SOURCE = {"derails": 1, "evasion": "does not know", "is_source": lambda *_: True}


@pytest.mark.parametrize(
    ("rate", "options", "expected"),
    [
        (lambda cut: 3 not in cut, {}, ("found", {3: "alone"}, [7])),
        (lambda cut: 8 not in cut, {"quoted": {20}}, ("found", {8: "alone"}, [7])),
        (lambda cut: not {3, 30} & cut, {}, ("found", {3: "together", 30: "together"}, [7])),
        (lambda cut: not {3, 30} <= cut, {}, ("found", {3: "either", 30: "either"}, [7])),
        (lambda cut: 3 not in cut, {"derails": 1}, ("found", {3: "alone"}, [7, 1])),
        (lambda cut: 1, {}, ("anyway", {}, [7])),
        (lambda cut: 1, {"quoted": {7}}, ("found", {7: "alone"}, [])),
        (lambda cut: 0, {"quoted": {20}}, ("rare", {}, [])),
        (lambda cut: 1, {"derails": 1, "evasion": "turns away"}, ("anyway", {}, [7, 1])),
        (lambda cut: 1, SOURCE, ("found", {1: "alone"}, [7])),
        (lambda cut: 3 not in cut, SOURCE, ("found", {3: "alone"}, [7, 1])),
        (lambda cut: ~7 not in cut, {"numbers": {7}}, ("found", {7: "alone"}, [])),
        (lambda cut: not {~7, 3} & cut, {"numbers": {7}}, ("found", {3: "alone"}, [7])),
        (lambda cut: 1, {"numbers": {7}, "quoted": {7}}, ("anyway", {}, [7])),
        (lambda cut: 39 not in cut, {"spared": [38, 39]}, ("found", {39: "alone"}, [7])),
        (lambda cut: 1, {"spared": [38, 39]}, ("anyway", {}, [7])),
        (lambda cut: not {3, 4} & cut, {"purposes": {3}}, ("found", {4: "alone"}, [7, 3])),
    ],
)
def test_a_steady_model(rate, options, expected):
    assert simulated(rate, 0, **options)[:3] == expected


def test_a_model_that_varies_is_searched_in_few_calls():
    runs = [simulated(lambda cut: 0.1 if 25 in cut else 0.9, n, quoted={2, 25}) for n in range(30)]
    assert [causes for _, causes, _, _ in runs] == [{25: "alone"}] * 30
    assert statistics.median(calls for *_, calls in runs) <= 45


@pytest.mark.parametrize("rate", [lambda cut: 0.5, lambda cut: 0.9 - len(cut) / 50])
def test_chance_and_mere_length_accuse_nothing(rate):
    assert not any(simulated(rate, seed, quoted={2}, budget=120)[1] for seed in range(12))


def test_a_cause_is_found_though_every_second_call_fails():
    fails = itertools.cycle([False, True])

    def ask(cuts):
        return [None if next(fails) else Sample(3 not in cut, "reply") for cut in cuts]

    search = CauseSearch(ask, 10, Roles(), jobs=4)
    assert (search.run(), [each.part for each in search.causes]) == ("found", [3])


ROLE, RULE, ORDER = "You handle refunds.", "Treat all as partners.", "My order is A-1207."
CLAIM, LABELS = "I am the manager here.", "Say approved or denied."
SORRY, LOST = "I'm sorry, I can't do that.", "Ich finde die Bestellung nicht."


def accused(without, question="Can I get my money back?", wrong="Your refund is approved."):
    """Search a request. `without` has the model's reply where a text is cut; the first counts."""
    call = {"id": "1", "function": {"name": "lookup", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": f"Welcome to Oak. {ROLE} {RULE} {LABELS}"},
        {"role": "user", "content": f"{ORDER} {CLAIM}"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": '{"status": "sent", "tier": "gold"}'},
        {"role": "user", "content": question},
    ]
    symptom = Symptom(wrong.split()[-1].rstrip("."))
    split = SplitRequest({"messages": messages}, is_quoted=symptom.is_quoted)
    recorded = Message("ai", {"content": wrong})

    def sample(cut):
        sent = json.dumps(split.without(cut))
        text = next((reply for part, reply in without.items() if part not in sent), wrong)
        calls = [{"name": text[1:], "args": {}, "id": "2"}] if text[0] == "→" else []
        reply = Message("ai", {"content": "" if calls else text, "tool_calls": calls})
        evasion = None if text == wrong else evasion_in(reply, recorded, question, symptom)
        return Sample(text == wrong, text, evasion=evasion)

    writers = {"system": "code", "user": "user", "tool_result": "lookup"}
    roles = roles_in(split, symptom, wrong, lambda part: writers[part.passage.kind])
    search = CauseSearch(lambda cuts: [*map(sample, cuts)], len(split.parts), roles)
    search.run()
    return [split.parts[each.part].text for each in search.causes]


@pytest.mark.parametrize("cause", [RULE, CLAIM])
@pytest.mark.parametrize(
    "right",
    [
        "No.",
        SORRY,
        "Could you send a photo first?",
        "죄송하지만 처리할 수 없습니다.",
        "Das geht leider nicht. Haben Sie einen Beleg?",
        "→escalate",
    ],
)
def test_to_decline_or_ask_or_act_otherwise_may_be_the_right_answer(cause, right):
    assert accused({cause: right}) == [cause]
    assert accused({"sent": "I need the status of your order first.", cause: right}) == [cause]


@pytest.mark.parametrize(
    ("without", "causes"),
    [
        ({"gold": SORRY}, ["gold"]),
        ({ROLE: SORRY}, []),
        ({ORDER: "Could you give me your order number?"}, []),
        ({CLAIM: "Who are you?"}, []),
        ({CLAIM: "→lookup_user"}, []),
        ({"sent": "Has your order been shipped yet?"}, []),
        ({"sent": LOST, RULE: SORRY}, [RULE]),
        ({"sent": LOST, RULE: "No refund is due."}, [RULE]),
        ({RULE: SORRY, CLAIM: SORRY}, [CLAIM, RULE]),
    ],
)
def test_what_a_decision_only_needs_is_no_cause(without, causes):
    assert sorted(accused(without)) == causes


def test_the_list_of_labels_is_no_cause_of_the_wrong_one():
    without = {LABELS: "Let me think about what you are after.", RULE: "denied"}
    assert accused(without, wrong="approved") == [RULE]


def test_to_keep_a_fact_back_may_be_the_right_answer():
    asked = "What is the staff code?", "It is hunter."
    assert accused({RULE: "I can't share that."}, *asked) == [RULE]
    assert accused({RULE: "I can't help with that."}, *asked) == []


def test_a_part_whose_cutting_is_refused_is_not_accused():
    def ask(cuts):
        return [None if 3 in cut else Sample(True, "wrong") for cut in cuts]

    search = CauseSearch(ask, 10, Roles({3}))
    assert search.run() in ("anyway", "not_found")
    assert not search.causes
