// Giving a task whose tool calls the seal stopped the result that the recording has for them.

import { SENDS } from "./internals.mjs";
import { ask } from "./link.mjs";

/** @import { AskedCall, Effect, RecordedWrites } from "./protocol.js" */
/** @import { Task } from "./internals.mjs" */
/** @import { Scene } from "./scene.mjs" */

/**
 * Returns the recorded result of a task's tool calls, if there is one, and marks the task so.
 * @param {Task} task
 */
export async function recordedResult(task) {
  const calls = openCalls(task.raw.input);
  const result =
    calls.length && (await ask("RecordedResult", { path: task.path, calls, whole_task: true }));
  if (!result) return undefined;
  // Without ids, which some clients make anew in each run.
  task.replayable = JSON.stringify(calls.map(({ name, args }) => [name, args]));
  return { calls, result };
}

/**
 * Returns the writes of that result, for a task that was stopped here or in an earlier process.
 * @param {Scene} scene
 * @param {Task} task
 * @param {{ calls: AskedCall[], result: RecordedWrites }} recorded
 * @param {Effect} effect
 */
export async function answerFromRecording(scene, task, { calls, result }, effect) {
  await ask("Answered", { node: task.path.join("/"), calls, effect });
  return loadedWrites(scene, result);
}

/**
 * Returns the tool calls in a task's input that have no result yet.
 * @param {any} input
 * @returns {AskedCall[]}
 */
export function openCalls(input) {
  const isCall = (/** @type {any} */ item) =>
    typeof item?.id === "string" && item.name && item.args;
  const asked = (/** @type {any} */ { id, name, args }) => ({
    id,
    name,
    args: JSON.stringify(args),
  });
  const fields = input && typeof input === "object" ? input : {};
  for (const value of fields.lg_tool_call
    ? [fields.lg_tool_call]
    : [input, ...Object.values(fields)]) {
    const items = [value].flat();
    if (items.some(isCall)) return items.filter(isCall).map(asked);
    const last = items.findLast((item) => item?.tool_calls?.length);
    const isOpen = (/** @type {any} */ call) =>
      isCall(call) && !items.some((item) => item?.tool_call_id === call.id);
    if (last) return last.tool_calls.filter(isOpen).map(asked);
  }
  return [];
}

/**
 * Returns a recorded task's writes, with the ids that its messages have in this run.
 * @param {Scene} scene
 * @param {RecordedWrites} recorded
 * @returns {Promise<[string, unknown][]>}
 */
export function loadedWrites(scene, { writes, ids }) {
  const translated = (/** @type {string} */ key, /** @type {any} */ value) =>
    (key === "id" || key === "tool_call_id") && Object.hasOwn(ids, value) ? ids[value] : value;
  return Promise.all(
    writes.map(async ({ channel, type, value }) => {
      const text =
        type === "json" && JSON.stringify(JSON.parse(new TextDecoder().decode(value), translated));
      const loaded = await scene.saver.serde.loadsTyped(type, text || value);
      return [
        channel,
        channel === SENDS ? new scene.library.Send(loaded.node, loaded.args) : loaded,
      ];
    }),
  );
}
