// Loading the user's graph: from JavaScript, or from TypeScript through the project's tsx.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { Server } from "node:net";
import { basename, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { never } from "./context.mjs";
import { whenLoaded } from "./hooks.mjs";
import { hookedFileOf, libraryAt } from "./internals.mjs";
import { Refusal, untilIdle } from "./link.mjs";
import { declarationOf, watchCompiling } from "./places.mjs";
import { seal } from "./seal.mjs";

/** @import { Setup, Target } from "./protocol.js" */
/** @import { Graph, Library } from "./langgraph.js" */
/** @typedef {{ graph: Graph, library: Library }} Loaded */

const MAIN = "__main__";
const SCRIPT_PATIENCE_MS = 3000;
const MOST_REMEMBERED = 500;

/** The user's code threw while it was being loaded. */
export class LoadFailed extends Error {}

/** @type {Graph[]} The graphs that were compiled in this process, the newest last. */
export const compiled = [];
/** @type {Map<string, Promise<{ module?: any, ran?: Graph }>>} */
const imports = new Map();
/** @type {Map<string, Graph>} What factories gave, by their place and config. */
const products = new Map();
/** @type {((graph: Graph) => void) | undefined} */
let onRunWhileLoading;
let hasTsx = false;

export function watchLoading() {
  watchCompiling((graph) => {
    if (compiled.push(graph) > MOST_REMEMBERED) compiled.splice(MOST_REMEMBERED / 2, 1);
  });
  whenLoaded("Pregel", (Pregel) => {
    const stream = Pregel.prototype.stream;
    Pregel.prototype.stream = function (/** @type {unknown[]} */ ...given) {
      // A program that runs its graph as it loads goes no further than this, however late.
      if (!seal.belongsToLoading()) return stream.apply(this, given);
      onRunWhileLoading?.(this);
      return never();
    };
  });
}

/**
 * @param {Setup} setup
 * @param {Target} target
 * @param {string | null} [thread]
 */
export async function loadGraph(setup, target, thread = setup.thread) {
  try {
    const graph = await findGraph(setup, target, thread);
    return { graph, library: await libraryOf(graph) };
  } catch (error) {
    if (error instanceof SyntaxError) await locate(error, String(target.file));
    throw new LoadFailed("", { cause: error });
  }
}

/**
 * Adds its line to a module's syntax error, if it is in this file. Only `node --check` tells that.
 * @param {SyntaxError} error
 * @param {string} file
 */
async function locate(error, file) {
  const check = () => spawnSync(process.execPath, ["--check", file], { encoding: "utf8" });
  const { stderr } = await seal.passing(check);
  const line = stderr.includes(error.message) && /^.+:(\d+)$/m.exec(stderr)?.[1];
  if (line) error.stack = `${error}\n    at ${file}:${line}:1`;
}

/** @param {Graph} graph */
async function libraryOf(graph) {
  const file = hookedFileOf(graph);
  if (!file) {
    throw new Refusal(
      "This graph's LangGraph.js is bundled into another file, or is newer than this inspector knows.",
      "Name the graph's source file, or upgrade the inspector.",
      { option: "graph", value: "src/graph.ts:graph" },
    );
  }
  const library = await libraryAt(file);
  if (library.version.startsWith("0.")) {
    throw new Refusal(`The project has LangGraph.js ${library.version}, and a run needs 1.0.`);
  }
  return library;
}

/**
 * @param {Setup} setup
 * @param {Target} target
 * @param {string | null | undefined} thread
 */
async function findGraph(setup, target, thread) {
  const file = String(target.file);
  if (!imports.has(file)) imports.set(file, importFile(file, target, setup.root ?? dirname(file)));
  const { module = {}, ran } = await /** @type {Promise<any>} */ (imports.get(file));
  const isPlain = module.default && !asGraph(module.default) && typeof module.default === "object";
  const exported = { ...module, ...(isPlain ? module.default : {}) };
  if (exported.default === module.default && isPlain && !module.default.then)
    delete exported.default;
  const names = Object.keys(exported).filter((name) => asGraph(exported[name]));
  const only = new Set(names.map((name) => exported[name])).size === 1 ? names[0] : undefined;
  const name = target.name ?? ["graph", "default"].find((each) => each in exported) ?? only;

  const found = name && (await exported[name]);
  if (typeof found === "function") return made(found, `${file}:${name}`, setup, thread);
  const graph = asGraph(found) ?? declaredAs(name) ?? ((!name || name === MAIN) && ran);
  if (graph) return /** @type {Graph} */ (graph.compile?.() ?? graph);
  const lacks = name ? `no graph ${JSON.stringify(name)}` : "several graphs, or none";
  const remedy = /** @type {const} */ ({ option: "graph", value: `${basename(file)}:NAME` });
  throw new Refusal(`${basename(file)} exports ${lacks}.`, "", remedy).suggesting(
    name ?? "",
    names,
  );
}

/**
 * Returns a graph, a builder, or the graph of an agent.
 * @param {any} value
 * @returns {any}
 */
function asGraph(value) {
  if (value?.lg_is_pregel || (value?.addNode && value.compile)) return value;
  return value?.graph?.lg_is_pregel && value.invoke ? value.graph : undefined;
}

/**
 * Finds a graph that is not exported, or whose file has not run to its end.
 * @param {unknown} name
 */
function declaredAs(name) {
  return name ? compiled.findLast((graph) => declarationOf(graph)?.name === name) : undefined;
}

/**
 * Calls a factory with the config, as the dev server does.
 * @param {Function} factory
 * @param {string} place
 * @param {Setup} setup
 * @param {unknown} thread
 */
async function made(factory, place, setup, thread) {
  const configurable = { ...setup.config, ...(thread ? { thread_id: thread } : {}) };
  const context = setup.context ? setup.context.value : setup.kept_context;
  const key = JSON.stringify([place, factory.length ? [configurable, context] : null]);
  if (!products.has(key)) {
    const product = asGraph(await seal.passing(() => factory({ configurable, context })));
    if (!product) throw new Refusal(`${place} is a function that returns no graph.`);
    products.set(key, product.compile?.() ?? product);
  }
  return /** @type {Graph} */ (products.get(key));
}

/**
 * A recorded program is loaded sealed.
 * @param {string} file
 * @param {Target} target
 * @param {string} root
 */
async function importFile(file, target, root) {
  const isTypeScript = /\.[cm]?tsx?$/.test(file);
  if (isTypeScript || existsSync(join(root, "tsconfig.json")))
    await registerTsx(file, isTypeScript);
  if (target.script) keepProgramInCheck(file);
  /** @type {{ module?: any, ran?: Graph }} */
  const found = {};
  const running = new Promise((resolve) => {
    onRunWhileLoading = (graph) => resolve(Object.assign(found, { ran: found.ran ?? graph }));
  });
  return seal.loading(Boolean(target.script), async () => {
    const imported = import(pathToFileURL(file).href).then(async (module) => {
      found.module = module;
      await module[target.name ?? "graph"];
      // A `main()` that is not awaited may still be on its way to the graph.
      if (target.script) await sleep(SCRIPT_PATIENCE_MS, undefined, { ref: false });
    });
    await untilIdle(Promise.race([imported, running]));
    return found;
  });
}

/**
 * Lets a program be loaded with no arguments, beside itself, and without ending this process.
 * @param {string} file
 */
function keepProgramInCheck(file) {
  process.argv = [process.execPath, file];
  const { exit } = process;
  process.exit = (status) => /** @type {never} */ (seal.belongsToLoading() || exit(status));
  Server.prototype.listen = /** @this {any} */ function () {
    return this;
  };
}

/**
 * Node's own stripping of types fails on enums and paths.
 * @param {string} file
 * @param {boolean} needed
 */
async function registerTsx(file, needed) {
  if (hasTsx) return;
  // The dev server brings one, which pnpm keeps out of the project's own folder.
  const ways = [[], ["@langchain/langgraph-cli/package.json", "@langchain/langgraph-api"]];
  for (const way of ways) {
    let found;
    try {
      found = [...way, "tsx"].reduce((from, name) => createRequire(from).resolve(name), file);
    } catch {
      continue;
    }
    await seal.passing(() => import(pathToFileURL(found).href));
    hasTsx = true;
    return;
  }
  if (needed) {
    throw new Refusal(
      `${basename(file)} is TypeScript, and its project has no tsx to load it with.`,
      "Install it: npm install --save-dev tsx",
    );
  }
}
