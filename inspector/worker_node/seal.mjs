// The seal: whether the user's code may act outside this process, and stopping it before it does.
// It keeps an experiment from acting by accident, and is no sandbox.

import { realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { here, within } from "./context.mjs";
import { ask } from "./link.mjs";
import { isUsers, linesHere } from "./places.mjs";

/** @import { Effect, Permit } from "./protocol.js" */

/** @param {string[]} paths Within `node_modules`. */
const inPackages = (...paths) =>
  new RegExp(`node_modules.(${paths.join("|").replaceAll("/", ".")})\\b`);

// Each counts only between the act and the user's own line. They are narrow on purpose: all of
// Google's APIs are called through its library for tokens, and all of MongoDB's through `sdam`.
const FREE = inPackages(
  ...[
    "tsx",
    "esbuild",
    "@langchain/core/(dist|src)/utils/tiktoken",
    "mongodb/(lib|src)/sdam/monitor",
  ],
  // Fetching a token, as a model's client does before its request.
  ...["(google-auth-library/build/src/)?gtoken", "gcp-metadata", "@azure/(identity|msal-node)"],
  ...["@aws-sdk/credential-provider", "@aws-sdk/token-providers"],
);
const LOGGERS = inPackages("pino", "sonic-boom", "winston", "bunyan", "log4js", "streamroller");
const EXPORTERS = inPackages(
  "@opentelemetry",
  "@sentry",
  "@?langfuse",
  "dd-trace",
  "posthog-node",
  "langsmith/dist/client",
);
const TRACING_VARIABLES = ["LANGSMITH", "LANGCHAIN"].flatMap((prefix) => [
  `${prefix}_TRACING`,
  `${prefix}_TRACING_V2`,
]);
// These drop a connection that fails, and make another.
const POOLS = inPackages("pg-pool", "undici");
const UNWINDING_MS = 250;
const MOST_STOPS = 50;
const DEEPEST_CAUSE = 5;

/**
 * What is thrown in place of an act. The process serves the next task only if this comes out of
 * the task or the tool: code that catches it might keep a fallback for later tasks.
 */
export class ActStopped extends Error {
  hasComeOut = false;

  /**
   * @param {Effect} effect
   * @param {boolean} isInPool
   */
  constructor(effect, isInPool) {
    super(`The inspector stopped this from reaching ${effect.target}.`);
    this.effect = effect;
    this.isInPool = isInPool;
  }
}

/**
 * Returns the stop that an error is, or was caused by.
 * @param {any} error
 * @returns {ActStopped | undefined}
 */
export function stopIn(error, depth = DEEPEST_CAUSE) {
  return error instanceof ActStopped ? error : depth ? stopIn(error?.cause, depth - 1) : undefined;
}

/**
 * Notes that a stop has come out of a task or a tool. It may be an earlier task's, from a promise
 * that the code has kept.
 * @param {import("./internals.mjs").Task | undefined} task
 * @param {unknown} error
 */
export function cameOut(task, error) {
  const stop = stopIn(error);
  if (!task || !stop) return;
  task.stop ??= stop;
  task.stop.hasComeOut = true;
}

class Seal {
  /** @type {Permit} */
  permit = {};
  /** @type {Set<string>} The folders that `mkdtemp` made. A project may lie beside them. */
  temporary = new Set();
  #closed = false;
  #forGood = false;
  #hasBegun = false;
  #isLoading = false;
  /** @type {WeakMap<object, boolean>} The pass of each load, and whether that load is sealed. */
  #loads = new WeakMap();

  /** @param {Permit} permit */
  beginRequest(permit) {
    this.permit = permit;
    this.#hasBegun = false;
    this.#closed = this.#forGood || !permit.acts;
  }

  /** Once a task has run sealed, the seal stays closed, since its timers outlive it. */
  endRequest() {
    this.#closed = this.#forGood;
    this.#hasBegun = false;
  }

  beginTasks() {
    this.#hasBegun = true;
    this.#forGood ||= !this.permit.acts;
    if (this.#forGood) for (const name of TRACING_VARIABLES) process.env[name] = "false";
  }

  /**
   * Runs an import. It may act while it lasts, unless it is `sealed`.
   * @template T
   * @param {boolean} sealed
   * @param {() => T} work
   * @returns {Promise<Awaited<T>>}
   */
  async loading(sealed, work) {
    const pass = { open: !sealed };
    this.#loads.set(pass, sealed);
    this.#isLoading = true;
    try {
      return await within({ pass }, work);
    } finally {
      [pass.open, this.#isLoading] = [false, false];
    }
  }

  /** Whether the running code belongs to an import that is under way, or to a recorded program. */
  belongsToLoading() {
    const { pass, task } = here();
    return Boolean(pass && this.#loads.has(pass) && (pass.open || this.#loads.get(pass)) && !task);
  }

  /**
   * Lets some work act.
   * @template T
   * @param {() => T} work
   * @returns {Promise<Awaited<T>>}
   */
  async passing(work) {
    const pass = { open: true };
    try {
      return await within({ pass }, work);
    } finally {
      pass.open = false;
    }
  }

  /**
   * Returns if the act may happen. Otherwise it throws, or waits for the parent to end this process.
   * @param {Effect["kind"]} kind
   * @param {string[]} names Its target's, the usual one first.
   */
  act(kind, ...names) {
    const { pass, call, unsent, task, run } = here();
    if (unsent && kind === "network") {
      unsent(null);
      throw new Error("Cancel: the inspector only wants to see this request.");
    }
    // What a recorded program goes on doing after its load is sealed too, even beside a real run.
    if (!(this.#closed || this.#isProgram) || pass?.open) return;
    // What a task does about a stop, it would not have done in a real run.
    const isAllowed = (kind === "network" && call?.mayLeave) || this.#allows(kind, names);
    if (isAllowed && !task?.isStopped) return;
    const lines = linesHere();
    const own = lines.findIndex(({ file }) => isUsers(file));
    const libraries = lines.slice(0, own < 0 ? undefined : own).map(({ file }) => file);
    if (libraries.some((file) => FREE.test(file) || (kind === "file" && LOGGERS.test(file))))
      return;
    if (kind === "network" && own < 0 && libraries.some((file) => EXPORTERS.test(file))) {
      throw new Error("The inspector sends no telemetry from an experiment.");
    }
    const { file = null, line = null } = lines[own] ?? {};
    const stop = new ActStopped(
      { kind, target: names[0], file, line, node: task?.path.join("/") ?? null },
      libraries.some((library) => POOLS.test(library)),
    );
    if (!task || !run || ++task.stops > MOST_STOPS) return this.endProcess(stop);
    // What an earlier request has left running is not this one's fault, and only fails.
    if (!run.isOver && !task.stop) {
      task.stop = stop;
      setTimeout(() => task.hasUnwound || this.endProcess(stop), UNWINDING_MS).unref();
    }
    throw stop;
  }

  get #isProgram() {
    const { pass, task } = here();
    return Boolean(pass && !task && this.#loads.get(pass));
  }

  /**
   * Waits for the parent to end this process.
   * @param {ActStopped} stop
   */
  endProcess(stop, task = here().task) {
    const replayable = task?.answerable?.replayable;
    const isEarly = this.#forGood && !this.#hasBegun && !this.#isLoading;
    void ask("Acting", {
      effect: (task?.stop ?? stop).effect,
      replayable: replayable ? [replayable] : [],
      loading: this.#isLoading || this.#isProgram,
      left_over: isEarly || Boolean(here().run?.isOver),
    });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  }

  /**
   * @param {Effect["kind"]} kind
   * @param {string[]} targets
   */
  #allows(kind, targets) {
    const { everything, names = [], endings = [], paths = [] } = this.permit.allowed ?? {};
    const isOpen = (/** @type {string} */ path) =>
      paths.includes(path) || (kind !== "process" && this.temporary.has(path));
    const isNamed = (/** @type {string} */ name) =>
      names.includes(name) || endings.some((ending) => name.endsWith(ending));
    return (
      everything ||
      targets.some((each) =>
        isAbsolute(each) ? lineage(realPath(each)).some(isOpen) : isNamed(each.toLowerCase()),
      )
    );
  }
}

/**
 * Follows links as far as the path exists.
 * @param {string} path
 * @returns {string}
 */
export function realPath(path) {
  try {
    return realpathSync(path);
  } catch {
    return dirname(path) === path ? path : join(realPath(dirname(path)), basename(path));
  }
}

/**
 * @param {string} path
 * @returns {string[]}
 */
function lineage(path) {
  return dirname(path) === path ? [path] : [path, ...lineage(dirname(path))];
}

export const seal = new Seal();
