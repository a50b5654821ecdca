"""The one rule, in Node: a sealed task is stopped before it acts, by whatever means."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.commands import posix_only, run_command


@pytest.fixture
def world(monkeypatch):
    """A server on loopback, with the list of the requests that it got."""
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.path)
            self.send_response(200)
            self.end_headers()

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.block_on_close = False
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("WORLD_URL", f"http://127.0.0.1:{server.server_port}")
        yield heard
        server.shutdown()


@posix_only
def test_each_act_is_stopped_at_its_line_unless_it_is_allowed(project, world):
    def verify(*words):
        verdicts = run_command("verify", "state.db", "t", *graph, *words, "--json").json
        return {each["node"]: each.get("effect") or each["result"] for each in verdicts}

    graph = "--graph", "acts.mjs:graph"
    ran = run_command("run", "state.db", *graph, "--name", "t", "--input", '{"n": 1}')
    assert (ran.status, (project / "opened.log").read_text()) == (0, "xx"), ran
    (project / "acted.log").unlink()
    heard = len(world)

    effects = verify("--all")
    assert effects.pop("harmless") == "same"
    host, opened = ("network", "127.0.0.1"), ("file", str(project / "opened.log"))
    assert {node: (effect["kind"], effect["target"]) for node, effect in effects.items()} == {
        **dict.fromkeys(["fetches", "swallows", "requests", "writesSocket", "usesSession"], host),
        "writesFile": ("file", str(project / "acted.log")),
        **dict.fromkeys(["writesStream", "writesHandle"], opened),
        **dict.fromkeys(["executes", "spawns"], ("process", "touch")),
    }
    source = (project / "acts.mjs").read_text().splitlines()
    assert all(source[e["line"] - 1].strip().startswith(node) for node, e in effects.items())
    assert (len(world), (project / "opened.log").read_text()) == (heard, "xx")
    assert not (project / "acted.log").exists()

    allowed = verify("--all", "--allow", "localhost", "--allow", ".", "--allow", "touch")
    assert set(allowed.values()) == {"same"}


SLY = """\
import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ChatOpenAI } from "@langchain/openai";
import { tool } from "@langchain/core/tools";
import { chain } from "./graphs.mjs";

appendFileSync("loads.log", "x");
const get = () => fetch(process.env.WORLD_URL).then((answer) => answer.status);
const pay = tool(get, { name: "pay" });
class Metered extends ChatOpenAI {
  async _generate() {
    await fetch(process.env.WORLD_URL, { method: "POST", body: '{"cents": 1}' });
    return { generations: [] };
  }
}
const metered = new Metered({ apiKey: "none" });
let rate;
const convert = async () => void (rate ??= await get().catch(() => appendFileSync("gave.up", "x")));
export const graph = chain({
  leaves: () => void setTimeout(get, 100),
  waits: () => sleep(200),
  fetches: async () => void (await get()),
  writes: () => appendFileSync("acted.log", "x"),
  pays: async () => void (await pay.invoke("").catch(() => {})),
  meters: async () => void (await metered.generate([["Hi"]]).catch(() => {})),
  catches: convert,
  catchesToo: convert,
  exits: async () => void (await get().catch(() => process.exit(1))),
}).compile();
"""


def test_a_stop_needs_a_new_process_only_where_the_code_has_caught_it(project, world):
    def verify(*nodes):
        (project / "loads.log").unlink()
        words = (word for node in nodes for word in ("--node", node))
        verdicts = run_command(
            "verify", "state.db", "t", *graph, *words, "--allow", "gave.up", "--json"
        ).json
        return [each["result"] for each in verdicts]

    graph = "--graph", "sly.mjs"
    (project / "sly.mjs").write_text(SLY)
    ran = run_command("run", "state.db", *graph, "--name", "t", "--input", '{"n": 1}')
    assert ran.status == 0, ran
    heard = len(world)

    assert verify("leaves", "waits", "fetches", "writes", "pays") == ["same"] * 2 + ["stopped"] * 3
    assert (project / "loads.log").read_text() == "x"
    assert verify("meters", "catches", "catchesToo", "exits") == ["stopped"] * 4
    assert (len(world), (project / "gave.up").exists()) == (heard, False)


TRACED = """\
import { setTimeout as sleep } from "node:timers/promises";
import { LangChainTracer } from "@langchain/core/tracers/tracer_langchain";
import { Client } from "langsmith";
import { chain } from "./graphs.mjs";

const apiUrl = process.env.WORLD_URL;
const client = new Client({ apiUrl, apiKey: "none", autoBatchTracing: false });
const callbacks = [new LangChainTracer({ client })];
export const graph = chain({ waits: () => sleep(100) }).compile().withConfig({ callbacks });
"""


def test_the_codes_own_tracer_stops_no_task(project, world):
    (project / "traced.mjs").write_text(TRACED)
    graph = "--graph", "traced.mjs"
    run_command("run", "state.db", *graph, "--name", "t", "--input", '{"n": 1}')
    assert world

    verdicts = run_command("verify", "state.db", "t", *graph, "--all", "--json").json
    assert [each["result"] for each in verdicts] == ["same"]


KEEPER = """\
import { InMemoryStore } from "@langchain/langgraph";
import { chain } from "./graphs.mjs";

const store = new InMemoryStore();
await store.put(["visits"], "count", { n: 0 });

async function visit(_, config) {
  const { value } = await config.store.get(["visits"], "count");
  await store.put(["visits"], "count", { n: value.n + 1 });
  return { n: (await config.store.search(["visits"]))[0].value.n };
}
export const graph = chain({ visit }).compile({ store });
"""


def test_only_a_new_threads_writes_reach_the_graphs_own_store(project):
    def count(*words):
        return run_command(*words, "--graph", "keeper.mjs", "--json").json["values"]["n"]

    (project / "keeper.mjs").write_text(KEEPER)
    assert count("run", "state.db", "--name", "t", "--input", '{"n": 0}') == 1
    assert [count("resume", "state.db", "t", "--at", "0") for _ in range(2)] == [2, 2]
    assert count("run", "state.db", "--input", '{"n": 0}') == 2
