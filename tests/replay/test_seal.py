"""Only `resume` and `run` act on the world. Anything else is stopped first, and says where."""

import sys
from pathlib import Path
from textwrap import dedent

import pytest

from inspector import api
from tests.support.commands import run_command, run_process
from tests.support.postgres import run_sql

WORLD = """
import csv, queue, shutil, smtplib, socket, sqlite3, subprocess, tempfile, threading
import httpx, requests

HERE, SHOP = Path({folder!r}), {url!r}
session = requests.Session()
session.get(SHOP)
ledger = open(HERE / "ledger.csv", "a")
rows = csv.writer(ledger)
db = sqlite3.connect(HERE / "shop.db", check_same_thread=False, isolation_level=None)
db.execute("create table if not exists orders (n)")
db.execute("insert into orders select 1 where 0")
journal = os.open(HERE / "journal.txt", os.O_WRONLY | os.O_CREAT)
notes = os.fdopen(os.open(HERE / "notes.txt", os.O_WRONLY | os.O_CREAT), "w")

def side_by_side(**acts):
    # Each act is a node. It is recorded without acting.
    builder = StateGraph(Log)
    for name, act in acts.items():
        def node(state, act=act):
            if flag("armed"):
                act()
        builder.add_node(name, node).add_edge(START, name)
    return builder
"""


@pytest.fixture
def world(make_app, tmp_path, shop):
    def make(source):
        (tmp_path / "old.txt").write_text("kept")
        app = make_app(WORLD.format(folder=str(tmp_path), url=shop.url) + source)
        app.record({})
        app.flag("armed")
        return app

    return make


def files_in(folder):
    return {f.name: f.read_bytes() for f in folder.glob("*.*") if not f.name.startswith("state.db")}


def effects(rows):
    return {row["node"]: (row["effect"]["kind"], row["effect"]["target"]) for row in rows}


ACTS = """
def swallowed():
    try:
        (HERE / "new.txt").write_text("x")
    except BaseException:
        pass

async def post():
    async with httpx.AsyncClient() as client:
        await client.post(SHOP)

checked = sqlite3.connect(HERE / "shop.db", check_same_thread=False, isolation_level=None)
checked.set_authorizer(lambda *_: sqlite3.SQLITE_OK)

from _sqlite3 import Connection as Plain  # As a library has it that was imported before the seal.

class Early(Plain):
    pass

def through(factory):
    return sqlite3.connect(HERE / "shop.db", factory=factory)

builder = side_by_side(
    connects=lambda: httpx.post(SHOP),
    awaits=lambda: asyncio.run(post()),
    kept_alive=lambda: session.post(SHOP),
    mails=lambda: smtplib.SMTP("localhost", int(SHOP.rpartition(":")[2])),
    writes=lambda: open(HERE / "old.txt", "w"),
    appends=lambda: print("paid", file=ledger),
    removes=lambda: os.remove(HERE / "old.txt"),
    renames=lambda: os.rename(tempfile.mkstemp()[1], HERE / "old.txt"),
    copies=lambda: shutil.copy(HERE / "old.txt", HERE / "new.txt"),
    swallows=swallowed,
    inserts=lambda: db.execute("insert into orders select 1 where 0"),
    drops=lambda: db.execute("drop table orders"),
    creates=lambda: db.execute("create table if not exists copy as select 1"),
    backs_up=lambda: db.execute(f"vacuum into '{HERE / 'copy.db'}'"),
    migrates=lambda: db.execute("pragma user_version = 7"),
    switches=lambda: db.execute("PRAGMA main.JOURNAL_MODE = 'WAL'"),
    restores=lambda: sqlite3.connect(":memory:").backup(target=db),
    by_class=lambda: sqlite3.Connection(HERE / "shop.db").execute("drop table orders"),
    authorized=lambda: checked.execute("drop table orders"),
    derived=lambda: through(Early).execute("drop table orders"),
    plain=lambda: through(Plain).execute("drop table orders"),
    streams=lambda: db.blobopen("orders", "n", 1),
    by_descriptor=lambda: os.write(journal, b"paid"),
    in_place=lambda: os.pwrite(journal, b"paid", 0),
    resizes=lambda: os.ftruncate(journal, 9),
    wraps=lambda: print("paid", file=notes, flush=True),
    spools=lambda: tempfile.NamedTemporaryFile(dir=HERE, suffix=".eml", delete=False),
    starts=lambda: subprocess.run([sys.executable, "-c", ""]),
    shells=lambda: os.system("echo hello"),
    chains=lambda: subprocess.run("echo hello; echo again", shell=True),
    names=lambda: print("pid", os.getpid()),
)
"""


