// Editing a checkpoint's state. Edits are made in the stored JSON, since a field that is set on a
// loaded message may not be saved.

import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import {
  channelKind,
  hasReducer,
  isInternal,
  NULL_TASK,
  SENDS,
  START,
  sendsIn,
  stateChannels,
} from "./internals.mjs";
import { notice, Refusal, unlessRefused } from "./link.mjs";
import { resent } from "./resending.mjs";
import { nextVersion } from "./rows.mjs";
import { reasons } from "./scene.mjs";
import { alignCopies, CallEdits, callIn } from "./tool_calls.mjs";
import { jsonBytes, parseBytes } from "./wire.mjs";

/** @import { Departure, Edit, EditMade, FullRow } from "./protocol.js" */
/** @import { Send } from "./resending.mjs" */
/** @import { HeldRows } from "./rows.mjs" */
/** @import { Scene } from "./scene.mjs" */

/** @type {Record<string, string>} */
const MESSAGE_CLASSES = {
  ai: "AIMessage",
  assistant: "AIMessage",
  human: "HumanMessage",
  user: "HumanMessage",
  system: "SystemMessage",
  tool: "ToolMessage",
};

/** What is wrong with an edit, as the end of a sentence about its path. */
class Mismatch extends Refusal {}

const isMap = (/** @type {any} */ value) =>
  value !== null && typeof value === "object" && !Array.isArray(value);
const isMessage = (/** @type {any} */ value) =>
  value?.lc === 1 && /Message(Chunk)?$/.test(value.id?.at(-1));
const builtIn = (/** @type {any} */ value) =>
  value?.lc === 2 ? (value.id?.[0] ?? value.type) : undefined;
const defined = (/** @type {any} */ value) => (builtIn(value) === "undefined" ? undefined : value);
const kindOf = (/** @type {any} */ value) => (Array.isArray(value) ? "list" : typeof value);

/**
 * Makes the edits, and returns what each changed. Without a scene, no code checks them.
 * @param {HeldRows} rows
 * @param {Departure} departure
 * @param {Scene} [scene]
 */
export async function applyEdits(rows, departure, scene, isNewTurn = false) {
  const { at, edits, as_node } = departure;
  const patch = new Patch(rows, at, scene);
  if (scene && !patch.graph)
    notice("This subgraph is built as its node runs: no schema checks the edit.");
  const made = [];
  for (const edit of edits) {
    try {
      made.push(await patch.apply(edit));
    } catch (error) {
      if (error instanceof Mismatch) error.message = `${edit.label} ${error.message}`;
      throw error;
    }
  }
  const unedited = /** @type {FullRow} */ (rows.at(at.ns, at.id));
  const sends = sendsIn(rows.stored(at.ns, at.id).channel_values);
  const [before, after] = [[...patch.before.values()], [...patch.changed.values()]];
  await alignCopies(before, after);
  patch.calls = new CallEdits(before, after);
  patch.store(patch.changed);
  // Both drop the work that is due.
  if (as_node || isNewTurn) return made;
  const sent = await resent(patch, departure, unedited);
  const held = patch.values[SENDS];
  if (!isDeepStrictEqual(sent, sendsIn(patch.values)))
    patch.store(new Map([[SENDS, held === sendsIn(patch.values) ? sent : [held[0], sent]]]));
  await restartStaleWork(patch, departure, sends, sent);
  return made;
}

/**
 * Forgets the work of the step that, as the parent finds, would not see the edit.
 * @param {Patch} patch
 * @param {Departure} departure
 * @param {Send[]} before
 * @param {Send[]} after
 */
