// Lines of the user's source: where an error was thrown, and where a graph was made.

import { readFileSync } from "node:fs";
import { dirname, isAbsolute, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { whenLoaded } from "./hooks.mjs";

/** @import { Failure } from "./protocol.js" */
/** @import { Graph } from "./langgraph.js" */
/** @typedef {{ file: string, line: number, function: string }} Line */

const OURS = dirname(fileURLToPath(import.meta.url)) + sep;
const FRAME = /^\s+at (?:async )?(?:(.*?) \()?(.+?):(\d+):\d+\)?$/;
const MOST_CAUSES = 5;

/**
 * Returns the path of a file that may be named by its URL.
 * @param {string} place
 */
export function pathOf(place) {
  return place.startsWith("file:") ? fileURLToPath(place) : place;
}

/** @param {string} file */
export function isUsers(file) {
  return isAbsolute(file) && !file.startsWith(OURS) && !file.includes(`${sep}node_modules${sep}`);
}

/**
 * @param {string} stack
 * @returns {Line[]} The innermost first.
 */
function linesIn(stack) {
  return stack.split("\n").flatMap((text) => {
    const found = FRAME.exec(text);
    return found ? [{ file: pathOf(found[2]), line: +found[3], function: found[1] ?? "" }] : [];
  });
}

/** Returns the lines that led here, the innermost first. */
export function linesHere() {
  const limit = Error.stackTraceLimit;
  Error.stackTraceLimit = 100;
  const { stack } = new Error();
  Error.stackTraceLimit = limit;
  return linesIn(String(stack));
}

/** @param {string} file */
export function sourceLines(file) {
  try {
    return readFileSync(file, "utf8").split(/\r?\n/);
  } catch {
    return [];
  }
}

/**
 * @param {any} error
 * @param {string | null} node
 * @returns {Failure}
 */
export function failureOf(error, node = null) {
  if (!(error instanceof Error)) return { type: "Error", message: String(error), node };
  const lines = linesIn(String(error.stack)).filter(({ file }) => isAbsolute(file));
  const frames = lines
    .filter(({ file }) => !file.startsWith(OURS))
    .map((line) => {
      const users = isUsers(line.file);
      const code = users ? (sourceLines(line.file)[line.line - 1] ?? "").trim() : "";
      // V8 names a node's function after the object of LangGraph's that holds it.
      const name = line.function.replace(/^RunnableCallable\.(func$)?| \[as \w+\]$/g, "");
      return { ...line, function: name || "<anonymous>", code, users };
    });
  const causes = [];
  for (
    let at = /** @type {any} */ (error).cause;
    at && causes.length < MOST_CAUSES;
    at = at.cause
  ) {
    causes.push(String(at));
  }
  const isSlip = error instanceof TypeError || error instanceof ReferenceError;
  return {
    type: String(error.name),
    message: String(error.message),
    node,
    traceback: String(error.stack),
    frames: frames.reverse(),
    causes,
    ours: isSlip && Boolean(lines[0]?.file.startsWith(OURS)),
  };
}

/** @type {WeakMap<object, Line>} By its table of nodes, which the copies of a graph share. */
const madeAtLine = new WeakMap();

/**
 * Notes where each graph is compiled.
 * @param {(graph: Graph) => void} [onMade]
 */
export function watchCompiling(onMade) {
  whenLoaded("Pregel", (Pregel) => {
    const validate = Pregel.prototype.validate;
    Pregel.prototype.validate = function () {
      const key = this.nodes;
      const line = madeAtLine.has(key) ? undefined : linesHere().find(({ file }) => isUsers(file));
      if (line) madeAtLine.set(key, line);
      onMade?.(this);
      return validate.call(this);
    };
  });
}

/** @param {Graph} graph */
export function madeAt(graph) {
  return madeAtLine.get(graph.nodes);
}

const DECLARATION =
  /^(export\s+)?(?:(default)\b|(?:const|let|var)\s+([\w$]+)|(?:async\s+)?function\s+([\w$]+))(.*)/;

/**
 * Returns the top-level declaration in which a graph was compiled. `standsAlone` says that
 * importing its file is enough to get the graph.
 * @param {Graph} graph
 */
export function declarationOf(graph) {
  const made = madeAt(graph);
  const above = made ? sourceLines(made.file).slice(0, made.line) : [];
  const found = above.map((text) => DECLARATION.exec(text)).findLast(Boolean);
  if (!made || !found) return undefined;
  const [, exported, isDefault, variable, factory, rest] = found;
  const isFunction = Boolean(factory) || /^[^=]*=\s*(async\b|function\b|\()/.test(rest);
  const standsAlone = !isFunction || Boolean(exported && /^[^(]*\((\)|_?config\b)/.test(rest));
  return { file: made.file, name: isDefault ?? variable ?? factory, standsAlone };
}
