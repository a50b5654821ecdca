// What is done to the rows before a run starts from them, and what it is then given.

import { applyEdits, asStored } from "./edits.mjs";
import { UNRECORDED } from "./inert.mjs";
import { INTERRUPT, isInternal, RESUME } from "./internals.mjs";
import { notice, Refusal } from "./link.mjs";
import { reroute } from "./rerouting.mjs";
import { reasons } from "./scene.mjs";
import { jsonBytes } from "./wire.mjs";

/** @import { Departure, FullRow, Unapplied, WriteRow } from "./protocol.js" */
/** @import { Scene } from "./scene.mjs" */

/**
 * Makes the edits, routes again if asked, and returns what the edits changed.
 * @param {Scene} scene
 * @param {Departure} departure
 */
export async function depart(scene, departure, isNewTurn = false) {
  const made = departure.edits.length
    ? await applyEdits(scene.rows, departure, scene, isNewTurn)
    : [];
  if (departure.as_node) await reroute(scene, departure, departure.as_node);
  return made;
}

/**
 * Refuses to run on from a state that the recorder could not keep whole.
 * @param {Scene} scene
 */
export function checkRecorded({ rows }) {
  const isLacking = (/** @type {Uint8Array} */ data) =>
    Buffer.from(data).includes(`"id":["${UNRECORDED}"`);
  for (const ns of rows.newest.keys()) {
    const values = isLacking(/** @type {FullRow} */ (rows.at(ns)).checkpoint)
      ? rows.stored(ns).channel_values
      : {};
    const name =
      Object.keys(values).find((each) => isLacking(jsonBytes(values[each]))) ??
      rows.writesAt(ns).find((row) => isLacking(row.value))?.channel;
    if (name) {
      throw new Refusal(
        `A part of ${name} could not be recorded.`,
        "Set the whole channel, or start from an earlier step.",
        { option: "set", value: `${name}=…` },
        { option: "at" },
      );
    }
  }
}

/**
 * Has the tasks of a step run again whose writes today's channels still refuse.
 * @param {Scene} scene
 * @param {Unapplied} step
 */
export async function retryUnapplied(scene, { at, nodes, half_applied, redo_all }) {
  if (half_applied) {
    throw new Refusal(
      "The failed step was saved half applied.",
      "Start from an earlier checkpoint, or start a new turn.",
      { option: "at" },
      { option: "input" },
    );
  }
  if (redo_all || !scene.rows.at(at.ns)) return;
  const graph = scene.graphOf(at.ns);
  const stored = scene.rows.writesAt(at.ns, at.id).filter((row) => row.task in nodes);
  /**
   * @param {string} name
   * @param {WriteRow[]} rows
   */
  const accepts = async (name, rows) => {
    try {
      const channel = graph?.channels[name].fromCheckpoint(
        (await scene.state(at.ns, at.id)).values[name],
      );
      channel.update(await Promise.all(rows.map((row) => scene.saver.value(row))));
      return true;
    } catch {
      return false;
    }
  };
  const refused = new Set();
  for (const name of new Set(stored.map((row) => row.channel))) {
    const rows = stored.filter((row) => row.channel === name);
    if (isInternal(name) || (graph && !(name in graph.channels)) || (await accepts(name, rows)))
      continue;
    const alone = [];
    for (const row of rows) if (!(await accepts(name, [row]))) alone.push(row);
    for (const row of alone.length ? alone : rows) refused.add(row.task);
  }
  for (const row of stored)
    if (refused.has(row.task) && ![INTERRUPT, RESUME].includes(row.channel)) scene.rows.drop(row);
  const names = [...new Set([...refused].map((task) => nodes[task]))].sort();
  if (names.length)
    notice(`The stored writes of ${names.join(", ")} cannot be applied, so that work runs again.`);
}

/**
 * Returns the input of a new turn, once the graph's schema has taken it.
 * @param {Scene} scene
 * @param {any} given
 * @param {import("./protocol.js").Blob | null} [stored] The same, as a recording has it.
 */
export async function checkedInput(scene, given, stored) {
  if (stored?.type === "json") return scene.saver.value({ type: "json", value: stored.data });
  if (given === null)
    throw new Refusal("The input is null, which LangGraph takes for no input.", "Give a value.");
  const keys = Object.keys(scene.graph.builder?._inputDefinition ?? {}).filter(
    (key) => key !== "__root__",
  );
  if (keys.length && (typeof given !== "object" || Array.isArray(given))) {
    const example = JSON.stringify(Object.fromEntries(keys.slice(0, 3).map((key) => [key, "…"])));
    throw new Refusal("The graph's input is a JSON object.", `Write it like ${example}.`);
  }
  const unknown = keys.length ? Object.keys(given).find((key) => !keys.includes(key)) : undefined;
  if (unknown)
    throw new Refusal(`The graph's input has no key '${unknown}'.`).suggesting(unknown, keys);
  const input = await scene.saver.value({ type: "json", value: jsonBytes(asStored(given)) });
  try {
    await scene.graph._validateInput(input);
  } catch (error) {
    throw new Refusal(`The input is not valid: ${reasons(error)}.`);
  }
  return input;
}
