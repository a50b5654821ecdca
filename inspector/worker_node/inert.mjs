// Copying a program's values as LangGraph.js would store them, without running the program's code.
// Its own serializer would call getters and `toJSON`, which a program with no saver never does.

import { types } from "node:util";

const MOST_PARTS = 1_000_000;
const DEEPEST = 200;

/**
 * @param {string[]} id
 * @param {unknown[]} args
 */
const record = (id, ...args) => ({
  lc: 2,
  type: "constructor",
  id,
  method: null,
  args,
  kwargs: {},
});
export const UNRECORDED = "__unrecorded__";
const unrecorded = (/** @type {string} */ kind) => record([UNRECORDED, "Unrecorded"], kind);
const isPlain = (/** @type {object} */ value) =>
  [Object.prototype, null].includes(Object.getPrototypeOf(value));

/**
 * Returns the fields that are no getters.
 * @param {object} value
 * @returns {[string, unknown][]}
 */
function fieldsOf(value) {
  const described = Object.entries(Object.getOwnPropertyDescriptors(value));
  return described.flatMap(([key, field]) =>
    field.enumerable && "value" in field ? [[key, field.value]] : [],
  );
}

/**
 * Returns a value as JSON. What cannot be stored is marked as unrecorded.
 * @param {unknown} whole
 */
export function inertCopy(whole) {
  const above = new Set();
  let parts = 0;

  /**
   * @param {any} value
   * @returns {unknown}
   */
  function copy(value) {
    if (value === undefined) return { lc: 2, type: "undefined" };
    if (["bigint", "function", "symbol"].includes(typeof value)) return unrecorded(typeof value);
    if (value === null || typeof value !== "object") return value;
    if (types.isProxy(value)) return unrecorded("Proxy");
    if (above.has(value)) return unrecorded("circular reference");
    if (++parts > MOST_PARTS || above.size > DEEPEST) return unrecorded("value that is too large");
    above.add(value);
    const made = copyObject(value);
    above.delete(value);
    return made;
  }

  /** @param {any} value */
  function copyObject(value) {
    if (Array.isArray(value)) return Array.from(value, copy);
    if (types.isSet(value)) return record(["Set"], [...value].map(copy));
    if (types.isMap(value)) return record(["Map"], [...value].map(copy));
    if (types.isRegExp(value)) return record(["RegExp"], value.source, value.flags);
    if (types.isUint8Array(value)) return { ...record(["Uint8Array"], [...value]), method: "from" };
    if (types.isDate(value) || value instanceof URL) return value.toJSON();
    if (value instanceof Error) return record(["Error"], value.message);
    const fields = Object.fromEntries(fieldsOf(value));
    if (fields.lg_name === "Send") return copy({ node: fields.node, args: fields.args });
    // These are LangChain's and LangGraph's own, whose `toJSON` does nothing else.
    if (
      !isPlain(value) &&
      (fields.lc_serializable === true || fields.lg_name || "__overwrite__" in value) &&
      value.toJSON
    ) {
      return copy(value.toJSON());
    }
    return Object.fromEntries(Object.entries(fields).map(([key, item]) => [key, copy(item)]));
  }
  return copy(whole);
}

/**
 * Returns as much of a config or a context as JSON can hold, and notes the paths of the rest.
 * @param {any} value
 * @param {string[]} path
 * @param {string[][]} leftOut
 * @returns {unknown}
 */
export function inertSettings(value, path, leftOut) {
  if (value == null || ["string", "number", "boolean"].includes(typeof value)) return value;
  const isData = typeof value === "object" && !types.isProxy(value) && path.length < DEEPEST / 10;
  if (isData && isPlain(value)) {
    return Object.fromEntries(
      fieldsOf(value).map(([key, item]) => [key, inertSettings(item, [...path, key], leftOut)]),
    );
  }
  /** @type {string[][]} */
  const lost = [];
  const items =
    isData && Array.isArray(value)
      ? value.map((item) => inertSettings(item, [...path, ""], lost))
      : undefined;
  if (items && !lost.length) return items;
  leftOut.push(path);
  return undefined;
}
