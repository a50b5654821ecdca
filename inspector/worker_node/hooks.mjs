// Getting hold of LangGraph's and LangChain's classes as they are loaded. A project may have
// several copies of a package, each as an ES module and as CommonJS, and every one must be seen.
// Node also loads this file on its loader thread, for `load`.

import Module, { createRequire } from "node:module";
import { fileURLToPath, pathToFileURL } from "node:url";

/** The names that each file hands over. */
const WANTED = /** @type {const} */ ({
  "langgraph/dist/pregel/index": ["Pregel"],
  "langgraph/dist/pregel/retry": ["_runWithRetry"],
  "langgraph/dist/interrupt": ["interrupt"],
  "langgraph-checkpoint/dist/memory": ["MemorySaver"],
  "core/dist/language_models/chat_models": ["BaseChatModel"],
  "core/dist/tracers/tracer_langchain": ["LangChainTracer"],
  "core/dist/tools/index": ["tool", "StructuredTool"],
});
const KEY = "inspector.loaded";

/** @typedef {(typeof WANTED)[keyof typeof WANTED][number]} Wanted */
/** @typedef {(loaded: any, file: string) => any} Patch It may return what is to stand in. */

/** @type {Map<Wanted, Patch[]>} */
const patches = new Map();

/**
 * @param {Wanted} name
 * @param {Patch} patch
 */
export function whenLoaded(name, patch) {
  if (!patches.size) install();
  patches.set(name, [...(patches.get(name) ?? []), patch]);
}

function install() {
  const handOver = (/** @type {Wanted} */ name, /** @type {any} */ loaded, place = "") => {
    const file = place.startsWith("file:") ? fileURLToPath(place) : place;
    return (patches.get(name) ?? []).reduce((made, patch) => patch(made, file) ?? made, loaded);
  };
  Object.defineProperty(globalThis, Symbol.for(KEY), { value: handOver, configurable: true });
  // The older way is deprecated from Node 26 on. Before that, the newer one breaks other loaders.
  const modules = /** @type {any} */ (Module);
  if (Number.parseInt(process.versions.node, 10) < 26) Module.register(import.meta.url);
  else
    modules.registerHooks({
      load: (/** @type {any[]} */ ...[url, context, next]) => extended(url, next(url, context)),
    });
  const prototype = /** @type {any} */ (Module.prototype);
  const compile = prototype._compile;
  prototype._compile = function (/** @type {any[]} */ ...[source, file, ...rest]) {
    const names = file.endsWith(".cjs") ? wantedIn(file) : [];
    const added = names.map((name) => handingOver(name, `exports.${name}`, "__filename"));
    return compile.call(this, source + added.join(""), file, ...rest);
  };
}

/** @type {import("node:module").LoadHook} */
export async function load(url, context, next) {
  return extended(url, await next(url, context));
}

/**
 * @param {string} url
 * @param {import("node:module").LoadFnOutput} loaded
 */
function extended(url, loaded) {
  const names = loaded.format === "module" ? wantedIn(url) : [];
  if (!names.length) return loaded;
  const source = Buffer.from(/** @type {any} */ (loaded.source)).toString();
  const added = names.map((name) => handingOver(name, name, "import.meta.url"));
  return { ...loaded, source: source + added.join("") };
}

/**
 * @param {string} place
 * @returns {readonly Wanted[]}
 */
function wantedIn(place) {
  const within = /(?:@|%40)langchain\/([\w/-]+)\.c?js(\?.*)?$/.exec(
    place.replaceAll("\\", "/"),
  )?.[1];
  return WANTED[/** @type {keyof typeof WANTED} */ (within)] ?? [];
}

/**
 * A release without the name loads as it is.
 * @param {string[]} parts
 */
function handingOver(...[name, variable, place]) {
  const call = `globalThis[Symbol.for("${KEY}")]("${name}", ${variable}, ${place})`;
  return `\n;try { ${variable} = ${call}; } catch {}\n`;
}

/**
 * Loads another file of the same copy and build of a package.
 * @param {string} file
 * @param {string} relative Without its ending.
 * @returns {Promise<any>}
 */
export async function beside(file, relative) {
  if (file.endsWith(".cjs")) return createRequire(file)(`${relative}.cjs`);
  return import(new URL(`${relative}.js`, pathToFileURL(file)).href);
}
