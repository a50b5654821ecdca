// Carrying an edit of a tool call to its copies: those that its message keeps in the provider's
// form, which are sent back to the model, and the one in the Send that is about to run it.

import { isDeepStrictEqual } from "node:util";
import { notice, unlessRefused } from "./link.mjs";

/** @import { Send } from "./resending.mjs" */
/** @typedef {{ id: string, name: string, args: unknown }} ToolCall */

/**
 * Returns the tool call that a Send is for, if it is for one.
 * @param {Send} send
 * @returns {ToolCall | undefined}
 */
export function callIn({ args }) {
  const held = args?.lg_tool_call ?? args;
  return typeof held?.id === "string" && held.name && held.args ? held : undefined;
}

/**
 * Has the parent bring the copies in the edited messages in line.
 * @param {unknown} before
 * @param {unknown} after The edited channels' values.
 */
export async function alignCopies(before, after) {
  const earlier = messagesIn(before);
  const pairs = messagesIn(after).flatMap((message, index) => {
    const old = earlier.find(({ id }) => id && id === message.id) ?? earlier[index] ?? {};
    return earlier.includes(message) ? [] : [[old, message]];
  });
  // Loading a message drops these too.
  const defined = (/** @type {string} */ _, /** @type {any} */ value) =>
    value?.lc === 2 && value.type === "undefined" ? undefined : value;
  const messages = JSON.parse(JSON.stringify(pairs, defined));
  const aligned = await unlessRefused("Aligning", { messages });
  for (const [index, [, message]] of pairs.entries()) Object.assign(message, aligned[index]);
}

/** What edits have done to the tool calls of the state. */
export class CallEdits {
  /**
   * @param {unknown} before
   * @param {unknown} after The edited channels' values.
   */
  constructor(before, after) {
    this.was = callsOf(messagesIn(before));
    this.now = callsOf(messagesIn(after));
    this.added = [...this.now.values()]
      .filter(({ id }) => !this.was.has(id))
      .map(({ name }) => name);
  }

  /**
   * Returns the Sends with their calls as edited.
   * @param {Send[]} sends
   */
  follow(sends) {
    return sends.flatMap((send) => {
      const copy = callIn(send);
      const [was, now] = [this.was, this.now].map((calls) => copy && calls.get(copy.id));
      if (!was || isDeepStrictEqual([was.name, was.args], [now?.name, now?.args])) return [send];
      notice(`The pending call of ${was.name} ${now ? "gets the edit" : "is dropped"} too.`);
      if (!now) return [];
      const call = { ...copy, name: now.name, args: now.args };
      return [{ ...send, args: copy === send.args ? call : { ...send.args, lg_tool_call: call } }];
    });
  }
}

/**
 * Returns the fields of each stored message.
 * @param {any} value
 * @returns {any[]}
 */
function messagesIn(value) {
  if (value === null || typeof value !== "object") return [];
  return value.lc === 1 && "content" in (value.kwargs ?? {})
    ? [value.kwargs]
    : Object.values(value).flatMap(messagesIn);
}

/**
 * @param {any[]} messages
 * @returns {Map<string, ToolCall>}
 */
function callsOf(messages) {
  const calls = messages.flatMap((message) =>
    Array.isArray(message.tool_calls) ? message.tool_calls : [],
  );
  return new Map(calls.map((call) => [call.id, call]));
}
