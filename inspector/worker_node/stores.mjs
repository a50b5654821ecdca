// Long-term memory in an experiment: it is read, and what is put there stays in this process.

import { here } from "./context.mjs";
import { ask, notice } from "./link.mjs";
import { seal } from "./seal.mjs";
import { parseBytes } from "./wire.mjs";

/** @import { Library, Store } from "./langgraph.js" */

const ALL = Number.MAX_SAFE_INTEGER;
const STORE_METHODS = ["batch", "get", "search", "put", "delete", "listNamespaces"];
const addressOf = (/** @type {any} */ item) => JSON.stringify([item.namespace, item.key]);

/**
 * Returns a store that reads through a function, and keeps its own writes in memory.
 * @param {Library} library
 * @param {(operation: any) => Promise<any>} read
 * @returns {Store}
 */
function viewOver(library, read) {
  const own = new library.InMemoryStore();
  const touched = new Set();

  /** @param {any} operation */
  async function perform(operation) {
    if ("value" in operation) touched.add(addressOf(operation));
    if ("key" in operation) {
      return touched.has(addressOf(operation))
        ? (await own.batch([operation]))[0]
        : read(operation);
    }
    const { offset = 0, limit = 10 } = operation;
    const found = await read({ ...operation, offset: 0, limit: offset + limit + touched.size });
    const [added] = await own.batch([{ ...operation, query: undefined, offset: 0, limit: ALL }]);
    const merged =
      "namespacePrefix" in operation
        ? [...added, ...found.filter((/** @type {any} */ item) => !touched.has(addressOf(item)))]
        : [
            ...new Map([...found, ...added].map((names) => [names.join("\0"), names])).values(),
          ].sort();
    return merged.slice(offset, offset + limit);
  }

  class StoreView extends library.BaseStore {
    /**
     * Results are copied, since a store in memory hands out its own values.
     * @param {any[]} operations
     */
    async batch(operations) {
      const results = [];
      for (const each of operations)
        results.push(structuredClone(await perform(structuredClone(each))));
      return results;
    }
  }
  return new StoreView();
}

/**
 * Returns a view of the database's long-term memory, for a graph with no store.
 * @param {Library} library
 */
export function standInStore(library) {
  let isAnnounced = false;
  return viewOver(library, async (operation) => {
    const copy = new library.InMemoryStore();
    const namespace = operation.namespace ?? operation.namespacePrefix;
    if (!namespace) {
      const names = await ask("Namespaces", {});
      await copy.batch(names.map((each) => ({ namespace: each, key: "", value: {} })));
      return (await copy.batch([operation]))[0];
    }
    const items = await ask("Recall", { namespace, key: operation.key ?? null });
    const kind = items ? "a copy of the database's store" : "an empty store";
    if (!isAnnounced) notice(`The graph was given ${kind}. What it puts there is not kept.`);
    if (operation.query && items?.length)
      notice("The copy of the store has no index, so a search is not ranked.");
    isAnnounced = true;
    await copy.batch(
      (items ?? []).map((item) => ({ ...item, value: parseBytes(item.value.data) })),
    );
    return (await copy.batch([{ ...operation, query: undefined }]))[0];
  });
}

/**
 * @type {WeakMap<object, any>} What stands for each real store and checkpointer in this request.
 */
const views = new WeakMap();

/**
 * Has an object's methods go to its view. A node may hold the object itself, so it is changed in
 * place.
 * @param {any} real
 * @param {string[]} names
 * @param {any} view None lets calls reach the object.
 */
function divert(real, names, view) {
  const isNew = !views.has(real);
  views.set(real, view);
  for (const name of isNew ? names : []) {
    const original = real[name];
    real[name] = (/** @type {unknown[]} */ ...given) => {
      const current = here().pass?.open ? undefined : views.get(real);
      return current ? current[name](...given) : original.apply(real, given);
    };
  }
}

/**
 * Keeps a request's writes out of the graph's own store, unless they are permitted.
 * @param {Library} library
 * @param {Store} real
 */
export function protectStore(library, real) {
  const read = async (/** @type {any} */ operation) =>
    (await seal.passing(() => real.batch([operation])))[0];
  divert(real, STORE_METHODS, seal.permit.stores ? undefined : viewOver(library, read));
}

/**
 * Does the same for the other threads of its checkpointer.
 * @param {Library} library
 * @param {any} real
 */
export function protectSaver(library, real) {
  const own = new library.MemorySaver(real.serde);
  const deleted = new Set();
  const view = {
    put: own.put.bind(own),
    putWrites: own.putWrites.bind(own),
    deleteThread: async (/** @type {string} */ thread) =>
      deleted.add(thread) && own.deleteThread(thread),
    getTuple: async (/** @type {any} */ config) =>
      (await own.getTuple(config)) ??
      (deleted.has(config.configurable?.thread_id)
        ? undefined
        : seal.passing(() => real.getTuple(config))),
  };
  divert(real, Object.keys(view), seal.permit.stores ? undefined : view);
}