async function restartStaleWork({ rows, graph, changed }, { at, tasks = [] }, before, after) {
  const reads = (/** @type {string} */ name) => {
    const node = graph?.nodes[name];
    const inner = node?.bound?.builder?._inputDefinition;
    return (
      !node ||
      changed.has(START) ||
      Object.values(node.channels).some((each) => changed.has(each) && (!inner || each in inner))
    );
  };
  const gist = (/** @type {Send} */ send) => JSON.stringify([send.node, callIn(send) ?? send.args]);
  const writes = rows.writesAt(at.ns, at.id);
  const restart = await unlessRefused("Edited", {
    writes,
    replaced: [...changed.keys()].filter((name) => !isInternal(name) && !hasReducer(graph, name)),
    readers: tasks.map(({ node }) => node).filter(reads),
    sends_before: before.map(gist),
    sends_after: after.map(gist),
  });
  for (const write of writes) {
    if (restart.dropped.some(([, , task, index]) => task === write.task && index === write.idx))
      rows.drop(write);
  }
  for (const ns of restart.namespaces) rows.forget(ns);
}

export class Patch {
  /** @type {Map<string, any>} The edited channels' values. */
  changed = new Map();
  /** @type {Map<string, any>} */
  before = new Map();
  calls = new CallEdits([], []);

  /**
   * @param {HeldRows} rows
   * @param {import("./protocol.js").Place} at
   * @param {Scene} [scene]
   */
  constructor(rows, at, scene) {
    this.rows = rows;
    this.at = at;
    this.scene = scene;
    this.graph = scene?.graphOf(at.ns);
    this.checkpoint = rows.stored(at.ns, at.id);
    this.values = this.checkpoint.channel_values;
  }

  /**
   * @param {Edit} edit
   * @returns {Promise<EditMade>}
   */
  async apply({ path: given, value, merge, label }) {
    const path = this.#redirected(given);
    const [name, ...rest] = path;
    const whole = await this.#current(name, !rest.length);
    const isMerged = merge && value && !rest.length && hasReducer(this.graph, name);
    const merged = isMerged ? await this.#merged(name, whole, value.value) : undefined;
    /** @type {any[]} */
    let sides = [];
    const edited = assign(whole, rest, (old, neighbour) => {
      if (!value && old === undefined) throw new Mismatch("has no value to remove.");
      const made = merged ?? (value ? asStored(value.value, old ?? neighbour) : undefined);
      if (old === undefined && typeof rest.at(-1) === "string")
        notice(`${label} did not exist, and is added.`);
      sides = [old, made];
      return made;
    });
    const isChecked = await this.#validate(name, whole, edited);
    const [old, made] = sides;
    if (!isChecked && old != null && made != null && kindOf(old) !== kindOf(made)) {
      notice(`${label} was a ${kindOf(old)}, and is now a ${kindOf(made)}. No schema checks it.`);
    }
    if (!this.before.has(name)) this.before.set(name, whole);
    this.changed.set(name, edited);
    const blob = (/** @type {any} */ side) =>
      side === undefined ? null : { type: "json", data: jsonBytes(side) };
    return { path, old: blob(old), new: blob(made) };
  }

