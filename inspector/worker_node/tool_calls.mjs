// Carrying an edit of a tool call to its copies: those that its message keeps in the provider's
// form, which are sent back to the model, and the one in the Send that is about to run it.

import { isDeepStrictEqual } from "node:util";
import { notice } from "./link.mjs";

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

/** What edits have done to the tool calls of the state. */
export class CallEdits {
  /**
   * Brings the copies in the edited messages in line.
   * @param {unknown} before
   * @param {unknown} after The edited channels' values.
   */
  constructor(before, after) {
    const earlier = new Set(messagesIn(before));
    this.was = callsOf([...earlier]);
    this.now = callsOf(messagesIn(after));
    this.added = [...this.now.values()]
      .filter(({ id }) => !this.was.has(id))
      .map(({ name }) => name);
    for (const message of messagesIn(after).filter((each) => !earlier.has(each))) {
      const extras = { ...message.additional_kwargs };
      for (const [owner, key] of [
        [message, "content"],
        [message, "tool_call_chunks"],
        [extras, "tool_calls"],
      ]) {
        if (Array.isArray(owner[key]))
          owner[key] = owner[key].flatMap((copy) => this.#aligned(copy));
      }
      if (extras.tool_calls?.length === 0) delete extras.tool_calls;
      if (message.additional_kwargs) message.additional_kwargs = extras;
    }
  }

  /**
   * Returns the Sends with their calls as edited.
   * @param {Send[]} sends
   */
  follow(sends) {
    return sends.flatMap((send) => {
      const copy = callIn(send);
      const [call] = copy ? this.#aligned(copy) : [];
      if (call === copy) return [send];
      notice(`The pending call of ${copy?.name} ${call ? "gets the edit" : "is dropped"} too.`);
      return call
        ? [{ ...send, args: copy === send.args ? call : { ...send.args, lg_tool_call: call } }]
        : [];
    });
  }

  /**
   * Returns a copy as it is now to be, in a list that is empty if its call was removed.
   * @param {any} copy
   */
  #aligned(copy) {
    const id = copy?.call_id ?? copy?.id;
    const [was, now] = [this.was.get(id), this.now.get(id)];
    if (!was || isDeepStrictEqual([was.name, was.args], [now?.name, now?.args])) return [copy];
    return now ? [rewritten(copy, now)] : [];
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

/**
 * @param {any} copy
 * @param {ToolCall} call
 * @returns {object}
 */
function rewritten(copy, call) {
  if (copy.function) return { ...copy, function: rewritten(copy.function, call) };
  const changed = { ...copy, name: call.name };
  for (const key of ["args", "arguments", "input"].filter((each) => each in copy)) {
    changed[key] = typeof copy[key] === "string" ? JSON.stringify(call.args) : call.args;
  }
  return changed;
}
