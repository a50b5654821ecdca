// Graphs of every shape, in what LangGraph.js 1.0.0 already had.

import {
  Annotation,
  Command,
  END,
  entrypoint,
  interrupt,
  START,
  Send,
  StateGraph,
  task,
} from "@langchain/langgraph";
import { z } from "zod";

const list = () => Annotation({ reducer: (old, more) => old.concat(more), default: () => [] });
const State = Annotation.Root({ n: Annotation(), words: Annotation(), log: list() });
const logs = (name) => () => ({ log: [name] });

export function chain(nodes, state = State) {
  const builder = new StateGraph(state);
  let last = START;
  for (const [name, node] of Object.entries(nodes)) {
    builder.addNode(name, node).addEdge(last, name);
    last = name;
  }
  return builder;
}

export const cycle = new StateGraph(State)
  .addNode("count", ({ n }) => ({ n: n + 1, words: new Set([`w${n}`]) }))
  .addEdge(START, "count")
  .addConditionalEdges("count", ({ n }) => (n < 3 ? "count" : END))
  .compile();

export const fan = new StateGraph(State)
  .addNode("split", logs("split"))
  .addNode("shout", ({ word }) => ({ log: [word.toUpperCase()] }))
  .addNode("gather", ({ log }) => ({ n: log.length }))
  .addEdge(START, "split")
  .addConditionalEdges("split", ({ words }) => words.map((word) => new Send("shout", { word })))
  .addEdge("shout", "gather")
  .compile();

export const join = new StateGraph(State)
  .addNode("a", logs("a"))
  .addNode("b1", logs("b1"))
  .addNode("b2", logs("b2"))
  .addNode("both", logs("both"))
  .addNode("last", logs("last"), { defer: true })
  .addEdge(START, "a")
  .addEdge(START, "b1")
  .addEdge("b1", "b2")
  .addEdge(["a", "b2"], "both")
  .addEdge("a", "last")
  .compile();

const Inner = Annotation.Root({ n: Annotation(), words: Annotation() });

const asking = chain(
  {
    double: ({ n }) => ({ n: n * 2 }),
    ask: ({ n }) => ({ words: [interrupt({ question: "Go on?", n })] }),
    add: ({ n, words }) => ({ n: words[0] === "yes" ? n + 1 : -1 }),
  },
  Inner,
).compile();

export const nested = chain({ before: logs("before"), inner: asking, after: logs("after") }).compile();

export const twice = chain({
  form: () => ({ words: [interrupt("Name?"), interrupt("Town?")] }),
  sign: logs("sign"),
}).compile();

const remembering = chain({ more: ({ n }) => ({ n: n + 10 }) }, Inner).compile({ checkpointer: true });

export const visits = new StateGraph(State)
  .addNode("visit", remembering)
  .addNode("check", logs("check"))
  .addEdge(START, "visit")
  .addEdge("visit", "check")
  .addConditionalEdges("check", ({ n }) => (n < 20 ? "visit" : END))
  .compile();

const handingOff = chain(
  { decide: ({ n }) => new Command({ graph: Command.PARENT, goto: "taken", update: { n: n + 5 } }) },
  Inner,
).compile();

export const handoff = new StateGraph(State)
  .addNode("first", handingOff, { ends: ["taken"] })
  .addNode("taken", logs("taken"))
  .addEdge(START, "first")
  .compile();

const square = task("square", async (n) => n * n);

export const functional = entrypoint("squares", async ({ n }) => {
  const squared = await square(n);
  return { n: squared, words: [interrupt("Keep it?")] };
});

export const failing = new StateGraph(State)
  .addNode("slow", async () => {
    await new Promise((done) => setTimeout(done, 50));
    return { log: ["slow"] };
  })
  .addNode("price", ({ n }) => {
    if (n < 0) throw new RangeError(`No price for ${n}`);
    return { log: ["price"] };
  })
  .addEdge(START, "slow")
  .addEdge(START, "price")
  .compile();

const Typed = z.object({ team: z.enum(["billing", "repairs"]), said: z.string().optional() });

export async function makeGraph() {
  const greet = ({ team }, { context }) => ({ said: `${context.greeting}, ${team}` });
  return new StateGraph(Typed, z.object({ greeting: z.string() }))
    .addNode("greet", greet)
    .addEdge(START, "greet")
    .compile();
}

export const remembers = chain({
  note: async ({ n }, { store }) => {
    const earlier = await store.get(["notes"], "n");
    await store.put(["notes"], "n", { n });
    console.log("noted", n);
    return { words: [earlier?.value.n ?? null, (await store.search(["notes"])).length] };
  },
}).compile();
