// Deciding again what comes next, as if a node had just produced the state.

import {
  CONTROL_WRITES,
  END,
  GOTO,
  JOIN,
  NULL_TASK,
  nodeNames,
  SENDS,
  sendsIn,
} from "./internals.mjs";
import { notice, Refusal } from "./link.mjs";
import { loadedWrites } from "./recorded_tools.mjs";
import { reasons } from "./scene.mjs";
import { jsonBytes, parseBytes } from "./wire.mjs";

/** @import { Departure, FullRow, WriteRow } from "./protocol.js" */
/** @import { Graph } from "./langgraph.js" */
/** @import { Scene } from "./scene.mjs" */

/**
 * Stores a checkpoint as if a node had just produced the state.
 * @param {Scene} scene
 * @param {Departure} departure
 * @param {string} name
 */
export async function reroute(scene, departure, name) {
  const { ns, id } = departure.at;
  const graph = scene.graphOf(ns);
  if (!graph) {
    throw new Refusal(
      "This subgraph is built as its node runs, so its routers cannot be called.",
      "Edit it without routing again.",
    );
  }
  const node = graph.nodes[name];
  if (!node)
    throw new Refusal(`The graph has no node '${name}' here.`).suggesting(name, nodeNames(graph));
  const carried = await otherWork(scene, graph, departure, name);
  for (const write of scene.rows.writesAt(ns, id))
    if (write.task !== NULL_TASK) scene.rows.drop(write);

  // An update uses up no join, so a node that was next through one would still run.
  const [original, stored] = [
    /** @type {FullRow} */ (scene.rows.at(ns, id)),
    scene.rows.stored(ns, id),
  ];
  for (const trigger of node.triggers)
    if (trigger.startsWith(JOIN) || trigger.startsWith(GOTO)) delete stored.channel_values[trigger];
  scene.rows.add({ ...original, checkpoint: jsonBytes(stored) });
  await callRouters(scene, ns, name, carried);
  scene.rows.add(original);
}

/**
 * Adds the checkpoint that a node's edges lead to.
 * @param {Scene} scene
 * @param {string} ns
 * @param {string} name
 * @param {[string, unknown][]} carried More writes.
 */
export async function callRouters(scene, ns, name, carried) {
  const graph = /** @type {Graph} */ (scene.graphOf(ns));
  const node = graph.nodes[name];
  const { writers } = node;
  const ChannelWrite = writers[0].constructor;
  node.writers = [
    ...writers,
    new ChannelWrite(
      carried.map(([channel, value]) => (channel === SENDS ? value : { channel, value })),
    ),
  ];
  try {
    await graph.updateState(scene.config(ns), {}, name);
  } catch (error) {
    throw new Refusal(`Routing from ${name} failed: ${reasons(error)}.`);
  } finally {
    node.writers = writers;
  }
}

/**
 * Returns the writes that keep what `updateState` would drop: parallel branches, and a goto.
 * @param {Scene} scene
 * @param {Graph} graph
 * @param {Departure} departure
 * @param {string} name
 */
async function otherWork(scene, graph, { at, last_step, edits }, name) {
  const loaded = (/** @type {WriteRow[]} */ writes) => loadedWrites(scene, { writes, ids: {} });
  if (last_step.some(({ node }) => node === name)) {
    const { allEdges, branches } = graph.builder;
    const hasEdges =
      branches[name] || [...allEdges].some(([source, target]) => source === name && target !== END);
    const kept = last_step.filter(({ node }) => node !== name || !hasEdges);
    const own = kept.flatMap(({ node, writes }) => (node === name ? writes : []));
    const sent = own.filter(({ channel }) => channel === SENDS).map((row) => parseBytes(row.value));
    if (edits.length && sent.some(({ args }) => JSON.stringify(args) !== "{}")) {
      throw new Refusal(
        `${name} sent its tasks with a Command, so it has no router to give them the edit.`,
        "Make the edit without counting it as that node's output.",
      );
    }
    if (own.length) notice(`${name} chose its own way with a Command, so that way is kept.`);
    return loaded(kept.flatMap(({ writes }) => writes));
  }
  const { tasks } = await scene.state(at.ns, at.id);
  if (!tasks.some((task) => task.name === name)) return [];
  const sends = sendsIn(
    (await scene.saver.getTuple(scene.config(at.ns)))?.checkpoint.channel_values,
  );
  /** @type {[string, unknown][]} */
  const carried = [];
  for (const task of tasks) {
    const output = scene.rows
      .writesAt(at.ns, at.id)
      .filter((row) => row.task === task.id && !CONTROL_WRITES.has(row.channel));
    const sent = typeof task.path[1] === "number" ? sends[task.path[1]] : undefined;
    if (output.length && (task.name !== name || sent)) carried.push(...(await loaded(output)));
    else if (task.name !== name)
      carried.push(
        sent ? [SENDS, new scene.library.Send(sent.node, sent.args)] : [GOTO + task.name, null],
      );
  }
  return carried.filter(([channel]) => channel in graph.channels);
}
