import random

import pytest

from inspector.analysis.diff import words as module
from inspector.analysis.diff.words import word_diff
from inspector.views.change import bracketed


def marked(old, new, context=40):
    return "".join(bracketed((text, kind)) for kind, text in word_diff(old, new, context))


def side(segments, kind):
    return "".join(segment.text for segment in segments if segment.kind in ("same", kind))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("ship it today", "ship it friday", "ship it [-today-]{+friday+}"),
        ("a red old car", "a blue new car", "a [-red old-]{+blue new+} car"),
        ("one two", "one  two", "one {+ +}two"),
        ("환불 가능 합니다", "환불 불가 합니다", "환불 [-가능-]{+불가+} 합니다"),
        ("今天下雨了", "今天下雪了", "今天下[-雨-]{+雪+}了"),
        (
            "a Rechtsschutzversicherung",
            "a Rechtsschutzversicherer",
            "a [-Rechtsschutzversicherung-]{+Rechtsschutzversicherer+}",
        ),
        (
            "Unfallversicherungsbeitrag due",
            "Ausfallversicherungsbeitrag due",
            "[-Unfallversicherungsbeitrag-]{+Ausfallversicherungsbeitrag+} due",
        ),
        ("", "new", "{+new+}"),
        ("same", "same", "same"),
    ],
)
def test_whole_words_are_marked(old, new, expected):
    assert marked(old, new) == expected


@pytest.mark.parametrize("stretch", [20_000, 64])
def test_the_segments_spell_both_texts(monkeypatch, stretch):
    monkeypatch.setattr(module, "_STRETCH", stretch)
    monkeypatch.setattr(module, "_ANCHOR", 6)
    rng = random.Random(3)
    pieces = ["a", "ab", "b ", " ", "\n", "語", ".", "x" * 50]
    for _ in range(500):
        old = rng.choices(pieces, k=rng.randrange(120))
        new = [rng.choice(pieces) * rng.randrange(3) if rng.random() < 0.1 else p for p in old]
        old, new = "".join(old), "".join(new)
        segments = list(word_diff(old, new, None))
        assert (side(segments, "removed"), side(segments, "added")) == (old, new)
        changed = [s for s in segments if s.kind != "same"]
        assert [s for s in word_diff(old, new, 3) if s.kind in ("removed", "added")] == changed


def test_far_apart_edits_of_50_mb_are_each_shown():
    half = "lorem ipsum " * 2_100_000
    shown = marked(f"first {half} middle {half} last", f"1st {half} centre {half} final")
    assert len(shown) < 500
    for change in ("[-first-]{+1st+}", "[-middle-]{+centre+}", "[-last-]{+final+}"):
        assert change in shown


def test_a_change_at_either_end_has_its_context():
    text = "word " * 100
    assert (
        marked(text, f"new {text}end", 10) == "{+new +}word word …479 unchanged… word word {+end+}"
    )


def test_the_context_is_cut_between_words():
    text = "economy " * 20
    shown = marked(f"{text}50 {text}", f"{text}23 {text}", 12)
    assert shown == "…143 unchanged… economy economy [-50-]{+23+} economy economy …144 unchanged…"


def test_a_large_insertion_does_not_hide_a_later_edit():
    rng = random.Random(4)
    first, second, inserted = (
        " ".join(map(str, rng.choices(range(9999), k=30_000))) for _ in "abc"
    )
    segments = list(word_diff(f"{first} {second} old end", f"{first} {inserted} {second} new end"))
    assert [s.text for s in segments if s.kind == "removed"] == ["old"]
