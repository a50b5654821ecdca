// Deciding again what comes next, as if a node had just produced the state.

import { END, GOTO, JOIN, NULL_TASK, nodeNames, SENDS, sendsIn } from "./internals.mjs";
import { Refusal, unlessRefused } from "./link.mjs";
import { loadedWrites } from "./recorded_tools.mjs";
import { reasons } from "./scene.mjs";
import { jsonBytes } from "./wire.mjs";

/** @import { Departure, FullRow } from "./protocol.js" */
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
async function otherWork(scene, graph, { at }, name) {
  const { allEdges, branches } = graph.builder;
  const { writes, tasks } = await unlessRefused("Rerouting", {
    has_edges: name in branches || [...allEdges].some(([from, to]) => from === name && to !== END),
    writes: scene.rows.writesAt(at.ns, at.id),
  });
  const saved = await scene.saver.getTuple(scene.config(at.ns));
  const sends = sendsIn(saved?.checkpoint.channel_values);
  const carried = await loadedWrites(scene, { writes, ids: {} });
  for (const { node, send_index } of tasks) {
    const sent = sends[send_index ?? -1];
    if (sent) carried.push([SENDS, new scene.library.Send(sent.node, sent.args)]);
    else if (send_index === null) carried.push([GOTO + node, null]);
  }
  return carried.filter(([channel]) => channel in graph.channels);
}
