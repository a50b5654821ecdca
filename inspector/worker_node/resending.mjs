// Carrying an edit into the pending Sends, each of which holds its own copy of the data.

import { isDeepStrictEqual } from "node:util";
import { SENDS, sendsIn } from "./internals.mjs";
import { notice, Refusal } from "./link.mjs";
import { callRouters } from "./rerouting.mjs";
import { callIn } from "./tool_calls.mjs";
import { parseBytes } from "./wire.mjs";

/** @import { Departure, FullRow } from "./protocol.js" */
/** @import { Patch } from "./edits.mjs" */
/** @typedef {{ node: string, args: any }} Send As it is stored. */

/**
 * Returns the Sends with the new values, or refuses the edit.
 * @param {Patch} patch
 * @param {Departure} departure
 * @param {FullRow} unedited
 * @returns {Promise<Send[]>}
 */
export async function resent(patch, departure, unedited) {
  const sends = sendsIn(patch.values);
  if (!sends.length || patch.changed.has(SENDS)) return sends;
  if (departure.resent?.length) return departure.resent.map((row) => parseBytes(row.value));
  const [areCalls, added] = [sends.every(callIn), patch.calls.added];
  const routed =
    !areCalls || added.length ? await routedAgain(patch, departure, sends, unedited) : undefined;
  if (routed) return routed;
  if (areCalls && added.length) {
    throw new Refusal(
      `No task was sent for the new call of ${added.join(", ")}.`,
      "Count the edit as the model's output, which routes again.",
      { option: "as-node" },
    );
  }
  refuseWhatWasWorkedOut(sends, patch);
  return patch.calls
    .follow(sends)
    .map((send) => ({ ...send, args: withCopiesReplaced(send.args, patch, 2) }));
}

/**
 * Returns the Sends that the routers make of the edited state, if routers sent them. They are also
 * asked about the unedited state, which tells the edit from a change in the code.
 * @param {Patch} patch
 * @param {Departure} departure
 * @param {Send[]} sends
 * @param {FullRow} unedited
 */
async function routedAgain({ scene, graph, rows }, { at, last_step }, sends, unedited) {
  const sending = last_step.filter(({ writes }) => writes.some(({ channel }) => channel === SENDS));
  const senders = [...new Set(sending.map(({ node }) => node))];
  if (!scene || !senders.length || !senders.every((node) => graph?.builder?.branches[node]))
    return undefined;
  const sentFrom = async (/** @type {FullRow} */ row) => {
    const made = [];
    for (const node of senders) {
      const scratch = scene.withOnly(row);
      await callRouters(scratch, at.ns, node, []);
      made.push(...sendsIn(scratch.rows.stored(at.ns).channel_values));
    }
    return made;
  };
  const nodesOf = (/** @type {Send[]} */ each) => String(each.map(({ node }) => node));
  const before = await sentFrom(unedited).catch(() => []);
  if (nodesOf(before) !== nodesOf(sends)) return undefined;
  const after = await sentFrom(/** @type {FullRow} */ (rows.at(at.ns, at.id)));
  if (!after.length) {
    throw new Refusal(
      `After this edit, ${senders.join(", ")} would send no task at all.`,
      "Count the edit as that node's output, which routes again.",
      { option: "as-node", value: senders[0] },
    );
  }
  if (isDeepStrictEqual(before, after)) return sends;
  notice(`The tasks that ${senders.join(", ")} sent are sent again, with the edit.`);
  const kept = new Map(before.map((routed, index) => [JSON.stringify(routed), sends[index]]));
  return after.map((send) => kept.get(JSON.stringify(send)) ?? send);
}

/**
 * Replaces each edited channel that is carried whole, under its own name.
 * @param {any} value
 * @param {Patch} patch
 * @param {number} depth
 * @returns {any}
 */
function withCopiesReplaced(value, patch, depth) {
  if (!depth || value === null || typeof value !== "object" || Array.isArray(value) || value.lc)
    return value;
  const parts = Object.entries(value).map(([name, part]) => {
    const isCopy = patch.changed.has(name) && isDeepStrictEqual(part, patch.before.get(name));
    return [name, isCopy ? patch.changed.get(name) : withCopiesReplaced(part, patch, depth - 1)];
  });
  return Object.fromEntries(parts);
}

/**
 * Refuses unless each Send holds only a tool call, or only whole channels under their names.
 * @param {Send[]} sends
 * @param {Patch} patch
 */
function refuseWhatWasWorkedOut(sends, { values, before }) {
  const state = { ...values, ...Object.fromEntries(before) };
  const isState = (/** @type {any} */ args) =>
    args?.constructor === Object &&
    Object.entries(args).every(([name, part]) => isDeepStrictEqual(part, state[name]));
  const index = sends.findIndex((send) => !callIn(send) && !isState(send.args));
  if (index >= 0) {
    throw new Refusal(
      `The next task of ${sends[index].node} was sent its own copy of the data, which may have been worked out from the old value.`,
      "Edit that copy too, or start from before the node that sent it.",
      { option: "set", value: `${SENDS}[${index}].arg=…` },
      { option: "at" },
    );
  }
}
