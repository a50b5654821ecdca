// The private names of LangGraph.js that the worker and the recorder hang on.

import { createRequire } from "node:module";
import { here, within } from "./context.mjs";
import { beside, whenLoaded } from "./hooks.mjs";

/** @import { Graph, Loop, PregelTask, Settled } from "./langgraph.js" */

export const START = "__start__";
export const END = "__end__";
export const SENDS = "__pregel_tasks";
export const ERROR = "__error__";
export const INTERRUPT = "__interrupt__";
export const RESUME = "__resume__";
export const HANDLED = "__error_source_node__";
export const GOTO = "branch:to:";
export const JOIN = "join:";
export const NULL_TASK = "00000000-0000-0000-0000-000000000000";
export const CONTROL_WRITES = new Set([ERROR, INTERRUPT, RESUME, HANDLED]);
/** @type {Record<string, number>} */
export const WRITE_INDEXES = { [ERROR]: -1, __scheduled__: -2, [INTERRUPT]: -3, [RESUME]: -4 };

/** @type {Map<Function, string>} The file of each copy of the class `Pregel`. */
const copies = new Map();
/** @type {Set<string>} */
const withTaskHook = new Set();
const folderOf = (/** @type {string} */ file) => file.replace(/\w+(\.c?js)$/, "$1");

/** One run of a node, or of a function that an entrypoint calls. */
export class Task {
  /**
   * @param {PregelTask} raw
   * @param {Loop} loop
   */
  constructor(raw, loop) {
    const [kind, index] = raw.path ?? [];
    this.raw = raw;
    this.loop = loop;
    this.id = raw.id;
    this.name = raw.name;
    this.outer = here().task;
    this.ns = namespaceOf(loop);
    this.checkpoint = loop.checkpoint.id;
    this.step = loop.step;
    this.path = [...nodePath(this.ns), raw.name];
    this.isCall = raw.path?.at(-1) === true && typeof index !== "number";
    const isSent = kind === "__pregel_push" && !raw.path?.includes("node_error_handler");
    /** @type {number | null} */
    this.sendIndex = isSent && typeof index === "number" ? index : null;
    /** @type {import("./protocol.js").Caller | null} Whose model calls are made inside it. */
    this.caller = this.outer?.caller ?? null;
    /** @type {string | null} Its key among the stopped tool calls that have a recorded result. */
    this.replayable = null;
    /** @type {import("./seal.mjs").ActStopped | undefined} The first of its `stops`. */
    this.stop = undefined;
    this.stops = 0;
    this.hasUnwound = false;
  }

  /** @returns {boolean} Whether the seal has stopped it, or a task that encloses it. */
  get isStopped() {
    return Boolean(this.stop || this.outer?.isStopped);
  }

  /** @returns {Task | undefined} It, or the nearest around it, that has a recorded result. */
  get answerable() {
    return this.replayable ? this : this.outer?.answerable;
  }

  /** Counts model calls as its own. Positions start at the root graph, or at a `top` task. */
  takeCalls(top = false) {
    const { checkpoint, id, path } = this;
    const above = this.caller?.position ?? [];
    const position = top ? [] : [...above, /** @type {any} */ ([this.name, this.sendIndex])];
    this.caller = { checkpoint, task: id, path, position };
  }

  /** The namespace of the subgraphs that it runs. */
  get ownNs() {
    return `${this.ns}|${this.name}:${this.id}`.replace(/^\|/, "");
  }

  /** @returns {unknown[]} Those that its questions will get, in their order. */
  get answers() {
    return this.raw.config.configurable.__pregel_scratchpad.resume;
  }

  /** @returns {number} */
  get questionsAsked() {
    return this.raw.config.configurable.__pregel_scratchpad.interruptCounter + 1;
  }

  /** @param {unknown[]} answers */
  answerWith(answers) {
    this.raw.config.configurable.__pregel_scratchpad.resume = answers;
  }

  /**
   * @param {[string, unknown][]} writes
   * @returns {Settled}
   */
  finishWith(writes) {
    this.raw.writes.push(...writes);
    return { task: this.raw };
  }
}

/**
 * Has every graph, at any depth, run its loop and its tasks through these functions.
 * @param {(graph: Graph, loop: Loop, run: () => Promise<void>) => Promise<void>} aroundLoop
 * @param {(task: Task, run: () => Promise<Settled>) => Promise<Settled>} aroundTask
 */
