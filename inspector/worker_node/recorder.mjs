// The recorder. `inspector record` has Node import this before the program, through NODE_OPTIONS.
// It only looks: the program must behave as it does without it.

import { createHash } from "node:crypto";
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { basename } from "node:path";
import { here } from "./context.mjs";
import { whenLoaded } from "./hooks.mjs";
import { inertCopy, inertSettings } from "./inert.mjs";
import { bubblesUp, namespaceOf, superviseGraphs, WRITE_INDEXES } from "./internals.mjs";
import { watchModels } from "./models.mjs";
import { declarationOf, failureOf, isUsers, watchCompiling } from "./places.mjs";
import { Spool } from "./spool.mjs";
import { jsonBytes, parseBytes } from "./wire.mjs";

/** @import { Begun, FullRow, GraphPlace, HttpRequest, RunBegan, RunSeen, WriteRow } from "./protocol.js" */
/** @import { Graph, Loop } from "./langgraph.js" */
/**
 * @typedef {{ thread: string, saver: RunBegan["saver"], given: RunSeen | null, began: number }} Run
 */

const SET_BY_LANGCHAIN = Symbol.for("ls:tracing_async_local_storage");
const BUNDLE_CHECK_MS = 1000;
const NOT_SETTINGS = /^(__|checkpoint_|langgraph_|thread_id$|run_id$)/;

const spool = new Spool(String(process.env.INSPECTOR_RECORD_SPOOL));
/** @type {WeakMap<Loop, Run>} */
const runs = new WeakMap();
/**
 * @type {WeakMap<object, { name: string, runs: Map<string, Run> }>} Each saver in memory, with the
 *   runs under way.
 */
const savers = new WeakMap();
/** @type {Function[]} */
const memorySavers = [];
/** @type {WeakMap<object, GraphPlace | null>} */
const places = new WeakMap();
let saverCount = 0;

/**
 * @param {Graph} graph
 * @param {Loop} loop
 * @param {() => Promise<void>} run
 */
async function aroundLoop(graph, loop, run) {
  const seen = spool.guarded(() => begin(graph, loop));
  try {
    await run();
  } catch (error) {
    spool.guarded(() => sendFailure(loop, null, error));
    throw error;
  } finally {
    // Its last checkpoint may still be on its way to the saver.
    const forget = () => savers.get(loop.checkpointer)?.runs.delete(seen?.thread ?? "");
    if (seen?.given && loop.checkpointer) loop._checkpointerChainedPromise.then(forget, forget);
  }
}

/**
 * @param {Graph} graph
 * @param {Loop} loop
 */
function begin(graph, loop) {
  const caller = loop.isNested ? runs.get(/** @type {Loop} */ (here().task?.loop)) : undefined;
  const saver = caller && !loop.checkpointer ? caller.saver : kindOf(loop.checkpointer);
  const given = loop.isNested || saver === "encrypting" ? null : settingsOf(graph, loop);
  /** @type {Run} */
  const run = {
    thread: String(loop.config.configurable?.thread_id ?? ""),
    saver,
    given,
    began: Date.now(),
  };
  runs.set(loop, run);
  if (given && saver === "memory") stateOf(loop.checkpointer).runs.set(run.thread, run);

  /** @type {string | null} */
  let newest = null;
  after(loop, "_putCheckpoint", () => {
    const [parent, { id }] = [newest, loop.checkpoint];
    if (id === parent) return;
    newest = id;
    if (!loop.isNested && !parent) {
      const thread = saver === "encrypting" ? "" : run.thread;
      spool.send({
        type: "RunBegan",
        thread,
        checkpoint: id,
        saver,
        run: saver === "own" ? given : null,
      });
    }
    if (saver === "none")
      spool.send({
        type: "CheckpointSeen",
        thread: run.thread,
        row: rowOf(loop, parent),
        run: given,
      });
  });
  if (saver !== "none") return run;
  after(
    loop,
    "putWrites",
    (/** @type {string} */ task, /** @type {[string, unknown][]} */ writes) => {
      const place = {
        thread: run.thread,
        ns: namespaceOf(loop),
        checkpoint: loop.checkpoint.id,
        task,
        path: "",
      };
      const tracked = writes.filter(
        ([channel]) => loop.channels[channel]?.lc_graph_name !== "UntrackedValue",
      );
      const rows = tracked.map(([channel, value], index) => ({
        ...place,
        idx: WRITE_INDEXES[channel] ?? index,
        channel,
        type: "json",
        value: jsonBytes(inertCopy(value)),
      }));
      if (rows.length) spool.send({ type: "WritesSeen", rows });
    },
  );
  return run;
}

/**
 * Has a function look on after each call of a method.
 * @param {any} owner
 * @param {string} name
 * @param {Function} look
 */