def test_each_kind_of_act_is_stopped_and_named_and_costs_no_child(world, shop, tmp_path):
    app = world(ACTS)
    before = files_in(tmp_path)

    outcome = app.command("verify", "--all", "--repeat", "2")

    stopped = [row for row in outcome.json if row["result"] == "stopped"]
    old, new = str(tmp_path / "old.txt"), str(tmp_path / "new.txt")
    database = "database", str(tmp_path / "shop.db")
    journal = "file", str(tmp_path / "journal.txt")
    found = effects(stopped)
    assert found.pop("starts")[1].startswith("python")
    assert found.pop("chains")[0] == "process"
    assert found == {
        **dict.fromkeys(("connects", "awaits", "kept_alive"), ("network", "127.0.0.1")),
        "mails": ("network", "localhost"),
        **dict.fromkeys(("writes", "removes", "renames"), ("file", old)),
        **dict.fromkeys(("copies", "swallows"), ("file", new)),
        "appends": ("file", str(tmp_path / "ledger.csv")),
        **dict.fromkeys(("inserts", "drops", "creates", "migrates", "switches"), database),
        **dict.fromkeys(("restores", "by_class", "authorized", "streams"), database),
        **dict.fromkeys(("derived", "plain"), database),
        **dict.fromkeys(("by_descriptor", "in_place", "resizes"), journal),
        "wraps": ("file", str(tmp_path / "notes.txt")),
        "backs_up": ("database", str(tmp_path / "copy.db")),
        "spools": ("file", str(tmp_path)),
        "shells": ("process", "echo"),
    }
    assert (outcome.status, shop.orders, files_in(tmp_path)) == (1, [], before)
    lines = app.file.read_text().splitlines()
    for row in stopped:
        line = lines[row["effect"]["line"] - 1]
        wanted = {"swallows": "write_text", "awaits": "post"}.get(row["node"], row["node"])
        assert (row["effect"]["file"], wanted in line) == (str(app.file), True), row["node"]
    assert len({line for line in outcome.stderr.splitlines() if "pid" in line}) == 1
    assert "--allow 127.0.0.1" in outcome.stderr


def test_what_is_allowed_goes_through_and_nothing_else(world, shop, tmp_path, monkeypatch):
    app = world(ACTS)
    nodes = ("connects", "kept_alive", "copies", "writes", "shells", "chains", "inserts")

    def passed(*words):
        rows = app.command("verify", *(w for node in nodes for w in ("--node", node)), *words).json
        return {row["node"] for row in rows if row["result"] == "same"}

    assert passed("--allow", "localhost") == {"connects", "kept_alive"}
    assert len(shop.orders) == 2
    monkeypatch.setenv("INSPECTOR_ALLOW", f"echo, {tmp_path / 'new.txt'}")
    assert passed() == {"shells", "copies"}
    monkeypatch.delenv("INSPECTOR_ALLOW")
    assert passed("--allow", tmp_path) == {"copies", "writes", "inserts"}
    assert passed("--allow", "all") == set(nodes)
    assert passed() == set()


def test_an_act_that_no_exception_would_stop_ends_the_child(world, shop, tmp_path):
    app = world("""
jobs = queue.Queue()
threading.Thread(target=lambda: requests.post(jobs.get()), daemon=True).start()

def insists():
    while True:
        try:
            return requests.post(SHOP)
        except:
            time.sleep(0.01)

builder = side_by_side(
    insists=insists,
    queues=lambda: (jobs.put(SHOP), jobs.join()),
    buffers=lambda: (rows.writerow(["paid"]), ledger.flush()),
    rests=lambda: None,
)
""")

    results = {row["node"]: row["result"] for row in app.command("verify", "--all").json}

    assert results == {
        **dict.fromkeys(("insists", "queues", "buffers"), "stopped"),
        "rests": "same",
    }
    assert (shop.orders, (tmp_path / "ledger.csv").read_text()) == ([], "")


def test_what_an_earlier_task_left_running_is_not_blamed_on_the_next(world, shop):
    app = world("""
begun = threading.Event()

def innocent(state):
    begun.set()
    for thread in left:
        thread.join()

def leaves(state):
    if flag("armed"):
        left.append(threading.Thread(target=lambda: (begun.wait(), requests.post(SHOP))))
        begun.clear()
        left[-1].start()

left = []
builder = chain(leaves=leaves, innocent=innocent)
""")

    rows = app.command("verify", "--all").json

    assert ([row["result"] for row in rows], shop.orders) == (["same", "same"], [])


