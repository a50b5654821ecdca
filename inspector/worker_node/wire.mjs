// A message on the wire: two lengths, a JSON header, and then its blobs as raw bytes.
// `protocol/schema.json` says where in a header the places of blobs are.

import { readFileSync } from "node:fs";

export const SCHEMA = JSON.parse(
  readFileSync(new URL("../protocol/schema.json", import.meta.url), "utf8"),
);
const LENGTHS = 16;

/** @param {object} message */
export function encode(message) {
  /** @type {Uint8Array[]} */
  const blobs = [];
  let size = 0;
  const header = Buffer.from(
    JSON.stringify(message, function (key, converted) {
      // A Buffer has a `toJSON`, which has made numbers of it by now.
      const value = this[key];
      if (!(value instanceof Uint8Array)) return converted;
      blobs.push(value);
      size += value.length;
      return [size - value.length, size];
    }),
  );
  const lengths = Buffer.alloc(LENGTHS);
  lengths.writeBigUInt64BE(BigInt(header.length));
  lengths.writeBigUInt64BE(BigInt(size), 8);
  return Buffer.concat([lengths, header, ...blobs]);
}

/**
 * Returns a function that takes bytes as they arrive, and hands on each whole message.
 * @param {(message: any) => void} onMessage
 */
export function decoder(onMessage) {
  /** @type {Buffer[]} */
  let pieces = [];
  let [held, needed] = [0, LENGTHS];
  return (/** @type {Buffer} */ piece) => {
    pieces.push(piece);
    held += piece.length;
    while (held >= needed) {
      const data = pieces.length > 1 ? Buffer.concat(pieces) : pieces[0];
      const blobsStart = LENGTHS + Number(data.readBigUInt64BE());
      const end = blobsStart + Number(data.readBigUInt64BE(8));
      [pieces, needed] = [[data], end];
      if (held < end) return;
      [pieces, held, needed] = [[data.subarray(end)], held - end, LENGTHS];
      const header = JSON.parse(data.toString("utf8", LENGTHS, blobsStart));
      onMessage(withBlobs(header, SCHEMA.$defs[header.type], data.subarray(blobsStart, end)));
    }
  };
}

/**
 * Returns a value with its bytes in place. The user's data has no schema, and is not looked into.
 * @param {any} value
 * @param {any} schema
 * @param {Buffer} blobs
 * @returns {any}
 */
function withBlobs(value, schema, blobs) {
  if (value === null || typeof value !== "object" || !schema) return value;
  if (schema.$ref === "#/$defs/bytes") return new Uint8Array(blobs.subarray(...value));
  if (schema.$ref) return withBlobs(value, SCHEMA.$defs[schema.$ref.split("/").pop()], blobs);
  if (schema.oneOf) return withBlobs(value, SCHEMA.$defs[value.type], blobs);
  if (schema.anyOf) {
    const isList = (/** @type {any} */ each) => each.type === "array" || /bytes$/.test(each.$ref);
    const isObject = (/** @type {any} */ each) =>
      !isList(each) && (each.$ref || each.oneOf || each.type === "object");
    return withBlobs(value, schema.anyOf.find(Array.isArray(value) ? isList : isObject), blobs);
  }
  if (!schema.type) return value;
  for (const key of Object.keys(value)) {
    const isReturned = key === "value" && schema.properties?.to;
    const part = isReturned
      ? SCHEMA.$defs[value.to].returns
      : (schema.properties?.[key] ??
        schema.prefixItems?.[key] ??
        schema.items ??
        schema.additionalProperties);
    value[key] = withBlobs(value[key], part, blobs);
  }
  return value;
}

/** @param {unknown} value */
export function jsonBytes(value) {
  return new TextEncoder().encode(JSON.stringify(value));
}

/**
 * @param {Uint8Array} data
 * @returns {any}
 */
export function parseBytes(data) {
  return JSON.parse(new TextDecoder().decode(data));
}
