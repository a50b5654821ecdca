// What only recent releases have: Deep Agents with their DeltaChannels, and streams of events.

import { ChatAnthropic } from "@langchain/anthropic";
import { MessagesAnnotation } from "@langchain/langgraph";
import { createDeepAgent } from "deepagents";
import { lookUp, model } from "./agents.mjs";
import { chain } from "./graphs.mjs";

export const deep = createDeepAgent({
  model,
  subagents: [{ name: "scout", description: "Finds prices.", systemPrompt: "Scout.", tools: [lookUp] }],
});

const claude = new ChatAnthropic({
  model: "claude-sonnet-4-5",
  apiKey: "not-a-real-key",
  anthropicApiUrl: process.env.MODEL_URL,
});

export const events = chain(
  {
    listens: async () => {
      const { text } = await claude.streamEvents("Hello, events.");
      return { messages: [{ role: "assistant", content: text }] };
    },
    asks: async () => ({ messages: [await claude.invoke("Hello, Claude.")] }),
  },
  MessagesAnnotation,
).compile();
