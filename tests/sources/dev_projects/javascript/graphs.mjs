import { AIMessage } from "@langchain/core/messages";
import { Annotation, MessagesAnnotation, START, StateGraph, interrupt } from "@langchain/langgraph";

export const chat = new StateGraph(MessagesAnnotation)
  .addNode("answer", async (_, config) => {
    await config.store.put(["shops", config.context.city], "last", { asked: true });
    return { messages: [new AIMessage(`We have 4 kettles in ${config.context.city}.`)] };
  })
  .addEdge(START, "answer")
  .compile();

const Order = Annotation.Root({ item: Annotation(), verdict: Annotation() });

const review = new StateGraph(Order)
  .addNode("approve", (state) => ({ verdict: interrupt({ approve: state.item }) }))
  .addEdge(START, "approve")
  .compile();

export const order = new StateGraph(Order)
  .addNode("price", (state) => {
    if (state.item === "unicorn") throw new Error("no such item");
    return {};
  })
  .addNode("review", review)
  .addEdge(START, "price")
  .addEdge("price", "review")
  .compile();