function after(owner, name, look) {
  const original = owner[name];
  owner[name] = (/** @type {unknown[]} */ ...given) => {
    const result = original.apply(owner, given);
    spool.guarded(() => look(...given));
    return result;
  };
}

/**
 * @param {any} saver
 * @returns {Run["saver"]}
 */
function kindOf(saver) {
  if (!saver) return "none";
  const names = [saver, saver.serde ?? {}].flatMap((part) => [
    part.constructor?.name,
    ...Object.keys(part),
  ]);
  if (names.some((name) => /crypt|cipher/i.test(name))) return "encrypting";
  return memorySavers.some((kind) => saver instanceof kind) ? "memory" : "own";
}

/**
 * Returns what tells which graph or subagent ran, which LangGraph.js does not store.
 * @param {any} config
 */
function namesIn({ metadata }) {
  return { graph_id: metadata?.graph_id, lc_agent_name: metadata?.lc_agent_name };
}

/** @param {object} saver */
function stateOf(saver) {
  const state = savers.get(saver) ?? { name: `${process.pid}-${++saverCount}`, runs: new Map() };
  savers.set(saver, state);
  return state;
}

/**
 * Without a saver a checkpoint has no values, so they are taken from the channels.
 * @param {Loop} loop
 * @param {string | null} parent
 * @returns {FullRow}
 */
function rowOf(loop, parent) {
  const held = Object.entries(loop.channels).flatMap(([name, channel]) => {
    const kind = channel.lc_graph_name;
    try {
      if (kind === "DeltaChannel")
        return [[name, { lc: 2, type: "delta_snapshot", value: inertCopy(channel.get()) }]];
      return kind === "UntrackedValue" ? [] : [[name, inertCopy(channel.checkpoint())]];
    } catch (error) {
      if (/** @type {Error} */ (error).name !== "EmptyChannelError") throw error;
      return [];
    }
  });
  const { counters_since_delta_snapshot, ...metadata } = loop.checkpointMetadata;
  const checkpoint = jsonBytes({ ...loop.checkpoint, channel_values: Object.fromEntries(held) });
  return {
    ns: namespaceOf(loop),
    id: loop.checkpoint.id,
    parent,
    type: "json",
    checkpoint,
    metadata: jsonBytes({ ...namesIn(loop.config), ...metadata }),
  };
}

/**
 * Takes the bytes that a saver in memory has made, so that no `toJSON` of the program's runs twice.
 * @param {any} MemorySaver
 */
function watchMemorySaver(MemorySaver) {
  memorySavers.push(MemorySaver);
  /**
   * @param {string} name
   * @param {(saver: any, place: { thread: string, ns: string, at: string }, given: any[]) => void}
   *   look
   */
  const watch = (name, look) => {
    const original = MemorySaver.prototype[name];
    MemorySaver.prototype[name] = async function (/** @type {any[]} */ ...given) {
      const result = await original.apply(this, given);
      const {
        thread_id: thread,
        checkpoint_ns: ns = "",
        checkpoint_id: at,
      } = given[0].configurable;
      if (kindOf(this) === "memory") spool.guarded(() => look(this, { thread, ns, at }, given));
      return result;
    };
  };
  watch("put", (saver, { thread, ns, at }, [config, { id }]) => {
    const [checkpoint, stored] = saver.storage[thread][ns][id];
    const metadata = jsonBytes({ ...namesIn(config), ...parseBytes(stored) });
    const row = {
      ns,
      id,
      parent: at ?? null,
      type: "json",
      checkpoint: new Uint8Array(checkpoint),
      metadata,
    };
    const { name, runs: underWay } = stateOf(saver);
    const run = ns ? null : (underWay.get(String(thread))?.given ?? null);
    spool.send({ type: "CheckpointSeen", thread: String(thread), row, run, saver: name });
  });
  watch("putWrites", (saver, { thread, ns, at }, [config, writes, task, path = ""]) => {
    const stored = saver.writes[JSON.stringify([thread, config.configurable.checkpoint_ns, at])];
    /** @type {WriteRow[]} */
    const rows = writes.map(
      (/** @type {[string, unknown]} */ [channel, written], /** @type {number} */ index) => {
        const idx = WRITE_INDEXES[channel] ?? index;
        const [type, value] = [
          written instanceof Uint8Array ? "bytes" : "json",
          new Uint8Array(stored[`${task},${idx}`][2]),
        ];
        return {
          thread: String(thread),
          ns,
          checkpoint: at,
          task,
          path,
          idx,
          channel,
          type,
          value,
        };
      },
    );
    if (rows.length) spool.send({ type: "WritesSeen", rows });
  });
}

/**
 * LangGraph.js stores none of what a run is given.
 * @param {Graph} graph
 * @param {Loop} loop
 * @returns {RunSeen}
 */
