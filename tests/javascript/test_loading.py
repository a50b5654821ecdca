"""Loading a project as its author wrote it, and saying what is missing."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inspector.cancel import Cancel
from inspector.protocol.code import Setup
from inspector.protocol.requests import Describe
from inspector.replay import Job, LocalRunner
from inspector.replay.process.child import Child
from inspector.replay.process.graphs import EventRelay
from inspector.replay.process.project import Launch
from inspector.storage import SqliteAddress
from tests.support.commands import run_command

TYPESCRIPT = """\
import { Annotation, START, StateGraph } from "@langchain/langgraph";
import { Item } from "@shop/items.js";

const State = Annotation.Root({ item: Annotation<string> });

function pick(state: typeof State.State): { item: string } {
  if (state.item === "spoon") throw new Error("No spoons");
  return { item: Item.Tea };
}

export default new StateGraph(State).addNode("pick", pick).addEdge(START, "pick");
"""
COMMON_JS = """\
const { Annotation, START, StateGraph } = require("@langchain/langgraph");
const builder = new StateGraph(Annotation.Root({ item: Annotation() }));
builder.addNode("pick", () => ({ item: "mug" })).addEdge(START, "pick");
module.exports = { shop: builder.compile() };
"""


def run(graph, item="kettle", *more):
    given = json.dumps({"item": item})
    return run_command("run", "state.db", "--graph", graph, "--input", given, "--json", *more)


def test_typescript_is_loaded_with_its_enums_paths_and_lines_and_loaded_anew(project):
    Path("src").mkdir()
    Path("src/items.ts").write_text('export enum Item { Tea = "tea" }')
    Path("graph.ts").write_text(TYPESCRIPT)
    Path("tsconfig.json").write_text('{"compilerOptions": {"paths": {"@shop/*": ["./src/*"]}}}')
    assert run("graph.ts").json["values"] == {"item": "tea"}
    assert 'graph.ts", line 7' in run("graph.ts", "spoon").stderr

    Path("src/items.ts").write_text('export enum Item { Tea = "green tea" }')
    with LocalRunner("graph.ts") as runner:
        described = runner.describe(SqliteAddress(project / "state.db"), Job(), fresh=True)
    assert described.shape.nodes["pick"][1:3] == (str(project / "graph.ts"), 6)
    assert project / "src" / "items.ts" in described.files
    assert run("graph.ts").json["values"] == {"item": "green tea"}


def test_commonjs_is_loaded_and_a_wrong_name_is_refused(project):
    Path("graph.cjs").write_text(COMMON_JS)
    assert run("graph.cjs").json["values"] == {"item": "mug"}
    assert "Did you mean 'shop'?" in run("graph.cjs:shops").stderr
    Path("broken.mjs").write_text("\nexport const graph = (;")
    assert "broken.mjs:2: SyntaxError" in run("broken.mjs").stderr


def test_a_missing_tsx_is_named_with_its_command(project):
    Path("node_modules").unlink()
    Path("graph.ts").write_text(TYPESCRIPT)
    assert "npm install --save-dev tsx" in run("graph.ts").stderr


def test_a_missing_node_is_named_with_its_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    Path("graph.cjs").write_text(COMMON_JS)
    refused = run("graph.cjs")
    assert (refused.status, "nvm install" in refused.stderr) == (2, True)


def test_a_graph_in_the_other_language_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parents[1] / "corpus" / "js-1.7.5" / "state.db", ".")
    Path("app.py").touch()
    thread = run_command("threads", "state.db", "--json").json[0]["thread"]
    words = "resume", "state.db", thread, "--graph", "app.py:graph", "--python", sys.executable
    assert "recorded by LangGraph.js, and app.py:graph is" in run_command(*words).stderr


def test_a_bundle_is_refused_by_the_worker_and_explained_by_the_recorder(
    project, inspector_process
):
    Path("app.cjs").write_text(COMMON_JS + "module.exports.shop.invoke({ item: 'a' });")
    bundle = "const b = require('esbuild'); b.buildSync(JSON.parse(process.argv[1]))"
    options = {"entryPoints": ["app.cjs"], "bundle": True, "platform": "node", "outfile": "out.cjs"}
    subprocess.run(["node", "-e", bundle, json.dumps(options)], check=True, env=os.environ)
    assert "a bundler has put" in inspector_process("record", "--", "node", "out.cjs").stderr
    Path("app.cjs").write_text(COMMON_JS)
    subprocess.run(["node", "-e", bundle, json.dumps(options)], check=True, env=os.environ)
    assert "is bundled into another file" in run("out.cjs:shop").stderr


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_the_wire_can_be_spoken_from_its_description_alone(tmp_path):
    worker = Path(__file__).with_name("smallest_worker.mjs")
    child = Child(Launch(shutil.which("node"), str(tmp_path), worker=worker))
    try:
        setup = Setup(None, "안녕", {}, {}, None, None, False)
        described = child.call(Describe(setup), EventRelay(print), Cancel())
        assert (child.hello(Cancel()).language, described.files) == ("Tiny", ["안녕"])
        assert described.shape.nodes["only"].subagents == {}
    finally:
        child.close()


CHAT = """\
import { writeFileSync } from "node:fs";
import { createInterface } from "node:readline/promises";
import { chain } from "./graphs.mjs";

const graph = chain({ count: ({ n }) => ({ n: n + 1 }) }).compile();
const lines = createInterface(process.stdin).on("close", () => process.exit(0));
"""


def test_a_program_is_loaded_though_it_waits_for_input_and_is_stopped_before_it_acts(project):
    def start(name, ending):
        Path(name).write_text(CHAT + ending)
        words = "--graph", f"script:{name}:graph", "--input", '{"n": 1}', "--json"
        return run_command("run", "state.db", *words)

    waiting = start("chat.mjs", 'await graph.invoke({ n: await lines.question("") });')
    assert waiting.json["values"]["n"] == 2
    acting = start("late.mjs", 'setTimeout(() => writeFileSync("acted.log", ""), 200);')
    assert (acting.status, "changes acted.log" in acting.stderr) == (2, True), acting
    assert not Path("acted.log").exists()
