"""What a live step of a JavaScript graph costs, beside a step of LangGraph.js itself.

Run from the project's root: python -m benchmarks.javascript NODE_MODULES
That folder must hold @langchain/langgraph and @langchain/langgraph-checkpoint-sqlite.
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.live import CONVERSATIONS, STEPS, live_steps
from benchmarks.timing import print_table
from inspector.history import History
from inspector.replay import LocalRunner
from inspector.sources import open_database

GRAPH = """\
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";

export const builder = new StateGraph(MessagesAnnotation)
  .addNode("reply", () => ({ messages: [{ role: "assistant", content: "version 0" }] }))
  .addEdge(START, "reply")
  .addEdge("reply", "reply");
"""
STEPPER = """\
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { builder } from "./talk.mjs";

const [messages, steps] = process.argv.slice(2).map(Number);
const graph = builder.compile({ checkpointer: SqliteSaver.fromConnString("state.db") });
const config = { configurable: { thread_id: String(messages) }, interruptAfter: "*" };
await graph.invoke({ messages: Array(messages).fill("x".repeat(500)) }, config);
const seconds = [];
while (seconds.length < steps) {
  const began = performance.now();
  await graph.invoke(null, config);
  seconds.push((performance.now() - began) / 1000);
}
console.log(JSON.stringify(seconds));
"""


def step_rows(folder: Path, runner: LocalRunner) -> Iterator[list[str]]:
    for messages in CONVERSATIONS:
        words = ["node", "stepper.mjs", str(messages), str(STEPS)]
        native = statistics.median(json.loads(subprocess.check_output(words, cwd=folder)))
        with open_database(str(folder / "state.db")) as opened:
            ours, first = live_steps(runner, History(opened, str(messages)))
        cells = [f"{each * 1000:.1f} ms" for each in (native, ours, first)]
        yield [f"{messages:,}", *cells[:2], f"{ours / native:.2f}", cells[2]]


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "node_modules").symlink_to(Path(sys.argv[1]).absolute(), target_is_directory=True)
        (folder / "talk.mjs").write_text(GRAPH)
        (folder / "stepper.mjs").write_text(STEPPER)
        with LocalRunner("talk.mjs:builder", folder=folder) as runner:
            print_table(
                ["messages", "LangGraph.js's step", "live step", "ratio", "fork and first step"],
                step_rows(folder, runner),
            )


if __name__ == "__main__":
    main()
