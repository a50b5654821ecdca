// A request's rows in memory, and the checkpointer through which LangGraph reads and adds to them.

import { WRITE_INDEXES } from "./internals.mjs";
import { Refusal } from "./link.mjs";
import { jsonBytes, parseBytes } from "./wire.mjs";

/** @import { EditMade, FullRow, RowChanges, Rows, WriteRow } from "./protocol.js" */
/** @import { Library, Serde } from "./langgraph.js" */

const UNSERIALIZED = '"[unable to serialize, circular reference is too complex to analyze]"';
export const CANNOT_STORE =
  "LangGraph.js cannot store this state. A BigInt, or a toJSON that throws, does that.";
export const isUnserialized = (/** @type {Uint8Array} */ data) =>
  data.length === UNSERIALIZED.length && new TextDecoder().decode(data) === UNSERIALIZED;
const placeKey = (/** @type {string} */ ns, /** @type {string} */ id) => `${id} ${ns}`;
const writeKey = (/** @type {WriteRow} */ row) => `${row.task} ${row.idx}`;
const compare = (/** @type {string} */ a, /** @type {string} */ b) => (a < b ? -1 : a > b ? 1 : 0);

/** One thread's checkpoints and writes, with their values left as bytes. */
export class HeldRows {
  /** @type {Map<string, FullRow>} */
  checkpoints = new Map();
  /** @type {Map<string, string>} The id of each namespace's newest checkpoint. */
  newest = new Map();
  /** @type {Map<string, Map<string, WriteRow>>} */
  #writes = new Map();

  /** @type {string[]} The namespaces whose subgraphs are to start again. */
  #forgotten = [];

  /** @param {string} thread */
  constructor(thread) {
    this.thread = thread;
  }

  /** @param {FullRow} row */
  add(row) {
    this.checkpoints.set(placeKey(row.ns, row.id), row);
    if (row.id > (this.newest.get(row.ns) ?? "")) this.newest.set(row.ns, row.id);
  }

  /** @param {WriteRow} row */
  addWrite(row) {
    const key = placeKey(row.ns, row.checkpoint);
    this.#writes.set(key, (this.#writes.get(key) ?? new Map()).set(writeKey(row), row));
  }

  /** @param {WriteRow} row */
  held(row) {
    return this.#writes.get(placeKey(row.ns, row.checkpoint))?.get(writeKey(row));
  }

  /** @param {WriteRow} row */
  drop(row) {
    this.#writes.get(placeKey(row.ns, row.checkpoint))?.delete(writeKey(row));
  }

  /** @param {string} ns */
  forget(ns) {
    this.#forgotten.push(ns);
    this.newest.delete(ns);
    for (const [key, row] of this.checkpoints) {
      if (row.ns === ns && this.checkpoints.delete(key)) this.#writes.delete(key);
    }
  }

  /**
   * Returns a copy in which a checkpoint has these values, and no writes.
   * @param {FullRow} row
   */
  withOnly(row) {
    const copy = new HeldRows(this.thread);
    for (const each of [...this.checkpoints.values(), row]) copy.add(each);
    copy.#writes = new Map([...this.#writes].filter(([key]) => key !== placeKey(row.ns, row.id)));
    return copy;
  }

  /**
   * Without an id, returns the namespace's newest.
   * @param {string} ns
   */
  at(ns, id = this.newest.get(ns) ?? "") {
    return this.checkpoints.get(placeKey(ns, id));
  }

