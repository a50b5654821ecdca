// One request's graph, rows and settings, ready for LangGraph to work on.

import { channelKind, nodeNames, nodePath, stateChannels } from "./internals.mjs";
import { Refusal, unlessRefused } from "./link.mjs";
import { compiled, loadGraph } from "./loading.mjs";
import { HeldRows, saverOver } from "./rows.mjs";
import { protectSaver, protectStore, standInStore } from "./stores.mjs";
import { parseBytes } from "./wire.mjs";

/** @import { Blob, GraphOutline, Rows, Setup } from "./protocol.js" */
/** @import { Graph } from "./langgraph.js" */

/** @param {Rows} seed */
export function hold(seed) {
  const rows = new HeldRows(seed.thread);
  for (const row of seed.checkpoints ?? []) rows.add(row);
  for (const row of seed.writes ?? []) rows.addWrite(row);
  return rows;
}

export class Scene {
  /** @type {unknown} */
  context;

  /**
   * @param {Setup} setup
   * @param {Rows} seed
   */
  static async open(setup, seed) {
    const target = /** @type {import("./protocol.js").Target} */ (setup.graph);
    return new Scene(setup, hold(seed), await loadGraph(setup, target, seed.thread));
  }

  /**
   * @param {Setup} setup
   * @param {HeldRows} rows
   * @param {import("./loading.mjs").Loaded} loaded
   */
  constructor(setup, rows, { graph, library }) {
    this.setup = setup;
    this.rows = rows;
    this.graph = graph;
    this.library = library;
    const own = typeof graph.checkpointer === "object" ? graph.checkpointer : undefined;
    if (own) protectSaver(library, own);
    else graph.checkpointer = undefined;
    if (graph.store) protectStore(library, graph.store);
    this.store = graph.store ?? standInStore(library);
    this.saver = saverOver(library, rows, own?.serde, setup.metadata);
  }

  /**
   * Returns a scratch copy, in which a checkpoint has these values.
   * @param {import("./protocol.js").FullRow} row
   */
  withOnly(row) {
    return Object.assign(new Scene(this.setup, this.rows.withOnly(row), this), {
      context: this.context,
    });
  }

  /**
   * Returns the config that addresses a namespace of our rows.
   * @param {string} ns
   * @param {object} [more]
   */
  config(ns = "", more = {}) {
    const { config, metadata, recursion_limit } = this.setup;
    const row = ns ? this.rows.at(ns) : undefined;
    // LangGraph takes a graph that has `__pregel_read` for a subgraph, and keeps its namespace.
    const nested = row && {
      checkpoint_ns: ns,
      checkpoint_map: parseBytes(row.metadata).parents,
      __pregel_read: () => {},
      __pregel_resuming: true,
    };
    return {
      configurable: {
        ...config,
        thread_id: this.rows.thread,
        __pregel_checkpointer: this.saver,
        ...nested,
        ...more,
      },
      metadata: { ...metadata },
      store: this.store,
      ...(this.context === undefined ? {} : { context: this.context }),
      ...(recursion_limit ? { recursionLimit: recursion_limit } : {}),
    };
  }

  /**
   * Returns the graph of a namespace, unless it is only built as its node runs.
   * @param {string} ns
   */
  graphOf(ns) {
    if (!ns) return this.graph;
    /** @type {Graph | undefined} */
    let declared = this.graph;
    let isWholeNode = false;
    for (const name of nodePath(ns)) {
      const node = /** @type {any} */ (declared?.nodes[name]);
      declared = declared && subgraphsOf(declared).get(name);
      isWholeNode = Boolean(declared) && node.bound === declared;
    }
    const row = this.rows.at(ns);
    if (isWholeNode || !row) return declared;
    const recorded = Object.keys(this.rows.stored(ns).channel_versions);
    const fits = (/** @type {Graph} */ graph) => recorded.every((name) => name in graph.channels);
    if (declared && fits(declared)) return declared;
    const others = compiled.filter((graph) => graph.nodes !== this.graph.nodes && fits(graph));
    const distinct = [...new Map(others.map((graph) => [graph.nodes, graph])).values()];
    // Agents have the same channels and differ only in name, and the wanted one may not be made
    // yet.
    const name = parseBytes(row.metadata).lc_agent_name;
    const found = distinct.filter((graph) =>
      name ? graph.name === name : !("model_request" in graph.nodes),
    );
    return found.length === 1 ? found[0] : undefined;
  }

