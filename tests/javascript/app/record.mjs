// Runs each graph to its end on a thread of its own name, and prints how that ended.

import { Command, InMemoryStore, MemorySaver } from "@langchain/langgraph";
import { agent, ways } from "./agents.mjs";
import * as graphs from "./graphs.mjs";

const says = (content) => ({ messages: [{ role: "user", content }] });
const approval = { decisions: [{ type: "approve" }] };
const threads = {
  cycle: [graphs.cycle, { n: 0 }],
  fan: [graphs.fan, { words: ["tea", "mug"] }],
  join: [graphs.join, { n: 0 }],
  nested: [graphs.nested, { n: 2 }],
  twice: [graphs.twice, { n: 0 }],
  visits: [graphs.visits, { n: 0 }],
  handoff: [graphs.handoff, { n: 1 }],
  functional: [graphs.functional, { n: 3 }],
  failing: [graphs.failing, { n: -1 }],
  typed: [await graphs.makeGraph(), { team: "repairs" }],
  remembers: [graphs.remembers, { n: 7 }],
  price: [agent.graph, says("Price kettle")],
  refund: [agent.graph, says("Refund mug")],
  ways: [ways, says("Go.")],
};
if (process.argv[2] === "newest") {
  const { deep, events } = await import("./newest.mjs");
  Object.assign(threads, { deep: [deep.graph, says("Delegate teapot")], events: [events, says("Go.")] });
}

const checkpointer = new MemorySaver();
for (const [thread_id, [graph, input]] of Object.entries(threads)) {
  graph.checkpointer = checkpointer;
  const context = thread_id === "typed" ? { greeting: "Hello" } : undefined;
  const config = { configurable: { thread_id }, context, store: new InMemoryStore(), durability: "sync" };
  try {
    let result = await graph.invoke(input, config);
    while (result.__interrupt__) {
      const resume = thread_id === "refund" ? approval : "yes";
      result = await graph.invoke(new Command({ resume }), config);
    }
    console.log(thread_id, result.messages?.at(-1).text ?? JSON.stringify(result));
  } catch (error) {
    console.log(thread_id, String(error));
  }
}
process.exit(3);