export function superviseGraphs(aroundLoop, aroundTask) {
  whenLoaded("Pregel", (Pregel, file) => {
    const runLoop = Pregel.prototype._runLoop;
    if (!runLoop) return;
    copies.set(Pregel, file);
    Pregel.prototype._runLoop = function (/** @type {{ loop: Loop }} */ params) {
      const { loop } = params;
      return within({ loop }, () => aroundLoop(this, loop, () => runLoop.call(this, params)));
    };
  });
  whenLoaded("_runWithRetry", (runWithRetry, file) => {
    if (!runWithRetry) return undefined;
    withTaskHook.add(folderOf(file));
    return (/** @type {PregelTask} */ raw, /** @type {unknown[]} */ ...rest) => {
      const { loop } = here();
      if (!loop) return runWithRetry(raw, ...rest);
      const task = new Task(raw, loop);
      return aroundTask(task, () => within({ task }, () => runWithRetry(raw, ...rest)));
    };
  });
}

/**
 * Returns the file of a graph's LangGraph, if that was seen loading.
 * @param {Graph} graph
 */
export function hookedFileOf(graph) {
  const file = [...copies].find(([Pregel]) => graph instanceof Pregel)?.[1];
  return file && withTaskHook.has(folderOf(file)) ? file : undefined;
}

/**
 * Returns what the package exports, in that copy and build.
 * @param {string} file
 */
export async function libraryAt(file) {
  const [exported, { interruptId }] = await Promise.all(
    ["../web", "../interrupt"].map((name) => beside(file, name)),
  );
  const { version } = createRequire(file)("../../package.json");
  return /** @type {import("./langgraph.js").Library} */ ({ ...exported, interruptId, version });
}

/**
 * Calls a function after each step is prepared and its checkpoint is stored, before its tasks
 * start.
 * @param {Loop} loop
 * @param {() => void} prepared
 */
export function beforeEachStep(loop, prepared) {
  const tick = loop.tick;
  loop.tick = async (params) => {
    const hasMore = await tick.call(loop, params);
    await loop._checkpointerChainedPromise;
    if (hasMore) prepared();
    return hasMore;
  };
}

/**
 * @param {Loop} loop
 * @returns {string}
 */
export function namespaceOf(loop) {
  return loop.config.configurable?.checkpoint_ns ?? "";
}

/**
 * Returns the names of the nodes that enclose a namespace.
 * @param {string} ns
 */
export function nodePath(ns) {
  const parts = ns.split("|").filter((part) => part && !/^\d+$/.test(part));
  return parts.map((part) => part.split(":")[0]);
}

/** @param {string} channel */
export function isInternal(channel) {
  return /^(branch|join|start):/.test(channel) || [START, SENDS, "__previous__"].includes(channel);
}

/** @param {Graph} graph */
export function stateChannels(graph) {
  return Object.keys(graph.channels).filter((name) => !isInternal(name));
}

/** @param {Graph} graph */
export function nodeNames(graph) {
  return Object.keys(graph.nodes).filter((name) => name !== START);
}

/**
 * @param {Graph | undefined} graph
 * @param {string} name
 * @returns {string | undefined}
 */
export function channelKind(graph, name) {
  return graph?.channels[name]?.lc_graph_name;
}

/**
 * @param {Graph | undefined} graph
 * @param {string} name
 */
export function hasReducer(graph, name) {
  return ["BinaryOperatorAggregate", "DeltaChannel"].includes(channelKind(graph, name) ?? "");
}

/**
 * Whether it is an interrupt or a handoff, which LangGraph throws too.
 * @param {any} error
 */
export function bubblesUp(error) {
  return error?.is_bubble_up === true;
}

/**
 * Returns the nodes that a checkpoint calls for, whether or not the graph has them.
 * @param {Record<string, any>} values
 */
export function triggeredNodes(values) {
  const nodes = values[START] === undefined ? [] : [START];
  nodes.push(...sendsIn(values).map((send) => send.node));
  for (const [channel, held] of Object.entries(values)) {
    const isDeferred = Array.isArray(held) && typeof held[1] === "boolean";
    if (held === undefined || held?.type === "undefined" || (isDeferred && !held[1])) continue;
    if (channel.startsWith(GOTO)) nodes.push(channel.slice(GOTO.length));
    const [, sources, node] = channel.split(":");
    const isJoin = channel.startsWith(JOIN);
    if (isJoin && (isDeferred ? held[0] : held).join("+").length === sources.length)
      nodes.push(node);
  }
  return nodes;
}

/**
 * @param {Record<string, any>} values
 * @returns {{ node: string, args: any }[]}
 */
export function sendsIn(values) {
  const held = Array.isArray(values[SENDS]) ? values[SENDS] : [];
  // In early releases the channel holds two lists: those that it has seen, and the Sends.
  return Array.isArray(held[1]) ? held[1] : held;
}