  /**
   * Has the parent check that today's code fits the rows, and throws its refusal.
   * @param {string[]} namespaces
   */
  async checkFit(namespaces) {
    const known = namespaces.map((ns) => /** @type {const} */ ([ns, this.graphOf(ns)]));
    const graphs = Object.fromEntries(
      known.flatMap(([ns, graph]) => (graph ? [[ns, outline(graph)]] : [])),
    );
    await unlessRefused("Fitting", { graphs });
  }

  /**
   * LangGraph stores no context, so it is the user's, the recording's, or made of the config.
   * @param {boolean} required
   */
  async chooseContext(required) {
    const { context, kept_context, config } = this.setup;
    const names = Object.keys(this.graph.builder?._configRuntimeSchema?.shape ?? {});
    const fromConfig = Object.fromEntries(
      Object.entries(config).filter(([name]) => names.includes(name)),
    );
    this.context = context
      ? context.value
      : names.length
        ? { ...fromConfig, ...kept_context }
        : kept_context;
    this.context ??= undefined;
    try {
      if (this.context !== undefined) await this.graph._validateContext(this.context);
    } catch (error) {
      if (context) throw new Refusal(`The context is not valid: ${reasons(error)}.`);
      if (!required) return;
      const example = JSON.stringify(Object.fromEntries(names.map((name) => [name, "…"])));
      throw new Refusal("The graph takes a context, which LangGraph does not store.", "Give it.", {
        option: "context",
        value: example,
      });
    }
  }

  /**
   * Returns a checkpoint as the graph reads it.
   * @param {string} ns
   * @param {string} [id]
   */
  async state(ns, id) {
    const graph = /** @type {Graph} */ (this.graphOf(ns));
    const { values, tasks } = await graph.getState(this.config(ns, { checkpoint_id: id }));
    const channels = graph.streamChannelsAsIs;
    /** @type {Record<string, unknown>} */
    const byName = typeof channels === "string" ? { [channels]: values } : values;
    return { values: byName, tasks };
  }

  /**
   * Returns values for the parent to show.
   * @param {Record<string, unknown>} values
   */
  async exported(values) {
    const held = Object.entries(values).filter(([, value]) => value !== undefined);
    return Object.fromEntries(
      await Promise.all(held.map(async ([name, value]) => [name, await this.blob(value)])),
    );
  }

  /**
   * @param {unknown} value
   * @returns {Promise<Blob>}
   */
  async blob(value) {
    const [type, data] = await this.saver.serde.dumpsTyped(value);
    return { type, data };
  }
}

/**
 * @param {Graph} graph
 * @returns {Map<string, Graph>}
 */
export function subgraphsOf(graph) {
  return new Map(graph.getSubgraphs());
}

/**
 * @param {Graph} graph
 * @returns {GraphOutline}
 */
function outline(graph) {
  const state = stateChannels(graph);
  return {
    nodes: nodeNames(graph),
    channels: Object.keys(graph.channels),
    // An agent has `jumpTo` for its middleware, and no step reads what an earlier run left there.
    untracked: state.filter(
      (name) => channelKind(graph, name) === "UntrackedValue" && name !== "jumpTo",
    ),
    edges: [...(graph.builder?.edges ?? [])],
  };
}

/**
 * Returns what a schema found wrong, on one line.
 * @param {any} error
 */
export function reasons(error) {
  const said = (/** @type {any} */ issue) => {
    const place = (issue.path ?? []).map((/** @type {any} */ part) => part.key ?? part).join(".");
    return place ? `${place}: ${issue.message}` : issue.message;
  };
  return error?.issues
    ? error.issues.map(said).join("; ")
    : String(error?.message ?? error).replace(/\s+/g, " ");
}
