// Agents on the real OpenAI client, which calls a scripted server on loopback.

import { appendFileSync } from "node:fs";
import { MessagesAnnotation } from "@langchain/langgraph";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, humanInTheLoopMiddleware, tool } from "langchain";
import { z } from "zod";
import { chain } from "./graphs.mjs";

const configuration = { baseURL: process.env.MODEL_URL };
export const model = new ChatOpenAI({
  model: "gpt-4.1",
  apiKey: "not-a-real-key",
  maxRetries: 0,
  configuration,
});

export const lookUp = tool(({ item }) => `${item.length} dollars`, {
  name: "look_up",
  description: "The price of an item.",
  schema: z.object({ item: z.string() }),
});

const refund = tool(
  ({ item }) => {
    appendFileSync("refunds.log", `${item}\n`);
    return `refunded ${item}`;
  },
  { name: "refund", description: "Pay an item back.", schema: z.object({ item: z.string() }) },
);

export const agent = createAgent({
  model,
  systemPrompt: "You work in a shop.",
  tools: [lookUp, refund],
  middleware: [humanInTheLoopMiddleware({ interruptOn: { refund: true } })],
});

export const ways = chain(
  {
    streams: async () => {
      let text = "";
      for await (const chunk of await model.stream("Hello, stream.")) text += chunk.text;
      return { messages: [{ role: "assistant", content: text }] };
    },
    fetches: async () => {
      const messages = [{ role: "user", content: "Hello, fetch." }];
      const body = JSON.stringify({ model: "gpt-4.1", messages });
      const answer = await fetch(`${process.env.MODEL_URL}/chat/completions`, { method: "POST", body });
      const { content } = (await answer.json()).choices[0].message;
      return { messages: [{ role: "assistant", content }] };
    },
    // The other build of the same packages, whose classes are not the same.
    requires: async () => {
      const { createRequire } = await import("node:module");
      const { ChatOpenAI } = createRequire(import.meta.url)("@langchain/openai");
      const other = new ChatOpenAI({ model: "gpt-4.1", apiKey: "none", configuration });
      return { messages: [{ role: "assistant", content: (await other.invoke("Hello, require.")).text }] };
    },
  },
  MessagesAnnotation,
).compile();
