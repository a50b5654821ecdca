"""Forks in a database of LangGraph.js's PostgresSaver, which plain LangGraph.js then reads."""

import json
import subprocess
from pathlib import Path

from tests.support.commands import run_command

APP = """\
import { Command } from "@langchain/langgraph";
import { PostgresSaver } from "@langchain/langgraph-checkpoint-postgres";
import { nested } from "./graphs.mjs";

const [url, thread_id, resume] = process.argv.slice(2);
nested.checkpointer = PostgresSaver.fromConnString(url);
await nested.checkpointer.setup();
const input = resume ? new Command({ resume }) : { n: 2 };
console.log(JSON.stringify(await nested.invoke(input, { configurable: { thread_id } })));
await nested.checkpointer.end();
"""


def test_the_app_goes_on_from_a_fork_that_was_edited_and_run(project, postgres_url):
    def app(*words):
        return json.loads(subprocess.check_output(["node", "app.mjs", postgres_url, *words]))

    Path("app.mjs").write_text(APP)
    app("t")
    words = "--graph", "graphs.mjs:nested", "--write", "--at", "0", "--set", "n=10", "--json"
    fork = run_command("resume", postgres_url, "t", *words).json
    assert fork["status"] == "interrupted"
    assert app(fork["thread"], "yes") == {"n": 21, "words": ["yes"], "log": ["before", "after"]}
    assert app("t", "yes")["n"] == 5
