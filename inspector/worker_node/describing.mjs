// What a compiled graph is made of: nodes, edges, subgraphs, source lines and schemas.
// Where a function is, and what it closes over, only V8's inspector can tell. It opens no port.

import { Session } from "node:inspector";
import { findSourceMap } from "node:module";
import { whenLoaded } from "./hooks.mjs";
import { END, nodeNames, START, stateChannels } from "./internals.mjs";
import { isUsers, madeAt, pathOf } from "./places.mjs";
import { subgraphsOf } from "./scene.mjs";

/** @import { DeclaredEdge, DeclaredNode, DeclaredShape, Description } from "./protocol.js" */
/** @import { Graph } from "./langgraph.js" */

const SLOT = "inspector.slot";
const BEFORE_PARAMETERS = /^(async\s*)?function\b[^(]*/;
const DEEPEST_REFERENCE = 4;
const ASKS_A_MODEL =
  /\b(new Chat\w+|initChatModel|createAgent|generateText|streamText)\b|\/chat\/completions|\/v1\/messages/;

/** @type {WeakMap<object, Function>} The user's function, for each tool that `tool()` made. */
const toolFunctions = new WeakMap();

export function watchTools() {
  whenLoaded("tool", (tool) => (/** @type {any[]} */ ...given) => {
    const made = tool(...given);
    toolFunctions.set(made, given[0]);
    return made;
  });
}

/** A look into V8, to be closed soon: while it is open, code runs slowly. */
class Engine {
  #session = new Session();
  /** @type {Map<string, string>} The URL of each script, by its id. */
  scripts = new Map();
  /** @type {[[string, number], number][]} Where each function that was placed ends. */
  lastLines = [];
  /** @type {{ value?: any }} Values pass to and from the inspector through this. */
  #slot = {};

  /**
   * @template T
   * @param {(engine: Engine) => T} work
   * @returns {T}
   */
  static using(work) {
    const engine = new Engine();
    Object.defineProperty(globalThis, Symbol.for(SLOT), {
      value: engine.#slot,
      configurable: true,
    });
    engine.#session.connect();
    engine.#session.on("Debugger.scriptParsed", ({ params }) =>
      engine.scripts.set(params.scriptId, params.url),
    );
    engine.#post("Debugger.enable");
    try {
      return work(engine);
    } finally {
      engine.#session.disconnect();
    }
  }

  get usersFiles() {
    return [...new Set([...this.scripts.values()].map(pathOf).filter(isUsers))].sort();
  }

  /**
   * A session in the same thread is answered at once.
   * @param {string} method
   * @returns {any}
   */
  #post(method, params = {}) {
    let answer;
    this.#session.post(method, params, (_, result) => {
      answer = result;
    });
    return answer;
  }

  /**
   * @param {Function} code
   * @param {string} name
   */
  #internal(code, name) {
    this.#slot.value = code;
    const { result } = this.#post("Runtime.evaluate", {
      expression: `globalThis[Symbol.for("${SLOT}")].value`,
    });
    const { internalProperties = [] } = this.#properties(result);
    return internalProperties.find((/** @type {any} */ each) => each.name === name)?.value;
  }

  /** @param {{ objectId: string }} remote */
  #properties({ objectId }) {
    return this.#post("Runtime.getProperties", { objectId, ownProperties: true });
  }

  /**
   * Returns a function's file and line, in the source that the user wrote.
   * @param {unknown} code
   * @returns {[string, number] | undefined}
   */
  placeOf(code) {
    const at = typeof code === "function" && this.#internal(code, "[[FunctionLocation]]")?.value;
    const url = at && this.scripts.get(at.scriptId);
    if (!url) return undefined;
    const map = findSourceMap(url);
    /** @type {(line: number, column: number) => [string, number]} */
    const original = (line, column) => {
      const mapped = /** @type {any} */ (map?.findEntry(line, column));
      return mapped?.originalSource
        ? [pathOf(mapped.originalSource), mapped.originalLine + 1]
        : [pathOf(url), line + 1];
    };
    const place = original(at.lineNumber, at.columnNumber);
    // V8 places a function at its parameters, and tsx makes each file one line.
    const lines = String(code).replace(BEFORE_PARAMETERS, "").split("\n");
    const start = lines.length > 1 ? 0 : at.columnNumber;
    const end = original(at.lineNumber + lines.length - 1, start + String(lines.at(-1)).length - 1);
    if (end[0] === place[0] && end[1] > place[1]) this.lastLines.push([place, end[1]]);
    return place;
  }

  /**
   * Returns the objects and functions that a function's source names, outside itself.
   * @param {Function} code
   * @returns {unknown[]}
   */
  referencesOf(code) {
    const words = new Set(String(code).match(/[\w$]+/g));
    const scopes = this.#internal(code, "[[Scopes]]");
    const variables = (scopes ? this.#properties(scopes).result : [])
      .filter(
        (/** @type {any} */ scope) => scope.value?.objectId && scope.value.description !== "Global",
      )
      .flatMap((/** @type {any} */ scope) => this.#properties(scope.value).result);
    return variables.flatMap((/** @type {any} */ { name, value }) => {
      if (!words.has(name) || !value?.objectId) return [];
      const functionDeclaration = `function () { globalThis[Symbol.for("${SLOT}")].value = this }`;
      this.#post("Runtime.callFunctionOn", { objectId: value.objectId, functionDeclaration });
      return [this.#slot.value];
    });
  }
}

/**
 * Whether a node's code may call a model, as far as can be seen without running it.
 * @param {unknown} runnable
 */
export function refersToModel(runnable) {
  return Engine.using((engine) => {
    const seen = new Set();
    /**
     * @param {any} value
     * @param {number} depth
     * @returns {boolean}
     */
    function leadsToModel(value, depth) {
      if (Object(value) !== value || seen.has(value) || depth > DEEPEST_REFERENCE) return false;
      seen.add(value);
      const deeper = (/** @type {unknown} */ part) => leadsToModel(part, depth + 1);
      if (typeof value === "function") {
        if (value.prototype?._llmType) return true;
        if (!isUsers(engine.placeOf(value)?.[0] ?? "")) return false;
        return ASKS_A_MODEL.test(String(value)) || engine.referencesOf(value).some(deeper);
      }
      const kind = value.constructor?.name;
      if (kind === "ToolNode") return false;
      if (
        value._llmType ||
        value.graph?.lg_is_pregel ||
        ["AgentNode", "OpenAI", "AzureOpenAI", "Anthropic"].includes(kind)
      )
        return true;
      // CommonJS exports are getters.
      return Object.keys(value).some((key) => key !== "lc_kwargs" && deeper(value[key]));
    }
    return leadsToModel(runnable, 0);
  });
}

/**
 * @param {import("./loading.mjs").Loaded} loaded
 * @returns {Description}
 */
export function describe({ graph, library }) {
  return Engine.using((engine) => ({
    langgraph: library.version,
    shape: shapeOf(graph, engine),
    input_schema: inputSchema(graph),
    context_schema: jsonSchema(graph.builder?._configRuntimeSchema),
    files: engine.usersFiles,
    last_lines: engine.lastLines,
  }));
}

/** Returns the project's files that have been loaded. */
export function usersFiles() {
  return Engine.using((engine) => engine.usersFiles);
}

/**
 * @param {Graph} graph
 * @param {Engine} engine
 * @returns {DeclaredShape}
 */
function shapeOf(graph, engine) {
  const inner = subgraphsOf(graph);
  const nodes = nodeNames(graph).map((name) => [
    name,
    nodeOf(graph, name, inner.get(name), engine),
  ]);
  return {
    nodes: Object.fromEntries(nodes),
    edges: edgesOf(graph),
    channels: stateChannels(graph),
  };
}

/**
 * @param {Graph} graph
 * @param {string} name
 * @param {Graph | undefined} subgraph
 * @param {Engine} engine
 * @returns {DeclaredNode}
 */
function nodeOf(graph, name, subgraph, engine) {
  const { bound } = graph.nodes[name];
  const isUsersPlace = (/** @type {any} */ place) => place && isUsers(place[0]);
  const tools = (Array.isArray(bound?.tools) ? bound.tools : [])
    .map((/** @type {any} */ tool) => [
      tool.name,
      engine.placeOf(toolFunctions.get(tool) ?? tool.func ?? tool._call),
    ])
    .filter((/** @type {any[]} */ [, place]) => place);
  tools.sort(
    (/** @type {any[]} */ a, /** @type {any[]} */ b) => +isUsersPlace(b[1]) - +isUsersPlace(a[1]),
  );
  const made = madeAt(bound === subgraph && subgraph ? subgraph : graph);
  const hook =
    bound?.middleware?.[
      String(name.split(".").at(-1)).replace(/_(\w)/, (_, letter) => letter.toUpperCase())
    ];
  const own = [bound?.func, hook?.hook ?? hook].map((code) => engine.placeOf(code));
  const [file = null, line = null] =
    own.find(isUsersPlace) ?? (made ? [made.file, made.line] : (own[0] ?? []));
  return {
    name,
    file,
    line,
    users: Boolean(file && isUsers(file)),
    subgraph: subgraph ? shapeOf(subgraph, engine) : null,
    tools: Object.fromEntries(tools),
  };
}

/**
 * @param {Graph} graph
 * @returns {DeclaredEdge[]}
 */
function edgesOf(graph) {
  /** @type {DeclaredEdge[]} */
  const edges = [];
  const add = (
    /** @type {string} */ source,
    /** @type {string} */ target,
    conditional = false,
    label = target,
  ) => edges.push({ source, target, conditional, label: label === target ? null : label });
  const { builder } = graph;
  const names = nodeNames(graph);
  for (const [source, target] of builder?.allEdges ?? names.map((name) => [START, name]))
    add(source, target);
  for (const [source, branches] of Object.entries(builder?.branches ?? {})) {
    const anywhere = [...names.filter((name) => name !== source), END].map((name) => [name, name]);
    for (const { ends } of Object.values(/** @type {object} */ (branches))) {
      for (const [label, target] of ends ? Object.entries(ends) : anywhere)
        add(source, target, true, label);
    }
  }
  for (const name of names) {
    for (const target of graph.nodes[name].ends ?? []) add(name, target, true);
    if (!edges.some(({ source }) => source === name)) add(name, END);
  }
  return edges;
}

/**
 * Without a schema that exists at run time, only the keys are known.
 * @param {Graph} graph
 */
function inputSchema({ builder }) {
  if (!builder?._inputDefinition) return null;
  const own = builder._inputRuntimeDefinition;
  const known = jsonSchema(
    typeof own === "object" ? own : builder._schemaRuntimeDefinition,
  )?.properties;
  const keys = Object.keys(builder._inputDefinition);
  return {
    type: "object",
    properties: Object.fromEntries(keys.map((key) => [key, known?.[key] ?? {}])),
  };
}

/**
 * @param {any} schema
 * @returns {Record<string, any> | null}
 */
function jsonSchema(schema) {
  try {
    const made =
      schema?.getInputJsonSchema?.() ??
      schema?.toJSONSchema?.({ unrepresentable: "any", io: "input" });
    return made ? JSON.parse(JSON.stringify(made)) : null;
  } catch {
    return null;
  }
}