  /** @param {string} ns */
  writesAt(ns, id = this.newest.get(ns) ?? "") {
    const rows = [...(this.#writes.get(placeKey(ns, id))?.values() ?? [])];
    return rows.sort((a, b) => compare(a.path, b.path) || compare(a.task, b.task) || a.idx - b.idx);
  }

  /**
   * Returns a checkpoint as its JSON, in which objects are still records of their class.
   * @param {string} ns
   * @param {string} [id]
   */
  stored(ns, id) {
    const row = /** @type {FullRow} */ (this.at(ns, id));
    if (row.type !== "json") {
      throw new Refusal(`Checkpoint ${row.id} is stored as ${row.type}, and this needs JSON.`);
    }
    return parseBytes(row.checkpoint);
  }

  /**
   * Returns what differs from the rows that the parent sent.
   * @param {Rows} seed
   * @param {EditMade[]} edits
   * @returns {RowChanges}
   */
  changesFrom(seed, edits) {
    const sent = new Set([...(seed.checkpoints ?? []), ...(seed.writes ?? [])]);
    const writes = [...this.#writes.values()].flatMap((each) => [...each.values()]);
    const gone = (seed.writes ?? []).filter((row) => !this.held(row));
    return {
      edits,
      checkpoints: [...this.checkpoints.values()].filter((row) => !sent.has(row)),
      writes: writes.filter((row) => !sent.has(row)),
      dropped: gone.map((row) => [row.ns, row.checkpoint, row.task, row.idx]),
      restarted: this.#forgotten,
    };
  }
}

/** @param {any} current */
export function nextVersion(current) {
  return Math.floor(Number(current ?? 0)) + 1;
}

/**
 * Returns the rows that a task's writes make.
 * @param {Serde} serde
 * @param {Omit<WriteRow, "idx" | "channel" | "type" | "value">} task
 * @param {[string, unknown][]} writes
 * @returns {Promise<WriteRow[]>}
 */
export function writeRows(serde, task, writes) {
  return Promise.all(
    writes.map(async ([channel, written], index) => {
      const [type, value] = await serde.dumpsTyped(written);
      return { ...task, idx: WRITE_INDEXES[channel] ?? index, channel, type, value };
    }),
  );
}

/**
 * @typedef {object} RowListener It is told of the thread's new rows, and may make the graph wait.
 * @property {(row: FullRow, values: Record<string, any>) => Promise<unknown>} checkpoint
 * @property {(rows: WriteRow[]) => Promise<unknown> | void} writes
 */

/**
 * Returns a checkpointer over the rows. A thread that a node runs under another id is kept apart.
 * @param {Library} library
 * @param {HeldRows} ours
 * @param {Serde | undefined} serde
 * @param {Record<string, unknown>} noted It is added to each checkpoint's metadata.
 */
export function saverOver(library, ours, serde, noted) {
  /** @type {Map<string, HeldRows>} */
  const strangers = new Map();
  /**
   * @type {Promise<unknown>} Whoever sees a checkpoint must first have seen the writes that made
   *   it.
   */
  let writing = Promise.resolve();

  /** @param {any} config */
  function rowsOf(config) {
    const thread = String(config.configurable?.thread_id);
    if (thread === ours.thread) return ours;
    if (!strangers.has(thread)) strangers.set(thread, new HeldRows(thread));
    return /** @type {HeldRows} */ (strangers.get(thread));
  }

  /**
   * @param {HeldRows} rows
   * @param {string} ns
   * @param {string} id
   */
  const configOf = (rows, ns, id) => ({
    configurable: { thread_id: rows.thread, checkpoint_ns: ns, checkpoint_id: id },
  });

  class RowSaver extends library.BaseCheckpointSaver {
    /** @type {RowListener | undefined} */
    listener;
    getNextVersion = nextVersion;

    /**
     * @param {{ type: string, value: Uint8Array }} row
     * @returns {Promise<any>}
     */
    value(row) {
      return this.serde.loadsTyped(row.type, row.value);
    }

    /**
     * @param {HeldRows} rows
     * @param {FullRow} row
     */
    async #tuple(rows, row) {
      const writes = rows.writesAt(row.ns, row.id);
      return {
        config: configOf(rows, row.ns, row.id),
        checkpoint: await this.serde.loadsTyped(row.type, row.checkpoint),
        metadata: parseBytes(row.metadata),
        parentConfig: row.parent ? configOf(rows, row.ns, row.parent) : undefined,
        pendingWrites: await Promise.all(
          writes.map(async (w) => [w.task, w.channel, await this.value(w)]),
        ),
      };
    }

    /** @param {any} config */
    async getTuple(config) {
      const [rows, settings] = [rowsOf(config), config.configurable ?? {}];
      const row = rows.at(settings.checkpoint_ns ?? "", settings.checkpoint_id || undefined);
      if (!row) return undefined;
      // A subgraph with `checkpointer: true` finds its earlier visit here. If the run has only just
      // resumed, LangGraph would take that for this visit, and skip the subgraph.
      const parents = Object.entries(row.ns ? (parseBytes(row.metadata).parents ?? {}) : {});
      if (
        settings.__pregel_resuming &&
        parents.some(([ns, id]) => settings.checkpoint_map?.[ns] !== id)
      ) {
        delete settings.__pregel_resuming;
      }
      return this.#tuple(rows, row);
    }

    /** @param {any} config */
    async *list(config, /** @type {any} */ { before, limit, filter = {} } = {}) {
      const [rows, { checkpoint_ns, checkpoint_id }] = [rowsOf(config), config.configurable];
      const wanted = [...rows.checkpoints.values()].filter(
        (row) =>
          (checkpoint_ns ?? row.ns) === row.ns &&
          (checkpoint_id ?? row.id) === row.id &&
          row.id < (before?.configurable.checkpoint_id ?? "~") &&
          Object.entries(filter).every(([key, value]) => parseBytes(row.metadata)[key] === value),
      );
      for (const row of wanted.sort((a, b) => compare(b.id, a.id)).slice(0, limit)) {
        yield await this.#tuple(rows, row);
      }
    }

    /**
     * @param {any} config
     * @param {any} checkpoint
     * @param {object} metadata
     */
    async put(config, checkpoint, metadata) {
      const [rows, { checkpoint_ns: ns = "", checkpoint_id: parent = null }] = [
        rowsOf(config),
        config.configurable,
      ];
      const [type, data] = await this.serde.dumpsTyped(checkpoint);
      if (isUnserialized(data)) throw new Error(CANNOT_STORE);
      const row = {
        ns,
        id: checkpoint.id,
        parent,
        type,
        checkpoint: data,
        metadata: jsonBytes({
          ...noted,
          lc_agent_name: config.metadata?.lc_agent_name,
          ...metadata,
        }),
      };
      await writing;
      rows.add(row);
      if (rows === ours) await this.listener?.checkpoint(row, checkpoint.channel_values);
      return configOf(rows, ns, row.id);
    }

    /**
     * @param {any} config
     * @param {[string, unknown][]} writes
     * @param {string} task
     */
    async putWrites(config, writes, task, path = "") {
      const [rows, { checkpoint_ns: ns = "", checkpoint_id: checkpoint }] = [
        rowsOf(config),
        config.configurable,
      ];
      const making = writeRows(
        this.serde,
        { thread: rows.thread, ns, checkpoint, task, path },
        writes,
      );
      const storing = Promise.all([making, writing]).then(([made]) => {
        // A task's output is stored once, as by LangGraph's own savers.
        const added = made.filter((row) => row.idx < 0 || !rows.held(row));
        for (const row of added) rows.addWrite(row);
        return { heard: rows === ours && added.length ? this.listener?.writes(added) : undefined };
      });
      writing = storing.catch(() => {});
      await (await storing).heard;
    }

    /** Resolves once the writes that have been handed over are held, and told of. */
    settled() {
      return writing;
    }
  }
  return new RowSaver(serde);
}
