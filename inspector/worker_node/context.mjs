// What the code that is running now belongs to. It follows promises, timers and callbacks.

import { AsyncLocalStorage } from "node:async_hooks";

/**
 * @typedef {object} Context
 * @property {import("./supervisor.mjs").Supervisor} [run]
 * @property {import("./langgraph.js").Loop} [loop] The innermost graph that is running.
 * @property {import("./internals.mjs").Task} [task]
 * @property {import("./models.mjs").ChatCall} [call]
 * @property {{ metadata: any, reports: (() => Promise<void>)[] }} [generating] Around a call.
 * @property {{ open: boolean }} [pass] Lets acts through the seal for as long as it is open.
 * @property {boolean} [fetching] Whether it is inside a `fetch`, which has been judged.
 * @property {(request: import("./protocol.js").HttpRequest | null) => void} [unsent] Where set,
 *   nothing may leave, and this is given the request that would have.
 */

/** @type {AsyncLocalStorage<Context>} */
const storage = new AsyncLocalStorage();

/** @returns {Context} */
export function here() {
  return storage.getStore() ?? {};
}

/**
 * @template T
 * @param {Context} more
 * @param {() => T} work
 */
export function within(more, work) {
  return storage.run({ ...here(), ...more }, work);
}

/**
 * Returns a promise that never settles. Code is stopped by making it wait for one, since no
 * `catch`, retry or fallback gets round that, and LangGraph.js would store an exception as the
 * task's error.
 * @returns {Promise<never>}
 */
export function never() {
  return new Promise(() => {});
}
