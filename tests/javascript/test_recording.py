"""`inspector record -- node`: the program behaves as it does bare, and can be run again."""

import os
import subprocess
from pathlib import Path

from tests.support.commands import run_command, run_process

WITHOUT_A_SAVER = """\
import { appendFileSync } from "node:fs";
import { chain } from "./graphs.mjs";

class Account {
  id = 7n;
  get balance() { throw new Error("A getter ran."); }
  toJSON() { throw new Error("toJSON ran."); }
}

async function main() {
  const graph = chain({
    count: ({ n }, { configurable }) => ({ n: n + configurable.step }),
    open: () => ({ words: new Account() }),
  }).compile();
  const configurable = { step: 2, api_key: "sk-0123456789abcdefghij", client: new Account() };
  console.log((await graph.invoke({ n: 1 }, { configurable })).n);
  appendFileSync("ended.log", "x");
}
main();
"""


def test_the_program_prints_and_ends_as_it_does_bare(app):
    bare = subprocess.run(
        ["node", "record.mjs", app.release],
        env=os.environ | {"MODEL_URL": app.server.url},
        capture_output=True,
        text=True,
    )
    assert (app.recorded.status, app.recorded.stdout) == (3, bare.stdout), app.recorded.stderr
    assert app.recorded.stderr.removeprefix(bare.stderr).startswith("Recorded 1")


def test_calls_are_kept_as_they_left_and_a_failure_with_its_line(app):
    calls = app.json("calls", "ways")
    assert [(call["source"], call["reply"]["content"]) for call in calls] == [
        ("captured", f"Heard: Hello, {way}.") for way in ("stream", "fetch", "require")
    ]
    assert app.json("calls", "price")[0]["messages"][0]["content"] == "You work in a shop."
    assert "graphs.mjs" in app.command("show", "failing").stdout
    assert b"not-a-real-key" not in b"".join(f.read_bytes() for f in app.folder.glob("*runs*"))


def test_a_script_without_a_saver_is_recorded_inertly_and_loaded_up_to_its_graph(project):
    Path("main.mjs").write_text(WITHOUT_A_SAVER)
    recorded = run_process("record", "--into", "runs.db", "--", "node", "main.mjs")
    assert (recorded.status, recorded.stdout) == (0, "3\n"), recorded.stderr
    assert b"sk-0123456789" not in Path("runs.db").read_bytes()
    assert "a bigint, which could not be recorded" in run_command("show", "runs.db", "run-1").stdout

    words = "resume", "runs.db", "run-1", "--config", "api_key=none", "--config", "client=none"
    again = run_command(*words, "--at", "0", "--set", "n=5", "--json")
    assert (again.json["status"], again.json["values"]["n"]) == ("error", 7)
    assert "LangGraph.js cannot store this state" in again.stderr
    assert "could not be recorded" in run_command(*words, "--at", "2").stderr
    assert Path("ended.log").read_text() == "x"
