"""A `langgraph dev` folder that is changing, damaged, half-written, oversized or hostile."""

import os
import pickle
import random
import threading
import tracemalloc

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from inspector.history import list_threads
from inspector.sources import open_database
from inspector.sources.dev.files import JAVASCRIPT_FILES, PYTHON_FILES
from inspector.values.inert_pickle import Unpickled
from tests.support.dev_server import PROJECTS

CHECKPOINTS, WRITES, VALUES, RUNS, STORE = PYTHON_FILES


class Folder:
    """Filled as the server fills it: with the three maps of an InMemorySaver."""

    def __init__(self, path):
        self.path, self.saver = path, InMemorySaver()
        path.mkdir(parents=True)

    def run(self, thread):
        builder = StateGraph(MessagesState).add_node(
            "reply", lambda _: {"messages": [("ai", "안녕")]}
        )
        graph = builder.add_edge(START, "reply").compile(self.saver)
        graph.invoke({"messages": ["hello"]}, {"configurable": {"thread_id": thread}})

    def save(self, *names):
        maps = self.saver.storage, self.saver.writes, self.saver.blobs
        for name, content in zip(PYTHON_FILES, maps, strict=False):
            if name in names or not names:
                self.write(name, pickle.dumps(dict(content), 2))

    def write(self, name, data):
        """As if long ago, so that nobody waits for the rest of it."""
        (self.path / "next").write_bytes(data)
        os.utime(self.path / "next", (1e9, 1e9 + random.random()))
        os.replace(self.path / "next", self.path / name)


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path / ".langgraph_api")
    made.run("first")
    made.save()
    return made


def test_an_open_folder_follows_the_server(folder):
    with open_database(str(folder.path)) as db:
        token = db.change_token()
        folder.save()
        assert db.change_token() == token
        folder.run("second")
        folder.run("first")
        folder.save()
        assert db.change_token() != token
        assert [(t.id, t.checkpoints) for t in list_threads(db)] == [("first", 6), ("second", 3)]


def test_a_folder_with_nothing_saved_says_so(tmp_path, inspector):
    listed = inspector("threads", Folder(tmp_path / ".langgraph_api").path, "--json")
    assert listed.json == []
    assert "has saved no thread" in listed.stderr


def test_a_value_that_is_not_saved_yet_is_unknown_and_not_copied(folder, inspector, tmp_path):
    folder.run("second")
    folder.save(CHECKPOINTS, WRITES)
    shown = inspector("show", folder.path, "second", "--json").json
    assert shown["values"]["messages"] == {"$unknown": "`langgraph dev` has not saved it"}
    assert inspector("threads", folder.path, "--json").json[0]["status"] != "done"
    assert "unknown" in inspector("export", folder.path, "second", tmp_path / "out.db").stderr


def test_a_save_that_is_under_way_is_waited_for(folder, inspector):
    folder.run("second")
    folder.save(CHECKPOINTS, WRITES)
    draft = folder.path / f"{VALUES}.tmp"
    draft.write_bytes(pickle.dumps(dict(folder.saver.blobs), 2))
    threading.Timer(0.2, os.replace, (draft, folder.path / VALUES)).start()
    assert inspector("show", folder.path, "second", "--json").json["problem"] is None


def test_json_that_is_being_rewritten_is_waited_for(tmp_path, inspector):
    whole = (PROJECTS / "javascript/.langgraph_api" / JAVASCRIPT_FILES[0]).read_bytes()
    (file := tmp_path / JAVASCRIPT_FILES[0]).write_bytes(whole[:500])
    threading.Timer(0.2, file.write_bytes, [whole]).start()
    assert len(inspector("threads", file, "--json").json) == 3


@pytest.mark.parametrize("name", [CHECKPOINTS, WRITES, VALUES])
@pytest.mark.parametrize("damage", ["cut", "empty", "text", "another shape"])
def test_a_damaged_file_is_named(name, damage, folder, inspector):
    data = (folder.path / name).read_bytes()
    forms = {"cut": data[:200], "empty": b"", "text": b"version https://git-lfs.github.com/spec/v1"}
    folder.write(name, forms.get(damage, pickle.dumps({"a": {"b": 1}}, 2)))
    refused = inspector("threads", folder.path)
    assert refused.status == 2
    assert f"{name} is damaged or half-written" in refused.stderr


@pytest.mark.parametrize("name", [RUNS, STORE])
def test_damage_beside_the_checkpoints_costs_only_that_file(name, folder, inspector):
    folder.write(name, b"\x80\x02}")
    listed = inspector("threads", folder.path, "--json")
    assert [row["status"] for row in listed.json] == ["done"]
    assert f"{name} is damaged" in listed.stderr


def test_an_oversized_file_is_refused_unread(folder, inspector):
    os.truncate(folder.path / VALUES, 2 << 30)
    os.utime(folder.path / VALUES, (1e9, 1e9))
    assert "too large to read: the limit is 1,024 MB" in inspector("threads", folder.path).stderr


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("name", PYTHON_FILES)
def test_nothing_that_a_pickle_names_is_called(name, folder, inspector, tmp_path):
    folder.write(name, pickle.dumps({("a",): {"b": Trap(tmp_path / "called")}}, 2))
    for words in (["threads", folder.path], ["store", folder.path, "a"]):
        assert inspector(*words).status in (0, 2)
    assert not (tmp_path / "called").exists()


@pytest.mark.parametrize("opcode", [b"r\xff\xff\xff\x0f", b"p268435455\n", b"X\xff\xff\xff\x7f"])
def test_a_wrong_index_or_length_allocates_nothing(opcode):
    tracemalloc.start()
    with pytest.raises(ValueError, match=r"makes no sense|cut short"):
        Unpickled(b"\x80\x02N" + opcode + b".")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5 << 20


@pytest.mark.parametrize("protocol", range(6))
def test_plain_data_is_unpickled_as_python_does_it(protocol):
    texts = ["r" * size for size in (0, 63, 64, 255, 256, 70_000)]
    plain = {
        ("a", 1): [*texts, b"", bytes(range(256)), 1.5, 2**70, None],
        "many": [[] for _ in range(999)],
    }
    assert Unpickled(pickle.dumps(plain, protocol)).root == plain


def test_random_damage_gives_an_answer_or_a_refusal(folder, inspector):
    chance = random.Random(5)
    for _ in range(120):
        name = chance.choice([CHECKPOINTS, WRITES, VALUES])
        whole = (folder.path / name).read_bytes()
        data = bytearray(whole)
        for _ in range(chance.randint(1, 3)):
            data[chance.randrange(len(data))] = chance.randrange(128)
        folder.write(name, data)
        for words in (["threads", folder.path], ["history", folder.path, "first", "--full"]):
            assert inspector(*words).status in (0, 2)
        folder.write(name, whole)
