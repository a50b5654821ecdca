"""No pickle crashes or stalls the reader. The hostile ones are read in a child that has caps."""

import collections
import datetime as dt
import json
import pickle
import pickletools
import random
import subprocess
import sys
import uuid
from pathlib import PurePosixPath

import pytest

from inspector.values import to_json
from inspector.values.decode import decode
from inspector.values.pickle_machine import load

MEMORY_CAP, SECONDS_CAP = 1 << 30, 60
SEEDS = [
    {"text": "Zoë\n", "n": [0, -1, 300, 70_000, 1 << 70, 1.5, True, None], (1, "a"): (1, 2, 3, 4)},
    dt.datetime(2025, 1, 2, tzinfo=dt.UTC),
    collections.defaultdict(dict, {("t", ""): ("msgpack", b"\x81\xff"), "empty": b""}),
    collections.deque([{1}, frozenset("a"), uuid.UUID(int=1), bytearray(b"ab")]),
    [collections.Counter("ab"), collections.OrderedDict(a=PurePosixPath("a/b"))],
]


def text(size):
    return b"X" + size.to_bytes(4, "little") + b"a" * size


def hostile():
    """Yield each pickle that was built to harm, after what its refusal says."""
    key, expands = "a key in it", "expands far beyond"
    yield key, b"})" + b"\x85" * 1_000_000 + b"Ns."
    yield key, b"})" + b"2\x86" * 200 + b"Ns."
    yield expands, b"\x8f()" + b"2\x86" * 200 + b"\x90."
    yield expands, b"](" + text(200_000) + b"2" * 200_000 + b"e."
    yield (
        expands,
        b"c_codecs\nencode\nq\0" + text(200_000) + b"Vlatin1\n\x86q\1" + b"h\0h\1R" * 50_000,
    )
    yield expands, b"ca\nb\n)R(" + b"N" * 50_000 + b"tq\0R" + b"h\0R" * 50_000 + b"."
    yield expands, b"}\x8b\0\0\3\0" + b"\1" * 0x30000 + b"q\0Ns" + b"h\0Ns" * 50_000 + b"."
    alike = (b"\x8a\x0a" + (n * ((1 << 61) - 1)).to_bytes(10, "little") for n in range(50_000))
    yield expands, b"}(" + b"N".join(alike) + b"Nu."
    each_holds_all = [[] for _ in range(40)]
    for one in each_holds_all:
        one += each_holds_all
    yield expands, pickle.dumps(each_holds_all)
    yield expands, b"ca\nb\n)R}" * 60 + b"V'\"\\u005c\n" + b"Nsb" * 60 + b"."
    yield "levels deep", b")" + b"\x85" * 1_000_000 + b"."
    yield "cut short", b"\x8e" + (1 << 50).to_bytes(8, "little")


def mutated(chance):
    data = bytearray(pickle.dumps(chance.choice(SEEDS), chance.randrange(6)))
    opcodes = [opcode.code.encode("latin-1") for opcode in pickletools.opcodes]
    for _ in range(chance.randrange(1, 4)):
        at = chance.randrange(len(data) + 1)
        stretch = data[at : at + chance.randrange(8)]
        new = [chance.randbytes(1), b"".join(chance.choices(opcodes, k=2)), stretch, b""]
        times = chance.choice([1] * 30 + [2, 50, 2000])
        data[at : at + chance.randrange(2)] = chance.choice(new) * times
    return bytes(data)


def read_under_caps():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS_CAP, SECONDS_CAP))
    for number, (expected, data) in enumerate(hostile()):
        said = json.dumps(to_json(decode("pickle", data)))
        assert expected in said, (number, said[:200])
    chance = random.Random(19)
    results = (to_json(decode("pickle", mutated(chance))) for _ in range(10_000))
    print(sum("$unreadable" not in json.dumps(each, allow_nan=False) for each in results))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these caps")
def test_hostile_and_fuzzed_pickles_are_read_or_refused_within_caps():
    script = f"from {__name__} import read_under_caps; read_under_caps()"
    path = {"PYTHONPATH": ":".join(sys.path)}

    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=path)

    assert (done.returncode, done.stderr) == (0, "")
    assert int(done.stdout) > 500  # So the mutations reach past the first opcodes.


def plain(chance, depth=0):
    leaves = [None, False, chance.randrange(-9, 1 << chance.randrange(80)), 0.5, "é\n\\", b"\xff"]
    if depth > 3 or chance.random() < 0.3:
        return chance.choice(leaves)
    items = [plain(chance, depth + 1) for _ in range(chance.randrange(6))]
    keys = [(leaf, 1) if chance.random() < 0.3 else leaf for leaf in leaves]
    return chance.choice([items * 2, tuple(items), dict(zip(keys, items, strict=False))])


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_reads_as_python_reads_it(protocol):
    chance = random.Random(protocol)
    for value in (plain(chance) for _ in range(100)):
        assert repr(load(pickle.dumps(value, protocol))) == repr(value)