function settingsOf(graph, { config }) {
  /** @type {string[][]} */
  const unrecorded = [];
  const own = Object.entries(config.configurable ?? {}).filter(([key]) => !NOT_SETTINGS.test(key));
  const given = {
    context: inertSettings(config.context, ["context"], unrecorded),
    config: inertSettings(Object.fromEntries(own), ["config"], unrecorded),
    recursion_limit: config.recursionLimit,
  };
  if (!places.has(graph.nodes)) places.set(graph.nodes, placeOf(graph));
  return { test: "", given, place: places.get(graph.nodes) ?? null, unrecorded };
}

/** @param {string} file */
function isProgram(file) {
  // It may be named without its ending or through a link, or be what a source file was compiled to.
  const stem = (/** @type {string} */ path) => basename(path).replace(/\.[cm]?[jt]sx?$/, "");
  const program = process.argv[1];
  return (
    !program ||
    !existsSync(program) ||
    !statSync(program).isFile() ||
    stem(realpathSync(program)) === stem(file)
  );
}

/**
 * Returns where the graph can be loaded again: its own file, or else the whole program.
 * @param {Graph} graph
 * @returns {GraphPlace | null}
 */
function placeOf(graph) {
  const declared = declarationOf(graph);
  const file = declared?.standsAlone ? declared.file : process.argv[1];
  if (!file || !isUsers(file) || (!declared?.standsAlone && process.argv.length > 2)) return null;
  try {
    const digest = createHash("sha256").update(readFileSync(file)).digest("hex");
    return {
      file,
      name: declared?.standsAlone ? declared.name : "__main__",
      python: process.execPath,
      digest,
      imported: !isProgram(file),
    };
  } catch {
    return null;
  }
}

/**
 * @param {Loop} loop
 * @param {import("./internals.mjs").Task | null} task
 * @param {unknown} error
 */
function sendFailure(loop, task, error) {
  const run = runs.get(loop);
  if (!run || !error || bubblesUp(error) || run.saver === "encrypting") return;
  const [checkpoint, failure] = [
    task?.checkpoint ?? loop.checkpoint.id,
    failureOf(error, task?.name),
  ];
  spool.send({
    type: "FailureSeen",
    thread: run.thread,
    checkpoint,
    task: task?.id ?? null,
    failure,
    elsewhere: run.saver === "own",
  });
}

/**
 * Returns a referee that lets a task's call go as it is, and notes it.
 * @returns {import("./models.mjs").Referee | undefined}
 */
function onlooker() {
  const run = runs.get(/** @type {Loop} */ (here().task?.loop));
  if (!run || run.saver === "encrypting" || spool.isClosed) return undefined;
  /** @type {Begun} */
  let begun;
  /** @type {HttpRequest | null} */
  let http = null;
  return {
    async begun(call) {
      begun = call;
      return {};
    },
    async ready(call) {
      http = call.http;
      return {};
    },
    async ended(ended) {
      const seen = { thread: run.thread, run: run.began, elsewhere: run.saver === "own" };
      spool.guarded(() =>
        spool.send({
          type: "CallSeen",
          ...seen,
          begun: http ? { ...begun, sent: null } : begun,
          ended: { ...ended, http },
        }),
      );
    },
    refuse: () => Promise.reject(new Error("The recorder refuses nothing.")),
  };
}

/** A bundle has LangChain's code in it, and loads none of its files. */
function watchForBundles() {
  let isSeen = false;
  for (const name of /** @type {const} */ (["Pregel", "BaseChatModel", "tool"])) {
    whenLoaded(name, () => {
      isSeen = true;
    });
  }
  const check = () => !isSeen && SET_BY_LANGCHAIN in globalThis && spool.mark("bundled");
  setInterval(check, BUNDLE_CHECK_MS).unref();
  process.on("exit", check);
}

if (process.env.INSPECTOR_RECORD_SPOOL) {
  spool.guarded(() => {
    spool.mark("started");
    whenLoaded("Pregel", (Pregel) => {
      if (Pregel.prototype._runLoop) spool.send({ type: "LangGraphSeen", language: "JavaScript" });
      else spool.giveUp("this LangGraph.js is newer than the inspector knows");
    });
    whenLoaded("MemorySaver", watchMemorySaver);
    superviseGraphs(aroundLoop, async (task, run) => {
      const isStored = !task.ns || task.loop.checkpointer || runs.get(task.loop)?.saver === "none";
      if (!task.isCall && isStored) task.takeCalls();
      const settled = await run();
      spool.guarded(() => sendFailure(task.loop, task, settled.error));
      return settled;
    });
    watchCompiling();
    watchModels(onlooker);
    watchForBundles();
  });
}