  /**
   * At an input checkpoint, the input that is about to be written would undo the edit.
   * @param {any[]} path
   */
  #redirected(path) {
    const [name, input] = [path[0], defined(this.values[START])];
    if (!isMap(input) || !(name in input)) return path;
    const keepsEarlierTurns =
      name in this.checkpoint.channel_versions && (!this.graph || hasReducer(this.graph, name));
    return keepsEarlierTurns && Array.isArray(input[name]) ? path : [START, ...path];
  }

  /**
   * @param {string} name
   * @param {boolean} isReplaced
   */
  async #current(name, isReplaced) {
    if (this.changed.has(name)) return this.changed.get(name);
    const stored = defined(this.values[name]);
    if ((name === START || name === SENDS) && stored !== undefined) return stored;
    const known = this.graph
      ? stateChannels(this.graph)
      : Object.keys(this.checkpoint.channel_versions).filter((each) => !isInternal(each));
    if (!known.includes(name))
      throw new Refusal(`The state has no channel '${name}'.`).suggesting(name, known);
    if (channelKind(this.graph, name) === "UntrackedValue") {
      throw new Refusal(`${name} is untracked: no checkpoint holds it.`, "Pass it in an input.", {
        option: "input",
      });
    }
    const isUpdated = this.rows
      .writesAt(this.at.ns, this.at.id)
      .some((row) => row.task === NULL_TASK && row.channel === name);
    if (this.scene && this.graph && (stored === undefined || isUpdated)) {
      return this.#asJson((await this.scene.state(this.at.ns, this.at.id)).values[name]);
    }
    if (stored === undefined && !isReplaced) {
      throw new Refusal(
        `This checkpoint does not store ${name}.`,
        "Set the whole channel, or name the graph.",
        { option: "graph" },
      );
    }
    return builtIn(stored) === "delta_snapshot" ? stored.value : stored;
  }

  /** @param {unknown} value */
  async #asJson(value) {
    return defined(parseBytes((await /** @type {Scene} */ (this.scene).blob(value)).data));
  }

  /**
   * @param {unknown} stored
   * @returns {Promise<any>}
   */
  async #loaded(stored) {
    return stored === undefined
      ? undefined
      : this.scene?.saver.value({ type: "json", value: jsonBytes(stored) });
  }

  /**
   * @param {string} name
   * @param {unknown} old
   * @param {unknown} update
   */
  async #merged(name, old, update) {
    notice(`As the node's output, ${name} goes through its reducer.`);
    try {
      const channel = this.graph?.channels[name].fromCheckpoint(await this.#loaded(old));
      channel.update([await this.#loaded(asStored(update))]);
      return await this.#asJson(channel.get());
    } catch (error) {
      throw new Mismatch(`is rejected by its reducer: ${reasons(error)}.`);
    }
  }

  /**
   * Refuses what the state's schema does not take, and returns whether there is one.
   * @param {string} name
   * @param {any} old
   * @param {any} edited
   */
  async #validate(name, old, edited) {
    const declared = this.graph?.builder?._schemaRuntimeDefinition;
    const field = (declared?.fields ?? declared?.shape)?.[name];
    const schema = (field?.valueSchema ?? field)?.["~standard"];
    if (!schema || edited === undefined) return false;
    const [found, earlier] = await Promise.all(
      [edited, old].map(async (each) => schema.validate(await this.#loaded(each))),
    );
    // What was stored may not fit either, as a Date that came back as text.
    if (found.issues && (old === undefined || reasons(found) !== reasons(earlier))) {
      throw new Mismatch(`does not fit the state's schema: ${reasons(found)}.`);
    }
    return true;
  }

  /**
   * Puts the checkpoint among the rows, with these values.
   * @param {Map<string, unknown>} values
   */
  store(values) {
    const { ns, id } = this.at;
    const row = /** @type {FullRow} */ (this.rows.at(ns, id));
    const [versions, metadata] = [this.checkpoint.channel_versions, parseBytes(row.metadata)];
    for (const [name, value] of values) {
      const counted = name in (metadata.counters_since_delta_snapshot ?? {});
      const isDelta = this.graph
        ? channelKind(this.graph, name) === "DeltaChannel"
        : counted || builtIn(this.values[name]) === "delta_snapshot";
      // PostgreSQL keeps a value by its version, so an edited one needs a new version.
      versions[name] = nextVersion(versions[name]);
      this.values[name] = isDelta ? { lc: 2, type: "delta_snapshot", value: value ?? [] } : value;
      if (this.values[name] === undefined) delete versions[name];
      if (counted) delete metadata.counters_since_delta_snapshot[name];
    }
    for (const write of this.rows.writesAt(ns, id)) {
      if (write.task === NULL_TASK && this.changed.has(write.channel)) this.rows.drop(write);
    }
    this.rows.add({
      ...row,
      checkpoint: jsonBytes(this.checkpoint),
      metadata: jsonBytes(metadata),
    });
  }
}

/**
 * Returns a copy of a stored value with one part changed. `undefined` is a part that is absent.
 * @param {any} value
 * @param {any[]} path
 * @param {(old: any, neighbour?: any) => any} change `neighbour` is another item of the same list.
 * @returns {any}
 */
function assign(value, path, change, neighbour = undefined) {
  if (!path.length) return change(defined(value), neighbour);
  const [step, ...rest] = path;
  if (value?.lc === 1 && value.kwargs)
    return checked({ ...value, kwargs: assign(value.kwargs, path, change) });
  if (builtIn(value) === "Set") {
    // In the order in which the inspector shows a set.
    const items = [...value.args[0]].sort((a, b) => (a < b ? -1 : 1));
    return { ...value, args: [assign(items, path, change)] };
  }
  if (builtIn(value) === "Map") {
    const keys = new Map(value.args[0].map((/** @type {any[]} */ [key]) => [String(key), key]));
    const pairs = Object.entries(assign(Object.fromEntries(value.args[0]), path, change));
    return { ...value, args: [pairs.map(([key, item]) => [keys.get(key) ?? key, item])] };
  }
  if (Array.isArray(value) && Number.isInteger(step)) {
    if (step < -value.length || step > value.length)
      throw new Mismatch(`does not exist: the list has ${value.length} items.`);
    const index = step < 0 ? step + value.length : step;
    const item = assign(value[index], rest, change, value.at(-1));
    return [
      ...value.slice(0, index),
      ...(item === undefined ? [] : [item]),
      ...value.slice(index + 1),
    ];
  }
  if (!isMap(value) || builtIn(value)) {
    const held =
      defined(value) === undefined
        ? "nothing"
        : value === null
          ? "null"
          : `a ${builtIn(value) ?? kindOf(value)}`;
    throw new Mismatch(`does not exist: '${step}' is looked for in ${held}. Set the whole value.`);
  }
  // The inspector calls a Send's argument `arg` in both languages.
  const key = step === "arg" && "node" in value && "args" in value ? "args" : String(step);
  if (rest.length && !Object.hasOwn(value, key)) {
    throw new Mismatch(`does not exist: there is no '${key}'.`).suggesting(key, Object.keys(value));
  }
  const changed = {
    ...value,
    [key]: assign(Object.hasOwn(value, key) ? value[key] : undefined, rest, change),
  };
  if (changed[key] === undefined) delete changed[key];
  return changed;
}

/** @param {any} object */
function checked(object) {
  const content = object.kwargs.content;
  if (isMessage(object) && typeof content !== "string" && !Array.isArray(content)) {
    throw new Mismatch(
      "makes the message invalid: its content is a text or a list. Put a number in quotes.",
    );
  }
  return object;
}

/**
 * Returns the user's JSON as LangGraph.js would store it: with the classes that `$type` names, or
 * else with those of the value that it replaces.
 * @param {any} given
 * @param {any} [like]
 * @returns {any}
 */
export function asStored(given, like) {
  const record = (/** @type {unknown} */ items) => ({ ...like, args: [items] });
  if (Array.isArray(given)) {
    if (builtIn(like) === "Set") return record(given);
    return given.map((item, index) =>
      asStored(item, Array.isArray(like) ? (like[index] ?? like.at(-1)) : undefined),
    );
  }
  if (typeof given === "string" && isMessage(like))
    return asStored({ role: "user", content: given }, like);
  if (!isMap(given)) return given;
  const { $type, ...fields } = given;
  if ($type === "Map" || builtIn(like) === "Map") {
    return {
      lc: 2,
      type: "constructor",
      id: ["Map"],
      method: null,
      args: [Object.entries(fields)],
      kwargs: {},
    };
  }
  const parts = like?.lc === 1 ? like.kwargs : like;
  const kwargs = Object.fromEntries(
    Object.entries(fields).map(([key, item]) => [
      key,
      asStored(item, isMap(parts) ? parts[key] : undefined),
    ]),
  );
  if (/Message(Chunk)?$/.test($type) || isMessage(like)) {
    const { role, type, ...own } = kwargs;
    const name = MESSAGE_CLASSES[role ?? type] ?? $type ?? like.id.at(-1);
    const id = ["langchain_core", "messages", name];
    return checked({
      lc: 1,
      type: "constructor",
      id,
      kwargs: { ...own, id: own.id ?? randomUUID() },
    });
  }
  if ($type === "Document")
    return { lc: 1, type: "constructor", id: ["langchain_core", "documents", $type], kwargs };
  return like?.lc === 1 ? { ...like, kwargs } : kwargs;
}