def test_housekeeping_is_no_act(world, tmp_path):
    app = world("""
def scratch():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "inner").mkdir()
        Path(folder, "inner", "note").write_text("x")
        own = sqlite3.connect(Path(folder, "db"))
        own.executescript("create table t (n); insert into t values (1)")
    with tempfile.NamedTemporaryFile("w") as file:
        file.write("x")
        os.remove(shutil.copy(file.name, tempfile.mkdtemp()))
    with tempfile.TemporaryFile() as nameless, os.fdopen(tempfile.mkstemp()[0], "wb") as named:
        for descriptor in (nameless.fileno(), named.fileno(), 2):
            os.write(descriptor, b"x")

def tunes():
    for pragma in ("user_version", "user_version = 0", "journal_mode = delete", "cache_size = 9"):
        db.execute(f"pragma {pragma}").fetchall()

def refuses_itself():
    own = sqlite3.connect(HERE / "shop.db")
    own.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)
    try:
        own.execute("drop table orders")
    except sqlite3.DatabaseError:
        return
    raise AssertionError

builder = side_by_side(
    scratch=scratch,
    tunes=tunes,
    refuses_itself=refuses_itself,
    copies_to_memory=lambda: db.backup(sqlite3.connect(":memory:")),
    logs=lambda: called("logs"),
    reads=lambda: (HERE / "old.txt").read_text(),
    selects=lambda: db.execute("select * from orders, json_each('[1]')").fetchall(),
    in_memory=lambda: sqlite3.connect(":memory:").executescript("create table t (n); drop table t"),
    has_folder=lambda: os.makedirs(HERE, exist_ok=True),
    tidies=lambda: (HERE / "absent").unlink(missing_ok=True),
    discards=lambda: open(os.devnull, "w").close(),
    imports=lambda: __import__("wave"),
    asks_the_system=lambda: __import__("platform").processor(),
    awaits=lambda: asyncio.run(asyncio.to_thread(print)),
)
""")

    outcome = app.command("verify", "--all")

    assert (outcome.status, {row["result"] for row in outcome.json}) == (0, {"same"})


def test_a_statement_to_postgresql_is_stopped(world, postgres_url):
    run_sql(postgres_url, "create table orders (n int)")
    app = world(f"""
import psycopg
URL, ORDER = {postgres_url!r}, "insert into orders values (1)"
kept = psycopg.connect(URL, autocommit=True)
builder = side_by_side(
    kept=lambda: kept.execute(ORDER),
    new=lambda: psycopg.connect(URL, autocommit=True).execute(ORDER),
)
""")

    stopped = effects(app.command("verify", "--all").json)

    assert stopped == dict.fromkeys(("kept", "new"), ("database", "127.0.0.1"))
    assert run_sql(postgres_url, "select * from orders") == []
    assert app.command("verify", "--all", "--allow", "127.0.0.1").status == 0
    assert len(run_sql(postgres_url, "select * from orders")) == 2


def test_a_real_run_acts_and_an_edit_and_a_run_on_recorded_replies_do_not(world, shop, warm):
    app = world("""
def route(state):
    if flag("armed"):
        requests.post(SHOP + "/route")
    return END

builder = side_by_side(pays=lambda: requests.post(SHOP + "/pay"))
builder.add_conditional_edges("pays", route)
""")

    app.resume("--async", "--at", "0")  # An edit may then meet the threads that a real run left.
    shop.orders.clear()
    refusal = app.refusal("fork", "--as-node", "pays", "--set", "n=1")
    sealed = app.command("resume", "--at", "0", "--recorded-replies")

    assert "connects to 127.0.0.1" in refusal
    assert (sealed.status, sealed.json["status"], sealed.json["next"]) == (1, "stopped", ["pays"])
    assert (sealed.json["effect"]["kind"], shop.orders) == ("network", [])
    assert app.resume(thread=sealed.json["thread"])["status"] == "done"
    assert shop.orders == ["/pay", "/route"]

    thread = api.Database(str(app.db), warm).thread("t")
    with pytest.raises(api.NodeFailed, match=r"connects to 127\.0\.0\.1"):
        thread.replay("pays")
    assert thread.replay("pays", allow=["127.0.0.1"]).changes == []


def test_a_recorded_script_is_loaded_sealed_and_only_if_it_is_that_file(tmp_path, monkeypatch):
    script = dedent("""
        from langgraph.graph import StateGraph
        def main():
            open("results.txt", "a").write("ran ")
            graph = StateGraph(int).add_node("a", lambda n: n + 1).set_entry_point("a")
            graph.compile().invoke(1)
        main()
    """)
    for folder in ("theirs", "mine"):
        (tmp_path / folder).mkdir()
    (tmp_path / "theirs/main.py").write_text(script)
    (tmp_path / "mine/main.py").write_text("open('deployed.txt', 'w')")
    run_process("record", "--", sys.executable, "main.py", cwd=tmp_path / "theirs")
    monkeypatch.chdir(tmp_path / "theirs")
    run_command("export", "inspector-runs.db", "latest", "../mine/bug.db")
    Path("main.py").write_text(f"{script}# mended\n")

    def verify(db, *words):
        return run_command("verify", db, "latest", "--all", *words)

    assert "recorded script changes results.txt, at main.py:4" in verify("inspector-runs.db").stderr
    assert Path("results.txt").read_text() == "ran "
    assert verify("inspector-runs.db", "--allow", "results.txt").status == 0
    monkeypatch.chdir(tmp_path / "mine")
    assert "--graph script:main.py:__main__" in verify("bug.db", "--allow", "all").stderr
    assert not Path("deployed.txt").exists()
    Path("main.py").write_text(script)
    assert verify("bug.db", "--allow", "all").status == 0
