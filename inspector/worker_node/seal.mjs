// The seal: whether the user's code may act outside this process, and stopping it before it does.
// It keeps an experiment from acting by accident, and is no sandbox.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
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
const LOOPBACK = ["localhost", "127.0.0.1", "::1"];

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
   * Returns if the act may happen. Otherwise it waits for the parent to end this process.
   * @param {Effect["kind"]} kind
   * @param {string[]} names Its target's, the usual one first.
   */
  act(kind, ...names) {
    const { pass, call, unsent, task } = here();
    if (unsent && kind === "network") {
      unsent(null);
      throw new Error("Cancel: the inspector only wants to see this request.");
    }
    // What a recorded program goes on doing after its load is sealed too, even beside a real run.
    const isProgram = Boolean(pass && !task && this.#loads.get(pass));
    if (!(this.#closed || isProgram) || pass?.open || (kind === "network" && call?.mayLeave))
      return;
    if (this.#allows(kind, names)) return;
    const lines = linesHere();
    const own = lines.findIndex(({ file }) => isUsers(file));
    const libraries = lines.slice(0, own < 0 ? undefined : own).map(({ file }) => file);
    if (libraries.some((file) => FREE.test(file) || (kind === "file" && LOGGERS.test(file))))
      return;
    if (kind === "network" && own < 0 && libraries.some((file) => EXPORTERS.test(file))) {
      throw new Error("The inspector sends no telemetry from an experiment.");
    }
    let answerable = task;
    while (answerable && !answerable.replayable) answerable = answerable.outer;
    void ask("Acting", {
      effect: {
        kind,
        target: names[0],
        file: lines[own]?.file ?? null,
        line: lines[own]?.line ?? null,
      },
      replayable: answerable?.replayable ? [answerable.replayable] : [],
      loading: this.#isLoading || isProgram,
      left_over: this.#forGood && !this.#hasBegun && !this.#isLoading,
    });
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  }

  /**
   * @param {Effect["kind"]} kind
   * @param {string[]} names
   */
  #allows(kind, names) {
    const { allow = [], folder = "" } = this.permit;
    if (allow.includes("all")) return true;
    const words = allow.map((word) => (URL.canParse(word) && new URL(word).hostname) || word);
    const paths = allow.map((word) =>
      realPath(resolve(folder, word.replace(/^~(?=$|[/\\])/, homedir()))),
    );
    if (kind !== "process") paths.push(...this.temporary);
    return names.some((name) => {
      if (isAbsolute(name)) return lineage(realPath(name)).some((path) => paths.includes(path));
      const aliases = LOOPBACK.includes(name) ? LOOPBACK : [name.toLowerCase()];
      return aliases.some((alias) => words.some((word) => isNamed(alias, word.toLowerCase())));
    });
  }
}

/**
 * @param {string} name
 * @param {string} word
 */
function isNamed(name, word) {
  return name === word || (word.startsWith("*.") && name.endsWith(word.slice(1)));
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
